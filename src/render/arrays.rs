//! Arrays in columns, in the language's order, with equal neighbours collapsed.

use super::style::named_value;
use crate::inspect::{Axis, Value};

/// Fewer equal neighbours than this are simply repeated.
const SHORTEST_RUN: u64 = 5;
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

/// `text` writes one element.
pub(super) fn on_one_line(
    text: impl Fn(&Value) -> String,
    axes: &[Axis],
    column_major: bool,
    runs: &[(u64, Value)],
) -> String {
    let (mut parts, mut position) = (Vec::new(), 0u64);
    for (count, value) in runs {
        if *count >= SHORTEST_RUN {
            parts.push(format!("{} = {}", span(axes, column_major, position, *count), text(value)));
        } else {
            parts.extend(std::iter::repeat_n(text(value), *count as usize));
        }
        position = position.saturating_add(*count);
    }
    parts.extend(unshown(axes, runs).map(|left| format!("... {left} more")));
    if column_major { format!("[{}]", parts.join(", ")) } else { format!("{{{}}}", parts.join(", ")) }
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
    let is_compound = |value: &Value| matches!(value, Value::Record { .. } | Value::Array { .. } | Value::Map { .. });
    let one_a_line = with_indices || runs.iter().any(|(_, value)| is_compound(value));
    let width = runs
        .iter()
        .zip(&texts)
        .filter(|(run, _)| run.0 < SHORTEST_RUN)
        .map(|(_, text)| text.chars().count())
        .max()
        .unwrap_or(1)
        .min(LINE_WIDTH);
    let row_length = if column_major { axes.first() } else { axes.last() }.map_or(1, |axis| axis.count.max(1));
    let label_width = Axis::subscripts(axes, column_major, total(axes).saturating_sub(1))
        .len()
        .max(Axis::subscripts(axes, column_major, 0).len());
    let per_line = cells_per_line(label_width, width, row_length);

    // A row's label and cells; or, with no cells, a whole line.
    let (mut lines, mut position): (Vec<(String, Vec<&str>)>, u64) = (Vec::new(), 0);
    for ((count, _), text) in runs.iter().zip(&texts) {
        if *count >= SHORTEST_RUN {
            lines.push((named_value(&span(axes, column_major, position, *count), text), Vec::new()));
        }
        for position in (position..u64::MAX).take(if *count < SHORTEST_RUN { *count as usize } else { 0 }) {
            match lines.last_mut() {
                _ if one_a_line => {
                    lines.push((named_value(&Axis::subscripts(axes, column_major, position), text), Vec::new()))
                }
                Some((_, cells)) if (1..per_line).contains(&cells.len()) && position % row_length != 0 => {
                    cells.push(text)
                }
                _ => lines.push((Axis::subscripts(axes, column_major, position), vec![text])),
            }
        }
        position = position.saturating_add(*count);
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
            "(1:3,1:2) = 0\n(1,3):(2,4) = 1\n... 1 more; print a slice, or use stats"
        );
    }
}
