//! Tells the agent of a fault, and of what has not been checked.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use super::layout::{AS_BEFORE, HERE, MAX_SERIES, Related, Report, Slice, gap, request};
use crate::calls::{CHAPTERS, Call};
use crate::invocation::Invocation;
use crate::traps::hpd_strict_request;

/// Later repetitions are told in batches, since each report costs a trap.
const TOLD_SINGLY: u64 = 16;

pub fn slice<T>(items: &[T]) -> Slice {
    Slice { address: items.as_ptr() as u64, length: items.len() as u64 }
}

pub fn text(text: &str) -> Slice {
    slice(text.as_bytes())
}

pub fn ask<T>(what: usize, record: &mut T) {
    hpd_strict_request(what, core::ptr::from_mut(record) as usize, 0);
}

/// A call of the program's, as findings name it. With a portable site it means the same in every rank.
#[derive(Clone, Copy, Default)]
pub struct Origin {
    pub site: u64,
    /// Its chapter and its row in the table of calls.
    pub call: [u8; 2],
}

impl Origin {
    pub fn of(call: &Invocation<'_>) -> Self {
        let row = core::ptr::from_ref(call.entry.call);
        let chapter = CHAPTERS.iter().position(|calls| calls.as_ptr_range().contains(&row)).unwrap_or(0);
        let index = (row as usize).wrapping_sub(CHAPTERS[chapter].as_ptr() as usize) / size_of::<Call>();
        Self { site: call.site as u64, call: [chapter as u8, index as u8] }
    }

    pub fn name(self) -> &'static str {
        let [chapter, row] = self.call.map(usize::from);
        CHAPTERS.get(chapter).and_then(|calls| calls.get(row)).map_or("MPI", Call::name)
    }
}

pub struct Finding {
    kind: &'static str,
    is_warning: bool,
    origin: Origin,
    /// The thread is not in that call any more.
    is_late: bool,
    message: String,
    subject: u64,
    bytes: u64,
    related: Vec<(String, u64, Option<i32>)>,
}

pub mod kind {
    pub const ARGUMENT: &str = "argument";
    pub const TYPE_MISMATCH: &str = "type-mismatch";
    pub const BUFFER_SIZE: &str = "buffer-size";
    pub const COLLECTIVE_MISMATCH: &str = "collective-mismatch";
    pub const BUFFER_RACE: &str = "buffer-race";
    pub const WINDOW_RACE: &str = "window-race";
    pub const EPOCH: &str = "epoch";
    pub const LIFETIME: &str = "lifetime";
    pub const THREAD_LEVEL: &str = "thread-level";
    pub const MESSAGE_RACE: &str = "message-race";
    pub const LEAK: &str = "leak";
}

impl Finding {
    /// An error in the call that the thread is in. The message follows the ranks.
    pub fn new(kind: &'static str, origin: Origin, message: String) -> Self {
        Self { kind, is_warning: false, origin, is_late: false, message, subject: 0, bytes: 0, related: Vec::new() }
    }

    /// It is at the line of its origin, and not where the thread is.
    pub fn late(self) -> Self {
        self.late_if(true)
    }

    pub fn late_if(self, is_late: bool) -> Self {
        Self { is_late, ..self }
    }

    pub fn warning_if(self, is_warning: bool) -> Self {
        Self { is_warning, ..self }
    }

    pub fn about(self, subject: u64) -> Self {
        Self { subject, ..self }
    }

    pub fn with_bytes(self, bytes: u64) -> Self {
        Self { bytes, ..self }
    }

    pub fn relate(mut self, site: u64, message: impl Into<String>) -> Self {
        self.related.push((message.into(), site, None));
        self
    }

    pub fn relate_to_rank(mut self, rank: i32, site: u64, message: String) -> Self {
        self.related.push((message, site, Some(rank)));
        self
    }

    pub fn tell(&self, count: u64, series: u64) {
        let related = |index: usize| {
            self.related.get(index).map_or_else(Related::default, |(message, site, rank)| Related {
                message: text(message),
                site: *site,
                rank: rank.map_or(0, |rank| rank as u64 + 1),
            })
        };
        let mut report = Report {
            kind: text(self.kind),
            is_warning: self.is_warning.into(),
            call: text(self.origin.name()),
            message: text(&self.message),
            site: if self.is_late { self.origin.site } else { HERE },
            subject: self.subject,
            bytes: self.bytes,
            count,
            series,
            related: [related(0), related(1)],
        };
        ask(request::REPORT, &mut report);
    }
}

/// The repetitions of one finding.
struct Series {
    number: u64,
    count: u64,
    told: u64,
}

#[derive(Default)]
pub struct Findings {
    /// By kind and sites.
    seen: BTreeMap<(&'static str, u64, u64), Series>,
    /// For each of `gap`: how often it has come, and how many of those have been told.
    gaps: [(u64, u64); gap::COUNT],
}

impl Findings {
    #[cold]
    pub fn report(&mut self, finding: Finding) {
        let key = (finding.kind, finding.origin.site, finding.related.first().map_or(0, |it| it.1));
        if self.seen.len() == MAX_SERIES && !self.seen.contains_key(&key) {
            return finding.tell(1, 0);
        }
        let number = self.seen.len() as u64 + 1;
        let Series { number, count, told } = self.seen.entry(key).or_insert(Series { number, count: 0, told: 0 });
        *count += 1;
        if *count < TOLD_SINGLY || count.is_power_of_two() {
            finding.tell(*count - core::mem::replace(told, *count), if *count < TOLD_SINGLY { 0 } else { *number });
        }
    }

    #[cold]
    pub fn note_gap(&mut self, what: usize) {
        let (count, told) = &mut self.gaps[what];
        *count += 1;
        if *told == 0 {
            *told = 1;
            hpd_strict_request(request::GAP, what, 1);
        }
    }

    pub fn tell_the_rest(&mut self) {
        for Series { number, count, told } in self.seen.values_mut().filter(|it| it.count > it.told) {
            let count = *count - core::mem::replace(told, *count);
            ask(request::REPORT, &mut Report { site: AS_BEFORE, count, series: *number, ..Report::default() });
        }
        for (what, (count, told)) in self.gaps.iter_mut().enumerate().filter(|(_, it)| it.0 > it.1) {
            hpd_strict_request(request::GAP, what, (*count - core::mem::replace(told, *count)) as usize);
        }
    }
}
