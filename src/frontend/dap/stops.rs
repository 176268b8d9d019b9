//! Follows the job: makes the rows anew when threads have stopped or moved, and tells the editor what has changed.

use std::collections::{HashMap, HashSet};

use emmy_dap_types::events::{ContinuedEventBody, Event, InvalidatedEventBody, StoppedEventBody, ThreadEventBody};
use emmy_dap_types::types::{InvalidatedAreas, ThreadEventReason};

use super::adapter::{Adapter, Phase, RunState};
use super::error::Result;
use super::rows::{Row, Standing};
use super::stop_reasons::{StopKind, StopReason, reason_for};
use crate::inspect::InspectError;
use crate::os::OrLog;
use crate::protocol::console::ToJob;
use crate::protocol::queries;
use crate::pt_set::PtSet;
use crate::service::{Overview, ProcessEvent, Replies, SessionEvent, requests};
use crate::target::live::Exit;

/// Of one row.
const MAX_FRAMES: usize = 1000;

fn run_state(overview: &Overview) -> RunState {
    let stopped = PtSet::whole(&overview.stopped).union(&overview.still).without(&overview.untold);
    RunState {
        running: PtSet::whole(&overview.live()).difference(&stopped),
        stopped,
        unreachable: overview.unreachable.clone(),
        focus: overview.focus.clone(),
    }
}

impl Adapter<'_> {
    /// Makes no call unless something has changed.
    pub fn follow_job(&mut self) -> Result {
        if self.phase == Phase::Unstarted && !self.overview().all.is_subset(&self.overview().ready()) {
            self.phase = Phase::Debugging;
        }
        if self.phase == Phase::Configuring {
            return Ok(());
        }
        self.follow_actionpoints()?;
        self.follow_waits()?;
        let is_current = self.news.is_empty() && self.reasons.fresh.is_empty() && !self.reasons.may_be_unknown;
        if !is_current || self.shown != Some(run_state(&self.overview())) {
            self.refresh_rows();
        }
        let overview = self.overview();
        let has_ended = overview.all.is_subset(&overview.ready()) && overview.untold.is_empty() && self.news.is_empty();
        if has_ended && self.phase == Phase::Debugging && self.console.request.is_none() {
            self.phase = Phase::Draining;
            self.shell.send(&ToJob::CatchUp);
        }
        Ok(())
    }

    fn refresh_rows(&mut self) {
        // The reply brings a current overview, and every event up to that.
        let (focus, state) = loop {
            let set = self.overview().focus.clone();
            let members = self.call(requests::Members { set: set.clone() }).unwrap_or_default();
            if self.overview().focus == set {
                break (members, run_state(&self.overview()));
            }
        };
        let is_seen = focus.intersects(&state.stopped.union(&state.running));
        let focus = if is_seen { focus } else { PtSet::all() };
        // The threads that are not born yet count as running, and would be in the row's name.
        let mixed = state.running.processes().intersection(&state.stopped.processes());
        let born =
            (!mixed.is_empty()).then(|| self.call(requests::Threads { processes: mixed.clone() }).ok()).flatten();
        let unborn = born.map(|born| PtSet::whole(&mixed).difference(&born)).unwrap_or_default();
        let mut classes = vec![
            (state.running.intersection(&focus).difference(&unborn), Standing::Running),
            (focus.within(&state.unreachable), Standing::Unreachable),
        ];
        let (stopped, mut moved) = (state.stopped.intersection(&focus), PtSet::all().difference(&state.stopped));
        let events = self.take_process_events();
        // A command may end during any call below, and clear `shown`.
        let standing = self.shown.insert(state).stopped.clone();
        moved = moved.union(&PtSet::union_of(&Vec::from_iter(events.iter().map(|(set, _)| set))));
        self.reasons.forget(&moved);
        // Whatever cannot be found out, the editor must hear of the stop.
        self.find_reasons(events).or_log("explain a stop");
        let stacks = queries::Stack { limit: MAX_FRAMES, unfolded: false, with_arguments: false };
        match (!stopped.is_empty()).then(|| self.query(&stopped, true, stacks)) {
            None => {}
            Some(Err(refusal)) => classes.push((stopped, Standing::Unknown(refusal.to_string()))),
            Some(Ok(Replies { answers, failures })) => {
                classes.extend(answers.into_iter().map(|(set, it)| (set, Standing::At(it.backtrace.into()))));
                for (set, error) in failures.into_sorted() {
                    match error {
                        InspectError::Running | InspectError::NotStarted => classes[0].0 = classes[0].0.union(&set),
                        _ => classes.push((set, Standing::Unknown(error.to_string()))),
                    }
                }
            }
        }
        let old = self.rows.replace(classes);
        self.forget_moved(&old, moved);
        self.announce_rows(&old, &standing);
    }

    /// Leaves only the events of actionpoints among the news.
    fn take_process_events(&mut self) -> Vec<(PtSet, ProcessEvent)> {
        let taken = self.news.extract_if(.., |event| !matches!(event, SessionEvent::Actionpoint(_)));
        let events = taken.flat_map(|event| if let SessionEvent::Processes(all) = event { all } else { Vec::new() });
        let events: Vec<_> = events.collect();
        for (_, event) in &events {
            self.waits.held_up = None;
            let weight = |exit: Exit| (exit != Exit::Status(0), !exit.may_be_from_launcher());
            if let &ProcessEvent::Exited(exit) = event
                && self.exit.is_none_or(|known| weight(exit) > weight(known))
            {
                self.exit = Some(exit);
            }
        }
        events
    }

    /// A row that is as it was keeps its frames, and with them its handles.
    fn forget_moved(&mut self, old: &HashMap<i64, Row>, moved: PtSet) {
        let places: HashSet<_> = self.rows.all.iter().map(|row| &row.standing).collect();
        let left = old.values().filter(|row| !places.contains(&row.standing)).map(|row| &*row.set);
        let moved = PtSet::union_of(&Vec::from_iter(left.chain([&moved])));
        self.handles.forget(&moved);
        for row in self.rows.all.iter_mut().filter(|row| !row.set.intersects(&moved)) {
            let same = old.get(&row.id).filter(|it| (&it.set, &it.standing) == (&row.set, &row.standing));
            row.frames = same.and_then(|it| it.frames.clone());
        }
    }

    /// `standing` has the stopped threads, whether the focus shows them or not.
    fn announce_rows(&mut self, old: &HashMap<i64, Row>, standing: &PtSet) {
        let (rows, mut events) = (&self.rows.all, Vec::new());
        let thread = |reason, thread_id| Event::Thread(ThreadEventBody { reason, thread_id });
        let ids: HashSet<_> = rows.iter().map(|row| row.id).collect();
        events.extend(old.keys().filter(|id| !ids.contains(id)).map(|id| thread(ThreadEventReason::Exited, *id)));
        let (do_all_run, mut has_other_members) = (!rows.iter().any(Row::is_stopped), false);
        for row in rows {
            let before = old.get(&row.id);
            // An editor reads the names of the threads again when it hears of one. VS Code then also drops the
            // events for that thread that it has not handled yet, so this comes first.
            if before.is_none_or(|it| it.set != row.set || it.is_stopped() && !row.is_stopped()) {
                events.push(thread(ThreadEventReason::Started, row.id));
                has_other_members |= before.is_some_and(Row::is_stopped) && row.is_stopped();
            }
            if before.is_some_and(Row::is_stopped) && !row.is_stopped() {
                events.push(Event::Continued(ContinuedEventBody {
                    thread_id: row.id,
                    all_threads_continued: Some(do_all_run),
                }));
            }
        }
        let stops = self.stop_events(old, standing);
        let turned_to = stops.first().filter(|first| first.preserve_focus_hint == Some(false));
        self.rows.selected = turned_to.and_then(|first| first.thread_id).or(self.rows.selected);
        events.into_iter().for_each(|event| self.editor.event(event));
        match stops.first().and_then(|first| first.thread_id) {
            Some(first) => self.prepare_panes(first),
            None if has_other_members => self.invalidate(InvalidatedAreas::All),
            None => {}
        }
        stops.into_iter().for_each(|stop| self.editor.event(Event::Stopped(stop)));
    }

    /// The first is for the row that the editor is to turn to.
    fn stop_events(&mut self, old: &HashMap<i64, Row>, standing: &PtSet) -> Vec<StoppedEventBody> {
        let fresh = std::mem::take(&mut self.reasons.fresh);
        self.reasons.known.extend(fresh.iter().cloned());
        let is_news = |row: &Row| old.get(&row.id).is_none_or(|it| it.was_resumed || it.standing != row.standing);
        let stopped =
            self.rows.all.iter().filter(|row| row.is_stopped()).map(|row| (row, reason_for(&fresh, &row.set)));
        let mut told: Vec<_> = stopped.filter(|(row, reason)| reason.is_some() || is_news(row)).collect();
        told.sort_by_key(|(_, reason)| std::cmp::Reverse(reason.map(|it| it.kind)));
        // An editor whose selected row has been hidden or merged would show nothing until the next stop.
        let selected = self.rows.selected.and_then(|id| old.get(&id));
        let has_lost_selection =
            selected.is_some_and(|row| standing.intersects(&row.set) && self.rows.get(row.id).is_err());
        if has_lost_selection && told.is_empty() {
            told.extend(self.rows.all.iter().find(|row| row.is_stopped()).map(|row| (row, None)));
        }
        // The focus may hide the ranks that have failed, and those that stop along may be told later than they.
        let is_along = told.first().is_some_and(|(_, reason)| reason.is_some_and(|it| it.kind == StopKind::Along));
        let candidates = if is_along { &self.reasons.known } else { &fresh };
        let is_hidden = |it: &&StopReason| !self.rows.all.iter().any(|row| row.set.intersects(&it.set));
        let failure =
            candidates.iter().filter(|it| it.kind > StopKind::Throw).filter(is_hidden).max_by_key(|it| it.kind);
        if let Some((_, first)) = told.first_mut().filter(|(_, reason)| !reason.is_some_and(StopReason::is_exception)) {
            *first = failure.or(*first);
        }
        let have_all_stopped = self.rows.all.iter().all(Row::is_stopped);
        let had_stopped = !has_lost_selection && self.rows.all.iter().any(|row| row.is_stopped() && !is_news(row));
        told.truncate(if have_all_stopped { 1 } else { told.len() });
        let event = |(index, (row, fresh)): (usize, (&Row, Option<&StopReason>))| {
            // An earlier hit or step must not be told as a new one.
            let lasting = || reason_for(&self.reasons.known, &row.set).filter(|it| it.is_exception());
            let held = if row.set.intersects(&self.overview().held_threads) { ", held" } else { "" };
            let plain = StopReason::new(PtSet::default(), StopKind::Along, row.name() + held);
            StoppedEventBody {
                all_threads_stopped: Some(have_all_stopped),
                preserve_focus_hint: Some(
                    index > 0 || had_stopped && fresh.is_none_or(|it| it.kind <= StopKind::HeldUp),
                ),
                ..fresh.or_else(lasting).unwrap_or(&plain).event(row.id, self.rows.all.len() == 1)
            }
        };
        told.into_iter().enumerate().map(event).collect()
    }

    pub fn invalidate(&mut self, area: InvalidatedAreas) {
        self.handles.prepared = None;
        if self.editor.has(|it| it.supports_invalidated_event) {
            self.editor
                .event(Event::Invalidated(InvalidatedEventBody { areas: Some(vec![area]), ..Default::default() }));
        }
    }
}
