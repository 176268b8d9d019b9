//! Finds the object that a name's meaning stands for in a thread: which frame has it, or which copy is in use.

use std::rc::Rc;
use std::sync::Arc;

use super::context::Context;
use super::home::Home;
use super::names::{Meaning, follow, local_anywhere};
use super::object::{Object, Place};
use super::stack::{Frame, StopPosition, ThreadView};
use super::{InspectError, Result};
use crate::debuginfo::{Function, Kind, Type, Variable};
use crate::target::{Mapped, ModuleFile};

impl<'a> Context<'a> {
    /// The nearest frame of a routine: the current one, a caller or callee, or one of the main thread, for OpenMP.
    pub(super) fn activation(
        &self,
        function: &'static Function,
        routine: usize,
    ) -> Option<(Rc<ThreadView<'a>>, Frame)> {
        let is_it = |frame: &Frame| {
            frame.is_in(function) && frame.source.as_ref().is_some_and(|source| source.routine == routine)
        };
        let depth = self.frame.as_ref().map_or(0, |frame| frame.depth);
        let current = self.frame.clone().filter(is_it);
        let caller = || self.thread.frames().filter(|frame| frame.depth >= depth).find(is_it);
        if let Some(frame) = current.or_else(caller).or_else(|| self.thread.frames().find(is_it)) {
            return Some((self.thread.clone(), frame));
        }
        if !self.source()?.0.function.is_openmp_region() {
            return None;
        }
        let main = ThreadView::new(self.thread.target, self.identity.main_thread, StopPosition::default());
        let frame = main.frames().find(is_it)?;
        Some((main, frame))
    }

    pub(super) fn mapped(&self, file: &'static ModuleFile) -> Result<Mapped> {
        let found = self.thread.target.modules().0.iter().find(|mapped| mapped.file == file);
        found.copied().ok_or_else(|| InspectError::OutOfScope(format!("{} is not loaded", file.name)))
    }

    pub(super) fn object_of(&self, meaning: &Meaning) -> Result<Object<'a>> {
        match meaning {
            Meaning::Local { variable, function, routine, file } => {
                self.local_object(variable, function, *routine, file)
            }
            Meaning::Member { this, path } => follow(self.frame_home().variable(this)?, path),
            Meaning::Global { variable, file, .. } => self.global_object(variable, file),
            Meaning::Function { entry, file, function, .. } => {
                let kind = Kind::Function(function.map(Function::routine));
                let ty = Arc::new(Type::new(self.declaration(meaning).ty, None, kind));
                Ok(self.frame_home().object(ty, Place::Memory(self.mapped(file)?.to_loaded(*entry))))
            }
        }
    }

    /// Where variables that need no frame are found.
    fn static_home(&self, file: &'static ModuleFile) -> Result<Home<'a>> {
        Ok(Home::new(self.thread.clone(), None, Some(self.mapped(file)?)))
    }

    fn local_object(
        &self,
        variable: &Variable,
        function: &'static Function,
        routine: usize,
        file: &'static ModuleFile,
    ) -> Result<Object<'a>> {
        let Some((thread, frame)) = self.activation(function, routine) else {
            let as_static = self.static_home(file)?.variable(variable).ok();
            return as_static.filter(|object| !matches!(object.place, Place::Absent(_))).ok_or_else(|| {
                let (name, routine) = (variable.name, function.shown_name(routine));
                InspectError::OutOfScope(format!("{name} is not in scope: {routine} is not active in this thread"))
            });
        };
        let object = Home::new(thread, Some(frame.depth), frame.mapped).variable(variable)?;
        // In an OpenMP region, gfortran gives a shared automatic array a bound that it never sets.
        if function.is_openmp_region()
            && matches!(&object.ty.kind, Kind::Array(array) if array.data.is_none())
            && object.ty.size.is_none()
            && let Some(shared) = function.host().and_then(|host| local_anywhere(host, 0, file, variable.name))
            && let Ok(shared) = self.object_of(&shared)
            && shared.address_if_any() == object.address_if_any()
        {
            return Ok(shared);
        }
        Ok(object)
    }

    fn global_object(&self, variable: &Variable, file: &'static ModuleFile) -> Result<Object<'a>> {
        let mut object = self.static_home(file)?.variable(variable)?;
        // When the executable uses a library's variable, the loader moves it there.
        let executable = self.thread.target.modules().executable().filter(|executable| executable.file != file);
        if let Some(copy) = executable.and_then(|executable| executable.symbol(variable.exported_as()?)) {
            object.place = Place::Memory(copy);
        }
        Ok(object)
    }
}
