//! Which memory a call reads and writes on this rank, and which of its arguments mean nothing here.

use alloc::rc::Rc;
use alloc::vec::Vec;
use core::ops::Range;

use super::areas::Area;
use super::basics::Operator;
use super::communicators::Communicator;
use super::datatypes::{Datatype, Part};
use super::findings::Finding;
use super::layout::gap;
use super::signature::Signature;
use super::{Checker, Visit};
use crate::calls::{Kind, Length, Role};
use crate::movement::{Movement, Sides};

/// Those of MPI_Compare_and_swap.
pub const MAX_BUFFERS: usize = 3;
/// No object lies so low, so a buffer here comes from a null pointer.
const LOWEST_ADDRESS: u64 = 1 << 16;

#[derive(Clone)]
pub struct Buffer {
    pub argument: u8,
    pub is_written: bool,
    pub address: u64,
    pub count: u64,
    pub datatype: Rc<Datatype>,
    /// The datatype's, or 0 if there is one for each peer.
    pub handle: usize,
}

/// Only those that have bytes, and a datatype that is known.
pub type Buffers = [Option<Buffer>; MAX_BUFFERS];

impl Buffer {
    #[inline]
    pub fn span(&self) -> Range<u64> {
        let Range { start, end } = self.datatype.span_of(self.count);
        self.address.wrapping_add_signed(start)..self.address.wrapping_add_signed(end)
    }

    #[inline]
    pub fn area(&self) -> Option<Area> {
        Area::of(self.address, self.count, &self.datatype)
    }

    #[inline]
    pub fn signature(&self) -> Signature {
        self.datatype.signature.times(self.count)
    }
}

impl Visit<'_> {
    pub fn sides(&self) -> Sides {
        let sides = |it: &Rc<Communicator>| self.call.sides(self.movement, it.rank, it.is_inter);
        self.communicator.as_ref().map(sides).unwrap_or_default()
    }
}

impl Checker {
    /// As bits.
    pub fn ignored_arguments(&self, visit: &Visit<'_>) -> u16 {
        let (row, bits) = (visit.call.entry.call, |range: Range<usize>| (1 << range.end) - (1u16 << range.start));
        if visit.movement == Movement::None {
            let ignores_origin = row.first(Kind::ReceiveBuffer).is_some() && self.operator(visit) == Operator::NO_OP;
            return if ignores_origin { bits(0..visit.call.receive_side()) } else { 0 };
        }
        let (sides, middle) = (visit.sides(), visit.call.receive_side());
        let end = row.first(Kind::Root).or(row.first(Kind::Comm)).unwrap_or(0);
        match (sides.sends, sides.receives) {
            (false, false) => bits(0..end),
            // The two buffers share a count and a datatype.
            _ if middle <= 1 => 0,
            (true, false) => bits(middle..end),
            (false, true) => bits(0..middle),
            (true, true) => 0,
        }
    }

    /// Of what the buffer at `index` has for one peer.
    #[inline]
    pub fn share(&mut self, visit: &Visit<'_>, index: usize, peer: i32) -> Signature {
        match visit.call.block(index, peer) {
            (0, _) => Signature::default(),
            (count, handle) => self.datatype(handle).map_or(Signature::UNKNOWN, |it| it.signature.times(count)),
        }
    }

    #[inline]
    pub fn find_buffers(&mut self, visit: &mut Visit<'_>) {
        if visit.movement != Movement::None {
            return self.find_collective_buffers(visit);
        }
        let (call, mut number) = (visit.call, 0);
        let ignores_origin = matches!(call.entry.role, Role::Transfer) && self.ignored_arguments(visit) != 0;
        for (index, parameter) in call.entry.call.parameters.iter().enumerate().filter(|it| it.1.kind.is_buffer()) {
            let is_read = parameter.kind != Kind::ReceiveBuffer
                && !ignores_origin
                && !visit.call.has_no_peer(index, &[Kind::Destination, Kind::Target]);
            let is_written =
                parameter.kind != Kind::SendBuffer && !visit.call.has_no_peer(index, &[Kind::Source, Kind::Target]);
            if is_read || is_written {
                let (count, handle) = visit.call.block(index, 0);
                let partitions =
                    if matches!(call.entry.role, Role::Partitioned(_)) { call.number(1) as u64 } else { 1 };
                visit.buffers[number] =
                    self.buffer(visit, index, is_written, (count.saturating_mul(partitions), handle));
            }
            number += 1;
        }
    }

    #[inline]
    fn buffer(
        &mut self,
        visit: &Visit<'_>,
        index: usize,
        is_written: bool,
        (count, handle): (u64, usize),
    ) -> Option<Buffer> {
        let address = Some(visit.call.arguments[index] as u64).filter(|_| count > 0)?;
        let Some(datatype) = self.datatype(handle) else {
            self.findings.note_gap(gap::DATATYPE);
            return None;
        };
        (datatype.signature.bytes > 0).then_some(Buffer {
            argument: index as u8,
            is_written,
            address,
            count,
            datatype,
            handle,
        })
    }

    fn find_collective_buffers(&mut self, visit: &mut Visit<'_>) {
        let (sides, middle, movement) = (visit.sides(), visit.call.receive_side(), visit.movement);
        let Some(communicator) = visit.communicator.clone() else { return };
        let neighbours = |side: usize| communicator.neighbours().map_or(&[][..], |both| &both[side]);
        if sides.sends {
            visit.buffers[0] = match movement {
                Movement::Scatter | Movement::AllToAll => self.blocks(visit, 0, communicator.peers, &[]),
                Movement::ReduceScatter => self.blocks(visit, 0, communicator.size, &[]),
                Movement::NeighbourToAll => self.blocks(visit, 0, neighbours(1).len() as i32, neighbours(1)),
                _ => self.buffer(visit, 0, false, visit.call.block(0, 0)),
            };
        }
        if sides.receives {
            let buffer = match movement {
                Movement::Gather | Movement::AllGather | Movement::AllToAll => {
                    self.blocks(visit, middle, communicator.peers, &[])
                }
                Movement::ReduceScatter if sides.is_in_place => self.blocks(visit, middle, communicator.size, &[]),
                _ if movement.is_among_neighbours() => {
                    self.blocks(visit, middle, neighbours(0).len() as i32, neighbours(0))
                }
                _ => self.buffer(visit, middle, true, visit.call.block(middle, communicator.rank)),
            };
            visit.buffers[1] = buffer.map(|buffer| Buffer { is_written: true, ..buffer });
        }
    }

    /// A buffer with a block for each of `count` peers. It has none for MPI_PROC_NULL among the `neighbours`.
    fn blocks(&mut self, visit: &Visit<'_>, index: usize, count: i32, neighbours: &[i32]) -> Option<Buffer> {
        let (call, (counts, datatypes)) = (visit.call, visit.call.amount_of(index));
        let is_array = |at: usize| call.entry.call.parameters[at].length != Length::One;
        if !counts.is_some_and(is_array) && neighbours.iter().all(|&rank| rank >= 0) {
            let (each, handle) = visit.call.block(index, 0);
            return self.buffer(visit, index, false, (each.saturating_mul(count as u64), handle));
        }
        let displacements = Some(datatypes - 1).filter(|&at| Some(at) != counts);
        let (mut parts, mut next) = (Vec::new(), 0i64);
        for peer in 0..count {
            let (length, handle) = visit.call.block(index, peer);
            let place = displacements.map_or(next, |at| call.element(at, peer));
            next = next.wrapping_add(length as i64);
            if length > 0 && neighbours.get(peer as usize).is_none_or(|&rank| rank >= 0) {
                let child = self.datatype(handle)?;
                parts.push(Part::block(
                    &child,
                    place.wrapping_mul(if is_array(datatypes) { 1 } else { child.extent }),
                    length,
                ));
            }
        }
        let bytes =
            parts.iter().fold(0u64, |sum, part| sum.wrapping_add(part.child.signature.times(part.length).bytes));
        let datatype = Rc::new(Datatype::derived(parts, bytes as i64, is_array(datatypes)));
        let address = call.arguments[index] as u64;
        (bytes > 0).then_some(Buffer {
            argument: index as u8,
            is_written: false,
            address,
            count: 1,
            datatype,
            handle: 0,
        })
    }

    /// Checks the call's buffers by themselves, and against each other.
    #[inline]
    pub fn check_buffers(&mut self, visit: &mut Visit<'_>) {
        if let Some(finding) = self.first_bad_buffer(visit) {
            (visit.is_valid, visit.buffers) = (false, Buffers::default());
            self.findings.report(finding);
        }
    }

    #[inline]
    fn first_bad_buffer(&mut self, visit: &Visit<'_>) -> Option<Finding> {
        let buffers = || visit.buffers.iter().flatten();
        for (number, buffer) in buffers().enumerate() {
            let index = usize::from(buffer.argument);
            if buffer.address == visit.call.library.abi.in_place as u64 {
                return Some(visit.bad(index, "MPI_IN_PLACE", "that is not allowed here, so pass a buffer"));
            } else if buffer.address == 0 && buffer.span().start < LOWEST_ADDRESS {
                return Some(visit.bad(
                    index,
                    "a null pointer",
                    format_args!("it needs room for {}", buffer.signature().describe()),
                ));
            } else if buffer.is_written
                && !buffer.datatype.is_dense
                && buffer.area().is_some_and(|it| it.overlaps_itself())
            {
                return Some(visit.bad(
                    index,
                    "entries that overlap",
                    "no byte may be received twice, so mend the displacements",
                ));
            }
            for other in buffers().take(number).filter(|other| other.is_written || buffer.is_written) {
                if let Some((own, others)) = buffer.area().zip(other.area())
                    && self.pending.overlap(&own, &others).is_some()
                {
                    let name = visit.call.entry.call.parameters[usize::from(other.argument)].name;
                    let remedy = if visit.movement == Movement::None {
                        "use two buffers"
                    } else {
                        "use two buffers, or MPI_IN_PLACE"
                    };
                    return Some(visit.bad(index, format_args!("memory that overlaps {name}"), remedy));
                }
            }
        }
        None
    }
}
