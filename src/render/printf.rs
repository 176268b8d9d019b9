//! The formats of `dprintf`, which are those of C.

use sprintf::Printf as _;
use sprintf::parser::{ConversionSpecifier, ConversionType, FormatElement, NumericParam, parse_format_string};

use super::values::ValueStyle;
use crate::debuginfo::Language;
use crate::inspect::Value;
use crate::inspect::expr::Expr;

const MAX_WIDTH: i32 = 500;

#[derive(Debug, thiserror::Error)]
pub enum PrintfError {
    #[error("a format is a string in double quotes")]
    NotQuoted,
    #[error("the format has a % that C's printf does not know")]
    Malformed,
    #[error("a width or a precision must be a number up to {MAX_WIDTH}")]
    TooWide,
}

pub struct Printf(String);

fn takes_value(specifier: &ConversionSpecifier) -> bool {
    specifier.conversion_type != ConversionType::PercentSign
}

/// `None` if the specifier is for another kind of value.
fn converted(specifier: &ConversionSpecifier, value: &Value) -> Option<String> {
    use ConversionType::{Char, DecInt, HexIntLower, HexIntUpper, OctInt, String as Text};
    let whole = match *value {
        Value::Integer { value, .. } | Value::Enumerator { value, .. } => Some(value),
        Value::Character(code) => Some(code.into()),
        Value::Logical(truth) => Some(truth.into()),
        Value::Pointer { address, .. } => address.map(i128::from),
        _ => None,
    };
    match (specifier.conversion_type, value) {
        (Text, Value::Pointer { target: Some(text), .. }) => return converted(specifier, text),
        (Text, Value::Text { bytes, .. }) => String::from_utf8_lossy(bytes).into_owned().format(specifier),
        (Text, _) => return None,
        (Char, _) => char::from_u32(u32::try_from(whole?).ok()?)?.format(specifier),
        (DecInt, _) if whole? > i64::MAX.into() => (whole? as u64).format(specifier),
        (DecInt | OctInt | HexIntLower | HexIntUpper, Value::Integer { size: ..=4, signed: true, .. }) => {
            (whole? as i32).format(specifier)
        }
        (DecInt | OctInt | HexIntLower | HexIntUpper, _) => (whole? as i64).format(specifier),
        _ => value.to_f64()?.format(specifier),
    }
    .ok()
}

impl Printf {
    /// `quoted` is as it was typed. Also gives how many values it takes.
    pub fn parse(quoted: &str) -> Result<(Self, usize), PrintfError> {
        let Ok(Expr::Text(bytes)) = Expr::parse(quoted, Language::C) else { return Err(PrintfError::NotQuoted) };
        let (text, mut count) = (String::from_utf8_lossy(&bytes).into_owned(), 0);
        for element in parse_format_string(&text).map_err(|_| PrintfError::Malformed)? {
            let FormatElement::Format(specifier) = element else { continue };
            // A string's precision is as large as can be unless one is given.
            let has_free_precision = specifier.conversion_type == ConversionType::String;
            match (specifier.width, specifier.precision) {
                (NumericParam::Literal(0..=MAX_WIDTH), NumericParam::Literal(digits @ 0..))
                    if digits <= MAX_WIDTH || has_free_precision =>
                {
                    count += usize::from(takes_value(&specifier))
                }
                _ => return Err(PrintfError::TooWide),
            }
        }
        Ok((Self(text), count))
    }

    /// A value that does not suit its specifier is shown as `print` would show it.
    pub(super) fn apply(&self, values: &Value, language: Language) -> String {
        let values: Vec<&Value> =
            if let Value::List(items) = values { items.iter().map(|it| &it.1).collect() } else { vec![values] };
        let mut values = values.into_iter();
        let text = |element| match element {
            FormatElement::Verbatim(text) => text.to_owned(),
            FormatElement::Format(specifier) if !takes_value(&specifier) => "%".to_owned(),
            FormatElement::Format(specifier) => values.next().map_or_else(String::new, |value| {
                converted(&specifier, value).unwrap_or_else(|| ValueStyle::plain(language).line(value))
            }),
        };
        let whole: String = parse_format_string(&self.0).unwrap_or_default().into_iter().map(text).collect();
        whole.trim_end_matches('\n').to_owned()
    }
}
