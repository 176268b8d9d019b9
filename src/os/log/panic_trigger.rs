//! Lets tests cause a panic at a chosen point: in the thread that logs a line with all the words of `HPD_PANIC_AT`.
//!
//! Release builds do not have this.

use std::cell::Cell;

use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

thread_local!(static IS_DUE: Cell<bool> = const { Cell::new(false) });

/// A panic inside the writer would leave the line in the formatter's buffer, so this layer panics after it.
pub(super) struct PanicTrigger;

pub(super) fn check(line: &str) {
    let is_match = |words: String| words.split(' ').all(|word| line.contains(word));
    IS_DUE.set(!std::thread::panicking() && std::env::var("HPD_PANIC_AT").is_ok_and(is_match));
}

impl<S: Subscriber> Layer<S> for PanicTrigger {
    /// Tests look for its frame in the backtrace.
    #[inline(never)]
    fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
        assert!(!IS_DUE.take(), "asked for by a test");
    }
}
