//! A site's batch queue, driven through its own commands: qsub, qstat and qdel, or sbatch, squeue and scancel.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::process_tree;
use crate::os::OrLog;
use crate::target::Pid;

const PATIENCE: Duration = Duration::from_secs(120);
/// qstat's statuses for a job that it no longer knows, in Torque and in OpenPBS.
const FORGOTTEN: [i32; 2] = [153, 35];

/// The user's command that submits a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Queue(Vec<String>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum QueueState {
    /// In words that follow "is".
    Waiting(String),
    Running,
    Over,
}

#[derive(Debug, thiserror::Error)]
pub enum QueueError {
    #[error("expected a qsub or sbatch command, with its quotes closed")]
    NotACommand,
    #[error("{0} cannot be used: hpd writes the script, and needs the job's id at once")]
    UnusableOption(String),
    #[error("{} is not on PATH; `hpd pbs links DIR` makes the commands of hpd's own PBS", .0.display())]
    NotOnPath(PathBuf),
    #[error("cannot run {}: {cause}", program.display())]
    CannotRun { program: PathBuf, cause: std::io::Error },
    #[error("{} has not answered in {} s", .0.display(), PATIENCE.as_secs())]
    NoAnswer(PathBuf),
    #[error("{program} has not given one job id, so delete any job that it has made: {said}")]
    NoJobId { program: String, said: String },
    #[error("{program} has not taken the job ({status}): {said}")]
    Refused { program: String, status: ExitStatus, said: String },
    #[error("{0}")]
    NotDeleted(String),
}

fn run(program: &Path, arguments: &[impl AsRef<std::ffi::OsStr>], input: &str) -> Result<Output, QueueError> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let failed = |error: std::io::Error| QueueError::CannotRun { program: program.into(), cause: error };
    let mut child = command.spawn().map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => QueueError::NotOnPath(program.into()),
        _ => failed(error),
    })?;
    child
        .stdin
        .take()
        .into_iter()
        .for_each(|mut stdin| _ = stdin.write_all(input.as_bytes()).or_log("write to a batch command"));
    let (pid, (done, ended)) = (Pid::of(&child), crossbeam::channel::bounded(1));
    std::thread::Builder::new().spawn(move || done.send(child.wait_with_output())).map_err(failed)?;
    let output = ended.recv_timeout(PATIENCE).map_err(|_| {
        process_tree::signal_all(&process_tree::with_descendants(&[pid]), libc::SIGKILL);
        QueueError::NoAnswer(program.into())
    });
    output?.map_err(failed)
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

/// Only a line that is nothing else counts, since a site's wrapper may print other numbers, and the job will be deleted.
fn job_ids(said: &str) -> Vec<&str> {
    let is_id = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let lines = said.lines().map(str::trim);
    let words = lines.filter_map(|line| {
        line.strip_prefix("Submitted batch job ").map_or(line.split(';').next(), |rest| rest.split(' ').next())
    });
    words.filter(is_id).collect()
}

impl std::str::FromStr for Queue {
    type Err = QueueError;

    fn from_str(line: &str) -> Result<Self, QueueError> {
        let words = shell_words::split(line).ok().filter(|words| !words.is_empty());
        let queue = Self(words.ok_or(QueueError::NotACommand)?);
        match queue.0.iter().find(|word| ["-I", "-z", "--wait", "--wrap"].contains(&word.as_str())) {
            Some(option) => Err(QueueError::UnusableOption(option.clone())),
            None => Ok(queue),
        }
    }
}

impl std::fmt::Display for Queue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&shell_words::join(&self.0))
    }
}

impl Queue {
    fn is_slurm(&self) -> bool {
        self.0.iter().any(|word| Path::new(word).ends_with("sbatch"))
    }

    /// Beside the command that submits, if that was named by a path.
    fn sibling(&self, name: &str) -> PathBuf {
        Some(Path::new(&self.0[0]).with_file_name(name))
            .filter(|path| self.0[0].contains('/') && path.exists())
            .unwrap_or(name.into())
    }

    /// Returns the job's id, and the command's warnings. The user's own options override the script's directives.
    pub fn submit(&self, commands: &str, errors: Option<&Path>) -> Result<(String, String), QueueError> {
        // Not by a directive, since Slurm fails a job whose node cannot write that file.
        let errors = errors
            .and_then(Path::to_str)
            .map(|path| format!("command exec 2>{}\n", shell_words::quote(path)))
            .unwrap_or_default();
        let (prefix, name) = if self.is_slurm() { ("#SBATCH", "-J") } else { ("#PBS", "-N") };
        let script =
            format!("#!/bin/sh\n{prefix} {name} hpd\n{prefix} -o /dev/null\n{prefix} -e /dev/null\n{errors}{commands}");
        let output = run(self.0[0].as_ref(), &self.0[1..], &script)?;
        let (said, warnings) = (text(&output.stdout), text(&output.stderr));
        match job_ids(&said)[..] {
            [id] if output.status.success() => Ok((id.to_owned(), warnings)),
            _ if output.status.success() => Err(QueueError::NoJobId { program: self.0[0].clone(), said }),
            _ => Err(QueueError::Refused {
                program: self.0[0].clone(),
                status: output.status,
                said: (warnings + "\n" + &said).trim().to_owned(),
            }),
        }
    }

    /// `None` if the batch system does not say.
    pub fn queue_state(&self, id: &str) -> Option<QueueState> {
        if self.is_slurm() {
            let output = run(&self.sibling("squeue"), &["--noheader", "--jobs", id, "--format=%T %r"], "").ok()?;
            return match text(&output.stdout).split_once(' ') {
                Some(("PENDING", "None")) => Some(QueueState::Waiting("queued".to_owned())),
                Some(("PENDING", reason)) => Some(QueueState::Waiting(format!("queued ({reason})"))),
                Some(("SUSPENDED", _)) => Some(QueueState::Waiting("suspended".to_owned())),
                Some(_) => Some(QueueState::Running),
                None => (output.status.success() || text(&output.stderr).contains("Invalid job id"))
                    .then_some(QueueState::Over),
            };
        }
        let output = run(&self.sibling("qstat"), &["-f", id], "").ok()?;
        let waiting = |state: &str| Some(QueueState::Waiting(state.to_owned()));
        match text(&output.stdout).lines().find_map(|line| line.trim().strip_prefix("job_state = ")) {
            Some("R" | "E" | "B") => Some(QueueState::Running),
            Some("C" | "F" | "X") => Some(QueueState::Over),
            Some("H") => waiting("held"),
            Some("S" | "U") => waiting("suspended"),
            Some(_) => waiting("queued"),
            None => FORGOTTEN.contains(&output.status.code()?).then_some(QueueState::Over),
        }
    }

    pub fn delete(&self, id: &str) -> Result<(), QueueError> {
        let output = run(&self.sibling(if self.is_slurm() { "scancel" } else { "qdel" }), &[id], "")?;
        if output.status.success() || self.queue_state(id) == Some(QueueState::Over) {
            Ok(())
        } else {
            Err(QueueError::NotDeleted(text(&output.stderr)))
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn other_numbers_are_not_taken_for_the_job() {
        assert_eq!(super::job_ids("77.srv\nYour project has 21 hours left\n3 jobs wait"), ["77.srv"]);
        assert_eq!(super::job_ids("Submitted batch job 12 on cluster c\n13;c"), ["12", "13"]);
    }
}
