//! A value as it is copied from one node to another.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::value::{Axis, Value};
use super::{InspectError, Result};
use crate::debuginfo::Encoding;

/// What one command may bring from other nodes.
pub const MAX_REMOTE_BYTES: u64 = 32 << 20;

/// By the text of each.
pub type RemoteValues = BTreeMap<String, Result<RemoteValue>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RemoteValue {
    pub(super) type_name: String,
    pub(super) contents: Contents,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Contents {
    /// In the language's order. A scalar has no axes.
    Numbers {
        encoding: Encoding,
        size: u8,
        axes: Vec<Axis>,
        column_major: bool,
        bytes: Arc<[u8]>,
    },
    Text(Vec<u8>),
    /// Anything else, as it prints.
    Shown(Value),
}

impl RemoteValue {
    /// Roughly.
    pub fn size(&self) -> u64 {
        match &self.contents {
            Contents::Numbers { bytes, .. } => bytes.len() as u64,
            Contents::Text(bytes) => bytes.len() as u64,
            Contents::Shown(value) => 32 * value.weight() as u64,
        }
    }

    pub fn too_large() -> InspectError {
        let megabytes = MAX_REMOTE_BYTES >> 20;
        format!(
            "at most {megabytes} MiB can come from other nodes; take a slice, or reduce it there, as in [0](sum(a))"
        )
        .into()
    }
}
