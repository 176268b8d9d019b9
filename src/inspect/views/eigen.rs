//! Eigen 3's dense matrices and arrays, and its maps, references, blocks and transposes of them.
//!
//! What is fixed at compile time is in the names of their types, and the rest in their private fields.

use crate::debuginfo::{Kind, Template, Type};
use crate::inspect::arrays::{Array, Extent};
use crate::inspect::object::Object;
use crate::inspect::{Result, fail};

const DYNAMIC: i64 = -1;
const ROW_MAJOR: i64 = 1;
/// Of blocks of blocks, and the like.
const MAX_NESTING: u32 = 16;

struct Matrix<'a> {
    first: Object<'a>,
    /// Like the next two: for the rows, and then the columns.
    counts: [i64; 2],
    /// In elements.
    strides: [i64; 2],
    /// The counts as the type has them.
    fixed: [i64; 2],
}

/// The number at `index` among the arguments of `template`, or if that is left open, the field `name` of `object`.
fn fixed_or(template: &Template<'_>, index: usize, object: &Object<'_>, name: &str) -> Result<i64> {
    match template.number(index) {
        Some(DYNAMIC) | None => Ok(object.nested(name)?.count()? as i64),
        Some(fixed) => Ok(fixed),
    }
}

/// The value of a `variable_if_dynamic`.
fn variable(owner: &Object<'_>, name: &str) -> Result<i64> {
    let variable = owner.nested(name)?;
    let template =
        variable.ty.template().ok_or_else(|| format!("the {name} of this {} has an unknown type", owner.ty.name))?;
    fixed_or(&template, 1, &variable, "m_value")
}

/// The fixed rows and columns of the `Matrix` or `Array` with this name, and whether it is row-major.
fn plain_type(name: &str) -> Option<([i64; 2], bool)> {
    let template = Template::of(name.trim_start_matches("const ").trim_end_matches(" const"))?;
    Some(([template.number(1)?, template.number(2)?], template.number(3)? & ROW_MAJOR != 0))
}

/// Whether it is a `Matrix` or an `Array` whose counts are both part of its type.
pub(super) fn is_fixed(ty: &Type) -> bool {
    let name = ty
        .record()
        .map(|record| &record.name)
        .filter(|name| name.starts_with("Eigen::Matrix<") || name.starts_with("Eigen::Array<"));
    name.and_then(|name| plain_type(name)).is_some_and(|(counts, _)| !counts.contains(&DYNAMIC))
}

/// An outer stride of 0 means that the rows or columns follow one another.
fn strides(counts: [i64; 2], is_row_major: bool, inner: i64, outer: i64) -> [i64; 2] {
    let outer = if outer == 0 { counts[usize::from(is_row_major)].saturating_mul(inner) } else { outer };
    if is_row_major { [outer, inner] } else { [inner, outer] }
}

/// The first element and the counts, from the `MapBase` of an object that owns no elements.
fn mapped<'a>(object: &Object<'a>) -> Result<(Object<'a>, [i64; 2])> {
    let base = object.with_bases().into_iter().find(|base| matches!(base.own_member("m_data"), Ok(Some(_))));
    let base = base.as_ref().unwrap_or(object);
    Ok((base.nested("m_data")?.referent()?, [variable(base, "m_rows")?, variable(base, "m_cols")?]))
}

fn matrix<'a>(object: &Object<'a>, nesting: u32) -> Result<Option<Matrix<'a>>> {
    let object = if let Kind::Reference(_) = object.ty.kind { &object.referent()? } else { object };
    let (Some(template), Some(record)) = (object.ty.template().filter(|_| nesting < MAX_NESTING), object.ty.record())
    else {
        return Ok(None);
    };
    let base = |name| object.with_bases().into_iter().find(|base| base.ty.template().is_some_and(|it| it.name == name));
    Ok(Some(match template.name.trim_start_matches("Eigen::") {
        "Matrix" | "Array" if let Some((fixed, is_row_major)) = plain_type(&record.name) => {
            let (storage, ty) = (object.nested("m_storage")?, object.template_type(0)?);
            let counts = [fixed_or(&template, 1, &storage, "m_rows")?, fixed_or(&template, 2, &storage, "m_cols")?];
            let first = match storage.nested("m_data") {
                Ok(data) if matches!(data.ty.kind, Kind::Pointer(_)) => data.referent()?,
                data => Object { ty, ..data.unwrap_or(storage) },
            };
            Matrix { first, counts, strides: strides(counts, is_row_major, 1, 0), fixed }
        }
        "Map" | "Ref"
            if let Some((fixed, is_row_major)) = template.arguments.first().and_then(|name| plain_type(name)) =>
        {
            let ((first, counts), stride) = (mapped(object)?, object.nested("m_stride")?);
            let inner = Some(variable(&stride, "m_inner")?).filter(|&inner| inner != 0).unwrap_or(1);
            Matrix {
                first,
                counts,
                strides: strides(counts, is_row_major, inner, variable(&stride, "m_outer")?),
                fixed,
            }
        }
        "VectorBlock" if let Some(block) = base("Eigen::Block") => return matrix(&block, nesting + 1),
        // Only a block of something in memory has its own pointer.
        "Block" if base("Eigen::MapBase").is_some() => {
            let Some(whole) = matrix(&object.nested("m_xpr")?, nesting + 1)? else { return Ok(None) };
            let (first, counts) = mapped(object)?;
            Matrix { first, counts, fixed: [1, 2].map(|index| template.number(index).unwrap_or(DYNAMIC)), ..whole }
        }
        "Transpose" => {
            let Some(mut matrix) = matrix(&object.nested("m_matrix")?, nesting + 1)? else { return Ok(None) };
            [&mut matrix.counts, &mut matrix.strides, &mut matrix.fixed].into_iter().for_each(|pair| pair.reverse());
            matrix
        }
        "ArrayWrapper" | "MatrixWrapper" => return matrix(&object.nested("m_expression")?, nesting + 1),
        _ => return Ok(None),
    }))
}

/// A type that is a vector has one dimension.
pub(super) fn array<'a>(object: &Object<'a>) -> Result<Option<Array<'a>>> {
    let Some(Matrix { first, counts, strides, fixed }) = matrix(object, 0)? else { return Ok(None) };
    let size = first.size()? as i64;
    let extent = |index: usize| Extent::new(0, Some(counts[index] as u64), strides[index].saturating_mul(size));
    let dimensions = match fixed {
        [_, 1] => 0..1,
        [1, _] => 1..2,
        _ => 0..2,
    };
    match first.spread(dimensions.map(extent).collect(), false).filter(|_| counts.iter().all(|&count| count >= 0)) {
        None => {
            fail(format!("its shape of {} x {} makes no sense; it may not be constructed yet", counts[0], counts[1]))
        }
        array => Ok(array),
    }
}
