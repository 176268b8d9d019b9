//! Reading and setting what a probe, a test or a wait has come to, for any of their forms.

use alloc::vec::Vec;

use crate::abi::UNDEFINED;
use crate::calls::roles::{RequestAction, Requests};
use crate::calls::{Kind, Role};
use crate::invocation::{Invocation, SUCCESS};
use crate::library::{Library, function};
use crate::messages::Status;
use crate::state::with_state;

const MPICH_ERRORS_RETURN: usize = 0x5400_0001;

/// The requests that a call is about.
#[derive(Clone, Copy)]
pub struct RequestList {
    pub amount: Requests,
    /// 0 if the call is given one handle itself.
    pub address: usize,
    pub count: usize,
}

impl Library {
    pub fn set_handle_at(&self, array: usize, index: usize, handle: usize) {
        let address = array + index * self.abi.handle_size;
        // SAFETY: MPI would write the same element.
        unsafe {
            if self.is_mpich() { *(address as *mut u32) = handle as u32 } else { *(address as *mut usize) = handle }
        }
    }

    /// `None` unless it is complete. It stays active.
    pub fn status_of(&self, request: usize) -> Option<Status> {
        let (mut is_complete, mut status) = (0i32, Status::default());
        let arguments = [request, &raw mut is_complete as usize, &raw mut status as usize];
        // MPICH raises the request's error here already, which is for the program's own call to do.
        let has_world = self.is_mpich() && with_state(|state| state.has_world);
        let mut handler = has_world.then(|| function!("PMPI_Comm_get_errhandler").make(&[self.world]));
        handler.map(|_| function!("PMPI_Comm_set_errhandler").call(&[self.world, MPICH_ERRORS_RETURN]));
        function!("PMPI_Request_get_status").call(&arguments);
        if let Some(handler) = &mut handler {
            function!("PMPI_Comm_set_errhandler").call(&[self.world, *handler]);
            function!("PMPI_Errhandler_free").call(&[core::ptr::from_mut(handler) as usize]);
        }
        (is_complete != 0).then_some(status)
    }
}

pub fn was_cancelled(status: usize) -> bool {
    function!("PMPI_Test_cancelled").ask(status) != 0
}

impl Invocation<'_> {
    pub fn requests(&self) -> Option<RequestList> {
        let Role::Request(action) = self.entry.role else { return None };
        let (amount, address, count) = match action {
            RequestAction::Peek(Requests::One) => (Requests::One, 0, 1),
            RequestAction::Wait(amount)
            | RequestAction::Test(amount)
            | RequestAction::Peek(amount)
            | RequestAction::Start(amount)
                if amount != Requests::One =>
            {
                (amount, self.arguments[1], if self.arguments[1] == 0 { 0 } else { self.int(0).max(0) as usize })
            }
            _ => (Requests::One, self.arguments[0], (self.arguments[0] != 0).into()),
        };
        Some(RequestList { amount, address, count })
    }

    #[inline(always)]
    pub fn request(&self, list: RequestList, index: usize) -> usize {
        if list.address == 0 {
            self.library.handle(self.arguments[0])
        } else {
            self.library.handle_at(list.address, index)
        }
    }

    pub fn handles(&self, list: RequestList) -> Vec<usize> {
        (0..list.count).map(|index| self.request(list, index)).collect()
    }

    /// The one that it has made.
    pub fn made_request(&self) -> usize {
        self.handle(self.counted_back(0))
    }

    pub fn is_wildcard(&self) -> bool {
        self.entry.traits.source().is_some_and(|source| self.int(source) == self.library.abi.any_source)
    }

    pub fn with_argument(&self, index: usize, value: usize) -> Self {
        let mut changed = *self;
        changed.arguments[index] = value;
        changed
    }

    pub fn set_output(&self, argument: usize, index: usize, value: i32) {
        // SAFETY: MPI would write there.
        unsafe { *(self.arguments[argument] as *mut i32).add(index) = value };
    }

    /// Whether a call that has returned `result` was anything but a poll in vain. A form with a count has no flag.
    #[inline(always)]
    pub fn has_found(&self, result: i32) -> bool {
        !self.entry.traits.is_poll || result != SUCCESS || self.output(self.flag(), 0) != 0
    }

    #[inline(always)]
    fn flag(&self) -> usize {
        self.entry.call.first(Kind::Flag).unwrap_or(2)
    }

    /// Ends a poll as one that has found nothing.
    pub fn find_nothing(&self) -> i32 {
        self.set_output(self.flag(), 0, 0);
        if self.requests().is_some_and(|list| list.amount == Requests::Any) {
            self.set_output(2, 0, UNDEFINED);
        }
        if let Some(message) = self.entry.call.first(Kind::Message) {
            self.library.set_handle_at(self.arguments[message], 0, self.library.message_null);
        }
        SUCCESS
    }

    /// The indices of the requests that a test or a wait has found complete, in the order of their statuses.
    pub fn finished(&self, list: RequestList) -> impl Iterator<Item = usize> {
        let count = match list.amount {
            Requests::One | Requests::All => list.count,
            Requests::Any => 1,
            Requests::Several => (self.output(2, 0).max(0) as usize).min(list.count),
        };
        let index = move |number| match list.amount {
            Requests::One | Requests::All => number,
            Requests::Any => self.output(2, 0) as usize,
            Requests::Several => self.output(3, number) as usize,
        };
        (0..count).map(index).filter(move |&index| index < list.count)
    }

    /// The address of one of its statuses, unless the program ignores them.
    pub fn status(&self, number: usize) -> Option<usize> {
        let (abi, address) = (&self.library.abi, self.arguments[self.entry.call.first(Kind::Status)?]);
        (address != abi.status_ignore && address != 0).then_some(address + number * abi.status_size)
    }

    /// The same call, which writes its statuses to `spare` if the program ignores them.
    pub fn with_statuses(&self, spare: *mut Status) -> Self {
        let ignored =
            self.entry.call.first(Kind::Status).filter(|&it| self.arguments[it] == self.library.abi.status_ignore);
        ignored.map_or(*self, |index| self.with_argument(index, spare as usize))
    }

    /// Makes the call on other handles, one in the place of each of the program's. They are left as it leaves them.
    pub fn on_handles(&self, list: RequestList, handles: &mut [usize], make: impl FnOnce(&Self) -> i32) -> i32 {
        if list.address == 0 {
            return make(&self.with_argument(0, handles[0]));
        }
        let mut array = alloc::vec![0usize; handles.len()];
        let address = array.as_mut_ptr() as usize;
        handles.iter().enumerate().for_each(|(index, &handle)| self.library.set_handle_at(address, index, handle));
        let result = make(&self.with_argument((list.amount != Requests::One).into(), address));
        handles.iter_mut().enumerate().for_each(|(index, handle)| *handle = self.library.handle_at(address, index));
        result
    }
}

/// A request that involves no rank. Once it is completed, its status says that it was cancelled.
pub fn empty_request(library: &Library) -> usize {
    extern "C" fn describe(_: usize, status: usize) -> i32 {
        function!("PMPI_Status_set_elements").call(&[status, Library::get().byte, 0]);
        function!("PMPI_Status_set_cancelled").call(&[status, 1])
    }
    extern "C" fn accept() -> i32 {
        SUCCESS
    }
    let [describe, accept] = [describe as *const () as usize, accept as *const () as usize];
    library.handle(function!("PMPI_Grequest_start").make(&[describe, accept, accept, 0]))
}
