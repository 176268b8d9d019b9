//! What libstdc++'s containers and wrappers hold, found from their private fields.

use std::collections::HashSet;
use std::sync::Arc;

use super::arrays::{Array, Extent};
use super::number::Number;
use super::object::{Bytes, Object, Place};
use super::{Result, fail};
use crate::debuginfo::{Encoding, Kind, Type};
use crate::target::Address;

/// The most nodes that are followed in one list, set or map.
const MAX_NODES: u64 = 1 << 20;
const UNCONSTRUCTED: &str = "its contents make no sense; it may not be constructed yet";

/// The nodes' own fields, before the value.
const LIST_LINKS: u64 = 16;
const HASH_LINK: u64 = 8;
const TREE_LINKS: u64 = 32;
const TREE_LEFT: i64 = 16;
const TREE_RIGHT: i64 = 24;

/// What a wrapper stands for.
pub(super) enum Wrapped<'a> {
    /// A smart pointer's plain pointer.
    Pointer(Object<'a>),
    /// The value in an `optional`, `complex`, `atomic` or `reference_wrapper`.
    Value(Object<'a>),
    Nothing,
}

fn alignment(ty: &Type, depth: u32) -> u64 {
    let of = |part: &crate::debuginfo::TypeRef| part.resolve().map_or(1, |part| alignment(&part, depth + 1));
    match &ty.kind {
        _ if depth > 4 => 1,
        Kind::Record(record) => record.fields.iter().take(32).map(|field| of(&field.ty)).max().unwrap_or(1),
        Kind::Array(array) => of(&array.element),
        Kind::Scalar(Encoding::Complex(format)) => format.size(),
        _ => ty.size.unwrap_or(1).clamp(1, 16),
    }
}

/// Tells a `unique_ptr`'s pointer from its deleter.
fn points_to_data(ty: &Type) -> bool {
    let Kind::Pointer(target) = &ty.kind else { return false };
    !target.resolve().is_ok_and(|target| matches!(target.kind, Kind::Function(_)))
}

impl<'a> Object<'a> {
    /// `vector` for `std::vector<int, ...>`.
    pub fn standard_name(&self) -> Option<&str> {
        let name = self.ty.record()?.name.strip_prefix("std::")?;
        let (template, rest) = name.strip_prefix("__cxx11::").unwrap_or(name).split_once('<')?;
        // A nested class, such as a vector's iterator, is not the container.
        rest.ends_with('>').then_some(template)
    }

    pub fn is_string(&self) -> bool {
        matches!(self.standard_name(), Some("basic_string" | "basic_string_view"))
    }

    fn template_type(&self, index: usize) -> Result<Arc<Type>> {
        let argument = self.ty.record().and_then(|record| record.template_types.get(index));
        Ok(argument
            .ok_or_else(|| format!("the debug information lacks the element type of {}", self.ty.name))?
            .resolve()?)
    }

    /// The type that indexing or `*` gives, found without reading the object.
    pub(super) fn contained_type(&self) -> Result<Arc<Type>> {
        let pointed = |pointer: &str| Ok(self.nested(pointer)?.referent()?.ty);
        match self.standard_name() {
            None => fail(format!("a value of type {} is not a pointer or an array", self.ty.name)),
            Some("map" | "multimap" | "unordered_map" | "unordered_multimap") => self.template_type(1),
            Some("unique_ptr") => Ok(self.nested_where("_M_head_impl", points_to_data)?.referent()?.ty),
            Some("shared_ptr" | "weak_ptr") => pointed("_M_ptr"),
            Some("basic_string") => pointed("_M_p"),
            Some("vector") => self.template_type(0).or_else(|_| pointed("_M_start")),
            Some(_) => self.template_type(0),
        }
    }

    pub(super) fn sequence(&self) -> Result<Option<Array<'a>>> {
        let counted = |pointer: &str, length: &str| self.nested(pointer)?.contiguous(self.nested(length)?.count()?);
        Ok(Some(match self.standard_name().unwrap_or_default() {
            "vector"
                if matches!(self.template_type(0).map(|ty| ty.kind.clone()), Ok(Kind::Scalar(Encoding::Logical))) =>
            {
                self.bits()?
            }
            "vector" => self.vector()?,
            "array" => return self.nested("_M_elems")?.array(),
            "basic_string" => self.string()?,
            "basic_string_view" => counted("_M_str", "_M_len")?,
            "valarray" => counted("_M_data", "_M_size")?,
            "initializer_list" => counted("_M_array", "_M_len")?,
            "span" if self.nested("_M_extent_value").is_ok() => counted("_M_ptr", "_M_extent_value")?,
            "deque" => self.deque()?,
            "list" => {
                let head = self.nested("_M_node")?;
                let nodes =
                    self.chain(head.address()?, head.address()?, head.nested("_M_size")?.count()?, MAX_NODES)?;
                self.scattered(self.template_type(0)?, self.values_in(nodes, self.template_type(0)?, LIST_LINKS))
            }
            "set" | "multiset" | "unordered_set" | "unordered_multiset" => {
                let (size, elements) = self.associated(MAX_NODES)?;
                self.check_followed(size)?;
                self.scattered(self.template_type(0)?, elements)
            }
            _ => return Ok(None),
        }))
    }

    /// The size of a map, and up to `limit` of its pairs.
    pub fn entries(&self, limit: u64) -> Result<Option<(u64, Vec<Self>)>> {
        let is_map = matches!(self.standard_name(), Some("map" | "multimap" | "unordered_map" | "unordered_multimap"));
        is_map.then(|| self.associated(limit.min(MAX_NODES))).transpose()
    }

    pub fn wrapped(&self) -> Result<Option<Wrapped<'a>>> {
        Ok(Some(match self.standard_name().unwrap_or_default() {
            "unique_ptr" => Wrapped::Pointer(self.nested_where("_M_head_impl", points_to_data)?),
            "weak_ptr" if self.is_expired()? => Wrapped::Nothing,
            "shared_ptr" | "weak_ptr" => Wrapped::Pointer(self.nested("_M_ptr")?),
            "optional" if !self.nested("_M_engaged")?.number()?.is_true() => Wrapped::Nothing,
            "optional" => Wrapped::Value(self.nested("_M_value")?),
            "reference_wrapper" => Wrapped::Value(self.nested("_M_data")?.referent()?),
            "complex" | "atomic" => {
                match ["_M_value", "_M_i", "_M_fp", "_M_p"].iter().find_map(|name| self.nested(name).ok()) {
                    Some(value) => Wrapped::Value(value),
                    None => return Ok(None),
                }
            }
            _ => return Ok(None),
        }))
    }

    fn is_expired(&self) -> Result<bool> {
        let counts = self.nested("_M_pi")?;
        Ok(counts.pointer()?.0 == 0 || counts.referent()?.nested("_M_use_count")?.count()? == 0)
    }

    /// `count` elements from this pointer on. Checks both ends, so that rubbish is caught before it is shown.
    fn contiguous(&self, count: u64) -> Result<Array<'a>> {
        let first = self.referent()?;
        let size = first.size()?;
        let last = count.checked_mul(size).and_then(|bytes| i64::try_from(bytes).ok()).map(|bytes| bytes - 1);
        let is_readable = |offset| first.place.plus(offset).read(self.home.target(), &mut [0]).is_ok();
        if count > 0 && !last.is_some_and(|last| is_readable(0) && is_readable(last)) {
            return fail(UNCONSTRUCTED);
        }
        Ok(Array::of(first, Extent::new(0, Some(count), size as i64)))
    }

    fn vector(&self) -> Result<Array<'a>> {
        let start = self.nested("_M_start")?;
        let (from, to, size) =
            (start.pointer()?, self.nested("_M_finish")?.pointer()?, start.referent()?.size()?.max(1));
        let limit = self.nested("_M_end_of_storage")?.pointer();
        let is_wild = from.0 != 0 && self.home.target().read(from, &mut [0]).is_err();
        if is_wild || from > to || limit.is_ok_and(|limit| to > limit) || (to.0 - from.0) % size != 0 {
            return fail(UNCONSTRUCTED);
        }
        start.contiguous((to.0 - from.0) / size)
    }

    fn string(&self) -> Result<Array<'a>> {
        let (data, length) = (self.nested("_M_p")?, self.nested("_M_string_length")?.count()?);
        let inside = self.nested("_M_local_buf")?;
        let capacity = if inside.address_if_any() == Some(data.pointer()?.0) {
            inside.size()?
        } else {
            self.nested("_M_allocated_capacity")?.count().unwrap_or(length)
        };
        if length > capacity && inside.address_if_any().is_some() {
            fail(UNCONSTRUCTED)
        } else {
            data.contiguous(length)
        }
    }

    fn bits(&self) -> Result<Array<'a>> {
        let (start, finish) = (self.nested("_M_start")?.nested("_M_p")?.pointer()?, self.nested("_M_finish")?);
        let whole = finish.nested("_M_p")?.pointer()?.0.wrapping_sub(start.0);
        let count = whole.saturating_mul(8).saturating_add(finish.nested("_M_offset")?.count()?);
        self.check_followed(count / 8)?;
        let mut packed = vec![0; count.div_ceil(8) as usize];
        self.home.target().read(start, &mut packed).or_else(|_| fail(UNCONSTRUCTED))?;
        let truths: Vec<u8> = (0..count as usize).map(|bit| packed[bit / 8] >> (bit % 8) & 1).collect();
        Ok(Array::of(
            self.home.object(Number::Logical(false).ty(), Place::Bytes(Bytes::known(&truths))),
            Extent::new(0, Some(count), 1),
        ))
    }

    fn deque(&self) -> Result<Array<'a>> {
        let (start, finish, ty) = (self.nested("_M_start")?, self.nested("_M_finish")?, self.template_type(0)?);
        let (end, size) = (finish.nested("_M_cur")?.pointer()?, ty.size.unwrap_or(1).max(1) as i64);
        let (mut at, mut block_end, mut slot) = (
            start.nested("_M_cur")?.pointer()?,
            start.nested("_M_last")?.pointer()?,
            start.nested("_M_node")?.pointer()?,
        );
        let block_bytes = block_end.0.wrapping_sub(start.nested("_M_first")?.pointer()?.0) as i64;
        if block_bytes != (512 / size).max(1) * size {
            return fail(UNCONSTRUCTED);
        }
        let mut elements = Vec::new();
        while at != end {
            self.check_followed(elements.len() as u64)?;
            elements.push(self.at(ty.clone(), at));
            at = at.plus(size);
            if at == block_end {
                slot = slot.plus(8);
                at = self.link(slot)?;
                block_end = at.plus(block_bytes);
            }
        }
        Ok(self.scattered(ty, elements))
    }

    /// The size of a tree or hash table, and up to `limit` of its values.
    fn associated(&self, limit: u64) -> Result<(u64, Vec<Self>)> {
        if let Some(table) = self.member("_M_h", false)? {
            let size = table.nested("_M_element_count")?.count()?;
            let nodes = self.chain(table.nested("_M_before_begin")?.address()?, Address(0), size, limit)?;
            return Ok((size, self.values_in(nodes, table.template_type(1)?, HASH_LINK)));
        }
        let tree = self.nested("_M_t")?;
        let size = tree.nested("_M_node_count")?.count()?;
        let (mut nodes, mut above, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        let mut next = tree.nested("_M_parent")?.pointer()?;
        while (nodes.len() as u64) < limit {
            while next.0 != 0 {
                if !seen.insert(next) || above.len() > 128 {
                    return fail(UNCONSTRUCTED);
                }
                above.push(next);
                next = self.link(next.plus(TREE_LEFT))?;
            }
            let Some(node) = above.pop() else { break };
            nodes.push(node);
            next = self.link(node.plus(TREE_RIGHT))?;
        }
        if nodes.len() as u64 != size.min(limit) {
            fail(UNCONSTRUCTED)
        } else {
            Ok((size, self.values_in(nodes, tree.template_type(1)?, TREE_LINKS)))
        }
    }

    /// Follows the links that start each node, from `head` to `end`, which must be `size` nodes away.
    fn chain(&self, head: Address, end: Address, size: u64, limit: u64) -> Result<Vec<Address>> {
        let (mut nodes, mut seen, mut next) = (Vec::new(), HashSet::new(), self.link(head)?);
        while next != end && (nodes.len() as u64) < limit {
            if !seen.insert(next) {
                return fail("its links go round in a circle");
            }
            nodes.push(next);
            next = self.link(next)?;
        }
        if limit == MAX_NODES && next != end {
            self.check_followed(u64::MAX)?;
        }
        if nodes.len() as u64 == size.min(limit) { Ok(nodes) } else { fail(UNCONSTRUCTED) }
    }

    fn link(&self, at: Address) -> Result<Address> {
        self.home.target().read_word(at).map(Address).or_else(|_| fail(UNCONSTRUCTED))
    }

    fn check_followed(&self, nodes: u64) -> Result<()> {
        if nodes > MAX_NODES {
            fail(format!("hpd follows at most {MAX_NODES} elements of such a container; or it is not constructed yet"))
        } else {
            Ok(())
        }
    }

    fn values_in(&self, nodes: Vec<Address>, ty: Arc<Type>, links: u64) -> Vec<Self> {
        let offset = links.next_multiple_of(alignment(&ty, 0)) as i64;
        nodes.into_iter().map(|node| self.at(ty.clone(), node.plus(offset))).collect()
    }

    fn scattered(&self, ty: Arc<Type>, elements: Vec<Self>) -> Array<'a> {
        let extent = Extent::new(0, Some(elements.len() as u64), 1);
        Array::of(self.home.object(ty, Place::Scattered(elements.into(), 0)), extent)
    }
}
