//! One view of every kind of array: C's, Fortran's with descriptors, slices, and C++ sequences.

use std::sync::Arc;

use super::heap::bytes_to_end_of_block;
use super::object::{Object, Place, text_type};
use super::value::Axis;
use super::{Absence, InspectError, Result, fail};
use crate::debuginfo::{ArrayType, Kind, Property, Type};
use crate::target::Address;

/// So few elements may overlap, as those of a broadcast do.
const MAX_OVERLAPPING: u64 = 256 << 10;
/// More than any address space holds, so the bounds must be rubbish.
const MAX_ELEMENTS: u64 = 1 << 46;
pub(super) const MAX_RANK: usize = 15;

#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub axis: Axis,
    /// The bytes from one element to the next.
    pub stride: i64,
    /// False for a pointer, a flexible member or an assumed size, where `axis.count` is 0.
    pub is_bounded: bool,
}

impl Extent {
    pub fn new(first: i64, count: Option<u64>, stride: i64) -> Self {
        Self { axis: Axis { first, step: 1, count: count.unwrap_or(0) }, stride, is_bounded: count.is_some() }
    }

    /// From the first element to the last. The user's own slice may have any count.
    pub fn reach(&self) -> i64 {
        self.stride.saturating_mul((self.axis.count as i64).wrapping_sub(1))
    }
}

/// A subscript with its expressions evaluated.
pub(super) enum Selection {
    At(i64),
    Range(Option<i64>, Option<i64>, i64),
}

#[derive(Clone)]
pub(super) struct Array<'a> {
    /// The first element, or where it would be.
    pub first: Object<'a>,
    /// In the order in which the language writes subscripts.
    pub extents: Vec<Extent>,
    pub column_major: bool,
    /// Leading dimensions that C has already sliced, so that the next `[]` applies after them.
    pub sliced: usize,
    /// It is a whole array of C's, or a row of one, and so stands for a pointer in arithmetic.
    pub decays: bool,
}

/// Elements that are evenly spaced: the offset of the first, their number, and their stride.
pub(super) type Row = (i64, u64, i64);

impl<'a> Object<'a> {
    /// This object's elements, if the language itself makes it an array.
    pub fn plain_array(&self) -> Result<Option<Array<'a>>> {
        match &self.ty.kind {
            Kind::Array(array) => self.declared_array(array).map(Some),
            _ => Ok(None),
        }
    }

    pub fn property(&self, property: &Property, initial: Option<u64>) -> Result<i64> {
        Ok(property.evaluate(&self.home, self.address_if_any(), initial)?)
    }

    /// In bytes, with any length or bounds that only the running program knows.
    pub fn size(&self) -> Result<u64> {
        match (&self.ty.kind, self.ty.size) {
            (Kind::Text(length), _) => Ok(self.property(length, None)?.max(0) as u64),
            (_, Some(size)) => Ok(size),
            (Kind::Array(array), None) => self.declared_array(array)?.size(),
            _ => fail(format!("the size of {} is not known", self.ty.name)),
        }
    }

    /// A pointer as an array without bounds.
    pub fn pointed_array(&self) -> Result<Array<'a>> {
        let first = self.referent()?;
        Ok(Array::of(first.clone(), Extent::new(0, None, first.size()? as i64)))
    }

    fn declared_array(&self, array: &ArrayType) -> Result<Array<'a>> {
        if let Place::Absent(why) = self.place {
            return Err(InspectError::Absent(why));
        }
        if array.column_major && self.address_if_any() == Some(0) {
            return Err(InspectError::Absent(Absence::NotPresent));
        }
        for (state, absence) in [(&array.allocated, Absence::NotAllocated), (&array.associated, Absence::NotAssociated)]
        {
            if let Some(state) = state
                && self.property(state, None)? == 0
            {
                return Err(InspectError::Absent(absence));
            }
        }
        let place = match &array.data {
            Some(data) => Place::Memory(Address(self.property(data, None)? as u64)),
            None => self.place.clone(),
        };
        let first = self.home.object(self.element_type(array)?, place);
        let mut extents = self.extents(array)?;
        let mut packed = Some(first.size()? as i64);
        for index in fastest_first(extents.len(), array.column_major) {
            let (extent, stated) = &mut extents[index];
            let unknown = || match array.column_major {
                true => "the compiler did not record this array's shape; look at it in the caller".to_owned().into(),
                false => InspectError::Absent(Absence::OptimisedOut),
            };
            extent.stride = stated.or(packed).ok_or_else(unknown)?;
            packed = extent.is_bounded.then(|| extent.stride.wrapping_mul(extent.axis.count as i64));
        }
        let extents = extents.into_iter().map(|(extent, _)| extent).collect();
        Ok(Array { decays: !array.column_major, ..Array::new(first, extents, array.column_major) })
    }

    /// The elements from this one on. Checks both ends, so that rubbish is caught before it is shown.
    pub fn spread(self, extents: Vec<Extent>, column_major: bool) -> Option<Array<'a>> {
        let size = i64::try_from(self.size().ok()?).ok()?;
        let array = Array::new(self, extents, column_major);
        if array.count().ok()? == 0 {
            return Some(array);
        }
        let reach = |extent: &Extent| extent.stride.checked_mul(extent.axis.count as i64 - 1);
        let last = array.extents.iter().try_fold((size - 1).max(0), |end, extent| end.checked_add(reach(extent)?))?;
        let is_missing = |offset| {
            let read = array.first.place.plus(offset).read(array.first.home.target(), &mut [0]);
            matches!(read, Err(InspectError::Unreadable(_)))
        };
        (!is_missing(0) && !is_missing(last)).then_some(array)
    }

    /// The length of character elements is found from the array's descriptor, so it is fixed here.
    fn element_type(&self, array: &ArrayType) -> Result<Arc<Type>> {
        let element = array.element.resolve()?;
        let Kind::Text(length) = &element.kind else { return Ok(element) };
        Ok(text_type(self.property(length, None)?.max(0) as u64))
    }

    /// Each dimension, and its stride if the type states one.
    fn extents(&self, array: &ArrayType) -> Result<Vec<(Extent, Option<i64>)>> {
        let dimensions: Vec<_> = match (&array.rank, array.dimensions.first()) {
            (Some(rank), Some(each)) => (0..self.property(rank, None)?.clamp(0, MAX_RANK as i64))
                .map(|index| (each, Some(index as u64)))
                .collect(),
            _ => array.dimensions.iter().map(|dimension| (dimension, None)).collect(),
        };
        let extents = dimensions.into_iter().map(|(dimension, index)| {
            let value = |property: &Option<Property>| {
                property.as_ref().map(|property| self.property(property, index)).transpose()
            };
            let lower = value(&dimension.lower)?.unwrap_or(array.column_major.into());
            let count = value(&dimension.count)?
                .or(value(&dimension.upper)?.map(|upper| upper.saturating_sub(lower).saturating_add(1)));
            Ok((Extent::new(lower, count.map(|count| count.max(0) as u64), 0), value(&dimension.byte_stride)?))
        });
        extents.collect()
    }
}

/// The extents of an array with no gaps. `None` if its size overflows.
pub(super) fn packed(axes: &[Axis], size: u64, order: impl Iterator<Item = usize>) -> Option<Vec<Extent>> {
    let mut extents: Vec<_> = axes.iter().map(|&axis| Extent { axis, stride: 0, is_bounded: true }).collect();
    let mut stride = i64::try_from(size).ok()?;
    for dimension in order {
        extents[dimension].stride = stride;
        stride = stride.checked_mul(axes[dimension].count.try_into().ok()?)?;
    }
    Some(extents)
}

/// The dimensions in the language's order of elements.
pub(super) fn fastest_first(rank: usize, column_major: bool) -> impl Iterator<Item = usize> {
    (0..rank).map(move |index| if column_major { index } else { rank - 1 - index })
}

impl<'a> Array<'a> {
    pub fn new(first: Object<'a>, extents: Vec<Extent>, column_major: bool) -> Self {
        Self { first, extents, column_major, sliced: 0, decays: false }
    }

    pub fn of(first: Object<'a>, extent: Extent) -> Self {
        Self::new(first, vec![extent], false)
    }

    /// The dimensions from the one whose elements lie closest. Only a view's order can differ from the language's.
    pub fn memory_order(&self) -> Vec<usize> {
        let mut order: Vec<_> = fastest_first(self.extents.len(), self.column_major).collect();
        if !self.column_major {
            let spacing = |extent: Extent| if extent.axis.count > 1 { extent.stride.unsigned_abs() } else { u64::MAX };
            order.sort_by_key(|&dimension| spacing(self.extents[dimension]));
        }
        order
    }

    /// The position along each dimension of the element that is `position`th in `memory_order`.
    pub fn positions(&self, mut position: u64) -> Vec<u64> {
        let mut positions = vec![0; self.extents.len()];
        for dimension in self.memory_order() {
            let count = self.extents[dimension].axis.count.max(1);
            (positions[dimension], position) = (position % count, position / count);
        }
        positions
    }

    /// The same elements, with the dimensions in this order from the fastest.
    pub fn reordered(&self, order: &[usize]) -> Self {
        Self::new(self.first.clone(), order.iter().map(|&dimension| self.extents[dimension]).collect(), true)
    }

    pub fn axes(&self) -> Vec<Axis> {
        self.extents.iter().map(|extent| extent.axis).collect()
    }

    pub fn count(&self) -> Result<u64> {
        if self.extents.iter().any(|extent| !extent.is_bounded) {
            return fail(format!(
                "its length is not known; give a slice, such as {}",
                if self.column_major { "a(1:10)" } else { "a[0:9]" }
            ));
        }
        let count = self.extents.iter().try_fold(1u64, |count, extent| count.checked_mul(extent.axis.count));
        // Elements never overlap. Rubbish strides that make them do so could keep a scan going for days.
        let reach = |extent: &Extent| extent.stride.unsigned_abs().saturating_mul(extent.axis.count.saturating_sub(1));
        let span = self.extents.iter().map(reach).fold(1, u64::saturating_add);
        count
            .filter(|&count| count <= MAX_ELEMENTS && (count <= span || count <= MAX_OVERLAPPING))
            .ok_or_else(|| "its bounds make no sense; it may not be set up yet".to_owned().into())
    }

    pub fn size(&self) -> Result<u64> {
        Ok(self.count()?.saturating_mul(self.first.size()?))
    }

    pub fn element_at(&self, offset: i64) -> Result<Object<'a>> {
        let place = match self.first.place.plus(offset) {
            Place::Scattered(blocks, offset) => Place::Memory(blocks.address(offset)?),
            place => place,
        };
        Ok(Object { place, ..self.first.clone() })
    }

    /// Gives a pointer or a flexible member as many elements as its heap block has room for, if that is known.
    pub fn bound_by_heap_block(&mut self) -> Result<()> {
        if let Some(extent) =
            self.extents.first_mut().filter(|it| !it.is_bounded && it.stride > 0 && !self.column_major)
            && let Some(start) = self.first.address_if_any()
            && let Some(bytes) = bytes_to_end_of_block(self.first.home.target(), Address(start))?
        {
            *extent = Extent::new(extent.axis.first, Some(bytes / extent.stride as u64), extent.stride);
        }
        Ok(())
    }

    /// Applies a subscript to one dimension. An index removes the dimension.
    pub fn select(&mut self, dimension: usize, selection: &Selection) -> Result<()> {
        let extent = self.extents[dimension];
        let (low, high) = (extent.axis.first, extent.axis.index(extent.axis.count.wrapping_sub(1)));
        let position = |index: i64| {
            let position = index
                .wrapping_sub(low)
                .checked_div(extent.axis.step)
                .filter(|&position| extent.axis.index(position as u64) == index);
            let outside = || {
                if extent.axis.count == 0 {
                    format!("index {index} is outside the array, which is empty")
                } else {
                    format!("index {index} is outside the bounds {low}:{high}")
                }
            };
            position.filter(|&position| !extent.is_bounded || (position as u64) < extent.axis.count).ok_or_else(outside)
        };
        let start = match *selection {
            Selection::At(index) => {
                self.extents.remove(dimension);
                position(index)?
            }
            Selection::Range(_, _, 0) => return fail("the step of a slice cannot be 0"),
            Selection::Range(_, None, _) if !extent.is_bounded => {
                return fail("its length is not known; give the slice a last index");
            }
            Selection::Range(None, None, 1) => 0,
            Selection::Range(first, last, step) => {
                let (first, last) = (first.unwrap_or(low), last.unwrap_or(high));
                let count = ((i128::from(last) - i128::from(first) + i128::from(step)) / i128::from(step))
                    .clamp(0, u64::MAX.into()) as u64;
                let axis = Axis { first, step, count };
                let apart = if count > 1 { position(axis.index(1))?.wrapping_sub(position(first)?) } else { 1 };
                self.extents[dimension] = Extent { axis, stride: extent.stride.wrapping_mul(apart), is_bounded: true };
                if count == 0 { 0 } else { position(axis.index(count - 1)).and(position(first))? }
            }
        };
        self.decays &= matches!(selection, Selection::At(_));
        self.first.place = self.first.place.plus(start.wrapping_mul(extent.stride));
        Ok(())
    }

    /// The elements in the language's order. Dimensions that continue one another make one row.
    pub fn rows(&self) -> Result<impl Iterator<Item = Row> + use<>> {
        let total = self.count()?;
        let mut outer: Vec<Extent> =
            fastest_first(self.extents.len(), self.column_major).map(|index| self.extents[index]).collect();
        let (mut length, stride) = (1, outer.first().map_or(0, |extent| extent.stride));
        while outer.first().is_some_and(|next| next.stride == stride.wrapping_mul(length as i64)) && total > 0 {
            length *= outer.remove(0).axis.count;
        }
        Ok((0..total / length).map(move |mut row| {
            let offset = outer.iter().fold(0i64, |offset, extent| {
                let position = row % extent.axis.count;
                row /= extent.axis.count;
                offset.wrapping_add(extent.stride.wrapping_mul(position as i64))
            });
            (offset, length, stride)
        }))
    }

    /// Cuts a large array in memory across its slowest dimension: each part's address and extents, in memory order.
    pub fn parts(&self, bytes_each: u64) -> Option<Vec<(Address, Vec<Extent>)>> {
        const MAX_PARTS: u64 = 256;
        let (start, slowest) =
            (self.first.address().ok()?, fastest_first(self.extents.len(), self.column_major).last()?);
        let (whole, size) = (self.extents[slowest], self.first.ty.size?.saturating_mul(self.count().ok()?));
        let length = whole.axis.count.div_ceil(Some(size / bytes_each).filter(|&parts| parts > 1)?.min(MAX_PARTS));
        let part = |first: u64| {
            let mut extents = self.extents.clone();
            extents[slowest].axis.count = length.min(whole.axis.count - first);
            (start.plus(whole.stride.wrapping_mul(first as i64)), extents)
        };
        Some((0..whole.axis.count).step_by(length as usize).map(part).collect())
    }

    pub fn elements(&self) -> Result<impl Iterator<Item = Result<Object<'a>>> + '_> {
        let offsets = self.rows()?.flat_map(|(start, count, stride)| {
            (0..count).map(move |index| start.wrapping_add(stride.wrapping_mul(index as i64)))
        });
        Ok(offsets.map(|offset| self.element_at(offset)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reach_of_a_huge_slice_does_not_overflow() {
        assert_eq!(Extent::new(0, Some(10), 8).reach(), 72);
        assert_eq!(Extent::new(0, Some(1 << 63), 8).reach(), i64::MAX);
    }
}
