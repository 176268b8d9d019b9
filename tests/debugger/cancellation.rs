//! Reads that take long. The agents' log tells when one has started, has made progress and has ended.

use std::fs;

use nix::sys::signal::Signal;

use crate::arch::FIRST_REAL;
use crate::nodes::home_with_launcher;
use crate::programs::plain;
use crate::session::{Debugger, Home, assert_has, eventually, signal};

/// It would take minutes to read.
const ALL_CELLS: &str = "cells[0:137000000000]";

fn logged(home: Home, arguments: &[&str]) -> Debugger {
    let program = plain("vast.c");
    let mut command = home.hpd(arguments);
    command.arg(&program.path).env("HPD_LOG", "hpd::agent=debug").env("HPD_LOG_FILE", "log").env("HPD_FAN_OUT", "2");
    Debugger::spawn(home, command, Some(&program))
}

fn log_lines(d: &Debugger, fragment: &str) -> Vec<String> {
    let log = fs::read_to_string(d.home.path("log")).unwrap_or_default();
    log.split_inclusive('\n').filter(|line| line.contains(fragment) && line.ends_with('\n')).map(Into::into).collect()
}

#[track_caller]
fn await_log(d: &Debugger, fragment: &str) -> String {
    eventually(fragment, || !log_lines(d, fragment).is_empty());
    log_lines(d, fragment).remove(0)
}

fn field(line: &str, name: &str) -> u64 {
    line.split_whitespace().find_map(|word| word.strip_prefix(name)).unwrap().parse().unwrap()
}

#[test]
fn an_interrupted_read_stops_and_holds_up_no_halt() {
    for read in ["stats @", "plot @", "print sum(@)", "print count(abs(@) > 1)"].map(|it| it.replace('@', ALL_CELLS)) {
        let mut d = logged(Home::new(), &["-n", "2"]);
        d.has("[0] break @idle; run; [0] wait", &["breakpoint 0"]);
        d.send(&format!("[0] {read}"));
        let progress = await_log(&d, "a long read is in progress");
        assert_eq!(field(&progress, "total="), 8 * 137_000_000_001);
        assert!(field(&progress, "done=") < field(&progress, "total="), "{progress}");
        d.interrupt();
        assert_has(&await_log(&d, "a long read was cancelled"), &["processes=[0]"]);
        await_log(&d, "a long read has ended");
        d.attempt("");
        d.run("[1] halt");
        d.gives("print some[1]", "[0] 1\n[1] 2");
    }
}

#[test]
fn an_interrupted_save_leaves_no_file() {
    let mut d = logged(Home::new(), &["-n", "1"]).at("@idle");
    d.send(&format!("save {ALL_CELLS} cells.csv"));
    await_log(&d, "a long read is in progress");
    d.interrupt();
    await_log(&d, "a long read has ended");
    d.attempt("");
    d.gives("print some[1]", "[0] 1");
    let names = fs::read_dir(d.home.path("")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(Vec::from_iter(names), ["log"]);
}

#[test]
fn a_read_of_a_process_that_is_killed_meanwhile_is_cancelled() {
    let mut d = logged(Home::new(), &["-n", "1"]).at("@idle");
    let rank = d.pids()[0];
    d.send(&format!("stats {ALL_CELLS}"));
    await_log(&d, "a long read is in progress");
    signal(rank, Signal::SIGKILL);
    let printed = d.attempt("");
    assert_has(&printed, &["cancelled"]);
    assert!(!printed.contains("count="), "{printed}");
    // The worker's read fails as soon as the memory is gone, which is before the kernel reports the end.
    eventually("word of the end", || printed.contains("SIGKILL") || d.attempt("").contains("SIGKILL"));
}

#[test]
fn a_worker_sees_registers_other_processes_and_no_traps() {
    let mut d = logged(Home::new(), &["-n", "2"]).at("@scale");
    let code = d.run("print *(unsigned char *)$pc + 0");
    assert!(!code.contains("204"), "{code}");
    d.gives("print *(unsigned char *)$pc + 0 * (int)sum(some)", &code);
    d.gives(&format!("print sum(some) * ${FIRST_REAL} + [1.0#0]some[1]"), "[0] 4.5\n[1] 7");
    assert!(log_lines(&d, "a long read goes on in a worker").len() >= 2);
}

#[test]
fn an_interrupt_reaches_the_reads_of_nodes_behind_relays() {
    let mut d = logged(home_with_launcher(5, ":"), &["--listen", "127.0.0.1", "--launcher", "./launch"]).at("@idle");
    d.gives("print sum(some) - $rank", "[0:9] 1");
    d.send(&format!("stats {ALL_CELLS}"));
    let on_every_node = |d: &Debugger, fragment: &str| {
        let has = |node| log_lines(d, fragment).iter().any(|line| line.contains(&format!(" node{node} ")));
        eventually(fragment, || (0..5).all(has));
    };
    on_every_node(&d, &format!("total={}", 2 * 8 * 137_000_000_001u64));
    d.interrupt();
    on_every_node(&d, "a long read was cancelled");
    d.attempt("");
    d.gives("print sum(some) - $rank", "[0:9] 1");
}
