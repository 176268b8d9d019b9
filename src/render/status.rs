//! The table that `status` prints.

use super::labels::Labels;
use super::style::table;
use crate::pt_set::{IdSet, Mode, PtSet};
use crate::session::{Row, State};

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

/// A row for each process, then its other threads with equal rows merged.
pub fn status_by_process(rows: &[Row], mode: Mode, with_rank: bool, with_hidden: bool) -> String {
    let mut lines = vec![header()];
    for row in rows {
        let state = |thread: Option<u32>| {
            let reason = row.reasons.iter().find(|(threads, _)| thread.is_none_or(|thread| threads.contains(thread)));
            reason.map_or(state_name(row.state).to_owned(), |(_, reason)| format!("{}:{reason}", state_name(row.state)))
        };
        let first = row
            .threads
            .first()
            .filter(|_| mode == Mode::Threads || mode == Mode::Multilevel && row.threads != IdSet::one(0));
        let mapping = [
            row.pid.map(|pid| format!("pid={pid}")),
            row.rank.filter(|_| with_rank || row.is_mpi).map(|rank| format!("mpi={rank}")),
            row.pid.filter(|_| row.state != State::Dead).map(|_| format!("host={}", row.host)),
        ];
        let id = first.map_or(row.process.to_string(), |thread| format!("{}.{thread}", row.process));
        lines.push(vec![
            id,
            state(first),
            row.executable.clone(),
            mapping.into_iter().flatten().collect::<Vec<_>>().join(", "),
        ]);
        let others: Vec<(u32, String)> = row
            .threads
            .iter()
            .skip(1)
            .filter(|_| first.is_some())
            .map(|thread| (thread, state(Some(thread))))
            .collect();
        for same in others.chunk_by(|a, b| a.1 == b.1) {
            let threads = PtSet::product(&IdSet::one(row.process), &same.iter().map(|thread| thread.0).collect());
            lines.push(vec![bare(&threads.label(mode)), same[0].1.clone()]);
        }
        let hidden = row.hidden.iter().filter(|_| with_hidden);
        lines.extend(hidden.map(|tid| {
            vec![
                format!("{}.-", row.process),
                state_name(row.state).to_owned(),
                "(MPI library)".to_owned(),
                format!("tid={tid}"),
            ]
        }));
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
