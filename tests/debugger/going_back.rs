//! `cont -back`: to the last time that a breakpoint or a watchpoint would have stopped a rank.

use crate::programs::{MPIS, Program, project};
use crate::replay::{cases, record};
use crate::session::{Debugger, Home, finish};

fn replaying(mpi: &str, case: &str) -> (Debugger, String) {
    let (home, program) = (Home::new(), cases(mpi));
    let printed = record(&home, &[], &[&program.path, case]).out;
    let command = home.hpd(&["replay", "run"]);
    (Debugger::spawn(home, command, Some(&program)), printed)
}

/// Only the recorded run leaves its loop.
fn spinning() -> Debugger {
    let (home, program) = (Home::new(), cases("mpich"));
    finish(home.hpd(&["record", "-o", "run", "-n", "4", &program.path, "spin"]).env("BRIEF", "1"), b"");
    let command = home.hpd(&["replay", "run"]);
    Debugger::spawn(home, command, Some(&program))
}

#[test]
fn after_a_crash_a_watchpoint_shows_who_last_changed_the_pointer() {
    for mpi in MPIS {
        let (mut d, _) = replaying(mpi, "crash");
        d.has("run; wait", &["[0] SIGSEGV"]);
        d.has("watch pointer; cont -back", &["[0] watchpoint 0 on pointer: ", "-> 0x0 in crash at @clear"]);
        d.gives("[0] print n", "[0] 12");
        d.has("delete -all; cont", &["[0] SIGSEGV"]);
        // Its address is known only to a run that has come so far.
        d.has("[0] watch node->target; [0] cont -back", &["-> 0x0 in crash at @unlink"]);
        d.gives("[0] print n", "[0] 15");
        d.run("[0] cont -back");
        d.gives("[0] print n", "[0] 3");
        d.has("[0] cont -back", &["[0] halted in main at @start", "the job is back at its start"]);
    }
}

#[test]
fn it_goes_back_from_hits_steps_and_the_end_and_repeats_no_output() {
    let (mut d, printed) = replaying("mpich", "gather");
    d.refuses("cont -back", "the replay has not started");
    d.run("[0] break @print -if n == 40; run; wait; delete -all; [0] break @fold");
    let went = d.run("[0] cont -back");
    assert!(!went.contains(" from ") && !went.contains("warning"), "{went}");
    for turn in [40, 39, 38] {
        d.gives("[0] print gather#n", &format!("[0] {turn}"));
        d.run("[0] cont -back");
    }
    d.run("[1:3] go; [0] next; [0] next; [0] next; [0] cont -back");
    d.gives("[0] print gather#n", "[0] 37");
    d.has(
        "delete -all; cont",
        &[printed.lines().nth(37).unwrap(), printed.lines().last().unwrap(), "exited with status 0"],
    );
    d.has("[0] break @print; [0] cont -back; [0] print n", &["[0] 59"]);
    d.has("[2] break @give; [2] cont -back; [2] print rank", &["[2] breakpoint 3"]);
}

#[test]
fn all_ranks_go_back_together_between_two_calls_of_mpi() {
    let (mut d, _) = replaying("mpich", "loops");
    d.run(&format!("barrier @store; run; wait; {} delete -all; break @add", "cont;".repeat(12)));
    for turn in [2, 1, 0, 9] {
        d.tells("cont -back", "breakpoint 1 in loops at @add", &[0, 1, 2, 3]);
        d.gives("print i", &format!("[0:3] {turn}"));
    }
    d.refuses("cont -back -timeout 1", "-back");
}

#[test]
fn a_barrier_counts_as_a_stop() {
    let (mut d, _) = replaying("mpich", "loops");
    d.run("barrier @store; run; wait; cont; cont; cont -back");
    d.gives("print i", "[0:3] 1");
    d.run("cont");
    d.gives("print i", "[0:3] 2");
}

#[test]
fn stops_in_several_threads_draw_a_warning() {
    let (mut d, _) = replaying("mpich", "threads");
    d.has("run; wait; [0] break in_thread; [0] cont -back", &["[0] has had stops in several threads"]);
}

#[test]
fn conditions_counts_recursion_and_disabled_actionpoints_count_as_they_do_forwards() {
    let (mut d, _) = replaying("mpich", "loops");
    d.run("focus [1]; break @sum; [all] run; wait");
    d.has("break @add -if i == 4 && outer < 2; cont -back; print outer * 10 + i", &["[1] 14"]);
    d.has("break @ascend; break @deep; disable 3; break @store -log i; cont -back; print depth", &["[1] 2"]);
    d.has("cont -back; print depth", &["[1] 1"]);
    d.has("finish; cont -back; print depth", &["[1] 1"]);
    d.has("delete -all; break @store -count 4; cont -back; print outer * 10 + i", &["[1] 11"]);
    d.has("delete -all; watch sum; cont -back; print outer * 10 + i", &["watchpoint", "[1] 11"]);
}

#[test]
fn after_a_halt_in_mid_computation_it_says_where_it_counts_from() {
    let mut d = spinning();
    d.send("[0] break @start; run; [0] wait; go");
    (0..4).for_each(|_| _ = d.until("spinning"));
    let told = d.warns("halt; [0] cont -back", "[0] stood at a moment that cannot be found again");
    assert!(
        told.contains(&d.expand("when it was last in spin at @barrier")) && told.contains("breakpoint 0 in main"),
        "{told}"
    );
}

#[test]
fn an_interrupt_on_the_way_back_leaves_the_job_halted() {
    let mut d = spinning();
    d.run("[0] break @spin -if i == 1L << 24; run; [0] wait; [0] break @spin");
    std::fs::remove_file(d.home.path("spinning")).unwrap();
    d.send("[0] cont -back");
    crate::session::eventually("the next run", || d.home.path("spinning").exists());
    d.interrupt();
    d.until("interrupted on the way back");
    assert_eq!(d.members("stopped"), "[0:3]");
}

#[test]
fn a_script_goes_back_too() {
    let (home, source) = (Home::new(), project().join("tests/programs/replay/gather.py"));
    let script = Program { path: source.to_str().unwrap().to_owned(), source };
    record(&home, &[], &[crate::python::DEBIANS, &script.path]);
    let command = home.hpd(&["replay", "run"]);
    let mut d = Debugger::spawn(home, command, Some(&script));
    d.has("[0] break @report; run; [0] wait; [0] break @take -if n % 2 == 0; [0] cont -back; [0] print n", &["[0] 28"]);
    d.has("[0] cont -back; [0] print n", &["[0] 26"]);
}

#[test]
fn only_a_replay_can_go_back() {
    Debugger::idle(1).refuses("rc", "only a replay can go back");
}
