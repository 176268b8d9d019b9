//! Writes an array's elements as NumPy's `.npy` format has them, or as comma-separated text.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use npyz::WriterBuilder;
use serde::{Deserialize, Serialize};

use super::arrays::Array;
use super::context::Context;
use super::expr::Expr;
use super::number::Number;
use super::value::{Axis, Real};
use super::{InspectError, Result, fail};
use crate::debuginfo::{Encoding, Kind, Processor, RealFormat};

/// What a file must say of an array.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ArrayShape {
    /// NumPy's name for the type of the elements, such as `<f8`. `None` if it has none.
    dtype: Option<String>,
    pub type_name: String,
    /// In the order in which the language writes subscripts.
    pub counts: Vec<u64>,
    /// The first index varies fastest in memory.
    pub is_column_major: bool,
    pub bytes: u64,
}

/// What the bytes that `scan_numbers` gives are.
pub struct NumberLayout {
    pub encoding: Encoding,
    pub size: u8,
    /// A scalar has none.
    pub axes: Vec<Axis>,
    pub is_column_major: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArrayFormat {
    /// Only the elements, which follow `ArrayShape::npy_header`.
    Npy { is_column_major: bool },
    /// The last index varies fastest, and each line has so many elements.
    Csv { columns: u64 },
}

/// `2 x 3 of double`.
impl std::fmt::Display for ArrayShape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counts = self.counts.iter().map(u64::to_string).collect::<Vec<_>>().join(" x ");
        if counts.is_empty() {
            write!(f, "one {}", self.type_name)
        } else {
            write!(f, "{counts} of {}", self.type_name)
        }
    }
}

impl ArrayShape {
    /// Whether one file can hold arrays of both.
    pub fn stacks_with(&self, other: &Self) -> bool {
        (&self.dtype, &self.counts) == (&other.dtype, &other.counts)
    }

    /// For these arrays, or with `stacked` for so many of them along a new first axis.
    pub fn npy_header(&self, stacked: Option<u64>, is_column_major: bool) -> io::Result<Vec<u8>> {
        let unknown =
            || io::Error::other(format!("NumPy has no type for {}; cast it, or save it as .csv", self.type_name));
        let dtype = npyz::DType::Plain(self.dtype.as_ref().and_then(|name| name.parse().ok()).ok_or_else(unknown)?);
        let order = if is_column_major { npyz::Order::Fortran } else { npyz::Order::C };
        let counts: Vec<u64> = stacked.into_iter().chain(self.counts.iter().copied()).collect();
        npyz::WriteOptions::new_header_only()
            .dtype(dtype)
            .shape(&counts)
            .order(order)
            .writer(Vec::new())
            .write_header_only()
    }
}

/// NumPy's real of 16 bytes is the processor's `long double`.
fn dtype(number: Number, processor: Processor) -> Option<String> {
    let is_known = |format: RealFormat| format.size() < 16 || format == RealFormat::Extended.on(processor);
    Some(match number {
        Number::Logical(_) => "|b1".to_owned(),
        Number::Integer { size: 1, signed, .. } => if signed { "|i1" } else { "|u1" }.to_owned(),
        Number::Integer { size: size @ (2 | 4 | 8), signed, .. } => {
            format!("<{}{size}", if signed { 'i' } else { 'u' })
        }
        Number::Real(_, format) if is_known(format) => format!("<f{}", format.size()),
        Number::Complex(.., format) if is_known(format) => format!("<c{}", 2 * format.size()),
        _ => return None,
    })
}

/// As short as reads back exactly, and as NumPy reads it.
fn write_number(text: &mut Vec<u8>, number: Number) -> io::Result<()> {
    match number {
        Number::Integer { value, signed: false, .. } => write!(text, "{}", value as u128),
        Number::Integer { value, .. } => write!(text, "{value}"),
        Number::Logical(truth) => write!(text, "{}", u8::from(truth)),
        Number::Real(_, RealFormat::Single) => write!(text, "{:?}", number.to_f64() as f32),
        Number::Real(real, _) if Real::from_f64(number.to_f64()).widened() != real && !number.is_nan() => {
            write!(text, "{real}")
        }
        Number::Real(..) => write!(text, "{:?}", number.to_f64()),
        Number::Complex(real, imaginary, format) => {
            let (mut second, part) = (Vec::new(), |value| Number::Real(value, format));
            write_number(text, part(real)).and_then(|()| write_number(&mut second, part(imaginary)))?;
            text.write_all(&[if second.starts_with(b"-") { &b""[..] } else { b"+" }, &second, b"j"].concat())
        }
    }
}

impl<'a> Context<'a> {
    /// Truth values of every size become single bytes.
    fn to_be_saved(&self, expr: &Expr) -> Result<(Array<'a>, ArrayShape)> {
        let mut array = self.numbers_in(expr)?;
        if matches!(array.numeric()?.kind, Kind::Scalar(Encoding::Logical)) {
            array = self.converted_elements(array, Number::Logical(true).ty())?;
        }
        let (ty, rank) = (array.numeric()?, array.extents.len());
        let zero = Number::decode(&ty, &vec![0; array.first.size()? as usize])?;
        let shape = ArrayShape {
            dtype: dtype(zero, self.thread.target.processor()),
            // A library's typedef for its elements can fill lines.
            type_name: if ty.name.contains("::") { zero.ty() } else { ty }.name.to_string(),
            counts: array.axes().iter().map(|axis| axis.count).collect(),
            is_column_major: rank > 1 && array.memory_order().into_iter().eq(0..rank),
            bytes: array.size()?,
        };
        Ok((array, shape))
    }

    pub fn array_shape(&self, expr: &Expr) -> Result<ArrayShape> {
        self.to_be_saved(expr).map(|(_, shape)| shape)
    }

    pub fn number_layout(&self, expr: &Expr) -> Result<NumberLayout> {
        let (array, _) = self.to_be_saved(expr)?;
        let (ty, size) = (array.numeric()?, array.first.size()?);
        let Kind::Scalar(encoding) = Number::decode(&ty, &vec![0; size as usize])?.ty().kind else {
            return fail(format!("a value of type {} is not a number", ty.name));
        };
        Ok(NumberLayout { encoding, size: size as u8, axes: array.axes(), is_column_major: array.column_major })
    }

    /// Gives `visit` whole elements in the language's order, until it returns false.
    pub fn scan_numbers(&self, expr: &Expr, mut visit: impl FnMut(&[u8]) -> bool) -> Result<()> {
        self.to_be_saved(expr)?.0.scan(|bytes| Ok(visit(bytes)))
    }

    /// Appends it to `file`, and fails unless it still has `shape`. The outer error is the file's.
    pub fn write_array(
        &self,
        expr: &Expr,
        shape: &ArrayShape,
        format: ArrayFormat,
        file: &File,
    ) -> io::Result<Result<()>> {
        let (start, mut failure) = (file.metadata()?.len(), None);
        let mut write = |offset: u64, bytes: &[u8]| {
            file.write_all_at(bytes, start + offset).map_err(|error| failure = Some(error)).is_ok()
        };
        let outcome = self.to_be_saved(expr).and_then(|(array, now)| {
            if now != *shape {
                return fail("its shape changed while it was being saved");
            }
            let mut order = Vec::from_iter(0..array.extents.len());
            if format != (ArrayFormat::Npy { is_column_major: true }) {
                order.reverse();
            }
            let (array, ty, size) = (array.reordered(&order), array.numeric()?, array.first.size()? as usize);
            array.announce_scan(u64::MAX);
            let ArrayFormat::Csv { columns } = format else { return array.scan_in_any_order(write) };
            let (mut text, mut written, mut end) = (Vec::new(), 0u64, 0);
            array.scan(|bytes| {
                text.clear();
                for element in bytes.chunks(size) {
                    let wrote = match (&ty.kind, element.first_chunk()) {
                        (Kind::Scalar(Encoding::Real(RealFormat::Double)), Some(&bits)) => {
                            write!(text, "{:?}", f64::from_le_bytes(bits))
                        }
                        _ => write_number(&mut text, Number::decode(&ty, element)?),
                    };
                    wrote.map_err(|error| InspectError::from(error.to_string()))?;
                    written += 1;
                    text.push(if written.is_multiple_of(columns) { b'\n' } else { b',' });
                }
                end += text.len() as u64;
                Ok(write(end - text.len() as u64, &text))
            })
        });
        failure.map_or(Ok(outcome), Err)
    }
}
