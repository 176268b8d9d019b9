//! mpi4py programs: the MPI is found, and hangs, failures and findings name the script's lines.

use serde_json::json;

use crate::python::{DEBIANS, debugger, fetched, home, script};
use crate::session::{Debugger, assert_has};

fn line(marker: &str) -> u64 {
    script("ranks.py").expand(&format!("@#{marker}")).parse().unwrap()
}

fn check(python: &str, options: &[&str], case: &str) -> (String, serde_json::Value) {
    let (ended, report) = home().check(&[options, &["-n", "3", python, &script("ranks.py").path, case]].concat());
    (ended.err, report)
}

#[track_caller]
fn has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert_has(text, &[&script("ranks.py").expand(part)]));
}

fn hangs_and_failures_are_explained(python: &str) {
    let (text, report) = check(python, &[], "hang");
    has(&text, &["recv (MPI_Mprobe) from 0, tag 9, in MPI_COMM_WORLD", "@hang", "tag 8", "@stray", "allreduce (MPI_"]);
    let wait = report["waits"].as_array().unwrap().iter().find(|wait| wait["ranks"] == "[2]").unwrap();
    assert_eq!(
        [&wait["python_call"], &wait["function"], &wait["line"]],
        [&json!("recv"), &json!("exchange"), &json!(line("hang"))]
    );
    has(&check(python, &[], "requests").0, &["Wait (MPI_Wait)", "@wait", "MPI_Irecv from 1, tag 5", "@request"]);

    has(&check(python, &[], "exit").0, &["MPI_Finalize", "@exit"]);
    has(&check(python, &[], "error").0, &["uncaught mpi4py.MPI.Exception (invalid rank) in exchange at @error"]);
    let (text, report) = check(python, &[], "raise");
    has(&text, &["] uncaught KeyError ('depth') in exchange at @raise"]);
    assert_eq!((&report["verdict"], &report["failure"]["exception"]), (&json!("crash"), &json!("KeyError")));
}

fn findings_name_the_script(python: &str) {
    let (text, report) = check(python, &["--strict", "--memory"], "fine");
    assert_eq!((&report["verdict"], &report["findings"]), (&json!("ok"), &json!(null)), "{text}");
    for (option, case, kind, here, there) in [
        ("--strict", "mismatch", "type-mismatch", "receive", "send"),
        ("--memory", "overrun", "overflow", "overrun", "allocate"),
    ] {
        let (text, report) = check(python, &[option], case);
        let found = &report["findings"][0];
        let wanted = [json!(kind), json!(line(here)), json!(line(there))];
        assert_eq!([&found["kind"], &found["line"], &found["related"][0]["line"]], wanted.each_ref(), "{text}");
    }
}

#[test]
fn debians_hangs_and_failures() {
    hangs_and_failures_are_explained(DEBIANS);
}

#[test]
fn debians_findings() {
    findings_name_the_script(DEBIANS);
}

#[test]
#[ignore = "make test-python runs it"]
fn condas_mpi4py_and_pypis() {
    for python in ["3.9", "3.12"].map(fetched) {
        hangs_and_failures_are_explained(&python);
        findings_name_the_script(&python);
    }
}

#[test]
fn ranks_stop_together_and_share_values() {
    let mut d = debugger(&["-n", "3"], DEBIANS, "ranks.py", &["fine"]);
    d.has("barrier @reduce; run; wait", &["[0:2] barrier 0 satisfied in exchange at @reduce"]);
    d.gives(
        "print rank + step - world.rank, pair.size",
        "[0:1] rank + step - world.rank = 0, pair.size = 2\n[2] rank + step - world.rank = 0, pair.size = 1",
    );
    d.has("[2] print pair", &["from MPI_Comm_split at @split"]);
    d.has("[1] print maxval(abs(field - [0]field)), [2]settings['name']", &["= 1.0", "= 'ocean'"]);
    d.has("defset odd -if rank % 2 == 1 and settings['levels'][0]; [odd] print rank", &["[1] 1"]);
    d.has("stats field", &["first_nan=[3,1]"]);
    d.has("delete 0; break exchange -if step == 2 and world.rank in (0, 1, 2); cont; print step", &["[0:2] 2"]);
}

#[test]
fn a_hung_job_is_read_from_a_snapshot_and_by_its_pid() {
    let mut d = debugger(&["-n", "3"], DEBIANS, "ranks.py", &["hang"]);
    d.has("run; wait; halt; where", &["0  MPI_Mprobe\n  1  #ranks.py#exchange#@#hang\n  2  #ranks.py#<module>#@#call"]);
    d.run("snapshot saved");
    let saved = d.home.batch(&["-e", "why; [2] print settings['levels'], field[3, 1], pair", "core", "saved"]);
    has(&saved.out, &["recv (MPI_Mprobe) from 0", "@hang", "[1, 2, 3]", "= nan", "@split"]);
    drop(d);

    let (home, script) = (home(), script("ranks.py"));
    let mut command = home.command("mpiexec.openmpi");
    command.args(["-n", "3", DEBIANS, &script.path, "hang"]);
    let mut job = Debugger::spawn(home, command, Some(&script));
    job.until("waiting");
    let pid = job.child.id().to_string();
    crate::session::eventually("the ranks wait", || {
        job.home.check(&["--pid", &pid]).0.err.contains(&script.expand("@hang"))
    });
    crate::session::signal(job.child.id(), nix::sys::signal::Signal::SIGTERM);
}

#[test]
fn a_script_is_started_by_its_first_line_or_through_a_stand_in() {
    let home = home();
    home.write_script("python3", &format!("exec {DEBIANS} \"$@\""));
    home.write_script("app", "");
    home.write("app", format!("#!/usr/bin/env {DEBIANS}\nfrom mpi4py import MPI\nprint(MPI.COMM_WORLD.size)\n"));
    for command in [&["./app"][..], &["./python3", "app"], &[DEBIANS, "-m", "mpi4py", "app"]] {
        let ended = home.batch(&[&["-e", "break app:3; run; wait; cont", "-n", "2"], command].concat());
        assert_has(&ended.out, &["in <module> at app:3", "0| 2"]);
    }
}
