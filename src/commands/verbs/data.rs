//! Showing the program's data.

use crate::commands::failure::Outcome;
use crate::commands::grammar::Invocation;
use crate::commands::line::split_word;
use crate::commands::shell::Shell;
use crate::inspect::expr::Source;
use crate::protocol::queries;
use crate::pt_set::PtSet;
use crate::render::responses::data::{self as respond, Declared, Locals, Plotted, PrintStyle, Printed, Stats};
use crate::render::{Format, Response};

/// Pictures are large, so fewer are shown than other answers.
const MAX_PICTURES: usize = 4;

fn subject(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<(Source, PtSet)> {
    Ok((invocation.expression(invocation.required("an expression")?)?, shell.target(invocation)?))
}

/// The format, from `-format` or from gdb's `/x`, and the expression's text.
pub(super) fn format_and_text<'a>(invocation: &Invocation<'a>) -> Outcome<(Option<Format>, &'a str)> {
    let object = invocation.required("an expression")?;
    let Some((letter, text)) = object.strip_prefix('/').map(split_word) else {
        let parse = |text| Format::parse(text).map_err(|why| invocation.error_at(text, why));
        return Ok((invocation.value("format").map(parse).transpose()?, object));
    };
    let ours = match letter {
        "x" | "d" | "u" | "o" | "c" | "s" => Format::parse(letter).ok(),
        "t" => Format::parse("b").ok(),
        "z" | "a" => Format::parse("x").ok(),
        "f" => None,
        _ => return Err(invocation.error_at(letter, "expected one of the formats x, d, u, o, t, c, s, f, a and z")),
    };
    Ok((ours.map(Format::with_base), text))
}

pub(super) fn print_query(expression: Source, format: Option<Format>) -> queries::Print {
    queries::Print { expression, as_text: format.is_some_and(|format| format.letter == 's'), drops_result: false }
}

fn evaluate(shell: &mut Shell, invocation: &Invocation<'_>, is_call: bool) -> Outcome<Response<Printed>> {
    let (format, text) = format_and_text(invocation)?;
    let (expression, target) = (invocation.expressions(text)?, shell.target(invocation)?);
    let mut replies =
        shell.query(&target, queries::Print { drops_result: is_call, ..print_query(expression, format) })?;
    let failures = shell.failures(&mut replies, invocation, text, !is_call);
    let name = invocation.has("name").then_some(text);
    let style = PrintStyle { format, with_indices: invocation.has("index"), name, hides_void: is_call };
    Ok(respond::printed(replies.answers, &style, shell.labels()).with(failures))
}

pub fn print(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Printed>> {
    evaluate(shell, invocation, false)
}

pub fn call(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Printed>> {
    evaluate(shell, invocation, true)
}

pub fn locals(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Locals>> {
    let target = shell.target(invocation)?;
    let mut replies = shell.query(&target, queries::Locals { only_arguments: invocation.has("args") })?;
    let failures = shell.failures(&mut replies, invocation, "", true);
    Ok(respond::locals(replies.answers, shell.labels()).with(failures))
}

/// Also `ptype`.
pub fn what(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Declared>> {
    let (object, with_members) = (invocation.required("an expression")?, invocation.command.name == "ptype");
    let tagged = ["struct ", "union ", "enum ", "class "].into_iter().find_map(|tag| object.strip_prefix(tag));
    let (expression, target) = (invocation.expression(tagged.unwrap_or(object))?, shell.target(invocation)?);
    let query = queries::What { expression, everywhere: invocation.has("all"), with_members };
    let mut replies = shell.query_processes(&target, query)?;
    let failures = shell.failures(&mut replies, invocation, invocation.object, true);
    Ok(respond::declared(replies.answers, shell.labels()).with(failures))
}

/// One answer for each process, since its threads would count a shared array over and over.
pub fn stats(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Stats>> {
    let (expression, target) = subject(shell, invocation)?;
    let mut replies = shell.query_processes(&target, queries::Summarise { expression })?;
    let failures = shell.failures(&mut replies, invocation, invocation.object, true);
    Ok(respond::stats(replies.answers.into_iter().map(|(set, figures)| (set, *figures)).collect(), shell.labels())
        .with(failures))
}

pub fn plot(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Plotted>> {
    let (expression, target) = subject(shell, invocation)?;
    let mut replies = shell.query_processes(&target, queries::Sample { expression })?;
    let failures = shell.failures(&mut replies, invocation, invocation.object, true);
    let mut labels = shell.labels();
    if !shell.screen().settings.changed.contains_key("MAX_CLASSES") {
        labels.max_classes = MAX_PICTURES;
    }
    Ok(respond::plotted(replies.answers, labels).with(failures))
}
