//! The hidden subcommands with which hpd starts its own helpers.
//!
//! They have a parser of their own, since building the users' one would slow the start of every rank.

use std::ffi::OsString;
use std::io;

use clap::{Parser, Subcommand, value_parser};

use crate::agent::{self, node};
use crate::frontend::web;
use crate::protocol::network::Contact;
use crate::rm_client::stub::Stub;
use crate::rm_client::{guard, mom};
use crate::{batch, commands, os, pbs};

/// What a shell gives for a program that could not be run.
const NOT_RUN: u8 = 127;

#[derive(Parser)]
#[command(name = "hpd")]
pub(super) enum Role {
    #[command(name = "as-pbs-server")]
    PbsServer {
        nodes: Option<String>,
    },
    #[command(name = "as-pbs-mom")]
    PbsMom {
        job: u64,
    },
    #[command(name = "as-launch-proxy")]
    LaunchProxy(Contact),
    #[command(name = "as-job")]
    Job,
    #[command(name = "as-agent")]
    Agent,
    #[command(name = "as-guard")]
    Guard,
    #[command(name = "as-mom")]
    Mom,
    #[command(name = "as-node")]
    Node(node::Role),
    /// Stands for a launcher, so the words of a stub follow
    #[command(name = "as-simulation")]
    Simulation {
        #[arg(value_parser = value_parser!(u32).range(1..=8192))]
        nodes: u32,
        #[arg(value_parser = value_parser!(u32).range(1..=1024))]
        ranks_each: u32,
        #[arg(required = true, trailing_var_arg = true)]
        stub: Vec<OsString>,
    },
    Stub(Stub),
}

impl Role {
    /// `None` if the words are a user's. Exits on bad usage.
    pub fn named_in(words: &[OsString]) -> Option<Self> {
        Self::has_subcommand(words.get(1)?.to_str()?).then(|| Self::parse_from(words))
    }

    pub fn failure_status(&self) -> u8 {
        if matches!(self, Self::Stub(_)) { NOT_RUN } else { 1 }
    }

    pub fn run(self) -> io::Result<()> {
        match self {
            Self::Job => commands::run_job_process(web::start),
            Self::Agent => agent::run(),
            Self::Guard => guard::run(),
            Self::Mom => mom::run(),
            Self::PbsServer { nodes } => {
                batch::server::run(pbs::Home::find(None)?, nodes.and_then(|list| pbs::parse_nodes(&list).ok()))
            }
            Self::PbsMom { job } => batch::mom::run(pbs::Home::find(None)?, job),
            Self::LaunchProxy(contact) => node::run_launch_proxy(&contact),
            Self::Node(role) => role.run(),
            Self::Simulation { nodes, ranks_each, mut stub } => {
                // Simulated nodes have no log.
                os::log::Settings::take_from(&mut stub);
                match Self::named_in(&stub) {
                    Some(Self::Stub(stub)) => node::simulate(nodes, ranks_each, &stub),
                    _ => Err(io::Error::other("this is one of hpd's internal roles; see hpd --help")),
                }
            }
            Self::Stub(stub) => Err(stub.run()),
        }
    }
}
