//! One row of the tree of variables: a few of its classes, and a sparkline of them all.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value as Json, json};

use super::sets::set;
use crate::debuginfo::{Language, without_default_arguments};
use crate::inspect::{Shape, Value};
use crate::os::escape;
use crate::pt_set::{IdSet, PtSet};
use crate::render::editor::{cut, value_line};
use crate::render::part_classes::Class;
use crate::render::statistics::outliers;

/// A row with more classes sums them up.
const MAX_CLASSES: usize = 4;
const MAX_TEXT: usize = 400;
const SPARK_COLUMNS: u64 = 32;

pub fn text(class: &Class) -> String {
    cut(value_line(&class.part.value, class.language), MAX_TEXT)
}

pub fn class(class: &Class) -> Json {
    json!({"set": set(&class.set), "text": text(class), "isMissing": is_missing(class)})
}

fn is_missing(class: &Class) -> bool {
    matches!(class.part.value, Value::Unreadable(_) | Value::Absent(_))
}

/// Where `value` lies from `low` to `high`, from 0 to 1. Halving first keeps the widest range finite.
pub(super) fn fraction(value: f64, (low, high): (f64, f64)) -> f64 {
    if low < high { ((value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0)).clamp(0.0, 1.0) } else { 0.5 }
}

/// The least and the greatest of those that are finite.
pub(super) fn span(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.filter(|it| it.is_finite()).map(|it| (it, it)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// For each column of ranks: null, "nan" for any that is not finite, or the lowest and highest percentage.
fn sparkline(numbers: &[(&Class, f64)]) -> Option<Json> {
    let all = IdSet::union_of(numbers.iter().map(|(class, _)| class.set.processes()));
    let (first, scale) = (all.first()?, span(numbers.iter().map(|it| it.1))?);
    let ranks = u64::from(all.last()? - first) + 1;
    let count = Some(ranks.min(SPARK_COLUMNS)).filter(|&count| count > 1)?;
    let column = |rank: u32| (u64::from(rank - first) * count / ranks) as usize;
    let mut columns = vec![(u8::MAX, 0, false); count as usize];
    for (class, number) in numbers {
        let level = (100.0 * fraction(*number, scale)) as u8;
        for &(first, last) in class.set.processes().ranges() {
            for it in &mut columns[column(first)..=column(last)] {
                *it = (it.0.min(level), it.1.max(level), it.2 || !number.is_finite());
            }
        }
    }
    let each = |&(low, high, is_odd): &(u8, u8, bool)| match is_odd {
        true => json!("nan"),
        false => (low <= high).then(|| json!([low, high])).into(),
    };
    Some(columns.iter().map(each).collect())
}

/// `4096 values from 0 to 4095`, and who stands out.
fn summary(classes: &[Class], numbers: &[(&Class, f64)]) -> String {
    let finite = || numbers.iter().filter(|it| it.1.is_finite());
    let ends = finite().min_by(|a, b| a.1.total_cmp(&b.1)).zip(finite().max_by(|a, b| a.1.total_cmp(&b.1)));
    let ends = ends.map(|(low, high)| format!(" from {} to {}", text(low.0), text(high.0)));
    let labelled = Vec::from_iter(numbers.iter().map(|&(class, number)| (&*class.set, class, number)));
    let odd = outliers(&labelled, |class| text(class), crate::render::editor::LABELS).map(|it| format!("; {it}"));
    format!(
        "{} values{}{}",
        indicatif::HumanCount(classes.len() as u64),
        ends.unwrap_or_default(),
        odd.unwrap_or_default()
    )
}

/// `classes` are those of one part, and there is at least one.
pub fn row(classes: &[Class]) -> Json {
    let first = &classes.iter().find(|class| !is_missing(class)).unwrap_or(&classes[0]).part;
    let mut present = classes.iter().filter(|class| !is_missing(class)).map(|class| &class.part);
    let expression = first.expression.as_ref().filter(|_| present.all(|it| it.expression == first.expression));
    let numbers = Vec::from_iter(classes.iter().filter_map(|class| Some((class, class.part.value.to_f64()?))));
    let count = |class: &Class| if let Shape::Indexed(count) = class.part.shape { Some(count) } else { None };
    let mut digest = DefaultHasher::new();
    classes.iter().for_each(|class| (&class.set, &class.part.value).hash(&mut digest));
    let is_pointer = matches!(first.value, Value::Pointer { .. });
    let is_short = classes.len() <= MAX_CLASSES;
    json!({
        "name": escape(&cut(first.name.clone(), MAX_TEXT)),
        "step": first.step,
        "type": escape(&cut(without_default_arguments(&first.type_name), MAX_TEXT)),
        "expression": expression,
        "opens": classes.iter().any(|class| class.part.shape != Shape::Leaf),
        "length": classes.iter().filter_map(count).max(),
        "canSet": classes.iter().all(|it| it.language != Language::Python) && (first.shape == Shape::Leaf || is_pointer),
        "set": set(&PtSet::union_of(&Vec::from_iter(classes.iter().map(|class| &*class.set)))),
        "classCount": classes.len(),
        "classes": Vec::from_iter(classes.iter().filter(|_| is_short).map(class)),
        "summary": (!is_short).then(|| summary(classes, &numbers)),
        "sparkline": (classes.len() > 1).then(|| sparkline(&numbers)),
        "digest": format!("{:x}", digest.finish()),
    })
}
