//! `display` and `undisplay`.

use super::data::format_and_text;
use crate::commands::displays::Display;
use crate::commands::failure::Outcome;
use crate::commands::grammar::Invocation;
use crate::commands::shell::Shell;
use crate::inspect::InspectError;
use crate::pt_set::PtSet;
use crate::render::Response;
use crate::render::responses::data::{PrintStyle, Printed, printed};
use crate::render::responses::displays::{self as respond, Displayed, Undisplayed};
use crate::service::requests;

/// A thread in which it has no meaning is passed over. Any other failure is a warning, and ends no script.
fn show(shell: &mut Shell, id: u32, display: &Display, target: &PtSet) -> Outcome<(u32, String, Response<Printed>)> {
    let (Display { expression, format, set }, labels) = (display, shell.labels());
    let replies = shell.query(&set.intersection(target), super::data::print_query(expression.clone(), *format))?;
    for (set, error) in replies.failures.into_sorted().into_iter().take(labels.max_classes) {
        if !matches!(error, InspectError::OutOfScope(_) | InspectError::Running | InspectError::NotStarted) {
            shell.screen().warn(&format!("{} {id}: {}: {error}", labels.label(&set), expression.text));
        }
    }
    let name = format!("{id}: {}", expression.text);
    let style = PrintStyle { format: *format, with_indices: false, name: Some(&name), hides_void: false };
    Ok((id, expression.text.clone(), printed(replies.answers, &style, labels)))
}

pub fn display(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Displayed>> {
    let mut displays = shell.after_stops.displays.clone();
    if !invocation.object.is_empty() {
        let (format, text) = format_and_text(invocation)?;
        let set = shell.call(requests::WrittenMembers { set: shell.target_expr(invocation) })?.0;
        let display = Display { expression: invocation.expressions(text)?, format, set };
        shell.after_stops.last_id += 1;
        displays = [(shell.after_stops.last_id, display)].into();
        shell.after_stops.displays.extend(displays.clone());
        shell.screen().has_displays = true;
    }
    let target = shell.members(shell.target_expr(invocation))?;
    let shown = displays.iter().map(|(&id, display)| show(shell, id, display, &target)).collect::<Outcome<_>>()?;
    Ok(respond::displayed(shown, !shell.after_stops.is_busy))
}

pub fn undisplay(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Undisplayed>> {
    let words = invocation.object.split([' ', ',']).filter(|word| !word.is_empty());
    let mut ids = words.map(|word| invocation.count(word)).collect::<Outcome<Vec<u32>>>()?;
    if ids.is_empty() {
        ids.extend(shell.after_stops.displays.keys());
    }
    ids.retain(|id| {
        let existed = shell.after_stops.displays.remove(id).is_some();
        if !existed {
            shell.warn(&format!("there is no display {id}"));
        }
        existed
    });
    shell.screen().has_displays = !shell.after_stops.displays.is_empty();
    Ok(respond::undisplayed(ids))
}
