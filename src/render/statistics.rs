//! Figures over arrays, and the spread of a scalar over the ranks.

use super::labels::Labels;
use super::numbers::double;
use super::values::ValueStyle;
use crate::debuginfo::Language;
use crate::inspect::{Statistics, Value};
use crate::pt_set::PtSet;

const MAX_OUTLIERS: usize = 8;
/// In median absolute deviations. About 3.5 standard deviations of normal data.
const OUTLYING: f64 = 5.2;

fn text(value: &Value) -> String {
    ValueStyle::plain(Language::C).line(value)
}

pub fn statistics(figures: &Statistics) -> String {
    let [min, max] = [&figures.min, &figures.max].map(|extreme| extreme.as_ref().map_or("none".to_owned(), text));
    let mean = figures.mean().map_or("none".to_owned(), double);
    let places = [("first_nan", &figures.first_nan), ("min_at", &figures.min_at), ("max_at", &figures.max_at)];
    let places: String = places.iter().filter_map(|(name, at)| Some(format!(" {name}={}", at.as_ref()?))).collect();
    format!(
        "count={} min={min} max={max} mean={mean} nan={} inf={}{places}",
        figures.count, figures.nan, figures.infinite
    )
}

/// The value below which half of the weight lies.
fn median(mut weighted: Vec<(f64, u64)>) -> Option<f64> {
    weighted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = weighted.iter().map(|pair| pair.1).sum::<u64>().div_ceil(2);
    weighted.into_iter().find_map(|(value, weight)| {
        left = left.saturating_sub(weight);
        (left == 0).then_some(value)
    })
}

pub fn spread(values: &[(&PtSet, &Value)], labels: Labels) -> Option<String> {
    let numbers: Vec<_> = values.iter().filter_map(|&(set, value)| Some((set, value, value.to_f64()?))).collect();
    outliers(&numbers, |value| text(value), labels)
}

/// What is not finite, and what lies far from the rest, furthest first. Each answer comes with its number.
pub(super) fn outliers<T>(numbers: &[(&PtSet, T, f64)], text: impl Fn(&T) -> String, labels: Labels) -> Option<String> {
    let finite =
        || numbers.iter().filter(|number| number.2.is_finite()).map(|number| (number.2, number.0.processes().len()));
    let middle = median(finite().collect()).unwrap_or(0.0);
    let usual = median(finite().map(|(value, weight)| ((value - middle).abs(), weight)).collect()).unwrap_or(0.0);
    let population: u64 = finite().map(|pair| pair.1).sum();
    // When most agree exactly, any small group that differs is odd; half of the ranks are not.
    let is_odd = |set: &PtSet, value: f64| {
        !value.is_finite() || (value - middle).abs() > OUTLYING * usual && set.processes().len() * 4 <= population
    };
    let mut odd: Vec<_> = numbers.iter().filter(|number| is_odd(number.0, number.2)).collect();
    odd.sort_by(|a, b| (b.2 - middle).abs().total_cmp(&(a.2 - middle).abs()));
    let shown: Vec<_> =
        odd.iter().take(MAX_OUTLIERS).map(|number| format!("{} {}", labels.short(number.0), text(&number.1))).collect();
    let more = odd
        .len()
        .checked_sub(MAX_OUTLIERS)
        .filter(|&more| more > 0)
        .map(|more| format!(" and {more} more"))
        .unwrap_or_default();
    (!odd.is_empty()).then(|| format!("outliers: {}{more}", shown.join(", ")))
}

/// The range of the numbers that `rest` gave, and the outliers among all.
pub fn summary(values: &[(&PtSet, &Value)], rest: &PtSet, labels: Labels) -> String {
    let unshown = values.iter().filter(|(set, _)| set.first().is_some_and(|first| rest.contains(first)));
    let numbers = unshown.filter_map(|&(_, value)| Some((value.to_f64().filter(|number| !number.is_nan())?, value)));
    let range = numbers.clone().min_by(|a, b| a.0.total_cmp(&b.0)).zip(numbers.max_by(|a, b| a.0.total_cmp(&b.0)));
    let parts = [range.map(|(low, high)| format!("from {} to {}", text(low.1), text(high.1))), spread(values, labels)];
    parts.into_iter().flatten().map(|part| format!(", {part}")).collect()
}
