//! Compiles the libraries in shim/: the recorder, bare, with each tool and with the replayer, and the two that stand in front of malloc.
//! The binary embeds them.

#[expect(dead_code, reason = "the recorder has the rest in use")]
#[path = "shim/calls/mod.rs"]
mod calls;

use std::env;
use std::path::Path;
use std::process::Command;

use calls::roles::MessageShape;
use calls::{Call, Flow, Kind, Role, Timing};

fn main() {
    println!("cargo::rerun-if-changed=shim");
    let list = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("entry_points.rs");
    std::fs::write(list, entry_points()).expect("OUT_DIR can be written");
    // Wide loads of narrow stores would stall on the path of every message.
    let recorder = ["shim/lib.rs", "--crate-name=hpd_recorder", "--cfg=recorder", "-Cno-vectorize-slp"];
    let recorder_with = |options: &[&'static str]| [&recorder, options].concat();
    let libraries = [
        ("libhpd_recorder.so", recorder_with(&[])),
        ("libhpd_tracer.so", recorder_with(&["--cfg=tracer"])),
        ("libhpd_checker.so", recorder_with(&["--cfg=checker"])),
        ("libhpd_replayer.so", recorder_with(&["--cfg=replayer"])),
        ("libhpd_checking_replayer.so", recorder_with(&["--cfg=replayer", "--cfg=checker"])),
        ("libhpd_blocks.so", vec!["shim/blocks/lib.rs", "--crate-name=hpd_blocks", "--cfg=blocks"]),
        (
            "libhpd_heap.so",
            vec!["shim/heap/lib.rs", "--crate-name=hpd_heap", "--cfg=heap", "-Clink-arg=-Wl,-Bsymbolic"],
        ),
    ];
    std::thread::scope(|scope| libraries.iter().for_each(|(file, options)| _ = scope.spawn(|| compile(file, options))));
}

/// Both C names are needed, since Fortran bindings mostly call the second.
fn c_names(call: &Call) -> Vec<(String, bool)> {
    let forms = [("", false), ("_c", true)].into_iter().filter(|(_, is_large)| call.has_large_form || !is_large);
    forms.flat_map(|(suffix, is_large)| ["", "P"].map(|p| (format!("{p}{}{suffix}", call.name()), is_large))).collect()
}

/// They serve only to find the caller's line, so a call whose line is never kept has none.
fn fortran_names(call: &Call) -> Vec<String> {
    let takes_any_type = call.parameters.iter().any(|it| it.kind.is_buffer() || it.kind == Kind::Memory);
    let suffixes = [
        ("_", true),
        ("_f08_", true),
        ("_f08ts_", takes_any_type),
        ("_f08_large_", call.has_large_form && !takes_any_type || call.index_of("baseptr").is_some()),
        ("_f08ts_large_", call.has_large_form && takes_any_type),
        ("_cptr_", call.index_of("baseptr").is_some()),
    ];
    let keeps_line = !matches!(call.role, Role::Local) || call.handle_with(Flow::Made).is_some();
    let wanted = suffixes.into_iter().filter(|(_, exists)| *exists && keeps_line);
    wanted.map(|(suffix, _)| call.name().to_lowercase() + suffix).collect()
}

/// For shim/entry_points.rs to include.
fn entry_points() -> String {
    let mut text = String::new();
    for (chapter, calls) in calls::CHAPTERS.iter().enumerate() {
        for (row, call) in calls.iter().enumerate().filter(|(_, call)| !matches!(call.role, Role::Unwrapped)) {
            // The last argument of `c_call!` gives a blocking send or receive its short way.
            let repeats = match call.role {
                Role::Message(MessageShape::Send(_)) if call.timing() == Timing::Blocking => ", false",
                Role::Message(MessageShape::Receive) if call.timing() == Timing::Blocking => ", true",
                _ => "",
            };
            let place = format!("&CHAPTERS[{chapter}][{row}]");
            text.extend(
                c_names(call)
                    .iter()
                    .map(|(name, is_large)| format!("c_call!({name:?}, {place}, {is_large}{repeats});\n")),
            );
            text.extend(fortran_names(call).iter().map(|name| format!("fortran_call!({name:?}, {place});\n")));
        }
    }
    text
}

fn compile(file: &str, options: &[&str]) {
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo did not set {name}"));
    let output = Path::new(&variable("OUT_DIR")).join(file);
    // Under `cargo clippy` the wrapper is clippy, which so checks the recorder too.
    let mut words = env::var_os("RUSTC_WORKSPACE_WRAPPER").into_iter().filter(|word| !word.is_empty());
    let mut compiler = words.next().map_or_else(
        || Command::new(variable("RUSTC")),
        |wrapper| {
            let mut command = Command::new(wrapper);
            command.arg(variable("RUSTC"));
            command
        },
    );
    compiler
        .args(["--edition=2024", "--crate-type=cdylib"])
        .args(["-Copt-level=3", "-Clto", "-Cpanic=abort", "-Cforce-unwind-tables", "-Cstrip=debuginfo"])
        .arg("-Clink-arg=-Wl,--build-id")
        // Cargo's own choice, which decides how old a glibc will do.
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(options)
        // Builds of one crate that run at once must not share their temporary files.
        .arg(format!("-Cmetadata={file}"))
        .arg("--target")
        .arg(variable("TARGET"))
        .arg("-o")
        .arg(&output);
    assert!(compiler.status().is_ok_and(|status| status.success()), "{file} did not compile: {compiler:?}");
    let checksum = crc32fast::hash(&std::fs::read(&output).expect("it has just been written"));
    std::fs::write(output.with_extension("so.crc"), format!("{checksum:08x}")).expect("OUT_DIR can be written");
}
