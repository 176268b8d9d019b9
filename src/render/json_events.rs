//! What happens between replies, as JSON.

use schemars::JsonSchema;
use serde::Serialize;

use super::data::{Datum, Diagnosis, ErrorKind, Finding, Frame, Problem, Set, ValueBudget, json_line};
use super::diagnosis::DiagnosisText;
use super::events::failure;
use super::findings;
use super::parts::part_name;
use crate::actionpoints::ActionpointId;
use crate::checks::Findings;
use crate::inspect::{FrameInfo, Value};
use crate::protocol::{Cause, Fault, Stream};
use crate::pt_set::{IdSet, PtSet};
use crate::session::ProcessEvent;
use crate::target::live::Exit;

#[derive(Serialize, JsonSchema)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Event {
    /// The program on hpd's command line is ready to run.
    Loaded {
        /// Its processes.
        set: Set,
        /// Its file.
        executable: String,
    },
    /// Processes have stopped.
    Stopped {
        /// The threads that stopped them, or the whole processes.
        set: Set,
        #[serde(flatten)]
        reason: StopReason,
        #[serde(flatten)]
        frame: Frame,
    },
    /// Processes have ended.
    Exited {
        /// Who ended.
        set: Set,
        /// The exit status, unless a signal ended them.
        status: Option<i32>,
        /// The signal that ended them.
        #[serde(skip_serializing_if = "Option::is_none")]
        signal: Option<String>,
    },
    /// `kill` has ended processes.
    Killed {
        /// Who was killed.
        set: Set,
    },
    /// hpd has let processes go.
    Detached {
        /// Who was let go.
        set: Set,
    },
    /// A process has forked, and FOLLOW_FORK is ON.
    Forked {
        /// The parent.
        set: Set,
        /// The new process's number in sets.
        child: u32,
        /// Its process id.
        pid: i32,
    },
    /// Children of MPI_Comm_spawn have joined the session.
    Spawned {
        /// The new processes.
        set: Set,
        /// The program that they run.
        executable: String,
    },
    /// Processes now run another program.
    Exec {
        /// Who does.
        set: Set,
        /// The new program's file.
        executable: String,
    },
    /// A node that was lost is back.
    Rejoined {
        /// Its processes.
        set: Set,
    },
    /// A line of the program's own output.
    Output {
        /// The process that wrote it.
        rank: u32,
        /// `stdout` or `stderr`.
        stream: &'static str,
        /// With its newline, if it had one. Bytes that are not UTF-8 become U+FFFD.
        text: String,
    },
    /// An actionpoint with `-log` was hit.
    Log {
        /// Who hit it.
        set: Set,
        /// Its number.
        id: u32,
        /// The line that is printed for it, for people.
        text: String,
        /// What it logs.
        expression: String,
        /// Null if it could not be evaluated.
        value: Option<Datum>,
        /// Whether part of the value is left out.
        truncated: bool,
        /// Why it could not be.
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<Problem>,
    },
    /// The processes that a command waits for are stuck.
    Hang {
        /// If that is certain, the command gives up. Otherwise it goes on waiting.
        certain: bool,
        #[serde(flatten)]
        diagnosis: Box<Diagnosis>,
    },
    /// A check has found a fault, or found it in more processes.
    Finding {
        #[serde(flatten)]
        finding: Box<Finding>,
    },
    /// Anything else that hpd has to say.
    Message {
        /// What sort of message it is.
        level: Level,
        /// For people. Its wording may change.
        text: String,
        /// For an error that belongs to no command.
        #[serde(skip_serializing_if = "Option::is_none")]
        kind: Option<ErrorKind>,
    },
    /// The page of `--web` is ready.
    Web {
        /// Its address, with the token.
        url: String,
        /// On a remote login, the `ssh` command that reaches it.
        tunnel: Option<String>,
    },
    /// A line of the list that `hpd resume` prints when it is given no name.
    KeptJob {
        /// The name that was given to `--keep`.
        name: String,
        /// Where it is kept.
        host: String,
        /// Whether it is in use, for people.
        text: String,
    },
}

/// Why processes stopped. Each reason adds its own fields to the `stopped` event.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum StopReason {
    /// A breakpoint was hit.
    Breakpoint {
        /// The first breakpoint at that place.
        id: Option<u32>,
        /// All that fired there.
        ids: Vec<u32>,
        /// Why its condition could not be evaluated.
        #[serde(skip_serializing_if = "Option::is_none")]
        condition_error: Option<String>,
    },
    /// They have arrived at a barrier.
    Barrier {
        /// The barrier's number.
        id: u32,
        /// Whether all its members have. Until then they are held.
        satisfied: bool,
    },
    /// A watched value changed.
    Watchpoint {
        /// The watchpoint's number.
        id: u32,
        /// The part that changed.
        expression: String,
        /// Its value before.
        old: Datum,
        /// Its value now.
        new: Datum,
        /// Whether part of either value is left out.
        truncated: bool,
    },
    /// A value that is watched with `-read` was read.
    Read {
        /// The watchpoint's number.
        id: u32,
        /// What it watches.
        expression: String,
        /// The value.
        value: Datum,
        /// Whether part of it is left out.
        truncated: bool,
    },
    /// A C++ exception is thrown, after `catch throw`.
    Throw {
        /// The breakpoint's number.
        id: u32,
        /// Its type and message, unless it is thrown again.
        exception: Option<String>,
    },
    /// `halt`, a timeout or an interrupt stopped them, or hpd attached to them.
    Halt,
    /// A step has ended.
    Step {
        /// After `stepi` or `nexti`: the next instruction, with its place.
        #[serde(skip_serializing_if = "Option::is_none")]
        instruction: Option<String>,
    },
    /// `step -finish` has ended.
    Return {
        /// The function that returned.
        from: String,
        /// Its result, if it has one.
        value: Option<Datum>,
        /// Whether part of the result is left out.
        truncated: bool,
    },
    /// A signal that is caught has arrived.
    Signal {
        /// Such as `SIGSEGV`.
        signal: String,
        /// For people.
        message: String,
    },
    /// They called MPI_Abort.
    Abort {
        /// The code that they gave it.
        code: i32,
        /// For people.
        message: String,
    },
    /// The MPI library found a fatal error.
    MpiError {
        /// The call in which it did.
        call: Option<String>,
        /// For people.
        message: String,
    },
    /// A Fortran run-time error, or ERROR STOP.
    FortranError {
        /// The status that the program is about to exit with.
        code: i32,
        /// For people.
        message: String,
    },
    /// A check has found an error, which a `finding` event has just described.
    Finding {
        /// Such as `overflow`.
        kind: String,
    },
    /// AddressSanitizer or UBSan has printed a report.
    Sanitizer {
        /// For people.
        message: String,
    },
    /// Nothing has caught an exception of Python's.
    Exception {
        /// Such as `KeyError`.
        class: String,
        /// For people.
        message: String,
    },
    /// In a replay, they have come to another call than the recorded run did.
    LeftRecording {
        /// For people.
        message: String,
    },
    /// In a replay, the recorded run was ended here.
    EndOfRecording,
    /// A stop set, or another rank's failure, stopped them.
    WithOthers,
}

/// The sort of a `message` event.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// For information.
    Note,
    /// Something may not be as was meant.
    Warning,
    /// Something failed outside any command.
    Error,
    /// A line from mpiexec or another launcher.
    Launcher,
    /// Text that a kept job wrote before this front end came.
    Earlier,
}

impl StopReason {
    fn new(cause: &Cause, watched: impl Fn(ActionpointId) -> String) -> Self {
        match cause {
            Cause::Halted => Self::Halt,
            Cause::Breakpoints(ids) => {
                let ids: Vec<u32> = ids.iter().map(|id| id.0).collect();
                Self::Breakpoint { id: ids.first().copied(), ids, condition_error: None }
            }
            Cause::BadCondition(id, why) => {
                Self::Breakpoint { id: Some(id.0), ids: vec![id.0], condition_error: Some(why.to_string()) }
            }
            Cause::Barrier(id) | Cause::ThreadBarrier { id, .. } => Self::Barrier { id: id.0, satisfied: false },
            Cause::Watchpoint { id, path, old, new, .. } => {
                let expression = part_name(&watched(*id), path);
                let [(old, is_old_cut), (new, is_new_cut)] = [old, new].map(|it| ValueBudget::of_event().convert(it));
                Self::Watchpoint { id: id.0, expression, old, new, truncated: is_old_cut || is_new_cut }
            }
            Cause::Read { id, value, .. } => {
                let (value, truncated) = ValueBudget::of_event().convert(value);
                Self::Read { id: id.0, expression: watched(*id), value, truncated }
            }
            Cause::Thrown(id, exception) => Self::Throw { id: id.0, exception: exception.clone() },
            Cause::Stepped => Self::Step { instruction: None },
            Cause::SteppedInstruction(next) => Self::Step { instruction: Some(next.clone()) },
            Cause::Returned { from, value } => {
                let (value, truncated) = datum(value.as_ref().map(|(value, _)| value));
                Self::Return { from: from.clone(), value, truncated }
            }
            Cause::Failed(what) => {
                let message = failure(what);
                match &what.fault {
                    Fault::Signal(info) => Self::Signal { signal: info.signal.to_string(), message },
                    Fault::Abort(code) => Self::Abort { code: *code, message },
                    Fault::MpiError(call) => Self::MpiError { call: call.clone(), message },
                    Fault::FortranError(code) => Self::FortranError { code: *code, message },
                    Fault::Finding(kind) => Self::Finding { kind: kind.to_string() },
                    Fault::Exception(class) => Self::Exception { class: class.clone(), message },
                    Fault::Sanitizer(_) => Self::Sanitizer { message },
                    Fault::LeftRecording => Self::LeftRecording { message },
                    Fault::EndOfRecording => Self::EndOfRecording,
                }
            }
        }
    }
}

impl Event {
    /// `watched` gives a watchpoint's expression.
    pub fn of_processes(members: &PtSet, event: &ProcessEvent, watched: impl Fn(ActionpointId) -> String) -> Self {
        let set = Set::from(members);
        let stopped = |reason, frame: &FrameInfo| Self::Stopped { set: set.clone(), reason, frame: frame.into() };
        match event {
            ProcessEvent::Stopped(stop) => stopped(StopReason::new(&stop.cause, watched), &stop.frame),
            ProcessEvent::StoppedAlong(frame) => stopped(StopReason::WithOthers, frame),
            ProcessEvent::BarrierSatisfied(id, frame) => {
                stopped(StopReason::Barrier { id: id.0, satisfied: true }, frame)
            }
            ProcessEvent::Exited(Exit::Status(status)) => Self::Exited { set, status: Some(*status), signal: None },
            ProcessEvent::Exited(Exit::Killed(signal)) => {
                Self::Exited { set, status: None, signal: Some(signal.to_string()) }
            }
            ProcessEvent::Forked { child, pid } => Self::Forked { set, child: child.0, pid: pid.0 },
            ProcessEvent::Replaced(path) => Self::Exec { set, executable: path.display().to_string() },
            ProcessEvent::Spawned(path) => Self::Spawned { set, executable: path.display().to_string() },
            ProcessEvent::Killed => Self::Killed { set },
            ProcessEvent::Detached => Self::Detached { set },
            ProcessEvent::Rejoined => Self::Rejoined { set },
        }
    }

    /// One for each line.
    pub fn of_output(rank: u32, stream: Stream, lines: &[u8]) -> impl Iterator<Item = Self> {
        let stream = if matches!(stream, Stream::Out) { "stdout" } else { "stderr" };
        let event = move |line| Self::Output { rank, stream, text: String::from_utf8_lossy(line).into_owned() };
        lines.split_inclusive(|&byte| byte == b'\n').map(event)
    }

    pub fn logged(
        set: &PtSet,
        id: ActionpointId,
        [expression, text]: [&str; 2],
        value: Result<&Value, Problem>,
    ) -> Self {
        let (error, (value, truncated)) = (value.clone().err(), datum(value.ok()));
        Self::Log {
            set: set.into(),
            id: id.0,
            text: text.to_owned(),
            expression: expression.to_owned(),
            value,
            truncated,
            error,
        }
    }

    pub fn hang(view: DiagnosisText<'_>, certain: bool) -> Self {
        Self::Hang { certain, diagnosis: Box::new(Diagnosis::new(view, &IdSet::all())) }
    }

    pub fn of_findings(findings: &Findings) -> Vec<Self> {
        let event = |merged| Self::Finding { finding: Finding::new(merged, findings::message(merged)).into() };
        findings.sorted().into_iter().map(event).collect()
    }

    pub fn message(level: Level, text: &str) -> Self {
        Self::Message { level, text: text.to_owned(), kind: None }
    }

    pub fn json_line(&self) -> Vec<u8> {
        json_line(self)
    }
}

/// Also returns whether a part is left out.
fn datum(value: Option<&Value>) -> (Option<Datum>, bool) {
    let (datum, is_truncated) = value.map(|value| ValueBudget::of_event().convert(value)).unzip();
    (datum, is_truncated == Some(true))
}
