//! Postmortem, on cores from the kernel and from gdb.

use std::fs;
use std::path::PathBuf;

use crate::arch::DIVISION_FAULT;
use crate::programs::{Program, plain, tool};
use crate::session::{Debugger, Home, assert_has, finish};

/// Where the kernel pipes its cores elsewhere, gdb writes one at the same signal.
fn crash(home: &Home, program: &Program, rank: u32) -> PathBuf {
    let directory = home.path(&format!("cores/{rank}"));
    fs::create_dir_all(&directory).unwrap();
    let environment = [("PMI_RANK", rank.to_string()), ("PMI_SIZE", "64".to_owned())];
    finish(
        home.command("sh")
            .args(["-c", r#"ulimit -c unlimited; "$0" thread"#, &program.path])
            .current_dir(&directory)
            .envs(environment.clone()),
        b"",
    );
    if fs::read_dir(&directory).unwrap().next().is_none() {
        eprintln!("NOTE: this kernel writes its cores elsewhere, so gdb's are tested in their place");
        tool(
            home.command("gdb")
                .args(["-nx", "-batch", "-ex", "run thread", "-ex", "gcore core", &program.path])
                .current_dir(&directory)
                .envs(environment),
        );
    }
    fs::read_dir(directory).unwrap().next().unwrap().unwrap().path()
}

#[test]
fn kernel_cores_keep_their_ranks_and_merge() {
    let (home, program) = (Home::new(), plain("failures.cpp"));
    [63, 5, 6].into_iter().for_each(|rank| _ = crash(&home, &program, rank));
    let command = home.hpd(&["core", "cores"]);
    let mut d = Debugger::spawn(home, command, Some(&program));
    d.has(
        "status",
        &[
            &format!("[5:6.1,63.1] {DIVISION_FAULT} in divide at @divide"),
            &format!("stopped/core:{}", DIVISION_FAULT.split(' ').next().unwrap()),
            "mpi=63",
        ],
    );
    d.gives("[*.1] print numerator; print $size", "[5:6.1,63.1] 7\n[5:6,63] 64");
    d.has("[*.0] where; [5.1] list $EXEC; [*.1] where -tree", &["#failures.cpp#main#", "numerator / zero"]);
    for command in ["go", "cont", "step", "halt", "kill", "run", "assign zero 1", "break main", "watch zero"] {
        d.refuses(command, "core file");
    }
    d.has("detach; core cores/6*/*; viewset all", &["[6,63]"]);
    d.refuses("core absent", "absent cannot be read");
    d.refuses("core ../tmp", "holds no core file");
    d.refuses("core /bin/true", "not a 64-bit ELF core");
}

#[test]
fn a_core_from_gdb() {
    let (home, program) = (Home::new(), plain("c_values.c"));
    tool(home.command("gdb").args([
        "-nx",
        "-batch",
        "-ex",
        &program.expand("break @look"),
        "-ex",
        "run",
        "-ex",
        "gcore saved",
        &program.path,
    ]));
    let command = home.hpd(&["core", &program.path, "saved"]);
    let mut d = Debugger::spawn(home, command, Some(&program));
    d.has("echo", &["[0] halted in main at @look"]);
    d.prints(&[("grid[2][1]", "10"), ("greeting", "\"hello\""), ("per_thread", "11")]);
}

#[test]
fn a_wrong_build_is_named_and_never_read() {
    let (home, program) = (Home::new(), plain("failures.cpp"));
    tool(home.command("cp").args([&program.path, "moved"]));
    let core = crash(&home, &Program { path: home.path("moved").to_str().unwrap().to_owned(), ..program.clone() }, 0);
    let look = |files: &[&str]| finish(home.hpd(&["core", "--batch", "-e", "where"]).args(files).arg(&core), b"");
    let ended = look(&[&plain("idle.c").path]);
    assert_eq!((ended.status, ended.out.as_str()), (1, ""));
    assert_has(&ended.err, &["error: ", "was made by build id ", "idle has build id "]);
    tool(home.command("cp").args([&plain("idle.c").path, "moved"]));
    let ended = look(&[]);
    assert_has(&ended.err, &["warning: ", "moved has build id", "name the right executable"]);
    assert!(!ended.out.contains("idle.c"), "{}", ended.out);
    assert_has(&look(&[&program.path]).out, &["#divide#"]);
}

#[test]
fn a_truncated_core_gives_what_it_can() {
    let (home, program) = (Home::new(), plain("failures.cpp"));
    let whole = fs::read(crash(&home, &program, 0)).unwrap();
    for length in [0, 100, 3000, 40_000, whole.len() / 2, whole.len() - 9000] {
        home.write("cut", &whole[..length]);
        let ended = finish(&mut home.hpd(&["core", "cut"]), b"where\nprint zero\nlocals\n");
        assert_has(&ended.err, &["truncated"]);
        // gdb puts the registers at the end, and the kernel at the start.
        if length > 40_000 && !ended.err.contains("no thread's registers") {
            assert_has(&ended.out, &["#divide#", "[0] 0\n"]);
        }
    }
}
