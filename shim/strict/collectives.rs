//! Compares each member's collective with its left neighbour's, and where amounts differ by pair, with each peer's.

use alloc::collections::btree_map::Entry;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;

use super::basics::Operator;
use super::channel::Body;
use super::communicators::Communicator;
use super::findings::{Finding, Origin, kind};
use super::layout::{gap, step};
use super::signature::{Difference, Signature};
use super::{Checker, Visit, with_checker};
use crate::calls::roles::{FileAction, Way, WindowAction};
use crate::calls::{Kind, Length, Role, Timing};
use crate::layout::kind::AMONG_ALL;
use crate::movement::Movement;
use crate::system;
use crate::table::mix;

/// In so many passes of a line, a member waits so many nanoseconds for its neighbour's note. A mismatch is then
/// reported at its line, and before the library hangs or ends the job.
const PATIENT_PASSES: u64 = 2;
const PATIENCE: u64 = 300_000_000;
/// In a larger communicator, all pairs compare their amounts only in the first so many exchanges, and in one of every
/// so many after those.
const SMALL: i32 = 8;
const FULL_EXCHANGES: u64 = 32;
const MAX_UNCOMPARED: usize = 1 << 17;

/// What a member brings to a collective, or what it has for one peer.
#[derive(Clone, Copy)]
pub struct Share {
    origin: Origin,
    signature: Signature,
    communicator: u64,
    sequence: u64,
    /// A digest of the other arguments that must be alike.
    settings: u64,
    /// The member's rank in the communicator.
    rank: i32,
    root: i32,
    operator: Operator,
    is_for_one_peer: bool,
    /// The member has passed a bad argument.
    is_unknown: bool,
}

/// The communicator, the sequence number, the other member's world rank, and `is_for_one_peer`.
type Key = (u64, u64, i32, bool);

#[derive(Default)]
pub struct Collectives {
    /// The first of each two to have come. This rank's own has the position of its call, and another's has 0.
    uncompared: BTreeMap<Key, (Share, u64)>,
    /// After members have differed in the call itself, the later ones on that communicator tell nothing new.
    out_of_step: BTreeSet<u64>,
    /// How many calls had begun when the last collective of all ranks ended.
    last_end: u64,
}

impl Visit<'_> {
    fn is_collective(&self) -> bool {
        match self.call.entry.role {
            Role::MakeCommunicator(way) => way != Way::FromGroup,
            Role::Collective(_) | Role::Open | Role::Close(_) => true,
            role => matches!(role, Role::Window(WindowAction::Fence) | Role::File(FileAction::Together)),
        }
    }

    /// The communicator of a collective whose members are compared.
    fn ring(&self) -> Option<&Communicator> {
        self.communicator.as_deref().filter(|it| self.is_collective() && it.id != 0 && !it.is_inter)
    }

    fn left_key(&self) -> Option<Key> {
        let ring = self.ring()?;
        Some((ring.id, ring.collectives.get(), ring.world_rank((ring.rank + ring.size - 1) % ring.size), false))
    }

    /// A digest of the arguments that `setting_named` names.
    fn settings(&self) -> u64 {
        let (call, abi) = (self.call, &self.call.library.abi);
        let list =
            |index: usize, count: i32| (0..count).fold(0, |digest, at| mix(digest, call.element(index, at) as u64));
        match self.origin.name() {
            "MPI_Cart_create" => {
                let periods = (0..call.int(1)).fold(0, |digest, at| mix(digest, (call.element(3, at) != 0).into()));
                mix(list(2, call.int(1)), periods)
            }
            "MPI_Graph_create" => list(2, call.int(1)),
            "MPI_Intercomm_create" => call.number(1) as u64,
            "MPI_File_open" => call.number(2) as u64,
            "MPI_File_set_size" | "MPI_File_preallocate" => call.number(1) as u64,
            "MPI_File_seek_shared" => mix(call.number(1) as u64, call.number(2) as u64),
            "MPI_File_set_atomicity" => (call.int(1) != 0).into(),
            "MPI_Win_fence" => (call.int(0) & (abi.mode_no_precede | abi.mode_no_succeed)) as u64,
            _ => 0,
        }
    }

    fn has_count_arrays(&self) -> bool {
        self.call.entry.call.parameters.iter().any(|it| it.kind == Kind::Count && it.length != Length::One)
    }
}

fn setting_named(call: &str) -> &'static str {
    match call {
        "MPI_Cart_create" => "grid",
        "MPI_Graph_create" => "graph",
        "MPI_Intercomm_create" => "local leader",
        "MPI_File_open" => "access mode",
        "MPI_File_set_size" | "MPI_File_preallocate" => "size",
        "MPI_File_seek_shared" => "position",
        "MPI_File_set_atomicity" => "flag",
        "MPI_Win_fence" => "choice of MPI_MODE_NOPRECEDE and MPI_MODE_NOSUCCEED",
        _ => "list of counts",
    }
}

fn amounts_differ(origin: Origin, difference: Difference, text: String) -> Finding {
    let (kind, remedy) = match difference {
        Difference::Amount => (kind::COLLECTIVE_MISMATCH, "make the counts agree"),
        _ => (kind::TYPE_MISMATCH, "use the same types at both ends"),
    };
    Finding::new(kind, origin, format!("{text}; {remedy}")).warning_if(difference == Difference::Names)
}

fn mismatch(own: &Share, other: &Share) -> Option<Finding> {
    let (name, rank) = (own.origin.name(), other.rank);
    let differs = |text: String| Some(Finding::new(kind::COLLECTIVE_MISMATCH, own.origin, text));
    let operators = [own.operator, other.operator];
    if own.origin.call != other.origin.call {
        let text = format!("called {name} where rank {rank} calls {}", other.origin.name());
        return differs(text + "; all members must make the same collective calls in the same order")
            .filter(|_| !own.is_for_one_peer);
    } else if own.is_unknown || other.is_unknown {
        return None;
    } else if own.root != other.root {
        let text = format!("called {name} with root {}, but rank {rank} with root {}", own.root, other.root);
        return differs(text + "; all members must pass the same root").filter(|_| !own.is_for_one_peer);
    } else if own.operator != other.operator && !operators.contains(&Operator::NONE) {
        let [own, others] = operators.map(Operator::name);
        return differs(format!(
            "called {name} with {own}, but rank {rank} with {others}; all members must pass the same operation"
        ));
    }
    let [wanted, got] = [own, other].map(|it| move || it.signature.describe());
    match own.signature.compare(other.signature) {
        Some(difference) if own.is_for_one_peer => Some(amounts_differ(
            own.origin,
            difference,
            format!("expects {} from rank {rank} in {name}, which sends {}", wanted(), got()),
        )),
        Some(difference) => Some(amounts_differ(
            own.origin,
            difference,
            format!("called {name} with {}, but rank {rank} with {}", wanted(), got()),
        )),
        None if own.settings != other.settings => differs(format!(
            "called {name} with another {} than rank {rank}; all members must pass the same",
            setting_named(name)
        )),
        None => None,
    }
}

#[inline]
pub fn await_neighbour(visit: &Visit<'_>) {
    if visit.times > PATIENT_PASSES || visit.call.entry.timing != Timing::Blocking {
        return;
    }
    let (Some(left), deadline) = (visit.left_key(), system::coarse_time() + PATIENCE) else { return };
    let is_compared = |checker: &mut Checker| {
        checker.position = visit.position;
        checker.take_notes();
        let own = (left.0, left.1, 0, false)..=(left.0, left.1, i32::MAX, true);
        checker.collectives.uncompared.range(own).all(|(_, it)| it.1 == 0)
    };
    while !with_checker(is_compared) && system::coarse_time() < deadline {}
}

impl Checker {
    pub fn begin_collective(&mut self, visit: &mut Visit<'_>) {
        let Some(communicator) = visit.communicator.clone().filter(|_| visit.is_collective()) else { return };
        communicator.collectives.update(|count| count + 1);
        if visit.ring().is_none() || !self.channel.is_open() {
            return if communicator.id != 0 && communicator.is_inter {
                self.findings.note_gap(gap::COMMUNICATOR)
            };
        }
        let mut share = Share {
            origin: visit.origin,
            signature: Signature::UNKNOWN,
            communicator: communicator.id,
            sequence: communicator.collectives.get(),
            settings: 0,
            rank: communicator.rank,
            root: visit.call.int_of(Kind::Root).unwrap_or(0),
            operator: self.operator(visit),
            is_for_one_peer: false,
            is_unknown: !visit.is_valid,
        };
        if visit.is_valid {
            (share.signature, share.settings) = self.common_amount(visit, &communicator);
            share.settings ^= visit.settings();
        }
        if let Some((_, _, left, _)) = visit.left_key().filter(|_| communicator.size > 1) {
            self.send_note(
                communicator.world_rank((communicator.rank + 1) % communicator.size),
                Body::Collective(share),
            );
            self.add_share(left, share, true);
        }
        if visit.movement.is_among_neighbours() || visit.has_count_arrays() {
            self.compare_pairs(
                visit,
                &communicator,
                Share { is_for_one_peer: true, settings: 0, operator: Operator::NONE, ..share },
            );
        }
        if !visit.movement.is_among_neighbours()
            && visit.call.entry.timing != Timing::Persistent
            && communicator.size > 1
        {
            let is_barrier = match visit.call.entry.role {
                Role::Collective(shape) => shape.kind == AMONG_ALL,
                role => matches!(role, Role::MakeCommunicator(_) | Role::Open),
            };
            let kind = if is_barrier { step::SYNCHRONISING_COLLECTIVE } else { step::LOOSE_COLLECTIVE };
            visit.operation.step = Some(self.begin_step(visit.moment(), kind, mix(share.communicator, share.sequence)));
        }
    }

    /// The amount that every member must have, and a digest of the counts that all must pass alike.
    fn common_amount(&mut self, visit: &Visit<'_>, communicator: &Communicator) -> (Signature, u64) {
        let (sides, middle, rank) = (visit.sides(), visit.call.receive_side(), communicator.rank);
        if visit.movement == Movement::None || visit.movement.is_among_neighbours() || !sides.sends && !sides.receives {
            return (Signature::UNKNOWN, 0);
        }
        let [sent, received] = [(sides.sends, 0), (sides.receives, middle)]
            .map(|(has, index)| has.then(|| self.share(visit, index, rank)));
        if let Some((sent, received)) = sent.zip(received)
            && let Some(difference) = sent.compare(received)
        {
            let text = format!(
                "sends itself {} in {}, but receives {}",
                sent.describe(),
                visit.origin.name(),
                received.describe()
            );
            self.findings.report(amounts_differ(visit.origin, difference, text));
            return (Signature::UNKNOWN, 0);
        }
        match visit.movement {
            _ if !visit.has_count_arrays() => (sent.or(received).unwrap_or(Signature::UNKNOWN), 0),
            Movement::AllGather | Movement::ReduceScatter => {
                let shares = (0..communicator.size).map(|peer| self.share(visit, middle, peer));
                let (whole, digest) =
                    shares.fold((Signature::default(), 0), |(all, digest), it| (all.then(it), mix(digest, it.bytes)));
                (whole, if whole.fits_anything { 0 } else { digest })
            }
            _ => (Signature::UNKNOWN, 0),
        }
    }

    fn compare_pairs(&mut self, visit: &Visit<'_>, communicator: &Communicator, share: Share) {
        let (sides, middle, own) = (visit.sides(), visit.call.receive_side(), communicator.rank);
        let everyone = || (0..communicator.size).map(|peer| (peer, peer)).collect();
        let root = || (0..communicator.size).contains(&share.root).then_some((0, share.root)).into_iter().collect();
        // Where a rank is a neighbour twice, libraries differ in which block goes where.
        let neighbours = |side: usize| {
            let all = communicator.neighbours().map_or(&[][..], |both| &both[side]);
            let is_single =
                |rank: i32| rank >= 0 && all.len() <= 256 && all.iter().filter(|it| **it == rank).count() == 1;
            (0..).zip(all.iter().copied()).filter(|it| is_single(it.1)).collect()
        };
        // Each with the index of its block.
        let [destinations, sources]: [alloc::vec::Vec<(i32, i32)>; 2] = match visit.movement {
            Movement::Gather if sides.is_root => [[].into(), everyone()],
            Movement::Gather => [root(), [].into()],
            Movement::Scatter if sides.is_root => [everyone(), [].into()],
            Movement::Scatter => [[].into(), root()],
            Movement::AllToAll | Movement::NeighbourGather | Movement::NeighbourToAll => {
                let count = communicator.exchanges.replace(communicator.exchanges.get() + 1);
                if communicator.size > SMALL && count >= FULL_EXCHANGES && !count.is_multiple_of(FULL_EXCHANGES) {
                    return;
                }
                if visit.movement == Movement::AllToAll {
                    [everyone(), everyone()]
                } else {
                    [neighbours(1), neighbours(0)]
                }
            }
            _ => return,
        };
        let with_block = |checker: &mut Self, buffer: usize, index: i32| Share {
            signature: if visit.is_valid { checker.share(visit, buffer, index) } else { Signature::UNKNOWN },
            ..share
        };
        for (index, peer) in destinations.into_iter().filter(|it| it.1 != own) {
            let sent = with_block(self, if sides.sends { 0 } else { middle }, index);
            self.send_note(communicator.world_rank(peer), Body::Collective(sent));
        }
        for (index, peer) in sources.into_iter().filter(|it| it.1 != own) {
            let expected = with_block(self, middle, index);
            self.add_share(communicator.world_rank(peer), expected, true);
        }
    }

    /// `rank` is the other member's, in the world.
    pub fn add_share(&mut self, rank: i32, share: Share, is_own: bool) {
        let Collectives { uncompared, out_of_step, .. } = &mut self.collectives;
        if uncompared.len() >= MAX_UNCOMPARED {
            out_of_step.extend(core::mem::take(uncompared).into_keys().map(|key| key.0));
            self.findings.note_gap(gap::COMMUNICATOR);
        }
        let new = (share, if is_own { self.position } else { 0 });
        let ((own, position), (other, _)) =
            match uncompared.entry((share.communicator, share.sequence, rank, share.is_for_one_peer)) {
                _ if out_of_step.contains(&share.communicator) => return,
                Entry::Vacant(place) => {
                    place.insert(new);
                    return;
                }
                Entry::Occupied(first) if is_own => (new, first.remove()),
                Entry::Occupied(first) => (first.remove(), new),
            };
        if let Some(finding) = mismatch(&own, &other) {
            out_of_step.extend((own.origin.call != other.origin.call).then_some(own.communicator));
            let other_call = format!("rank {} calls {} here", other.rank, other.origin.name());
            self.findings.report(finding.late_if(position != self.position).relate_to_rank(
                rank,
                other.origin.site,
                other_call,
            ));
        }
    }

    pub fn finish_collective(&mut self, visit: &mut Visit<'_>, has_succeeded: bool) {
        if !visit.is_collective() {
            visit.operation.synchronises |=
                matches!(visit.call.entry.role, Role::MakeCommunicator(_) | Role::Buffer(_));
            return;
        }
        let spans_world =
            visit.ring().is_some_and(|it| it.size == self.channel.size) && !visit.movement.is_among_neighbours();
        let is_fence = matches!(visit.call.entry.role, Role::Window(_));
        if spans_world && visit.call.entry.timing == Timing::Blocking {
            // Ranks may count the collectives of threads that overlap in different orders.
            if core::mem::replace(&mut self.collectives.last_end, self.calls) >= visit.position
                && self.life.has_several_callers
            {
                self.clock.give_up();
            }
            self.carry_wildcards(visit);
            self.clock.begin_era();
        } else {
            // A window orders its own accesses by its count of fences.
            let is_alone = visit.communicator.as_ref().is_some_and(|it| it.size == 1 && !it.is_inter);
            visit.operation.synchronises = !(is_alone || is_fence && self.windows.len() == 1);
        }
        if has_succeeded && (!self.collectives.uncompared.is_empty() || !self.windows.is_empty()) {
            self.take_notes();
        }
    }

    /// Call it once every note has come.
    pub fn report_lone_collectives(&mut self) {
        let Collectives { uncompared, mut out_of_step, .. } = core::mem::take(&mut self.collectives);
        for ((communicator, _, rank, is_for_one_peer), (own, position)) in uncompared {
            if position != 0 && !is_for_one_peer && !self.messages.has_gaps && out_of_step.insert(communicator) {
                let text = format!(
                    "called {}, which rank {rank} never did; all members must make each collective call",
                    own.origin.name()
                );
                self.findings.report(Finding::new(kind::COLLECTIVE_MISMATCH, own.origin, text).late());
            }
        }
    }
}
