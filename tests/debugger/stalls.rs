//! Polling, threads, spawned children, jobs that hpd did not start, and what the proofs assume of the libraries.
//!
//! Each `pub` check takes an MPI, so that matrix.rs can run it on more of them.

use std::env::consts::ARCH;
use std::fs;
use std::process::Stdio;

use crate::programs::{MPIS, Program, compile, project, tool, with_mpi};
use crate::session::{Debugger, Home, assert_has, eventually, finish};

pub fn check_assumptions(mpi: &str) {
    let program = with_mpi("waits_for_all.c", mpi);
    let (ended, _) = Home::for_mpi(mpi).check(&["-n", "3", &program.path]);
    assert!(
        ended.out.starts_with("checked ") && ended.status == 0 && ended.err.is_empty(),
        "{}{}",
        ended.out,
        ended.err
    );
}

#[test]
#[ignore = "make test-corpus runs it"]
fn no_call_that_a_proof_rests_on_returns_early() {
    MPIS.into_iter().for_each(check_assumptions);
}

pub fn check_python(mpi: &str, python: &str) {
    let script = project().join("tests/programs/stalls.py").display().to_string();
    // hpd wants the interpreter itself, where `python` is a script that sets its libraries' path.
    let question = "import os, sys; print(sys.executable, os.environ.get('LD_LIBRARY_PATH', ''), end='')";
    let answer = finish(Home::new().command(python).args(["-c", question]), b"").out;
    let ((python, libraries), launcher) = (answer.split_once(' ').unwrap(), format!("mpiexec.{mpi}"));
    let home = || Home::for_mpi(mpi).with("LD_LIBRARY_PATH", libraries);
    let check = |case| home().check(&["--stall=1", &launcher, "-n", "3", python, &script, case]);
    for (case, verdict, words) in [
        ("fine", "ok", ""),
        ("fence", "deadlock", "called MPI_Win_fence"),
        ("receive", "deadlock", "recv (MPI_Mprobe) from"),
        ("poll", "stall", "polling"),
    ] {
        let (ended, report) = check(case);
        assert_eq!(report["verdict"], verdict, "{case}: {}", ended.err);
        assert_has(&ended.err, &[words]);
    }
}

#[test]
fn mpi4py_programs_are_explained() {
    check_python("openmpi", "/usr/bin/python3");
}

fn spawning_home(mpi: &str) -> Home {
    match mpi {
        "openmpi" => Home::new().with("OMPI_MCA_btl", "self,vader,tcp").with("OMPI_MCA_btl_tcp_if_include", "lo"),
        _ => Home::for_mpi(mpi),
    }
}

pub fn check_spawning(mpi: &str) {
    let program = with_mpi("spawner.c", mpi);
    let check = |case| spawning_home(mpi).check(&[&format!("mpiexec.{mpi}"), "-n", "2", &program.path, case]);
    for case in ["fine", "multiple"] {
        let (ended, report) = check(case);
        assert_eq!((&report["verdict"], &report["size"]), (&"ok".into(), &4.into()), "{}", ended.err);
        assert_has(&ended.out, &["sum 60"]);
    }
    // Children that run without hpd are neither waited for in a barrier of hpd's, nor taken for stalled.
    for (hint, size) in [("wdir", 4), ("path", 2)] {
        let job = ["--sync", "--stall=1", &format!("mpiexec.{mpi}"), "-n", "2", &program.path, hint];
        let (ended, report) = spawning_home(mpi).check(&job);
        assert_eq!((&report["verdict"], &report["size"]), (&"ok".into(), &size.into()), "{}", ended.err);
    }
    let (ended, report) = check("crash");
    assert_eq!(report["failure"]["rank"], 3, "{}", ended.err);
    assert_has(&ended.err, &["SIGSEGV", &program.expand("#@#crashes")]);
    let (ended, report) = check("hang");
    assert_eq!((&report["verdict"], &report["suspects"]), (&"deadlock".into(), &"[0,2]".into()), "{}", ended.err);
    assert_has(&ended.err, &["cycle 0 -> 2 -> 0", &program.expand("@child_waits"), &program.expand("@parent_waits")]);
    let (ended, report) = check("merged");
    assert_eq!(report["deadlocked"], "[0:3]", "{}", ended.err);
    assert_has(&ended.err, &[&program.expand("@stray"), &program.expand("@reduces")]);
}

/// Debian's MPICH cannot spawn.
#[test]
fn spawned_children_are_checked_with_their_parents() {
    check_spawning("openmpi");
}

#[test]
fn spawned_children_are_debugged_saved_and_started_again() {
    let (home, program) = (spawning_home("openmpi"), with_mpi("spawner.c", "openmpi"));
    let command = home.hpd(&["-n", "2", &program.path, "hang"]);
    let saved = tempfile::tempdir().unwrap();
    let snapshot = saved.path().join("snapshot").display().to_string();
    let mut d = Debugger::spawn(home, command, Some(&program));
    d.has("break @child_waits; run; wait", &["spawned, and runs", "breakpoint 0 in main at @child_waits"]);
    d.has("[2] print other", &["facing 2 of another world"]);
    d.has("cont", &["deadlock: ", "cycle 0 -> 2 -> 0"]);
    d.has(&format!("snapshot {snapshot}; delete 0; run; wait"), &["spawned, and runs", "cycle 0 -> 2 -> 0"]);
    let ended = Home::new().batch(&["core", "-e", "why", &snapshot]);
    assert_has(&ended.out, &["deadlock: ", "cycle 0 -> 2 -> 0"]);
}

#[test]
fn a_long_stall_is_told_once_and_the_job_goes_on() {
    let program = with_mpi("corpus/iprobe_loop_with_sleep.c", "mpich");
    let (ended, report) = Home::new().check(&["--timeout", "13", "-n", "2", &program.path]);
    assert_eq!(report["verdict"], "timeout", "{}", ended.err);
    assert_eq!(ended.err.matches("the job seems to hang").count(), 1, "{}", ended.err);
    assert_has(&ended.err, &["stall: every rank has been blocked or polling in vain for 10 s"]);
    let polling = report["waits"].as_array().unwrap().iter().find(|wait| wait["polling"] == true).unwrap();
    assert!(polling["peer"].is_number() && polling["tag"].is_number() && polling["call"] == "MPI_Iprobe", "{report}");
}

#[test]
fn llvms_openmp_locks_have_holders_too() {
    for source in ["corpus/crossed_openmp_locks.c", "corpus/lock_across_openmp_barrier.c"] {
        let program = compile(source, "mpicc.mpich -cc=clang -fopenmp");
        let (ended, report) = Home::new().check(&["-n", "2", &program.path]);
        assert_eq!(report["verdict"], "deadlock", "{}", ended.err);
        assert_has(&ended.err, &["in omp_set_lock", " holds since "]);
    }
}

#[test]
fn a_program_without_mpi_deadlocks_on_its_mutexes() {
    let program = crate::programs::plain("lock_order.c");
    for (argument, verdict) in [
        ("alone", "deadlock"),
        ("watched", "deadlock"),
        ("shared", "deadlock"),
        ("robust", "deadlock"),
        ("inheriting", "deadlock"),
        ("semaphore", "stall"),
        ("rescued", "ok"),
    ] {
        let limit = if verdict == "stall" { "--stall=1" } else { "--timeout=60" };
        let (ended, report) = Home::new().check(&[limit, &program.path, argument]);
        assert_eq!(ended.err.contains("likely cause: in rank 0"), verdict != "ok", "{argument}: {}", ended.err);
        assert_eq!(report["verdict"], verdict, "{argument}: {}", ended.err);
    }
    let mut d = Debugger::with(&[&program.path, "alone"], Some(&program));
    d.has("run; wait", &["thread 0 in pthread_mutex_lock for second, which thread 1 holds", "@forwards", "@backwards"]);
}

/// Runs `hpd check --pid` on a job that was started without hpd, once its ranks have said that they are under way.
fn check_running(program: &Program, is_recorded: bool, case: &str) -> (crate::session::Ended, serde_json::Value) {
    let home = Home::new();
    let recorder = finish(&mut home.hpd(&["preload"]), b"").out;
    let mut launcher = home.command("mpiexec.mpich");
    launcher
        .args(["-n", "3", &program.path, case])
        .stdin(Stdio::null())
        .stdout(fs::File::create(home.path("out")).unwrap());
    launcher.envs(is_recorded.then(|| ("LD_PRELOAD", recorder.trim_end())));
    let mut job = launcher.spawn().unwrap();
    eventually("the ranks have started", || home.read("out").matches("started").count() == 3);
    let found = home.check(&["--stall=1", "--pid", &job.id().to_string()]);
    assert!(job.try_wait().unwrap().is_none(), "the job was not left running");
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(job.id() as i32), nix::sys::signal::Signal::SIGTERM).unwrap();
    job.wait().unwrap();
    found
}

#[test]
fn a_job_that_carries_the_recorder_is_explained_in_full() {
    let program = with_mpi("unattended.c", "mpich");
    let (ended, report) = check_running(&program, true, "receive");
    assert_eq!((&report["verdict"], &report["deadlocked"]), (&"deadlock".into(), &"[0:2]".into()), "{}", ended.err);
    assert_has(&ended.err, &[&program.expand("with tag 8 (@stray), but rank 1 expects tag 7")]);
    let (ended, report) = check_running(&program, true, "poll");
    assert_eq!(report["verdict"], "stall", "{}", ended.err);
    assert_has(&ended.err, &[&program.expand("@polls"), "but rank 1 expects tag 7"]);
    let (ended, report) = check_running(&program, false, "receive");
    assert_eq!(report["suspects"], "[1]", "{}", ended.err);
    assert_has(&ended.err, &[&program.expand("rank 1 is in MPI_Recv at @receives, unlike most"), "hpd preload"]);
}

#[test]
fn preload_says_why_it_has_no_place_for_the_recorder() {
    let home = Home::new();
    let ended = finish(home.hpd(&["preload"]).env("XDG_STATE_HOME", home.path("a b")), b"");
    assert_eq!((ended.status, ended.out.as_str()), (1, ""));
    assert_has(&ended.err, &["its name has a blank", "XDG_STATE_HOME"]);
}

#[test]
fn mpich_is_known_under_crays_name_for_it() {
    let (home, source) = (Home::new(), project().join("tests/programs/corpus/skipped_fence.c"));
    let mut library = fs::read(format!("/usr/lib/{ARCH}-linux-gnu/libmpich.so.12")).unwrap();
    let own_name = library.windows(15).position(|part| part == b"libmpich.so.12\0").unwrap();
    library[own_name..][..14].copy_from_slice(b"libmpi_cray.so");
    let renamed = home.write("libmpi_cray.so", library);
    let mut compiler = home.command("gcc");
    compiler.args(["-g", &format!("-I/usr/include/{ARCH}-linux-gnu/mpich"), "-o", "fences", "-Wl,-rpath,$ORIGIN"]);
    tool(compiler.arg(source).arg(renamed));
    let (ended, report) = home.check(&["-n", "3", "./fences"]);
    assert_eq!((&report["verdict"], &report["suspects"]), (&"deadlock".into(), &"[2]".into()), "{}", ended.err);
}

#[test]
fn a_job_with_no_record_is_told_why() {
    let (home, library) = (Home::new(), compile("own_mpi.c", "gcc -shared -fPIC -DLIBRARY"));
    fs::copy(&library.path, home.path("libmpi.so")).unwrap();
    tool(home.command("gcc").args(["-DPROGRAM", "-o", "dynamic"]).arg(&library.source).args([
        "-L.",
        "-lmpi",
        "-Wl,-rpath,$ORIGIN",
    ]));
    let linked = compile("own_mpi.c", "gcc -DLIBRARY -DPROGRAM");
    for (program, cause) in [("./dynamic", "does not know this MPI library"), (&linked.path, "linked statically")] {
        let (ended, report) = home.check(&["-n", "1", program]);
        assert_eq!(report["verdict"], "ok", "{}", ended.err);
        assert_has(&ended.err, &["no record", cause]);
    }
}

#[test]
fn a_wait_for_a_window_lock_shows_its_arguments_and_the_holder() {
    let mut d = Debugger::ranks(3, &with_mpi("corpus/window_lock_across_barrier.c", "mpich"));
    d.send("run; wait");
    d.until("likely cause: rank 0 has taken an exclusive lock");
    d.has("[0] queues", &["MPI_Win_lock, an exclusive lock on rank 0", "held"]);
    d.has("halt", &["lock_type = MPI_LOCK_EXCLUSIVE, rank = 0, assert = 0, win = window [0:2], from MPI_Win_allocate"]);
}
