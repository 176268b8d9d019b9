//! The members of groups and communicators, as world ranks.

use crate::layout::FOREIGN;
use crate::library::{Function, Library, function};
use crate::state::with_state;
use crate::system::Numbers;
use crate::table::mix;

/// A group of the recorder's own, which it frees.
pub struct Group(pub usize);

impl Group {
    pub fn of(getter: &Function, handle: usize) -> Self {
        Self(getter.make(&[handle]))
    }

    /// A program that has only sessions has no MPI_COMM_WORLD.
    pub fn world(library: &Library) -> Option<Self> {
        match with_state(|state| (state.has_world, state.sessions.into_iter().find(|&session| session != 0))) {
            (true, _) => Some(Self::of(function!("PMPI_Comm_group"), library.world)),
            (false, session) => {
                let arguments = [session?, c"mpi://WORLD".as_ptr() as usize];
                Some(Self(function!("PMPI_Group_from_session_pset").make(&arguments)))
            }
        }
    }

    /// Fills `ranks` with the rank in this group of each member of `other`, or with `FOREIGN`.
    pub fn translate(&self, other: usize, ranks: &mut [i32]) {
        const AT_ONCE: usize = 256;
        for (first, some) in (0..).step_by(AT_ONCE).zip(ranks.chunks_mut(AT_ONCE)) {
            let own: [i32; AT_ONCE] = core::array::from_fn(|index| (first + index) as i32);
            let arguments = [other, some.len(), own.as_ptr() as usize, self.0, some.as_mut_ptr() as usize];
            function!("PMPI_Group_translate_ranks").call(&arguments);
            some.iter_mut().for_each(|rank| *rank = FOREIGN.max(*rank));
        }
    }

    /// `None` if there is no memory.
    pub fn ranks_of(&self, other: usize) -> Option<Numbers> {
        let mut ranks = Numbers::zeros(function!("PMPI_Group_size").ask(other).max(0) as usize)?;
        self.translate(other, &mut ranks);
        Some(ranks)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        function!("PMPI_Group_free").call(&[&raw mut self.0 as usize]);
    }
}

pub fn digest(ranks: &[i32]) -> u64 {
    ranks.iter().fold(0, |digest, &rank| mix(digest, rank as u64))
}

pub struct Members {
    /// The local group, and then the remote one.
    pub ranks: Numbers,
    pub local_size: usize,
    pub own_rank: u32,
}

impl Members {
    /// `None` if there is no memory.
    pub fn of(library: &Library, communicator: usize) -> Option<Self> {
        let is_inter = function!("PMPI_Comm_test_inter").ask(communicator) != 0;
        let local_size = function!("PMPI_Comm_size").ask(communicator) as usize;
        let remote_size = if is_inter { function!("PMPI_Comm_remote_size").ask(communicator) as usize } else { 0 };
        let (mut ranks, world) = (Numbers::zeros(local_size + remote_size)?, Group::world(library)?);
        let (local, remote) = ranks.split_at_mut(local_size);
        world.translate(Group::of(function!("PMPI_Comm_group"), communicator).0, local);
        if is_inter {
            world.translate(Group::of(function!("PMPI_Comm_remote_group"), communicator).0, remote);
        }
        Some(Self { ranks, local_size, own_rank: function!("PMPI_Comm_rank").ask(communicator) as u32 })
    }

    pub fn has_foreigners(&self) -> bool {
        self.ranks.contains(&FOREIGN)
    }

    /// The same from both sides of an intercommunicator.
    pub fn digest(&self) -> u64 {
        let (local, remote) = self.ranks.split_at(self.local_size);
        digest(local).wrapping_add(digest(remote))
    }
}
