//! `why` and `queues` as text.

use super::events::place;
use super::labels::Labels;
use super::style::{indent, table};
use crate::debuginfo::SourceLine;
use crate::inspect::FrameInfo;
use crate::mpi::{Finding, Gap, Kind, Pending, Slip, Stray, Version, Waiting};
use crate::pt_set::{Classes, IdSet, PtSet};
use crate::session::Explanation;

/// Of the operations of one call, the stray messages, the causes, and the ranks in a cycle.
const MAX_DETAILS: usize = 4;
const MAX_QUEUE: usize = 50;

#[derive(Clone, Copy)]
pub struct Story<'a> {
    pub explanation: &'a Explanation,
    pub labels: Labels,
}

pub(super) fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn line_or_unknown(line: &Option<SourceLine>) -> String {
    line.as_ref().map_or("line unknown".to_owned(), SourceLine::to_string)
}

fn tag(tag: Option<u32>) -> String {
    tag.map_or("any tag".to_owned(), |tag| format!("tag {tag}"))
}

fn source(peer: Option<u32>) -> String {
    peer.map_or("any rank".to_owned(), |peer| format!("rank {peer}"))
}

/// `... and 3 more`, if `all` is more than `shown`.
fn the_rest(all: usize, shown: usize) -> Option<String> {
    all.checked_sub(shown).filter(|&more| more > 0).map(|more| format!("... and {more} more"))
}

/// What follows the call's name.
fn arguments(operation: &Pending) -> String {
    let communicator = operation.communicator.as_deref().unwrap_or("an unknown communicator");
    let peer = operation.peer.map_or("any rank".to_owned(), |peer| peer.to_string());
    match operation.kind {
        Kind::Local => String::new(),
        Kind::Unknown => ", of which nothing more is known".to_owned(),
        kind if kind.is_collective() => {
            let root = operation.peer.map(|root| format!(" with root {root}")).unwrap_or_default();
            if communicator == "MPI_COMM_WORLD" { root } else { format!("{root} in {communicator}") }
        }
        kind => {
            format!(" {} {peer}, {}, in {communicator}", if kind.is_send() { "to" } else { "from" }, tag(operation.tag))
        }
    }
}

fn request_name(operation: &Pending) -> &str {
    if operation.kind == Kind::Unknown && operation.communicator.is_none() { "a request" } else { &operation.call }
}

pub(super) fn stray(stray: &Stray) -> String {
    let tag = stray.tag.map_or("several tags".to_owned(), |tag| format!("tag {tag}"));
    let size = stray.bytes.filter(|_| stray.count == 1).map(|bytes| format!(" of {}", plural(bytes, "byte")));
    let (what, size) = (plural(stray.count, "message"), size.unwrap_or_default());
    let Stray { from, to, communicator, line, .. } = stray;
    format!("{what}{size} from rank {from} to rank {to} with {tag} in {communicator} ({})", line_or_unknown(line))
}

fn spot(frame: &FrameInfo) -> String {
    frame.line.as_ref().map_or_else(String::new, SourceLine::to_string)
}

fn doing(call: Option<&str>, frame: &FrameInfo) -> String {
    match (call, &frame.line) {
        (Some(call), Some(line)) => format!("in {call} at {line}"),
        (Some(call), None) => format!("in {call}"),
        (None, _) => format!("outside MPI, {}", place(frame)),
    }
}

impl Story<'_> {
    pub(super) fn label(self, ranks: &IdSet) -> String {
        self.labels.label(&PtSet::whole(&self.explanation.processes(ranks)))
    }

    /// For prose: `rank 2 is`, or `[0:3] are`.
    fn subject(self, ranks: &IdSet, one: &str, many: &str) -> String {
        match ranks.first().filter(|_| ranks.len() == 1) {
            Some(rank) => format!("rank {rank}{one}"),
            None => format!("{}{many}", self.labels.short(&PtSet::whole(&self.explanation.processes(ranks)))),
        }
    }

    fn who(self, ranks: &IdSet) -> String {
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
        let Some(call) = &waiting.call else {
            return format!("outside MPI, in {}", waiting.frame.function);
        };
        let own = waiting.operations.first().filter(|only| waiting.operations.len() == 1 && only.call == *call);
        let names_its_peer = own.is_some_and(|own| !own.kind.is_collective() && own.lacks_something());
        let outlook = match &waiting.waits_for {
            _ if names_its_peer => String::new(),
            Some(ranks) if ranks.is_empty() => ", which has what it needs".to_owned(),
            Some(ranks) if waiting.needs_only_one => format!(", waiting for any of {}", self.label(ranks)),
            Some(ranks) => format!(", waiting for {}", self.label(ranks)),
            None => String::new(),
        };
        format!("{call}{}{outlook}", own.map(arguments).unwrap_or_default())
    }

    /// The operations of a call that has several, or that waits for requests, each with its own line.
    pub(super) fn details(waiting: &Waiting) -> Vec<(String, String)> {
        let is_own = matches!(waiting.operations.as_slice(), [only] if Some(&only.call) == waiting.call.as_ref());
        let open = |it: &&Pending| !is_own && (it.lacks_something() || it.missing.is_none());
        let describe = |operation: &Pending| {
            let name = match operation.kind {
                _ if Some(&operation.call) != waiting.call.as_ref() || operation.kind == Kind::Unknown => {
                    request_name(operation)
                }
                Kind::Send => "its send",
                _ => "its receive",
            };
            let line = operation.line.as_ref().filter(|_| operation.line != waiting.frame.line);
            (format!("{name}{}", arguments(operation)), line.map(SourceLine::to_string).unwrap_or_default())
        };
        let rest =
            the_rest(waiting.operations.iter().filter(open).count(), MAX_DETAILS).map(|rest| (rest, String::new()));
        waiting.operations.iter().filter(open).take(MAX_DETAILS).map(describe).chain(rest).collect()
    }

    fn version(self, version: &Version, with_size: bool) -> String {
        let root = version.root.map(|root| format!(" with root {root}")).unwrap_or_default();
        let size = if with_size { format!(" of {}", plural(version.bytes, "byte")) } else { String::new() };
        format!("{} called {}{size}{root} ({})", self.who(&version.ranks), version.call, line_or_unknown(&version.line))
    }

    fn near_miss(slip: Slip, stray: &Stray, rank: u32, receive: &Pending) -> String {
        let (Stray { from, to, communicator, .. }, line) = (stray, line_or_unknown(&stray.line));
        let sent = format!("rank {from} sent to rank {to} with {}", tag(stray.tag));
        match slip {
            Slip::Tag => format!("{sent} ({line}), but rank {rank} expects {}", tag(receive.tag)),
            Slip::Source => format!("{sent} ({line}), but rank {rank} expects that from {}", source(receive.peer)),
            Slip::Destination => format!("{sent} ({line}), but it is rank {rank} that expects it"),
            Slip::Communicator => {
                let expected = receive.communicator.as_deref().filter(|name| *name != &**communicator);
                format!(
                    "{sent} in {communicator} ({line}), but rank {rank} expects it in {}",
                    expected.unwrap_or("another")
                )
            }
        }
    }

    fn finding(self, finding: &Finding) -> String {
        match finding {
            Finding::NearMiss { slip, stray, rank, receive } => Self::near_miss(*slip, stray, *rank, receive),
            Finding::Mismatch { communicator, versions } => {
                let with_size = (&versions[0].call, versions[0].root) == (&versions[1].call, versions[1].root);
                let others: Vec<_> =
                    versions[1..].iter().take(MAX_DETAILS).map(|it| self.version(it, with_size)).collect();
                format!("in {communicator}, {} where {}", others.join(" and "), self.version(&versions[0], with_size))
            }
            Finding::Finalized { ranks, waiters, operation } => {
                let gone = format!("{} gone on to MPI_Finalize without", self.subject(ranks, " has", " have"));
                match operation.kind {
                    kind if kind.is_collective() => {
                        format!("{} called {}, but {gone} doing so", self.who(waiters), operation.call)
                    }
                    kind if kind.is_send() => format!("{gone} receiving what {} sent", self.who(waiters)),
                    _ => format!("{gone} sending what {} for", self.subject(waiters, " waits", " wait")),
                }
            }
            Finding::Cycle { ranks, has_standard_send } => {
                let (head, rest) = ranks.split_at(ranks.len().min(2 * MAX_DETAILS));
                let steps = head.iter().map(u32::to_string).chain(rest.last().map(|last| format!("... -> {last}")));
                let path: Vec<_> = steps.chain([ranks[0].to_string()]).collect();
                let hint =
                    if *has_standard_send { "; a send need not return before its receive is posted" } else { "" };
                match ranks.as_slice() {
                    [only] => format!("rank {only} waits for itself{hint}"),
                    _ => format!("each rank waits for the next in the cycle {}{hint}", path.join(" -> ")),
                }
            }
            Finding::Straggler { ranks, call, frame } => {
                let is_stopped = ranks.is_subset(&self.explanation.diagnosis.stopped);
                let state = if is_stopped { "stopped " } else { "" };
                format!(
                    "the others wait for {} {state}{}",
                    self.subject(ranks, ", which is", ", which are"),
                    doing(call.as_deref(), frame)
                )
            }
            Finding::OddOneOut { ranks, call, frame } => {
                format!("{} {}, unlike most", self.subject(ranks, " is", " are"), doing(call.as_deref(), frame))
            }
        }
    }

    pub(super) fn causes(self) -> Vec<String> {
        let findings = &self.explanation.diagnosis.findings;
        let lines = findings.iter().take(MAX_DETAILS).map(|finding| match finding {
            Finding::OddOneOut { .. } => format!("possible cause: {}", self.finding(finding)),
            _ => format!("likely cause: {}", self.finding(finding)),
        });
        lines.chain(the_rest(findings.len(), MAX_DETAILS).map(|rest| rest + " like these")).collect()
    }

    pub(super) fn gaps(self) -> Vec<String> {
        let note = |(ranks, gap): &(IdSet, Gap)| {
            let is_blind = matches!(gap, Gap::NoRecorder | Gap::UnknownLibrary | Gap::Unreadable);
            format!(
                "note: {} {gap}{}",
                self.label(ranks),
                if is_blind { "; the stacks are all that hpd knows" } else { "" }
            )
        };
        self.explanation.diagnosis.gaps.iter().map(note).collect()
    }

    /// The messages to deadlocked ranks that nothing else has named.
    fn other_strays(self) -> Vec<String> {
        let diagnosis = &self.explanation.diagnosis;
        let is_told = |stray: &Stray| {
            let is_cause = |found: &Finding| matches!(found, Finding::NearMiss { stray: named, .. } if named == stray);
            let is_its_send = |it: &Pending| it.kind.is_send() && (it.peer, it.tag) == (Some(stray.to), stray.tag);
            let mut places = diagnosis.places.iter().filter(|(ranks, _)| ranks.contains(stray.from));
            diagnosis.findings.iter().any(is_cause) || places.any(|(_, place)| place.operations.iter().any(is_its_send))
        };
        let strays = diagnosis.strays.iter().filter(|it| diagnosis.deadlocked.contains(it.to) && !is_told(it));
        let mut lines: Vec<_> = strays.take(MAX_DETAILS).map(|it| format!("not received: {}", stray(it))).collect();
        lines.dedup();
        lines
    }

    /// The rows are only those of `among`.
    pub fn why(self, among: &IdSet) -> String {
        let (diagnosis, among, mut rows) = (&self.explanation.diagnosis, self.explanation.ranks(among), Vec::new());
        let places = diagnosis.places.iter().map(|(ranks, place)| (ranks.intersection(&among), place));
        let places: Vec<_> = places.filter(|(ranks, _)| !ranks.is_empty()).collect();
        for (ranks, waiting) in places.iter().take(self.labels.max_classes) {
            rows.push(vec![self.label(ranks), self.activity(waiting), spot(&waiting.frame)]);
            rows.extend(
                Self::details(waiting).into_iter().map(|(what, line)| vec![String::new(), format!("  {what}"), line]),
            );
        }
        let ended = Some(diagnosis.ended.intersection(&among)).filter(|ranks| !ranks.is_empty());
        rows.extend(ended.map(|ranks| vec![self.label(&ranks), "ended, after MPI_Finalize".to_owned()]));
        let rest = the_rest(places.len(), self.labels.max_classes)
            .map(|rest| format!("  {rest}; set MAX_CLASSES to see them"));
        let body = [self.headline(), indent(&table(&rows))]
            .into_iter()
            .chain(rest)
            .chain(self.causes())
            .chain(self.other_strays())
            .chain(self.gaps());
        body.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn queue_row(self, operation: &Pending) -> Vec<String> {
        let state = match &operation.missing {
            _ if operation.is_cancelled => "cancelled".to_owned(),
            None => "unknown".to_owned(),
            Some(ranks) if ranks.is_empty() => "matched".to_owned(),
            Some(ranks) if operation.kind.is_collective() => format!("waiting for {}", self.label(ranks)),
            Some(_) => "unmatched".to_owned(),
        };
        let is_in_world = operation.kind.is_collective() && operation.communicator.as_deref() == Some("MPI_COMM_WORLD");
        let what = format!(
            "{}{}{}",
            request_name(operation),
            arguments(operation),
            if is_in_world { " in MPI_COMM_WORLD" } else { "" }
        );
        let size = if operation.bytes == 0 && operation.kind.is_collective() {
            String::new()
        } else {
            plural(operation.bytes, "byte")
        };
        vec![what, size, state, line_or_unknown(&operation.line)]
    }

    pub fn queues(self, among: &IdSet) -> String {
        let (diagnosis, among) = (&self.explanation.diagnosis, self.explanation.ranks(among));
        let mut lines = std::collections::BTreeMap::<u32, Vec<String>>::new();
        let mut add = |ranks: &IdSet, line: &str| {
            ranks.intersection(&among).iter().for_each(|rank| lines.entry(rank).or_default().push(line.to_owned()));
        };
        for (ranks, queue) in diagnosis.queues.iter().filter(|(_, queue)| !queue.is_empty()) {
            add(ranks, &table(&queue.iter().take(MAX_QUEUE).map(|it| self.queue_row(it)).collect::<Vec<_>>()));
            the_rest(queue.len(), MAX_QUEUE).into_iter().for_each(|rest| add(ranks, &rest));
        }
        diagnosis.strays.iter().for_each(|it| add(&IdSet::one(it.to), &format!("no receive yet for {}", stray(it))));
        diagnosis.gaps.iter().for_each(|(ranks, gap)| add(ranks, &format!("unknown: {gap}")));
        add(&diagnosis.unstarted, "the recorder has not seen MPI_Init");
        let surveyed = diagnosis.queues.iter().flat_map(|(ranks, _)| ranks.iter()).filter(|&rank| among.contains(rank));
        surveyed.for_each(|rank| _ = lines.entry(rank).or_insert_with(|| vec!["nothing pending".to_owned()]));
        let text = |(rank, mut lines): (u32, Vec<String>)| {
            let rest = the_rest(lines.len(), MAX_QUEUE);
            lines.truncate(MAX_QUEUE);
            lines.extend(rest);
            (PtSet::whole(&self.explanation.processes(&IdSet::one(rank))), lines.join("\n"))
        };
        self.labels.all(lines.into_iter().map(text).collect::<Classes<_>>(), |_| String::new())
    }

    /// For a job that has ended well.
    pub(super) fn loose_ends(self) -> Vec<String> {
        let diagnosis = &self.explanation.diagnosis;
        let strays = diagnosis.strays.iter().map(|it| format!("never received: {}", stray(it)));
        let requests = diagnosis.queues.iter().flat_map(|(ranks, queue)| queue.iter().map(move |it| (ranks, it)));
        let requests = requests
            .filter(|(_, it)| it.kind != Kind::Unknown)
            .filter(|(ranks, _)| diagnosis.gaps.iter().all(|(doubted, _)| doubted.intersection(ranks).is_empty()));
        let mut requests: Vec<_> = requests
            .map(|(ranks, it)| {
                format!(
                    "never completed: {} {}{} ({})",
                    self.label(ranks),
                    it.call,
                    arguments(it),
                    line_or_unknown(&it.line)
                )
            })
            .collect();
        requests.dedup();
        let capped = |mut lines: Vec<String>| {
            let rest = the_rest(lines.len(), 2 * MAX_DETAILS);
            lines.truncate(2 * MAX_DETAILS);
            lines.into_iter().chain(rest)
        };
        capped(strays.collect()).chain(capped(requests)).collect()
    }
}
