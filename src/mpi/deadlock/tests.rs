//! Holds the wait-for analysis against a plain model of MPI, on random programs stopped at random moments.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;

use super::waits::JobMpiState;
use crate::mpi::recorder::layout::{TAG_CLASSES, WORLD};
use crate::mpi::recorder::rank_state::{
    Activity, Communicator, Gap, Kind, MessageCounts, MpiOperation, Phase, RankMpiState, Record, Stillness, Wait,
};
use crate::pt_set::IdSet;

const SIZE: u32 = 3;

#[derive(Clone, Copy, Debug)]
struct Call {
    kind: Kind,
    peer: Option<u32>,
    tag: Option<u32>,
}

#[derive(Clone, Debug, Default)]
struct Rank {
    program: Vec<Call>,
    done: usize,
    is_inside: bool,
    /// Sender and tag, in the order of sending.
    inbox: Vec<(u32, u32)>,
    barriers: u64,
    /// By whether they count sends, their peer, and their class of tags.
    message_counts: BTreeMap<(bool, u32, u32), MessageCounts>,
}

impl Rank {
    fn count(&mut self, is_send: bool, peer: u32, tag: u32) {
        let counts = self.message_counts.entry((is_send, peer, tag % TAG_CLASSES)).or_default();
        (counts.peer, counts.last_tag, counts.count) = (peer, tag, counts.count + 1);
        counts.tag_sum += u64::from(tag);
        counts.tag_square_sum += u64::from(tag * tag);
    }

    fn state(&self, rank: u32) -> RankMpiState {
        let call = self.program.get(self.done).filter(|_| self.is_inside);
        let operation = call.map(|&Call { kind, peer, tag }| MpiOperation {
            serial: self.done as u64 + 1,
            kind,
            call: format!("{kind:?}").into(),
            line: None,
            communicator: WORLD,
            peer,
            tag,
            bytes: 0,
            position: match (kind.is_send(), peer, tag) {
                (true, Some(peer), Some(tag)) => self.message_counts[&(true, peer, tag % TAG_CLASSES)].count,
                _ => self.barriers,
            },
            ..MpiOperation::default()
        });
        let message_counts =
            |is_send| self.message_counts.iter().filter(|it| it.0.0 == is_send).map(|it| it.1.clone()).collect();
        let (members, peers) = (IdSet::range(0, SIZE - 1), IdSet::range(0, SIZE - 1));
        let (collectives, sent, received) = (self.barriers, message_counts(true), message_counts(false));
        let world = Communicator { members, peers, collectives, sent, received, ..Communicator::default() };
        let phase = if self.done == self.program.len() { Phase::Finalized } else { Phase::Working };
        let thread = Activity {
            call: operation.as_ref().map(|operation| operation.call.clone()),
            wait: operation.map(|operation| Wait { operations: vec![operation], ..Wait::default() }),
            ..Activity::default()
        };
        let record = Ok(Record { phase, communicators: [(WORLD, world)].into(), ..Record::default() });
        RankMpiState { rank, size: SIZE, first: 0, threads: vec![thread], record, stillness: Stillness::default() }
    }
}

#[derive(Clone, Debug)]
struct Model(Vec<Rank>);

impl Model {
    /// Begins or ends one call, if that is possible. A standard send is always buffered.
    fn step(&mut self, rank: u32) -> bool {
        let (ranks, own) = (&mut self.0, rank as usize);
        let Some(&Call { kind, peer, tag }) = ranks[own].program.get(ranks[own].done) else { return false };
        let message = peer.zip(tag).filter(|_| kind.is_send());
        if !std::mem::replace(&mut ranks[own].is_inside, true) {
            ranks[own].barriers += u64::from(kind.is_collective());
            if let Some((peer, tag)) = message {
                ranks[own].count(true, peer, tag);
                ranks[peer as usize].inbox.push((rank, tag));
            }
            return true;
        }
        let has_ended = match (kind, message) {
            (Kind::SynchronousSend, Some((peer, tag))) => !ranks[peer as usize].inbox.contains(&(rank, tag)),
            (Kind::Receive, _) => {
                let fits = |&(from, sent): &(u32, u32)| peer.unwrap_or(from) == from && tag.unwrap_or(sent) == sent;
                let taken = ranks[own].inbox.iter().position(fits).map(|index| ranks[own].inbox.remove(index));
                taken.map(|(from, tag)| ranks[own].count(false, from, tag)).is_some()
            }
            (Kind::AmongAll, _) => ranks.iter().all(|other| other.barriers >= ranks[own].barriers),
            _ => true,
        };
        (ranks[own].is_inside, ranks[own].done) = (!has_ended, ranks[own].done + usize::from(has_ended));
        has_ended
    }

    fn run_to_the_end(&mut self) {
        while (0..SIZE).any(|rank| self.step(rank)) {}
    }

    fn job(&self) -> JobMpiState {
        JobMpiState {
            ranks: (0..).zip(&self.0).map(|(rank, own)| (rank, own.state(rank))).collect(),
            ..JobMpiState::default()
        }
    }
}

fn models(tags: &'static [u32]) -> impl Strategy<Value = Model> {
    let (peer, tag) = (0..SIZE, proptest::sample::select(tags));
    let send = (prop_oneof![Just(Kind::Send), Just(Kind::SynchronousSend)], peer.clone(), tag.clone());
    let receive = (proptest::option::of(peer), proptest::option::of(tag));
    let call = prop_oneof![
        5 => send.prop_map(|(kind, peer, tag)| Call { kind, peer: Some(peer), tag: Some(tag) }),
        4 => receive.prop_map(|(peer, tag)| Call { kind: Kind::Receive, peer, tag }),
        1 => Just(Call { kind: Kind::AmongAll, peer: None, tag: None }),
    ];
    vec(vec(call, 0..7).prop_map(|program| Rank { program, ..Rank::default() }), SIZE as usize).prop_map(Model)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn a_rank_that_is_called_deadlocked_never_moves(
        mut model in models(&[1, 2, 1 + TAG_CLASSES, 1 + 2 * TAG_CLASSES]),
        before in vec(0..SIZE, 0..40),
        after in vec(0..SIZE, 0..20),
        unrecorded in 0..4 * SIZE,
    ) {
        before.into_iter().for_each(|rank| _ = model.step(rank));
        let (mut job, mut later) = (model.job(), model.clone());
        job.ranks.entry(unrecorded).and_modify(|state| state.record = Err(Gap::NoRecorder));
        after.into_iter().for_each(|rank| _ = later.step(rank));
        later.run_to_the_end();
        for rank in job.diagnose().deadlocked.iter() {
            prop_assert_eq!(later.0[rank as usize].done, model.0[rank as usize].done, "rank {}", rank);
        }
    }

    #[test]
    fn every_rank_that_can_never_move_is_found(mut model in models(&[1, 2]), order in vec(0..SIZE, 0..40)) {
        order.into_iter().for_each(|rank| _ = model.step(rank));
        model.run_to_the_end();
        let (mut job, length) = (model.job(), Duration::from_secs(1));
        job.ranks.values_mut().for_each(|state| state.stillness = Stillness { length, age: Duration::ZERO });
        let stuck: IdSet = (0..SIZE).filter(|&rank| model.0[rank as usize].is_inside).collect();
        prop_assert_eq!(job.diagnose().deadlocked, stuck);
    }

    #[test]
    fn no_length_of_standing_still_is_a_proof(mut model in models(&[1, 2]), order in vec(0..SIZE, 0..40)) {
        order.into_iter().for_each(|rank| _ = model.step(rank));
        let (mut job, length) = (model.job(), Duration::from_secs(1_000_000));
        let at_once = job.diagnose();
        job.ranks.values_mut().for_each(|state| state.stillness = Stillness { length, age: Duration::ZERO });
        prop_assert_eq!(job.diagnose().deadlocked, at_once.deadlocked);
        prop_assert!(at_once.probably_deadlocked.is_empty());
    }
}
