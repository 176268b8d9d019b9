//! One call from the program, on its way to the library.

use crate::calls::{Kind, MAX_ARGUMENTS};
use crate::entry_points::Entry;
use crate::layout::{ANY, Operation, sources};
use crate::library::{Function, Library};
use crate::state::{State, update};
use crate::tools::{ActiveTool, Tool};

pub const SUCCESS: i32 = 0;

#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub entry: &'a Entry,
    pub library: &'static Library,
    pub next: &'a Function,
    pub arguments: [usize; MAX_ARGUMENTS],
    /// The return address.
    pub caller: usize,
    /// The same, or the line of Python that mpi4py makes the call for.
    pub site: usize,
    /// It is the program's own, and has its place in the recording.
    #[cfg(replayer)]
    pub is_step: bool,
}

/// Only the agent reads most of it, which the compiler cannot know.
macro_rules! show {
    ($($field:ident: $value:expr),*) => {$({
        let value = $value;
        #[allow(unused_unsafe, reason = "some callers are in an unsafe block themselves")]
        // SAFETY: the storage is this thread's own.
        unsafe { (&raw mut (*$crate::thread::this_thread()).record.call.$field).write_volatile(value) };
    })*};
}
pub(crate) use show;

impl Invocation<'_> {
    #[inline(always)]
    pub fn forward(&self) -> i32 {
        ActiveTool::perform(self)
    }

    #[inline(always)]
    pub fn enter_library(&self) -> i32 {
        #[cfg(replayer)]
        if self.is_step {
            return crate::replay::perform(self);
        }
        self.call_library()
    }

    /// With exactly these arguments, whatever a recording says.
    #[inline(always)]
    pub fn call_library(&self) -> i32 {
        match self.arguments.first_chunk() {
            Some(seven) if self.entry.arity <= 7 => self.next.call_with_seven(seven),
            _ => self.next.call(&self.arguments),
        }
    }

    /// Passes on a call that gets work done, and changes nothing else in the record.
    pub fn forward_as_progress(&self) -> i32 {
        update(|_| ());
        self.forward()
    }

    /// Passes the call on while the thread is shown as waiting for `operations`.
    pub fn forward_waiting(&self, operations: &[Operation]) -> i32 {
        update(|state| state.begin_wait(operations, false));
        let result = self.forward();
        update(State::end_wait);
        result
    }

    pub fn name(&self) -> u64 {
        self.entry.c_name.as_ptr() as u64
    }

    /// The first argument of this kind, which is an `int`.
    pub fn int_of(&self, kind: Kind) -> Option<i32> {
        self.entry.call.first(kind).map(|index| self.int(index))
    }

    /// The first argument of this kind, which is a handle.
    pub fn handle_of(&self, kind: Kind) -> Option<usize> {
        self.entry.call.first(kind).map(|index| self.handle(index))
    }

    /// The handle that an argument has or points to. 0 for a null pointer.
    pub fn handle(&self, index: usize) -> usize {
        let (parameter, word) = (&self.entry.call.parameters[index], self.arguments[index]);
        // A file's is a pointer in every library.
        match (parameter.is_pointer(), parameter.kind) {
            (false, Kind::File) => word,
            (false, _) => self.library.handle(word),
            _ if word == 0 => 0,
            // SAFETY: MPI reads or writes the same variable.
            (true, Kind::File) => unsafe { *(word as *const usize) },
            (true, _) => self.library.handle_at(word, 0),
        }
    }

    pub fn int(&self, index: usize) -> i32 {
        self.arguments[index] as i32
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

    /// An argument that is an integer of any width.
    #[inline(always)]
    pub fn number(&self, index: usize) -> i64 {
        match self.entry.call.parameters[index].kind {
            Kind::Count | Kind::Displacement => self.count(index),
            Kind::LargeCount | Kind::Address | Kind::Offset => self.arguments[index] as i64,
            _ => self.int(index).into(),
        }
    }

    /// An element of an argument that is an array of integers. An argument that is no array stands for each element.
    pub fn element(&self, argument: usize, index: i32) -> i64 {
        let parameter = &self.entry.call.parameters[argument];
        match parameter.kind {
            _ if !parameter.is_pointer() => self.number(argument),
            Kind::Count | Kind::Displacement => self.count_in(argument, index),
            // SAFETY: MPI reads the same element.
            Kind::LargeCount | Kind::Address => unsafe {
                *(self.arguments[argument] as *const i64).add(index as usize)
            },
            _ => self.output(argument, index as usize).into(),
        }
    }

    #[inline(always)]
    pub fn count(&self, index: usize) -> i64 {
        if self.entry.has_large_counts { self.arguments[index] as i64 } else { self.int(index).into() }
    }

    /// Of a count, and the datatype that follows it.
    #[inline(always)]
    pub fn bytes(&self, count: usize) -> u64 {
        self.library.bytes(self.count(count), self.arguments[count + 1])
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
