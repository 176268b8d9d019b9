//! Commands about the debugger itself: aliases, history, variables, logs, scripts and help.

use std::path::PathBuf;

use crate::commands::aliases::Aliases;
use crate::commands::command::Command;
use crate::commands::failure::{Failure, Outcome, suggestion};
use crate::commands::front::span;
use crate::commands::grammar::{FIRST_VERBS, Invocation, find_command, path, split_command};
use crate::commands::help;
use crate::commands::line::{split_word, unquote, unquote_commands};
use crate::commands::logs::Log;
use crate::commands::settings::{Legal, VARIABLES, Variable, seconds};
use crate::commands::shell::Shell;
use crate::pt_set::{PtSet, is_set_name};
use crate::render::responses::interface::{
    self as respond, Alias, CommandHelp, Done, Echoed, Help, History, Leaving, Logs, Settings, VariableValue,
};
use crate::render::{ErrorKind, Response};
use crate::service::requests;

impl Shell {
    /// What to say to a front end that leaves the job kept.
    pub(in crate::commands) fn kept(&self) -> Outcome<Response<Leaving>> {
        let refusal =
            || Failure::new(ErrorKind::NotAllowed, "only a job that was started with --keep NAME can be kept");
        let keep = self.console.front.keep.clone().ok_or_else(refusal)?;
        Ok(respond::kept(keep.name, &span(keep.patience)))
    }
}

pub fn quit(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Leaving>> {
    let has_failed = shell.screen().errors > 0 && !shell.is_interactive;
    let (response, departure) = match invocation.has("keep") {
        true => (shell.kept()?, Failure::Kept(has_failed.into())),
        false => (respond::leaving(), Failure::Quit),
    };
    shell.departure = Some(departure);
    Ok(response)
}

pub fn echo(_: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Echoed>> {
    Ok(respond::echoed(unquote(invocation.object).to_owned()))
}

pub fn input(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Done>> {
    let file = path(invocation.required("a file")?);
    let Some(prefix) = invocation.prefix.clone() else { return shell.run_script(&file).map(|()| respond::done()) };
    shell.with_focus(prefix, |shell| shell.run_script(&file)).map(|()| respond::done())
}

/// An alias may take the name of a later verb, as scripts from before that verb may do.
fn is_verb(name: &str) -> bool {
    FIRST_VERBS.contains(&name)
}

fn described((name, commands): (&String, &Vec<String>)) -> Alias {
    Alias { name: name.clone(), commands: commands.clone() }
}

pub fn alias(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<respond::Aliases>> {
    match split_word(invocation.object) {
        ("", _) => Ok(respond::aliases(shell.aliases.0.iter().map(described).collect())),
        (name, "") => {
            let found = shell.aliases.0.get_key_value(name).map(described);
            if found.is_none() {
                shell.warn(&format!("there is no alias {name}"));
            }
            Ok(respond::aliases(Vec::from_iter(found)))
        }
        (name, _) if is_verb(name) => {
            Err(invocation
                .error_at(name, format!("{name} is a command, so it cannot be an alias; choose another name")))
        }
        (name, _) if !is_set_name(name) => {
            Err(invocation.error_at(name, "an alias's name is a letter followed by letters, digits and underscores"))
        }
        (name, body) => {
            let expanded = shell.aliases.expand_body(invocation.prefix_text, &unquote_commands(body))?;
            if expanded.is_empty() {
                return Err(invocation.error_at(body, "an alias needs at least one command"));
            }
            if shell.aliases.is_users_own(name) {
                shell.confirm_in_doubt(&format!("Replace the alias {name}?"))?;
                shell.warn(&format!("the alias {name} is redefined"));
            }
            shell.aliases.0.insert(name.to_owned(), expanded.clone());
            Ok(respond::alias_defined(Alias { name: name.to_owned(), commands: expanded }))
        }
    }
}

/// The object, or `None` for `-all`.
pub fn name_or_all<'a>(invocation: &Invocation<'a>) -> Outcome<Option<&'a str>> {
    match (invocation.has("all"), invocation.object) {
        (true, "") => Ok(None),
        (true, name) => Err(invocation.misuse(name, "give a name or -all, not both")),
        (false, _) => invocation.required("a name, or -all").map(Some),
    }
}

pub fn unalias(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Done>> {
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
    Ok(respond::done())
}

pub fn history(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<History>> {
    let count = invocation.count_object()?.unwrap_or_else(|| shell.screen().settings.count("MAX_HISTORY"));
    Ok(respond::history(shell.history.last(count)))
}

/// The executables whose own SOURCE_PATH a command means, with their processes. None stands for all, now and later.
fn source_owners(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Vec<(PtSet, PathBuf)>> {
    let processes = shell.members(shell.target_expr(invocation))?.processes();
    Ok(shell
        .overview()
        .executables(&processes)
        .into_iter()
        .map(|(members, path)| (PtSet::whole(&members), path.to_owned()))
        .collect())
}

/// There is text only with `is_listing`.
fn values(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    variables: &[Variable],
    is_listing: bool,
) -> Outcome<Response<Settings>> {
    let mut values = Vec::new();
    for &Variable { name, legal, .. } in variables {
        let owners = if name == "SOURCE_PATH" { source_owners(shell, invocation)? } else { Vec::new() };
        let settings = &shell.screen().settings;
        let by_process =
            owners.into_iter().map(|(set, executable)| (set, settings.source_path(&executable).to_owned()));
        let (value, by_process) = (settings.get(name).to_owned(), by_process.collect());
        values.push(VariableValue { name, value, is_text: legal == Legal::Text, by_process });
    }
    Ok(respond::settings(values, is_listing, shell.labels()))
}

fn variable_named(invocation: &Invocation<'_>, name: &str) -> Outcome<&'static Variable> {
    Variable::named(name).map_err(|why| invocation.error_at(name, why).of_kind(ErrorKind::UnknownName))
}

pub fn set(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Settings>> {
    let (name, rest) =
        invocation.object.split_at(invocation.object.find([' ', '=']).unwrap_or(invocation.object.len()));
    if invocation.object.is_empty() {
        return values(shell, invocation, VARIABLES, true);
    }
    let variable = variable_named(invocation, name)?;
    if !rest.is_empty() {
        let text = rest.trim_start().strip_prefix('=').unwrap_or(rest).trim();
        change(shell, invocation, variable, |current| {
            variable.accept(text, current).map_err(|why| invocation.error_at(text, why))
        })?;
    }
    values(shell, invocation, std::slice::from_ref(variable), rest.is_empty())
}

pub fn unset(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Settings>> {
    let named = name_or_all(invocation)?.map(|name| variable_named(invocation, name)).transpose()?;
    let chosen = named.map_or(VARIABLES, std::slice::from_ref);
    chosen.iter().try_for_each(|variable| change(shell, invocation, variable, |_| Ok(variable.default.to_owned())))?;
    values(shell, invocation, chosen, false)
}

fn change(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    variable: &'static Variable,
    new_value: impl Fn(&str) -> Outcome<String>,
) -> Outcome {
    let owners = if variable.name == "SOURCE_PATH" { source_owners(shell, invocation)? } else { Vec::new() };
    let is_for_all =
        owners.len() >= shell.overview().executables(&shell.overview().all).len() || variable.name != "SOURCE_PATH";
    let policy = {
        let settings = &mut shell.screen().settings;
        for (_, executable) in owners {
            settings.source_paths.insert(executable.clone(), new_value(settings.source_path(&executable))?);
        }
        if is_for_all {
            settings.changed.insert(variable.name, new_value(settings.get(variable.name))?);
        }
        // Another shell may have set the other fields.
        let (mut policy, value) = (shell.overview().policy.clone(), settings.get(variable.name));
        match variable.name {
            "FOLLOW_FORK" => policy.follows_fork = value == "ON",
            "COMPILE_CONDITIONS" => policy.compiles_conditions = value == "ON",
            "START_MODEL" => policy.starts_single = value == "SINGLE",
            "STOP_MODEL" => policy.stops_single = value == "SINGLE",
            "CALL_TIMEOUT" => policy.call_timeout = seconds(value).unwrap_or_default(),
            "SOURCE_PATH" => {
                let directories = settings.all_source_directories();
                policy.source_directories = directories.into_iter().flat_map(std::path::absolute).collect();
            }
            _ => {}
        }
        policy
    };
    shell.call(requests::SetPolicy { policy })
}

pub fn open_logs(shell: &Shell) -> Vec<respond::Log> {
    let describe = |log: &Log| respond::Log {
        path: log.path.display().to_string(),
        input: log.takes_input,
        output: log.takes_output,
        quiet: log.is_quiet,
    };
    shell.screen().logs.open.iter().map(describe).collect()
}

pub fn log(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Logs>> {
    invocation.at_most_one(&["input", "output", "off"])?;
    let has_options = ["input", "output", "quiet"].iter().any(|option| invocation.has(option));
    match (invocation.object, invocation.has("off")) {
        ("", true) => shell.screen().logs.open.clear(),
        (file, true) if !shell.screen().logs.stop(&path(file)) => shell.warn(&format!("{file} is not being logged to")),
        (_, true) => {}
        ("", false) if !has_options => return Ok(respond::logs(open_logs(shell), true)),
        _ => {
            let file = path(invocation.required("a file")?);
            let [input, output, quiet] = ["input", "output", "quiet"].map(|option| invocation.has(option));
            let started = shell.screen().logs.start(&file, !output, !input, quiet);
            started
                .map_err(|error| Failure::new(ErrorKind::File, format!("cannot write {}: {error}", file.display())))?;
        }
    }
    Ok(respond::logs(open_logs(shell), false))
}

/// The text, and the commands that it describes.
fn find_help(shell: &Shell, topic: &str) -> Option<(String, Vec<&'static Command>)> {
    let command = |verb: &str| find_command(&shell.commands, verb, std::iter::empty()).ok();
    if topic.is_empty() {
        Some((help::overview(&shell.commands), shell.commands.clone()))
    } else if let Some(alias) = shell.aliases.0.get_key_value(topic).map(described) {
        let first = command(split_command(alias.commands.first()?).1);
        let parts: Vec<_> = [alias.definition()].into_iter().chain(first.map(help::about_command)).collect();
        Some((parts.join("\n"), Vec::from_iter(first)))
    } else if let Some(text) = help::about_other(topic) {
        Some((text, Vec::new()))
    } else {
        command(topic).map(|command| (help::about_command(command), vec![command]))
    }
}

pub fn help(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Help>> {
    let topic = invocation.object;
    let (text, commands) = find_help(shell, topic).unzip();
    if text.is_none() {
        let hint = suggestion(topic, help::topics(&shell.commands));
        let hint = if hint.is_empty() { "; help lists the topics" } else { &hint };
        shell.warn(&format!("there is no help on {topic}{hint}"));
    }
    let describe = |&Command { name, usage, summary, .. }| CommandHelp { name, usage, summary };
    Ok(respond::help(text, commands.into_iter().flatten().map(describe).collect()))
}
