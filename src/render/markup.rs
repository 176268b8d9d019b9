//! Builds HTML in which foreign text can only ever be text.

use std::fmt::{self, Display};

use crate::os::escape_markup;

/// Markup. The only way to get a string into it is `html!`, which escapes.
#[derive(Clone, Default)]
pub(super) struct Html(String);

pub(super) trait Fragment {
    fn to_html(&self) -> Html;
}

impl Fragment for Html {
    fn to_html(&self) -> Html {
        self.clone()
    }
}

impl<T: Display + ?Sized> Fragment for T {
    fn to_html(&self) -> Html {
        Html(escape_markup(&self.to_string()))
    }
}

impl Html {
    pub fn from_template(template: fmt::Arguments<'_>) -> Self {
        Self(template.to_string())
    }

    pub fn into_string(self) -> String {
        self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Html> for Html {
    fn from_iter<I: IntoIterator<Item = Html>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

/// Like `format!` with `{}` only; each argument is escaped unless it is `Html`. Going through `concat!` keeps the
/// template from capturing a variable unescaped.
macro_rules! html {
    ($template:expr $(, $argument:expr)* $(,)?) => {
        $crate::render::markup::Html::from_template(format_args!(
            concat!($template)
            $(, $crate::render::markup::Fragment::to_html(&$argument).into_string())*
        ))
    };
}

pub(super) use html;

#[cfg(test)]
mod tests {
    #[test]
    fn text_is_escaped_once_and_markup_never() {
        let inner = html!("<i title=\"{}\">{}</i>", "\"x", "<script>&\x1b");
        assert_eq!(
            html!("<b>{}</b>", inner).into_string(),
            "<b><i title=\"&quot;x\">&lt;script&gt;&amp;\\u{1b}</i></b>"
        );
    }
}
