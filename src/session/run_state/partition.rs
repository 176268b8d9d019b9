//! A value for each process, stored as one set for each distinct value.

use crate::pt_set::IdSet;

/// No set is empty, and no two share a process or a value.
pub(super) struct Partition<T>(Vec<(IdSet, T)>);

impl<T> Default for Partition<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Partition<T> {
    pub fn parts(&self) -> &[(IdSet, T)] {
        &self.0
    }

    pub fn members(&self, is_meant: impl Fn(&T) -> bool) -> IdSet {
        IdSet::union_of(self.0.iter().filter(|(_, value)| is_meant(value)).map(|(members, _)| members))
    }

    pub fn has_any(&self, is_meant: impl Fn(&T) -> bool) -> bool {
        self.0.iter().any(|(_, value)| is_meant(value))
    }

    /// Adds the processes if they are new.
    pub fn set(&mut self, processes: &IdSet, value: T) {
        self.remove(processes);
        self.add(processes.clone(), value);
    }

    /// Ignores processes that have no value.
    pub fn update(&mut self, processes: &IdSet, change: impl Fn(&T) -> T) {
        let mut moved = Vec::new();
        for (members, old) in &mut self.0 {
            let new = change(old);
            if new != *old {
                moved.push((members.intersection(processes), new));
                *members = members.difference(processes);
            }
        }
        self.0.retain(|(members, _)| !members.is_empty());
        moved.into_iter().for_each(|(members, value)| self.add(members, value));
    }

    pub fn remove(&mut self, processes: &IdSet) {
        self.0.iter_mut().for_each(|(members, _)| *members = members.difference(processes));
        self.0.retain(|(members, _)| !members.is_empty());
    }

    fn add(&mut self, processes: IdSet, value: T) {
        match self.0.iter_mut().find(|(_, known)| *known == value) {
            _ if processes.is_empty() => {}
            Some((members, _)) => *members = members.union(&processes),
            None => self.0.push((processes, value)),
        }
    }
}
