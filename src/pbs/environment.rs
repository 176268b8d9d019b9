//! The variables that PBS gives a job and each of its tasks.

use std::env;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::resources::Layout;

/// A job has the values that these had at its submission, after `PBS_O_`.
pub const SUBMITTED_VARIABLES: [&str; 7] = ["HOME", "LOGNAME", "PATH", "SHELL", "LANG", "MAIL", "TZ"];
/// It is set in a job whose nodes are all parts of this machine, whatever their names.
pub const VIRTUAL_VARIABLE: &str = "HPD_VIRTUAL_NODES";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobEnvironment {
    layout: Layout,
    shared: Vec<(OsString, OsString)>,
}

impl JobEnvironment {
    /// Writes the node file to `node_file`, and has only the variables that describe the nodes.
    pub fn of_nodes(layout: Layout, host: &str, node_file: &Path) -> io::Result<Self> {
        let lines = layout.nodes.iter().enumerate().map(|(index, node)| {
            let virtual_name = || if layout.nodes.len() == 1 { host.to_owned() } else { format!("vnode{index}") };
            format!("{}\n", node.name.clone().unwrap_or_else(virtual_name)).repeat(node.slots as usize)
        });
        std::fs::write(node_file, lines.collect::<String>())?;

        let mut shared = vec![("PBS_NODEFILE".into(), node_file.into())];
        let mut set = |name: &str, value: OsString| shared.push((name.into(), value));
        set("PBS_NP", layout.size().to_string().into());
        set("PBS_NUM_NODES", layout.nodes.len().to_string().into());
        set("PBS_NUM_PPN", layout.nodes.first().map_or(1, |node| node.slots).to_string().into());
        Ok(Self { layout, shared })
    }

    /// With the identity of a job too. Inside a real PBS job, that job's is kept.
    pub fn create(layout: Layout, name: &str, host: &str, node_file: &Path) -> io::Result<Self> {
        let Self { layout, mut shared } = Self::of_nodes(layout, host, node_file)?;
        let mut set = |name: &str, value: OsString| shared.push((name.into(), value));
        if env::var_os("PBS_JOBID").is_none() {
            set("PBS_JOBID", format!("{}.{host}", std::process::id()).into());
            set("PBS_JOBNAME", name.into());
            set("PBS_ENVIRONMENT", "PBS_INTERACTIVE".into());
            set("PBS_QUEUE", "batch".into());
            set("PBS_O_QUEUE", "batch".into());
            set("PBS_O_HOST", host.into());
            set("PBS_O_SERVER", host.into());
            set("PBS_O_WORKDIR", env::current_dir().unwrap_or_default().into());
            for name in SUBMITTED_VARIABLES {
                if let Some(value) = env::var_os(name) {
                    set(&format!("PBS_O_{name}"), value);
                }
            }
        }
        Ok(Self { layout, shared })
    }

    pub fn for_rank(&self, rank: u32) -> Vec<(OsString, OsString)> {
        self.with(self.layout.rank_variables(rank))
    }

    pub fn for_task(&self, slot: u32, task: u32) -> Vec<(OsString, OsString)> {
        self.with(self.layout.task_variables(slot, task).into_iter())
    }

    fn with(&self, own: impl Iterator<Item = (&'static str, u32)>) -> Vec<(OsString, OsString)> {
        self.shared.iter().cloned().chain(own.map(|(name, value)| (name.into(), value.to_string().into()))).collect()
    }
}
