//! Input past a limit, and output with nowhere to go.

use std::fs::File;
use std::process::{Command, Stdio};

use crate::programs::{plain, project, with_mpi};
use crate::session::{Debugger, Ended, HPD, Home, assert_has, descendants, eventually, finish, is_alive};

/// Each of hpd's processes may have so many KiB of private memory, the stacks of its threads included.
const MEMORY_CAP: u32 = 256 << 10;

fn capped(home: &Home, line: &str) -> Command {
    let mut command = home.command("bash");
    command.args(["-c", &format!("ulimit -d {MEMORY_CAP}; {line}")]).env("HPD", HPD);
    command.env("STORED", project().join("tests/stored")).env("HPD_PBS_HOME", home.path("pbs"));
    command
}

fn shell(home: &Home, line: &str) -> Ended {
    finish(&mut capped(home, line), b"")
}

#[test]
#[ignore = "make test-limits runs it"]
fn a_command_past_a_limit_is_refused_by_name() {
    let (home, program) = (Home::new(), plain("c_values.c"));
    let command = capped(&home, &format!("exec \"$HPD\" '{}'", program.path));
    let mut d = Debugger::spawn(home, command, Some(&program)).at("@look");
    d.home.write("loop", "input loop\n");
    assert_eq!(d.refuses("input loop", "at most 32 deep").lines().count(), 1);
    d.gives(&format!("print {}1", "1+".repeat(490)), "[0] 491");
    for (line, limit) in [
        (format!("echo {}", "x".repeat(1 << 20)), "at most 1048576 bytes"),
        (format!("{}echo", format!("echo {}\\\n", "x".repeat(1000)).repeat(1100)), "at most 1048576 bytes"),
        (format!("print {}1", "(".repeat(100)), "at most 64 deep"),
        (format!("print {}1", "-".repeat(900)), "at most 64 deep"),
        (format!("print {}1", "1+".repeat(400_000)), "at most 1000"),
        (format!("alias a \"echo x\"\n{}", "alias a \"a;a;a;a\"\n".repeat(9)), "at most 65536 bytes"),
        ("input /dev/zero".into(), "not a text file"),
        ("load /bin/true -copies 2000000".into(), "1048576"),
        ("watch heap[0:99999999]".into(), "16"),
        ("print n -format %999999999d".into(), "500"),
        ("print ((char (*)[99999999999][99999999999])heap)[0]".into(), "bounds make no sense"),
        ("core /dev/zero".into(), "not a regular file"),
    ] {
        d.refuses(&line, limit);
    }
    let scattered: Vec<String> = (0..100_000).map(|rank| (2 * rank).to_string()).collect();
    d.has(&format!("defset even [{}]; [even] print n", scattered.join(",")), &["[0] 5"]);
    d.has("[0:4000000000] print n", &["[0] 5"]);
}

#[test]
#[ignore = "make test-limits runs it"]
fn a_file_or_an_argument_past_a_limit_is_refused_by_name() {
    let home = Home::new();
    let damaged =
        |file: &str| format!(r#"rm -rf t; cp -r "$STORED"/trace-1-otf t; truncate -s 8G t/{file}; "$HPD" profile t"#);
    for (line, limit) in [
        (r#""$HPD" -n 1048577 true"#.to_owned(), "from 1 to 1048576"),
        (r#""$HPD" -l nodes=1048576:ppn=1048576 true"#.into(), "1048576"),
        (r#"ulimit -n 200; "$HPD" --batch -e run -n 100000 true"#.into(), "open files"),
        (r#"tr '\0' x </dev/zero | "$HPD""#.into(), "at most 1048576 bytes"),
        (r#"yes h | head -c 80M >nodes; PBS_NODEFILE=nodes "$HPD" true"#.into(), "more than 1048576 lines"),
        (r#"yes | "$HPD" pbs qsub"#.into(), "larger than 16 MiB"),
        (r#""$HPD" pbs start --nodes a:4097"#.into(), "4096"),
        (format!(r#""$HPD" --keep {} true"#, "k".repeat(65)), "up to 64"),
        (r#"truncate -s 8G core; "$HPD" core core"#.into(), "not a 64-bit ELF core"),
        (damaged("hpd-trace.json"), "is damaged"),
        (damaged("trace.0.def"), "cannot read the trace"),
    ] {
        let ended = shell(&home, &line);
        assert!(matches!(ended.status, 1 | 2), "{line} gave {}: {}", ended.status, ended.err);
        assert_has(&ended.err, &[limit]);
    }
}

#[test]
#[ignore = "make test-limits runs it"]
fn a_key_beyond_the_entries_that_are_followed_is_not_called_absent() {
    let mut d = Debugger::of("large_map.cpp").at("@filled");
    d.refuses("print doubled[1099999]", "the first 1048576 of the map's 1100000 entries");
}

#[test]
#[ignore = "make test-limits runs it"]
fn endless_output_with_no_line_end_comes_in_pieces() {
    let ended = shell(
        &Home::new(),
        r#"ulimit -d 49152; "$HPD" --batch -e 'run; wait' sh -c 'head -c 50M /dev/zero | tr \\0 x' | wc -l"#,
    );
    assert!(ended.out.trim().parse::<u32>().unwrap() >= 50, "{}{}", ended.out, ended.err);
}

/// Each would write to its standard output.
fn ways_to_print() -> Vec<Vec<String>> {
    let (ring, trace) = (with_mpi("ring.c", "mpich").path, project().join("tests/stored/trace-1-otf2"));
    let lines = [
        "--help".to_owned(),
        "--generate man".into(),
        "--generate bash".into(),
        "--batch -e help".into(),
        "--batch -e 'run; wait' -n 2 yes".into(),
        "check -n 2 yes".into(),
        format!("trace -n 2 '{ring}'"),
        format!("profile '{}'", trace.display()),
        format!("profile '{}' --place a:4", trace.display()),
        "resume".into(),
    ];
    lines.iter().map(|line| shell_words::split(line).unwrap()).collect()
}

fn ends_cleanly_with(output: impl Fn() -> Stdio, complaint: &str) {
    for arguments in ways_to_print() {
        let home = Home::new();
        let mut command = home.command(HPD);
        command.args(&arguments).stdin(Stdio::null()).stdout(output()).stderr(File::create(home.path("err")).unwrap());
        let (mut child, mut family) = (command.spawn().unwrap(), Vec::new());
        eventually("hpd ends", || {
            family.extend(descendants(child.id()));
            child.try_wait().unwrap().is_some()
        });
        eventually(&format!("all that {arguments:?} started ends"), || !family.iter().any(|&pid| is_alive(pid)));
        let (status, said) = (child.wait().unwrap().code(), home.read("err"));
        assert!(matches!(status, Some(1 | 125)), "{arguments:?} gave {status:?}: {said}");
        assert!(
            said.contains(complaint) && said.lines().filter(|line| !line.starts_with("warning: ")).count() <= 1,
            "{arguments:?} said: {said}"
        );
        assert_eq!(std::fs::read_dir(home.path("../tmp")).unwrap().count(), 0, "{arguments:?}");
    }
}

#[test]
#[ignore = "make test-limits runs it"]
fn a_full_disk_under_the_output_ends_hpd_cleanly() {
    ends_cleanly_with(|| File::create("/dev/full").unwrap().into(), "No space left");
}

#[test]
#[ignore = "make test-limits runs it"]
fn a_closed_pipe_ends_hpd_cleanly() {
    let closed = || {
        // Not just by dropping the reader, which another test's fork may be holding.
        let (writer, _reader) = std::os::unix::net::UnixStream::pair().unwrap();
        writer.shutdown(std::net::Shutdown::Write).unwrap();
        std::os::fd::OwnedFd::from(writer).into()
    };
    ends_cleanly_with(closed, "");
}
