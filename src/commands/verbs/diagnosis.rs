//! `why`, `queues` and `snapshot`.

use crate::commands::failure::{Outcome, fail};
use crate::commands::grammar::{Invocation, path};
use crate::commands::shell::Shell;
use crate::pt_set::IdSet;
use crate::render::responses::diagnosis::{self as respond, Queues, Saved, Why};
use crate::render::{DiagnosisText, ErrorKind, Event, Response, Verbosity};
use crate::service::{Explanation, requests};

impl Shell {
    pub(in crate::commands) fn tell_of_certain_hang(&self, explanations: &[Explanation]) {
        for view in explanations.iter().map(|explanation| DiagnosisText::new(explanation, self.labels())) {
            self.screen().event(&view.why(&IdSet::all()).into(), Verbosity::Normal, || Event::hang(view, true));
        }
    }
}

/// The target processes, some of which have started.
fn target(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<IdSet> {
    let processes = shell.target(invocation)?.processes();
    if processes.is_subset(&shell.overview().ready()) {
        return fail(
            ErrorKind::NotStarted,
            format!("{} has not started, or has ended; use run", shell.label(&processes)),
        );
    }
    Ok(processes)
}

pub fn why(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Why>> {
    let processes = target(shell, invocation)?;
    let explanations = shell.call(requests::Explain { processes: processes.clone() })?;
    Ok(respond::why(shell.call(requests::ListFailures {})?, explanations, processes, shell.labels()))
}

pub fn queues(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Queues>> {
    let processes = target(shell, invocation)?;
    Ok(respond::queues(shell.call(requests::Explain { processes: processes.clone() })?, processes, shell.labels()))
}

pub fn snapshot(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Saved>> {
    let (directory, processes) = (path(invocation.required("a directory")?), target(shell, invocation)?);
    shell.without_cores(&processes, "snapshot")?;
    let live = processes.intersection(&shell.overview().live());
    shell.call_to_save(requests::Snapshot {
        processes: live.clone(),
        directory: directory.clone(),
        is_full: invocation.has("full"),
    })?;
    Ok(respond::saved(live, directory, shell.labels()))
}
