//! `status` and `info`.

use super::interface::open_logs;
use crate::commands::failure::Outcome;
use crate::commands::grammar::Invocation;
use crate::commands::settings::VARIABLES;
use crate::commands::shell::Shell;
use crate::render;

pub fn status(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    let mut target = shell.session.members(&shell.target_expr(invocation))?;
    if invocation.has("changed") {
        target = target.within(&shell.session.processes.changed);
    }
    let (processes, labels) = (target.processes(), shell.labels());
    shell.session.processes.changed = shell.session.processes.changed.difference(&processes);
    if processes.is_empty() {
        let none = if shell.session.processes.all.is_empty() {
            "no processes".to_owned()
        } else {
            shell.no_members(invocation)
        };
        shell.say(if invocation.has("changed") { "nothing has changed" } else { &none });
    } else if processes.len() > labels.max_classes as u64 && !invocation.has("all") {
        let mut groups = Vec::new();
        for (state, members) in shell.session.by_state() {
            let executables = shell.session.processes.executables(&members.intersection(&processes));
            groups.extend(
                executables.into_iter().map(|(members, path)| {
                    (members, state, path.file_name().unwrap_or_default().display().to_string())
                }),
            );
        }
        groups.sort_by_key(|group| group.0.first());
        shell.say(&render::status_by_state(&groups, labels));
    } else {
        let rows = shell.session.status(&target)?;
        shell.say(&render::status_by_process(&rows, labels.mode, invocation.has("mpi"), invocation.has("all")));
    }
    Ok(())
}

pub fn info(shell: &mut Shell, _: &Invocation<'_>) -> Outcome {
    let (session, processes) = (&shell.session, &shell.session.processes);
    let listed = |items: Vec<String>| if items.is_empty() { "none".to_owned() } else { items.join(", ") };
    let executables = processes
        .executables(&processes.all)
        .into_iter()
        .map(|(members, path)| format!("{} {}", shell.label(&members), path.display()));
    let launchers = session.launchers().into_iter().map(|(members, name)| format!("{} {name}", shell.label(&members)));
    let aliases = shell.aliases.names().filter(|name| shell.aliases.is_users_own(name)).count();
    let setting = |name: &str| shell.screen().settings.get(name).to_owned();
    let changed = VARIABLES
        .iter()
        .filter(|variable| setting(variable.name) != variable.default)
        .map(|variable| format!("{} = {}", variable.name, setting(variable.name)));
    let rows = [
        ("release", format!("hpd {}", env!("CARGO_PKG_VERSION"))),
        ("language", "HPD Version 1 (High Performance Debugging Forum, revision 2.1)".to_owned()),
        ("mode", setting("MODE")),
        ("models", format!("START_MODEL = {}, STOP_MODEL = {}", setting("START_MODEL"), setting("STOP_MODEL"))),
        ("executables", listed(executables.collect())),
        ("launcher", listed(launchers.collect())),
        ("logs", listed(open_logs(shell))),
        (
            "settings",
            if changed.clone().count() == 0 { "all at their defaults".to_owned() } else { listed(changed.collect()) },
        ),
        (
            "processes",
            format!(
                "{}, of which {} running and {} stopped",
                processes.all.len(),
                processes.running.len(),
                processes.stopped.len()
            ),
        ),
        (
            "defined",
            format!(
                "{} actionpoints, {} sets, {aliases} aliases",
                session.actionpoints().len(),
                session.named_sets().len()
            ),
        ),
    ];
    shell.say(&render::table(&rows.map(|(name, value)| vec![format!("{name}:"), value])));
    Ok(())
}
