//! Programs from Debian's packages run under `hpd check` with no alarm.

use std::fs;

use crate::programs::{MPIS, project, with_mpi};
use crate::session::{Home, assert_has, finish};
use crate::tracing::{check_messages, matrix};

/// Returns what the job printed.
fn runs_clean(home: &Home, job: &[&str]) -> String {
    let (ended, report) = home.check(job);
    assert_eq!((ended.status, &report["verdict"]), (0, &"ok".into()), "{}", ended.err);
    assert_eq!(report["warnings"], serde_json::json!([]));
    assert!(!ended.err.contains("warning: "), "{}", ended.err);
    ended.out
}

#[test]
#[ignore = "make test-corpus runs it"]
fn hpc_challenge() {
    let home = Home::new();
    home.write("hpccinf.txt", fs::read("/usr/share/doc/hpcc/examples/_hpccinf.txt").unwrap());
    runs_clean(&home, &["mpirun.openmpi", "-n", "4", "hpcc"]);
    assert_has(&home.read("hpccoutf.txt"), &["Success=1"]);
}

#[test]
#[ignore = "make test-corpus runs it"]
fn lammps() {
    let printed = runs_clean(&Home::new(), &["-n", "4", "lmp", "-in", "/usr/share/lammps/examples/melt/in.melt"]);
    assert_has(&printed, &["for 250 steps with 4000 atoms"]);
}

#[test]
#[ignore = "make test-corpus runs it"]
fn hpc_challenge_lammps_and_mpi4py_have_no_heap_errors() {
    let (home, script) = (Home::new(), project().join("tests/programs/exchange.py"));
    home.write("hpccinf.txt", fs::read("/usr/share/doc/hpcc/examples/_hpccinf.txt").unwrap());
    runs_clean(&home, &["--memory", "-n", "4", "hpcc"]);
    assert_has(&home.read("hpccoutf.txt"), &["Success=1"]);
    let melt = ["-n", "4", "lmp", "-in", "/usr/share/lammps/examples/melt/in.melt"];
    let last_step = |options: &[&str]| {
        let printed = runs_clean(&home, &[options, &melt].concat());
        printed.lines().find(|line| line.trim_start().starts_with("250 ")).unwrap().to_owned()
    };
    assert_eq!(last_step(&["--memory"]), last_step(&[]));
    let job = ["--memory", "--mpi", "openmpi", "-n", "3", "/usr/bin/python3", script.to_str().unwrap()];
    assert_eq!(runs_clean(&home, &job), "total 3\n");
}

#[test]
#[ignore = "make test-corpus runs it"]
fn netpipe() {
    let home = Home::new();
    runs_clean(&home, &["-n", "2", "NPmpich2", "-n", "5", "-p", "0", "-u", "1048576", "-a"]);
    assert_has(&home.read("np.out"), &["1048576 "]);
}

#[test]
#[ignore = "make test-corpus runs it"]
fn the_examples_of_mpich() {
    let examples =
        [("cpi.c", "pi is approximately 3.14159"), ("hellow.c", "process 2 of 3"), ("srtest.c", "hello there")];
    for (mpi, (source, wanted)) in MPIS.into_iter().flat_map(|mpi| examples.map(|example| (mpi, example))) {
        let program = with_mpi(&format!("/usr/share/doc/mpich/examples/{source}"), mpi);
        assert_has(&runs_clean(&Home::new(), &["-n", "3", &program.path]), &[wanted]);
    }
}

#[test]
#[ignore = "make test-corpus runs it"]
fn mpi4py() {
    let script = project().join("tests/programs/exchange.py");
    let job = ["--mpi", "openmpi", "-n", "3", "/usr/bin/python3", script.to_str().unwrap()];
    assert_eq!(runs_clean(&Home::new(), &job), "total 3\n");
    let (ended, _) = Home::new().check(&[&job[..], &["hang"]].concat());
    assert_has(&ended.err, &["rank 0 sent to rank 1 with tag 5 (line unknown), but rank 1 expects tag 6"]);
}

/// Every byte that the trace has sent, another reader finds received.
#[test]
#[ignore = "make test-corpus runs it"]
fn hpc_challenge_and_lammps_are_traced_whole() {
    let home = Home::new();
    home.write("hpccinf.txt", fs::read("/usr/share/doc/hpcc/examples/_hpccinf.txt").unwrap());
    for (job, call) in [
        (&["hpcc"][..], "\nMPI_Alltoall "),
        (&["lmp", "-in", "/usr/share/lammps/examples/melt/in.melt"], "\nMPI_Allreduce "),
    ] {
        // hpcc polls tens of millions of times.
        let ended = finish(home.hpd(&["trace", "--exclude", "MPI_Test*", "-n", "4"]).args(job), b"");
        assert!(ended.status == 0 && !ended.err.contains("warning"), "{}", ended.err);
        let total = matrix(&home, &["hpd-trace", "--p2p"]).concat().iter().sum();
        assert_eq!(check_messages(&home, "hpd-trace"), [total, total, 0]);
        assert_has(&finish(&mut home.hpd(&["profile", "hpd-trace"]), b"").out, &["4 ranks", call]);
    }
    assert_has(&home.read("hpccoutf.txt"), &["Success=1"]);
}
