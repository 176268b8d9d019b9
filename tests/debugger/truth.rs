//! Programs print `expression => value` for themselves, and hpd must agree.

use crate::programs::{compile, tool};
use crate::session::{Debugger, Home};

/// Optimised code may have lost a value, but hpd must never give a wrong one.
fn agrees(mut d: Debugger, is_optimised: bool, what: &str) {
    let printed = d.run("break @look; run; wait");
    let claims: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("0| ")?.split_once(" => ")).collect();
    assert!(claims.len() >= 20, "{what}: {printed}");
    let (mut lost, mut wrong) = (0, Vec::new());
    for (expression, truth) in &claims {
        let answer = d.attempt(&format!("[0.0] print {expression}"));
        let (answer, truth) = (answer.split_once("] ").map_or(&*answer, |(_, value)| value).trim(), truth.trim());
        if is_optimised && answer.contains("optimised out") {
            lost += 1;
        } else if answer != truth && !answer.parse::<f64>().is_ok_and(|number| truth.parse() == Ok(number)) {
            wrong.push(format!("{expression}: hpd says {answer}, the program {truth}"));
        }
    }
    assert!(wrong.is_empty(), "{what}:\n{}", wrong.join("\n"));
    assert!(lost * 2 < claims.len(), "{what}: {lost} of {} are optimised out", claims.len());
}

fn with_each(source: &str, compilers: &[&str]) {
    compilers.iter().for_each(|compiler| {
        agrees(Debugger::ranks(1, &compile(source, compiler)), compiler.contains("-O2"), compiler)
    });
}

#[test]
fn c() {
    with_each("c_values.c", &["gcc", "gcc -O2", "clang", "clang -O2"]);
}

#[test]
fn c_in_each_form_of_dwarf() {
    with_each(
        "c_values.c",
        &[
            "gcc -gdwarf-4",
            "gcc -gdwarf-4 -O2",
            "gcc -gz",
            "gcc -gsplit-dwarf",
            "gcc -gsplit-dwarf -gdwarf-4 -O2",
            "gcc -no-pie",
            "gcc -O2 -flto",
            "clang -gdwarf-4 -O2",
            "clang -gsplit-dwarf -O2",
        ],
    );
}

#[test]
fn cpp() {
    with_each(
        "cpp_values.cpp",
        &["g++ -std=c++17", "g++ -std=c++17 -O2", "clang++ -std=c++17", "clang++ -std=c++17 -fstandalone-debug -O2"],
    );
}

#[test]
fn fortran() {
    with_each("fortran_values.f90", &["gfortran", "gfortran -O2"]);
}

#[test]
fn debug_information_in_a_separate_file() {
    let program = compile("c_values.c", "gcc -Wl,--build-id=0xabcdef01");
    for (place, link) in
        [("app.debug", &["--add-gnu-debuglink=app.debug"][..]), ("store/.build-id/ab/cdef01.debug", &[])]
    {
        let home = Home::new();
        std::fs::create_dir_all(home.path("store/.build-id/ab")).unwrap();
        tool(home.command("objcopy").args(["--only-keep-debug", &program.path, place]));
        tool(home.command("objcopy").arg("--strip-all").args(link).args([&program.path, "app"]));
        let mut command = home.hpd(&["app"]);
        command.env("HPD_DEBUG_PATH", "store");
        agrees(Debugger::spawn(home, command, Some(&program)), false, place);
    }
}

#[test]
fn optimised_arguments_come_from_registers_pieces_and_callers() {
    let mut d = Debugger::ranks(1, &compile("inlined.c", "gcc -O2")).at("@in_registers");
    d.prints(&[("real", "1.25"), ("pair.whole", "3"), ("pair.part", "0.5")]);
    d.run("break @clobbered; cont");
    d.prints(&[("constant", "77"), ("unknown", "optimised out")]);
    d.refuses("assign unknown 1", "optimised out");
}

#[test]
fn damaged_dwarf_never_brings_hpd_down() {
    let (program, home) = (compile("c_values.c", "gcc"), Home::new());
    let script = program.expand("break main\nbreak @look\nrun; wait; cont\nwhere -args\nlocals\nprint head\nwhat grid -all\nlist\nstep\necho survived\n");
    let mut seed = 1u64;
    for section in [".debug_info", ".debug_info", ".debug_abbrev", ".debug_line"].repeat(5) {
        tool(home.command("objcopy").args(["--dump-section", &format!("{section}=section"), &program.path, "damaged"]));
        let mut bytes = std::fs::read(home.path("section")).unwrap();
        for _ in 0..8 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let at = (seed >> 33) as usize % bytes.len();
            bytes[at] = (seed >> 20) as u8;
        }
        home.write("section", bytes);
        tool(home.command("objcopy").args(["--update-section", &format!("{section}=section"), "damaged"]));
        let ended = crate::session::finish(&mut home.hpd(&["damaged"]), script.as_bytes());
        assert!(ended.out.ends_with("survived\n") && !ended.err.contains("agent"), "{section} {seed}: {}", ended.err);
    }
}
