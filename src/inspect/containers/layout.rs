//! What differs between the standard libraries, and the ways of walking a container that they share.

use std::collections::HashSet;
use std::sync::Arc;

use crate::debuginfo::Type;
use crate::inspect::arrays::{Array, Extent};
use crate::inspect::number::Number;
use crate::inspect::object::{Blocks, Bytes, Object, Place};
use crate::inspect::{Result, fail};
use crate::target::Address;

/// The most nodes that are followed in one list, set or map, and the most blocks in a deque.
pub(super) const MAX_NODES: u64 = 1 << 20;
/// A red-black tree that fills the address space is lower than this.
const MAX_HEIGHT: usize = 128;

/// Each method takes an object of the class that it is about.
pub(super) trait Layout {
    fn string<'a>(&self, string: &Object<'a>) -> Result<Array<'a>>;
    /// A `vector<bool>`.
    fn bits<'a>(&self, vector: &Object<'a>) -> Result<Array<'a>>;
    /// The pointer of a `string_view`, `valarray`, `initializer_list` or `span`, and its count if it keeps one.
    fn counted<'a>(&self, sequence: &Object<'a>) -> Result<(Object<'a>, Result<u64>)>;
    fn deque<'a>(&self, deque: &Object<'a>) -> Result<Array<'a>>;
    /// Up to `limit` nodes of a `list` or a `forward_list`.
    fn list(&self, list: &Object<'_>, limit: u64) -> Result<Nodes>;
    /// Up to `limit` nodes of a tree or a hash table.
    fn associated(&self, container: &Object<'_>, limit: u64) -> Result<Nodes>;
    /// The pair of a map.
    fn entry_type(&self, map: &Object<'_>) -> Result<Arc<Type>>;
    /// The plain pointer of a smart one.
    fn held_pointer<'a>(&self, smart: &Object<'a>) -> Result<Object<'a>>;
    fn is_expired(&self, weak: &Object<'_>) -> Result<bool>;
    fn alternative<'a>(&self, variant: &Object<'a>, index: u64) -> Result<Object<'a>>;
}

/// The first nodes of a linked container.
pub(super) struct Nodes {
    /// Of the whole container.
    pub size: u64,
    pub starts: Vec<Address>,
    /// The bytes of a node's own fields, which come before its value.
    pub links: u64,
}

pub(super) fn unconstructed<T>() -> Result<T> {
    fail("its contents make no sense; it may not be constructed yet")
}

pub(super) fn check_followed(nodes: u64) -> Result<()> {
    if nodes > MAX_NODES {
        fail(format!("hpd follows at most {MAX_NODES} elements of such a container; or it is not constructed yet"))
    } else {
        Ok(())
    }
}

pub(super) fn value_offset(links: u64, value: &Type) -> i64 {
    links.next_multiple_of(value.alignment()) as i64
}

impl Nodes {
    pub fn values<'a>(self, container: &Object<'a>, ty: Arc<Type>) -> Result<Array<'a>> {
        let (offset, count) = (value_offset(self.links, &ty), self.starts.len() as u64);
        container.in_blocks(ty, self.starts.into_iter().map(|node| node.plus(offset)).collect(), 1, 0..count)
    }
}

impl<'a> Object<'a> {
    /// `vector` for `std::vector<int, ...>`.
    pub(in crate::inspect) fn standard_name(&self) -> Option<&str> {
        self.ty.record().filter(|record| record.name.starts_with("std::"))?;
        self.ty.template()?.standard_name()
    }

    pub(in crate::inspect) fn template_type(&self, index: usize) -> Result<Arc<Type>> {
        let argument = self.ty.record().and_then(|record| record.template_types.get(index));
        Ok(argument
            .ok_or_else(|| format!("the debug information lacks the element type of {}", self.ty.name))?
            .resolve()?)
    }

    /// `count` elements from this pointer on.
    pub(super) fn contiguous(&self, count: u64) -> Result<Array<'a>> {
        let first = self.referent()?;
        let extent = Extent::new(0, Some(count), first.size()? as i64);
        first.spread(vec![extent], false).map_or_else(unconstructed, Ok)
    }

    /// The elements at `positions` in blocks that have room for `per_block` each.
    pub(super) fn in_blocks(
        &self,
        ty: Arc<Type>,
        starts: Vec<Address>,
        per_block: u64,
        positions: std::ops::Range<u64>,
    ) -> Result<Array<'a>> {
        let size = self.at(ty.clone(), Address(0)).size()?.clamp(1, u32::MAX.into());
        let place = Place::Scattered(Blocks { starts, size: size * per_block }.into(), (positions.start * size) as i64);
        Ok(Array::of(self.home.object(ty, place), Extent::new(0, Some(positions.end - positions.start), size as i64)))
    }

    /// The `count` elements of a deque that start `skipped` after those of the block that `slot` points to.
    pub(super) fn deque_elements(&self, slot: Address, per_block: u64, skipped: u64, count: u64) -> Result<Array<'a>> {
        let blocks = skipped.saturating_add(count).div_ceil(per_block);
        check_followed(blocks)?;
        let mut slots = vec![0; 8 * blocks as usize];
        self.home.target().read(slot, &mut slots).or_else(|_| unconstructed())?;
        let starts = slots.as_chunks().0.iter().map(|&word| Address(u64::from_le_bytes(word))).collect();
        let Array { first, extents, .. } =
            self.in_blocks(self.template_type(0)?, starts, per_block, skipped..skipped + count)?;
        first.spread(extents, false).map_or_else(unconstructed, Ok)
    }

    pub(super) fn unpacked_bits(&self, start: Address, count: u64) -> Result<Array<'a>> {
        check_followed(count / 8)?;
        let mut packed = vec![0; count.div_ceil(8) as usize];
        self.home.target().read(start, &mut packed).or_else(|_| unconstructed())?;
        let truths: Vec<u8> = (0..count as usize).map(|bit| packed[bit / 8] >> (bit % 8) & 1).collect();
        let first = self.home.object(Number::Logical(false).ty(), Place::Bytes(Bytes::known(truths)));
        Ok(Array::of(first, Extent::new(0, Some(count), 1)))
    }

    pub(super) fn link(&self, at: Address) -> Result<Address> {
        self.home.target().read_word(at).map(Address).or_else(|_| unconstructed())
    }

    /// Follows the link that is `next` bytes into each node, from `head` to `end`, which must be `size` nodes away.
    pub(super) fn chain(
        &self,
        (head, end): (Address, Address),
        next: i64,
        size: Option<u64>,
        limit: u64,
    ) -> Result<Vec<Address>> {
        let (mut nodes, mut seen, mut node) = (Vec::new(), HashSet::new(), self.link(head.plus(next))?);
        while node != end && (nodes.len() as u64) < limit {
            if !seen.insert(node) {
                return fail("its links go round in a circle");
            }
            nodes.push(node);
            node = self.link(node.plus(next))?;
        }
        if limit == MAX_NODES && node != end {
            check_followed(u64::MAX)?;
        }
        if size.is_none_or(|size| nodes.len() as u64 == size.min(limit)) { Ok(nodes) } else { unconstructed() }
    }

    /// A `forward_list` keeps no size, and each of its nodes has only the link to the next before its value.
    pub(super) fn forward_nodes(&self, head: Address, limit: u64) -> Result<Nodes> {
        let starts = self.chain((head, Address(0)), 0, None, limit)?;
        Ok(Nodes { size: starts.len() as u64, starts, links: 8 })
    }

    /// The first `limit` of a tree's `size` nodes. Each has its left link `left` bytes in, and then its right one.
    pub(super) fn tree(&self, root: Address, left: i64, size: u64, limit: u64) -> Result<Vec<Address>> {
        let (mut nodes, mut above, mut seen, mut next) = (Vec::new(), Vec::new(), HashSet::new(), root);
        while (nodes.len() as u64) < limit {
            while next.0 != 0 {
                if !seen.insert(next) || above.len() > MAX_HEIGHT {
                    return unconstructed();
                }
                above.push(next);
                next = self.link(next.plus(left))?;
            }
            let Some(node) = above.pop() else { break };
            nodes.push(node);
            next = self.link(node.plus(left + 8))?;
        }
        if nodes.len() as u64 == size.min(limit) { Ok(nodes) } else { unconstructed() }
    }
}
