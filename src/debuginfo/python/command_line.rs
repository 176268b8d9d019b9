//! What a Python command line runs, and the user's files that this imports.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::source::Outline;

/// Later ones are found only as they run.
const MAX_FILES: usize = 2000;

/// Where a Python program starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Main {
    /// The command line says what to run.
    pub is_named: bool,
    /// The files that it is known to run.
    pub files: Vec<PathBuf>,
    /// The modules that the command line itself names or imports.
    pub modules: Vec<String>,
    /// Where the user's modules are looked for.
    pub search: Vec<PathBuf>,
}

impl Main {
    /// `arguments` follow the interpreter's name, and `python_path` is the variable of that name.
    pub fn of(arguments: &[OsString], directory: &Path, python_path: &str) -> Self {
        let (mut main, mut words) = (Self::default(), arguments.iter());
        let mut home = directory.to_owned();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy();
            let Some(letters) = text.strip_prefix('-') else {
                let path = directory.join(word);
                let path = if path.is_dir() { path.join("__main__.py") } else { path };
                home = path.canonicalize().ok().and_then(|real| Some(real.parent()?.to_owned())).unwrap_or(home);
                main.files.push(path);
                main.is_named = true;
                break;
            };
            let valued = letters.find(['c', 'm', 'W', 'X']).filter(|_| !letters.starts_with('-'));
            let Some((option, value)) = valued.map(|at| letters[at..].split_at(1)) else { continue };
            let value = if value.is_empty() { words.next().map(|it| it.to_string_lossy()) } else { Some(value.into()) };
            match (option, value.unwrap_or_default()) {
                ("c", text) => main.modules.extend(Outline::of(text.lines()).imports),
                ("m", name) => main.modules.extend([name.to_string(), format!("{name}.__main__")]),
                _ => continue,
            }
            main.is_named = true;
            // These run the rest of the command line as Python itself would.
            if option == "c" || !main.modules.last().is_some_and(|name| name.starts_with("mpi4py.")) {
                break;
            }
        }
        let more = python_path.split(':').filter(|part| !part.is_empty()).map(|part| directory.join(part));
        Self { search: [home].into_iter().chain(more).collect(), ..main }
    }

    /// The files that `import name` in `importer` runs, if they are the user's.
    fn files_of(&self, name: &str, importer: Option<&Path>) -> Vec<PathBuf> {
        let relative = name.trim_start_matches('.');
        let package = importer.and_then(|path| path.ancestors().nth(name.len() - relative.len()));
        let roots = if relative == name { self.search.clone() } else { Vec::from_iter(package.map(Path::to_owned)) };
        let mut found = Vec::new();
        for mut path in roots {
            for part in relative.split('.').filter(|part| !part.is_empty()) {
                path.push(part);
                found.extend(
                    [path.join("__init__.py"), path.with_extension("py")].into_iter().filter(|it| it.is_file()),
                );
            }
        }
        found
    }

    /// The user's files that imports lead to, and the top-level names of the other modules that those import.
    pub fn sources(&self) -> (Vec<(PathBuf, Arc<Outline>)>, BTreeSet<String>) {
        let (mut sources, mut others, mut seen) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let mut follow = |name: &String, importer: Option<&Path>| {
            let files = self.files_of(name, importer);
            others.extend(name.split('.').next().filter(|top| files.is_empty() && !top.is_empty()).map(str::to_owned));
            files
        };
        let mut unread: Vec<_> = self.modules.iter().flat_map(|name| follow(name, None)).collect();
        unread.extend(self.files.iter().cloned());
        while let Some(path) = unread.pop().filter(|_| sources.len() < MAX_FILES) {
            let is_new = path.canonicalize().is_ok_and(|real| seen.insert(real));
            let Some(outline) = is_new.then(|| Outline::read(&path)).flatten() else { continue };
            unread.extend(outline.imports.iter().flat_map(|name| follow(name, Some(&path))));
            sources.push((path.components().collect(), outline));
        }
        (sources, others)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_is_found_behind_options_and_runners() {
        let main = |line: &str| Main::of(&Vec::from_iter(line.split(' ').map(Into::into)), Path::new("/w"), "");
        for line in ["a.py b.py", "-u -W error a.py", "-BXdev a.py -m x", "-m mpi4py a.py", "-mmpi4py.futures a.py"] {
            assert_eq!(main(line).files, [Path::new("/w/a.py")], "{line}");
        }
        assert_eq!((main("-um pkg.run a.py").files.len(), &*main("-um pkg.run a.py").modules[0]), (0, "pkg.run"));
        assert_eq!(main("-c import\tmpi4py a.py").modules, ["mpi4py"]);
    }
}
