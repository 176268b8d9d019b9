//! Lists kept jobs, and takes one over.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use crate::os;
use crate::os::escape;
use crate::os::host_name;
use crate::protocol::console::Visit;
use crate::protocol::kept::{self, Record};
use crate::protocol::{self, secure};
use crate::render::Event;

const RETRY: Duration = Duration::from_millis(100);

pub fn list_kept(is_json: bool) -> io::Result<()> {
    let (records, mut out) = (kept::all(), io::stdout());
    let width = records.iter().map(|record| record.name.chars().count()).max().unwrap_or(0);
    for record in &records {
        let state = match (record.host == host_name()).then(|| record.call()) {
            Some(Ok((_, state))) => state,
            Some(Err(_)) => format!("its job process, pid {}, does not answer", record.pid),
            None => format!("on {}", record.host),
        };
        if is_json {
            let (name, host) = (record.name.clone(), record.host.clone());
            out.write_all(&Event::KeptJob { name, host, text: state }.json_line())?;
        } else {
            writeln!(out, "{}", escape(&format!("{:width$}  {state}", record.name)))?;
        }
    }
    if records.is_empty() && !is_json {
        writeln!(out, "no job is kept; start one with hpd --keep NAME")
    } else {
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
enum NotHere {
    #[error("{name} is kept on {host}; run hpd resume there")]
    Elsewhere { name: String, host: String },
    #[error("no job is kept as {0}; it may have ended, and hpd resume lists those that are")]
    Unknown(String),
}

enum Takeover {
    Granted(UnixStream),
    /// With the job's state, in words that follow "is".
    Refused(String),
}

fn find(name: &str) -> Result<Record, NotHere> {
    let (mut here, elsewhere): (Vec<_>, Vec<_>) =
        kept::all().into_iter().filter(|record| record.name == name).partition(|record| record.host == host_name());
    here.pop().ok_or_else(|| match elsewhere.first() {
        Some(record) => NotHere::Elsewhere { name: name.to_owned(), host: escape(&record.host).into_owned() },
        None => NotHere::Unknown(name.to_owned()),
    })
}

fn ask_to_take_over(record: &Record, visit: &Visit) -> io::Result<Takeover> {
    let (link, _) = record.call()?;
    // The job process still has its binary, whatever has been installed since.
    if let Some(pid) = os::is_own_user(&link).filter(|_| record.build != secure::build()) {
        if visit.editor_socket.is_some() {
            let reason = format!("kept by another build of hpd; use hpd resume {} in a terminal", record.name);
            return Ok(Takeover::Refused(reason));
        }
        return Err(Command::new(format!("/proc/{pid}/exe")).arg0("hpd").args(std::env::args_os().skip(1)).exec());
    }
    protocol::send(&link, visit)?;
    Ok(protocol::receive::<Option<String>>(&link)?.map_or(Takeover::Granted(link), Takeover::Refused))
}

/// Returns the link to its job process. With `waits`, that is once the front end in charge has gone.
pub(super) fn take_over(name: &str, waits: bool, visit: &Visit) -> io::Result<UnixStream> {
    let mut has_said = false;
    loop {
        let refusal = match ask_to_take_over(&find(name).map_err(io::Error::other)?, visit) {
            Ok(Takeover::Granted(link)) => return Ok(link),
            Ok(Takeover::Refused(state)) if waits || visit.editor_socket.is_some() => state,
            Ok(Takeover::Refused(state)) => format!("{state}; end that one, or stand by with --wait"),
            Err(error) => {
                std::thread::sleep(RETRY);
                find(name).map_err(io::Error::other)?;
                format!("kept by a job process that does not answer ({error})")
            }
        };
        if !waits {
            return Err(io::Error::other(format!("{name} is {refusal}")));
        }
        if visit.is_terminal && !std::mem::replace(&mut has_said, true) {
            writeln!(io::stderr(), "{name} is {refusal}; standing by")?;
        }
        std::thread::sleep(RETRY);
    }
}
