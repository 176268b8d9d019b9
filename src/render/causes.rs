//! The likely causes of a hang, as sentences.

use super::diagnosis::{DiagnosisText, MAX_DETAILS};
use super::events::place;
use super::operations::{line_or_unknown, tag, window_lock};
use super::style::{plural, the_rest};
use crate::inspect::FrameInfo;
use crate::mpi::{Finding, Kind, Pending, Slip, Stray, Version};

fn source(peer: Option<u32>) -> String {
    peer.map_or("any rank".to_owned(), |peer| format!("rank {peer}"))
}

fn doing(call: Option<&str>, frame: &FrameInfo) -> String {
    match (call, &frame.line) {
        (Some(call), Some(line)) => format!("in {call} at {line}"),
        (Some(call), None) => format!("in {call}"),
        (None, _) => format!("outside MPI, {}", place(frame)),
    }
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

/// The call that an epoch waits for.
fn step(kind: Kind) -> &'static str {
    if kind == Kind::AccessEpoch { "the MPI_Win_post" } else { "the MPI_Win_complete" }
}

fn ring(numbers: &[u32]) -> String {
    let (head, rest) = numbers.split_at(numbers.len().min(2 * MAX_DETAILS));
    let steps = head.iter().map(u32::to_string).chain(rest.last().map(|last| format!("... -> {last}")));
    steps.chain(numbers.first().map(u32::to_string)).collect::<Vec<_>>().join(" -> ")
}

fn thread_cycle(threads: &[u32]) -> String {
    match threads {
        [] => "every thread is asleep, and only another could wake it".to_owned(),
        [only] => format!("thread {only} waits for a lock that it holds itself"),
        _ => format!("each thread waits for the next in the cycle {}", ring(threads)),
    }
}

fn cycle(ranks: &[u32], has_standard_send: bool) -> String {
    let hint = if has_standard_send { "; a send need not return before its receive is posted" } else { "" };
    if let [only] = ranks {
        return format!("rank {only} waits for itself{hint}");
    }
    format!("each rank waits for the next in the cycle {}{hint}", ring(ranks))
}

impl DiagnosisText<'_> {
    fn version(self, version: &Version, with_size: bool) -> String {
        let root = version.root.map(|root| format!(" with root {root}")).unwrap_or_default();
        let size = if with_size { format!(" of {}", plural(version.bytes, "byte")) } else { String::new() };
        format!("{} called {}{size}{root} ({})", self.who(&version.ranks), version.call, line_or_unknown(&version.line))
    }

    fn finding(self, finding: &Finding) -> String {
        match finding {
            Finding::NearMiss { slip, stray, rank, receive, .. } => near_miss(*slip, stray, *rank, receive),
            Finding::Mismatch { communicator, versions } => {
                let with_size = (&versions[0].call, versions[0].root) == (&versions[1].call, versions[1].root);
                let others: Vec<_> =
                    versions[1..].iter().take(MAX_DETAILS).map(|it| self.version(it, with_size)).collect();
                format!("in {communicator}, {} where {}", others.join(" and "), self.version(&versions[0], with_size))
            }
            Finding::Finalized { ranks, waiters, operation } => {
                let gone = format!("{} gone on to MPI_Finalize without", self.subject(ranks, " has", " have"));
                match operation.kind {
                    kind if kind.is_joint() && operation.call.ends_with("_init") => {
                        format!(
                            "{} started the request from {}, but {gone} doing so",
                            self.who(waiters),
                            operation.call
                        )
                    }
                    kind if kind.is_joint() => {
                        format!("{} called {}, but {gone} doing so", self.who(waiters), operation.call)
                    }
                    kind if kind.is_lock() => {
                        format!("{gone} releasing the lock that {}", self.subject(waiters, " needs", " need"))
                    }
                    kind if !kind.is_message() => {
                        format!("{gone} {} that {} for", step(kind), self.subject(waiters, " waits", " wait"))
                    }
                    kind if kind.is_outgoing() => format!("{gone} receiving what {} sent", self.who(waiters)),
                    _ => format!("{gone} sending what {} for", self.subject(waiters, " waits", " wait")),
                }
            }
            Finding::Skipped { ranks, call, frame, waiters, operation } => {
                let (strayed, place) = (self.subject(ranks, " is", " are"), doing(call.as_deref(), frame));
                let line = line_or_unknown(&operation.line);
                match operation.kind.is_joint() {
                    true if call.as_ref() == Some(&operation.call) => {
                        let what = if operation.kind == Kind::Gathering {
                            "tag, group or communicator"
                        } else {
                            "communicator, window or file"
                        };
                        format!("{strayed} {place}, with another {what} than {} ({line})", self.who(waiters))
                    }
                    true => format!(
                        "{} called {} ({line}), but {strayed} {place} instead",
                        self.who(waiters),
                        operation.call
                    ),
                    false => {
                        let waits = self.subject(waiters, " waits", " wait");
                        format!("{strayed} {place}, without {} that {waits} for ({line})", step(operation.kind))
                    }
                }
            }
            Finding::HeldLock { ranks, lock, call, frame, waiters } => format!(
                "{} {} ({}) and {} {}, while {} that lock",
                self.subject(ranks, " has taken", " have taken"),
                window_lock(lock),
                line_or_unknown(&lock.line),
                if ranks.len() == 1 { "is" } else { "are" },
                doing(call.as_deref(), frame),
                self.subject(waiters, " needs", " need"),
            ),
            Finding::Unready { ranks, operation } => format!(
                "{} not called MPI_Pready for every partition of the send from {}",
                self.subject(ranks, " has", " have"),
                line_or_unknown(&operation.line)
            ),
            Finding::ThreadCycle { ranks, threads } => format!("in {}, {}", self.who(ranks), thread_cycle(threads)),
            Finding::Cycle { ranks, has_standard_send } => cycle(ranks, *has_standard_send),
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
            Finding::OddOneOut { .. } | Finding::NearMiss { is_doubtful: true, .. } => {
                format!("possible cause: {}", self.finding(finding))
            }
            _ => format!("likely cause: {}", self.finding(finding)),
        });
        lines.chain(the_rest(findings.len(), MAX_DETAILS).map(|rest| rest + " like these")).collect()
    }
}
