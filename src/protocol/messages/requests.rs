//! What the session asks of an agent, with the type of each reply. A request names a set.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::going_back::Moment;
use super::queries::{Answers, CallOutcomes, CallTask, Question};
use super::replies::{ActionpointUsage, Adoption, AgentError, KeptThreads, Merge, Outcomes, ThreadList};
use super::settings::{LaunchId, Policy, Start, StepKind};
use super::table::row_struct;
use crate::actionpoints::{Actionpoint, ActionpointId};
use crate::checks::FindingKey;
use crate::debuginfo::python::Main;
use crate::inspect::expr::Source;
use crate::inspect::{ArrayFormat, ArrayShape, RemoteValues};
use crate::mpi::{RankMpiState, RankVariables};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::{Pid, Signal};

/// A request with a reply.
pub trait Ask: Into<AgentRequest> {
    type Reply;

    /// `None` for a refusal, for the reply to another kind of request, and if no agent answered though one must.
    fn reply(any: AgentReply) -> Option<Self::Reply>;
}

macro_rules! requests {
    (
        asks { $($(#[$doc:meta])* $name:ident $({ $($fields:tt)* })? -> $reply:ty;)* }
        orders { $($(#[$order_doc:meta])* $order:ident $(($($tuple:tt)*))? $({ $($named:tt)* })?,)* }
    ) => {
        /// The requests that have a reply.
        pub mod asks {
            use super::*;

            $(row_struct!($(#[$doc])* $name $({ $($fields)* })?);)*
        }

        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum AgentRequest { $($name(asks::$name),)* $($(#[$order_doc])* $order $(($($tuple)*))? $({ $($named)* })?,)* }

        impl AgentRequest {
            /// For the log, which must not hold a program's input or environment.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => stringify!($name),)*
                    $(Self::$order { .. } => stringify!($order),)*
                }
            }
        }

        #[derive(Debug, Default, Serialize, Deserialize)]
        pub enum AgentReply {
            /// The request has no reply, or no agent had a part in it.
            #[default]
            Done,
            Failed(AgentError),
            $($name($reply)),*
        }

        impl AgentReply {
            /// Adds another agent's reply to the same request. A refusal anywhere is the reply.
            pub(in crate::protocol) fn merge(&mut self, other: Self) {
                match (self, other) {
                    (Self::Failed(_), _) | (_, Self::Done) => {}
                    $((Self::$name(own), Self::$name(other)) => Merge::merge(own, other),)*
                    (own, other) => *own = other,
                }
            }
        }

        $(
            impl From<asks::$name> for AgentRequest {
                fn from(ask: asks::$name) -> Self {
                    Self::$name(ask)
                }
            }

            impl Ask for asks::$name {
                type Reply = $reply;

                fn reply(any: AgentReply) -> Option<$reply> {
                    match any {
                        AgentReply::$name(reply) => Some(reply),
                        AgentReply::Done => Merge::of_nobody(),
                        _ => None,
                    }
                }
            }
        )*
    };
}

requests! {
    asks {
        /// Gives the name of the socket for stubs.
        Listen -> String;
        /// Does nothing. Like any reply, its own comes after the notices of all that has happened so far.
        CatchUp -> ();
        /// These processes run this program. Gives whether it has debug information.
        Load { processes: IdSet, executable: PathBuf, libraries: Vec<PathBuf>, python: Option<Main> } -> bool;
        /// Lets the launch's stubs run the program: those that are waiting, and those that come later.
        Release { launch: LaunchId, start: Box<Start> } -> ();
        /// Stubs of this launch are no longer welcome.
        Abandon { launch: LaunchId } -> ();
        /// `taken` are the process ids in use. A process gets its rank as its id if that is free.
        Attach { pids: Vec<Pid>, variables: RankVariables, taken: IdSet } -> Adoption;
        OpenCores {
            paths: Vec<PathBuf>, executable: Option<PathBuf>, variables: RankVariables, taken: IdSet
        } -> Adoption;
        /// Gives whether each step could start. A notice follows for each that did. `moving` is resumed for them.
        Step { set: PtSet, moving: PtSet, kind: StepKind, count: u32, each_thread: bool } -> Outcomes;
        /// Resumes those of these threads that stand still, and keeps the others of their processes still.
        ResumeThreads { set: PtSet } -> ();
        /// Gives the processes that run with some threads kept still.
        Keeping { processes: IdSet } -> Vec<KeptThreads>;
        /// With `is_trial` it only finds out whether it could.
        Change { set: PtSet, each_thread: bool, change: crate::protocol::Change, fetched: RemoteValues, is_trial: bool } -> Outcomes;
        /// Runs the program's functions, so it is answered after later requests. It can be cancelled.
        Call { set: PtSet, each_thread: bool, task: CallTask, fetched: RemoteValues } -> CallOutcomes;
        /// A long one is answered after later requests, and can be cancelled. A process that is resumed, changed or
        /// killed before it has been read answers `InspectError::Cancelled`.
        /// Without `samples`, a thread that stands still only for a pause answers that it is running.
        Inspect { set: PtSet, each_thread: bool, samples: bool, question: Question, fetched: RemoteValues } -> Answers;
        Threads { processes: IdSet, with_details: bool } -> ThreadList;
        /// Replies once they stand still. No notice follows, and they go on at `AgentRequest::Unpause`.
        Pause { processes: IdSet } -> ();
        /// Gives the running processes that have been in one MPI call for a while.
        Stalled -> IdSet;
        /// Looks for damage in the heaps of those that stand still. The findings come before the reply.
        ScanUnfinishedHeaps -> ();
        /// Of those that stand still.
        MpiState { processes: IdSet } -> Vec<(ProcessId, RankMpiState)>;
        /// Of running ones too, without stopping them. Theirs have no lines and err towards waiting, so they prove
        /// nothing.
        RoughMpiState { processes: IdSet } -> Vec<(ProcessId, RankMpiState)>;
        /// Writes a core file. Another node keeps it in a file of its own instead, and gives its size. It is
        /// answered after later requests, and can be cancelled.
        Save { process: ProcessId, path: PathBuf, is_full: bool } -> Option<u64>;
        /// Appends an array to a file. Another node keeps it as it does a core, and gives its size.
        SaveArray {
            process: ProcessId, threads: IdSet, expression: Source, fetched: RemoteValues, shape: Box<ArrayShape>,
            format: ArrayFormat, path: PathBuf
        } -> Option<u64>;
        /// The next part of that file, or nothing at its end.
        Fetch { process: ProcessId } -> Vec<u8>;
        /// Adds or replaces an actionpoint. One with an empty trigger set is deleted.
        Define { actionpoint: Box<Actionpoint> } -> ();
        Usage { processes: IdSet } -> BTreeMap<ActionpointId, ActionpointUsage>;
        Configure { policy: Policy } -> ();
        /// Of those that are replayed, and stand still.
        Moments { processes: IdSet } -> Vec<(ProcessId, Moment)>;
        /// Gives how many MPI calls it has begun, if it is alive.
        CallsSoFar { process: ProcessId } -> Vec<u64>;
        /// Queues bytes for a process's standard input. Gives how many are waiting.
        Feed { process: ProcessId, bytes: Vec<u8> } -> usize;
    }
    orders {
        /// The agent removes this directory when it ends, in case the session could not.
        Own(PathBuf),
        /// Has the agent read a program and its libraries while a launcher starts, so that no rank waits for that.
        ReadAhead { executable: PathBuf, libraries: Vec<PathBuf> },
        /// Stubs of this launch are welcome; rank r becomes process `first + r`.
        Expect { launch: LaunchId, first: ProcessId },
        /// Gives an id to the child that `Notice::Forked` or `Notice::Spawned` announced.
        Adopt { pid: Pid, process: ProcessId },
        /// The spawned children with this `Hello::parent` are to run without hpd.
        Disown { parent: u64 },
        /// Does nothing to a process whose stop has not been reported.
        Resume(IdSet),
        /// Like the next two, this returns at once; a notice follows for each process.
        Halt(IdSet),
        Kill(IdSet),
        Detach(IdSet),
        /// `Notice::Threads` or `Notice::Stopped` follows for each process.
        HaltThreads(PtSet),
        /// An actionpoint with `-once` has fired for these threads.
        Spend { id: ActionpointId, threads: PtSet },
        Unpause,
        StopAtEndOfRecording(IdSet),
        /// The actionpoints do again as the user has defined them.
        EndSearch,
        /// The errors that have stopped the job already.
        KnownErrors(Vec<FindingKey>),
        /// Answers `Notice::Counted`.
        Verdict { process: ProcessId, fires: bool },
        CloseInput(ProcessId),
        /// Sends output that has no newline yet, such as a prompt.
        FlushOutput(ProcessId),
        /// Sends it to each launched process.
        PassSignal(Signal),
        /// Ends the long read or the calls with this request number, if it is still going. That request still gets its reply.
        Cancel(u64),
    }
}

impl AgentRequest {
    /// Whether a node that has missed it must still get it.
    pub fn is_lasting(&self) -> bool {
        let is_question = matches!(self, Self::Inspect(_) | Self::Threads(_) | Self::Usage(_) | Self::MpiState(_));
        let is_of_the_moment = matches!(
            self,
            Self::Moments(_)
                | Self::CatchUp(_)
                | Self::CallsSoFar(_)
                | Self::Stalled(_)
                | Self::Keeping(_)
                | Self::RoughMpiState(_)
                | Self::Pause(_)
                | Self::Unpause
                | Self::FlushOutput(_)
        );
        let has_failed = matches!(
            self,
            Self::Change(_) | Self::Call(_) | Self::Attach(_) | Self::Save(_) | Self::SaveArray(_) | Self::Fetch(_)
        );
        let is_poll = matches!(self, Self::Feed(feed) if feed.bytes.is_empty());
        !(is_question || is_of_the_moment || has_failed || is_poll)
    }
}
