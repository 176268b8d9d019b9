//! The responses of `display` and `undisplay`.

use schemars::JsonSchema;
use serde::Serialize;

use super::data::Printed;
use crate::render::response::Response;
use crate::render::text::Text;

#[derive(Serialize, JsonSchema)]
pub struct Displayed {
    /// The new one, or else all.
    displays: Vec<Display>,
}

/// An expression that is printed at every stop.
#[derive(Serialize, JsonSchema)]
struct Display {
    /// Its number.
    id: u32,
    /// As it was typed.
    expression: String,
    /// Its value in the threads that have one now, as `print` gives it.
    #[serde(flatten)]
    values: Option<Printed>,
}

/// With `is_listing`, one that has no value now is named all the same.
pub fn displayed(displays: Vec<(u32, String, Response<Printed>)>, is_listing: bool) -> Response<Displayed> {
    let text = |(id, expression, printed): &(u32, String, Response<Printed>)| match printed.text.is_empty() {
        true if is_listing => format!("{id}: {expression} has no value here").into(),
        _ => printed.text.clone(),
    };
    let none = (is_listing && displays.is_empty()).then(|| Text::from("nothing is displayed"));
    let text = Text::lines(displays.iter().map(text).chain(none));
    let display = |(id, expression, printed): (u32, String, Response<Printed>)| Display {
        id,
        expression,
        values: printed.into_data(),
    };
    Response::new(text, move || Displayed { displays: displays.into_iter().map(display).collect() })
}

#[derive(Serialize, JsonSchema)]
pub struct Undisplayed {
    /// The displays that were removed.
    ids: Vec<u32>,
}

pub fn undisplayed(ids: Vec<u32>) -> Response<Undisplayed> {
    Response::silent(|| Undisplayed { ids })
}
