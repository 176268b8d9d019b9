//! `where`, `up`, `down` and `frame`.

use crate::commands::failure::Outcome;
use crate::commands::grammar::Invocation;
use crate::commands::list_position::ListPosition;
use crate::commands::shell::Shell;
use crate::protocol::{CurrentFrame, queries};
use crate::pt_set::PtSet;
use crate::render::Response;
use crate::render::responses::stack::{self as respond, CurrentFrames, Stacks};
use crate::service::Inspect;

/// More than anyone reads, even with -all.
const MAX_FRAMES: usize = 10_000;
const MAX_TREE_FRAMES: usize = 1000;

fn has_several_executables(shell: &Shell) -> bool {
    shell.overview().executables(&shell.overview().all).len() > 1
}

pub fn show(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Stacks>> {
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
    let query = queries::Stack {
        limit: count.unwrap_or(default).min(MAX_FRAMES),
        unfolded,
        with_arguments: invocation.has("args"),
    };
    let (target, each_thread, with_executable) =
        (shell.target(invocation)?, shell.each_thread(), has_several_executables(shell));
    let mut replies = shell.call(Inspect { set: target, each_thread, pauses: is_tree, query })?;
    // Whoever asks for so many frames knows that there may be more.
    replies.answers.iter_mut().for_each(|(_, frames)| frames.backtrace.is_cut &= count.is_none());
    let failures = shell.failures(&mut replies, invocation, "", false);
    let respond = if is_tree { respond::tree } else { respond::stacks };
    Ok(respond(replies.answers, with_executable, shell.labels()).with(failures))
}

fn go_outward(shell: &mut Shell, invocation: &Invocation<'_>, direction: i64) -> Outcome<Response<CurrentFrames>> {
    let (count, target) = (invocation.count_object::<u32>()?.unwrap_or(1), shell.target(invocation)?);
    let query = queries::MoveFrame { outward: direction * i64::from(count), from_top: false, with_details: false };
    move_frame(shell, invocation, &target, query)
}

pub fn frame(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<CurrentFrames>> {
    let number = Some(invocation.object).filter(|text| !text.is_empty()).map(|text| {
        text.parse::<u32>().map_err(|_| invocation.error_at(text, "expected a frame's number, as where shows it"))
    });
    let (number, target) = (number.transpose()?, shell.target(invocation)?);
    let (outward, with_details) = (number.unwrap_or(0).into(), invocation.has("details"));
    move_frame(shell, invocation, &target, queries::MoveFrame { outward, from_top: number.is_some(), with_details })
}

fn move_frame(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    target: &PtSet,
    query: queries::MoveFrame,
) -> Outcome<Response<CurrentFrames>> {
    let (direction, mut replies) = (query.outward, shell.query(target, query)?);
    let clamped = PtSet::union_of(
        &replies.answers.iter().filter(|(_, answer)| answer.was_clamped).map(|(set, _)| set).collect::<Vec<_>>(),
    );
    if !clamped.is_empty() {
        shell.warn(&format!(
            "{} cannot go that far, and is at its {} frame",
            shell.labels().label(&clamped),
            if direction > 0 { "outermost" } else { "innermost" }
        ));
    }
    let failures = shell.failures(&mut replies, invocation, "", false);
    Ok(show_frames(shell, replies.answers).with(failures))
}

/// Also moves the list position there.
pub(super) fn show_frames(shell: &mut Shell, answers: Vec<(PtSet, CurrentFrame)>) -> Response<CurrentFrames> {
    let mut source = None;
    if let Some(line) = answers.iter().find_map(|(_, current)| current.frame.line.clone()) {
        if shell.is_interactive && answers.len() == 1 {
            source = shell.screen().source_text(&line);
        }
        shell.screen().has_new_stop = false;
        shell.listing = ListPosition::Around(line);
    }
    respond::current_frames(answers, source, has_several_executables(shell), shell.labels())
}

pub fn up(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<CurrentFrames>> {
    go_outward(shell, invocation, 1)
}

pub fn down(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<CurrentFrames>> {
    go_outward(shell, invocation, -1)
}
