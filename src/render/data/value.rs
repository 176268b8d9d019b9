//! The program's values as JSON.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use crate::debuginfo::RealFormat;
use crate::inspect::{Axis, Real, Value};
use crate::render::numbers::shortest;

/// Up to this, a reader that holds numbers as doubles loses nothing.
const MAX_EXACT: u128 = 1 << 53;
/// A run of equal elements travels as one, and can stand for terabytes. One reply spells out only so many more.
const MAX_REPEATED_PARTS: usize = 250_000;
/// Lists nest once for each dimension. Fortran has at most 15.
const MAX_DIMENSIONS: usize = 16;

/// A value of the program's, as described under Values.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Value")]
pub struct Datum(Json);

/// A variable or an argument.
#[derive(Serialize, JsonSchema)]
pub struct Variable {
    /// As the source has it.
    name: String,
    /// Its value.
    value: Datum,
    /// Whether part of the value is left out.
    truncated: bool,
}

/// How far each value of one reply may grow beyond the size at which it came.
#[derive(Clone, Copy)]
pub struct ValueBudget(usize);

impl ValueBudget {
    pub fn shared_by(values: usize) -> Self {
        Self(MAX_REPEATED_PARTS / values.max(1))
    }

    /// Events may come by the thousand, so each gets little.
    pub fn of_event() -> Self {
        Self::shared_by(1000)
    }

    /// Also returns whether a part is left out.
    pub fn convert(self, value: &Value) -> (Datum, bool) {
        let mut conversion = Conversion { parts_left: value.weight().saturating_add(self.0), is_truncated: false };
        (Datum(conversion.value(value)), conversion.is_truncated)
    }

    pub fn variables(self, variables: &[(String, Value)]) -> Vec<Variable> {
        let variable = |(name, value): &(String, Value)| {
            let (value, truncated) = self.convert(value);
            Variable { name: name.clone(), value, truncated }
        };
        variables.iter().map(variable).collect()
    }
}

impl From<Real> for Datum {
    fn from(number: Real) -> Self {
        Self(real(number))
    }
}

impl From<u64> for Datum {
    fn from(count: u64) -> Self {
        Self(integer(count.into()))
    }
}

fn integer(value: i128) -> Json {
    if value.unsigned_abs() <= MAX_EXACT { json!(value as i64) } else { json!(value.to_string()) }
}

fn real(number: Real) -> Json {
    let near = number.to_f64();
    match number.format {
        _ if !near.is_finite() => json!(shortest(number)),
        // Widening 0.1f would give 0.10000000149011612.
        RealFormat::Single => json!(shortest(number).parse().unwrap_or(near)),
        _ if Real::from_f64(near).widened() == number.widened() => json!(near),
        _ => json!(shortest(number)),
    }
}

struct Conversion {
    parts_left: usize,
    is_truncated: bool,
}

impl Conversion {
    fn value(&mut self, value: &Value) -> Json {
        self.parts_left = self.parts_left.saturating_sub(1);
        match value {
            Value::Integer { value, size: 16, signed: false } if *value < 0 => {
                json!((*value as u128).to_string())
            }
            Value::Integer { value, .. } => integer(*value),
            Value::Real(number) => real(*number),
            Value::Complex(parts) => json!({"real": real(parts[0]), "imaginary": real(parts[1])}),
            Value::Logical(truth) => json!(truth),
            Value::Character(code) => json!(char::from_u32(*code).unwrap_or(char::REPLACEMENT_CHARACTER)),
            Value::Enumerator { name: text, .. } | Value::Described(text) => json!(text),
            Value::Pointer { target: Some(text), .. } if matches!(**text, Value::Text { .. }) => self.value(text),
            Value::Pointer { address, symbol, target } => json!({
                "address": address.map(|address| format!("{address:#x}")),
                "symbol": symbol,
                "target": target.as_deref().map(|target| self.value(target)),
            }),
            Value::Text { bytes, is_cut } => {
                self.parts_left = self.parts_left.saturating_sub(bytes.len() / 32);
                self.is_truncated |= is_cut;
                json!(String::from_utf8_lossy(bytes))
            }
            Value::Record { fields, .. } | Value::List(fields) => self.record(fields),
            Value::Array { axes, column_major, runs } => self.array(axes, *column_major, runs),
            Value::Sequence { size, items, .. } => {
                self.is_truncated |= *size > items.len() as u64;
                items.iter().map(|item| self.value(item)).collect()
            }
            Value::Map { size, entries } => {
                self.is_truncated |= *size > entries.len() as u64;
                entries.iter().map(|(key, value)| json!({"key": self.value(key), "value": self.value(value)})).collect()
            }
            Value::Nothing | Value::Void => Json::Null,
            Value::Absent(why) => json!({"$missing": why.to_string()}),
            Value::Unreadable(why) => json!({"$missing": why}),
            Value::Omitted => {
                self.is_truncated = true;
                json!({"$missing": "left out"})
            }
        }
    }

    fn record(&mut self, fields: &[(String, Value)]) -> Json {
        let mut object = Map::new();
        for (position, (name, value)) in fields.iter().enumerate() {
            // Two anonymous members, or members of two base classes, can have one name.
            let key = if object.contains_key(name) { format!("{name}#{position}") } else { name.clone() };
            object.insert(key, self.value(value));
        }
        object.into()
    }

    fn array(&mut self, axes: &[Axis], column_major: bool, runs: &[(u64, Value)]) -> Json {
        let mut elements = Vec::new();
        for element in runs.iter().flat_map(|(count, element)| (0..*count).map(move |_| element)) {
            if self.parts_left == 0 {
                break;
            }
            elements.push(self.value(element));
        }
        let total = axes.iter().fold(1u64, |total, axis| total.saturating_mul(axis.count));
        self.is_truncated |= (elements.len() as u64) < total;
        let mut fastest_first: Vec<&Axis> = axes.iter().collect();
        if !column_major {
            fastest_first.reverse();
        }
        fastest_first.pop();
        fastest_first
            .into_iter()
            .take(MAX_DIMENSIONS)
            .fold(elements, |elements, axis| rows(elements, axis.count))
            .into()
    }
}

fn rows(elements: Vec<Json>, length: u64) -> Vec<Json> {
    let (mut elements, length) = (elements.into_iter().peekable(), length.max(1) as usize);
    std::iter::from_fn(|| elements.peek().is_some().then(|| elements.by_ref().take(length).collect())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(value: i128) -> Value {
        Value::Integer { value, size: 4, signed: true }
    }

    fn array(counts: &[u64], column_major: bool, runs: Vec<(u64, Value)>) -> Value {
        Value::Array {
            axes: counts.iter().map(|&count| Axis { first: 0, step: 1, count }).collect(),
            column_major,
            runs,
        }
    }

    fn converted(value: &Value, budget: usize) -> (Json, bool) {
        let (datum, is_truncated) = ValueBudget(budget).convert(value);
        (datum.0, is_truncated)
    }

    #[test]
    fn lists_nest_in_memory_order_and_need_no_budget_without_runs() {
        let six = || (1..=6).map(|value| (1, number(value))).collect();
        assert_eq!(converted(&array(&[2, 3], false, six()), 0), (json!([[1, 2, 3], [4, 5, 6]]), false));
        assert_eq!(converted(&array(&[2, 3], true, six()), 0), (json!([[1, 2], [3, 4], [5, 6]]), false));
        assert_eq!(converted(&array(&[4, 0], false, Vec::new()), 0), (json!([]), false));
    }

    #[test]
    fn runs_inside_runs_share_one_budget() {
        let huge = |element| array(&[1 << 40], false, vec![(1 << 40, element)]);
        assert_eq!(converted(&huge(huge(number(7))), 2), (json!([[7, 7, 7]]), true));
    }

    #[test]
    fn members_of_one_name_are_both_kept() {
        let fields = vec![("id".to_owned(), number(1)), ("id".to_owned(), Value::Omitted)];
        let wanted = json!({"id": 1, "id#1": {"$missing": "left out"}});
        assert_eq!(converted(&Value::Record { actual_type: None, fields }, 0), (wanted, true));
    }
}
