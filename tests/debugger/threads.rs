//! Moving single threads, and OpenMP teams.

use crate::programs::{Program, compile};
use crate::session::{Debugger, assert_has, eventually};

/// With GNU's run-time library and with LLVM's.
fn teams() -> [Program; 4] {
    ["gcc -fopenmp", "clang -fopenmp", "g++ -fopenmp", "clang++ -fopenmp"].map(|compiler| compile("crowd.c", compiler))
}

/// All three threads stand at the start of `work`.
fn gathered(count: u32, program: &Program) -> Debugger {
    let mut d = Debugger::ranks(count, program);
    let all = if count == 1 { "[0]".to_owned() } else { format!("[0:{}]", count - 1) };
    d.has("barrier @enter -threads; run; wait", &[&format!("{all} barrier 0 satisfied")]);
    d
}

fn ticks(d: &mut Debugger, reader: &str, thread: u32) -> i64 {
    d.number(&format!("{reader} print ticks[{thread}]"))
}

#[test]
fn a_team_steps_in_lockstep_and_one_thread_steps_alone() {
    for program in &teams()[..2] {
        let mut d = gathered(2, program);
        d.has("set START_MODEL = SINGLE; next 2", &["stepped in work at @loop"]);
        d.gives("print share - me", "[0:1] 100");
        d.has("[1.2] next 2; where 1", &["[0,1.0:1]\n  0  #crowd.c#work#@#loop"]);
        d.gives("print ticks", "[0] 0 0 0\n[1] 0 0 1");
        d.gives("[*.1:2] print tenfold(me)", "[0:1.1] 10\n[0:1.2] 20");
        d.has("assign finish = 1; cont", &["0| rounds=3", "1| rounds=3", "exited with status 0"]);
    }
}

#[test]
fn a_held_thread_stands_while_the_others_run() {
    for model in ["ALL", "SINGLE"] {
        let mut d = gathered(1, &teams()[0]);
        d.has(&format!("set START_MODEL = {model}; [0.1] hold; [0.2] break @tick -count 20; cont"), &["breakpoint 1"]);
        assert_eq!((ticks(&mut d, "", 1), ticks(&mut d, "", 2)), (0, 19));
        assert_eq!(d.members("held"), "[0.1]");
        d.warns("delete -all; assign finish = 1; cont", "hpd keeps [0.1] still");
        d.has("release; cont", &["rounds=3", "exited with status 0"]);
    }
}

#[test]
fn a_held_process_ignores_resumes() {
    let mut d = Debugger::ranks(2, &teams()[0]).at("@call");
    d.has("[1] hold; step", &["[0] stepped in solve"]);
    d.has("[1] where; release; [1] step", &["0  #crowd.c#main#@#call", "[1] stepped in solve"]);
}

#[test]
fn one_thread_stops_and_is_read_while_the_others_run() {
    let mut d = gathered(1, &teams()[0]);
    d.has(
        "set STOP_MODEL = SINGLE; set START_MODEL = SINGLE; [0.1] break @tick; go; [0.1] wait",
        &["[0.1] breakpoint 1"],
    );
    assert_eq!(d.members("running"), "[0.0,0.2]");
    eventually("the others count", || ticks(&mut d, "[0.1]", 2) > 20);
    d.gives("[0.1] print share, tenfold(me), ticks[1]", "[0.1] share = 101, tenfold(me) = 10, ticks[1] = 0");
    d.warns("[0.2] print share", "running");
    d.has("[0.2] halt", &["[0.2] halted"]);
    assert_eq!(d.members("running"), "[0.0]");
    d.has("status", &["tid=", "name=crowd"]);
    d.has("[0.1] assign finish = 1; delete -all; cont", &["rounds=3", "exited with status 0"]);
}

#[test]
fn no_hit_is_lost_when_threads_stop_singly() {
    let mut d = gathered(1, &teams()[0]);
    d.run("set STOP_MODEL = SINGLE; set START_MODEL = SINGLE; break @tick");
    for _ in 0..30 {
        d.run("cont");
    }
    d.has("print ticks; actions 1", &["29 29 29", "hits=90"]);
}

#[test]
fn a_workers_stack_goes_on_into_the_frames_that_opened_its_region() {
    for program in &teams() {
        let mut d = gathered(1, program);
        let stack = d.has("where", &["#solve (omp region at line @#region)#@#body", "#main#@#call"]);
        assert!(stack.starts_with("[0]\n") && stack.lines().count() == 5, "{stack}");
        d.has("[0.2] up 2; [0.2] print before, rounds", &["[0.2] before = 4, rounds = 3"]);
        d.gives("[0.1] print main#answer", "[0.1] 42");
        d.has("assign finish = 1; break @after; cont; where", &["[0.1:2] idle OpenMP worker"]);
        d.gives("print before", "[0.0] 4");
    }
}

#[test]
fn a_threadprivate_common_block_has_its_members() {
    let mut d = Debugger::ranks(1, &compile("private_common.f90", "gfortran -fopenmp")).at("@set");
    d.prints(&[("label", "'abc'"), ("steps", "7"), ("root", "(1, 2)"), ("weights", "2.5 2.5")]);
}

#[test]
fn a_fortran_region_is_named_and_joined() {
    let mut d = Debugger::ranks(1, &compile("region.f90", "gfortran -fopenmp"));
    let stack = d.has("barrier @inside -threads; run; wait; where", &["region (omp region at line 10)#@#inside"]);
    assert!(!stack.contains("_omp_fn"), "{stack}");
    d.has("[0.2] up; [0.2] print untouched", &["[0.2] 7"]);
}

#[test]
fn step_enters_a_region_and_next_passes_it() {
    for program in &teams()[..2] {
        let mut d = Debugger::ranks(1, program).at("@before");
        let steps: Vec<_> = (0..2).map(|_| d.run("step")).collect();
        assert_has(&steps.concat(), &["stepped in solve (omp region at line"]);
        let passed = d.has("kill; run; wait; assign finish = 1; next; next", &["stepped in solve at @after"]);
        assert!(!passed.contains("omp region"), "{passed}");
    }
}

#[test]
fn clangs_regions_show_members_private_copies_and_tasks_but_no_stale_counter() {
    let mut d = Debugger::ranks(1, &compile("worksharing.cpp", "clang++ -fopenmp"));
    d.has("barrier @round -threads; run; wait; [0.1] locals", &["sum = 4\n", "n = 3"]);
    d.gives("[0.1] print factor", "[0.1] 4");
    let counter = d.run("[0.1] print i");
    assert!(["[0.1] 1", "[0.1] optimised out"].contains(&counter.as_str()), "{counter}");
    let stack = d.has("delete -all; break @task; cont; where", &["add (omp region at line @#spawn)#@#task"]);
    assert!(!stack.contains("??"), "{stack}");
}

#[test]
fn a_step_passes_over_a_worker_that_has_gone_idle() {
    let mut d = gathered(1, &teams()[0]);
    d.run("assign finish = 1; delete -all; [0.1] tbreak @loop; cont");
    eventually("it leaves the region", || d.run("finish").contains("idle OpenMP worker"));
    assert!(!d.run("step").contains("exited"));
}

#[test]
fn a_held_thread_does_not_jump_and_a_line_can_be_relative() {
    let mut d = gathered(1, &teams()[0]);
    d.refuses("[0.1] hold; [0.1] jump @loop", "nothing was moved");
    d.has("[0.1] frame; [0.0] tbreak +1", &["work#@#enter", "breakpoint 1 at @second"]);
}

#[test]
fn a_core_has_joined_stacks_too() {
    let mut d = gathered(1, &teams()[0]);
    d.run("snapshot saved -full");
    let ended = d.home.batch(&["core", "saved", "-e", "[0.2] print solve#before"]);
    assert_has(&ended.out, &["[0.2] 4"]);
}
