//! The course of a job, from staging in to staging out.

use std::ffi::OsStr;
use std::io::{self, BufRead, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use super::Mom;
use super::phase_error::PhaseError;
use super::tasks::SCRIPT_TASK;
use crate::batch::job::{NOT_STARTED, OVER_WALLTIME, RETRY};
use crate::pbs::{EXECUTION_QUEUE, parse_staging};

/// For a prologue or an epilogue.
const HOOK_PATIENCE: Duration = Duration::from_secs(300);

/// A job's exit status, and why it has that.
type Failure = (i32, PhaseError);

fn listed<'a>(resources: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    resources.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(",")
}

/// The words of its `#!` line. Running those ourselves needs no right to execute anything in the spool.
fn interpreter(script: &Path) -> io::Result<Vec<PathBuf>> {
    let mut line = Vec::new();
    io::BufReader::new(std::fs::File::open(script)?).take(4096).read_until(b'\n', &mut line)?;
    let words = line.strip_prefix(b"#!").unwrap_or_default().trim_ascii().splitn(2, u8::is_ascii_whitespace);
    Ok(words.filter(|word| !word.is_empty()).map(|word| OsStr::from_bytes(word.trim_ascii()).into()).collect())
}

impl Mom {
    /// Returns the exit status.
    pub(super) fn run_job(&mut self) -> i32 {
        let started = Instant::now();
        self.comment = self.context.diversion.clone();
        let prepared =
            self.stage("stagein").map_err(|why| (NOT_STARTED, why)).and_then(|()| self.run_hooks("prologue", &[]));
        let outcome = prepared.map(|()| self.run_script().unwrap_or_else(|failure| self.note(failure)));
        self.end_processes();
        let status = match outcome {
            Ok(status) => status,
            Err(failure) => return self.note(failure),
        };
        self.is_ending = false;
        let used = listed(super::usage(started).attributes().group("resources_used"));
        let epilogue = self.run_hooks("epilogue", &[used, status.to_string()]).map_err(|(_, why)| why);
        self.is_ending = false;
        [epilogue, self.stage("stageout")]
            .into_iter()
            .filter_map(Result::err)
            .for_each(|why| _ = self.note((status, why)));
        self.end_processes();
        status
    }

    fn note(&mut self, (status, why): Failure) -> i32 {
        self.context.complain(&format!("=>> PBS: {why}"));
        self.comment = Some(why.to_string());
        status
    }

    fn script_command(&self) -> io::Result<Command> {
        let shell = self.job.attributes.get("Shell_Path_List").and_then(|list| list.split([',', '@']).next());
        let own_shell = self.job.variable("PBS_O_SHELL").filter(|shell| Path::new(shell).is_file());
        let shell = shell.or(own_shell.as_deref()).unwrap_or("/bin/sh");
        if self.context.submitter.is_some() {
            let mut command = self.context.command(shell, 0, SCRIPT_TASK)?;
            // SAFETY: the closure only makes a system call. It fails if the input is no terminal, which does no harm.
            unsafe { command.stdin(self.context.input()?).pre_exec(|| Ok(_ = libc::ioctl(0, libc::TIOCSCTTY, 0))) };
            return Ok(command);
        }
        let script = self.spool.script(self.job.number);
        let words = Some(interpreter(&script)?).filter(|words| !words.is_empty()).unwrap_or_else(|| vec![shell.into()]);
        let mut command = self.context.command(&words[0], 0, SCRIPT_TASK)?;
        command
            .args(&words[1..])
            .arg(script)
            .args(shell_words::split(self.job.attributes.text("job_arguments")).unwrap_or_default());
        Ok(command)
    }

    fn run_script(&mut self) -> Result<i32, Failure> {
        let mut command = self.script_command().map_err(|error| (NOT_STARTED, PhaseError::UnreadableScript(error)))?;
        let (started, limit) = (Instant::now(), self.job.walltime());
        let pid = self.start(&mut command).map_err(|why| (NOT_STARTED, why))?;
        self.tasks.register(SCRIPT_TASK, 0, Ok(pid));
        match (self.await_end(pid, limit.map(Duration::from_secs)), limit) {
            (Ok(status), _) => Ok(status),
            (Err(_), Some(limit)) if !self.is_ending => {
                Err((OVER_WALLTIME, PhaseError::OverWalltime { used: started.elapsed().as_secs(), limit }))
            }
            (Err(status), _) => Ok(status),
        }
    }

    /// `results` are what an epilogue is told besides: the resources used, and the exit status.
    fn run_hooks(&mut self, name: &str, results: &[String]) -> Result<(), Failure> {
        let (job, asked) = (&self.job, listed(self.job.attributes.group("Resource_List")));
        let (group, account, session) =
            (job.attributes.text("egroup"), job.attributes.text("Account_Name"), std::process::id().to_string());
        let rest: &[&str] = match results {
            [used, status] => &[&session, &asked, used, EXECUTION_QUEUE, account, status],
            _ => &[&asked, EXECUTION_QUEUE, account],
        };
        let arguments: Vec<String> =
            [&[&job.id, job.user(), group, job.name()], rest].concat().into_iter().map(Into::into).collect();
        let mut first_slot = 0;
        for (index, node) in self.context.layout.nodes.clone().iter().enumerate() {
            let path = self.spool.0.mom().join(if index == 0 { name.to_owned() } else { format!("{name}.parallel") });
            if let Ok(about) = path.metadata() {
                if about.mode() & 0o022 != 0 || ![0, nix::unistd::geteuid().as_raw()].contains(&about.uid()) {
                    return Err((NOT_STARTED, PhaseError::UnsafeHook(path)));
                }
                match self
                    .run_helper(&path, &arguments, first_slot, Some(HOOK_PATIENCE))
                    .map_err(|why| (NOT_STARTED, why))?
                {
                    0 => {}
                    status => {
                        return Err((
                            if status == 1 { NOT_STARTED } else { RETRY },
                            PhaseError::HookFailed { path, status },
                        ));
                    }
                }
            }
            first_slot += node.slots;
        }
        Ok(())
    }

    fn run_helper(
        &mut self,
        program: &Path,
        arguments: &[impl AsRef<OsStr>],
        slot: u32,
        limit: Option<Duration>,
    ) -> Result<i32, PhaseError> {
        let mut command = self.context.command(program, slot, SCRIPT_TASK)?;
        let pid = self.start(command.args(arguments))?;
        self.await_end(pid, limit).map_err(|_| match self.is_ending {
            true => PhaseError::DeletedDuring(program.into()),
            false => PhaseError::TooSlow { program: program.into(), seconds: HOOK_PATIENCE.as_secs() },
        })
    }

    /// Copies, and removes nothing. A file that fails does not keep the others from being copied.
    fn stage(&mut self, attribute: &str) -> Result<(), PhaseError> {
        let (list, mut outcome) = (self.job.attributes.text(attribute).to_owned(), Ok(()));
        for (own, stored) in parse_staging(&list)? {
            let (from, to) = if attribute == "stagein" { (stored, own) } else { (own, stored) };
            let (from, to) = (self.context.directory.join(from), self.context.directory.join(to));
            let matches: Vec<PathBuf> = glob::glob(&from.to_string_lossy()).into_iter().flatten().flatten().collect();
            let mut words = if from.exists() || matches.is_empty() { vec![from.clone()] } else { matches };
            if from.canonicalize().is_ok_and(|from| to.canonicalize().is_ok_and(|to| from == to)) {
                continue;
            }
            // Or a directory that is staged in again would land inside its old copy.
            words.splice(..0, [if attribute == "stagein" && from.is_dir() { "-pRT" } else { "-pR" }.into()]);
            words.push(to.clone());
            if self.run_helper("cp".as_ref(), &words, 0, None)? != 0 {
                outcome = Err(PhaseError::Staging { attribute: attribute.to_owned(), from, to });
            }
        }
        outcome
    }
}
