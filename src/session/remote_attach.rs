//! Attaches to the ranks that a launcher runs on other nodes, by starting hpd there through ssh or srun.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::Session;
use super::cluster::Invitation;
use super::error::{Error, Result};
use super::operation::Operation;
use super::requests::Recipient;
use crate::os::OrLog;
use crate::protocol::network::Found;
use crate::protocol::relay::NodeListener;
use crate::pt_set::IdSet;
use crate::rm_client::rank_selector::{RankSelector, connections, remote_shell, step_of};
use crate::target::{Pid, procfs};

const PATIENCE: Duration = Duration::from_secs(30);
/// How often to look whether a remote shell has ended.
const EXIT_POLL: Duration = Duration::from_millis(50);

/// A command that starts hpd on so many nodes.
struct RemoteStart {
    words: Vec<String>,
    selector: RankSelector,
    nodes: u32,
}

/// One start for each of these connections that leads to a host not yet visited.
fn remote_starts(
    launcher: Pid,
    connections: Vec<(SocketAddr, SocketAddr)>,
    visited: &mut HashSet<std::net::IpAddr>,
) -> Vec<RemoteStart> {
    let new =
        connections.into_iter().filter(|(_, far)| !NodeListener::is_own_address(far.ip()) && visited.insert(far.ip()));
    let start = |(near, far): (SocketAddr, SocketAddr)| {
        // Whoever answers the look-up must not get to choose ssh's options.
        let is_plain = |name: &String| {
            !name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        let host = dns_lookup::lookup_addr(&far.ip()).ok().filter(is_plain).unwrap_or_else(|| far.ip().to_string());
        RemoteStart { words: remote_shell(launcher, &host), selector: RankSelector::Connection(near, far), nodes: 1 }
    };
    new.map(start).collect()
}

/// What a remote shell that has ended wrote. A child of it may still hold the pipe, so this does not wait.
fn errors_of(errors: ChildStderr) -> String {
    let mut said = String::new();
    fcntl(&errors, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).or_log("make a pipe non-blocking");
    errors.take(2000).read_to_string(&mut said).or_log("read all of a remote shell's errors");
    said
}

impl Operation {
    /// Returns the processes, and what went wrong. It does nothing for a launcher whose ranks are all here.
    pub(super) async fn attach_elsewhere(&self, launcher: Pid) -> Result<(IdSet, Vec<String>)> {
        let mut visited = HashSet::new();
        let mut round = if procfs::executable(launcher).is_some_and(|path| path.ends_with("srun")) {
            let (selector, nodes, words) = step_of(launcher).map_err(Error::attach)?;
            vec![RemoteStart { words, selector, nodes }]
        } else {
            remote_starts(launcher, connections(launcher), &mut visited)
        };
        let (mut adopted, mut errors) = (IdSet::default(), Vec::new());
        while !round.is_empty() {
            errors.extend(self.start_nodes(&std::mem::take(&mut round)).await?);
            let found: Vec<_> = self
                .session()
                .cluster
                .nodes
                .iter_mut()
                .filter_map(|(&id, node)| Some((id, node.found.take()?)))
                .collect();
            for (node, Found { ranks, onward }) in found {
                let (more, trouble) = self.attach_on(Recipient::Node(node), ranks).await?;
                self.session().cluster.nodes.entry(node).and_modify(|node| node.processes = more.clone());

                adopted = adopted.union(&more);
                errors.extend(trouble);
                round.extend(remote_starts(launcher, onward, &mut visited));
            }
        }
        self.session().dismiss(|node| node.launch.is_none() && node.processes.is_empty());
        self.await_dismissed_nodes(PATIENCE).await;
        Ok((adopted, errors))
    }

    /// Returns once their nodes have joined, with a complaint for each start that failed.
    async fn start_nodes(&self, starts: &[RemoteStart]) -> Result<Vec<String>> {
        let (mut running, mut complaints, began) = (Vec::new(), Vec::new(), Instant::now());
        for start in starts {
            running.push((start, self.session().start_remote_shell(start)?));
        }
        let joined = |session: &Session| session.cluster.nodes.values().filter(|node| node.found.is_some()).count();
        loop {
            for (start, mut child) in running.extract_if(.., |(_, child)| !matches!(child.try_wait(), Ok(None))) {
                let said = child.stderr.take().map(errors_of).unwrap_or_default();
                complaints.push(format!("cannot attach through `{}`: {}", start.words.join(" "), said.trim()));
            }
            let expected = running.iter().map(|(start, _)| start.nodes as usize).sum::<usize>();
            let awaited = expected.saturating_sub(joined(&self.session()));
            if awaited > 0 && (began.elapsed() > PATIENCE || self.is_cancelled()) {
                complaints.push(format!("{awaited} nodes have not called back, so their ranks are not attached"));
            } else if awaited > 0 {
                self.until_uninterrupted(EXIT_POLL, |session| joined(session) >= expected).await;
                continue;
            }
            self.session().cluster.remote_shells.extend(running.into_iter().map(|(_, child)| child));
            return Ok(complaints);
        }
    }
}

impl Session {
    /// The key goes to its standard input, which srun gives to every task.
    fn start_remote_shell(&mut self, start: &RemoteStart) -> Result<Child> {
        let Invitation { contact, key, .. } = self.listen_for_nodes()?;
        let hpd = std::env::current_exe().map_err(Error::io)?;
        let mut own = vec![hpd.display().to_string(), "as-node".to_owned(), format!("--selector={}", start.selector)];
        own.extend(contact.arguments().into_iter().chain(self.options.variables.arguments()));
        let own = if start.words[0] == "srun" { own } else { vec![shell_words::join(own)] };
        let mut command = Command::new(&start.words[0]);
        command.args(&start.words[1..]).args(own).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command
            .process_group(0)
            .spawn()
            .map_err(|error| Error::Attach(format!("cannot run {}: {error}", start.words[0])))?;
        if let Some(mut input) = child.stdin.take() {
            writeln!(input, "{}", key.reveal()).or_log("give a remote shell the key");
        }
        Ok(child)
    }
}
