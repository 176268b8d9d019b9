//! Threads, their frames, and the scopes of a frame.

use std::rc::Rc;
use std::time::{Duration, Instant};

use emmy_dap_types::requests::{ScopesArguments, StackTraceArguments};
use emmy_dap_types::responses::{ScopesResponse, StackTraceResponse, ThreadsResponse};
use emmy_dap_types::types::{Scope, ScopePresentationhint, StackFrame, StackFramePresentationhint, Thread};

use super::adapter::Adapter;
use super::error::Result;
use super::handles::FrameOfSet;
use super::rows::{Row, Standing};
use crate::os::OrLog;
use crate::protocol::queries;
use crate::pt_set::PtSet;
use crate::render::editor as texts;

/// The longest that a stop is held back while its variables are read.
const PREPARATION: Duration = Duration::from_secs(1);

impl Adapter<'_> {
    pub fn threads(&self) -> ThreadsResponse {
        ThreadsResponse { threads: self.rows.all.iter().map(|row| Thread { id: row.id, name: row.name() }).collect() }
    }

    fn frames(&mut self, id: i64) -> Result<Rc<[StackFrame]>> {
        let row = self.rows.stopped(id)?;
        if let Some(frames) = &row.frames {
            return Ok(frames.clone());
        }
        let (set, directories) = (row.set.clone(), self.overview().policy.source_directories.clone());
        let (levels, remark) = match &row.standing {
            Standing::At(stack) if stack.is_cut => {
                (stack.levels.clone(), Some("more frames; where -all shows them".to_owned()))
            }
            Standing::At(stack) => {
                (stack.levels.clone(), stack.is_broken.then(|| "the rest of the stack is unknown".to_owned()))
            }
            Standing::Unknown(why) => (Vec::new(), Some(why.clone())),
            Standing::Running | Standing::Unreachable => Default::default(),
        };
        let has_code = matches!(&row.standing, Standing::At(stack) if !stack.is_idle);
        let query = queries::FrameAddresses { limit: levels.len() };
        let addresses = if has_code { self.query_first(&set, query)? } else { Vec::new() };
        let mut frames = Vec::new();
        for (number, level) in levels.iter().enumerate() {
            let source = level.frame.line.as_ref().and_then(|line| self.sources.source(line, &directories));
            let line = level.frame.line.as_ref().filter(|_| source.is_some());
            frames.push(StackFrame {
                id: self.handles.add_frame(FrameOfSet { set: set.clone(), number: Some(number) }),
                name: texts::frame_name(&level.frame, source.is_some()),
                line: line.map_or(0, |it| self.editor.line(it.line)),
                column: line.map_or(0, |_| self.editor.first_column()),
                presentation_hint: source.is_none().then_some(StackFramePresentationhint::Subtle),
                instruction_pointer_reference: addresses
                    .get(number)
                    .copied()
                    .flatten()
                    .map(|it| self.reference(&set, it.0)),
                source,
                ..StackFrame::default()
            });
        }
        if let Some(name) = remark {
            let id = self.handles.add_frame(FrameOfSet { set, number: Some(levels.len()) });
            frames.push(StackFrame {
                id,
                name,
                presentation_hint: Some(StackFramePresentationhint::Label),
                ..StackFrame::default()
            });
        }
        let frames = Rc::<[_]>::from(frames);
        self.rows.all.iter_mut().filter(|row| row.id == id).for_each(|row| row.frames = Some(frames.clone()));
        Ok(frames)
    }

    pub fn stack_trace(&mut self, arguments: StackTraceArguments) -> Result<StackTraceResponse> {
        let frames = self.frames(arguments.thread_id)?;
        let count = |given: Option<i64>| given.and_then(|it| usize::try_from(it).ok()).filter(|&it| it > 0);
        let page = frames
            .iter()
            .skip(count(arguments.start_frame).unwrap_or(0))
            .take(count(arguments.levels).unwrap_or(usize::MAX));
        Ok(StackTraceResponse { stack_frames: page.cloned().collect(), total_frames: Some(frames.len() as i64) })
    }

    pub fn scopes(&mut self, arguments: ScopesArguments) -> Result<ScopesResponse> {
        let [locals, registers] = self.handles.scopes(arguments.frame_id)?;
        let has_frame = |row: &&Row| row.frames.iter().flat_map(|it| &**it).any(|frame| frame.id == arguments.frame_id);
        self.rows.selected = self.rows.all.iter().find(has_frame).map(|row| row.id);
        let scope = |name: &str, hint, variables_reference, expensive| Scope {
            name: name.to_owned(),
            presentation_hint: Some(hint),
            variables_reference,
            expensive,
            ..Scope::default()
        };
        let locals = scope("Locals", ScopePresentationhint::Locals, locals, false);
        Ok(ScopesResponse {
            scopes: vec![locals, scope("Registers", ScopePresentationhint::Registers, registers, true)],
        })
    }

    /// Reads what the editor will ask for when it hears that this row has stopped, so that its panes fill at once.
    pub fn prepare_panes(&mut self, row: i64) {
        self.deadline = Some(Instant::now() + PREPARATION);
        let mut prepare = || {
            let frames = self.frames(row)?;
            let Some(shown) = frames.iter().find(|frame| frame.source.is_some()).or(frames.first()) else {
                return Ok(None);
            };
            let [locals, _] = self.handles.scopes(shown.id)?;
            self.children(locals, 0, None).map(|variables| Some((locals, variables)))
        };
        self.handles.prepared = prepare().or_log("read a stop's variables ahead").flatten();
        self.deadline = None;
    }

    /// Makes it the current frame, for a request that cannot name one.
    pub fn choose_frame(&mut self, set: &PtSet, number: usize) -> Result {
        (self.reframed, self.console.frame) = (self.reframed.union(set), None);
        self.query(set, true, queries::MoveFrame { outward: number as i64, from_top: true, with_details: false })
            .map(drop)
    }

    /// The frame with this handle, or else the current one of each stopped process in the focus.
    pub fn frame_or_focus(&self, id: Option<i64>) -> Result<FrameOfSet> {
        match (id, self.rows.members(|row| row.is_stopped())) {
            (Some(id), _) => self.handles.frame(id),
            (None, set) if set.is_empty() => super::error::refuse("no process is stopped; pause the job first"),
            (None, set) => Ok(FrameOfSet { set: set.into(), number: None }),
        }
    }

    pub fn enter(&mut self, frame: &FrameOfSet) -> Result {
        frame.number.map_or(Ok(()), |number| self.choose_frame(&frame.set, number))
    }
}
