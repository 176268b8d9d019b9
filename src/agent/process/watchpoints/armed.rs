//! The places that are being watched. A local in a deep recursion has thousands, so nothing here looks at them all.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::actionpoints::ActionpointId;
use crate::inspect::Watched;
use crate::target::live::WatchId;
use crate::target::{Address, Tid};

/// The call that a watched local belongs to.
#[derive(Clone, Copy)]
pub(super) struct Holder {
    pub tid: Tid,
    /// The stack pointer once it has returned.
    pub end: Address,
    pub return_address: Address,
}

pub(super) struct Armed {
    pub id: ActionpointId,
    pub watched: Watched,
    pub bytes: Vec<u8>,
    pub holder: Option<Holder>,
    /// For a thread-local variable: whose it is.
    pub owner: Option<Tid>,
    pub is_enabled: bool,
    pub on_reads: bool,
}

#[derive(Default)]
pub(super) struct ArmedSet {
    /// In the order of arming. The ranges, holders and owners must not be changed.
    pub all: BTreeMap<WatchId, Armed>,
    next: WatchId,
    by_start: BTreeSet<(Address, WatchId)>,
    /// No range was ever longer.
    longest: u64,
    by_holder: BTreeSet<(Tid, Address, WatchId)>,
    by_owner: BTreeSet<(Tid, WatchId)>,
    /// How many holders return to each address.
    returns: BTreeMap<Address, usize>,
}

impl ArmedSet {
    /// `None` if the same watchpoint has that place already.
    pub fn insert(&mut self, armed: Armed) -> Option<WatchId> {
        let (key, Range { start, end }) = (self.next, armed.watched.range.clone());
        let mut alike = self.by_start.range((start, 0)..(start, key)).map(|(_, key)| &self.all[key]);
        if alike.any(|known| (known.id, known.watched.range.end) == (armed.id, end)) {
            return None;
        }
        (self.next, self.longest) = (key + 1, self.longest.max(end.0 - start.0));
        self.by_start.insert((start, key));
        self.by_owner.extend(armed.owner.map(|owner| (owner, key)));
        if let Some(holder) = armed.holder {
            self.by_holder.insert((holder.tid, holder.end, key));
            *self.returns.entry(holder.return_address).or_default() += 1;
        }
        self.all.insert(key, armed);
        Some(key)
    }

    pub fn remove(&mut self, key: WatchId) -> Option<Armed> {
        let armed = self.all.remove(&key)?;
        self.by_start.remove(&(armed.watched.range.start, key));
        if let Some(owner) = armed.owner {
            self.by_owner.remove(&(owner, key));
        }
        if let Some(Holder { tid, end, return_address }) = armed.holder {
            self.by_holder.remove(&(tid, end, key));
            self.returns.entry(return_address).and_modify(|count| *count -= 1);
            self.returns.extract_if(return_address..=return_address, |_, count| *count == 0).for_each(drop);
        }
        Some(armed)
    }

    pub fn overlapping(&self, range: &Range<Address>) -> impl Iterator<Item = WatchId> {
        let lowest = Address(range.start.0.saturating_sub(self.longest));
        let near = self.by_start.range((lowest, 0)..(range.end, 0)).map(|&(_, key)| key);
        near.filter(|key| self.all[key].watched.range.end > range.start)
    }

    /// The locals of this thread's frames that end at or below `sp`.
    pub fn returned(&self, tid: Tid, sp: Address) -> Vec<WatchId> {
        self.by_holder.range((tid, Address(0), 0)..=(tid, sp, WatchId::MAX)).map(|&(.., key)| key).collect()
    }

    pub fn owned_by(&self, tid: Tid) -> Vec<WatchId> {
        self.by_owner.range((tid, 0)..=(tid, WatchId::MAX)).map(|&(_, key)| key).collect()
    }

    pub fn thread_locals(&self) -> impl Iterator<Item = (Tid, &Armed)> {
        self.by_owner.iter().map(|(tid, key)| (*tid, &self.all[key]))
    }

    pub fn return_addresses(&self) -> impl Iterator<Item = Address> {
        self.returns.keys().copied()
    }
}
