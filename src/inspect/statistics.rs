//! Counts, extremes and sums over an array of any size, in bounded memory.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Quad;
use serde::{Deserialize, Serialize};

use super::arrays::Array;
use super::context::Context;
use super::home::Home;
use super::number::Number;
use super::object::Place;
use super::stack::{StopPosition, ThreadView};
use super::value::{Axis, Real, Value};
use super::{Result, arithmetic, fail};
use crate::debuginfo::{Encoding, Kind, RealFormat, Type};
use crate::inspect::expr::{Binary, Expr};
use crate::os::workers;
use crate::target::Tid;

/// Independent accumulators, which the compiler turns into vector instructions.
const LANES: usize = 8;
/// What one thread takes at a time.
const PART_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Statistics {
    pub count: u64,
    /// NaNs stay out of these three.
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub sum: Real,
    pub nan: u64,
    pub infinite: u64,
    /// Its subscripts, as the language writes them.
    pub first_nan: Option<String>,
    pub is_scalar: bool,
}

pub(super) struct RunningStatistics {
    pub count: u64,
    pub min: Option<Number>,
    pub max: Option<Number>,
    pub nan: u64,
    infinite: u64,
    first_nan: Option<u64>,
    /// Exact for integers; for reals, far more precise than the elements.
    sum: Number,
    /// The format of the elements, unless they are integers.
    format: Option<RealFormat>,
}

/// A `std::complex` or `std::atomic` element is laid out as what it wraps.
pub(super) fn numeric(array: &Array<'_>) -> Result<std::sync::Arc<Type>> {
    let inner = match array.first.standard_name() {
        Some("complex" | "atomic") => ["_M_value", "_M_i"].iter().find_map(|name| array.first.nested(name).ok()),
        _ => None,
    };
    let ty = inner.map_or(array.first.ty.clone(), |inner| inner.ty);
    if matches!(ty.kind, Kind::Scalar(_) | Kind::Enumeration { .. }) {
        Ok(ty)
    } else {
        fail(format!("elements of type {} are not numbers", ty.name))
    }
}

impl RunningStatistics {
    fn new(format: Option<RealFormat>) -> Self {
        let sum = format.map_or(Number::integer(0, 16, true), |_| Number::Real(Quad::ZERO, RealFormat::Quad));
        Self { count: 0, min: None, max: None, nan: 0, infinite: 0, first_nan: None, sum, format }
    }

    /// The parts do not depend on the number of cores, so neither does the rounding of the sum.
    pub fn of(array: &Array<'_>) -> Result<Self> {
        let array = &flattened(array)?;
        array.announce_scan(u64::MAX);
        let Some(parts) = array.parts(PART_BYTES) else { return Self::of_part(array) };
        let (target, ty, column_major) = (array.first.home.target(), &array.first.ty, array.column_major);
        let mut parts = workers::map(&parts, 1, |(start, extents)| {
            let home = Home::new(ThreadView::new(target, Tid(0), StopPosition::default()), None, None);
            let first = home.object(ty.clone(), Place::Memory(*start));
            Self::of_part(&Array { first, extents: extents.clone(), column_major, sliced: 0 })
        })
        .into_iter();
        let first = parts.next().unwrap_or_else(|| Self::of_part(array));
        parts.try_fold(first?, |before, next| before.followed_by(&next?))
    }

    fn followed_by(mut self, next: &Self) -> Result<Self> {
        self.first_nan = self.first_nan.or(next.first_nan.map(|position| self.count + position));
        (self.count, self.nan, self.infinite) =
            (self.count + next.count, self.nan + next.nan, self.infinite + next.infinite);
        match next.min.zip(next.max) {
            Some((min, max)) => self.absorb(min, max, next.sum)?,
            None => self.sum = arithmetic::binary(Binary::Add, self.sum, next.sum)?,
        }
        Ok(self)
    }

    fn of_part(array: &Array<'_>) -> Result<Self> {
        let (ty, size) = (numeric(array)?, array.first.size()? as usize);
        let mut totals = Self::new(Number::decode(&ty, &vec![0; size.min(32)])?.format());
        array.scan(|bytes| {
            match (&ty.kind, size) {
                (Kind::Scalar(Encoding::Real(RealFormat::Double)), _) => totals.add_reals(bytes, f64::from_le_bytes)?,
                (Kind::Scalar(Encoding::Real(RealFormat::Single)), _) => {
                    totals.add_reals(bytes, |bytes| f32::from_le_bytes(bytes).into())?
                }
                (Kind::Scalar(Encoding::Integer { signed: true }), 4) => {
                    totals.add_integers(bytes, true, |bytes| i32::from_le_bytes(bytes).into())?
                }
                (Kind::Scalar(Encoding::Integer { signed: true }), 8) => {
                    totals.add_integers(bytes, true, |bytes| i64::from_le_bytes(bytes).into())?
                }
                (Kind::Scalar(Encoding::Integer { signed: false }), 1) => {
                    totals.add_integers(bytes, false, |bytes| u8::from_le_bytes(bytes).into())?
                }
                (Kind::Scalar(Encoding::Integer { signed: false }), 4) => {
                    totals.add_integers(bytes, false, |bytes| u32::from_le_bytes(bytes).into())?
                }
                (Kind::Scalar(Encoding::Integer { signed: false }), 8) => {
                    totals.add_integers(bytes, false, |bytes| u64::from_le_bytes(bytes).into())?
                }
                _ => bytes.chunks(size).try_for_each(|element| totals.add(Number::decode(&ty, element)?))?,
            }
            Ok(true)
        })?;
        Ok(totals)
    }

    /// As the language's own SUM would give it: one NaN spoils it.
    pub fn total(&self) -> Number {
        match (self.sum, self.format) {
            (_, Some(format)) if self.nan > 0 => Number::Real(Quad::NAN, format),
            (Number::Complex(real, imaginary, _), Some(format)) => Number::complex(real, imaginary, format),
            (sum, Some(format)) => Number::real(sum.parts().0, format),
            (sum, None) => sum,
        }
    }

    fn add(&mut self, number: Number) -> Result<()> {
        if number.is_nan() {
            self.first_nan.get_or_insert(self.count);
            self.nan += 1;
        } else {
            self.infinite += u64::from(number.parts().0.is_infinite() || number.parts().1.is_infinite());
            self.absorb(number, number, number)?;
        }
        self.count += 1;
        Ok(())
    }

    fn absorb(&mut self, min: Number, max: Number, sum: Number) -> Result<()> {
        self.sum = arithmetic::binary(Binary::Add, self.sum, sum)?;
        for (best, candidate, better) in [(&mut self.min, min, Binary::Less), (&mut self.max, max, Binary::Greater)] {
            if !matches!(candidate, Number::Complex(..))
                && best.map_or(Ok(true), |best| arithmetic::binary(better, candidate, best).map(Number::is_true))?
            {
                *best = Some(candidate);
            }
        }
        Ok(())
    }

    fn add_integers<const N: usize>(
        &mut self,
        bytes: &[u8],
        signed: bool,
        decode: impl Fn([u8; N]) -> i128,
    ) -> Result<()> {
        let values = bytes.as_chunks().0.iter().map(|&element| decode(element));
        let (min, max, sum) = values
            .fold((i128::MAX, i128::MIN, 0), |(min, max, sum), value| (min.min(value), max.max(value), sum + value));
        self.count += (bytes.len() / N) as u64;
        self.absorb(
            Number::integer(min, N as u8, signed),
            Number::integer(max, N as u8, signed),
            Number::integer(sum, 16, true),
        )
    }

    fn add_reals<const N: usize>(&mut self, bytes: &[u8], decode: impl Fn([u8; N]) -> f64 + Copy) -> Result<()> {
        let (elements, format) = (bytes.as_chunks().0, self.format.unwrap_or(RealFormat::Double));
        let real = |value: f64, format| Number::Real(Real::from_f64(value).widened(), format);
        let (mut min, mut max, sum) = extremes_and_sum(elements, decode);
        let (mut sum, mut nan) = (real(sum, RealFormat::Quad), 0);
        // A NaN, an infinity or an overflow shows in the sum. Only then is each element looked at.
        if !sum.parts().0.is_finite() {
            let (mut scaled, scale) = (0.0, (elements.len() as f64 + 1.0).log2().ceil().exp2());
            (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
            for (index, value) in elements.iter().map(|&element| decode(element)).enumerate() {
                if value.is_nan() {
                    self.first_nan.get_or_insert(self.count + index as u64);
                    nan += 1;
                } else {
                    (min, max, scaled) = (min.min(value), max.max(value), scaled + value / scale);
                    self.infinite += u64::from(value.is_infinite());
                }
            }
            sum = arithmetic::binary(Binary::Multiply, real(scaled, RealFormat::Quad), real(scale, RealFormat::Quad))?;
        }
        (self.count, self.nan) = (self.count + elements.len() as u64, self.nan + nan);
        if nan < elements.len() as u64 { self.absorb(real(min, format), real(max, format), sum) } else { Ok(()) }
    }
}

fn extremes_and_sum<const N: usize>(elements: &[[u8; N]], decode: impl Fn([u8; N]) -> f64 + Copy) -> (f64, f64, f64) {
    #[inline(always)]
    fn portable<const N: usize>(elements: &[[u8; N]], decode: impl Fn([u8; N]) -> f64) -> (f64, f64, f64) {
        let (mut min, mut max, mut sum) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES], [0.0; LANES]);
        let mut add = |lane: usize, value: f64| {
            min[lane] = if value < min[lane] { value } else { min[lane] };
            max[lane] = if value > max[lane] { value } else { max[lane] };
            sum[lane] += value;
        };
        let (groups, rest) = elements.as_chunks::<LANES>();
        groups.iter().for_each(|group| (0..LANES).for_each(|lane| add(lane, decode(group[lane]))));
        rest.iter().enumerate().for_each(|(lane, &element)| add(lane, decode(element)));
        (
            min.into_iter().fold(f64::INFINITY, f64::min),
            max.into_iter().fold(f64::NEG_INFINITY, f64::max),
            sum.into_iter().sum(),
        )
    }
    crate::target::arch::with_widest_vectors(
        #[inline(always)]
        || portable(elements, decode),
    )
}

/// An array of fixed-size arrays, such as a slice of a pointer to rows, as one array.
pub(super) fn flattened<'a>(array: &Array<'a>) -> Result<Array<'a>> {
    let mut array = array.clone();
    while array.extents.len() < 16
        && array.first.address_if_any().is_some()
        && (matches!(array.first.ty.kind, Kind::Array(_)) || array.first.standard_name() == Some("array"))
    {
        let Some(inner) = array.first.array()? else { break };
        (array.first, array.extents) = (inner.first, [array.extents, inner.extents].concat());
    }
    Ok(array)
}

impl Context<'_> {
    pub fn statistics(&self, expr: &Expr) -> Result<Statistics> {
        let operand = self.evaluate(expr)?;
        let array = self.array(&operand)?.as_ref().map(flattened).transpose()?;
        let totals = match &array {
            Some(array) => RunningStatistics::of(array)?,
            None if operand.type_name().ends_with('*') => {
                return fail("that is a pointer; say how many elements it has with a slice, as in p[0:99]");
            }
            None => {
                let number = self.number(&operand)?;
                let mut totals = RunningStatistics::new(number.format());
                totals.add(number).map(|()| totals)?
            }
        };
        let first_nan = array
            .as_ref()
            .zip(totals.first_nan)
            .map(|(array, position)| Axis::subscripts(&array.axes(), array.column_major, position));
        let (min, max, sum) = (
            totals.min.map(Number::to_value),
            totals.max.map(Number::to_value),
            Real::rounded(totals.sum.parts().0, RealFormat::Quad),
        );
        Ok(Statistics {
            count: totals.count,
            min,
            max,
            sum,
            nan: totals.nan,
            infinite: totals.infinite,
            first_nan,
            is_scalar: array.is_none(),
        })
    }
}

impl Statistics {
    pub fn mean(&self) -> Option<f64> {
        let count = Quad::from_u128((self.count - self.nan).into()).value;
        self.min.as_ref().map(|_| Real::rounded((self.sum.widened() / count).value, RealFormat::Double).to_f64())
    }

    /// The figures over all ranks; each part counts as often as it is given.
    pub fn total<'a>(parts: impl Iterator<Item = (&'a Self, u64)>) -> Self {
        let zero = Real::rounded(Quad::ZERO, RealFormat::Quad);
        let mut total =
            Self { count: 0, min: None, max: None, sum: zero, nan: 0, infinite: 0, first_nan: None, is_scalar: false };
        let order = |a: &Value, b: &Value| match (a, b) {
            (Value::Integer { value: a, .. }, Value::Integer { value: b, .. }) => a.cmp(b),
            _ => a.to_f64().unwrap_or(0.0).total_cmp(&b.to_f64().unwrap_or(0.0)),
        };
        for (part, times) in parts {
            total.count += part.count * times;
            total.nan += part.nan * times;
            total.infinite += part.infinite * times;
            total.sum = Real::rounded(
                (total.sum.widened() + (part.sum.widened() * Quad::from_u128(times.into()).value).value).value,
                RealFormat::Quad,
            );
            total.min = total.min.into_iter().chain(part.min.clone()).min_by(order);
            total.max = total.max.into_iter().chain(part.max.clone()).max_by(order);
        }
        total
    }
}
