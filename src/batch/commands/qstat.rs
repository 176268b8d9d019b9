//! qstat and pbsnodes: what to ask for, and which listing to give.

use std::io::{self, Write};

use lexopt::{Arg, Parser, ValueExt};

use super::{Failure, Outcome, connect, for_each, listings};
use crate::pbs::batch::{Object, WITH_HISTORY};

#[derive(Default)]
struct Options {
    letters: String,
    is_json: bool,
    users: Option<String>,
    names: Vec<String>,
}

impl Options {
    fn read(mut parser: Parser, flags: &str) -> Outcome<Self> {
        let mut options = Self::default();
        while let Some(argument) = parser.next()? {
            match argument {
                Arg::Short('F') => match parser.value()?.string()? {
                    format if format.eq_ignore_ascii_case("json") => options.is_json = true,
                    format => return Err(Failure::Usage(format!("-F {format} is not supported"))),
                },
                Arg::Short('u') if flags.contains('u') => options.users = Some(parser.value()?.string()?),
                Arg::Short(letter) if flags.contains(letter) => options.letters.push(letter),
                Arg::Value(name) => options.names.push(name.string()?),
                other => return Err(other.unexpected().into()),
            }
        }
        options.names.extend(options.names.is_empty().then(String::new));
        Ok(options)
    }

    fn has(&self, letters: &str) -> bool {
        self.letters.contains(|letter| letters.contains(letter))
    }
}

/// `-x` means XML to Torque and finished jobs to OpenPBS. Here it is both, unless JSON is asked for.
pub(super) fn run(parser: Parser) -> Outcome {
    let (options, mut client) = (Options::read(parser, "f1xairnuQqBwt")?, connect()?);
    let object = [("Qq", Object::Queue), ("B", Object::Server)]
        .into_iter()
        .find(|it| options.has(it.0))
        .map_or(Object::Job, |it| it.1);
    let extension = if options.has("x") { WITH_HISTORY } else { "" };
    let (found, outcome) = for_each("qstat", &options.names, |name| client.status(object, name, extension))?;
    let mut all = found.concat();
    all.retain(|(_, status)| {
        let is_wanted = |users: &String| users.split(',').any(|user| user.split('@').next() == status.get("euser"));
        let states = if options.has("r") {
            "RS"
        } else if options.has("i") {
            "QH"
        } else {
            "QHRSEC"
        };
        object != Object::Job
            || states.contains(status.text("job_state")) && options.users.as_ref().is_none_or(is_wanted)
    });
    let text = match object {
        _ if options.is_json => listings::json(object, &all),
        _ if all.is_empty() => String::new(),
        _ if options.has("x") => listings::xml(object, &all),
        _ if options.has("f") => listings::full(object, &all, !options.has("1w")),
        Object::Job if options.has("airn") || options.users.is_some() => {
            listings::wide_job_table(&all, options.has("n"))
        }
        Object::Job => listings::job_table(&all),
        _ => listings::count_table(object, &all),
    };
    io::stdout().write_all(text.as_bytes())?;
    outcome
}

pub(super) fn pbsnodes(parser: Parser) -> Outcome {
    let (mut options, mut client) = (Options::read(parser, "alx")?, connect()?);
    // With -l a name is a state, and by default one that no virtual node ever has.
    let states = options.has("l").then(|| std::mem::replace(&mut options.names, vec![String::new()]));
    let (found, outcome) = for_each("pbsnodes", &options.names, |name| client.status(Object::Node, name, ""))?;
    let all = found.concat();
    let text = match states {
        Some(states) => {
            let is_listed = |state: &str| states.iter().any(|wanted| [state, "all", "up"].contains(&wanted.as_str()));
            let listed =
                all.iter().map(|(name, status)| (name, status.text("state"))).filter(|(_, state)| is_listed(state));
            listed.map(|(name, state)| format!("{name:20} {state}\n")).collect()
        }
        None if options.is_json => listings::json(Object::Node, &all),
        None if options.has("x") => listings::xml(Object::Node, &all),
        None => listings::full(Object::Node, &all, false),
    };
    io::stdout().write_all(text.as_bytes())?;
    outcome
}
