//! What the containers, wrappers and iterators of C++'s standard library hold, found from their private fields.

mod iterators;
mod layout;
mod libcxx;
mod libstdcxx;

use std::sync::Arc;

use self::layout::{Layout, MAX_NODES, check_followed};
use self::libcxx::Libcxx;
use self::libstdcxx::Libstdcxx;
use super::arrays::{Array, Extent};
use super::object::Object;
use super::{Result, fail};
use crate::debuginfo::{Encoding, Kind, Type};

const MAPS: [&str; 4] = ["map", "multimap", "unordered_map", "unordered_multimap"];
const SETS: [&str; 4] = ["set", "multiset", "unordered_set", "unordered_multiset"];

/// What a wrapper stands for.
pub(super) enum Wrapped<'a> {
    /// The plain pointer of a smart one, or of an iterator over elements that lie side by side.
    Pointer(Object<'a>),
    /// The value in an `optional`, `variant`, `complex`, `atomic` or `reference_wrapper`.
    Value(Object<'a>),
    Nothing,
}

impl<'a> Object<'a> {
    fn layout(&self) -> &'static dyn Layout {
        if self.ty.record().is_some_and(|record| record.name.starts_with("std::__1::")) { &Libcxx } else { &Libstdcxx }
    }

    pub fn is_string(&self) -> bool {
        matches!(self.standard_name(), Some("basic_string" | "basic_string_view"))
    }

    /// The type that indexing or `*` gives, found without reading the object.
    pub(super) fn contained_type(&self) -> Result<Arc<Type>> {
        match self.standard_name() {
            _ if let Some(element) = self.iterated_type() => element,
            None => fail(format!("a value of type {} is not a pointer or an array", self.ty.name)),
            Some(name) if MAPS.contains(&name) => self.template_type(1),
            Some("unique_ptr" | "shared_ptr" | "weak_ptr") => Ok(self.layout().held_pointer(self)?.referent()?.ty),
            Some("vector") => self.template_type(0).or_else(|_| Ok(self.vector_ends()?.0.referent()?.ty)),
            Some(_) => self.template_type(0),
        }
    }

    /// This object's elements, if it is an array or a sequence.
    pub fn array(&self) -> Result<Option<Array<'a>>> {
        let (Some(name), layout) = (self.standard_name(), self.layout()) else { return self.plain_array() };
        Ok(Some(match name {
            "vector" if self.template_type(0).is_ok_and(|ty| matches!(ty.kind, Kind::Scalar(Encoding::Logical))) => {
                layout.bits(self)?
            }
            "vector" => self.vector()?,
            "array" if self.ty.template().and_then(|it| it.number(1)) == Some(0) => {
                Array::of(Self { ty: self.template_type(0)?, ..self.clone() }, Extent::new(0, Some(0), 1))
            }
            "array" => return Ok(self.array_member()?.array()?.map(|array| Array { decays: false, ..array })),
            "basic_string" => layout.string(self)?,
            "basic_string_view" | "valarray" | "initializer_list" | "span" => {
                let fixed = || self.ty.template()?.number(1).filter(|&count| name == "span" && count >= 0);
                let (first, count) = layout.counted(self)?;
                first.contiguous(fixed().map_or(count, |count| Ok(count as u64))?)?
            }
            "deque" => layout.deque(self)?,
            "list" | "forward_list" => layout.list(self, MAX_NODES)?.values(self, self.template_type(0)?)?,
            "stack" | "queue" | "priority_queue" => return self.nested("c")?.array(),
            _ if SETS.contains(&name) => {
                let nodes = layout.associated(self, MAX_NODES)?;
                check_followed(nodes.size)?;
                nodes.values(self, self.template_type(0)?)?
            }
            _ => return Ok(None),
        }))
    }

    /// The plain array in a `std::array`.
    pub fn array_member(&self) -> Result<Self> {
        self.nested_any(&["_M_elems", "__elems_"])
    }

    /// The pointers to a vector's first element, and past its last.
    pub fn vector_ends(&self) -> Result<(Self, Self)> {
        Ok((self.nested_any(&["_M_start", "__begin_"])?, self.nested_any(&["_M_finish", "__end_"])?))
    }

    fn vector(&self) -> Result<Array<'a>> {
        let (start, finish) = self.vector_ends()?;
        let (from, to, size) = (start.pointer()?, finish.pointer()?, start.referent()?.size()?.max(1));
        let limit = self.nested_any(&["_M_end_of_storage", "__end_cap_", "__cap_"]).and_then(|it| it.pointer());
        let is_wild = from.0 != 0 && self.home.target().read(from, &mut [0]).is_err();
        if is_wild || from > to || limit.is_ok_and(|limit| to > limit) || (to.0 - from.0) % size != 0 {
            return layout::unconstructed();
        }
        start.contiguous((to.0 - from.0) / size)
    }

    /// The size of a set, a map or a list, for which no node need be followed.
    pub fn kept_size(&self) -> Result<Option<u64>> {
        Ok(Some(match self.standard_name().unwrap_or_default() {
            "list" => self.layout().list(self, 0)?.size,
            name if SETS.contains(&name) || MAPS.contains(&name) => self.layout().associated(self, 0)?.size,
            _ => return Ok(None),
        }))
    }

    /// The size of a map, and up to `limit` of its pairs.
    pub fn entries(&self, limit: u64) -> Result<Option<(u64, Vec<Self>)>> {
        if !self.standard_name().is_some_and(|name| MAPS.contains(&name)) {
            return Ok(None);
        }
        let nodes = self.layout().associated(self, limit.min(MAX_NODES))?;
        let (size, pairs) = (nodes.size, nodes.values(self, self.layout().entry_type(self)?)?);
        Ok(Some((size, pairs.elements()?.collect::<Result<_>>()?)))
    }

    /// The members of a `tuple` or a `pair`, in order.
    pub fn tuple_members(&self) -> Result<Option<Vec<Self>>> {
        let holder = match self.standard_name() {
            Some("pair") => return Ok(Some(vec![self.nested("first")?, self.nested("second")?])),
            Some("tuple") => self.own_member("__base_")?.unwrap_or_else(|| self.clone()),
            _ => return Ok(None),
        };
        let mut members = Vec::new();
        for leaf in holder.with_bases() {
            if matches!(leaf.standard_name(), Some("_Head_base" | "__tuple_leaf")) {
                // An empty class is a base of its holder, and not a member.
                let only = leaf.ty.record().and_then(|record| record.fields.first());
                let member = only.map_or_else(layout::unconstructed, |field| leaf.field(field))?;
                members.push((leaf.ty.template().and_then(|it| it.number(0)), member));
            }
        }
        members.sort_by_key(|(index, _)| *index);
        if self.ty.template().is_some_and(|it| it.arguments.len() != members.len()) {
            return fail(format!("the debug information lacks the members of {}", self.ty.name));
        }
        Ok(Some(members.into_iter().map(|(_, member)| member).collect()))
    }

    /// Which alternative a `variant` holds, from 0. `None` if it has lost its value to an exception.
    pub fn alternative(&self) -> Result<Option<u64>> {
        let stored = self.nested_any(&["_M_index", "__index"])?;
        match (stored.count()?, self.ty.template().map_or(0, |it| it.arguments.len())) {
            (index, count) if index < count as u64 => Ok(Some(index)),
            (index, _) if index.trailing_ones() as u64 >= 8 * stored.size()? => Ok(None),
            _ => layout::unconstructed(),
        }
    }

    pub fn wrapped(&self) -> Result<Option<Wrapped<'a>>> {
        let layout = self.layout();
        Ok(Some(match self.standard_name().unwrap_or_default() {
            "weak_ptr" if layout.is_expired(self)? => Wrapped::Nothing,
            "unique_ptr" | "shared_ptr" | "weak_ptr" => Wrapped::Pointer(layout.held_pointer(self)?),
            "optional" if !self.nested_any(&["_M_engaged", "__engaged_"])?.number()?.is_true() => Wrapped::Nothing,
            "optional" => Wrapped::Value(self.nested_any(&["_M_value", "__val_"])?),
            "variant" => match self.alternative()? {
                Some(index) => Wrapped::Value(layout.alternative(self, index)?),
                None => Wrapped::Nothing,
            },
            "reference_wrapper" => Wrapped::Value(self.nested_any(&["_M_data", "__f_"])?.referent()?),
            _ => {
                return Ok(self
                    .plain_value()
                    .map(Wrapped::Value)
                    .or_else(|| self.iterator_pointer().map(Wrapped::Pointer)));
            }
        }))
    }

    /// A `complex` or an `atomic`, as the built-in type that it is laid out like.
    pub fn plain_value(&self) -> Option<Self> {
        let is_from_kokkos =
            || self.ty.record().is_some_and(|it| it.name.starts_with("Kokkos::complex<")).then_some("complex");
        let name = self.standard_name().or_else(is_from_kokkos).filter(|name| ["complex", "atomic"].contains(name))?;
        match self.nested_any(&["__re_", "re_"]).ok().filter(|_| name == "complex").map(|part| part.ty.kind.clone()) {
            Some(Kind::Scalar(Encoding::Real(format))) => Some(Self {
                ty: Type::scalar(&self.ty.name, 2 * format.size(), Encoding::Complex(format)),
                ..self.clone()
            }),
            _ => self.nested_any(&["_M_value", "_M_i", "_M_fp", "_M_p", "__a_value"]).ok(),
        }
    }
}
