//! Asks each thread of a set the same question, and merges the answers.

use std::collections::HashMap;

use super::Agent;
use super::process_info::ProcessInfo;
use super::watchpoints;
use crate::actionpoints;
use crate::inspect::expr::Expr;
use crate::inspect::{Context, Frame, Identity, InspectError, Neighbours, StopPosition, ThreadView};
use crate::os::workers;
use crate::protocol::{Answer, Answers, Question, ReplyBudget};
use crate::pt_set::{IdSet, PtSet, ThreadId};
use crate::target::{Target, Tid};

type Outcome = Result<Answer, InspectError>;

const STACKS_PER_WORKER: usize = 16;

/// Collects one process's answers, so that it is labelled as a whole if its threads agree.
#[derive(Default)]
struct Merger {
    answers: Answers,
    budget: ReplyBudget,
}

impl Merger {
    fn add(
        &mut self,
        info: &ProcessInfo,
        asked: &IdSet,
        each_thread: bool,
        outcomes: impl Iterator<Item = (u32, Outcome)>,
    ) {
        let mut own: Vec<(Outcome, IdSet)> = Vec::new();
        for (number, outcome) in outcomes {
            match own.iter_mut().find(|(known, _)| *known == outcome) {
                Some((_, threads)) => threads.insert(number),
                None => own.push((outcome, IdSet::one(number))),
            }
        }
        for (outcome, threads) in own {
            let outcome = self.budget.admit(&self.answers, outcome);
            self.answers.add(
                info.id,
                if !each_thread && asked.is_all() { IdSet::all() } else { info.label(threads) },
                outcome,
            );
        }
    }
}

impl Agent {
    /// The processes that run their program or are cores, in order, and whether each stands still.
    pub(super) fn present(&self, processes: &IdSet) -> Vec<(&ProcessInfo, &dyn Target, bool)> {
        let ranges = || processes.ranges().iter().map(|&(first, last)| first..=last);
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
    fn ask_each(
        &self,
        set: &PtSet,
        each_thread: bool,
        mut ask: impl FnMut(&ProcessInfo, &dyn Target, Tid, bool) -> Outcome,
    ) -> (Answers, PtSet) {
        let (mut merger, mut present) = (Merger::default(), IdSet::default());
        for (info, target, is_stopped) in self.present(&set.processes()) {
            let Some(asked) = set.threads_of(info.id) else { continue };
            let outcomes = info
                .chosen(asked, each_thread)
                .into_iter()
                .map(|(number, tid)| (number, ask(info, target, tid, is_stopped)));
            merger.add(info, asked, each_thread, outcomes);
            present.insert(info.id);
        }
        (merger.answers, set.difference(&PtSet::whole(&present)))
    }

    /// Unwinding needs no ptrace, so every core can do it. The arguments of frames may need it.
    fn stacks(&self, set: &PtSet, each_thread: bool, question: &Question) -> HashMap<(u32, Tid), Outcome> {
        let (mut threads, is_plain) =
            (Vec::new(), matches!(question, Question::Backtrace { with_arguments: false, .. }));
        let present = if is_plain { self.present(&set.processes()) } else { Vec::new() };
        for (info, target, _) in present.into_iter().filter(|&(.., is_stopped)| is_stopped) {
            let chosen = set.threads_of(info.id).map(|asked| info.chosen(asked, each_thread));
            threads.extend(chosen.into_iter().flatten().map(|(_, tid)| (info, target, tid)));
        }
        let unwind = |&(info, target, tid): &(&ProcessInfo, &dyn Target, Tid)| {
            ((info.id, tid), answer(&info.context(target, tid, None), question))
        };
        workers::map(&threads, STACKS_PER_WORKER, unwind).into_iter().collect()
    }

    pub(super) fn inspect(&mut self, set: &PtSet, each_thread: bool, question: &Question) -> Answers {
        let (mut moves, mut stacks) = (Vec::new(), self.stacks(set, each_thread, question));
        let (mut answers, absent) = self.ask_each(set, each_thread, |info, target, tid, is_stopped| match question {
            Question::Locate(location) => Ok(Answer::Located(actionpoints::locate(location, target.modules()))),
            _ if let Some(stack) = stacks.remove(&(info.id, tid)) => stack,
            _ if is_stopped => answer(&info.context(target, tid, Some(self)), question).inspect(|answer| {
                if let (Answer::Frame { number, .. }, Question::Frame(..=-1 | 1..)) = (answer, question) {
                    moves.push((info.id, tid, *number));
                }
            }),
            _ if question.needs_no_frame() => answer(&frameless(target, info.identity(tid)), question),
            _ => Err(InspectError::Running),
        });
        for (processes, program) in &self.programs {
            let part = absent.within(processes);
            if !part.is_empty() {
                answers.add_set(
                    &part,
                    if question.needs_no_frame() {
                        answer(&frameless(program, Identity::default()), question)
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

    pub(super) fn assign(&mut self, set: &PtSet, each_thread: bool, text: &str, force: bool) -> Answers {
        let mut plans = Vec::new();
        let (mut answers, _) = self.ask_each(set, each_thread, |info, target, tid, _| {
            let context = info.context(target, tid, Some(self));
            let (target, value) = Expr::parse_assignment(text, context.language)?;
            plans.push((info.id, context.assignment(&target, &value, force)?));
            Ok(Answer::Done)
        });
        for (id, plan) in plans {
            let Some(process) = self.live.get_mut(&id) else { continue };
            plan.apply(&mut process.tracee).unwrap_or_else(|error| answers.add_process(id, Err(error)));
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
    Context::new(ThreadView::new(target, 0, StopPosition::default()), None, identity, None)
}

/// The frame that lies so many beyond the current one, or else the last in that direction.
fn frame_beyond(context: &Context<'_>, outward: i64) -> Outcome {
    let current = context.frame.as_ref().map_or(0, |frame| context.thread.number_of(frame));
    let wanted = (current as i64).saturating_add(outward);
    let (listing, ..) = context.thread.listing(wanted.max(0) as usize + 1);
    let last = listing.iter().rev().find_map(|listed| Some((listed.number?, listed)));
    let (number, listed) = last.ok_or_else(|| "this thread has no frames".to_owned())?;
    Ok(Answer::Frame { number, frame: listed.info(), was_clamped: number as i64 != wanted })
}

fn answer(context: &Context<'_>, question: &Question) -> Outcome {
    let language = context.language;
    Ok(match question {
        Question::Print { expression, as_text } => {
            Answer::Value(context.print(expression.read(language)?, *as_text)?, language)
        }
        Question::Test(expression) => Answer::Truth(context.is_true(expression.read(language)?)?),
        Question::Statistics(expression) => Answer::Statistics(context.statistics(expression.read(language)?)?.into()),
        Question::Plot(expression) => Answer::Plot(context.plot(expression.read(language)?)?),
        Question::Locals if context.frame.as_ref().is_none_or(|frame| frame.source.is_none()) => {
            return Err(InspectError::OutOfScope("this frame has no debug information".to_owned()));
        }
        Question::Locals => Answer::Locals(context.locals(false), language),
        &Question::Backtrace { limit, unfolded, with_arguments } => {
            let arguments =
                |frame: &Frame| if with_arguments { context.in_frame_of(frame).locals(true) } else { Vec::new() };
            Answer::Backtrace(
                context.thread.backtrace(limit, unfolded, arguments),
                if with_arguments { language } else { Default::default() },
            )
        }
        Question::What { expression, everywhere: true } => {
            Answer::Declarations(context.what_anywhere(&expression.text)?)
        }
        Question::What { expression, .. } => {
            Answer::Declarations(context.what(expression.read(language)?, &expression.text)?)
        }
        &Question::Frame(outward) => frame_beyond(context, outward)?,
        Question::Locate(location) => Answer::Located(actionpoints::locate(location, context.thread.target.modules())),
        Question::Arming { expression, length } => {
            Answer::Arming(watchpoints::arming(context, expression.read(language)?, *length)?)
        }
        Question::Complete { prefix, locations: true, .. } => {
            Answer::Names(Vec::from_iter(context.complete_location(prefix)))
        }
        Question::Complete { owner, prefix, .. } => {
            Answer::Names(Vec::from_iter(context.complete_name(owner.as_deref(), prefix)))
        }
    })
}
