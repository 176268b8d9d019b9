//! Ends that are explained with no option: stack overflows, SIGKILL, and sanitizers' reports.

use serde_json::{Value, json};

use crate::check::{assert_fields, line};
use crate::programs::{MPIS, Program, compile};
use crate::session::{Debugger, Home, assert_has, finish};

fn built(mpi: &str, flags: &str) -> Program {
    compile("memory/fatal.c", &format!("mpicc.{mpi} -fopenmp{flags}"))
}

fn report(program: &Program, case: &str) -> Value {
    let home = Home::new().with("OMP_STACKSIZE", "2M");
    let script = format!("ulimit -s 4096; exec \"$0\" check --json report -n 2 \"$1\" {case}");
    finish(home.command("sh").args(["-c", &script, crate::session::HPD, &program.path]), b"");
    // The tree of a deep recursion nests further than serde_json goes.
    serde_json::from_str(&format!("{} \"stacks\": null}}", home.read("report").split_once("\"stacks\":").unwrap().0))
        .unwrap()
}

#[test]
fn a_stack_overflow_names_the_frame_the_limit_and_the_setting() {
    let cases = [
        ("deep", "descend has 40", "the stack has 4.00 MiB, which ulimit -s raises"),
        ("large", "the frame of large takes 20.00 MiB", "the stack has 4.00 MiB"),
        ("thread", "descend has 100", "this thread's stack has 1.00 MiB, which pthread_attr_setstacksize"),
        ("openmp", "descend has 20", "this thread's stack has 2.00 MiB, which OMP_STACKSIZE raises"),
    ];
    for (mpi, (case, frame, limit)) in cases.map(|it| ("mpich", it)).into_iter().chain([("openmpi", cases[3])]) {
        let report = report(&built(mpi, ""), case);
        assert_eq!((&report["status"], &report["failure"]["file"]), (&json!(139), &json!("fatal.c")), "{report:#}");
        assert_has(report["failure"]["message"].as_str().unwrap(), &[&format!("stack overflow: {frame}"), limit]);
    }
}

#[test]
fn a_rank_that_is_killed_has_its_last_place_and_its_memory() {
    for program in MPIS.map(|mpi| built(mpi, "")) {
        let failure = &report(&program, "killed")["failure"];
        assert_fields(failure, &json!({"rank": 1, "signal": "SIGKILL", "line": line(&program, "killed")}));
        assert!((200 << 20..300 << 20).contains(&failure["resident_bytes"].as_u64().unwrap()), "{failure}");
    }
    let printed =
        Debugger::ranks(2, &built("mpich", "")).warns("run killed; wait", "[1] was last in main at @killed, with 2");
    assert!(!printed.contains("[0] was last"), "{printed}");
}

#[test]
fn a_sanitizers_report_is_a_failure_at_its_line() {
    let overflow = "signed integer overflow: 2147483647 + 1 cannot be represented";
    for (flags, case, verdict, cause) in [
        (" -fsanitize=address,undefined", "address", "memory-error", "AddressSanitizer (heap-buffer-overflow)"),
        (" -fsanitize=address,undefined", "undefined", "crash", overflow),
        (" -fsanitize=undefined", "undefined", "crash", overflow),
    ] {
        let (program, report) = (built("mpich", flags), report(&built("mpich", flags), case));
        assert_fields(&report, &json!({"verdict": verdict, "status": 1}));
        assert_fields(&report["failure"], &json!({"rank": 1, "line": line(&program, case)}));
        assert_has(report["failure"]["message"].as_str().unwrap(), &[cause]);
    }
    let mut d = Debugger::ranks(2, &built("mpich", " -fsanitize=undefined"));
    d.has("run undefined; wait; [1] print most", &["in main at @undefined", "] 2147483647"]);
    d.tells("cont", "exited with status 0", &[0, 1]);
}

#[test]
fn with_memory_a_sanitizer_keeps_its_heap() {
    let (ended, _) =
        Home::new().check(&["--memory", "-n", "2", &built("mpich", " -fsanitize=address,undefined").path, "none"]);
    let last = "not checked: the heap of [0:1], which is left to its sanitizer";
    assert_eq!((ended.status, ended.err.lines().last()), (0, Some(last)));
}
