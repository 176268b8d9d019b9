//! Which messages are on their way, and which pending sends and receives they can satisfy.
//!
//! Where the order of arrival would decide, or a rank's counts are missing, the answer errs towards a match.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::debuginfo::SourceLine;
use crate::mpi::recorder::layout::TAG_CLASSES;
use crate::mpi::recorder::rank_state::{CommunicatorId, Kind, MessageCounts, MpiOperation, RankMpiState};
use crate::pt_set::IdSet;

/// Messages that no receive has been posted for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stray {
    pub from: u32,
    pub to: u32,
    pub(super) communicator_id: CommunicatorId,
    pub communicator: Arc<str>,
    /// `None` if their tags differ.
    pub tag: Option<u32>,
    pub count: u64,
    /// Of the last of them.
    pub bytes: Option<u64>,
    pub line: Option<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Match {
    Unknown,
    Missing,
    /// With one of these ranks.
    Possible(IdSet),
}

/// Sent, of one class of tags, and not known to be received.
struct Flight<'a> {
    sent: &'a MessageCounts,
    /// `None` if they differ, or the counts make no sense.
    tag: Option<u32>,
    count: u64,
    /// Of their tags, and of the squares of those.
    sums: (u64, u64),
    /// No more than this many are left for the receives that are still to be looked at.
    left: u64,
    /// No more than this many pending receives take from it.
    takers: u64,
}

/// By sender and class of tags.
type Inbox<'a> = BTreeMap<(u32, u32), Flight<'a>>;

#[derive(Default)]
pub(super) struct Matching<'a> {
    inboxes: BTreeMap<(u32, CommunicatorId), Inbox<'a>>,
    /// The members whose counts can be relied on.
    trusted: HashMap<CommunicatorId, IdSet>,
    /// By rank and serial number.
    receives: HashMap<(u32, u64), Match>,
}

fn flight<'a>(sent: &'a MessageCounts, received: &MessageCounts) -> Option<Flight<'a>> {
    let count = sent.count.saturating_sub(received.count);
    let sum = sent.tag_sum.wrapping_sub(received.tag_sum);
    let squares = sent.tag_square_sum.wrapping_sub(received.tag_square_sum);
    if sent.count == received.count && (sum, squares) == (0, 0) {
        return None;
    }
    // Numbers are all equal exactly when the mean of their squares is the square of their mean.
    let is_every_tag = |tag: &u64| tag.wrapping_mul(count) == sum && tag.wrapping_mul(sum) == squares;
    let tag = sum.checked_div(count).filter(is_every_tag).and_then(|tag| tag.try_into().ok());
    Some(Flight { sent, tag, count, sums: (sum, squares), left: count, takers: 0 })
}

impl Flight<'_> {
    /// Without one that has `tag`, the others' squares must still be able to add up. Large sums may have wrapped.
    fn may_have(&self, tag: u32) -> bool {
        let (sum, squares) =
            (i128::from(self.sums.0) - i128::from(tag), i128::from(self.sums.1) - i128::from(tag).pow(2));
        let others = i128::from(self.count.min(u32::MAX.into())) - 1;
        others < 1 || self.sums.0 > u32::MAX.into() || sum >= 0 && sum * sum <= others * squares && squares <= sum * sum
    }
}

impl<'a> Matching<'a> {
    pub fn new(ranks: &'a BTreeMap<u32, RankMpiState>) -> Self {
        let (mut matching, mut received) = (Self::default(), HashMap::new());
        let communicators = || {
            let records = ranks.iter().filter_map(|(&rank, state)| Some((rank, state.trusted()?)));
            records.flat_map(|(rank, record)| record.communicators.iter().map(move |(&id, own)| (rank, id, own)))
        };
        for (rank, id, communicator) in communicators() {
            matching.trusted.entry(id).or_default().insert(rank);
            let key = |counts: &MessageCounts| (rank, id, counts.peer, counts.last_tag % TAG_CLASSES);
            received.extend(communicator.received.iter().map(|counts| (key(counts), counts)));
        }
        for (rank, id, communicator) in communicators() {
            for sent in communicator.sent.iter().filter(|sent| matching.trusted[&id].contains(sent.peer)) {
                let class = sent.last_tag % TAG_CLASSES;
                let flight =
                    flight(sent, received.get(&(sent.peer, id, rank, class)).unwrap_or(&&MessageCounts::default()));
                matching.inboxes.entry((sent.peer, id)).or_default().extend(flight.map(|it| ((rank, class), it)));
            }
        }
        ranks.iter().for_each(|(&rank, state)| _ = matching.hand_out(rank, state));
        matching
    }

    fn is_trusted(&self, communicator: CommunicatorId, ranks: &IdSet) -> bool {
        self.trusted.get(&communicator).is_some_and(|trusted| ranks.is_subset(trusted))
    }

    /// Gives a rank's receives their messages in the order of posting, as MPI does.
    fn hand_out(&mut self, rank: u32, state: &RankMpiState) -> Option<()> {
        // For wildcard receives that are alike: how many messages there were for the first, less one for each since.
        let mut pools: HashMap<_, u64> = HashMap::new();
        for receive in state.pending().into_iter().filter(|operation| operation.kind.takes_message()) {
            let Some(communicator) = state.trusted()?.communicators.get(&receive.communicator) else { continue };
            let sources = receive.peer.map_or_else(|| communicator.peers.clone(), IdSet::one);
            let are_sources_known =
                self.is_trusted(receive.communicator, &sources) && !(communicator.is_partial && receive.peer.is_none());
            let (first, last) = receive.peer.map_or((0, u32::MAX), |peer| (peer, peer));
            let inbox = self.inboxes.entry((rank, receive.communicator)).or_default();
            let fits = |((_, class), flight): &(&(u32, u32), &mut Flight<'_>)| match flight.tag {
                Some(tag) => flight.left > 0 && receive.tag.is_none_or(|wanted| wanted == tag),
                None => receive.tag.is_none_or(|wanted| wanted % TAG_CLASSES == *class && flight.may_have(wanted)),
            };
            let mut offers: Vec<_> = inbox.range_mut((first, 0)..=(last, u32::MAX)).filter(fits).collect();
            let is_clear = are_sources_known && offers.iter().all(|(_, flight)| flight.tag.is_some());
            let takes = u64::from(receive.kind == Kind::Receive);
            let surely_takes = if is_clear && !receive.is_cancelled { takes } else { 0 };
            let total = offers.iter().fold(0u64, |total, (_, flight)| total.saturating_add(flight.left));
            let pool = pools.entry((receive.communicator, receive.peer, receive.tag)).or_insert(total);
            let found = if !is_clear {
                Match::Unknown
            } else if offers.is_empty() || *pool == 0 {
                Match::Missing
            } else {
                Match::Possible(offers.iter().map(|((from, _), _)| *from).collect())
            };
            if found != Match::Missing {
                *pool -= surely_takes;
                offers.iter_mut().for_each(|(_, flight)| flight.takers += takes);
                if let [(_, only)] = offers.as_mut_slice() {
                    only.left -= surely_takes;
                }
            }
            self.receives.insert((rank, receive.serial), found);
        }
        Some(())
    }

    pub fn of_receive(&self, rank: u32, receive: &MpiOperation) -> Match {
        self.receives.get(&(rank, receive.serial)).cloned().unwrap_or(Match::Unknown)
    }

    pub fn of_send(&self, rank: u32, send: &MpiOperation) -> Match {
        let (Some(to), Some(tag)) = (send.peer, send.tag) else { return Match::Unknown };
        if !self.is_trusted(send.communicator, &[rank, to].into_iter().collect()) {
            return Match::Unknown;
        }
        let inbox = self.inboxes.get(&(to, send.communicator));
        match inbox.and_then(|inbox| inbox.get(&(rank, tag % TAG_CLASSES))) {
            Some(Flight { tag: None, .. }) => Match::Unknown,
            // Messages with one tag never overtake, so those that are left over are the last.
            Some(flight)
                if flight.tag == Some(tag)
                    && flight.count.saturating_sub(flight.sent.count.saturating_sub(send.position)) > flight.takers =>
            {
                Match::Missing
            }
            _ => Match::Possible(IdSet::one(to)),
        }
    }

    pub fn strays(&self, ranks: &BTreeMap<u32, RankMpiState>) -> Vec<Stray> {
        let flights = self
            .inboxes
            .iter()
            .flat_map(|(&(to, id), inbox)| inbox.iter().map(move |(key, flight)| (key.0, to, id, flight)));
        let stray = |(from, to, id, flight): (u32, u32, CommunicatorId, &Flight<'_>)| {
            let last = Some(flight.sent).filter(|sent| flight.tag == Some(sent.last_tag));
            Some(Stray {
                from,
                to,
                communicator_id: id,
                communicator: ranks.get(&from)?.trusted()?.communicators.get(&id)?.name.clone(),
                tag: flight.tag,
                count: flight.count.checked_sub(flight.takers).filter(|&count| count > 0)?,
                bytes: last.map(|last| last.last_bytes),
                line: last.and_then(|last| last.last_line.clone()),
            })
        };
        let mut strays: Vec<_> = flights.filter_map(stray).collect();
        strays.sort_by_key(|stray| (stray.from, stray.to, stray.tag));
        strays
    }
}
