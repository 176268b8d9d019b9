//! Sends a thread elsewhere: out of its current function, or to another line of it.

use super::assign::Assignment;
use super::context::Context;
use super::object::Place;
use super::stack::Frame;
use super::{Result, fail};
use crate::debuginfo::Kind;
use crate::inspect::expr::Expr;
use crate::target::Address;
use crate::target::arch::{self, FloatRegisters, Registers};

impl Context<'_> {
    fn own_frame(&self) -> Result<&Frame> {
        if self.frame.as_ref().is_some_and(|frame| frame.python.is_some()) {
            return fail("hpd does not change the course of a Python frame");
        }
        match &self.frame {
            Some(frame) if frame.tid == self.thread.tid => Ok(frame),
            Some(_) => fail("that frame is on the stack of the thread that opened this region"),
            None => fail("this thread has no frames"),
        }
    }

    /// The registers that the frame at this depth would go on with.
    fn registers_at(&self, depth: usize) -> Result<(Registers, FloatRegisters)> {
        let (target, tid) = (self.thread.target, self.thread.tid);
        let (mut registers, mut floats) = (target.registers(tid)?, target.float_registers(tid)?);
        let frame = self.thread.machine_frame(depth).filter(|frame| frame.tid == self.thread.tid);
        let Some(frame) = frame else { return fail("this is the outermost frame, so there is nowhere to return to") };
        for (number, value) in frame.registers.iter() {
            registers.set(number, value);
            floats.set(number, value.into());
        }
        registers.leave_for(frame.pc);
        Ok((registers, floats))
    }

    /// Ends the current frame and those that it has called, without running any more of them.
    pub fn forced_return(&self, value: Option<&Expr>) -> Result<Assignment> {
        let (frame, tid) = (self.own_frame()?, self.thread.tid);
        let (name, function) = (frame.info().function, frame.source.as_ref().map(|source| source.function));
        if frame.source.as_ref().is_some_and(|source| source.routine != 0) {
            return fail(format!("{name} is inlined here, so it has no frame to return from"));
        }
        let (mut registers, mut floats) = self.registers_at(frame.depth + 1)?;
        let declared = function.map(|function| function.return_type().resolve()).transpose()?;
        let unreturnable = |ty: &str| format!("hpd cannot return a {ty}, since that does not travel in registers");
        match (value.map(|value| self.evaluate(value)).transpose()?, declared) {
            (None, Some(ty)) if arch::returns_in_memory(&ty) == Some(true) => return fail(unreturnable(&ty.name)),
            (None, _) => {}
            (Some(_), Some(ty)) if matches!(ty.kind, Kind::Void) => return fail(format!("{name} returns nothing")),
            (Some(value), declared) => {
                let ty = declared.map_or_else(|| self.number(&value).map(|number| number.ty()), Ok)?;
                let bytes = match (&ty.kind, &value) {
                    (Kind::Reference(_), super::operand::Operand::Object(it)) => it.address()?.0.to_le_bytes().into(),
                    _ => {
                        self.converted(&value, &self.frame_home().object(ty.clone(), Place::Memory(Address(0))), false)?
                    }
                };
                arch::set_result(&ty, &bytes, &mut registers, &mut floats).ok_or_else(|| unreturnable(&ty.name))?;
            }
        }
        Ok(Assignment::redirection(tid, registers, floats))
    }

    /// Moves the thread to the first of `places` that lies in the routine that it is in.
    pub fn jump(&self, places: &[Address]) -> Result<Assignment> {
        let (frame, tid) = (self.own_frame()?, self.thread.tid);
        let name = frame.info().function;
        if frame.depth > 0 {
            return fail(format!("{name} is in the middle of a call; finish that first"));
        }
        let is_inside = |place: &&Address| {
            let routine = frame.source.as_ref().map(|source| &source.function.scopes[source.routine]);
            routine.zip(frame.mapped).is_some_and(|(routine, mapped)| routine.contains(mapped.to_file(**place)))
        };
        let Some(&place) = places.iter().find(is_inside) else {
            return fail(format!("that is outside {name}, and would not find its variables there"));
        };
        let mut registers = self.thread.target.registers(tid)?;
        registers.leave_for(place);
        Ok(Assignment::redirection(tid, registers, self.thread.target.float_registers(tid)?))
    }
}
