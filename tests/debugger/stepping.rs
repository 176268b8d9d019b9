//! Stepping into, over and out of everything.

use crate::programs::{MPIS, compile, plain, with_mpi};
use crate::session::Debugger;

/// Each command ends at its place.
#[track_caller]
fn walk(d: &mut Debugger, steps: &[(&str, &str)]) {
    steps.iter().for_each(|(command, place)| _ = d.has(command, &[place]));
}

#[test]
fn all_ranks_step_over_a_collective() {
    for mpi in MPIS {
        let mut d = Debugger::ranks(4, &with_mpi("ring.c", mpi)).at("@allreduce");
        d.tells("step", "stepped in main at @laps", &[0, 1, 2, 3]);
        d.prints(&[("total", "2")]);
        d.tells("step 2", "stepped in relay at @relay", &[0, 1, 2, 3]);
        d.has("step -finish", &["] relay returned 10 in main at @call_relay", "[2] relay returned 6"]);
    }
}

#[test]
fn recursion_does_not_confuse_over_or_finish() {
    for compiler in ["gcc", "clang", "gcc -no-pie -fstack-protector-all", "gcc -static"] {
        let mut d = Debugger::ranks(1, &compile("steps.c", compiler)).at("@call_factorial");
        walk(
            &mut d,
            &[
                ("step", "in factorial at @test"),
                ("step", "at @recurse"),
                ("step", "at @test"),
                ("print n", "3"),
                ("step 2 -over", "at @factorial_end"),
                ("print n", "3"),
            ],
        );
        walk(
            &mut d,
            &[
                ("step -finish", "factorial returned 6 in factorial at @recurse"),
                ("step -finish", "returned 24 in main at @call_factorial"),
            ],
        );
        d.refuses("step -finish", "outermost");
    }
}

#[test]
fn pointers_switches_callbacks_and_long_loops() {
    let mut d = Debugger::of("steps.c").at("@call_pointer");
    walk(
        &mut d,
        &[
            ("step", "in twice at @twice"),
            ("step", "in main at @switch"),
            ("step", "at @case"),
            ("step 2", "at @sort"),
            ("step", "at @loop"),
            ("step", "at @jump"),
        ],
    );
    d.prints(&[("spins", "30000000"), ("items", "1 2 3")]);
}

#[test]
fn a_breakpoint_on_the_way_ends_the_step() {
    let mut d = Debugger::of("steps.c").at("@call_factorial");
    walk(
        &mut d,
        &[
            ("break @base; step -over", "breakpoint 1 in factorial at @base"),
            ("up 3; step -finish", "returned 24 in main"),
        ],
    );
    d.has("break @call_pointer; step; cont", &["breakpoint 2", "exited with status 0"]);
    d.has("actions 2", &["hits=1"]);
}

#[test]
fn a_step_follows_longjmp() {
    let mut d = Debugger::of("steps.c").at("@call_leap");
    walk(&mut d, &[("step -over", "in main at @landed")]);
    walk(&mut d, &[("run; wait; step; step -finish", "in main at @landed"), ("step 9", "exited with status 0")]);
}

#[test]
fn a_step_follows_exceptions_and_virtual_calls() {
    let mut d = Debugger::of("steps.cpp").at("@try");
    walk(
        &mut d,
        &[
            ("step -over", "in main at @catch"),
            ("step", "at @caught"),
            ("step -over", "at @inner_catch"),
            ("step -over", "at @virtual"),
            ("step", "in Both::value at @value"),
        ],
    );
    walk(&mut d, &[("step -finish", "returned 5"), ("step", "at @library"), ("step", "at @results")]);
    walk(
        &mut d,
        &[
            ("step; step -finish", "pair returned {whole = 3, part = 0.5}"),
            ("step; step -finish", "name returned \"hpd\""),
            ("step; step -finish", "wide returned 0.1"),
        ],
    );
}

#[test]
fn inlined_calls_are_frames() {
    for compiler in ["gcc", "gcc -O2"] {
        let mut d = Debugger::ranks(1, &compile("inlined.c", compiler)).at("@first_call");
        d.has("where 1", &["#outer#@#first_call"]);
        walk(
            &mut d,
            &[
                ("step", "in record at @record"),
                ("where", "1  #inlined.c#outer#@#first_call"),
                ("step -finish", "in outer at @second_call"),
                ("step -over", "in outer at @after"),
            ],
        );
        d.has("delete -all; break record; run; wait; print amount; cont; print amount", &["[0] 1\n", "\n[0] 2"]);
    }
}

#[test]
fn a_step_enters_a_library_through_its_plt() {
    let library = compile("plugin.c", "gcc -shared -fPIC");
    for flags in ["-Wl,-z,lazy", "-fno-plt"] {
        let home = crate::session::Home::new();
        let program = plain("loader.c");
        crate::programs::tool(
            home.command("gcc").args(["-g", "-DLINKED", flags, "-o", "linked"]).arg(&program.source).arg(&library.path),
        );
        let command = home.hpd(&["linked"]);
        let mut d = Debugger::spawn(home, command, Some(&program)).at("@linked_call");
        walk(&mut d, &[("step", "in plugged at plugin.c:")]);
        d.prints(&[("shared_count", "41"), ("per_thread", "3")]);
    }
}

#[test]
fn no_line_is_skipped_after_a_finish_or_a_watchpoint() {
    let mut d = Debugger::of("back_to_back.c").at("first");
    walk(
        &mut d,
        &[("finish", "in main at @second"), ("next", "in main at @write"), ("watch level; cont", "at @write")],
    );
    walk(&mut d, &[("next", "in main at @third"), ("next", "in main at @end")]);
}
