//! The focus and named sets.

use super::interface::name_or_all;
use crate::commands::failure::{Failure, Outcome, fail};
use crate::commands::grammar::Invocation;
use crate::commands::line::split_word;
use crate::commands::shell::Shell;
use crate::protocol::queries;
use crate::pt_set::{PtSet, SetBody, SetExpr, is_set_name};
use crate::render::responses::sets::{self as respond, Focus, Forgotten, Memberships, Sets};
use crate::render::{ErrorKind, Failures, Response};
use crate::service::{BUILT_IN_SETS, requests};

/// A set as a command's object, where the brackets may be left out.
pub fn set_argument(shell: &mut Shell, invocation: &Invocation<'_>, text: &str) -> Outcome<SetExpr> {
    if text.starts_with('[') {
        return shell.parse_set(invocation.line, text);
    }
    let bracketed = format!("[{text}]");
    shell.parse_set(&bracketed, &bracketed)
}

pub fn focus(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Focus>> {
    let expr = match (invocation.object, &invocation.prefix) {
        ("", Some(prefix)) => prefix.clone(),
        ("", None) => {
            let focus = shell.overview().focus.clone();
            let members = shell.members(focus.clone())?;
            return Ok(respond::focus(focus, members, true, shell.labels()));
        }
        (text, _) => set_argument(shell, invocation, text)?,
    };
    let members = shell.members(expr.clone())?;
    if members.is_empty() && expr != SetExpr::named("all") {
        return fail(
            ErrorKind::EmptySet,
            format!(
                "{} has no members, so the focus stays {}",
                shell.set_text(&expr),
                shell.set_text(&shell.overview().focus)
            ),
        );
    }
    let missing = shell.call(requests::Nonexistent { set: expr.clone() })?;
    if !missing.is_empty() {
        shell.warn(&format!("{} does not exist", shell.labels().label(&missing)));
    }
    shell.call(requests::SetFocus { set: expr.clone() })?;
    Ok(respond::focus(expr, members, false, shell.labels()))
}

fn definition(shell: &mut Shell, name: &str) -> Outcome<Option<SetExpr>> {
    shell.call(requests::SetDefinition { name: name.to_owned() })
}

fn own_name(invocation: &Invocation<'_>, name: &str) -> Outcome {
    match name {
        _ if BUILT_IN_SETS.contains(&name) || name == "exec" || name.starts_with("exec(") => {
            Err(invocation.error_at(name, format!("{name} is a built-in set, which cannot be changed")))
        }
        _ if is_set_name(name) => Ok(()),
        _ => Err(invocation.error_at(name, "a set's name is a letter followed by letters, digits and underscores")),
    }
}

pub fn define(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Sets>> {
    let (name, text) = split_word(invocation.required("a name")?);
    own_name(invocation, name)?;
    let (expr, failures) = match (text, invocation.value("if")) {
        ("", None) => return Err(invocation.misuse(text, "defset needs a set, or -if")),
        ("", Some(condition)) => {
            let (query, target) =
                (queries::Test { condition: invocation.expression(condition)? }, shell.target(invocation)?);
            let mut replies = shell.query(&target, query)?;
            let mut failures = shell.failures(&mut replies, invocation, condition, true);
            shell.tell(&mut failures);
            if replies.answers.is_empty() && failures.are_fatal {
                return Ok(Response::failed(failures));
            } else if replies.answers.is_empty() {
                let kind = failures.error.map_or(ErrorKind::Evaluation, |error| error.kind);
                return fail(kind, format!("no thread could evaluate the condition, so {name} is not defined"));
            }
            let members = replies.answers.into_iter().find(|(_, holds)| *holds).map(|(set, _)| set).unwrap_or_default();
            if members.is_empty() {
                shell.warn(&format!("the condition holds nowhere, so {name} is empty"));
            }
            (SetExpr { frozen: true, body: SetBody::Members(members) }, failures)
        }
        (text, None) => match set_argument(shell, invocation, text)? {
            SetExpr { body: SetBody::Members(members), .. } if members.is_empty() => {
                return fail(ErrorKind::EmptySet, format!("{text} has no members, so {name} would always be empty"));
            }
            expr => (expr, Failures::default()),
        },
        (text, Some(_)) => {
            return Err(invocation.misuse(text, "give a set or -if, not both; put the set before defset to limit -if"));
        }
    };
    if shell.is_careful() && definition(shell, name)?.is_some() {
        // A set that is not known must fail before the question.
        shell.members(expr.clone())?;
        shell.confirm_in_doubt(&format!("Replace the set {name}?"))?;
    }
    let is_frozen = expr.frozen;
    let (members, was_defined) = shell.call(requests::DefineSet { name: name.to_owned(), set: expr })?;
    if was_defined {
        shell.warn(&format!("the set {name} is redefined"));
    }
    let defined = (name.to_owned(), members, is_frozen);
    Ok(respond::sets(vec![defined], false, shell.labels()).with(failures))
}

pub fn undefine(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Forgotten>> {
    let names = match name_or_all(invocation)? {
        Some(name) => own_name(invocation, name).map(|()| vec![name.to_owned()])?,
        None => shell.confirm_in_doubt("Forget all your sets?").and_then(|()| shell.call(requests::SetNames {}))?,
    };
    let mut forgotten = Vec::new();
    // The names are in order.
    for name in &names {
        if definition(shell, name)?.is_none() {
            shell.warn(&format!("there is no set called {name}"));
            continue;
        }
        let users = shell.call(requests::UndefineSet { name: name.clone() })?;
        for user in users.into_iter().filter(|user| names.binary_search(user).is_err()) {
            shell.warn(&format!("{user} used {name}, and keeps the members that it has now"));
        }
        forgotten.push(name.clone());
    }
    Ok(respond::forgotten(forgotten))
}

pub fn view(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Sets>> {
    let chosen = Some(invocation.object).filter(|text| !text.is_empty());
    let exprs = match chosen {
        Some(text) => vec![set_argument(shell, invocation, text)?],
        None => shell.set_names()?.iter().map(|name| SetExpr::named(name)).collect(),
    };
    let (mut sets, mut warnings) = (Vec::new(), Vec::new());
    for expr in exprs {
        let (name, members) = (shell.set_text(&expr), shell.members(expr.clone())?);
        let name = &name[1..name.len() - 1];
        let is_frozen = expr.frozen || definition(shell, name)?.is_some_and(|defined| defined.frozen);
        warnings.extend((members.is_empty() && chosen.is_some()).then(|| format!("{name} is empty")));
        sets.push((name.to_owned(), members, is_frozen));
    }
    let mut response = respond::sets(sets, true, shell.labels());
    response.warnings = warnings;
    Ok(response)
}

pub fn which(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Memberships>> {
    let target = match invocation.object {
        "" => shell.target(invocation)?,
        text => {
            let expr = set_argument(shell, invocation, text)?;
            Some(shell.members(expr.clone())?).filter(|members| !members.is_empty()).ok_or_else(|| {
                Failure::new(ErrorKind::EmptySet, format!("{text} has no members; status shows what there is"))
            })?
        }
    };
    let existing = shell.call(requests::Threads { processes: target.processes() })?;
    // Each set cuts the parts so far in two.
    let mut parts: Vec<(PtSet, Vec<String>)> = vec![(target.intersection(&existing), Vec::new())];
    parts.retain(|(set, _)| !set.is_empty());
    for name in shell.set_names()? {
        let members = shell.members(SetExpr::named(&name)).unwrap_or_default();
        let mut outside = Vec::new();
        for (set, names) in parts.iter_mut().filter(|(set, _)| !set.intersection(&members).is_empty()) {
            let rest = set.difference(&members);
            outside.extend((!rest.is_empty()).then(|| (rest, names.clone())));
            *set = set.intersection(&members);
            names.push(name.clone());
        }
        parts.extend(outside);
    }
    let parts = parts.into_iter().map(|(set, names)| (set.widened(&existing), names)).collect();
    Ok(respond::memberships(parts, shell.labels()))
}

/// gdb's `thread n`: the focus becomes that thread of the processes that it has.
pub fn thread(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Focus>> {
    let mut text = String::new();
    if !invocation.object.is_empty() {
        let (number, processes) = (invocation.object, shell.target(invocation)?.processes());
        let wanted =
            number.parse().map_err(|_| invocation.misuse(number, "expected a thread's number, as status shows it"))?;
        text = PtSet::product(&processes, &crate::pt_set::IdSet::one(wanted)).label(shell.labels().mode);
    }
    focus(shell, &Invocation::parse(&text, invocation.command, None, "", &text)?)
}
