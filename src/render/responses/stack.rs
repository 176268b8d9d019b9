//! The responses of `where`, `up` and `down`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::inspect::Level;
use crate::protocol::{CurrentFrame, Frames};
use crate::pt_set::PtSet;
use crate::render::data::{Frame, Set, ValueBudget, Variable};
use crate::render::labels::Labels;
use crate::render::response::Response;
use crate::render::stacks::{Branch, backtrace, branches, frame_name, stack_tree};
use crate::render::text::Text;

#[derive(Serialize, JsonSchema)]
pub struct Stacks {
    /// Each distinct stack once.
    classes: Vec<StackClass>,
    /// With `-tree`, the merged stacks. Each node is followed by those under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    tree: Option<Vec<TreeNode>>,
}

/// A call stack, and the threads that have it.
#[derive(Serialize, JsonSchema)]
struct StackClass {
    /// The threads.
    set: Set,
    /// The innermost first.
    frames: Vec<StackFrame>,
    /// Whether MAX_LEVELS left frames out.
    truncated: bool,
    /// Whether the stack could not be followed to its end.
    broken: bool,
    /// Whether it is an idle OpenMP worker, for whose stack one frame stands.
    idle: bool,
}

/// One frame of a call stack.
#[derive(Serialize, JsonSchema)]
struct StackFrame {
    /// Its number. A frame that only `-all` shows has none.
    level: Option<usize>,
    #[serde(flatten)]
    frame: Frame,
    /// With `-args`, those that it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<Vec<Variable>>,
}

/// A frame that some threads have in common, with all its callers.
#[derive(Serialize, JsonSchema)]
struct TreeNode {
    /// How many callers it has.
    depth: usize,
    /// The threads.
    set: Set,
    #[serde(flatten)]
    frame: Frame,
}

fn classes(answers: &[(PtSet, Frames)]) -> Vec<StackClass> {
    let levels = answers.iter().flat_map(|(_, answer)| &answer.backtrace.levels);
    let budget = ValueBudget::shared_by(levels.map(|level| level.arguments.len()).sum());
    let frame = |level: &Level| StackFrame {
        level: level.number,
        frame: (&level.frame).into(),
        arguments: (!level.arguments.is_empty()).then(|| budget.variables(&level.arguments)),
    };
    let class = |(set, Frames { backtrace, .. }): &(PtSet, Frames)| StackClass {
        set: set.into(),
        frames: backtrace.levels.iter().map(frame).collect(),
        truncated: backtrace.is_cut,
        broken: backtrace.is_broken,
        idle: backtrace.is_idle,
    };
    answers.iter().map(class).collect()
}

pub fn stacks(answers: Vec<(PtSet, Frames)>, with_executable: bool, labels: Labels) -> Response<Stacks> {
    let text = labels.each(&answers, |answer| backtrace(&answer.backtrace, answer.language, with_executable));
    Response::new(text, move || Stacks { classes: classes(&answers), tree: None })
}

pub fn tree(answers: Vec<(PtSet, Frames)>, with_executable: bool, labels: Labels) -> Response<Stacks> {
    let stacks: Vec<_> = answers.iter().map(|(set, answer)| (set.clone(), answer.backtrace.clone())).collect();
    Response::new(stack_tree(&stacks, labels, with_executable), move || {
        let node = |Branch { depth, members, frame }| TreeNode { depth, set: (&members).into(), frame: frame.into() };
        Stacks { classes: classes(&answers), tree: Some(branches(&stacks).into_iter().map(node).collect()) }
    })
}

#[derive(Serialize, JsonSchema)]
pub struct CurrentFrames {
    /// Each distinct frame once.
    classes: Vec<FrameClass>,
}

/// A frame, and the threads whose current frame it is.
#[derive(Serialize, JsonSchema)]
struct FrameClass {
    /// The threads.
    set: Set,
    /// The frame's number.
    level: usize,
    /// With `-details`: its `pc`, `frame address`, `return address` and `language`, for people.
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<std::collections::BTreeMap<String, String>>,
    #[serde(flatten)]
    frame: Frame,
}

/// `source` goes under the frames.
pub fn current_frames(
    answers: Vec<(PtSet, CurrentFrame)>,
    source: Option<String>,
    with_executable: bool,
    labels: Labels,
) -> Response<CurrentFrames> {
    let frames = labels.each(&answers, |it| {
        let first = format!("{}  {}", it.number, frame_name(&it.frame, with_executable));
        it.details.iter().fold(first, |text, (name, value)| format!("{text}\n   {name}: {value}"))
    });
    let class = |(set, it): &(PtSet, CurrentFrame)| FrameClass {
        set: set.into(),
        level: it.number,
        details: (!it.details.is_empty()).then(|| it.details.iter().cloned().collect()),
        frame: (&it.frame).into(),
    };
    Response::new(Text::lines([frames, source.unwrap_or_default().into()]), move || CurrentFrames {
        classes: answers.iter().map(class).collect(),
    })
}
