//! Attaching to running jobs, and leaving them unharmed.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use nix::sys::signal::Signal;

use crate::arch::IS_AARCH64;
use crate::programs::{MPIS, Program, plain, with_mpi};
use crate::session::{Debugger, Home, assert_has, descendants, eventually, finish, signal};

/// A job that has said `up`, and finishes when it is given a line.
pub struct Job {
    child: Child,
    output: BufReader<ChildStdout>,
    _home: Home,
}

impl Job {
    pub fn start(words: &[&str]) -> Self {
        let home = Home::new();
        Self::spawn(home.command(words[0]).args(&words[1..]), home)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn spawn(command: &mut Command, home: Home) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        output.read_line(&mut line).unwrap();
        assert_eq!(line, "up\n");
        Self { child, output, _home: home }
    }

    fn attach(&self, program: &Program) -> Debugger {
        Debugger::with(&["attach", &self.child.id().to_string()], Some(program))
    }

    pub fn finishes_with(mut self, wanted: &str) {
        writeln!(self.child.stdin.as_ref().unwrap()).unwrap();
        let mut rest = String::new();
        self.output.read_to_string(&mut rest).unwrap();
        assert_has(&rest, &[wanted]);
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            descendants(self.child.id())
                .into_iter()
                .chain([self.child.id()])
                .for_each(|pid| signal(pid, Signal::SIGKILL));
            _ = self.child.wait();
        }
    }
}

pub fn leave(mut d: Debugger, way: usize) {
    match way % 3 {
        0 => d.has("detach; status", &["detached", "no processes"]),
        1 => String::new(),
        _ => {
            let own = descendants(d.child.id());
            d.child.kill().unwrap();
            eventually("hpd's processes end", || !own.iter().any(|&pid| crate::session::is_alive(pid)));
            String::new()
        }
    };
}

#[test]
fn a_launchers_pid_means_its_ranks() {
    for mpi in MPIS {
        let program = with_mpi("patient.c", mpi);
        let job = Job::start(&[&format!("mpiexec.{mpi}"), "-n", "3", "sh", "-c", "\"$0\"; exit", &program.path]);
        for way in 0..3 {
            let mut d = job.attach(&program);
            d.tells("echo", "halted in ", &[0, 1, 2]);
            d.gives("print rank - $rank; print $size", "[0:2] 0\n[0:2] 3");
            d.run("break @after; watch total; go");
            leave(d, way);
        }
        job.finishes_with("total=3");
    }
}

#[test]
fn detach_leaves_no_trap_behind_however_busy_the_threads_are() {
    let program = plain("hazards/crowd.c");
    let job = Job::start(&[&program.path, "-2"]);
    let areas = || {
        fs::read_to_string(format!("/proc/{}/maps", job.child.id()))
            .unwrap()
            .lines()
            .filter(|line| line.contains("r-xp 00000000 00:00 0") && !line.contains('['))
            .count()
    };
    for way in 0..12 {
        let mut d = job.attach(&program);
        d.run(
            [
                "break @add -if visits < 0; go",
                "watch visits; go",
                if IS_AARCH64 { "break visit; cont" } else { "catch fpe; break visit; cont" },
                "watch padding; break @add -if visits < 0; go",
            ][way % 4],
        );
        leave(d, way);
        assert_eq!(areas(), 0);
    }
    job.finishes_with("consistent");
}

#[test]
fn threads_are_born_during_an_attach() {
    let program = plain("hazards/births.c");
    let job = Job::start(&[&program.path, "-2"]);
    for way in 0..9 {
        let mut d = job.attach(&program);
        d.has("break born; cont", &["breakpoint 0 in born"]);
        leave(d, way);
    }
    job.finishes_with("births=");
}

#[test]
fn a_refusal_names_its_cause() {
    let program = plain("hazards/births.c");
    let job = Job::start(&[&program.path, "-2"]);
    let (pid, mut first) = (job.child.id().to_string(), Debugger::empty());
    first.refuses(&format!("attach /bin/true {pid}"), "not the executable that you named");
    first.has(&format!("attach \"{}\" {pid}", program.path), &["[0] halted"]);
    first.warns(&format!("attach {pid}"), "already attached");
    first.warns("attach 2147483647", "there is no process");
    first.refuses("run", "not loaded by hpd");
    first.refuses(&format!("attach {}", first.child.id()), "part of this hpd");
    let second = finish(&mut Home::new().hpd(&["attach", "--batch", &pid]), b"");
    assert_eq!(second.status, 1);
    assert_has(&second.err, &["(hpd) is already tracing it"]);
    drop(first);
    job.finishes_with("births=");
}

#[test]
fn a_launched_rank_runs_on_after_detach() {
    let mut d = Debugger::ring().at("@allreduce");
    d.run("break weigh; [1:3] detach; delete -all");
    assert_eq!(d.members("all"), "[0]");
    d.has("cont", &["0| token=30"]);
}

#[test]
fn check_reports_on_a_running_job_and_leaves_it_running() {
    let program = with_mpi("patient.c", "mpich");
    let job = Job::start(&["mpiexec.mpich", "-n", "2", &program.path]);
    let (ended, report) = Home::new().check(&["--pid", &job.child.id().to_string()]);
    assert_eq!((ended.status, &report["verdict"], &report["size"]), (124, &"timeout".into(), &2.into()));
    assert_has(&ended.err, &["left running", "the stacks are all that hpd knows", "#patient.c#main#"]);
    assert!(report.get("unmatched").is_none(), "{report}");
    job.finishes_with("total=");
}

#[test]
fn no_signal_that_the_agent_can_catch_harms_the_job() {
    let program = plain("hazards/crowd.c");
    let job = Job::start(&[&program.path, "-2"]);
    let tracer = || {
        let status = fs::read_to_string(format!("/proc/{}/status", job.pid())).unwrap();
        status.lines().find_map(|line| line.strip_prefix("TracerPid:")?.trim().parse().ok()).unwrap()
    };
    let mut d = job.attach(&program);
    d.run("break visit -count 1000000000; go");
    let others = [Signal::SIGKILL, Signal::SIGSTOP, Signal::SIGSEGV, Signal::SIGBUS];
    let endings = [Signal::SIGQUIT, Signal::SIGHUP, Signal::SIGINT, Signal::SIGTERM];
    Signal::iterator().filter(|it| !others.contains(it) && !endings.contains(it)).for_each(|it| signal(tracer(), it));
    d.has("halt; go", &["halted"]);
    signal(tracer(), Signal::SIGQUIT);
    eventually("the agent lets go", || tracer() == 0);
    drop(d);
    job.finishes_with("consistent");
}
