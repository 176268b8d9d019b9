//! Commands about the debugger itself: aliases, history, variables, logs, scripts and help.

use std::path::PathBuf;

use crate::commands::aliases::Aliases;
use crate::commands::failure::{Failure, Outcome, suggestion};

use crate::commands::grammar::{Invocation, find_command, path, split_command};
use crate::commands::help;
use crate::commands::line::{split_word, unquote};
use crate::commands::settings::{Legal, VARIABLES, Variable};
use crate::commands::shell::Shell;
use crate::commands::table::COMMANDS;
use crate::protocol::Policy;

use crate::pt_set::{Classes, PtSet, is_set_name};

pub fn quit(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    if !invocation.has("keep") {
        return Err(Failure::Quit);
    }
    let has_failed = shell.screen().errors > 0 && !shell.is_interactive;
    shell.leave_kept(has_failed)
}

pub fn echo(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    shell.screen().echo(unquote(invocation.object));
    Ok(())
}

pub fn input(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let file = path(invocation.required("a file")?);
    let Some(prefix) = invocation.prefix.clone() else { return shell.run_script(&file) };
    let focus = shell.session.focus().clone();
    shell.session.set_focus(prefix);
    let outcome = shell.run_script(&file);
    shell.session.set_focus(focus);
    outcome
}

fn is_verb(name: &str) -> bool {
    COMMANDS.iter().any(|command| command.name == name)
}

fn definition(name: &str, body: &[String]) -> String {
    format!("alias {name} \"{}\"", body.join("; ").replace('"', "\\\""))
}

pub fn alias(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    match split_word(invocation.object) {
        ("", _) => {
            shell.say(&shell.aliases.0.iter().map(|(name, body)| definition(name, body)).collect::<Vec<_>>().join("\n"))
        }
        (name, "") => match shell.aliases.0.get(name) {
            Some(body) => shell.say(&definition(name, body)),
            None => shell.warn(&format!("there is no alias {name}")),
        },
        (name, _) if is_verb(name) => {
            return Err(invocation
                .error_at(name, format!("{name} is a command, so it cannot be an alias; choose another name")));
        }
        (name, _) if !is_set_name(name) => {
            return Err(
                invocation.error_at(name, "an alias's name is a letter followed by letters, digits and underscores")
            );
        }
        (name, body) => {
            let expanded = shell.aliases.expand_body(invocation.prefix_text, &unquote(body).replace("\\\"", "\""))?;
            if expanded.is_empty() {
                return Err(invocation.error_at(body, "an alias needs at least one command"));
            }
            if shell.aliases.is_users_own(name) {
                shell.confirm_in_doubt(&format!("Replace the alias {name}?"))?;
                shell.warn(&format!("the alias {name} is redefined"));
            }
            shell.aliases.0.insert(name.to_owned(), expanded);
        }
    }
    Ok(())
}

/// The object, or `None` for `-all`.
pub fn name_or_all<'a>(invocation: &Invocation<'a>) -> Outcome<Option<&'a str>> {
    match (invocation.has("all"), invocation.object) {
        (true, "") => Ok(None),
        (true, name) => Err(invocation.misuse(name, "give a name or -all, not both")),
        (false, _) => invocation.required("a name, or -all").map(Some),
    }
}

pub fn unalias(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    match name_or_all(invocation)? {
        None => {
            shell.confirm_in_doubt("Forget all your aliases?")?;
            shell.aliases = Aliases::default();
        }
        Some(name) if is_verb(name) => {
            return Err(invocation.error_at(name, format!("{name} is a command, not an alias")));
        }
        Some(name) if !shell.aliases.remove(name) => shell.warn(&format!("there is no alias {name}")),
        Some(_) => {}
    }
    Ok(())
}

pub fn history(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let count = invocation.count_object()?.unwrap_or_else(|| shell.screen().settings.count("MAX_HISTORY"));
    shell.say(
        &shell.history.last(count).map(|(number, line)| format!("{number:>4}  {line}")).collect::<Vec<_>>().join("\n"),
    );
    Ok(())
}

/// The executables whose own SOURCE_PATH a command means, with their processes. None stands for all, now and later.
fn source_owners(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Vec<(PtSet, PathBuf)>> {
    let processes = shell.session.members(&shell.target_expr(invocation))?.processes();
    Ok(shell
        .session
        .processes
        .executables(&processes)
        .into_iter()
        .map(|(members, path)| (PtSet::whole(&members), path.to_owned()))
        .collect())
}

fn shown(shell: &mut Shell, invocation: &Invocation<'_>, variable: &Variable) -> Outcome<String> {
    let line = |value: &str| {
        format!(
            "{} = {}",
            variable.name,
            if variable.legal == Legal::Text { format!("\"{value}\"") } else { value.to_owned() }
        )
        .trim_end()
        .to_owned()
    };
    let owners = if variable.name == "SOURCE_PATH" { source_owners(shell, invocation)? } else { Vec::new() };
    let (labels, screen) = (shell.labels(), shell.screen());
    let own: Classes<String> =
        owners.iter().map(|(set, executable)| (set.clone(), line(screen.settings.source_path(executable)))).collect();
    Ok(if own.len() > 1 {
        labels.all(own, |_| String::new())
    } else {
        own.into_sorted().pop().map_or_else(|| line(screen.settings.get(variable.name)), |only| only.1)
    })
}

pub fn set(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let (name, rest) =
        invocation.object.split_at(invocation.object.find([' ', '=']).unwrap_or(invocation.object.len()));
    if invocation.object.is_empty() {
        let lines = VARIABLES.iter().map(|variable| shown(shell, invocation, variable)).collect::<Outcome<Vec<_>>>()?;
        shell.say(&lines.join("\n"));
        return Ok(());
    }
    let variable = Variable::named(name).map_err(|why| invocation.error_at(name, why))?;
    if rest.is_empty() {
        return shown(shell, invocation, variable).map(|text| shell.say(&text));
    }
    let text = rest.trim_start().strip_prefix('=').unwrap_or(rest).trim();
    change(shell, invocation, variable, |current| {
        variable.accept(text, current).map_err(|why| invocation.error_at(text, why))
    })
}

pub fn unset(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let chosen = name_or_all(invocation)?
        .map(|name| Variable::named(name).map_err(|why| invocation.error_at(name, why)))
        .transpose()?;
    chosen
        .map_or(VARIABLES, std::slice::from_ref)
        .iter()
        .try_for_each(|variable| change(shell, invocation, variable, |_| Ok(variable.default.to_owned())))
}

fn change(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    variable: &'static Variable,
    new_value: impl Fn(&str) -> Outcome<String>,
) -> Outcome {
    let owners = if variable.name == "SOURCE_PATH" { source_owners(shell, invocation)? } else { Vec::new() };
    let is_for_all = owners.len() >= shell.session.processes.executables(&shell.session.processes.all).len()
        || variable.name != "SOURCE_PATH";
    let [follows_fork, compiles_conditions] = {
        let settings = &mut shell.screen().settings;
        for (_, executable) in owners {
            settings.source_paths.insert(executable.clone(), new_value(settings.source_path(&executable))?);
        }
        if is_for_all {
            settings.changed.insert(variable.name, new_value(settings.get(variable.name))?);
        }
        ["FOLLOW_FORK", "COMPILE_CONDITIONS"].map(|name| settings.get(name) == "ON")
    };
    Ok(shell.session.set_policy(Policy { follows_fork, compiles_conditions, ..shell.session.policy().clone() })?)
}

pub fn open_logs(shell: &Shell) -> Vec<String> {
    let describe = |log: &crate::commands::logs::Log| {
        let content = if log.takes_input == log.takes_output {
            "commands and responses"
        } else if log.takes_input {
            "commands"
        } else {
            "responses"
        };
        format!("{} ({content}{})", log.path.display(), if log.is_quiet { ", quiet" } else { "" })
    };
    shell.screen().logs.open.iter().map(describe).collect()
}

pub fn log(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    invocation.at_most_one(&["input", "output", "off"])?;
    let has_options = ["input", "output", "quiet"].iter().any(|option| invocation.has(option));
    match (invocation.object, invocation.has("off")) {
        ("", true) => shell.screen().logs.open.clear(),
        (file, true) if !shell.screen().logs.stop(&path(file)) => shell.warn(&format!("{file} is not being logged to")),
        (_, true) => {}
        ("", false) if !has_options => shell.say(
            &Some(open_logs(shell).join("\n")).filter(|list| !list.is_empty()).unwrap_or("no log is open".to_owned()),
        ),
        _ => shell.screen().logs.start(
            &path(invocation.required("a file")?),
            !invocation.has("output"),
            !invocation.has("input"),
            invocation.has("quiet"),
        )?,
    }
    Ok(())
}

pub fn help(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let topic = invocation.object;
    let of_command = |verb: &str| find_command(verb, std::iter::empty()).ok().map(help::about_command);
    let of_alias = || {
        let body = shell.aliases.0.get(topic)?;
        Some(
            [Some(definition(topic, body)), of_command(split_command(body.first()?).1)]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("\n"),
        )
    };
    match if topic.is_empty() {
        Some(help::overview())
    } else {
        of_alias().or_else(|| help::about_other(topic)).or_else(|| of_command(topic))
    } {
        Some(text) => shell.say(&text),
        None => shell.warn(&format!(
            "there is no help on {topic}{}",
            Some(suggestion(topic, help::topics()))
                .filter(|hint| !hint.is_empty())
                .unwrap_or("; help lists the topics".to_owned())
        )),
    }
    Ok(())
}
