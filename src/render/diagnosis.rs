//! `why` as text: what each rank waits for.

use std::time::Duration;

use super::labels::Labels;
use super::operations::{arguments, lock_wait, request_name, stray};
use super::style::{indent, table, the_rest};
use crate::debuginfo::SourceLine;
use crate::mpi::{Finding, Gap, Kind, Pending, Stray, Waiting};
use crate::pt_set::{IdSet, PtSet};
use crate::session::Explanation;

/// Of the operations of one call, the stray messages, the causes, and the ranks in a cycle.
pub(super) const MAX_DETAILS: usize = 4;

#[derive(Clone, Copy)]
pub struct DiagnosisText<'a> {
    pub explanation: &'a Explanation,
    pub labels: Labels,
}

/// Empty if there is none.
pub(super) fn line_text(line: Option<&SourceLine>) -> String {
    line.map_or_else(String::new, SourceLine::to_string)
}

pub(super) fn stall_headline(time: Duration) -> String {
    let seconds = if time.as_secs() > 0 { time.as_secs().to_string() } else { format!("{:.1}", time.as_secs_f64()) };
    format!("stall: every rank has been blocked or polling in vain for {seconds} s")
}

impl<'a> DiagnosisText<'a> {
    pub fn new(explanation: &'a Explanation, labels: Labels) -> Self {
        Self { explanation, labels }
    }

    pub(super) fn processes(self, ranks: &IdSet) -> PtSet {
        PtSet::whole(&self.explanation.processes(ranks))
    }

    pub(super) fn label(self, ranks: &IdSet) -> String {
        self.labels.label(&self.processes(ranks))
    }

    /// For prose: `rank 2 is`, or `[0:3] are`.
    pub(super) fn subject(self, ranks: &IdSet, one: &str, many: &str) -> String {
        match ranks.first().filter(|_| ranks.len() == 1) {
            Some(rank) => format!("rank {rank}{one}"),
            None => format!("{}{many}", self.labels.short(&self.processes(ranks))),
        }
    }

    pub(super) fn who(self, ranks: &IdSet) -> String {
        self.subject(ranks, "", "")
    }

    pub fn headline(self) -> String {
        let diagnosis = &self.explanation.diagnosis;
        let waiters =
            diagnosis.places.iter().filter(|(_, it)| it.waits_for.as_ref().is_some_and(|whom| !whom.is_empty()));
        let waiters = waiters.fold(IdSet::default(), |all, (ranks, _)| all.union(ranks));
        let lacks_record = diagnosis.gaps.iter().any(|(ranks, _)| ranks.len() == u64::from(diagnosis.size));
        if diagnosis.deadlocked.union(&diagnosis.ended).len() >= diagnosis.size.into()
            && !diagnosis.deadlocked.is_empty()
        {
            "deadlock: no rank can proceed".to_owned()
        } else if !diagnosis.deadlocked.is_empty() {
            format!("deadlock: {} can never proceed", self.who(&diagnosis.deadlocked))
        } else if !diagnosis.probably_deadlocked.is_empty() {
            let waiters = self.subject(&diagnosis.probably_deadlocked, " has", " have");
            let has_locks = diagnosis.findings.iter().any(|it| matches!(it, Finding::ThreadCycle { .. }));
            let rescue = if has_locks { "another thread could still end" } else { "the library could still finish" };
            format!("probable deadlock: {waiters} stood still for a while in calls that {rescue}")
        } else if let Some(time) = diagnosis.stalled_for.filter(|_| !waiters.is_empty() && diagnosis.held_up.is_empty())
        {
            stall_headline(time)
        } else if !diagnosis.held_up.is_empty() {
            let (waiters, stopped) = (self.who(&diagnosis.held_up), self.subject(&diagnosis.stopped, " is", " are"));
            format!("waiting: {waiters} cannot proceed while {stopped} stopped")
        } else if !waiters.is_empty() {
            format!("waiting: {} for others, and may yet proceed", self.subject(&waiters, " waits", " wait"))
        } else if lacks_record {
            "unknown: hpd cannot tell who waits for whom".to_owned()
        } else {
            "no rank is known to be waiting for another".to_owned()
        }
    }

    pub(super) fn activity(self, waiting: &Waiting) -> String {
        let doing = self.doing(waiting);
        match waiting.thread {
            Some(thread) if waiting.call.is_none() && waiting.lock.is_none() => format!("thread {thread} {doing}"),
            Some(thread) => format!("thread {thread} in {doing}"),
            None => doing,
        }
    }

    fn doing(self, waiting: &Waiting) -> String {
        if let Some(lock) = &waiting.lock {
            return lock_wait(lock);
        }
        let Some(call) = &waiting.call else {
            return format!("outside MPI, in {}", waiting.frame.function);
        };
        let own = waiting.operations.first().filter(|only| waiting.operations.len() == 1 && only.call == *call);
        let names_its_peer = own.is_some_and(|own| own.kind.is_message() && own.lacks_something());
        let verb = if waiting.is_polling { "polling" } else { "waiting" };
        let outlook = match &waiting.waits_for {
            _ if names_its_peer && waiting.is_polling => ", polling".to_owned(),
            _ if names_its_peer => String::new(),
            Some(ranks) if ranks.is_empty() => ", which has what it needs".to_owned(),
            Some(ranks) if own.is_some_and(|own| own.kind == Kind::Lock) => format!(", held by {}", self.label(ranks)),
            Some(ranks) if waiting.needs_only_one => format!(", {verb} for any of {}", self.label(ranks)),
            Some(ranks) => format!(", {verb} for {}", self.label(ranks)),
            None if waiting.is_polling => ", polling".to_owned(),
            None => String::new(),
        };
        let call = waiting.script_call.as_ref().map_or(call.to_string(), |method| format!("{method} ({call})"));
        format!("{call}{}{outlook}", own.map(arguments).unwrap_or_default())
    }

    /// The operations of a call that has several, or that waits for requests, each with its own line.
    pub(super) fn details<'w>(waiting: &'w Waiting) -> Vec<(String, Option<&'w SourceLine>)> {
        let is_own = matches!(waiting.operations.as_slice(), [only] if Some(&only.call) == waiting.call.as_ref());
        // A leader's own collective says nothing that the call's row does not.
        let is_shown = |it: &Pending| !(is_own || it.kind.is_collective() && Some(&it.call) == waiting.call.as_ref());
        let open = |it: &&Pending| is_shown(it) && (it.lacks_something() || it.missing.is_none());
        let describe = |operation: &'w Pending| {
            let name = match operation.kind {
                _ if Some(&operation.call) != waiting.call.as_ref() || operation.kind == Kind::Unknown => {
                    request_name(operation)
                }
                Kind::Send => "its send",
                Kind::Gathering => "its meeting with the other leader",
                _ => "its receive",
            };
            let line = operation.line.as_ref().filter(|_| operation.line != waiting.frame.line);
            (format!("{name}{}", arguments(operation)), line)
        };
        let rest = the_rest(waiting.operations.iter().filter(open).count(), MAX_DETAILS).map(|rest| (rest, None));
        waiting.operations.iter().filter(open).take(MAX_DETAILS).map(describe).chain(rest).collect()
    }

    pub(super) fn gaps(self) -> Vec<String> {
        let note = |(ranks, gap): &(IdSet, Gap)| {
            format!(
                "note: {} {gap}{}",
                self.label(ranks),
                if gap.is_total() { "; the stacks are all that hpd knows" } else { "" }
            )
        };
        self.explanation.diagnosis.gaps.iter().map(note).collect()
    }

    /// The messages to and from deadlocked ranks that nothing else has named.
    pub(super) fn other_strays(self) -> Vec<String> {
        let diagnosis = &self.explanation.diagnosis;
        let is_told = |stray: &Stray| {
            let is_cause = |found: &Finding| matches!(found, Finding::NearMiss { stray: named, .. } if named == stray);
            let is_its_send = |it: &Pending| it.kind.is_send() && (it.peer, it.tag) == (Some(stray.to), stray.tag);
            let mut places = diagnosis.places.iter().filter(|(ranks, _)| ranks.contains(stray.from));
            diagnosis.findings.iter().any(is_cause) || places.any(|(_, place)| place.operations.iter().any(is_its_send))
        };
        let stuck = diagnosis.hanging();
        let strays =
            diagnosis.strays.iter().filter(|it| (stuck.contains(it.to) || stuck.contains(it.from)) && !is_told(it));
        let mut lines: Vec<_> = strays.take(MAX_DETAILS).map(|it| format!("not received: {}", stray(it))).collect();
        lines.dedup();
        lines
    }

    /// For those of `ranks` that have ended: who, what, and where they called MPI_Finalize.
    pub(super) fn ended_rows(self, ranks: &IdSet) -> Vec<[String; 3]> {
        let row = |(ended, line): &(IdSet, Option<SourceLine>)| {
            let ended = Some(ended.intersection(ranks)).filter(|ended| !ended.is_empty())?;
            let line = line.as_ref().map_or_else(String::new, SourceLine::to_string);
            Some([self.label(&ended), "ended, after MPI_Finalize".to_owned(), line])
        };
        self.explanation.diagnosis.finalized_at.iter().filter_map(row).collect()
    }

    /// The rows are only those of `among`.
    pub fn why(self, among: &IdSet) -> String {
        self.why_under(self.headline(), among)
    }

    pub(super) fn why_under(self, headline: String, among: &IdSet) -> String {
        let (diagnosis, among, mut rows) = (&self.explanation.diagnosis, self.explanation.ranks(among), Vec::new());
        let places = diagnosis.places.iter().map(|(ranks, place)| (ranks.intersection(&among), place));
        let places: Vec<_> = places.filter(|(ranks, _)| !ranks.is_empty()).collect();
        for (ranks, waiting) in places.iter().take(self.labels.max_classes) {
            rows.push(vec![self.label(ranks), self.activity(waiting), line_text(waiting.frame.line.as_ref())]);
            rows.extend(
                Self::details(waiting)
                    .into_iter()
                    .map(|(what, line)| vec![String::new(), format!("  {what}"), line_text(line)]),
            );
        }
        rows.extend(self.ended_rows(&among).into_iter().map(Vec::from));
        let rest = the_rest(places.len(), self.labels.max_classes)
            .map(|rest| format!("  {rest}; set MAX_CLASSES to see them"));
        let body = [headline, indent(&table(&rows))]
            .into_iter()
            .chain(rest)
            .chain(self.causes())
            .chain(self.other_strays())
            .chain(self.gaps());
        body.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }
}
