//! What a replay needs of the agent beyond any one process.

use super::Agent;
use super::process::Process;
use super::search_rules::{SearchRules, is_own};
use super::stall_detector::monotonic_time;
use crate::mpi::{RecorderActivity, Recording};
use crate::protocol::Search;
use crate::pt_set::{IdSet, ProcessId};
use crate::target::Target;

fn is_blocked(process: &Process) -> bool {
    let header = Recording::header_address(process.tracee.modules()).filter(|_| process.has_program());
    let activity = header.and_then(|header| RecorderActivity::read(&process.tracee, header, monotonic_time()));
    activity.is_some_and(|it| it.is_waiting || it.has_finished)
}

impl Agent {
    /// For a wildcard that is being shuffled. Ranks on other nodes count as being at work.
    pub(super) fn answer_about_others(&mut self, asker: ProcessId, ranks: &[i32], answer: u64) -> Option<()> {
        let first = asker.0.checked_sub(self.live.get(&asker)?.info.rank)?;
        let other = |rank: i32| self.live.get(&ProcessId(first.checked_add(rank.try_into().ok()?)?));
        let are_blocked = ranks.iter().all(|&rank| other(rank).is_some_and(is_blocked));
        self.live.get_mut(&asker)?.answer(answer, &[u64::from(are_blocked)])
    }

    /// Call before each run. With no `search`, the actionpoints do as the user has defined them.
    pub(super) fn set_search(&mut self, search: Option<Search>) {
        let earlier = Vec::from_iter(self.rules.actionpoints.keys().copied().filter(|&id| is_own(id)));
        earlier.into_iter().for_each(|id| self.rules.forget(id));
        let (rules, own) = search.map(SearchRules::new).unwrap_or_default();
        own.into_iter().for_each(|actionpoint| self.rules.define(actionpoint));
        self.rules.search = rules;
    }

    pub(super) fn end_search(&mut self) {
        self.set_search(None);
        self.for_each_live(&IdSet::all(), Process::end_search);
    }
}
