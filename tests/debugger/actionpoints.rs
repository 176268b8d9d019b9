//! Breakpoints and barriers, and managing actionpoints.

use crate::programs::{compile, plain};
use crate::session::{Debugger, assert_has};

#[test]
fn every_form_of_location() {
    let mut d = Debugger::of("steps.c");
    for (id, location) in
        ["@base", "steps.c#@#base", "#steps.c#@#base", "@#base", "#steps#steps.c#@#base", "programs/@base"]
            .iter()
            .enumerate()
    {
        d.gives(&format!("break {location}"), &format!("breakpoint {id} at @base"));
    }
    d.gives("delete -all; break steps.c#factorial", "breakpoint 6 at @test");
    d.warns("break steps.c:1", "line 1 has no code");
    d.refuses("break steps.c:9999", "no code at or after");
    d.refuses("break nothing", "no procedure nothing");
    d.refuses("break other.c:3", "no source file");
    d.refuses("break twice -count 2 -if 1", "together");
    d.refuses("break twice -if 1 +", "expected");
    d.has("delete 7; break factorial; run; wait", &["[0] breakpoint 6, breakpoint 8 in factorial"]);
}

#[test]
fn overloads_and_instantiations_are_all_covered() {
    let mut d = Debugger::of("steps.cpp");
    d.has("break scaled -log x; run; wait", &["log 0: x = 2\n", "log 0: x = 1.5\n", "log 0: x = 'c'\n"]);
}

#[test]
fn count_totals_over_the_trigger_set_and_run_resets_hits() {
    let mut d = Debugger::ring();
    d.run("[1:3] break weigh -count 4; [0] break weigh -log token + 100");
    for _ in 0..2 {
        assert_has(
            &d.tells("run; wait -waitany", "breakpoint 0", &[1]),
            &["[0] log 1: token + 100 = 100\n", "= 110\n"],
        );
        d.has("actions 0", &["hits=4"]);
    }
    d.tells("cont -waitany", "breakpoint 0", &[2]);
    d.has("cont; actions 0", &["hits=9"]);
}

#[test]
fn a_condition_picks_the_thread_or_says_why_it_cannot() {
    let mut d = Debugger::of("threads.c");
    d.has("break tick -if id == 5 && $thread == 6; run; wait; actions", &["[0.6] breakpoint 0 in tick", "hits=1"]);
    d.has("delete 0; break @end -if *(int *)8; cont", &["where its condition failed: cannot read memory at 0x8"]);
    d.has("delete 1; [0.3] break tick; run; wait; [0.3] print id", &["[0.3] breakpoint 2", "[0.3] 2"]);
}

#[test]
fn a_stop_set_stops_silently() {
    let mut d = Debugger::ring();
    d.run("[1:2] break weigh -stop [all]; [1] delete 0");
    d.gives("run; wait", "[2] breakpoint 0 in weigh at @weigh");
    assert_eq!(d.members("stopped"), "[0:3]");
    d.warns("[stopped] break relay", "taken as it is now: [0:3]");
}

#[test]
fn a_breakpoint_can_be_set_while_running() {
    let mut d = Debugger::of("hazards/main_thread_exits_first.c");
    d.send("run");
    d.until("0| alone");
    d.has("break beat; wait", &["breakpoint 0 in beat"]);
}

#[test]
fn a_pending_breakpoint_waits_for_its_library_each_time() {
    let (library, loader) = (compile("plugin.c", "gcc -shared -fPIC"), plain("loader.c"));
    let mut d = Debugger::with(&[&loader.path, &library.path], Some(&loader));
    d.warns("break plugged; break on_load; actions", "pending");
    for round in 0..2 {
        d.has(if round == 0 { "run; wait" } else { "cont" }, &["breakpoint 1 in on_load"]);
        d.has("cont", &["breakpoint 0 in plugged"]);
        d.prints(&[("round", &round.to_string()), ("#plugin#shared_count", "40"), ("per_thread", "3")]);
    }
    d.has("cont", &["0| 81", "exited with status 0"]);
}

#[test]
fn a_pending_breakpoint_finds_a_library_in_another_namespace() {
    let (library, loader) = (compile("plugin.c", "gcc -shared -fPIC"), plain("loader.c"));
    let mut d = Debugger::with(&[&loader.path, &library.path, "apart"], Some(&loader));
    d.warns("break plugged; actions", "pending");
    d.has("run; wait", &["breakpoint 0 in plugged"]);
    d.has("cont", &["breakpoint 0 in plugged"]);
    d.has("cont", &["exited with status 0"]);
}

#[test]
fn a_library_that_comes_during_mpi_init_takes_breakpoints_and_shows_in_stacks() {
    let library = compile("plugin.c", "gcc -shared -fPIC");
    let program = compile("loads_in_init.c", "mpicc.mpich -rdynamic");
    let start = |way| Debugger::with(&[&program.path, &library.path, way], Some(&program));
    start("crash").has("run; wait; where -all", &["SIGSEGV", "peek", "plugin.c:9"]);
    for is_set_before in [true, false] {
        let mut d = start("wait");
        d.send(if is_set_before { "break plugged; run" } else { "run" });
        d.until("loaded");
        d.run(if is_set_before { "actions" } else { "break plugged" });
        d.home.write("go", "");
        d.has("wait", &["breakpoint 0 in plugged"]);
    }
}

#[test]
fn a_barrier_holds_releases_and_is_armed_again() {
    let mut d = Debugger::ring();
    d.gives("barrier @call_relay", "barrier 0 at @call_relay");
    d.refuses("[1] barrier @call_relay", "barrier 0 already holds [1]");
    d.gives(
        "[3] break @laps; [0] break @call_relay; run; wait",
        "breakpoint 1 at @laps\nbreakpoint 2 at @call_relay\n[3] breakpoint 1 in main at @laps",
    );
    assert_eq!((d.members("held").as_str(), d.members("runnable").as_str()), ("[0:2]", "[3]"));
    d.warns("[0] go", "held at a barrier");
    d.has("halt; status", &["stopped/held:barrier"]);
    d.gives("[3] cont", "[0:3] barrier 0 satisfied in main at @call_relay\n[0] breakpoint 2 in main at @call_relay");
    d.run("delete -break; cont");
    d.prints(&[("lap", "1")]);
}

#[test]
fn a_barrier_lets_go_when_it_is_disabled_or_a_member_ends() {
    let mut d = Debugger::idle(3);
    d.run("barrier usual; [0:1] cont; [0] disable 1");
    assert_eq!(d.members("held"), "[1]");
    assert_has(&d.warns("[2] kill", "[2] has ended, so barrier 1"), &["[1] barrier 1 satisfied"]);
    d.run("enable 1; run; wait; [0] cont; delete -barrier");
    assert_eq!(d.members("runnable"), "[0:2]");
}

#[test]
fn filters_and_parts_of_a_set() {
    let mut d = Debugger::idle(3);
    d.run("barrier straggler; watch group; break usual; [1] disable 3; disable 0");
    let ids = |d: &mut Debugger, command: &str| d.run(command).lines().map(|line| &line[..1]).collect::<String>();
    for (command, wanted) in [
        ("actions", "0123"),
        ("actions -break", "03"),
        ("actions -watch", "2"),
        ("actions -barrier", "1"),
        ("actions -disabled", "03"),
        ("[0] actions -enabled", "123"),
        ("actions 1,3", "13"),
    ] {
        assert_eq!(ids(&mut d, command), wanted, "{command}");
    }
    d.has("actions 3", &["enabled for [0,2:*]"]);
    for verb in ["actions", "delete", "enable", "disable"] {
        d.warns(&format!("{verb} 9"), "no actionpoint 9");
    }
    d.refuses("delete", "say which");
    d.tells("delete 1,2; go; [0,2] wait", "breakpoint 3", &[0, 2]);
    d.gives("delete -all; actions", "no actionpoints");
}

#[test]
fn export_recreates_them_before_a_run() {
    let mut d = Debugger::ring();
    d.run("break @weigh; run; [0] wait");
    d.run("delete 0; [1] break weigh -if token > 10 -stop [2:3]; barrier @done; [3] disable 2; [0] watch heavier; disable 3; watch visits -disabled; export points");
    let exported = d.home.read("points");
    assert_has(
        &exported,
        &["format 1\n", "[1.*] break weigh -if token > 10 -stop [2:3.*]\n", "watch weigh#heavier -disabled\n"],
    );
    d.refuses("export /absent/points", "cannot write");
    d.run("kill; delete -all; input points; export again");
    assert_eq!(d.home.read("again").lines().collect::<Vec<_>>(), exported.lines().collect::<Vec<_>>());
    d.has("run; [1] wait; [1] print token", &["[1] 11"]);
}
