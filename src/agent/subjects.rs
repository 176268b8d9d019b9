//! The processes that one request reads, and the asking of each of their threads.

use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use super::meter::{Meter, Metered};
use super::process_info::ProcessInfo;
use crate::inspect::expr::Whose;
use crate::inspect::{CallLog, Context, InspectError, Neighbours, OpenRegions, RemoteValue, RemoteValues};
use crate::pt_set::{Classes, IdSet, PtSet};
use crate::target::{Target, Tid};

/// A process that runs its program or is a core, and whether it stands still.
pub(super) type Present<'a> = (&'a ProcessInfo, &'a dyn Target, bool);

/// The same, for a worker thread.
pub(super) struct OwnedProcess {
    pub info: ProcessInfo,
    pub target: Arc<dyn Target + Send>,
    pub is_stopped: bool,
}

impl OwnedProcess {
    pub fn borrowed(&self) -> Present<'_> {
        (&self.info, &*self.target, self.is_stopped)
    }
}

pub(super) struct Subject<'a> {
    pub info: &'a ProcessInfo,
    pub target: Metered<'a>,
    pub is_stopped: bool,
    regions: OpenRegions,
}

impl Subject<'_> {
    pub fn context<'a>(&'a self, tid: Tid, neighbours: Option<&'a dyn Neighbours>) -> Context<'a> {
        self.info.context_in(self.info.joined_view(&self.target, tid, &self.regions), neighbours)
    }

    /// What `work` gives in this thread, or `NeedsCall` if it would have a function called first.
    pub fn offering_calls<T>(
        &self,
        tid: Tid,
        neighbours: &dyn Neighbours,
        work: impl FnOnce(&Context<'_>) -> Result<T, InspectError>,
    ) -> Result<T, InspectError> {
        let registers = self.target.registers(tid).ok().filter(|_| self.info.is_alive);
        let log = Rc::new(registers.map(|registers| CallLog::allowing_calls(registers.sp())).unwrap_or_default());
        let outcome = work(&self.context(tid, Some(neighbours)).with_calls(&log));
        if log.take_request().is_some() { Err(InspectError::NeedsCall) } else { outcome }
    }

    /// Whether the thread stands still for more than a pause of its process.
    pub fn has_stopped(&self, tid: Tid) -> bool {
        self.is_stopped && (self.info.still.is_empty() || self.info.still.contains(&tid))
    }

    /// The idle OpenMP workers and other bystanders among `threads`, unless they all are.
    pub fn idle_among(&self, threads: &[(u32, Tid)]) -> IdSet {
        let is_idle = |(_, tid): &&(u32, Tid)| threads.len() > 1 && self.info.view(&self.target, *tid).is_bystander();
        let idle: IdSet = threads.iter().filter(is_idle).map(|(number, _)| *number).collect();
        if idle.len() < threads.len() as u64 { idle } else { IdSet::default() }
    }
}

pub(super) struct Subjects<'a> {
    pub asked: Vec<Subject<'a>>,
    /// Those that the expression names, as in `[p.t#frame]name`.
    named: Vec<Subject<'a>>,
    pub meter: &'a Meter,
    /// What has come from other nodes. `None` if the job has none.
    fetched: Option<&'a RemoteValues>,
}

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

impl<'a> Subjects<'a> {
    pub fn new(
        asked: Vec<Present<'a>>,
        named: Vec<Present<'a>>,
        meter: &'a Meter,
        fetched: Option<&'a RemoteValues>,
    ) -> Self {
        let subject = |(info, target, is_stopped)| Subject {
            info,
            target: Metered::new(target, meter),
            is_stopped,
            regions: OpenRegions::default(),
        };
        let [asked, named] = [asked, named].map(|list| list.into_iter().map(subject).collect());
        Self { asked, named, meter, fetched }
    }

    /// Whether a read of `subject`, or of a process that the expression names, was cancelled.
    pub fn was_cut(&self, subject: &Subject<'_>) -> bool {
        subject.target.was_cut() || self.named.iter().any(|named| named.target.was_cut())
    }

    /// Adds what `ask` gives for the chosen threads to `answers`. Returns the processes whose reads were cancelled,
    /// which get no answer. `ask` gives `None` for a thread that it has not had time for. Idle OpenMP workers that
    /// cannot answer are passed over.
    pub fn ask_each<T: Eq + Hash>(
        &self,
        (set, each_thread): (&PtSet, bool),
        answers: &mut Classes<Result<T, InspectError>>,
        mut admit: impl FnMut(&Classes<Result<T, InspectError>>, Result<T, InspectError>) -> Result<T, InspectError>,
        mut ask: impl FnMut(&Subject<'a>, Tid) -> Option<Result<T, InspectError>>,
    ) -> IdSet {
        let mut unanswered = IdSet::default();
        for subject @ Subject { info, .. } in &self.asked {
            let Some(wanted) = set.threads_of(info.id.0) else { continue };
            let threads = info.chosen(wanted, each_thread);
            let mut is_complete = true;
            let groups = alike(threads.iter().map_while(|&(number, tid)| {
                let outcome = ask(subject, tid);
                is_complete = outcome.is_some();
                Some((number, outcome?))
            }));
            let has_failures = groups.iter().any(|(outcome, _)| outcome.is_err());
            let idle = if has_failures { subject.idle_among(&threads) } else { IdSet::default() };
            self.meter.finish_process();
            if !is_complete || self.was_cut(subject) && subject.is_stopped {
                unanswered.insert(info.id.0);
                continue;
            }
            for (outcome, threads) in groups {
                let threads = if outcome.is_err() { threads.difference(&idle) } else { threads };
                if threads.is_empty() {
                    continue;
                }
                let label = if !each_thread && wanted.is_all() { IdSet::all() } else { info.label(threads) };
                answers.add(info.id.0, label, admit(answers, outcome));
            }
        }
        unanswered
    }
}

impl Neighbours for Subjects<'_> {
    fn context(&self, Whose { process, thread, frame }: Whose) -> Result<Context<'_>, InspectError> {
        let name = thread.map_or(format!("process {process}"), |thread| format!("thread {process}.{thread}"));
        let absent = || format!("there is no {name}");
        let subject @ Subject { info, target, regions, .. } =
            self.named.iter().find(|named| named.info.id.0 == process).ok_or_else(absent)?;
        let (_, tid) = info.representative(&thread.map_or(IdSet::all(), IdSet::one)).ok_or_else(absent)?;
        if !subject.has_stopped(tid) {
            return Err(format!("{name} is running; halt it first").into());
        }
        let view = info.joined_view(target, tid, regions);
        let Some(number) = frame else { return Ok(info.context_in(view, None)) };
        let frame = view.numbered_frame(number).ok_or_else(|| format!("{name} has no frame {number}"))?;
        Ok(Context::new(view, Some(frame), info.identity(tid), None))
    }

    fn is_on_another_node(&self, process: u32) -> bool {
        self.fetched.is_some() && self.named.iter().all(|named| named.info.id.0 != process)
    }

    fn fetched(&self, text: &str) -> Option<&Result<RemoteValue, InspectError>> {
        self.fetched?.get(text)
    }
}
