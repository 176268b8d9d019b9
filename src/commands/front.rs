//! The front end that is in charge. For a kept job, one follows another, and each is shown what the last one missed.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, unbounded};

use super::backlog::Backlog;
use super::interrupt::Interrupt;
use super::page::OpenPages;
use super::piece::{InJson, Piece};
use crate::os::{self, OrLog};
use crate::protocol::console::{Keep, ToFront, ToJob, Visit};
use crate::protocol::{self, Stream};
use crate::service::{CLIENT_STACK, Client, Connector};
use crate::target::Pid;

/// A front end that has just been killed may not have been missed yet.
const GRACE: Duration = Duration::from_millis(300);
const GREETING_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occupancy {
    Taken(Pid),
    FreeSince(Instant),
    Closed,
}

struct Outlet {
    link: UnixStream,
    is_json: bool,
    backlog: Backlog,
    /// Until the shell has taken it, prompts belong to the last front end's conversation.
    newcomer: Option<Visit>,
}

pub(super) struct Front {
    pub keep: Option<Keep>,
    pub pages: Arc<OpenPages>,
    /// Apart from the outlet, which stays locked for as long as a front end does not read.
    occupancy: Mutex<Occupancy>,
    occupancy_changed: Condvar,
    outlet: Mutex<Outlet>,
    last_shown: AtomicU64,
    /// Dropped when no front end may come any more, which tells the shell to quit.
    messages: Mutex<Option<Sender<ToJob>>>,
    interrupt: Interrupt,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives a shell of its own to an editor that joins while another front end is in charge.
pub(super) type ServeGuest = fn(UnixStream, Visit, Client) -> io::Result<()>;

/// Does nothing unless the front end is an editor's.
pub(super) fn connect_editor(visit: &Visit, service: &Connector) -> io::Result<()> {
    let link = visit.editor_socket.as_deref().map(os::connect).transpose()?;
    link.map_or(Ok(()), |link| service.connect().serve_remote(link))
}

/// `23 h 59 min`.
pub(super) fn span(duration: Duration) -> String {
    match duration.as_secs_f64().ceil() as u64 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min", seconds / 60),
        seconds if seconds % 3600 < 60 => format!("{} h", seconds / 3600),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

impl Front {
    /// When no front end is left and none may come, whatever is going on is interrupted for good.
    pub fn start(
        link: UnixStream,
        keep: Option<Keep>,
        is_json: bool,
        interrupt: Interrupt,
    ) -> io::Result<(Arc<Self>, Receiver<ToJob>)> {
        let (sender, messages) = unbounded();
        let front = Arc::new(Self {
            keep,
            pages: Arc::default(),
            occupancy: Mutex::new(Occupancy::Taken(Pid(os::is_own_user(&link).unwrap_or_default()))),
            occupancy_changed: Condvar::new(),
            outlet: Mutex::new(Outlet {
                link: link.try_clone()?,
                is_json,
                backlog: Backlog::default(),
                newcomer: None,
            }),
            last_shown: AtomicU64::new(0),
            messages: Mutex::new(Some(sender)),
            interrupt,
        });
        front.listen_to(link).map(|()| (front, messages))
    }

    fn listen_to(self: &Arc<Self>, link: UnixStream) -> io::Result<()> {
        let front = self.clone();
        protocol::forward(link, move |message| match message {
            Some(ToJob::Interrupt) => front.interrupt.set(true),
            Some(ToJob::PassSignal(number)) => front.interrupt.pass_signal(crate::target::Signal(number)),
            Some(ToJob::Shown(number)) => front.last_shown.store(number, Ordering::SeqCst),
            Some(message) => {
                // A Ctrl-C that came before this line was meant for something else.
                if !matches!(message, ToJob::Input(_)) {
                    front.interrupt.set(false);
                }
                locked(&front.messages).as_ref().and_then(|sender| sender.send(message).or_log("reach the shell"));
                front.interrupt.wake();
            }
            None => front.await_successor(),
        })
    }

    /// Of a job whose last front end went at `since`. An open page counts as one.
    fn time_left(&self, since: Instant) -> Duration {
        let patience = self.keep.as_ref().map_or(Duration::ZERO, |keep| keep.patience);
        patience.saturating_sub(since.elapsed().min(self.pages.absence()))
    }

    fn await_successor(&self) {
        let (mut occupancy, since) = (locked(&self.occupancy), Instant::now());
        let free = Occupancy::FreeSince(since);
        *occupancy = free;
        self.occupancy_changed.notify_all();
        while *occupancy == free
            && let Some(left) = Some(self.time_left(since)).filter(|left| !left.is_zero())
        {
            let waited = self.occupancy_changed.wait_timeout(occupancy, left.max(GRACE));
            occupancy = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        if *occupancy == free {
            (*occupancy, *locked(&self.messages)) = (Occupancy::Closed, None);
            self.interrupt.set(true);
        }
    }

    pub fn admit_successors(
        self: &Arc<Self>,
        listener: UnixListener,
        service: Connector,
        serve_guest: ServeGuest,
    ) -> io::Result<()> {
        let front = self.clone();
        let work = move || {
            for link in listener.incoming() {
                let Ok(link) = link.inspect_err(|_| std::thread::sleep(GRACE)) else { continue };
                if let Some(pid) = os::is_own_user(&link) {
                    let (front, service) = (front.clone(), service.clone());
                    let admit = move || front.admit(link, Pid(pid), &service, serve_guest).or_log("admit a front end");
                    std::thread::Builder::new()
                        .stack_size(CLIENT_STACK)
                        .spawn(admit)
                        .or_log("start a thread for a front end");
                }
            }
        };
        std::thread::Builder::new().spawn(work).map(drop)
    }

    fn describe(&self, occupancy: Occupancy) -> String {
        match occupancy {
            Occupancy::Taken(pid) => format!("in use by the hpd with pid {pid}"),
            Occupancy::FreeSince(_) if self.pages.count() > 0 => "free; open in a browser".to_owned(),
            Occupancy::FreeSince(since) => format!("free; ends in {}", span(self.time_left(since))),
            Occupancy::Closed => "ending".to_owned(),
        }
    }

    /// The caller hears whether the job is in use. If it then sends a visit, it hears why that is refused, if it is.
    fn admit(
        self: &Arc<Self>,
        link: UnixStream,
        pid: Pid,
        service: &Connector,
        serve_guest: ServeGuest,
    ) -> io::Result<()> {
        let occupancy = *locked(&self.occupancy);
        protocol::send(&link, &self.describe(occupancy))?;
        link.set_read_timeout(Some(GREETING_PATIENCE))?;
        let (visit, reading): (Visit, _) = (protocol::receive(&link)?, link.try_clone()?);
        link.set_read_timeout(None)?;
        let waited = self
            .occupancy_changed
            .wait_timeout_while(locked(&self.occupancy), GRACE, |it| matches!(it, Occupancy::Taken(_)));
        let mut occupancy = waited.unwrap_or_else(PoisonError::into_inner).0;
        if *occupancy == Occupancy::Closed || visit.editor_socket.is_none() && matches!(*occupancy, Occupancy::Taken(_))
        {
            return protocol::send(&link, &Some(self.describe(*occupancy)));
        }
        connect_editor(&visit, service)?;
        if let Occupancy::Taken(_) = *occupancy {
            drop(occupancy);
            return protocol::send(&link, &None::<String>).and_then(|()| serve_guest(link, visit, service.connect()));
        }
        let mut outlet = locked(&self.outlet);
        outlet.backlog.forget_up_to(self.last_shown.load(Ordering::SeqCst));
        self.listen_to(reading)?;
        *occupancy = Occupancy::Taken(pid);
        drop(occupancy);
        self.occupancy_changed.notify_all();
        (outlet.link, outlet.is_json, outlet.newcomer) = (link, visit.is_json, Some(visit));
        self.interrupt.wake();
        outlet.replay()
    }

    /// Of the front end that is in charge, if one is.
    pub fn pid(&self) -> Option<Pid> {
        if let Occupancy::Taken(pid) = *locked(&self.occupancy) { Some(pid) } else { None }
    }

    /// Asked of the front end's own terminal each time, since the window may be resized.
    pub fn terminal_width(&self) -> Option<usize> {
        let mut options = std::fs::File::options();
        let flags = libc::O_NOCTTY | libc::O_NONBLOCK;
        let output = std::os::unix::fs::OpenOptionsExt::custom_flags(options.write(true), flags)
            .open(format!("/proc/{}/fd/1", self.pid()?));
        terminal_size::terminal_size_of(output.ok()?).map(|(width, _)| width.0.into())
    }

    pub fn has_newcomer(&self) -> bool {
        self.keep.is_some() && locked(&self.outlet).newcomer.is_some()
    }

    pub fn take_newcomer(&self) -> Option<Visit> {
        locked(&self.outlet).newcomer.take()
    }

    /// A front end that has gone is noticed where its link is read.
    pub fn send(&self, message: &ToFront) {
        let outlet = locked(&self.outlet);
        if outlet.newcomer.is_none() || matches!(message, ToFront::Exit(_) | ToFront::Progress(_)) {
            protocol::send(&outlet.link, message).or_log("reach the front end");
        }
    }

    pub fn show(&self, piece: Piece) {
        let mut outlet = locked(&self.outlet);
        let mut sent = outlet.show(&piece, outlet.newcomer.is_none());
        if self.keep.is_some() {
            outlet.backlog.forget_up_to(self.last_shown.load(Ordering::SeqCst));
            let number = outlet.backlog.add(Piece { coloured: None, ..piece });
            sent = sent.and_then(|()| protocol::send(&outlet.link, &ToFront::Mark(number)));
        }
        // A front end that has gone is noticed where its link is read.
        drop(sent);
    }
}

impl Outlet {
    fn show(&self, piece: &Piece, is_its_own: bool) -> io::Result<()> {
        let (stream, bytes) = piece.form(self.is_json, is_its_own);
        if bytes.is_empty() {
            Ok(())
        } else {
            protocol::send(&self.link, &ToFront::Text(stream, piece.kind(), bytes.into_owned()))
        }
    }

    fn replay(&mut self) -> io::Result<()> {
        protocol::send(&self.link, &None::<String>)?;
        if self.backlog.lines_dropped > 0 {
            let count = std::mem::take(&mut self.backlog.lines_dropped);
            let text = format!("warning: the oldest {count} lines were too many to keep; log saves them all\n").into();
            let json = InJson::Unknown;
            self.show(&Piece { stream: Stream::Err, text, coloured: None, json, is_output: false }, false)?;
        }
        self.backlog.entries.iter().try_for_each(|entry| {
            self.show(&entry.piece, false)?;
            protocol::send(&self.link, &ToFront::Mark(entry.number))
        })
    }
}
