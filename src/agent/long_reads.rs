//! Requests that are answered by a worker thread, so that the thread that owns ptrace stays free.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use crossbeam::channel::{Receiver, Sender, unbounded};
use nix::sys::eventfd::{EfdFlags, EventFd};

use super::meter::Meter;
use super::outbox::Outbox;
use crate::checks::{DamagedZone, Found};
use crate::os::OrLog;
use crate::protocol::{AgentError, AgentReply, Notice};
use crate::pt_set::ProcessId;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);
/// As much as the main thread has, since a worker runs the same code.
const STACK_SIZE: usize = 8 << 20;
/// Requests are numbered from 1.
const NO_REQUEST: u64 = 0;

pub(super) enum Finished {
    Reply(AgentReply),
    /// A file for the session to fetch, and the reply that tells it so.
    Unfetched(std::fs::File, AgentReply),
    /// It answers no request.
    HeapScan(ProcessId, Option<HeapScan>),
}

pub(super) type HeapScan = Vec<(Option<DamagedZone>, Found)>;

struct LongRead {
    meter: Arc<Meter>,
    worker: thread::JoinHandle<()>,
    next_progress: Instant,
}

pub(super) struct LongReads {
    /// By the number of the request.
    running: BTreeMap<u64, LongRead>,
    from_workers: Sender<(u64, Finished)>,
    results: Receiver<(u64, Finished)>,
    /// Readable when there are results.
    wake: Arc<EventFd>,
}

impl LongReads {
    pub fn new() -> io::Result<Self> {
        let wake = Arc::new(EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?);
        let (from_workers, results) = unbounded();
        Ok(Self { running: BTreeMap::new(), from_workers, results, wake })
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.wake.as_fd()
    }

    /// `work` must not call ptrace, and must end soon after its meter is cancelled. Gives a reply only if it fails.
    pub fn start(
        &mut self,
        request: u64,
        processes: usize,
        work: impl FnOnce(&Meter) -> Finished + Send + 'static,
    ) -> Option<AgentReply> {
        tracing::debug!(request, processes, "a long read goes on in a worker");
        let meter = Arc::new(Meter::unlimited(processes));
        let own_meter = meter.clone();
        match self.spawn(request, move || work(&own_meter)) {
            Ok(worker) => {
                self.running
                    .insert(request, LongRead { meter, worker, next_progress: Instant::now() + PROGRESS_INTERVAL });
                None
            }
            Err(error) => Some(AgentReply::Failed(AgentError::io(format!("cannot start a thread: {error}")))),
        }
    }

    /// For work that nobody has asked for, and that ends when its process moves.
    pub fn start_unasked(&self, work: impl FnOnce() -> Finished + Send + 'static) -> io::Result<()> {
        self.spawn(NO_REQUEST, work).map(drop)
    }

    fn spawn(
        &self,
        request: u64,
        work: impl FnOnce() -> Finished + Send + 'static,
    ) -> io::Result<thread::JoinHandle<()>> {
        let (results, wake) = (self.from_workers.clone(), self.wake.clone());
        thread::Builder::new().name("long read".into()).stack_size(STACK_SIZE).spawn(move || {
            results.send((request, work())).or_log("hand over the result of a long read");
            wake.write(1).or_log("wake the agent");
        })
    }

    pub fn cancel(&self, request: u64) {
        if let Some(read) = self.running.get(&request) {
            tracing::debug!(request, "cancelling a long read");
            read.meter.cancel();
        }
    }

    /// Call when the descriptor is readable.
    pub fn take_finished(&mut self) -> Vec<(u64, Finished)> {
        self.wake.read().or_log("reset the count of finished reads");
        let finished: Vec<_> = self.results.try_iter().collect();
        for (request, _) in finished.iter().filter(|(request, _)| *request != NO_REQUEST) {
            let (done, total) = self.running.remove(request).map(|read| read.meter.progress()).unwrap_or_default();
            tracing::debug!(request, done, total, "a long read has ended");
        }
        finished
    }

    /// Returns how soon to call this again.
    pub fn report_progress(&mut self, outbox: &mut Outbox) -> Option<Duration> {
        let report = |(&request, read): (&u64, &mut LongRead)| {
            let now = Instant::now();
            if now >= read.next_progress {
                let (done, total) = read.meter.progress();
                tracing::debug!(request, done, total, "a long read is in progress");
                outbox.post(Notice::Progress { request, done, total });
                outbox.flush();
                read.next_progress = now + PROGRESS_INTERVAL;
            }
            read.next_progress - now
        };
        self.running.iter_mut().map(report).min()
    }

    /// Waits for the workers, so that each can remove the files that it has begun.
    pub fn cancel_all(&mut self) {
        self.running.values().for_each(|read| read.meter.cancel());
        for read in std::mem::take(&mut self.running).into_values() {
            // The panic hook has reported a panic already.
            _ = read.worker.join();
        }
    }
}
