//! Charts and heat maps, drawn with text.

use crate::inspect::{Axis, Plot};
use crate::pt_set::PtSet;

const HEIGHT: usize = 8;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SHADES: [char; 10] = ['·', '.', ':', '-', '=', '+', '*', '#', '%', '@'];
const NOT_FINITE: char = '!';
const MAX_COLUMNS: usize = 64;

/// Maps finite values to 0..=1.
#[derive(Clone, Copy)]
pub struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    pub fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let finite = || values.clone().filter(|value| value.is_finite());
        Self { low: finite().reduce(f64::min).unwrap_or(0.0), high: finite().reduce(f64::max).unwrap_or(0.0) }
    }

    fn level(&self, value: f64, levels: usize) -> usize {
        // Halves, so that the difference of two huge values does not overflow.
        let share = if self.high > self.low {
            (value / 2.0 - self.low / 2.0) / (self.high / 2.0 - self.low / 2.0)
        } else {
            0.0
        };
        (share * (levels - 1) as f64).round() as usize
    }
}

fn brief(value: f64) -> String {
    super::numbers::double(format!("{value:.4e}").parse().unwrap_or(value))
}

fn legend(values: &[f64]) -> &'static str {
    if values.iter().all(|value| value.is_finite()) { "" } else { "   ! marks NaN or infinity" }
}

/// The first and last index under a picture of this width.
fn ends(first: i64, last: i64, width: usize) -> String {
    let first = first.to_string();
    format!("{first} {last:>0$}", width.saturating_sub(first.len() + 1))
}

fn last_index(axis: &Axis) -> i64 {
    axis.index(axis.count - 1)
}

fn chart(values: &[f64], scale: Scale, first: i64, last: i64) -> String {
    let thickness = (MAX_COLUMNS / values.len().max(1)).clamp(1, 4);
    let (top, bottom) = (brief(scale.high), brief(scale.low));
    let margin = top.len().max(bottom.len());
    let row = |row: usize| {
        let cell = |&value: &f64| {
            if value.is_finite() {
                EIGHTHS[(scale.level(value, 8 * HEIGHT) + 1).saturating_sub(8 * row).min(8)]
            } else {
                NOT_FINITE
            }
        };
        let label =
            [(HEIGHT - 1, &top), (0, &bottom)].into_iter().find(|label| label.0 == row).map_or("", |label| label.1);
        format!(
            "{label:>margin$} |{}",
            values.iter().flat_map(|value| std::iter::repeat_n(cell(value), thickness)).collect::<String>().trim_end()
        )
    };
    let rows: Vec<String> = (0..HEIGHT).rev().map(row).collect();
    format!("{}\n{:margin$}  {}{}", rows.join("\n"), "", ends(first, last, values.len() * thickness), legend(values))
}

fn heat_map(values: &[f64], scale: Scale, columns: usize, down: &Axis, across: &Axis) -> String {
    let (rows, thickness) = ((values.len() / columns) as u64, (MAX_COLUMNS / columns).clamp(1, 2));
    let margin = [down.first, last_index(down)].map(|index| index.to_string().len()).into_iter().max().unwrap_or(1);
    let shade = |&value: &f64| {
        std::iter::repeat_n(
            if value.is_finite() { SHADES[scale.level(value, SHADES.len())] } else { NOT_FINITE },
            thickness,
        )
    };
    let row = |(row, cells): (u64, &[f64])| {
        format!(
            "{:>margin$} |{}\n",
            down.index((row * down.count).div_ceil(rows)),
            cells.iter().flat_map(shade).collect::<String>()
        )
    };
    let picture: String = (0..).zip(values.chunks(columns)).map(row).collect();
    let key = format!("{} {} {}", brief(scale.low), String::from_iter(SHADES), brief(scale.high));
    format!(
        "{picture}{:margin$}  {}\n{key}{}",
        "",
        ends(across.first, last_index(across), columns * thickness),
        legend(values)
    )
}

pub fn plot(plot: &Plot, scale: Scale) -> String {
    let values: Vec<f64> = plot.cells.iter().map(|cell| cell.to_f64()).collect();
    let elements: u64 = plot.axes.iter().map(|axis| axis.count).product();
    let picture = match &plot.axes[..] {
        [only] => chart(&values, scale, only.first, last_index(only)),
        [down, across] => heat_map(&values, scale, plot.columns, down, across),
        _ => return values.iter().copied().map(super::numbers::double).collect(),
    };
    if elements > values.len() as u64 {
        format!("{picture}\neach cell is the mean of about {} elements", elements.div_ceil(values.len() as u64))
    } else {
        picture
    }
}

/// One column for each process, or for each group of neighbours if they are many.
pub fn chart_across_ranks(values: &[(PtSet, f64)]) -> String {
    let mut by_process: Vec<(u32, f64)> = values
        .iter()
        .flat_map(|(set, value)| set.processes().iter().map(|process| (process, *value)).collect::<Vec<_>>())
        .collect();
    by_process.sort_by_key(|pair| pair.0);
    let group = by_process.len().div_ceil(MAX_COLUMNS).max(1);
    let means: Vec<f64> = by_process
        .chunks(group)
        .map(|group| group.iter().map(|pair| pair.1).sum::<f64>() / group.len() as f64)
        .collect();
    let [first, last] = [by_process.first(), by_process.last()].map(|pair| pair.map_or(0, |pair| pair.0.into()));
    chart(&means, Scale::of(means.iter().copied()), first, last)
        + &if group > 1 {
            format!("\nby process; each column is the mean of {group}")
        } else {
            "\nby process".to_owned()
        }
}
