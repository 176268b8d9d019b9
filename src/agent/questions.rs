//! Asks each thread of a set the same question, and merges the answers.

use std::collections::HashMap;
use std::hash::Hash;

use super::Agent;
use super::process_info::ProcessInfo;
use crate::actionpoints;
use crate::inspect::expr::Expr;
use crate::inspect::{Context, Identity, InspectError, Neighbours, StopPosition, ThreadView};
use crate::os::workers;
use crate::protocol::{Answer, Answers, Outcomes, Question, ReplyBudget, queries};
use crate::pt_set::{Classes, IdSet, ProcessId, PtSet, ThreadId};
use crate::target::{Target, Tid};

type Outcome = Result<Answer, InspectError>;

const STACKS_PER_WORKER: usize = 16;

/// Groups the threads of one process by their answers, so that it can be labelled as a whole if they agree.
fn alike<T: Eq>(outcomes: impl Iterator<Item = (u32, T)>) -> Vec<(T, IdSet)> {
    let mut groups: Vec<(T, IdSet)> = Vec::new();
    for (number, outcome) in outcomes {
        match groups.iter_mut().find(|(known, _)| *known == outcome) {
            Some((_, threads)) => threads.insert(number),
            None => groups.push((outcome, IdSet::one(number))),
        }
    }
    groups
}

impl Agent {
    /// The processes that run their program or are cores, in order, and whether each stands still.
    pub(super) fn present(&self, processes: &IdSet) -> Vec<(&ProcessInfo, &dyn Target, bool)> {
        let ranges = || processes.ranges().iter().map(|&(first, last)| ProcessId(first)..=ProcessId(last));
        let live = ranges()
            .flat_map(|range| self.live.range(range))
            .map(|(_, process)| process)
            .filter(|process| process.has_program());
        let live = live.map(|process| (&process.info, &process.tracee as &dyn Target, process.is_at_rest()));
        let mut all: Vec<_> = live
            .chain(
                ranges()
                    .flat_map(|range| self.cores.range(range))
                    .map(|(_, (info, core))| (info, core as &dyn Target, true)),
            )
            .collect();
        all.sort_by_key(|(info, ..)| info.id);
        all
    }

    /// Calls `ask` for the chosen threads of each process that is present. Those that are not have not started.
    fn ask_each<T: Eq + Hash>(
        &self,
        set: &PtSet,
        each_thread: bool,
        mut admit: impl FnMut(&Classes<T>, T) -> T,
        mut ask: impl FnMut(&ProcessInfo, &dyn Target, Tid, bool) -> T,
    ) -> (Classes<T>, PtSet) {
        let (mut answers, mut present) = (Classes::default(), IdSet::default());
        for (info, target, is_stopped) in self.present(&set.processes()) {
            let Some(asked) = set.threads_of(info.id.0) else { continue };
            let outcomes = info
                .chosen(asked, each_thread)
                .into_iter()
                .map(|(number, tid)| (number, ask(info, target, tid, is_stopped)));
            for (outcome, threads) in alike(outcomes) {
                let label = if !each_thread && asked.is_all() { IdSet::all() } else { info.label(threads) };
                answers.add(info.id.0, label, admit(&answers, outcome));
            }
            present.insert(info.id.0);
        }
        (answers, set.difference(&PtSet::whole(&present)))
    }

    /// Unwinding needs no ptrace, so every core can do it. The arguments of frames may need it.
    fn stacks(&self, set: &PtSet, each_thread: bool, question: &Question) -> HashMap<(ProcessId, Tid), Outcome> {
        let (mut threads, is_plain) =
            (Vec::new(), matches!(question, Question::Stack(queries::Stack { with_arguments: false, .. })));
        let present = if is_plain { self.present(&set.processes()) } else { Vec::new() };
        for (info, target, _) in present.into_iter().filter(|&(.., is_stopped)| is_stopped) {
            let chosen = set.threads_of(info.id.0).map(|asked| info.chosen(asked, each_thread));
            threads.extend(chosen.into_iter().flatten().map(|(_, tid)| (info, target, tid)));
        }
        let unwind = |&(info, target, tid): &(&ProcessInfo, &dyn Target, Tid)| {
            ((info.id, tid), question.put_to(&info.context(target, tid, None)))
        };
        workers::map(&threads, STACKS_PER_WORKER, unwind).into_iter().collect()
    }

    pub(super) fn inspect(&mut self, set: &PtSet, each_thread: bool, question: &Question) -> Answers {
        let (mut moves, mut stacks) = (Vec::new(), self.stacks(set, each_thread, question));
        let mut budget = ReplyBudget::default();
        let admit = |answers: &Answers, outcome| budget.admit(answers, outcome);
        let (mut answers, absent) =
            self.ask_each(set, each_thread, admit, |info, target, tid, is_stopped| match question {
                Question::Locate(query) => Ok(Answer::Locate(actionpoints::locate(&query.location, target.modules()))),
                _ if let Some(stack) = stacks.remove(&(info.id, tid)) => stack,
                _ if is_stopped => question.put_to(&info.context(target, tid, Some(self))).inspect(|answer| {
                    if let (Answer::MoveFrame(current), Question::MoveFrame(query)) = (answer, question)
                        && query.outward != 0
                    {
                        moves.push((info.id, tid, current.number));
                    }
                }),
                _ if question.needs_no_frame() => question.put_to(&frameless(target, info.identity(tid))),
                _ => Err(InspectError::Running),
            });
        for (processes, program) in &self.programs {
            let part = absent.within(processes);
            if !part.is_empty() {
                answers.add_set(
                    &part,
                    if question.needs_no_frame() {
                        question.put_to(&frameless(program, Identity::default()))
                    } else {
                        Err(InspectError::NotStarted)
                    },
                );
            }
        }
        for (id, tid, number) in moves {
            let info = self
                .live
                .get_mut(&id)
                .map(|process| &mut process.info)
                .or(self.cores.get_mut(&id).map(|core| &mut core.0));
            if let Some(thread) = info.and_then(|info| info.threads.get_mut(&tid)) {
                thread.frame = Some(number);
            }
        }
        answers
    }

    pub(super) fn assign(&mut self, set: &PtSet, each_thread: bool, text: &str, force: bool) -> Outcomes {
        let mut plans = Vec::new();
        let (mut answers, _) = self.ask_each(
            set,
            each_thread,
            |_, outcome| outcome,
            |info, target, tid, _| {
                let context = info.context(target, tid, Some(self));
                let (target, value) = Expr::parse_assignment(text, context.language)?;
                plans.push((info.id, context.assignment(&target, &value, force)?));
                Ok(())
            },
        );
        for (id, plan) in plans {
            let Some(process) = self.live.get_mut(&id) else { continue };
            plan.apply(&mut process.tracee).unwrap_or_else(|error| answers.add_process(id.0, Err(error)));
            process.refresh_watchpoints();
        }
        answers
    }
}

impl Neighbours for Agent {
    fn context(&self, id: ThreadId, frame: usize) -> Result<Context<'_>, InspectError> {
        let name = format!("{}.{}", id.process, id.thread);
        let absent = || {
            format!(
                "there is no thread {name}{}",
                if self.rules.policy.counts_centrally { " on the same node" } else { "" }
            )
        };
        let (info, target, is_stopped) = self.present(&IdSet::one(id.process)).pop().ok_or_else(absent)?;
        let (_, tid) = info.numbered(&IdSet::one(id.thread)).pop().ok_or_else(absent)?;
        if !is_stopped {
            return Err(format!("thread {name} is running; halt it first").into());
        }
        let view = info.view(target, tid);
        let frame = view.numbered_frame(frame).ok_or_else(|| format!("thread {name} has no frame {frame}"))?;
        Ok(Context::new(view, Some(frame), info.identity(tid), None))
    }
}

pub(super) fn frameless(target: &dyn Target, identity: Identity) -> Context<'_> {
    Context::new(ThreadView::new(target, Tid(0), StopPosition::default()), None, identity, None)
}
