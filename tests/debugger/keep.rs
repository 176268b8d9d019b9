//! Jobs that outlive their front end.

use std::fs;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;

use nix::fcntl::OFlag;
use nix::pty::{posix_openpt, ptsname_r, unlockpt};
use nix::sys::signal::Signal;

use crate::programs::{Program, plain, tool};
use crate::session::{Debugger, HPD, Home, assert_has, descendants, eventually, finish, is_alive, signal};

fn kept(program: &Program, options: &[&str]) -> Debugger {
    Debugger::with(&[&["--keep", "night"], options, &["-n", "2", &program.path]].concat(), Some(program))
}

/// Its own home is only for the check that nothing is left.
fn successor(home: &Home, program: &Program) -> Debugger {
    Debugger::spawn(Home::new(), home.hpd(&["resume", "--wait", "night"]), Some(program))
}

fn listing(home: &Home) -> String {
    finish(&mut home.hpd(&["resume"]), b"").out
}

#[test]
fn the_next_front_end_gets_the_state_and_all_that_was_missed_once() {
    let program = plain("laps.c");
    let mut first = kept(&program, &[]);
    first.run("defset odd [1]; break @said; alias twice print 2 * rank; run 30000; focus [odd]; echo before");
    first.send("[all] wait; log done");
    assert_has(&listing(&first.home), &[&format!("night  in use by the hpd with pid {}", first.child.id())]);
    let refused = first.home.batch(&["resume", "night"]);
    assert_eq!(refused.status, 1);
    assert_has(&refused.err, &["error: night is in use", "--wait"]);
    assert_has(&first.home.batch(&["--keep", "night"]).err, &["error: a job is already kept as night"]);

    first.child.kill().unwrap();
    eventually("it is free", || listing(&first.home).starts_with("night  free; ends in 2"));
    first.home.write("go", "");
    eventually("the command line goes on unwatched", || first.home.path("done").exists());
    let mut second = successor(&first.home, &program);
    let missed = second.tells("echo", "breakpoint 0", &[0, 1]);
    assert!(!missed.contains("before"), "{missed}");
    let said: Vec<u32> = missed.lines().filter_map(|line| line.strip_prefix("1| line ")?.parse().ok()).collect();
    assert_eq!(said, Vec::from_iter(0..30_000));
    second.gives("twice", "[1] 2");
    let pids = second.pids();
    drop(second);
    assert!(!is_alive(pids[0]));
    assert_has(&listing(&first.home), &["no job is kept"]);
}

#[test]
fn one_that_stands_by_takes_over_from_a_blocked_command_and_halts_nothing() {
    let program = plain("laps.c");
    let mut first = kept(&program, &[]);
    first.send("run 1; echo blocking; cont; kill");
    first.until("blocking");
    let mut second = successor(&first.home, &program);
    signal(first.child.id(), Signal::SIGHUP);
    assert_eq!(second.members("running"), "[0:1]");
    second.send("quit -keep");
    second.until("hpd resume night takes it over");
    assert!(second.child.wait().unwrap().success());

    let slip = first.home.batch(&["resume", "night", "-e", "prnt laps"]);
    assert_eq!((slip.status, slip.out.contains("takes it over")), (1, true));
    first.home.write("go", "");
    fs::create_dir(first.home.path("elsewhere")).unwrap();
    first.home.write("elsewhere/script", "wait; status");
    let mut last = first.home.hpd(&["resume", "night", "--batch", "-x", "script"]);
    let ended = finish(last.current_dir(first.home.path("elsewhere")), b"");
    assert_eq!(ended.status, 0, "{}", ended.err);
    assert_has(&ended.out, &["1| line 0", "exited with status 0"]);
    Debugger::empty().refuses("quit -keep", "--keep NAME");
}

#[test]
fn a_lost_terminal_is_not_a_quit() {
    let (home, program) = (Home::new(), plain("laps.c"));
    // With SIGHUP ignored, the end of the input is all that hpd sees.
    let mut command = home.command("sh");
    command.args(["-c", r#"trap '' HUP; exec "$@""#, "sh", HPD, "--color", "never", "--keep", "night"]);
    command.args(["-e", &program.expand("break @lapped; run; wait"), &program.path]);
    let mut master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
    let name = unlockpt(&master).and_then(|()| ptsname_r(&master)).unwrap();
    let slave = || fs::File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(&name).unwrap();
    let mut first = command.stdin(slave()).stdout(slave()).stderr(slave()).spawn().unwrap();
    let mut shown = Vec::new();
    while !shown.ends_with(b"[all]> ") {
        shown.push(0);
        master.read_exact(shown.last_chunk_mut::<1>().unwrap()).unwrap();
    }
    drop(master);
    assert_eq!(first.wait().unwrap().code(), Some(1));
    successor(&home, &program).gives("print laps", "[0] 20");
}

#[test]
fn a_job_that_nobody_resumes_ends() {
    let mut d = kept(&plain("laps.c"), &["--keep-for", "0.5"]).at("@start");
    let family = descendants(d.child.id());
    d.child.kill().unwrap();
    eventually("all of it ends", || !family.iter().any(|&pid| is_alive(pid)));
    let ended = d.home.batch(&["resume", "--wait", "night"]);
    assert_eq!(ended.status, 1);
    assert_has(&ended.err, &["no job is kept as night"]);
    assert_eq!(d.home.batch(&["--keep", "../up"]).status, 2);
}

#[test]
fn a_killed_job_process_frees_its_name() {
    let mut d = kept(&plain("laps.c"), &[]).at("@start");
    signal(descendants(d.child.id())[0], Signal::SIGKILL);
    d.until("error: ");
    eventually("it is forgotten", || listing(&d.home).contains("no job is kept"));
    assert_eq!(d.home.batch(&["--keep", "night"]).status, 0);
}

#[test]
fn another_build_resumes_a_job_whose_binary_has_gone() {
    let (home, program) = (Home::new(), plain("laps.c"));
    tool(home.command("sh").args(["-c", r#"cp "$0" old; echo >> old"#, HPD]));
    let commands = program.expand("break @lapped; run; wait; quit -keep");
    assert_eq!(finish(home.command("./old").args(["--keep", "night", "-e", &commands, &program.path]), b"").status, 0);
    fs::remove_file(home.path("old")).unwrap();
    successor(&home, &program).gives("print laps", "[0] 20");
}
