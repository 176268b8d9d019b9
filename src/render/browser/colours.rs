//! Groups the ranks by the value of an expression, into as many groups as colours can tell apart.

use serde_json::{Value as Json, json};

use super::sets::processes;
use super::values::{fraction, span, text};
use crate::pt_set::IdSet;
use crate::render::part_classes::Class;

/// So many values each get a colour. More are put on a scale if they are numbers.
const MAX_GROUPS: usize = 8;

/// `level` is its place on the scale, from 0 to 1.
fn group(classes: &[&Class], text: String, level: Option<f64>) -> Json {
    let members = IdSet::union_of(classes.iter().map(|class| class.set.processes()));
    let is_nan = classes.iter().all(|class| class.part.value.to_f64().is_some_and(|it| !it.is_finite()));
    json!({"set": processes(&members), "text": text, "level": level, "isNan": is_nan})
}

/// The rarest first, and the most common of too many as one.
fn by_value(mut classes: Vec<&Class>, most: usize) -> Vec<Json> {
    classes.sort_by_cached_key(|class| class.set.processes().len());
    let rest = classes.split_off(if classes.len() > most { most - 1 } else { classes.len() });
    let rest = (!rest.is_empty()).then(|| group(&rest, format!("{} other values", rest.len()), None));
    classes.iter().map(|class| group(&[class], text(class), None)).chain(rest).collect()
}

pub fn groups(classes: &[Class]) -> Json {
    let number = |class: &Class| class.part.value.to_f64().filter(|it| it.is_finite());
    let Some(scale) = span(classes.iter().filter_map(number)).filter(|_| classes.len() > MAX_GROUPS) else {
        return by_value(classes.iter().collect(), MAX_GROUPS).into();
    };
    let mut numbers = Vec::from_iter(classes.iter().filter_map(|class| Some((number(class)?, class))));
    numbers.sort_by(|a, b| a.0.total_cmp(&b.0));
    let band = |value: f64| ((fraction(value, scale) * MAX_GROUPS as f64) as usize).min(MAX_GROUPS - 1);
    let each = |members: &[(f64, &Class)]| {
        let (low, high) = (members[0].1, members[members.len() - 1].1);
        let text = if members.len() == 1 { text(low) } else { format!("{} to {}", text(low), text(high)) };
        let level = band(members[0].0) as f64 / (MAX_GROUPS - 1) as f64;
        group(&Vec::from_iter(members.iter().map(|it| it.1)), text, Some(level))
    };
    let others = by_value(classes.iter().filter(|class| number(class).is_none()).collect(), MAX_GROUPS / 2);
    others.into_iter().chain(numbers.chunk_by(|a, b| band(a.0) == band(b.0)).map(each)).collect()
}
