//! Pairs each receive with the note of the message that it took, and compares the two.
//!
//! Messages from one rank with one tag are taken in the order in which the receives were posted. So a receive's note is
//! known once every earlier receive that could have taken such a message has said what it took.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::rc::Rc;
use alloc::vec::Vec;

use super::clock::Knowledge;
use super::findings::{Finding, Origin, kind};
use super::layout::{gap, step};
use super::messages::{Message, difference, mismatch};
use super::notes::{Envelope, fits};
use super::signature::Signature;
use super::steps::Begun;
use super::{Checker, Visit, with_checker};
use crate::calls::roles::{MessageShape as Shape, RequestAction, Requests};
use crate::calls::{Kind, Role, Timing};
use crate::layout::ANY;
use crate::library::{Library, function};
use crate::system;

/// Past so many receives that cannot be paired, pairing is given up.
const MAX_UNPAIRED: usize = 1 << 18;
/// While it waits for a note, the checker looks for the message itself after so many looks.
const LOOKS_BETWEEN_PROBES: u32 = 512;
/// Before a message of a run is blamed, the end of that run has so many nanoseconds to come.
const WAIT_FOR_END_OF_RUN: u64 = 100_000_000;

struct Receive {
    message: Message,
    position: u64,
    may_be_cancelled: bool,
    is_compared: bool,
    /// The source and the tag that it has taken, and the position of the call that waited for that.
    outcome: Option<(i32, i32, u64)>,
}

#[derive(Default)]
pub struct Messages {
    /// By their serials, which rise in the order of posting.
    receives: BTreeMap<u64, Receive>,
    last_serial: u64,
    /// Those that are complete, and wait for an earlier one.
    deferred: BTreeSet<u64>,
    /// What matching probes have taken, by the message's handle, with the sender's world rank and the probe.
    probed: BTreeMap<usize, (i32, Envelope, Origin)>,
    /// With MPI_THREAD_MULTIPLE: the position of each call that is posting, whether it receives, and its envelope.
    posting: Vec<(u64, bool, u64, i32, i32)>,
    /// Some messages were received unseen, so a note that is left over proves nothing.
    pub has_gaps: bool,
}

impl Messages {
    pub fn has_no_receives(&self) -> bool {
        self.receives.is_empty()
    }

    /// How many earlier receives have taken messages with this source and tag. `None` if that is not yet known.
    #[inline]
    fn taken_before(&self, serial: u64, stream: u64, (source, tag): (i32, i32)) -> Option<u64> {
        let mut earlier = self.receives.range(..serial).map(|it| it.1).filter(|it| it.message.stream == stream);
        earlier.try_fold(0, |taken, Receive { message, outcome, may_be_cancelled, .. }| match outcome {
            Some(outcome) => Some(taken + u64::from(outcome.0 == source && fits(tag, outcome.1))),
            None if !fits(message.peer, source) || !fits(message.tag, tag) && tag != ANY => Some(taken),
            None => ((message.peer, message.tag) == (source, tag) && !may_be_cancelled).then_some(taken + 1),
        })
    }
}

/// Waits for the notes of the receives that the call is about to wait for, so that a receive which is too short is
/// reported before the library ends the job.
#[inline]
pub fn await_notes(visit: &Visit<'_>) {
    let (call, mut is_there) = (visit.call, 0i32);
    let (flag, ignore) = (&raw mut is_there as usize, call.library.abi.status_ignore);
    let await_note = |serial: u64, look: &dyn Fn() -> i32| {
        for looks in 1u32.. {
            if with_checker(|checker| checker.compare_early(visit.position, serial)) {
                return;
            }
            if looks.is_multiple_of(LOOKS_BETWEEN_PROBES)
                // SAFETY: the flag is the local above, which `look` has just had written.
                && (look() != 0 || unsafe { (flag as *const i32).read_volatile() } != 0)
            {
                return;
            }
        }
    };
    match (call.entry.role, visit.operation.receive) {
        // The other half of an exchange must not be held up, and a probe has no buffer.
        (Role::Message(Shape::Receive), Some(serial)) if call.entry.timing == Timing::Blocking => {
            let [source, tag, communicator] = [3, 4, 5].map(|index| call.arguments[index]);
            await_note(serial, &|| function!("PMPI_Iprobe").call(&[source, tag, communicator, flag, ignore]));
        }
        (Role::Request(RequestAction::Wait(Requests::One | Requests::All)), _) => {
            for (request, serial) in visit.awaited.iter().filter_map(|it| Some((it.handle, it.receive?))) {
                await_note(serial, &|| function!("PMPI_Request_get_status").call(&[request, flag, ignore]));
            }
        }
        _ => {}
    }
}

impl Checker {
    /// Whether another thread is posting one that could be matched in this one's place.
    pub fn is_unordered(&mut self, position: u64, is_received: bool, message: &Message) -> bool {
        let may_be_same = |a: i32, b: i32| fits(a, b) || b == ANY;
        let is_so = self.messages.posting.iter().any(|&(other, receives, stream, peer, tag)| {
            other != position
                && (receives, stream) == (is_received, message.stream)
                && may_be_same(peer, message.peer)
                && may_be_same(tag, message.tag)
        });
        self.messages.posting.push((position, is_received, message.stream, message.peer, message.tag));
        if is_so {
            self.findings.note_gap(gap::MESSAGES);
        }
        is_so
    }

    /// The call has handed its messages to the library.
    #[inline]
    pub fn end_posting(&mut self, position: u64) {
        self.messages.posting.retain(|it| it.0 != position);
    }

    /// Returns its serial.
    #[inline]
    pub fn post_receive(&mut self, position: u64, message: Message) -> Option<u64> {
        if self.life.is_multiple && self.is_unordered(position, true, &message)
            || self.messages.receives.len() >= MAX_UNPAIRED
        {
            self.give_up_messages();
        }
        let messages = &mut self.messages;
        messages.last_serial += 1;
        if !self.notes.is_given_up {
            let receive = Receive { message, position, may_be_cancelled: false, is_compared: false, outcome: None };
            messages.receives.insert(messages.last_serial, receive);
        }
        Some(messages.last_serial)
    }

    /// Returns false if its note has yet to come.
    #[inline]
    pub fn compare_early(&mut self, position: u64, serial: u64) -> bool {
        self.position = position;
        let Some(Receive { message, may_be_cancelled: false, .. }) = self.messages.receives.get(&serial) else {
            return true;
        };
        let (stream, source, tag) = (message.stream, message.peer, message.tag);
        let is_known = source != ANY && !self.life.is_multiple;
        let Some(skipped) = is_known.then(|| self.messages.taken_before(serial, stream, (source, tag))).flatten()
        else {
            return true;
        };
        let rank = message.communicator.world_rank(source);
        let note = loop {
            match self.notes.find(rank, (stream, tag), skipped) {
                Some(None) => return true,
                Some(Some((_, note))) => break note,
                None => {}
            }
            if !self.take_note() {
                return false;
            }
        };
        // A run may end before this receive's message, and its messages are in no known order among other tags.
        let (sent, is_in_run) = (note.envelope, note.envelope.opens_run);
        let may_follow_run = || {
            tag == ANY && self.notes.waiting.get(&rank).into_iter().flatten().flatten().any(|it| it.envelope.opens_run)
        };
        if let Some(receive) =
            self.messages.receives.get_mut(&serial).filter(|_| !is_in_run && !sent.is_threaded && !may_follow_run())
        {
            receive.is_compared = true;
            if let Some(finding) = mismatch(&receive.message, rank, &sent) {
                self.findings.report(finding.late_if(receive.position != position));
            }
        }
        true
    }

    /// `status` is 0 if there is none. Returns the note with its sender's world rank, unless that has to wait.
    #[inline]
    pub fn complete_receive(&mut self, serial: u64, status: usize, awaited_at: u64) -> Option<(i32, Envelope)> {
        let Some(receive) = self.messages.receives.get_mut(&serial) else {
            self.clock.assume_everything();
            return None;
        };
        let [source, tag] = match [receive.message.peer, receive.message.tag] {
            wanted if !wanted.contains(&ANY) => wanted,
            _ if status != 0 => Library::get().source_and_tag(status),
            _ => {
                self.give_up_messages();
                return None;
            }
        };
        receive.outcome = Some((source, tag, awaited_at));
        let paired = self.pair(serial);
        if self.messages.receives.contains_key(&serial) {
            self.clock.assume_everything();
            self.messages.deferred.insert(serial);
        }
        self.pair_deferred();
        paired
    }

    #[inline]
    fn pair_deferred(&mut self) {
        while let Some(&serial) = self.messages.deferred.first() {
            self.pair(serial);
            if self.messages.receives.contains_key(&serial) {
                return;
            }
            self.messages.deferred.remove(&serial);
        }
    }

    /// Removes a complete receive and its note, if it is known which that is.
    #[inline]
    fn pair(&mut self, serial: u64) -> Option<(i32, Envelope)> {
        let receive = self.messages.receives.get(&serial)?;
        let ((source, tag, awaited_at), stream) = (receive.outcome?, receive.message.stream);
        let skipped = self.messages.taken_before(serial, stream, (source, tag))?;
        let Receive { message, position, is_compared, .. } = self.messages.receives.remove(&serial)?;
        let rank = message.communicator.world_rank(source);
        let Some((sent, clock)) = self.take_envelope(rank, &message, tag, skipped) else {
            self.clock.assume_everything();
            return None;
        };
        if let Some(finding) = (!is_compared).then(|| mismatch(&message, rank, &sent)).flatten() {
            // The note that says that the sender's threads have overtaken each other may be just behind.
            self.take_notes();
            if self.notes.waiting.get(&rank).is_some_and(Option::is_some) {
                self.findings.report(finding.late_if(position != self.position));
            }
        }
        let Some(clock) = clock else {
            self.clock.assume_everything();
            return Some((rank, sent));
        };
        self.clock.now.join(&clock);
        let is_contested = self.check_race(serial, rank, &sent, &clock);
        if message.peer == ANY {
            self.note_wildcard(&message, serial, source);
        }
        // With other timing, another receive may take a message that a wildcard could have taken.
        let is_certain = !is_contested && message.peer != ANY
            || message.communicator.peers + i32::from(message.communicator.is_inter) <= 2;
        if sent.position != 0 && is_certain && stream == message.communicator.id {
            let begun = Begun { kind: step::RECEIVE, key: sent.position, position, is_sampled: sent.is_sampled };
            self.add_step(begun, [message.origin; 2], rank, awaited_at);
        }
        Some((rank, sent))
    }

    /// The note of a message that has been received, with its clock unless it is one of a run.
    #[inline]
    fn take_envelope(
        &mut self,
        rank: i32,
        message: &Message,
        tag: i32,
        skipped: u64,
    ) -> Option<(Envelope, Option<Knowledge>)> {
        let (key, mut deadline) = ((message.stream, tag), None);
        self.take_notes();
        loop {
            let Some(found) = self.notes.find(rank, key, skipped) else {
                if !self.await_note(|checker| checker.notes.find(rank, key, skipped).is_some()) {
                    self.give_up_messages_from(rank);
                }
                continue;
            };
            let (index, note) = found?;
            let (sent, is_suspect) =
                (note.envelope, note.is_open_run() && difference(message, &note.envelope).is_some());
            if is_suspect
                && system::coarse_time() < *deadline.get_or_insert(system::coarse_time() + WAIT_FOR_END_OF_RUN)
            {
                self.take_notes();
                continue;
            } else if is_suspect {
                note.envelope.signature = Signature::UNKNOWN;
            }
            note.left -= 1;
            let gone = (note.left == 0).then(|| self.notes.remove(rank, index)).flatten();
            return Some((sent, gone.filter(|_| !sent.opens_run).map(|it| it.clock)));
        }
    }

    pub fn note_cancel(&mut self, serial: u64) {
        self.messages.receives.entry(serial).and_modify(|receive| receive.may_be_cancelled = true);
    }

    /// The receive has taken no message.
    pub fn withdraw_receive(&mut self, serial: u64) {
        self.messages.receives.remove(&serial);
        self.pair_deferred();
    }

    /// Nothing will say what the receive takes.
    pub fn abandon_receive(&mut self, serial: u64) {
        let is_unknown = |it: &Receive| it.may_be_cancelled || it.message.peer == ANY || it.message.tag == ANY;
        if self.messages.receives.get(&serial).is_some_and(is_unknown) {
            self.give_up_messages();
        }
    }

    pub fn give_up_messages(&mut self) {
        self.messages = Messages { last_serial: self.messages.last_serial, ..Messages::default() };
        self.notes.is_given_up = true;
        self.notes.waiting.clear();
        self.clock.assume_everything();
        self.findings.note_gap(gap::MESSAGES);
    }

    /// Probes, which have no operation of their own.
    #[inline]
    pub fn finish_messages(&mut self, visit: &Visit<'_>, shape: Shape, has_succeeded: bool) {
        let call = visit.call;
        let has_found = match shape {
            Shape::Probe | Shape::MatchingProbe => has_succeeded,
            Shape::Poll | Shape::MatchingPoll => has_succeeded && call.output(3, 0) != 0,
            _ => false,
        };
        if !has_found {
            return;
        }
        let (wanted, takes) = (self.message(visit, None, Kind::Source), call.entry.call.first(Kind::Message).is_some());
        if let Some(message) = wanted.as_ref().filter(|it| !takes && it.peer == ANY && visit.status() != 0) {
            self.note_wildcard(message, self.messages.last_serial, call.library.source_and_tag(visit.status())[0]);
        }
        let taken = wanted.filter(|_| takes);
        let serial = taken.and_then(|message| self.post_receive(visit.position, message));
        match serial.and_then(|serial| self.complete_receive(serial, visit.status(), 0)) {
            Some((rank, sent)) => {
                self.messages.probed.insert(call.handle_of(Kind::Message).unwrap_or(0), (rank, sent, visit.origin));
            }
            // For messages alone that would hide the races of every program that probes.
            None if !self.windows.is_empty() => self.clock.assume_everything(),
            None => {}
        }
    }

    pub fn begin_matched_receive(&mut self, visit: &Visit<'_>) -> Option<()> {
        let handle = (!self.messages.probed.is_empty()).then(|| visit.call.handle_of(Kind::Message))??;
        let (rank, sent, _) = self.messages.probed.remove(&handle)?;
        let amount = visit.buffers[0].as_ref().map(|it| (it.count, it.datatype.clone()));
        let message = Message {
            communicator: Rc::default(),
            stream: 0,
            peer: 0,
            tag: 0,
            origin: visit.origin,
            amount,
            step: None,
        };
        self.findings.report(mismatch(&message, rank, &sent)?);
        Some(())
    }

    /// Call it once every note has come.
    pub fn report_unreceived(&mut self) {
        let Messages { receives, probed, has_gaps, .. } = core::mem::take(&mut self.messages);
        // A receive that was freed, or never completed, has still taken its message.
        for Receive { message, .. } in receives.values() {
            let mut left = self.notes.waiting.values_mut().flatten().flatten().filter(|it| it.left > 0);
            let is_taken = |it: &Envelope| {
                it.stream == message.stream && fits(message.peer, it.source) && fits(message.tag, it.tag)
            };
            left.find(|it| is_taken(&it.envelope)).into_iter().for_each(|it| it.left -= 1);
        }
        let waiting = core::mem::take(&mut self.notes.waiting).into_iter();
        let left = waiting.flat_map(|(rank, queue)| {
            queue.into_iter().flatten().filter(|it| it.left > 0 && !it.is_open_run()).map(move |it| (rank, it.envelope))
        });
        for (rank, sent, probe) in probed.into_values() {
            let text = format!("never received the message that {} took here; call MPI_Mrecv", probe.name());
            self.findings.report(Finding::new(kind::LIFETIME, probe, text).late().relate_to_rank(
                rank,
                sent.origin.site,
                "it was sent here".into(),
            ));
        }
        for (rank, sent) in left.filter(|_| !has_gaps) {
            let (what, tag) = (sent.signature.describe(), sent.tag);
            let text = format!(
                "never received the message that rank {rank} sends here, {what} with tag {tag}; receive it before MPI_Finalize"
            );
            self.findings.report(Finding::new(kind::LIFETIME, sent.origin, text).late());
        }
    }
}
