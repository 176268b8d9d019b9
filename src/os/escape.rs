//! Keeps text from a user or a program from acting as anything else on a terminal or in a page.

use std::borrow::Cow;

/// Makes control characters visible, apart from newlines and tabs.
pub fn escape(text: &str) -> Cow<'_, str> {
    let is_hidden = |c: char| {
        c.is_control() && c != '\n' && c != '\t' || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_hidden) {
        return text.into();
    }
    text.chars()
        .map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect::<String>()
        .into()
}

/// For HTML and XML.
pub fn escape_markup(text: &str) -> String {
    let mut markup = String::new();
    for c in escape(text).chars() {
        match c {
            '&' => markup += "&amp;",
            '<' => markup += "&lt;",
            '>' => markup += "&gt;",
            '"' => markup += "&quot;",
            '\'' => markup += "&#39;",
            _ => markup.push(c),
        }
    }
    markup
}
