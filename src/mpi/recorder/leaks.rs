//! Names the line that made most of the handles that are alive, when a call fails to make one more.

use std::collections::HashMap;

use super::calls::{self, Flow, Kind};
use super::layout::{self, kind};
use super::reader::Recording;
use crate::inspect::ThreadView;
use crate::target::Pid;

/// With fewer, no library has run out.
const MANY: usize = 100;

fn made_by(call: &str) -> Option<Kind> {
    let mut parameters = calls::named(call)?.parameters.iter();
    parameters.find(|it| it.flow == Flow::Made).map(|it| it.kind)
}

/// Windows and files each take a communicator, so the three run out together.
fn pool(kind: Kind) -> Kind {
    if matches!(kind, Kind::Window | Kind::File) { Kind::Comm } else { kind }
}

fn plural(kind: Kind) -> &'static str {
    match kind {
        Kind::Comm => "communicators",
        Kind::Window => "windows",
        Kind::File => "files",
        Kind::Datatype => "datatypes",
        Kind::Group => "groups",
        Kind::Op => "operations",
        Kind::Info => "info objects",
        Kind::Request => "requests",
        Kind::Session => "sessions",
        _ => "handles",
    }
}

/// For a thread that is stopped at a fatal error of the library's.
pub fn live_handles(thread: &ThreadView<'_>, pid: Pid, error: &str) -> Option<String> {
    let recording = Recording::open(thread.target, pid).ok()?;
    let call = thread.mpi_call()?;
    // The error of MPI_Comm_idup comes in the wait for it.
    let is_late = error.contains("communicator") && ["MPI_Wait", "MPI_Test"].iter().any(|it| call.starts_with(it));
    let wanted = if is_late { Kind::Comm } else { pool(made_by(&call)?) };
    let makers: Vec<_> = match wanted {
        Kind::Request => {
            let requests = recording.requests().ok()?.into_iter();
            requests.filter(|it| it.kind != kind::HELD_LOCK).map(|it| (it.name, it.site)).collect()
        }
        _ => {
            let all = recording.exported::<layout::LiveHandle>("hpd_recorder_live_handles")?;
            all.map(|slot| (slot.value.name, slot.value.site)).collect()
        }
    };
    let (is_full, mut counts) = (makers.len() == layout::MAX_LIVE_HANDLES as usize, HashMap::<_, usize>::new());
    makers.into_iter().for_each(|maker| *counts.entry(maker).or_default() += 1);
    let kinds = counts
        .into_iter()
        .filter_map(|((name, site), count)| Some((count, site, name, made_by(&recording.name(name))?)));
    let kinds: Vec<_> = kinds.filter(|&(.., kind)| pool(kind) == wanted).collect();
    let &(most, site, name, kind) = kinds.iter().max_by_key(|&&(count, site, ..)| (count, site))?;
    let all: usize = kinds.iter().filter(|it| it.3 == kind).map(|it| it.0).sum();
    let (at_least, place) =
        (if is_full { "at least " } else { "" }, recording.line(site).map(|it| format!(" at {it}")));
    let maker = format!("{}{}", recording.name(name), place.unwrap_or_default());
    let share = if most == all { "all".to_owned() } else { most.to_string() };
    (all >= MANY).then(|| format!("{at_least}{all} {} were never freed, {share} of them from {maker}", plural(kind)))
}
