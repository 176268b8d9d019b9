//! Takes each call from its entry point to the code for its role, past the tool's hooks.

use crate::arch::Frame;
use crate::calls::{MAX_ARGUMENTS, Role};
use crate::entry_points::{Binding, Entry};
use crate::invocation::{Invocation, SUCCESS, show};
use crate::layout::doubt;
use crate::library::Library;
use crate::state::update;
use crate::thread::this_thread;
use crate::tools::{ActiveTool, Tool};
use crate::{buffers, collectives, communicators, datatypes, files, lifetime, live_handles};
use crate::{messages, partitioned, repeats, requests, windows};

/// So many arguments are in registers on every processor, and copying them costs less than asking whether they exist.
const ALWAYS_COPIED: usize = 6;

fn note_caller(caller: usize, bound_call: usize) {
    // SAFETY: the storage is this thread's own.
    unsafe { ((*this_thread()).real_caller, (*this_thread()).bound_call) = (caller, bound_call) };
}

/// Returns the binding to go on to.
pub extern "C" fn note_fortran_caller(binding: &Binding, frame: &Frame) -> usize {
    note_caller(frame.caller, core::ptr::from_ref(binding.call) as usize);
    binding.next.address()
}

/// A binding or a wrapper may ask the library other things before it makes the call that it stands for.
#[inline(always)]
fn noted_caller(entry: &Entry) -> Option<usize> {
    // SAFETY: the storage is this thread's own.
    let thread = unsafe { &*this_thread() };
    let is_meant = || match thread.bound_call {
        0 => !matches!(entry.role, Role::Local),
        bound => bound == core::ptr::from_ref(entry.call) as usize,
    };
    (thread.real_caller != 0 && is_meant()).then_some(thread.real_caller)
}

/// # Safety
/// `frame` is followed by the rest of the arguments of `entry`'s call.
pub unsafe extern "C" fn dispatch_repeatable<const RECEIVES: bool>(entry: &Entry, frame: *const Frame) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { repeats::try_call::<RECEIVES>(entry, frame).unwrap_or_else(|| dispatch(entry, frame)) }
}

/// # Safety
/// As above.
#[inline(never)]
pub unsafe extern "C" fn dispatch(entry: &Entry, frame: *const Frame) -> i32 {
    let mut arguments = [0; MAX_ARGUMENTS];
    // SAFETY: the caller's promise; and the thread's storage is its own.
    let (caller, stack, outer) = unsafe {
        for (index, argument) in arguments.iter_mut().enumerate() {
            if index >= ALWAYS_COPIED && index >= entry.arity {
                break;
            }
            *argument = Frame::argument(frame, index);
        }
        ((*frame).caller, (&raw const (*frame).on_stack) as u64, (*this_thread()).record.call.frame)
    };
    let caller = noted_caller(entry).inspect(|_| note_caller(0, 0)).unwrap_or(caller);
    let site = crate::python::site_of_call(caller);
    let mut call = Invocation {
        entry,
        library: Library::get(),
        next: &entry.next,
        arguments,
        site,
        caller,
        #[cfg(replayer)]
        is_step: false,
    };
    if entry.next.is_wrapper() {
        return pass_to_wrapper(&call);
    }
    if stack < outer {
        return pass_on_nested(&call);
    }
    #[cfg(replayer)]
    return crate::replay::around(&mut call, stack as usize, |call| record(call, stack, outer));
    #[cfg(not(replayer))]
    record(&mut call, stack, outer)
}

#[inline(always)]
fn record(call: &mut Invocation<'_>, stack: u64, outer: u64) -> i32 {
    let entry = call.entry;
    #[allow(clippy::let_unit_value, reason = "not every tool has a memo")]
    let memo = ActiveTool::before(call);
    let result = match entry.role {
        Role::Message(shape) if call.library.is_known => shown(
            call,
            (stack, outer),
            #[inline(always)]
            |call| messages::record(call, shape),
        ),
        Role::Request(action) if call.library.is_known => {
            shown(call, (stack, outer), |call| requests::record(call, action))
        }
        _ => record_other(call, stack, outer),
    };
    ActiveTool::after(call, memo, result)
}

#[cold]
fn pass_to_wrapper(call: &Invocation<'_>) -> i32 {
    note_caller(call.caller, 0);
    let result = call.enter_library();
    note_caller(0, 0);
    result
}

/// Shows the thread as being in the call while `record` runs. `outer` is the frame of one that was never left.
#[inline(always)]
fn shown(
    call: &mut Invocation<'_>,
    (stack, outer): (u64, u64),
    record: impl FnOnce(&mut Invocation<'_>) -> i32,
) -> i32 {
    if outer != 0 {
        update(|state| state.header.doubt = doubt::FAILED_CALL);
    }
    show!(operations: 0, sends_by_rendezvous: 0, has_large_counts: call.entry.has_large_counts.into());
    show!(name: call.name(), arguments: call.arguments.as_ptr() as u64, frame: stack);
    let result = record(call);
    if result != SUCCESS && !files::is_about_file(call) {
        update(|state| state.header.doubt = doubt::FAILED_CALL);
    }
    show!(frame: 0);
    result
}

/// The same for a call in which the program's callbacks may make others, which are recorded like any.
fn shown_as_local(call: &Invocation<'_>, stack: u64, record: impl FnOnce() -> i32) -> i32 {
    // SAFETY: the storage is this thread's own.
    unsafe {
        let local = &raw mut (*this_thread()).record.local_call;
        let (outer, arguments) = (*local, call.arguments.as_ptr() as u64);
        let has_large_counts = call.entry.has_large_counts.into();
        local.write_volatile(crate::layout::Call {
            frame: stack,
            name: call.name(),
            arguments,
            has_large_counts,
            ..outer
        });
        let result = record();
        local.write_volatile(outer);
        result
    }
}

#[inline(never)]
fn record_other(call: &mut Invocation<'_>, stack: u64, outer: u64) -> i32 {
    live_handles::note_freed(call);
    let result = match call.entry.role {
        Role::Init | Role::StartSession => {
            // The agent tells by this which threads the library starts for itself.
            show!(operations: 0, name: call.name(), arguments: call.arguments.as_ptr() as u64, frame: stack);
            let result = lifetime::start(call);
            show!(frame: outer);
            result
        }
        _ if !call.library.is_known => call.forward(),
        Role::Finalize => lifetime::finalize(call),
        Role::EndSession => lifetime::end_session(call),
        Role::FreeCommunicator => shown_as_local(call, stack, || communicators::free(call)),
        Role::Name => shown_as_local(call, stack, || communicators::set_name(call)),
        Role::Datatype(action) => shown_as_local(call, stack, || datatypes::record(call, action)),
        Role::Local | Role::Unwrapped => shown_as_local(call, stack, || call.forward()),
        role => shown(call, (stack, outer), |call| match role {
            Role::Collective(shape) => collectives::record(call, shape),
            Role::Partitioned(action) => partitioned::record(call, action),
            Role::Buffer(action) => buffers::record(call, action),
            Role::MakeCommunicator(way) => communicators::make(call, way),
            Role::Open => communicators::open(call),
            Role::Close(kind) => communicators::close(call, kind),
            Role::Window(action) => windows::record(call, action),
            Role::File(action) => files::record(call, action),
            _ => call.forward_as_progress(),
        }),
    };
    if result == SUCCESS {
        live_handles::note_made(call);
    }
    result
}

/// A call inside a recorded one is the library's own business, or the same call under its other name. If it is a
/// callback of the program's that communicates, the counts no longer tell the whole story.
#[cold]
fn pass_on_nested(call: &Invocation<'_>) -> i32 {
    if !call.library.is_known {
        return call.forward();
    }
    live_handles::note_freed(call);
    match call.entry.role {
        Role::FreeCommunicator => return communicators::free(call),
        Role::Datatype(action) => return datatypes::record(call, action),
        Role::Transfer | Role::File(crate::calls::roles::FileAction::Alone) => {}
        _ if call.entry.call.takes_part_in_waits() && !call.library.has_made_call(call.caller) => {
            update(|state| state.header.doubt = doubt::NESTED_CALL);
        }
        _ => {}
    }
    call.forward()
}
