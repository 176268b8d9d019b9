//! The typed memory that a call sends from or receives into, and its packed bytes.

use alloc::vec::Vec;

use super::packing;
use crate::calls::{Kind, Length, Role};
use crate::invocation::Invocation;
use crate::library::{Library, function};
use crate::movement::Movement;
use crate::topology;

/// Packed at a time, unless one item is larger.
const PIECE_BYTES: u64 = 1 << 20;

pub struct Block {
    address: usize,
    count: u64,
    pub datatype: usize,
    /// Of one item, packed.
    pub item_size: u64,
    /// The datatype is a copy that goes with the block.
    is_copy: bool,
}

/// A rank's part in the communicator of a collective.
#[derive(Clone, Copy, Default)]
pub struct Part {
    pub rank: i32,
    pub size: i32,
    pub is_inter: bool,
    /// How many it receives from, and how many it sends to.
    pub peers: [i32; 2],
}

impl Part {
    pub fn of(call: &Invocation<'_>) -> Self {
        let movement = call.entry.traits.movement;
        let Some(handle) = call.handle_of(Kind::Comm).filter(|_| movement != Movement::None) else {
            return Self::default();
        };
        let [rank, size] = [function!("PMPI_Comm_rank"), function!("PMPI_Comm_size")].map(|it| it.ask(handle));
        let is_inter = function!("PMPI_Comm_test_inter").ask(handle) != 0;
        let peers = match movement.is_among_neighbours() {
            true => topology::neighbours(call.library, handle).map_or([0; 2], |both| both.map(|it| it.len() as i32)),
            false => [if is_inter { function!("PMPI_Comm_remote_size").ask(handle) } else { size }; 2],
        };
        Self { rank, size, is_inter, peers }
    }
}

pub fn extent_of(datatype: usize) -> i64 {
    let (mut lower, mut extent) = (0i64, 0i64);
    function!("PMPI_Type_get_extent").call(&[datatype, &raw mut lower as usize, &raw mut extent as usize]);
    extent
}

impl Block {
    fn new(library: &Library, address: usize, (count, datatype): (u64, usize)) -> Option<Self> {
        let item_size = Some(library.bytes((count as i64).min(1), datatype)).filter(|&size| size > 0)?;
        Some(Self { address, count, datatype, item_size, is_copy: false })
    }

    /// For a call that ends later, by when the program may have freed the datatype.
    pub fn lasting(mut self) -> Self {
        if !super::signature::is_predefined(self.datatype) {
            self.datatype = Library::get().handle(function!("PMPI_Type_dup").make(&[self.datatype]));
            self.is_copy = true;
        }
        self
    }

    pub fn bytes(&self) -> u64 {
        self.count.saturating_mul(self.item_size)
    }

    /// The address and the number of items of each piece, as far as the first `limit` bytes reach.
    pub fn pieces(&self, limit: u64) -> impl Iterator<Item = (usize, u64)> {
        let (count, each) = (self.count.min(limit.div_ceil(self.item_size)), (PIECE_BYTES / self.item_size).max(1));
        let extent = if count > each { extent_of(self.datatype) } else { 0 };
        let piece =
            move |first: u64| (self.address.wrapping_add((first as i64 * extent) as usize), each.min(count - first));
        (0..count).step_by(each as usize).map(piece)
    }

    pub fn pack(&self, (address, items): (usize, u64), packed: &mut [u8]) {
        packing::pack([address, items as usize, self.datatype], packed);
    }

    pub fn unpack(&self, (address, items): (usize, u64), packed: &[u8]) {
        packing::unpack([address, items as usize, self.datatype], packed);
    }

    /// One of so many equal parts. It must not outlast the whole.
    pub fn partition(&self, number: i32, partitions: u64) -> Option<Self> {
        let count = self.count.checked_div(partitions).filter(|_| (0..partitions as i64).contains(&number.into()))?;
        let offset = (count as i64 * i64::from(number)).wrapping_mul(extent_of(self.datatype));
        Some(Self { address: self.address.wrapping_add(offset as usize), count, is_copy: false, ..*self })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.is_copy {
            function!("PMPI_Type_free").call(&[&raw mut self.datatype as usize]);
        }
    }
}

impl Invocation<'_> {
    fn whole(&self, index: usize, peer: i32) -> Vec<Block> {
        Vec::from_iter(Block::new(self.library, self.arguments[index], self.block(index, peer)))
    }

    /// The blocks of the buffer at `index` that are for these peers.
    fn for_peers(&self, index: usize, peers: core::ops::Range<i32>) -> Vec<Block> {
        let (counts, datatypes) = self.amount_of(index);
        let has_own_types = self.entry.call.parameters[datatypes].length != Length::One;
        let displacements = Some(datatypes - 1).filter(|&at| Some(at) != counts);
        let mut next = 0i64;
        let block = |peer: i32| {
            let (count, datatype) = self.block(index, peer);
            let place = displacements.map_or(next, |at| self.element(at, peer));
            next = next.wrapping_add(count as i64);
            let mut block = Block::new(self.library, 0, (count, datatype)).filter(|_| peer >= peers.start)?;
            let offset = place.wrapping_mul(if has_own_types { 1 } else { extent_of(datatype) });
            block.address = self.arguments[index].wrapping_add(offset as usize);
            Some(block)
        };
        (0..peers.end).filter_map(block).collect()
    }

    /// For a call that is no collective: its buffers, but for those of one kind and those with no peer.
    fn buffers(&self, skipped: Kind, peer: Kind) -> Vec<Block> {
        let is_partitioned = matches!(self.entry.role, Role::Partitioned(_));
        let all = self.entry.call.parameters.iter().enumerate();
        let wanted = all.filter(|(at, it)| {
            it.kind.is_buffer() && it.kind != skipped && !self.has_no_peer(*at, &[peer, Kind::Target])
        });
        let block = |index| {
            let (count, datatype) = self.block(index, 0);
            let count = count.saturating_mul(if is_partitioned { self.number(1) as u64 } else { 1 });
            Block::new(self.library, self.arguments[index], (count, datatype))
        };
        wanted.filter_map(|(index, _)| block(index)).collect()
    }

    pub fn received_blocks(&self, part: Part) -> Vec<Block> {
        let (movement, index) = (self.entry.traits.movement, self.receive_side());
        match movement {
            Movement::None => self.buffers(Kind::SendBuffer, Kind::Source),
            _ if !self.sides(movement, part.rank, part.is_inter).receives => Vec::new(),
            Movement::Gather
            | Movement::AllGather
            | Movement::AllToAll
            | Movement::NeighbourGather
            | Movement::NeighbourToAll => self.for_peers(index, 0..part.peers[0]),
            _ => self.whole(index, part.rank),
        }
    }

    pub fn sent_blocks(&self, part: Part) -> Vec<Block> {
        let movement = self.entry.traits.movement;
        let sides = self.sides(movement, part.rank, part.is_inter);
        let index = if sides.sends { 0 } else { self.receive_side() };
        match movement {
            // With MPI_NO_OP the origin's buffer may be anything.
            Movement::None
                if self.entry.call.first(Kind::Op).is_some()
                    && self.entry.call.first(Kind::ReceiveBuffer).is_some() =>
            {
                Vec::new()
            }
            Movement::None => self.buffers(Kind::ReceiveBuffer, Kind::Destination),
            _ if !sides.sends && !sides.is_in_place => Vec::new(),
            Movement::Gather | Movement::AllGather if !sides.sends => self.for_peers(index, part.rank..part.rank + 1),
            Movement::Scatter | Movement::AllToAll | Movement::NeighbourToAll => {
                self.for_peers(index, 0..part.peers[1])
            }
            Movement::ReduceScatter => self.for_peers(index, 0..part.size),
            _ => self.whole(index, 0),
        }
    }
}
