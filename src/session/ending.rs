//! Killing processes, letting them go, and ending the session.

use std::time::Duration;

use super::Session;
use super::control::PATIENCE;
use super::error::{Error, Result};
use super::operation::{Lock, Operation};
use super::run_state::{ProcessEvent, Transition};
use crate::os::OrLog;
use crate::protocol::AgentRequest;
use crate::protocol::network::HOLD;
use crate::pt_set::{IdSet, PtSet};
use crate::rm_client::end_orphans;

/// How long the other nodes, and then the local agent, get to clean up at the end of the session.
const TIME_TO_LEAVE: Duration = Duration::from_secs(15);

impl Session {
    fn begin_kill(&mut self, processes: &IdSet) {
        self.launches.mute(processes);
        self.coordinate(Transition::Kill(processes.clone()));
        let unreachable = self.table().unreachable();
        self.give_up(|node, _| {
            node.processes.intersects(processes) && node.processes.intersection(&unreachable).is_subset(processes)
        });
    }

    fn warn_of_silent_nodes(&mut self) {
        let missing = self.overview().missing_hosts(&IdSet::all());
        if let Some((missing, why)) = missing.filter(|_| self.cluster.has_silent_node()) {
            let minutes = HOLD.as_secs() / 60;
            self.warn(format!(
                "{why}, so {missing} stays as it is until its agent gives up, in {minutes} minutes at most"
            ));
        }
    }
}

impl Operation {
    /// Ends the processes and their children with no event, and returns when they are gone.
    pub(super) async fn kill_quietly(&self, processes: &IdSet) -> Result<()> {
        self.session().begin_kill(processes);
        let left = |session: &Session| processes.intersection(&session.table().live());
        let is_gone = self.until(PATIENCE, |session| left(session).is_empty()).await?;
        if is_gone { Ok(()) } else { Err(Error::NotEnded(left(&self.session()))) }
    }

    /// Leaves out cores, and processes that have not started.
    pub async fn kill(&self, processes: &IdSet) -> Result<()> {
        let _lock = self.lock(Lock::Jobs).await?;
        let overview = self.session().overview();
        let processes = processes.intersection(&overview.live().union(&overview.unreachable));
        let dependants = self.session().launches.dependants(&processes);
        for (launcher, others) in dependants {
            self.session().warn(format!("{launcher} ends a job that loses a rank, so {others} will end too"));
        }
        self.kill_quietly(&processes).await?;
        let mut session = self.session();
        session.events.hold(&PtSet::whole(&processes), ProcessEvent::Killed);
        session.flush_events();
        Ok(())
    }

    /// Lets live processes go, closes cores, and forgets them all.
    pub async fn detach(&self, processes: &IdSet) -> Result<()> {
        let _lock = self.lock(Lock::Jobs).await?;
        let overview = self.session().overview();
        let processes = processes.intersection(&overview.all).difference(&overview.ready());
        self.session().tell(AgentRequest::Detach(processes.clone()));
        let left = |session: &Session| processes.intersection(&session.table().live());
        self.until(PATIENCE, |session| left(session).is_empty()).await?;
        let left = left(&self.session());
        self.session().run_state.table.forget(&processes.difference(&left));
        let all = self.session().table().all();
        self.session().dismiss(|node| node.launch.is_none() && !node.processes.intersects(&all));
        self.await_dismissed_nodes(PATIENCE).await;
        self.session().flush_events();
        if left.is_empty() { Ok(()) } else { Err(Error::NotDetached(left)) }
    }

    /// Kills what hpd launched, lets go of what it attached to, and returns when nothing is left.
    pub async fn end(&self) -> Result<()> {
        let this = self.uninterrupted();
        let _lock = this.lock(Lock::Jobs).await?;
        self.session().flush_events();
        self.session().warn_of_silent_nodes();
        let overview = self.session().overview();
        this.kill_quietly(&overview.live().difference(&overview.attached)).await.or_log("end the ranks");
        this.retire_launches(&IdSet::all()).await;
        self.session().dismiss(|_| true);
        this.await_dismissed_nodes(TIME_TO_LEAVE).await;
        self.session().withdraw();
        self.session().agent.close();
        this.until(TIME_TO_LEAVE, |session| session.agent.is_lost).await?;
        self.session().agent.finish();
        end_orphans(&[]);
        Ok(())
    }
}
