//! Who is held at which barrier, and when they are let go.

use std::collections::BTreeMap;

use super::definition::ActionpointId;
use crate::pt_set::IdSet;

#[derive(Default)]
pub struct Barriers(BTreeMap<ActionpointId, IdSet>);

/// Processes that are no longer held.
#[derive(Debug, PartialEq, Eq)]
pub struct Release {
    pub id: ActionpointId,
    pub processes: IdSet,
    /// Every member arrived. Otherwise the barrier was deleted or disabled for these.
    pub is_satisfied: bool,
}

impl Barriers {
    pub fn arrive(&mut self, id: ActionpointId, processes: &IdSet) {
        let held = self.0.entry(id).or_default();
        *held = held.union(processes);
    }

    /// These processes have ended, or were detached.
    pub fn forget(&mut self, processes: &IdSet) {
        self.0.values_mut().for_each(|held| *held = held.difference(processes));
    }

    pub fn held(&self) -> IdSet {
        self.0.values().fold(IdSet::default(), |all, held| all.union(held))
    }

    /// The barriers at which someone is held.
    pub fn in_use(&self) -> impl Iterator<Item = ActionpointId> + '_ {
        self.0.iter().filter(|(_, held)| !held.is_empty()).map(|(&id, _)| id)
    }

    /// `members` gives the living processes that a barrier waits for. A barrier that lets go is armed again.
    pub fn settle(&mut self, members: impl Fn(ActionpointId) -> IdSet) -> Vec<Release> {
        let mut releases = Vec::new();
        for (&id, held) in &mut self.0 {
            let members = members(id);
            releases.push(Release { id, processes: held.difference(&members), is_satisfied: false });
            *held = held.intersection(&members);
            if *held == members {
                releases.push(Release { id, processes: std::mem::take(held), is_satisfied: true });
            }
        }
        self.0.retain(|_, held| !held.is_empty());
        releases.retain(|release| !release.processes.is_empty());
        releases
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_member_satisfies_by_arriving_or_by_leaving() {
        let mut barriers = Barriers::default();
        let satisfied = |last| [Release { id: ActionpointId(0), processes: IdSet::range(0, last), is_satisfied: true }];
        barriers.arrive(ActionpointId(0), &IdSet::range(0, 1));
        assert_eq!(barriers.settle(|_| IdSet::range(0, 2)), []);
        barriers.arrive(ActionpointId(0), &IdSet::one(2));
        assert_eq!(barriers.settle(|_| IdSet::range(0, 2)), satisfied(2));
        barriers.arrive(ActionpointId(0), &IdSet::range(0, 1));
        assert_eq!(barriers.settle(|_| IdSet::range(0, 1)), satisfied(1));
    }

    #[test]
    fn an_arrival_that_crosses_a_delete_is_released() {
        let mut barriers = Barriers::default();
        barriers.arrive(ActionpointId(3), &IdSet::one(1));
        assert_eq!(
            barriers.settle(|_| IdSet::default()),
            [Release { id: ActionpointId(3), processes: IdSet::one(1), is_satisfied: false }]
        );
        assert!(barriers.held().is_empty());
    }
}
