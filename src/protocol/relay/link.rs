//! Messages over a secure channel. Sending never blocks, and each side shows once a second that it is alive.

use std::io::{self, BufWriter, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::protocol;
use crate::protocol::secure::{Channel, Half};

const BEAT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Closed,
    Silent,
}

/// Dropping it closes the link, after what was sent.
pub struct Link {
    frames: Sender<Arc<[u8]>>,
    writer: JoinHandle<()>,
}

fn write_all(outgoing: &mut BufWriter<Half>, frames: &Receiver<Arc<[u8]>>) -> io::Result<()> {
    loop {
        match frames.recv_timeout(BEAT) {
            Ok(first) => {
                [first].into_iter().chain(frames.try_iter()).try_for_each(|frame| outgoing.write_all(&frame))?
            }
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
            _ = write_all(&mut outgoing, &unsent);
            outgoing.get_ref().close(Shutdown::Write);
        })?;
        std::thread::Builder::new().spawn(move || {
            let error = loop {
                match protocol::receive(&mut incoming) {
                    Ok(message) => deliver(Ok(message)),
                    Err(error) => break error,
                }
            };
            incoming.close(Shutdown::Both);
            let is_silent = matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut);
            deliver(Err(if is_silent { Ending::Silent } else { Ending::Closed }));
        })?;
        Ok(Self { frames, writer })
    }

    pub(super) fn encode(message: &impl Serialize) -> Arc<[u8]> {
        let mut frame = Vec::new();
        _ = protocol::send(&mut frame, message);
        frame.into()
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
        _ = self.writer.join();
    }
}
