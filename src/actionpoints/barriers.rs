//! Who is held at which barrier, and when they are let go.

use std::collections::BTreeMap;

use super::definition::ActionpointId;
use crate::pt_set::{IdSet, PtSet};

#[derive(Default)]
struct Arrivals {
    held: PtSet,
    /// The processes all of whose members are there.
    complete: IdSet,
}

#[derive(Default)]
pub struct Barriers(BTreeMap<ActionpointId, Arrivals>);

/// Threads that are no longer held.
#[derive(Debug, PartialEq, Eq)]
pub struct Release {
    pub id: ActionpointId,
    pub threads: PtSet,
    /// Every member arrived. Otherwise the barrier was deleted or disabled for these.
    pub is_satisfied: bool,
}

impl Release {
    /// Names a process whole if all its threads are members and in `part`, whether they came together or one by one.
    pub fn with_whole_processes(&self, part: &PtSet, members: &PtSet) -> PtSet {
        let others = self.threads.difference(part).union(&PtSet::whole(&part.processes()).difference(members));
        part.union(&PtSet::whole(&part.processes().difference(&others.processes())))
    }
}

impl Barriers {
    /// `are_last` says that their processes have no other member on the way.
    pub fn arrive(&mut self, id: ActionpointId, threads: &PtSet, are_last: bool) {
        let Arrivals { held, complete } = self.0.entry(id).or_default();
        *held = held.union(threads);
        if are_last {
            *complete = complete.union(&threads.processes());
        }
    }

    /// These processes have ended, or were detached.
    pub fn forget(&mut self, processes: &IdSet) {
        for Arrivals { held, complete } in self.0.values_mut() {
            (*held, *complete) = (held.difference(&PtSet::whole(processes)), complete.difference(processes));
        }
    }

    pub fn held(&self) -> PtSet {
        self.0.values().fold(PtSet::default(), |all, arrivals| all.union(&arrivals.held))
    }

    /// The barriers at which someone is held.
    pub fn in_use(&self) -> impl Iterator<Item = ActionpointId> + '_ {
        self.0.iter().filter(|(_, arrivals)| !arrivals.held.is_empty()).map(|(&id, _)| id)
    }

    /// `members` gives the living threads that a barrier waits for. A barrier that lets go is armed again.
    pub fn settle(&mut self, members: impl Fn(ActionpointId) -> PtSet) -> Vec<Release> {
        let mut releases = Vec::new();
        for (&id, Arrivals { held, complete }) in &mut self.0 {
            let members = members(id);
            releases.push(Release { id, threads: held.difference(&members), is_satisfied: false });
            *held = held.intersection(&members);
            *complete = complete.intersection(&held.processes());
            if *complete == members.processes() {
                releases.push(Release { id, threads: std::mem::take(held), is_satisfied: true });
            }
        }
        self.0.retain(|_, arrivals| !arrivals.held.is_empty());
        releases.retain(|release| !release.threads.is_empty());
        releases
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: ActionpointId = ActionpointId(0);

    fn processes(first: u32, last: u32) -> PtSet {
        PtSet::whole(&IdSet::range(first, last))
    }

    #[test]
    fn the_last_member_satisfies_by_arriving_or_by_leaving() {
        let mut barriers = Barriers::default();
        let satisfied = |last| [Release { id: ID, threads: processes(0, last), is_satisfied: true }];
        barriers.arrive(ID, &processes(0, 1), true);
        assert_eq!(barriers.settle(|_| processes(0, 2)), []);
        barriers.arrive(ID, &processes(2, 2), true);
        assert_eq!(barriers.settle(|_| processes(0, 2)), satisfied(2));
        barriers.arrive(ID, &processes(0, 1), true);
        assert_eq!(barriers.settle(|_| processes(0, 1)), satisfied(1));
    }

    #[test]
    fn a_process_counts_only_when_its_last_thread_is_there() {
        let (mut barriers, threads) =
            (Barriers::default(), |first, last| PtSet::product(&IdSet::one(0), &IdSet::range(first, last)));
        barriers.arrive(ID, &threads(0, 1), false);
        assert_eq!(barriers.settle(|_| processes(0, 0)), []);
        barriers.arrive(ID, &threads(2, 2), true);
        assert_eq!(
            barriers.settle(|_| processes(0, 0)),
            [Release { id: ID, threads: threads(0, 2), is_satisfied: true }]
        );
    }

    #[test]
    fn a_process_is_named_whole_only_if_all_its_threads_are_there() {
        let threads = |first, last| PtSet::product(&IdSet::one(0), &IdSet::range(first, last));
        let release = Release { id: ID, threads: threads(0, 2), is_satisfied: true };
        assert_eq!(release.with_whole_processes(&threads(0, 2), &processes(0, 0)), processes(0, 0));
        assert_eq!(release.with_whole_processes(&threads(0, 1), &processes(0, 0)), threads(0, 1));
        assert_eq!(release.with_whole_processes(&threads(0, 2), &threads(0, 2)), threads(0, 2));
    }

    #[test]
    fn an_arrival_that_crosses_a_delete_is_released() {
        let mut barriers = Barriers::default();
        barriers.arrive(ID, &processes(1, 1), true);
        assert_eq!(
            barriers.settle(|_| PtSet::default()),
            [Release { id: ID, threads: processes(1, 1), is_satisfied: false }]
        );
        assert!(barriers.held().is_empty());
    }
}
