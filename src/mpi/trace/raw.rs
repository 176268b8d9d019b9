//! Reads the files that the ranks wrote.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::layout::{BLOCK_WORDS, HEADER_BYTES, Header, VERSION, block_offset};
use crate::debuginfo::open_regular;

#[derive(Clone)]
pub(super) struct RawFile {
    path: PathBuf,
    pub rank: u32,
    number: u32,
    pub header: Header,
}

impl RawFile {
    /// By rank, and within one its main thread first. A file that never got its header is left out.
    pub fn all_in(directory: &Path) -> io::Result<Vec<Self>> {
        let open = |entry: std::fs::DirEntry| {
            let (name, mut bytes) = (entry.file_name(), [0; size_of::<Header>()]);
            let (rank, number) = name.to_str()?.split_once('.')?;
            open_regular(&entry.path()).ok()?.read_exact_at(&mut bytes, 0).ok()?;
            let header: Header = bytemuck::pod_read_unaligned(&bytes);
            (header.version == VERSION).then_some(Self {
                path: entry.path(),
                rank: rank.parse().ok()?,
                number: number.parse().ok()?,
                header,
            })
        };
        let mut all: Vec<Self> = std::fs::read_dir(directory)?.flatten().filter_map(open).collect();
        all.sort_by_key(|file| (file.rank, file.header.has_called_init == 0, file.number));
        Ok(all)
    }

    pub fn host(&self) -> String {
        String::from_utf8_lossy(&self.header.host).trim_end_matches('\0').to_owned()
    }

    /// Empty after the last.
    pub fn block(&self, index: u64) -> io::Result<Vec<u64>> {
        let (full, rest) = (self.header.words / BLOCK_WORDS as u64, self.header.words as usize % BLOCK_WORDS);
        let (offset, length) = if index < full {
            (block_offset(index), BLOCK_WORDS)
        } else {
            (HEADER_BYTES as u64, if index == full { rest } else { 0 })
        };
        let mut words = vec![0; length];
        open_regular(&self.path)
            .map_err(io::Error::other)?
            .read_exact_at(bytemuck::cast_slice_mut(&mut words), offset)?;
        Ok(words)
    }
}
