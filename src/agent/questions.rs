//! Asks each thread of a set the same question, and merges the answers.
//!
//! A question is first tried on the thread that owns ptrace, which is the fastest way to answer a short one. The
//! processes that are left when its time is up are frozen, and a worker answers for those.

use std::collections::HashMap;
use std::sync::Arc;

use super::Agent;
use super::long_reads::Finished;
use super::meter::Meter;
use super::subjects::{OwnedProcess, Present, Subject, Subjects};
use crate::inspect::{Context, Identity, InspectError};
use crate::os::workers;
use crate::protocol::{AgentReply, Answer, Answers, Question, ReplyBudget, asks, queries};
use crate::pt_set::{IdSet, ProcessId, PtSet};
use crate::target::{Target, Tid};

type Outcome = Result<Answer, InspectError>;

const STACKS_PER_WORKER: usize = 16;

/// A request, and its answers so far.
struct Inquiry {
    ask: asks::Inspect,
    answers: Answers,
    budget: ReplyBudget,
    /// The frames that `MoveFrame` has found.
    moves: Vec<(ProcessId, Tid, usize)>,
}

impl Inquiry {
    /// Unwinding needs no ptrace, so every core can do it. The arguments of frames may need it.
    fn stacks(&self, subjects: &Subjects<'_>) -> HashMap<(ProcessId, Tid), Outcome> {
        let asks::Inspect { set, each_thread, samples, question, .. } = &self.ask;
        if !matches!(question, Question::Stack(queries::Stack { with_arguments: false, .. })) {
            return HashMap::new();
        }
        let mut threads = Vec::new();
        for subject in subjects.asked.iter().filter(|subject| subject.is_stopped) {
            let chosen = set.threads_of(subject.info.id.0).map(|asked| subject.info.chosen(asked, *each_thread));
            let chosen = chosen.into_iter().flatten().filter(|(_, tid)| *samples || subject.has_stopped(*tid));
            threads.extend(chosen.map(|(_, tid)| (subject, tid)));
        }
        let unwind = |&(subject, tid): &(&Subject<'_>, Tid)| {
            (!subjects.meter.is_cancelled())
                .then(|| ((subject.info.id, tid), question.put_to(&subject.context(tid, None))))
        };
        workers::map(&threads, STACKS_PER_WORKER, unwind).into_iter().flatten().collect()
    }

    /// Returns the processes whose reads were cancelled.
    fn put_to(&mut self, subjects: &Subjects<'_>) -> IdSet {
        let mut stacks = self.stacks(subjects);
        let asks::Inspect { set, each_thread, samples, question, .. } = &self.ask;
        let admit = |answers: &Answers, outcome| self.budget.admit(answers, outcome);
        subjects.ask_each((set, *each_thread), &mut self.answers, admit, |subject, tid| {
            let Subject { info, target, .. } = subject;
            let is_stopped = if *samples { subject.is_stopped } else { subject.has_stopped(tid) };
            Some(match question {
                _ if let Some(stack) = stacks.remove(&(info.id, tid)) => stack,
                _ if !is_stopped && !question.needs_no_frame() => Err(InspectError::Running),
                _ if !is_stopped || matches!(question, Question::Locate(_)) => {
                    question.put_to(&Context::frameless(target, info.identity(tid)))
                }
                _ if subjects.meter.is_cancelled() => return None,
                _ if question.may_call() => subject.offering_calls(tid, subjects, |context| question.put_to(context)),
                _ => question.put_to(&subject.context(tid, Some(subjects))).inspect(|answer| {
                    if let (Answer::MoveFrame(current), Question::MoveFrame(query)) = (answer, question)
                        && (query.outward != 0 || query.from_top)
                    {
                        self.moves.push((info.id, tid, current.number));
                    }
                }),
            })
        })
    }
}

impl Agent {
    /// The processes that run their program or are cores, in order.
    pub(super) fn present(&self, processes: &IdSet) -> Vec<Present<'_>> {
        let ranges = || processes.ranges().iter().map(|&(first, last)| ProcessId(first)..=ProcessId(last));
        let live = ranges().flat_map(|range| self.live.range(range)).filter(|(_, process)| process.has_program());
        let live = live.map(|(_, process)| (&process.info, &process.tracee as &dyn Target, process.is_at_rest()));
        let cores = ranges().flat_map(|range| self.cores.range(range));
        let mut all: Vec<_> = live.chain(cores.map(|(_, (info, core))| (info, &**core as &dyn Target, true))).collect();
        all.sort_by_key(|(info, ..)| info.id);
        all
    }

    pub(super) fn for_worker(&self, processes: &IdSet) -> Vec<OwnedProcess> {
        let own = |(info, _, is_stopped): Present<'_>| {
            let target: Arc<dyn Target + Send> = match self.live.get(&info.id) {
                Some(process) => Arc::new(process.tracee.freeze()),
                None => self.cores.get(&info.id)?.1.clone(),
            };
            Some(OwnedProcess { info: info.clone(), target, is_stopped })
        };
        self.present(processes).into_iter().filter_map(own).collect()
    }

    /// `None` if a worker has taken the request over.
    pub(super) fn inspect(&mut self, request: u64, mut ask: asks::Inspect) -> Option<AgentReply> {
        let fetched = self.rules.policy.counts_centrally.then(|| std::mem::take(&mut ask.fetched));
        let (present, named) = (self.present(&ask.set.processes()), ask.question.processes_named());
        let absent = ask.set.difference(&PtSet::whole(&present.iter().map(|(info, ..)| info.id.0).collect()));
        let meter =
            if ask.question.may_be_long() { Meter::brief(present.len()) } else { Meter::unlimited(present.len()) };
        let mut inquiry =
            Inquiry { ask, answers: Answers::default(), budget: ReplyBudget::default(), moves: Vec::new() };
        let left = inquiry.put_to(&Subjects::new(present, self.present(&named), &meter, fetched.as_ref()));
        self.answer_for_unstarted(&absent, &inquiry.ask.question, &mut inquiry.answers);
        self.choose_frames(&inquiry.moves);
        if left.is_empty() {
            return Some(AgentReply::Inspect(inquiry.answers));
        }
        let (asked, named) = (self.for_worker(&left), self.for_worker(&named));
        self.long_reads.start(request, asked.len(), move |meter| {
            let [asked, named] = [&asked, &named].map(|list| list.iter().map(OwnedProcess::borrowed).collect());
            let cancelled = inquiry.put_to(&Subjects::new(asked, named, meter, fetched.as_ref()));
            if !cancelled.is_empty() {
                tracing::debug!(request, processes = %cancelled, "a long read was cancelled");
                inquiry.answers.add_set(&inquiry.ask.set.within(&cancelled), Err(InspectError::Cancelled));
            }
            Finished::Reply(AgentReply::Inspect(inquiry.answers))
        })
    }

    fn answer_for_unstarted(&self, absent: &PtSet, question: &Question, answers: &mut Answers) {
        for (processes, program, python) in &self.programs {
            let part = absent.within(processes);
            if !part.is_empty() {
                let outcome = match question.needs_no_frame() {
                    true => question.put_to(&Context::frameless(
                        program,
                        Identity { python_main: python.clone().map(Arc::new), ..Identity::default() },
                    )),
                    false => Err(InspectError::NotStarted),
                };
                answers.add_set(&part, outcome);
            }
        }
    }

    fn choose_frames(&mut self, moves: &[(ProcessId, Tid, usize)]) {
        for (id, tid, number) in moves {
            let live = self.live.get_mut(id).map(|process| &mut process.info);
            let info = live.or(self.cores.get_mut(id).map(|core| &mut core.0));
            if let Some(thread) = info.and_then(|info| info.threads.get_mut(tid)) {
                thread.frame = Some(*number);
            }
        }
    }
}
