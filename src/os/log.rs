//! hpd's own log.

use std::fmt::Display;
use std::panic::Location;

/// For a result that nobody can act on.
pub trait OrLog<T> {
    /// Writes a failure to the log, with the caller's place. `action` completes "cannot ...".
    #[track_caller]
    fn or_log(self, action: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    fn or_log(self, action: &str) -> Option<T> {
        let place = Location::caller();
        self.inspect_err(|error| tracing::debug!(%place, "cannot {action}: {error}")).ok()
    }
}
