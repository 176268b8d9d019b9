//! Resuming and waiting, signals, failures and children.

use crate::arch::DIVISION_FAULT;
use crate::programs::{MPIS, compile, plain, with_mpi};
use crate::session::{Debugger, eventually};

#[test]
fn go_halt_and_their_warnings() {
    let mut d = Debugger::ranks(2, &plain("idle.c"));
    d.refuses("go", "use run");
    d.refuses("print rank", "not started");
    let mut d = d.at("@ready");
    d.warns("[0] go; go", "[0] is already running");
    d.tells("halt", "halted in ", &[0, 1]);
    d.gives("halt; wait; [running] halt", "");
}

#[test]
fn cont_halts_when_it_gives_up_and_wait_does_not() {
    let mut d = Debugger::idle(2);
    d.warns("cont -timeout 0.1", "timed out");
    assert_eq!(d.members("stopped"), "[0:1]");
    d.warns("go; wait -timeout 0.1", "still running");
    assert_eq!(d.members("running"), "[0:1]");
    d.refuses("wait -timeout soon", "seconds");
}

#[test]
fn an_interrupt_halts_cont_and_only_ends_wait() {
    for (command, said, set) in [("cont", "halted in", "stopped"), ("go; wait", "still running", "running")] {
        let mut d = Debugger::of("team.c").at("@all_waiting");
        d.send(command);
        d.until("0| resting");
        d.interrupt();
        d.until(said);
        assert_eq!(d.members(set), "[0]");
    }
}

#[test]
fn waitany_returns_at_the_first_stop() {
    let mut d = Debugger::idle(3);
    d.tells("[1] break usual; cont -waitany", "breakpoint 1", &[1]);
    assert_eq!(d.members("running"), "[0,2]");
    d.tells("[2] break main; run; wait -waitany; wait", "breakpoint", &[0, 1, 2]);
}

#[test]
fn a_crash_stops_the_whole_job_alive() {
    for mpi in MPIS {
        let mut d = Debugger::ranks(4, &with_mpi("faults.c", mpi));
        let printed = d.tells("run segv; wait", "SIGSEGV (address 0x0) in scribble at @segv", &[2]);
        assert_eq!((printed.lines().count(), d.members("stopped").as_str()), (1, "[0:3]"));
        d.gives("[2] print depth", "[2] 41");
        d.tells("cont", "killed by SIGSEGV", &[2]);
        d.tells("run abort; wait", "MPI_Abort (code 42) in main at @abort", &[1]);
        assert_eq!(d.members("stopped"), "[0:3]");
        let printed = d.tells("run badrank; wait", ") in main at @badrank", &[3]);
        let argument = if mpi == "mpich" { "Invalid rank has value 99" } else { "invalid rank: dest = 99" };
        assert!(printed.contains(&format!("[3] fatal error in MPI_Send ({argument}")), "{printed}");
        assert_eq!(d.members("stopped"), "[0:3]");
        d.has("why", &["failed: [3] fatal error in MPI_Send"]);
        d.has("cont; viewset stopped", &["includes: []"]);
    }
}

#[test]
fn other_failures_stop_at_the_users_line() {
    for (mode, event) in [
        ("assert", "SIGABRT (Assertion `mode != \"assert\"' failed) in main at @assert"),
        ("throw", "SIGABRT (uncaught int) in main at @throw"),
        ("wild", "SIGSEGV (address 0x10) in main at @wild"),
        ("thread", &format!("[0.1] {DIVISION_FAULT} in divide at @divide")),
    ] {
        Debugger::of("failures.cpp").has(&format!("run {mode}; wait"), &[event]);
    }
    let mut d = Debugger::of("failures.cpp");
    let printed = d.has("run overflow; wait; where", &["stack overflow", "frames of 32 B", "more frames"]);
    assert_eq!(printed.matches("#recurse#").count(), 20);
}

#[test]
fn a_fortran_run_time_error_stops_but_a_stop_statement_does_not() {
    let mut d = Debugger::ranks(1, &compile("bounds.f90", "gfortran -fcheck=bounds"));
    d.has("run past; wait", &["[0] Fortran run-time error (Index '4' of", "bound of 3) in bounds at @outside"]);
    d.has("run; wait", &["exited with status 2"]);
}

#[test]
fn catch_and_ignore_choose_the_signals() {
    let mut d = Debugger::with(&["sh", "-c", "trap 'echo got it' USR1 SEGV; kill -USR1 $$; kill -SEGV $$"], None);
    d.has("catch", &["SIGSEGV"]);
    assert_eq!(d.run("ignore segv; run; wait").matches("got it").count(), 2);
    assert!(!d.has("catch SIGUSR1 SIGRTMIN+2; run; wait", &["[0] SIGUSR1 in "]).contains("got it"));
    d.has("cont; catch", &["got it", "SIGUSR1", "SIGRTMIN+2"]);
    d.refuses("catch SIGBOGUS", "no signal");
    d.refuses("catch KILL", "SIGKILL");
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "the processor has no floating-point traps")]
fn catch_fpe_stops_where_a_nan_is_born_and_changes_no_result() {
    let mut d = Debugger::of("nans.c");
    d.has("catch fpe; run; wait", &["[0] SIGFPE (invalid operation) in main at @library"]);
    d.has("cont", &["[0.1] SIGFPE (invalid operation) in work at @born"]);
    d.has("cont", &["[0] SIGFPE (overflow) in main at @overflow"]);
    d.has("cont", &["0| 1 1 1", "exited with status 0"]);
    d.has("run; wait; ignore fpe; cont", &["0| 1 1 1", "exited with status 0"]);
    let mut d = Debugger::ranks(4, &with_mpi("faults.c", "openmpi"));
    d.tells("catch fpe; run nan; wait", "at @nan", &[1]);
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "the processor has no floating-point traps")]
fn catch_fpe_stops_once_at_each_call_of_the_maths_library() {
    for flags in ["gcc", "gcc -O2"] {
        let mut d = Debugger::ranks(1, &crate::programs::compile("maths.c", flags));
        d.has("catch fpe; run; wait", &["(invalid operation) in main at @sqrt"]);
        for stop in
            ["at @pow", "at @acos", "(overflow) in main at @exp", "operation) in main at @log", "zero) in main at @log"]
        {
            d.has("cont", &[stop]);
        }
        d.has("cont", &["0| -inf flags=13", "exited with status 0"]);
    }
}

#[test]
fn follow_fork_adopts_children() {
    let mut d = Debugger::of("hazards/fork_and_vfork.c");
    d.run("set FOLLOW_FORK = ON; break shared; run");
    eventually("the child stops", || d.members("stopped") == "[1]");
    d.has("[1] where", &["#shared#", "#main#"]);
    d.run("delete -all; [1] cont");
    d.has("[0] wait", &["0| fork=7 vfork=8 system=9"]);
    d.run("unset FOLLOW_FORK; run; wait");
    assert_eq!(d.members("all"), "[0]");
}

#[test]
fn a_sanitized_program_runs() {
    let mut d = Debugger::ranks(1, &compile("steps.c", "gcc -fsanitize=address"));
    assert!(d.warns("break twice -count 99; run; wait", "leak check").contains("exited with status 0"));
}
