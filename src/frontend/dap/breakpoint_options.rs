//! Reads a breakpoint's condition, hit count and log message, as editors write them.

use super::error::{Result, refuse};
use crate::actionpoints::Reaction;
use crate::inspect::expr::{Expr, Source};
use crate::pt_set::{Mode, SetExpr};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct BreakpointOptions {
    pub condition: Option<String>,
    pub hit_condition: Option<String>,
    pub log_message: Option<String>,
}

fn expression(text: &str) -> Result<Source> {
    let source = Source::new(text.trim());
    match Expr::check(&source.text) {
        Ok(()) if source.count() == 1 => Ok(source),
        Ok(()) => refuse(format!("{} is more than one expression", source.text)),
        Err(error) => refuse(format!("{error} (column {} of {})", error.offset + 1, source.text)),
    }
}

/// `[1:3] i > 2`, where either part may be missing.
fn condition(text: &str) -> Result<(Option<SetExpr>, Option<Source>)> {
    let split = || {
        let set = SetExpr::parse(text, Mode::Multilevel).or_else(refuse)?;
        let rest = Some(text[set.length..].trim()).filter(|rest| !rest.is_empty());
        Ok((Some(set.expr), rest.map(expression).transpose()?))
    };
    match text.starts_with('[').then(split) {
        None => Ok((None, Some(expression(text)?))),
        // It may be a list of Python's.
        Some(Err(refusal)) => expression(text).map(|whole| (None, Some(whole))).or(Err(refusal)),
        Some(parts) => parts,
    }
}

fn hit_count(text: &str) -> Result<u64> {
    let count = text.trim_start_matches('%').trim().parse().ok().filter(|&count| count > 0);
    count.map_or_else(|| refuse("a hit count is a number n, which stops at every nth hit over all ranks"), Ok)
}

/// Turns `x is {x}` into the values and the format of a `dprintf`. A backslash makes a brace plain.
fn log_format(message: &str) -> Result<(Source, String)> {
    let (mut format, mut values, mut rest) = (String::new(), Vec::new(), message.chars());
    while let Some(c) = rest.next() {
        match c {
            '{' => {
                let Some((inner, after)) = rest.as_str().split_once('}') else {
                    return refuse("a { in the log message is not closed");
                };
                values.push(expression(inner)?.text);
                (format, rest) = (format + "%s", after.chars());
            }
            '\\' if rest.as_str().starts_with(['{', '}']) => format.extend(rest.next()),
            '%' => format += "%%",
            '\\' | '"' | '\n' | '\r' => format.extend(c.escape_default()),
            _ => format.push(c),
        }
    }
    // A format with no values still needs something to evaluate.
    Ok((Source::new(&if values.is_empty() { "0".to_owned() } else { values.join(", ") }), format!("\"{format}\"")))
}

impl BreakpointOptions {
    /// Also gives the set that the condition starts with.
    pub fn read(&self) -> Result<(Option<SetExpr>, Reaction)> {
        let [test, hits, message] = [&self.condition, &self.hit_condition, &self.log_message]
            .map(|text| text.as_deref().map(str::trim).filter(|text| !text.is_empty()));
        let (set, condition) = test.map(condition).transpose()?.unwrap_or_default();
        let (every, (log, printf)) = (hits.map(hit_count).transpose()?, message.map(log_format).transpose()?.unzip());
        if every.is_some() && condition.is_some() {
            return refuse("a hit count cannot go with a condition, only with a set");
        }
        Ok((set, Reaction { condition, every, log, printf, ..Reaction::default() }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_may_start_with_a_set() {
        let parts = |text| {
            condition(text).map(|(set, test)| (set.map(|it| it.label(Mode::Multilevel)), test.map(|it| it.text))).ok()
        };
        assert_eq!(parts("[1:3] i > 2"), Some((Some("[1:3]".into()), Some("i > 2".into()))));
        assert_eq!(parts("[odd]"), Some((Some("[odd]".into()), None)));
        assert_eq!(parts("[1, 2] == pair"), Some((None, Some("[1, 2] == pair".into()))));
        assert_eq!([parts("[1:3 i"), parts("[1] i >"), parts("a, b")], [None, None, None]);
    }

    #[test]
    fn a_log_message_stays_text() {
        let (values, format) = log_format(r#"100% "a" \{b\} \n {x + 1}{ u(1, 2) }"#).unwrap();
        assert_eq!((values.text.as_str(), format.as_str()), ("x + 1, u(1, 2)", r#""100%% \"a\" {b} \\n %s%s""#));
        assert_eq!(crate::render::Printf::parse(&format).unwrap().1, 2);
        assert!(log_format("{x").is_err() && log_format("{}").is_err());
    }
}
