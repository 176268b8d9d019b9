//! Adds up the elements of an array into cells, in one pass over its memory.

use std::ops::Range;

use crate::debuginfo::{Encoding, Kind, RealFormat, Type};
use crate::inspect::Result;
use crate::inspect::arrays::Array;
use crate::inspect::home::Home;
use crate::inspect::number::Number;
use crate::inspect::object::Place;
use crate::inspect::stack::{StopPosition, ThreadView};
use crate::inspect::statistics::{PART_BYTES, extremes_and_sum};
use crate::os::workers;
use crate::target::Tid;

const MAX_BANDS: u64 = 256;
/// From so many elements on, vector instructions repay their set-up.
const LONG_RUN: usize = 64;

/// How the positions along one dimension fall into cells.
#[derive(Clone, Copy)]
pub struct Division {
    pub count: u64,
    pub cells: u64,
}

impl Division {
    fn start(self, cell: u64) -> u64 {
        (u128::from(cell) * u128::from(self.count)).div_ceil(self.cells.into()) as u64
    }

    pub fn lengths(self, cells: Range<u64>) -> Vec<u64> {
        cells.map(|cell| self.start(cell + 1) - self.start(cell)).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Totals {
    pub min: f64,
    pub max: f64,
    pub sum: f64,
}

impl Totals {
    const NONE: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0 };

    #[inline(always)]
    fn add(&mut self, run: &[f64], with_extremes: bool) {
        if with_extremes || run.len() >= LONG_RUN {
            let (min, max, sum) = extremes_and_sum(bytemuck::cast_slice(run), f64::from_ne_bytes);
            *self = Self { min: self.min.min(min), max: self.max.max(max), sum: self.sum + sum };
        } else {
            self.sum += run.iter().sum::<f64>();
        }
    }
}

/// Replaces `numbers` with the elements in `bytes`.
fn decode(ty: &Type, size: usize, bytes: &[u8], numbers: &mut Vec<f64>) -> Result<()> {
    fn each<const N: usize>(bytes: &[u8], numbers: &mut Vec<f64>, decode: impl Fn([u8; N]) -> f64) {
        numbers.extend(bytes.as_chunks().0.iter().map(|&element| decode(element)));
    }
    numbers.clear();
    match (&ty.kind, size) {
        (Kind::Scalar(Encoding::Real(RealFormat::Double)), _) => each(bytes, numbers, f64::from_le_bytes),
        (Kind::Scalar(Encoding::Real(RealFormat::Single)), _) => {
            each(bytes, numbers, |it| f32::from_le_bytes(it).into())
        }
        (Kind::Scalar(Encoding::Integer { signed: true }), 4) => {
            each(bytes, numbers, |it| i32::from_le_bytes(it).into())
        }
        (Kind::Scalar(Encoding::Integer { signed: true }), 8) => {
            each(bytes, numbers, |it| i64::from_le_bytes(it) as f64)
        }
        (Kind::Scalar(Encoding::Integer { signed: false }), 1) => each(bytes, numbers, |[it]| it.into()),
        (Kind::Scalar(Encoding::Integer { signed: false }), 4) => {
            each(bytes, numbers, |it| u32::from_le_bytes(it).into())
        }
        (Kind::Scalar(Encoding::Integer { signed: false }), 8) => {
            each(bytes, numbers, |it| u64::from_le_bytes(it) as f64)
        }
        _ => {
            for element in bytes.chunks(size) {
                numbers.push(Number::decode(ty, element)?.to_f64());
            }
        }
    }
    Ok(())
}

/// The cells of an array that is in memory order. `fast` and `slow` give how many positions each cell spans.
fn add_up(array: &Array<'_>, fast: &[u64], slow: &[u64], with_extremes: bool) -> Result<Vec<Totals>> {
    let (ty, size) = (array.numeric()?, array.first.size()? as usize);
    let (mut totals, mut numbers) = (vec![Totals::NONE; fast.len() * slow.len()], Vec::new());
    let mut lines = slow.iter().enumerate().flat_map(|(band, &lines)| (0..lines).map(move |_| band * fast.len()));
    let (mut line, mut column, mut left) = (lines.next().unwrap_or(0), 0, fast[0]);
    array.scan(|bytes| {
        let mut rest = match (&ty.kind, bytemuck::try_cast_slice(bytes)) {
            (Kind::Scalar(Encoding::Real(RealFormat::Double)), Ok(doubles)) => doubles,
            _ => decode(&ty, size, bytes, &mut numbers).map(|()| &numbers[..])?,
        };
        while !rest.is_empty() {
            let (run, after) = rest.split_at(left.min(rest.len() as u64) as usize);
            totals[line + column].add(run, with_extremes);
            (rest, left) = (after, left - run.len() as u64);
            if left == 0 {
                (line, column) =
                    if column + 1 < fast.len() { (line, column + 1) } else { (lines.next().unwrap_or(0), 0) };
                left = fast[column];
            }
        }
        Ok(true)
    })?;
    Ok(totals)
}

/// As `add_up`, on all cores. Each takes a band of whole cells, so the sums do not depend on how many there are.
pub(super) fn add_up_in_bands(array: &Array<'_>, divisions: [Division; 2], with_extremes: bool) -> Result<Vec<Totals>> {
    let [fast, slow] = divisions.map(|it| it.lengths(0..it.cells));
    let cut = usize::from(divisions[1].count > 1);
    let (division, count) = (divisions[cut], (array.size()? / PART_BYTES).min(MAX_BANDS).min(divisions[cut].cells));
    let (Place::Memory(start), Some(_), 2..) = (&array.first.place, array.first.ty.size, count) else {
        return add_up(array, &fast, &slow, with_extremes);
    };
    let bands = Division { count: division.cells, cells: count };
    let bands = Vec::from_iter((0..count).map(|band| bands.start(band)..bands.start(band + 1)));
    let (start, target, ty, extents) = (*start, array.first.home.target(), &array.first.ty, &array.extents);
    let parts = workers::map(&bands, 1, |cells| {
        let (mut extents, first, own) = (extents.clone(), division.start(cells.start), division.lengths(cells.clone()));
        extents[cut].axis.count = own.iter().sum();
        let home = Home::new(ThreadView::new(target, Tid(0), StopPosition::default()), None, None);
        let place = Place::Memory(start.plus(extents[cut].stride.wrapping_mul(first as i64)));
        let (fast, slow) = if cut == 0 { (&own, &slow) } else { (&fast, &own) };
        add_up(&Array::new(home.object(ty.clone(), place), extents, true), fast, slow, with_extremes)
    });
    Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
