//! Puts each distinct answer under the set that gave it.

use super::style::indent;
use super::text::{LABEL, Text};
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

    pub(super) fn coloured(label: String) -> Text {
        Text::styled(LABEL, label)
    }

    /// One line follows its label. More, or any that starts with a newline, are indented under it.
    pub fn one(self, set: &PtSet, answer: &str) -> Text {
        Self::coloured(self.label(set)).then(match answer.contains('\n') {
            true => format!("\n{}", indent(answer.trim_start_matches('\n'))),
            false => format!(" {answer}"),
        })
    }

    /// Answers that read the same become one class.
    pub(super) fn texts<T>(answers: &[(PtSet, T)], text: impl Fn(&T) -> String) -> Classes<String> {
        answers.iter().map(|(set, answer)| (set.clone(), text(answer))).collect()
    }

    pub(super) fn each<T>(self, answers: &[(PtSet, T)], text: impl Fn(&T) -> String) -> Text {
        self.all(Self::texts(answers, text), |_| String::new())
    }

    /// Past `max_classes`, `summarise` may add to the line that stands for the rest.
    pub(super) fn all(self, answers: Classes<String>, summarise: impl FnOnce(&PtSet) -> String) -> Text {
        let mut shown = answers.into_sorted();
        let rest = self.cut(&mut shown, summarise);
        Text::lines(shown.iter().map(|(set, answer)| self.one(set, answer)).chain([rest]))
    }

    /// Removes the classes past `max_classes`, and returns the line that stands for them.
    pub(super) fn cut<T>(self, classes: &mut Vec<(PtSet, T)>, summarise: impl FnOnce(&PtSet) -> String) -> Text {
        let rest = classes.split_off(self.max_classes.min(classes.len()));
        if rest.is_empty() {
            return Text::default();
        }
        let others = PtSet::union_of(&rest.iter().map(|(set, _)| set).collect::<Vec<_>>());
        let (count, who, summary) = (rest.len(), self.short(&others), summarise(&others));
        format!("... {count} more answers from {who}{summary}; set MAX_CLASSES to see them").into()
    }

    /// For prose, where a long label is of no use.
    pub fn short(self, set: &PtSet) -> String {
        Some(self.label(set))
            .filter(|label| label.len() <= 60)
            .unwrap_or_else(|| format!("{} processes", set.processes().len()))
    }
}
