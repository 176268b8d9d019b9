//! Starts, reaps and ends a job's processes, and does what the task manager's callers ask meanwhile.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::time::{Duration, Instant};

use super::phase_error::PhaseError;
use super::tm_server::Caller;
use super::{Mom, MomEvent};
use crate::batch::monitor;
use crate::os;
use crate::pbs::tm::{self, END, NOT_FOUND, NOT_IMPLEMENTED, STREAMS_VARIABLE, SYSTEM_ERROR, WHOLE_JOB};
use crate::rm_client::process_tree;
use crate::target::live::Exit;
use crate::target::{Pid, procfs};

pub(super) const SCRIPT_TASK: u32 = 1;
/// Between TERM and KILL. It is enough for `hpd check` to write its report.
const KILL_DELAY: Duration = Duration::from_secs(5);
/// Torque's status for a task whose program could not be run.
const NOT_RUN: i32 = 254;

struct Task {
    slot: u32,
    /// Its process, or else its status.
    state: Result<Pid, i32>,
    waiters: Vec<Caller>,
}

#[derive(Default)]
pub(super) struct Tasks {
    all: BTreeMap<u32, Task>,
    by_pid: HashMap<Pid, u32>,
    /// The process that the MOM itself waits for, and its status.
    awaited: (Pid, Option<i32>),
}

impl Tasks {
    pub fn register(&mut self, number: u32, slot: u32, state: Result<Pid, i32>) {
        self.by_pid.extend(state.map(|pid| (pid, number)));
        self.all.insert(number, Task { slot, state, waiters: Vec::new() });
    }

    fn reap(&mut self) {
        while let Some((pid, exit)) = process_tree::reap_any() {
            let status = match exit {
                Exit::Status(status) => status,
                Exit::Killed(signal) => 256 + signal.0,
            };
            if self.awaited.0 == pid {
                self.awaited = (Pid(0), Some(status));
            }
            if let Some(task) = self.by_pid.remove(&pid).and_then(|number| self.all.get_mut(&number)) {
                task.state = Err(status);
                task.waiters.drain(..).for_each(|caller| caller.succeed(|reply| reply.integer(status)));
            }
        }
    }
}

/// A server that a command in this job started again has become our child, but is not the job's; nor are its MOMs.
fn spared() -> Vec<Pid> {
    let is_pbs =
        |pid: &Pid| std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.starts_with(b"hpd\0as-pbs-"));
    procfs::descendants(Pid::own()).into_iter().filter(is_pbs).collect()
}

fn job_processes() -> Vec<Pid> {
    let others = process_tree::with_descendants(&spared());
    procfs::descendants(Pid::own()).into_iter().filter(|pid| !others.contains(pid)).collect()
}

impl Mom {
    pub(super) fn start(&mut self, command: &mut Command) -> Result<Pid, PhaseError> {
        // A qdel that has come must not be overtaken.
        while self.attend(Duration::ZERO) {}
        if self.is_ending {
            return Err(PhaseError::DeletedEarly);
        }
        let child = command
            .spawn()
            .map_err(|error| PhaseError::CannotRun { program: command.get_program().into(), cause: error })?;
        Ok(Pid::of(&child))
    }

    /// Returns its status: as an error if the whole job had to be ended, at the limit or on request.
    pub(super) fn await_end(&mut self, pid: Pid, limit: Option<Duration>) -> Result<i32, i32> {
        let started = Instant::now();
        self.tasks.awaited = (pid, None);
        loop {
            if let Some(status) = self.tasks.awaited.1 {
                return Ok(status);
            }
            let left = limit.map_or(Some(Duration::from_secs(3600)), |limit| limit.checked_sub(started.elapsed()));
            let Some(left) = left.filter(|_| !self.is_ending) else { break };
            self.attend(left);
        }
        self.end_processes();
        Err(self.tasks.awaited.1.unwrap_or(256 + libc::SIGKILL))
    }

    /// TERM, and KILL for those that outlast the delay.
    pub(super) fn end_processes(&mut self) {
        let (doomed, started) = (job_processes(), Instant::now());
        [libc::SIGTERM, libc::SIGCONT].into_iter().for_each(|signal| process_tree::signal_all(&doomed, signal));
        while !job_processes().is_empty() && started.elapsed() < 2 * KILL_DELAY {
            if started.elapsed() > KILL_DELAY {
                process_tree::signal_all(&job_processes(), libc::SIGKILL);
            }
            self.attend(Duration::from_millis(20));
            self.tasks.reap();
        }
    }

    /// Returns whether anything came within `patience`.
    fn attend(&mut self, patience: Duration) -> bool {
        match self.events.recv_timeout(patience) {
            Ok(MomEvent::ChildEnded) => self.tasks.reap(),
            Ok(MomEvent::EndJob) => self.is_ending = true,
            Ok(MomEvent::Request(caller, command)) => {
                self.answer(&caller, command).unwrap_or_else(|error| caller.fail(error))
            }
            Err(_) => return false,
        }
        true
    }

    fn answer(&mut self, caller: &Caller, command: tm::Command) -> Result<(), u16> {
        let size = self.context.layout.size();
        let on_node = |slot: u32| if slot < size { Ok(slot) } else { Err(NOT_FOUND) };
        match command {
            tm::Command::Init => caller.succeed(|reply| {
                let nodes = reply.list(&Vec::from_iter(0..size), |reply, &node| reply.integer(node));
                nodes.text(&self.job.id).integer(-1).integer(0)
            }),
            tm::Command::Tasks(node) => {
                on_node(node)?;
                let own = self.tasks.all.iter().filter(|(_, task)| task.slot == node && task.state.is_ok());
                caller.succeed(|reply| own.fold(reply, |reply, (&task, _)| reply.integer(task)).integer(0));
            }
            tm::Command::Spawn { node, words, variables } => {
                let (slot, task) =
                    (on_node(node)?, self.tasks.all.last_key_value().map_or(SCRIPT_TASK, |last| *last.0) + 1);
                let (program, arguments) = words.split_first().filter(|_| !self.is_ending).ok_or(SYSTEM_ERROR)?;
                let started = self.spawn(OsStr::from_bytes(program), arguments, &variables, slot, task);
                let complain =
                    |error: &_| self.context.complain(&format!("PBS: {}: {error}", String::from_utf8_lossy(program)));
                self.tasks.register(task, slot, started.inspect_err(complain).map_err(|_| NOT_RUN));
                caller.succeed(|reply| reply.integer(task));
            }
            tm::Command::Signal { task, signal, .. } => {
                match (task, signal) {
                    (WHOLE_JOB, END) => self.is_ending = true,
                    (WHOLE_JOB, _) => process_tree::signal_all(&job_processes(), signal),
                    _ => {
                        let running = Vec::from_iter(self.tasks.all.get(&task).ok_or(NOT_FOUND)?.state);
                        process_tree::signal_all(&process_tree::with_descendants(&running), signal);
                    }
                }
                caller.succeed(|reply| reply);
            }
            tm::Command::Obit { task, .. } => match self.tasks.all.get_mut(&task).ok_or(NOT_FOUND)? {
                Task { state: Err(status), .. } => caller.succeed(|reply| reply.integer(*status)),
                Task { waiters, .. } => waiters.push(caller.clone()),
            },
            tm::Command::Resources(slot) => {
                let node = &self.context.layout.nodes[self.context.layout.node_of(on_node(slot)?)];
                let system = monitor::system_of(node.name.as_deref().unwrap_or_default());
                caller.succeed(|reply| reply.text(format!("{system}:ncpus={}", node.slots)));
            }
            tm::Command::Unknown(_) => return Err(NOT_IMPLEMENTED),
        }
        Ok(())
    }

    fn spawn(
        &self,
        program: &OsStr,
        arguments: &[Vec<u8>],
        variables: &[Vec<u8>],
        slot: u32,
        task: u32,
    ) -> io::Result<Pid> {
        let mut command = self.context.command(program, slot, task)?;
        command.args(arguments.iter().map(|word| OsStr::from_bytes(word)));
        for variable in variables {
            let mut parts = variable.splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
            let (Some(name), Some(value)) = (parts.next(), parts.next()) else { continue };
            if name == STREAMS_VARIABLE {
                let link = os::connect(&value.to_string_lossy())?;
                link.set_read_timeout(Some(super::PATIENCE))?;
                let [_, output, error] = os::receive_streams(&link)?;
                command.stdout(output).stderr(error);
            } else if !["PBS_VNODENUM", "PBS_NODENUM", "PBS_TASKNUM"].iter().any(|own| name == *own) {
                command.env(name, value);
            }
        }
        Ok(Pid::of(&command.spawn()?))
    }
}
