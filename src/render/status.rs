//! The table that `status` prints.

use super::labels::Labels;
use super::style::table;
use crate::protocol::ThreadDetails;
use crate::pt_set::{IdSet, Mode, PtSet};
use crate::session::{Overview, ReadProgress, State, StatusRow};

fn header() -> Vec<String> {
    ["Log.ID", "State:Reason", "Executable", "Mapping"].map(str::to_owned).into()
}

fn state_name(state: State) -> &'static str {
    match state {
        State::Ready => "ready",
        State::Running => "running",
        State::Runnable => "stopped/runnable",
        State::Held => "stopped/held",
        State::Unreachable => "unreachable",
        State::Dead => "stopped/core",
    }
}

fn bare(label: &str) -> String {
    label.trim_matches(['[', ']']).to_owned()
}

/// With the reason that concerns `thread`, or with the first.
fn state_and_reason(row: &StatusRow, thread: Option<u32>) -> String {
    let reason = row.reasons.iter().find(|(threads, _)| thread.is_none_or(|thread| threads.contains(thread)));
    let state = state_name(thread.map_or(row.state, |thread| row.state_of(thread)));
    reason.map_or(state.to_owned(), |(_, reason)| format!("{state}:{reason}"))
}

fn mapping(row: &StatusRow, with_rank: bool) -> String {
    let parts = [
        row.pid.map(|pid| format!("pid={pid}")),
        row.rank.filter(|_| with_rank || row.is_mpi).map(|rank| format!("mpi={rank}")),
        row.pid.filter(|_| row.state != State::Dead).map(|_| format!("host={}", row.host)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn details_of(row: &StatusRow, thread: u32) -> Option<&ThreadDetails> {
    row.details.get(row.details.binary_search_by_key(&Some(thread), |it| it.number).ok()?)
}

/// The tids of threads that have one name, in the order of the threads.
fn identities(threads: &[&ThreadDetails]) -> Option<String> {
    let run = |run: &[&ThreadDetails]| match run {
        [first, .., last] => format!("{}:{}", first.tid, last.tid),
        _ => run[0].tid.to_string(),
    };
    let tids: Vec<_> = threads.chunk_by(|a, b| a.tid.0 + 1 == b.tid.0).map(run).collect();
    let name = threads.first()?.name.as_ref().map(|name| format!(", name={name}"));
    Some(format!("tid={}{}", tids.join(","), name.unwrap_or_default()))
}

/// The threads after the first. Neighbours with the same state and name are merged.
fn other_threads(row: &StatusRow, mode: Mode) -> Vec<Vec<String>> {
    let describe = |thread| (thread, state_and_reason(row, Some(thread)), details_of(row, thread));
    let others: Vec<_> = row.threads.iter().skip(1).map(describe).collect();
    let line = |same: &[(u32, String, Option<&ThreadDetails>)]| {
        let threads = PtSet::product(&IdSet::one(row.process.0), &same.iter().map(|thread| thread.0).collect());
        let identities = identities(&same.iter().filter_map(|thread| thread.2).collect::<Vec<_>>());
        vec![bare(&threads.label(mode)), same[0].1.clone(), String::new(), identities.unwrap_or_default()]
    };
    others.chunk_by(|a, b| a.1 == b.1 && a.2.map(|it| &it.name) == b.2.map(|it| &it.name)).map(line).collect()
}

/// A row for each process, then its other threads.
pub fn status_by_process(rows: &[StatusRow], mode: Mode, with_rank: bool, with_hidden: bool) -> String {
    let mut lines = vec![header()];
    for row in rows {
        let shows_threads = mode == Mode::Threads || mode == Mode::Multilevel && row.threads != IdSet::one(0);
        let first = row.threads.first().filter(|_| shows_threads);
        let id = first.map_or(row.process.to_string(), |thread| format!("{}.{thread}", row.process));
        let own = first.and_then(|thread| identities(&[details_of(row, thread)?]));
        let mapping = own.into_iter().fold(mapping(row, with_rank), |mapping, own| format!("{mapping}, {own}"));
        lines.push(vec![id, state_and_reason(row, first), row.executable.clone(), mapping]);
        if shows_threads {
            lines.extend(other_threads(row, mode));
        }
        for thread in row.details.iter().filter(|thread| with_hidden && thread.number.is_none()) {
            let (id, state) = (format!("{}.-", row.process), state_name(row.state).to_owned());
            lines.push(vec![id, state, "(MPI library)".to_owned(), identities(&[thread]).unwrap_or_default()]);
        }
    }
    table(&lines)
}

/// A row for each state and executable.
pub fn status_by_state(groups: &[(IdSet, State, String)], labels: Labels) -> String {
    let row = |(processes, state, executable): &(IdSet, State, String)| {
        vec![
            bare(&labels.label(&PtSet::whole(processes))),
            state_name(*state).to_owned(),
            executable.clone(),
            format!("{} processes; -all lists them", processes.len()),
        ]
    };
    table(&std::iter::once(header()).chain(groups.iter().map(row)).collect::<Vec<_>>())
}

/// What a slow command is waiting for: `3 running; 1 stopped; `, or how far a long read has come.
pub fn progress_detail(overview: &Overview, read: Option<ReadProgress>) -> String {
    if overview.is_going_back {
        let percent = read.map(|it| format!(", {}%", u128::from(it.done) * 100 / u128::from(it.total.max(1))));
        return format!("running the job again to go back{}; ", percent.unwrap_or_default());
    } else if let Some(ReadProgress { done, total }) = read {
        return format!("read {} of {} MB; ", done / 1_000_000, total.div_ceil(1_000_000));
    }
    let counts = [(&overview.running, "running"), (&overview.stopped, "stopped"), (&overview.ready(), "ready")];
    counts.iter().filter(|(set, _)| !set.is_empty()).map(|(set, state)| format!("{} {state}; ", set.len())).collect()
}
