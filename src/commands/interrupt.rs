//! How the thread that reads the front end reaches the shell, which may be waiting for the service.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use crate::service::{ClientHandle, requests};
use crate::target::Signal;

#[derive(Clone)]
pub(super) struct Interrupt {
    is_set: Arc<AtomicBool>,
    client: Arc<RwLock<ClientHandle>>,
}

impl Interrupt {
    pub fn new(client: ClientHandle) -> Self {
        Self { is_set: Arc::default(), client: Arc::new(client.into()) }
    }

    /// For a shell that has gone on to another session.
    pub fn redirect(&self, client: ClientHandle) {
        *self.client.write().unwrap_or_else(PoisonError::into_inner) = client;
    }

    fn client(&self) -> ClientHandle {
        self.client.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// While it is set, the shell cancels each request that it waits for.
    pub fn set(&self, is_set: bool) {
        self.is_set.store(is_set, Ordering::SeqCst);
        self.wake();
    }

    pub fn is_set(&self) -> bool {
        self.is_set.load(Ordering::SeqCst)
    }

    /// Makes the shell look at its messages from the front end.
    pub fn wake(&self) {
        self.client().wake();
    }

    pub fn pass_signal(&self, signal: Signal) {
        self.client().notify(requests::PassSignal { signal });
    }
}
