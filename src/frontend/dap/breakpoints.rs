//! Keeps the editor's breakpoints and the session's actionpoints in step, in both directions.

use std::collections::HashMap;
use std::path::Path;

use emmy_dap_types::events::{BreakpointEventBody, Event};
use emmy_dap_types::requests::{
    SetBreakpointsArguments, SetExceptionBreakpointsArguments, SetFunctionBreakpointsArguments,
};
use emmy_dap_types::responses::SetBreakpointsResponse;
use emmy_dap_types::types::{Breakpoint, BreakpointEventReason};

use super::adapter::Adapter;
use super::breakpoint_options::BreakpointOptions;
use super::error::{Refusal, Result, refuse};
use super::own_breakpoints::{Group, Placed, Target, Wanted, shown_id};
use crate::actionpoints::python::SCRIPT;
use crate::actionpoints::{Actionpoint, ActionpointId, Kind, Located, Reaction, THROW};
use crate::commands::parse_location;
use crate::debuginfo::{Location, Spot};
use crate::protocol::{Policy, queries};
use crate::pt_set::PtSet;
use crate::service::{SessionEvent, requests};

/// In one group.
const MAX_BREAKPOINTS: usize = 10_000;

impl Adapter<'_> {
    fn locate(&mut self, location: &Location) -> Result<Located> {
        let replies =
            self.query(&PtSet::whole(&self.overview().all), false, queries::Locate { location: location.clone() })?;
        Ok(replies.answers.into_iter().map(|(_, found)| found).reduce(Located::merged).unwrap_or_default())
    }

    /// Names the file as the debug information does, or if that lacks it as the editor does.
    fn line_location(&mut self, path: &str, line: i64) -> Result<Location> {
        let Ok(line @ 1..) = u32::try_from(line.saturating_add(1 - self.editor.first_line())) else {
            return refuse(format!("there is no line {line}"));
        };
        let in_file = |file: &str| Location { module: None, file: Some(file.to_owned()), spot: Spot::Line(line) };
        let real = Path::new(path).canonicalize().unwrap_or_else(|_| path.into());
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        let namesakes = self.locate(&in_file(&name))?.files;
        Ok(match &self.sources.bind(path, &namesakes)[..] {
            [] => in_file(path),
            // A header may be recorded by several paths.
            all @ [_, _, ..] if all.len() == namesakes.len() => in_file(&name),
            [first, ..] => in_file(first),
        })
    }

    fn add(&mut self, kind: Kind, reaction: Reaction, trigger: PtSet) -> Result<ActionpointId> {
        self.call(requests::AddActionpoint { kind, reaction, trigger, stop_set: PtSet::default(), is_enabled: true })
    }

    fn delete(&mut self, id: ActionpointId) -> Result {
        self.breakpoints.placed.remove(&id);
        self.call(requests::DeleteActionpoint { id, threads: PtSet::all() })
    }

    /// Where the editor is to show it.
    fn shown_at(&self, found: &Located) -> Breakpoint {
        let line = found.lines.first().map(|(line, _)| line);
        Breakpoint {
            verified: found.is_found(),
            source: line.and_then(|line| self.sources.source(line, &self.overview().policy.source_directories)),
            line: line.map(|it| self.editor.line(it.line)),
            message: (!found.is_found()).then(|| "pending until a library supplies it".to_owned()),
            ..Breakpoint::default()
        }
    }

    fn place(&mut self, group: &Group, wanted: &Wanted) -> Result<Breakpoint> {
        let ((set, reaction), overview) = (wanted.1.read()?, self.overview());
        let mut trigger =
            set.map_or(Ok(PtSet::all()), |set| self.call(requests::WrittenMembers { set }).map(|it| it.0))?;
        if !overview.cores.is_empty() {
            return refuse("a core file can only be looked at");
        } else if trigger.within(&overview.all).is_empty() {
            return refuse("its set has no members");
        }
        let location = match (&wanted.0, group) {
            (Target::Line(line), Group::File(path)) => Some(self.line_location(path, *line)?),
            (Target::Function(name), _) => Some(parse_location(name.trim()).or_else(refuse)?),
            _ => None,
        };
        let (kind, shown) = match (location, &wanted.0) {
            (Some(location), _) => match self.locate(&location)? {
                found if !found.is_found() && !found.may_come_later(&location) => {
                    return refuse(found.why_not_found(&location));
                }
                found => (Kind::Break { location }, self.shown_at(&found)),
            },
            (None, Target::Data(id, on_reads)) => {
                (self.watchpoint(id, *on_reads, &mut trigger)?, Breakpoint { verified: true, ..Breakpoint::default() })
            }
            (None, _) => return refuse("a line needs a source with a path"),
        };
        let id = self.add(kind, reaction, trigger)?;
        let (is_pending, shown) = (!shown.verified, Breakpoint { id: Some(shown_id(id)), ..shown });
        let placed = Placed {
            group: group.clone(),
            wanted: wanted.clone(),
            shown: shown.clone(),
            is_pending,
            is_foreign: false,
        };
        self.breakpoints.placed.insert(id, placed);
        Ok(shown)
    }

    /// Those that stay as they were keep their actionpoints, and so their counts of hits.
    pub fn replace_group(&mut self, group: Group, all: Vec<Wanted>) -> Result<SetBreakpointsResponse> {
        if all.len() > MAX_BREAKPOINTS {
            return refuse(format!("a request may set at most {MAX_BREAKPOINTS} breakpoints"));
        }
        // VS Code lists those that it was told of as its own. Another editor may never have shown them.
        let lists_foreign = self.editor.has(|it| Some(it.client_id.as_deref() == Some("vscode")));
        let mut unused = HashMap::<Wanted, Vec<ActionpointId>>::new();
        for (id, placed) in self.breakpoints.placed.iter().filter(|(_, placed)| placed.group == group) {
            unused.entry(placed.wanted.clone()).or_default().push(*id);
        }
        let kept = Vec::from_iter(all.iter().map(|wanted| unused.get_mut(wanted)?.pop()));
        let mut breakpoints = Vec::new();
        // The new come before the old go, so that a running job passes no hit in between.
        for (wanted, kept) in all.iter().zip(kept) {
            let line = if let Target::Line(line) = wanted.0 { Some(line) } else { None };
            breakpoints.push(match kept.and_then(|id| self.breakpoints.placed.get(&id)).map(|it| it.shown.clone()) {
                Some(shown) => shown,
                None => match self.place(&group, wanted) {
                    Ok(shown) => Breakpoint { line: shown.line.or(line), ..shown },
                    Err(Refusal::Cancelled) => return Err(Refusal::Cancelled),
                    Err(refusal) => Breakpoint { message: Some(refusal.to_string()), line, ..Breakpoint::default() },
                },
            });
        }
        for id in unused.into_values().flatten() {
            if lists_foreign || self.breakpoints.placed.get(&id).is_some_and(|placed| !placed.is_foreign) {
                self.delete(id)?;
            }
        }
        Ok(SetBreakpointsResponse { breakpoints })
    }

    pub fn set_line_breakpoints(&mut self, arguments: SetBreakpointsArguments) -> Result<SetBreakpointsResponse> {
        let Some(path) = arguments.source.path.or(arguments.source.name) else {
            return refuse("the source has no path");
        };
        let wanted = arguments.breakpoints.into_iter().flatten().map(|it| {
            let options = BreakpointOptions {
                condition: it.condition,
                hit_condition: it.hit_condition,
                log_message: it.log_message,
            };
            (Target::Line(it.line), options)
        });
        self.replace_group(Group::File(path), wanted.collect())
    }

    pub fn set_function_breakpoints(
        &mut self,
        arguments: SetFunctionBreakpointsArguments,
    ) -> Result<SetBreakpointsResponse> {
        let wanted = arguments.breakpoints.into_iter().map(|it| {
            (
                Target::Function(it.name),
                BreakpointOptions { condition: it.condition, hit_condition: it.hit_condition, log_message: None },
            )
        });
        self.replace_group(Group::Functions, wanted.collect())
    }

    pub fn set_exception_filters(
        &mut self,
        arguments: SetExceptionBreakpointsArguments,
    ) -> Result<SetBreakpointsResponse> {
        let has = |name: &str| arguments.filters.iter().any(|filter| filter == name);
        let throw = has(THROW).then(|| (Target::Function(THROW.to_owned()), BreakpointOptions::default()));
        let throw = self.replace_group(Group::Throw, Vec::from_iter(throw))?.breakpoints.pop().unwrap_or_default();
        if std::mem::replace(&mut self.breakpoints.traps_nan, has("fpe")) != has("fpe") {
            self.call(requests::SetPolicy {
                policy: Policy { traps_nan: has("fpe"), ..self.overview().policy.clone() },
            })?;
        }
        let shown = |filter: &String| match filter.as_str() {
            THROW => throw.clone(),
            "fpe" => Breakpoint { verified: true, ..Breakpoint::default() },
            _ => Breakpoint { message: Some("the filters are fpe and throw".to_owned()), ..Breakpoint::default() },
        };
        Ok(SetBreakpointsResponse { breakpoints: arguments.filters.iter().map(shown).collect() })
    }

    /// Returns whether the program has such a place.
    pub fn break_at_entry(&mut self) -> Result<bool> {
        self.breakpoints.entry.take().map_or(Ok(()), |id| self.delete(id))?;
        for location in [SCRIPT, "main"].map(Location::procedure) {
            if self.locate(&location)?.is_found() {
                let reaction = Reaction { is_once: true, ..Reaction::default() };
                self.breakpoints.entry = Some(self.add(Kind::Break { location }, reaction, PtSet::all())?);
                break;
            }
        }
        Ok(self.breakpoints.entry.is_some())
    }

    /// A kept job must not stop for an editor that has gone.
    pub fn remove_own_breakpoints(&mut self) -> Result {
        let own = self.breakpoints.placed.iter().filter(|(_, placed)| !placed.is_foreign).map(|(id, _)| *id);
        Vec::from_iter(own.chain(self.breakpoints.entry)).into_iter().try_for_each(|id| self.delete(id))
    }

    /// Those from before the editor came are news to it.
    pub fn adopt_actionpoints(&mut self) -> Result {
        let all = self.call(requests::ListActionpoints { ids: None })?;
        self.news.extend(all.into_iter().map(|it| SessionEvent::Actionpoint(it.into())));
        Ok(())
    }

    /// Only the last word on each counts, since an earlier one may be of a breakpoint that the editor has removed.
    pub fn follow_actionpoints(&mut self) -> Result {
        let mut latest = std::collections::BTreeMap::new();
        for event in self.news.extract_if(.., |event| matches!(event, SessionEvent::Actionpoint(_))) {
            if let SessionEvent::Actionpoint(actionpoint) = event {
                latest.insert(actionpoint.id, *actionpoint);
            }
        }
        latest.into_values().try_for_each(|actionpoint| self.follow_actionpoint(actionpoint))
    }

    fn follow_actionpoint(&mut self, Actionpoint { id, kind, trigger, enabled, .. }: Actionpoint) -> Result {
        if let Kind::Watch { expression, .. } = &kind {
            self.breakpoints.watched.insert(id, expression.text.clone());
        }
        if trigger.is_empty() {
            let removed = self.breakpoints.placed.remove(&id).filter(|placed| placed.group != Group::Throw);
            removed.into_iter().for_each(|placed| self.tell_breakpoint(BreakpointEventReason::Removed, placed.shown));
            return Ok(());
        }
        let is_new = !self.breakpoints.placed.contains_key(&id) && Some(id) != self.breakpoints.entry;
        if let Some(location) = kind.location().filter(|_| is_new) {
            let found = self.locate(location)?;
            let shown = Breakpoint { id: Some(shown_id(id)), ..self.shown_at(&found) };
            if let Some((path, line)) = shown.source.as_ref().and_then(|source| source.path.clone()).zip(shown.line) {
                self.tell_breakpoint(BreakpointEventReason::New, shown.clone());
                let (group, wanted) = (Group::File(path), (Target::Line(line), BreakpointOptions::default()));
                self.breakpoints
                    .placed
                    .insert(id, Placed { group, wanted, shown, is_pending: false, is_foreign: true });
            }
        }
        self.show_as_enabled(id, !enabled.is_empty());
        Ok(())
    }

    /// A hit shows that a library has supplied its place.
    pub fn confirm_breakpoint(&mut self, id: ActionpointId) {
        if self.breakpoints.placed.get_mut(&id).is_some_and(|placed| std::mem::take(&mut placed.is_pending)) {
            self.show_as_enabled(id, true);
        }
    }

    fn show_as_enabled(&mut self, id: ActionpointId, is_enabled: bool) {
        let Some(placed) =
            self.breakpoints.placed.get_mut(&id).filter(|it| !it.is_pending && it.shown.verified != is_enabled)
        else {
            return;
        };
        (placed.shown.verified, placed.shown.message) =
            (is_enabled, (!is_enabled).then(|| "disabled by a command".to_owned()));
        let shown = placed.shown.clone();
        self.tell_breakpoint(BreakpointEventReason::Changed, shown);
    }

    fn tell_breakpoint(&mut self, reason: BreakpointEventReason, breakpoint: Breakpoint) {
        self.editor.event(Event::Breakpoint(BreakpointEventBody { reason, breakpoint }));
    }
}
