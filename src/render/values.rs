//! A value as its language writes it.

use super::arrays;
use super::numbers::{Format, shortest};
use super::style::{indent, named_value};
use crate::debuginfo::Language;
use crate::inspect::Value;

/// A structure inside something else stays on one line if that is no longer than this.
const MAX_INLINE: usize = 72;

#[derive(Clone, Copy)]
pub struct ValueStyle {
    pub language: Language,
    pub format: Option<Format>,
    /// Label every element of an array.
    pub with_indices: bool,
}

impl ValueStyle {
    pub fn plain(language: Language) -> Self {
        Self { language, format: None, with_indices: false }
    }

    /// As `print` shows it: a structure has a line for each field.
    pub fn text(self, value: &Value) -> String {
        match value {
            Value::Map { .. } if self.language == Language::Python => self.part(value),
            Value::Record { actual_type, fields } if !fields.is_empty() => {
                let lines = actual_type
                    .iter()
                    .map(|name| format!("({name})"))
                    .chain(fields.iter().map(|(name, value)| named_value(name, &self.part(value))));
                format!("\n{}", lines.collect::<Vec<_>>().join("\n"))
            }
            Value::List(_) if self.members(value).iter().any(|member| member.contains('\n')) => {
                format!("\n{}", self.members(value).join("\n"))
            }
            Value::Map { size: 1.., .. } => format!("\n{}", self.members(value).join("\n")),
            Value::Array { axes, column_major, runs } if axes.iter().all(|axis| axis.count > 0) => {
                arrays::in_columns(|it| self.part(it), self.with_indices, axes, *column_major, runs)
            }
            other => self.part(other),
        }
    }

    /// As a part of something else: on one line if it is short.
    pub fn part(self, value: &Value) -> String {
        let line = self.line(value);
        match value {
            _ if line.len() <= MAX_INLINE && !(self.with_indices && matches!(value, Value::Array { .. })) => line,
            Value::Sequence { class, size, items } => {
                let [open, close] = brackets(class, *size);
                let parts = Vec::from_iter(items.iter().map(|item| self.part(item)).chain(rest(*size, items.len())));
                let is_flat = items.iter().all(|item| item.weight() == 1);
                format!("{open}\n{}\n{close}", indent(&if is_flat { in_lines(&parts) } else { parts.join(",\n") }))
            }
            Value::Record { .. } | Value::Map { .. } => {
                format!("{}{{\n{}\n}}", type_prefix(value), indent(&self.members(value).join("\n")))
            }
            Value::Array { axes, column_major, runs } if !runs.is_empty() => {
                arrays::in_columns(|it| self.part(it), self.with_indices, axes, *column_major, runs)
            }
            Value::Pointer { address, symbol, target: Some(target) } if !matches!(**target, Value::Text { .. }) => {
                format!("{} -> {}", pointer(*address, symbol), self.part(target))
            }
            _ => line,
        }
    }

    fn members(self, value: &Value) -> Vec<String> {
        self.members_by(value, |name, value| named_value(name, &self.part(value)))
    }

    fn members_by(self, value: &Value, show: impl Fn(&str, &Value) -> String) -> Vec<String> {
        match value {
            Value::Record { fields, .. } | Value::List(fields) => {
                fields.iter().map(|(name, value)| show(name, value)).collect()
            }
            Value::Map { size, entries } => {
                let shown = entries.iter().map(|(key, value)| show(&format!("[{}]", self.line(key)), value));
                shown.chain(rest(*size, entries.len())).collect()
            }
            _ => Vec::new(),
        }
    }

    /// On one line, however long.
    pub fn line(self, value: &Value) -> String {
        if let Some(text) = self.format.and_then(|format| self.formatted(format, value)) {
            return text;
        }
        let (is_fortran, is_python) = (self.language == Language::Fortran, self.language == Language::Python);
        match value {
            _ if is_python && let Some(text) = self.as_in_python(value) => text,
            Value::Sequence { class, size, items } => {
                let [open, close] = brackets(class, *size);
                let parts = Vec::from_iter(items.iter().map(|item| self.line(item)).chain(rest(*size, items.len())));
                format!("{open}{}{close}", parts.join(", "))
            }
            Value::Integer { value, size: 16, signed: false } => (*value as u128).to_string(),
            Value::Integer { value, .. } => value.to_string(),
            Value::Real(real) => shortest(*real),
            Value::Complex(parts) => {
                let [real, imaginary] = parts.map(|part| self.line(&Value::Real(part)));
                match imaginary.trim_start().strip_prefix('-') {
                    _ if self.language != Language::C => format!("({real}, {imaginary})"),
                    Some(size) => format!("{real} - {size}i"),
                    None => format!("{real} + {imaginary}i"),
                }
            }
            Value::Logical(truth) if is_fortran => (if *truth { ".TRUE." } else { ".FALSE." }).to_owned(),
            Value::Logical(truth) => truth.to_string(),
            Value::Character(code) => match u8::try_from(*code) {
                Ok(byte) => quoted(&[byte], '\'', is_fortran),
                Err(_) => quoted(
                    char::from_u32(*code).unwrap_or(char::REPLACEMENT_CHARACTER).to_string().as_bytes(),
                    '\'',
                    is_fortran,
                ),
            },
            Value::Enumerator { name: text, .. } | Value::Described(text) => text.clone(),
            Value::Pointer { address, symbol, target } => match target.as_deref() {
                Some(text @ Value::Text { .. }) => self.line(text),
                Some(target) => format!("{} -> {}", pointer(*address, symbol), self.line(target)),
                None => pointer(*address, symbol),
            },
            Value::Text { bytes, is_cut } => {
                quoted(bytes, if is_fortran { '\'' } else { '"' }, is_fortran) + if *is_cut { "..." } else { "" }
            }
            Value::Record { .. } | Value::Map { .. } => {
                format!(
                    "{}{{{}}}",
                    type_prefix(value),
                    self.members_by(value, |name, value| format!("{name} = {}", self.line(value))).join(", ")
                )
            }
            Value::Array { axes, column_major, runs } => {
                arrays::on_one_line(|it| self.line(it), axes, *column_major, runs)
            }
            Value::List(_) => self.members_by(value, |name, value| format!("{name} = {}", self.line(value))).join(", "),
            Value::Void => "void".to_owned(),
            Value::Nothing => "empty".to_owned(),
            Value::Absent(why) => why.to_string(),
            Value::Unreadable(why) => format!("<{why}>"),
            Value::Omitted => "...".to_owned(),
        }
    }

    /// `None` for what Python writes as C does.
    fn as_in_python(self, value: &Value) -> Option<String> {
        Some(match value {
            Value::Nothing => "None".to_owned(),
            Value::Logical(truth) => (if *truth { "True" } else { "False" }).to_owned(),
            Value::Real(real) => {
                let text = shortest(*real);
                if text.contains(['.', 'e', 'n']) { text } else { text + ".0" }
            }
            Value::Complex(parts) => {
                let [real, imaginary] = parts.map(shortest);
                format!("({real}{}{imaginary}j)", if imaginary.starts_with('-') { "" } else { "+" })
            }
            Value::Text { bytes, is_cut } => quoted(bytes, '\'', false) + if *is_cut { "..." } else { "" },
            Value::Map { size, entries } => {
                let shown = entries.iter().map(|(key, value)| format!("{}: {}", self.line(key), self.line(value)));
                format!("{{{}}}", Vec::from_iter(shown.chain(rest(*size, entries.len()))).join(", "))
            }
            Value::Array { axes, column_major, runs } => {
                arrays::on_one_line(|it| self.line(it), axes, *column_major, runs).replace('{', "[").replace('}', "]")
            }
            _ => return None,
        })
    }

    fn formatted(self, format: Format, value: &Value) -> Option<String> {
        let plain = Self { format: None, ..self };
        match format.letter {
            'l' => Some(plain.line(&Value::Logical(value.to_f64()? != 0.0))),
            'c' => {
                let code = value.to_f64()? as i64;
                Some(plain.line(&Value::Character(if (-128..0).contains(&code) {
                    code as u8 as u32
                } else {
                    code as u32
                })))
            }
            _ => format.number(value),
        }
    }
}

fn rest(size: u64, shown: usize) -> Option<String> {
    size.checked_sub(shown as u64).filter(|&more| more > 0).map(|more| format!("... {more} more"))
}

/// What stands round the items of a sequence of Python's.
fn brackets(class: &str, size: u64) -> [String; 2] {
    let [open, close] = match (class, size) {
        ("list", _) => ["[", "]"],
        ("tuple", 1) => ["(", ",)"],
        ("tuple", _) => ["(", ")"],
        ("set", 1..) => ["{", "}"],
        _ => return [format!("{class}("), ")".to_owned()],
    };
    [open.to_owned(), close.to_owned()]
}

/// As many to a line as fit.
fn in_lines(parts: &[String]) -> String {
    let mut lines = Vec::<String>::new();
    for part in parts {
        match lines.last_mut() {
            Some(line) if line.len() + part.len() + 2 <= MAX_INLINE => *line += &format!(", {part}"),
            _ => lines.push(part.clone()),
        }
    }
    lines.join(",\n")
}

fn type_prefix(value: &Value) -> String {
    if let Value::Record { actual_type: Some(name), .. } = value { format!("({name}) ") } else { String::new() }
}

fn pointer(address: Option<u64>, symbol: &Option<String>) -> String {
    let parts = [address.map(|address| format!("{address:#x}")), symbol.as_ref().map(|symbol| format!("<{symbol}>"))];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn quoted(bytes: &[u8], quote: char, is_fortran: bool) -> String {
    let mut text = quote.to_string();
    for chunk in bytes.utf8_chunks() {
        text.extend(chunk.valid().chars().map(|c| match c {
            _ if c == quote => format!("{}{c}", if is_fortran { c } else { '\\' }),
            '\\' if !is_fortran => "\\\\".to_owned(),
            '\n' | '\t' | '\r' => c.escape_default().to_string(),
            '\0' => "\\0".to_owned(),
            _ if c.is_ascii_control() => format!("\\x{:02x}", c as u32),
            _ if c.is_control() => c.escape_unicode().to_string(),
            _ => c.to_string(),
        }));
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    text.push(quote);
    text
}
