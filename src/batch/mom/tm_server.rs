//! Takes the task manager's requests. They come by TCP, from any user of the machine, so each must have the cookie.

use std::io::{self, BufReader};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;

use crossbeam::channel::Sender;

use super::{MomEvent, PATIENCE};
use crate::os::OrLog;
use crate::pbs::dis::{Reader, Writer};
use crate::pbs::tm::{self, Command, Header};
use crate::protocol;

/// Where the answer to one request goes.
#[derive(Clone)]
pub(super) struct Caller {
    link: Arc<TcpStream>,
    header: Header,
}

impl Caller {
    /// One that does not read its answers is dropped, or it would hold up the job.
    fn send(&self, reply: Writer) {
        reply
            .send(&*self.link)
            .unwrap_or_else(|_| _ = self.link.shutdown(Shutdown::Both).or_log("close the link to a task's client"));
    }

    pub fn succeed(&self, result: impl FnOnce(Writer) -> Writer) {
        self.send(result(self.header.success()));
    }

    pub fn fail(&self, error: u16) {
        self.send(self.header.failure(error));
    }
}

pub(super) fn serve_all(listener: TcpListener, cookie: String, events: Sender<MomEvent>) -> io::Result<()> {
    let serve = move |link: Arc<TcpStream>, vouch: &dyn Fn()| {
        link.set_write_timeout(Some(PATIENCE))?;
        link.set_nodelay(true)?;
        let mut input = BufReader::new(&*link);
        loop {
            let (header, command) = tm::read_request(&mut Reader::new(&mut input), &cookie)?;
            vouch();
            let is_last = matches!(command, Command::Unknown(_));
            if events.send(MomEvent::Request(Caller { link: link.clone(), header }, command)).is_err() || is_last {
                return Ok(());
            }
        }
    };
    protocol::serve_callers(Arc::new(listener), serve)
}
