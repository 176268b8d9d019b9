//! A node file, which has a host's name on a line for each slot.

use std::io::{BufReader, Read};

use super::MAX_RANKS;
use crate::os::text::{self, Lines, TextError};

const MAX_BYTES: u64 = 64 << 20;
const MAX_LINE: usize = 1 << 16;

#[derive(Debug, thiserror::Error)]
pub enum NodeFileError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Text(#[from] TextError),
    #[error("it has more than {MAX_RANKS} lines")]
    TooManyLines,
    #[error("it is larger than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it names no host")]
    NoHost,
}

/// The host of each slot. Empty lines and comments do not count.
pub fn read_node_file(input: impl Read) -> Result<Vec<String>, NodeFileError> {
    let (mut input, mut hosts) = (BufReader::new(input.take(MAX_BYTES + 1)), Vec::new());
    for line in Lines::new(&mut input, MAX_LINE) {
        if let Some(host) = line?.split_whitespace().next().filter(|host| !host.starts_with('#')) {
            text::check(host)?;
            hosts.push(host.to_owned());
        }
        if hosts.len() > MAX_RANKS as usize {
            return Err(NodeFileError::TooManyLines);
        }
    }
    if input.get_ref().limit() == 0 {
        return Err(NodeFileError::TooLarge);
    }
    if hosts.is_empty() { Err(NodeFileError::NoHost) } else { Ok(hosts) }
}
