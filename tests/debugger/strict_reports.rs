//! The findings of `--strict` at the prompt, in snapshots, across nodes, beside `--memory`, and suppressed.

use serde_json::{Value, json};

use crate::check::{assert_fields, line};
use crate::programs::MPIS;
use crate::session::{Debugger, Home, assert_has};
use crate::strict::program;

fn at_prompt(source: &str, mpi: &str, case: &str) -> Debugger {
    let program = program(source, mpi, "");
    Debugger::with(&["--strict", "-n", "2", &program.path, case], Some(&program))
}

#[test]
fn an_error_stops_the_job_at_its_line_with_the_variables_there() {
    for mpi in MPIS {
        let mut d = at_prompt("buffers.c", mpi, "write_send");
        d.has(
            "run; wait",
            &["@write_send: error: [0] wrote cells[3]", "[0] buffer-race in case_write_send at @write_send"],
        );
        d.gives("[0] print cells[3]", "[0] 0");
        assert!(!d.tells("cont", "exited with status 0", &[0, 1]).contains("buffer-race in"));
        d.has("findings", &["[buffer-race]", "@write_send_start: the send started here"]);
        d.gives("[1] findings", "no findings");
    }
}

#[test]
fn a_mismatch_stops_the_receiver_and_names_the_send() {
    for mpi in MPIS {
        let mut d = at_prompt("messages.c", mpi, "blocking");
        d.has("run; wait", &["@blocking: error: [1]", "MPI_FLOAT", "@blocking_send: "]);
        d.has("[1] where", &["#case_blocking#@#blocking"]);
        d.has("cont", &["exited with status 0"]);
    }
}

#[test]
fn stepping_and_watching_pass_over_a_pending_buffer_as_they_do_without_the_checker() {
    let program = program("buffers.c", "mpich", "");
    let mut d = Debugger::with(&["--strict", "-n", "2", &program.path, "write_send", "mended"], Some(&program));
    d.has("[0] break @write_send_start; run; [0] wait; [0] step -over", &["stepped in case_write_send at @write_send"]);
    d.has("[0] watch cells[4]; [0] cont", &["watchpoint 1"]);
    d.gives("[0] print cells[3:4]", "[0] 0 9");
    d.has("delete -all; cont", &["exited with status 0"]);
    d.gives("findings", "no findings");
}

#[test]
fn a_snapshot_keeps_the_findings() {
    let (home, program) = (Home::new(), program("buffers.c", "mpich", ""));
    home.batch(&["--strict", "-e", "run; wait; snapshot kept", "-n", "2", &program.path, "read_recv"]);
    let finding = program.expand("@read_recv: error: [0] read value while MPI_Irecv is still filling it");
    assert_has(&home.batch(&["core", "-e", "findings", "kept"]).out, &[&finding]);
}

#[test]
fn the_page_and_sarif_have_every_line_that_is_involved() {
    let (home, program) = (Home::new(), program("messages.c", "mpich", ""));
    let job = ["--strict", "--html", "page", "--sarif", "sarif", "-n", "2", &program.path, "blocking"];
    let (ended, report) = home.check(&job);
    assert_eq!((ended.status, &report["verdict"]), (1, &json!("misuse")));
    assert_fields(&report["findings"][0], &json!({"kind": "type-mismatch", "ranks": "[1]", "call": "MPI_Recv"}));
    assert_has(&home.read("page"), &["type-mismatch", "else MPI_Recv(BUFFER(1)", "MPI_Send(whole, 4"]);
    let sarif: Value = serde_json::from_str(&home.read("sarif")).unwrap();
    let result = &sarif["runs"][0]["results"][0];
    let first_line = |key: &str| &result[key][0]["physicalLocation"]["region"]["startLine"];
    assert_eq!(first_line("locations"), line(&program, "blocking"));
    assert_eq!(first_line("relatedLocations"), line(&program, "blocking_send"));
}

#[test]
fn findings_of_the_ranks_and_of_the_session_can_be_suppressed() {
    let (home, program) = (Home::new(), program("messages.c", "mpich", ""));
    for (case, text, status) in [
        ("blocking", "type-mismatch case_blocking", 0),
        ("blocking", "type-mismatch case_ring", 1),
        ("head_to_head", "Needs-Buffering messages.c\r\n", 0),
        ("head_to_head", "leak *", 1),
    ] {
        home.write("known", text);
        let (ended, _) = home.check(&["--strict", "--suppress", "known", "-n", "2", &program.path, case]);
        assert_eq!(ended.status, status, "{text}:\n{}", ended.err);
    }
}

#[test]
fn every_repetition_is_counted_at_the_same_line() {
    let program = program("long_runs.c", "mpich", "");
    let (ended, report) = Home::new().check(&["--strict", "-n", "1", &program.path, "often_freed"]);
    assert_eq!(report["findings"].as_array().map(Vec::len), Some(1), "{}", ended.err);
    assert_fields(&report["findings"][0], &json!({"line": line(&program, "often_freed"), "count": 21}));
}

#[test]
fn both_checkers_work_in_one_job() {
    let (misuse, heap) = (program("buffers.c", "mpich", ""), crate::memory::faults("mpich"));
    for (program, case, kind) in [(&misuse, "read_large", "buffer-race"), (&heap, "write", "overflow")] {
        let (ended, report) = Home::new().check(&["--strict", "--memory", "-n", "2", &program.path, case]);
        assert_eq!(ended.status, 1, "{}", ended.err);
        assert_fields(&report["findings"][0], &json!({"kind": kind, "line": line(program, case)}));
    }
}

#[test]
fn a_kernel_copy_may_overwrite_its_own_vector() {
    for option in ["--strict", "--memory"] {
        let (ended, report) = Home::new().check(&[option, &crate::programs::plain("copy_into_vector.c").path]);
        assert_eq!((ended.status, &report["findings"]), (0, &Value::Null), "{}", ended.err);
    }
}
