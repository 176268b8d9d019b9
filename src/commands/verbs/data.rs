//! Showing and changing the program's data.

use crate::commands::failure::{Outcome, fail};
use crate::commands::grammar::Invocation;
use crate::commands::shell::Shell;
use crate::inspect::expr::Source;
use crate::protocol::queries;
use crate::pt_set::PtSet;
use crate::render::responses::data::{self as respond, Declared, Locals, Plotted, PrintStyle, Printed, Stats};
use crate::render::responses::execution::{Affected, affected_threads};
use crate::render::{ErrorKind, Format, Response};
use crate::service::{Replies, requests};

/// Pictures are large, so fewer are shown than other answers.
const MAX_PICTURES: usize = 4;

fn subject(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<(Source, PtSet)> {
    Ok((invocation.expression(invocation.required("an expression")?)?, shell.target(invocation)?))
}

pub fn print(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Printed>> {
    let format = invocation
        .value("format")
        .map(|text| Format::parse(text).map_err(|why| invocation.error_at(text, why)))
        .transpose()?;
    let (expression, target) = subject(shell, invocation)?;
    let query = queries::Print { expression, as_text: format.is_some_and(|format| format.letter == 's') };
    let mut replies = shell.query(&target, query)?;
    let failures = shell.failures(&mut replies, invocation, invocation.object, true);
    let name = invocation.has("name").then_some(invocation.object);
    let style = PrintStyle { format, with_indices: invocation.has("index"), name };
    Ok(respond::printed(replies.answers, &style, shell.labels()).with(failures))
}

pub fn locals(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Locals>> {
    let target = shell.target(invocation)?;
    let mut replies = shell.query(&target, queries::Locals)?;
    let failures = shell.failures(&mut replies, invocation, "", true);
    Ok(respond::locals(replies.answers, shell.labels()).with(failures))
}

pub fn what(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Declared>> {
    let (expression, target) = subject(shell, invocation)?;
    let query = queries::What { expression, everywhere: invocation.has("all") };
    let mut replies = shell.query_processes(&target, query)?;
    let failures = shell.failures(&mut replies, invocation, invocation.object, true);
    Ok(respond::declared(replies.answers, shell.labels()).with(failures))
}

pub fn assign(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let (text, target) = (invocation.required("a variable and a value")?, shell.target(invocation)?);
    let processes = target.processes();
    shell.without_cores(&processes, "assign")?;
    shell.require_reach(&processes)?;
    for (unfit, kind, why) in [
        (&shell.overview().running, ErrorKind::Running, "is running; halt it first"),
        (&shell.overview().ready(), ErrorKind::NotStarted, "has not started; use run"),
    ] {
        let unfit = processes.intersection(unfit);
        if !unfit.is_empty() {
            return fail(kind, format!("nothing was assigned, because {} {why}", shell.label(&unfit)));
        }
    }
    if processes.len() > 1 {
        shell.confirm_in_doubt(&format!("Assign in all of {}?", shell.labels().label(&target)))?;
    }
    let (each_thread, force) = (shell.each_thread(), invocation.has("force"));
    let mut replies =
        Replies::from(shell.call(requests::Assign { set: target, each_thread, text: text.to_owned(), force })?);
    let assigned = PtSet::union_of(&replies.answers.iter().map(|(set, _)| set).collect::<Vec<_>>());
    let failures = shell.failures(&mut replies, invocation, text, !assigned.is_empty());
    Ok(affected_threads(assigned).with(failures))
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
