//! One test for each way in which ptrace can lose an event or harm a process.

use nix::sys::signal::Signal;

use crate::arch::IS_AARCH64;
use crate::programs::{Program, compile, plain, with_mpi};
use crate::session::{Debugger, Home, assert_has, descendants, eventually, is_alive, process_state, signal};

/// The markers of one that reads the flags, of a system call, and of a branch back.
const ODD_INSTRUCTIONS: [&str; 3] =
    if IS_AARCH64 { ["@flags", "@svc", "@cbnz"] } else { ["@pushf", "@syscall", "@loop"] };

fn hazard(name: &str) -> Debugger {
    Debugger::of(&format!("hazards/{name}.c"))
}

/// Continues until the process ends, and returns all that was printed.
fn to_the_end(d: &mut Debugger, each_time: &str) -> String {
    let mut printed = String::new();
    while !printed.contains("] exited") && !printed.contains("] killed") {
        printed += &(d.attempt(each_time) + "\n");
    }
    printed
}

/// The threads in labels such as `[0.1,0.3:5]` on the lines that hold `event`.
fn threads_told(printed: &str, event: &str) -> u32 {
    let labels = printed
        .lines()
        .filter(|line| line.contains(event))
        .filter_map(|line| line.strip_prefix('[')?.split(']').next());
    let count = |item: &str| {
        item.split_once('.')
            .and_then(|(_, threads)| threads.split_once(':'))
            .map_or(1, |(low, high)| high.parse::<u32>().unwrap() - low.parse::<u32>().unwrap() + 1)
    };
    labels.flat_map(|label| label.split(',')).map(count).sum()
}

#[test]
fn several_threads_trap_together() {
    let mut d = hazard("crowd");
    let printed = d.run("break visit; run 25; wait") + "\n" + &to_the_end(&mut d, "cont");
    assert_eq!(threads_told(&printed, "breakpoint 0 in"), 100);
    assert_has(&printed, &["visits=100"]);
}

#[test]
fn no_hit_or_signal_is_lost_under_a_storm() {
    Debugger::of("threads.c").has(
        "break tick -count 1000000; break in_child; run; wait; actions 0",
        &["ticks=4000 queued=80 child=7", "hits=4000"],
    );
}

#[test]
fn a_trap_arrives_after_its_breakpoint_was_deleted() {
    let mut d = hazard("crowd");
    d.run("run -1");
    (0..40).for_each(|_| _ = d.run("break visit -if 0; delete -all"));
    d.has("halt; assign rounds 0; cont", &["consistent", "exited with status 0"]);
}

#[test]
fn the_program_has_its_own_trap() {
    let mut d = hazard("own_trap");
    d.has("run; wait", &["SIGTRAP in main"]);
    d.has("cont", &["SIGTRAP in main"]);
    d.has("cont", &["0| handled=1", "exited with status 0"]);
    d.has("break @trap; run; wait", &["breakpoint 0"]);
    d.has("cont", &["SIGTRAP in main"]);
    d.has("cont; cont", &["0| handled=1", "exited with status 0"]);
}

#[test]
fn a_frame_whose_return_address_is_wiped_has_no_caller() {
    let mut d = hazard("wiped_stack").at("@wiped");
    assert!(!d.has("where", &["#wipe#", "the callers are unknown"]).contains("#main#"));
    d.refuses("finish", "the caller of this frame is unknown");
    d.has("cont", &["exited with status 0"]);
}

#[test]
fn a_step_a_watchpoint_and_a_breakpoint_coincide() {
    let mut d = Debugger::of("watched.c").at("@scalar");
    d.has("watch scalar; break @member; step", &["watchpoint 1 on scalar: 1 -> 2"]);
    d.has("step; actions 2", &["breakpoint 2 in main at @member", "hits=1"]);
}

#[test]
fn a_signal_arrives_during_a_step() {
    let mut d = Debugger::of("threads.c").at("tick");
    d.has("delete 0; step 200; cont", &["stepped", "ticks=4000 queued=80 child=7"]);
}

#[test]
fn an_interrupt_loses_to_another_stop() {
    let mut d = hazard("crowd");
    d.run("break visit -count 1000000000; run -1");
    (0..40).for_each(|_| _ = d.run("halt; go"));
    let printed = d.has("halt; assign rounds 0; cont; actions", &["consistent"]);
    let visits = printed.split("visits=").nth(1).unwrap().split(' ').next().unwrap();
    assert_has(&printed, &[&format!("hits={visits} ")]);
}

#[test]
fn job_control_stops_are_honoured() {
    let mut d = hazard("job_control");
    d.send("run");
    d.until("0| stopping");
    let pid = d.pids()[0];
    eventually("it stops itself", || process_state(pid) == Some('t') && d.run("where -tree").contains("#main#"));
    assert!(!d.warns("halt; cont -timeout 0.2; go", "timed out").contains("continued"));
    eventually("it goes on", || {
        signal(pid, Signal::SIGCONT);
        d.run("wait -timeout 0.1").contains("continued")
    });
}

#[test]
fn a_new_thread_stops_before_its_clone_event() {
    hazard("births").has("break born -count 1000000; run 150; wait; actions", &["births=600", "hits=600"]);
}

#[test]
fn threads_are_born_during_a_halt() {
    let mut d = hazard("births");
    d.run("run -1");
    for _ in 0..30 {
        let first = d.run("halt; [0.0] print births");
        assert_eq!(first.lines().last(), d.run("[0.0] print births").lines().last());
        d.run("go");
    }
}

#[test]
fn the_main_thread_exits_first() {
    let mut d = hazard("main_thread_exits_first");
    d.send("run");
    d.until("0| alone");
    d.has("halt; where", &["#survive#"]);
    d.has("assign done 1; cont", &["exited with status 4"]);
}

#[test]
fn another_thread_calls_exec() {
    let mut d = hazard("exec_from_thread").at("@entered");
    d.has("cont; print argc", &["now runs", "[0] breakpoint 0", "[0] 2"]);
    d.has("cont", &["exited with status 5"]);
}

#[test]
fn sigkill_while_stopped() {
    let mut d = Debugger::ranks(2, &plain("team.c")).at("@all_waiting");
    signal(d.pids()[1], Signal::SIGKILL);
    d.attempt("print $rank; where; step");
    eventually("its end is seen", || d.run("[1] status").contains("ready:killed"));
    d.gives("[0] print $rank", "[0] 0");
}

#[test]
fn fork_copies_traps_and_vfork_shares_them() {
    let mut d = hazard("fork_and_vfork");
    d.has(
        "break shared; break execve; watch big; run; wait; actions 0",
        &["0| fork=7 vfork=8 system=9", "breakpoint 0 in shared", "hits=1"],
    );
}

#[test]
fn new_threads_have_no_debug_registers() {
    Debugger::of("threads.c")
        .at("main")
        .has("watch winner; cont", &["[0.6] watchpoint 1 on winner: -1 -> 5 in work at @win"]);
}

#[test]
fn a_watch_counts_each_write_while_threads_are_started() {
    hazard("writes_during_births").has("watch large -log 1; run; wait; actions", &["status 0", "hits=200"]);
}

#[test]
fn a_watch_is_unaligned_or_the_kernel_writes_there() {
    let mut d = hazard("kernel_writes").at("main");
    d.run("watch packed.across; watch small; watch large");
    for change in [
        "packed.across: 0 -> 72057594037927936",
        "small: 0 -> 7 in main at @small",
        "large[2000]: 0 -> 7 in main at @large",
        "large[5]: 0 -> 768",
    ] {
        d.has("cont", &[change]);
    }
    d.has("delete -all; cont", &["0| all read", "exited with status 0"]);
}

#[test]
fn a_protected_page_makes_no_system_call_happen_twice() {
    hazard("protected_results").has("watch page.watched; run; wait", &["0| was_blocked=0 taken=1"]);
}

#[test]
fn threads_that_reach_a_barrier_together_come_in_rounds() {
    let mut d = Debugger::ranks(2, &plain("hazards/crowd.c"));
    let printed = d.run("barrier visit; run 5; wait") + &d.run(&["cont"; 20].join(";"));
    assert_eq!(printed.matches("[0:1] barrier 0 satisfied").count(), 20, "{printed}");
    assert_eq!(printed.matches("visits=20 consistent").count(), 2);
}

#[test]
fn stepping_pushf_leaks_no_trap_flag() {
    let [flags, call, branch] = ODD_INSTRUCTIONS;
    hazard("odd_instructions").has(
        &format!("break {flags} -count 9; break {call} -count 9; break {branch} -count 9; run; wait; actions"),
        &["0| flag=0 slept=1 loops=3", "hits=3"],
    );
}

#[test]
fn without_room_for_copies_threads_still_count_exactly() {
    hazard("crowd").has("break @add -count 1000000; run 200 no-mmap; wait; actions", &["visits=800", "hits=800"]);
    let [flags, call, _] = ODD_INSTRUCTIONS;
    hazard("odd_instructions").has(
        &format!("break {flags} -count 9; break {call} -count 9; run no-mmap; wait"),
        &["0| flag=0 slept=1 loops=3"],
    );
}

#[test]
fn reads_do_not_show_our_traps() {
    let mut d = Debugger::of("steps.c").at("main");
    let before = d.run("print ((unsigned char *)twice)[0:15]");
    assert_eq!(d.run("break twice; print ((unsigned char *)twice)[0:15]").lines().last(), before.lines().last());
}

#[test]
fn code_is_patched_though_it_is_not_writable() {
    Debugger::ranks(1, &compile("steps.c", "gcc -static"))
        .has("break qsort; run; wait; where", &["breakpoint 0 in main at @sort", "#qsort"]);
}

#[test]
fn the_list_of_libraries_is_empty_at_exec() {
    Debugger::of("steps.c").has("break __libc_start_main; run; wait", &["breakpoint 0 in __libc_start_main"]);
}

#[test]
fn the_program_rewrites_its_own_code() {
    hazard("rewritten_code")
        .at("@rewritten")
        .has("break answer; cont; delete -all; cont", &["breakpoint 1", "exited with status 42"]);
    // UCX does so to libc's mmap.
    Debugger::ranks(2, &with_mpi("ring.c", "mpich"))
        .at("@allreduce")
        .has("break mmap -count 99999; break munmap -count 99999; cont", &["token=9"]);
}

#[test]
fn a_halt_does_not_fail_a_system_call() {
    let mut d = hazard("epoll_interrupted");
    d.send("run");
    d.until("0| waiting");
    eventually("it waits", || d.run("where -tree").contains("epoll"));
    signal(d.pids()[0], Signal::SIGUSR1);
    d.has("wait", &["0| woken 1"]);
}

#[test]
fn a_file_is_mapped_into_a_hole_of_a_patched_module() {
    let program = compile("hazards/hole_is_filled.c", "gcc -Wl,-z,max-page-size=0x200000,-z,noseparate-code");
    Debugger::ranks(1, &program).at("@after").has("cont", &["exited with status 7"]);
}

#[test]
fn a_rank_crashes_before_the_last_has_started() {
    let mut d = Debugger::ranks(64, &plain("early_crash.c"));
    for _ in 0..3 {
        d.has("run; wait", &["[0] SIGSEGV (address 0x8) in main at @crash"]);
        assert_eq!(d.members("stopped"), "[0:63]");
    }
}

#[test]
fn nothing_is_left_when_the_job_process_is_killed() {
    let program = plain("leaves_helper.c");
    for launcher in [&[][..], &["mpiexec.mpich"], &["mpiexec.openmpi"]] {
        let mut d = Debugger::with(&[launcher, &["-n", "2", &program.path]].concat(), Some(&program));
        d.send("run; wait");
        (0..2).for_each(|_| _ = d.until("| helper "));
        let family = descendants(d.child.id());
        assert!(family.contains(&d.seen("| helper ").parse().unwrap()));
        signal(family[0], Signal::SIGKILL);
        eventually("every process ends", || !family.iter().any(|&pid| is_alive(pid)));
    }
}

#[test]
fn a_kernel_has_no_lists_of_children_and_refuses_writes_to_memory_files() {
    let (home, program) = (Home::new(), plain("leaves_helper.c"));
    let refusals = home.path("refusals");
    let hardened = |home: Home, program: &Program| {
        let mut command = home.hpd(&[&program.path]);
        command.env("LD_PRELOAD", compile("hardened_kernel.c", "gcc -shared -fPIC").path).env("REFUSALS", &refusals);
        Debugger::spawn(home, command, Some(program))
    };
    let mut d = hardened(Home::new(), &program);
    d.send("run");
    d.until("| helper ");
    let helper = d.seen("| helper ").parse().unwrap();
    drop(d);
    assert!(!is_alive(helper));

    // Into a process that runs, and then into one that stands still.
    let mut d = hardened(Home::new(), &plain("hazards/crowd.c"));
    d.has("run -1; break visit; wait", &["breakpoint 0 in visit"]);
    d.has("delete 0; break @add -if visits < 0; assign rounds 0; cont", &["consistent", "exited with status 0"]);
    assert_has(&home.read("refusals"), &["children", "mem"]);
}
