//! qdel, qhold, qrls, qsig and momctl.

use std::io::{self, Write};

use lexopt::{Arg, Parser, ValueExt};

use super::{Failure, Outcome, complain, connect, for_each};
use crate::pbs::batch::{BatchRequest, Object};

pub(super) fn change_jobs(command: &str, mut parser: Parser) -> Outcome {
    let (mut jobs, mut holds, mut signal) = (Vec::new(), "u".to_owned(), "SIGTERM".to_owned());
    while let Some(argument) = parser.next()? {
        match (command, argument) {
            ("qhold" | "qrls", Arg::Short('h')) => holds = parser.value()?.string()?,
            ("qsig", Arg::Short('s')) => signal = parser.value()?.string()?,
            ("qdel", Arg::Short(letter @ ('W' | 'm'))) => {
                parser.value()?;
                complain(command, &format!("warning: -{letter} has no effect here"));
            }
            (_, Arg::Value(job)) => jobs.push(job.string()?),
            (_, other) => return Err(other.unexpected().into()),
        }
    }
    if jobs.is_empty() {
        return Err(Failure::Usage("name a job".to_owned()));
    }
    let mut client = connect()?;
    if command == "qdel" && jobs.iter().any(|job| job.eq_ignore_ascii_case("all")) {
        let all = client.status(Object::Job, "", "")?.unwrap_or_default().into_iter();
        // The newest first, or each would start as the one before it goes.
        for (job, _) in all.rev().filter(|(_, status)| status.text("job_state") != "C") {
            _ = client.ask(BatchRequest::Delete(job), "")?;
        }
        return Ok(());
    }
    let request = |job: String| match command {
        "qhold" => BatchRequest::Hold(job, [("Hold_Types", &holds)].into_iter().collect()),
        "qrls" => BatchRequest::Release(job, [("Hold_Types", &holds)].into_iter().collect()),
        "qsig" => BatchRequest::Signal(job, signal.clone()),
        _ => BatchRequest::Delete(job),
    };
    for_each(command, &jobs, |job| client.ask(request(job.to_owned()), ""))?.1
}

pub(super) fn momctl(mut parser: Parser) -> Outcome {
    let (mut queries, mut nodes) = (Vec::new(), Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Arg::Short('q') => queries.push(parser.value()?.string()?),
            Arg::Short('h') => nodes.extend(parser.value()?.string()?.split(',').map(str::to_owned)),
            other => return Err(other.unexpected().into()),
        }
    }
    if queries.is_empty() {
        return Err(Failure::Usage("say what to ask with -q".to_owned()));
    }
    nodes.extend(nodes.is_empty().then(|| "localhost".to_owned()));
    let mut client = connect()?;
    for (node, name) in nodes.iter().flat_map(|node| queries.iter().map(move |name| (node, name))) {
        let query = if node == "localhost" { name.clone() } else { format!("{name}[node={node}]") };
        match client.answer_monitor(&query)?.get(query.len() + 1..).filter(|value| !value.starts_with('?')) {
            Some(value) => writeln!(io::stdout(), "{node:>12}: {name:>12} = '{name}={value}'")?,
            None => return Err(Failure::Other(format!("the resource monitor knows no {name} on {node}"))),
        }
    }
    Ok(())
}
