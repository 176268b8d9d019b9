//! The private fields of LLVM's libc++, in its stable ABI. Release 20 renamed those that were in compressed pairs.

use std::sync::Arc;

use super::layout::{Layout, Nodes, unconstructed};
use crate::debuginfo::Type;
use crate::inspect::arrays::{Array, Extent};
use crate::inspect::object::Object;
use crate::inspect::{Result, fail};
use crate::target::Address;

/// The bytes of a node's own fields, before its value. A small value fills the padding after a tree node's colour.
pub(super) const LIST_LINKS: u64 = 16;
pub(super) const FORWARD_LINK: u64 = 8;
pub(super) const HASH_LINKS: u64 = 16;
pub(super) const TREE_LINKS: u64 = 25;
/// Offsets in nodes. A tree's starts with its left and right links, and a list's with the link back.
pub(super) const TREE_PARENT: i64 = 16;
const LIST_NEXT: i64 = 8;
const DEQUE_BLOCK_BYTES: u64 = 4096;
const LEAST_IN_DEQUE_BLOCK: u64 = 16;
/// After the virtual table of a control block: the number of owners, less one.
const OWNERS: i64 = 8;

pub(super) struct Libcxx;

/// The first of these members that is there, or the first half of it if it is a compressed pair.
fn field<'a>(object: &Object<'a>, names: &[&str]) -> Result<Object<'a>> {
    let own = names.iter().find_map(|name| object.member(name, false).ok().flatten());
    let found = own.map_or_else(|| object.nested_any(names), Ok)?;
    if found.standard_name() == Some("__compressed_pair") { found.nested("__value_") } else { Ok(found) }
}

impl Layout for Libcxx {
    /// A long one is three words: its capacity with the lowest bit set, its length and its pointer. A short one has
    /// twice its length in the first byte, and its characters from the second character on.
    fn string<'a>(&self, string: &Object<'a>) -> Result<Array<'a>> {
        let character = string.template_type(0)?;
        let (size, mut first) = (character.size.unwrap_or(1).max(1), [0]);
        let word = |offset| Object {
            ty: Type::pointer_to(character.clone()),
            place: string.place.plus(offset),
            ..string.clone()
        };
        string.read(&mut first)?;
        if first[0] & 1 == 1 {
            let length = word(8).pointer()?.0;
            return if length < word(0).pointer()?.0 { word(16).contiguous(length) } else { unconstructed() };
        }
        let (length, start) = (u64::from(first[0] >> 1), string.place.plus(size as i64));
        if (length + 2) * size > 24 {
            return unconstructed();
        }
        Ok(Array::of(string.home.object(character, start), Extent::new(0, Some(length), size as i64)))
    }

    fn bits<'a>(&self, vector: &Object<'a>) -> Result<Array<'a>> {
        vector.unpacked_bits(vector.nested("__begin_")?.pointer()?, vector.nested("__size_")?.count()?)
    }

    fn counted<'a>(&self, sequence: &Object<'a>) -> Result<(Object<'a>, Result<u64>)> {
        let first = sequence.nested_any(&["__data_", "__data", "__begin_"])?;
        let count = match sequence.nested("__end_") {
            Ok(end) => Ok(end.pointer()?.0.wrapping_sub(first.pointer()?.0) / first.referent()?.size()?.max(1)),
            Err(_) => sequence.nested_any(&["__size_", "__size"]).and_then(|count| count.count()),
        };
        Ok((first, count))
    }

    fn deque<'a>(&self, deque: &Object<'a>) -> Result<Array<'a>> {
        let size = deque.template_type(0)?.size.unwrap_or(1).max(1);
        let (per_block, map) = ((DEQUE_BLOCK_BYTES / size).max(LEAST_IN_DEQUE_BLOCK), deque.nested("__map_")?);
        let (start, count) = (deque.nested("__start_")?.count()?, field(deque, &["__size_"])?.count()?);
        let (slots, end) = (map.nested("__begin_")?.pointer()?, map.nested("__end_")?.pointer()?);
        if start.saturating_add(count).div_ceil(per_block) > end.0.saturating_sub(slots.0) / 8 {
            return unconstructed();
        }
        deque.deque_elements(slots.plus((start / per_block * 8) as i64), per_block, start % per_block, count)
    }

    fn list(&self, list: &Object<'_>, limit: u64) -> Result<Nodes> {
        if list.standard_name() == Some("forward_list") {
            return list.forward_nodes(list.nested("__before_begin_")?.address()?, limit);
        }
        let (head, size) = (list.nested("__end_")?.address()?, field(list, &["__size_alloc_", "__size_"])?.count()?);
        Ok(Nodes { size, starts: list.chain((head, head), LIST_NEXT, Some(size), limit)?, links: LIST_LINKS })
    }

    fn associated(&self, container: &Object<'_>, limit: u64) -> Result<Nodes> {
        if let Some(table) = container.own_member("__table_")? {
            let (size, head) =
                (field(&table, &["__p2_", "__size_"])?.count()?, table.nested_any(&["__p1_", "__first_node_"])?);
            let starts = table.chain((head.address()?, Address(0)), 0, Some(size), limit)?;
            return Ok(Nodes { size, starts, links: HASH_LINKS });
        }
        let size = field(&container.nested("__tree_")?, &["__pair3_", "__size_"])?.count()?;
        let root = container.nested_any(&["__pair1_", "__end_node_"])?.pointer()?;
        Ok(Nodes { size, starts: container.tree(root, 0, size, limit)?, links: TREE_LINKS })
    }

    /// The nodes' own type for it is often only declared.
    fn entry_type(&self, map: &Object<'_>) -> Result<Arc<Type>> {
        let (key, value) = (map.template_type(0)?, map.template_type(1)?);
        let offset = key.size.and_then(|size| size.checked_next_multiple_of(value.alignment()));
        let alignment = key.alignment().max(value.alignment());
        let size = || offset?.checked_add(value.size?)?.checked_next_multiple_of(alignment);
        let Some((offset, size)) = offset.zip(size()) else {
            return fail(format!("the debug information does not describe the entries of {}", map.ty.name));
        };
        let name = format!("std::pair<const {}, {}>", key.name, value.name);
        Ok(Type::structure_of(&name, size, vec![("first", key, 0), ("second", value, offset)]))
    }

    fn held_pointer<'a>(&self, smart: &Object<'a>) -> Result<Object<'a>> {
        field(smart, &["__ptr_"])
    }

    fn is_expired(&self, weak: &Object<'_>) -> Result<bool> {
        let control = weak.nested("__cntrl_")?.pointer()?;
        Ok(control.0 == 0 || (weak.link(control.plus(OWNERS))?.0 as i64) < 0)
    }

    fn alternative<'a>(&self, variant: &Object<'a>, index: u64) -> Result<Object<'a>> {
        let union = (0..index).try_fold(variant.nested("__data")?, |union, _| union.nested("__tail"))?;
        union.nested("__head")?.nested("__value")
    }
}
