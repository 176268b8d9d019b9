//! The program's objects as terms: variables, members, referents and elements.

use std::sync::Arc;

use super::scalars::{Class, Scalar};
use crate::debuginfo::{ArrayType, Conversion, Kind, Language, Operator, Property, Setting, Term, Type, Whereabouts};
use crate::inspect::context::Context;
use crate::inspect::names::Meaning;
use crate::inspect::object::{Object, Place};
use crate::target::{Address, Mapped};

#[derive(Clone)]
pub(super) struct Datum {
    pub ty: Arc<Type>,
    place: Whereabouts,
    /// For a bit field: its first bit and its width.
    bits: Option<(u32, u32)>,
    /// What its type's bounds are worked out in.
    setting: Option<Setting>,
}

impl Datum {
    pub fn made(ty: Arc<Type>, word: Term) -> Self {
        Self { ty, place: Whereabouts::Value(word), bits: None, setting: None }
    }

    fn address(&self) -> Option<Term> {
        if let (Whereabouts::Memory(address), None) = (&self.place, self.bits) { Some(address.clone()) } else { None }
    }

    fn at(&self, ty: Arc<Type>, address: Term) -> Self {
        Self { ty, place: Whereabouts::Memory(address), bits: None, setting: self.setting }
    }

    pub fn moved(self, distance: Term) -> Option<Self> {
        Some(self.at(self.ty.clone(), self.address()?.apply(Operator::Add, distance)))
    }

    pub fn pointer(self) -> Option<Self> {
        Some(Self { setting: self.setting, ..Self::made(Type::pointer_to(self.ty.clone()), self.address()?) })
    }

    pub fn referent(self) -> Option<Self> {
        let (Kind::Pointer(target) | Kind::Reference(target)) = &self.ty.kind else { return None };
        Some(self.at(target.resolve().ok()?, self.place.clone().read(8)?))
    }

    pub fn value(self) -> Option<Scalar> {
        let (class, size) = (Class::of(&self.ty)?, self.ty.size?);
        let Some((first, width)) = self.bits else {
            return Some(Scalar::decode(class, self.place.read(size)?).into_operand(&self.ty, None));
        };
        let holder = self.place.read(u64::from(first + width).div_ceil(8).next_power_of_two())?;
        let field = holder.apply(Operator::ShiftRight { signed: false }, u64::from(first));
        let field = field.wrapped(width.into(), matches!(class, Class::Integer { signed: true, .. }));
        Some(Scalar::decode(class, field).into_operand(&self.ty, Some(width)))
    }

    /// Each dimension's lower bound, count if it has one, and stride.
    fn extents(&self, array: &ArrayType, element_size: u64) -> Option<Vec<(Term, Option<Term>, Term)>> {
        let (address, mut packed, mut extents) = (self.address()?, Some(Term::from(element_size)), Vec::new());
        let stated = |property: &Option<Property>| match property {
            Some(property) => self.setting?.property(property, &address).map(Some),
            None => Some(None),
        };
        let mut fastest_first: Vec<_> = array.dimensions.iter().collect();
        if !array.column_major {
            fastest_first.reverse();
        }
        for dimension in fastest_first {
            let lower = stated(&dimension.lower)?.unwrap_or(u64::from(array.column_major).into());
            let from_upper =
                stated(&dimension.upper)?.map(|upper| upper.apply(Operator::Subtract, lower.clone()).plus(1));
            let count = stated(&dimension.count)?.or(from_upper);
            let stride = stated(&dimension.byte_stride)?.or(packed)?;
            packed = count.clone().map(|count| stride.clone().apply(Operator::Multiply, count));
            extents.insert(if array.column_major { extents.len() } else { 0 }, (lower, count, stride));
        }
        Some(extents)
    }

    /// With fewer subscripts than a C array has dimensions, the result is an array too.
    fn array_element(&self, array: &ArrayType, indices: &[Term]) -> Option<Self> {
        let (element, descriptor) = (array.element.resolve().ok()?, self.address().filter(|_| array.rank.is_none())?);
        let property = |property| self.setting?.property(property, &descriptor);
        let mut address = array.data.as_ref().map_or(Some(descriptor.clone()), property)?;
        for state in array.allocated.iter().chain(&array.associated) {
            address = property(state)?.choose(address, crate::debuginfo::Node::GiveUp.into());
        }
        let extents = self.extents(array, element.size?)?;
        let left = array.dimensions.get(indices.len()..).filter(|left| left.is_empty() || !array.column_major)?;
        for ((lower, count, stride), index) in extents.into_iter().zip(indices) {
            let position = index.clone().apply(Operator::Subtract, lower);
            let position = count.into_iter().fold(position, |position, count| position.apply(Operator::Within, count));
            address = address.apply(Operator::Add, position.apply(Operator::Multiply, stride));
        }
        let rest = || Kind::Array(Arc::new(ArrayType { dimensions: left.to_vec(), ..array.clone() }));
        Some(self.at(
            if left.is_empty() { element } else { Arc::new(Type { size: None, kind: rest(), ..(*self.ty).clone() }) },
            address,
        ))
    }
}

impl<'a> Context<'a> {
    fn setting(&self, mapped: Mapped, has_frame: bool) -> Option<Setting> {
        let frame = self.frame.as_ref().filter(|_| has_frame);
        Some(Setting {
            module: mapped.file.module()?,
            bias: mapped.bias(),
            is_executable: self.thread.target.modules().executable() == Some(&mapped),
            position: frame.and_then(|frame| Some((frame.source.as_ref()?.function, mapped.to_file(frame.pc)))),
        })
    }

    pub(super) fn variable(&self, meaning: &Meaning) -> Option<Datum> {
        let (variable, mapped, has_frame) = match meaning {
            Meaning::Local { variable, function, routine, file } => {
                (variable, self.mapped(file).ok()?, self.activation(function, *routine).is_some())
            }
            Meaning::Global { variable, file, .. } => (variable, self.mapped(file).ok()?, false),
            Meaning::Member { this, .. } => (this, self.frame.as_ref()?.mapped?, true),
            Meaning::Function { .. } => return None,
        };
        let (setting, ty) = (self.setting(mapped, has_frame)?, variable.ty().resolve().ok()?);
        let is_member = matches!(meaning, Meaning::Member { .. });
        let place = match self.object_of(meaning).ok().filter(|_| !is_member) {
            Some(Object { place: Place::Memory(address), .. }) => Whereabouts::Memory(address.0.into()),
            Some(constant @ Object { place: Place::Bytes(_), .. }) => {
                let mut word = [0; 8];
                constant.read(word.get_mut(..ty.size? as usize)?).ok()?;
                Whereabouts::Value(u64::from_le_bytes(word).into())
            }
            _ => setting.locate(variable)?,
        };
        // The evaluator takes the bounds of such an array from the frame that opened the region.
        let is_in_region = setting.position.is_some_and(|(function, _)| function.is_openmp_region());
        if is_in_region && matches!(&ty.kind, Kind::Array(array) if array.data.is_none() && ty.size.is_none()) {
            return None;
        }
        let datum = Datum { ty, place, bits: None, setting: Some(setting) };
        let Meaning::Member { path, .. } = meaning else { return Some(datum) };
        path.iter()
            .try_fold(datum, |pointer, name| self.part(&pointer.referent()?, |it| it.member(name, false).ok()?))
    }

    /// Follows what the language follows without being told. Fortran has no value at address 0.
    pub(super) fn followed(&self, mut datum: Datum) -> Option<Datum> {
        let is_fortran = self.language == Language::Fortran;
        for _ in 0..4 {
            if let Some(address) = datum.address().filter(|address| is_fortran && address.as_constant().is_none()) {
                datum.place = Whereabouts::Memory(address.convert(Conversion::NonZero));
            }
            match datum.ty.kind {
                Kind::Pointer(_) if !is_fortran => return Some(datum),
                Kind::Pointer(_) | Kind::Reference(_) => datum = datum.referent()?,
                _ => return Some(datum),
            }
        }
        None
    }

    fn stand_in(&self, datum: &Datum) -> Object<'a> {
        self.frame_home().object(datum.ty.clone(), Place::Memory(Address(0)))
    }

    /// Its name in the standard library, unless the user has given it a view.
    fn container_name(&self, datum: &Datum) -> Option<String> {
        let object = self.stand_in(datum);
        object.standard_name().filter(|_| !self.has_view(&object)).map(str::to_owned)
    }

    /// A part that the evaluator can find without looking at the object, and so lies at a fixed offset.
    fn part(&self, whole: &Datum, find: impl FnOnce(Object<'a>) -> Option<Object<'a>>) -> Option<Datum> {
        let part = find(self.stand_in(whole))?;
        let (place, bits) = match part.place {
            Place::Bits(holder, first, width) => (*holder, Some((first, width))),
            place => (place, None),
        };
        let Place::Memory(offset) = place else { return None };
        Some(Datum { bits, ..whole.at(part.ty, whole.address()?.plus(offset.0 as i64)) })
    }

    /// The plain pointer inside a smart one; anything else as it is.
    pub(super) fn smart_pointer(&self, datum: Datum) -> Option<Datum> {
        match self.container_name(&datum).as_deref() {
            Some("unique_ptr" | "shared_ptr") => self.part(&datum, |object| self.unwrapped(&object).ok()),
            _ => Some(datum),
        }
    }

    pub(super) fn lowered_member(&self, mut base: Datum, name: &str) -> Option<Datum> {
        if base.ty.record().is_some_and(|record| record.name.contains("__class_")) {
            base = self.followed(self.part(&base, |object| object.nested("_data").ok())?)?;
        } else if matches!(base.ty.kind, Kind::Pointer(_)) {
            base = base.referent()?;
        }
        self.part(&base, |object| object.member(name, self.language == Language::Fortran).ok()?)
    }

    /// The first element of a `std::vector`, and how many there are.
    pub(super) fn vector_elements(&self, vector: &Datum) -> Option<(Datum, Term)> {
        let is_vector = self.container_name(vector).as_deref() == Some("vector");
        let ends = |object: Object<'a>| object.vector_ends().ok().filter(|_| is_vector);
        let (first, end) = (
            self.part(vector, |it| Some(ends(it)?.0))?.referent()?,
            self.part(vector, |it| Some(ends(it)?.1))?.value()?,
        );
        let count = end.elements_after(first.clone().pointer()?.value()?, first.ty.size?)?;
        Some((first, count.index()?))
    }

    pub(super) fn element(&self, base: Datum, indices: &[Term]) -> Option<Datum> {
        let nth = |first: Datum, index: Term| first.clone().moved(index.apply(Operator::Multiply, first.ty.size?));
        match (&base.ty.kind, self.container_name(&base).as_deref(), indices) {
            (Kind::Array(array), ..) => base.array_element(array, indices),
            (_, Some("array"), _) => self.element(self.part(&base, |object| object.array_member().ok())?, indices),
            (_, Some("vector"), [index]) => {
                let (first, count) = self.vector_elements(&base)?;
                nth(first, index.clone().apply(Operator::Within, count))
            }
            (.., [index]) if self.language != Language::Fortran => {
                nth(self.smart_pointer(base)?.referent()?, index.clone())
            }
            _ => None,
        }
    }
}
