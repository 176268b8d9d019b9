//! Sees a launcher out, with its ranks, its nodes and whatever it left behind.

use std::time::Duration;

use super::Launch;
use crate::protocol::{LaunchId, Request, asks};
use crate::pt_set::IdSet;
use crate::rm_client::end_orphans;
use crate::rm_client::launch_proxy::ToLaunchProxy;
use crate::session::Session;
use crate::session::cluster::host_list;
use crate::session::processes::State;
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
        let is_missed = launch.remaining().intersects(&self.processes.unreachable);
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

    /// Retires the launches that have no process left outside `processes`.
    pub(in crate::session) fn retire_launches(&mut self, processes: &IdSet) {
        for id in self.launches.ids_where(|launch| launch.remaining().is_subset(processes)) {
            self.uninterrupted(|session| session.retire(id));
        }
    }

    pub(super) fn retire(&mut self, id: LaunchId) {
        self.launches.all.entry(id).and_modify(|launch| launch.is_abandoned = true);
        // Its reply shows that every arrival has been told.
        _ = self.ask(Request::Abandon(asks::Abandon { launch: id }));
        self.give_up(|node, _| node.launch == Some(id));
        let Some(launch) = self.launches.all.get_mut(&id) else { return };
        let present = launch.arrived.keys().copied().collect::<IdSet>().difference(&launch.exited);
        let is_complete = launch.remaining().is_empty() && !launch.expected.is_empty();
        launch.is_muted |= !is_complete;
        self.events.killed = self.events.killed.union(&present);
        self.tell(Request::Kill(present.clone()));
        if !(is_complete && self.launcher_ends_soon(id)) {
            self.end_launcher(id);
        }
        _ = self.pump_until(GRACE, |session| {
            let launch = &session.launches.all[&id];
            let detached = launch.started.difference(&session.processes.all);
            present.is_subset(&launch.exited.union(&detached))
        });
        self.dismiss(|node| node.launch == Some(id));
        self.see_nodes_out(GRACE);
        if let Some(launch) = self.launches.all.remove(&id) {
            self.processes.set_state(&launch.remaining().intersection(&self.processes.all), State::Ready);
        }
        if self.launches.all.is_empty() {
            let spared: Vec<_> = self.errands.iter().map(|errand| Pid::of(errand)).chain([self.agent.pid()]).collect();
            end_orphans(&spared);
        }
    }

    fn launcher_ends_soon(&mut self, id: LaunchId) -> bool {
        self.pump_until(GRACE, |session| session.launches.all[&id].ending.is_some()).unwrap_or(false)
    }

    fn end_launcher(&mut self, id: LaunchId) {
        match &self.launches.all[&id].launcher {
            Some(launcher) => launcher.terminate(),
            None => self.tell_launch_proxy(&ToLaunchProxy::Terminate(id)),
        }
        if self.launcher_ends_soon(id) {
            return;
        }
        match &self.launches.all[&id].launcher {
            Some(launcher) => launcher.kill(),
            None => self.tell_launch_proxy(&ToLaunchProxy::Kill(id)),
        }
        self.launcher_ends_soon(id);
    }
}
