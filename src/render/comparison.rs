//! The report of `hpd compare`, as text and as JSON.

use serde_json::{Value, json};

use super::events::place;
use super::parts::part_name;
use crate::mpi::replay::{Difference, Operand, Subject};
use crate::pt_set::IdSet;

const VERSION: u32 = 1;

pub enum Comparison {
    /// With what was compared.
    Same(String),
    Differ {
        first: Box<Difference>,
        /// Those that differ too, though no difference has reached them.
        others: IdSet,
        /// Stops the second job there.
        command: String,
    },
    /// With why there is no answer.
    Failed(String),
}

impl Comparison {
    /// The end of a comparison whose `first` difference is only that a value cannot be seen.
    pub fn without_answer(first: &Difference) -> Option<Self> {
        let Subject::Expression(expression) = &first.subject else { return None };
        let sides = [("first", &first.left), ("second", &first.right)];
        let (job, _) = sides.into_iter().find(|(_, operand)| **operand == Operand::OptimisedOut)?;
        let (place, arrival) = (place(&first.place), first.arrival.unwrap_or(1));
        Some(Self::Failed(format!(
            "the {job} job has {expression} optimised out {place}, at arrival {arrival}; choose another line or value"
        )))
    }
}

fn operand_text(operand: &Operand) -> &str {
    match operand {
        Operand::Number(text) | Operand::Text(text) => text,
        Operand::Missing => "no such value",
        Operand::OptimisedOut => "optimised out",
    }
}

/// JSON has no infinity and no NaN, so those stay text.
fn operand_json(operand: &Operand) -> Value {
    match operand {
        Operand::Number(text) => text.parse().map_or_else(|_| json!(text), Value::Number),
        Operand::Text(text) => json!(text),
        Operand::Missing | Operand::OptimisedOut => Value::Null,
    }
}

fn headline(comparison: &Comparison) -> String {
    let first = match comparison {
        Comparison::Same(what) => return format!("same: {what}"),
        Comparison::Failed(why) => return format!("failed: {why}"),
        Comparison::Differ { first, .. } => first,
    };
    let what = match (&first.subject, &first.index) {
        (Subject::Expression(text), index) => part_name(text, index.as_deref().unwrap_or_default()),
        (Subject::Call(call), Some(index)) => format!("element {index} of what it passes to {call}"),
        (Subject::Call(_), None) => "its call".to_owned(),
    };
    let arrival = first.arrival.map(|arrival| format!(", at arrival {arrival}")).unwrap_or_default();
    format!("differ: [{}] {}{arrival}: {what}", first.rank, place(&first.place))
}

pub fn comparison_text(comparison: &Comparison) -> String {
    let mut lines = vec![headline(comparison)];
    if let Comparison::Differ { first, others, command } = comparison {
        lines.push(format!("  first job:  {}", operand_text(&first.left)));
        lines.push(format!("  second job: {}", operand_text(&first.right)));
        lines.extend(first.hint.as_ref().map(|hint| format!("note: {hint}")));
        lines.extend((!others.is_empty()).then(|| format!("also: {others}, for a cause of their own")));
        lines.push(format!("to stop the second job there:\n  {command}"));
    }
    lines.join("\n")
}

pub fn comparison_json(comparison: &Comparison) -> String {
    let verdict = match comparison {
        Comparison::Same(_) => "same",
        Comparison::Differ { .. } => "differ",
        Comparison::Failed(_) => "failed",
    };
    let mut whole = json!({"version": VERSION, "verdict": verdict, "summary": headline(comparison)});
    if let Comparison::Differ { first, others, command } = comparison {
        let (line, (call, expression)) = (
            first.place.line.as_ref(),
            match &first.subject {
                Subject::Call(call) => (Some(call), None),
                Subject::Expression(text) => (None, Some(text)),
            },
        );
        let mut fields = json!({
            "rank": first.rank, "file": line.map(|it| it.file_name()), "line": line.map(|it| it.line),
            "arrival": first.arrival, "expr": expression, "call": call, "index": first.index,
            "function": first.place.function, "path": line.map(|it| &it.path),
        });
        fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        (fields["left"], fields["right"]) = (operand_json(&first.left), operand_json(&first.right));
        (whole["first"], whole["others"], whole["command"]) = (fields, json!(others.to_string()), json!(command));
    }
    format!("{whole:#}\n")
}
