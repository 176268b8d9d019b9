//! The checker of `--strict`: a tool that checks each call before and after the library makes it.
//!
//! The library gets the program's own calls and buffers. What one rank must know of another comes in notes on a private
//! copy of MPI_COMM_WORLD. The checker waits for a note only where the program's call would wait anyway, or briefly.
//! What needs debug information or protected pages it asks of the agent.

mod accesses;
mod areas;
mod argument_rules;
mod arguments;
mod basics;
mod channel;
mod clock;
mod collectives;
mod communicators;
mod conflicts;
mod constructors;
mod datatypes;
mod epochs;
mod files;
mod findings;
mod handles;
mod kernel_copies;
#[allow(dead_code, reason = "hpd has the rest in use")]
mod layout;
mod lifetime;
mod lock;
mod messages;
mod notes;
mod operations;
mod partitions;
mod pending;
mod polls;
mod receives;
mod regions;
mod repeated_requests;
mod repeats;
mod requests;
mod signature;
mod sites;
mod steps;
mod transfers;
mod watch;
mod wildcards;
mod windows;

use alloc::rc::Rc;
use core::cell::UnsafeCell;
use core::mem::ManuallyDrop;

use self::communicators::Communicator;
use self::findings::Origin;
use self::transfers::Buffers;
use crate::calls::roles::{DatatypeAction, MessageShape, RequestAction};
use crate::calls::{Flow, Role, Timing};
use crate::invocation::{Invocation, SUCCESS};
use crate::library::Library;
use crate::library_names::{self, stem};
use crate::movement::Movement;
use crate::objects;
use crate::thread::this_thread;
use crate::tools::Tool;

#[derive(Default)]
pub struct Checker {
    findings: findings::Findings,
    life: lifetime::Life,
    sites: sites::Sites,
    predefined: basics::Predefined,
    handles: handles::Handles,
    datatypes: constructors::Datatypes,
    communicators: communicators::Communicators,
    pending: pending::PendingBuffers,
    watch: watch::Watching,
    channel: channel::Channel,
    clock: clock::Clock,
    notes: notes::Notes,
    messages: receives::Messages,
    wildcards: wildcards::Wildcards,
    requests: requests::Requests,
    repeated: repeated_requests::RepeatedRequests,
    collectives: collectives::Collectives,
    windows: windows::Windows,
    files: files::Files,
    steps: steps::StepLog,
    /// How many calls have begun.
    calls: u64,
    /// The position of the call that the thread with the lock is in.
    position: u64,
}

/// What the checker knows of one call while that lasts. It is made and dropped under the lock.
pub struct Visit<'a> {
    call: &'a Invocation<'a>,
    origin: Origin,
    /// Its number among the rank's calls, from 1.
    position: u64,
    /// Its site's index, and how often that has been reached.
    site: usize,
    times: u64,
    movement: Movement,
    /// Also that of its window or file.
    communicator: Option<Rc<Communicator>>,
    /// If not, a bad argument has been reported, and there are no `buffers`.
    is_valid: bool,
    buffers: Buffers,
    /// What it has started, and its request or its own end completes.
    operation: operations::Operation,
    /// The requests that it may complete.
    awaited: requests::Awaited,
}

/// The part of a `Visit` that an operation needs to start.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    call: &'a Invocation<'a>,
    origin: Origin,
    position: u64,
    times: u64,
}

struct Shared(UnsafeCell<Option<Checker>>, lock::BiasedLock);

// SAFETY: it is reached only under its lock, since a program may break its thread level.
unsafe impl Sync for Shared {}

static SHARED: Shared = Shared(UnsafeCell::new(None), lock::BiasedLock::new());

/// `work` may call the library, but must not block in it. Any call that comes back meanwhile goes unchecked.
#[inline(always)]
fn with_checker<T>(work: impl FnOnce(&mut Checker) -> T) -> T {
    #[cold]
    #[inline(never)]
    fn start(place: &mut Option<Checker>) -> &mut Checker {
        place.insert(Checker::default())
    }
    // SAFETY: see `Shared`; and the thread's storage is its own.
    unsafe {
        let has_mutex = SHARED.1.lock();
        (*this_thread()).is_in_checker = true;
        let result = work(match &mut *SHARED.0.get() {
            Some(checker) => checker,
            none => start(none),
        });
        (*this_thread()).is_in_checker = false;
        SHARED.1.unlock(has_mutex);
        result
    }
}

/// For a call inside another: whether it comes from the library, and not from a callback of the program's.
#[cold]
fn is_librarys_own(call: &Invocation<'_>) -> bool {
    let is_in_mpi = |object: objects::Object| {
        let path = core::str::from_utf8(object.path()).unwrap_or_default();
        let is_binding = ["fort", "mpifh", "usempi", "cxx"].iter().any(|part| stem(path).contains(part));
        library_names::Origin::of_path(path) == library_names::Origin::Mpi && !is_binding
    };
    // A callback that ends with a call returns from it straight to the library. In other calls, such as
    // MPI_File_set_view, the library itself frees references to the program's handles.
    let frees_programs_handle = || {
        let freed = call.entry.call.handle_with(Flow::Freed);
        freed.is_some_and(|index| with_checker(|it| it.life.may_delete_attributes() && it.is_live(call.handle(index))))
    };
    (call.library.has_made_call(call.caller) || objects::holding(call.caller).is_some_and(is_in_mpi))
        && !frees_programs_handle()
}

pub struct Strict;

impl Tool for Strict {
    type Memo = ();

    fn before(_: &mut Invocation<'_>) {}

    #[inline(never)]
    fn perform(call: &Invocation<'_>) -> i32 {
        // SAFETY: the storage is this thread's own, here and below.
        let (is_in_checker, depth) = unsafe { ((*this_thread()).is_in_checker, (*this_thread()).depth) };
        if is_in_checker || lifetime::is_forked() || depth > 0 && is_librarys_own(call) {
            return call.enter_library();
        } else if regions::is_delaying() {
            regions::let_others_start(call);
        }
        // SAFETY: see above.
        unsafe { (*this_thread()).depth = depth + 1 };
        let result = if depth == 0 { repeat(call) } else { None }.unwrap_or_else(|| check(call, depth == 0));
        // SAFETY: see above.
        unsafe { (*this_thread()).depth = depth };
        result
    }

    fn after(_: &Invocation<'_>, (): (), result: i32) -> i32 {
        result
    }

    fn on_world(library: &Library, rank: usize, size: usize) {
        with_checker(|checker| checker.begin_world(library, rank as i32, size as i32));
    }

    fn on_finalizing() {
        with_checker(Checker::end_world);
    }
}

/// `None` unless the call has been made the short way.
#[inline(always)]
fn repeat(call: &Invocation<'_>) -> Option<i32> {
    let is_send = match call.entry.role {
        Role::Message(MessageShape::Send(_)) => true,
        Role::Message(MessageShape::Receive) => false,
        Role::Request(RequestAction::Test(_)) => return repeat_poll(call),
        Role::Request(action @ RequestAction::Wait(_)) => return repeat_wait(call, action),
        _ => return None,
    };
    let makes_request = call.entry.timing != Timing::Blocking;
    let repeat = with_checker(
        #[inline(always)]
        |checker| checker.begin_repeat(call, is_send, makes_request),
    )?;
    let result = call.enter_library();
    with_checker(
        #[inline(always)]
        |checker| checker.finish_repeat(call, repeat, result == SUCCESS),
    );
    Some(result)
}

#[inline(never)]
fn repeat_poll(call: &Invocation<'_>) -> Option<i32> {
    let poll = with_checker(|checker| checker.begin_poll(call))?;
    let result = call.enter_library();
    with_checker(|checker| checker.finish_poll(call, poll, result == SUCCESS));
    Some(result)
}

#[inline(never)]
fn repeat_wait(call: &Invocation<'_>, action: RequestAction) -> Option<i32> {
    let wait = with_checker(|checker| checker.begin_repeated_wait(call, action))?;
    let result = call.enter_library();
    with_checker(|checker| checker.finish_repeated_wait(call, &wait, result == SUCCESS));
    Some(result)
}

#[inline(never)]
fn check(call: &Invocation<'_>, is_outermost: bool) -> i32 {
    let mut visit = ManuallyDrop::new(Visit::new(call));
    let is_checked = with_checker(|checker| checker.enter(&mut visit, is_outermost));
    if is_checked {
        collectives::await_neighbour(&visit);
        receives::await_notes(&visit);
    }
    let result = call.enter_library();
    let extents = (is_checked && result == SUCCESS).then(|| windows::exchange_extents(&visit)).flatten();
    with_checker(|checker| {
        checker.position = visit.position;
        if is_checked {
            checker.finish(&mut visit, result == SUCCESS, extents);
        }
        checker.leave(&visit, result == SUCCESS, is_outermost);
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut visit) };
    });
    result
}

impl<'a> Visit<'a> {
    fn moment(&self) -> Moment<'a> {
        Moment { call: self.call, origin: self.origin, position: self.position, times: self.times }
    }

    #[inline(always)]
    fn new(call: &'a Invocation<'a>) -> Self {
        let (origin, position, site, times, movement, communicator, buffers, operation, awaited) = Default::default();
        Self {
            call,
            origin,
            position,
            site,
            times,
            movement,
            communicator,
            is_valid: true,
            buffers,
            operation,
            awaited,
        }
    }
}

impl Checker {
    /// Returns whether the call comes while MPI is there to be used.
    fn enter(&mut self, visit: &mut Visit<'_>, is_outermost: bool) -> bool {
        self.calls += 1;
        (self.position, visit.position) = (self.calls, self.calls);
        self.end_watch();
        self.enter_repeated_requests();
        self.identify_site(visit);
        if !self.check_lifetime(visit, is_outermost) {
            return false;
        }
        self.check_scopes(visit);
        let is_planned = self.follow_plan(visit);
        if !is_planned {
            self.check_arguments(visit);
        }
        if !is_planned && visit.is_valid {
            self.find_buffers(visit);
            self.check_buffers(visit);
        }
        for (number, buffer) in visit.buffers.iter().enumerate() {
            buffer.as_ref().inspect(|buffer| self.check_declaration(visit, number, buffer));
        }
        match visit.call.entry.role {
            Role::Message(shape) => self.begin_messages(visit, shape),
            Role::Request(action) => self.begin_request_call(visit, action),
            Role::Partitioned(action) => self.begin_partitioned(visit, action),
            _ => {
                self.begin_matched_receive(visit);
                self.begin_window_call(visit);
                self.begin_file_call(visit);
                self.begin_collective(visit);
                self.note_freed(visit);
            }
        }
        if !is_planned {
            self.make_plan(visit);
        }
        self.begin_operation(visit);
        true
    }

    fn finish(&mut self, visit: &mut Visit<'_>, has_succeeded: bool, extents: Option<windows::Extents>) {
        match visit.call.entry.role {
            Role::Message(shape) => self.finish_messages(visit, shape, has_succeeded),
            Role::Request(action) => self.finish_request_call(visit, action, has_succeeded),
            role => {
                self.finish_collective(visit, has_succeeded);
                if has_succeeded {
                    self.note_made(visit);
                    self.finish_window_call(visit, extents);
                    self.finish_file_call(visit);
                }
                if has_succeeded && matches!(role, Role::Datatype(DatatypeAction::Make)) {
                    self.add_datatype(visit.call);
                }
            }
        }
        self.finish_operation(visit, has_succeeded);
    }
}
