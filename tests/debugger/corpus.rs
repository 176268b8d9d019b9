//! Runs each program of tests/programs/corpus under `hpd check`: as it is, and with the argument that mends it.
//!
//! A program's opening comment gives its `ranks`, `verdict`, `suspects`, `flags` and `options`, what it `needs` of the
//! MPI, and what the report `says`. There `at NAME` stands for the line that is marked `@NAME`.

use std::fs;

use crate::programs::{fields, project, with_mpi};
use crate::session::Home;

/// So that the test threads share the work.
const PARTS: usize = 2;

fn can_run(source: &str, mpi: &str) -> bool {
    let has = |need: &String| match need.as_str() {
        "MPI 4" => mpi != "openmpi",
        "MPICH" => !mpi.starts_with("openmpi"),
        // hpd can tell when these send by rendezvous.
        "rendezvous" => ["mpich", "openmpi", "openmpi5"].contains(&mpi),
        other => panic!("{source} needs {other}, which is unknown"),
    };
    // The build for the standard ABI has no Fortran, and Intel's has no mpi_f08 for gfortran.
    let lacks_binding = mpi == "abi" && source.ends_with(".f90") || mpi == "intel" && source.contains("f08");
    fields(source, "needs").iter().all(has) && !lacks_binding
}

fn faults_of(name: &str, mpi: &str) -> Vec<String> {
    let source = format!("corpus/{name}");
    if !can_run(&source, mpi) {
        return Vec::new();
    }
    let (program, field) = (with_mpi(&source, mpi), |key| fields(&source, key));
    let job = [
        field("options"),
        vec!["--timeout=60".to_owned(), "-n".to_owned(), field("ranks").remove(0), program.path.clone()],
    ]
    .concat();
    let job: Vec<&str> = job.iter().map(String::as_str).collect();
    let ((ended, report), mut faults) = (Home::for_mpi(mpi).check(&job), Vec::new());
    if report["verdict"] != field("verdict")[0] || report["status"] != ended.status {
        faults.push(format!("{name} gave status {}:\n{}", ended.status, ended.err));
    }
    if field("suspects").iter().any(|suspects| report["suspects"] != *suspects) {
        faults.push(format!("{name} suspects {}:\n{}", report["suspects"], ended.err));
    }
    assert!(!field("says").is_empty(), "{name} checks nothing");
    for fragment in field("says") {
        // A stack has `#file#function#line`.
        let wanted = fragment.strip_prefix("at ").map_or(vec![fragment.clone()], |marker| {
            vec![program.expand(&format!("@{marker}")), program.expand(&format!("#@#{marker}\n"))]
        });
        if !wanted.iter().any(|wanted| ended.err.contains(wanted)) {
            faults.push(format!("{name} does not say {wanted:?}:\n{}", ended.err));
        }
    }
    let (twin, report) = Home::for_mpi(mpi).check(&[job, vec!["fixed"]].concat());
    if (twin.status, twin.err.as_str()) != (0, "") || report["verdict"] != "ok" {
        faults.push(format!("{name}, mended, gave status {}:\n{}", twin.status, twin.err));
    }
    faults
}

/// Runs the programs that `is_chosen` picks by their number and their path under tests/programs.
pub fn run_chosen(mpi: &str, is_chosen: impl Fn(usize, &str) -> bool) {
    let entries = fs::read_dir(project().join("tests/programs/corpus")).unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    let chosen: Vec<_> =
        names.iter().enumerate().filter(|(index, name)| is_chosen(*index, &format!("corpus/{name}"))).collect();
    assert!(chosen.len() >= 20);
    let faults: Vec<String> = chosen.iter().flat_map(|(_, name)| faults_of(name, mpi)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn run(mpi: &str, part: usize) {
    run_chosen(mpi, |index, _| index % PARTS == part);
}

#[test]
#[ignore = "make test-corpus runs it"]
fn mpich_first_half() {
    run("mpich", 0);
}

#[test]
#[ignore = "make test-corpus runs it"]
fn mpich_second_half() {
    run("mpich", 1);
}

#[test]
#[ignore = "make test-corpus runs it"]
fn open_mpi_first_half() {
    run("openmpi", 0);
}

#[test]
#[ignore = "make test-corpus runs it"]
fn open_mpi_second_half() {
    run("openmpi", 1);
}
