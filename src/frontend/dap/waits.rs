//! Keeps a wait pending for whatever runs, and acts as the prompt does when one can never end.

use super::adapter::Adapter;
use super::error::Result;
use super::stop_reasons::{StopKind, StopReason, explanation_text};
use crate::pt_set::PtSet;
use crate::render::{INTERRUPTED_GOING_BACK, editor as texts, going_back_note, going_back_warnings};
use crate::service::{self, WaitEnd, requests};

impl Adapter<'_> {
    pub fn wait_for_step(&mut self, set: PtSet) {
        let ticket = self.service.submit(requests::Wait { targets: set.clone(), any: false, timeout: None });
        self.waits.for_steps.push((ticket, set));
    }

    fn follow_going_back(&mut self) -> Result {
        let Some(reply) = self.waits.going_back.as_ref().and_then(|ticket| self.service.take_reply(ticket)) else {
            return Ok(());
        };
        (self.waits.going_back, self.exit) = (None, None);
        match reply {
            Err(service::Error::Interrupted) => self.editor.note(&format!("warning: {INTERRUPTED_GOING_BACK}")),
            reply => {
                let outcome = reply?;
                let warnings = going_back_warnings(&outcome).into_iter().map(|warning| format!("warning: {warning}"));
                going_back_note(&outcome).into_iter().chain(warnings).for_each(|line| self.editor.note(&line));
            }
        }
        Ok(())
    }

    pub fn follow_waits(&mut self) -> Result {
        self.follow_going_back()?;
        for (ticket, set) in std::mem::take(&mut self.waits.for_steps) {
            match self.service.take_reply(&ticket) {
                None => self.waits.for_steps.push((ticket, set)),
                Some(end) => self.end_wait(end?, Some(set))?,
            }
        }
        if let Some((ticket, targets)) = self.waits.for_job.take() {
            match self.service.take_reply(&ticket) {
                None if self.overview().running.is_subset(&targets) => self.waits.for_job = Some((ticket, targets)),
                None => self.service.abandon(ticket),
                Some(end) => self.end_wait(end?, None)?,
            }
        }
        // A command that blocks has a wait of its own.
        let running = self.overview().running.clone();
        let is_due = self.waits.for_job.is_none() && self.waits.for_steps.is_empty() && self.console.request.is_none();
        if is_due && !running.is_empty() && self.waits.held_up.as_ref() != Some(&running) {
            let ticket =
                self.service.submit(requests::Wait { targets: PtSet::whole(&running), any: false, timeout: None });
            self.waits.for_job = Some((ticket, running));
        }
        Ok(())
    }

    /// Ranks that only wait for stopped ones run on, unless they were to `step`.
    fn end_wait(&mut self, end: WaitEnd, step: Option<PtSet>) -> Result {
        let (overview, mut deadlocks) = (self.overview(), Vec::new());
        let text = match end {
            WaitEnd::Settled | WaitEnd::TimedOut => return Ok(()),
            WaitEnd::Hang(explanations) => {
                deadlocks = StopReason::of_deadlocks(&explanations);
                explanation_text(&explanations)
            }
            WaitEnd::WaitsForKept { waiting, kept } => {
                format!(
                    "{} waits for another thread, and hpd keeps {} still",
                    texts::label(&waiting),
                    texts::label(&kept)
                )
            }
        };
        let (halted, note) = match step {
            _ if overview.running.is_empty() => return Ok(()),
            _ if !deadlocks.is_empty() => (PtSet::whole(&overview.running), text),
            Some(set) => {
                let late = set.within(&overview.running);
                let note = format!("warning: the step can never finish, so {} is halted\n{text}", texts::label(&late));
                self.reasons.fresh.push(StopReason::new(late.clone(), StopKind::HeldUp, text));
                (late, note)
            }
            None => {
                self.waits.held_up = Some(overview.running.clone());
                let headline = text.lines().next().unwrap_or_default();
                if std::mem::replace(&mut self.waits.last_note, headline.to_owned()) != headline {
                    self.editor.note(headline);
                }
                return Ok(());
            }
        };
        self.editor.note(&note);
        self.reasons.fresh.extend(deadlocks);
        self.call(requests::Halt { set: halted })
    }
}
