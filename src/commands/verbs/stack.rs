//! `where`, `up` and `down`.

use super::ListPosition;
use crate::commands::answers::Replies;
use crate::commands::failure::Outcome;
use crate::commands::grammar::Invocation;
use crate::commands::shell::Shell;
use crate::protocol::{Answer, CurrentFrame, Frames, Question, queries};
use crate::pt_set::PtSet;
use crate::render;

/// More than anyone reads, even with -all.
const MAX_FRAMES: usize = 10_000;
const MAX_TREE_FRAMES: usize = 1000;

fn has_several_executables(shell: &Shell) -> bool {
    shell.session.processes.executables(&shell.session.processes.all).len() > 1
}

pub fn show(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    invocation.at_most_one(&["args", "tree"])?;
    let (unfolded, is_tree, count) =
        (invocation.has("all"), invocation.has("tree"), invocation.count_object::<usize>()?);
    let default = if is_tree {
        MAX_TREE_FRAMES
    } else if unfolded {
        MAX_FRAMES
    } else {
        shell.screen().settings.count("MAX_LEVELS")
    };
    let question = Question::Stack(queries::Stack {
        limit: count.unwrap_or(default).min(MAX_FRAMES),
        unfolded,
        with_arguments: invocation.has("args"),
    });
    let (target, each_thread, with_executable) =
        (shell.target(invocation)?, shell.each_thread(), has_several_executables(shell));
    let sampled = if is_tree { target.processes() } else { Default::default() };
    let answers = shell.session.paused(&sampled, |session| session.inspect(&target, each_thread, question))?;
    let mut replies = Replies::new(answers, |answer| {
        if let Answer::Stack(Frames { backtrace, language }) = answer { Some((backtrace, language)) } else { None }
    });
    // Whoever asks for so many frames knows that there may be more.
    replies.answers.iter_mut().for_each(|(_, (backtrace, _))| backtrace.is_cut &= count.is_none());
    if is_tree {
        let stacks: Vec<(PtSet, _)> =
            replies.answers.into_iter().map(|(set, (backtrace, _))| (set, backtrace)).collect();
        shell.say(&render::stack_tree(&stacks, shell.labels(), with_executable));
    } else {
        shell.say_classes(
            replies.texts(|(backtrace, language)| render::backtrace(backtrace, *language, with_executable)),
        );
    }
    shell.tell_failures(replies.failures, invocation, "", false)
}

fn go_outward(shell: &mut Shell, invocation: &Invocation<'_>, direction: i64) -> Outcome {
    let (count, target) = (invocation.count_object::<u32>()?.unwrap_or(1), shell.target(invocation)?);
    let pick = |answer| {
        if let Answer::MoveFrame(CurrentFrame { number, frame, was_clamped }) = answer {
            Some((number, frame, was_clamped))
        } else {
            None
        }
    };
    let replies = shell.query(
        &target,
        Question::MoveFrame(queries::MoveFrame { outward: direction * i64::from(count) }),
        pick,
    )?;
    let clamped =
        PtSet::union_of(&replies.answers.iter().filter(|(_, answer)| answer.2).map(|(set, _)| set).collect::<Vec<_>>());
    if !clamped.is_empty() {
        shell.warn(&format!(
            "{} cannot go that far, and is at its {} frame",
            shell.labels().label(&clamped),
            if direction > 0 { "outermost" } else { "innermost" }
        ));
    }
    let with_executable = has_several_executables(shell);
    shell.say_classes(
        replies.texts(|(number, frame, _)| format!("{number}  {}", render::frame_name(frame, with_executable))),
    );
    if let Some(line) = replies.answers.iter().find_map(|(_, (_, frame, _))| frame.line.clone()) {
        let text =
            if shell.is_interactive && replies.answers.len() == 1 { shell.screen().source_text(&line) } else { None };
        shell.say(&text.unwrap_or_default());
        shell.listing = ListPosition::Around(line);
    }
    shell.tell_failures(replies.failures, invocation, "", false)
}

pub fn up(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    go_outward(shell, invocation, 1)
}

pub fn down(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome {
    go_outward(shell, invocation, -1)
}
