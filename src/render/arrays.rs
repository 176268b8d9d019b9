//! Arrays in columns, in the language's order, with equal neighbours collapsed.

use super::style::named_value;
use crate::inspect::{Axis, Value};

/// Fewer equal neighbours than this are simply repeated.
const SHORTEST_RUN: u64 = 5;
/// In a row of a matrix up to this long, equal neighbours are repeated too, so that the columns line up.
const LONGEST_SPELLED_ROW: u64 = 32;
const LINE_WIDTH: usize = 76;

fn total(axes: &[Axis]) -> u64 {
    axes.iter().fold(1, |total, axis| total.saturating_mul(axis.count))
}

fn unshown(axes: &[Axis], runs: &[(u64, Value)]) -> Option<u64> {
    Some(runs.iter().fold(total(axes), |left, run| left.saturating_sub(run.0))).filter(|&left| left > 0)
}

/// `[2:7]`, `(1:4,3)`, or across rows `[0][2]:[3][1]`.
fn span(axes: &[Axis], column_major: bool, first: u64, count: u64) -> String {
    let last = first.saturating_add(count - 1);
    let (from, to) = (Axis::indices(axes, column_major, first), Axis::indices(axes, column_major, last));
    let spanned: u64 = from
        .iter()
        .zip(&to)
        .zip(axes)
        .map(|((from, to), axis)| {
            to.wrapping_sub(*from).checked_div(axis.step).unwrap_or(0).max(-1).wrapping_add(1) as u64
        })
        .fold(1, u64::saturating_mul);
    if spanned != count {
        return format!(
            "{}:{}",
            Axis::subscripts(axes, column_major, first),
            Axis::subscripts(axes, column_major, last)
        );
    }
    let part = |((from, to), axis): ((&i64, &i64), &Axis)| match (from == to, axis.step) {
        (true, _) => from.to_string(),
        (false, 1) => format!("{from}:{to}"),
        (false, step) => format!("{from}:{to}:{step}"),
    };
    let parts: Vec<String> = from.iter().zip(&to).zip(axes).map(part).collect();
    if column_major { format!("({})", parts.join(",")) } else { format!("[{}]", parts.join("][")) }
}

fn row_length(axes: &[Axis], column_major: bool) -> u64 {
    if column_major { axes.first() } else { axes.last() }.map_or(1, |axis| axis.count.max(1))
}

/// Equal neighbours that are shown as one, or else a single element.
struct Stretch {
    position: u64,
    count: u64,
    /// The index of its run.
    run: usize,
}

/// A stretch of a matrix is whole rows, or lies within a row that is too long to be spelled out.
fn stretches(axes: &[Axis], column_major: bool, runs: &[(u64, Value)]) -> Vec<Stretch> {
    let row = if axes.len() > 1 { row_length(axes, column_major) } else { u64::MAX };
    let (mut stretches, mut position) = (Vec::new(), 0u64);
    for (run, (count, _)) in runs.iter().enumerate() {
        let before = (*count).min((row - position % row) % row);
        let rows = (count - before) / row * row;
        for (count, is_whole_rows) in [(before, false), (rows, true), (count - before - rows, false)] {
            if count >= SHORTEST_RUN && (is_whole_rows || row > LONGEST_SPELLED_ROW) {
                stretches.push(Stretch { position, count, run });
            } else {
                stretches.extend((0..count).map(|index| Stretch {
                    position: position.saturating_add(index),
                    count: 1,
                    run,
                }));
            }
            position = position.saturating_add(count);
        }
    }
    stretches
}

/// `text` writes one element. Each row of a matrix has its own brackets.
pub(super) fn on_one_line(
    text: impl Fn(&Value) -> String,
    axes: &[Axis],
    column_major: bool,
    runs: &[(u64, Value)],
) -> String {
    let (texts, row): (Vec<String>, _) =
        (runs.iter().map(|(_, value)| text(value)).collect(), row_length(axes, column_major));
    let enclosed = |parts: Vec<String>| {
        if column_major { format!("[{}]", parts.join(", ")) } else { format!("{{{}}}", parts.join(", ")) }
    };
    let part = |&Stretch { position, count, run }: &Stretch| match count {
        1 => texts[run].clone(),
        _ => format!("{} = {}", span(axes, column_major, position, count), texts[run]),
    };
    let in_row = |stretches: &[Stretch]| match stretches {
        [only] if axes.len() == 1 || only.count > 1 && only.count >= row => part(only),
        _ => enclosed(stretches.iter().map(part).collect()),
    };
    let stretches = stretches(axes, column_major, runs);
    let parts = stretches.chunk_by(|a, b| axes.len() > 1 && a.position / row == b.position / row).map(in_row);
    enclosed(parts.chain(unshown(axes, runs).map(|left| format!("... {left} more"))).collect())
}

/// A round number, unless a whole row of the array fits.
fn cells_per_line(label_width: usize, cell_width: usize, row_length: u64) -> usize {
    let most = (LINE_WIDTH.saturating_sub(label_width) / (cell_width + 2)).max(1);
    if row_length <= most as u64 {
        return most;
    }
    [20, 10, 8, 5, 4].into_iter().find(|&round| round <= most).unwrap_or(most)
}

/// Each line holds neighbours along the fastest dimension, and starts with the indices of its first.
pub(super) fn in_columns(
    text: impl Fn(&Value) -> String,
    with_indices: bool,
    axes: &[Axis],
    column_major: bool,
    runs: &[(u64, Value)],
) -> String {
    let texts: Vec<String> = runs.iter().map(|(_, value)| text(value)).collect();
    let is_compound = |value: &Value| {
        matches!(value, Value::Record { .. } | Value::Array { .. } | Value::Map { .. } | Value::Described(_))
    };
    let one_a_line = with_indices || runs.iter().any(|(_, value)| is_compound(value));
    let (stretches, row_length) = (stretches(axes, column_major, runs), row_length(axes, column_major));
    let singles = stretches.iter().filter(|stretch| stretch.count == 1);
    let width = singles.map(|single| texts[single.run].chars().count()).max().unwrap_or(1).min(LINE_WIDTH);
    let label_width = Axis::subscripts(axes, column_major, total(axes).saturating_sub(1))
        .len()
        .max(Axis::subscripts(axes, column_major, 0).len());
    let per_line = cells_per_line(label_width, width, row_length);

    // A row's label and cells; or, with no cells, a whole line.
    let mut lines: Vec<(String, Vec<&str>)> = Vec::new();
    for Stretch { position, count, run } in stretches {
        let (text, label) = (&texts[run], || Axis::subscripts(axes, column_major, position));
        match lines.last_mut() {
            _ if count > 1 => lines.push((named_value(&span(axes, column_major, position, count), text), Vec::new())),
            _ if one_a_line => lines.push((named_value(&label(), text), Vec::new())),
            Some((_, cells)) if (1..per_line).contains(&cells.len()) && position % row_length != 0 => cells.push(text),
            _ => lines.push((label(), vec![text])),
        }
    }
    lines.extend(unshown(axes, runs).map(|left| (format!("... {left} more; print a slice, or use stats"), Vec::new())));
    let line = |(label, cells): &(String, Vec<&str>)| match cells.as_slice() {
        [] => label.clone(),
        _ if lines.len() == 1 => cells.join(" "),
        _ => cells.iter().fold(format!("{label:label_width$}"), |line, cell| format!("{line}  {cell:>width$}")),
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(counts: &[u64], column_major: bool, runs: &[(u64, i128)]) -> String {
        let axes: Vec<_> = counts.iter().map(|&count| Axis { first: column_major.into(), step: 1, count }).collect();
        let runs: Vec<_> =
            runs.iter().map(|&(count, value)| (count, Value::Integer { value, size: 8, signed: true })).collect();
        in_columns(|value| value.to_f64().unwrap().to_string(), false, &axes, column_major, &runs)
    }

    #[test]
    fn rows_follow_the_language() {
        let six = [1, 2, 3, 4, 5, 16].map(|value| (1, value));
        assert_eq!(shown(&[2, 3], false, &six), "[0][0]   1   2   3\n[1][0]   4   5  16");
        assert_eq!(shown(&[2, 3], true, &six), "(1,1)   1   2\n(1,2)   3   4\n(1,3)   5  16");
        assert_eq!(shown(&[6], false, &six), "1 2 3 4 5 16");
    }

    #[test]
    fn runs_are_labelled_with_what_they_cover() {
        assert_eq!(
            shown(&[1 << 40], false, &[((1 << 40) - 1, 0), (1, 7)]),
            "[0:1099511627774] = 0\n[1099511627775]  7"
        );
        assert_eq!(
            shown(&[3, 4], true, &[(6, 0), (5, 1)]),
            "(1:3,1:2) = 0\n(1,3)  1  1  1\n(1,4)  1  1\n... 1 more; print a slice, or use stats"
        );
    }

    #[test]
    fn no_run_breaks_a_row() {
        let identity = [(1, 1), (5, 0), (1, 1), (3, 0)];
        assert_eq!(shown(&[2, 5], false, &identity), "[0][0]  1  0  0  0  0\n[1][0]  0  1  0  0  0");
        assert_eq!(shown(&[3, 40], false, &[(1, 1), (119, 0)]), "[0][0]   1\n[0][1:39] = 0\n[1:2][0:39] = 0");
    }
}
