//! The numbers by which the editor names frames and things that open. One lasts until its threads move.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use emmy_dap_types::types::Variable;

use super::error::{Refusal, Result};
use crate::inspect::expr::Source;
use crate::inspect::{Root, Step};
use crate::pt_set::PtSet;

/// Past this many handles and listed names, the oldest go.
const MAX_WEIGHT: usize = 1 << 20;

/// Some threads, and one frame of each.
#[derive(Clone)]
pub struct FrameOfSet {
    pub set: Rc<PtSet>,
    /// `None` stands for the current frame of one thread in each process, as a command has it.
    pub number: Option<usize>,
}

#[derive(Clone)]
pub struct ValuePath {
    pub frame: FrameOfSet,
    pub root: Root,
    pub steps: Vec<Step>,
}

/// Something that opens.
#[derive(Clone)]
pub struct Container {
    pub path: ValuePath,
    /// Its children are the classes of one value, and not the parts of that.
    pub is_by_class: bool,
    /// The editor may ask for its children in pages.
    pub is_indexed: bool,
    /// The children that come before its first, if it is the rest of a long list.
    pub skipped: u64,
}

enum Handle {
    /// The next two numbers are its locals and its registers.
    Frame(FrameOfSet),
    /// With the children that have been sent, by name: who has each, and the step that leads to it.
    Container(Container, HashMap<String, (Rc<PtSet>, Option<Step>)>),
}

#[derive(Default)]
pub struct Handles {
    all: BTreeMap<i64, Handle>,
    last: i64,
    weight: usize,
    /// The children of one container, read before the editor has asked.
    pub prepared: Option<(i64, Vec<Variable>)>,
}

impl ValuePath {
    pub fn of_expression(frame: FrameOfSet, text: &str) -> Self {
        Self { frame, root: Root::Expression(Source::new(text)), steps: vec![Step::Index(0)] }
    }

    pub fn child(&self, set: Rc<PtSet>, step: Option<Step>) -> Self {
        let steps = self.steps.iter().cloned().chain(step).collect();
        Self { frame: FrameOfSet { set, number: self.frame.number }, root: self.root.clone(), steps }
    }
}

impl Handle {
    fn set(&self) -> &PtSet {
        let (Self::Frame(frame) | Self::Container(Container { path: ValuePath { frame, .. }, .. }, _)) = self;
        &frame.set
    }

    fn weight(&self) -> usize {
        if let Self::Container(container, children) = self {
            1 + container.path.steps.len() + children.len()
        } else {
            1
        }
    }
}

impl Handles {
    fn add(&mut self, handle: Handle) -> i64 {
        while self.weight > MAX_WEIGHT
            && let Some((_, oldest)) = self.all.pop_first()
        {
            self.weight -= oldest.weight();
        }
        (self.last, self.weight) = (self.last + 1, self.weight + handle.weight());
        self.all.insert(self.last, handle);
        self.last
    }

    pub fn add_frame(&mut self, frame: FrameOfSet) -> i64 {
        let id = self.add(Handle::Frame(frame.clone()));
        for root in [Root::Locals, Root::Registers] {
            let path = ValuePath { frame: frame.clone(), root, steps: Vec::new() };
            self.add_container(Container { path, is_by_class: false, is_indexed: false, skipped: 0 });
        }
        id
    }

    pub fn add_container(&mut self, container: Container) -> i64 {
        self.add(Handle::Container(container, HashMap::new()))
    }

    pub fn frame(&self, id: i64) -> Result<FrameOfSet> {
        if let Some(Handle::Frame(frame)) = self.all.get(&id) {
            Ok(frame.clone())
        } else {
            Err(Refusal::Stale("frame"))
        }
    }

    /// The containers of a frame's locals and of its registers.
    pub fn scopes(&self, frame: i64) -> Result<[i64; 2]> {
        self.frame(frame).map(|_| [frame + 1, frame + 2])
    }

    pub fn container(&self, id: i64) -> Result<Container> {
        match self.all.get(&id) {
            Some(Handle::Container(container, _)) => Ok(container.clone()),
            _ => Err(Refusal::Stale("variable")),
        }
    }

    pub fn note_child(&mut self, id: i64, name: &str, set: Rc<PtSet>, step: Option<Step>) {
        if let Some(Handle::Container(_, children)) = self.all.get_mut(&id) {
            self.weight += usize::from(children.insert(name.to_owned(), (set, step)).is_none());
        }
    }

    /// One that has not been sent is taken for a member or a variable.
    pub fn child(&self, id: i64, name: &str) -> Result<ValuePath> {
        let Some(Handle::Container(Container { path, .. }, children)) = self.all.get(&id) else {
            return Err(Refusal::Stale("variable"));
        };
        let unsent = || (path.frame.set.clone(), Some(Step::Name(name.to_owned())));
        let (set, step) = children.get(name).cloned().unwrap_or_else(unsent);
        Ok(path.child(set, step))
    }

    pub fn forget(&mut self, moved: &PtSet) {
        self.all.retain(|_, handle| !handle.set().intersects(moved));
        (self.weight, self.prepared) = (self.all.values().map(Handle::weight).sum(), None);
    }
}
