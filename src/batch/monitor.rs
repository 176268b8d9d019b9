//! The resource monitor: it answers `momctl -q` and the scheduler about this machine and its virtual nodes.

use nix::sys::sysinfo::sysinfo;
use nix::sys::utsname::uname;

use super::job::{Job, Usage};
use crate::pbs::VirtualNode;
use crate::target::{Pid, procfs};

pub struct Monitor<'a> {
    pub nodes: &'a [VirtualNode],
    pub running: Vec<&'a Job>,
}

/// As `uname -snrvm` would print it on this node.
pub fn system_of(node: &str) -> String {
    let describe = |it: nix::sys::utsname::UtsName| {
        format!(
            "{} {node} {} {} {}",
            it.sysname().display(),
            it.release().display(),
            it.version().display(),
            it.machine().display()
        )
    };
    uname().map(describe).unwrap_or_default()
}

/// What the processes under a MOM have used so far.
pub fn usage_under(mom: Pid, seconds: u64) -> Usage {
    const TICKS_PER_SECOND: u64 = 100;
    // The first two fields are a process's own times, and the others those of the children that it has waited for.
    let ticks = |pid: Pid, own: usize| {
        let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(13 - own).take(2 + own);
        fields.filter_map(|field| field.parse::<u64>().ok()).sum::<u64>()
    };
    let family = procfs::descendants(mom);
    let total = ticks(mom, 0) + family.iter().map(|&pid| ticks(pid, 2)).sum::<u64>();
    let kilobytes = family.iter().filter_map(|&pid| procfs::status(pid, "VmHWM")?.parse().ok()).max().unwrap_or(0);
    Usage { processor_seconds: total / TICKS_PER_SECOND, kilobytes, seconds }
}

impl Monitor<'_> {
    /// Each slot of a node that is in use, with its job.
    pub fn taken(&self, node: &str) -> Vec<(u32, &str)> {
        let shares =
            self.running.iter().flat_map(|job| job.run.iter().flat_map(|run| &run.shares).map(|it| (it, &job.id)));
        let own = shares.filter(|(share, _)| share.node == node);
        own.flat_map(|(share, id)| share.slots.iter().map(|&slot| (slot, id.as_str()))).collect()
    }

    pub fn free_slots(&self, node: &VirtualNode) -> Vec<u32> {
        let taken: std::collections::HashSet<u32> = self.taken(&node.name).into_iter().map(|(slot, _)| slot).collect();
        (0..node.slots).filter(|slot| !taken.contains(slot)).collect()
    }

    /// `None` if there is no such name or node. The protocol names no node, so a query may, as in `ncpus[node=a]`.
    pub fn answer(&self, query: &str) -> Option<String> {
        let (name, node) = match query.split_once("[node=") {
            Some((name, rest)) => (name, self.nodes.iter().find(|node| rest.strip_suffix(']') == Some(&node.name))?),
            None => (query, self.nodes.first()?),
        };
        let (system, in_kilobytes) = (sysinfo().ok()?, |bytes: u64| format!("{}kb", bytes / 1024));
        Some(match name {
            "arch" | "opsys" => "linux".to_owned(),
            "uname" => system_of(&node.name),
            "ncpus" => node.slots.to_string(),
            "loadave" => format!("{:.2}", system.load_average().0),
            "physmem" => in_kilobytes(system.ram_total()),
            "totmem" => in_kilobytes(system.ram_total() + system.swap_total()),
            "availmem" => {
                let table = std::fs::read_to_string("/proc/meminfo").ok()?;
                let available: u64 = table.split_once("MemAvailable:")?.1.split_whitespace().next()?.parse().ok()?;
                in_kilobytes(available * 1024 + system.swap_free())
            }
            "state" => if self.free_slots(node).is_empty() { "job-exclusive" } else { "free" }.to_owned(),
            "jobs" => {
                let mut jobs: Vec<&str> = self.taken(&node.name).into_iter().map(|(_, job)| job).collect();
                jobs.dedup();
                jobs.join(" ")
            }
            _ => return None,
        })
    }
}
