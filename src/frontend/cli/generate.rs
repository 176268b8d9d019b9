//! `hpd --generate`: the man page and the shells' completions, made from the arguments' own descriptions.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::arguments::{Arguments, Generated};

const ENVIRONMENT: [(&str, &str); 7] = [
    ("XDG_STATE_HOME", "The history, the recorder and the records of kept jobs are in hpd/ under it."),
    ("HPD_PBS_HOME", "The directory of the embedded batch server."),
    ("HPD_DEBUG_PATH", "Directories with separate debug files."),
    ("DEBUGINFOD_URLS", "Servers from which a missing debug file is downloaded."),
    ("HPD_LOG", "What every process of hpd logs: a level from error to trace, or a filter of the tracing crate."),
    ("HPD_LOG_FILE", "The file that the log is appended to, in place of standard error."),
    ("NO_COLOR", "Turns colour off."),
];
const EXIT_STATUSES: [(&str, &str); 5] = [
    ("0", "All went well."),
    ("1", "The job could not be loaded, or a command failed with --batch or without a terminal."),
    ("2", "Bad usage."),
    ("124", "hpd check found a deadlock, or its time ran out. Otherwise check and trace give the job's status."),
    ("125", "hpd check or hpd trace itself failed."),
];

fn section<'a>(title: &str, entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let mut roff = Roff::new();
    roff.control("SH", [title]);
    for (term, meaning) in entries {
        roff.control("TP", []).text([bold(term)]).text([roman(meaning)]);
    }
    roff.to_roff()
}

/// Under a heading of its own, what a subcommand takes beyond the options of hpd itself.
fn write_subcommand(subcommand: &Command, whole: &Command, out: &mut Vec<u8>) -> io::Result<()> {
    let is_common = |argument: &clap::Arg| {
        !argument.is_positional() && whole.get_arguments().any(|common| common.get_id() == argument.get_id())
    };
    let own = subcommand.clone().mut_args(|argument| if is_common(&argument) { argument.hide(true) } else { argument });
    let (page, mut options) = (Man::new(own.disable_help_flag(true)), Vec::new());
    page.render_options_section(&mut options)?;
    let about = |command: &Command| command.get_about().map(ToString::to_string).unwrap_or_default();
    let mut heading = Roff::new();
    heading.control("SH", [&*format!("HPD {}", subcommand.get_name().to_uppercase())]).text([roman(about(subcommand))]);
    for inner in subcommand.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        heading.control("TP", []).text([bold(inner.get_name())]).text([roman(about(inner))]);
    }
    write!(out, "{}{}", heading.to_roff(), String::from_utf8_lossy(&options).replace(".SH OPTIONS\n", ""))
}

fn write_man_page(out: &mut Vec<u8>) -> io::Result<()> {
    let whole = Arguments::command();
    let page = Man::new(whole.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    let mut synopsis = Roff::new();
    synopsis.control("SH", ["SYNOPSIS"]).control("nf", []);
    super::arguments::USAGE.lines().for_each(|line| _ = synopsis.text([roman(line.trim())]));
    write!(out, "{}", synopsis.control("fi", []).to_roff())?;
    page.render_options_section(out)?;
    whole.get_subcommands().try_for_each(|subcommand| write_subcommand(subcommand, &whole, out))?;
    write!(out, "{}", section("COMMANDS AT THE PROMPT", crate::commands::summaries()))?;
    write!(out, "{}{}", section("ENVIRONMENT", ENVIRONMENT), section("EXIT STATUS", EXIT_STATUSES))
}

impl Generated {
    pub fn print(self) -> io::Result<()> {
        // clap_complete panics when it cannot write.
        let mut text = Vec::new();
        let mut complete = |shell| clap_complete::generate(shell, &mut Arguments::command(), "hpd", &mut text);
        match self {
            Self::Bash => complete(Shell::Bash),
            Self::Zsh => complete(Shell::Zsh),
            Self::Fish => complete(Shell::Fish),
            Self::Man => write_man_page(&mut text)?,
        }
        io::stdout().write_all(&text)
    }
}
