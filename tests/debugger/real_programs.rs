//! Programs from Debian's packages run under `hpd check` with no alarm.

use std::collections::BTreeSet;
use std::fs;

use crate::programs::{MPIS, project, scalapack_test, with_mpi};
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

fn last_step_of_lammps(home: &Home, options: &[&str]) -> String {
    let melt = ["-n", "4", "lmp", "-in", "/usr/share/lammps/examples/melt/in.melt"];
    let printed = runs_clean(home, &[options, &melt].concat());
    printed.lines().find(|line| line.trim_start().starts_with("250 ")).unwrap().to_owned()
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
    assert_eq!(last_step_of_lammps(&home, &["--memory"]), last_step_of_lammps(&home, &[]));
    let job = ["--memory", "--mpi", "openmpi", "-n", "3", "/usr/bin/python3", script.to_str().unwrap()];
    assert_eq!(runs_clean(&home, &job), "total 3\n");
}

/// Returns what the job printed, and the messages of its errors.
fn misuses(home: &Home, job: &[&str]) -> (String, BTreeSet<String>) {
    let (ended, report) = home.check(&[&["--strict"], job].concat());
    assert!(["ok", "misuse"].contains(&report["verdict"].as_str().unwrap()), "{}", ended.err);
    let errors = report["findings"].as_array().into_iter().flatten().filter(|it| it["severity"] == "error");
    (ended.out, errors.map(|it| it["message"].as_str().unwrap().to_owned()).collect())
}

#[test]
#[ignore = "make test-strict runs it"]
fn lammps_mpi4py_and_netpipe_use_mpi_correctly() {
    let (home, script) = (Home::new(), project().join("tests/programs/exchange.py"));
    assert_eq!(last_step_of_lammps(&home, &["--strict"]), last_step_of_lammps(&home, &[]));
    let job = ["--strict", "--mpi", "openmpi", "-n", "3", "/usr/bin/python3", script.to_str().unwrap()];
    assert_eq!(runs_clean(&home, &job), "total 3\n");
    let (_, errors) = misuses(&home, &["-n", "2", "NPmpich2", "-n", "5", "-p", "0", "-u", "1048576", "-i"]);
    assert_eq!(errors, BTreeSet::new());
}

/// It does deadlock under `--sync`.
#[test]
#[ignore = "make test-strict runs it"]
fn hpc_challenge_relies_on_buffering_and_has_no_other_misuse() {
    let home = Home::new();
    home.write("hpccinf.txt", fs::read("/usr/share/doc/hpcc/examples/_hpccinf.txt").unwrap());
    let (_, errors) = misuses(&home, &["-n", "4", "hpcc"]);
    assert!(errors.iter().all(|it| it.starts_with("would deadlock if")), "{errors:?}");
    assert_has(&home.read("hpccoutf.txt"), &["Success=1"]);
}

/// The trees of BLACS post the receive of a sum, and then send their share from the same buffer.
#[test]
#[ignore = "make test-strict runs it"]
fn scalapack_has_one_misuse() {
    let home = Home::new().with("OPENBLAS_NUM_THREADS", "1");
    for (program, input, wanted, count) in [("xdinv", "INV.dat", " 320", 0), ("xzhrd", "HRD.dat", " 48", 1)] {
        home.write(input, fs::read(scalapack_test("openmpi", input)).unwrap());
        let (printed, errors) = misuses(&home, &["-n", "4", &scalapack_test("openmpi", program)]);
        assert_has(&printed, &[&format!("{wanted} tests completed and passed"), " 0 tests completed and failed"]);
        assert_eq!(errors.len(), count, "{errors:?}");
        errors
            .iter()
            .for_each(|it| assert_has(it, &["MPI_Send while MPI_Irecv is still", "BI_TreeComb in libscalapack"]));
    }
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
    assert_has(&ended.err, &["rank 0 sent to rank 1 with tag 5 (exchange.py:9), but rank 1 expects tag 6"]);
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
