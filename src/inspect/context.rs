//! The thread and frame in which names are looked up and expressions evaluated.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::Result;
use super::calls::CallLog;
use super::expr::{Source, Whose};
use super::home::Home;
use super::mpi_library::MpiLibrary;
use super::object::{Bytes, Object, Place};
use super::operand::Operand;
use super::remote_values::RemoteValue;
use super::stack::{Frame, StopPosition, ThreadView};
use crate::debuginfo::python::{Main, Outline};
use crate::debuginfo::{Language, Routine, Type};
use crate::target::{Target, Tid};

/// What `set $name = value` has stored.
#[derive(Clone, Debug)]
pub enum UserValue {
    /// A copy, made when the variable was set.
    Copy(Arc<Type>, Arc<[u8]>),
    /// An expression that names nothing, and so can be set before the process exists.
    Constant(String),
}

pub type UserVariables = BTreeMap<String, UserValue>;

/// What `defview` has said of the types that match a pattern.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct View {
    pub pattern: String,
    pub expression: Source,
}

impl PartialEq for View {
    fn eq(&self, other: &Self) -> bool {
        (&self.pattern, &self.expression.text) == (&other.pattern, &other.expression.text)
    }
}

impl Eq for View {}

/// The views that are being evaluated, one within the other.
#[derive(Default)]
pub(super) struct OpenViews {
    /// The type and the address of each one's object.
    pub objects: RefCell<Vec<(Arc<str>, Option<u64>)>>,
    /// How many have been begun within the outermost.
    pub begun: Cell<u32>,
}

/// What the names in a function's body, or in a view, stand for.
pub(super) struct Bindings<'a> {
    pub parameters: Vec<(String, Operand<'a>)>,
    pub this: Option<Object<'a>>,
    pub routine: Option<Routine>,
    pub depth: u32,
}

/// Who a thread is: what `$rank`, `$size` and `$thread` give.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub rank: u32,
    pub size: u32,
    pub thread: u32,
    pub main_thread: Tid,
    pub variables: Arc<UserVariables>,
    /// The latest comes last.
    pub views: Arc<[View]>,
    pub mpi: Option<MpiLibrary>,
    /// What its Python was started with.
    pub python_main: Option<Arc<Main>>,
}

/// The other threads, for `[p.t#frame]name`.
pub trait Neighbours {
    fn context(&self, whose: Whose) -> Result<Context<'_>>;
    fn is_on_another_node(&self, process: u32) -> bool;
    /// What the session has fetched for an `InspectError::NeedsValue` with this text.
    fn fetched(&self, text: &str) -> Option<&Result<RemoteValue>>;
}

#[derive(Clone)]
pub struct Context<'a> {
    pub thread: Rc<ThreadView<'a>>,
    pub frame: Option<Frame>,
    pub language: Language,
    pub(super) identity: Identity,
    pub(super) neighbours: Option<&'a dyn Neighbours>,
    pub(super) calls: Rc<CallLog>,
    pub(super) open_views: Rc<OpenViews>,
    /// Only in a view, and in the body of a function that is evaluated from its source.
    pub(super) bindings: Option<Rc<Bindings<'a>>>,
}

impl<'a> Context<'a> {
    pub fn new(
        thread: Rc<ThreadView<'a>>,
        frame: Option<Frame>,
        identity: Identity,
        neighbours: Option<&'a dyn Neighbours>,
    ) -> Self {
        let of_main = || {
            let executable = thread.target.modules().executable()?;
            Some(executable.debug()?.unit_at(executable.to_file(executable.symbol("main")?))?.language())
        };
        let language = frame.as_ref().and_then(Frame::language).or_else(of_main).unwrap_or_default();
        Self {
            thread,
            frame,
            language,
            identity,
            neighbours,
            calls: Rc::default(),
            open_views: Rc::default(),
            bindings: None,
        }
    }

    /// Without this, no expression asks for a call.
    pub fn with_calls(self, calls: &Rc<CallLog>) -> Self {
        Self { calls: calls.clone(), ..self }
    }

    pub(super) fn for_body(&self, language: Language, bindings: Bindings<'a>) -> Self {
        let thread = bindings.this.as_ref().map_or(&self.thread, |this| &this.home.thread).clone();
        Self { thread, frame: None, language, neighbours: None, bindings: Some(bindings.into()), ..self.clone() }
    }

    /// For what can be answered without a thread: names, types and globals.
    pub fn frameless(target: &'a dyn Target, identity: Identity) -> Self {
        Self::new(ThreadView::new(target, Tid(0), StopPosition::default()), None, identity, None)
    }

    /// The same thread, seen from another of its frames.
    pub fn in_frame_of(&self, frame: &Frame) -> Self {
        Self::new(self.thread.clone(), Some(frame.clone()), self.identity.clone(), self.neighbours)
    }

    pub fn python_script(&self) -> Option<&Path> {
        Some(self.identity.python_main.as_ref()?.files.first()?)
    }

    /// The user's Python files: those that the script leads to, and those on the stacks of the threads that stand still.
    pub fn python_sources(&self) -> Vec<(PathBuf, Arc<Outline>)> {
        let Some(python) = self.thread.python() else { return Vec::new() };
        let mut main = self.identity.python_main.as_deref().cloned().unwrap_or_default();
        let frames = python.target.threads().into_iter().flat_map(|tid| python.frames_of(tid));
        let running = frames.chain(self.thread.frames().filter_map(|frame| frame.python.as_deref().cloned()));
        let running: BTreeSet<_> =
            running.filter(|frame| frame.is_own()).map(|frame| PathBuf::from(&*frame.file)).collect();
        main.search.extend(running.iter().filter_map(|path| Some(path.parent()?.to_owned())));
        main.search.dedup();
        main.files.extend(running);
        main.sources().0
    }

    pub(super) fn frame_home(&self) -> Home<'a> {
        Home::new(
            self.thread.clone(),
            self.frame.as_ref().map(|frame| frame.depth),
            self.frame.as_ref().and_then(|frame| frame.mapped),
        )
    }

    /// Whether its addresses are this process's, which those of `[p]x` are not.
    pub(super) fn is_here(&self, object: &Object<'a>) -> bool {
        std::ptr::eq(object.home.target().modules(), self.thread.target.modules())
    }

    /// An object that exists only in hpd.
    pub(super) fn computed(&self, ty: Arc<Type>, bytes: &[u8]) -> Object<'a> {
        self.frame_home().object(ty, Place::Bytes(Bytes::known(bytes)))
    }
}
