//! Reads a script as far as that goes without a session.

use super::aliases::Aliases;
use super::failure::{Failure, Outcome};
use super::grammar::{Invocation, find_command, split_command};
use super::history::History;
use super::line::script_lines;
use super::line::{Continuation, commands, split_word, unquote};
use super::location;
use super::settings::Variable;
use crate::pt_set::{Mode, SetExpr};
use crate::render::Format;

/// Whether it had a whole command.
pub fn script(bytes: &[u8]) -> bool {
    let (mut continuation, mut history, mut aliases) =
        (Continuation::default(), History::default(), Aliases::default());
    let mut has_command = false;
    for line in script_lines(bytes).flatten().filter_map(|line| continuation.add(&line).ok()?) {
        let Ok(line) = (if line.starts_with('!') { history.recall(&line) } else { Ok(line) }) else { continue };
        history.add(&line);
        for typed in commands(&line) {
            for text in aliases.expand(typed).unwrap_or_else(|| vec![typed.to_owned()]) {
                has_command |=
                    command(&text, &mut aliases).inspect_err(|failure| _ = (failure.text(), failure.problem())).is_ok();
            }
        }
    }
    has_command
}

fn command(line: &str, aliases: &mut Aliases) -> Outcome {
    let (prefix_text, verb, rest) = split_command(line);
    let prefix = (!prefix_text.is_empty()).then(|| SetExpr::parse(prefix_text, Mode::Multilevel)).transpose();
    let prefix = prefix.map_err(|error| Failure::at(line, prefix_text, error.offset, &error))?.map(|set| set.expr);
    let command = find_command(&super::table::commands(), verb, aliases.names())
        .map_err(|why| Failure::at(line, verb, 0, why))?;
    let invocation = Invocation::parse(line, command, prefix, prefix_text, rest)?;
    let (name, value) = split_word(invocation.object);
    match command.name {
        "alias" => _ = aliases.0.insert(name.to_owned(), aliases.expand_body(prefix_text, unquote(value))?),
        "set" => {
            _ = Variable::named(name)
                .and_then(|it| it.accept(value.trim_start_matches(['=', ' ']), ""))
                .map_err(|why| invocation.error_at(name, why))?
        }
        "break" | "barrier" | "list" => {
            _ = location::parse(invocation.object).map_err(|why| invocation.error_at(name, why))?.to_string()
        }
        "print" | "watch" | "stats" => _ = invocation.expression(invocation.object)?,
        _ => {}
    }
    invocation.value("if").map(|text| invocation.expression(text)).transpose()?;
    invocation.value("format").map(Format::parse).transpose().map_err(|why| invocation.error_at(name, why))?;
    invocation.count_option::<u64>("count").map(drop)
}
