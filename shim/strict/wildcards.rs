//! Finds a receive from any source that could have taken another rank's message.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use core::ops::Range;

use super::clock::{Knowledge, Stamp};
use super::findings::{Finding, Origin, kind};
use super::messages::Message;
use super::notes::Envelope;
use super::{Checker, Visit};
use crate::calls::Kind;
use crate::layout::ANY;
use crate::movement::Movement;

const MAX_WILDCARDS: usize = 256;

struct Wildcard {
    origin: Origin,
    serial: u64,
    /// Whose message it took.
    source: i32,
    stamp: Stamp,
    /// The world ranks to which a collective has since brought this rank's data, and the era that began with that.
    heard_by: (Range<i32>, u32),
}

#[derive(Default)]
pub struct Wildcards {
    /// By stream and tag: the last one, and the last before it that took another rank's message.
    recent: BTreeMap<(u64, i32), [Option<Wildcard>; 2]>,
    racing_sites: BTreeSet<u64>,
}

impl Checker {
    pub fn note_wildcard(&mut self, message: &Message, serial: u64, source: i32) {
        let wildcard =
            Wildcard { origin: message.origin, serial, source, stamp: self.clock.stamp(), heard_by: (0..0, 0) };
        let all = &mut self.wildcards.recent;
        let [last, before] = all.entry((message.stream, message.tag)).or_default();
        *before = last.replace(wildcard).filter(|old| old.source != source).or(before.take());
        if all.len() > MAX_WILDCARDS {
            all.pop_first();
        }
    }

    /// Call it before a collective ends an era. One that need not wait for this rank keeps no later send from racing.
    pub fn carry_wildcards(&mut self, visit: &Visit<'_>) -> Option<()> {
        let (communicator, era) =
            (visit.communicator.as_ref().filter(|_| !self.wildcards.recent.is_empty())?, self.clock.era);
        let (own, root) = (self.channel.rank, visit.call.int_of(Kind::Root).map(|root| communicator.world_rank(root)));
        for wildcard in self.wildcards.recent.values_mut().flatten().flatten().filter(|it| it.stamp.is_of(era)) {
            let hearers = match (visit.movement, root) {
                (Movement::Broadcast | Movement::Scatter, Some(root))
                    if root != own && !wildcard.heard_by.0.contains(&root) =>
                {
                    None
                }
                (Movement::Gather | Movement::Reduce, Some(root)) => Some(root..root + 1),
                (Movement::Scan | Movement::ExclusiveScan, _) => Some(own..i32::MAX),
                _ => continue,
            };
            wildcard.stamp.outlast_era();
            hearers.into_iter().for_each(|ranks| wildcard.heard_by = (ranks, era + 1));
        }
        Some(())
    }

    /// Returns whether an earlier receive from any source could have taken this message.
    #[inline]
    pub fn check_race(&mut self, serial: u64, rank: i32, sent: &Envelope, clock: &Knowledge) -> bool {
        let Wildcards { recent, racing_sites } = &mut self.wildcards;
        let earlier = [sent.tag, ANY].into_iter().filter_map(|tag| recent.get(&(sent.stream, tag))).flatten().flatten();
        let is_after =
            |it: &Wildcard| clock.follows(it.stamp) || it.heard_by.0.contains(&rank) && clock.era >= it.heard_by.1;
        let mut is_contested = false;
        for wildcard in earlier.filter(|it| it.serial < serial && !is_after(it)) {
            is_contested = true;
            if wildcard.source != sent.source && racing_sites.insert(wildcard.origin.site) {
                let text = "receives from any source, and could have got another rank's message; if the order can change \
                            the result, name the source, or repeat a run with hpd record";
                let finding = Finding::new(kind::MESSAGE_RACE, wildcard.origin, text.into()).warning_if(true).late();
                let other =
                    format!("it took a message of rank {}, and rank {} sends one here", wildcard.source, sent.source);
                self.findings.report(finding.relate_to_rank(rank, sent.origin.site, other));
            }
        }
        is_contested
    }
}
