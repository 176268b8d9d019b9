//! Reads a job's script as qsub does, and its attributes as the server does.

use super::{job_script, qsub};
use crate::pbs::{self, Demand, Layout};

/// Whether it had directives, all of them good.
pub fn directives(bytes: &[u8]) -> bool {
    let Ok(script) = job_script::read(bytes) else { return false };
    let Ok(options) = qsub::read_directives(&script, "#PBS", "job") else { return false };
    for (name, value) in options.attributes.iter() {
        _ = pbs::parse_seconds(value).map(pbs::clock_time);
        _ = (pbs::parse_staging(value), pbs::parse_dependencies(value), pbs::parse_nodes(value));
        _ = Layout::from_resources(&format!("{}={value}", name.trim_start_matches("Resource_List.")));
    }
    let variables = options.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    pbs::split_variables(&pbs::join_variables(variables));
    Demand::of(&options.attributes).is_ok() && options.attributes.iter().next().is_some()
}
