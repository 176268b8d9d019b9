//! Shrinks an array, or a section of one, to the cells that a terminal or a page can show.

mod cells;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::arrays::{Array, Extent};
use super::context::Context;
use super::number::Number;
use super::value::{Axis, Value};
use super::{Result, fail};
use crate::debuginfo::Language;
use crate::inspect::expr::Expr;
use cells::{Division, Totals, add_up_in_bands};

/// Rows, then columns.
const TERMINAL_SIZE: [u64; 2] = [24, 64];
pub const MAX_CELLS: u64 = 1 << 21;
const MAX_VALUES: u64 = 1 << 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PlotDetail {
    Means,
    /// With each cell's least and greatest element.
    Extremes,
    /// Each cell is one element, and what does not fit is left out.
    Values,
}

/// The part of an array to show, and the room for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlotView {
    /// Folds a one-dimensional array into rows of this length. A last row that is not full is left out.
    pub row_length: Option<u64>,
    /// The positions along each dimension. Of more than two, only the two fastest keep more than their first.
    pub window: Vec<Range<u64>>,
    /// The most rows and columns of cells.
    pub size: [u64; 2],
    pub detail: PlotDetail,
}

/// A double that compares by its bits, so that equal pictures merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Level([u8; 8]);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Plot {
    /// Of what is shown, and none for a scalar. For a matrix the first runs down the rows, as it does on paper.
    pub axes: Vec<Axis>,
    /// Of the whole array.
    pub whole: Vec<Axis>,
    /// Which of those is the first of `axes`.
    pub first_shown: usize,
    pub columns: usize,
    /// Row by row, the mean of the elements in each cell. One NaN makes its cell NaN, so none hides.
    pub cells: Vec<Level>,
    /// NaNs stay out of these. A cell with nothing else has its least above its greatest.
    pub extremes: Vec<[Level; 2]>,
    pub values: Vec<Value>,
    /// For writing `values`.
    pub language: Language,
}

impl Level {
    fn new(value: f64) -> Self {
        Self(if value.is_nan() { f64::NAN } else { value }.to_le_bytes())
    }

    pub fn to_f64(self) -> f64 {
        f64::from_le_bytes(self.0)
    }
}

impl Array<'_> {
    fn fold(&mut self, row_length: u64) -> Result<()> {
        let [only] = self.extents[..] else { return fail("only a one-dimensional array can be folded into rows") };
        let Some(rows @ 1..) = only.axis.count.checked_div(row_length) else {
            return fail(format!("a row must have from 1 to {} elements", only.axis.count));
        };
        let down = Extent::new(0, Some(rows), only.stride.wrapping_mul(row_length as i64));
        (self.extents, self.column_major) = (vec![down, Extent::new(0, Some(row_length), only.stride)], false);
        Ok(())
    }

    /// Keeps the positions of `window` that there are, and at least one.
    fn narrow(&mut self, dimension: usize, window: Range<u64>) {
        let Extent { axis, stride, .. } = &mut self.extents[dimension];
        let start = window.start.min(axis.count - 1);
        *axis = Axis { first: axis.index(start), count: window.end.clamp(start + 1, axis.count) - start, ..*axis };
        self.first.place = self.first.place.plus(stride.wrapping_mul(start as i64));
    }

    /// Leaves at most two dimensions, and gives the number that the first of them had.
    fn cut_out(&mut self, view: &PlotView) -> usize {
        let rank = self.extents.len();
        let first = if self.column_major { 0 } else { rank.saturating_sub(2) };
        let shown = first..rank.min(first + 2);
        for dimension in 0..rank {
            let mut window = view.window.get(dimension).cloned().unwrap_or(0..u64::MAX);
            if view.detail == PlotDetail::Values && shown.contains(&dimension) {
                let room = if rank == 1 { view.size[0] * view.size[1] } else { view.size[dimension - first] };
                window.end = window.end.min(window.start.saturating_add(room));
            }
            self.narrow(dimension, window);
        }
        self.extents = self.extents[shown].to_vec();
        first
    }

    fn row_by_row(&self) -> Result<Vec<Value>> {
        let (ty, size, mut values) = (self.numeric()?, self.first.size()? as usize, Vec::new());
        Array::new(self.first.clone(), self.extents.clone(), false).scan(|bytes| {
            for element in bytes.chunks(size) {
                values.push(Number::decode(&ty, element)?.to_value());
            }
            Ok(true)
        })?;
        Ok(values)
    }
}

impl Context<'_> {
    /// With no `view`, it is the whole array for a terminal.
    pub fn plot(&self, expr: &Expr, view: Option<&PlotView>) -> Result<Plot> {
        self.plot_array(self.numbers_in(expr)?, view)
    }

    fn plot_array(&self, mut array: Array<'_>, view: Option<&PlotView>) -> Result<Plot> {
        let zero = Number::decode(&*array.numeric()?, &vec![0; array.first.size()?.min(32) as usize])?;
        let (size, detail) = view.map_or((TERMINAL_SIZE, PlotDetail::Means), |view| (view.size, view.detail));
        let limit = if detail == PlotDetail::Values { MAX_VALUES } else { MAX_CELLS };
        if array.count()? == 0 {
            return fail("that array is empty");
        } else if !(1..=limit).contains(&size[0].saturating_mul(size[1])) {
            return fail(format!("a picture has from 1 to {limit} cells"));
        } else if view.is_some() && detail != PlotDetail::Values && matches!(zero, Number::Complex(..)) {
            return fail("a picture needs real numbers; take abs, real or aimag of these, or look at a table");
        } else if view.is_none() && array.extents.len() > 2 {
            return fail("plot shows one or two dimensions; take a slice");
        }
        view.and_then(|view| view.row_length).map_or(Ok(()), |length| array.fold(length))?;
        let (whole, first_shown) = (array.axes(), view.map_or(0, |view| array.cut_out(view)));
        let mut plot = Plot { axes: array.axes(), whole, first_shown, ..Plot::default() };
        let counts = match plot.axes[..] {
            [down, across] => [down.count, across.count],
            _ => [1, array.count()?],
        };
        if detail == PlotDetail::Values {
            return Ok(Plot {
                columns: counts[1] as usize,
                values: array.row_by_row()?,
                language: self.language,
                ..plot
            });
        }
        let [down, across] = [0, 1].map(|it| Division { count: counts[it], cells: counts[it].min(size[it]) });
        let (order, with_extremes) = (array.memory_order(), detail == PlotDetail::Extremes);
        let runs_down = order == [0, 1];
        array.announce_scan(u64::MAX);
        let divisions = if runs_down { [down, across] } else { [across, down] };
        let totals = add_up_in_bands(&array.reordered(&order), divisions, with_extremes)?;
        let [heights, widths] = [down, across].map(|it| it.lengths(0..it.cells));
        for (row, &height) in heights.iter().enumerate() {
            for (column, &width) in widths.iter().enumerate() {
                let Totals { min, max, sum } =
                    totals[if runs_down { column * heights.len() + row } else { row * widths.len() + column }];
                plot.cells.push(Level::new(sum / (height * width) as f64));
                plot.extremes.extend(with_extremes.then(|| [min, max].map(Level::new)));
            }
        }
        Ok(Plot { columns: widths.len(), ..plot })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::inspect::arrays::packed;
    use crate::inspect::{Identity, Unstarted};

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        /// Each element is 1,000 times its row plus its column, whatever the order in memory.
        #[test]
        fn each_cell_has_the_elements_that_fall_into_it(
            counts in [1u64..30, 1..150],
            starts in [0u64..35, 0..160],
            lengths in [1u64..35, 1..160],
            size in [1u64..8, 1..8],
            runs_down: bool,
            column_major: bool,
        ) {
            let (program, runs_down) = (Unstarted(Default::default()), runs_down || column_major);
            let element = |at| if runs_down { at % counts[0] * 1000 + at / counts[0] } else { at / counts[1] * 1000 + at % counts[1] };
            let (context, memory) = (Context::frameless(&program, Identity::default()), Vec::from_iter((0..counts[0] * counts[1]).map(element)));
            let first = context.computed(Number::integer(0, 8, false).ty(), bytemuck::cast_slice(&memory));
            let order = if runs_down { [0, 1] } else { [1, 0] };
            let extents = packed(&counts.map(|count| Axis { first: 1, step: 1, count }), 8, order.into_iter()).unwrap();
            let window = Vec::from_iter((0..2).map(|it| starts[it]..starts[it] + lengths[it]));
            let plot = |detail| {
                let view = PlotView { row_length: None, window: window.clone(), size, detail };
                context.plot_array(Array::new(first.clone(), extents.clone(), column_major), Some(&view)).unwrap()
            };
            let [rows, columns] = [0, 1].map(|it| Vec::from_iter(starts[it].min(counts[it] - 1)..window[it].end.min(counts[it])));
            let (height, width) = (rows.len().min(size[0] as usize), columns.len().min(size[1] as usize));
            let (mut cells, mut table) = (vec![Vec::new(); height * width], Vec::new());
            for (down, row) in rows.iter().enumerate() {
                for (across, column) in columns.iter().enumerate() {
                    let value = (row * 1000 + column) as f64;
                    cells[down * height / rows.len() * width + across * width / columns.len()].push(value);
                    table.extend((down < height && across < width).then_some(value));
                }
            }
            let means = Vec::from_iter(cells.iter().map(|it| Level::new(it.iter().sum::<f64>() / it.len() as f64)));
            let extremes = Vec::from_iter(cells.iter().map(|it| [it[0], it[it.len() - 1]].map(Level::new)));
            prop_assert_eq!(plot(PlotDetail::Means).cells, means);
            prop_assert_eq!(plot(PlotDetail::Extremes).extremes, extremes);
            prop_assert_eq!(plot(PlotDetail::Means).axes[0].first, rows[0] as i64 + 1);
            prop_assert_eq!(Vec::from_iter(plot(PlotDetail::Values).values.iter().filter_map(Value::to_f64)), table);
        }
    }
}
