//! Waits that the ranks' own counts settle: window locks and epochs, partitioned messages, and gatherings.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use super::outlook::Outlook;
use crate::mpi::recorder::layout::TAG_CLASSES;
use crate::mpi::recorder::rank_state::{Communicator, CommunicatorId, Kind, MpiOperation, RankMpiState, Rounds};
use crate::pt_set::IdSet;

/// The window, the target or all, and whether the lock is shared.
type LockKey = (CommunicatorId, Option<u32>, bool);

pub(super) struct Epochs<'a> {
    ranks: &'a BTreeMap<u32, RankMpiState>,
    /// For each lock: its holders, and those of them that are known to have got it.
    holders: HashMap<LockKey, (IdSet, IdSet)>,
    /// By key and position.
    gatherings: RefCell<HashMap<(u64, u64), Outlook>>,
}

impl<'a> Epochs<'a> {
    pub fn new(ranks: &'a BTreeMap<u32, RankMpiState>) -> Self {
        let mut holders = HashMap::<LockKey, (IdSet, IdSet)>::new();
        for (&rank, record) in ranks.iter().filter_map(|(rank, state)| Some((rank, state.trusted()?))) {
            for lock in record.requests.iter().filter(|it| it.kind == Kind::HeldLock) {
                // An exclusive lock on any target keeps out a lock on all.
                for target in [lock.peer].into_iter().chain((!lock.is_shared).then_some(None)) {
                    let (all, certain) = holders.entry((lock.communicator, target, lock.is_shared)).or_default();
                    all.insert(rank);
                    lock.needs_all.then(|| certain.insert(rank));
                }
            }
        }
        Self { ranks, holders, gatherings: RefCell::default() }
    }

    pub fn outlook(&self, rank: u32, operation: &MpiOperation, own: &Communicator) -> Outlook {
        let theirs = |peer: u32, class| {
            Some(self.ranks.get(&peer)?.trusted()?.communicators.get(&operation.communicator)?.rounds_with(rank, class))
        };
        let epoch = |is_behind: fn(&Rounds, &Rounds) -> bool| {
            let pairs = || own.rounds.iter().map(|mine| (mine, theirs(mine.peer, 0)));
            let late = pairs().filter(|(mine, theirs)| theirs.is_some_and(|theirs| is_behind(mine, &theirs)));
            let outlook = Outlook::lacking(late.map(|(mine, _)| mine.peer).collect(), operation.needs_all);
            Outlook { is_unknown: own.is_partial || pairs().any(|(_, theirs)| theirs.is_none()), ..outlook }
        };
        let class = operation.tag.unwrap_or(0) % TAG_CLASSES;
        let partitioned = |peer: u32, count: fn(Rounds) -> u64, is_certain| match theirs(peer, class).map(count) {
            Some(count) if count < operation.position => Outlook::lacking(IdSet::one(peer), is_certain),
            Some(_) => Outlook { involved: IdSet::one(peer), bytes: operation.bytes, ..Outlook::default() },
            None => Outlook::unknown(),
        };
        match (operation.kind, operation.peer) {
            (Kind::Lock, _) => self.lock(rank, operation),
            (Kind::AccessEpoch, _) => epoch(|mine, theirs| theirs.offered < mine.started),
            (Kind::ExposureEpoch, _) => epoch(|mine, theirs| theirs.completed < mine.offered),
            (Kind::PartitionedReceive, Some(peer)) => partitioned(peer, |theirs| theirs.offered, true),
            (Kind::PartitionedSend, Some(peer)) if own.rounds_with(peer, class).offered < operation.position => {
                Outlook::lacking(IdSet::one(rank), true)
            }
            (Kind::PartitionedSend, Some(peer)) => partitioned(peer, |theirs| theirs.started, false),
            _ => Outlook::unknown(),
        }
    }

    fn lock(&self, rank: u32, wanted: &MpiOperation) -> Outlook {
        let (window, target) = (wanted.communicator, wanted.peer);
        let shared = [(window, target, true), (window, None, true)].into_iter().filter(|_| !wanted.is_shared);
        let rivals: Vec<_> = shared.chain([(window, target, false)]).filter_map(|key| self.holders.get(&key)).collect();
        let others = |ranks: IdSet| ranks.difference(&IdSet::one(rank));
        let mut outlook = Outlook::lacking(others(IdSet::union_of(rivals.iter().map(|it| &it.0))), false);
        if wanted.needs_all {
            outlook.essential = others(IdSet::union_of(rivals.iter().map(|it| &it.1)));
        }
        // A lock may need its target to run.
        outlook.involved = outlook.involved.union(&target.into_iter().collect());
        outlook
    }

    pub fn gathering(&self, operation: &MpiOperation) -> Outlook {
        let count = |rank: u32| {
            let counts = self.ranks.get(&rank)?.trusted()?.gatherings.as_ref()?;
            Some(counts.get(&operation.communicator).copied().unwrap_or(0))
        };
        let work_out = || {
            let absent = operation.sources.iter().filter(|&rank| count(rank).is_some_and(|it| it < operation.position));
            Outlook {
                is_unknown: operation.sources.is_empty() || operation.sources.iter().any(|rank| count(rank).is_none()),
                involved: operation.sources.clone(),
                ..Outlook::lacking(absent.collect(), true)
            }
        };
        let mut known = self.gatherings.borrow_mut();
        match operation.sources.is_empty() {
            true => work_out(),
            false => known.entry((operation.communicator, operation.position)).or_insert_with(work_out).clone(),
        }
    }
}
