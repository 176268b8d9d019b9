//! Runs each program of tests/programs/corpus under `hpd check`: as it is, and with the argument that mends it.
//!
//! A program's opening comment gives its `ranks`, `verdict` and `options`, and what the report `says`. There
//! `at NAME` stands for the line that is marked `@NAME`.

use std::fs;

use crate::programs::{project, with_mpi};
use crate::session::Home;

/// So that the test threads share the work.
const PARTS: usize = 2;

fn faults_of(name: &str, mpi: &str) -> Vec<String> {
    let program = with_mpi(&format!("corpus/{name}"), mpi);
    let source = fs::read_to_string(&program.source).unwrap();
    let field = |key: &str| -> Vec<&str> {
        source.lines().filter_map(|line| line.split_once(' ')?.1.strip_prefix(key)?.strip_prefix(": ")).collect()
    };
    let job = [field("options"), vec!["-n", field("ranks")[0], &program.path]].concat();
    let ((ended, report), mut faults) = (Home::new().check(&job), Vec::new());
    if report["verdict"] != field("verdict")[0] || report["status"] != ended.status {
        faults.push(format!("{name} gave status {}:\n{}", ended.status, ended.err));
    }
    assert!(!field("says").is_empty(), "{name} checks nothing");
    for fragment in field("says") {
        // A stack has `#file#function#line`.
        let wanted = fragment.strip_prefix("at ").map_or(vec![fragment.to_owned()], |marker| {
            vec![program.expand(&format!("@{marker}")), program.expand(&format!("#@#{marker}\n"))]
        });
        if !wanted.iter().any(|wanted| ended.err.contains(wanted)) {
            faults.push(format!("{name} does not say {wanted:?}:\n{}", ended.err));
        }
    }
    let (twin, report) = Home::new().check(&[job, vec!["fixed"]].concat());
    if (twin.status, twin.err.as_str()) != (0, "") || report["verdict"] != "ok" {
        faults.push(format!("{name}, mended, gave status {}:\n{}", twin.status, twin.err));
    }
    faults
}

fn run(mpi: &str, part: usize) {
    let entries = fs::read_dir(project().join("tests/programs/corpus")).unwrap();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    assert!(names.len() >= 40);
    let faults: Vec<String> = names.iter().skip(part).step_by(PARTS).flat_map(|name| faults_of(name, mpi)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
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
