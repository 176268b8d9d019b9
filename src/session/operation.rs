//! An operation is one request that is being served. It waits by being pending, so others are served meanwhile.

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Session;
use super::error::{Error, Result};

/// How many bytes a long read has read, out of those that are known of so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadProgress {
    pub done: u64,
    pub total: u64,
}

/// What only one operation may do at a time.
#[derive(Clone, Copy)]
pub(super) enum Lock {
    /// Load, start, attach, save, kill or let go of processes.
    Jobs,
    /// Pause running processes, since an agent has only one pause.
    Pause,
    /// Call the program's functions, or resume a process, which must not be in the middle of such a call.
    Calls,
}

/// The session, with what its operations and the event loop share.
pub struct SharedSession {
    session: RefCell<Session>,
    is_locked: [Cell<bool>; 3],
    deadline: Cell<Option<Instant>>,
    has_advanced: Cell<bool>,
}

impl SharedSession {
    pub fn new(session: Session) -> Rc<Self> {
        let (is_locked, deadline, has_advanced) = Default::default();
        Rc::new(Self { session: RefCell::new(session), is_locked, deadline, has_advanced })
    }

    pub fn session(&self) -> RefMut<'_, Session> {
        self.session.borrow_mut()
    }

    /// The earliest time limit of the operations that were polled since the last call.
    pub fn take_deadline(&self) -> Option<Instant> {
        self.deadline.take()
    }

    /// Whether an operation got past a wait since the last call. It may have done what another one waits for.
    pub fn take_has_advanced(&self) -> bool {
        self.has_advanced.take()
    }
}

/// Clones are the same operation.
#[derive(Clone)]
pub struct Operation {
    shared: Rc<SharedSession>,
    is_cancelled: Rc<Cell<bool>>,
    progress: Rc<Cell<Option<ReadProgress>>>,
    /// What it does now is so many bytes of the whole, after so many.
    share: Option<(u64, ReadProgress)>,
    /// It holds `Lock::Pause`.
    pub(super) is_pausing: bool,
}

pub(super) struct LockGuard<'a>(&'a Cell<bool>);

impl Drop for LockGuard<'_> {
    fn drop(&mut self) {
        self.0.set(false);
    }
}

impl Operation {
    pub fn new(shared: Rc<SharedSession>) -> Self {
        Self { shared, is_cancelled: Rc::default(), progress: Rc::default(), share: None, is_pausing: false }
    }

    /// Must not be held across an `await`, which clippy checks.
    pub fn session(&self) -> RefMut<'_, Session> {
        self.shared.session()
    }

    /// Its present or next wait then ends with `Error::Interrupted`.
    pub fn cancel(&self) {
        self.is_cancelled.set(true);
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.is_cancelled.get()
    }

    /// The same operation, for a part that must not be left half done.
    pub(super) fn uninterrupted(&self) -> Self {
        Self { is_cancelled: Rc::default(), ..self.clone() }
    }

    /// The same operation, whose progress counts as that of `bytes` which follow what is done of the `whole`.
    pub(super) fn for_part(&self, bytes: u64, whole: ReadProgress) -> Self {
        Self { share: Some((bytes, whole)), ..self.clone() }
    }

    pub(super) fn set_progress(&self, progress: ReadProgress) {
        let within = |(bytes, whole): (u64, ReadProgress)| {
            let done =
                u128::from(bytes) * u128::from(progress.done.min(progress.total)) / u128::from(progress.total.max(1));
            ReadProgress { done: whole.done.saturating_add(done as u64), ..whole }
        };
        self.progress.set(Some(self.share.map_or(progress, within)));
    }

    pub fn take_progress(&self) -> Option<ReadProgress> {
        self.progress.take()
    }

    /// Waits until `check` gives something, or gives `None` after `patience`. `check` runs after every message.
    pub(super) async fn wait_for<T>(
        &self,
        patience: Duration,
        mut check: impl FnMut(&mut Session) -> Option<T>,
    ) -> Result<Option<T>> {
        let deadline = Instant::now().checked_add(patience);
        let outcome = std::future::poll_fn(|_| match check(&mut self.session()) {
            Some(found) => Poll::Ready(Ok(Some(found))),
            None if self.is_cancelled() => Poll::Ready(Err(Error::Interrupted)),
            None if deadline.is_some_and(|deadline| Instant::now() >= deadline) => Poll::Ready(Ok(None)),
            None => {
                self.shared.deadline.set(self.shared.deadline.get().into_iter().chain(deadline).min());
                Poll::Pending
            }
        })
        .await;
        self.shared.has_advanced.set(true);
        outcome
    }

    /// Returns whether `is_done` came true before `patience` ran out.
    pub(super) async fn until(&self, patience: Duration, is_done: impl Fn(&Session) -> bool) -> Result<bool> {
        Ok(self.wait_for(patience, |session| is_done(session).then_some(())).await?.is_some())
    }

    /// As `until`, for a wait that cancelling does not end.
    pub(super) async fn until_uninterrupted(&self, patience: Duration, is_done: impl Fn(&Session) -> bool) -> bool {
        self.uninterrupted().until(patience, is_done).await == Ok(true)
    }

    pub(super) async fn lock(&self, lock: Lock) -> Result<LockGuard<'_>> {
        let is_locked = &self.shared.is_locked[lock as usize];
        self.until(Duration::MAX, |_| !is_locked.replace(true)).await?;
        Ok(LockGuard(is_locked))
    }
}
