//! Shows the arguments of MPI calls and the displays, and runs the commands of `-do`, once a stop has been told.

use std::collections::BTreeMap;

use super::failure::{Failure, Outcome};
use super::line::unquote_commands;
use super::shell::Shell;
use crate::actionpoints::ActionpointId;
use crate::protocol::queries;
use crate::pt_set::{PtSet, SetBody, SetExpr};
use crate::render::{Verbosity, mpi_calls_text};
use crate::service::requests;

impl Shell {
    /// An error in a command ends only that list of commands.
    pub fn follow_stops(&mut self) -> Outcome {
        if self.after_stops.is_busy || self.screen().stops.is_empty() {
            return Ok(());
        }
        // The user may be typing, so nothing here asks a question or reads input.
        let saved = (self.is_interactive, self.passes_input, std::mem::take(&mut self.addressed));
        (self.after_stops.is_busy, self.is_interactive, self.passes_input) = (true, false, false);
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.screen().stops.is_empty() {
            let stops = std::mem::take(&mut self.screen().stops);
            outcome = self.follow(stops);
        }
        self.screen().stops.clear();
        (self.is_interactive, self.passes_input, self.addressed) = saved;
        self.after_stops.is_busy = false;
        outcome
    }

    fn follow(&mut self, stops: Vec<(PtSet, Vec<ActionpointId>)>) -> Outcome {
        self.show_mpi_calls()?;
        let stopped = PtSet::union_of(&stops.iter().map(|(set, _)| set).collect::<Vec<_>>());
        if self.after_stops.displays.values().any(|display| display.set.intersects(&stopped)) {
            self.run_for(stopped, "display", "display".to_owned())?;
        }
        let mut fired = BTreeMap::<ActionpointId, PtSet>::new();
        for (set, id) in stops.iter().flat_map(|(set, ids)| ids.iter().map(move |&id| (set, id))) {
            let all = fired.entry(id).or_default();
            *all = all.union(set);
        }
        for (id, set) in fired {
            let Some(commands) = self.screen().commands.get(&id).map(|text| unquote_commands(text)) else { continue };
            self.after_stops.runs += 1;
            self.run_for(set, &commands, format!("-do of actionpoint {id}"))?;
        }
        Ok(())
    }

    /// A thread that has moved on, or whose arguments are unknown, is passed over.
    fn show_mpi_calls(&mut self) -> Outcome {
        let set = PtSet::union_of(&Vec::from_iter(&std::mem::take(&mut self.screen().stopped_in_mpi)));
        if !set.is_empty() {
            let answers = self.query_processes(&set, queries::CurrentMpiCall)?.answers;
            let calls: Vec<_> = answers.into_iter().filter_map(|(set, call)| Some((set, call?))).collect();
            let text = mpi_calls_text(&calls, self.labels());
            self.screen().answer(&text, Verbosity::Normal);
        }
        Ok(())
    }

    fn run_for(&mut self, set: PtSet, commands: &str, place: String) -> Outcome {
        self.scripts.push(place);
        let outcome =
            self.with_focus(SetExpr { frozen: false, body: SetBody::Members(set) }, |it| it.run_line(commands, false));
        self.scripts.pop();
        match outcome {
            Err(Failure::Reported | Failure::Declined) => Ok(()),
            other => other,
        }
    }

    pub fn with_focus(&mut self, set: SetExpr, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let focus = self.overview().focus.clone();
        self.call(requests::SetFocus { set })?;
        let outcome = work(self);
        self.call(requests::SetFocus { set: focus })?;
        outcome
    }
}
