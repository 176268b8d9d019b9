//! The embedded libraries, and putting them where ranks can preload them.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::statvfs::{FsFlags, statvfs};

use crate::debuginfo::{BLOCK_SIZES_PREFIX, HEAP_CHECKER_PREFIX, RECORDER_PREFIX, map};

/// A library that build.rs has made, and its checksum.
macro_rules! built {
    ($file:literal) => {{
        static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/", $file));
        (IMAGE, include_str!(concat!(env!("OUT_DIR"), "/", $file, ".crc")))
    }};
}

/// In a rank's environment, makes the recorder synchronise.
pub const SYNC_VARIABLE: &str = "HPD_SYNC";

/// Makes it give up the core while it waits.
pub const CROWDED_VARIABLE: &str = "HPD_CROWDED";
/// Has the stub's command line, a word to a line, which the recorder puts before each program that is spawned.
pub const SPAWN_VARIABLE: &str = "HPD_SPAWN";
/// Tells the recorder in a spawned process the id of the communicator with its parents.
pub const PARENT_VARIABLE: &str = "HPD_PARENT";

pub struct Installed {
    pub path: PathBuf,
    /// Keeps a file that is only in memory there.
    _memory: Option<File>,
}

/// `$XDG_STATE_HOME/hpd`, which may not exist yet.
pub fn state_directory() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("hpd"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Preload {
    Recorder,
    /// The build of the recorder that also traces.
    Tracer,
    /// The build that also checks, for `--strict`.
    Checker,
    /// The build that also writes or follows a recording.
    Replayer,
    CheckingReplayer,
    HeapChecker,
    /// What tells the checker the sizes of heap blocks, and names them in a replay.
    BlockSizes,
}

impl Preload {
    pub fn recorder(traces: bool, is_strict: bool, replays: bool) -> Self {
        match (is_strict, replays) {
            _ if traces => Self::Tracer,
            (true, true) => Self::CheckingReplayer,
            (true, false) => Self::Checker,
            (false, true) => Self::Replayer,
            (false, false) => Self::Recorder,
        }
    }

    pub fn image(self) -> &'static [u8] {
        self.built().0
    }

    fn built(self) -> (&'static [u8], &'static str) {
        match self {
            Self::Recorder => built!("libhpd_recorder.so"),
            Self::Tracer => built!("libhpd_tracer.so"),
            Self::Checker => built!("libhpd_checker.so"),
            Self::Replayer => built!("libhpd_replayer.so"),
            Self::CheckingReplayer => built!("libhpd_checking_replayer.so"),
            Self::BlockSizes => built!("libhpd_blocks.so"),
            Self::HeapChecker => built!("libhpd_heap.so"),
        }
    }

    pub fn file_name(self) -> String {
        let prefix = match self {
            Self::HeapChecker => HEAP_CHECKER_PREFIX,
            Self::BlockSizes => BLOCK_SIZES_PREFIX,
            Self::Recorder | Self::Tracer | Self::Checker | Self::Replayer | Self::CheckingReplayer => RECORDER_PREFIX,
        };
        format!("{prefix}-{}.so", self.built().1)
    }
}

/// Whoever can write there could run code as the user.
fn install_in(directory: &Path, library: Preload) -> io::Result<PathBuf> {
    let image = library.image();
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let (about, path) = (directory.metadata()?, directory.canonicalize()?.join(library.file_name()));
    let is_private = about.uid() == nix::unistd::geteuid().as_raw() && about.mode() & 0o022 == 0;
    // LD_PRELOAD is split at the first two, and the loader expands the third.
    let can_be_named = !path.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte));
    if !is_private || !can_be_named || statvfs(directory)?.flags().contains(FsFlags::ST_NOEXEC) {
        return Err(io::ErrorKind::Unsupported.into());
    }
    if !File::open(&path).and_then(|file| map(&file)).is_ok_and(|present| *present == *image) {
        let mut fresh = tempfile::NamedTempFile::new_in(directory)?;
        fresh.write_all(image)?;
        fresh.persist(&path)?;
    }
    Ok(path)
}

/// For a job that outlives this process. Returns the recorder's path.
pub fn install_for_good() -> io::Result<PathBuf> {
    let directory =
        state_directory().ok_or_else(|| io::Error::other("there is no home directory; set XDG_STATE_HOME"))?;
    install_in(&directory, Preload::Recorder).map_err(|error| {
        let cause = match error.kind() {
            io::ErrorKind::Unsupported => {
                "others can write there, programs cannot run from there, or its name has a blank, ':' or '$'".to_owned()
            }
            kind => kind.to_string(),
        };
        io::Error::other(format!("cannot keep the recorder in {}: {cause}; set XDG_STATE_HOME", directory.display()))
    })
}

impl Installed {
    /// In the first of `directories` that will do, or else in this process's memory.
    pub fn somewhere(mut directories: impl Iterator<Item = PathBuf>, library: Preload) -> io::Result<Self> {
        if let Some(path) = directories.find_map(|directory| install_in(&directory, library).ok()) {
            return Ok(Self { path, _memory: None });
        }
        let mut memory = File::from(memfd_create(library.file_name().as_str(), MFdFlags::MFD_CLOEXEC)?);
        memory.write_all(library.image())?;
        // Not /proc/self, which would mean something else in a rank's children and in a debugger.
        Ok(Self {
            path: format!("/proc/{}/fd/{}", std::process::id(), memory.as_raw_fd()).into(),
            _memory: Some(memory),
        })
    }
}
