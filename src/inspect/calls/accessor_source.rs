//! Reads a function whose body is one `return` from its source file.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{PoisonError, RwLock};
use std::time::SystemTime;

use crate::debuginfo::{Language, SourceFile, SourceLine, Sources};
use crate::inspect::expr::Expr;

/// From the function's name to its closing brace.
const MAX_LINES: usize = 40;
const MAX_BYTES: usize = 16 << 10;

static DIRECTORIES: RwLock<Vec<PathBuf>> = RwLock::new(Vec::new());

/// They are tried before the directory in which a file was compiled.
pub fn set_source_directories(directories: &[PathBuf]) {
    *DIRECTORIES.write().unwrap_or_else(PoisonError::into_inner) = directories.to_vec();
}

#[derive(Debug, PartialEq)]
pub(super) struct Body {
    pub parameters: Vec<String>,
    pub result: Expr,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum BodyError {
    #[error("{0}")]
    NoSource(String),
    #[error("its body is not at {0}")]
    NotThere(SourceLine),
    #[error("its body is more than one return")]
    NotSimple,
    #[error("hpd cannot evaluate `{0}`")]
    Unsupported(String),
    #[error("its line has several functions of that name")]
    Ambiguous,
}

/// Words, quotations and single signs, with the comments left out. Each has its offset.
fn tokens(text: &str) -> Vec<(usize, &str)> {
    let (mut found, mut at, is_word) = (Vec::new(), 0, |c: char| c.is_alphanumeric() || c == '_');
    while let Some((first, rest)) = text[at..].chars().next().map(|first| (first, &text[at..])) {
        let through = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |it| from + it + end.len());
        let (length, is_token) = match first {
            _ if rest.starts_with("//") => (through("\n", 2), false),
            _ if rest.starts_with("/*") => (through("*/", 2), false),
            '"' | '\'' => (through(&rest[..1], 1), true),
            _ if is_word(first) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        found.extend(is_token.then(|| (at, &rest[..length])));
        at += length;
    }
    found
}

/// How many tokens there are up to and including the one that closes the first.
fn enclosed(tokens: &[(usize, &str)], open: &str, close: &str) -> Option<usize> {
    let mut depth = 0;
    let is_end = |(_, token): &(usize, &str)| {
        depth += i32::from(*token == open) - i32::from(*token == close);
        depth <= 0
    };
    tokens.first().filter(|first| first.1 == open).and(tokens.iter().position(is_end)).map(|last| last + 1)
}

fn parameter_names(list: &[(usize, &str)]) -> Vec<String> {
    let mut depth = 0;
    let is_separator = |(_, token): &(usize, &str)| {
        depth += i32::from(["(", "<", "["].contains(token)) - i32::from([")", ">", "]"].contains(token));
        depth == 0 && *token == ","
    };
    let name = |parameter: &[(usize, &str)]| {
        let declared = parameter.iter().map(|it| it.1).take_while(|token| !["=", "["].contains(token));
        declared.last().unwrap_or_default().to_owned()
    };
    if matches!(list, [] | [(_, "void")]) { Vec::new() } else { list.split(is_separator).map(name).collect() }
}

/// The tokens as hpd's own parser takes them: a named cast becomes one of C's.
fn expression_text(mut tokens: &[(usize, &str)]) -> String {
    let (mut text, mut end) = (String::new(), 0);
    while let [(offset, token), rest @ ..] = tokens {
        text += if *offset > end && !text.is_empty() { " " } else { "" };
        (tokens, end) = (rest, offset + token.len());
        match enclosed(rest, "<", ">").filter(|_| ["static_cast", "const_cast", "reinterpret_cast"].contains(token)) {
            Some(length) => {
                text += &format!("({})", expression_text(&rest[1..length - 1]));
                tokens = &rest[length..];
            }
            None => text += token,
        }
    }
    text
}

/// `tokens` follow the function's name. `None` unless they are a definition with so many parameters.
fn definition(tokens: &[(usize, &str)], count: usize, language: Language) -> Option<Result<Body, BodyError>> {
    let (list, rest) = tokens.split_at(enclosed(tokens, "(", ")")?);
    let parameters = Some(parameter_names(&list[1..list.len() - 1])).filter(|names| names.len() == count)?;
    let rest = &rest[rest.iter().position(|it| ["{", "}", ";", "=", ",", "?"].contains(&it.1))?..];
    let body = rest.first().filter(|first| first.1 == "{").map(|_| enclosed(rest, "{", "}"))?;
    let Some([_, (_, "return"), value @ .., (_, ";"), _]) = body.map(|length| &rest[..length]) else {
        return Some(Err(BodyError::NotSimple));
    };
    if value.iter().any(|(_, token)| *token == ";") {
        return Some(Err(BodyError::NotSimple));
    }
    let text = expression_text(value);
    // hpd's parser would take `++n` for two signs.
    let result = Expr::parse(&text, language).ok().filter(|_| !text.contains("++") && !text.contains("--"));
    Some(result.map(|result| Body { parameters, result }).ok_or(BodyError::Unsupported(text)))
}

/// `text` starts at the line that has the function's name.
fn find_body(text: &str, name: &str, count: usize, language: Language) -> Option<Result<Body, BodyError>> {
    let (all, first_line) = (tokens(text), text.find('\n').unwrap_or(text.len()));
    let name: Vec<_> = tokens(name).into_iter().map(|(_, token)| token).collect();
    let starts = (0..all.len()).take_while(|&at| all[at].0 < first_line);
    let named = starts.filter(|&at| all[at..].iter().map(|it| it.1).take(name.len()).eq(name.iter().copied()));
    let mut found = named.filter_map(|at| definition(&all[at + name.len()..], count, language));
    let first = found.next()?;
    Some(if found.all(|other| other == first) { first } else { Err(BodyError::Ambiguous) })
}

type Found = Result<Rc<Body>, BodyError>;

/// Also gives when the file was last changed.
pub(super) fn read_body(
    line: &SourceLine,
    name: &str,
    count: usize,
    language: Language,
) -> (Found, Option<SystemTime>) {
    type Key = (SourceLine, String, usize);
    type Bodies = HashMap<Key, (Rc<Body>, Option<SystemTime>)>;
    thread_local! {
        /// Every rank asks for the same body, and so does a condition at every hit.
        static READ: RefCell<(Sources, Bodies)> = RefCell::default();
    }
    READ.with_borrow_mut(|(sources, bodies)| {
        let key = (line.clone(), name.to_owned(), count);
        if let Some((body, modified)) = bodies.get(&key) {
            return (Ok(body.clone()), *modified);
        }
        let file = match sources.open(&line.path, &DIRECTORIES.read().unwrap_or_else(PoisonError::into_inner)) {
            Ok(file) => file,
            Err(error) => return (Err(BodyError::NoSource(error.to_string())), None),
        };
        let body = find_body(&text_from(&file, line.line), name, count, language);
        let body = body.unwrap_or_else(|| Err(BodyError::NotThere(line.clone()))).map(Rc::new);
        bodies.extend(body.clone().map(|body| (key, (body, file.modified))));
        (body, file.modified)
    })
}

fn text_from(file: &SourceFile, line: u32) -> String {
    let lines = file.lines.iter().skip(line.saturating_sub(1) as usize).take(MAX_LINES);
    lines.flat_map(|line| line.chars().chain(['\n'])).take(MAX_BYTES).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn body(text: &str, name: &str, count: usize) -> Option<Result<Body, BodyError>> {
        find_body(text, name, count, Language::Cpp)
    }

    fn simple(parameters: &[&str], result: &str) -> Option<Result<Body, BodyError>> {
        let parameters = parameters.iter().map(|name| (*name).to_owned()).collect();
        Some(Ok(Body { parameters, result: Expr::parse(result, Language::Cpp).unwrap() }))
    }

    #[test]
    fn a_body_is_found_however_it_is_laid_out() {
        let text = "double &operator ( ) (int i, /* column */ std::pair<int, int> j = {}) const noexcept\n{ // ;\n return a[i]\n -> b; }";
        assert_eq!(body(text, "operator()", 2), simple(&["i", "j"], "a[i]->b"));
        assert_eq!(
            body("auto f(void) -> long { return static_cast<long>(n) * 2; }", "f", 0),
            simple(&[], "(long)(n) * 2")
        );
        let overloads = "int at(int i) { return at(i, 0); } int at(int i, int j) { return i + j; }";
        assert_eq!(body(overloads, "at", 1), simple(&["i"], "at(i, 0)"));
        assert_eq!(body(overloads, "at", 2), simple(&["i", "j"], "i + j"));
    }

    #[test]
    fn anything_but_one_plain_return_is_refused() {
        assert_eq!(body("int f();\nint g() { return 1; }", "f", 0), None);
        assert_eq!(body("int f() { n++; return n; }", "f", 0), Some(Err(BodyError::NotSimple)));
        assert_eq!(body("int f() { return 1; return 2; }", "f", 0), Some(Err(BodyError::NotSimple)));
        assert_eq!(body("int f() { return ++n; }", "f", 0), Some(Err(BodyError::Unsupported("++n".to_owned()))));
        assert_eq!(body("int f() { return n = 1; }", "f", 0), Some(Err(BodyError::Unsupported("n = 1".to_owned()))));
        let twice = "struct A { int f() { return 1; } }; struct B { int f() { return 2; } };";
        assert_eq!(body(twice, "f", 0), Some(Err(BodyError::Ambiguous)));
    }

    proptest! {
        #[test]
        fn what_is_found_has_the_parameters_that_were_asked_for(text in r#"(f|[(){};,<>"'/*é ]|return |static_cast){0,30}"#) {
            prop_assert!(body(&["f(", &text].concat(), "f", 1).and_then(Result::ok).is_none_or(|body| body.parameters.len() == 1));
        }
    }
}
