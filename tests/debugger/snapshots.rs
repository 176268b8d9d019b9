//! Saving a job, and opening it again.

use std::fs;

use crate::programs::{MPIS, with_mpi};
use crate::session::{Debugger, Home, assert_has, finish};

fn entries(home: &Home) -> Vec<String> {
    fs::read_dir(home.path("")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_snapshot_tells_what_the_live_job_did() {
    const QUESTIONS: &str = "why; queues; where; where -tree; print rank; print mode";
    for mpi in MPIS {
        let program = with_mpi("faults.c", mpi);
        let mut d = Debugger::ranks(4, &program);
        d.has("run tag; wait; snapshot while_running", &["saved [0:3]"]);
        assert_eq!(d.members("running"), "[0:3]");
        d.run("halt; snapshot small");
        d.refuses("snapshot small", "exists already");
        let (live, saved) = (d.has(QUESTIONS, &["expects tag 7", "\"tag\""]), d.home.path("small"));
        d.run("kill");
        // The recorder that the ranks had loaded is gone.
        fs::remove_dir_all(d.home.path("../hpd")).unwrap();
        let mut postmortem = Debugger::with(&["core", saved.to_str().unwrap()], Some(&program));
        postmortem.run("status");
        postmortem.gives(QUESTIONS, &live);
        assert!(fs::metadata(saved.join("rank.3.core")).unwrap().len() < 8 << 20);
    }
}

#[test]
fn gdb_opens_each_core() {
    let program = with_mpi("faults.c", "openmpi");
    let mut d = Debugger::ranks(4, &program);
    d.run("run tag; wait; snapshot saved");
    for (rank, marker) in [(0, "@tag_barrier"), (3, "@tag_recv")] {
        let arguments = ["-nx", "-batch", "-ex", "bt", "-ex", "print rank", &program.path];
        let ended = finish(d.home.command("gdb").args(arguments).arg(format!("saved/rank.{rank}.core")), b"");
        assert_has(&ended.out, &[&program.expand(marker), &format!("$1 = {rank}")]);
    }
}

#[test]
fn only_a_full_snapshot_has_the_heap() {
    let mut d = Debugger::of("heap.c").at("@ready");
    d.run("snapshot small; snapshot full -full");
    let print = |name| Home::new().batch(&["core", d.home.path(name).to_str().unwrap(), "-e", "print cells[3000000]"]);
    assert_has(&print("full").out, &["[0] 7\n"]);
    assert_has(&print("small").err, &["-full"]);
}

#[test]
fn without_room_nothing_is_saved_and_the_job_goes_on() {
    let (home, program) = (Home::new(), crate::programs::plain("heap.c"));
    let mut command = home.command("sh");
    command.args(["-c", r#"ulimit -f 4000; exec "$@""#, "sh", crate::session::HPD, &program.path]);
    let mut d = Debugger::spawn(home, command, Some(&program)).at("@ready");
    d.refuses("snapshot full -full", "nothing was saved");
    d.refuses("snapshot no/such/place", "cannot make");
    assert_eq!(entries(&d.home), [""; 0]);
    d.has("cont", &["exited with status 7"]);
}

#[test]
fn a_failure_is_kept_and_a_later_format_is_refused() {
    let (home, program) = (Home::new(), with_mpi("faults.c", "mpich"));
    let (ended, _) = home.check(&["--snapshot", "saved", "-n", "4", &program.path, "abort"]);
    assert_has(&ended.err, &["hpd core saved"]);
    assert_has(&home.batch(&["core", "saved"]).out, &[&program.expand("[1] MPI_Abort (code 42) in main at @abort")]);
    assert_has(&home.read("saved/snapshot.json"), &[r#""version":1"#]);
    home.write("saved/snapshot.json", r#"{"version": 3}"#);
    assert_has(&home.batch(&["core", "saved"]).err, &["format 3"]);
}
