//! Backtraces, one at a time or merged into a tree.

use std::collections::BTreeMap;

use super::labels::Labels;
use super::style::{indent, named_value};
use super::text::Text;
use super::values::ValueStyle;
use crate::debuginfo::Language;
use crate::inspect::{Backtrace, FrameInfo};
use crate::pt_set::PtSet;

/// `#ring.c#main#30`, which can be pasted back as a location.
pub fn frame_name(frame: &FrameInfo, with_executable: bool) -> String {
    let module = frame.module.as_ref().map(|module| format!("#{module}"));
    match (&frame.line, module) {
        (Some(line), module) => format!(
            "{}#{}#{}#{}",
            module.filter(|_| with_executable).unwrap_or_default(),
            line.file_name(),
            frame.function,
            line.line
        ),
        (None, Some(module)) => format!("{module}#{}", frame.function),
        (None, None) => frame.function.to_string(),
    }
}

pub fn backtrace(backtrace: &Backtrace, language: Language, with_executable: bool) -> String {
    if backtrace.is_idle {
        return FrameInfo::idle_worker().function.to_string();
    }
    let width = backtrace.levels.iter().filter_map(|level| level.number).max().unwrap_or(0).to_string().len();
    let mut text = String::new();
    for level in &backtrace.levels {
        text += &format!(
            "\n{:>width$}  {}",
            level.number.map_or("-".to_owned(), |number| number.to_string()),
            frame_name(&level.frame, with_executable)
        );
        for (name, value) in &level.arguments {
            text += &format!(
                "\n{}",
                indent(&indent(&indent(&named_value(name, &ValueStyle::plain(language).part(value)))))
            );
        }
    }
    match (backtrace.is_cut, backtrace.is_broken) {
        (true, _) => text + "\n... more frames; where -all shows them",
        (_, true) => text + "\n... the callers are unknown: the stack cannot be followed further",
        _ => text,
    }
}

/// A frame that some threads have in common, with all its callers.
pub(super) struct Branch<'a> {
    pub depth: usize,
    pub members: PtSet,
    pub frame: &'a FrameInfo,
}

/// Each branch is followed by those under it. Among siblings the rarest comes first, since the odd one out is what
/// one looks for.
pub(super) fn branches(stacks: &[(PtSet, Backtrace)]) -> Vec<Branch<'_>> {
    let (mut all, mut unlisted) = (Vec::new(), Vec::new());
    let (mut sharing, mut depth): (Vec<_>, _) = (stacks.iter().collect(), 0);
    loop {
        let mut children: BTreeMap<&FrameInfo, Vec<_>> = BTreeMap::new();
        for stack in sharing {
            if let Some(level) = stack.1.levels.iter().rev().nth(depth) {
                children.entry(&level.frame).or_default().push(stack);
            }
        }
        let first = unlisted.len();
        unlisted.extend(children.into_iter().map(|(frame, stacks)| {
            let members = PtSet::union_of(&stacks.iter().map(|stack| &stack.0).collect::<Vec<_>>());
            (Branch { depth, members, frame }, stacks)
        }));
        unlisted[first..]
            .sort_by_cached_key(|(it, _)| std::cmp::Reverse((it.members.processes().len(), it.members.first())));
        let Some((branch, stacks)) = unlisted.pop() else { return all };
        (sharing, depth) = (stacks, branch.depth + 1);
        all.push(branch);
    }
}

pub fn stack_tree(stacks: &[(PtSet, Backtrace)], labels: Labels, with_executable: bool) -> Text {
    let line = |Branch { depth, members, frame }| {
        Text::from(" ".repeat((2 * depth).min(60))).then(labels.one(&members, &frame_name(frame, with_executable)))
    };
    Text::lines(branches(stacks).into_iter().map(line))
}
