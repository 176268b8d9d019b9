//! Answers grouped by who gave them.

use std::collections::HashMap;
use std::hash::Hash;

use serde::{Deserialize, Serialize};

use super::ids::IdSet;
use super::set::PtSet;

/// Each distinct answer once, with the set that gave it. Merging is associative and commutative.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classes<T: Eq + Hash>(HashMap<T, PtSet>);

impl<T: Eq + Hash> Default for Classes<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Eq + Hash> Classes<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, answer: &T) -> bool {
        self.0.contains_key(answer)
    }

    pub fn has_any(&self, is_wanted: impl Fn(&T) -> bool) -> bool {
        self.0.keys().any(is_wanted)
    }

    /// Gives who had this answer.
    pub fn remove(&mut self, answer: &T) -> Option<PtSet> {
        self.0.remove(answer)
    }

    /// Removes the answers that `is_wanted` picks, and gives them with who had each.
    pub fn take_where(&mut self, is_wanted: impl Fn(&T) -> bool) -> Vec<(T, PtSet)> {
        self.0.extract_if(|answer, _| is_wanted(answer)).collect()
    }

    pub fn add(&mut self, process: u32, threads: IdSet, answer: T) {
        self.0.entry(answer).or_default().add(process, threads);
    }

    pub fn add_process(&mut self, process: u32, answer: T) {
        self.add(process, IdSet::all(), answer);
    }

    pub fn add_set(&mut self, set: &PtSet, answer: T) {
        if !set.is_empty() {
            let members = self.0.entry(answer).or_default();
            *members = members.union(set);
        }
    }

    /// Everyone who gave an answer.
    pub fn members(&self) -> PtSet {
        PtSet::union_of(&self.0.values().collect::<Vec<_>>())
    }

    /// The classes, ordered by lowest member.
    pub fn into_sorted(self) -> Vec<(PtSet, T)> {
        let mut classes: Vec<_> = self.0.into_iter().map(|(answer, set)| (set, answer)).collect();
        classes.sort_by_key(|(set, _)| set.first());
        classes
    }
}

impl<T: Eq + Hash, E: Eq + Hash> Classes<Result<T, E>> {
    /// The answers, and the failures.
    pub fn split(self) -> (Classes<T>, Classes<E>) {
        let (mut answers, mut failures) = (Classes::default(), Classes::default());
        for (result, set) in self.0 {
            match result {
                Ok(answer) => answers.0.insert(answer, set),
                Err(failure) => failures.0.insert(failure, set),
            };
        }
        (answers, failures)
    }
}

impl<T: Eq + Hash> FromIterator<(PtSet, T)> for Classes<T> {
    fn from_iter<I: IntoIterator<Item = (PtSet, T)>>(pairs: I) -> Self {
        let mut classes = Self::default();
        pairs.into_iter().for_each(|(set, answer)| classes.add_set(&set, answer));
        classes
    }
}
