//! Reads the protocol's messages: headers, an empty line, and so many bytes of JSON.
//!
//! After a fault it looks for the next `Content-Length` line, which valid JSON cannot hold. So a false length or a
//! damaged header costs no later request.

use std::io::{self, BufRead, Read};

use serde::Deserialize;

pub const MAX_MESSAGE: u64 = 4 << 20;
/// Of a longer line only the end is kept, which is where a header would be.
const MAX_LINE: usize = 1024;
const LENGTH: &[u8] = b"content-length:";

#[derive(Debug, Deserialize)]
pub struct Request {
    pub seq: i64,
    #[serde(rename = "type")]
    kind: String,
    pub command: String,
    #[serde(default)]
    pub arguments: serde_json::Value,
    /// The bytes that it came in.
    #[serde(skip)]
    pub size: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("a message must start with a Content-Length header that has a number")]
    Header,
    #[error("a message may have at most {MAX_MESSAGE} bytes")]
    TooLarge,
    #[error("the message is not a request: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the message is not a request: its type must be \"request\"")]
    Kind,
}

/// A message that is no request, with what its text shows of the request that was meant.
#[derive(Debug)]
pub struct Unreadable {
    /// 0 if it is unknown.
    pub seq: i64,
    pub command: String,
    pub fault: Fault,
}

impl Unreadable {
    fn new(text: &[u8], fault: Fault) -> Self {
        let field = |name: &str| {
            let rest = &text[memchr::memmem::find(text, name.as_bytes())? + name.len()..];
            let value = rest.trim_ascii_start().strip_prefix(b":")?;
            serde_json::Deserializer::from_slice(value).into_iter::<serde_json::Value>().next()?.ok()
        };
        let command = field("\"command\"").and_then(|it| it.as_str().map(str::to_owned));
        Self {
            seq: field("\"seq\"").and_then(|it| it.as_i64()).unwrap_or(0),
            command: command.unwrap_or_default(),
            fault,
        }
    }
}

pub struct Reader<R> {
    input: R,
    /// Whether `input` has bytes, or soon gets some.
    is_ready: fn(&R) -> bool,
    /// A fault has been told, and what follows it is passed over up to the next header.
    is_lost: bool,
}

impl<R: BufRead> Reader<R> {
    pub fn new(input: R, is_ready: fn(&R) -> bool) -> Self {
        Self { input, is_ready, is_lost: false }
    }

    /// Without blanks at its ends. `None` at the end of the input.
    fn line(&mut self) -> Option<Vec<u8>> {
        let mut line = Vec::new();
        while !line.ends_with(b"\n") {
            line.drain(..line.len().saturating_sub(MAX_LINE));
            self.input.by_ref().take(1 << 16).read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        }
        Some(line.trim_ascii().to_ascii_lowercase())
    }

    /// The length of the body that follows, or `None` within for a header that has none.
    fn header(&mut self) -> Option<Option<u64>> {
        let (mut length, mut has_text) = (None, false);
        loop {
            let line = self.line()?;
            if let Some(at) = memchr::memmem::rfind(&line, LENGTH) {
                let digits = line[at + LENGTH.len()..].trim_ascii();
                let is_number = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
                length = is_number.then(|| String::from_utf8_lossy(digits).parse().unwrap_or(u64::MAX));
                self.is_lost = false;
            }
            has_text |= !line.is_empty() && !self.is_lost;
            if line.is_empty() && has_text {
                return Some(length);
            }
        }
    }

    fn lose_track(&mut self, fault: Fault) -> io::Result<Unreadable> {
        self.is_lost = true;
        let start = if (self.is_ready)(&self.input) { self.input.fill_buf()? } else { &[] };
        // What is waiting may already be the next message.
        let end = memchr::memmem::find(&start.to_ascii_lowercase(), LENGTH).unwrap_or(start.len());
        Ok(Unreadable::new(&start[..end], fault))
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Request, Unreadable>;

    fn next(&mut self) -> Option<Self::Item> {
        let length = match self.header()? {
            Some(length @ ..=MAX_MESSAGE) => length,
            other => return self.lose_track(other.map_or(Fault::Header, |_| Fault::TooLarge)).ok().map(Err),
        };
        let mut body = Vec::new();
        self.input.by_ref().take(length).read_to_end(&mut body).ok().filter(|&count| count as u64 == length)?;
        Some(match serde_json::from_slice::<Request>(&body) {
            Ok(request) if request.kind == "request" => Ok(Request { size: body.len(), ..request }),
            Ok(_) => Err(Unreadable::new(&body, Fault::Kind)),
            Err(error) => {
                self.is_lost = true;
                Err(Unreadable::new(&body, error.into()))
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const BODY: &str = r#"{"seq": 7, "type": "request", "command": "threads"}"#;

    fn good() -> String {
        format!("Content-Length: {}\r\n\r\n{BODY}", BODY.len())
    }

    /// The number of each request, and of each fault its negative.
    fn read(bytes: &[u8]) -> Vec<i64> {
        Reader::new(bytes, |_| true).map(|it| it.map_or_else(|fault| -fault.seq, |request| request.seq)).collect()
    }

    #[test]
    fn other_line_ends_letter_case_and_headers_do_not_matter() {
        let length = BODY.len();
        let text =
            format!("\r\ncontent-length:{length}\n\n{BODY}\nContent-Length: {length}\r\nContent-Type: x\r\n\r\n{BODY}");
        assert_eq!(read(text.as_bytes()), [7, 7]);
    }

    #[test]
    fn a_fault_is_told_once_and_costs_no_later_request() {
        let large = format!(r#"{{"seq": 3, "text": "{}"}}"#, "Content-Length: 5".repeat(1 << 18));
        for (bad, seq) in [
            ("Content-Length: 99999999999999999999999\r\n\r\n".to_owned(), 0),
            (format!("Content-Length: {}\r\n\r\n{large}", large.len()), -3),
            (format!("Content-Length: -1\r\n\r\n{BODY}\r\n\r\n"), -7),
            (format!("Content-Length: 12\r\n\r\n{BODY}"), -7),
            ("Content-Length: 0\r\n\r\n".to_owned(), 0),
            ("hello\r\n\r\n".to_owned(), 0),
            (good().replace("request", "nothing"), -7),
        ] {
            assert_eq!(read(format!("{bad}{}", good()).as_bytes()), [seq, 7], "{}", &bad[..bad.len().min(60)]);
        }
    }

    proptest! {
        #[test]
        fn a_request_after_any_bytes_is_read(noise: Vec<u8>) {
            prop_assert_eq!(read(&[noise, good().into_bytes()].concat()).pop(), Some(7));
        }
    }
}
