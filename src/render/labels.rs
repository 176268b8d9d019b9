//! Puts each distinct answer under the set that gave it.

use super::style::indent;
use crate::pt_set::{Classes, Mode, PtSet};

#[derive(Clone, Copy)]
pub struct Labels {
    pub mode: Mode,
    pub max_classes: usize,
}

impl Labels {
    pub fn label(self, set: &PtSet) -> String {
        set.label(self.mode)
    }

    /// One line follows its label. More, or any that starts with a newline, are indented under it.
    pub fn one(self, set: &PtSet, answer: &str) -> String {
        if answer.contains('\n') {
            format!("{}\n{}", self.label(set), indent(answer.trim_start_matches('\n')))
        } else {
            format!("{} {answer}", self.label(set))
        }
    }

    /// Past `max_classes`, `summarise` may add to the line that stands for the rest.
    pub fn all(self, answers: Classes<String>, summarise: impl FnOnce(&PtSet) -> String) -> String {
        let mut shown = answers.into_sorted();
        let rest = shown.split_off(self.max_classes.min(shown.len()));
        let mut lines: Vec<String> = shown.iter().map(|(set, answer)| self.one(set, answer)).collect();
        if !rest.is_empty() {
            let others = PtSet::union_of(&rest.iter().map(|(set, _)| set).collect::<Vec<_>>());
            lines.push(format!(
                "... {} more answers from {}{}; set MAX_CLASSES to see them",
                rest.len(),
                self.short(&others),
                summarise(&others)
            ));
        }
        lines.join("\n")
    }

    /// For prose, where a long label is of no use.
    pub fn short(self, set: &PtSet) -> String {
        Some(self.label(set))
            .filter(|label| label.len() <= 60)
            .unwrap_or_else(|| format!("{} processes", set.processes().len()))
    }
}
