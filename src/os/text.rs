//! The one place where a user's file becomes text: UTF-8, or what its byte-order mark says.
//!
//! Bytes that are not valid become U+FFFD. They do no harm in a comment; elsewhere, `check` names the cause.

use std::io::{self, BufRead, ErrorKind};

use encoding_rs::{Decoder, UTF_8};

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error("this is not a text file, or it is UTF-16 with no byte-order mark; save it as UTF-8")]
    Binary,
    #[error("this text is neither UTF-8 nor UTF-16 with a byte-order mark; save it as UTF-8")]
    UnknownEncoding,
    #[error("{0}")]
    LongLine(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// `is_last` ends the decoder's use.
fn decode_part(decoder: &mut Decoder, bytes: &[u8], is_last: bool) -> String {
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
    // With that capacity it takes all of `bytes`.
    _ = decoder.decode_to_string(bytes, &mut text, is_last);
    text
}

pub fn decode(bytes: &[u8]) -> String {
    decode_part(&mut UTF_8.new_decoder(), bytes, true)
}

/// Fails if `text` is not what the file's author wrote.
pub fn check(text: &str) -> Result<(), TextError> {
    if text.contains('\0') {
        Err(TextError::Binary)
    } else if text.contains(char::REPLACEMENT_CHARACTER) {
        Err(TextError::UnknownEncoding)
    } else {
        Ok(())
    }
}

/// Lines that end in LF, CRLF or CR. It never waits for more than the next, so it serves a pipe that is being written.
pub struct Lines<R> {
    input: R,
    /// `None` after the end of the input, or an error.
    decoder: Option<Decoder>,
    /// Decoded, and still to be returned from `start` on.
    text: String,
    start: usize,
    follows_return: bool,
    max_line: usize,
    too_long: String,
}

impl<R: BufRead> Lines<R> {
    /// A line of more than `max_line` bytes is an error, and the first error ends the lines.
    pub fn new(input: R, max_line: usize) -> Self {
        let decoder = Some(UTF_8.new_decoder());
        let too_long = format!("a line can have at most {max_line} bytes");
        Self { input, decoder, text: String::new(), start: 0, follows_return: false, max_line, too_long }
    }

    /// For a caller whose own limit is lower.
    pub fn with_error_for_long_line(self, too_long: String) -> Self {
        Self { too_long, ..self }
    }

    /// Returns false at the end of the input.
    fn refill(&mut self) -> Result<bool, TextError> {
        let Some(mut decoder) = self.decoder.take() else { return Ok(false) };
        let count = loop {
            match self.input.fill_buf() {
                Ok(bytes) => {
                    (self.text, self.start) = (decode_part(&mut decoder, bytes, bytes.is_empty()), 0);
                    break bytes.len();
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        };
        self.input.consume(count);
        self.decoder = Some(decoder).filter(|_| count > 0);
        Ok(true)
    }

    fn line(&mut self) -> Result<Option<String>, TextError> {
        let mut line = String::new();
        loop {
            if self.start == self.text.len() {
                if self.refill()? {
                    continue;
                }
                return Ok(Some(line).filter(|line| !line.is_empty()));
            }
            let rest = &self.text[self.start..];
            if std::mem::take(&mut self.follows_return) && rest.starts_with('\n') {
                self.start += 1;
                continue;
            }
            let end = rest.find(['\r', '\n']);
            line += &rest[..end.unwrap_or(rest.len())];
            if line.len() > self.max_line {
                (self.decoder, self.start) = (None, self.text.len());
                return check(&line).and(Err(TextError::LongLine(self.too_long.clone())));
            }
            self.start += end.map_or(rest.len(), |end| end + 1);
            if let Some(end) = end {
                self.follows_return = rest[end..].starts_with('\r');
                return Ok(Some(line));
            }
        }
    }
}

impl<R: BufRead> Iterator for Lines<R> {
    type Item = Result<String, TextError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.line().transpose()
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, Read};

    use super::*;

    #[test]
    fn every_line_end_and_encoding_gives_the_same_lines_in_pieces_of_any_size() {
        for ending in ["\n", "\r\n", "\r"] {
            let plain = "é“\n\nb\n".replace('\n', ending);
            let marked = format!("\u{feff}{plain}");
            let wide = |to_bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
            let saved = [wide(u16::to_le_bytes), wide(u16::to_be_bytes), plain.trim_end().into(), marked.into()];
            for (bytes, size) in saved.iter().flat_map(|bytes| [1, 2, 3, 100].map(|size| (bytes, size))) {
                let lines: Result<Vec<_>, _> = Lines::new(BufReader::with_capacity(size, &bytes[..]), 10).collect();
                assert_eq!(lines.unwrap(), ["é“", "", "b"], "{bytes:?} by {size}");
            }
        }
    }

    #[test]
    fn a_line_comes_without_a_look_at_what_follows() {
        let unreadable = BufReader::new(std::fs::File::open("/").unwrap());
        let mut lines = Lines::new(b"q\r".chain(unreadable), 10);
        assert_eq!(lines.next().unwrap().unwrap(), "q");
        assert!(lines.next().unwrap().is_err() && lines.next().is_none());
    }

    #[test]
    fn endless_input_is_refused() {
        for (byte, cause) in [(0, "not a text file"), (b'x', "at most 100 bytes"), (0xe9, "neither UTF-8")] {
            let mut lines = Lines::new(BufReader::new(std::io::repeat(byte)), 100);
            assert!(lines.next().unwrap().unwrap_err().to_string().contains(cause) && lines.next().is_none());
        }
    }
}
