//! The responses of `why`, `queues` and `snapshot`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::inspect::FrameInfo;
use crate::protocol::Failure;
use crate::pt_set::{IdSet, PtSet};
use crate::render::data::{Diagnosis, Frame, Message, Operation, Set};
use crate::render::diagnosis::DiagnosisText;
use crate::render::events::failure;
use crate::render::labels::Labels;
use crate::render::report::failure_line;
use crate::render::response::Response;
use crate::render::text::Text;
use crate::session::Explanation;

#[derive(Serialize, JsonSchema)]
pub struct Why {
    /// The threads that have crashed or aborted.
    crashes: Vec<Crash>,
    /// One for each MPI job that has a target process.
    jobs: Vec<Diagnosis>,
}

/// Threads that failed in one way.
#[derive(Serialize, JsonSchema)]
struct Crash {
    /// The threads.
    set: Set,
    /// How they failed, for people.
    message: String,
    #[serde(flatten)]
    frame: Frame,
}

pub fn why(
    crashes: Vec<(PtSet, Failure, FrameInfo)>,
    explanations: Vec<Explanation>,
    among: IdSet,
    labels: Labels,
) -> Response<Why> {
    let lines = crashes.iter().map(|(set, what, frame)| failure_line(set, what, frame, labels));
    let text = Text::lines(lines.chain(explanations.iter().map(|it| DiagnosisText::new(it, labels).why(&among))));
    let crash = |(set, what, frame): &(PtSet, Failure, FrameInfo)| Crash {
        set: set.into(),
        message: failure(what),
        frame: frame.into(),
    };
    Response::new(text, move || Why {
        crashes: crashes.iter().map(crash).collect(),
        jobs: explanations.iter().map(|it| Diagnosis::new(DiagnosisText::new(it, labels), &among)).collect(),
    })
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Queues {
    /// Each distinct queue once.
    classes: Vec<QueueClass>,
    /// Messages to the target processes that no receive has been posted for.
    unmatched: Vec<Message>,
    /// What hpd could not find out, as sentences.
    notes: Vec<String>,
}

/// The pending operations of each of some processes.
#[derive(Serialize, JsonSchema)]
struct QueueClass {
    /// The processes.
    set: Set,
    /// In the order of posting.
    operations: Vec<Operation>,
}

impl Queues {
    fn add(mut self, view: DiagnosisText<'_>, among: &IdSet) -> Self {
        let (diagnosis, among) = (&view.explanation.diagnosis, view.explanation.ranks(among));
        for (ranks, queue) in diagnosis.queues.iter().filter(|(ranks, _)| ranks.intersects(&among)) {
            let operations = queue.iter().map(|operation| Operation::new(view, operation)).collect();
            self.classes.push(QueueClass { set: (&view.processes(&ranks.intersection(&among))).into(), operations });
        }
        self.unmatched.extend(diagnosis.strays.iter().filter(|stray| among.contains(stray.to)).map(Message::from));
        self.notes.extend(view.gaps());
        self
    }
}

pub fn queues(explanations: Vec<Explanation>, among: IdSet, labels: Labels) -> Response<Queues> {
    let text = Text::lines(explanations.iter().map(|it| DiagnosisText::new(it, labels).queues(&among)));
    Response::new(text, move || {
        explanations.iter().fold(Queues::default(), |all, it| all.add(DiagnosisText::new(it, labels), &among))
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Saved {
    /// The processes that were saved.
    set: Set,
    /// Where they are.
    directory: String,
}

pub fn saved(processes: IdSet, directory: PathBuf, labels: Labels) -> Response<Saved> {
    let text = format!("saved {} in {}", labels.label(&PtSet::whole(&processes)), directory.display());
    Response::new(text, move || Saved { set: (&processes).into(), directory: directory.display().to_string() })
}
