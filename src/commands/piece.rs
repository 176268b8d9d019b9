//! One piece of output, in the forms that different front ends need.

use std::borrow::Cow;

use crate::protocol::Stream;
use crate::protocol::console::TextKind;
use crate::render::{Event, Level};

pub(super) struct Piece {
    pub stream: Stream,
    /// Whole lines with no colour. It is empty if text leaves this out.
    pub text: Vec<u8>,
    pub coloured: Option<Vec<u8>>,
    pub json: InJson,
    /// It is the program's own.
    pub is_output: bool,
}

pub(super) enum InJson {
    Events(Vec<u8>),
    /// The reply to the running command has it.
    InReply,
    /// It was made for a front end that shows text.
    Unknown,
}

impl Piece {
    pub fn weight(&self) -> usize {
        self.text.len() + if let InJson::Events(lines) = &self.json { lines.len() } else { 0 }
    }

    pub fn kind(&self) -> TextKind {
        match self.json {
            _ if self.is_output => TextKind::ProgramOutput,
            InJson::InReply => TextKind::Reply,
            _ => TextKind::Other,
        }
    }

    /// What to send to a front end. `is_its_own` unless the piece was made for an earlier one.
    pub fn form(&self, is_json: bool, is_its_own: bool) -> (Stream, Cow<'_, [u8]>) {
        if !is_json {
            return (self.stream, self.coloured.as_ref().filter(|_| is_its_own).unwrap_or(&self.text).into());
        }
        let lines = match &self.json {
            InJson::Events(lines) => lines.into(),
            InJson::InReply if is_its_own => Cow::default(),
            _ if self.text.is_empty() => Cow::default(),
            _ => {
                let text = String::from_utf8_lossy(&self.text);
                Event::message(Level::Earlier, text.strip_suffix('\n').unwrap_or(&text)).json_line().into()
            }
        };
        (Stream::Out, lines)
    }
}
