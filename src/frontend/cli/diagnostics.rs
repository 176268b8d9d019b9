//! Starts the log and the panic hook in the way that suits this process's role.

use std::ffi::OsString;
use std::io::{self, Write};

use crate::os::escape;
use crate::os::log::{self, Route, Settings};
use crate::os::panic::{self, Shutdown};

/// The hidden subcommands, by which hpd starts itself.
const INTERNAL_ROLES: [(&str, Route, Shutdown); 10] = [
    ("as-job", Route::FileOrStderr, Shutdown::Exit),
    ("as-agent", Route::FileOrStderr, Shutdown::HangUp),
    ("as-mom", Route::FileOrStderr, Shutdown::Exit),
    ("as-guard", Route::Forward, Shutdown::Exit),
    ("as-node", Route::Forward, Shutdown::HangUp),
    ("as-launch-proxy", Route::Forward, Shutdown::Exit),
    ("as-pbs-server", Route::FileOnly, Shutdown::Exit),
    ("as-pbs-mom", Route::FileOnly, Shutdown::Exit),
    ("as-simulation", Route::FileOnly, Shutdown::Exit),
    ("stub", Route::FileOnly, Shutdown::Exit),
];

/// Takes the log's settings out of `words`, the command line. `pbs_command` is the one that hpd acts as, if any.
pub(super) fn start(words: &mut Vec<OsString>, pbs_command: Option<&'static str>) {
    let internal = INTERNAL_ROLES.into_iter().find(|role| words.get(1).is_some_and(|word| word == role.0));
    let (role, route, shutdown, settings) = match (pbs_command, internal) {
        (Some(command), _) => (command, Route::FileOrStderr, Shutdown::RestoreTerminal, users_settings()),
        (None, None) => ("front-end", Route::FileOrStderr, Shutdown::RestoreTerminal, users_settings()),
        (None, Some((name, route, shutdown))) => {
            (name.trim_start_matches("as-"), route, shutdown, Settings::take_from(words))
        }
    };
    panic::install_hook(role, shutdown);
    if let Some(settings) = settings {
        log::start(settings, role, route);
        tracing::info!(version = env!("CARGO_PKG_VERSION"), arguments = ?words.get(1..).unwrap_or_default(), "started");
    }
}

fn users_settings() -> Option<Settings> {
    Settings::from_environment().unwrap_or_else(|error| {
        // There is nowhere else to tell it.
        _ = writeln!(io::stderr(), "warning: {}; there will be no log", escape(&error.to_string()));
        None
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_hidden_subcommand_has_a_row() {
        let command = crate::frontend::cli::arguments::Arguments::command();
        for name in command.get_subcommands().filter(|it| it.is_hide_set()).map(clap::Command::get_name) {
            assert!(super::INTERNAL_ROLES.iter().any(|role| role.0 == name), "{name}");
        }
    }
}
