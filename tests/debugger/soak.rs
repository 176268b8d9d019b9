//! Long sessions, in which nothing may grow. `make soak` runs the long ones, each alone.

use std::fs;
use std::path::Path;

use crate::programs::{MPIS, plain, with_mpi};
use crate::session::{Debugger, descendants, eventually, is_alive};

/// What an allocator may keep beyond what it had after the warm-up, over all of hpd's processes.
const SLACK_KIB: u64 = 2048;

/// The front end, the job process and the agent. A running job adds its launcher and its ranks.
const OWN_PROCESSES: usize = 3;
const RANKS: u32 = 2;

#[derive(Debug)]
struct Holdings {
    processes: usize,
    threads: usize,
    descriptors: usize,
    files: usize,
}

fn entries(directory: impl AsRef<Path>) -> usize {
    fs::read_dir(directory).map_or(0, Iterator::count)
}

fn family(d: &Debugger) -> Vec<u32> {
    let (alive, zombies): (Vec<_>, Vec<_>) = descendants(d.child.id()).into_iter().partition(|&pid| is_alive(pid));
    // Ranks that their launcher left are reaped at the next `run`.
    assert!(zombies.len() <= RANKS as usize + 1, "more zombies than one job has processes: {zombies:?}");
    [vec![d.child.id()], alive].concat()
}

fn holdings(d: &Debugger) -> Holdings {
    let family = family(d);
    let total = |what: &str| family.iter().map(|pid| entries(format!("/proc/{pid}/{what}"))).sum();
    let files = glob::glob(&format!("{}/**/*", d.home.path("..").display())).unwrap().count();
    Holdings { processes: family.len(), threads: total("task"), descriptors: total("fd"), files }
}

fn memory_kib(d: &Debugger) -> u64 {
    let of = |pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    family(d).into_iter().filter_map(of).sum()
}

/// Returns the growth of memory in KiB, and fails if anything else has grown. A tenth of the rounds warm up.
fn growth_over(
    d: &mut Debugger,
    what: &str,
    rounds: u32,
    processes: usize,
    mut round: impl FnMut(&mut Debugger),
) -> u64 {
    (0..rounds.div_ceil(10)).for_each(|_| round(d));
    eventually("the last launcher has ended", || family(d).len() == processes);
    let (before, memory_before) = (holdings(d), memory_kib(d));
    (0..rounds).for_each(|_| round(d));
    // A thread that read a launcher's output may still be ending.
    eventually(&format!("{:?} is back at {before:?}", holdings(d)), || {
        let now = holdings(d);
        now.processes <= before.processes
            && now.threads <= before.threads
            && now.descriptors <= before.descriptors
            && now.files <= before.files
    });
    println!("{what}: {before:?} and {memory_before} KiB before, {:?} and {} KiB after", holdings(d), memory_kib(d));
    memory_kib(d).saturating_sub(memory_before)
}

fn cycles(mpi: &str, rounds: u32) -> u64 {
    let mut d = Debugger::ranks(RANKS, &with_mpi("ring.c", mpi));
    growth_over(&mut d, &format!("{rounds} cycles under {mpi}"), rounds, OWN_PROCESSES, |d| {
        d.tells("break relay; run; wait", "in relay at @relay", &[0, 1]);
        d.tells("step; where; print lap", "stepped in relay", &[0, 1]);
        d.run("kill; delete -all");
    })
}

#[test]
fn a_few_cycles_leave_nothing_behind() {
    MPIS.into_iter().for_each(|mpi| _ = cycles(mpi, 4));
}

#[test]
#[ignore = "make soak runs it"]
fn five_hundred_cycles_of_run_break_step_and_kill() {
    for mpi in MPIS {
        let segments = entries("/dev/shm");
        assert!(cycles(mpi, 500) < SLACK_KIB);
        assert_eq!(entries("/dev/shm"), segments);
    }
}

#[test]
#[ignore = "make soak runs it"]
fn a_million_breakpoint_events() {
    let mut d = Debugger::ranks(RANKS, &plain("speed/hot.c"));
    d.run("break work -log i; break work -count 10000 -stop [all]; run 1000000000; wait");
    let mut logged = 0;
    let growth = growth_over(&mut d, "a million breakpoint events", 100, OWN_PROCESSES + 1 + RANKS as usize, |d| {
        logged += d.run("cont").lines().count()
    });
    let hits = d
        .run("actions 0")
        .split_once("hits=")
        .unwrap()
        .1
        .split(|c: char| !c.is_ascii_digit())
        .next()
        .unwrap()
        .to_owned();
    assert!(hits.parse::<u64>().unwrap() >= 1_000_000 && logged >= 500_000, "{hits} hits, {logged} lines");
    assert!(growth < SLACK_KIB);
}
