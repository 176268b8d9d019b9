//! Shrinks an array to the few cells that a terminal can show.

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::number::Number;
use super::value::{Axis, Real};
use super::{Result, fail};
use crate::debuginfo::{Encoding, Kind, RealFormat};
use crate::inspect::expr::Expr;

const MAX_COLUMNS: u64 = 64;
const MAX_ROWS: u64 = 24;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Plot {
    /// None for a scalar. For a matrix the first runs down the rows, as it does on paper.
    pub axes: Vec<Axis>,
    pub columns: usize,
    /// Row by row, the mean of the elements in each cell. One NaN makes its cell NaN, so none hides.
    pub cells: Vec<Real>,
}

impl Context<'_> {
    pub fn plot(&self, expr: &Expr) -> Result<Plot> {
        let array = self.numbers_in(expr)?;
        let (ty, size, axes) = (array.numeric()?, array.first.size()? as usize, array.axes());
        let (height, width) = match axes[..] {
            _ if array.count()? == 0 => return fail("that array is empty"),
            [] => (1, 1),
            [only] => (1, only.count),
            [down, across] => (down.count, across.count),
            _ => return fail("plot shows one or two dimensions; take a slice"),
        };
        let (rows, columns) = (height.min(MAX_ROWS), width.min(MAX_COLUMNS));
        let (mut cells, mut position) = (vec![(0.0, 0u64); (rows * columns) as usize], 0);
        let (order, runs_down) = (array.memory_order(), axes.len() == 2 && array.memory_order()[0] == 0);
        array.announce_scan(u64::MAX);
        array.reordered(&order).scan(|bytes| {
            for element in bytes.chunks(size) {
                let (down, across) = if runs_down {
                    (position % height, position / height)
                } else {
                    (position / width, position % width)
                };
                let value = match (&ty.kind, element.first_chunk()) {
                    (Kind::Scalar(Encoding::Real(RealFormat::Double)), Some(&bits)) => f64::from_le_bytes(bits),
                    _ => Number::decode(&ty, element)?.to_f64(),
                };
                let cell = &mut cells[(down * rows / height * columns + across * columns / width) as usize];
                (*cell, position) = ((cell.0 + value, cell.1 + 1), position + 1);
            }
            Ok(true)
        })?;
        Ok(Plot {
            axes,
            columns: columns as usize,
            cells: cells.into_iter().map(|(sum, count)| Real::from_f64(sum / count as f64)).collect(),
        })
    }
}
