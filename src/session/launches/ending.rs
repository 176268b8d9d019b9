//! Ends a launcher, with its ranks, its nodes and whatever it left behind.

use std::time::Duration;

use super::Launch;
use crate::os::OrLog;
use crate::protocol::{LaunchId, asks};
use crate::pt_set::IdSet;
use crate::rm_client::end_orphans;
use crate::rm_client::launch_proxy::ToLaunchProxy;
use crate::session::Session;
use crate::session::cluster::host_list;
use crate::session::operation::Operation;
use crate::session::run_state::Transition;
use crate::target::Pid;

/// How long a launcher gets to end by itself once its ranks have, and then again after SIGTERM.
const GRACE: Duration = Duration::from_secs(3);

impl Session {
    /// Says once that the launcher is ending a job that has lost a node, if these processes are of such a job.
    pub(in crate::session) fn explain_end_after_loss(&mut self, processes: &IdSet) {
        let is_theirs =
            |(_, it): &(&LaunchId, &mut Launch)| !it.is_abandoned && !it.is_muted && it.expected.intersects(processes);
        let Some((&id, launch)) = self.launches.all.iter_mut().find(is_theirs) else { return };
        let lost = self.cluster.lost_hosts(id);
        let is_missed = launch.remaining().intersects(&self.run_state.table.unreachable());
        if is_missed && !std::mem::replace(&mut launch.has_explained_loss, true) {
            let (name, hosts) = (&launch.name, host_list(&lost));
            let message = match launch.ending.as_deref() {
                Some("exit status: 0") => {
                    format!("{name} has ended without an error, but how the ranks on {hosts} ended is unknown")
                }
                Some(how) => format!("{name} has ended the job ({how}), since {hosts} was lost"),
                None => format!("{name} has ended the job, since {hosts} was lost"),
            };
            self.warn(message);
        }
    }

    /// A launcher may get through to a node sooner than the node gets through to us, so that has a moment more.
    pub(in crate::session) fn give_up_after_launchers(&mut self) {
        for id in self.launches.ids_where(|launch| launch.ended_at.is_some_and(|time| time.elapsed() > GRACE)) {
            self.explain_end_after_loss(&self.launches.all[&id].expected.clone());
            self.give_up(|node, _| node.launch == Some(id));
        }
    }

    /// Kills the ranks that a launch still has. Returns them, and whether all its ranks had ended by themselves.
    fn kill_ranks_of(&mut self, id: LaunchId) -> Option<(IdSet, bool)> {
        self.give_up(|node, _| node.launch == Some(id));
        let launch = self.launches.all.get_mut(&id)?;
        let present = launch.arrived.keys().copied().collect::<IdSet>().difference(&launch.exited);
        let is_complete = launch.remaining().is_empty() && !launch.expected.is_empty();
        launch.is_muted |= !is_complete;
        self.coordinate(Transition::Kill(present.clone()));
        Some((present, is_complete))
    }

    fn terminate_launcher(&self, id: LaunchId) {
        match &self.launches.all[&id].launcher {
            Some(launcher) => launcher.terminate(),
            None => self.tell_launch_proxy(&ToLaunchProxy::Terminate(id)),
        }
    }

    fn kill_launcher(&self, id: LaunchId) {
        match &self.launches.all[&id].launcher {
            Some(launcher) => launcher.kill(),
            None => self.tell_launch_proxy(&ToLaunchProxy::Kill(id)),
        }
    }

    fn forget_launch(&mut self, id: LaunchId) {
        if let Some(launch) = self.launches.all.remove(&id) {
            self.coordinate(Transition::NotLaunched(launch.remaining().intersection(&self.table().all())));
        }
        if self.launches.all.is_empty() {
            let spared: Vec<_> = self.cluster.remote_shells.iter().map(Pid::of).chain([self.agent.pid()]).collect();
            end_orphans(&spared);
        }
    }
}

impl Operation {
    /// Retires the launches that have no process left outside `processes`.
    pub(in crate::session) async fn retire_launches(&self, processes: &IdSet) {
        let ids = self.session().launches.ids_where(|launch| launch.remaining().is_subset(processes));
        for id in ids {
            self.retire(id).await;
        }
    }

    /// Cancelling does not cut this short.
    pub(super) async fn retire(&self, id: LaunchId) {
        tracing::debug!(launch = %id, "retiring");
        self.session().launches.all.entry(id).and_modify(|launch| launch.is_abandoned = true);
        // Its reply shows that every arrival has been told.
        self.uninterrupted().ask(asks::Abandon { launch: id }).await.or_log("abandon a launch");
        let Some((present, is_complete)) = self.session().kill_ranks_of(id) else { return };
        if !(is_complete && self.launcher_ends_soon(id).await) {
            self.session().terminate_launcher(id);
            if !self.launcher_ends_soon(id).await {
                self.session().kill_launcher(id);
                self.launcher_ends_soon(id).await;
            }
        }
        let have_ended = |session: &Session| {
            let launch = &session.launches.all[&id];
            let detached = launch.started.difference(&session.table().all());
            present.is_subset(&launch.exited.union(&detached))
        };
        self.until_uninterrupted(GRACE, have_ended).await;
        self.session().dismiss(|node| node.launch == Some(id));
        self.uninterrupted().await_dismissed_nodes(GRACE).await;
        self.session().forget_launch(id);
    }

    async fn launcher_ends_soon(&self, id: LaunchId) -> bool {
        self.until_uninterrupted(GRACE, |session| session.launches.all[&id].ending.is_some()).await
    }
}
