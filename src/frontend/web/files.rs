//! The page's own files, which are in the binary.

use super::access::Token;

const INDEX: &str = include_str!("page/index.html");

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embedded![
    "actionpoints.js",
    "array_figures.js",
    "array_section.js",
    "arrays.js",
    "charts.js",
    "connection.js",
    "console.js",
    "control.js",
    "dom.js",
    "find.js",
    "hover.js",
    "icon.svg",
    "job.js",
    "layout.js",
    "log.js",
    "main.js",
    "output.js",
    "palette.js",
    "rank_grid.js",
    "ranks.js",
    "sets.js",
    "source.js",
    "stacks.js",
    "status.js",
    "style.css",
    "variables.js",
    "why.js",
];

/// Gives its media type and its text.
pub fn find(name: &str, token: &Token) -> Option<(&'static str, String)> {
    if name.is_empty() {
        return Some(("text/html", INDEX.replace("{token}", token.as_str())));
    }
    let kind = match name.rsplit('.').next() {
        Some("css") => "text/css",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript",
    };
    FILES.iter().find(|file| file.0 == name).map(|file| (kind, file.1.to_owned()))
}
