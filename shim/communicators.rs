//! Gives each communicator an id that all its members work out alike, with no message between them.

use crate::collectives::{self, Amount, Input, Shape};
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{Communicator, Operation, kind};
use crate::library::{Function, Library, function};
use crate::state::{KEPT_AFTER_FREE, NO_SHORTCUTS, State, update, with_state};
use crate::{requests, system};

/// How a call makes one. The parent is its first argument, and the new one its last but for a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// Together with the parent's other members, in a collective of this `kind`.
    FromParent(u8),
    /// The same, but it returns before the copy can be asked anything.
    CopyLater,
    /// Together with the other members of a group, under the tag in the third argument.
    FromGroup,
    /// Together with the members of two parents.
    Bridge,
}

/// World ranks, in memory from `system::map`.
struct Members {
    ranks: u64,
    local_size: u32,
    remote_size: u32,
}

fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x9e37_79b9_7f4a_7c15) * u128::from(b ^ 0xd1b5_4a32_d192_ed03);
    // Never 0, nor the world's id.
    (product as u64 ^ (product >> 64) as u64) | 2
}

fn group_of(function: &Function, communicator: usize) -> usize {
    let mut group = 0usize;
    function.call(&[communicator, &raw mut group as usize]);
    group
}

impl Members {
    /// `None` if there is no memory, or if a member is from another job.
    fn of(library: &Library, communicator: usize) -> Option<Self> {
        const AT_ONCE: usize = 256;
        let is_inter = function!("PMPI_Comm_test_inter").ask(communicator) != 0;
        let local_size = function!("PMPI_Comm_size").ask(communicator) as u32;
        let remote_size = if is_inter { function!("PMPI_Comm_remote_size").ask(communicator) as u32 } else { 0 };
        let members = Self { ranks: system::map((local_size + remote_size) as usize * 4)?, local_size, remote_size };
        let mut world = group_of(function!("PMPI_Comm_group"), library.world);
        let sides = [
            (function!("PMPI_Comm_group"), 0, local_size),
            (function!("PMPI_Comm_remote_group"), local_size, remote_size),
        ];
        for (getter, start, size) in sides.into_iter().filter(|side| side.2 > 0) {
            let mut group = group_of(getter, communicator);
            for first in (0..size as usize).step_by(AT_ONCE) {
                let own: [i32; AT_ONCE] = core::array::from_fn(|index| (first + index) as i32);
                let (count, place) =
                    (AT_ONCE.min(size as usize - first), members.ranks as usize + 4 * (start as usize + first));
                function!("PMPI_Group_translate_ranks").call(&[group, count, own.as_ptr() as usize, world, place]);
            }
            function!("PMPI_Group_free").call(&[&raw mut group as usize]);
        }
        function!("PMPI_Group_free").call(&[&raw mut world as usize]);
        Some(members).filter(|members| members.all().iter().all(|&rank| rank >= 0))
    }

    fn all(&self) -> &[i32] {
        // SAFETY: the memory has room for both groups.
        unsafe { core::slice::from_raw_parts(self.ranks as *const i32, (self.local_size + self.remote_size) as usize) }
    }

    /// The same from both sides of an intercommunicator.
    fn digest(&self) -> u64 {
        let digest = |group: &[i32]| group.iter().fold(0, |digest, &rank| mix(digest, rank as u64));
        let (local, remote) = self.all().split_at(self.local_size as usize);
        digest(local).wrapping_add(digest(remote))
    }
}

impl Drop for Members {
    fn drop(&mut self) {
        // SAFETY: the memory is this value's own.
        unsafe { system::unmap(self.ranks, (self.local_size + self.remote_size) as usize * 4) };
    }
}

impl State {
    /// Without memory the communicator stays unknown, and so does everything that waits on it.
    pub fn add_communicator(&mut self, handle: usize, id: u64, size: u32) -> Option<&mut Communicator> {
        self.shortcuts = NO_SHORTCUTS;
        self.communicators().get_or_add(id)?.local_size = size;
        *self.handles().get_or_add(handle as u64)? = id;
        self.communicators().get(id)
    }

    fn adopt(&mut self, handle: usize, id: u64, members: Members, maker: &Operation) -> Option<()> {
        let new = self.add_communicator(handle, id, members.local_size)?;
        (new.name, new.site, new.members, new.remote_size) =
            (maker.name, maker.site, members.ranks, members.remote_size);
        core::mem::forget(members);
        Some(())
    }

    fn retire(&mut self, handle: usize) -> Option<()> {
        let id = self.handles().remove(handle as u64)?;
        self.shortcuts = NO_SHORTCUTS;
        self.times_freed += 1;
        let oldest = core::mem::replace(&mut self.freed[self.times_freed % KEPT_AFTER_FREE], id);
        let mut gone = self.communicators().remove(oldest)?;
        gone.message_counts().clear();
        drop(Members { ranks: gone.members, local_size: gone.local_size, remote_size: gone.remote_size });
        Some(())
    }
}

pub fn add_self(library: &Library, rank: i32) {
    let title = b"MPI_COMM_SELF";
    let Some(members) = Members::of(library, library.comm_self) else { return };
    update(|state| {
        if let Some(new) = state.add_communicator(library.comm_self, mix(0, rank as u64), 1) {
            new.title[..title.len()].copy_from_slice(title);
            new.members = core::mem::ManuallyDrop::new(members).ranks;
        }
    });
}

#[inline(never)]
pub fn make(call: &Invocation<'_>, way: Way) -> i32 {
    let kind = if let Way::FromParent(kind) = way { kind } else { kind::LOOSE };
    let shape = Shape { kind, amount: Amount::Unknown, input: Input::Unknown, has_root: false };
    let mut maker = collectives::describe(call, shape, 0);
    let result = match way {
        Way::FromParent(_) | Way::Bridge => collectives::wait_in(call, call.handle(0), &mut maker),
        Way::FromGroup => call.forward(),
        Way::CopyLater => {
            update(|state| state.post(&mut maker));
            requests::make(call, maker)
        }
    };
    if result == SUCCESS {
        identify(call, way, &maker);
    }
    result
}

fn identify(call: &Invocation<'_>, way: Way, maker: &Operation) -> Option<()> {
    let new = call.library.handle_at(call.arguments[call.counted_back(usize::from(way == Way::CopyLater))], 0);
    if new == call.library.comm_null || maker.communicator == 0 && way != Way::Bridge {
        return None;
    }
    let members = Members::of(call.library, if way == Way::CopyLater { call.handle(0) } else { new })?;
    let birth = |occasion: u64| {
        let occasion = mix(occasion, members.digest());
        with_state(|state| {
            let births = state.births().get_or_add(occasion)?;
            *births += 1;
            Some(mix(occasion, *births))
        })
    };
    let id = match way {
        Way::FromParent(_) | Way::CopyLater => mix(mix(maker.communicator, maker.position), members.digest()),
        Way::FromGroup => birth(mix(maker.communicator, call.int(2) as u64))?,
        Way::Bridge => birth(0)?,
    };
    update(|state| state.adopt(new, id, members, maker))
}

/// Before the library does it, since another thread may then get the same handle.
pub fn free(library: &Library, next: &Function, place: usize) -> i32 {
    if place != 0 {
        update(|state| state.retire(library.handle_at(place, 0)));
    }
    next.call(&[place])
}

pub fn set_name(call: &Invocation<'_>) -> i32 {
    let result = call.forward();
    if result == SUCCESS {
        // SAFETY: MPI has just read the string.
        let name = unsafe { core::ffi::CStr::from_ptr(call.arguments[1] as _) }.to_bytes();
        update(|state| {
            let id = state.id_of(call.handle(0));
            if let Some(named) = state.communicators().get(id) {
                named.title = core::array::from_fn(|index| name.get(index).copied().unwrap_or(0));
            }
        });
    }
    result
}
