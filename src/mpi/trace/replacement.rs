//! Puts a finished trace in place of an earlier one.
//!
//! The new manifest's name tells how far that has come, so whoever next opens the directory can complete it after a kill.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

pub(super) const MANIFEST: &str = "hpd-trace.json";
pub(super) const FLOWS: &str = "flows.csv";
pub(super) const RAW: &str = "raw";
/// Where a trace is made while an earlier one is in the directory, and where it stays if it falls short.
pub(super) const PARTIAL: &str = "partial";
/// The new manifest while the earlier trace's files are removed, and then while the new ones are moved in.
const REMOVING: &str = "hpd-trace.removing";
const MOVING: &str = "hpd-trace.moving";

/// What a converted trace is made of, besides its manifest. Anything else in the directory is the user's.
fn trace_files(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let is_ours = |name: &str| {
        let has_our_ending = [".otf", ".otf2", ".def", ".events"].iter().any(|ending| name.ends_with(ending));
        name == "trace" || name == FLOWS || name.starts_with("trace.") && has_our_ending
    };
    let mut entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| entry.file_name().to_str().is_some_and(is_ours));
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}

pub(super) fn remove_converted(directory: &Path) -> io::Result<()> {
    let remove = |path: &PathBuf| if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    trace_files(directory)?.iter().try_for_each(remove)
}

pub(super) fn remove_raw(directory: &Path) -> io::Result<()> {
    fs::remove_dir_all(directory.join(RAW))
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// A network file system may tell of a full disk only when the data reaches it.
fn sync(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync(&entry?.path()))
    } else {
        fs::File::open(path)?.sync_data()
    }
}

/// The earlier trace is untouched if this fails. After it, `complete` must follow.
pub(super) fn decide(directory: &Path) -> io::Result<()> {
    let partial = directory.join(PARTIAL);
    trace_files(&partial)?.iter().chain([&partial.join(MANIFEST)]).try_for_each(|path| sync(path))?;
    fs::rename(partial.join(MANIFEST), directory.join(REMOVING))
}

pub(super) fn is_under_way(directory: &Path) -> bool {
    [REMOVING, MOVING].iter().any(|name| directory.join(name).exists())
}

/// Does nothing unless a replacement is under way. The caller holds the lock on the earlier manifest.
pub(super) fn complete(directory: &Path) -> io::Result<()> {
    let [removing, moving, partial] = [REMOVING, MOVING, PARTIAL].map(|name| directory.join(name));
    if removing.exists() {
        remove_converted(directory)?;
        remove_raw(directory)?;
        fs::rename(removing, &moving)?;
    }
    if moving.exists() {
        for path in trace_files(&partial)? {
            fs::rename(&path, directory.join(path.file_name().unwrap_or_default()))?;
        }
        fs::rename(moving, directory.join(MANIFEST))?;
        // It stays if the user has put something in it.
        _ = fs::remove_dir(partial);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_is_completed_from_wherever_it_was_cut_short() {
        for (earlier, new) in [
            ("trace.otf trace.1.events", "hpd-trace.removing partial/trace.otf2 partial/trace.def"),
            ("trace.1.events", "hpd-trace.removing partial/trace.otf2 partial/trace.def"),
            ("", "hpd-trace.moving partial/trace.otf2 partial/trace.def"),
            ("", "hpd-trace.moving trace.otf2 partial/trace.def"),
        ] {
            let directory = tempfile::tempdir().unwrap();
            let path = |name: &str| directory.path().join(name);
            fs::create_dir(path(PARTIAL)).unwrap();
            earlier.split_whitespace().chain([MANIFEST]).for_each(|name| fs::write(path(name), "earlier").unwrap());
            new.split(' ').for_each(|name| fs::write(path(name), "new").unwrap());
            assert!(is_under_way(directory.path()));
            complete(directory.path()).unwrap();
            let contents = [MANIFEST, "trace.otf2", "trace.def"].map(|name| fs::read_to_string(path(name)).unwrap());
            assert_eq!((contents, fs::read_dir(&directory).unwrap().count()), (["new"; 3].map(str::to_owned), 3));
        }
    }
}
