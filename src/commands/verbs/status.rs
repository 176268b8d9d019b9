//! `status` and `info`.

use super::interface::open_logs;
use crate::commands::failure::Outcome;
use crate::commands::grammar::Invocation;
use crate::commands::settings::VARIABLES;
use crate::commands::shell::Shell;
use crate::render::Response;
use crate::render::responses::interface::Setting;
use crate::render::responses::status::{self as respond, Counts, Info, SessionFacts, Status};
use crate::service::requests;

pub fn status(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Status>> {
    let mut target = shell.members(shell.target_expr(invocation))?;
    let changed = shell.call(requests::TakeChanged { processes: target.processes() })?;
    if invocation.has("changed") {
        target = target.within(&changed);
    }
    let (processes, labels) = (target.processes(), shell.labels());

    if processes.is_empty() {
        let none =
            if shell.overview().all.is_empty() { "no processes".to_owned() } else { shell.no_members(invocation) };
        return Ok(respond::nobody(if invocation.has("changed") { "nothing has changed".to_owned() } else { none }));
    }
    let mut groups = Vec::new();
    for (state, members) in shell.overview().by_state() {
        for (members, path) in shell.overview().executables(&members.intersection(&processes)) {
            groups.push((members, state, path.file_name().unwrap_or_default().display().to_string()));
        }
    }
    groups.sort_by_key(|group| group.0.first());
    if processes.len() > labels.max_classes as u64 && !invocation.has("all") {
        return Ok(respond::by_state(groups, labels));
    }
    Ok(respond::by_process(
        groups,
        shell.call(requests::Status { set: target })?,
        invocation.has("mpi"),
        invocation.has("all"),
        labels,
    ))
}

pub fn info(shell: &mut Shell, _: &Invocation<'_>) -> Outcome<Response<Info>> {
    let (launchers, overview) = (shell.call(requests::Launchers {})?, shell.overview());
    let setting = |name: &str| shell.screen().settings.get(name).to_owned();
    let changed = VARIABLES.iter().filter(|variable| setting(variable.name) != variable.default);
    let executables = overview.executables(&overview.all);
    let facts = SessionFacts {
        models: ["MODE", "START_MODEL", "STOP_MODEL"].map(setting),
        executables: executables.into_iter().map(|(members, path)| (members, path.to_owned())).collect(),
        launchers,
        logs: open_logs(shell),
        changed: changed.map(|variable| Setting::new(variable.name, &setting(variable.name))).collect(),
        counts: Counts {
            processes: overview.all.len(),
            running: overview.running.len(),
            stopped: overview.stopped.len(),
            actionpoints: overview.actionpoint_count,
            sets: overview.set_count,
            aliases: shell.aliases.names().filter(|name| shell.aliases.is_users_own(name)).count(),
        },
    };
    Ok(respond::info(facts, shell.labels()))
}
