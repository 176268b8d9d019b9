//! What one thread's evaluation has had done so far, and what it needs next.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use crate::debuginfo::{Kind, Language, Type};
use crate::inspect::expr::{Expr, SyntaxError};
use crate::inspect::{InspectError, Result, fail};
use crate::target::Address;
use crate::target::arch::{self, CallFrame, FloatRegisters, Registers, Returned};

/// Of a thread's stack, for the arguments and results of one expression.
const MAX_TEMPORARY_BYTES: u64 = 1 << 20;

/// A place in an expression, and a step of the call that is made there. The call itself is step 0.
///
/// The place is the address of one of the operands, so the expression must stay where it is until it has its value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Site(usize, pub u32);

impl Site {
    pub fn of<T>(operand: &T) -> Self {
        Self(std::ptr::from_ref(operand).addr(), 0)
    }
}

pub enum CallRequest {
    /// Puts these bytes where they stay for good, as a string literal does.
    Literal(Vec<u8>),
    /// The stack below `top` is free. The writes come first.
    Call { name: String, frame: CallFrame, top: Address, writes: Vec<(Address, Vec<u8>)> },
}

/// What is to be made of a request's outcome.
pub(super) struct Expected {
    pub site: Site,
    pub ty: Arc<Type>,
    /// Where the result will be, if that is not for the calling convention to say.
    pub place: Option<Address>,
    /// The call that destroys it once the expression has its value.
    pub destructor: Option<CallFrame>,
}

#[derive(Default)]
pub struct CallLog {
    /// The free stack, and where that started. `None` if calls are not allowed.
    stack: Cell<Option<(Address, Address)>>,
    request: RefCell<Option<CallRequest>>,
    expected: RefCell<Option<Expected>>,
    results: RefCell<HashMap<Site, (Arc<Type>, Returned)>>,
    temporaries: RefCell<HashMap<Site, Address>>,
    /// A call may change what a condition depends on, and the evaluation must still take the same branch.
    decisions: RefCell<HashMap<Site, bool>>,
    destructors: RefCell<Vec<CallFrame>>,
    assignment: OnceCell<std::result::Result<(Expr, Expr), SyntaxError>>,
    pub(super) from_source: RefCell<Vec<String>>,
    /// How many bodies have been evaluated from their source.
    pub(super) bodies: Cell<u32>,
}

impl CallLog {
    /// For a thread with this stack pointer.
    pub fn allowing_calls(sp: Address) -> Self {
        let top = sp.plus(-arch::RED_ZONE);
        Self { stack: Some((top, top)).into(), ..Self::default() }
    }

    pub(super) fn is_allowed(&self) -> bool {
        self.stack.get().is_some()
    }

    /// If there is one, the evaluation's own outcome means nothing.
    pub fn take_request(&self) -> Option<CallRequest> {
        self.request.take()
    }

    pub fn complete_literal(&self, address: Address) {
        self.complete(|_| Some(Returned::At(address)));
    }

    /// The registers are as the function has left them.
    pub fn complete_call(&self, registers: &Registers, floats: &FloatRegisters) {
        self.complete(|expected| match expected.place {
            None if matches!(expected.ty.kind, Kind::Void) => Some(Returned::Bytes(Vec::new())),
            None => arch::returned(&expected.ty, registers, floats),
            Some(place) => Some(Returned::At(place)),
        });
    }

    fn complete(&self, read: impl FnOnce(&Expected) -> Option<Returned>) {
        let Some(expected) = self.expected.take() else { return };
        // Even a result that cannot be read is one, so that the function is never called twice.
        let returned = read(&expected).unwrap_or(Returned::Bytes(Vec::new()));
        self.results.borrow_mut().insert(expected.site, (expected.ty, returned));
        self.destructors.borrow_mut().extend(expected.destructor);
    }

    /// Destroys one temporary, the latest first. Call once the expression has its value.
    pub fn next_destructor(&self) -> Option<CallRequest> {
        self.expected.take();
        let (frame, (top, _)) = (self.destructors.borrow_mut().pop()?, self.stack.get()?);
        Some(CallRequest::Call { name: "a destructor".to_owned(), frame, top, writes: Vec::new() })
    }

    /// Gives the error with which the evaluation is to end. Only its first request counts.
    pub(super) fn ask(&self, request: impl FnOnce(Address) -> CallRequest, expected: Expected) -> InspectError {
        if self.request.borrow().is_none() {
            self.request.replace(self.stack.get().map(|(top, _)| request(top)));
            self.expected.replace(Some(expected));
        }
        InspectError::NeedsCall
    }

    pub(super) fn result(&self, site: Site) -> Option<(Arc<Type>, Returned)> {
        self.results.borrow().get(&site).cloned()
    }

    /// Room on the stack, which is the same in every evaluation.
    pub(super) fn temporary(&self, site: Site, size: u64, alignment: u64) -> Result<Address> {
        if let Some(&known) = self.temporaries.borrow().get(&site) {
            return Ok(known);
        }
        let (top, start) = self.stack.get().unwrap_or_default();
        if size.saturating_add(start.0 - top.0) > MAX_TEMPORARY_BYTES || top.0 < 2 * MAX_TEMPORARY_BYTES {
            return fail(format!("the arguments and results of calls can take at most {MAX_TEMPORARY_BYTES} bytes"));
        }
        let address = Address((top.0 - size.max(1)) & !(alignment.max(16) - 1));
        self.stack.set(Some((address, start)));
        self.temporaries.borrow_mut().insert(site, address);
        Ok(address)
    }

    pub(super) fn is_temporary(&self, address: Address) -> bool {
        self.stack.get().is_some_and(|(top, start)| (top..start).contains(&address))
    }

    pub(in crate::inspect) fn decide(&self, test: &Expr, work: impl FnOnce() -> Result<bool>) -> Result<bool> {
        if let Some(&known) = self.decisions.borrow().get(&Site::of(test)) {
            return Ok(known);
        }
        work().inspect(|&truth| _ = self.decisions.borrow_mut().insert(Site::of(test), truth))
    }

    /// Reads it once, so that its places stay the same.
    pub(in crate::inspect) fn assignment(&self, text: &str, language: Language) -> Result<&(Expr, Expr)> {
        Ok(self.assignment.get_or_init(|| Expr::parse_assignment(text, language)).as_ref().map_err(Clone::clone)?)
    }
}
