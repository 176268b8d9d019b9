//! `hpd trace`: a check whose ranks write events, which become a trace when the job has ended, however it did.

use std::path::Path;

use super::screen::Screen;
use crate::mpi::trace::{Finished, Recording};
use crate::service::OWN_FAILURE;

/// As the user would type it.
pub(super) fn short_name(directory: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let name = directory.strip_prefix(&here).ok().filter(|it| !it.as_os_str().is_empty()).unwrap_or(directory);
    shell_words::quote(&name.to_string_lossy()).into_owned()
}

/// Returns hpd's exit status. That is the job's `status`, unless it is 0 and the trace did not come about.
pub(super) fn finish(recording: Recording, status: u8, screen: &mut Screen) -> u8 {
    if !recording.has_begun() {
        recording.abandon();
        return status;
    }
    let (name, own_name) = (short_name(recording.destination()), short_name(recording.directory()));
    let has_earlier = recording.has_earlier();
    let ending = Some(status)
        .filter(|&status| status >= OWN_FAILURE - 1)
        .map(|status| format!("the job did not run to its end (exit status {status})"));
    let failure = match recording.finish(ending) {
        Finished::Placed { events, gaps } => {
            gaps.iter().for_each(|gap| screen.warn(gap));
            let replacing = if has_earlier { ", in place of the earlier trace" } else { "" };
            screen.report(&format!("trace: {events} events{replacing}; see them with hpd profile {name}"));
            return status;
        }
        Finished::Unplaced(error) => {
            screen.error(&format!("cannot move the trace into {name}: {error}; hpd profile {name} tries again"));
            return if status == 0 { OWN_FAILURE } else { status };
        }
        // hpd has said why it could not run the job.
        Finished::Empty(_) if status == OWN_FAILURE => return status,
        Finished::Empty(why) => why,
        Finished::SetAside(why) => format!("{why}; see what there is with hpd profile {own_name}"),
        Finished::Unconverted(error) => {
            format!("cannot finish the trace: {error}; its events are kept, and hpd profile {own_name} tries again")
        }
    };
    let earlier = if has_earlier { format!("; the earlier trace stays in {name}") } else { String::new() };
    screen.error(&(failure + &earlier));
    if status == 0 { OWN_FAILURE } else { status }
}
