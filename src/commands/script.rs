//! Reads lines of commands, however the file was saved.

use std::io::{BufRead, Bytes};

use super::line::MAX_LINE;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Unknown,
    /// UTF-8, or for a line that is not, Windows-1252.
    Narrow,
    Utf16 {
        big_endian: bool,
    },
}

/// Never reads past the end of the line that it returns, so it serves a pipe that is still being written.
pub struct ScriptReader<R> {
    bytes: Bytes<R>,
    encoding: Encoding,
    /// Read while looking for a byte-order mark.
    ahead: Vec<u8>,
    follows_return: bool,
    has_given_up: bool,
}

fn from_windows_1252(byte: u8) -> char {
    match byte {
        0x91 => '‘',
        0x92 => '’',
        0x93 => '“',
        0x94 => '”',
        0x96 => '–',
        0x97 => '—',
        other => other.into(),
    }
}

impl<R: BufRead> ScriptReader<R> {
    pub fn new(input: R) -> Self {
        Self {
            bytes: input.bytes(),
            encoding: Encoding::Unknown,
            ahead: Vec::new(),
            follows_return: false,
            has_given_up: false,
        }
    }

    fn byte(&mut self) -> Result<Option<u8>, String> {
        if self.ahead.is_empty() {
            self.bytes.next().transpose().map_err(|error| error.to_string())
        } else {
            Ok(Some(self.ahead.remove(0)))
        }
    }

    fn detect(&mut self) -> Result<(), String> {
        let first = self.byte()?;
        let second = if matches!(first, Some(0xfe | 0xff)) { self.byte()? } else { None };
        self.encoding = match (first, second) {
            (Some(0xff), Some(0xfe)) => Encoding::Utf16 { big_endian: false },
            (Some(0xfe), Some(0xff)) => Encoding::Utf16 { big_endian: true },
            _ => {
                self.ahead = first.into_iter().chain(second).collect();
                Encoding::Narrow
            }
        };
        Ok(())
    }

    fn unit(&mut self) -> Result<Option<u16>, String> {
        let Some(first) = self.byte()? else { return Ok(None) };
        let Encoding::Utf16 { big_endian } = self.encoding else { return Ok(Some(first.into())) };
        Ok(self.byte()?.map(|second| u16::from_be_bytes(if big_endian { [first, second] } else { [second, first] })))
    }

    fn line(&mut self) -> Result<Option<String>, String> {
        if self.encoding == Encoding::Unknown {
            self.detect()?;
        }
        let mut units = Vec::new();
        loop {
            let unit = self.unit()?;
            let follows_return = std::mem::replace(&mut self.follows_return, unit == Some(13));
            match unit {
                None if units.is_empty() => return Ok(None),
                Some(10) if follows_return => {}
                None | Some(10 | 13) => break,
                Some(0) => {
                    return Err(
                        "this is not a text file, or it is UTF-16 with no byte-order mark; save it as UTF-8".to_owned()
                    );
                }
                // What is kept is enough for the line to be refused. One that goes on for ever ends the input.
                Some(_) if units.len() > 8 * MAX_LINE => return Err(super::line::too_long()),
                Some(unit) => units.push(unit),
            }
        }
        let narrow = || units.iter().map(|&unit| unit as u8);
        Ok(Some(match self.encoding {
            Encoding::Utf16 { .. } => String::from_utf16_lossy(&units),
            _ => String::from_utf8(narrow().collect()).unwrap_or_else(|_| narrow().map(from_windows_1252).collect()),
        }))
    }
}

/// Ends after its first error.
impl<R: BufRead> Iterator for ScriptReader<R> {
    type Item = Result<String, String>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_given_up {
            return None;
        }
        self.line().inspect_err(|_| self.has_given_up = true).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(bytes: &[u8]) -> Vec<String> {
        ScriptReader::new(bytes).map(Result::unwrap).collect()
    }

    #[test]
    fn every_line_end_and_encoding_gives_the_same_lines() {
        let wide =
            |to_bytes: fn(u16) -> [u8; 2]| "\u{feff}é“\r\n\r\nb".encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
        for bytes in [
            "é“\n\nb\n".into(),
            "é“\r\rb".into(),
            b"\xe9\x93\r\n\r\nb".to_vec(),
            wide(u16::to_le_bytes),
            wide(u16::to_be_bytes),
        ] {
            assert_eq!(lines(&bytes), ["é“", "", "b"]);
        }
    }

    #[test]
    fn endless_input_is_refused() {
        for byte in [0, b'x'] {
            let mut reader = ScriptReader::new(std::io::BufReader::new(std::io::repeat(byte)));
            assert!(reader.next().unwrap().is_err() && reader.next().is_none());
        }
    }
}
