//! Looks for the likely cause behind the waits.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::diagnosis::{Diagnosis, Finding, Pending, Slip, Waiting};
use super::matching::Stray;
use super::waits::Analysis;
use crate::mpi::recorder::rank_state::{Kind, Phase};
use crate::pt_set::IdSet;

/// Each stray message is compared with each waiting receive, so both are cut off here.
const MAX_COMPARED: usize = 2000;

/// The first kind of explanation that fits. Those after it would mostly describe its consequences.
pub(super) fn find(analysis: &Analysis<'_>, diagnosis: &Diagnosis) -> Vec<Finding> {
    let searches: [&dyn Fn() -> Vec<Finding>; 6] = [
        &|| mismatches(analysis),
        &|| weigh(near_misses(diagnosis), analysis, diagnosis),
        &|| finalized(analysis, diagnosis),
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
        let mut meetings = positions.into_iter().map(|position| analysis.meeting(id, &communicator.members, position));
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
    let (mut receives, stuck) = (Vec::new(), diagnosis.stuck());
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
    let stuck = diagnosis.stuck();
    let places = diagnosis.places.iter().map(move |(ranks, place)| (ranks.intersection(&stuck), place));
    places.filter(|(ranks, place)| !ranks.is_empty() && !place.operations.is_empty())
}

fn finalized(analysis: &Analysis<'_>, diagnosis: &Diagnosis) -> Vec<Finding> {
    let gone = analysis.in_phases(Phase::InFinalize..);
    let finding = |(waiters, place): (IdSet, &Waiting)| {
        let deserters = |operation: &Pending| {
            let missing = operation.missing.as_ref()?;
            let ranks = missing.intersection(&gone);
            let is_decisive = !ranks.is_empty() && (operation.kind.is_collective() || ranks == *missing);
            is_decisive.then(|| Finding::Finalized { ranks, waiters: waiters.clone(), operation: operation.clone() })
        };
        place.operations.iter().find_map(deserters)
    };
    deadlocked_places(diagnosis).filter_map(finding).collect()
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
    at_work.filter_map(finding).collect()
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
