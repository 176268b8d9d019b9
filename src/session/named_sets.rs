//! The user's named sets. One may be defined as another's name, and then follows what that is defined as.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::pt_set::{SetBody, SetExpr};

/// No definition leads back to itself.
#[derive(Default)]
pub(super) struct NamedSets {
    definitions: BTreeMap<String, SetExpr>,
    /// For each name, the sets that are defined as it.
    users: HashMap<String, BTreeSet<String>>,
    /// The last set of each chain that has been followed. With a name, all those further on are here too.
    ends: RefCell<HashMap<String, String>>,
}

fn name_in(expr: &SetExpr) -> Option<&str> {
    if let SetBody::Named(name) = &expr.body { Some(name) } else { None }
}

impl NamedSets {
    pub fn definitions(&self) -> &BTreeMap<String, SetExpr> {
        &self.definitions
    }

    /// The sets that `expr` leads through.
    fn chain<'a>(&'a self, expr: &SetExpr) -> impl Iterator<Item = &'a String> + use<'a> {
        let named = |expr: &SetExpr| self.definitions.get_key_value(name_in(expr)?);
        std::iter::successors(named(expr), move |(_, expr)| named(expr)).map(|(name, _)| name)
    }

    /// What `expr` comes to when no name of the user's is left in it.
    pub fn resolve<'a>(&'a self, expr: &'a SetExpr) -> &'a SetExpr {
        let (mut ends, mut passed, mut end) = (self.ends.borrow_mut(), Vec::new(), None);
        for name in self.chain(expr) {
            if let Some(known) = ends.get(name) {
                end = Some(known.clone());
                break;
            }
            passed.push(name);
        }
        let Some(end) = end.or_else(|| passed.last().map(|&last| last.clone())) else { return expr };
        ends.extend(passed.into_iter().map(|name| (name.clone(), end.clone())));
        &self.definitions[&end]
    }

    /// Whether `expr` leads through the set `name`.
    pub fn depends_on(&self, expr: &SetExpr, name: &str) -> bool {
        let Some(present) = self.definitions.get(name) else { return false };
        let has_users = self.users.get(name).is_some_and(|users| !users.is_empty());
        name_in(expr) == Some(name)
            || has_users
                && name_in(expr) != name_in(present)
                && std::ptr::eq(self.resolve(expr), self.resolve(present))
                && self.chain(expr).any(|link| link == name)
    }

    /// `expr` must not depend on `name`.
    pub fn define(&mut self, name: &str, expr: SetExpr) {
        if self.definitions.get(name).is_none_or(|present| name_in(present) != name_in(&expr)) {
            self.unlink(name);
        }
        if let Some(used) = name_in(&expr) {
            self.users.entry(used.to_owned()).or_default().insert(name.to_owned());
        }
        self.definitions.insert(name.to_owned(), expr);
    }

    /// The sets that used it are defined as `instead`, which has no name in it. Returns their names.
    pub fn remove(&mut self, name: &str, instead: &SetExpr) -> Vec<String> {
        self.unlink(name);
        self.definitions.remove(name);
        let users = Vec::from_iter(self.users.remove(name).unwrap_or_default());
        self.definitions.extend(users.iter().map(|user| (user.clone(), instead.clone())));
        users
    }

    /// Forgets what follows from the present definition of `name`.
    fn unlink(&mut self, name: &str) {
        if let Some(users) = self.definitions.get(name).and_then(name_in).and_then(|used| self.users.get_mut(used)) {
            users.remove(name);
        }
        let mut stale = vec![name];
        while let Some(name) = stale.pop() {
            if self.ends.get_mut().remove(name).is_some() {
                stale.extend(self.users.get(name).into_iter().flatten().map(String::as_str));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn leaf(number: usize) -> SetExpr {
        SetExpr { frozen: false, body: SetBody::Executable(number.to_string()) }
    }

    /// Walking each chain anew would take 10^10 steps.
    #[test]
    fn a_long_chain_is_defined_twice_followed_and_removed() {
        let (mut sets, names) = (NamedSets::default(), Vec::from_iter((0..100_000).map(|index| format!("s{index}"))));
        for round in 0..2 {
            sets.define(&names[0], leaf(round));
            for pair in names.windows(2) {
                let expr = SetExpr::named(&pair[0]);
                assert!(!sets.depends_on(&expr, &pair[1]) && *sets.resolve(&expr) == leaf(round));
                sets.define(&pair[1], expr);
            }
        }
        for name in names.iter().rev().skip(1).step_by(2) {
            assert_eq!(*sets.resolve(&SetExpr::named(name)), leaf(1));
            assert_eq!(sets.remove(name, &leaf(2)).len(), 1);
        }
    }

    proptest! {
        #[test]
        fn what_is_remembered_is_what_a_walk_finds(steps in prop::collection::vec((0..6, 0..9usize), 0..60)) {
            let mut sets = NamedSets::default();
            for (index, (name, choice)) in steps.into_iter().enumerate() {
                let (name, other) = (format!("s{name}"), SetExpr::named(&format!("s{choice}")));
                let is_circular = sets.chain(&other).any(|link| *link == name);
                prop_assert_eq!(sets.depends_on(&other, &name), is_circular);
                match sets.chain(&other).last() {
                    _ if choice == 8 => _ = sets.remove(&name, &leaf(index)),
                    Some(end) if !is_circular => {
                        prop_assert_eq!(sets.resolve(&other), &sets.definitions[end]);
                        sets.define(&name, other);
                    }
                    _ => sets.define(&name, leaf(index)),
                }
            }
        }
    }
}
