//! `hpd record` and `hpd replay`: the same run again, or word of where it was left.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use nix::sys::signal::Signal;

use crate::programs::{MPIS, Program, compile, with_mpi};
use crate::session::{Debugger, Ended, HPD, Home, assert_has, descendants, eventually, finish, is_alive, signal};

pub fn cases(mpi: &str) -> Program {
    with_mpi("replay/cases.c", mpi)
}

pub fn hpd(home: &Home, words: &[&str]) -> Ended {
    finish(&mut home.hpd(words), b"")
}

/// Into `run`, on four ranks.
pub fn record(home: &Home, options: &[&str], job: &[&str]) -> Ended {
    hpd(home, &[&["record", "-o", "run"], options, &["-n", "4"], job].concat())
}

fn replay(home: &Home, options: &[&str]) -> Ended {
    hpd(home, &[&["check", "--replay", "run"], options].concat())
}

/// Lines of different ranks come in any order.
pub fn sorted(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort();
    lines
}

#[track_caller]
fn assert_same(again: &Ended, first: &Ended) {
    assert!(!first.out.is_empty(), "{}", first.err);
    assert_eq!((again.status, sorted(&again.out)), (first.status, sorted(&first.out)), "{}", again.err);
}

fn bytes_in(home: &Home) -> u64 {
    let files = fs::read_dir(home.path("run")).unwrap().map(|entry| entry.unwrap());
    files.filter(|file| file.file_name() != "recording.json").map(|file| file.metadata().unwrap().len()).sum()
}

fn generated_programs_replay(mpi: &str, seeds: std::ops::Range<u32>) {
    let program = with_mpi("replay/mixer.c", mpi);
    for seed in seeds {
        let (home, seed_text, mut random) = (Home::new(), seed.to_string(), fastrand::Rng::with_seed(seed.into()));
        let shuffle = if seed % 3 == 0 { &["--shuffle", &seed_text, "--data", "2"][..] } else { &["--data", "2"] };
        let first = record(&home, shuffle, &[&program.path, &seed_text, "25"]);
        assert_eq!((first.status, first.out.lines().count()), (0, 4), "{}", first.err);
        let again = replay(&home, [&[][..], &["--strict"], &["--memory"]][seed as usize % 3]);
        assert_same(&again, &first);
        assert!(!again.err.contains("recording"), "{}", again.err);
        let alone = replay(&home, &["--alone", "2"]);
        assert_eq!(
            (alone.status, sorted(&alone.out), &*alone.err),
            (0, vec![sorted(&first.out)[2]], ""),
            "seed {seed}"
        );

        let command = home.hpd(&["replay", "run"]);
        let mut d = Debugger::spawn(home, command, Some(&program));
        d.run(&format!("[{}] break @got -count {} -stop []; barrier @report; run", random.u32(..4), random.u32(3..9)));
        for _ in 0..12 {
            let rank = random.u32(..4);
            // `size` is set after MPI_Init. Before that MPI forbids the call, and the rank may be inside the loader.
            let call = "print size > 0 ? MPI_Wtime() : -1";
            d.attempt(&format!("[{rank}] halt; [{rank}] {call}; [{rank}] step -timeout 0.02; wait -timeout 0.02; go"));
        }
        let end = d.attempt("delete -all; cont");
        assert!(!end.contains("error: "), "seed {seed} with {mpi}:\n{}", d.transcript.join("\n"));
        assert_eq!(sorted(&first.out).into_iter().find(|line| !d.transcript.iter().any(|it| it.ends_with(line))), None);
    }
}

#[test]
fn generated_programs_replay_exactly_with_mpich() {
    generated_programs_replay("mpich", 1..4);
}

#[test]
fn generated_programs_replay_exactly_with_open_mpi() {
    generated_programs_replay("openmpi", 4..7);
}

#[test]
#[ignore = "needs make test-replay"]
fn many_generated_programs_replay_exactly() {
    MPIS.into_iter().for_each(|mpi| generated_programs_replay(mpi, 7..67));
}

#[test]
fn runs_differ_unless_they_are_replayed() {
    let (home, program) = (Home::new(), with_mpi("replay/mixer.c", "mpich"));
    let first = record(&home, &[], &[&program.path, "1", "25"]);
    assert_ne!(sorted(&home.check(&["-n", "4", &program.path, "1", "25"]).0.out), sorted(&first.out));
}

#[test]
fn fortran_and_python_replay_whole_and_alone() {
    let script = crate::programs::project().join("tests/programs/replay/gather.py");
    let programs = MPIS.map(|mpi| with_mpi("replay/gather.f90", mpi).path);
    for job in [&[&*programs[0]][..], &[&programs[1]], &[crate::python::DEBIANS, script.to_str().unwrap()]] {
        let home = Home::new();
        let first = record(&home, &["--data", "0"], job);
        for options in [&[][..], &["--alone", "0"]] {
            let again = replay(&home, options);
            assert_same(&again, &first);
            assert_eq!(again.err, "", "{job:?} {options:?}");
        }
    }
}

#[test]
fn input_and_settings_come_back_and_secrets_stay_out() {
    let (home, program) = (Home::new().with("API_TOKEN", "s3cr3t-value"), cases("mpich"));
    let first = finish(&mut home.hpd(&["record", "mpiexec.mpich", "-n", "2", &program.path, "inputs"]), b"one\ntwo\n");
    assert_has(&first.out, &["read one\nread two\n", " 3\n"]);
    let directory = first.err.trim().rsplit(' ').next().unwrap().to_owned();
    let stored = |file: fs::DirEntry| String::from_utf8_lossy(&fs::read(file.path()).unwrap()).into_owned();
    assert!(!fs::read_dir(home.path(&directory)).unwrap().any(|file| stored(file.unwrap()).contains("s3cr3t")));
    // The recorded clock is a day behind this one's, from which the program works out when to wake.
    let later = ["-Ur", "-Tf", "--monotonic", "86400", HPD, "record", "-o", "run", "-n", "2", &program.path, "inputs"];
    let from_later = finish(home.command("unshare").args(later), b"");
    assert_same(&replay(&home, &[]), &from_later);
    let elsewhere = finish(home.hpd(&["check", "--replay", &directory]).env("OMP_NUM_THREADS", "7"), b"other\n");
    assert_same(&elsewhere, &first);
    assert_has(&home.batch(&["replay", "-e", "run; wait"]).out, &[from_later.out.trim()]);
    assert_has(&home.batch(&["replay", "-e", "run more"]).err, &["a replay runs with the arguments and the input"]);
}

#[test]
fn a_match_costs_at_most_8_bytes_and_a_regular_run_almost_nothing() {
    let (home, program) = (Home::new(), with_mpi("replay/workers.c", "mpich"));
    for way in ["recv", "iprobe", "test"] {
        assert_eq!(record(&home, &[], &[&program.path, way, "5000", "10"]).status, 0);
        assert!(bytes_in(&home) <= 8 * 5000, "{way}: {}", bytes_in(&home));
        fs::remove_dir_all(home.path("run")).unwrap();
    }
    assert_eq!(hpd(&home, &["record", "-o", "run", "-n", "2", &cases("mpich").path, "ring"]).status, 0);
    assert!(bytes_in(&home) < 400, "{}", bytes_in(&home));
}

#[test]
fn shuffling_finds_a_message_that_is_too_long_and_the_replay_fails_in_the_same_call() {
    for (mpi, way) in
        MPIS.into_iter().flat_map(|mpi| ["recv", "wait", "waitall", "waitany", "test"].map(|way| (mpi, way)))
    {
        let (home, program) = (Home::new(), cases(mpi));
        let found = record(&home, &["--until-failure", "30"], &[&program.path, "too_long", way]);
        assert_has(&found.err, &["mpi-error: [0]", "record: kept run ", "replay it with hpd replay run"]);
        let again = replay(&home, &[]);
        assert_eq!((found.status, again.status), (1, 1), "{mpi} {way}: {}", again.err);
        assert_has(&again.err.to_lowercase(), &["mpi-error: [0]", &format!("mpi_{way}")]);
    }
}

#[test]
fn a_hunt_that_finds_nothing_keeps_nothing_and_feeds_each_run() {
    let (home, program) = (Home::new(), cases("mpich"));
    let words = ["record", "-o", "run", "--until-failure", "2", "-n", "2", &program.path, "inputs"];
    let ended = finish(&mut home.hpd(&words), b"fed\n");
    assert_eq!((ended.status, ended.out.matches("read fed").count()), (0, 2), "{}", ended.err);
    assert_has(&ended.err, &["none of 2 runs has failed"]);
    assert!(!home.path("run").exists());
}

#[test]
fn a_rebuilt_program_draws_a_warning_and_stops_where_it_leaves_the_recording() {
    let (home, program) = (Home::new(), cases("mpich"));
    let install = |flags: &str| {
        let built = compile("replay/cases.c", &format!("mpicc.mpich{flags}"));
        crate::programs::tool(home.command("install").args([&built.path, "cases"]));
    };
    install("");
    let first = record(&home, &["--data", "0"], &["./cases", "gather"]);
    install(" -O2 -DPRINT");
    for options in [&[][..], &["--alone", "0"]] {
        let again = replay(&home, options);
        assert_same(&again, &first);
        assert_has(&again.err, &["warning: cases has been rebuilt since the recording", "one more print"]);
    }
    for (flag, told) in [
        ("OTHER_CALL", "(expected MPI_Ssend, but came to MPI_Send) in main at @other_call"),
        ("OTHER_PEER", "(expected MPI_Ssend to rank 0, but came to MPI_Ssend to rank 1) in main at @other_peer"),
        ("EARLY_EXIT", "(expected MPI_Ssend, but came to the end of the program)"),
    ] {
        install(&format!(" -D{flag}"));
        let (ended, report) = home.check(&["--replay", "run"]);
        assert_has(&ended.err, &["[2] left the recording", &program.expand(told)]);
        assert_eq!(
            (ended.status, &report["verdict"], &report["failure"]["rank"]),
            (125, &"left-recording".into(), &2.into())
        );
    }
    install("");
    assert_eq!(hpd(&home, &["record", "-o", "clocks", "./cases", "inputs"]).status, 0);
    install(" -DCLOCK");
    assert_has(
        &home.check(&["--replay", "clocks"]).0.err,
        &["[0] reads clocks or random numbers otherwise", &program.expand("@extra")],
    );
}

#[test]
fn a_run_that_hung_hangs_again() {
    let program = cases("mpich");
    for (options, case, recorded, replayed) in [
        (&[][..], "deadlock", "deadlock", "deadlock"),
        (&["--timeout", "1"], "polling", "timeout", "came to the end of the recording"),
    ] {
        let home = Home::new();
        let first = record(&home, options, &[&program.path, case]);
        let again = replay(&home, &[]);
        assert_has(&first.err, &[recorded]);
        assert_has(&again.err, &[replayed]);
        assert_eq!(again.out, first.out);
    }
}

#[test]
fn a_recording_is_whole_after_kill_9_of_a_rank_or_of_hpd() {
    for mpi in MPIS {
        let (home, program) = (Home::new(), cases(mpi));
        let first = record(&home, &[], &[&program.path, "killed"]);
        assert_eq!(first.status, 137, "{}", first.err);
        assert_same(&replay(&home, &[]), &first);

        fs::remove_dir_all(home.path("run")).unwrap();
        let mut command = home.hpd(&["record", "-o", "run", "-n", "4", &program.path, "endless"]);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        let seen: Vec<String> = output.by_ref().take(300).map(Result::unwrap).collect();
        let family = descendants(child.id());
        let is_hpds = |pid: &u32| {
            fs::read(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|it| it.ends_with(b"as-job\0") || it.ends_with(b"as-agent\0"))
        };
        family
            .iter()
            .copied()
            .filter(is_hpds)
            .chain([child.id()])
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|pid| signal(pid, Signal::SIGKILL));
        child.wait().unwrap();
        eventually("the job to end", || !family.iter().copied().any(is_alive));
        let (again, report) = home.check(&["--replay", "run"]);
        assert_eq!((again.status, &report["verdict"]), (125, &"end-of-recording".into()), "{}", again.err);
        assert_eq!(again.out.lines().take(300).collect::<Vec<_>>(), seen);
    }
}

#[test]
fn a_full_disk_is_an_error_that_loses_nothing_and_harms_no_job() {
    let (home, program) = (Home::new(), with_mpi("replay/workers.c", "mpich"));
    let script = r#"mkdir disk; mount -t tmpfs -o size=48k none disk
        "$0" record -o disk/run -n 2 "$1" recv 100000 1; echo "status $?"; "$0" check --replay disk/run; echo "status $?""#;
    let ended = finish(home.command("unshare").args(["-Urm", "sh", "-c", script, HPD, &program.path]), b"");
    assert_eq!(
        (ended.out.matches("total=299995 ").count(), ended.out.matches("status 125").count()),
        (1, 2),
        "{}{}",
        ended.out,
        ended.err
    );
    assert_has(
        &ended.err,
        &["[0] could not go on recording: no space left on device", "came to the end of the recording"],
    );
}

#[test]
fn a_damaged_recording_is_refused_with_the_cause_and_none_is_written_over() {
    let (home, program) = (Home::new(), cases("mpich"));
    assert_has(&hpd(&home, &["replay"]).err, &["there is no recording yet"]);
    let first = record(&home, &[], &[&program.path, "gather"]);
    let refused = record(&home, &[], &[&program.path, "gather"]);
    assert_eq!((refused.status, &*refused.out), (125, ""));
    assert_has(&refused.err, &["it is not empty"]);
    let flip = |bytes: &mut Vec<u8>| *bytes.last_mut().unwrap() ^= 1;
    let newer = |bytes: &mut Vec<u8>| *bytes = br#"{"version": 2}"#.to_vec();
    type Change = fn(&mut Vec<u8>);
    let changes: [(&str, Change, &str); 6] = [
        ("0.0.calls", flip, "0.0.calls has changed since it was recorded"),
        ("1.0.calls", |bytes| bytes.truncate(bytes.len() - 1), "1.0.calls is cut short"),
        ("2.0.calls", |bytes| bytes[0] = 1, "2.0.calls does not start as"),
        ("3.0.calls", Vec::clear, "3.0.calls has changed"),
        ("recording.json", |bytes| bytes.truncate(40), "recording.json cannot be read: EOF"),
        ("recording.json", newer, "has version 2, and this hpd reads recordings up to version 1"),
    ];
    for (name, change, told) in changes {
        let (name, mut bytes) = (format!("run/{name}"), fs::read(home.path(&format!("run/{name}"))).unwrap());
        let whole = bytes.clone();
        change(&mut bytes);
        home.write(&name, bytes);
        let ((checked, report), prompt) = (home.check(&["--replay", "run"]), home.batch(&["replay", "run"]));
        assert_eq!((checked.status, &report["verdict"], prompt.status), (125, &"error".into(), 1));
        [checked.err, prompt.err].iter().for_each(|err| assert_has(err, &[told]));
        home.write(&name, whole);
    }
    home.write("run/recording.json", format!("\u{feff}{}", home.read("run/recording.json").replace('\n', "\r\n")));
    assert_same(&replay(&home, &[]), &first);
    assert_has(&replay(&home, &["--alone", "1"]).err, &["record the job with --data 1"]);
    fs::remove_file(home.path("run/0.0.calls")).unwrap();
    assert_has(&replay(&home, &[]).err, &["0.0.calls is missing"]);
    assert_has(&hpd(&home, &["replay", "."]).err, &["is no recording: it has no recording.json"]);
}

#[test]
fn each_thread_follows_its_own_recording() {
    let (home, program) = (Home::new(), cases("mpich"));
    let first = record(&home, &[], &[&program.path, "threads"]);
    let again = replay(&home, &[]);
    assert_same(&again, &first);
    assert_has(&again.err, &["warning: [0] calls MPI from several threads, whose order is not recorded"]);
}

#[test]
fn a_one_sided_access_that_fetches_another_value_stops_the_replay() {
    let (home, program) = (Home::new().with("FIRST", "0"), cases("mpich"));
    assert_has(&record(&home, &[], &[&program.path, "fetch"]).err, &["makes one-sided accesses, whose order is not"]);
    assert_eq!(replay(&home, &[]).status, 0);
    let other = finish(home.hpd(&["check", "--replay", "run"]).env("FIRST", "1"), b"");
    assert_has(
        &other.err,
        &["[1] left the recording", "the order of one-sided accesses is not recorded", &program.expand("@fetched")],
    );
}

#[test]
fn a_rank_alone_has_its_number_its_topology_its_files_and_its_windows() {
    for mpi in MPIS {
        let program = cases(mpi);
        for (case, rank) in [("structures", 1), ("structures", 2), ("tickets", 0)] {
            let home = Home::new().with("FIRST", "1");
            let first = record(&home, &["--data", "0:2"], &[&program.path, case]);
            // Only that rank's files need to come along.
            fs::remove_file(home.path("run/3.0.calls")).unwrap();
            let alone = replay(&home, &["--alone", &rank.to_string()]);
            assert_eq!(
                (alone.status, sorted(&alone.out)),
                (0, vec![sorted(&first.out)[rank]]),
                "{mpi} {case}: {}",
                alone.err
            );
        }
    }
    let (home, program) = (Home::new(), cases("openmpi"));
    record(&home, &["--data", "all"], &[&program.path, "structures"]);
    let command = home.hpd(&["replay", "--alone", "3", "run"]);
    let mut d = Debugger::spawn(home, command, Some(&program)).at("@structures");
    d.gives("print rank; print $rank; print $size", "[3] 3\n[3] 3\n[3] 4");
    d.has("status -all", &["mpi=3"]);
    assert_eq!(
        descendants(d.child.id())
            .into_iter()
            .filter(|pid| fs::read(format!("/proc/{pid}/comm")).is_ok_and(|it| !it.starts_with(b"hpd")))
            .count(),
        1
    );
    d.has("break @start; cont -back", &["[3] breakpoint 1 in main at @start"]);
}

#[test]
fn a_rank_alone_gets_unusual_buffers_or_says_why_it_cannot() {
    for (mpi, case, status, wanted) in [
        ("mpich", "bottom", 0, "result 7"),
        ("openmpi", "window", 0, "result 7"),
        ("mpich", "shared", 125, "MPI_Win_allocate_shared, whose memory other ranks change"),
        ("mpich", "session", 125, "before any MPI_Init"),
    ] {
        let (home, program) = (Home::new(), with_mpi("replay/unusual.c", mpi));
        let first = record(&home, &["--data", "1"], &[&program.path, case]);
        let alone = replay(&home, &["--alone", "1"]);
        assert_eq!((first.status, alone.status), (0, status), "{case}: {}{}", first.err, alone.err);
        assert_has(&(alone.out + &alone.err), &[wanted]);
    }
    let home = Home::new();
    let build = |command| fs::copy(compile("replay/unusual.c", command).path, home.path("app")).unwrap();
    build("mpicc.mpich -g");
    record(&home, &["--data", "1"], &["./app", "count"]);
    build("mpicc.mpich -g -DLONGER");
    assert_has(&replay(&home, &["--alone", "1"]).err, &["expected MPI_Bcast with buffers for what it got then"]);
}

#[test]
fn a_random_device_gives_the_same_numbers_again() {
    let (home, program) = (Home::new(), compile("replay/seeded.cpp", "mpicxx.mpich -g"));
    let first = record(&home, &[], &[&program.path]);
    assert_same(&replay(&home, &[]), &first);
}

#[test]
fn an_interrupted_hunt_keeps_no_healthy_run() {
    let (home, program) = (Home::new(), cases("mpich"));
    let mut command = home.hpd(&["record", "-o", "run", "--until-failure", "9", "-n", "2", &program.path, "endless"]);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    signal(child.id(), Signal::SIGTERM);
    assert_has(&String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr), &["none of 0 runs has failed"]);
    assert!(!home.path("run").exists());
}
