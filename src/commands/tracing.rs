//! `hpd trace`: a check whose ranks write events, which become a trace when the job has ended, however it did.

use std::cell::RefCell;

use super::screen::Screen;
use crate::session::OWN_FAILURE;
use crate::trace::{Recording, Tracing};

/// `status` is the job's, and stays hpd's even if the tracing fails.
pub(super) fn finish(mut recording: Recording, tracing: &Tracing, status: u8, screen: &RefCell<Screen>) {
    if !recording.has_begun() {
        return recording.abandon();
    }
    let here = std::env::current_dir().unwrap_or_default();
    let name = tracing
        .directory
        .strip_prefix(&here)
        .ok()
        .filter(|it| !it.as_os_str().is_empty())
        .unwrap_or(&tracing.directory);
    let (name, mut screen) = (shell_words::quote(&name.to_string_lossy()).into_owned(), screen.borrow_mut());
    let ending = Some(status)
        .filter(|&status| status >= OWN_FAILURE - 1)
        .map(|status| format!("the job did not run to its end (exit status {status})"));
    match recording.finish(ending) {
        Ok((events, gaps)) => {
            gaps.iter().for_each(|gap| screen.warn(gap));
            let replacing = if recording.replaces_another { ", in place of the earlier trace" } else { "" };
            screen.report(&format!("trace: {events} events{replacing}; see them with hpd profile {name}"));
        }
        Err(error) => screen.warn(&format!(
            "cannot finish the trace: {error}; its events are kept, and hpd profile {name} tries again"
        )),
    }
}
