//! Gives each communicator, window and file an id that all its members work out alike, with no message between them.

use core::ffi::CStr;

use crate::calls::roles::{Way, plain};
use crate::calls::{Flow, Kind};
use crate::invocation::{Invocation, SUCCESS, show};
use crate::layout::{Communicator, FOREIGN, MAX_GATHERINGS, Operation, TAG_CLASSES, kind, scope};
use crate::library::Library;
use crate::members::{self, Group, Members};
use crate::state::{KEPT_AFTER_FREE, State, update, with_state};
use crate::system::Numbers;
use crate::table::{digest, mix};
use crate::{collectives, spawn, windows};

impl State {
    /// Without memory the communicator stays unknown, and so does everything that waits on it.
    pub fn add_communicator(&mut self, handle: usize, id: u64, (rank, size): (u32, u32)) -> Option<&mut Communicator> {
        self.forget_look_ups();
        let new = self.communicators().get_or_add(id)?;
        (new.own_rank, new.local_size) = (rank, size);
        *self.handles().get_or_add(handle as u64)? = id;
        self.communicators().get(id)
    }

    pub fn adopt(&mut self, handle: usize, id: u64, members: Members) -> Option<&mut Communicator> {
        let new = self.add_communicator(handle, id, (members.own_rank, members.local_size as u32))?;
        new.remote_size = (members.ranks.len() - members.local_size) as u32;
        (new.has_foreigners, new.members) = (members.has_foreigners().into(), members.ranks.into_address());
        Some(new)
    }

    /// The record stays for a while, since a peer may still wait on it.
    pub fn retire(&mut self, handle: usize) -> Option<()> {
        let id = self.handles().remove(handle as u64)?;
        self.forget_look_ups();
        self.times_freed += 1;
        let oldest = core::mem::replace(&mut self.freed[self.times_freed % KEPT_AFTER_FREE], id);
        self.remove(oldest)
    }

    pub fn forget(&mut self, handle: usize) -> Option<()> {
        let id = self.handles().remove(handle as u64)?;
        self.forget_look_ups();
        self.remove(id)
    }

    fn remove(&mut self, id: u64) -> Option<()> {
        let mut gone = self.communicators().remove(id)?;
        gone.message_counts().clear();
        gone.rounds().clear();
        // SAFETY: the record was the only one to know the two lists.
        unsafe {
            Numbers::free(gone.members, (gone.local_size + gone.remote_size) as usize);
            Numbers::free(gone.neighbours, gone.neighbour_count as usize);
        }
        Some(())
    }

    /// Counts this rank in. `None` if some of `ranks` are of another world, or if there is no room.
    fn gather(&mut self, call: &Invocation<'_>, occasion: u64, ranks: &[i32]) -> Option<Operation> {
        let key = mix(occasion, members::digest(ranks));
        let count = self.gatherings().get_or_add_within(key, MAX_GATHERINGS).filter(|_| !ranks.contains(&FOREIGN))?;
        *count += 1;
        show!(gathered: ranks.as_ptr() as u64, gathered_count: ranks.len() as u64);
        Some(Operation { communicator: key, position: *count, ..call.operation(kind::GATHERING) })
    }

    fn birth(&mut self, members: &Members) -> Option<u64> {
        let births = self.births().get_or_add_within(members.digest() | 1, MAX_GATHERINGS)?;
        *births += 1;
        Some(mix(members.digest(), *births))
    }

    /// The world rank of a rank that messages in this communicator can go to.
    fn world_rank(&mut self, handle: usize, peer: i32) -> Option<i32> {
        let known = self.communicator_of(handle)?;
        let (skipped, size) =
            if known.remote_size > 0 { (known.local_size, known.remote_size) } else { (0, known.local_size) };
        let index = skipped + u32::try_from(peer).ok().filter(|&peer| peer < size)?;
        // SAFETY: the list has so many members.
        Some(if known.members == 0 { peer } else { unsafe { *(known.members as *const i32).add(index as usize) } })
    }
}

pub fn add_self(library: &Library, rank: i32) -> Option<()> {
    let (title, members) = (b"MPI_COMM_SELF", Members::of(library, library.comm_self)?);
    update(|state| {
        state.adopt(library.comm_self, mix(0, rank as u64), members)?.title[..title.len()].copy_from_slice(title);
        Some(())
    })
}

/// The number or the text by which a call keeps its meeting apart from others.
fn tag_of(call: &Invocation<'_>) -> u64 {
    match call.entry.call.first(Kind::Text).map(|index| call.arguments[index]) {
        // SAFETY: MPI is about to read the string.
        Some(text @ 1..) => digest(unsafe { CStr::from_ptr(text as _) }.to_bytes()),
        _ => call.int_of(Kind::Tag).unwrap_or(0) as u64,
    }
}

/// Meetings are counted by their communicator and their class of tags, so that ever new tags need no more memory.
fn occasion(call: &Invocation<'_>, communicator: u64) -> u64 {
    mix(communicator, tag_of(call) % u64::from(TAG_CLASSES))
}

fn made_handle(call: &Invocation<'_>) -> Option<usize> {
    Some(call.handle(call.entry.call.handle_with(Flow::Made)?)).filter(|&handle| handle != call.library.comm_null)
}

fn add(call: &Invocation<'_>, handle: usize, id: u64, members: Members, fill: impl FnOnce(&mut Communicator)) {
    update(|state| {
        if let Some(new) = state.adopt(handle, id, members) {
            (new.name, new.site) = (call.name(), call.site as u64);
            fill(new);
        }
    });
}

pub fn make(call: &mut Invocation<'_>, way: Way) -> i32 {
    if way == Way::FromGroup {
        return make_from_group(call);
    }
    // In every family the members of the parent must all agree on a context before any returns.
    let kind = if let Way::FromParent(kind) = way { kind } else { kind::AMONG_ALL };
    let parent = call.handle_of(Kind::Comm).unwrap_or(0);
    let mut maker = collectives::describe(call, plain(kind), parent);
    let result = match way {
        Way::Bridge => return make_bridge(call, maker),
        Way::Spawn => return spawn::record(call, parent, maker, identify_link),
        _ => collectives::take_part(call, parent, &mut maker),
    };
    if result == SUCCESS && way != Way::Connect {
        identify(call, way, parent, &maker);
    }
    result
}

/// Its id comes from the order of such calls, which two threads that overlap may not share with the other members.
fn make_bridge(call: &Invocation<'_>, maker: Operation) -> i32 {
    let (begun, ended) = with_state(|state| {
        state.bridges.0 += 1;
        state.bridges
    });
    let result = meet_other_leader(call, maker);
    let made = (result == SUCCESS).then(|| made_handle(call)).flatten();
    let made = made.and_then(|new| Some((new, Members::of(call.library, new)?)));
    let id = with_state(|state| {
        let was_alone = begun == ended + 1 && state.bridges.0 == begun;
        state.bridges.1 += 1;
        state.birth(&made.as_ref()?.1).filter(|_| was_alone)
    });
    if let Some((id, (new, members))) = id.zip(made).filter(|(_, (_, members))| !members.has_foreigners()) {
        add(call, new, id, members, |_| ());
    }
    result
}

/// MPI_Intercomm_create is a collective in each group, and a meeting of their two leaders.
fn meet_other_leader(call: &Invocation<'_>, maker: Operation) -> i32 {
    let (local, mut leaders) = (call.handle(0), [0; 2]);
    let meeting = update(|state| {
        state.communicator_of(local).filter(|known| known.own_rank == call.int(1) as u32)?;
        let (own, other) = (state.header.rank, state.world_rank(call.handle(2), call.int(3))?);
        leaders = [own.min(other), own.max(other)];
        let through = state.id_of(call.handle(2));
        state.gather(call, occasion(call, through), &leaders)
    });
    match meeting {
        Some(meeting) => collectives::wait_in(call, local, &mut [maker, meeting]),
        None => collectives::wait_in(call, local, &mut [maker]),
    }
}

fn make_from_group(call: &Invocation<'_>) -> i32 {
    let group = call.handle_of(Kind::Group).unwrap_or(0);
    // A bad handle is for the program's own call to find.
    let ranks = Group::world(call.library).filter(|_| call.library.is_group(group)).and_then(|it| it.ranks_of(group));
    let gathering = update(|state| {
        let ranks = ranks.as_ref().filter(|ranks| ranks.contains(&state.header.rank))?;
        let parent = match call.entry.call.index_of("comm") {
            Some(index) => Some(state.id_of(call.handle(index))).filter(|&id| id != 0)?,
            None => 0,
        };
        let mut gathering = state.gather(call, occasion(call, parent), ranks)?;
        state.activate(&mut gathering);
        Some(gathering)
    });
    let result = call.forward_waiting(gathering.as_slice());
    if result == SUCCESS
        && let Some((gathering, new)) = gathering.zip(made_handle(call))
        && let Some(members) = Members::of(call.library, new).filter(|members| !members.has_foreigners())
    {
        let id = match members.ranks.len() == members.local_size {
            true => Some(mix(gathering.communicator, gathering.position)),
            false => with_state(|state| state.birth(&members)),
        };
        id.into_iter()
            .zip(Some(members))
            .for_each(|(id, members)| add(call, new, mix(id, tag_of(call)), members, |_| ()));
    }
    result
}

fn identify(call: &Invocation<'_>, way: Way, parent: usize, maker: &Operation) -> Option<()> {
    let new = made_handle(call)?;
    let members = Members::of(call.library, if way == Way::CopyLater { parent } else { new })?;
    let (side, size) = with_state(|state| {
        state.communicator_of(parent).map(|known| (known.side, (known.local_size + known.remote_size) as usize))
    })?;
    // Worlds number each other's processes differently, so something else must tell the parts of a parent apart.
    let part = match members.has_foreigners() {
        false => members.digest(),
        true if members.ranks.len() == size => 0,
        true => call.int_of(Kind::Color)? as u64 + 1,
    };
    add(call, new, mix(mix(maker.communicator, maker.position), part), members, |new| new.side = side);
    Some(())
}

/// For the communicator with the children of a spawn.
fn identify_link(call: &Invocation<'_>, id: u64) -> Option<()> {
    let new = made_handle(call)?;
    add(call, new, id, Members::of(call.library, new)?, |_| ());
    Some(())
}

/// Makes a window or a file, for which the library copies the communicator.
pub fn open(call: &Invocation<'_>) -> i32 {
    let parent = call.handle_of(Kind::Comm).unwrap_or(0);
    let mut maker = collectives::describe(call, plain(kind::AMONG_ALL), parent);
    let result = collectives::take_part(call, parent, &mut maker);
    if result == SUCCESS
        && maker.communicator != 0
        && let Some((new, members)) = made_handle(call).zip(Members::of(call.library, parent))
    {
        let is_window = call.entry.call.first(Kind::Window).is_some();
        let is_eager = is_window && windows::opens_epochs_eagerly(call.library);
        add(call, new, mix(maker.communicator, maker.position), members, |new| {
            new.scope = if is_window { scope::WINDOW } else { scope::FILE };
            new.has_hints = (call.handle_of(Kind::Info) != Some(call.library.info_null)).into();
            new.opens_epochs_eagerly = is_eager.into();
        });
    }
    result
}

pub fn close(call: &Invocation<'_>, kind: u8) -> i32 {
    let handle = call.handle(0);
    let has_hints = with_state(|state| state.communicator_of(handle).is_some_and(|known| known.has_hints != 0));
    let mut operation = collectives::describe(call, plain(if has_hints { kind::LOOSE } else { kind }), handle);
    update(|state| state.retire(handle));
    collectives::take_part(call, handle, &mut operation)
}

/// Before the library does it, since another thread may then get the same handle.
pub fn free(call: &Invocation<'_>) -> i32 {
    update(|state| state.retire(call.handle(0)));
    call.forward()
}

pub fn set_name(call: &Invocation<'_>) -> i32 {
    let result = call.forward();
    if result == SUCCESS {
        // SAFETY: MPI has just read the string.
        let name = unsafe { CStr::from_ptr(call.arguments[1] as _) }.to_bytes();
        let title = core::array::from_fn(|index| name.get(index).copied().unwrap_or(0));
        update(|state| state.communicator_of(call.handle(0)).map(|named| named.title = title));
    }
    result
}
