//! Named sets, the focus, and what a set means just now.

use std::collections::BTreeMap;
use std::path::Path;

use super::Session;
use super::error::{Error, Result};
use super::named_sets::NamedSets;
use super::operation::Operation;
use crate::pt_set::{ANY, IdSet, PtSet, SetBody, SetExpr};

pub const BUILT_IN_SETS: [&str; 5] = ["all", "running", "stopped", "runnable", "held"];

pub(super) struct Sets {
    named: NamedSets,
    focus: SetExpr,
}

impl Default for Sets {
    fn default() -> Self {
        Self { named: NamedSets::default(), focus: SetExpr::named("all") }
    }
}

fn is_called(path: &Path, name: &str) -> bool {
    path.ends_with(name.trim_start_matches("./"))
        || Path::new(name).canonicalize().is_ok_and(|named| path.canonicalize().is_ok_and(|path| path == named))
}

impl Session {
    /// The set as written, which may name processes and threads that do not exist; and whether it follows their states.
    pub fn written_members(&self, expr: &SetExpr) -> Result<(PtSet, bool)> {
        let by_state = match &self.sets.named.resolve(expr).body {
            SetBody::Members(members) => return Ok((members.clone(), false)),
            SetBody::Executable(name) => {
                let matching = self.table().executables().iter().filter(|(_, path)| is_called(path, name));
                let members = Some(IdSet::union_of(matching.map(|(members, _)| members))).filter(|it| !it.is_empty());
                return Ok((PtSet::whole(&members.ok_or_else(|| Error::UnknownExecutable(name.clone()))?), false));
            }
            SetBody::Named(name) => match name.as_str() {
                "all" => return Ok((PtSet::all(), false)),
                "running" => self.table().running_threads(),
                "stopped" => self.table().stopped_threads().union(&PtSet::whole(&self.table().cores())),
                "runnable" => self.run_state.runnable(),
                "held" => self.run_state.held(),
                _ => return Err(Error::UnknownSet(name.clone())),
            },
        };
        Ok((by_state, true))
    }

    pub fn focus(&self) -> &SetExpr {
        &self.sets.focus
    }

    pub fn set_focus(&mut self, focus: SetExpr) {
        self.sets.focus = focus;
    }

    pub fn named_sets(&self) -> &BTreeMap<String, SetExpr> {
        self.sets.named.definitions()
    }
}

impl Operation {
    /// The members that exist. Whole processes stay whole, so this costs nothing for each rank.
    pub async fn members(&self, expr: &SetExpr) -> Result<PtSet> {
        let members = self.session().written_members(expr)?.0;
        let members = members.within(&self.session().table().all());
        let partial = PtSet::whole(&members.processes()).difference(&members).processes();
        if partial.is_empty() {
            return Ok(members);
        }
        let existing = self.threads(&partial).await?;
        Ok(members.difference(&PtSet::whole(&partial)).union(&members.intersection(&existing).widened(&existing)))
    }

    /// Fixes the members of a set that was written with `!`, down to the threads that exist now.
    pub async fn freeze(&self, expr: SetExpr) -> Result<SetExpr> {
        if !expr.frozen {
            return Ok(expr);
        }
        let members = self.session().written_members(&expr)?.0;
        Ok(SetExpr {
            frozen: true,
            body: SetBody::Members(members.intersection(&self.threads(&members.processes()).await?)),
        })
    }

    /// The part of a written set, with definite numbers, that does not exist.
    pub async fn missing(&self, expr: &SetExpr) -> Result<PtSet> {
        let SetBody::Members(members) = &expr.body else { return Ok(PtSet::default()) };
        let definite = |set: &IdSet| {
            set.ranges()
                .iter()
                .filter(|range| range.1 != ANY)
                .fold(IdSet::default(), |all, range| all.union(&IdSet::range(range.0, range.1)))
        };
        let overview = self.session().overview();
        let mut missing = members.within(&definite(&members.processes()).difference(&overview.all));
        let started = overview.all.difference(&overview.ready());
        let partial = PtSet::whole(&members.processes()).difference(members).processes().intersection(&started);
        let existing = if partial.is_empty() { PtSet::default() } else { self.threads(&partial).await? };
        for process in partial.iter() {
            let wanted = members.threads_of(process).map(definite).unwrap_or_default();
            missing.add(process, wanted.difference(&existing.threads_of(process).cloned().unwrap_or_default()));
        }
        Ok(missing)
    }

    /// Returns the members, and whether the name had a definition before.
    pub async fn define_set(&self, name: &str, mut expr: SetExpr) -> Result<(PtSet, bool)> {
        let members = self.members(&expr).await?;
        let named = &mut self.session().sets.named;
        // `defset a [a]` means what a is now.
        if named.depends_on(&expr, name) {
            expr = named.resolve(&expr).clone();
        }
        let was_defined = named.definitions().contains_key(name);
        named.define(name, expr);
        Ok((members, was_defined))
    }

    /// Returns the names of what still used the set, which keeps the members that it has now.
    pub async fn undefine_set(&self, name: &str) -> Result<Vec<String>> {
        let frozen = self.freeze(SetExpr { frozen: true, ..SetExpr::named(name) }).await;
        let frozen = frozen.unwrap_or(SetExpr { frozen: true, body: SetBody::Members(PtSet::default()) });
        let sets = &mut self.session().sets;
        let mut users = sets.named.remove(name, &frozen);
        if sets.focus.body == SetBody::Named(name.to_owned()) {
            sets.focus = frozen;
            users.push("the focus".to_owned());
        }
        Ok(users)
    }
}
