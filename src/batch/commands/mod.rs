//! qsub, qstat and the other PBS commands, with Torque's output and exit statuses.

mod control;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod interactive;
mod job_script;
mod listings;
mod pbsdsh;
mod qstat;
mod qsub;
mod server_commands;
mod submit_options;

use std::ffi::OsString;
use std::io::{self, Write};

use lexopt::Parser;
pub use server_commands::ServerCommand;

use crate::mpi::state_directory;
use crate::os::escape;
use crate::pbs::Home;
use crate::pbs::batch::Refusal;
use crate::rm_client::PbsClient;

const USAGES: [&str; 10] = [
    "qsub [-N name] [-l resources] [-q queue] [-o path] [-e path] [-j oe|eo|n] [-v variables] [-V] [-h] [-I] \
     [-A account] [-S shell] [-d path] [-F arguments] [-W depend=|stagein=|stageout=|umask=] [-C prefix] [-z] [script]",
    "qstat [-f [-1]] [-x] [-F json] [-a | -i | -r] [-n] [-u user] [job...], or qstat -Q|-q|-B [-f] [name...]",
    "qdel job...|all",
    "qhold [-h u|o|s] job...",
    "qrls [-h u|o|s] job...",
    "qsig [-s signal|suspend|resume] job...",
    "pbsnodes [-a] [-l] [-x] [-F json] [node...]",
    "pbsdsh [-c copies | -n slot | -h host | -u] [-s] [-o] [-v] [-e variables | -E] program [argument...]",
    "momctl -q name [-h node]",
    "pbs_tmrsh node command...",
];

#[derive(Debug)]
enum Failure {
    Usage(String),
    Help,
    Version,
    Other(String),
    /// With what the request was about.
    Refused(Refusal, String),
    /// The user has been told, or has stopped reading.
    Quiet(u8),
}

type Outcome<T = ()> = Result<T, Failure>;

impl From<lexopt::Error> for Failure {
    fn from(error: lexopt::Error) -> Self {
        match error {
            lexopt::Error::UnexpectedOption(option) if option == "--help" => Self::Help,
            lexopt::Error::UnexpectedOption(option) if option == "--version" => Self::Version,
            lexopt::Error::UnexpectedOption(option) => Self::Usage(format!("{option} is not supported")),
            other => Self::Usage(other.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::Quiet(1) } else { Self::Other(error.to_string()) }
    }
}

fn home() -> io::Result<Home> {
    Home::find(state_directory())
}

fn connect() -> io::Result<PbsClient> {
    PbsClient::connect_or_start(&home()?, None)
}

fn complain(command: &str, text: &str) {
    // There is nowhere else to tell it.
    _ = writeln!(io::stderr(), "{command}: {}", escape(text));
}

fn meaning(code: u32) -> &'static str {
    match code {
        15001 => "Unknown Job Id",
        15002 => "Undefined attribute",
        15015 => "Unknown/illegal signal name",
        15016 => "Illegal attribute or resource value",
        15018 => "Request invalid for state of job",
        15020 => "Unknown queue",
        15038 => "Job exceeds queue resource limits",
        15064 => "Unknown node",
        _ => "The server refuses",
    }
}

impl Failure {
    /// Tells the user, and returns the exit status.
    fn report(self, command: &str) -> u8 {
        let usage = USAGES.iter().find(|usage| usage.split(' ').next() == Some(command)).unwrap_or(&command);
        let (text, status) = match self {
            Self::Quiet(status) => return status,
            Self::Help => return writeln!(io::stdout(), "usage: {usage}").is_err().into(),
            Self::Version => {
                return writeln!(io::stdout(), "Version: hpd {}", env!("CARGO_PKG_VERSION")).is_err().into();
            }
            Self::Usage(why) => (format!("{why}\nusage: {usage}"), 2),
            Self::Other(why) => (why, 1),
            Self::Refused(Refusal { code, detail }, subject) => {
                let start = format!("{} {subject}", meaning(code));
                (if detail.is_empty() { start } else { format!("{}: {detail}", start.trim_end()) }, code as u8)
            }
        };
        complain(command, &text);
        status
    }
}

/// Goes on after a refusal, and fails as the last one did.
fn for_each<T>(
    command: &str,
    subjects: &[String],
    mut ask: impl FnMut(&str) -> io::Result<Result<T, Refusal>>,
) -> Outcome<(Vec<T>, Outcome)> {
    let (mut answers, mut outcome) = (Vec::new(), Ok(()));
    for subject in subjects {
        match ask(subject)? {
            Ok(answer) => answers.push(answer),
            Err(refusal) => outcome = Err(Failure::Quiet(Failure::Refused(refusal, subject.clone()).report(command))),
        }
    }
    Ok((answers, outcome))
}

/// Returns the exit status. `command` is one of `pbs::COMMANDS`.
pub fn run(command: &str, arguments: Vec<OsString>) -> u8 {
    let parser = Parser::from_args(arguments);
    let outcome = match command {
        "qsub" => qsub::run(parser),
        "qstat" => qstat::run(parser),
        "pbsnodes" => qstat::pbsnodes(parser),
        "momctl" => control::momctl(parser),
        "pbsdsh" => pbsdsh::run(parser),
        "pbs_tmrsh" => pbsdsh::remote_shell(parser),
        _ => control::change_jobs(command, parser),
    };
    outcome.map_or_else(|failure| failure.report(command), |()| 0)
}
