//! The files that ranks write into a recording. hpd reads only their headers; `shim/replay/` has the rest.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use super::error::RecordingError;
use super::layout::{Header, MAGIC, VERSION, suffix};
use crate::debuginfo::open_regular;

const HEADER_BYTES: u64 = size_of::<Header>() as u64;

pub(super) struct RankFile {
    pub path: PathBuf,
    pub name: String,
    pub rank: u32,
    pub thread: u32,
    pub suffix: &'static str,
}

impl RankFile {
    /// `None` unless it is the name of such a file.
    pub fn named(directory: &Path, name: &str) -> Option<Self> {
        let [rank, thread, ending] = name.split('.').collect::<Vec<_>>()[..] else { return None };
        let suffixes = [suffix::CALLS, suffix::INPUTS, suffix::CANCELS, suffix::DATA, suffix::SENT];
        let suffix = suffixes.into_iter().find(|&it| it == ending)?;
        let (rank, thread) = (rank.parse().ok()?, thread.parse().ok()?);
        Some(Self { path: directory.join(name), name: name.to_owned(), rank, thread, suffix })
    }

    pub fn all_in(directory: &Path) -> io::Result<Vec<Self>> {
        let names = directory.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        Ok(names.iter().filter_map(|name| Self::named(directory, name.to_str()?)).collect())
    }

    pub fn damaged(&self, why: impl ToString) -> RecordingError {
        RecordingError::Damaged(self.path.clone(), why.to_string())
    }

    fn unreadable(&self, error: &io::Error) -> RecordingError {
        match error.kind() {
            io::ErrorKind::NotFound => self.damaged("is missing"),
            io::ErrorKind::UnexpectedEof => self.damaged("is cut short"),
            kind => self.damaged(format!("cannot be read: {kind}")),
        }
    }

    /// The file stands after the header. `None` for one whose rank died while it was making it.
    fn open(&self) -> Result<Option<(File, Header)>, RecordingError> {
        let (mut header, mut bytes) = (Header::default(), Vec::new());
        let file = open_regular(&self.path).map_err(|error| self.unreadable(&error))?;
        let size = (&file).take(HEADER_BYTES).read_to_end(&mut bytes).and_then(|_| file.metadata());
        let size = size.map_err(|error| self.unreadable(&error))?.len();
        bytemuck::bytes_of_mut(&mut header)[..bytes.len()].copy_from_slice(&bytes);
        match header {
            _ if bytes.iter().all(|&byte| byte == 0) => Ok(None),
            _ if size < HEADER_BYTES => Err(self.damaged("is cut short")),
            Header { magic: MAGIC, version: VERSION, length, .. } if length <= size - HEADER_BYTES => {
                Ok(Some((file, header)))
            }
            Header { magic: MAGIC, version: VERSION, .. } => Err(self.damaged("is cut short")),
            _ => Err(self.damaged("does not start as the files of a recording do")),
        }
    }

    pub fn header(&self) -> Result<Header, RecordingError> {
        Ok(self.open()?.map(|(_, header)| header).unwrap_or_default())
    }

    /// Drops the space that its rank had reserved.
    pub fn trim(&self, header: &Header) -> io::Result<()> {
        File::options().write(true).open(&self.path)?.set_len(HEADER_BYTES + header.length)
    }

    /// Its length and its CRC-32.
    pub fn checksum(&self) -> Result<(u64, u32), RecordingError> {
        let sum = |file: File| {
            let (mut reader, mut hasher, mut length) =
                (BufReader::with_capacity(1 << 18, file), crc32fast::Hasher::new(), 0);
            while let count @ 1.. = reader.fill_buf().inspect(|bytes| hasher.update(bytes))?.len() {
                reader.consume(count);
                length += count as u64;
            }
            Ok((length, hasher.finalize()))
        };
        open_regular(&self.path).and_then(sum).map_err(|error| self.unreadable(&error))
    }

    /// For the data of thread 0: the words that its rank was started with.
    pub fn command(&self) -> Result<Vec<OsString>, RecordingError> {
        let (mut file, _) = self.open()?.ok_or_else(|| self.damaged("is empty"))?;
        let mut read = |length: usize| {
            let mut bytes = vec![0; length];
            file.read_exact(&mut bytes).map(|()| bytes).map_err(|error| self.unreadable(&error))
        };
        let length = read(2)?;
        let words = read(u16::from_le_bytes([length[0], length[1]]).into())?;
        let words = words.strip_suffix(b"\0").ok_or_else(|| self.damaged("has no whole command line"))?;
        Ok(words.split(|&byte| byte == 0).map(|word| OsString::from_vec(word.to_vec())).collect())
    }
}
