//! A running launcher, ours or the site's, as the session sees it.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use crossbeam::channel::{Receiver, bounded};
use serde::{Deserialize, Serialize};

use super::guard;
use super::mom::Plan;
use super::process_tree::{signal_all, with_descendants};
use super::report::LauncherReport;
use crate::os::{self, OrLog};
use crate::protocol;
use crate::target::live::Exit;
use crate::target::{Pid, procfs};

const MAX_LINE: u64 = 1 << 16;
const KILL_DELAY: &str = "OMPI_MCA_odls_base_sigkill_timeout";

/// Dropping it ends whatever is left of its job.
pub struct Launcher {
    pid: Pid,
    /// To the embedded launcher, or to the guard of an outside one. Either ends the job when it closes.
    link: UnixStream,
    is_embedded: bool,
    /// Disconnects once the process has been waited for.
    ended: Receiver<()>,
}

/// What to start.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Embedded(Box<Plan>),
    /// With the stubs in it.
    Outside(Vec<OsString>),
}

/// What a launcher gets besides what it inherits.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Setting {
    pub directory: Option<PathBuf>,
    pub variables: Vec<(OsString, OsString)>,
}

impl Setting {
    fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        self.directory.iter().for_each(|directory| _ = command.current_dir(directory));
        command.envs(self.variables.iter().cloned()).process_group(0)
    }
}

impl Launcher {
    pub fn start(
        order: &Order,
        setting: &Setting,
        deliver: impl Fn(LauncherReport) + Clone + Send + 'static,
    ) -> io::Result<Self> {
        match order {
            Order::Embedded(plan) => Self::embedded(plan, setting, deliver),
            Order::Outside(words) => Self::outside(words, setting, deliver),
        }
    }

    fn embedded(
        plan: &Plan,
        setting: &Setting,
        deliver: impl Fn(LauncherReport) + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let (mut child, link) = os::helper_with("as-mom", |command| setting.apply(command))?;
        protocol::send(&link, plan)?;
        let (reports, (done, all_read)) = (deliver.clone(), bounded(0));
        protocol::forward(link.try_clone()?, move |report: Option<LauncherReport>| {
            let _keep = &done;
            report.into_iter().for_each(&reports);
        })?;
        let pid = Pid::of(&child);
        tracing::debug!(%pid, programs = ?plan.programs, ranks = %plan.ranks, "started the embedded launcher");
        let ended = watch(move || child.wait(), all_read, deliver)?;
        Ok(Self { pid, link, is_embedded: true, ended })
    }

    fn outside(
        words: &[OsString],
        setting: &Setting,
        deliver: impl Fn(LauncherReport) + Clone + Send + 'static,
    ) -> io::Result<Self> {
        let (output, writer) = io::pipe()?;
        let errors = writer.try_clone()?;
        // Open MPI otherwise sleeps for seconds between the signals with which it ends a job.
        // But at a batch job's time limit, that is when hpd has its last look.
        let is_hurried = [KILL_DELAY, "PBS_JOBID", "SLURM_JOB_ID"].iter().all(|name| std::env::var_os(name).is_none());
        let (mut guard, link) = os::helper_with("as-guard", |command| {
            setting.apply(command.envs(is_hurried.then_some((KILL_DELAY, "0"))).stdout(writer).stderr(errors))
        })?;
        std::thread::Builder::new().spawn(move || guard.wait())?;
        protocol::send(&link, &words)?;
        let pid = protocol::receive::<guard::Started>(&link)?.map_err(io::Error::from_raw_os_error)?;
        tracing::debug!(%pid, ?words, "started the launcher");
        let (reports, (done, all_read)) = (deliver.clone(), bounded(0));
        std::thread::Builder::new().spawn(move || {
            let (_keep, mut output, mut line) = (done, BufReader::new(output), Vec::new());
            while (&mut output).take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
                reports(LauncherReport::Line(
                    String::from_utf8_lossy(std::mem::take(&mut line).trim_ascii_end()).into_owned(),
                ));
            }
        })?;
        let from_guard = link.try_clone()?;
        let status = |exit| match exit {
            Exit::Status(status) => ExitStatus::from_raw(status << 8),
            Exit::Killed(signal) => ExitStatus::from_raw(signal.0),
        };
        let ended = watch(move || guard::await_exit(&from_guard).map(status), all_read, deliver)?;
        Ok(Self { pid, link, is_embedded: false, ended })
    }

    fn has_ended(&self) -> bool {
        self.ended.try_recv().is_err_and(|error| error.is_disconnected())
    }

    pub fn await_end(&self, patience: Duration) {
        // Nothing is ever sent: the channel closes, or the time runs out.
        _ = self.ended.recv_timeout(patience);
    }

    /// Reading the terminal from the background stops a whole process group.
    pub fn waits_for_terminal(&self) -> bool {
        !self.has_ended() && procfs::status(self.pid, "State").is_some_and(|state| state == "T")
    }

    /// Asks it to end, and to clean up as it does so.
    pub fn terminate(&self) {
        if self.is_embedded {
            self.link.shutdown(Shutdown::Write).or_log("close the link to the embedded launcher");
        } else if !self.has_ended() {
            [libc::SIGTERM, libc::SIGCONT].into_iter().for_each(|signal| signal_all(&[self.pid], signal));
        }
    }

    pub fn kill(&self) {
        if !self.has_ended() {
            signal_all(&with_descendants(&[self.pid]), libc::SIGKILL);
        }
    }
}

/// Reports the end that `wait` waits for. The channel that it returns disconnects then.
fn watch(
    wait: impl FnOnce() -> io::Result<ExitStatus> + Send + 'static,
    all_read: Receiver<()>,
    deliver: impl Fn(LauncherReport) + Send + 'static,
) -> io::Result<Receiver<()>> {
    let (done, ended) = bounded(0);
    std::thread::Builder::new().spawn(move || {
        let how = wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        tracing::debug!(how, "a launcher is over");
        drop(done);
        // Its last words should come first, but a child that it left may hold the pipe for ever.
        _ = all_read.recv_timeout(Duration::from_millis(200));
        deliver(LauncherReport::Ended(how));
    })?;
    Ok(ended)
}
