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
use super::{Result, arithmetic};
use crate::debuginfo::{Encoding, Kind, Language, RealFormat};
use crate::inspect::expr::{Binary, Expr};
use crate::os::workers;
use crate::target::Tid;

/// Independent accumulators, which the compiler turns into vector instructions.
const LANES: usize = 8;
/// What one thread takes at a time.
pub(super) const PART_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Statistics {
    pub count: u64,
    /// NaNs stay out of these three.
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub sum: Real,
    pub nan: u64,
    pub infinite: u64,
    /// Like the next two: the subscripts of the first such element, as the language writes them.
    pub first_nan: Option<String>,
    pub min_at: Option<String>,
    pub max_at: Option<String>,
    pub is_scalar: bool,
}

/// A number, and the first place at which it comes in the array's `memory_order`.
type Extreme = (Number, u64);

pub(super) struct RunningStatistics {
    pub count: u64,
    pub min: Option<Extreme>,
    pub max: Option<Extreme>,
    pub nan: u64,
    infinite: u64,
    first_nan: Option<u64>,
    /// Exact for integers; for reals, far more precise than the elements.
    sum: Number,
    /// The format of the elements, unless they are integers.
    format: Option<RealFormat>,
}

impl RunningStatistics {
    fn new(format: Option<RealFormat>) -> Self {
        let sum = format.map_or(Number::integer(0, 16, true), |_| Number::Real(Quad::ZERO, RealFormat::Quad));
        Self { count: 0, min: None, max: None, nan: 0, infinite: 0, first_nan: None, sum, format }
    }

    /// The parts do not depend on the number of cores, so neither does the rounding of the sum.
    pub fn of(array: &Array<'_>) -> Result<Self> {
        let array = &array.reordered(&array.memory_order());
        array.announce_scan(u64::MAX);
        let Some(parts) = array.parts(PART_BYTES) else { return Self::of_part(array) };
        let (target, ty, column_major) = (array.first.home.target(), &array.first.ty, array.column_major);
        let mut parts = workers::map(&parts, 1, |(start, extents)| {
            let home = Home::new(ThreadView::new(target, Tid(0), StopPosition::default()), None, None);
            let first = home.object(ty.clone(), Place::Memory(*start));
            Self::of_part(&Array::new(first, extents.clone(), column_major))
        })
        .into_iter();
        let first = parts.next().unwrap_or_else(|| Self::of_part(array));
        parts.try_fold(first?, |before, next| before.followed_by(&next?))
    }

    fn followed_by(mut self, next: &Self) -> Result<Self> {
        self.first_nan = self.first_nan.or(next.first_nan.map(|position| self.count + position));
        match next.min.zip(next.max) {
            Some((min, max)) => self.absorb([min.0, max.0], next.sum, |which| [min.1, max.1][which] as usize)?,
            None => self.sum = arithmetic::binary(Binary::Add, self.sum, next.sum)?,
        }
        (self.count, self.nan, self.infinite) =
            (self.count + next.count, self.nan + next.nan, self.infinite + next.infinite);
        Ok(self)
    }

    fn of_part(array: &Array<'_>) -> Result<Self> {
        let (ty, size) = (array.numeric()?, array.first.size()? as usize);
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
            self.absorb([number; 2], number, |_| 0)?;
        }
        self.count += 1;
        Ok(())
    }

    /// Takes the least and the greatest of the next elements. `find` gives the place of either among those.
    fn absorb(&mut self, extremes: [Number; 2], sum: Number, find: impl Fn(usize) -> usize) -> Result<()> {
        self.sum = arithmetic::binary(Binary::Add, self.sum, sum)?;
        for (which, best, better) in [(0, &mut self.min, Binary::Less), (1, &mut self.max, Binary::Greater)] {
            let candidate = extremes[which];
            if !matches!(candidate, Number::Complex(..))
                && best.map_or(Ok(true), |best| arithmetic::binary(better, candidate, best.0).map(Number::is_true))?
            {
                *best = Some((candidate, self.count + find(which) as u64));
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
            .clone()
            .fold((i128::MAX, i128::MIN, 0), |(min, max, sum), value| (min.min(value), max.max(value), sum + value));
        let find = |which: usize| values.clone().position(|value| value == [min, max][which]).unwrap_or(0);
        self.absorb([min, max].map(|it| Number::integer(it, N as u8, signed)), Number::integer(sum, 16, true), find)?;
        self.count += (bytes.len() / N) as u64;
        Ok(())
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
        if nan < elements.len() as u64 {
            let find = |which: usize| elements.iter().position(|&it| decode(it) == [min, max][which]).unwrap_or(0);
            self.absorb([real(min, format), real(max, format)], sum, find)?;
        }
        (self.count, self.nan) = (self.count + elements.len() as u64, self.nan + nan);
        Ok(())
    }
}

/// NaNs stay out of the first two.
pub(super) fn extremes_and_sum<const N: usize>(
    elements: &[[u8; N]],
    decode: impl Fn([u8; N]) -> f64 + Copy,
) -> (f64, f64, f64) {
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

impl Context<'_> {
    pub fn statistics(&self, expr: &Expr) -> Result<Statistics> {
        let array = self.numbers_in(expr)?;
        let (totals, is_scalar) = (RunningStatistics::of(&array)?, array.extents.is_empty());
        let subscripts = |position: u64| {
            let indices = array.axes().into_iter().zip(array.positions(position)).map(|(axis, at)| axis.index(at));
            let written = (!is_scalar).then(|| Axis::written(&Vec::from_iter(indices), array.column_major))?;
            Some(if self.language == Language::Python { written.replace("][", ",") } else { written })
        };
        Ok(Statistics {
            count: totals.count,
            min: totals.min.map(|(number, _)| number.to_value()),
            max: totals.max.map(|(number, _)| number.to_value()),
            sum: Real::rounded(totals.sum.parts().0, RealFormat::Quad),
            nan: totals.nan,
            infinite: totals.infinite,
            first_nan: totals.first_nan.and_then(subscripts),
            min_at: totals.min.and_then(|(_, position)| subscripts(position)),
            max_at: totals.max.and_then(|(_, position)| subscripts(position)),
            is_scalar,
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
        let (min, max, first_nan, min_at, max_at) = Default::default();
        let mut total =
            Self { count: 0, min, max, sum: zero, nan: 0, infinite: 0, first_nan, min_at, max_at, is_scalar: false };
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
