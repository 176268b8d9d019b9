//! `why`, `queues` and `snapshot`.

use crate::commands::failure::{Outcome, fail};
use crate::commands::grammar::{Invocation, path};
use crate::commands::shell::Shell;
use crate::pt_set::IdSet;
use crate::render::responses::diagnosis::{self as respond, Queues, Saved, Why};
use crate::render::{DiagnosisText, ErrorKind, Event, Response, Verbosity};
use crate::session::{Explanation, Hang};

impl Shell {
    /// Why waiting for `targets` is certain to be of no use. What is only probable is told, and the wait goes on.
    pub(in crate::commands) fn certain_hang(
        &mut self,
        targets: &IdSet,
        any: bool,
    ) -> Outcome<Option<Vec<Explanation>>> {
        match self.session.check_for_hang(targets, any)? {
            Some(Hang::Certain(explanations)) => return Ok(Some(explanations)),
            Some(Hang::Probable(explanations)) => {
                self.warn("the job seems to hang; hpd cannot prove that, so it goes on waiting (hpd check --sync may)");
                for explanation in &explanations {
                    let view = DiagnosisText::new(explanation, self.labels());
                    self.screen().urgent_event(&view.why(&IdSet::all()), || Event::hang(view, false));
                }
            }
            None => {}
        }
        Ok(None)
    }

    pub(in crate::commands) fn tell_of_certain_hang(&self, explanations: &[Explanation]) {
        for view in explanations.iter().map(|explanation| DiagnosisText::new(explanation, self.labels())) {
            self.screen().event(&view.why(&IdSet::all()).into(), Verbosity::Normal, || Event::hang(view, true));
        }
    }
}

/// The target processes, some of which have started.
fn target(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<IdSet> {
    let processes = shell.target(invocation)?.processes();
    if processes.is_subset(&shell.session.processes.ready()) {
        return fail(
            ErrorKind::NotStarted,
            format!("{} has not started, or has ended; use run", shell.label(&processes)),
        );
    }
    Ok(processes)
}

pub fn why(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Why>> {
    let processes = target(shell, invocation)?;
    let explanations = shell.session.explain(&processes)?;
    Ok(respond::why(shell.session.failures().to_vec(), explanations, processes, shell.labels()))
}

pub fn queues(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Queues>> {
    let processes = target(shell, invocation)?;
    Ok(respond::queues(shell.session.explain(&processes)?, processes, shell.labels()))
}

pub fn snapshot(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Saved>> {
    let (directory, processes) = (path(invocation.required("a directory")?), target(shell, invocation)?);
    shell.without_cores(&processes, "snapshot")?;
    let live = processes.intersection(&shell.session.processes.live());
    shell.session.snapshot(&live, &directory, invocation.has("full"))?;
    Ok(respond::saved(live, directory, shell.labels()))
}
