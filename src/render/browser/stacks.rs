//! The merged tree of stacks, and the places at which the ranks stand.

use std::collections::HashMap;

use serde_json::{Value as Json, json};

use super::sets::{place, set};
use super::state::{Hang, Reason, Weight};
use crate::inspect::{Backtrace, FrameInfo};
use crate::os::escape;
use crate::protocol::CurrentFrame;
use crate::pt_set::{Classes, IdSet, PtSet};
use crate::render::editor::cut;
use crate::render::stacks::{Branch, branches};

const MAX_BRANCHES: usize = 1000;
const MAX_PLACES: usize = 200;
const MAX_NAME: usize = 300;

fn frame(members: &PtSet, frame: &FrameInfo) -> Json {
    json!({
        "set": set(members),
        "function": escape(&cut(frame.function.to_string(), MAX_NAME)),
        "module": frame.module.as_deref().map(escape),
        "place": place(frame.line.as_ref()),
    })
}

/// Each place is the innermost frame with a line, and whether its threads have failed. Those come first, then the rarest.
fn places<'s>(stacks: &'s [(PtSet, Backtrace)], failed: &PtSet) -> Vec<(PtSet, (&'s FrameInfo, bool))> {
    let busy = PtSet::union_of(&Vec::from_iter(stacks.iter().filter(|it| !it.1.is_idle).map(|it| &it.0))).processes();
    let mut classes = Classes::default();
    for (members, stack) in stacks {
        let top = stack.levels.iter().find(|level| level.frame.line.is_some()).or(stack.levels.first());
        let members = if stack.is_idle { members.without(&busy) } else { members.clone() };
        for (members, has_failed) in [(members.intersection(failed), true), (members.difference(failed), false)] {
            if let Some(level) = top.filter(|_| !members.is_empty()) {
                classes.add_set(&members, (&level.frame, has_failed));
            }
        }
    }
    let mut places = classes.into_sorted();
    places.sort_by_cached_key(|(members, (_, has_failed))| (!has_failed, members.processes().len()));
    places
}

pub fn stacks(stacks: &[(PtSet, Backtrace)], reasons: &[Reason], failures: String) -> Json {
    let failed = Vec::from_iter(reasons.iter().filter(|it| it.weight == Weight::Failed).map(|it| &it.set));
    let (tree, places) = (branches(stacks), places(stacks, &PtSet::union_of(&failed)));
    let place = |(members, (it, has_failed)): &(PtSet, (&FrameInfo, bool))| json!({"frame": frame(members, it), "hasFailed": has_failed});
    let branch = |it: &Branch<'_>| json!({"depth": it.depth, "frame": frame(&it.members, it.frame)});
    let others = PtSet::union_of(&Vec::from_iter(places.iter().skip(MAX_PLACES).map(|(members, _)| members)));
    let partial = Vec::from_iter(stacks.iter().filter(|it| it.1.is_cut || it.1.is_broken).map(|it| &it.0));
    json!({
        "tree": Vec::from_iter(tree.iter().take(MAX_BRANCHES).map(branch)),
        "leftOut": tree.len().saturating_sub(MAX_BRANCHES),
        "places": Vec::from_iter(places.iter().take(MAX_PLACES).map(place)),
        "elsewhere": set(&others),
        "partial": set(&PtSet::union_of(&partial)),
        "failures": failures,
    })
}

/// The current frames, the most telling first. Each has as its `scope` all threads that are in its function.
pub fn current_frames(frames: Vec<(PtSet, CurrentFrame)>, reasons: &[Reason], hang: Option<&Hang>) -> Json {
    let mut classes = Classes::default();
    let mut numbers = HashMap::new();
    for (members, current) in frames {
        numbers.entry(current.frame.clone()).or_insert(current.number);
        classes.add_set(&members, current.frame);
    }
    let (mut classes, none) = (classes.into_sorted(), IdSet::default());
    let suspects = hang.map_or(&none, |it| &it.suspects);
    classes.sort_by_cached_key(|(members, frame)| {
        let weight = reasons.iter().take(MAX_PLACES).find(|it| it.set.intersects(members)).map(|it| it.weight);
        let (processes, weight) = (members.processes(), weight.max(Some(Weight::Halted)));
        let has_line = frame.line.is_some() || weight == Some(Weight::Failed);
        (std::cmp::Reverse((has_line, weight, processes.intersects(suspects))), processes.len())
    });
    let function = |it: &FrameInfo| (it.module.clone(), it.function.clone());
    let mut scopes = HashMap::<_, Vec<_>>::new();
    classes.iter().for_each(|(members, frame)| scopes.entry(function(frame)).or_default().push(members));
    let each = |(members, it): &(PtSet, FrameInfo)| json!({"frame": frame(members, it), "number": numbers[it], "scope": set(&PtSet::union_of(&scopes[&function(it)]))});
    classes.iter().take(MAX_PLACES / 4).map(each).collect()
}
