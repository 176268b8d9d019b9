//! What every location of a trace is summed up by.

use super::model::Definitions;

pub(super) struct Rules<'a> {
    pub definitions: &'a Definitions,
    pub starts: Vec<u32>,
    pub ends: Vec<u32>,
    pub slices: usize,
    /// EZTrace gives a collective's bytes for one peer, not for all.
    pub has_sizes_per_peer: bool,
    /// The flows of uneven collectives are known from elsewhere.
    pub has_flows: bool,
}
