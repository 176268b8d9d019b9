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
        let standing = match (record.host == host_name()).then(|| record.call()) {
            Some(Ok((_, standing))) => standing,
            Some(Err(_)) => format!("its job process, pid {}, does not answer", record.pid),
            None => format!("on {}", record.host),
        };
        if is_json {
            let (name, host) = (record.name.clone(), record.host.clone());
            out.write_all(&Event::KeptJob { name, host, text: standing }.json_line())?;
        } else {
            writeln!(out, "{}", escape(&format!("{:width$}  {standing}", record.name)))?;
        }
    }
    if records.is_empty() && !is_json {
        writeln!(out, "no job is kept; start one with hpd --keep NAME")
    } else {
        Ok(())
    }
}

fn find(name: &str) -> Result<Record, String> {
    let (mut here, elsewhere): (Vec<_>, Vec<_>) =
        kept::all().into_iter().filter(|record| record.name == name).partition(|record| record.host == host_name());
    here.pop().ok_or_else(|| match elsewhere.first() {
        Some(record) => format!("{name} is kept on {}; run hpd resume there", escape(&record.host)),
        None => format!("no job is kept as {name}; it may have ended, and hpd resume lists those that are"),
    })
}

/// `Err` has the reason for a refusal.
fn ask_for_seat(record: &Record, visit: &Visit) -> io::Result<Result<UnixStream, String>> {
    let (link, _) = record.call()?;
    // The job process still has its binary, whatever has been installed since.
    if let Some(pid) = os::is_own_user(&link).filter(|_| record.build != secure::build()) {
        return Err(Command::new(format!("/proc/{pid}/exe")).arg0("hpd").args(std::env::args_os().skip(1)).exec());
    }
    protocol::send(&link, visit)?;
    Ok(protocol::receive::<Option<String>>(&link)?.map_or(Ok(link), Err))
}

/// Returns the link to its job process. With `waits`, that is once the front end in charge has gone.
pub(super) fn take_over(name: &str, waits: bool, visit: &Visit) -> io::Result<UnixStream> {
    let mut has_said = false;
    loop {
        let refusal = match ask_for_seat(&find(name).map_err(io::Error::other)?, visit) {
            Ok(Ok(link)) => return Ok(link),
            Ok(Err(standing)) if waits => standing,
            Ok(Err(standing)) => format!("{standing}; end that one, or stand by with --wait"),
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
