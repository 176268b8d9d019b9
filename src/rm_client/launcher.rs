//! A running launcher, ours or the site's, as the session sees it.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use crossbeam::channel::{Receiver, bounded};
use serde::{Deserialize, Serialize};

use super::guard::{self, Guard};
use super::mom::Plan;
use super::process_tree::{signal_all, with_descendants};
use super::report::LauncherReport;
use super::setting::Setting;
use crate::os::{self, OrLog};
use crate::protocol;
use crate::target::live::Exit;
use crate::target::{Pid, procfs};

const MAX_LINE: u64 = 1 << 16;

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

impl Launcher {
    /// An outside launcher runs under `guard`, or else under a new one.
    pub fn start(
        order: &Order,
        setting: &Setting,
        guard: Option<Guard>,
        deliver: impl Fn(LauncherReport) + Clone + Send + 'static,
    ) -> io::Result<Self> {
        match order {
            Order::Embedded(plan) => Self::embedded(plan, setting, deliver),
            Order::Outside(words) => Self::outside(words, setting, guard.map_or_else(Guard::start, Ok)?, deliver),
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
        Guard { link, output }: Guard,
        deliver: impl Fn(LauncherReport) + Clone + Send + 'static,
    ) -> io::Result<Self> {
        protocol::send(&link, &(words, setting))?;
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
