//! hpd trace and hpd profile, held to other tools' readers and to what the programs themselves count.

use std::fs;

use nix::sys::signal::Signal;

use crate::arch::IS_AARCH64;
use crate::batch_clients::client;
use crate::programs::{MPIS, Program, compile, plain, project, with_mpi};
use crate::session::{Debugger, Ended, HPD, Home, assert_has, descendants, eventually, finish, is_alive, signal};

type Matrix = Vec<Vec<u64>>;

fn run(home: &Home, words: &[&str]) -> Ended {
    finish(home.command(if words[0] == "hpd" { HPD } else { words[0] }).args(&words[1..]), b"")
}

#[track_caller]
fn output(home: &Home, words: &[&str]) -> String {
    let ended = run(home, words);
    assert_eq!(ended.status, 0, "{words:?}: {}", ended.err);
    ended.out
}

fn numbers(text: &str, separator: char) -> Vec<u64> {
    text.split(separator).filter(|cell| !cell.is_empty()).map(|cell| cell.parse().unwrap()).collect()
}

pub fn matrix(home: &Home, options: &[&str]) -> Matrix {
    output(home, &[&["hpd", "profile", "--matrix", "/dev/stdout"], options].concat())
        .lines()
        .map(|row| numbers(row, ','))
        .collect()
}

pub fn printed(home: &Home, trace: &str) -> String {
    output(home, &["otf2-print", "-Werror", &format!("{trace}/trace.otf2")])
}

pub fn count(printed: &str, kind: &str, part: &str) -> usize {
    printed.lines().filter(|line| line.split(' ').next() == Some(kind) && line.contains(part)).count()
}

fn busy() -> Program {
    compile("busy.c", "mpicc.mpich -finstrument-functions")
}

/// Prints the bytes sent, those received, and how many receives come before their sends.
const CHECK_MESSAGES: &str = "
import collections, otf2, sys
times, sizes = collections.defaultdict(lambda: ([], [])), [0, 0]
with otf2.reader.open(sys.argv[1]) as trace:
    for location, event in trace.events:
        if hasattr(event, 'msg_length'):
            side = hasattr(event, 'sender')
            other = event.communicator.group.members[event.sender if side else event.receiver].group.name
            ends = (other, location.group.name) if side else (location.group.name, other)
            times[ends, event.communicator._ref, event.msg_tag][side].append(event.time)
            sizes[side] += event.msg_length
print(*sizes, sum(taken < given for pair in times.values() for given, taken in zip(*pair, strict=True)))
";

pub fn check_messages(home: &Home, trace: &str) -> Vec<u64> {
    // The emulated machine has Debian's reader.
    let python = if IS_AARCH64 { "/usr/bin/python3".into() } else { client("python/bin/python") };
    numbers(output(home, &[python.to_str().unwrap(), "-c", CHECK_MESSAGES, &format!("{trace}/trace.otf2")]).trim(), ' ')
}

#[test]
fn the_matrix_is_exact_in_both_formats_and_other_tools_agree() {
    for mpi in MPIS {
        let (home, program) = (Home::new(), with_mpi("traffic.c", mpi));
        let said = output(&home, &["hpd", "trace", "-o", "two", "-n", "4", &program.path]);
        assert_has(&said, &["1 2 3 4 5 6.5 seven\n"]);
        let mut rows: Matrix =
            said.lines().filter_map(|line| line.strip_prefix("row ")).map(|row| numbers(row, ' ')).collect();
        rows.sort();
        let messages: Matrix = rows.iter().map(|row| row[1..5].to_vec()).collect();
        let all: Matrix = rows.iter().map(|row| (1..5).map(|to| row[to] + row[to + 4]).collect()).collect();
        output(
            &home,
            &["hpd", "trace", "-o", "one", "--format", "otf", &format!("mpiexec.{mpi}"), "-n", "4", &program.path],
        );
        for trace in ["two", "one"] {
            assert_eq!(
                (matrix(&home, &[trace, "--p2p"]), matrix(&home, &[trace])),
                (messages.clone(), all.clone()),
                "{mpi} {trace}"
            );
            let summary = output(&home, &["hpd", "profile", trace])
                .split(' ')
                .filter(|it| !it.is_empty())
                .collect::<Vec<_>>()
                .join(" ");
            assert_has(&summary, &["4 ranks, ", "\nshared 80 B 400 B\n", "/own <b> 20 B 100 B\n", " MB\n"]);
        }
        let total = messages.concat().iter().sum();
        assert_eq!(check_messages(&home, "two"), [total, total, 0]);
        let events = printed(&home, "two");
        let counts = ["MPI_ISEND", "MPI_ISEND_COMPLETE", "MPI_IRECV_REQUEST", "MPI_IRECV", "MPI_REQUEST_CANCELLED"];
        assert_eq!(counts.map(|kind| count(&events, kind, "")), [20, 20, 20, 16, 4]);
        assert_eq!(count(&events, "ENTER", ""), count(&events, "LEAVE", ""));

        let listed = run(&home, &["otfprint", "one/trace.otf"]);
        assert_eq!((listed.status, listed.err.as_str(), listed.out.contains("Unknown")), (0, "", false));
        assert_has(&listed.out, &["DefFile:", "FileOperation:", "Counter:"]);
        output(&home, &["otfprofile", "-i", "one/trace.otf", "-M", "--notex"]);
        let theirs = home.read("result.csv");
        let theirs =
            theirs.lines().filter_map(|line| line.strip_prefix("P2PCMS;rank ")).filter(|row| !row.contains("rank"));
        assert_eq!(Matrix::from_iter(theirs.map(|row| numbers(row, ';')[1..].to_vec())), messages);
    }
}

#[test]
fn functions_threads_and_waiting_are_told_apart() {
    let (home, program) = (Home::new(), busy());
    assert_eq!(output(&home, &["hpd", "trace", "-n", "2", &program.path, "20000"]), "count=20000\n");
    let events = printed(&home, "hpd-trace");
    assert_eq!(
        ["\"tiny\"", "\"helper\"", "\"jump\"", "\"main\""].map(|name| count(&events, "LEAVE", name)),
        [40_000, 50, 1, 2]
    );
    assert_eq!(
        fs::read_dir(home.path("hpd-trace/trace")).unwrap().count(),
        6,
        "threads that follow each other share a location"
    );
    let summary = output(&home, &["hpd", "profile", "hpd-trace"]);
    assert_has(&summary, &[": rank 1 computes for ", "rank 0 waits longest", "\ndawdle "]);
    output(&home, &["hpd", "trace", "--exclude", "t?n*", "--exclude", "MPI_Bar*", "-n", "2", &program.path, "10"]);
    let events = printed(&home, "hpd-trace");
    assert_eq!(["tiny", "MPI_Barrier", "dawdle"].map(|name| count(&events, "ENTER", name)), [0, 0, 1]);

    let hot = compile("speed/hot.c", "gcc -finstrument-functions");
    output(&home, &["hpd", "trace", &hot.path, "3000000"]);
    assert_has(&output(&home, &["hpd", "profile", "hpd-trace"]), &["trace with --exclude work"]);
    let ended = run(&home, &["hpd", "trace", "--max-size", "1", "--exclude", "work", &hot.path, "3000000"]);
    assert!(!ended.err.contains("warning"), "an excluded function takes no room: {}", ended.err);
}

#[test]
fn a_run_that_dies_leaves_all_that_it_did() {
    let (home, program) = (Home::new(), busy());
    for (number, status) in [("11", 139), ("9", 137)] {
        assert_eq!(run(&home, &["hpd", "trace", "-n", "2", &program.path, "5000", number]).status, status);
        assert_eq!(check_messages(&home, "hpd-trace"), [40_000, 40_000, 0]);
        assert_has(&output(&home, &["hpd", "profile", "hpd-trace"]), &["partial: the job did not run to its end"]);
    }
    // As when a batch system kills everything: hpd profile finishes the trace.
    home.write("hpd-trace/notes", "mine");
    let earlier = output(&home, &["hpd", "profile", "hpd-trace"]);
    for (directory, own, ending, gap) in [
        ("fresh", "fresh", Signal::SIGKILL, "partial: hpd was killed"),
        ("hpd-trace", "hpd-trace/partial", Signal::SIGKILL, "partial: hpd was killed"),
        ("hpd-trace", "hpd-trace/partial", Signal::SIGTERM, "partial: the job did not run to its end"),
    ] {
        let command = home.hpd(&["trace", "-o", directory, "-n", "2", &program.path, "2000000000"]);
        let mut d = Debugger::spawn(Home::new(), command, None);
        eventually("blocks are written", || {
            home.path(own).join("raw/0.0").metadata().is_ok_and(|about| about.len() > 200_000)
        });
        assert_has(&run(&home, &["hpd", "profile", own]).err, &["being traced there now"]);
        assert_has(&run(&home, &["hpd", "trace", "-o", directory, "true"]).err, &["being traced there now"]);
        let family = descendants(d.child.id());
        let victims = if ending == Signal::SIGKILL { family.clone() } else { vec![d.child.id()] };
        victims.iter().for_each(|&pid| signal(pid, ending));
        assert!(!d.child.wait().unwrap().success());
        eventually("all are dead", || !family.iter().any(|&pid| is_alive(pid)));
        assert!(matrix(&home, &[own])[0][1] > 4000);
        assert_has(&output(&home, &["hpd", "profile", own]), &[gap]);
        assert_eq!(count(&printed(&home, own), "LEAVE", "\"main\""), 2);
        assert_eq!(output(&home, &["hpd", "profile", "hpd-trace"]), earlier);
    }
    assert_has(&run(&home, &["hpd", "profile", "hpd-trace"]).err, &["a later run", "hpd-trace/partial"]);
    assert_eq!(run(&home, &["hpd", "trace", "--timeout", "1", "sleep", "1000"]).status, 124);
    assert_has(&output(&home, &["hpd", "profile", "hpd-trace"]), &["1 rank", "exit status 124"]);
    assert_eq!((home.path("hpd-trace/partial").exists(), home.read("hpd-trace/notes")), (false, "mine".into()));
}

/// Leaves `$1` pages free on the file system at `disk`.
const FILL: &str = r#"fill() { rm -f disk/filler; cat /dev/zero > disk/filler 2> /dev/null; truncate -s -$(($1 * 4096)) disk/filler; }"#;

#[test]
fn a_trace_that_fails_keeps_the_earlier_one() {
    let (home, program) = (Home::new(), compile("speed/hot.c", "gcc -finstrument-functions"));
    let unloadable = compile("idle.c", "gcc -Wl,--no-as-needed -Wl,-z,nodefaultlib");
    // The disk fills before the start, at the first block, while the job runs, and when it has ended.
    let mut failures: Vec<_> = [0, 1, 2, 17, 18, 19, 40, 200]
        .map(|pages| (format!(r#"fill {pages}; "$0" trace -o disk/t "$1" 1000000"#), "space|disk"))
        .into();
    failures.extend([
        (r#""$0" trace -o disk/t sh -c 'cat /dev/zero > disk/filler 2> /dev/null; true'"#.into(), "space"),
        (r#"ulimit -f 3000; "$0" trace -o disk/t "$1" 1000000"#.into(), "limit on a file's size"),
        (r#""$0" trace -o disk/t "$2""#.into(), "did not start"),
        (r#""$0" trace -o disk/t --launcher false "$1""#.into(), "without starting any rank"),
    ]);
    for (failure, causes) in failures {
        let script = format!(
            r#"{FILL}; mkdir -p disk; mount -t tmpfs -o size=8m none disk
            "$0" trace -o disk/t "$1" 100 > /dev/null 2>&1; "$0" profile disk/t > before
            ({failure}) && exit 1
            "$0" profile disk/t 2> /dev/null | cmp - before && grep -q ^work before"#
        );
        let ended = run(&home, &["unshare", "-Urm", "sh", "-c", &script, HPD, &program.path, &unloadable.path]);
        let names_cause = |line: &str| line.starts_with("error: ") && causes.split('|').any(|it| line.contains(it));
        assert!(ended.status == 0 && ended.err.lines().any(names_cause), "{failure}: {}", ended.err);
    }
}

#[test]
fn a_full_disk_keeps_every_other_earlier_file() {
    let (home, idle, trace) = (Home::new(), plain("idle.c"), project().join("tests/stored/trace-1-otf2"));
    for command in [
        r#"profile "$2" --matrix $file"#,
        r#"profile "$2" --topology $file"#,
        r#"profile "$2" --html $file"#,
        "check --json $file true",
        "check --html $file true",
        r#"--batch -e "break main; export $file" "$1""#,
    ] {
        let script = format!(
            r#"{FILL}; mkdir -p disk; mount -t tmpfs -o size=1m none disk; echo earlier > disk/file; ln -s file disk/link
            fill 0; for file in disk/file disk/link; do "$0" {command} > /dev/null && exit 1; done; cat disk/link; ls -A disk"#
        );
        let ended = run(&home, &["unshare", "-Urm", "sh", "-c", &script, HPD, &idle.path, trace.to_str().unwrap()]);
        assert_eq!(ended.out, "earlier\nfile\nfiller\nlink\n", "{command}: {}", ended.err);
        assert_has(&ended.err, &["error: cannot write disk/file: ", "error: cannot write disk/link: ", " space"]);
    }
}

#[test]
fn a_full_disk_or_a_limit_stops_the_tracing_and_not_the_job() {
    let (home, program) = (Home::new(), compile("speed/hot.c", "gcc -finstrument-functions"));
    for (before, options, reader, cause) in [
        ("mount -t tmpfs -o size=3m none t", "", "otf2-print -Werror t/trace.otf2", "the disk was nearly full"),
        ("mount -t tmpfs -o size=3m none t", "--format otf", "otfprint t/trace.otf", "the disk was nearly full"),
        ("ulimit -f 3000", "", "otf2-print -Werror t/trace.otf2", "the limit on a file's size"),
        ("ulimit -f 3000", "--format otf", "otfprint t/trace.otf", "the limit on a file's size"),
        (":", "--max-size 1", "otf2-print -Werror t/trace.otf2", "the limit on a file's size"),
    ] {
        let script = format!(
            r#"set -e; rm -rf t; mkdir t; {before}; "$0" trace -o t {options} "$1" 1000000; {reader} > /dev/null; "$0" profile t"#
        );
        let ended = run(&home, &["unshare", "-Urm", "sh", "-c", &script, HPD, &program.path]);
        assert_eq!(ended.status, 0, "{before}: {}", ended.err);
        assert_has(&ended.err, &["warning: in [0] tracing stopped early", cause]);
        assert_has(&ended.out, &["total=", "partial: ", "\nwork "]);
    }
}

#[test]
fn times_keep_to_the_programs_own_clock() {
    let (home, program) = (Home::new(), compile("stamps.c", "gcc -finstrument-functions"));
    output(&home, &["hpd", "trace", &program.path]);
    let (events, stamps) = (printed(&home, "hpd-trace"), home.read("stamps"));
    let entries = events.lines().filter(|line| line.starts_with("ENTER") && line.contains("\"mark\""));
    let times: Vec<i64> = entries.map(|line| line.split_whitespace().nth(2).unwrap().parse().unwrap()).collect();
    assert_eq!(times.len(), 20_000);
    // One shift of the trace's zero must put every entry between the two readings around it.
    let shifts =
        |side: usize| stamps.lines().zip(&times).map(move |(line, time)| numbers(line, ' ')[side].cast_signed() - time);
    let (least, most) = (shifts(0).max().unwrap(), shifts(1).min().unwrap());
    assert!(least <= most + 300, "the times stray by {} ns", least - most);
}

#[test]
fn no_receive_precedes_its_send_when_clocks_differ() {
    let (home, program) = (Home::new(), with_mpi("traffic.c", "mpich"));
    home.write_script("skew", r#"exec unshare -T --fork --monotonic $((PMI_RANK / 2 * 5000)) "$@""#);
    let job = ["unshare", "-Ur", HPD, "trace", "mpiexec.mpich", "-n", "4", "./skew", &program.path];
    output(&home, &job);
    assert_eq!(check_messages(&home, "hpd-trace")[2], 0);
    let length: u64 = output(&home, &["otf2-print", "-G", "hpd-trace/trace.otf2"])
        .split("Length: ")
        .nth(1)
        .unwrap()
        .split(',')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    assert!(length < 1000 * 1_000_000_000, "the clocks are 5,000 s apart, and the trace takes {length} ns");
}

#[test]
fn damage_gives_an_error_or_a_marked_result_and_other_files_are_safe() {
    let (home, program) = (Home::new(), with_mpi("traffic.c", "mpich"));
    for (format, files) in
        [("otf2", &["trace/1.evt", "trace.def", "trace.otf2", "flows.csv"][..]), ("otf", &["trace.2.events"])]
    {
        output(&home, &["hpd", "trace", "-o", "t", "--format", format, "-n", "4", &program.path]);
        for path in files.iter().map(|file| home.path("t").join(file)) {
            let whole = fs::read(&path).unwrap();
            fs::write(&path, &whole[..whole.len() / 4 + 1]).unwrap();
            let ended = run(&home, &["hpd", "profile", "t"]);
            assert!(
                ended.status == 1 && ended.err.starts_with("error: ") || ended.out.contains("partial: "),
                "{path:?}: {}",
                ended.err
            );
            for index in (0..whole.len()).step_by(whole.len() / 25 + 1) {
                fs::write(&path, [&whole[..index], &[!whole[index]], &whole[index + 1..]].concat()).unwrap();
                assert!(run(&home, &["hpd", "profile", "t", "--html", "/dev/null"]).status <= 1);
            }
            fs::write(&path, whole).unwrap();
        }
    }
    let ended = run(&home, &["hpd", "trace", "-o", ".", &plain("idle.c").path]);
    assert_eq!(ended.status, 125);
    assert_has(&ended.err, &["not an earlier trace"]);
    assert_eq!(
        [run(&home, &["hpd", "trace", "-o", "t", "./absent"]).status, run(&home, &["hpd", "profile", "t"]).status],
        [125, 0]
    );
    run(&home, &["hpd", "trace", "./absent"]);
    assert!(!home.path("hpd-trace").exists());
}

#[test]
fn eztraces_files_are_read() {
    let (home, program) = (Home::new(), with_mpi("ring.c", "mpich"));
    output(&home, &["mpiexec.mpich", "-n", "4", "eztrace", "-t", "mpich", &program.path]);
    output(&home, &["hpd", "trace", "-n", "4", &program.path]);
    assert_eq!(matrix(&home, &["ring_trace"]), [[0, 16, 4, 4], [4, 0, 16, 4], [4, 4, 0, 16], [16, 4, 4, 0]]);
    assert_eq!(matrix(&home, &["ring_trace"]), matrix(&home, &["hpd-trace"]));
    assert_has(&output(&home, &["hpd", "profile", "ring_trace"]), &["4 ranks", "\nMPI_Recv "]);
}

#[test]
fn stored_traces_give_a_page_a_topology_and_a_placement() {
    let home = Home::new();
    for trace in ["trace-1-otf2", "trace-1-otf"].map(|name| project().join("tests/stored").join(name)) {
        let trace = trace.to_str().unwrap();
        assert_eq!(matrix(&home, &[trace, "--p2p"])[0], [4, 136, 36, 84]);
        let ended = run(
            &home,
            &["hpd", "profile", trace, "--p2p", "--place", "a:1,b:2,c:1", "--html", "page", "--topology", "graph"],
        );
        assert_eq!(ended.err, "bytes that cross hosts: 892 before, 716 after\n");
        assert_has(
            &run(&home, &["hpd", "profile", trace, "--place", "a:3"]).err,
            &["4 ranks, but --place gives only 3 slots"],
        );
    }
    assert_has(&home.read("page"), &["own &lt;b&gt;"]);
    assert_eq!(home.read("graph").lines().nth(1), Some("3 1 2 3 172 36 48  3 1 2 3 136 36 84"));
    for mpi in MPIS {
        let example = with_mpi("../../examples/topology.c", mpi);
        assert_has(
            &output(&home, &[&format!("mpiexec.{mpi}"), "-n", "4", &example.path, "graph"]),
            &["rank 3 has 3 sources and 3 dest"],
        );
    }
}
