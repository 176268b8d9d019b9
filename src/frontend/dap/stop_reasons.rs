//! Why each thread has stopped, in the protocol's terms.

use emmy_dap_types::events::StoppedEventBody;
use emmy_dap_types::types::StoppedEventReason;

use super::own_breakpoints::shown_id;
use crate::actionpoints::ActionpointId;
use crate::pt_set::{IdSet, PtSet};
use crate::render::DiagnosisText;
use crate::render::editor::LABELS;
use crate::service::Explanation;

/// When rows stop at once, the editor turns to the one whose kind comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StopKind {
    /// For another's sake.
    Along,
    Pause,
    /// It was halted, because its step could never finish.
    HeldUp,
    Step,
    Entry,
    Breakpoint,
    FunctionBreakpoint,
    DataBreakpoint,
    Throw,
    Deadlock,
    /// It is where the explanation of a deadlock says to look first.
    DeadlockCause,
    Failure,
}

#[derive(Clone, Debug)]
pub struct StopReason {
    pub set: PtSet,
    pub kind: StopKind,
    /// What kind of exception it is.
    pub name: String,
    /// The first line sums it up.
    pub text: String,
    pub hits: Vec<ActionpointId>,
}

#[derive(Default)]
pub struct StopReasons {
    /// Of the threads that are still stopped for them.
    pub known: Vec<StopReason>,
    /// Those that the editor has not been told.
    pub fresh: Vec<StopReason>,
    /// Threads may have stopped with no event, so the service must be asked for failures and deadlocks.
    pub may_be_unknown: bool,
}

/// What `why` says.
pub fn explanation_text(explanations: &[Explanation]) -> String {
    let texts = explanations.iter().map(|it| DiagnosisText::new(it, LABELS).why(&IdSet::all()));
    crate::os::escape(&Vec::from_iter(texts).join("\n")).into_owned()
}

impl StopReason {
    pub fn new(set: PtSet, kind: StopKind, text: String) -> Self {
        Self { set, kind, name: String::new(), text, hits: Vec::new() }
    }

    /// Gives none unless a deadlock is proven.
    pub fn of_deadlocks(explanations: &[Explanation]) -> Vec<Self> {
        let reasons = |it: &Explanation| {
            let (stuck, text) = (it.diagnosis.stuck(), explanation_text(std::slice::from_ref(it)));
            let mut suspects = it.diagnosis.places.iter().map(|(ranks, _)| ranks.intersection(&it.diagnosis.suspects));
            let rarest = suspects.find(|ranks| !ranks.is_empty()).unwrap_or_default();
            [(rarest, StopKind::DeadlockCause), (stuck, StopKind::Deadlock)].map(|(ranks, kind)| Self {
                name: "deadlock".to_owned(),
                ..Self::new(PtSet::whole(&it.processes(&ranks)), kind, text.clone())
            })
        };
        explanations.iter().filter(|it| !it.diagnosis.deadlocked.is_empty()).flat_map(reasons).collect()
    }

    pub fn is_exception(&self) -> bool {
        self.kind >= StopKind::Throw
    }

    /// VS Code hides the name of an only row, so then the description always names the set.
    pub fn event(&self, row: i64, is_only_row: bool) -> StoppedEventBody {
        let headline =
            self.text.lines().next().filter(|_| is_only_row || self.is_exception() || self.kind == StopKind::HeldUp);
        StoppedEventBody {
            reason: match self.kind {
                StopKind::Along | StopKind::Pause | StopKind::HeldUp => StoppedEventReason::Pause,
                StopKind::Step => StoppedEventReason::Step,
                StopKind::Entry => StoppedEventReason::Entry,
                StopKind::Breakpoint => StoppedEventReason::Breakpoint,
                StopKind::FunctionBreakpoint => StoppedEventReason::String("function breakpoint".to_owned()),
                StopKind::DataBreakpoint => StoppedEventReason::String("data breakpoint".to_owned()),
                StopKind::Throw | StopKind::Deadlock | StopKind::DeadlockCause | StopKind::Failure => {
                    StoppedEventReason::Exception
                }
            },
            description: headline.map(str::to_owned),
            text: Some(self.text.clone()).filter(|text| !text.is_empty()),
            hit_breakpoint_ids: Some(self.hits.iter().copied().map(shown_id).collect())
                .filter(|_| !self.hits.is_empty()),
            thread_id: Some(row),
            preserve_focus_hint: None,
            all_threads_stopped: None,
        }
    }
}

/// The weightiest reason that any of `set` has.
pub fn reason_for<'r>(reasons: &'r [StopReason], set: &PtSet) -> Option<&'r StopReason> {
    reasons.iter().rev().filter(|reason| reason.set.intersects(set)).max_by_key(|reason| reason.kind)
}

impl StopReasons {
    pub fn forget(&mut self, moved: &PtSet) {
        self.known.iter_mut().for_each(|reason| reason.set = reason.set.difference(moved));
        self.known.retain(|reason| !reason.set.is_empty());
    }

    /// A failure or a deadlock stops the whole job, so it is any row's.
    pub fn exception_for(&self, set: &PtSet) -> Option<&StopReason> {
        let of_job = || self.known.iter().rev().filter(|it| it.kind > StopKind::Throw).max_by_key(|it| it.kind);
        reason_for(&self.known, set).filter(|reason| reason.is_exception()).or_else(of_job)
    }
}
