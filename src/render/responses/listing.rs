//! The response of `list`.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Serialize;

use crate::debuginfo::SourceFile;
use crate::render::response::Response;
use crate::render::style::numbered_line;
use crate::render::text::Text;

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    /// The source file.
    path: String,
    /// There are none past either end of the file.
    lines: Vec<ListedLine>,
}

/// A line of a source file.
#[derive(Serialize, JsonSchema)]
struct ListedLine {
    /// Its number, from 1.
    line: u32,
    /// Its text, without blanks at the end.
    text: String,
}

pub fn listing(file: &SourceFile, numbers: RangeInclusive<u32>) -> Response<Listing> {
    let line = |line: u32| Some(ListedLine { line, text: file.lines.get(line.checked_sub(1)? as usize)?.clone() });
    let (path, lines) = (file.path.display().to_string(), numbers.map_while(line).collect::<Vec<_>>());
    Response::new(Text::lines(lines.iter().map(|it| numbered_line(it.line, &it.text))), || Listing { path, lines })
}

pub fn no_lines(path: String) -> Response<Listing> {
    Response::silent(|| Listing { path, lines: Vec::new() })
}
