//! The editor's threads. A row is a class of threads that have the same stack, or all that run.

use std::collections::HashMap;
use std::rc::Rc;

use emmy_dap_types::types::StackFrame;

use super::error::{Refusal, Result};
use crate::inspect::{Backtrace, Level};
use crate::pt_set::PtSet;
use crate::render::editor as texts;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    At(Rc<Backtrace>),
    /// Stopped, with the reason why its stack could not be read.
    Unknown(String),
    Running,
    Unreachable,
}

pub struct Row {
    pub id: i64,
    pub set: Rc<PtSet>,
    pub standing: Standing,
    /// The editor has asked it to move, so it must be told if it stands still.
    pub was_resumed: bool,
    /// As they have been sent.
    pub frames: Option<Rc<[StackFrame]>>,
}

#[derive(Default)]
pub struct Rows {
    /// In the order of their first members.
    pub all: Vec<Row>,
    /// The one that the editor was last turned to, or whose scopes it has asked for since.
    pub selected: Option<i64>,
    last_id: i64,
}

impl Row {
    pub fn is_stopped(&self) -> bool {
        matches!(self.standing, Standing::At(_) | Standing::Unknown(_))
    }

    /// The innermost frame with a line, which is where the editor shows it.
    pub fn place(&self) -> Option<&Level> {
        let Standing::At(stack) = &self.standing else { return None };
        stack.levels.iter().find(|level| level.frame.line.is_some()).or(stack.levels.first())
    }

    pub fn name(&self) -> String {
        let state = match &self.standing {
            _ if let Some(level) = self.place() => return texts::row_name(&self.set, &level.frame),
            Standing::At(_) | Standing::Unknown(_) => "at an unknown place",
            Standing::Running => "running",
            Standing::Unreachable => "out of reach",
        };
        format!("{} {state}", texts::label(&self.set))
    }
}

impl Rows {
    pub fn get(&self, id: i64) -> Result<&Row> {
        self.all.iter().find(|row| row.id == id).ok_or(Refusal::Stale("thread"))
    }

    pub fn stopped(&self, id: i64) -> Result<&Row> {
        let row = self.get(id)?;
        if row.is_stopped() { Ok(row) } else { Err(Refusal::Running(texts::label(&row.set))) }
    }

    /// For a request that acts on all rows, and so may name one that has since merged with another.
    pub fn check_issued(&self, id: i64) -> Result {
        if (0..=self.last_id).contains(&id) { Ok(()) } else { Err(Refusal::Stale("thread")) }
    }

    pub fn members(&self, is_wanted: impl Fn(&Row) -> bool) -> PtSet {
        PtSet::union_of(&Vec::from_iter(self.all.iter().filter(|row| is_wanted(row)).map(|row| &*row.set)))
    }

    /// Gives the old rows by their ids. An editor ties its selection to an id, so a new row takes over that of the old
    /// one that stood at the same place, or else that had the same first member, or else any of its members.
    pub fn replace(&mut self, mut classes: Vec<(PtSet, Standing)>) -> HashMap<i64, Row> {
        classes.retain(|(set, _)| !set.is_empty());
        classes.sort_by_key(|(set, _)| set.first());
        let old = std::mem::take(&mut self.all);
        let by_standing: HashMap<_, _> = old.iter().map(|row| (&row.standing, row.id)).collect();
        let by_first: HashMap<_, _> = old.iter().map(|row| (row.set.first(), row.id)).collect();
        let mut free: std::collections::BTreeMap<_, _> = old.iter().map(|row| (row.id, &row.set)).collect();
        let mut ids = vec![None; classes.len()];
        for choice in 0..3 {
            for (id, (set, standing)) in ids.iter_mut().zip(&classes).filter(|(id, _)| id.is_none()) {
                let wanted = match choice {
                    0 => by_standing.get(standing).copied(),
                    1 => by_first.get(&set.first()).copied(),
                    _ => free.iter().find(|(_, members)| members.intersects(set)).map(|(id, _)| *id),
                };
                *id = wanted.filter(|id| free.remove(id).is_some());
            }
        }
        for (id, (set, standing)) in ids.into_iter().zip(classes) {
            self.last_id += i64::from(id.is_none());
            let id = id.unwrap_or(self.last_id);
            self.all.push(Row { id, set: set.into(), standing, was_resumed: false, frames: None });
        }
        old.into_iter().map(|row| (row.id, row)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pt_set::IdSet;

    fn ids(rows: &mut Rows, classes: &[(u32, u32, &str)]) -> Vec<i64> {
        let standing = |place: &str| if place.is_empty() { Standing::Running } else { Standing::Unknown(place.into()) };
        let class =
            |&(first, last, place): &(u32, u32, &str)| (PtSet::whole(&IdSet::range(first, last)), standing(place));
        rows.replace(classes.iter().map(class).collect());
        rows.all.iter().map(|row| row.id).collect()
    }

    #[test]
    fn a_row_keeps_its_id_while_others_join_it_and_when_it_moves() {
        let mut rows = Rows::default();
        assert_eq!(ids(&mut rows, &[(0, 3, "")]), [1]);
        assert_eq!(ids(&mut rows, &[(3, 3, "a"), (0, 2, "")]), [1, 2]);
        assert_eq!(ids(&mut rows, &[(0, 3, "a")]), [2]);
        assert_eq!(ids(&mut rows, &[(0, 0, "b"), (1, 3, "c")]), [2, 3]);
        assert_eq!(ids(&mut rows, &[(2, 2, "d")]), [3]);
        assert!(rows.get(2).is_err() && rows.check_issued(2).is_ok() && rows.check_issued(4).is_err());
    }
}
