//! Exactly what hpd prints. Each file in tests/transcripts holds commands, and after each what it must print.
//!
//! | A line that starts | Is |
//! |---|---|
//! | `#` | A comment |
//! | `% SOURCE [MPI]` | A program to build. It is then in the working directory, and `@marker` names its lines |
//! | `$` | A shell command |
//! | `>` | A line for the standard input of the hpd that the last `$` started |
//! | `~` | The same, where timing decides which ranks share a line: each gets its own, and they are sorted |
//! | `\|`, `!` | A line of standard output, and of standard error, in the order that one pipe for both gives |
//! | `?` | The exit status |
//!
//! `HPD_WRITE_TRANSCRIPTS=1` writes the last three kinds again. If it is a path, the hpd there makes them.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::arch::LONG_THIRD;
use crate::programs::{Program, plain, project, with_mpi};
use crate::session::{Debugger, Ended, HPD, Home, finish, who};

const WRITE: &str = "HPD_WRITE_TRANSCRIPTS";
/// Echoed after each line of input, to tell whose output is whose.
const MARK: &str = "-- next --";

/// The verbs of the first release. A start of one that was unique among these must go on meaning it.
const RELEASED_VERBS: &str = "load run attach detach kill core snapshot status quit exit go halt cont wait step catch \
    ignore break barrier watch actions delete disable enable export where why queues up down list print locals what \
    assign stats plot focus defset undefset viewset whichsets alias unalias history set unset log input proginput \
    echo info help";

const RELEASED_ALIASES: [(&str, &str); 11] = [
    ("next", "step -over"),
    ("n", "step -over"),
    ("finish", "step -finish"),
    ("s", "step"),
    ("b", "break"),
    ("c", "cont"),
    ("continue", "cont"),
    ("p", "print"),
    ("bt", "where"),
    ("l", "list"),
    ("q", "quit"),
];

fn directory() -> PathBuf {
    project().join("tests/transcripts")
}

/// A shell command and its input, with markers expanded.
struct Run {
    command: String,
    input: Vec<String>,
}

fn parse(lines: &[&str]) -> (Vec<Program>, Vec<Run>) {
    let (mut programs, mut runs) = (Vec::<Program>::new(), Vec::<Run>::new());
    for (kind, text) in lines.iter().filter_map(|line| line.split_once(' ')) {
        let expanded = || programs.last().map_or(text.to_owned(), |program| program.expand(text));
        match kind {
            "%" => programs.push(text.split_once(' ').map_or_else(|| plain(text), |(file, mpi)| with_mpi(file, mpi))),
            "$" => runs.push(Run { command: expanded(), input: Vec::new() }),
            ">" | "~" => runs.last_mut().unwrap().input.push(expanded()),
            _ => {}
        }
    }
    (programs, runs)
}

/// Runs them in turn in one new home. `prelude` goes before each command.
fn perform(programs: &[Program], runs: &[Run], prelude: &str) -> Vec<Ended> {
    let home = Home::new();
    let hpd = std::env::var(WRITE).ok().filter(|value| value.contains('/')).unwrap_or(HPD.to_owned());
    fs::create_dir(home.path("../bin")).unwrap();
    symlink(hpd, home.path("../bin/hpd")).unwrap();
    for program in programs {
        symlink(&program.path, home.path(program.source.file_stem().unwrap().to_str().unwrap())).unwrap();
    }
    let mut places = vec![(home.path("..").canonicalize().unwrap(), "<home>"), (project().to_owned(), "<project>")];
    places.splice(0..0, programs.iter().map(|it| (Path::new(&it.path).parent().unwrap().to_owned(), "<build>")));
    let perform = |run: &Run| {
        let input: String = run.input.iter().map(|line| format!("{line}\necho {MARK}\n")).collect();
        let script = format!("PATH=$HOME/bin:$PATH; {prelude}\n{}", run.command);
        let ended = finish(home.command("sh").args(["-c", &script]).env("TERM", "dumb"), input.as_bytes());
        Ended { status: ended.status, out: mask(&ended.out, &places), err: mask(&ended.err, &places) }
    };
    runs.iter().map(perform).collect()
}

/// Hides what differs between runs and machines, and makes control characters visible.
fn mask(text: &str, places: &[(PathBuf, &str)]) -> String {
    let text = places.iter().fold(text.to_owned(), |text, (path, name)| text.replace(path.to_str().unwrap(), name));
    let text = text.replace(LONG_THIRD, "<third>");
    let host = nix::unistd::gethostname().unwrap().into_string().unwrap();
    let text = text.replace(&format!("host={host}"), "host=<host>").replace(env!("CARGO_PKG_VERSION"), "<version>");
    let text: String = text
        .split_inclusive([' ', '\n'])
        .map(|word| if word.starts_with("tid=") { "tid=<tids>, " } else { word })
        .collect();
    let text = ["pid=", "pid "].iter().fold(text, |text, key| mask_numbers(&text, key, 10, 1, "<pid>"));
    mask_numbers(&text, "0x", 16, 9, "<address>").replace("\r\n", "\n").replace('\x1b', "\\e")
}

/// Replaces each number that follows `key` and has at least `shortest` digits.
fn mask_numbers(text: &str, key: &str, radix: u32, shortest: usize, mask: &str) -> String {
    let mut parts = text.split(key);
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |done, part| match part.trim_start_matches(|c: char| c.is_digit(radix)) {
        rest if part.len() - rest.len() >= shortest => format!("{done}{key}{mask}{rest}"),
        _ => format!("{done}{key}{part}"),
    })
}

/// A line for each process that a line's label names, sorted.
fn for_each_process(lines: Vec<String>) -> Vec<String> {
    let split = |line: String| match line[2..].strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
        Some((_, text)) => who(&line[2..], "").iter().map(|id| format!("{} [{id}] {text}", &line[..1])).collect(),
        None => vec![line],
    };
    let mut lines: Vec<String> = lines.into_iter().flat_map(split).collect();
    lines.sort();
    lines
}

/// The lines that `text` has for each line of input, and last those that came after them.
fn answers(text: &str) -> Vec<Vec<&str>> {
    let lines: Vec<&str> = text.lines().collect();
    lines.split(|&line| line == MARK).map(<[_]>::to_vec).collect()
}

/// `lines` with what they print. `apart` had a pipe for each stream, and `together` one for both.
fn transcript(lines: &[&str], apart: &[Ended], together: &[Ended]) -> String {
    let (mut written, mut runs) = (Vec::<String>::new(), apart.iter().zip(together));
    for block in lines.chunk_by(|_, next| next.starts_with(['>', '~'])) {
        if !block[0].starts_with('$') {
            written.extend(block.iter().map(|&line| line.to_owned()));
            continue;
        }
        let (apart, together) = runs.next().unwrap();
        let (mut errors, mut outputs) = (apart.err.lines().peekable(), answers(&apart.out).into_iter());
        written.push(block[0].to_owned());
        let mut inputs = block[1..].iter();
        for answer in answers(&together.out) {
            let input = inputs.next();
            let tag = |line: &str| format!("{} {line}", if errors.next_if_eq(&line).is_some() { '!' } else { '|' });
            let mut tagged: Vec<String> = answer.into_iter().map(tag).collect();
            let mut alone: Vec<String> =
                outputs.next().unwrap_or_default().iter().map(|it| format!("| {it}")).collect();
            if input.is_some_and(|input| input.starts_with('~')) {
                (tagged, alone) = (for_each_process(tagged), for_each_process(alone));
            }
            let shared: Vec<String> = tagged.iter().filter(|line| line.starts_with('|')).cloned().collect();
            assert_eq!(shared, alone, "standard output differs between two runs of {}, at {input:?}", block[0]);
            written.extend(input.map(|&line| line.to_owned()));
            written.extend(tagged.iter().map(|line| if line.len() == 2 { &line[..1] } else { line }.to_owned()));
        }
        assert_eq!((errors.next(), apart.status), (None, together.status), "two runs of {} differ", block[0]);
        written.extend(inputs.map(|&line| line.to_owned()));
        written.push(format!("? {}", apart.status));
    }
    written.join("\n") + "\n"
}

fn check(name: &str) {
    let path = directory().join(name).with_extension("txt");
    let expected = fs::read_to_string(&path).unwrap();
    let lines: Vec<&str> = expected.lines().filter(|line| !line.starts_with(['|', '!', '?'])).collect();
    let (programs, runs) = parse(&lines);
    let actual = std::thread::scope(|scope| {
        let together = scope.spawn(|| perform(&programs, &runs, "exec 2>&1"));
        transcript(&lines, &perform(&programs, &runs, ""), &together.join().unwrap())
    });
    if std::env::var_os(WRITE).is_some() {
        fs::write(path, actual).unwrap();
    } else if actual != expected {
        let difference = finish(Home::new().command("diff").arg("-U4").arg(&path).arg("-"), actual.as_bytes()).out;
        panic!("hpd prints something else; if that is meant, run this test with {WRITE}=1\n{difference}");
    }
}

macro_rules! transcripts {
    ($($(#[$only:meta])? $name:ident),*) => {
        const TRANSCRIPTS: &[&str] = &[$(stringify!($name)),*];
        $($(#[$only])?
        #[test]
        fn $name() {
            check(stringify!($name));
        })*
    };
}

transcripts!(
    #[cfg(target_arch = "aarch64")]
    aarch64,
    actionpoints,
    arrays,
    crash,
    data,
    deadlock,
    everyday,
    fortran,
    interface,
    memory,
    mpi,
    sets,
    starting,
    terminal,
    threads,
    #[cfg(target_arch = "x86_64")]
    x86_64
);

#[test]
fn every_transcript_is_run_and_every_verb_is_in_one() {
    let mut used = BTreeSet::new();
    for path in fs::read_dir(directory()).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(TRANSCRIPTS.contains(&path.file_stem().unwrap().to_str().unwrap()), "{path:?} has no test");
        let text = fs::read_to_string(path).unwrap();
        let commands = text.lines().filter_map(|line| line.strip_prefix(['>', '~'])).flat_map(|line| line.split(';'));
        let verbs = commands.filter_map(|command| command.split_whitespace().find(|word| !word.starts_with('[')));
        used.extend(verbs.filter_map(|verb| verb.split('/').next()).map(str::to_owned));
    }
    // A unit test holds this page to the table of commands.
    let reference = fs::read_to_string(project().join("docs/commands.md")).unwrap();
    let verbs: Vec<&str> = reference.lines().filter_map(|line| line.strip_prefix("### ")).collect();
    assert!(RELEASED_VERBS.split(' ').all(|verb| verbs.contains(&verb)), "{verbs:?}");
    let unused: Vec<_> = verbs.into_iter().filter(|&verb| !used.contains(verb)).collect();
    assert!(unused.is_empty(), "no transcript uses {unused:?}");
}

#[test]
fn a_start_of_a_released_verb_keeps_its_meaning() {
    let (mut d, verbs) = (Debugger::empty(), RELEASED_VERBS.split(' '));
    // Neither changes anything: there is no program, and no verb has that option.
    let mut meaning = |word: &str| {
        let refusal = d.attempt(&format!("{word} -unheard"));
        (d.attempt(&format!("help {word}")), refusal.split(" (column").next().unwrap().to_owned())
    };
    for verb in verbs.clone() {
        let (meant, starts) = (meaning(verb), (1..verb.len()).map(|length| &verb[..length]));
        assert!(meant.0.starts_with(verb), "{meant:?}");
        for start in starts.filter(|start| verbs.clone().filter(|other| other.starts_with(start)).count() == 1) {
            assert_eq!(meaning(start), meant, "{start}");
        }
    }
}

#[test]
fn a_released_alias_keeps_its_meaning() {
    let mut d = Debugger::empty();
    for (alias, body) in RELEASED_ALIASES {
        let listed = d.run(&format!("alias {alias}"));
        assert!(listed.trim_end_matches(['\'', '"']).ends_with(body), "{listed}");
    }
}
