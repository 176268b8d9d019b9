//! `Kokkos::View`, as it is laid out before it came to rest on `mdspan`. One of those shows its members.

use crate::debuginfo::{Kind, Template};
use crate::inspect::arrays::{Array, Extent};
use crate::inspect::object::Object;
use crate::inspect::{Result, fail};

pub(super) fn array<'a>(object: &Object<'a>) -> Result<Option<Array<'a>>> {
    let is_view = object.ty.template().is_some_and(|template| template.name == "Kokkos::View");
    let Some(offset) = is_view.then(|| object.nested("m_impl_offset").ok()).flatten() else { return Ok(None) };
    // Its type is `ViewOffset<ViewDimension<0, 0, 3>, LayoutRight, void>`, where 0 is a count that a field holds.
    let Some(Template { arguments, .. }) = offset.ty.template() else { return Ok(None) };
    let (Some(fixed), Some(&layout)) = (arguments.first().and_then(|it| Template::of(it)), arguments.get(1)) else {
        return Ok(None);
    };
    let count = |index| match fixed.number(index) {
        Some(count @ 1..) => Ok(count as u64),
        _ => offset.nested(&format!("N{index}"))?.count(),
    };
    let counts = (0..fixed.arguments.len()).map(count).collect::<Result<Vec<u64>>>()?;
    let (rank, mut strides) = (counts.len(), vec![1u64; counts.len()]);
    // With padding, the stride of the second dimension on the left, or of the first on the right, is a field.
    let padded = offset
        .own_member("m_stride")?
        .filter(|stride| stride.ty.record().is_none())
        .map(|it| it.count())
        .transpose()?;
    match layout.trim_start_matches("Kokkos::") {
        "LayoutLeft" => (1..rank).for_each(|index| {
            strides[index] =
                padded.filter(|_| index == 1).unwrap_or(strides[index - 1].saturating_mul(counts[index - 1]))
        }),
        "LayoutRight" => (1..rank).rev().for_each(|index| {
            strides[index - 1] = padded.filter(|_| index == 1).unwrap_or(strides[index].saturating_mul(counts[index]))
        }),
        "LayoutStride" => {
            strides = (0..rank).map(|index| offset.nested(&format!("S{index}"))?.count()).collect::<Result<_>>()?
        }
        _ => return Ok(None),
    }
    // A view with the trait Atomic wraps its pointer.
    let handle = object.nested("m_impl_handle")?;
    let first = if let Kind::Pointer(_) = handle.ty.kind { handle } else { handle.nested("ptr")? }.referent()?;
    let size = first.size()?;
    let extent = |(&count, stride): (&u64, u64)| {
        Extent::new(0, Some(count), stride.saturating_mul(size).min(i64::MAX as u64) as i64)
    };
    match first.spread(counts.iter().zip(strides).map(extent).collect(), false) {
        None => fail("its elements cannot be read: it is not allocated, not constructed yet, or on a device"),
        array => Ok(array),
    }
}
