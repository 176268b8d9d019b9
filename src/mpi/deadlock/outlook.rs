//! Whom one operation still needs.

use std::time::Duration;

use crate::pt_set::IdSet;

/// Transfers that may be under way first get the time that they would need at this rate, which scattered bytes reach.
const BYTES_PER_SECOND: u64 = 10_000_000;

/// What stands between one operation and its end.
#[derive(Clone, Default)]
pub(super) struct Outlook {
    pub is_unknown: bool,
    /// The ranks that have not done their part.
    pub missing: IdSet,
    /// Any one of them would do.
    pub needs_only_one: bool,
    /// Those of them without which it cannot end, however the library buffers.
    pub essential: IdSet,
    /// Every rank whose activity could end it.
    pub involved: IdSet,
    /// Those that have done their part, but may have to run for the data to move.
    pub engaged: IdSet,
    /// What may be in transit.
    pub bytes: u64,
}

/// What one thread waits for.
pub(super) struct Need {
    pub outlooks: Vec<Outlook>,
    pub needs_only_one: bool,
}

impl Outlook {
    pub fn unknown() -> Self {
        Self { is_unknown: true, ..Self::default() }
    }

    /// For an operation that waits for each of `missing`, and for certain if `is_certain`.
    pub fn lacking(missing: IdSet, is_certain: bool) -> Self {
        let essential = if is_certain { missing.clone() } else { IdSet::default() };
        Self { involved: missing.clone(), missing, essential, ..Self::default() }
    }
}

impl Need {
    /// How long the data that may be in transit could take.
    pub fn transit_time(&self) -> Duration {
        let bytes = self.outlooks.iter().fold(0u64, |sum, outlook| sum.saturating_add(outlook.bytes));
        Duration::from_millis(bytes / (BYTES_PER_SECOND / 1000))
    }
}
