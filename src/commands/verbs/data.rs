//! Showing the program's data.

use crate::commands::failure::Outcome;
use crate::commands::grammar::{Invocation, path};
use crate::commands::line::{split_word, words};
use crate::commands::shell::Shell;
use crate::inspect::expr::Source;
use crate::inspect::{Handles, Presentation};
use crate::protocol::queries;
use crate::pt_set::PtSet;
use crate::render::responses::data::{self as respond, Declared, Locals, Plotted, PrintStyle, Printed, Stats};
use crate::render::responses::saving::{ArraysSaved, arrays_saved};
use crate::render::{Format, Response};
use crate::service::{Replies, requests};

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
    let as_text = format.is_some_and(|format| format.letter == 's');
    let handles = format.map_or(Handles::ByType, Format::handles);
    queries::Print {
        expression,
        presentation: Presentation { as_text, handles, ..Default::default() },
        drops_result: false,
    }
}

/// `usual`, changed as `-raw` and `-depth` say.
fn presentation(invocation: &Invocation<'_>, usual: Presentation) -> Outcome<Presentation> {
    let chosen =
        if invocation.has("raw") { Presentation { as_text: usual.as_text, ..Presentation::RAW } } else { usual };
    Ok(Presentation { depth: invocation.count_option("depth")?, ..chosen })
}

fn evaluate(shell: &mut Shell, invocation: &Invocation<'_>, is_call: bool) -> Outcome<Response<Printed>> {
    let (format, text) = format_and_text(invocation)?;
    let (expression, target) = (invocation.expressions(text)?, shell.target(invocation)?);
    let mut query = print_query(expression, format);
    (query.presentation, query.drops_result) = (presentation(invocation, query.presentation)?, is_call);
    let mut replies = shell.query(&target, query)?;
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
    let (target, presentation) = (shell.target(invocation)?, presentation(invocation, Presentation::default())?);
    let mut replies = shell.query(&target, queries::Locals { only_arguments: invocation.has("args"), presentation })?;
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
    let mut replies = shell.query_processes(&target, queries::Sample { expression, view: None })?;
    let failures = shell.failures(&mut replies, invocation, invocation.object, true);
    let mut labels = shell.labels();
    if !shell.screen().settings.changed.contains_key("MAX_CLASSES") {
        labels.max_classes = MAX_PICTURES;
    }
    Ok(respond::plotted(replies.answers, labels).with(failures))
}

pub fn save(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<ArraysSaved>> {
    let object = invocation.required("an expression and a file")?;
    let file = words(object, false).pop().unwrap_or_default();
    let text = object[..object.len() - file.len()].trim_end();
    if text.is_empty() {
        return Err(invocation.misuse(&object[object.len()..], "save needs an expression and a file"));
    }
    let (expression, set, path) = (invocation.expression(text)?, shell.target(invocation)?, path(file));
    let saved = shell.call_to_save(requests::SaveArrays { set, expression, path: path.clone() })?;
    let mut replies = Replies { answers: saved.arrays, failures: saved.failures };
    let failures = shell.failures(&mut replies, invocation, text, false);
    Ok(arrays_saved(replies.answers, saved.is_stacked, path, shell.labels()).with(failures))
}
