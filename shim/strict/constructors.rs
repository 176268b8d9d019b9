//! Builds the tree of each datatype from the call that makes it.

use alloc::collections::BTreeMap;
use alloc::rc::Rc;
use alloc::vec;
use alloc::vec::Vec;

use super::Checker;
use super::basics::{BASICS, PAIRS, allows};
use super::datatypes::{Datatype, MAX_STRETCHES, Part};
use super::signature::Signature;
use crate::allocator::is_over_budget;
use crate::calls::Kind;
use crate::invocation::Invocation;
use crate::library::function;

/// A type that is nested more deeply stays unknown, so that walking one needs little stack.
const MAX_DEPTH: u32 = 32;

/// By handle. A derived one is here from its making until it is freed.
pub type Datatypes = BTreeMap<usize, Rc<Datatype>>;

fn size_of_type(handle: usize) -> u64 {
    function!("PMPI_Type_size_x").make(&[handle]) as u64
}

fn extent_of(handle: usize) -> i64 {
    let mut bounds = [0i64; 2];
    function!("PMPI_Type_get_extent").call(&[handle, &raw mut bounds[0] as usize, &raw mut bounds[1] as usize]);
    bounds[1]
}

fn basic(name: &str, size: u64) -> Option<Datatype> {
    let index = BASICS.iter().position(|it| it.0 == name).filter(|_| size > 0)?;
    Some(Datatype {
        signature: Signature::of_basic(index, size),
        extent: size as i64,
        span: 0..size as i64,
        operations: BASICS[index].2,
        is_predefined: true,
        is_dense: true,
        ..Datatype::default()
    })
}

fn predefined(name: &str, handle: usize) -> Option<Datatype> {
    if matches!(name, "LB" | "UB") {
        return Some(Datatype { is_predefined: true, ..Datatype::default() });
    }
    let size = size_of_type(handle);
    let Some((_, [first, second])) = PAIRS.iter().find(|it| it.0 == name) else { return basic(name, size) };
    let second_size = if first == second { size / 2 } else { 4 };
    let first_size = size.checked_sub(second_size)?;
    let parts = vec![
        Part::block(&basic(first, first_size)?.into(), 0, 1),
        Part::block(&basic(second, second_size)?.into(), first_size.max(second_size) as i64, 1),
    ];
    let pair = Datatype::derived(parts, extent_of(handle), false);
    Some(Datatype { operations: allows::LOCATIONS, is_predefined: true, ..pair })
}

/// Each dimension is a repetition of the faster ones.
fn subarray(call: &Invocation<'_>, old: Rc<Datatype>) -> Option<Part> {
    let (count, is_c) = (call.int(0), call.int(4) == call.library.abi.order_c);
    let (mut part, mut stride) = (Part::block(&old, 0, 1), old.extent);
    for dimension in (0..count).map(|index| if is_c { count - 1 - index } else { index }) {
        let [size, taken, start] = [1, 2, 3].map(|argument| call.element(argument, dimension));
        let inner = Datatype::derived(vec![part], stride, false);
        part = Part::block(
            &Some(inner).filter(|it| it.depth < MAX_DEPTH)?.into(),
            start.wrapping_mul(stride),
            taken as u64,
        );
        stride = stride.wrapping_mul(size);
    }
    Some(part)
}

impl Checker {
    /// `None` for one whose making was not seen.
    #[inline]
    pub fn datatype(&mut self, handle: usize) -> Option<Rc<Datatype>> {
        self.datatypes.get(&handle).cloned().or_else(|| {
            let new = Rc::new(predefined(
                self.predefined.datatypes.get(&handle).filter(|it| **it != "DATATYPE_NULL")?,
                handle,
            )?);
            Some(self.datatypes.entry(handle).or_insert(new).clone())
        })
    }

    /// For a constructor that has succeeded.
    pub fn add_datatype(&mut self, call: &Invocation<'_>) {
        let handle = call.handle(call.counted_back(0));
        self.datatypes.remove(&handle);
        let new = self.construct(call, handle).filter(|it| it.depth < MAX_DEPTH && !is_over_budget());
        self.datatypes.extend(new.map(|new| (handle, new.into())));
    }

    fn construct(&mut self, call: &Invocation<'_>, handle: usize) -> Option<Datatype> {
        let row = call.entry.call;
        let (name, extent) =
            (row.name().trim_start_matches("MPI_Type_").trim_start_matches("create_"), extent_of(handle));
        if name == "struct" {
            let part = |index: i32| {
                let child = self.datatype(call.library.handle_at(call.arguments[3], index as usize))?;
                Some(Part::block(&child, call.element(2, index), call.element(1, index) as u64))
            };
            let count = Some(call.number(0)).filter(|&count| count <= MAX_STRETCHES as i64)?;
            return Some(Datatype::derived((0..count as i32).map(part).collect::<Option<_>>()?, extent, true));
        }
        let old = self.datatype(call.handle_of(Kind::Datatype)?)?;
        let unit = if name.starts_with('h') { 1 } else { old.extent };
        let parts: Vec<_> = match name {
            "dup" => {
                let copy = Datatype::derived(vec![Part::block(&old, 0, 1)], extent, false);
                return Some(Datatype { operations: old.operations, is_predefined: old.is_predefined, ..copy });
            }
            "resized" => vec![Part::block(&old, 0, 1)],
            "contiguous" => vec![Part::block(&old, 0, call.number(0) as u64)],
            "vector" | "hvector" => {
                let (repeats, stride) = (call.number(0) as u64, call.number(2).wrapping_mul(unit));
                vec![Part { repeats, stride, ..Part::block(&old, 0, call.number(1) as u64) }]
            }
            "indexed" | "hindexed" | "indexed_block" | "hindexed_block" if call.number(0) <= MAX_STRETCHES as i64 => {
                let part =
                    |index| Part::block(&old, call.element(2, index).wrapping_mul(unit), call.element(1, index) as u64);
                (0..call.number(0) as i32).map(part).collect()
            }
            "subarray" => vec![subarray(call, old)?],
            _ => {
                let whole = Part::block(&old, 0, size_of_type(handle).checked_div(old.signature.bytes).unwrap_or(0));
                return Some(Datatype {
                    lacks_layout: true,
                    is_dense: false,
                    ..Datatype::derived(vec![whole], extent, false)
                });
            }
        };
        Some(Datatype::derived(parts, extent, name.starts_with('h')))
    }
}
