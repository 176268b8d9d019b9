//! Looks for the likely cause behind the waits.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::diagnosis::{Diagnosis, Finding, Pending, Slip, Waiting};
use super::matching::Stray;
use super::threads;
use super::waits::Analysis;
use crate::mpi::recorder::rank_state::{Kind, Phase, RankMpiState};
use crate::pt_set::IdSet;

/// Each stray message is compared with each waiting receive, so both are cut off here.
const MAX_COMPARED: usize = 2000;

/// The first kind of explanation that fits. Those after it would mostly describe its consequences.
pub(super) fn find(analysis: &Analysis<'_>, diagnosis: &Diagnosis) -> Vec<Finding> {
    let searches: [&dyn Fn() -> Vec<Finding>; 10] = [
        &|| thread_cycles(analysis, diagnosis),
        &|| mismatches(analysis),
        &|| weigh(near_misses(diagnosis), analysis, diagnosis),
        &|| unready(diagnosis),
        &|| finalized(analysis, diagnosis),
        &|| held_locks(diagnosis),
        &|| skipped(analysis, diagnosis),
        &|| Vec::from_iter(cycle(diagnosis)),
        &|| stragglers(diagnosis),
        &|| odd_ones_out(diagnosis),
    ];
    searches.iter().map(|search| search()).find(|found| !found.is_empty()).unwrap_or_default()
}

/// The first in each communicator that is still remembered.
fn mismatches(analysis: &Analysis<'_>) -> Vec<Finding> {
    let mut remembered = BTreeMap::new();
    let records = analysis.job.ranks.values().filter_map(|state| state.trusted());
    for (&id, communicator) in records.flat_map(|record| &record.communicators) {
        let (_, positions) = remembered.entry(id).or_insert((communicator, BTreeSet::new()));
        positions.extend(communicator.recent.iter().map(|operation| operation.position));
    }
    let mut found = Vec::new();
    for (id, (communicator, positions)) in remembered {
        let mut meetings =
            positions.into_iter().map(|position| analysis.meeting(id, &communicator.members, position, 0));
        // Programs get away with different sizes, so those count only where someone is waiting.
        let first = meetings.find(|meeting| match meeting.versions.as_slice() {
            [first, others @ ..] if !others.is_empty() => {
                !meeting.inside.is_empty() || others.iter().any(|it| (&it.call, it.root) != (&first.call, first.root))
            }
            _ => false,
        });
        found.extend(
            first
                .map(|it| Finding::Mismatch { communicator: communicator.name.clone(), versions: it.versions.clone() }),
        );
    }
    found
}

fn slip(stray: &Stray, rank: u32, receive: &Pending) -> Option<Slip> {
    let differences = [
        (Slip::Tag, receive.tag.is_some() && receive.tag != stray.tag),
        (Slip::Communicator, receive.communicator_id != stray.communicator_id),
        (Slip::Source, receive.peer.is_some_and(|source| source != stray.from)),
        (Slip::Destination, rank != stray.to),
    ];
    let mut slips = differences.into_iter().filter(|(_, differs)| *differs).map(|(slip, _)| slip);
    slips.next().filter(|_| slips.next().is_none() && stray.tag.is_some())
}

fn near_misses(diagnosis: &Diagnosis) -> Vec<Finding> {
    let (mut receives, stuck) = (Vec::new(), diagnosis.hanging());
    for (ranks, queue) in &diagnosis.queues {
        for rank in ranks.intersection(&stuck).iter().take(MAX_COMPARED) {
            receives
                .extend(queue.iter().filter(|it| it.kind.takes_message() && it.lacks_something()).map(|it| (rank, it)));
        }
    }
    receives.truncate(MAX_COMPARED);
    let closest = |stray: &Stray| {
        let slips = receives.iter().filter_map(|&(rank, receive)| Some((slip(stray, rank, receive)?, rank, receive)));
        slips.min_by_key(|found| found.0).map(|(slip, rank, receive)| (slip, stray.clone(), rank, receive.clone()))
    };
    let found: Vec<_> = diagnosis.strays.iter().take(MAX_COMPARED).filter_map(closest).collect();
    let likeliest = found.iter().map(|found| found.0).min();
    let found = found.into_iter().filter(|found| Some(found.0) == likeliest);
    found
        .map(|(slip, stray, rank, receive)| Finding::NearMiss { slip, stray, rank, receive, is_doubtful: false })
        .collect()
}

/// A message from or to another rank may be innocent, and only early. Then what matters is a rank that has left
/// without sending, or a cycle of receives.
fn weigh(mut near_misses: Vec<Finding>, analysis: &Analysis<'_>, diagnosis: &Diagnosis) -> Vec<Finding> {
    if !matches!(near_misses.first(), Some(Finding::NearMiss { slip: Slip::Source | Slip::Destination, .. })) {
        return near_misses;
    }
    let mut departures = finalized(analysis, diagnosis);
    if !departures.is_empty() {
        // Several such messages are what a program looks like in which all but one did their part.
        if let [Finding::NearMiss { is_doubtful, .. }] = near_misses.as_mut_slice() {
            *is_doubtful = true;
            departures.append(&mut near_misses);
        }
        return departures;
    }
    let is_explained = |rank: u32| {
        let is_collective = |place: &Waiting| place.operations.iter().all(|it| it.kind.is_collective());
        near_misses.iter().any(|it| matches!(it, Finding::NearMiss { rank: own, .. } if *own == rank))
            || diagnosis.places.iter().any(|(ranks, place)| ranks.contains(rank) && is_collective(place))
    };
    let cycle = cycle(diagnosis).filter(|cycle| !cycle.suspects().iter().all(is_explained));
    near_misses.splice(..0, cycle);
    near_misses
}

fn deadlocked_places(diagnosis: &Diagnosis) -> impl Iterator<Item = (IdSet, &Waiting)> {
    let stuck = diagnosis.hanging();
    let places = diagnosis.places.iter().map(move |(ranks, place)| (ranks.intersection(&stuck), place));
    places.filter(|(ranks, place)| !ranks.is_empty() && !place.operations.is_empty())
}

fn finalized(analysis: &Analysis<'_>, diagnosis: &Diagnosis) -> Vec<Finding> {
    let gone = analysis.in_phases(Phase::InFinalize..);
    let finding = |(waiters, place): (IdSet, &Waiting)| {
        let deserters = |operation: &Pending| {
            let missing = operation.missing.as_ref()?;
            let ranks = missing.intersection(&gone);
            let is_decisive = !ranks.is_empty() && (!operation.kind.is_message() || ranks == *missing);
            is_decisive.then(|| Finding::Finalized { ranks, waiters: waiters.clone(), operation: operation.clone() })
        };
        place.operations.iter().find_map(deserters)
    };
    deadlocked_places(diagnosis).filter_map(finding).collect()
}

fn thread_cycles(analysis: &Analysis<'_>, diagnosis: &Diagnosis) -> Vec<Finding> {
    let (stuck, mut found) = (diagnosis.stuck(), BTreeMap::<Vec<u32>, IdSet>::new());
    // In a rank that waits in MPI, a cycle among other threads need not be what holds the job up.
    let is_cause = |state: &&RankMpiState| match threads::waits_on_itself(&state.threads) {
        true => stuck.contains(state.rank),
        false => state.waits().next().is_none() && threads::cycle(&state.threads).is_some(),
    };
    for state in analysis.job.ranks.values().filter(is_cause) {
        let cycle = threads::cycle(&state.threads).unwrap_or_default();
        found.entry(cycle.iter().filter_map(|thread| thread.thread).collect()).or_default().insert(state.rank);
    }
    found.into_iter().map(|(threads, ranks)| Finding::ThreadCycle { ranks, threads }).collect()
}

fn unready(diagnosis: &Diagnosis) -> Vec<Finding> {
    let finding = |(ranks, place): (IdSet, &Waiting)| {
        let waits_for_itself = |it: &&Pending| it.missing.as_ref().is_some_and(|missing| missing.intersects(&ranks));
        let operation = place.operations.iter().filter(|it| it.kind == Kind::PartitionedSend).find(waits_for_itself)?;
        Some(Finding::Unready { operation: operation.clone(), ranks })
    };
    deadlocked_places(diagnosis).filter_map(finding).collect()
}

/// Only holders that wait for no lock themselves. Those that do are in a cycle, or behind such a holder.
fn held_locks(diagnosis: &Diagnosis) -> Vec<Finding> {
    let wants_lock = |place: &Waiting| place.operations.iter().any(|it| it.kind == Kind::Lock && it.lacks_something());
    let (queued, others): (Vec<_>, Vec<_>) = deadlocked_places(diagnosis).partition(|(_, place)| wants_lock(place));
    let mut found = Vec::new();
    for (holders, place) in others.iter().take(MAX_COMPARED) {
        let is_held_up =
            |(_, theirs): &&(IdSet, &Waiting)| theirs.waits_for.as_ref().is_some_and(|it| it.intersects(holders));
        let held_up: Vec<_> = queued.iter().take(MAX_COMPARED).filter(is_held_up).collect();
        let Some(wanted) = held_up.first().map(|(_, theirs)| &theirs.operations[0]) else { continue };
        let ranks = wanted.missing.as_ref().map(|missing| missing.intersection(holders)).unwrap_or_default();
        let queues = diagnosis.queues.iter().filter(|(owners, _)| owners.intersects(&ranks));
        let locks = queues.flat_map(|(_, queue)| queue).filter(|it| it.kind == Kind::HeldLock);
        let locks = locks.filter(|it| it.communicator_id == wanted.communicator_id);
        found.extend(locks.max_by_key(|it| it.peer == wanted.peer).map(|lock| Finding::HeldLock {
            ranks,
            lock: lock.clone(),
            call: place.call.clone(),
            frame: place.frame.clone(),
            waiters: IdSet::union_of(held_up.iter().map(|(waiters, _)| waiters)),
        }));
    }
    found
}

/// Where collectives wait for each other, the few have strayed from the many. So has a rank that is in a collective
/// while its part in an epoch or a persistent operation is still to do.
fn skipped(analysis: &Analysis<'_>, diagnosis: &Diagnosis) -> Vec<Finding> {
    let places: Vec<_> = deadlocked_places(diagnosis).take(MAX_COMPARED).collect();
    let is_joint = |place: &Waiting| place.operations.iter().all(|it| it.kind.is_joint());
    let mut found = BTreeMap::new();
    for (waiters, place) in &places {
        let Some(operation) = place.operations.first() else { continue };
        let Some(missing) = operation.missing.as_ref().filter(|_| operation.lacks_something()) else { continue };
        let is_right = match operation.kind {
            Kind::AccessEpoch | Kind::ExposureEpoch => true,
            kind => {
                kind.is_joint() && analysis.participants(waiters, operation).union(missing).len() > 2 * missing.len()
            }
        };
        for (index, (strayed, theirs)) in places.iter().enumerate().filter(|(_, it)| is_right && is_joint(it.1)) {
            let ranks = strayed.intersection(missing);
            let (call, frame, operation) = (theirs.call.clone(), theirs.frame.clone(), operation.clone());
            if !ranks.is_empty() {
                let new = Finding::Skipped { ranks, call, frame, waiters: IdSet::default(), operation };
                if let Finding::Skipped { waiters: all, .. } = found.entry(index).or_insert(new) {
                    *all = all.union(waiters);
                }
            }
        }
    }
    found.into_values().collect()
}

impl Analysis<'_> {
    /// Everyone who must take part in an operation that `waiters` are in.
    fn participants(&self, waiters: &IdSet, operation: &Pending) -> IdSet {
        let members = || {
            let state = self.job.ranks.get(&waiters.first()?)?;
            let own = state.trusted()?.communicators.get(&operation.communicator_id).map(|it| it.members.clone());
            let mut waits = state.waits().flat_map(|wait| &wait.operations);
            own.or_else(|| waits.find(|it| it.kind == Kind::Gathering).map(|it| it.sources.clone()))
        };
        members().unwrap_or_default()
    }
}

fn cycle(diagnosis: &Diagnosis) -> Option<Finding> {
    let waiters = deadlocked_places(diagnosis).fold(IdSet::default(), |all, (ranks, _)| all.union(&ranks));
    let mut edges = HashMap::new();
    for (ranks, place) in deadlocked_places(diagnosis) {
        let edge = |it: &Pending| Some((it.missing.as_ref()?.intersection(&waiters).first()?, it.kind == Kind::Send));
        edges.extend(
            place.operations.iter().find_map(edge).iter().flat_map(|&edge| ranks.iter().map(move |rank| (rank, edge))),
        );
    }
    let (mut path, mut seen, mut rank) = (Vec::new(), HashMap::new(), waiters.first()?);
    while !seen.contains_key(&rank) {
        seen.insert(rank, path.len());
        path.push(rank);
        rank = edges.get(&rank)?.0;
    }
    let ranks = path.split_off(seen[&rank]);
    Some(Finding::Cycle { has_standard_send: ranks.iter().any(|rank| edges[rank].1), ranks })
}

fn stragglers(diagnosis: &Diagnosis) -> Vec<Finding> {
    let waits = diagnosis.places.iter().filter_map(|(_, place)| place.waits_for.as_ref());
    let awaited = IdSet::union_of(waits);
    let at_work = diagnosis.places.iter().filter(|(_, place)| place.waits_for.is_none() && place.operations.is_empty());
    let finding = |(ranks, place): &(IdSet, Waiting)| {
        let ranks = Some(ranks.intersection(&awaited)).filter(|ranks| !ranks.is_empty())?;
        Some(Finding::Straggler { ranks, call: place.call.clone(), frame: place.frame.clone() })
    };
    // A rank with several threads to show is named once.
    let mut named = IdSet::default();
    let is_new = |found: &Finding| {
        let ranks = found.suspects();
        let is_new = !ranks.is_subset(&named);
        named = named.union(&ranks);
        is_new
    };
    at_work.filter_map(finding).filter(is_new).collect()
}

/// Ranks outside MPI if most are inside, or else the few that are in another call than most.
fn odd_ones_out(diagnosis: &Diagnosis) -> Vec<Finding> {
    let is_most = |(ranks, place): &&(IdSet, Waiting)| place.call.is_some() && ranks.len() * 2 > diagnosis.size.into();
    let Some((usual, _)) = diagnosis.places.iter().find(is_most).filter(|(_, place)| place.waits_for.is_none()) else {
        return Vec::new();
    };
    let others = || diagnosis.places.iter().filter(|(ranks, _)| !ranks.is_subset(usual));
    let has_outsiders = others().any(|(_, place)| place.call.is_none());
    let odd = others().filter(|(_, place)| place.call.is_none() == has_outsiders);
    odd.map(|(ranks, it)| Finding::OddOneOut { ranks: ranks.clone(), call: it.call.clone(), frame: it.frame.clone() })
        .collect()
}
