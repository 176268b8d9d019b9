//! What hpd's stops, traps and faults must not do to a program's signals and waits, nor a signal to hpd.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::programs::{compile, plain};
use crate::session::{Debugger, Home, assert_has, descendants, eventually, finish, process_state, signal};

fn hazard(name: &str) -> Debugger {
    Debugger::of(&format!("hazards/{name}.c"))
}

#[test]
fn time_limits_run_out_however_often_the_process_is_stopped() {
    let program = plain("hazards/time_limits.c");
    let bare = finish(&mut Home::new().command(&program.path), b"").out;
    assert_eq!(bare, "semtimedop=-1,11\nepoll_wait=0,0\nsigtimedwait=-1,11\nrecv=-1,11\nwrite=-1,11\n");
    for first in ["run", "watch watched; run"] {
        let mut d = Debugger::ranks(1, &program);
        let mut printed = d.run(first);
        eventually("every call ends", || {
            printed += &(d.attempt("where -tree") + "\n");
            printed.contains("exited with status 0")
        });
        let own: String = printed.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix("0| ")?))).collect();
        assert_eq!(own, bare);
    }
}

#[test]
fn waits_end_as_usual_beside_a_page_watchpoint() {
    let results = "0| nanosleep=1 left=1 poll=1 sigsuspend=1 ppoll=1 pselect=1 owner_died=1";
    let mut d = hazard("protected_waits").at("@begin");
    // The main thread sleeps meanwhile.
    d.has("watch watched; cont", &[results, "watched[3]: 0 -> 1 in write_late at @write"]);
    d.has("actions 1; cont", &["page protection", "exited with status 0"]);
}

#[test]
fn a_blocked_or_ignored_signal_stays_so() {
    let mut d = hazard("blocked_faults");
    d.run("ignore SIGTRAP; break @visit -if *pointer == 5; watch watched; run; wait");
    let printed = d.run(&["cont"; 13].join(";"));
    assert_has(&printed, &["0| segv=1111 trap=11", "exited with status 0"]);
}

#[test]
fn a_signal_at_a_trap_does_not_count_it_twice() {
    for arguments in ["", "ignored"] {
        let commands = "ignore SIGSEGV; break @visit -if k % 10 == 0 -log k; break touch -count 1000000";
        hazard("signals_at_a_trap")
            .has(&format!("{commands}; run {arguments}; wait; actions"), &["visits=5000", "hits=500 ", "hits=7 "]);
    }
}

#[test]
fn a_handler_that_gives_up_is_reported_with_the_first_fault() {
    let program = plain("giving_up.c");
    for way in ["raise", "fault-again"] {
        let (ended, report) = Home::new().check(&[&program.path, way]);
        assert_eq!((ended.status, &report["verdict"]), (139, &json!("crash")));
        assert_has(&ended.err, &[&program.expand("crash: [0] SIGSEGV (address 0x10) in main at @fault")]);
    }
    let (ended, report) = Home::new().check(&[&compile("giving_up.c", "gcc -s").path, "exit"]);
    assert_eq!((ended.status, &report["verdict"]), (70, &json!("exit")));
    assert_has(&ended.err, &["SIGSEGV went to the program's own handler"]);
}

#[test]
fn a_batch_systems_warnings_end_no_process_of_hpds() {
    let script = "trap '' USR1; trap 'echo warned; exit' USR2; echo $$; while :; do sleep 0.05; done";
    for launcher in [&[][..], &["--launcher", "env"]] {
        let home = Home::new();
        let mut command = home.hpd(&[&["check"], launcher, &["sh", "-c", script]].concat());
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let rank: u32 = lines.next().unwrap().parse().unwrap();
        let is_hpd =
            |pid: &u32| std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.starts_with(b"hpd\0as-"));
        let own: Vec<_> = descendants(child.id()).into_iter().filter(is_hpd).filter(|&pid| pid != rank).collect();
        assert_eq!(own.len(), 3);
        for warning in [Signal::SIGUSR1, Signal::SIGALRM, Signal::SIGXCPU, Signal::SIGUSR2] {
            own.iter().chain([&child.id()]).for_each(|&pid| signal(pid, warning));
        }
        assert_eq!(lines.collect::<Vec<_>>(), ["warned"]);
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn a_signal_that_comes_during_a_halt_ends_a_wait_as_usual_after_a_call() {
    let mut d = hazard("woken_after_a_call").at("main");
    let pid = d.pids()[0];
    for (wait, result) in [
        ("pause", "interrupted"),
        ("sleep", "interrupted"),
        ("read", "interrupted"),
        ("epoll", "interrupted"),
        ("restarted", "done"),
    ] {
        d.run("go");
        eventually("it waits", || process_state(pid) == Some('S'));
        d.has("halt; print twice(4)", &["[0] 8"]);
        signal(pid, Signal::SIGUSR1);
        d.has("break tell -once; cont; finish", &[&format!("0| {wait}: {result}")]);
    }
}
