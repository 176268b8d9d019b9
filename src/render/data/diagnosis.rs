//! Who waits for whom, as JSON.

use schemars::JsonSchema;
use serde::Serialize;

use super::places::{Frame, Line, Set};
use crate::mpi::{Pending, Stray, Waiting};
use crate::pt_set::IdSet;
use crate::render::diagnosis::DiagnosisText;

/// Who waits for whom in one MPI job.
#[derive(Serialize, JsonSchema)]
pub struct Diagnosis {
    /// The conclusion, in one line.
    summary: String,
    /// Proven never to go on.
    deadlocked: Set,
    /// Standing still in calls that the library could still finish.
    probably_deadlocked: Set,
    /// Cannot go on until stopped processes are resumed.
    held_up: Set,
    /// For how many seconds every rank has been blocked or polling in vain, if all have.
    stalled_for: Option<f64>,
    /// Ended, after MPI_Finalize.
    ended: Set,
    /// Where those called it.
    finalized_at: Vec<Finalized>,
    /// The processes to look at first.
    suspects: Set,
    /// Where the target processes are, the rarest place first.
    waits: Vec<Wait>,
    /// Messages that no receive has been posted for.
    unmatched: Vec<Message>,
    /// The likely causes, as sentences.
    causes: Vec<String>,
    /// What hpd could not find out, as sentences.
    notes: Vec<String>,
}

/// Processes that called MPI_Finalize at one line, and have ended.
#[derive(Serialize, JsonSchema)]
struct Finalized {
    /// Who they are.
    set: Set,
    #[serde(flatten)]
    line: Line,
}

/// Processes that are at one place and wait for the same thing.
#[derive(Serialize, JsonSchema)]
struct Wait {
    /// Who is there.
    set: Set,
    /// The MPI call that they are in.
    call: Option<String>,
    /// The method of mpi4py's that has made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    python_call: Option<String>,
    /// Whom they wait for, if that is known.
    waits_for: Option<Set>,
    /// Whether any one of those would do.
    any_of: bool,
    /// Whether they only poll, and so may give up.
    polling: bool,
    /// The thread's number, in processes whose threads wait for each other.
    thread: Option<u32>,
    /// What that thread waits for outside MPI.
    lock: Option<Lock>,
    #[serde(flatten)]
    frame: Frame,
    /// What the call waits to complete.
    operations: Vec<Operation>,
}

/// A thread's wait for a lock, or for the end of another thread.
#[derive(Serialize, JsonSchema)]
struct Lock {
    /// The function that it is in.
    call: String,
    /// The variable that the lock is in.
    name: Option<String>,
    /// The thread that holds the lock, or that is to end.
    holder: Option<u32>,
}

/// A send, receive or collective that has not completed.
#[derive(Serialize, JsonSchema)]
pub struct Operation {
    /// The call that started it.
    call: String,
    /// The other rank, or a collective's root. Null stands for any.
    peer: Option<u32>,
    /// Null stands for any.
    tag: Option<u32>,
    /// The communicator's name.
    comm: Option<String>,
    /// The size of its data.
    bytes: u64,
    /// The processes that have not done their part, if that is known.
    waits_for: Option<Set>,
    /// Whether MPI_Cancel was called on it.
    cancelled: bool,
    #[serde(flatten)]
    line: Line,
}

/// Messages that were sent and not received.
#[derive(Serialize, JsonSchema)]
pub struct Message {
    /// The sender's rank.
    from: u32,
    /// The rank that they were sent to.
    to: u32,
    /// Null if their tags differ.
    tag: Option<u32>,
    /// The communicator's name.
    comm: String,
    /// How many there are.
    count: u64,
    /// The size of the last.
    bytes: Option<u64>,
    #[serde(flatten)]
    line: Line,
}

impl Diagnosis {
    /// The waits are only those of the processes `among`.
    pub fn new(view: DiagnosisText<'_>, among: &IdSet) -> Self {
        let (diagnosis, among) = (&view.explanation.diagnosis, view.explanation.ranks(among));
        let set = |ranks: &IdSet| Set::from(&view.processes(ranks));
        let wait = |(ranks, waiting): &(IdSet, Waiting)| Wait {
            set: set(&ranks.intersection(&among)),
            call: waiting.call.as_deref().map(str::to_owned),
            python_call: waiting.script_call.as_deref().map(str::to_owned),
            waits_for: waiting.waits_for.as_ref().map(set),
            any_of: waiting.needs_only_one,
            thread: waiting.thread,
            polling: waiting.is_polling,
            lock: waiting.lock.as_ref().map(|lock| Lock {
                call: lock.call.to_string(),
                name: lock.name.as_deref().map(str::to_owned),
                holder: lock.holder,
            }),
            frame: (&waiting.frame).into(),
            operations: waiting.operations.iter().map(|operation| Operation::new(view, operation)).collect(),
        };
        Self {
            summary: view.headline(),
            deadlocked: set(&diagnosis.deadlocked),
            probably_deadlocked: set(&diagnosis.probably_deadlocked),
            held_up: set(&diagnosis.held_up),
            stalled_for: diagnosis.stalled_for.map(|time| time.as_secs_f64()),
            ended: set(&diagnosis.ended),
            finalized_at: diagnosis
                .finalized_at
                .iter()
                .map(|(ranks, line)| Finalized { set: set(ranks), line: line.as_ref().into() })
                .collect(),
            suspects: set(&diagnosis.suspects),
            waits: diagnosis.places.iter().filter(|(ranks, _)| ranks.intersects(&among)).map(wait).collect(),
            unmatched: diagnosis.strays.iter().map(Message::from).collect(),
            causes: view.causes(),
            notes: view.gaps(),
        }
    }
}

impl Operation {
    pub fn new(view: DiagnosisText<'_>, operation: &Pending) -> Self {
        Self {
            call: operation.call.to_string(),
            peer: operation.peer,
            tag: operation.tag,
            comm: operation.communicator.as_deref().map(str::to_owned),
            bytes: operation.bytes,
            waits_for: operation.missing.as_ref().map(|ranks| Set::from(&view.processes(ranks))),
            cancelled: operation.is_cancelled,
            line: operation.line.as_ref().into(),
        }
    }
}

impl From<&Stray> for Message {
    fn from(stray: &Stray) -> Self {
        let &Stray { from, to, tag, count, bytes, .. } = stray;
        Self { from, to, tag, comm: stray.communicator.to_string(), count, bytes, line: stray.line.as_ref().into() }
    }
}
