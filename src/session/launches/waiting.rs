//! Waits for a launcher's ranks, and says why if they do not come.

use std::time::{Duration, Instant};

use super::Launch;
use crate::protocol::{LaunchId, asks};
use crate::rm_client::Launcher;
use crate::session::cluster::host_list;
use crate::session::operation::Operation;
use crate::session::{Error, Result, Session, SessionEvent};

/// How long a launcher may go without starting a rank, unless it is one that waits in a queue.
const LAUNCH_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a process without a rank must stay the only one, to count as a job of size 1.
const TWIN_WAIT: Duration = Duration::from_millis(500);
/// After this long without a rank, see whether the launcher is asking something at the terminal.
const PROMPT_WAIT: Duration = Duration::from_secs(1);
/// After this long in a queue, the user hears what the launcher says about that.
const QUEUE_SILENCE: Duration = Duration::from_secs(2);
/// How often those limits are checked while no message comes.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

impl Launch {
    fn waits_in_queue(&self) -> bool {
        self.name.ends_with("srun") || self.name.ends_with("flux")
    }

    fn has_all_ranks(&self) -> bool {
        !self.expected.is_empty() && self.arrived.len() as u64 == self.expected.len()
    }

    /// Word of the launcher's end can overtake the agents' word of its last ranks.
    fn may_have_unheard_ranks(&self) -> bool {
        self.ending.is_some() && !self.has_all_ranks() && !self.has_heard_agents_out
    }

    /// What the launcher has failed to start.
    fn shortfall(&self) -> String {
        match self.arrived.len() {
            0 => "any rank".to_owned(),
            count => format!("more than {count} of {} ranks", self.expected.len()),
        }
    }
}

impl Operation {
    /// Waits until every rank has come, and if they are released has started. A launch that fails is retired.
    pub(super) async fn await_launch(&self, id: LaunchId) -> Result<()> {
        let (mut progress, mut since) = ((0, 0), Instant::now());
        let mut check = |session: &mut Session| {
            let launch = &session.launches.all[&id];
            if launch.may_have_unheard_ranks() {
                return Some(Ok(false));
            }
            let latest = (launch.arrived.len(), launch.started.len());
            if latest != progress {
                (progress, since) = (latest, Instant::now());
            }
            let is_launched = session.is_launched(id, since.elapsed());
            if is_launched == Ok(false) && session.launches.all[&id].waits_in_queue() && since.elapsed() > QUEUE_SILENCE
            {
                session.show_kept_lines(id);
            }
            (is_launched != Ok(false)).then_some(is_launched)
        };
        loop {
            match self.wait_for(CHECK_INTERVAL, &mut check).await.and_then(Option::transpose) {
                Ok(None) => {}
                Ok(Some(true)) => break,
                Ok(Some(false)) => {
                    if let Err(error) = self.ask(asks::CatchUp).await {
                        return Err(self.retire_failed(id, error).await);
                    }
                    self.session().launches.all.entry(id).and_modify(|launch| launch.has_heard_agents_out = true);
                }
                Err(error) => return Err(self.retire_failed(id, error).await),
            }
        }
        let mut session = self.session();
        session.show_kept_lines(id);
        session.stop_listening_if_unused();
        session.cluster.given_up.clear();
        Ok(())
    }

    /// Retires a launch that has failed, and adds to the error what the launcher said meanwhile.
    async fn retire_failed(&self, id: LaunchId, error: Error) -> Error {
        let said = self.session().take_kept_lines(id);
        self.retire(id).await;
        let Error::Launch(message) = error else { return error };
        let worded = said.iter().filter(|line| line.chars().any(|c| c != '-'));
        Error::Launch(worded.fold(message, |all, line| format!("{all}\n  {line}")))
    }
}

impl Session {
    /// `idle` is the time since a rank last came or started. An error means that waiting is of no use.
    fn is_launched(&mut self, id: LaunchId, idle: Duration) -> Result<bool> {
        let launch = &self.launches.all[&id];
        if let Some(failure) = launch.failure.clone().or_else(|| self.cluster.refusal.take()) {
            return Err(Error::Launch(failure));
        }
        if launch.may_have_twins && launch.start.is_none() && idle < TWIN_WAIT {
            return Ok(false);
        }
        if launch.has_all_ranks() && (launch.start.is_none() || launch.started == launch.expected) {
            return Ok(true);
        }

        self.obstacle(id, idle).map_or(Ok(false), |obstacle| Err(Error::Launch(obstacle)))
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

    fn take_kept_lines(&mut self, id: LaunchId) -> Vec<String> {
        self.launches.all.get_mut(&id).and_then(|launch| launch.kept_lines.take()).unwrap_or_default()
    }

    fn show_kept_lines(&mut self, id: LaunchId) {
        for line in self.take_kept_lines(id) {
            self.announce(SessionEvent::Launcher(line));
        }
    }
}
