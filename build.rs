//! Compiles the recorder in shim/, without and with its tracer. The binary embeds both.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=shim");
    compile("libhpd_recorder.so", &[]);
    compile("libhpd_tracer.so", &["--cfg=tracer"]);
}

fn compile(file: &str, options: &[&str]) {
    let variable = |name| env::var_os(name).unwrap_or_else(|| panic!("cargo did not set {name}"));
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
        .args(["shim/lib.rs", "--edition=2024", "--crate-type=cdylib", "--crate-name=hpd_recorder", "--cfg=recorder"])
        .args(["-Copt-level=3", "-Clto", "-Cpanic=abort", "-Cforce-unwind-tables", "-Cstrip=debuginfo"])
        // Wide loads of narrow stores would stall on the path of every message.
        .arg("-Cno-vectorize-slp")
        .arg("-Clink-arg=-Wl,--build-id")
        // Cargo's own choice, which decides how old a glibc will do.
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(options)
        .arg("--target")
        .arg(variable("TARGET"))
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join(file));
    assert!(compiler.status().is_ok_and(|status| status.success()), "the recorder did not compile: {compiler:?}");
}
