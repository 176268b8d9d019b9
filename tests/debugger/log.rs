//! hpd's own log, and what a panic does. `HPD_PANIC_AT` makes a debug build panic where it logs those words.

use std::fs;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::process::Command;

use nix::sys::stat::Mode;

use crate::attach::Job;
use crate::batch_server::Pbs;
use crate::nodes::home_with_launcher;
use crate::programs::{plain, with_mpi};
use crate::session::{Debugger, Home, assert_has, eventually, finish, finish_with_panics};

const BUG: &str = "This is a bug in hpd. To report it, run again with HPD_LOG=debug";

fn logged(mut command: Command, file: &str) -> Command {
    command.env("HPD_LOG", "debug").env("HPD_LOG_FILE", file).env_remove("RUST_BACKTRACE");
    command
}

/// The host and role of each line, every one of which must be whole.
fn origins(log: &str) -> Vec<(&str, &str)> {
    let origin = |line| match str::split_whitespace(line).collect::<Vec<_>>()[..] {
        [time, host, process, _level, module, ..] if time.ends_with('Z') && module.starts_with("hpd::") => {
            let (role, pid) = process.strip_suffix(']').unwrap().split_once('[').unwrap();
            assert!(pid.parse::<u32>().is_ok(), "{line}");
            (host, role)
        }
        _ => panic!("not a line of the log: {line}"),
    };
    log.lines().map(origin).collect()
}

#[track_caller]
fn assert_roles(log: &str, roles: &[&str]) {
    let origins = origins(log);
    for role in roles {
        assert!(origins.iter().any(|origin| origin.1 == *role), "nothing from {role} in:\n{log}");
    }
}

#[test]
fn local_processes_share_one_private_file_whatever_their_directory() {
    let (home, ring) = (Home::new(), with_mpi("ring.c", "mpich"));
    for job in [&["-n", "2"][..], &["mpiexec.mpich", "-wdir", "/", "-n", "2"]] {
        let mut command = logged(home.hpd(&["check"]), "my log");
        let ended = finish(command.args(job).args([&ring.path, "\x1b[2J\nforged"]), b"");
        assert_eq!((ended.status, &*ended.out, &*ended.err), (0, "token=9 odd=1\n", ""));
    }
    let log = home.read("my log");
    assert_roles(&log, &["front-end", "job", "agent", "mom", "guard", "stub"]);
    assert!(log.contains("cmd=barrier_in") && log.contains("forged") && !log.contains('\x1b'), "{log}");
    assert_eq!(home.path("my log").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn without_a_file_it_goes_to_standard_error_alone_and_obeys_the_filter() {
    let home = Home::new();
    let run = |filter: &str| {
        let mut command = home.hpd(&["check", "--launcher", "env PMI_RANK=0 PMI_SIZE=1", "echo", "own"]);
        let ended = finish(command.env("HPD_LOG", filter), b"");
        assert_eq!((ended.status, &*ended.out), (0, "own\n"), "{}", ended.err);
        ended.err
    };
    assert_roles(&run("debug"), &["front-end", "job", "agent", "guard"]);
    let narrow = run("hpd::rm_client::launcher=debug");
    assert!(narrow.lines().count() > 0 && narrow.lines().all(|it| it.contains(" hpd::rm_client::launcher: ")));
    assert_eq!(run(""), "");
    let ended = finish(home.hpd(&["--batch", "-e", "status"]).env("HPD_LOG_FILE", "/dev/stderr"), b"");
    assert_roles(&ended.err, &["front-end", "job", "agent"]);
}

#[test]
fn bad_settings_get_one_warning_and_a_pipe_holds_nothing_up() {
    let home = Home::new();
    nix::unistd::mkfifo(&home.path("pipe"), Mode::S_IRWXU).unwrap();
    let run = |filter: &str, file: &str| {
        let ended = finish(logged(home.hpd(&["check", "-n", "200", "true"]), file).env("HPD_LOG", filter), b"");
        assert_eq!(ended.status, 0, "{}", ended.err);
        ended.err
    };
    for (filter, file, cause) in [
        ("hpd=loud", "log", "HPD_LOG is not a filter"),
        ("degub", "log", "`degub`, which is neither a level"),
        ("debug", "missing/log", "cannot write to HPD_LOG_FILE, missing/log"),
        ("debug", "pipe", "cannot write to HPD_LOG_FILE, pipe"),
    ] {
        let warning = run(filter, file);
        assert!(
            warning.starts_with("warning: ") && warning.contains(cause) && warning.lines().count() == 1,
            "{warning}"
        );
    }
    let unread = fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(home.path("pipe")).unwrap();
    nix::fcntl::fcntl(&unread, nix::fcntl::FcntlArg::F_SETPIPE_SZ(4096)).unwrap();
    assert_eq!(run("trace", "pipe"), "");
    assert_roles(&std::io::read_to_string(unread).unwrap(), &["front-end"]);
}

/// Five nodes, some behind relays, that get none of hpd's variables and cannot see the log's directory.
fn on_distant_nodes(commands: &str, panic_at: &str) -> (String, String) {
    let home = home_with_launcher(5, "unset HPD_LOG HPD_LOG_FILE; echo $OMPI_HPD_KEY > key; mount -t tmpfs none logs");
    home.write_script("launch", &home.read("launch").replace("unshare -Uru", "unshare -Urum"));
    fs::create_dir(home.path("logs")).unwrap();
    let arguments = ["--batch", "-e", commands, "--listen", "127.0.0.1", "--launcher", "./launch"];
    let mut command = logged(home.hpd(&arguments), "logs/log");
    command.arg(plain("laps.c").path).envs([("HPD_LOG", "trace"), ("HPD_FAN_OUT", "2"), ("HPD_PANIC_AT", panic_at)]);
    let (ended, log) = (finish_with_panics(&mut command, b""), home.read("logs/log"));
    assert!(!log.contains(home.read("key").trim()), "the key is in the log");
    (ended.err, log)
}

#[test]
fn nodes_send_their_lines_to_the_session() {
    let (errors, log) = on_distant_nodes("barrier main; run; wait", "nowhere-at-all");
    assert_eq!(errors, "");
    let origins = origins(&log);
    assert!((0..5).all(|node| origins.contains(&(&format!("node{node}"), "node"))), "{log}");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be made to panic")]
fn a_panic_in_any_thread_of_a_node_reaches_the_user() {
    for place in ["node3 node[ opened laps", "node3 node[ has seen notices"] {
        let (errors, log) = on_distant_nodes("break main -log argc; barrier lap; run; wait; where", place);
        assert_has(&errors, &["error: hpd's node process (pid ", " on node3) panicked at src/", BUG]);
        assert!(log.lines().any(|line| line.contains("node3") && line.contains("panicked at")), "{log}");
    }
}

#[test]
fn the_batch_system_has_the_log_of_whoever_started_it() {
    let pbs = Pbs::unstarted();
    pbs.ok("HPD_LOG_FILE=log hpd pbs start --nodes a:2");
    assert_eq!(pbs.exit_status(&pbs.submit("-o /dev/null -j oe", "exit 3")), "3");
    assert_roles(&pbs.home.read("log"), &["front-end", "pbs-server", "pbs-mom"]);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be made to panic")]
fn a_panic_in_the_batch_system_is_in_the_servers_log() {
    let pbs = Pbs::start();
    let mut mom = pbs.adopt(pbs.home.hpd(&["as-pbs-mom", "--log=debug", "7"]));
    mom.env("HPD_PANIC_AT", "pbs-mom[ running job");
    assert_eq!(finish(&mut mom, b"").status, 101);
    assert_has(&pbs.ok("cat ../pbs/server_logs/*"), &["hpd's pbs-mom process", BUG]);
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be made to panic")]
fn a_panic_lets_an_attached_job_go_unharmed() {
    let (program, other) = (with_mpi("patient.c", "mpich"), plain("asks.c"));
    let job = Job::start(&["mpiexec.mpich", "-n", "2", &program.path]);
    // The agent's main thread, and a thread of the job process that nothing waits for.
    for (place, role) in [("agent[ opened asks", "agent"), ("job[ launcher is over", "job")] {
        let home = Home::new();
        let mut command = logged(home.hpd(&["attach", &job.pid().to_string()]), "log");
        command.env("HPD_PANIC_AT", place);
        let mut d = Debugger::spawn(home, command, Some(&program));
        d.run("break @after; watch total; go");
        d.send(&format!("load {}; [2] run < /dev/null; [2] wait", other.path));
        let told = d.until(BUG);
        assert_has(&told, &[&format!("error: hpd's {role} process"), "panicked at src/", "asked for by a test"]);
        eventually("the panic is logged with a backtrace", || d.home.read("log").contains("PanicTrigger"));
    }
    job.finishes_with("total=1");
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build can be made to panic")]
fn a_panic_in_the_front_end_is_explained() {
    let mut command = logged(Home::new().hpd(&["--version"]), "/dev/null");
    command.current_dir("/").env("HPD_PANIC_AT", "front-end[ started");
    let ended = finish_with_panics(&mut command, b"");
    assert_eq!((ended.status, ended.err.lines().count()), (101, 2));
    assert_has(&ended.err, &["error: hpd's front-end process", BUG]);
}
