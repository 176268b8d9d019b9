//! Compiles breakpoints' conditions into a process, so that a thread stops only when one may hold.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::Process;
use crate::actionpoints::{Actionpoint, ActionpointId, Kind, Reason};
use crate::debuginfo::{Node, Term};
use crate::inspect::{self, StopPosition};
use crate::protocol::{ConditionPath, Policy};
use crate::target::arch::{Detour, MAX_COVERED, TestCode};
use crate::target::live::Waiter;
use crate::target::{Address, Target};

/// More than this many at one address would not fit the code of a test anyway.
const MAX_TERMS: usize = 256;

/// The conditions at one address.
#[derive(Default)]
struct Site {
    /// Each is not 0 if its condition may hold. Several inlined copies of a line can start at one address.
    terms: BTreeMap<ActionpointId, Term>,
    code: Option<(Detour, TestCode)>,
    has_test: bool,
    was_refused: bool,
    traps: u64,
}

#[derive(Default)]
pub(super) struct Conditions {
    sites: BTreeMap<Address, Site>,
    /// The sites whose terms have changed since they were compiled.
    changed: BTreeSet<Address>,
    /// Those that are constant in this process, or have no term.
    settled: HashMap<ActionpointId, Vec<ConditionPath>>,
}

impl Conditions {
    pub fn forget(&mut self, id: ActionpointId, addresses: &[Address]) {
        self.settled.remove(&id);
        for &address in addresses {
            if let Some(site) = self.sites.get_mut(&address) {
                site.terms.remove(&id);
            }
            self.changed.insert(address);
        }
    }
}

impl Process {
    /// Takes note of an actionpoint's condition at one address. Returns false if it can never hold in this process.
    pub fn add_condition(
        &mut self,
        actionpoint: &Actionpoint,
        place: &(Address, StopPosition),
        policy: &Policy,
    ) -> bool {
        let (id, Kind::Break { .. }, Some(condition)) =
            (actionpoint.id, &actionpoint.kind, &actionpoint.reaction.condition)
        else {
            return true;
        };
        let identity = self.info.identity(self.info.pid.main_thread());
        let term = policy
            .compiles_conditions
            .then(|| inspect::lower(condition, self.tracee.modules(), place.0, &place.1, identity));
        let path = match term.as_ref().map(|term| (term.node(), term.clone())) {
            None => ConditionPath::SwitchedOff,
            Some((Node::Constant(_), _)) => ConditionPath::Compiled,
            Some((Node::GiveUp, _)) => ConditionPath::NoTerm,
            Some((_, term)) => {
                let own = self.conditions.sites.entry(place.0).or_default().terms.entry(id).or_insert(0.into());
                *own = own.clone().or(term);
                self.conditions.changed.insert(place.0);
                return true;
            }
        };
        self.conditions.settled.entry(id).or_default().push(path);
        term.and_then(|term| term.as_constant()) != Some(0)
    }

    /// Call once the traps are planted.
    pub fn compile_conditions(&mut self) {
        for address in std::mem::take(&mut self.conditions.changed) {
            let Some(Site { terms, .. }) = self.conditions.sites.remove(&address).filter(|it| !it.terms.is_empty())
            else {
                continue;
            };
            let any = (terms.len() <= MAX_TERMS).then(|| terms.values().cloned().fold(0.into(), Term::or));
            let test = any.and_then(|term| TestCode::new(&term));
            let (has_test, code) = (test.is_some(), test.and_then(|test| Some((self.detour_at(address)?, test))));
            // The test that is there may be for other terms.
            self.tracee.unfilter(address..address.plus(1));
            let site = Site { terms, code, has_test, ..Site::default() };
            if self.usable(address, &site).is_some() {
                self.tracee.request_quiet();
            }
            self.conditions.sites.insert(address, site);
        }
    }

    fn detour_at(&self, address: Address) -> Option<Detour> {
        let mapped = self.tracee.modules().at(address)?;
        let function = mapped.debug()?.function_at(mapped.to_file(address))?;
        let parts: Vec<_> =
            function.code().map(|part| mapped.to_loaded(part.start)..mapped.to_loaded(part.end)).collect();
        Detour::plan(&self.tracee, address, &parts)
    }

    /// The code for a site, unless something else needs a trap under its jump.
    fn usable<'a>(&self, address: Address, site: &'a Site) -> Option<&'a (Detour, TestCode)> {
        let is_own = |(at, reason): (Address, &Reason)| {
            at == address && matches!(reason, Reason::Actionpoint(id, _) if site.terms.contains_key(id))
        };
        site.code.as_ref().filter(|(detour, _)| self.sites.within(detour.span()).all(is_own))
    }

    fn unfiltered(&self) -> impl Iterator<Item = (Address, &(Detour, TestCode))> {
        let sites = self.conditions.sites.iter().filter(|(address, _)| !self.tracee.is_filtered(**address));
        sites.filter_map(|(&address, site)| Some((address, self.usable(address, site)?))).chain(self.python_filter())
    }

    pub fn request_filters(&mut self) {
        if self.unfiltered().next().is_some() {
            self.tracee.request_quiet();
        }
    }

    /// A filter may have been refused or taken out for a passing reason, so it is tried again, ever less often.
    pub fn count_condition_trap(&mut self, address: Address) {
        if let Some(site) = self.conditions.sites.get_mut(&address).filter(|_| !self.tracee.is_filtered(address)) {
            site.traps += 1;
            if site.traps.is_power_of_two() {
                self.request_filters();
            }
        }
    }

    pub fn install_filters(&mut self, waiter: &mut Waiter) {
        let views = self.tracee.tids().map(|tid| self.info.view(&self.tracee, tid));
        let interrupted: Vec<Address> = views.flat_map(|view| view.interrupted_at()).collect();
        for (address, (detour, test)) in
            self.unfiltered().map(|(address, code)| (address, code.clone())).collect::<Vec<_>>()
        {
            let is_returned_to =
                interrupted.iter().any(|pc| (address.plus(-MAX_COVERED)..detour.span().end).contains(pc));
            let has_worked = !is_returned_to && self.tracee.filter(&detour, &test, waiter);
            tracing::debug!(process = %self.info.id, %address, has_worked, "installing a compiled condition");
            self.conditions.sites.entry(address).and_modify(|site| site.was_refused = !has_worked);
        }
    }

    pub fn condition_paths(&self, id: ActionpointId) -> impl Iterator<Item = ConditionPath> {
        let own = move |address| {
            self.conditions.sites.get_key_value(address).filter(|(_, site)| site.terms.contains_key(&id))
        };
        let sites = self.sites.addresses_of(id).iter().filter_map(own);
        let path = |(&address, site): (&Address, &Site)| match self.usable(address, site) {
            Some(_) if !site.was_refused => ConditionPath::Compiled,
            None if !site.has_test => ConditionPath::NoTerm,
            _ => ConditionPath::NoRoom,
        };
        sites
            .map(path)
            .chain(self.conditions.settled.get(&id).into_iter().flatten().copied())
            .chain(self.python.condition_path(id))
    }
}
