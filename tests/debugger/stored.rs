//! What users have stored with any release must open. The samples in tests/stored are never made again or changed.
//!
//! The spool is in batch_spool.rs, and finished traces are in tracing.rs.

use std::fs::{self, File};
use std::path::PathBuf;

use crate::programs::{project, tool};
use crate::session::{Home, assert_has, finish};

fn stored(name: &str) -> PathBuf {
    project().join("tests/stored").join(name)
}

/// With the program `sample`, and its source.
fn home_with_snapshot(version: u32) -> Home {
    let home = Home::new();
    tool(home.command("tar").arg("-xf").arg(stored(&format!("snapshot-{version}.tar.xz"))));
    home
}

/// Only what does not depend on this machine's libraries being those of the sample.
#[test]
fn a_snapshot_of_version_1_opens() {
    let questions = "why; queues; [2] where; [2] print laps + rank; [2] print cells";
    let ended = home_with_snapshot(1).batch(&["core", "-e", questions, "./sample", "snapshot-1"]);
    assert_eq!(ended.status, 0, "{}", ended.err);
    assert_has(
        &ended.out,
        &[
            "deadlock: [0:1] can never proceed",
            "rank 0 sent to rank 1 with tag 8 (sample.c:16), but rank 1 expects tag 7",
            "no receive yet for 1 message of 4 bytes from rank 0 to rank 1",
            "0  #sample.c#work#8\n  1  #sample.c#main#19",
            "[2] 42\n[2] 0.5 1.5 2.5",
        ],
    );
}

#[test]
fn a_snapshot_of_version_2_opens_with_its_findings_and_its_heap() {
    let questions = "why; queues; findings; heap; heap -check; [1] print cells[:]";
    let ended = home_with_snapshot(2).batch(&["core", "-e", questions, "./sample", "snapshot-2"]);
    assert_eq!(ended.status, 0, "{}", ended.err);
    assert_has(
        &ended.out,
        &[
            "failed: [1] overflow in main at sample.c:15",
            "MPI_Recv from 1, tag 7, in MPI_COMM_WORLD",
            "sample.c:15: error: [1] wrote 8 bytes at offset 32 of a block of 32 bytes [overflow]",
            "sample.c:9: the block was allocated here",
            "[0:1] 37 bytes in 2 blocks, peak 37 bytes",
            "sample.c:10: error: [1] wrote at offset 5 of a block of 5 bytes",
            "[1] 0.5 1.5 2.5 3.5",
        ],
    );
}

/// With a snapshot and a kernel's core, the program `sample` and its source. Its return addresses are signed.
fn home_with_files_from_aarch64() -> Home {
    let home = Home::new();
    tool(home.command("tar").arg("-xf").arg(stored("aarch64-1.tar.xz")));
    home
}

#[test]
fn a_snapshot_from_aarch64_opens_on_any_processor_without_its_libraries() {
    let questions = "why; [0] where; [0] print cells, third, code, per_thread; [0] disassemble receive";
    let ended = home_with_files_from_aarch64().batch(&["core", "-e", questions, "./sample", "snapshot"]);
    assert_eq!(ended.status, 0, "{}", ended.err);
    assert_has(
        &ended.out,
        &[
            "cycle 0 -> 1 -> 0",
            "0  MPI_Recv\n  1  #sample.c#receive#13\n  2  #sample.c#main#31",
            "cells = {0.5, 1.5, 2.5}, third = 0.3333333333333333333333333333333333, code = '\\xc8', per_thread = 7",
            "paciasp",
            "bl     <MPI_Recv>",
        ],
    );
    assert!(ended.err.lines().count() <= 1, "{}", ended.err);
}

#[test]
fn a_kernels_core_from_aarch64_leads_through_the_c_library_and_a_signal_handler() {
    let questions = "where; up; print code + 0; frame 0; registers x8 cpsr; print sizeof($z0), 1.0L / 3";
    let ended = home_with_files_from_aarch64().batch(&["core", "-e", questions, "./sample", "core"]);
    assert_eq!(ended.status, 0, "{}", ended.err);
    assert_has(
        &ended.out,
        &[
            "SIGABRT",
            "#sample.c#give_up#17",
            "#sample.c#crash#21",
            "#sample.c#main#27",
            "[0] 200",
            "  x8 ",
            "sizeof($z0) = 32",
        ],
    );
}

#[test]
fn exported_actionpoints_of_version_1_load() {
    let points = stored("actionpoints-1.hpd");
    let home = home_with_snapshot(1);
    tool(home.command("mpicc.mpich").args(["-g", "sample.c", "-o", "sample"]));
    let ended = home.batch(&["-x", points.to_str().unwrap(), "-e", "actions", "-n", "3", "./sample"]);
    assert_eq!(ended.status, 0, "{}", ended.err);
    assert_has(
        &ended.out.split_whitespace().collect::<Vec<_>>().join(" "),
        &[
            "0 breakpoint sample.c:20 enabled hits=0 -if token > 3 -stop [2] for [0:1]",
            "1 barrier sample.c:20 enabled hits=0 for [0,2:*]",
            "2 barrier sample.c:20 disabled hits=0 for [1]",
            "3 watchpoint cells[1] disabled",
            "4 breakpoint sample.c:8 enabled hits=0 -count 3 -log laps",
        ],
    );
}

#[test]
fn a_kept_job_of_version_1_is_found_while_its_record_is_locked() {
    let home = Home::new();
    let record = home.path("../hpd/kept/night.0.json");
    fs::create_dir_all(record.parent().unwrap()).unwrap();
    fs::copy(stored("kept-1.json"), &record).unwrap();
    assert_has(&finish(&mut home.hpd(&["resume"]), b"").out, &["no job is kept"]);
    let job_process = File::open(record).unwrap();
    job_process.lock().unwrap();
    assert_eq!(finish(&mut home.hpd(&["resume"]), b"").out, "night  on login2\n");
    assert_has(&finish(&mut home.hpd(&["resume", "night"]), b"").err, &["night is kept on login2"]);
}

#[test]
fn a_trace_of_version_1_whose_hpd_was_killed_is_finished() {
    let home = Home::new();
    tool(home.command("cp").arg("-r").arg(stored("trace-1-raw")).arg("trace"));
    let ended = finish(&mut home.hpd(&["profile", "trace", "--matrix", "matrix"]), b"");
    assert_has(&ended.err, &["hpd was killed"]);
    // Rank 0 sends 8 bytes and broadcasts 16; rank 1 sends 12, and 8 in a gather.
    assert_eq!(home.read("matrix"), "0,24\n20,0\n");
}

/// The program is built anew, so its build id differs, and the recorded directory is gone.
#[test]
fn a_recording_of_version_1_is_replayed_whole_and_alone() {
    let home = Home::new();
    tool(home.command("cp").arg("-r").arg(stored("recording-1/.")).arg("."));
    tool(home.command("mpicc.mpich").args(["sample.c", "-o", "sample"]));
    for options in [&[][..], &["--alone", "0"]] {
        let ended = finish(home.hpd(&["check", "--replay", "recording"]).args(options), b"");
        assert_eq!((ended.status, ended.out), (0, home.read("printed")), "{}", ended.err);
    }
}
