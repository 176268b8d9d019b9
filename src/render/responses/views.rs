//! The response of `defview` and `undefview`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::inspect::View;
use crate::render::response::Response;
use crate::render::text::Text;

#[derive(Serialize, JsonSchema)]
pub struct Views {
    /// The one that was defined, those that were removed, or those that were asked for.
    views: Vec<DefinedView>,
}

/// How the objects of some types are shown.
#[derive(Serialize, JsonSchema)]
struct DefinedView {
    /// The pattern that their names match.
    r#type: String,
    /// As it was typed.
    expression: String,
}

/// A listing is the commands that would define them.
pub fn views(views: Vec<View>, is_listing: bool) -> Response<Views> {
    let line = |view: &View| Text::from(format!("defview {} {}", view.pattern, view.expression.text));
    let text = match (is_listing, views.is_empty()) {
        (true, true) => "no view is defined".into(),
        _ => Text::lines(views.iter().filter(|_| is_listing).map(line)),
    };
    let defined = |view: View| DefinedView { r#type: view.pattern, expression: view.expression.text };
    Response::new(text, move || Views { views: views.into_iter().map(defined).collect() })
}
