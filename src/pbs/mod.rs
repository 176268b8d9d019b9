//! PBS vocabulary: its protocols, attributes, resource lists and files, and the job environment.

mod attributes;
pub mod batch;
mod demand;
pub mod dis;
mod environment;
mod home;
mod node_file;
mod resources;
pub mod tm;

pub use attributes::*;
pub use demand::{Demand, SIZING, VirtualNode, describe_nodes, parse_hosts, parse_nodes};
pub use environment::{JobEnvironment, SUBMITTED_VARIABLES, VIRTUAL_VARIABLE};
pub use home::{COMMANDS, HOME_VARIABLE, Home, make_links};
pub use node_file::{NodeFileError, read_node_file};
pub use resources::{Layout, MAX_RANKS, Node, ResourceError};
