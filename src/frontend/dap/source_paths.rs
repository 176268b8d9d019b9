//! Matches the files that the debug information names with those that the editor has open.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use emmy_dap_types::types::Source;

use crate::debuginfo::{SourceLine, Sources};

/// For each recorded path, the editor's own name of that file.
#[derive(Default)]
pub struct SourcePaths(HashMap<Arc<str>, String>);

fn shared_tail(a: &str, b: &str) -> usize {
    Path::new(a).iter().rev().zip(Path::new(b).iter().rev()).take_while(|(a, b)| a == b).count()
}

/// A build may have compiled a copy.
fn has_same_text(a: &str, b: &str) -> bool {
    let lines = |path| Sources::default().open(path, &[]).ok();
    lines(a).zip(lines(b)).is_some_and(|(a, b)| a.lines == b.lines)
}

impl SourcePaths {
    /// Those of `recorded`, which have the editor's file's name, that are that file.
    pub fn bind(&mut self, path: &str, recorded: &[Arc<str>]) -> Vec<Arc<str>> {
        let real = std::fs::canonicalize(path).ok();
        let pick = |is_it: &dyn Fn(&str) -> bool| Vec::from_iter(recorded.iter().filter(|it| is_it(it)).cloned());
        let mut found = pick(&|it| it == path || real.is_some() && std::fs::canonicalize(it).ok() == real);
        if found.is_empty() {
            // The sources have moved since the build.
            found = pick(&|it| !Path::new(it).exists() || Path::new(path).is_relative() || has_same_text(it, path));
            let longest = found.iter().map(|it| shared_tail(it, path)).max();
            found.retain(|it| Some(shared_tail(it, path)) == longest);
        }
        if Path::new(path).is_absolute() && real.is_some() {
            self.0.extend(found.iter().map(|it| (it.clone(), path.to_owned())));
        }
        found
    }

    /// `None` if the file is nowhere to be found. `directories` are those of SOURCE_PATH.
    pub fn source(&self, line: &SourceLine, directories: &[PathBuf]) -> Option<Source> {
        let search = || {
            let path = Sources::find(&line.path, directories).or_else(|| Sources::find(&line.path, &[".".into()]))?;
            let is_plain = path.is_absolute() && !path.components().any(|part| part == Component::ParentDir);
            Some(if is_plain { path } else { path.canonicalize().ok()? }.to_string_lossy().into_owned())
        };
        let path = self.0.get(&line.path).cloned().or_else(search)?;
        Some(Source { name: Some(line.file_name().to_owned()), path: Some(path), ..Source::default() })
    }
}
