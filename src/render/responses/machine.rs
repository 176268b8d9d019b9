//! The responses of `registers`, `disassemble` and `x`.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::debuginfo::{Language, SourceLine};
use crate::inspect::{CodeLine, Examined, Unit, Value};
use crate::protocol::Variables;
use crate::pt_set::PtSet;
use crate::render::data::{Datum, Line, Set, ValueBudget, Variable};
use crate::render::labels::Labels;
use crate::render::response::Response;
use crate::render::style::table;
use crate::render::values::ValueStyle;

#[derive(Serialize, JsonSchema)]
pub struct Registers {
    /// Each distinct answer once.
    classes: Vec<RegistersClass>,
}

/// Registers, and the threads in which they are the same.
#[derive(Serialize, JsonSchema)]
struct RegistersClass {
    /// The threads.
    set: Set,
    /// A vector register has a member for each way to read its lanes.
    registers: Vec<Variable>,
}

fn register_rows((name, value): &(String, Value)) -> Vec<Vec<String>> {
    let plain = |value| ValueStyle::plain(Language::C).line(value);
    let row = |bits: u64, meaning: String| vec![vec![name.clone(), format!("{bits:#x}"), meaning]];
    match value {
        Value::Integer { value: bits, size, .. } => {
            row(*bits as u64 & u64::MAX >> (64 - 8 * size.clamp(&1, &8)), plain(value))
        }
        Value::Real(real) => row(real.bits as u64, plain(value)),
        Value::Enumerator { name, value } => row(*value as u64, name.clone()),
        Value::Pointer { address: Some(address), symbol: Some(symbol), .. } => row(*address, format!("<{symbol}>")),
        Value::Record { fields, .. } => {
            let lanes = fields.iter().filter(|(view, _)| view.ends_with("double") || view.ends_with("float"));
            lanes.map(|(view, lanes)| vec![name.clone(), view.clone(), plain(lanes)]).collect()
        }
        _ => vec![vec![name.clone(), "unknown".to_owned(), "not saved in this frame".to_owned()]],
    }
}

pub fn registers(answers: Vec<(PtSet, Variables)>, labels: Labels) -> Response<Registers> {
    let text = labels.each(&answers, |answer| table(&Vec::from_iter(answer.variables.iter().flat_map(register_rows))));
    Response::new(text, move || {
        let budget = ValueBudget::shared_by(answers.iter().map(|(_, answer)| answer.variables.len()).sum());
        let class = |(set, it): &(PtSet, Variables)| RegistersClass {
            set: set.into(),
            registers: budget.variables(&it.variables),
        };
        Registers { classes: answers.iter().map(class).collect() }
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Disassembly {
    /// Each distinct answer once.
    classes: Vec<CodeClass>,
}

/// A function's code, and the threads that are at the same place in it.
#[derive(Serialize, JsonSchema)]
struct CodeClass {
    /// The threads.
    set: Set,
    /// In order.
    instructions: Vec<Instruction>,
}

/// One instruction.
#[derive(Serialize, JsonSchema)]
struct Instruction {
    /// Such as `solve+28`.
    place: String,
    /// In the GNU assembler's syntax.
    text: String,
    #[serde(flatten)]
    line: Line,
    /// Whether the current frame goes on here.
    current: bool,
}

/// `source` gives the text of a line, with its number.
pub fn disassembly(
    answers: Vec<(PtSet, Vec<CodeLine>)>,
    mut source: impl FnMut(&SourceLine) -> Option<String>,
    labels: Labels,
) -> Response<Disassembly> {
    let mut sources = HashMap::new();
    for line in answers.iter().take(labels.max_classes).flat_map(|(_, code)| code).filter_map(|it| it.line.as_ref()) {
        sources.entry(line).or_insert_with(|| source(line));
    }
    let text = labels.each(&answers, |code| {
        let width = code.iter().map(|it| it.place.len()).max().unwrap_or(0);
        let statement = |same: &[CodeLine]| {
            let heading = same[0].line.as_ref().map(|line| {
                let text = sources.get(line).and_then(Option::as_deref).and_then(|it| it.trim().split_once(' '));
                format!("\n{line}  {}", text.map_or("", |(_, text)| text.trim())).trim_end().to_owned()
            });
            let row = |it: &CodeLine| {
                format!("\n{} {:width$}  {}", if it.is_current { "=>" } else { "  " }, it.place, it.text)
            };
            heading.into_iter().chain(same.iter().map(row)).collect::<String>()
        };
        code.chunk_by(|a, b| a.line == b.line).map(statement).collect()
    });
    let instruction = |CodeLine { place, text, line, is_current }| Instruction {
        place,
        text,
        line: line.as_ref().into(),
        current: is_current,
    };
    let class = move |(set, code): (PtSet, Vec<CodeLine>)| CodeClass {
        set: (&set).into(),
        instructions: code.into_iter().map(instruction).collect(),
    };
    Response::new(text, move || Disassembly { classes: answers.into_iter().map(class).collect() })
}

#[derive(Serialize, JsonSchema)]
pub struct Memory {
    /// Each distinct answer once.
    classes: Vec<MemoryClass>,
}

/// Some memory, and the threads that have it.
#[derive(Serialize, JsonSchema)]
struct MemoryClass {
    /// The threads.
    set: Set,
    /// Such as `grid+16` or `0x7ffd10`. Null if equal contents lie at different addresses.
    start: Option<String>,
    /// In order.
    items: Vec<MemoryItem>,
}

/// One number, string or instruction in memory.
#[derive(Serialize, JsonSchema)]
struct MemoryItem {
    /// Its distance from the start, in bytes.
    offset: u64,
    /// What is there.
    value: Datum,
}

fn item_text(value: &Value, letter: char) -> String {
    let Value::Integer { value: number, size, .. } = *value else {
        return match value {
            Value::Text { bytes, .. } if letter == 'i' => String::from_utf8_lossy(bytes).into_owned(),
            _ => ValueStyle::plain(Language::C).line(value),
        };
    };
    let size = usize::from(size);
    match letter {
        'x' => format!("0x{number:00$x}", 2 * size),
        't' => format!("{number:00$b}", 8 * size),
        'o' => format!("0{number:o}"),
        'c' => ValueStyle::plain(Language::C).line(&Value::Character(number as u8 as u32)),
        _ => number.to_string(),
    }
}

type Contents = Vec<(u64, Value)>;

/// `letter` is the format as gdb names it.
pub fn memory(answers: Vec<(PtSet, Examined)>, (letter, unit): (char, Unit), labels: Labels) -> Response<Memory> {
    let mut merged: HashMap<Contents, (Vec<PtSet>, Vec<_>)> = HashMap::new();
    for (set, Examined { start, items }) in answers {
        let (sets, starts) = merged.entry(items).or_default();
        sets.push(set);
        starts.push(start);
    }
    let class = |(items, (sets, mut starts)): (Contents, (Vec<PtSet>, Vec<_>))| {
        (PtSet::union_of(&Vec::from_iter(&sets)), (starts.pop().filter(|_| starts.is_empty()), items))
    };
    let mut classes: Vec<_> = merged.into_iter().map(class).collect();
    classes.sort_by_key(|(set, _)| set.first());
    let in_a_row = match unit {
        Unit::Integer { size, .. } if letter != 't' => (16 / usize::from(size.max(1))).min(8),
        Unit::Integer { size, .. } => (4 / usize::from(size.max(1))).max(1),
        Unit::Real(format) => 16 / format.size() as usize,
        Unit::Pointer | Unit::Text | Unit::Instruction => 1,
    };
    let text = labels.each(&classes, |(start, items)| {
        let place = |offset: u64| match start {
            Some(Err(address)) => format!("{}:", address.plus(offset as i64)),
            Some(Ok(name)) => {
                let (symbol, first) =
                    name.rsplit_once('+').and_then(|(it, n)| Some((it, n.parse().ok()?))).unwrap_or((name, 0u64));
                format!("{symbol}+{}:", first.saturating_add(offset))
            }
            None => format!("+{offset}:"),
        };
        let row = |row: &[(u64, Value)]| {
            [place(row[0].0)].into_iter().chain(row.iter().map(|it| item_text(&it.1, letter))).collect()
        };
        table(&Vec::from_iter(items.chunks(in_a_row).map(row)))
    });
    Response::new(text, move || {
        let budget = ValueBudget::shared_by(classes.iter().map(|(_, (_, items))| items.len()).sum());
        let item = |(offset, value): &(u64, Value)| MemoryItem { offset: *offset, value: budget.convert(value).0 };
        let classes = classes.iter().map(|(set, (start, items))| MemoryClass {
            set: set.into(),
            start: start.clone().map(|start| start.unwrap_or_else(|address| address.to_string())),
            items: items.iter().map(item).collect(),
        });
        Memory { classes: classes.collect() }
    })
}
