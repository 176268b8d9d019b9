//! What `hpd record` costs solvers and a master with its workers, in time and in bytes.

use std::fs;

use crate::mpi_checker::solvers;
use crate::programs::compile;
use crate::session::{HPD, Home, finish};
use crate::{at_most, field, medians, row, samples};

const TASKS: u32 = 200_000;

/// The nanoseconds of a task, and the bytes of the recording for each.
fn master_and_workers(before: &[&str], ranks: &str, job: [&str; 3]) -> [f64; 2] {
    let (home, program) = (Home::new(), compile("replay/workers.c", "mpicc.mpich -O2"));
    let words = [before, &["mpiexec.mpich", "-n", ranks, &program.path], &job].concat();
    let printed = finish(home.command(words[0]).args(&words[1..]), b"").out;
    let files = fs::read_dir(home.path("run")).into_iter().flatten();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    [field(&printed, "ns"), bytes as f64 / job[1].parse::<f64>().unwrap()]
}

pub fn costs() {
    const RECORD: [&str; 4] = [HPD, "record", "-o", "run"];
    solvers(&RECORD, 5, 1.05);
    let tasks = TASKS.to_string();
    for way in ["recv", "iprobe", "test"] {
        for (what, turns, tasks) in [("empty tasks", "0", &*tasks), ("tasks of 20,000 turns", "20000", "20000")] {
            let time = |before| master_and_workers(before, "2", [way, tasks, turns])[0];
            // As with `latencies`, a median could fall on either side of the cost of cores that share no cache.
            let [bare, ours] = samples(21, || [time(&[]), time(&RECORD)]).map(|mut figures| {
                figures.sort_by(f64::total_cmp);
                figures[figures.len() / 4]
            });
            let (work, figures) =
                (format!("A master by {way}, {what}: times bare"), format!("bare {bare:.0} ns, hpd {ours:.0} ns"));
            if turns == "0" {
                row(&work, &figures, ours / bare, "none", true)
            } else {
                at_most(&work, &figures, ours / bare, 1.05)
            }
        }
        let [bytes] = medians(3, || [master_and_workers(&RECORD, "8", [way, &tasks, "100"])[1]]);
        at_most(&format!("A master by {way}, 7 workers: bytes for each match"), "", bytes, 8.0);
    }
}
