//! What the threads of the server share.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::console::Console;
use super::feed::SharedFeed;
use super::sources::NamedFiles;
use crate::commands::OpenPages;
use crate::service::{CLIENT_STACK, ClientHandle, Connector};

pub struct Server {
    pub service: Connector,
    pub pages: Arc<OpenPages>,
    pub feed: Arc<SharedFeed>,
    pub console: Arc<Console>,
    pub named_files: NamedFiles,
    follower: ClientHandle,
    is_follower_behind: AtomicBool,
}

/// Any of the server's threads may come to run the service's loop.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().stack_size(CLIENT_STACK).spawn(work).map(drop)
}

impl Server {
    pub fn start(service: Connector, follower: ClientHandle, pages: Arc<OpenPages>) -> io::Result<Arc<Self>> {
        let (feed, named_files, is_follower_behind): (Arc<SharedFeed>, _, _) = Default::default();
        let console = Console::start(service.clone(), feed.clone())?;
        Ok(Arc::new(Self { service, pages, feed, console, named_files, follower, is_follower_behind }))
    }

    /// Has the follower look at the job now, and not at the service's next overview.
    pub fn wake_follower(&self) {
        self.is_follower_behind.store(true, Ordering::SeqCst);
        self.follower.wake();
    }

    pub fn take_follower_wake(&self) -> bool {
        self.is_follower_behind.swap(false, Ordering::SeqCst)
    }
}
