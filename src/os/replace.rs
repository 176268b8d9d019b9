//! Writes a file beside its place and then moves it there, so that a write that fails leaves the earlier contents.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::fcntl::OFlag;
use nix::unistd::{AccessFlags, access};
use tempfile::NamedTempFile;

use super::log::OrLog;

/// As many as the kernel follows.
const MAX_LINKS: usize = 40;

enum Destination {
    /// A draft, and the path that it is to have.
    Draft(NamedTempFile, PathBuf),
    /// A file in a directory that takes no new one.
    InPlace,
    /// A device, a pipe, or an open descriptor such as `/dev/stdout`.
    Stream,
}

/// Where the links lead, whether or not a file is there. `None` for a descriptor.
fn follow_links(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let directory = path.parent().unwrap_or(&path).canonicalize()?;
        match path.read_link() {
            _ if directory.starts_with("/proc") => return Ok(None),
            Ok(target) => path = directory.join(target),
            Err(_) => return Ok(Some(path)),
        }
    }
    Err(nix::Error::ELOOP.into())
}

fn destination(path: &Path) -> io::Result<Destination> {
    let Some(path) = follow_links(path)? else { return Ok(Destination::Stream) };
    let earlier = path.metadata().ok();
    match &earlier {
        Some(about) if about.is_dir() => return Err(ErrorKind::IsADirectory.into()),
        Some(about) if !about.is_file() => return Ok(Destination::Stream),
        Some(_) => access(&path, AccessFlags::W_OK)?,
        None => {}
    }
    let mode = earlier.as_ref().map_or(0o666, |about| about.permissions().mode() & 0o777);
    let directory = path.parent().unwrap_or(&path);
    match tempfile::Builder::new().prefix(".hpd.").permissions(Permissions::from_mode(mode)).tempfile_in(directory) {
        Ok(draft) => {
            // The umask is only for new files. Some file systems have no modes, which is no reason to fail.
            earlier.and_then(|_| {
                draft.as_file().set_permissions(Permissions::from_mode(mode)).or_log("keep the mode of a file")
            });
            Ok(Destination::Draft(draft, path))
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied && earlier.is_some() => Ok(Destination::InPlace),
        // The whole error would name the draft.
        Err(error) => Err(error.kind().into()),
    }
}

/// A file that others write by its path, and that is removed unless it is finished. It holds no descriptor.
pub struct Draft(tempfile::TempPath, PathBuf);

impl Draft {
    pub fn of(path: &Path) -> io::Result<Self> {
        match destination(path)? {
            Destination::Draft(draft, path) => Ok(Self(draft.into_temp_path(), path)),
            Destination::InPlace => Err(io::Error::other("its directory takes no new file")),
            Destination::Stream => Err(io::Error::other("it is not a regular file")),
        }
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.persist(self.1).map_err(|failed| failed.error)
    }
}

/// Finds what can be known to be wrong before there is anything to write.
pub fn check_replaceable(path: &Path) -> io::Result<()> {
    destination(path).map(drop)
}

/// A link stays one, and the file keeps its mode. A device or a pipe is opened with `stream_flags`, and appended to.
pub fn replace_file(
    path: &Path,
    stream_flags: OFlag,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    };
    match destination(path)? {
        Destination::Stream => fill(&File::options().append(true).custom_flags(stream_flags.bits()).open(path)?),
        Destination::InPlace => fill(&File::create(path)?),
        Destination::Draft(draft, path) => {
            // A network file system may tell of a full disk only when the data reaches it.
            fill(draft.as_file()).and_then(|()| draft.as_file().sync_data())?;
            match draft.persist(&path) {
                Ok(_) => Ok(()),
                // A file that is mounted into a container cannot be moved over.
                Err(failed) if failed.error.kind() == ErrorKind::ResourceBusy => fs::copy(failed.file, path).map(drop),
                Err(failed) => Err(failed.error),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_and_a_mode_stay_and_a_failure_changes_nothing() {
        let directory = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| directory.path().join(name));
        std::os::unix::fs::symlink("file", &link).unwrap();
        let write = |text: &str, ending: io::Result<()>| {
            replace_file(&link, OFlag::empty(), |out| out.write_all(text.as_bytes()).and(ending))
        };
        write("first", Ok(())).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o660)).unwrap();
        write("second", Ok(())).unwrap();
        write("third", Err(ErrorKind::StorageFull.into())).unwrap_err();
        assert_eq!(fs::read_to_string(&file).unwrap(), "second");
        assert_eq!((link.is_symlink(), file.metadata().unwrap().permissions().mode() & 0o777), (true, 0o660));
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);
    }
}
