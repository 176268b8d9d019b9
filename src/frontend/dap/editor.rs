//! The connection to the editor: the requests that wait their turn, and the sending of responses and events.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::fd::AsFd;

use crossbeam::channel::{Receiver, bounded, never};
use emmy_dap_types::events::{Event, OutputEventBody};
use emmy_dap_types::requests::{CancelArguments, InitializeArguments};
use emmy_dap_types::types::OutputEventCategory;
use nix::poll::{PollFd, PollFlags, poll};
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::error::{Refusal, Result, refuse};
use super::framing::{Reader, Request, Unreadable};
use crate::os::OrLog;

/// The bytes of the requests that may wait their turn. Each counts for at least `LEAST_WEIGHT`.
const MAX_WAITING: usize = 16 << 20;
const LEAST_WEIGHT: usize = 4 << 10;
/// How long the start of a refused body is awaited, for the number of its request.
const BODY_PATIENCE_MS: u8 = 100;
const READER_PATIENCE_MS: u16 = 2000;
/// The requests whose failure the user would otherwise not see.
const SHOWN_FAILURES: [&str; 9] =
    ["launch", "attach", "configurationDone", "restart", "continue", "pause", "next", "stepIn", "stepOut"];

pub type Incoming = std::result::Result<Request, Unreadable>;

pub struct Editor {
    pub incoming: Receiver<Incoming>,
    /// Only to see whether the editor has closed it.
    input: File,
    /// `None` once a write has failed.
    output: Option<File>,
    last_seq: u64,
    waiting: VecDeque<Request>,
    waiting_weight: usize,
    /// The requests under way that the editor has cancelled.
    cancelled: VecDeque<i64>,
    pub is_gone: bool,
    /// What `initialize` has said.
    pub settings: Option<InitializeArguments>,
}

impl Request {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let none = json!({});
        Ok(T::deserialize(if self.arguments.is_null() { &none } else { &self.arguments })?)
    }

    fn weight(&self) -> usize {
        self.size.max(LEAST_WEIGHT)
    }
}

fn has_input(input: &BufReader<File>) -> bool {
    let mut watched = [PollFd::new(input.get_ref().as_fd(), PollFlags::POLLIN)];
    !input.buffer().is_empty() || poll(&mut watched, BODY_PATIENCE_MS).is_ok_and(|count| count > 0)
}

/// Waits for an editor that reads slowly, but not for one that has closed `input` and reads no more.
fn write_while_heard(output: &mut File, input: &File, bytes: &[u8]) -> io::Result<()> {
    let is_ready = |file: &File, flags, patience: u16| poll(&mut [PollFd::new(file.as_fd(), flags)], patience) != Ok(0);
    // A pipe that has room takes so much without blocking.
    for piece in bytes.chunks(libc::PIPE_BUF) {
        while !is_ready(output, PollFlags::POLLOUT, READER_PATIENCE_MS) {
            if is_ready(input, PollFlags::from_bits_retain(libc::POLLRDHUP), 0) {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        output.write_all(piece)?;
    }
    Ok(())
}

impl Editor {
    /// Standard input and output become /dev/null, so that nothing else can disturb the protocol.
    pub fn open() -> io::Result<Self> {
        let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let nothing = File::options().read(true).write(true).open("/dev/null")?;
        nix::unistd::dup2_stdin(&nothing).and(nix::unistd::dup2_stdout(&nothing))?;
        let ((sender, incoming), requests) = (bounded(1), BufReader::new(input.try_clone()?));
        let read = move || Reader::new(requests, has_input).all(|it| sender.send(it).is_ok());
        std::thread::Builder::new().spawn(read)?;
        let (last_seq, waiting, waiting_weight, cancelled, is_gone, settings) = Default::default();
        Ok(Self {
            incoming,
            input,
            output: Some(output),
            last_seq,
            waiting,
            waiting_weight,
            cancelled,
            is_gone,
            settings,
        })
    }

    /// Takes what came on `incoming`, where `None` is its end. A `cancel` and a fault are answered at once.
    pub fn take_in(&mut self, message: Option<Incoming>) {
        match message {
            None => (self.is_gone, self.incoming) = (true, never()),
            Some(Err(Unreadable { seq, command, fault })) => self.answer(seq, &command, refuse(fault)),
            Some(Ok(request)) if request.command == "cancel" => {
                let outcome = request.read().map(|it: CancelArguments| it.request_id.map(|seq| self.cancel(seq)));
                self.respond(&request, outcome.map(|_| Json::Null));
            }
            Some(Ok(request)) if self.waiting_weight + request.weight() > MAX_WAITING => {
                self.respond(&request, refuse("too many requests are waiting"));
            }
            Some(Ok(request)) => {
                self.waiting_weight += request.weight();
                self.waiting.push_back(request);
            }
        }
    }

    fn cancel(&mut self, seq: i64) {
        match self.waiting.iter().position(|it| it.seq == seq).and_then(|index| self.waiting.remove(index)) {
            Some(request) => {
                self.waiting_weight -= request.weight();
                self.respond(&request, Err(Refusal::Cancelled));
            }
            None => {
                // Only two requests can be under way, so older entries are of those that had ended.
                self.cancelled.push_front(seq);
                self.cancelled.truncate(16);
            }
        }
    }

    pub fn has_cancelled(&self, seq: i64) -> bool {
        self.cancelled.contains(&seq)
    }

    pub fn next_request(&mut self) -> Option<Request> {
        self.waiting.pop_front().inspect(|request| self.waiting_weight -= request.weight())
    }

    pub fn has_waiting(&self, commands: &[&str]) -> bool {
        self.waiting.iter().any(|request| commands.contains(&request.command.as_str()))
    }

    pub fn wants_to_end(&self) -> bool {
        self.is_gone || self.has_waiting(&["disconnect", "terminate"])
    }

    /// A null body is left out.
    pub fn respond(&mut self, request: &Request, outcome: Result<Json>) {
        self.answer(request.seq, &request.command, outcome);
    }

    fn answer(&mut self, seq: i64, command: &str, outcome: Result<Json>) {
        let mut response =
            json!({"type": "response", "request_seq": seq, "command": command, "success": outcome.is_ok()});
        match outcome {
            Ok(Json::Null) => {}
            Ok(body) => response["body"] = body,
            Err(refusal) => {
                let is_shown = SHOWN_FAILURES.contains(&command) && !matches!(refusal, Refusal::Cancelled);
                response["message"] = refusal.to_string().into();
                response["body"] = json!({"error": {"id": 1, "format": refusal.to_string(), "showUser": is_shown}});
            }
        }
        self.send(response);
    }

    pub fn event(&mut self, event: Event) {
        let mut message = json!(event);
        message["type"] = "event".into();
        self.send(message);
    }

    pub fn output(&mut self, category: OutputEventCategory, output: String) {
        self.event(Event::Output(OutputEventBody { category: Some(category), output, ..Default::default() }));
    }

    /// A line in the debug console.
    pub fn note(&mut self, text: &str) {
        self.output(OutputEventCategory::Console, format!("{}\n", crate::os::escape(text)));
    }

    fn send(&mut self, mut message: Json) {
        self.last_seq += 1;
        message["seq"] = self.last_seq.into();
        drop_nulls(&mut message);
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        self.output.take_if(|output| {
            write_while_heard(output, &self.input, framed.as_bytes()).or_log("write to the editor").is_none()
        });
        self.is_gone |= self.output.is_none();
    }

    pub fn has(&self, setting: impl Fn(&InitializeArguments) -> Option<bool>) -> bool {
        self.settings.as_ref().and_then(setting) == Some(true)
    }

    /// The number that the editor gives to the first line.
    pub fn first_line(&self) -> i64 {
        self.has(|it| it.lines_start_at1.or(Some(true))).into()
    }

    pub fn first_column(&self) -> i64 {
        self.has(|it| it.columns_start_at1.or(Some(true))).into()
    }

    /// hpd's number of a line, as the editor counts.
    pub fn line(&self, number: u32) -> i64 {
        i64::from(number) - 1 + self.first_line()
    }
}

/// The schema wants an unset field left out. Only `dataId` must be there, and is null for "cannot be watched".
fn drop_nulls(value: &mut Json) {
    match value {
        Json::Object(fields) => {
            fields.retain(|name, value| !value.is_null() || name == "dataId");
            fields.values_mut().for_each(drop_nulls);
        }
        Json::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
