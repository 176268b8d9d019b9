//! The table of requests. A row gives a request's fields, the type of its reply, and how it is served.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::actionpoints::{Actionpoint, ActionpointId, Kind, Reaction};
use crate::checks::Findings;
use crate::inspect::expr::Source;
use crate::pbs::Layout;
use crate::protocol::{ActionpointUsage, Answers, Outcomes, Policy, Question, StepKind, asks};
use crate::pt_set::{IdSet, ProcessId, PtSet, SetExpr};
use crate::session::{
    Explanation, FailureStop, JobSpec, Operation, ReplayNews, Report, Result, RunOptions, SavedArrays, StatusRow,
    Verdict, WaitEnd, WentBack,
};
use crate::target::Signal;

/// A request, with the type of its reply.
pub trait Call: Into<Request> {
    type Reply;

    /// `None` for the reply to another kind of request.
    fn reply(any: Reply) -> Option<Self::Reply>;
}

macro_rules! requests {
    (|$op:ident| $($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } -> $reply:ty = $body:expr;)*) => {
        /// Any request, as it is sent.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Request { $($name($name)),* }

        /// Any reply, as it is sent.
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Reply { $($name($reply)),* }

        impl Request {
            pub(super) fn name(&self) -> &'static str {
                match self { $(Self::$name(_) => stringify!($name)),* }
            }

            pub(super) async fn serve(self, $op: Operation) -> Result<Reply> {
                Ok(match self { $(Self::$name($name { $($field),* }) => {
                    let reply: Result<$reply> = $body;
                    Reply::$name(reply?)
                })* })
            }
        }

        $(
            $(#[$doc])*
            #[derive(Clone, Debug, Serialize, Deserialize)]
            pub struct $name { $(pub $field: $type),* }

            impl From<$name> for Request {
                fn from(request: $name) -> Self {
                    Self::$name(request)
                }
            }

            impl Call for $name {
                type Reply = $reply;

                fn reply(any: Reply) -> Option<$reply> {
                    if let Reply::$name(reply) = any { Some(reply) } else { None }
                }
            }
        )*
    };
}

requests! { |op|
    /// Gives the new processes that are ready to run. Programs are looked for in `search`.
    Open { job: JobSpec, search: Vec<PathBuf> } -> IdSet = op.open(job, &search).await;
    /// Adds a program to the job that is being put together.
    Load { program: PathBuf, layout: Layout, search: Vec<PathBuf> } -> IdSet = op.load(&program, layout, &search).await;
    /// Replies once each process runs its program.
    Run { processes: IdSet, options: RunOptions } -> () = op.run(&processes, &options).await;
    Kill { processes: IdSet } -> () = op.kill(&processes).await;
    Detach { processes: IdSet } -> () = op.detach(&processes).await;
    /// Cancels all other requests, kills what was launched and lets go of what was attached. The service then stops.
    End {} -> () = op.end().await;

    /// Gives the threads to wait for. Like the next two, it widens threads to their processes as the models say.
    Resume { set: PtSet } -> PtSet = op.resume(&set, false).await;
    /// Replies once the steps have started.
    Step { set: PtSet, kind: StepKind, count: u32 } -> Outcomes = op.step(&set, kind, count, false).await;
    /// Replies once they have stopped.
    Halt { set: PtSet } -> () = op.halt(&set).await;
    /// As `Resume`, whatever START_MODEL is: the other threads of their processes stay.
    ResumeThreads { set: PtSet } -> PtSet = op.resume(&set, true).await;
    /// Likewise for `Step`. Each of the threads takes the step.
    StepThreads { set: PtSet, kind: StepKind } -> Outcomes = op.step(&set, kind, 1, true).await;
    /// Holds or releases exactly these threads. It replies once those that it holds have stopped.
    Hold { set: PtSet, is_held: bool } -> () = op.hold(set, is_held).await;
    /// Replies when no target runs, or with `any` when one does not. It stops nothing, even if it is cancelled.
    Wait { targets: PtSet, any: bool, timeout: Option<Duration> } -> WaitEnd = op.wait(&targets, any, timeout).await;
    WaitForEnd { process: ProcessId } -> () = op.wait_for_end(process).await;
    /// Waits until the job ends, fails or deadlocks. Gives `None` at the timeout.
    Supervise { timeout: Option<Duration>, stall: Option<Duration> } -> Option<Verdict> = op.supervise(timeout, stall).await;
    /// In a replay: takes these processes back to their last stops, and replies when the whole job stands still.
    GoBack { processes: IdSet } -> WentBack = op.go_back(&processes).await;
    /// Gives what the ranks of the latest run have said about their recording.
    ListReplayNews {} -> ReplayNews = Ok(op.session().replay_news());
    SetPolicy { policy: Policy } -> () = op.set_policy(policy).await;
    /// Sends it to each launched process.
    PassSignal { signal: Signal } -> () = { op.session().pass_signal(signal); Ok(()) };
    /// Tells the process events that are being held back.
    FlushEvents {} -> () = { op.session().flush_events(); Ok(()) };

    /// Queues bytes for a process's standard input. Gives how many are waiting.
    Feed { process: ProcessId, bytes: Vec<u8> } -> usize = op.ask(asks::Feed { process, bytes }).await;
    CloseInput { process: ProcessId } -> () = { op.session().close_input(process); Ok(()) };
    /// Asks for output that has no newline yet, such as a prompt.
    FlushOutput { process: ProcessId } -> () = { op.session().flush_output(process); Ok(()) };

    AddActionpoint { kind: Kind, reaction: Reaction, trigger: PtSet, stop_set: PtSet, is_enabled: bool } ->
        ActionpointId = op.add_actionpoint((kind, reaction), trigger, stop_set, is_enabled).await;
    SetCondition { id: ActionpointId, condition: Option<Source> } -> () = op.set_condition(id, condition).await;
    /// The actionpoint goes when no thread is left in it.
    DeleteActionpoint { id: ActionpointId, threads: PtSet } -> () = op.delete_actionpoint(id, &threads).await;
    EnableActionpoint { id: ActionpointId, threads: PtSet, is_enabled: bool } -> () =
        op.enable_actionpoint(id, &threads, is_enabled).await;
    /// `None` asks for all of them.
    ListActionpoints { ids: Option<BTreeSet<ActionpointId>> } -> Vec<Actionpoint> =
        Ok(op.session().list_actionpoints(ids));
    Usage { processes: IdSet } -> BTreeMap<ActionpointId, ActionpointUsage> = op.ask(asks::Usage { processes }).await;

    /// `Inspect` is the typed way to send this.
    InspectAny { set: PtSet, each_thread: bool, pauses: bool, question: Question } -> Answers =
        op.inspect(set, each_thread, pauses, question).await;
    Change { set: PtSet, each_thread: bool, change: crate::protocol::Change } -> Outcomes =
        op.change(set, each_thread, change).await;
    /// `%r` in the path stands for a process's number, and gives each its own file.
    SaveArrays { set: PtSet, expression: Source, path: PathBuf } -> SavedArrays =
        op.save_arrays(&set, &expression, &path).await;
    /// Gives one for each MPI job that the processes are in.
    Explain { processes: IdSet } -> Vec<Explanation> = op.explain(&processes).await;
    /// Gives the failures for which processes are now stopped.
    ListFailures {} -> Vec<FailureStop> = Ok(op.session().failures().to_vec());
    /// Gives those of the latest run that any of the processes has.
    ListFindings { processes: IdSet } -> Findings = Ok(op.session().findings(&processes));
    MakeReport { verdict: Verdict, with_locals: bool } -> Box<Report> =
        op.final_report(verdict, with_locals).await.map(Box::new);
    Snapshot { processes: IdSet, directory: PathBuf, is_full: bool } -> () =
        op.snapshot(&processes, &directory, is_full).await;

    Status { set: PtSet } -> Vec<StatusRow> = op.status(&set).await;
    /// Gives those of the processes whose state has changed since they were last named in this request.
    TakeChanged { processes: IdSet } -> IdSet = Ok(op.session().take_changed(&processes));
    Threads { processes: IdSet } -> PtSet = op.threads(&processes).await;
    Hosts {} -> Vec<(String, IdSet)> = Ok(op.session().hosts());
    Launchers {} -> Vec<(IdSet, String)> = Ok(op.session().launchers());
    /// Gives every program that is loaded, and its libraries.
    ProgramFiles {} -> Vec<PathBuf> = Ok(op.session().program_files());

    /// Gives the members that exist.
    Members { set: SetExpr } -> PtSet = op.members(&set).await;
    /// Gives the members as written, which need not exist, and whether the set follows their states.
    WrittenMembers { set: SetExpr } -> (PtSet, bool) = op.session().written_members(&set);
    /// Gives the members with definite numbers that do not exist.
    Nonexistent { set: SetExpr } -> PtSet = op.missing(&set).await;
    /// Fixes the members of a set that was written with `!`.
    Freeze { set: SetExpr } -> SetExpr = op.freeze(set).await;
    SetFocus { set: SetExpr } -> () = { op.session().set_focus(set); Ok(()) };
    /// Gives the names of the user's sets, in order.
    SetNames {} -> Vec<String> = Ok(op.session().named_sets().keys().cloned().collect());
    SetDefinition { name: String } -> Option<SetExpr> = Ok(op.session().named_sets().get(&name).cloned());
    /// Gives its members, and whether it replaces an earlier definition.
    DefineSet { name: String, set: SetExpr } -> (PtSet, bool) = op.define_set(&name, set).await;
    /// Gives the names of what still used the set.
    UndefineSet { name: String } -> Vec<String> = op.undefine_set(&name).await;
}
