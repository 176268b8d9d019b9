//! Waits for a launcher's ranks, and says why if they do not come.

use std::time::{Duration, Instant};

use super::Launch;
use crate::protocol::LaunchId;
use crate::rm_client::Launcher;
use crate::session::cluster::host_list;
use crate::session::{Error, Result, Session, SessionEvent};

/// How long a launcher may go without starting a rank, unless it is one that waits in a queue.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a process without a rank must stay the only one, to count as a job of size 1.
const TWIN_WAIT: Duration = Duration::from_millis(500);
/// After this long without a rank, see whether the launcher is asking something at the terminal.
const PROMPT_WAIT: Duration = Duration::from_secs(1);
/// After this long in a queue, the user hears what the launcher says about that.
const QUEUE_SILENCE: Duration = Duration::from_secs(2);

impl Launch {
    fn waits_in_queue(&self) -> bool {
        self.name.ends_with("srun") || self.name.ends_with("flux")
    }

    fn has_all_ranks(&self) -> bool {
        !self.expected.is_empty() && self.arrived.len() as u64 == self.expected.len()
    }

    /// What the launcher has failed to start.
    fn shortfall(&self) -> String {
        match self.arrived.len() {
            0 => "any rank".to_owned(),
            count => format!("more than {count} of {} ranks", self.expected.len()),
        }
    }
}

impl Session {
    /// Waits until every rank has come, and if they are released has started. A launch that fails is cleared away.
    pub(super) fn await_launch(&mut self, id: LaunchId) -> Result<()> {
        let (mut progress, mut since) = ((0, 0), Instant::now());
        loop {
            let launch = &self.launches.all[&id];
            let latest = (launch.arrived.len(), launch.started.len());
            if latest != progress {
                (progress, since) = (latest, Instant::now());
            }
            match self.is_launched(id, since.elapsed()) {
                Ok(true) => break,
                Ok(false) => {}
                Err(error) => return Err(self.clear_away(id, error)),
            }
            if self.launches.all[&id].waits_in_queue() && since.elapsed() > QUEUE_SILENCE {
                self.show_kept_lines(id);
            }
            self.pump(Duration::from_millis(100));
        }
        self.show_kept_lines(id);
        self.stop_listening_if_unused();
        self.cluster.given_up.clear();
        Ok(())
    }

    /// `idle` is the time since a rank last came or started. An error means that waiting is of no use.
    fn is_launched(&mut self, id: LaunchId, idle: Duration) -> Result<bool> {
        let launch = &self.launches.all[&id];
        if let Some(failure) = launch.failure.clone().or_else(|| self.cluster.refusal.take()) {
            return Err(failure.into());
        }
        if launch.may_have_twins && launch.start.is_none() && idle < TWIN_WAIT {
            return Ok(false);
        }
        if launch.has_all_ranks() && (launch.start.is_none() || launch.started == launch.expected) {
            return Ok(true);
        }
        if self.doorbell.is_interrupted() {
            return Err(Error::Interrupted);
        }
        self.obstacle(id, idle).map_or(Ok(false), |obstacle| Err(obstacle.into()))
    }

    /// Why the ranks that are still awaited will not come.
    fn obstacle(&self, id: LaunchId, idle: Duration) -> Option<String> {
        let launch = &self.launches.all[&id];
        let (name, shortfall) = (&launch.name, launch.shortfall());
        let stillborn = launch.exited.difference(&launch.started);
        if !stillborn.is_empty() {
            return Some(format!("{stillborn} ended before it could run its program"));
        }
        let lacks_ranks = launch.expected.is_empty() || (launch.arrived.len() as u64) < launch.expected.len();
        if lacks_ranks && let Some(ending) = &launch.ending {
            return Some(format!("{name} ended ({ending}) without starting {shortfall}; try its command without hpd"));
        }
        if idle > PROMPT_WAIT && launch.launcher.as_ref().is_some_and(Launcher::waits_for_terminal) {
            return Some(format!(
                "{name} wants to ask something at the terminal, which it cannot under hpd; \
                 for ssh, use a key or an agent"
            ));
        }
        let usual = if launch.waits_in_queue() { Duration::MAX } else { LAUNCH_TIMEOUT };
        let patience = self.options.launch_timeout.unwrap_or(usual);
        (idle > patience).then(|| match self.cluster.lost_hosts(id).as_slice() {
            [] => format!(
                "{name} has not started {shortfall} in {} s; \
                 try its command without hpd, or allow more with --launch-timeout",
                patience.as_secs_f64()
            ),
            lost => format!("there has been no answer from {} since the job began to start", host_list(lost)),
        })
    }

    /// Retires a launch that has failed, and adds to the error what the launcher said meanwhile.
    fn clear_away(&mut self, id: LaunchId, error: Error) -> Error {
        let said = self.take_kept_lines(id);
        self.uninterrupted(|session| session.retire(id));
        let Error::Failed(message) = error else { return error };
        let worded = said.iter().filter(|line| line.chars().any(|c| c != '-'));
        worded.fold(message, |all, line| format!("{all}\n  {line}")).into()
    }

    fn take_kept_lines(&mut self, id: LaunchId) -> Vec<String> {
        self.launches.all.get_mut(&id).and_then(|launch| launch.kept_lines.take()).unwrap_or_default()
    }

    fn show_kept_lines(&mut self, id: LaunchId) {
        for line in self.take_kept_lines(id) {
            self.announce(SessionEvent::Launcher(line));
        }
    }
}
