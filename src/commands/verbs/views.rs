//! `defview` and `undefview`.

use crate::commands::failure::{Outcome, fail};
use crate::commands::grammar::Invocation;
use crate::commands::line::unquote;
use crate::commands::shell::Shell;
use crate::inspect::View;
use crate::render::responses::views::{Views, views};
use crate::render::{ErrorKind, Response};
use crate::service::requests;

/// Every view is tried on every structure that is shown.
const MAX_VIEWS: usize = 256;
const MAX_PATTERN: usize = 1024;

/// The pattern, which ends at the first blank outside angle brackets and quotes, and the rest.
fn split_pattern(object: &str) -> (String, &str) {
    let object = ["struct ", "class ", "union "].into_iter().find_map(|tag| object.strip_prefix(tag)).unwrap_or(object);
    let (object, mut depth, mut is_quoted) = (object.trim_start(), 0, false);
    let end = object.find(|c: char| {
        is_quoted ^= c == '"' || c == '\'';
        depth += i32::from(c == '<') - i32::from(c == '>');
        c == ' ' && depth <= 0 && !is_quoted
    });
    let (pattern, rest) = object.split_at(end.unwrap_or(object.len()));
    (unquote(pattern).to_string(), rest.trim_start())
}

fn set_views(shell: &mut Shell, views: Vec<View>) -> Outcome {
    let mut policy = shell.overview().policy.clone();
    policy.views = views.into();
    shell.call(requests::SetPolicy { policy })
}

/// The views but the one with this pattern, and that one.
fn without(shell: &Shell, pattern: &str) -> (Vec<View>, Vec<View>) {
    shell
        .overview()
        .policy
        .views
        .iter()
        .cloned()
        .partition(|view| view.pattern.replace(' ', "") != pattern.replace(' ', ""))
}

pub fn define(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Views>> {
    let (pattern, text) = split_pattern(invocation.object);
    let (mut others, earlier) = without(shell, &pattern);
    match text {
        _ if invocation.object.is_empty() => return Ok(views(others, true)),
        "" if earlier.is_empty() => {
            return Err(invocation.misuse(text, "defview needs a type, and then an expression of its members"));
        }
        "" => return Ok(views(earlier, true)),
        _ if others.len() >= MAX_VIEWS || pattern.len() > MAX_PATTERN => {
            return fail(
                ErrorKind::Limit,
                format!("there can be at most {MAX_VIEWS} views, with patterns of {MAX_PATTERN} bytes"),
            );
        }
        _ => {}
    }
    let view = View { pattern, expression: invocation.expressions(text)? };
    view.compiled_pattern()
        .map_err(|error| invocation.error_at(invocation.object, format!("that is no pattern: {}", error.msg)))?;
    others.push(view.clone());
    set_views(shell, others).map(|()| views(vec![view], false))
}

pub fn undefine(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Views>> {
    let (kept, removed) = match invocation.required("a type or -all")? {
        "-all" => (Vec::new(), shell.overview().policy.views.to_vec()),
        object => match without(shell, &split_pattern(object).0) {
            (_, removed) if removed.is_empty() => {
                return fail(ErrorKind::UnknownName, format!("there is no view of {object}; defview lists them"));
            }
            parts => parts,
        },
    };
    set_views(shell, kept).map(|()| views(removed, false))
}
