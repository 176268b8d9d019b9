//! Each example's script finds its bug, under both MPIs.

use crate::programs::{MPIS, compile, project};
use crate::session::{Home, assert_has};

fn finds(source: &str, clues: &[&str]) {
    finds_with(&[], source, clues);
}

fn finds_with(options: &[&str], source: &str, clues: &[&str]) {
    for mpi in MPIS {
        let compiler = if source.ends_with(".f90") { "mpif90" } else { "mpicc" };
        let program = compile(&format!("../../examples/{source}"), &format!("{compiler}.{mpi} -fopenmp"));
        let script = project().join("examples").join(source).with_extension("hpd");
        let ended = Home::new().batch(&[options, &["-x", script.to_str().unwrap(), "-n", "4", &program.path]].concat());
        assert_eq!(ended.status, 0, "{}", ended.err);
        assert_has(&ended.out, clues);
    }
}

#[test]
fn deadlock() {
    finds(
        "deadlock.c",
        &["but rank 0 expects that from rank 2", "[1:3] MPI_Barrier\n", "[0] source = 2\n", "source += size - 1;"],
    );
}

#[test]
fn histogram() {
    finds("histogram.c", &["[2.1] SIGSEGV", "[2.1] values[i] = -99900000\n"]);
}

#[test]
fn race() {
    finds("race.c", &["[0:3] barrier 0 satisfied", "[2] seen = 0\n", "0| 7 events\n"]);
}

#[test]
fn partition() {
    finds("partition.c", &["[3] mine.last = 1000\n", "0| total = 502503\n"]);
}

#[test]
fn overrun() {
    finds("overrun.c", &["[3] watchpoint 0 on strip.steps: 3 -> 0 in clear_boundary", "&strip.steps = 1\n"]);
}

#[test]
fn ghost_cells() {
    let clues =
        ["wrote at offset 2016 of a block of 2016 bytes, in MPI_Sendrecv", "[0] owned = 251\n", "just past the end"];
    finds_with(&["--memory"], "ghost_cells.c", &clues);
}

#[test]
fn early_read() {
    finds_with(
        &["--strict"],
        "early_read.c",
        &["read ghost[0] while MPI_Irecv is still filling it", "MPI_Wait(&request"],
    );
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "the processor has no floating-point traps")]
fn nan() {
    finds(
        "nan.f90",
        &[
            "nan=1 inf=0 first_nan=(237,51)",
            "[2] SIGFPE (invalid operation) in field at nan.f90:16",
            "[2] distance = 0\n",
        ],
    );
}

#[test]
fn keysearch() {
    finds(
        "keysearch.c",
        &["[1:2] tolerance = 0\n[3] tolerance = 512\n", "[3] bytes_compared / keys_tried = 512\n", "0| key = 0x5a3c96"],
    );
}

#[test]
fn halo() {
    finds("halo.c", &["[1]heat[1] = 0\n", "[0]heat[8] = 100\n", "- heat[0])) = 7\n"]);
}

#[test]
fn bins() {
    let [commands, script] =
        ["bins.hpd", "bins.py"].map(|name| project().join("examples").join(name).display().to_string());
    let ended = Home::new().batch(&["-x", &commands, "-n", "4", crate::python::DEBIANS, &script]);
    assert_has(&ended.out, &["uncaught IndexError", "#bins.py#count#13", "sample = 1.0, index = 10, len(counts) = 10"]);
}

#[test]
fn message_race() {
    for mpi in MPIS {
        let (home, script) = (Home::new(), project().join("examples/message_race.hpd"));
        let program = compile("../../examples/message_race.c", &format!("mpicc.{mpi}"));
        assert_eq!(crate::replay::record(&home, &["--until-failure", "20"], &[&program.path]).status, 1);
        let ended = home.batch(&["replay", "-x", script.to_str().unwrap(), "run"]);
        assert_has(&ended.out, &["fatal error in MPI_Recv", "[0] breakpoint 0 in collect"]);
        let sources: Vec<_> = ended.out.split("status.MPI_SOURCE = ").skip(1).map(|rest| &rest[..1]).collect();
        assert_ne!(sources[0], sources[1], "{}", ended.out);
    }
}

#[test]
fn decomposition() {
    finds("decomposition.c", &["[2] u[1] = -0.956", "[1] u[n - 1] = -0.956", "[2] first = 500, n = 250"]);
}
