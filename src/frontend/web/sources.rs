//! Finds and reads source files for a page, which gets only those that the debug information has named.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::rc::Rc;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::job::{Job, Result, refuse};
use crate::actionpoints::Located;
use crate::actionpoints::python::SCRIPT;
use crate::debuginfo::{Location, SourceFile, Sources};
use crate::os::escape;
use crate::protocol::queries;
use crate::pt_set::PtSet;
use crate::render::browser::highlighting;
use crate::render::browser::sets::place;

/// A longer file comes in windows of this many lines, which overlap by half.
const WINDOW: usize = 4000;
const MAX_COLUMNS: usize = 1000;
const MAX_FOUND: usize = 30;
/// Lines that are not reached by then stay plain.
const HIGHLIGHTING_PATIENCE: Duration = Duration::from_secs(10);

/// Every `path` that has been sent to a page.
#[derive(Default)]
pub struct NamedFiles(Mutex<HashSet<String>>);

impl NamedFiles {
    fn all(&self) -> std::sync::MutexGuard<'_, HashSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, message: &Json) {
        match message {
            Json::Array(items) => items.iter().for_each(|item| self.note(item)),
            Json::Object(fields) => {
                self.all().extend(fields.get("path").and_then(Json::as_str).map(str::to_owned));
                fields.values().for_each(|value| self.note(value));
            }
            _ => {}
        }
    }
}

/// Gives the positions of the lines around `line` too.
fn open(job: &Job, named: &NamedFiles, path: &str, line: u32) -> Result<(Rc<SourceFile>, Range<usize>)> {
    if !named.all().contains(path) {
        return refuse("hpd shows only the source files that the debug information names");
    }
    let file = Sources::default().open(path, &job.overview().policy.source_directories).or_else(refuse)?;
    let (count, half) = (file.lines.len(), WINDOW / 2);
    let start = if count <= WINDOW { 0 } else { (line as usize).min(count).saturating_sub(half / 2) / half * half };
    Ok((file, start..count.min(start + WINDOW)))
}

fn shown(lines: &[String]) -> Vec<String> {
    let each = |line: &String| match line.char_indices().nth(MAX_COLUMNS) {
        Some((end, _)) => format!("{}…", escape(&line[..end])),
        None => escape(line).into_owned(),
    };
    lines.iter().map(each).collect()
}

pub fn text(job: &Job, named: &NamedFiles, path: &str, line: u32) -> Result<Json> {
    let ((file, window), overview) = (open(job, named, path, line)?, job.overview());
    let built =
        overview.executables(&overview.all).into_iter().filter_map(|(_, it)| it.metadata().ok()?.modified().ok());
    let is_compiled = file.path.extension().is_none_or(|it| it != "py");
    Ok(json!({
        "name": escape(&file.path.to_string_lossy()),
        "first": window.start + 1,
        "total": file.lines.len(),
        "lines": shown(&file.lines[window]),
        "isNewer": is_compiled && built.max().zip(file.modified).is_some_and(|(built, changed)| changed > built),
    }))
}

/// It comes after the text, so that it never delays a stop.
pub fn highlighting(job: &Job, named: &NamedFiles, path: &str, line: u32) -> Result<Json> {
    let ((file, window), start) = (open(job, named, path, line)?, Instant::now());
    // A comment or a string may have begun before the window.
    let lead = window.start.min(WINDOW);
    let lines = shown(&file.lines[window.start - lead..window.end]);
    let pieces = highlighting::pieces(&file.path, &lines);
    let pieces = pieces.take_while(|_| !job.is_cancelled() && start.elapsed() < HIGHLIGHTING_PATIENCE);
    Ok(json!(Vec::from_iter(pieces.skip(lead))))
}

/// Files that have `text` in their paths, and functions that start with it.
pub fn find(job: &mut Job, text: &str) -> Result<Json> {
    let set = job.representatives();
    let files = job.ask_processes(&set, queries::SourceFiles { part: text.to_owned(), limit: MAX_FOUND })?.answers;
    let (mut files, mut seen) = (Vec::from_iter(files.into_iter().flat_map(|it| it.1)), HashSet::new());
    files.retain(|path| seen.insert(path.clone()));
    let query = queries::Complete { owner: None, prefix: text.to_owned(), locations: true };
    let names = if text.is_empty() { Vec::new() } else { job.ask_processes(&set, query)?.answers };
    let is_function = |name: &String| !crate::inspect::expr::is_source_file(name);
    let functions = BTreeSet::from_iter(names.into_iter().flat_map(|it| it.1).filter(is_function));
    let file = |path: &String| json!({"path": path, "text": escape(path)});
    let function = |name: &String| json!({"name": name, "text": escape(name)});
    Ok(json!({
        "files": Vec::from_iter(files.iter().take(MAX_FOUND).map(file)),
        "functions": Vec::from_iter(functions.iter().take(MAX_FOUND).map(function)),
    }))
}

pub fn search(job: &mut Job, set: &PtSet, location: &Location) -> Result<Located> {
    let answers = job.ask_processes(set, queries::Locate { location: location.clone() })?.answers;
    Ok(answers.into_iter().map(|(_, found)| found).reduce(Located::merged).unwrap_or_default())
}

/// With no `function`, it is where the program starts. Gives null if there is no line for it.
pub fn locate(job: &mut Job, function: Option<&str>) -> Result<Json> {
    for name in function.map_or(vec![SCRIPT, "main"], |name| vec![name]) {
        if let Some((line, _)) = search(job, &job.representatives(), &Location::procedure(name))?.lines.first() {
            return Ok(place(Some(line)));
        }
    }
    Ok(Json::Null)
}
