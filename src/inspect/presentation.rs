//! How a value is to be shown, and how much of it.

use serde::{Deserialize, Serialize};

use super::mpi_library::HandleKind;

/// What the options of `print` and `locals` ask of the agent.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Presentation {
    pub as_text: bool,
    pub members: Members,
    pub handles: Handles,
    /// How many structures are opened, one within the other.
    pub depth: Option<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Members {
    #[default]
    Viewed,
    /// No view applies, but a standard container shows its contents.
    WithoutViews,
    /// The outermost object shows its members even if it is a container.
    Raw,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Handles {
    #[default]
    ByType,
    AsNumbers,
    /// Every integer is one of these.
    Integers(HandleKind),
}

impl Presentation {
    /// For bytes that were copied earlier, which a view or a handle would mix with what the program holds now.
    pub const OF_COPY: Self =
        Self { as_text: false, members: Members::WithoutViews, handles: Handles::AsNumbers, depth: None };
    pub const RAW: Self = Self { members: Members::Raw, ..Self::OF_COPY };
}

/// Limits on one value.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub parts: usize,
    /// How many numbers each inner array shows, if the whole has more parts than that.
    pub start: usize,
    /// The bytes that are read to find equal runs.
    pub scanned: u64,
}

impl Budget {
    pub const PRINT: Self = Self { parts: 10_000, start: 40, scanned: 1 << 30 };
    /// For each of a frame's variables, so that one large array does not bury the rest.
    pub const LOCAL: Self = Self { parts: 48, start: 8, scanned: 5 << 20 };
    /// For a line of a tree, whose parts can be opened.
    pub const PREVIEW: Self = Self { parts: 10, start: 4, scanned: 4 << 10 };
    /// For a value on the line that tells of a stop.
    pub const EVENT: Self = Self { parts: 200, start: 8, scanned: 20 << 20 };
}
