//! Messages over a secure channel. Sending never blocks, and each side shows once a second that it is alive.

use std::io::{self, BufWriter, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::os::log::{self, Record};
use crate::protocol;
use crate::protocol::secure::{Channel, Half};

const BEAT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Closed,
    Silent,
}

/// The log travels beside the messages, so neither end's owner has to know of it.
#[derive(Serialize, Deserialize)]
enum Frame<T, R> {
    Message(T),
    Log(R),
}

impl<T: Serialize> Frame<&T, &Record> {
    fn encode(&self) -> Arc<[u8]> {
        let mut frame = Vec::new();
        // Only a message that is too large fails, and then nothing is sent. Logging that could come back here.
        _ = protocol::send(&mut frame, self);
        frame.into()
    }
}

/// Dropping it closes the link, after what was sent.
pub struct Link {
    frames: Arc<Sender<Arc<[u8]>>>,
    writer: JoinHandle<()>,
}

fn write_all(outgoing: &mut BufWriter<Half>, frames: &Receiver<Arc<[u8]>>) -> io::Result<()> {
    loop {
        match frames.recv_timeout(BEAT) {
            Ok(first) => {
                [first].into_iter().chain(frames.try_iter()).try_for_each(|frame| outgoing.write_all(&frame))?
            }
            // An empty record is the sign of life, so the count is 0.
            Err(RecvTimeoutError::Timeout) => _ = outgoing.get_mut().write(&[])?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        outgoing.flush()?;
    }
}

impl Link {
    /// `deliver` gets each message, and last how the link ended.
    pub fn start<T: DeserializeOwned>(
        Channel { mut incoming, outgoing }: Channel,
        mut deliver: impl FnMut(Result<T, Ending>) + Send + 'static,
    ) -> io::Result<Self> {
        let (frames, unsent) = unbounded();
        let writer = std::thread::Builder::new().spawn(move || {
            let mut outgoing = BufWriter::new(outgoing);
            // A broken link is noticed where it is read.
            _ = write_all(&mut outgoing, &unsent);
            outgoing.get_ref().close(Shutdown::Write);
        })?;
        std::thread::Builder::new().spawn(move || {
            let error = loop {
                match protocol::receive(&mut incoming) {
                    Ok(Frame::Message(message)) => deliver(Ok(message)),
                    Ok(Frame::Log(record)) => log::accept(record),
                    Err(error) => break error,
                }
            };
            incoming.close(Shutdown::Both);
            let is_silent = matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut);
            deliver(Err(if is_silent { Ending::Silent } else { Ending::Closed }));
        })?;
        Ok(Self { frames: Arc::new(frames), writer })
    }

    /// Sends this process's log and panics over this link, which leads towards the session, for as long as it lasts.
    pub fn carry_log(&self) {
        let frames = Arc::downgrade(&self.frames);
        log::forward_to(move |record| {
            frames.upgrade().is_some_and(|frames| frames.send(Frame::<&(), _>::Log(record).encode()).is_ok())
        });
    }

    pub(super) fn encode(message: &impl Serialize) -> Arc<[u8]> {
        Frame::Message(message).encode()
    }

    /// A broken link is noticed where it is read.
    pub(super) fn send_encoded(&self, frame: Arc<[u8]>) {
        _ = self.frames.send(frame);
    }

    pub fn send(&self, message: &impl Serialize) {
        self.send_encoded(Self::encode(message));
    }

    /// Returns when all that was sent has gone out, or cannot.
    pub fn finish(self) {
        drop(self.frames);
        // The panic hook has reported a panic already.
        _ = self.writer.join();
    }
}
