//! The command line: arguments, subcommands, and the exit status.

mod arguments;
mod diagnostics;
mod generate;
mod profile;
mod roles;
#[cfg(test)]
mod test_roles;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use super::{dap, kept_jobs, repl};
use crate::{batch, mpi, os, pbs};
use arguments::{Arguments, Subcommand, absolute_path};
use roles::Role;

/// The PBS command that hpd is to act as, by the name of a link or after `pbs`, and where its arguments start.
fn pbs_command(words: &[OsString]) -> Option<(&'static str, usize)> {
    let named = |word: &OsStr| pbs::COMMANDS.into_iter().find(|name| word == *name);
    match words {
        [link, ..] if let Some(command) = Path::new(link).file_name().and_then(named) => Some((command, 1)),
        [_, pbs, command, ..] if pbs == "pbs" => Some((named(command)?, 3)),
        _ => None,
    }
}

pub fn main() -> ExitCode {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let pbs_command = pbs_command(&words);
    diagnostics::start(&mut words, pbs_command.map(|(command, _)| command));
    let status = match pbs_command {
        Some((command, first_argument)) => batch::commands::run(command, words.split_off(first_argument)),
        None => run(words),
    };
    tracing::info!(status, "ended");
    os::log::flush();
    status.into()
}

fn run(words: Vec<OsString>) -> u8 {
    if let Some(role) = Role::named_in(&words) {
        let failure_status = role.failure_status();
        return role.run().map_or_else(|error| complain(&error, failure_status), |()| 0);
    }
    let (arguments, matches) = Arguments::read(words);
    let (outcome, failure_status) = match arguments.subcommand {
        Some(Subcommand::Profile(profile)) => (profile.run().map(|()| 0), 1),
        Some(Subcommand::Dap) => (dap::run(job_for_editor).map(|()| 0), 1),
        Some(Subcommand::Preload) => (print_recorder_path().map(|()| 0), 1),
        Some(Subcommand::Pbs(command)) => (command.run().map(|()| 0), 1),
        Some(Subcommand::Resume { name: None, options, .. }) => {
            (kept_jobs::list_kept(options.is_json()).map(|()| 0), 1)
        }
        Some(Subcommand::Resume { name: Some(name), wait, options, .. }) => {
            (repl::resume(&name, wait, &options.into_visit(&matches, absolute_path)), 1)
        }
        None if let Some(generated) = arguments.generate => (generated.print().map(|()| 0), 1),
        _ => match arguments.into_startup(&matches) {
            Ok(startup) => (repl::run(&startup), startup.failure_status()),
            Err(error) if error.kind() == clap::error::ErrorKind::Io => (error.print().map(|()| 1), 1),
            Err(error) => error.exit(),
        },
    };
    outcome.unwrap_or_else(|error| complain(&error, failure_status))
}

/// Reads the words that would follow `hpd` in a shell.
fn job_for_editor(words: Vec<OsString>) -> Result<dap::Job, clap::Error> {
    let (arguments, matches) = Arguments::try_read([vec!["hpd".into()], words].concat())?;
    match arguments.subcommand {
        Some(Subcommand::Resume { name: Some(name), options, .. }) => {
            Ok(dap::Job::Kept(name, options.into_visit(&matches, absolute_path)))
        }
        None | Some(Subcommand::Attach { .. } | Subcommand::Core { .. } | Subcommand::Replay(_))
            if arguments.generate.is_none() =>
        {
            Ok(dap::Job::New(arguments.into_startup(&matches)?.into()))
        }
        _ => Err(clap::Error::raw(
            clap::error::ErrorKind::InvalidSubcommand,
            "an editor can start a job, attach, open cores, replay, or resume a name",
        )),
    }
}

fn print_recorder_path() -> io::Result<()> {
    io::stdout().write_all(&[mpi::install_for_good()?.as_os_str().as_encoded_bytes(), b"\n"].concat())
}

/// Returns `status`. A reader that has stopped, as `head` does, needs no word of that.
fn complain(error: &io::Error, status: u8) -> u8 {
    tracing::debug!("failed: {error}");
    if error.kind() != io::ErrorKind::BrokenPipe {
        // There is nowhere else to tell it.
        _ = writeln!(io::stderr(), "error: {error}");
    }
    status
}
