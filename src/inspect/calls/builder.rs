//! Collects what one call needs: its arguments, its temporaries, and the smaller calls that must come first.

use std::sync::Arc;

use super::callees::Entry;
use super::log::{CallRequest, Expected, Site};
use crate::debuginfo::Type;
use crate::inspect::context::Context;
use crate::inspect::object::Object;
use crate::inspect::{InspectError, Result, fail};
use crate::target::Address;
use crate::target::arch::{self, CallFrame, Returned};

/// The largest value that is copied to pass it.
const MAX_COPIED: u64 = 1 << 20;

/// Its steps must come in the same order in every evaluation, since they are known by their numbers.
pub(super) struct CallBuilder<'c, 'a> {
    pub context: &'c Context<'a>,
    pub frame: CallFrame,
    site: Site,
    steps: u32,
    writes: Vec<(Address, Vec<u8>)>,
}

pub(super) fn bytes_of(object: &Object<'_>) -> Result<Vec<u8>> {
    let size = object.size()?;
    if size > MAX_COPIED {
        return fail(format!("an argument that is copied can have at most {MAX_COPIED} bytes"));
    }
    let mut bytes = vec![0; size as usize];
    object.read(&mut bytes).map(|()| bytes)
}

impl<'c, 'a> CallBuilder<'c, 'a> {
    pub fn new(context: &'c Context<'a>, site: Site) -> Self {
        Self { context, frame: CallFrame::default(), site, steps: 0, writes: Vec::new() }
    }

    fn next_step(&mut self) -> Site {
        self.steps += 1;
        let mut site = self.site;
        site.1 = self.steps;
        site
    }

    /// Room for a value of this type.
    pub fn room(&mut self, ty: &Type) -> Result<Address> {
        let size = ty.size.ok_or_else(|| format!("the size of {} is unknown", ty.name))?;
        self.context.calls.temporary(self.next_step(), size, ty.alignment())
    }

    /// Puts bytes on the stack for the length of the expression.
    pub fn temporary(&mut self, bytes: Vec<u8>) -> Result<Address> {
        let address = self.context.calls.temporary(self.next_step(), bytes.len() as u64, 64)?;
        self.writes.push((address, bytes));
        Ok(address)
    }

    /// The function may keep its address, so a string literal outlasts the call.
    pub fn literal(&mut self, text: &[u8]) -> Result<Address> {
        let site = self.next_step();
        if let Some((_, Returned::At(address))) = self.context.calls.result(site) {
            return Ok(address);
        }
        let expected = Expected { site, ty: Type::void(), place: None, destructor: None };
        Err(self.context.calls.ask(|_| CallRequest::Literal([text, &[0]].concat()), expected))
    }

    /// Makes a call that this one needs, such as a constructor's. Gives the word that it returns.
    pub fn first_call(&mut self, name: &str, frame: CallFrame, destructor: Option<CallFrame>) -> Result<u64> {
        let site = self.next_step();
        if let Some((_, Returned::Bytes(bytes))) = self.context.calls.result(site) {
            return Ok(bytes.first_chunk().map_or(0, |&word| u64::from_le_bytes(word)));
        }
        let (name, writes) = (name.to_owned(), self.writes.clone());
        let expected = Expected { site, ty: Type::pointer_to(Type::void()), place: None, destructor };
        Err(self.context.calls.ask(|top| CallRequest::Call { name, frame, top, writes }, expected))
    }

    pub fn address_of(&mut self, entry: Entry, name: &str) -> Result<Address> {
        match entry.is_indirect {
            true => self.first_call(name, CallFrame::of(entry.address, &[]), None).map(Address),
            false => Ok(entry.address),
        }
    }

    pub fn push(&mut self, ty: &Type, bytes: &[u8]) -> Result<()> {
        if arch::is_passed_as_copy(ty) {
            return self.temporary(bytes.to_vec()).map(|copy| self.frame.push_word(copy.0));
        }
        self.frame.push(ty, bytes).ok_or_else(|| format!("hpd does not know how a {} is passed", ty.name).into())
    }

    /// Asks for the call itself. Gives the error with which the evaluation ends for now.
    pub fn finish(
        self,
        name: &str,
        ty: Arc<Type>,
        place: Option<Address>,
        destructor: Option<CallFrame>,
    ) -> InspectError {
        let Self { context, frame, site, writes, .. } = self;
        let request = |top| CallRequest::Call { name: name.to_owned(), frame, top, writes };
        context.calls.ask(request, Expected { site, ty, place, destructor })
    }
}
