//! `hpd check`: verdicts, exit statuses and reports.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::programs::{MPIS, Program, plain, with_mpi};
use crate::session::{Home, assert_has, descendants, eventually, finish, is_alive, signal};

#[track_caller]
pub fn assert_fields(object: &Value, wanted: &Value) {
    wanted.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&object[key], value, "{key} in {object:#}"));
}

pub fn line(program: &Program, marker: &str) -> u32 {
    program.expand(&format!("@#{marker}")).parse().unwrap()
}

#[test]
fn the_json_of_a_deadlock() {
    let program = with_mpi("faults.c", "mpich");
    let (ended, report) = Home::new().check(&["-n", "4", &program.path, "tag"]);
    assert_eq!((ended.status, ended.out.as_str(), report.get("failure")), (124, "", None));
    assert_fields(&report, &json!({"version": 1, "verdict": "deadlock", "size": 4, "suspects": "[2:3]"}));
    assert_fields(&report["waits"][0], &json!({"ranks": "[3]", "call": "MPI_Recv", "peer": 2, "tag": 7}));
    assert_fields(&report["waits"][0], &json!({"comm": "MPI_COMM_WORLD", "waits_for": "[2]", "file": "faults.c"}));
    assert_fields(&report["waits"][1], &json!({"waits_for": "[3]", "line": line(&program, "tag_barrier")}));
    assert_fields(&report["unmatched"][0], &json!({"from": 2, "to": 3, "tag": 8, "bytes": 4}));
    assert_fields(&report["stacks"][0]["children"][0], &json!({"ranks": "[3]", "function": "MPI_Recv"}));
}

#[test]
fn each_failure_has_its_verdict_and_status() {
    let failures = [("segv", 139, "crash", 2), ("abort", 42, "abort", 1), ("badrank", 1, "mpi-error", 3)];
    for (mpi, (mode, status, verdict, rank)) in MPIS.into_iter().flat_map(|mpi| failures.map(|it| (mpi, it))) {
        let program = with_mpi("faults.c", mpi);
        let (ended, report) = Home::new().check(&[&format!("mpiexec.{mpi}"), "-n", "4", &program.path, mode]);
        assert_eq!((ended.status, &report["verdict"]), (status, &json!(verdict)), "{}", ended.err);
        assert_fields(&report["failure"], &json!({"rank": rank, "file": "faults.c", "line": line(&program, mode)}));
    }
}

#[test]
fn a_slow_job_is_never_called_deadlocked() {
    std::thread::scope(|scope| {
        for mpi in MPIS {
            scope.spawn(move || {
                let (ended, _) = Home::new().check(&["-n", "2", &with_mpi("slow.c", mpi).path]);
                assert_eq!((ended.status, ended.out.as_str(), ended.err.as_str()), (0, "finished\n", ""));
            });
        }
    });
}

#[test]
fn a_time_limit_and_sigterm_give_the_timeout_report() {
    let (home, script) = (Home::new(), ["sh", "-c", "echo up; exec sleep 1000"]);
    let (ended, report) = home.check(&[&["--timeout", "0.2"], &script[..]].concat());
    assert_eq!((ended.status, &report["verdict"]), (124, &json!("timeout")));
    assert_has(&ended.err, &["timeout: the job has not ended after 0.2 s"]);

    // A batch system signals every process of the job.
    for is_for_all in [false, true] {
        let mut child =
            home.hpd(&["check"]).args(script).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let family = descendants(child.id());
        [child.id()].iter().chain(family.iter().filter(|_| is_for_all)).for_each(|&pid| signal(pid, Signal::SIGTERM));
        let output = child.wait_with_output().unwrap();
        assert_has(&String::from_utf8_lossy(&output.stderr), &["timeout: hpd was told to end", "stacks:"]);
        assert_eq!(output.status.code(), Some(124));
        eventually("the job ends", || !family.iter().any(|&pid| is_alive(pid)));
    }
}

#[test]
fn input_output_and_status_pass_through() {
    let script = r#"[ $PMI_RANK = 1 ] || { cat; printf 'no newline' >&2; exit 3; }"#;
    let ended = finish(&mut Home::new().hpd(&["check", "-n", "2", "sh", "-c", script]), b"a\xffb\nrest");
    assert_eq!((ended.status, ended.out.as_str()), (3, "a\u{fffd}b\nrest"));
    assert_has(&ended.err, &["no newline", "exit: [0] exited with status 3"]);
}

#[test]
fn its_own_failures_are_125_and_come_before_the_run() {
    let home = Home::new();
    let (ended, report) = home.check(&["./missing"]);
    assert_eq!((ended.status, &report["verdict"]), (125, &json!("error")));
    let ended = finish(&mut home.hpd(&["check", "--html", "no/such.html", "echo", "ran"]), b"");
    assert_eq!((ended.status, ended.out.as_str()), (125, ""));
    assert_has(&ended.err, &["error: cannot write no/such.html"]);
}

#[test]
fn a_signal_that_the_program_recovers_from_is_no_crash() {
    let program = plain("hostile.c");
    let (ended, _) = Home::new().check(&[&program.path, "recover"]);
    assert_eq!((ended.status, ended.out.as_str()), (0, "recovered\n"));
    assert_eq!(ended.err, program.expand("warning: [0] SIGSEGV at @fault went to the program's own handler\n"));
}

#[test]
fn text_from_the_program_stays_text_in_the_page() {
    let home = Home::new();
    let (ended, _) = home.check(&["--html", "report.html", &plain("hostile.c").path]);
    let page = home.read("report.html");
    assert_eq!(ended.status, 139);
    // Once in the source, and once as a local variable.
    assert_eq!(page.matches("&lt;/td&gt;&lt;script&gt;").count(), 2, "{page}");
    assert!(!page.contains("<script") && !page.contains("http:") && !page.contains("https:"), "{page}");
}

#[test]
fn the_page_of_a_deadlock_has_every_part() {
    let home = Home::new();
    home.check(&["--html", "report.html", "-n", "4", &with_mpi("faults.c", "mpich").path, "tag"]);
    let parts = ["<svg", "but rank 3 expects tag 7", "MPI_Send(&amp;box, 1, MPI_INT, 3, 8", "Stacks", "<th>mode</th>"];
    assert_has(&home.read("report.html"), &parts);
}

#[test]
fn an_error_in_finalize_comes_with_what_was_never_received() {
    let program = with_mpi("failing_finalize.c", "mpich");
    let (ended, report) = Home::new().check(&["-n", "2", &program.path]);
    assert_eq!(report["verdict"], "mpi-error", "{}", ended.err);
    assert_has(&ended.err, &["never received", &program.expand("tag 38 in MPI_COMM_WORLD (@stray)")]);
}

#[test]
fn a_rank_that_has_ended_is_shown_where_it_finalized() {
    let (home, program) = (Home::for_mpi("openmpi"), with_mpi("corpus/skipped_barrier.c", "openmpi"));
    let mut check = home.hpd(&["check", "--html", "page", "-n", "3", &program.path]);
    // With this, as in MPICH 5, MPI_Finalize does not wait for the others.
    let ended = finish(check.env("OMPI_MCA_async_mpi_finalize", "1"), b"");
    let line = program.expand("@leaves");
    assert_has(
        &ended.err.split_whitespace().collect::<Vec<_>>().join(" "),
        &[&format!("[2] ended, after MPI_Finalize {line}")],
    );
    assert_has(&home.read("page"), &[&format!("ended, after MPI_Finalize</td><td>{line}")]);
}

#[test]
fn failures_are_explained_where_libc_has_its_release_in_its_name() {
    let home = Home::new();
    let lay_out = "cp $(gcc -print-file-name=libc.so.6) libc-2.28.so && ln -s libc-2.28.so libc.so.6";
    crate::programs::tool(home.command("sh").args(["-c", lay_out]));
    for (source, said) in [("corpus/failed_assert.c", "Assertion `"), ("corpus/invalid_rank.c", "mpi-error: ")] {
        let mut check = home.hpd(&["check", "--json", "report", "-n", "4", &with_mpi(source, "mpich").path]);
        let ended = finish(check.env("LD_LIBRARY_PATH", home.path("")), b"");
        let report: serde_json::Value = serde_json::from_str(&home.read("report")).unwrap();
        assert!(report["summary"].as_str().unwrap().contains(said), "{}", ended.err);
    }
}
