//! Writes files for the session: in place on its own node, and elsewhere for it to fetch.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::Agent;
use super::long_reads::Finished;
use super::subjects::{OwnedProcess, Subjects};
use crate::inspect::InspectError;
use crate::os::host_name;
use crate::protocol::{AgentError, AgentReply, asks};
use crate::pt_set::IdSet;

/// `reply` takes the size of the file if it is to be fetched. Such a file has no name by then.
pub(super) fn write_here_or_for_fetching(
    is_remote: bool,
    path: &Path,
    write: impl Fn(&Path) -> Result<(), AgentError>,
    reply: fn(Option<u64>) -> AgentReply,
) -> Finished {
    let failed = |error: io::Error| AgentError::TemporaryDirectory { host: host_name(), reason: error.to_string() };
    let for_fetching = || {
        let directory = tempfile::Builder::new().prefix("hpd.").tempdir().map_err(failed)?;
        write(&directory.path().join("file"))?;
        let file = File::open(directory.path().join("file")).map_err(failed)?;
        let size = file.metadata().map_err(failed)?.len();
        Ok(Finished::Unfetched(file, reply(Some(size))))
    };
    let finished = if is_remote { for_fetching() } else { write(path).map(|()| Finished::Reply(reply(None))) };
    finished.unwrap_or_else(|error| Finished::Reply(AgentReply::Failed(error)))
}

fn append_array(
    subjects: &Subjects<'_>,
    ask: &asks::SaveArray,
    path: &Path,
    is_remote: bool,
) -> Result<(), AgentError> {
    let chosen = subjects.asked.first().and_then(|it| Some((it, it.info.representative(&ask.threads)?.1)));
    let (subject, tid) = chosen.filter(|(it, tid)| it.has_stopped(*tid)).ok_or(AgentError::NotStopped(ask.process))?;
    let context = subject.context(tid, Some(subjects));
    let write = || {
        let file = File::options().write(true).create(is_remote).truncate(false).open(path)?;
        let outcome = match ask.expression.read(context.language) {
            Ok(expr) => context.write_array(expr, &ask.shape, ask.format, &file)?,
            Err(error) => Err(error.into()),
        };
        // A network file system may tell of a full disk only now.
        nix::unistd::close(file).map(|()| outcome).map_err(io::Error::from)
    };
    match write() {
        _ if subjects.was_cut(subject) => Err(AgentError::Cancelled),
        Err(error) if is_remote => Err(AgentError::TemporaryDirectory { host: host_name(), reason: error.to_string() }),
        Err(error) => Err(AgentError::io(error)),
        Ok(outcome) => {
            outcome.map_err(|error: InspectError| AgentError::io(format!("in process {}: {error}", ask.process)))
        }
    }
}

impl Agent {
    /// The next part of the file that is to be fetched, or nothing at its end.
    pub(super) fn fetch(&mut self) -> io::Result<Vec<u8>> {
        const PART: u64 = 1 << 20;
        let mut part = Vec::new();
        self.unfetched.iter().try_for_each(|file| file.take(PART).read_to_end(&mut part).map(drop))?;
        self.unfetched.take_if(|_| part.is_empty());
        Ok(part)
    }

    /// A worker writes the array, so this gives a reply only if it cannot start.
    pub(super) fn save_array(&mut self, request: u64, ask: asks::SaveArray) -> Option<AgentReply> {
        let named = crate::inspect::expr::Expr::processes_in(&ask.expression.text);
        let [asked, named] = [&IdSet::one(ask.process.0), &named].map(|processes| self.for_worker(processes));
        let (is_remote, has_other_nodes) = (self.is_remote, self.rules.policy.counts_centrally);
        self.long_reads.start(request, 1, move |meter| {
            let [asked, named] = [&asked, &named].map(|list| list.iter().map(OwnedProcess::borrowed).collect());
            let subjects = Subjects::new(asked, named, meter, has_other_nodes.then_some(&ask.fetched));
            let write = |path: &Path| append_array(&subjects, &ask, path, is_remote);
            write_here_or_for_fetching(is_remote, &ask.path, write, AgentReply::SaveArray)
        })
    }
}
