//! The order of one thread's calls, their peers, and their outcomes.
//!
//! A call is a symbol for its name and one for each peer. Writer and reader guess each symbol alike from those before it,
//! and the file has only the wrong guesses. So a loop costs nothing after its first turns. The guessing is part of the
//! stored format.
//!
//! A record starts with a number: how many guesses were right before it, times four, plus its kind.

use alloc::boxed::Box;

use super::layout::suffix;
use super::log::{Log, unzigzag, zigzag};
use super::settings::Settings;

/// The second guess was right.
const OTHER: u64 = 0;
/// The symbol follows.
const SYMBOL: u64 = 1;
/// A number follows, which is part of the last call's outcome.
const NUMBER: u64 = 2;
/// The last call was a poll that found something. After any other, a `Slot` follows.
const MARK: u64 = 3;
const CONTEXTS: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    Nobody,
    Any,
    /// MPI_ROOT.
    Root,
    Rank(i32),
}

/// Where the source of a nonblocking wildcard receive goes once it is known: plus 1, with the lowest byte first.
#[derive(Clone, Copy)]
pub struct Slot {
    log: *const Log,
    pub position: usize,
    width: usize,
}

impl Slot {
    pub fn fill(self, source: i32) {
        let bytes = (source as u32).wrapping_add(1).to_le_bytes();
        if bytes[self.width..].iter().all(|&byte| byte == 0) {
            // SAFETY: a thread's logs are never freed.
            unsafe { Log::patch(self.log, self.position, &bytes[..self.width]) };
        }
    }
}

/// The symbol that last followed each short context, with whether the long one has done better; and each long one.
struct Guesses {
    by_short: [(u32, bool); CONTEXTS],
    by_long: [u32; CONTEXTS],
}

pub struct Sequence {
    pub log: Log,
    is_writing: bool,
    pub steps: u64,
    /// For reading: how many the file has.
    pub total: u64,
    guesses: Box<Guesses>,
    /// A byte for each of the last eight calls.
    history: u64,
    /// The last two symbols of peers, and the rank that the next is counted from.
    peer_history: u64,
    last_peer: i32,
    is_wildcard: bool,
    is_poll: bool,
    pub slot_width: usize,
    /// The right guesses since the last record; or for reading, those before the next.
    run: u64,
    /// The kind of that next record.
    next: Option<u64>,
}

fn place(context: u64) -> usize {
    (context.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - CONTEXTS.ilog2())) as usize
}

impl Sequence {
    pub fn new(settings: &Settings, thread: u64) -> Self {
        let log = Log::new(settings, thread, suffix::CALLS);
        Self {
            total: log.header().steps,
            log,
            is_writing: settings.is_recording(),
            steps: 0,
            // SAFETY: zeros are numbers and flags.
            guesses: unsafe { Box::new_zeroed().assume_init() },
            history: 0,
            peer_history: 0,
            last_peer: 0,
            is_wildcard: false,
            is_poll: false,
            slot_width: if settings.size < 0xffff { 2 } else { 4 },
            run: 0,
            next: None,
        }
    }

    #[inline(always)]
    fn put_record(&mut self, kind: u64) {
        self.log.put_number(core::mem::take(&mut self.run) << 2 | kind);
    }

    /// The kind of the record that is due now.
    #[inline(always)]
    fn due(&mut self) -> Option<u64> {
        if self.next.is_none()
            && let Some(start) = self.log.take_number()
        {
            (self.run, self.next) = (start >> 2, Some(start & 3));
        }
        self.next.filter(|_| self.run == 0)
    }

    #[inline(always)]
    fn take_record(&mut self, kind: u64) -> Option<()> {
        self.due().filter(|&due| due == kind).map(|_| self.next = None)
    }

    /// Writes `actual`, or reads what was written in its place. `None` if the file makes no sense.
    #[inline(always)]
    fn symbol(&mut self, [short, long]: [u64; 2], actual: u32) -> Option<u32> {
        let (short, long) = (place(short), place(long));
        let ((by_short, prefers_long), by_long) = (self.guesses.by_short[short], self.guesses.by_long[long]);
        let [first, second] = if prefers_long { [by_long, by_short] } else { [by_short, by_long] };
        let symbol = if self.is_writing {
            if actual == first {
                self.run += 1;
            } else if actual == second {
                self.put_record(OTHER);
            } else {
                self.put_record(SYMBOL);
                self.log.put_number(actual.into());
            }
            actual
        } else if self.due().is_none() {
            self.run = self.run.saturating_sub(1);
            first
        } else if self.take_record(OTHER).is_some() {
            second
        } else {
            self.take_record(SYMBOL).and_then(|()| self.log.take_number())? as u32
        };
        self.guesses.by_short[short] = (symbol, prefers_long != (symbol != first && symbol == second));
        self.guesses.by_long[long] = symbol;
        Some(symbol)
    }

    /// Starts a step. Gives the recorded call's symbol.
    #[inline(always)]
    pub fn call(&mut self, actual: u32, is_poll: bool) -> Option<u32> {
        let symbol = self.symbol([self.history & 0xff, !self.history], actual)?;
        self.history = self.history << 8 | u64::from(symbol % 251);
        (self.steps, self.is_wildcard, self.is_poll) = (self.steps + 1, false, is_poll);
        Some(symbol)
    }

    /// Gives the recorded peer. `side` tells the two of one call apart.
    #[inline(always)]
    pub fn peer(&mut self, side: u64, actual: Peer) -> Option<Peer> {
        let symbol = match actual {
            Peer::Nobody => 0,
            Peer::Any => 1,
            Peer::Root => 2,
            Peer::Rank(rank) => (zigzag(rank.wrapping_sub(self.last_peer).into()) as u32).wrapping_add(3),
        };
        let short = (self.history & 0xff_ffff) << 16 | (side + 1) << 8;
        let symbol = self.symbol([short, short ^ self.peer_history << 40 ^ self.last_peer as u64], symbol)?;
        self.peer_history = self.peer_history << 12 ^ u64::from(symbol);
        self.is_wildcard = symbol == 1;
        Some(match symbol {
            0 => Peer::Nobody,
            1 => Peer::Any,
            2 => Peer::Root,
            _ => {
                self.last_peer = self.last_peer.wrapping_add(unzigzag((symbol - 3).into()) as i32);
                Peer::Rank(self.last_peer)
            }
        })
    }

    #[inline(always)]
    pub fn commit_step(&mut self, seen: u64) {
        let steps = self.steps;
        self.log.commit_with(|header| (header.steps, header.seen) = (steps, header.seen | seen));
    }

    /// What a program does after a poll depends on whether that found something, and it often answers a wildcard's source.
    #[inline(always)]
    fn learn_outcome(&mut self, number: Option<u64>) {
        if core::mem::take(&mut self.is_poll) {
            self.history = self.history << 8 | 0xff;
        }
        if let Some(source) = number.filter(|_| self.is_wildcard) {
            self.last_peer = (source as i32).wrapping_sub(1);
        }
    }

    /// The outcome of a wildcard is its source plus 1. It is in the file only after `log.commit`.
    #[inline(always)]
    pub fn put_outcome(&mut self, number: u64) {
        self.put_record(NUMBER);
        self.log.put_number(number);
        self.learn_outcome(Some(number));
    }

    /// `None` unless the recorded thread failed inside the call that has begun.
    #[inline(always)]
    fn outcome_of_failure(&self) -> Option<u64> {
        let header = self.is_at_end().then(|| self.log.header())?;
        (header.failed_step == self.steps).then_some(header.failed_outcome)
    }

    pub fn take_outcome(&mut self) -> Option<u64> {
        self.take_count().or_else(|| self.outcome_of_failure().filter(|&outcome| outcome > 0))
    }

    /// The same for an outcome with several numbers, which a failure leaves unknown.
    pub fn take_count(&mut self) -> Option<u64> {
        let number = self.take_record(NUMBER).and_then(|()| self.log.take_number())?;
        self.learn_outcome(Some(number));
        Some(number)
    }

    /// For a poll that has found what it named. One that has found nothing leaves no record.
    pub fn put_found(&mut self) {
        self.put_record(MARK);
        self.learn_outcome(None);
    }

    pub fn take_found(&mut self) -> bool {
        self.take_record(MARK).map(|()| self.learn_outcome(None)).is_some() || self.outcome_of_failure().is_some()
    }

    pub fn put_slot(&mut self) -> Slot {
        self.put_record(MARK);
        let slot = Slot { log: &self.log, position: self.log.position(), width: self.slot_width };
        self.log.put_space(slot.width);
        self.log.commit();
        slot
    }

    /// `None` if the recorded run never saw the receive complete.
    pub fn take_slot(&mut self) -> Option<i32> {
        let bytes = self.take_record(MARK).and_then(|()| self.log.take(self.slot_width))?;
        Some(bytes.iter().rev().fold(0u32, |number, &byte| number << 8 | u32::from(byte)).checked_sub(1)? as i32)
    }

    /// Passes over all of the last call's. Returns whether it had any.
    pub fn skip_outcomes(&mut self) -> bool {
        let (is_poll, mut has_any) = (self.is_poll, false);
        while let Some(kind @ (NUMBER | MARK)) = self.due() {
            match kind {
                NUMBER => _ = self.take_count(),
                _ if is_poll => _ = self.take_found(),
                _ => _ = self.take_slot(),
            }
            has_any = true;
        }
        has_any
    }

    /// Whether the call that has begun is the last that the recorded thread began.
    pub fn is_at_end(&self) -> bool {
        self.steps >= self.total
    }
}
