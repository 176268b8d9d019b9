//! Joins the worlds of a program that spawns into one job, in which every rank has one number.

use std::collections::{BTreeMap, HashMap};
use std::mem::take;

use super::waits::JobMpiState;
use crate::mpi::recorder::rank_state::{CommunicatorId, FIRST_FOREIGN, Kind, MpiOperation, RankMpiState};
use crate::pbs::MAX_RANKS;
use crate::pt_set::IdSet;

/// The communicators of one rank that reach into another world, each with the rank's slot in it.
fn links(state: &RankMpiState) -> impl Iterator<Item = (CommunicatorId, u32)> {
    state.record.iter().flat_map(|record| &record.communicators).filter_map(|(&id, own)| Some((id, own.slot?)))
}

/// `worlds` are by what must be added to a rank to get its process. So are the jobs that it returns.
pub fn join_worlds(worlds: BTreeMap<i64, JobMpiState>) -> BTreeMap<i64, JobMpiState> {
    // A child comes after its parents, so the first world with a link is the one that the others join.
    let (mut owners, mut bases, mut ranks) = (HashMap::new(), BTreeMap::new(), HashMap::new());
    for (&offset, world) in &worlds {
        let all = || world.ranks.values().flat_map(|state| links(state).map(move |link| (link, state.rank)));
        let is_near = |base: &i64| offset - base <= MAX_RANKS.into();
        let base = all().filter_map(|((id, _), _)| owners.get(&id).copied()).filter(is_near).min().unwrap_or(offset);
        for ((id, slot), rank) in all() {
            owners.entry(id).or_insert(base);
            ranks.insert((base, id, slot), rank.saturating_add((offset - base) as u32));
        }
        bases.insert(offset, base);
    }
    let mut jobs = BTreeMap::<i64, JobMpiState>::new();
    for (offset, world) in worlds {
        let (base, shift) = (bases[&offset], (offset - bases[&offset]) as u32);
        let job = jobs.entry(base).or_default();
        world.stopped.iter().for_each(|rank| job.stopped.insert(rank.saturating_add(shift)));
        for mut state in world.ranks.into_values() {
            if shift > 0 || links(&state).next().is_some() {
                let shared = links(&state).map(|(id, _)| id).collect();
                Renumbering { shift, shared, foreigner: &|id, slot| ranks.get(&(base, id, slot)).copied() }
                    .apply(&mut state);
            }
            job.ranks.insert(state.rank, state);
        }
    }
    jobs
}

/// For the ranks of one world.
struct Renumbering<'a> {
    shift: u32,
    /// The communicators whose ids are the same in all worlds.
    shared: std::collections::HashSet<CommunicatorId>,
    /// The rank in a slot of one of those, if hpd sees it.
    foreigner: &'a dyn Fn(CommunicatorId, u32) -> Option<u32>,
}

impl Renumbering<'_> {
    fn id(&self, id: CommunicatorId) -> CommunicatorId {
        if self.shared.contains(&id) { id } else { id ^ u64::from(self.shift) << 32 }
    }

    fn rank(&self, id: CommunicatorId, rank: u32) -> Option<u32> {
        rank.checked_sub(FIRST_FOREIGN).map_or(Some(rank + self.shift), |slot| (self.foreigner)(id, slot))
    }

    fn ranks(&self, id: CommunicatorId, ranks: &IdSet) -> IdSet {
        ranks.iter().take(2 * MAX_RANKS as usize).filter_map(|rank| self.rank(id, rank)).collect()
    }

    fn operation(&self, operation: &mut MpiOperation) {
        let (id, had_peer) = (operation.communicator, operation.peer.is_some());
        operation.peer = operation.peer.and_then(|peer| self.rank(id, peer));
        if had_peer && operation.peer.is_none() {
            operation.kind = Kind::Unknown;
        }
        (operation.sources, operation.communicator) = (self.ranks(id, &operation.sources), self.id(id));
    }

    fn apply(&self, state: &mut RankMpiState) {
        (state.rank, state.first) = (state.rank.saturating_add(self.shift), self.shift);
        let waits = state.threads.iter_mut().filter_map(|thread| thread.wait.as_mut());
        waits.flat_map(|wait| &mut wait.operations).for_each(|operation| self.operation(operation));
        let Ok(record) = &mut state.record else { return };
        record.requests.iter_mut().for_each(|operation| self.operation(operation));
        record.starts.iter_mut().for_each(|(id, ..)| *id = self.id(*id));
        if let Some(counts) = &mut record.gatherings {
            *counts = take(counts).into_iter().map(|(key, count)| (self.id(key), count)).collect();
        }
        for (id, mut own) in take(&mut record.communicators) {
            let (size, renumber) =
                (own.members.len(), |peer: &mut u32| self.rank(id, *peer).map(|new| *peer = new).is_some());
            (own.members, own.peers) = (self.ranks(id, &own.members), self.ranks(id, &own.peers));
            own.is_partial = own.members.len() < size;
            own.recent.iter_mut().for_each(|operation| self.operation(operation));
            own.sent.retain_mut(|counts| renumber(&mut counts.peer));
            own.received.retain_mut(|counts| renumber(&mut counts.peer));
            own.rounds.retain_mut(|rounds| renumber(&mut rounds.peer));
            own.rounds.sort_by_key(|rounds| (rounds.peer, rounds.class));
            record.communicators.insert(self.id(id), own);
        }
    }
}
