//! One call from the program, on its way to the library.

use crate::arch::{Frame, this_thread};
use crate::calls::{Entry, Role};
use crate::layout::{ANY, Operation, doubt, sources};
use crate::library::{Function, Library, MAX_ARGUMENTS};
use crate::state::{State, update};
use crate::{collectives, communicators, datatypes, lifetime, messages, requests};

pub const SUCCESS: i32 = 0;
pub struct Invocation<'a> {
    pub entry: &'a Entry,
    pub library: &'static Library,
    pub next: &'a Function,
    pub arguments: [usize; MAX_ARGUMENTS],
    pub site: usize,
}

fn note_caller(caller: usize) {
    // SAFETY: the storage is this thread's own.
    unsafe { (*this_thread()).real_caller = caller };
}

/// Returns the binding to go on to.
pub extern "C" fn note_fortran_caller(next: &Function, frame: &Frame) -> usize {
    note_caller(frame.caller);
    next.address()
}

#[inline(always)]
fn timed(_entry: &Entry, act: impl FnOnce() -> i32) -> i32 {
    #[cfg(tracer)]
    let region = crate::trace::enter(_entry);
    let result = act();
    tracing!(crate::trace::leave(region));
    result
}

/// # Safety
/// `frame` is followed by the rest of the arguments of `entry`'s call.
pub unsafe extern "C" fn dispatch(entry: &Entry, frame: *const Frame) -> i32 {
    let (thread, mut arguments) = (this_thread(), [0; MAX_ARGUMENTS]);
    // SAFETY: the caller's promise; and the thread's storage is its own.
    let (site, stack, outer) = unsafe {
        let stack = &raw const (*frame).on_stack as *const usize;
        // Word by word: a wider load of what was just stored waits for every earlier store, MPI's slow ones too.
        for (index, argument) in arguments.iter_mut().enumerate() {
            *argument = match index.checked_sub(6) {
                None => (&raw const (*frame).in_registers[index]).read_volatile(),
                Some(on_stack) if index < entry.arity => stack.add(on_stack).read_volatile(),
                Some(_) => break,
            };
        }
        let noted = core::mem::take(&mut (*thread).real_caller);
        (if noted == 0 { (*frame).caller } else { noted }, stack as u64, (*thread).call.frame)
    };
    if entry.next.is_wrapper() {
        note_caller(site);
        let result = entry.next.call(&arguments);
        note_caller(0);
        return result;
    }
    let library = match (entry.role, Library::get()) {
        (Role::Init, _) => {
            // The agent tells by this which threads the library starts for itself.
            show!(operations: 0, name: entry.name.as_ptr() as u64, arguments: arguments.as_ptr() as u64, frame: stack);
            let result = timed(entry, || lifetime::init(&entry.next, &arguments));
            show!(frame: outer);
            return result;
        }
        // The program's callbacks run inside these two, and their calls are recorded like any other.
        (Role::Finalize, Some(_)) => return timed(entry, || lifetime::finalize(&entry.next)),
        (Role::FreeCommunicator, Some(library)) => {
            return timed(entry, || communicators::free(library, &entry.next, arguments[0]));
        }
        // These never wait and change no count, so they are not shown as calls.
        (Role::Datatype(action), Some(library)) => {
            return datatypes::record(&Invocation { entry, library, next: &entry.next, arguments, site }, action);
        }
        (_, Some(library)) if stack >= outer => library,
        (_, Some(library)) => return pass_on_nested(entry, library, site, &arguments),
        (_, None) => return entry.next.call(&arguments),
    };
    if outer != 0 {
        update(|state| state.header.doubt = doubt::FAILED_CALL);
    }
    let mut call = Invocation { entry, library, next: &entry.next, arguments, site };
    show!(operations: 0, sends_by_rendezvous: 0, has_large_counts: entry.has_large_counts.into());
    show!(name: call.name(), arguments: call.arguments.as_ptr() as u64, frame: stack);
    let result = timed(
        entry,
        #[inline(always)]
        || match entry.role {
            Role::Message(shape, timing) => messages::record(&mut call, shape, timing),
            Role::Request(action) => requests::record(&mut call, action),
            Role::Collective(shape, timing) => collectives::record(&call, shape, timing),
            Role::MakeCommunicator(way) => communicators::make(&call, way),
            Role::NameCommunicator => communicators::set_name(&call),
            Role::Init | Role::Finalize | Role::FreeCommunicator | Role::Datatype(_) => call.forward(),
            #[cfg(tracer)]
            Role::File(access) => crate::trace::mpi_file(&call, access),
            #[cfg(tracer)]
            Role::Timed => call.forward(),
        },
    );
    if result != SUCCESS {
        update(|state| state.header.doubt = doubt::FAILED_CALL);
    }
    show!(frame: 0);
    result
}

/// A call inside a recorded one is the library's own business, or the same call under its other name. If it is a
/// callback of the program's that communicates, the counts no longer tell the whole story.
#[cold]
fn pass_on_nested(entry: &Entry, library: &Library, site: usize, arguments: &[usize]) -> i32 {
    let is_counted =
        matches!(entry.role, Role::Message(..) | Role::Request(_) | Role::Collective(..) | Role::MakeCommunicator(_));
    if is_counted && !library.has_made_call(site) {
        update(|state| state.header.doubt = doubt::NESTED_CALL);
    }
    entry.next.call(arguments)
}

/// Only the agent reads most of it, which the compiler cannot know.
macro_rules! show {
    ($($field:ident: $value:expr),*) => {$({
        let value = $value;
        // SAFETY: the storage is this thread's own.
        unsafe { (&raw mut (*this_thread()).call.$field).write_volatile(value) };
    })*};
}
use show;

impl Invocation<'_> {
    #[inline(always)]
    pub fn forward(&self) -> i32 {
        if self.entry.arity <= 7 { self.next.call_with_seven(&self.arguments) } else { self.next.call(&self.arguments) }
    }

    pub fn name(&self) -> u64 {
        self.entry.name.as_ptr() as u64
    }

    pub fn int(&self, index: usize) -> i32 {
        self.arguments[index] as i32
    }

    pub fn handle(&self, index: usize) -> usize {
        self.library.handle(self.arguments[index])
    }

    /// The index of an argument, where 0 is the last.
    pub fn counted_back(&self, index: usize) -> usize {
        self.entry.arity - 1 - index
    }

    /// An integer that the call has written through an argument.
    pub fn output(&self, argument: usize, index: usize) -> i32 {
        // SAFETY: MPI has just written there.
        unsafe { *(self.arguments[argument] as *const i32).add(index) }
    }

    /// An element of an argument that is an array of counts.
    pub fn count_in(&self, argument: usize, index: i32) -> i64 {
        let (array, index) = (self.arguments[argument], index as usize);
        // SAFETY: MPI is about to read the same element.
        unsafe {
            match self.entry.has_large_counts {
                true => *(array as *const i64).add(index),
                false => (*(array as *const i32).add(index)).into(),
            }
        }
    }

    /// Of a count, and the datatype that follows it.
    #[inline(always)]
    pub fn bytes(&self, count: usize) -> u64 {
        let elements = if self.entry.has_large_counts { self.arguments[count] as i64 } else { self.int(count).into() };
        self.library.bytes(elements, self.arguments[count + 1])
    }

    pub fn operation(&self, kind: u8) -> Operation {
        Operation {
            serial: 0,
            communicator: 0,
            position: 0,
            bytes: 0,
            name: self.name(),
            site: self.site as u64,
            peer: ANY,
            tag: ANY,
            kind,
            is_persistent: 0,
            is_active: 0,
            is_cancelled: 0,
            lacks_status: 0,
            sources: sources::NONE,
            counts_argument: 0,
            has_large_counts: 0,
        }
    }
}

impl State {
    /// Shows this thread as waiting for `operations`, which must stay where they are until `end_wait`.
    pub fn begin_wait(&mut self, operations: &[Operation], needs_only_one: bool) {
        self.header.blocked += 1;
        show!(count: operations.len() as u32, needs_only_one: needs_only_one.into(), operations: operations.as_ptr() as u64);
    }

    pub fn end_wait(&mut self) {
        self.header.blocked -= 1;
        show!(operations: 0);
    }
}
