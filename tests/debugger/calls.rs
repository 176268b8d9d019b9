//! Calling the program's functions.

use std::fs;

use crate::programs::{MPIS, compile, plain};
use crate::session::{Debugger, assert_has, eventually};

#[test]
fn cpp_functions_methods_and_operators() {
    for compiler in ["g++", "clang++ -fstandalone-debug"] {
        let mut d = Debugger::ranks(2, &compile("calls.cpp", compiler)).at("@look");
        d.prints(&[
            ("kind(1), kind(1L), kind(1.5f)", r#"kind(1) = "int", kind(1L) = "long", kind(1.5f) = "double""#),
            ("kind('a')", r#""int""#),
            (r#"kind("a")"#, r#""text""#),
            ("kind(square)", r#""shape""#),
            ("maths::cube(maths::cube(2))", "512"),
            ("weigh(pixel, 0.5)", "1.5"),
            ("pointer(3)", "27"),
            ("doubled<long>(2) + doubled(1.5)", "7"),
            ("taken(1.5) * 10 + taken(near.x)", "21"),
            ("shape->area()", "9"),
            ("square.twice()", "14"),
            ("Point::dimensions()", "2"),
            ("(near + far).y", "8"),
            ("near < far", "true"),
            ("grid(1, 2)", "12"),
            (
                r#"greet("to a name that is too long for the inside of a string")"#,
                r#""hello to a name that is too long for the inside of a string""#,
            ),
            ("greet(names[1]).size()", "9"),
            ("unwrap(counted) + counted.value", "8"),
            ("make(6).value", "6"),
            ("alive", "1"),
            (r#"strlen("four") + atoi("3") + cos(0.0)"#, "8"),
            ("recover()", "5"),
            ("0 && count()", "false"),
            ("sizeof(count())", "4"),
            ("count() * 10 + count()", "12"),
        ]);
        d.gives(
            "assign n = 1; call bump(n); print n; assign grid(0, 1) = count(); print grid.cells[1]",
            "[0:1] 2\n[0:1] 3",
        );
        d.refuses("print either(1, 1)", "ambiguous");
        d.refuses("print bump(3)", "argument 1");
        d.refuses("print count(3)", "takes 0 arguments, not 1");
        d.has("what count(); break @count; watch calls; print count()", &["[0:1] 4"]);
        d.has("cont", &["0| sum=115.5 alive=1", "1| sum=115.5 alive=1", "exited with status 0"]);
    }
}

#[test]
fn a_call_that_goes_wrong_leaves_the_thread_as_it_was() {
    let mut d = Debugger::of("calls.cpp").at("@add");
    let state = "registers -all; where; x/16gx $sp - 128";
    let before =
        d.run(&format!("stepi 2; set CALL_TIMEOUT = 0.2; echo; {state}")).split_once("\n\n").unwrap().1.to_owned();
    for (call, cause) in [
        ("crash(0)", "crashed with SIGSEGV"),
        ("give_up()", "SIGABRT"),
        ("sink(0)", "SIGSEGV"),
        ("complain()", "threw std::runtime_error: no"),
        ("dawdle()", "passed CALL_TIMEOUT"),
        ("escape()", "longjmp"),
    ] {
        d.refuses(&format!("print {call}"), cause);
        assert_eq!(d.run(state), before, "after {call}");
    }
    d.send("set CALL_TIMEOUT = 1000; print dawdle()");
    d.until("dawdling");
    d.interrupt();
    d.until("interrupted");
    assert_has(&d.attempt(state), &[&before]);
    d.has("print calls; delete -all; cont", &["[0] -1", "sum=115.5 alive=1", "exited with status 0"]);
}

#[test]
fn a_call_that_ends_its_process_ends_only_that() {
    let mut d = Debugger::ranks(2, &plain("calls.cpp")).at("@look");
    let printed = d.attempt("print $rank ? leave() : count()");
    assert_has(&printed, &["[0] 1", "error: [1]"]);
    assert!(!printed.contains("back where it was"), "{printed}");
    d.has("status", &["ready"]);
}

#[test]
fn looking_calls_nothing_and_a_condition_uses_only_source() {
    let mut d = Debugger::of("calls.cpp").at("@look");
    d.run("locals; where -args; print grid, near, shape");
    d.gives("print calls", "[0] 0");
    d.has("break @add -if maths::cube(i) == 27; cont", &["breakpoint 1"]);
    d.gives("print i", "[0] 3");
    d.has("condition 1 count(); cont", &["cannot be called in"]);
    d.gives("print calls", "[0] 0");
}

#[test]
fn fortran_procedures() {
    let mut d = Debugger::of("calls.f90").at("@look");
    d.prints(&[
        ("twice(n) + TWICE(10)", "28"),
        ("scaled(1.5, null())", "1.5"),
        ("scaled(1.5, 2.0)", "3"),
        ("total(row)", "5015"),
        ("total(row(1:5:2))", "3009"),
        ("total(heap)", "2030"),
        ("corner(square, 2)", "2"),
        ("middle(middle(near, far), far)%y", "4.5"),
        ("width(name) + width('sea ')", "1206"),
        ("turned(z)", "(-2, 1)"),
    ]);
    d.has("call bump(n); print in_main(1); break @host; cont", &["[0] 6", "n=5"]);
    d.has("print inner(1); break @inner; cont; print inner(2)", &["[0] 51", "[0] 52"]);
}

#[test]
fn a_function_whose_parameters_the_optimiser_has_changed_is_not_called() {
    for compiler in ["g++ -O2", "clang++ -O2"] {
        let mut d = Debugger::ranks(1, &compile("accessors.cpp", compiler)).at("main");
        d.refuses("print area(100, 5, 7)", "changed by the optimiser");
    }
}

#[test]
fn a_system_call_in_progress_goes_on() {
    let mut d = Debugger::of("blocked.c").at("@ready");
    let syscall = format!("/proc/{}/syscall", d.pids()[0]);
    let is_reading = || fs::read_to_string(&syscall).unwrap().starts_with(&format!("{} ", libc::SYS_read));
    for _ in 0..2 {
        d.run("go");
        eventually("it reads", is_reading);
        d.has("halt; print third(4.5)", &["[0] 1.5"]);
        d.refuses("print *(int *)0 + third(1)", "");
        d.refuses("print strlen(0)", "SIGSEGV");
    }
    d.has("call feed(); cont", &["read 1 x", "exited with status 0"]);
}

#[test]
fn ranks_call_together_and_from_inside_an_mpi_wait() {
    for mpi in MPIS {
        let mut d = Debugger::ranks(2, &compile("blocked.c", &format!("mpicc.{mpi} -DWITH_MPI"))).at("@ready");
        d.gives("print total(rank + 1)", "[0:1] 3");
        d.run("[1] go");
        eventually("it waits", || d.run("[1] halt; [1] where; [1] go").contains("MPI_Recv"));
        d.has("[1] halt; print third(4.5)", &["[0:1] 1.5"]);
        d.has("cont", &["0| got 42", "1| got 42", "exited with status 0"]);
    }
}

#[test]
fn accessors_work_from_their_source_when_inlined_and_in_a_core() {
    for compiler in ["g++ -O2", "clang++ -O2 -fstandalone-debug", "g++"] {
        let mut live = Debugger::ranks(1, &compile("accessors.cpp", compiler)).at("look");
        live.run("snapshot saved -full");
        let mut core = Debugger::with(&["core", live.home.path("saved").to_str().unwrap()], None);
        let is_inlined = compiler.contains("-O2");
        for d in [&mut core].into_iter().chain(is_inlined.then_some(&mut live)) {
            d.run("[0] frame 0");
            while !d.run("frame").contains("#look#") {
                d.run("up");
            }
            for (call, value) in [
                ("grid(1, 2)", 12.0),
                ("grid.rows()", 3.0),
                ("grid.half()", 1.5),
                ("v.norm()", 5.0),
                ("truncated(2.75)", 2.0),
            ] {
                d.has(&format!("print {call}"), &[&format!("[0] {value}\n"), "from its source"]);
            }
            d.refuses("print grid.total()", if is_inlined { "inlined" } else { "core" });
        }
    }
}
