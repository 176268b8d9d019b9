//! The pictures and tables of an array in several ranks, on one scale.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value as Json, json};

use super::sets::set;
use super::values::{fraction, span};
use crate::inspect::{Plot, Value};
use crate::pt_set::PtSet;
use crate::render::editor::value_line;

/// The level of the scale's upper end. The three above it stand for what is not finite.
const TOP: u16 = u16::MAX - 3;

/// Two bytes each, the low one first.
fn levels(values: impl Iterator<Item = f64>, scale: (f64, f64)) -> String {
    let level = |value: f64| match value {
        f64::NEG_INFINITY => TOP + 1,
        f64::INFINITY => TOP + 2,
        _ if value.is_nan() => TOP + 3,
        _ => (fraction(value, scale) * f64::from(TOP)).round() as u16,
    };
    BASE64_STANDARD.encode(Vec::from_iter(values.flat_map(|value| level(value).to_le_bytes())))
}

fn means(plot: &Plot) -> impl Iterator<Item = f64> {
    let values = plot.values.iter().map(|value: &Value| value.to_f64().unwrap_or(0.0));
    plot.cells.iter().map(|cell| cell.to_f64()).chain(values)
}

fn extremes(plot: &Plot) -> impl Iterator<Item = f64> {
    plot.extremes.iter().flatten().map(|it| it.to_f64())
}

pub fn pictures(plots: &[(PtSet, Box<Plot>)], failures: String) -> Json {
    let scale = span(plots.iter().flat_map(|(_, plot)| means(plot).chain(extremes(plot))));
    let picture = |(members, plot): &(PtSet, Box<Plot>)| {
        json!({
            "set": set(members),
            "axes": plot.axes,
            "whole": plot.whole,
            "firstShown": plot.first_shown,
            "columns": plot.columns,
            "levels": levels(means(plot), scale.unwrap_or_default()),
            "extremes": levels(extremes(plot), scale.unwrap_or_default()),
            "texts": Vec::from_iter(plot.values.iter().map(|value| value_line(value, plot.language))),
        })
    };
    json!({"scale": scale, "pictures": Vec::from_iter(plots.iter().map(picture)), "failures": failures})
}
