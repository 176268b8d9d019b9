//! The private fields of GNU's libstdc++.

use std::sync::Arc;

use super::layout::{Layout, Nodes, unconstructed};
use crate::debuginfo::{Kind, Type};
use crate::inspect::Result;
use crate::inspect::arrays::Array;
use crate::inspect::object::Object;
use crate::target::Address;

/// The bytes of a node's own fields, before its value.
pub(super) const LIST_LINKS: u64 = 16;
pub(super) const SINGLE_LINK: u64 = 8;
pub(super) const TREE_LINKS: u64 = 32;
/// Offsets in a tree's node, which starts with its colour.
pub(super) const TREE_PARENT: i64 = 8;
const TREE_LEFT: i64 = 16;
const DEQUE_BLOCK_BYTES: u64 = 512;

pub(super) struct Libstdcxx;

/// Tells a `unique_ptr`'s pointer from its deleter.
fn points_to_data(ty: &Type) -> bool {
    let Kind::Pointer(target) = &ty.kind else { return false };
    !target.resolve().is_ok_and(|target| matches!(target.kind, Kind::Function(_)))
}

impl Layout for Libstdcxx {
    fn string<'a>(&self, string: &Object<'a>) -> Result<Array<'a>> {
        let (data, length) = (string.nested("_M_p")?, string.nested("_M_string_length")?.count()?);
        let inside = string.nested("_M_local_buf")?;
        let capacity = if inside.address_if_any() == Some(data.pointer()?.0) {
            inside.size()?
        } else {
            string.nested("_M_allocated_capacity")?.count().unwrap_or(length)
        };
        if length > capacity && inside.address_if_any().is_some() { unconstructed() } else { data.contiguous(length) }
    }

    fn bits<'a>(&self, vector: &Object<'a>) -> Result<Array<'a>> {
        let (start, finish) = (vector.nested("_M_start")?.nested("_M_p")?.pointer()?, vector.nested("_M_finish")?);
        let whole = finish.nested("_M_p")?.pointer()?.0.wrapping_sub(start.0);
        vector.unpacked_bits(start, whole.saturating_mul(8).saturating_add(finish.nested("_M_offset")?.count()?))
    }

    fn counted<'a>(&self, sequence: &Object<'a>) -> Result<(Object<'a>, Result<u64>)> {
        let count = sequence.nested_any(&["_M_len", "_M_size", "_M_extent_value"]).and_then(|count| count.count());
        Ok((sequence.nested_any(&["_M_str", "_M_data", "_M_array", "_M_ptr"])?, count))
    }

    fn deque<'a>(&self, deque: &Object<'a>) -> Result<Array<'a>> {
        let size = deque.template_type(0)?.size.unwrap_or(1).max(1);
        let per_block = (DEQUE_BLOCK_BYTES / size).max(1);
        // The slot that points to an end's block, and its position in that block.
        let end = |name| {
            let part = |part| Ok::<_, crate::inspect::InspectError>(deque.nested(name)?.nested(part)?.pointer()?.0);
            let (first, position) = (part("_M_first")?, part("_M_cur")?.wrapping_sub(part("_M_first")?) / size);
            let is_sound = part("_M_last")?.wrapping_sub(first) == per_block * size && position < per_block;
            if is_sound { Ok((part("_M_node")?, position)) } else { unconstructed() }
        };
        let ((slot, skipped), (last_slot, used)) = (end("_M_start")?, end("_M_finish")?);
        let count =
            || (last_slot.checked_sub(slot)? / 8).checked_mul(per_block)?.checked_add(used)?.checked_sub(skipped);
        deque.deque_elements(Address(slot), per_block, skipped, count().map_or_else(unconstructed, Ok)?)
    }

    fn list(&self, list: &Object<'_>, limit: u64) -> Result<Nodes> {
        if list.standard_name() == Some("forward_list") {
            return list.forward_nodes(list.nested("_M_head")?.address()?, limit);
        }
        let (head, size) = (list.nested("_M_node")?.address()?, list.nested("_M_size")?.count()?);
        Ok(Nodes { size, starts: list.chain((head, head), 0, Some(size), limit)?, links: LIST_LINKS })
    }

    fn associated(&self, container: &Object<'_>, limit: u64) -> Result<Nodes> {
        if let Some(table) = container.member("_M_h", false)? {
            let (size, head) =
                (table.nested("_M_element_count")?.count()?, table.nested("_M_before_begin")?.address()?);
            return Ok(Nodes {
                size,
                starts: table.chain((head, Address(0)), 0, Some(size), limit)?,
                links: SINGLE_LINK,
            });
        }
        let (size, root) = (container.nested("_M_node_count")?.count()?, container.nested("_M_parent")?.pointer()?);
        Ok(Nodes { size, starts: container.tree(root, TREE_LEFT, size, limit)?, links: TREE_LINKS })
    }

    fn entry_type(&self, map: &Object<'_>) -> Result<Arc<Type>> {
        map.nested_any(&["_M_h", "_M_t"])?.template_type(1)
    }

    fn held_pointer<'a>(&self, smart: &Object<'a>) -> Result<Object<'a>> {
        match smart.standard_name() {
            Some("unique_ptr") => smart.nested_where("_M_head_impl", points_to_data),
            _ => smart.nested("_M_ptr"),
        }
    }

    fn is_expired(&self, weak: &Object<'_>) -> Result<bool> {
        let counts = weak.nested("_M_pi")?;
        Ok(counts.pointer()?.0 == 0 || counts.referent()?.nested("_M_use_count")?.count()? == 0)
    }

    fn alternative<'a>(&self, variant: &Object<'a>, index: u64) -> Result<Object<'a>> {
        let union = (0..index).try_fold(variant.nested("_M_u")?, |union, _| union.nested("_M_rest"))?;
        let storage = union.nested("_M_first")?.nested("_M_storage")?;
        // A type with a destructor lies in a buffer of bytes.
        match storage.ty.template() {
            Some(buffer) if buffer.name == "__gnu_cxx::__aligned_membuf" => {
                Ok(Object { ty: storage.template_type(0)?, ..storage })
            }
            _ => Ok(storage),
        }
    }
}
