//! Reads a location: `proc`, `line`, `file:line`, `file#line`, `file#proc`, and the forms with `#executable`.

use super::line::unquote;
use crate::debuginfo::{Location, Spot};
use crate::inspect::expr::is_source_file;

#[derive(Debug, thiserror::Error)]
pub enum LocationError {
    #[error("there is no line {0}")]
    NoSuchLine(String),
    #[error(
        "a location is a procedure, a line, file:line, file#line or file#procedure, with #executable# in front if needed"
    )]
    UnknownForm,
}

pub fn parse(text: &str) -> Result<Location, LocationError> {
    let text = unquote(text);
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let mut parts: Vec<&str> = text.strip_prefix('#').unwrap_or(text).split('#').collect();
    let last = parts.pop().unwrap_or_default();
    // The first colon that is not half of `::` ends a file's name.
    let colon = last
        .match_indices(':')
        .map(|(at, _)| at)
        .find(|&at| !last[at + 1..].starts_with(':') && !last[..at].ends_with(':'));
    let (file, last) = colon.map_or((None, last), |at| (Some(&last[..at]), &last[at + 1..]));
    parts.extend(file);
    parts.iter_mut().for_each(|part| *part = unquote(part));
    // A frame as `where` prints it has its procedure before its line.
    if is_number(last) && parts.len() > 1 && !parts.contains(&"") && is_source_file(parts[parts.len() - 2]) {
        parts.pop();
    }
    let spot = match last.parse() {
        Ok(line @ 1..) => Spot::Line(line),
        _ if is_number(last) => return Err(LocationError::NoSuchLine(last.to_owned())),
        _ if last.is_empty()
            || last.starts_with(|c: char| c.is_ascii_digit() || c == '-')
            || last.contains(' ') && !last.contains(['<', '(']) && !last.contains("operator") =>
        {
            return Err(LocationError::UnknownForm);
        }
        _ => Spot::Procedure(
            last.strip_suffix("()").filter(|name| !name.ends_with("operator")).unwrap_or(last).to_owned(),
        ),
    };
    let (module, file) = match parts[..] {
        _ if parts.contains(&"") => return Err(LocationError::UnknownForm),
        [] => (None, None),
        [only] if text.starts_with('#') && !is_source_file(only) && !matches!(spot, Spot::Line(_)) => {
            (Some(only), None)
        }
        [file] => (None, Some(file)),
        [module, file] => (Some(module), Some(file)),
        _ => return Err(LocationError::UnknownForm),
    };
    Ok(Location { module: module.map(str::to_owned), file: file.map(str::to_owned), spot })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_and_written_back() {
        for (text, written) in [
            ("solve", "solve"),
            ("12", "12"),
            ("a.c#12", "a.c:12"),
            ("#a.c#12", "a.c:12"),
            ("src/a.c:12", "src/a.c:12"),
            ("a.c:mesh::solve", "a.c#mesh::solve"),
            ("#a.c#main#30", "a.c:30"),
            ("#app#a.c#main#30", "#app#a.c#30"),
            ("#libx.so#solve", "#libx.so#solve"),
            ("\"my file.c:3\"", "my file.c:3"),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), written);
            assert_eq!(parse(written).unwrap(), parse(text).unwrap());
        }
        for text in ["a.c:", "#", "a.c:0", "a.c##3", "1x", "main if x", "a#b#c#d"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
