//! Finds debug information that is kept apart from its program.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::Object;

use super::debuginfod;
use super::module::{Elf, has_dwarf, map_file};

/// `$HPD_DEBUG_PATH`, then the distribution's directory.
fn roots() -> Vec<PathBuf> {
    let own = std::env::var_os("HPD_DEBUG_PATH").unwrap_or_default();
    std::env::split_paths(&own).filter(|root| root.is_dir()).chain(["/usr/lib/debug".into()]).collect()
}

pub(super) fn open(path: &Path) -> Option<Elf> {
    Elf::parse(map_file(path).ok()?).ok()
}

fn by_build_id(id: &[u8], also: Option<PathBuf>) -> Option<(PathBuf, Elf)> {
    let (first, rest) = id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let candidates = roots().into_iter().map(|root| root.join(format!(".build-id/{first:02x}/{rest}.debug")));
    candidates.chain(also).find_map(|path| {
        let elf = open(&path).filter(|elf| elf.build_id() == Ok(Some(id)))?;
        Some((path, elf))
    })
}

fn from_server(id: &[u8]) -> Option<(PathBuf, Elf)> {
    let is_right = |path: &Path| open(path).is_some_and(|elf| elf.build_id() == Ok(Some(id)));
    let path = debuginfod::fetch(id, &is_right)?;
    open(&path).map(|elf| (path, elf))
}

/// The file that `elf`'s build id or debug link names. One from another build is never used.
pub(super) fn find(elf: &Elf, path: &Path) -> Option<(PathBuf, Elf)> {
    let by_link = || {
        let (name, checksum) = elf.gnu_debuglink().ok()??;
        let (name, home) = (Path::new(OsStr::from_bytes(name)), path.parent()?);
        let mirrored = roots().into_iter().map(|root| root.join(home.strip_prefix("/").unwrap_or(home)));
        [home.to_owned(), home.join(".debug")].into_iter().chain(mirrored).find_map(|directory| {
            let path = directory.join(name);
            let elf = open(&path).filter(|elf| has_dwarf(elf) && crc32fast::hash(elf.data()) == checksum)?;
            Some((path, elf))
        })
    };
    let id = elf.build_id().ok().flatten();
    id.and_then(|id| by_build_id(id, None)).or_else(by_link).or_else(|| from_server(id?))
}

/// The file of entries that `dwz` shares among several programs.
pub(super) fn find_supplement(elf: &Elf, path: &Path) -> Option<Elf> {
    let (name, id) = elf.gnu_debugaltlink().ok()??;
    Some(by_build_id(id, Some(path.parent()?.join(OsStr::from_bytes(name)))).or_else(|| from_server(id))?.1)
}
