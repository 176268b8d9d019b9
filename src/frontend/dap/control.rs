//! Starting, resuming, pausing and stepping.

use emmy_dap_types::responses::ContinueResponse;
use emmy_dap_types::types::SteppingGranularity;
use serde::Deserialize;

use super::adapter::{Adapter, Phase};
use super::error::{Refusal, Result, refuse};
use super::framing::Request;
use super::rows::Row;
use crate::protocol::{ProgramInput, StepKind};
use crate::pt_set::PtSet;
use crate::render::editor as texts;
use crate::service::{Replies, RunOptions, requests};

/// The arguments of `continue`, `pause` and the steps.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Motion {
    thread_id: i64,
    single_thread: Option<bool>,
    granularity: Option<SteppingGranularity>,
}

impl Adapter<'_> {
    /// Whether it needs this job ended or let go. A `restart` does unless `run` can serve it.
    pub fn leaves_job(&self, request: &Request) -> bool {
        let overview = self.overview();
        let can_run = overview.attached.is_empty() && overview.cores.is_empty() && !overview.all.is_empty();
        let needs_new_job =
            || self.configuration.for_restart(&request.arguments).is_ok_and(|it| !can_run || it != self.configuration);
        request.command == "disconnect" || request.command == "restart" && needs_new_job()
    }

    pub fn configuration_done(&mut self) -> Result {
        if self.phase != Phase::Configuring {
            return refuse("configurationDone has been sent already");
        }
        self.adopt_actionpoints()?;
        let overview = self.overview();
        match overview.all.is_subset(&overview.ready()) {
            true if self.is_new => return self.run_job(),
            true => {
                self.editor.note("no process of this job is running; run in this console starts it");
                self.phase = Phase::Unstarted;
            }
            false => (self.phase, self.reasons.may_be_unknown) = (Phase::Debugging, true),
        }
        Ok(())
    }

    /// For a `restart` that needs no new job.
    pub fn restart(&mut self, request: &Request) -> Result {
        self.configuration.for_restart(&request.arguments)?;
        if self.phase == Phase::Configuring {
            refuse("the job has not started; send configurationDone")
        } else {
            self.run_job()
        }
    }

    /// If it fails with no rank left, the session ends.
    fn run_job(&mut self) -> Result {
        let input = self.configuration.input.as_ref().map(std::path::absolute).transpose()?;
        self.phase = Phase::Debugging;
        if let Some((path, Err(error))) = input.as_ref().map(|path| (path, path.metadata())) {
            return refuse(format!("cannot open {}: {error}", path.display()));
        }
        let stops_at_main = self.configuration.stops_on_entry && self.break_at_entry()?;
        let options =
            RunOptions { input: input.map_or(ProgramInput::Nothing, ProgramInput::File), ..RunOptions::default() };
        self.note_resumed(&PtSet::all());
        self.exit = None;
        self.call(requests::Run { processes: self.overview().all.clone(), options })?;
        if self.configuration.stops_on_entry && !stops_at_main {
            self.call(requests::Halt { set: PtSet::whole(&self.overview().running) })?;
        }
        Ok(())
    }

    fn note_resumed(&mut self, set: &PtSet) {
        self.rows.all.iter_mut().for_each(|row| row.was_resumed |= row.set.intersects(set));
        self.handles.forget(set);
        self.rows.all.iter_mut().filter(|row| row.was_resumed).for_each(|row| row.frames = None);
        (self.shown, self.waits.held_up, self.console.frame) = (None, None, None);
        self.reframed = self.reframed.difference(set);
    }

    /// Fails if none of `set` can be resumed.
    fn check_movable(&self, set: &PtSet) -> Result {
        let (overview, label) = (self.overview(), texts::label(set));
        if set.without(&overview.cores).is_empty() {
            refuse(format!("{label} is a core file, which can only be looked at"))
        } else if set.difference(&overview.held_threads).is_empty() {
            refuse(format!("{label} is held, by a barrier or by hold"))
        } else {
            Ok(())
        }
    }

    fn rows_meant(&self, motion: &Motion, is_wanted: impl Fn(&Row) -> bool) -> Result<PtSet> {
        if motion.single_thread == Some(true) {
            return self
                .rows
                .get(motion.thread_id)
                .map(|meant| self.rows.members(|row| row.id == meant.id && is_wanted(row)));
        }
        self.rows.check_issued(motion.thread_id).map(|()| self.rows.members(is_wanted))
    }

    /// Only what the editor shows as stopped is resumed, so that no hit passes unseen.
    pub fn resume(&mut self, motion: Motion) -> Result<ContinueResponse> {
        let (set, running) = (self.rows_meant(&motion, Row::is_stopped)?, self.rows_meant(&motion, |_| true)?);
        if set.is_empty() {
            return if running.is_empty() {
                refuse("no process is running")
            } else {
                Err(Refusal::Running(texts::label(&running)))
            };
        }
        self.check_movable(&set)?;
        let (others, held) =
            (self.rows.members(Row::is_stopped).difference(&set), self.overview().held_threads.clone());
        match motion.single_thread {
            Some(true) => self.call(requests::ResumeThreads { set: set.clone() }),
            _ => self.call(requests::Resume { set: set.clone() }),
        }?;
        self.note_resumed(&set);
        Ok(ContinueResponse { all_threads_continued: Some(others.is_empty() && !set.intersects(&held)) })
    }

    pub fn require_replay(&self) -> Result {
        if self.overview().is_replay { Ok(()) } else { refuse("only a replay can go back, and this job is none") }
    }

    /// The whole job runs again, until the row's ranks are at their last stop.
    pub fn go_back(&mut self, motion: Motion) -> Result {
        self.require_replay()?;
        let processes = self.rows.stopped(motion.thread_id)?.set.processes();
        self.waits.going_back = Some(self.service.submit(requests::GoBack { processes }));
        self.note_resumed(&PtSet::all());
        self.editor.note("running the job again to go back");
        Ok(())
    }

    pub fn pause(&mut self, motion: Motion) -> Result {
        let set = self.rows_meant(&motion, |row| !row.is_stopped())?;
        self.call(requests::Halt { set })
    }

    pub fn step(&mut self, motion: Motion, kind: StepKind) -> Result {
        let row = self.rows.stopped(motion.thread_id)?;
        let (set, frame) = (PtSet::clone(&row.set), row.place().and_then(|level| level.number));
        self.check_movable(&set)?;
        if let Some(frame) = frame.filter(|_| self.reframed.intersects(&set)) {
            self.choose_frame(&set, frame)?;
        }
        let kind = match (motion.granularity, kind) {
            (Some(SteppingGranularity::Instruction), kind @ (StepKind::Into | StepKind::Over)) => {
                StepKind::Instruction { passes_calls: kind == StepKind::Over }
            }
            (_, kind) => kind,
        };
        // The usual step is taken by one thread of each process, while the others run freely.
        let members = self.call(requests::Threads { processes: set.processes() })?.intersection(&set);
        let is_team = set.processes().iter().any(|process| members.threads_of(process).is_some_and(|it| it.len() > 1));
        let Replies { answers, failures } = match is_team || motion.single_thread == Some(true) {
            true => self.call(requests::StepThreads { set: set.clone(), kind }),
            false => self.call(requests::Step { set: set.clone(), kind, count: 1 }),
        }?
        .into();
        let stepping = PtSet::union_of(&Vec::from_iter(answers.iter().map(|(set, ())| set)));
        let complaint = texts::failure_lines(failures);
        if stepping.is_empty() {
            return refuse(complaint);
        }
        if !complaint.is_empty() {
            self.editor.note(&complaint);
        }
        self.note_resumed(&set);
        self.wait_for_step(if self.overview().policy.stops_single {
            stepping
        } else {
            PtSet::whole(&stepping.processes())
        });
        Ok(())
    }
}
