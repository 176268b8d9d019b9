//! Which of the interpreter's events matter to the breakpoints and the steps, and the filter that passes over the rest.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use super::tracing::TRACE_FUNCTION;
use crate::actionpoints::python::{self, PythonPlace, bare_name, is_same_source, real_path};
use crate::actionpoints::{Actionpoint, ActionpointId, PythonHook, Reason};
use crate::agent::process::Process;
use crate::debuginfo::python::Outline;
use crate::debuginfo::python::shared::library_mark;
use crate::debuginfo::{Location, Node, Operator, SourceLine, Spot, Term};
use crate::inspect::python::{EventFilter, EventKind, Python, PythonFrame, TraceEvent};
use crate::inspect::{Context, StopPosition};
use crate::target::arch::{Detour, Instruction, TestCode};
use crate::target::{Address, Target, Tid};

/// The filter passes over so many files that only seem to be a breakpoint's, and so many directories of libraries.
const MAX_STRAY_FILES: usize = 4;
const MAX_LIBRARY_MARKS: usize = 8;

#[derive(Default)]
pub(super) struct Events {
    /// Each with whether it has a condition.
    breakpoints: BTreeMap<ActionpointId, (Location, bool)>,
    /// Whether the user's Python has each location that has been asked about.
    is_defined: Vec<(Location, bool)>,
    /// The other names that links give to the locations' files.
    aliases: BTreeSet<String>,
    /// The breakpoints on a function's first line that have fired as its frame was entered, in each thread.
    early: BTreeMap<Tid, Vec<ActionpointId>>,
    /// The files that have run and may be a breakpoint's, as they were then.
    files: BTreeMap<Arc<str>, Option<Arc<Outline>>>,
    /// What has shown a path to be a library's, and the count of characters up to its end.
    library_marks: BTreeSet<(&'static str, u64)>,
    pub filter: Option<(Address, (Detour, TestCode))>,
    traps: u64,
}

fn any(terms: impl IntoIterator<Item = Term>) -> Term {
    terms.into_iter().fold(0.into(), Term::or)
}

impl Events {
    pub fn has_condition(&self, id: ActionpointId) -> bool {
        self.breakpoints.get(&id).is_some_and(|(_, has_condition)| *has_condition)
    }

    fn locations<'a>(&'a self, of_steps: &'a [Location]) -> impl Iterator<Item = &'a Location> {
        self.breakpoints.values().map(|(location, _)| location).chain(of_steps)
    }

    /// Without their directories.
    fn file_names<'a>(&'a self, of_steps: &'a [Location]) -> BTreeSet<&'a str> {
        let lines = self.locations(of_steps).filter(|location| matches!(location.spot, Spot::Line(_)));
        lines.filter_map(|location| location.file.as_ref()).chain(&self.aliases).map(|path| file_name(path)).collect()
    }

    /// Returns whether the filter should change.
    fn learn_file(&mut self, frame: &PythonFrame, of_steps: &[Location]) -> bool {
        let is_named = |path: &str| {
            let lines = self.locations(of_steps).filter(|location| matches!(location.spot, Spot::Line(_)));
            lines.filter_map(|location| location.file.as_deref()).any(|file| is_same_source(path, file))
        };
        let has_room = || self.files.keys().filter(|path| !is_named(path)).count() < MAX_STRAY_FILES;
        let seems_named = self.file_names(of_steps).iter().any(|name| frame.file.ends_with(name));
        let is_new = seems_named && !self.files.contains_key(&frame.file) && (is_named(&frame.file) || has_room());
        if is_new {
            self.files.insert(frame.file.clone(), Outline::read(Path::new(&*frame.file)));
        }
        is_new
    }

    /// The same.
    fn learn_library(&mut self, frame: &PythonFrame) -> bool {
        let mark = library_mark(frame.file.as_bytes()).filter(|_| self.library_marks.len() < MAX_LIBRARY_MARKS);
        let mark = mark.and_then(|(at, mark)| {
            Some((str::from_utf8(mark).ok()?, frame.file.get(..at + mark.len())?.chars().count() as u64))
        });
        mark.is_some_and(|mark| self.library_marks.insert(mark))
    }

    /// For line events and for calls: the terms of which one holds at each arrival at a location.
    fn arrivals(&self, filter: EventFilter, of_steps: &[Location]) -> [Term; 2] {
        let (mut lines, mut functions, file_names) = (Vec::new(), BTreeSet::new(), self.file_names(of_steps));
        for location in self.locations(of_steps) {
            match (&location.spot, &location.file) {
                (Spot::Procedure(name), _) => _ = functions.insert(bare_name(name)),
                (&Spot::Line(line), Some(file)) => {
                    for (path, outline) in self.files.iter().filter(|(path, _)| is_same_source(path, file)) {
                        match PythonPlace::of_line(outline.as_deref(), line) {
                            Some(PythonPlace::Statement(it)) => {
                                let is_there = filter.is_within(&it.lines).and(filter.may_be_in_file(path));
                                lines.push(if it.has_several_events {
                                    is_there.and(filter.is_in_expression().negated())
                                } else {
                                    is_there
                                })
                            }
                            Some(PythonPlace::Inner(line)) => {
                                lines.push(filter.is_within(&(line..=line)).and(filter.may_be_in_file(path)))
                            }
                            Some(PythonPlace::Entry(function)) => _ = functions.insert(bare_name(&function.name)),
                            None => {}
                        }
                    }
                }
                (Spot::Line(_), None) => {}
            }
        }
        // A file's first frame starts before any of its lines, and the agent then learns where those are.
        let is_known = any(self.files.keys().map(|path| filter.is_in_file(path)));
        let is_new = any(file_names.into_iter().map(|name| filter.file_ends_with(name))).and(is_known.negated());
        [any(lines), any(functions.into_iter().map(|name| filter.is_in_function(name))).or(is_new)]
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Process {
    /// Returns whether there was any such.
    pub fn forget_python_breakpoints(&mut self, is_gone: impl Fn(ActionpointId) -> bool) -> bool {
        self.python.events.breakpoints.extract_if(.., |&id, _| is_gone(id)).count() > 0
    }

    /// `places` are what the location has in compiled code. Those go that are only a library's function of the same name.
    pub fn add_python_breakpoint(
        &mut self,
        actionpoint: &Actionpoint,
        places: &mut Vec<(Address, StopPosition)>,
    ) -> Option<()> {
        let location = actionpoint.kind.location()?;
        python::may_be_in_python(location, &Python::of(&self.tracee)?).then_some(())?;
        if !self.python.events.is_defined.iter().any(|(own, _)| own == location) {
            let located =
                python::locate(location, &Context::frameless(&self.tracee, self.info.identity(self.tracee.any_tid())));
            let real = location.file.as_deref().and_then(real_path);
            self.python.events.aliases.extend(located.files.iter().map(|path| path.to_string()).chain(real));
            self.python.events.is_defined.push((location.clone(), located.is_found()));
        }
        if !places.is_empty() {
            self.python.events.is_defined.iter().find(|(own, is_defined)| own == location && *is_defined)?;
            places.retain(|(_, position)| position.line.is_some());
        }
        self.python
            .events
            .breakpoints
            .insert(actionpoint.id, (location.clone(), actionpoint.reaction.condition.is_some()));
        self.python.tracing.is_incomplete = true;
        Some(())
    }

    pub(super) fn wants_python_events(&self) -> bool {
        !self.python.events.breakpoints.is_empty() || self.steps.values().any(|step| step.python.wants_events())
    }

    fn step_destinations(&self) -> Vec<Location> {
        self.steps.values().filter_map(|step| step.python.destination.clone()).collect()
    }

    /// Call while every thread stands still.
    pub(super) fn learn_running_files(&mut self) -> Option<()> {
        let (python, of_steps) = (Python::of(&self.tracee)?, self.step_destinations());
        for frame in self.tracee.tids().flat_map(|tid| python.frames_of(tid)) {
            self.python.events.learn_file(&frame, &of_steps);
        }
        self.renew_python_filter()
    }

    /// The trace function, from the first instruction that a filter may take the place of.
    fn trace_site(&self) -> Option<Range<Address>> {
        let mapped = Python::of(&self.tracee)?.mapped;
        let symbol = mapped.file.module()?.symbols().named(TRACE_FUNCTION)?;
        let whole = mapped.to_loaded(symbol.address).span(symbol.size as usize);
        let pad = Instruction::read(&self.tracee, whole.start).filter(|first| first.is_landing_pad());
        Some(pad.map_or(whole.start, |pad| pad.next())..whole.end)
    }

    /// Call when a breakpoint or a step has come, changed or gone.
    pub fn update_python(&mut self) -> Option<()> {
        let function = self.trace_site()?.start;
        let (is_wanted, has_destination) = (self.wants_python_events(), !self.step_destinations().is_empty());
        let tracing = &mut self.python.tracing;
        tracing.is_incomplete = is_wanted && (tracing.is_incomplete || !tracing.is_on || has_destination);
        if tracing.is_incomplete || tracing.is_on && !is_wanted {
            self.tracee.request_quiet();
        }
        if is_wanted && !std::mem::replace(&mut tracing.is_on, true) {
            self.set_sites(|_| false, vec![(function, Reason::Python(PythonHook::Trace))]);
        }
        is_wanted.then(|| self.renew_python_filter())?
    }

    /// A filter may trap when it need not, and never passes over an event that matters.
    fn python_filter_code(&self, filter: EventFilter) -> Option<TestCode> {
        let events = &self.python.events;
        let [at_line, at_call] = events.arrivals(filter, &self.step_destinations());
        let is_own = any(events.library_marks.iter().map(|&(mark, end)| filter.file_has(mark, end))).negated();
        let (mut at_lines, mut at_returns) = (Vec::new(), Vec::new());
        for (&tid, step) in &self.steps {
            let pointer =
                self.tracee.thread_pointer(tid).map(|it| Term::from(Node::ThreadPointer).apply(Operator::Equal, it.0));
            let [at_line, at_return] = step.python.terms(filter, pointer.unwrap_or(1.into()).and(is_own.clone()));
            at_lines.push(at_line);
            at_returns.push(at_return);
        }
        let at_line = at_line.or(any(at_lines).and(filter.is_in_expression().negated()));
        let code = |at_call: &Term| {
            let at_others = filter
                .is_kind(EventKind::Call)
                .choose(at_call.clone(), filter.is_kind(EventKind::Return).and(any(at_returns.clone())));
            TestCode::new(&filter.is_event().and(filter.is_kind(EventKind::Line).choose(at_line.clone(), at_others)))
        };
        code(&at_call).or_else(|| code(&1.into()))
    }

    fn renew_python_filter(&mut self) -> Option<()> {
        let python = Python::of(&self.tracee)?;
        let function = self.trace_site()?;
        let (entry, test) = (function.start, self.python_filter_code(EventFilter(python.layout)));
        let old = self.python.events.filter.take();
        if old.as_ref().map(|(_, (_, old))| &old.bytes) != test.as_ref().map(|test| &test.bytes) {
            self.tracee.unfilter(entry.span(1));
        }
        let detour = old.map(|(_, (detour, _))| detour).or_else(|| Detour::plan(&self.tracee, entry, &[function]));
        self.python.events.filter = detour.zip(test).map(|code| (entry, code));
        self.request_filters();
        Some(())
    }

    /// The filter, if it should be in place and is not.
    pub fn python_filter(&self) -> Option<(Address, &(Detour, TestCode))> {
        let (address, code) =
            self.python.events.filter.as_ref().filter(|(address, _)| !self.tracee.is_filtered(*address))?;
        let is_alone =
            self.sites.within(code.0.span()).map(|(_, reason)| reason).eq([&Reason::Python(PythonHook::Trace)]);
        is_alone.then_some((*address, code))
    }

    /// For a thread at the trace function: its event, and the actionpoints that it has thereby arrived at.
    pub fn python_event(&mut self, tid: Tid) -> Option<(TraceEvent, Vec<Reason>)> {
        let (python, of_steps) = (Python::of(&self.tracee)?, self.step_destinations());
        let (event, events) = (python.trace_event(&self.tracee.registers(tid).ok()?)?, &mut self.python.events);
        let is_entering = self.steps.get(&tid).is_some_and(|step| step.python.enters);
        let has_learned =
            events.learn_file(&event.frame, &of_steps) | (is_entering && events.learn_library(&event.frame));
        let outline = events
            .files
            .get(&event.frame.file)
            .cloned()
            .unwrap_or_else(|| Outline::read(Path::new(&*event.frame.file)));
        let lines_at = |event: &TraceEvent| {
            let line = |(&id, (location, _)): (_, &(Location, bool))| {
                Some((id, python::arrival(location, event, outline.as_deref(), &python)?))
            };
            Vec::from_iter(events.breakpoints.iter().filter_map(line))
        };
        let mut lines = lines_at(&event);
        // A call is shown at the function's first line, so a breakpoint on that fires now, and not at the next event.
        let first =
            lines.first().filter(|_| event.kind == EventKind::Call).map(|&(_, line)| lines_at(&event.at_line(line)));
        let early = events.early.remove(&tid).filter(|_| event.kind == EventKind::Line).unwrap_or_default();
        events
            .early
            .extend(first.iter().filter(|it| !it.is_empty()).map(|it| (tid, Vec::from_iter(it.iter().map(|it| it.0)))));
        lines.extend(first.into_iter().flatten());
        let reason = |(id, line)| {
            Reason::Actionpoint(id, StopPosition::new(0, Some(SourceLine { path: event.frame.file.clone(), line })))
        };
        let arrived = lines.into_iter().filter(|(id, _)| !early.contains(id)).map(reason).collect();
        events.traps += 1;
        // A filter may have been refused for a passing reason, so it is tried again, ever less often.
        if has_learned || events.traps.is_power_of_two() {
            self.renew_python_filter();
        }
        Some((event, arrived))
    }
}
