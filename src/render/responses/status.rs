//! The responses of `status` and `info`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::interface::{Log, Setting};
use super::starting::Program;
use crate::protocol::ThreadDetails;
use crate::pt_set::{IdSet, PtSet};
use crate::render::data::Set;
use crate::render::labels::Labels;
use crate::render::response::Response;
use crate::render::status::{status_by_process, status_by_state};
use crate::render::style::table;
use crate::session::{State, StatusRow};

const LANGUAGE: &str = "HPD Version 1 (High Performance Debugging Forum, revision 2.1)";

#[derive(Default, Serialize, JsonSchema)]
pub struct Status {
    /// The target processes, by state and executable.
    classes: Vec<StateClass>,
    /// Each target process. Past MAX_CLASSES processes it needs `-all`.
    #[serde(skip_serializing_if = "Option::is_none")]
    processes: Option<Vec<Process>>,
}

/// Processes of one executable that are in one state.
#[derive(Serialize, JsonSchema)]
struct StateClass {
    /// The processes.
    set: Set,
    /// Their state.
    state: ProcessState,
    /// The executable's name, without its directory.
    executable: String,
}

/// The state of a process.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum ProcessState {
    /// It has not started, or has ended.
    Ready,
    /// It runs.
    Running,
    /// It is stopped, and can be resumed.
    Runnable,
    /// It is stopped at a barrier until the others arrive, or by `hold`.
    Held,
    /// It is a core file.
    Core,
    /// Its node is lost.
    Unreachable,
}

impl From<State> for ProcessState {
    fn from(state: State) -> Self {
        match state {
            State::Ready => Self::Ready,
            State::Running => Self::Running,
            State::Runnable => Self::Runnable,
            State::Held => Self::Held,
            State::Dead => Self::Core,
            State::Unreachable => Self::Unreachable,
        }
    }
}

/// One process.
#[derive(Serialize, JsonSchema)]
struct Process {
    /// Its number in sets.
    process: u32,
    /// Its state.
    state: ProcessState,
    /// Why it is in that state.
    reasons: Vec<StateReason>,
    /// The executable's name, without its directory.
    executable: String,
    /// Its process id, once it has started.
    pid: Option<i32>,
    /// Its node, while it is alive.
    host: Option<String>,
    /// Its rank in MPI_COMM_WORLD.
    rank: Option<u32>,
    /// Its target threads.
    threads: Set,
    /// The kernel's ids of the MPI library's own threads.
    library_threads: Vec<i32>,
    /// Each of its target threads, once it has started.
    thread_list: Vec<Thread>,
}

/// One thread.
#[derive(Serialize, JsonSchema)]
struct Thread {
    /// Its number in its process.
    thread: u32,
    /// Its own state.
    state: ProcessState,
    /// The kernel's id of it.
    tid: i32,
    /// The name that the kernel has for it. A core has none.
    name: Option<String>,
}

/// Why some threads of a process are stopped, or how it ended.
#[derive(Serialize, JsonSchema)]
struct StateReason {
    /// The threads.
    set: Set,
    /// The word that `status` shows, such as `breakpoint` or `SIGSEGV`.
    reason: String,
}

impl From<StatusRow> for Process {
    fn from(row: StatusRow) -> Self {
        let threads = |threads: &IdSet| Set::from(&PtSet::product(&IdSet::one(row.process.0), threads));
        let thread = |&ThreadDetails { number, tid, ref name, .. }| {
            Some(Thread { thread: number?, state: row.state_of(number?).into(), tid: tid.0, name: name.clone() })
        };
        Self {
            process: row.process.0,
            state: row.state.into(),
            reasons: row
                .reasons
                .iter()
                .map(|(own, why)| StateReason { set: threads(own), reason: why.to_string() })
                .collect(),
            pid: row.pid.map(|pid| pid.0),
            host: row.pid.filter(|_| row.state != State::Dead).map(|_| row.host.clone()),
            rank: row.rank,
            threads: threads(&row.threads),
            library_threads: row.details.iter().filter(|it| it.number.is_none()).map(|it| it.tid.0).collect(),
            thread_list: row.details.iter().filter_map(thread).collect(),
            executable: row.executable,
        }
    }
}

/// Processes, their state, and the name of their executable.
pub type StateGroup = (IdSet, State, String);

fn classes(groups: Vec<StateGroup>) -> Vec<StateClass> {
    let class = |(processes, state, executable): StateGroup| StateClass {
        set: (&processes).into(),
        state: state.into(),
        executable,
    };
    groups.into_iter().map(class).collect()
}

/// `why` says why there are no processes to show.
pub fn nobody(why: String) -> Response<Status> {
    Response::new(why, || Status { classes: Vec::new(), processes: Some(Vec::new()) })
}

pub fn by_state(groups: Vec<StateGroup>, labels: Labels) -> Response<Status> {
    Response::new(status_by_state(&groups, labels), || Status { classes: classes(groups), processes: None })
}

pub fn by_process(
    groups: Vec<StateGroup>,
    rows: Vec<StatusRow>,
    with_rank: bool,
    with_hidden: bool,
    labels: Labels,
) -> Response<Status> {
    Response::new(status_by_process(&rows, labels.mode, with_rank, with_hidden), || Status {
        classes: classes(groups),
        processes: Some(rows.into_iter().map(Process::from).collect()),
    })
}

/// What `info` tells.
pub struct SessionFacts {
    /// The values of MODE, START_MODEL and STOP_MODEL.
    pub models: [String; 3],
    pub executables: Vec<(IdSet, PathBuf)>,
    pub launchers: Vec<(IdSet, String)>,
    pub logs: Vec<Log>,
    pub changed: Vec<Setting>,
    pub counts: Counts,
}

/// How much a session has.
#[derive(Serialize, JsonSchema)]
pub struct Counts {
    /// Processes in any state.
    pub processes: u64,
    /// Processes that run.
    pub running: u64,
    /// Processes that are stopped.
    pub stopped: u64,
    /// Breakpoints, barriers and watchpoints.
    pub actionpoints: usize,
    /// The user's named sets.
    pub sets: usize,
    /// The user's aliases.
    pub aliases: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct Info {
    /// hpd's release.
    version: &'static str,
    /// The standard that the commands follow.
    language: &'static str,
    /// The value of MODE.
    mode: String,
    /// What is being debugged.
    programs: Vec<Program>,
    /// What starts the processes.
    launchers: Vec<Launcher>,
    /// The open logs.
    logs: Vec<Log>,
    /// The variables that differ from their defaults.
    settings: Vec<Setting>,
    /// How much the session has.
    counts: Counts,
}

/// A launcher and its processes.
#[derive(Serialize, JsonSchema)]
struct Launcher {
    /// The processes.
    set: Set,
    /// The launcher, for people.
    name: String,
}

pub fn info(facts: SessionFacts, labels: Labels) -> Response<Info> {
    let SessionFacts { models: [mode, start, stop], executables, launchers, logs, changed, counts } = facts;
    let (version, label) = (env!("CARGO_PKG_VERSION"), |processes| labels.label(&PtSet::whole(processes)));
    let listed = |items: Vec<String>, none: &str| if items.is_empty() { none.to_owned() } else { items.join(", ") };
    let programs = executables.iter().map(|(members, path)| format!("{} {}", label(members), path.display()));
    let starters = launchers.iter().map(|(members, name)| format!("{} {name}", label(members)));
    let Counts { processes, running, stopped, actionpoints, sets, aliases } = counts;
    let rows = [
        ("release", format!("hpd {version}")),
        ("language", LANGUAGE.to_owned()),
        ("mode", mode.clone()),
        ("models", format!("START_MODEL = {start}, STOP_MODEL = {stop}")),
        ("executables", listed(programs.collect(), "none")),
        ("launcher", listed(starters.collect(), "none")),
        ("logs", listed(logs.iter().map(Log::description).collect(), "none")),
        ("settings", listed(changed.iter().map(Setting::assignment).collect(), "all at their defaults")),
        ("processes", format!("{processes}, of which {running} running and {stopped} stopped")),
        ("defined", format!("{actionpoints} actionpoints, {sets} sets, {aliases} aliases")),
    ];
    Response::new(table(&rows.map(|(name, value)| vec![format!("{name}:"), value])), move || Info {
        version,
        language: LANGUAGE,
        mode,
        programs: executables.iter().map(Program::from).collect(),
        launchers: launchers.into_iter().map(|(members, name)| Launcher { set: (&members).into(), name }).collect(),
        logs,
        settings: changed,
        counts,
    })
}
