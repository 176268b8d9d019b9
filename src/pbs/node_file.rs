//! A node file, which has a host's name on a line for each slot.

use std::io::{BufReader, Read};

use super::MAX_RANKS;
use crate::os::text::{self, Lines};

const MAX_BYTES: u64 = 64 << 20;
const MAX_LINE: usize = 1 << 16;

/// The host of each slot. Empty lines and comments do not count.
pub fn read_node_file(input: impl Read) -> Result<Vec<String>, String> {
    let (mut input, mut hosts) = (BufReader::new(input.take(MAX_BYTES + 1)), Vec::new());
    for line in Lines::new(&mut input, MAX_LINE) {
        if let Some(host) =
            line.map_err(|error| error.to_string())?.split_whitespace().next().filter(|host| !host.starts_with('#'))
        {
            text::check(host).map_err(|error| error.to_string())?;
            hosts.push(host.to_owned());
        }
        if hosts.len() > MAX_RANKS as usize {
            return Err(format!("it has more than {MAX_RANKS} lines"));
        }
    }
    if input.get_ref().limit() == 0 {
        return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
    }
    if hosts.is_empty() { Err("it names no host".to_owned()) } else { Ok(hosts) }
}
