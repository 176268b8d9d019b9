//! One open page: its requests, and what the feed has for it.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Map, Value as Json, json};
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

use super::feed::Feed;
use super::job::{Job, Result, refuse};
use super::requests::Request;
use super::server::{Server, spawn};
use crate::os::{OrLog, escape};
use crate::service::ClientHandle;

const MAX_MESSAGE: usize = 4 << 20;
const MAX_PENDING: usize = 64;
/// A page that hears nothing for several of these knows that its connection is lost.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// Between two batches of lines. A large batch earns a longer pause, so that a flood leaves room for the rest.
const LINES_INTERVAL: Duration = Duration::from_millis(30);
const PAUSE_PER_BYTE: Duration = Duration::from_micros(1);
const WRITE_PATIENCE: Duration = Duration::from_secs(60);

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Each write is whole, since the reading side writes too when it answers a ping.
#[derive(Clone)]
struct Link(Arc<(TcpStream, Mutex<()>)>);

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0.0).read(buffer)
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _turn = locked(&self.0.1);
        (&self.0.0).write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Pending {
    is_cancelled: Arc<AtomicBool>,
    client: ClientHandle,
    only_reads: bool,
}

impl Pending {
    fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::SeqCst);
        self.client.wake();
    }
}

struct Page {
    server: Arc<Server>,
    link: Link,
    writer: Mutex<WebSocket<Link>>,
    pending: Mutex<HashMap<u64, Pending>>,
    is_closed: AtomicBool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum FromPage {
    /// The request is read later, so that a bad one still gets its reply.
    Ask(u64, Json),
    Cancel(u64),
}

/// Returns when the page has gone. What it was reading is then cancelled, and what it was doing goes on.
pub fn serve(link: TcpStream, server: &Arc<Server>) -> io::Result<()> {
    link.set_read_timeout(None)?;
    link.set_write_timeout(Some(WRITE_PATIENCE))?;
    let link = Link(Arc::new((link, Mutex::default())));
    let limits = WebSocketConfig::default().max_message_size(Some(MAX_MESSAGE)).max_frame_size(Some(MAX_MESSAGE));
    let [mut reader, writer] = [(); 2].map(|()| WebSocket::from_raw_socket(link.clone(), Role::Server, Some(limits)));
    let (pending, is_closed) = Default::default();
    let page = Arc::new(Page { server: server.clone(), link, writer: writer.into(), pending, is_closed });
    let teller = page.clone();
    spawn(move || teller.tell_feed())?;
    server.pages.add();
    server.wake_follower();
    while let Some(message) = reader.read().or_log("read from a page") {
        let Message::Text(text) = message else { continue };
        match serde_json::from_str(&text) {
            Ok(FromPage::Ask(id, request)) => page.begin(id, request).unwrap_or_else(|why| page.reply(id, Err(why))),
            Ok(FromPage::Cancel(id)) => locked(&page.pending).get(&id).into_iter().for_each(Pending::cancel),
            Err(error) => page.send(&json!({"complaint": format!("hpd cannot read a message of the page: {error}")})),
        }
    }
    page.close();
    locked(&page.pending).values().filter(|it| it.only_reads).for_each(Pending::cancel);
    server.feed.change(|_| server.pages.remove());
    server.wake_follower();
    Ok(())
}

impl Page {
    fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        self.link.0.0.shutdown(Shutdown::Both).or_log("close the link to a page");
    }

    fn send(&self, message: &Json) {
        self.server.named_files.note(message);
        if locked(&self.writer).send(message.to_string().into()).or_log("write to a page").is_none() {
            self.close();
        }
    }

    fn reply(&self, id: u64, outcome: Result<Json>) {
        self.send(&match outcome {
            Ok(result) => json!({"id": id, "result": result}),
            Err(refusal) => json!({"id": id, "error": escape(&refusal.to_string())}),
        });
    }

    fn begin(self: &Arc<Self>, id: u64, request: Json) -> Result {
        let (request, mut pending) = (Request::deserialize(request).or_else(refuse)?, locked(&self.pending));
        let only_reads = request.only_reads();
        // Reads that are stuck must not keep the user from halting the job.
        if pending.values().filter(|it| it.only_reads == only_reads).count() >= MAX_PENDING || pending.contains_key(&id)
        {
            return refuse(format!("a page may have at most {MAX_PENDING} requests pending, each with its own number"));
        }
        let (client, is_cancelled, page) = (self.server.service.connect(), Arc::<AtomicBool>::default(), self.clone());
        let own = Pending { is_cancelled: is_cancelled.clone(), client: client.handle(), only_reads };
        spawn(move || {
            let mut job = Job::new(client, is_cancelled);
            let outcome = request.serve(&mut job, &page.server);
            // A page that is slow to read must not hold a client, whose events would pile up.
            drop(job);
            if !only_reads {
                page.server.wake_follower();
            }
            page.reply(id, outcome);
            locked(&page.pending).remove(&id);
        })?;
        pending.insert(id, own);
        Ok(())
    }

    fn tell_feed(&self) {
        let (mut told, mut was_busy) = (Arc::<Map<String, Json>>::default(), false);
        let ([mut output, mut transcript], mut lines_due) = ([0; 2], Instant::now());
        while !self.is_closed.load(Ordering::SeqCst) {
            let pause = lines_due.checked_duration_since(Instant::now());
            self.server.feed.wait_while(pause.unwrap_or(HEARTBEAT), |feed: &Feed| {
                let has_lines =
                    (feed.output.end, feed.transcript.end, feed.is_console_busy) != (output, transcript, was_busy);
                let has_state = !feed.state.is_empty() && !Arc::ptr_eq(&feed.state, &told);
                !(has_state || pause.is_none() && has_lines || feed.has_ended || self.is_closed.load(Ordering::SeqCst))
            });
            let feed = self.server.feed.lock();
            let (state, has_ended, mut lines) = (feed.state.clone(), feed.has_ended, [Vec::new(), Vec::new()]);
            if has_ended || Instant::now() >= lines_due {
                lines = [feed.output.take(&mut output), feed.transcript.take(&mut transcript)];
                was_busy = feed.is_console_busy;
            }
            drop(feed);
            let bytes: usize = lines.iter().flatten().map(|entry| entry.text.len() + 1).sum();
            let changes = Map::from_iter(
                state
                    .iter()
                    .filter(|&(name, value)| told.get(name) != Some(value))
                    .map(|(name, value)| (name.clone(), value.clone())),
            );
            let [output, transcript] = lines.map(|all| Json::from_iter(all.iter().map(|entry| entry.to_json())));
            self.send(&json!({"news": {
                "state": changes, "output": output, "transcript": transcript, "isConsoleBusy": was_busy, "hasEnded": has_ended,
            }}));
            told = state;
            if bytes > 0 {
                lines_due = Instant::now() + LINES_INTERVAL + PAUSE_PER_BYTE * bytes as u32;
            }
            if has_ended {
                // The page closes the link, which shows that it has heard.
                return;
            }
        }
    }
}
