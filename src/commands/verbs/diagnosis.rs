//! `why`, `queues` and `snapshot`.

use crate::commands::failure::Outcome;
use crate::commands::grammar::{Invocation, path};
use crate::commands::shell::Shell;
use crate::pt_set::IdSet;
use crate::render::{self, DiagnosisText};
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
                    let text = DiagnosisText { explanation, labels: self.labels() }.why(&IdSet::all());
                    self.screen().report(&text);
                }
            }
            None => {}
        }
        Ok(None)
    }

    pub(in crate::commands) fn tell_why(&self, explanations: &[Explanation], among: &IdSet) {
        explanations
            .iter()
            .for_each(|explanation| self.say(&DiagnosisText { explanation, labels: self.labels() }.why(among)));
    }
}

/// The target processes, some of which have started.
fn target(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<IdSet> {
    let processes = shell.target(invocation)?.processes();
    if processes.is_subset(&shell.session.processes.ready()) {
        return Err(format!("{} has not started, or has ended; use run", shell.label(&processes)).into());
    }
    Ok(processes)
}

pub fn why(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let processes = target(shell, invocation)?;
    let explanations = shell.session.explain(&processes)?;
    for (set, what, frame) in shell.session.failures() {
        shell.say(&render::failure_line(set, what, frame, shell.labels()));
    }
    shell.tell_why(&explanations, &processes);
    Ok(())
}

pub fn queues(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let processes = target(shell, invocation)?;
    for explanation in &shell.session.explain(&processes)? {
        shell.say(&DiagnosisText { explanation, labels: shell.labels() }.queues(&processes));
    }
    Ok(())
}

pub fn snapshot(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let (directory, processes) = (path(invocation.required("a directory")?), target(shell, invocation)?);
    shell.without_cores(&processes, "snapshot")?;
    let live = processes.intersection(&shell.session.processes.live());
    shell.session.snapshot(&live, &directory, invocation.has("full"))?;
    shell.say(&format!("saved {} in {}", shell.label(&live), directory.display()));
    Ok(())
}
