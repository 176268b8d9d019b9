//! `hpd pbs`: the commands about the batch server itself.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use super::listings::count_of;
use super::{connect, home};
use crate::batch::gram;
use crate::os::escape_markup;
use crate::pbs::batch::{BatchRequest, Object};
use crate::pbs::{VirtualNode, describe_nodes, make_links, parse_nodes};
use crate::rm_client::PbsClient;

type Nodes = Vec<VirtualNode>;

#[derive(clap::Subcommand)]
#[command(
    after_help = "The PBS commands work here too: qsub, qstat, qdel, qhold, qrls, qsig, pbsnodes, pbsdsh, momctl."
)]
pub enum ServerCommand {
    /// Start the server if it is not running, and print its pid
    Start {
        /// Divide this machine into virtual nodes [default: one, with a slot for each core]
        #[arg(long, value_name = "NAME:SLOTS,...", value_parser = parse_nodes)]
        nodes: Option<Nodes>,
    },
    /// Stop the server; running jobs go on, and queued ones wait for the next
    Stop,
    /// Make qsub, qstat and the rest in a directory, as links to hpd
    Links { directory: PathBuf },
    /// Print the server's log as Globus GRAM events
    Events {
        /// Leave out those before this time
        #[arg(short = 't', value_name = "EPOCH", default_value_t = 0)]
        since: i64,
        /// Go on as the log grows
        #[arg(long)]
        follow: bool,
    },
    /// Print the queues as a GRAM scheduler provider does
    Provider,
}

fn nodes_of(client: &mut PbsClient) -> io::Result<Vec<(VirtualNode, u32)>> {
    let node = |(name, status): (String, crate::pbs::Attributes)| {
        let slots: u32 = status.text("np").parse().unwrap_or(0);
        (VirtualNode { name, slots }, slots.saturating_sub(status.text("jobs").matches('/').count() as u32))
    };
    Ok(client.status(Object::Node, "", "")?.unwrap_or_default().into_iter().map(node).collect())
}

fn start(nodes: Option<Nodes>) -> io::Result<()> {
    let mut client = PbsClient::connect_or_start(&home()?, nodes.as_deref())?;
    let present: Nodes = nodes_of(&mut client)?.into_iter().map(|(node, _)| node).collect();
    if nodes.is_some_and(|wanted| wanted != present) {
        return Err(io::Error::other(format!(
            "the server is running with the nodes {}; use hpd pbs stop first",
            describe_nodes(&present)
        )));
    }
    writeln!(io::stdout(), "pid={}", client.server_pid)
}

fn stop() -> io::Result<()> {
    let Some(mut client) = PbsClient::connect(&home()?)? else { return Ok(()) };
    let status = client.status(Object::Server, "", "")?.unwrap_or_default();
    _ = client.ask(BatchRequest::Shutdown, "")?;
    File::open(home()?.lock())?.lock_shared()?;
    match status.first().map(|(_, status)| count_of(status, "Running")) {
        None | Some("0") => Ok(()),
        Some(count) => writeln!(io::stderr(), "warning: running jobs go on ({count}); qdel ends them"),
    }
}

/// -1 stands for no limit.
fn provider() -> io::Result<()> {
    let (mut client, mut out) = (connect()?, io::stdout());
    let (nodes, version) = (nodes_of(&mut client)?, env!("CARGO_PKG_VERSION"));
    let (slots, free): (u32, u32) = (nodes.iter().map(|it| it.0.slots).sum(), nodes.iter().map(|it| it.1).sum());
    let host = escape_markup(&crate::os::host_name());
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<scheduler xmlns="http://mds.globus.org/batchproviders/2004/09" xmlns:ce="http://mds.globus.org/glue/ce/1.1">"#
    )?;
    write!(
        out,
        r#"  <Info ce:LRMSType="PBS" ce:LRMSVersion="hpd-{version}" ce:GRAMVersion="unknown" ce:HostName="{host}""#
    )?;
    writeln!(out, r#" ce:TotalCPUs="{slots}" ce:FreeCPUs="{free}"/>"#)?;
    for (name, status) in client.status(Object::Queue, "", "")?.unwrap_or_default() {
        let jobs =
            |states: &[&str]| states.iter().filter_map(|state| count_of(&status, state).parse::<i64>().ok()).sum();
        let (count, idle) = (nodes.len() as i64, nodes.iter().filter(|it| it.1 > 0).count() as i64);
        let numbers = [
            ("totalnodes", count),
            ("freenodes", idle),
            ("maxtime", -1),
            ("maxCPUtime", -1),
            ("maxCount", slots.into()),
            ("totalJobs", jobs(&["Queued", "Held", "Running", "Exiting"])),
            ("runningJobs", jobs(&["Running"])),
            ("maxReqNodes", count),
            ("maxRunningJobs", slots.into()),
            ("maxJobsInQueue", -1),
            ("maxTotalMemory", -1),
            ("maxSingleMemory", -1),
        ];
        let words = [("whenActive", "unknown"), ("status", "enabled"), ("dispatchType", "batch")];
        writeln!(out, r#"  <Queue name="{name}">"#)?;
        for (element, value) in numbers
            .map(|(name, it)| (name, it.to_string()))
            .into_iter()
            .chain(words.map(|(name, it)| (name, it.into())))
        {
            writeln!(out, "    <{element}>{value}</{element}>")?;
        }
        writeln!(out, "  </Queue>")?;
    }
    writeln!(out, "</scheduler>")
}

impl ServerCommand {
    pub fn run(self) -> io::Result<()> {
        match self {
            Self::Start { nodes } => start(nodes),
            Self::Stop => stop(),
            Self::Links { directory } => make_links(&directory)
                .map_err(|error| io::Error::other(format!("cannot make links in {}: {error}", directory.display()))),
            Self::Events { since, follow } => gram::print_events(&home()?, since, follow, io::stdout()),
            Self::Provider => provider(),
        }
    }
}
