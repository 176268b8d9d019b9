//! Splits an expression into tokens.

use nom::branch::alt;
use nom::bytes::complete::{tag, tag_no_case, take_while, take_while1};
use nom::character::complete::{alpha1, char, digit1, hex_digit1, one_of, satisfy, space0};
use nom::combinator::{eof, not, opt, peek, recognize};
use nom::multi::many0;
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use super::{Expr, MalformedName, Name, PythonForm, SyntaxError, Whose};
use crate::debuginfo::{Language, RealFormat};

pub(super) const MAX_TOKENS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    /// A literal, a qualified name or a `$` name.
    Operand(Expr),
    Word(String),
    /// Fortran's dotted operators and Python's logical ones take the C spelling.
    Sign(&'static str),
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub offset: usize,
    pub follows_blank: bool,
}

#[derive(Debug, thiserror::Error)]
enum TokenError {
    #[error("an expression can have at most {MAX_TOKENS} tokens")]
    TooMany,
    #[error("{0} is too large")]
    TooLarge(String),
    #[error("there is no operator .{0}.")]
    UnknownOperator(String),
    #[error("unexpected `{}`", .0.escape_debug())]
    Unexpected(char),
    #[error("malformed number")]
    NoDigits,
    #[error("malformed number `{0}`")]
    MalformedNumber(String),
    #[error("this string has no closing quote")]
    UnclosedString,
    #[error(r#"unknown escape; hpd knows \n \t \r \0 \\ \' \""#)]
    UnknownEscape,
    #[error("single quotes hold one character; use double quotes for a string")]
    LongCharacter,
    #[error(transparent)]
    Name(#[from] MalformedName),
}

const C_SIGNS: &[&str] = &[
    "->*", ".*", "->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "<", ">", "&", "|",
    "^", "~", "!", "?", ":", ".", ",", "(", ")", "[", "]", "#", "=", "@",
];
const FORTRAN_SIGNS: &[&str] =
    &["**", "==", "/=", "<=", ">=", "+", "-", "*", "/", "%", "<", ">", ":", ",", "(", ")", "[", "]", "=", "@"];
const PYTHON_SIGNS: &[&str] = &[
    "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+", "-", "*", "/", "%", "<", ">", "&", "|", "^", "~",
    "!", ":", ".", ",", "(", ")", "[", "]", "=",
];
const PYTHON_WORDS: &[(&str, &str)] =
    &[("and", "&&"), ("or", "||"), ("not", "!"), ("in", "in"), ("is", "is"), ("if", "if"), ("else", "else")];
const DOTTED: &[(&str, &str)] = &[
    ("and", "&&"),
    ("or", "||"),
    ("not", "!"),
    ("eq", "=="),
    ("ne", "/="),
    ("lt", "<"),
    ("le", "<="),
    ("gt", ">"),
    ("ge", ">="),
    ("eqv", ".eqv."),
    ("neqv", ".neqv."),
];

pub(super) fn split(text: &str, language: Language) -> Result<Vec<Token>, SyntaxError> {
    let (mut tokens, mut rest) = (Vec::new(), text);
    loop {
        let start = rest.trim_start();
        let (offset, follows_blank) = (text.len() - start.len(), start.len() < rest.len());
        if start.is_empty() {
            tokens.push(Token { kind: Kind::End, offset, follows_blank });
            return Ok(tokens);
        }
        let next = if tokens.len() < MAX_TOKENS { token(start, language) } else { Err(TokenError::TooMany) };
        let (after, kind) = next.map_err(|error| SyntaxError { offset, message: error.to_string() })?;
        tokens.push(Token { kind, offset, follows_blank });
        rest = after;
    }
}

fn token(input: &str, language: Language) -> Result<(&str, Kind), TokenError> {
    let is_fortran = language == Language::Fortran;
    let operand = |(rest, expr)| (rest, Kind::Operand(expr));
    if let Ok((rest, (process, thread, frame, name))) = elsewhere(input) {
        let number = |digits: &str| digits.parse::<u32>().map_err(|_| TokenError::TooLarge(digits.to_owned()));
        let (thread, frame) = (Some(number(thread.unwrap_or("0"))?), Some(number(frame)? as usize));
        let (whose, text) = (Whose { process: number(process)?, thread, frame }, &input[..input.len() - rest.len()]);
        return Ok(operand((rest, Expr::Elsewhere(whose, Expr::Name(Name::parse(name)?).into(), text.to_owned()))));
    }
    if let Ok((rest, name)) = qualified_name(input) {
        return Ok(operand((rest, Expr::Name(Name::parse(name)?))));
    }
    if let Ok((rest, name)) = preceded(char('$'), identifier).parse(input) {
        return Ok(operand((rest, Expr::Dollar(name.to_ascii_lowercase()))));
    }
    if language == Language::Python {
        return python_token(input);
    }
    if let Ok((rest, word)) = scoped_identifier(input) {
        return Ok((rest, Kind::Word(word.to_owned())));
    }
    if let (true, Ok((rest, word))) = (is_fortran, dotted(input)) {
        let word = word.to_ascii_lowercase();
        return match DOTTED.iter().find(|(name, _)| *name == word) {
            Some((_, sign)) => Ok((rest, Kind::Sign(sign))),
            None if word == "true" || word == "false" => Ok(operand((rest, Expr::Logical(word == "true")))),
            None => Err(TokenError::UnknownOperator(word)),
        };
    }
    if input.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()) {
        return number(input, is_fortran).map(operand);
    }
    if let Some(rest) = input.strip_prefix('–') {
        return Ok((rest, Kind::Sign("-")));
    }
    if input.starts_with(['"', '\'']) {
        return quoted(input, language).map(operand);
    }
    sign(input, if is_fortran { FORTRAN_SIGNS } else { C_SIGNS })
}

fn python_token(input: &str) -> Result<(&str, Kind), TokenError> {
    if let Ok((rest, word)) = identifier(input) {
        return Ok((
            rest,
            match word {
                "True" | "False" => Kind::Operand(Expr::Logical(word == "True")),
                "None" => Kind::Operand(Expr::Python(PythonForm::None, Vec::new())),
                _ => PYTHON_WORDS
                    .iter()
                    .find(|it| it.0 == word)
                    .map_or(Kind::Word(word.to_owned()), |it| Kind::Sign(it.1)),
            },
        ));
    }
    let (rest, expr) = if input.starts_with(['"', '\'']) {
        quoted(input, Language::Python)?
    } else if input.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit()) {
        // Digits may have underscores between them.
        let length = input.find(|c| !is_word_part(c) && !".+-".contains(c)).unwrap_or(input.len());
        let digits = input[..length].replace('_', "");
        let (rest, expr) = number(&digits, false)?;
        let mut kept = input.char_indices().filter(|&(at, c)| c != '_' || at >= length).map(|(at, _)| at);
        (&input[kept.nth(digits[..digits.len() - rest.len()].chars().count()).unwrap_or(input.len())..], expr)
    } else {
        return sign(input, PYTHON_SIGNS);
    };
    Ok((rest, Kind::Operand(expr)))
}

fn sign<'t>(input: &'t str, signs: &[&'static str]) -> Result<(&'t str, Kind), TokenError> {
    let sign = signs.iter().find(|sign| input.starts_with(**sign));
    let unexpected = || TokenError::Unexpected(input.chars().next().unwrap_or_default());
    sign.map(|sign| (&input[sign.len()..], Kind::Sign(sign))).ok_or_else(unexpected)
}

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn identifier(input: &str) -> IResult<&str, &str> {
    recognize((satisfy(|c| c.is_alphabetic() || c == '_'), take_while(is_word_part))).parse(input)
}

fn scoped_identifier(input: &str) -> IResult<&str, &str> {
    // Brackets are template arguments only where a comparison would make no sense: `Grid<int>::cells`, `(Grid<int> *)`,
    // `twice<int>(3)`, and a last `Grid<int>`.
    let ends_type = alt((recognize((space0, many0(char('*')), space0, char(')'))), tag("("), eof));
    let scopes = many0((opt(template_arguments), tag("::"), identifier));
    recognize((opt(tag("::")), identifier, scopes, opt((template_arguments, peek(ends_type))))).parse(input)
}

fn template_arguments(input: &str) -> IResult<&str, &str> {
    let mut depth = 0;
    let plausible = input.char_indices().take(200).take_while(|&(_, c)| is_word_part(c) || " ,*:<>".contains(c));
    let mut closes = plausible.filter(|_| input.starts_with('<')).filter(|&(_, c)| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0
    });
    let (last, _) = closes.next().ok_or(nom::Err::Error(nom::error::Error::new(input, nom::error::ErrorKind::Char)))?;
    Ok((&input[last + 1..], &input[..=last]))
}

/// Only after a leading `#` can a part hold `-`, `+` or `/`, which otherwise are operators.
fn qualified_name(input: &str) -> IResult<&str, &str> {
    let signs = if input.starts_with('#') { ".:-+/" } else { ".:" };
    let part = || (take_while1(|c| is_word_part(c) || signs.contains(c)), char('#'));
    recognize((opt(char('#')), part(), many0(part()), scoped_identifier)).parse(input)
}

fn elsewhere(input: &str) -> IResult<&str, (&str, Option<&str>, &str, &str)> {
    let thread = opt(preceded(char('.'), digit1));
    (
        preceded(char('['), digit1),
        thread,
        delimited(char('#'), digit1, char(']')),
        alt((qualified_name, scoped_identifier)),
    )
        .parse(input)
}

fn dotted(input: &str) -> IResult<&str, &str> {
    delimited(char('.'), alpha1, char('.')).parse(input)
}

fn decimal(input: &str, is_fortran: bool) -> IResult<&str, &str> {
    let exponent = (one_of(if is_fortran { "eEdDqQ" } else { "eE" }), opt(one_of("+-")), digit1);
    // In `1.eq.n` the dot belongs to the operator.
    recognize((opt(digit1), opt((not(dotted), char('.'), opt(digit1))), opt(exponent))).parse(input)
}

fn number(input: &str, is_fortran: bool) -> Result<(&str, Expr), TokenError> {
    let prefixed: IResult<&str, _> = alt((
        preceded(tag_no_case("0x"), hex_digit1).map(|digits| (digits, 16)),
        preceded(tag_no_case("0b"), digit1).map(|digits| (digits, 2)),
    ))
    .parse(input);
    let plain = |(rest, digits)| (rest, (digits, if !is_fortran && str::starts_with(digits, '0') { 8 } else { 10 }));
    let (rest, (digits, radix)) =
        prefixed.or_else(|_| decimal(input, is_fortran).map(plain)).map_err(|_| TokenError::NoDigits)?;
    let (suffix, rest) = rest.split_at(rest.find(|c| !is_word_part(c)).unwrap_or(rest.len()));
    let (digits, suffix) = (digits.to_ascii_lowercase(), suffix.to_ascii_lowercase());
    let malformed = || TokenError::MalformedNumber(input[..input.len() - rest.len()].to_owned());
    if radix != 16 && digits.contains(['.', 'e', 'd', 'q']) {
        let format = match (is_fortran, suffix.as_str()) {
            (false, "f") | (true, "_4") => RealFormat::Single,
            (false, "") | (true, "_8" | "_dp" | "_real64") => RealFormat::Double,
            (false, "l") | (true, "_10") => RealFormat::Extended,
            (false, "q") | (true, "_16") => RealFormat::Quad,
            (true, "") if digits.contains('d') => RealFormat::Double,
            (true, "") if digits.contains('q') => RealFormat::Quad,
            (true, "") => RealFormat::Single,
            _ => return Err(malformed()),
        };
        let text = digits.replace(['d', 'q'], "e");
        return text.parse::<f64>().map(|_| (rest, Expr::Real(text, format))).map_err(|_| malformed());
    }
    let known: &[&str] =
        if is_fortran { &["", "_1", "_2", "_4", "_8"] } else { &["", "u", "l", "ul", "lu", "ll", "ull", "llu"] };
    let value =
        u64::from_str_radix(&digits, radix).ok().filter(|_| known.contains(&suffix.as_str())).ok_or_else(malformed)?;
    let fills_an_int = radix != 10 && value > i32::MAX as u64 && value <= u32::MAX.into() && suffix.is_empty();
    Ok((
        rest,
        Expr::Integer { value, unsigned: suffix.contains('u') || fills_an_int, long: suffix.contains(['l', '8']) },
    ))
}

fn quoted(input: &str, language: Language) -> Result<(&str, Expr), TokenError> {
    let is_fortran = language == Language::Fortran;
    let (bytes, mut at, mut text) = (input.as_bytes(), 1, Vec::new());
    let quote = bytes[0];
    loop {
        let (byte, length) = match bytes[at..] {
            [] => return Err(TokenError::UnclosedString),
            [first, second, ..] if is_fortran && first == quote && second == quote => (quote, 2),
            [first, ..] if first == quote => break,
            [b'\\', escaped, ..] if !is_fortran => match escaped {
                b'n' => (b'\n', 2),
                b't' => (b'\t', 2),
                b'r' => (b'\r', 2),
                b'0' => (0, 2),
                b'\\' | b'\'' | b'"' => (escaped, 2),
                _ => return Err(TokenError::UnknownEscape),
            },
            [other, ..] => (other, 1),
        };
        text.push(byte);
        at += length;
    }
    match text[..] {
        _ if is_fortran || language == Language::Python || quote == b'"' => Ok((&input[at + 1..], Expr::Text(text))),
        [only] => Ok((&input[at + 1..], Expr::Character(only))),
        _ => Err(TokenError::LongCharacter),
    }
}
