//! Attaches to the ranks that a launcher runs on other nodes, by starting hpd there through ssh or srun.

use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, Command, Stdio};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::cluster::Invitation;
use super::requests::Recipient;
use super::{Result, Session};
use crate::protocol::network::Found;
use crate::protocol::relay::NodeListener;
use crate::pt_set::IdSet;
use crate::rm_client::rank_selector::{RankSelector, connections, remote_shell, step_of};
use crate::target::{Pid, procfs};

const PATIENCE: Duration = Duration::from_secs(30);

/// A command that starts hpd on so many nodes.
struct RemoteStart {
    words: Vec<String>,
    selector: RankSelector,
    nodes: u32,
}

/// One errand for each of these connections that leads to a host not yet visited.
fn errands(
    launcher: Pid,
    connections: Vec<(SocketAddr, SocketAddr)>,
    visited: &mut HashSet<std::net::IpAddr>,
) -> Vec<RemoteStart> {
    let new =
        connections.into_iter().filter(|(_, far)| !NodeListener::is_own_address(far.ip()) && visited.insert(far.ip()));
    let errand = |(near, far): (SocketAddr, SocketAddr)| {
        // Whoever answers the look-up must not get to choose ssh's options.
        let is_plain = |name: &String| {
            !name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        let host = dns_lookup::lookup_addr(&far.ip()).ok().filter(is_plain).unwrap_or_else(|| far.ip().to_string());
        RemoteStart { words: remote_shell(launcher, &host), selector: RankSelector::Connection(near, far), nodes: 1 }
    };
    new.map(errand).collect()
}

/// What an errand that has ended wrote. A child of it may still hold the pipe, so this does not wait.
fn last_words(errors: ChildStderr) -> String {
    let mut said = String::new();
    _ = fcntl(&errors, FcntlArg::F_SETFL(OFlag::O_NONBLOCK));
    _ = errors.take(2000).read_to_string(&mut said);
    said
}

impl Session {
    /// Returns the processes, and what went wrong. It does nothing for a launcher whose ranks are all here.
    pub(super) fn attach_elsewhere(&mut self, launcher: Pid) -> Result<(IdSet, Vec<String>)> {
        let mut visited = HashSet::new();
        let mut round = if procfs::executable(launcher).is_some_and(|path| path.ends_with("srun")) {
            let (selector, nodes, words) = step_of(launcher)?;
            vec![RemoteStart { words, selector, nodes }]
        } else {
            errands(launcher, connections(launcher), &mut visited)
        };
        let (mut adopted, mut errors) = (IdSet::default(), Vec::new());
        while !round.is_empty() {
            errors.extend(self.run_errands(&std::mem::take(&mut round))?);
            let found: Vec<_> =
                self.cluster.nodes.iter_mut().filter_map(|(&id, node)| Some((id, node.found.take()?))).collect();
            for (node, Found { ranks, onward }) in found {
                let (more, trouble) = self.attach_on(Recipient::Node(node), ranks)?;
                self.cluster.nodes.entry(node).and_modify(|node| node.processes = more.clone());

                adopted = adopted.union(&more);
                errors.extend(trouble);
                round.extend(errands(launcher, onward, &mut visited));
            }
        }
        self.dismiss(|node| node.launch.is_none() && node.processes.is_empty());
        self.see_nodes_out(PATIENCE);
        Ok((adopted, errors))
    }

    /// The key goes to its standard input, which srun gives to every task.
    fn start_errand(&mut self, errand: &RemoteStart) -> Result<Child> {
        let Invitation { contact, key, .. } = self.listen_for_nodes()?;
        let hpd = std::env::current_exe().map_err(|error| error.to_string())?;
        let mut own = vec![hpd.display().to_string(), "as-node".to_owned(), format!("--selector={}", errand.selector)];
        own.extend(contact.arguments().into_iter().chain(self.options.variables.arguments()));
        let own = if errand.words[0] == "srun" { own } else { vec![shell_words::join(own)] };
        let mut command = Command::new(&errand.words[0]);
        command.args(&errand.words[1..]).args(own).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child =
            command.process_group(0).spawn().map_err(|error| format!("cannot run {}: {error}", errand.words[0]))?;
        if let Some(mut input) = child.stdin.take() {
            _ = writeln!(input, "{}", key.reveal());
        }
        Ok(child)
    }

    /// Returns once their nodes have joined, with a complaint for each errand that failed.
    fn run_errands(&mut self, errands: &[RemoteStart]) -> Result<Vec<String>> {
        let (mut running, mut complaints, started) = (Vec::new(), Vec::new(), Instant::now());
        for errand in errands {
            running.push((errand, self.start_errand(errand)?));
        }
        loop {
            for (errand, mut child) in running.extract_if(.., |(_, child)| !matches!(child.try_wait(), Ok(None))) {
                let said = child.stderr.take().map(last_words).unwrap_or_default();
                complaints.push(format!("cannot attach through `{}`: {}", errand.words.join(" "), said.trim()));
            }
            let joined = self.cluster.nodes.values().filter(|node| node.found.is_some()).count();
            let awaited = running.iter().map(|(errand, _)| errand.nodes as usize).sum::<usize>().saturating_sub(joined);
            if awaited > 0 && (started.elapsed() > PATIENCE || self.doorbell.is_interrupted()) {
                complaints.push(format!("{awaited} nodes have not called back, so their ranks are not attached"));
            } else if awaited > 0 {
                self.pump(Duration::from_millis(50));
                continue;
            }
            self.errands.extend(running.into_iter().map(|(_, child)| child));
            return Ok(complaints);
        }
    }
}
