//! Text that knows which of its parts are coloured.

use std::fmt;
use std::ops::Range;

use anstyle::{AnsiColor, Style};

use crate::os::escape;

pub(super) const LABEL: Style = AnsiColor::Cyan.on_default();
const WARNING: Style = AnsiColor::Yellow.on_default().bold();
const ERROR: Style = AnsiColor::Red.on_default().bold();

/// Lines, with no newline after the last.
#[derive(Clone, Debug, Default)]
pub struct Text {
    plain: String,
    /// In order. None spans two lines, so coloured text can be cut at any newline.
    styles: Vec<(Range<usize>, Style)>,
    is_blank_line: bool,
}

impl Text {
    pub(super) fn styled(style: Style, plain: String) -> Self {
        Self { styles: vec![(0..plain.len(), style)], plain, is_blank_line: false }
    }

    /// Unlike empty text, this is shown.
    pub fn blank_line() -> Self {
        Self { is_blank_line: true, ..Self::default() }
    }

    pub fn warning(message: &str) -> Self {
        Self::styled(WARNING, "warning:".to_owned()).then(" ").then(message)
    }

    pub fn error(message: &str) -> Self {
        Self::styled(ERROR, "error:".to_owned()).then(" ").then(message)
    }

    pub(super) fn then(mut self, more: impl Into<Self>) -> Self {
        let (more, start) = (more.into(), self.plain.len());
        self.styles.extend(more.styles.into_iter().map(|(part, style)| (start + part.start..start + part.end, style)));
        self.plain += &more.plain;
        self
    }

    /// Each part that is not empty starts a line.
    pub(super) fn lines(parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let parts = parts.into_iter().map(Into::into).filter(|part: &Self| !part.is_empty());
        parts.reduce(|all, part| all.then("\n").then(part)).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.plain.is_empty() && !self.is_blank_line
    }

    /// With control characters made visible, and a newline at the end.
    pub fn printable(&self, has_colour: bool) -> String {
        let (mut shown, mut done) = (String::with_capacity(self.plain.len() + 1), 0);
        for (part, style) in self.styles.iter().filter(|_| has_colour) {
            shown += &escape(&self.plain[done..part.start]);
            shown += &format!("{style}{}{style:#}", escape(&self.plain[part.clone()]));
            done = part.end;
        }
        shown + &escape(&self.plain[done..]) + "\n"
    }
}

impl From<String> for Text {
    fn from(plain: String) -> Self {
        Self { plain, ..Self::default() }
    }
}

impl From<&str> for Text {
    fn from(plain: &str) -> Self {
        plain.to_owned().into()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.plain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_styled_is_coloured() {
        let text = Text::lines([Text::from("[1] \x1b"), Text::default(), Text::styled(LABEL, "[0]".into()).then(" é")]);
        assert_eq!(text.printable(true), "[1] \\u{1b}\n\x1b[36m[0]\x1b[0m é\n");
        assert_eq!(text.printable(false), "[1] \\u{1b}\n[0] é\n");
    }
}
