//! Measures hpd beside gdb and the kernel's own costs, and prints the ratios. Arguments pick groups of rows.

#[allow(dead_code)]
#[path = "../../tests/debugger/arch/differences.rs"]
mod arch;
mod browser;
mod editor;
mod heap_checker;
mod long_jobs;
mod mpi_checker;
#[allow(dead_code)]
#[path = "../../tests/debugger/programs.rs"]
mod programs;
mod python;
mod recording;
#[allow(dead_code)]
#[path = "../../tests/debugger/session.rs"]
mod session;

use std::fs;
use std::time::{Duration, Instant};

use programs::{compile, plain, with_mpi};
use session::{Debugger, HPD, Home, assert_has, descendants, finish};

fn row(work: &str, figures: &str, ratio: f64, target: &str, is_met: bool) {
    println!("| {work} | {figures} | {ratio:.2} | {target}{} |", if is_met { "" } else { ": MISSED" });
}

fn at_most(work: &str, figures: &str, ratio: f64, limit: f64) {
    row(work, figures, ratio, &format!("at most {limit}"), ratio <= limit);
}

fn at_least(work: &str, figures: &str, ratio: f64, limit: f64) {
    row(work, figures, ratio, &format!("at least {limit}"), ratio >= limit);
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// Takes turns, so that a change in the machine's load falls on all alike.
fn samples<const N: usize>(runs: usize, mut measure: impl FnMut() -> [f64; N]) -> [Vec<f64>; N] {
    let rounds: Vec<_> = (0..runs).map(|_| measure()).collect();
    std::array::from_fn(|index| rounds.iter().map(|round| round[index]).collect())
}

fn medians<const N: usize>(runs: usize, measure: impl FnMut() -> [f64; N]) -> [f64; N] {
    samples(runs, measure).map(median)
}

/// The lower quartile of the ping-pong's nanoseconds, with each pair of words before the launcher and the program.
/// A message takes three times as long in a run whose two cores share no cache, and a median can fall on either side.
fn latencies<const N: usize>(calls: &str, ways: [(&[&str], &[&str]); N]) -> [f64; N] {
    let program = with_mpi("speed/pingpong.c", "mpich");
    let latency = |(before, inside): (&[&str], &[&str])| {
        field(&output(&[before, &["mpiexec.mpich", "-n", "2"], inside, &[&program.path, calls]].concat()), "ns")
    };
    samples(41, || ways.map(latency)).map(|mut figures| {
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 4]
    })
}

fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

fn output(words: &[&str]) -> String {
    finish(Home::new().command(words[0]).args(&words[1..]), b"").out
}

/// The time of a command, which must print `wanted`.
fn timed(words: &[&str], wanted: &str) -> f64 {
    seconds(|| assert_has(&output(words), &[wanted]))
}

fn gdb<'a>(steps: &[&'a str], program: &'a str) -> Vec<&'a str> {
    ["gdb", "-nx", "-q", "-batch"]
        .into_iter()
        .chain(steps.iter().flat_map(|step| ["-ex", step]))
        .chain([program])
        .collect()
}

/// The number after `name=`.
fn field(text: &str, name: &str) -> f64 {
    text.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).unwrap().parse().unwrap()
}

fn script() {
    let program = with_mpi("ring.c", "mpich");
    let stop = program.expand("break @allreduce");
    let commands = format!("{stop}; run; wait; where; print parity; cont");
    for (size, runs) in [("4", 11), ("32", 3)] {
        let mpiexec = vec!["mpiexec.mpich", "-n", size];
        let ways = [
            [&mpiexec[..], &[&program.path]].concat(),
            [mpiexec, gdb(&[&stop, "run", "bt", "print parity", "continue"], &program.path)].concat(),
            vec![HPD, "--batch", "-e", &commands, "-n", size, &program.path],
        ];
        let [bare, theirs, ours] = medians(runs, || ways.each_ref().map(|words| timed(words, "token=")));
        let figures = format!("bare {bare:.2} s, a gdb per rank {theirs:.2} s, hpd {ours:.2} s");
        at_most(
            &format!("A whole script on {size} ranks: time added, to gdb's"),
            &figures,
            (ours - bare) / (theirs - bare),
            0.1,
        );
    }
}

fn conditions() {
    let program = plain("speed/hot.c");
    let run = |start| timed(&gdb(&["break work if i < 0", start], &program.path), "total=");
    let [theirs] = medians(3, || [(run("run 10001") - run("run 1")) / 10_000.0]);
    let cases = [
        ("A false condition, compiled", "ON", "i", 100_000_000, 5000.0),
        ("The same with reals", "ON", "i * 0.5 + 0.5 * i", 100_000_000, 5000.0),
        ("The same, interpreted", "OFF", "i", 100_000, 10.0),
    ];
    for (work, compiles, value, hits, target) in cases {
        let mut d = Debugger::ranks(1, &program);
        d.run(&format!("set COMPILE_CONDITIONS = {compiles}; break work -if {value} == {}", hits - 1));
        let [ours] = medians(3, || {
            let each = seconds(|| _ = d.has(&format!("run {hits}; wait"), &["breakpoint 0"])) / f64::from(hits);
            d.run("kill");
            [each]
        });
        let figures = format!("gdb {:.0} µs, hpd {:.0} ns", theirs * 1e6, ours * 1e9);
        at_least(&format!("{work}: times faster than gdb"), &figures, theirs / ours, target);
    }
}

/// The memory of hpd's own processes.
fn megabytes(d: &Debugger) -> f64 {
    let own = descendants(d.child.id()).into_iter().chain([d.child.id()]);
    let own = own.filter(|pid| fs::read_to_string(format!("/proc/{pid}/comm")).unwrap().starts_with("hpd"));
    let share = |pid| fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
    let kilobytes = |text: String| text.split_once("Pss:").unwrap().1.split_whitespace().next().unwrap().parse::<f64>();
    own.map(|pid| kilobytes(share(pid)).unwrap()).sum::<f64>() / 1024.0
}

/// The seconds of launch, halt, `where -tree` and print, and then the megabytes.
fn costs_of(size: u32) -> [f64; 5] {
    let mut d = Debugger::ranks(size, &plain("idle.c"));
    let launch = seconds(|| _ = d.has("break @ready; run; wait", &["breakpoint 0"]));
    let [halt, tree, print] = medians(5, || {
        d.run("go");
        std::thread::sleep(Duration::from_secs(1));
        ["halt", "where -tree", "print group"].map(|command| seconds(|| _ = d.run(command)))
    });
    [launch, halt, tree, print, megabytes(&d)]
}

fn scale() {
    let floor = |size| output(&[&plain("speed/floor.c").path, size]);
    let floors =
        |size| medians(5, || Some(floor(size)).map(|text| ["launch", "halt"].map(|name| field(&text, name))).unwrap());
    let ([launch, halt], small_floor) = (floors("4096"), floors("400"));
    let growth = (launch + halt) / 4096.0 / (small_floor.iter().sum::<f64>() / 400.0);
    let (few, many) = (costs_of(400), costs_of(4096));
    let works = [("Launch", launch, 3.0), ("`halt`", halt, 3.0), ("`where -tree`", halt, 5.0), ("`print`", halt, 3.0)];
    for ((work, floor, limit), ours) in works.into_iter().zip(many) {
        let figures = format!("floor {:.0} ms, hpd {:.0} ms", floor * 1e3, ours * 1e3);
        at_most(&format!("{work}, 4,096 processes: times the floor"), &figures, ours / floor, limit);
    }
    at_most("hpd's own memory there, in MB", "all its processes", many[4], 200.0);
    for (work, pick) in [("Time of those four", 0..4), ("Memory", 4..5)] {
        let [few, many] =
            [(few, 400.0), (many, 4096.0)].map(|(costs, size)| costs[pick.clone()].iter().sum::<f64>() / size);
        let unit = if pick.start == 0 { "ms" } else { "kB" };
        let kernel = if pick.start == 0 { format!("; the floor's grows {growth:.2} times") } else { String::new() };
        let figures = format!("{:.2} {unit}, then {:.2} {unit}{kernel}", few * 1e3, many * 1e3);
        at_most(&format!("{work} per process: growth from 400 to 4,096"), &figures, many / few, 1.1);
    }
}

/// The simulation runs on the same cores, and its own cost is not taken off.
fn simulated() {
    let launcher = format!("'{HPD}' as-simulation 1024 128");
    let mut d = Debugger::with(&["--listen", "127.0.0.1", "--launcher", &launcher, &plain("idle.c").path], None);
    d.run("run; halt");
    for (command, wanted) in [("where -tree", "[0:131071] #"), ("print group", "[98304:131071] 3")] {
        let [time] = medians(5, || [seconds(|| _ = d.has(command, &[wanted]))]);
        at_most(
            &format!("`{command}` on 131,072 simulated ranks, in seconds"),
            "1,024 agents, the simulation included",
            time,
            1.0,
        );
    }
}

/// The jobs wait behind one that holds the only slot. Each writes the time at which it runs.
fn queue() {
    let home = Home::new();
    let script = r#"hpd=$0; q() { "$hpd" pbs "$@"; }; q start --nodes a:1; first=$(echo sleep 900 | q qsub)
        for i in $(seq 1000); do echo 'date +%s.%N >> $PBS_O_WORKDIR/times' | q qsub -j oe -o /dev/null; done
        q qdel $first; until [ "$(cat times | wc -l)" = 1000 ]; do sleep 1; done; q stop"#;
    programs::tool(home.command("sh").args(["-c", script, HPD]).env_remove("HPD_PBS_HOME"));
    let times: Vec<f64> = home.read("times").lines().map(|line| line.parse().unwrap()).collect();
    let [full, empty] =
        [&times[..200], &times[800..]].map(|part| median(part.windows(2).map(|it| it[1] - it[0]).collect()));
    let figures = format!("first 200 {:.1} ms, last 200 {:.1} ms", full * 1e3, empty * 1e3);
    at_most(
        "1,000 queued PBS jobs: time for each, slower end to faster",
        &figures,
        (full / empty).max(empty / full),
        1.25,
    );
}

fn calls() {
    let mut d = Debugger::ranks(256, &plain("laps.c")).at("@lapped");
    let ways =
        [("print laps", "[0:255] 20"), ("print twice(laps)", "[0:255] 40"), ("print usleep(100000)", "[0:255] 0")];
    let [read, empty, slow] = medians(21, || ways.map(|(command, wanted)| seconds(|| d.gives(command, wanted))));
    for (work, took, own) in [("100 ms", slow, 0.1), ("no time", empty, 0.0)] {
        let figures = format!("`print` {:.1} ms, the call {:.1} ms", read * 1e3, took * 1e3);
        let work = format!("A call that takes {work}, in 256 processes: times `print` and the function");
        at_most(&work, &figures, took / (read + own), 1.5);
    }
}

fn stats() {
    let program = plain("speed/bigarray.c");
    let mut d = Debugger::ranks(1, &program).at("@look");
    let [copy, ours] =
        medians(5, || [field(&output(&[&program.path]), "copy"), seconds(|| _ = d.has("stats cells", &["nan=1"]))]);
    at_most(
        "`stats` over 400 MB: times a bare copy",
        &format!("copy {:.0} ms, hpd {:.0} ms", copy * 1e3, ours * 1e3),
        ours / copy,
        4.0,
    );
}

/// gdb has no arithmetic on arrays, so its Python fetches both for NumPy. It times its own part.
fn arrays() {
    let program = plain("speed/two_arrays.c");
    let mut d = Debugger::ranks(1, &program).at("@look");
    let fetch = "np.frombuffer(gdb.selected_inferior().read_memory(gdb.parse_and_eval('&' + name), 400000000))";
    let steps = [
        program.expand("break @look"),
        "run".to_owned(),
        "python import time, numpy as np; start = time.time()".to_owned(),
        format!("python a, b = [{fetch} for name in 'ab']; np.abs(a - b).max(); reduced = time.time()"),
        "dump binary memory dumped &a[0] &a[50000000]".to_owned(),
        "python print(f'reduce={reduced - start} dump={time.time() - reduced}')".to_owned(),
    ];
    let [copy, write, gdb_reduce, gdb_dump, reduce, save] = medians(5, || {
        let (bare, theirs) = (output(&[&program.path]), output(&gdb(&steps.each_ref().map(|it| &**it), &program.path)));
        let reduce = seconds(|| d.gives("print maxval(abs(a - b))", "[0] 0.25"));
        let save = seconds(|| _ = d.has("save a a.npy", &["saved"]));
        fs::remove_file(d.home.path("a.npy")).unwrap();
        [field(&bare, "copy"), field(&bare, "write"), field(&theirs, "reduce"), field(&theirs, "dump"), reduce, save]
    });
    for (work, (floor, bare), (way, theirs), ours, limit) in [
        ("`maxval(abs(a - b))` over 400 MB each", ("copy", copy), ("gdb with NumPy", gdb_reduce), reduce, 3.0),
        ("`save` of 400 MB", ("write", write), ("gdb's `dump`", gdb_dump), save, 2.0),
    ] {
        let figures = format!("{floor} {:.0} ms, {way} {:.0} ms, hpd {:.0} ms", bare * 1e3, theirs * 1e3, ours * 1e3);
        at_most(&format!("{work}: times a bare {floor}"), &figures, ours / bare, limit);
    }
}

fn recorder() {
    let [bare, ours] = latencies("blocking", [(&[], &[]), (&[HPD, "check"], &[])]);
    at_most(
        "8-byte ping-pong with the recorder: times bare",
        &format!("bare {bare:.0} ns, hpd {ours:.0} ns"),
        ours / bare,
        1.15,
    );
}

fn tracer() {
    let [bare, theirs, ours] =
        latencies("blocking", [(&[], &[]), (&[], &["eztrace", "-t", "mpich"]), (&[HPD, "trace"], &[])]);
    let figures = format!("bare {bare:.0} ns, EZTrace {theirs:.0} ns, hpd {ours:.0} ns");
    at_most("8-byte ping-pong, traced: time added, to EZTrace's", &figures, (ours - bare) / (theirs - bare), 0.5);
}

/// Events are calls of a tiny function, in two ranks. GNU time gives the processor's seconds and the peak memory.
fn analysis() {
    let (home, program) = (Home::new(), compile("speed/hot.c", "gcc -finstrument-functions"));
    let [small, large] = [2_200_000, 22_000_000].map(|calls: u32| {
        programs::tool(&mut home.hpd(&["trace", "-n", "2", &program.path, &calls.to_string()]));
        let measure = || {
            finish(home.command("time").args(["-f", "user=%U system=%S peak=%M", HPD, "profile", "hpd-trace"]), b"").err
        };
        let [user, system, peak] = medians(3, || {
            Some(measure()).map(|text| ["user", "system", "peak"].map(|name| field(&text, name))).unwrap()
        });
        let megabytes = 2 * (fs::metadata(home.path("hpd-trace/trace/0.evt")).unwrap().len() / 1_000_000);
        (4.0 * f64::from(calls) / 1e6 / (user + system), peak / 1000.0, megabytes)
    });
    at_least("`hpd profile`: million events a second per core", &format!("{} MB of OTF2", large.2), large.0, 10.0);
    let figures = format!("{:.0} MB for {} MB, {:.0} MB for {} MB", small.1, small.2, large.1, large.2);
    at_most("Its memory: growth with the trace", &figures, large.1 / small.1, 1.1);
}

fn dwarf() {
    let (home, bulk) = (Home::new(), compile("speed/bulk.cpp", "g++ -c"));
    let (source, program) = (plain("speed/hot.c").source, home.path("large"));
    let mut linker = home.command("gcc");
    programs::tool(linker.args(["-g", "-o", "large"]).arg(source).args([&bulk.path; 190]).args(["-lstdc++", "-lm"]));
    let (size, program) = (fs::metadata(&program).unwrap().len() >> 20, program.to_str().unwrap());
    let ours = [HPD, "--batch", "-e", "break work; run 1; wait; where", program];
    let [theirs, ours] =
        medians(3, || [timed(&gdb(&["break work", "run 1", "bt"], program), "in main"), timed(&ours, "#main#")]);
    let work = format!("First breakpoint and backtrace in {size} MB: times faster than gdb");
    at_least(&work, &format!("gdb {theirs:.2} s, hpd {ours:.2} s"), theirs / ours, 3.0);
}

fn step() {
    let mut d = Debugger::of("speed/long_line.c");
    let mut from_the_loop = |commands: &str, wanted: &str| {
        d.run("break @loop; run; wait; delete -all");
        let time = seconds(|| _ = d.has(commands, &[wanted]));
        d.attempt("kill");
        time
    };
    let [free, stepped] = medians(5, || [from_the_loop("cont", "exited"), from_the_loop("step -over", "@after")]);
    at_most(
        "`step -over` 100 million rounds: times running freely",
        &format!("free {free:.2} s, step {stepped:.2} s"),
        stepped / free,
        1.5,
    );
}

fn prompt() {
    let slowest = |d: &mut Debugger, commands: &[&str]| {
        commands.iter().cycle().take(12).map(|command| seconds(|| _ = d.run(command))).fold(0.0, f64::max)
    };
    let mut d = Debugger::ranks(64, &with_mpi("faults.c", "mpich"));
    d.has("run tag; wait", &["deadlock"]);
    let spinning = slowest(&mut d, &["status", "where -tree", "halt", "go"]);
    at_most("The slowest command while 64 ranks spin, in seconds", "status, where -tree, halt, go", spinning, 1.0);
    drop(d);
    let mut d = Debugger::with(&["yes", &"x".repeat(80)], None);
    d.run("run");
    at_most(
        "The same while a rank floods its output",
        "status, halt, go",
        slowest(&mut d, &["status", "halt", "go"]),
        1.0,
    );
    d.run("halt");
}

/// Each job gives its commands for an amount of work.
fn growth() {
    let program = plain("growth.c");
    let many = |count: u32, command: fn(u32) -> String| (0..count).map(command).collect::<String>();
    type Commands<'a> = &'a dyn Fn(u32) -> String;
    let jobs: [(&str, u32, Commands<'_>); 4] = [
        ("threads", 500, &|count| format!("break gathered; run threads {count}; wait; where -tree; cont")),
        ("calls with a watched local", 500, &|count| {
            format!("break descend; run depth {count}; wait; delete 0; watch depth; cont")
        }),
        ("conditions", 1000, &|count| {
            let conditions = many(count, |k| format!("break @return -if depth == {}\n", k + 9));
            format!("break main; run depth 5; wait\n{conditions}cont")
        }),
        ("named sets", 1000, &|count| {
            let chain = many(count, |k| format!("defset s{} [s{k}]\n", k + 1));
            format!("defset s0 [all]\n{chain}run depth 5; [s{count}] wait")
        }),
    ];
    for (work, usual, commands) in jobs {
        let time = |count| {
            let script = Home::new();
            let path = script.write("script", program.expand(&commands(count)));
            timed(&[HPD, "--batch", "-x", path.to_str().unwrap(), &program.path], "exited with status 0")
        };
        let [small, large] = medians(3, || [usual, 10 * usual].map(time));
        at_most(
            &format!("From {usual} {work} to ten times as many"),
            &format!("{small:.2} s, then {large:.2} s"),
            large / small,
            15.0,
        );
    }
}

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let all: [(&str, fn()); 22] = [
        ("script", script),
        ("conditions", conditions),
        ("scale", scale),
        ("simulated", simulated),
        ("queue", queue),
        ("calls", calls),
        ("stats", stats),
        ("arrays", arrays),
        ("recorder", recorder),
        ("tracer", tracer),
        ("analysis", analysis),
        ("dwarf", dwarf),
        ("step", step),
        ("prompt", prompt),
        ("growth", growth),
        ("editor", editor::panes),
        ("browser", browser::page),
        ("python", python::costs),
        ("strict", mpi_checker::costs),
        ("record", recording::costs),
        ("memory", heap_checker::costs),
        ("faults", heap_checker::faults),
    ];
    let unknown = wanted.iter().find(|word| all.iter().all(|(name, _)| name != word));
    assert!(unknown.is_none(), "the rows are {:?}", all.map(|(name, _)| name));
    println!("| Work | Measured | Result | Target |\n|---|---|---|---|");
    all.iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name))
        .for_each(|(_, run)| run());
}
