//! Follows the job's events, and keeps the feed current. It never waits for one reply, so no event is held up.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::feed::Entry;
use super::server::Server;
use crate::actionpoints::{ActionpointId, Kind};
use crate::os::{OrLog, escape};
use crate::protocol::{Cause, Stop, Stream};
use crate::pt_set::{IdSet, PtSet};
use crate::render::browser::state::{self, Hang, Reason, Weight, standing};
use crate::service::requests::{Hosts, ListFailures, Wait, WrittenMembers};
use crate::service::{Client, FailureStop, Overview, ProcessEvent, ServiceEvent, SessionEvent, Ticket};

/// The requests whose replies complete the next state. Each reply brings a current overview.
struct Refresh {
    focus: Ticket<WrittenMembers>,
    failures: Ticket<ListFailures>,
    hosts: Ticket<Hosts>,
}

/// Each number grows when a page has something to ask for again.
#[derive(Default)]
struct Counters {
    /// Stacks or values may have changed.
    epoch: u64,
    stops: u64,
    runs: u64,
    actionpoints: u64,
    findings: u64,
}

struct Follower<'s> {
    client: Client,
    server: &'s Server,
    reasons: Vec<Reason>,
    watched: HashMap<ActionpointId, String>,
    counters: Counters,
    refresh: Option<Refresh>,
    is_behind: bool,
    /// What the last state was made from.
    shown: Option<Arc<Overview>>,
    /// A pending wait is what looks for deadlocks. It is for these processes.
    wait: Option<(Ticket<Wait>, IdSet)>,
    /// With the processes that have run since it was found. It is void once any other runs.
    hang: Option<(Hang, IdSet)>,
}

pub fn follow(client: Client, server: &Server) {
    let (reasons, watched, counters, refresh, shown, wait, hang) = Default::default();
    let mut follower =
        Follower { client, server, reasons, watched, counters, refresh, is_behind: true, shown, wait, hang };
    while !follower.client.is_closed() {
        follower.advance();
        follower.client.next_event(Duration::MAX).into_iter().for_each(|event| follower.take_in(event));
    }
    server.feed.change(|feed| feed.has_ended = true);
}

impl Follower<'_> {
    fn take_in(&mut self, event: ServiceEvent) {
        match event {
            ServiceEvent::Session(SessionEvent::Output { process, stream, lines }) => {
                let kind = if stream == Stream::Err { "stderr" } else { "stdout" };
                return self
                    .server
                    .feed
                    .change(|feed| feed.output.add(Entry { kind, rank: Some(process.0), text: lines }));
            }
            ServiceEvent::Session(SessionEvent::Starting(processes)) => {
                self.forget_reasons(&processes);
                (self.hang, self.counters.runs) = (None, self.counters.runs + 1);
                let mark = Entry { kind: "start", rank: None, text: b"A new run".into() };
                self.server.feed.change(|feed| (feed.output.end > 0).then(|| feed.output.add(mark)));
            }
            ServiceEvent::Session(SessionEvent::Processes(events)) => self.note_events(events),
            ServiceEvent::Session(SessionEvent::Actionpoint(actionpoint)) => {
                self.counters.actionpoints += 1;
                if let Kind::Watch { expression, .. } = actionpoint.kind {
                    self.watched.insert(actionpoint.id, expression.text);
                }
            }
            ServiceEvent::Session(SessionEvent::Findings(_)) => self.counters.findings += 1,
            ServiceEvent::Session(SessionEvent::ProbableHang(found) | SessionEvent::Stall(found)) => {
                self.note_hang(Some(Hang::unproven(&found, &jiff::ZonedDateTime::now())));
            }
            ServiceEvent::Missed(_) => {
                // A stop may be among them, so no reason is known to hold.
                self.reasons.clear();
                self.server.feed.change(|feed| feed.output.note_loss());
                self.counters.epoch += 1;
                self.counters.actionpoints += 1;
            }
            ServiceEvent::Overview(overview) if self.shown.as_ref() != Some(&overview) => {}
            _ => return,
        }
        self.is_behind = true;
    }

    fn forget_reasons(&mut self, processes: &IdSet) {
        self.reasons.iter_mut().for_each(|it| it.set = it.set.without(processes));
        self.counters.epoch += 1;
    }

    fn note_events(&mut self, events: Vec<(PtSet, ProcessEvent)>) {
        let watched = |id| self.watched.get(&id).cloned().unwrap_or_default();
        let fresh = Vec::from_iter(events.into_iter().filter_map(|(set, event)| Reason::new(set, &event, watched)));
        let moved = IdSet::union_of(fresh.iter().map(|it| it.set.processes()));
        self.forget_reasons(&moved);
        // A deadlock outlasts a halt, but not the next resume, before which the user may have mended it.
        self.hang.iter_mut().for_each(|(_, stuck)| *stuck = stuck.difference(&moved));
        self.hang.take_if(|(hang, _)| !hang.is_deadlock || fresh.iter().any(|it| it.weight != Weight::Halted));
        self.counters.stops += u64::from(!fresh.iter().all(Reason::is_end));
        // Ranks that come to the same end or stop at different times are one line.
        let mut known: HashMap<_, _> = self.reasons.iter().map(|it| it.text.clone()).zip(0..).collect();
        for reason in fresh {
            let position = *known.entry(reason.text.clone()).or_insert(self.reasons.len());
            match self.reasons.get_mut(position).filter(|it| it.line == reason.line) {
                Some(same) => same.set = same.set.union(&reason.set),
                None => self.reasons.push(reason),
            }
        }
    }

    fn note_hang(&mut self, hang: Option<Hang>) {
        if let Some(hang) = hang {
            self.hang = Some((hang, self.client.overview().running.clone()));
            (self.counters.epoch, self.is_behind) = (self.counters.epoch + 1, true);
        }
    }

    fn advance(&mut self) {
        self.is_behind |= self.server.take_follower_wake();
        // They are served in order, so the others have their replies when the last has.
        if let Some(hosts) = self.refresh.as_ref().and_then(|it| self.client.take_reply(&it.hosts))
            && let Some(Refresh { focus, failures, .. }) = self.refresh.take()
        {
            let focus = self.client.take_reply(&focus).and_then(|it| it.or_log("find the focus's members"));
            let failures = self.client.take_reply(&failures).and_then(|it| it.or_log("list the failures"));
            self.add_untold_failures(failures.unwrap_or_default());
            self.publish(&focus.unwrap_or_default().0, &hosts.or_log("list the nodes").unwrap_or_default());
        }
        self.keep_waiting();
        if self.refresh.is_none() && std::mem::take(&mut self.is_behind) {
            let (client, set) = (&self.client, self.client.overview().focus.clone());
            let (focus, failures) = (client.submit(WrittenMembers { set }), client.submit(ListFailures {}));
            self.refresh = Some(Refresh { focus, failures, hosts: client.submit(Hosts {}) });
        }
    }

    /// With no page open there is no wait, and the job runs as it does without `--web`.
    fn keep_waiting(&mut self) {
        if let Some(end) = self.wait.as_ref().and_then(|(ticket, _)| self.client.take_reply(ticket)) {
            self.wait = None;
            self.note_hang(end.or_log("wait for the job").as_ref().and_then(Hang::new));
        }
        let running = self.client.overview().running.clone();
        let is_hopeless = self.hang.as_ref().is_some_and(|(hang, _)| hang.is_certain);
        let is_wanted = self.server.pages.count() > 0 && !is_hopeless && !running.is_empty();
        match &mut self.wait {
            Some((ticket, targets)) if !targets.is_empty() && (!is_wanted || !running.is_subset(targets)) => {
                self.client.cancel(ticket);
                *targets = IdSet::default();
            }
            None if is_wanted => {
                let ticket = self.client.submit(Wait { targets: PtSet::whole(&running), any: false, timeout: None });
                self.wait = Some((ticket, running));
            }
            _ => {}
        }
    }

    /// For those from before the server started.
    fn add_untold_failures(&mut self, failures: Vec<FailureStop>) {
        let told = IdSet::union_of(self.reasons.iter().map(|it| it.set.processes()));
        for (set, failure, frame) in failures {
            let event = ProcessEvent::Stopped(Stop { cause: Cause::Failed(failure), frame, is_in_mpi: false });
            self.reasons.extend(Reason::new(set.without(&told), &event, |_| String::new()));
        }
    }

    fn publish(&mut self, focus: &PtSet, hosts: &[(String, IdSet)]) {
        let overview = self.client.overview().clone();
        self.hang.take_if(|(_, stuck)| !overview.running.is_subset(stuck));
        let (stopped, ended) = (standing(&overview), PtSet::whole(&overview.ready()));
        self.reasons
            .iter_mut()
            .for_each(|it| it.set = it.set.intersection(if it.is_end() { &ended } else { &stopped }));
        self.reasons.retain(|it| !it.set.is_empty());
        self.reasons
            .sort_by_cached_key(|it| (std::cmp::Reverse((it.weight, it.line.is_some())), it.set.processes().len()));
        let seen = |it: &Overview| (standing(it), it.all.clone(), it.policy.clone(), it.edits);
        self.counters.epoch += u64::from(self.shown.as_deref().map(seen) != Some(seen(&overview)));
        let (hang, focus) = (self.hang.as_ref().map(|it| it.0.clone()), focus.within(&overview.all));
        let programs = overview.executables(&overview.all);
        let name =
            |path: &std::path::Path| escape(&path.file_name().unwrap_or_default().to_string_lossy()).into_owned();
        let state = json!({
            "programs": Vec::from_iter(programs.iter().map(|(_, path)| name(path))),
            "states": state::states(&overview, &self.reasons),
            "nodes": state::nodes(hosts),
            "focus": state::focus(&overview, &focus),
            "reasons": state::reasons(&self.reasons, &focus),
            "hang": hang.as_ref().map(|it| json!({"text": it.text, "isDeadlock": it.is_deadlock})),
            "canRun": overview.attached.is_empty() && overview.cores.is_empty() && !overview.all.is_empty(),
            "isReplay": overview.is_replay,
            "isGoingBack": overview.is_going_back,
            "isLive": !overview.live().is_empty(),
            "isAttached": !overview.attached.is_empty(),
            "trapsNan": overview.policy.traps_nan,
            "checksMemory": overview.policy.checks.memory.is_some(),
            "epoch": self.counters.epoch,
            "stops": self.counters.stops,
            "runs": self.counters.runs,
            "actionpoints": self.counters.actionpoints,
            "findings": self.counters.findings,
        });
        let (Json::Object(state), reasons) = (state, self.reasons.as_slice().into()) else { return };
        self.server.feed.change(|feed| (feed.state, feed.reasons, feed.hang) = (state.into(), reasons, hang));
        self.shown = Some(overview);
    }
}
