//! What every page is told without asking. Each reads it at its own pace, so a slow one holds up nothing.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Map, Value as Json, json};

use crate::os::escape;
use crate::render::browser::state::{Hang, Reason};

/// Of each log.
const MAX_BYTES: usize = 1 << 20;
/// What an entry counts for beside its text.
const OVERHEAD: usize = 64;

pub struct Entry {
    /// `stdout` or `stderr` with a rank, and otherwise a class in the page's style sheet.
    pub kind: &'static str,
    pub rank: Option<u32>,
    pub text: Vec<u8>,
}

/// The latest entries, numbered from the start of the session.
#[derive(Default)]
pub struct Log {
    entries: VecDeque<Arc<Entry>>,
    bytes: usize,
    pub end: u64,
}

#[derive(Default)]
pub struct Feed {
    pub state: Arc<Map<String, Json>>,
    /// The weightiest first.
    pub reasons: Arc<[Reason]>,
    pub hang: Option<Hang>,
    pub output: Log,
    pub transcript: Log,
    pub is_console_busy: bool,
    pub has_ended: bool,
}

#[derive(Default)]
pub struct SharedFeed {
    feed: Mutex<Feed>,
    changed: Condvar,
}

impl Log {
    pub fn add(&mut self, mut entry: Entry) {
        entry.text.truncate(MAX_BYTES / 2);
        entry.text.shrink_to_fit();
        (self.bytes, self.end) = (self.bytes + entry.text.len() + OVERHEAD, self.end + 1);
        self.entries.push_back(entry.into());
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.entries.pop_front()
        {
            self.bytes -= oldest.text.len() + OVERHEAD;
        }
    }

    /// Tells each page that something may be missing here.
    pub fn note_loss(&mut self) {
        self.add(Entry { kind: "gap", rank: None, text: Vec::new() });
    }

    /// The entries from `next` on, which it moves to the end. A gap comes first if some are gone.
    pub fn take(&self, next: &mut u64) -> Vec<Arc<Entry>> {
        let (start, from) = (self.end - self.entries.len() as u64, std::mem::replace(next, self.end));
        let gap = (from < start).then(|| Arc::new(Entry { kind: "gap", rank: None, text: Vec::new() }));
        gap.into_iter().chain(self.entries.range(from.saturating_sub(start) as usize..).cloned()).collect()
    }
}

impl Entry {
    pub fn to_json(&self) -> Json {
        let text = String::from_utf8_lossy(&self.text).replace("\r\n", "\n");
        json!({"kind": self.kind, "rank": self.rank, "text": escape(text.strip_suffix('\n').unwrap_or(&text))})
    }
}

impl SharedFeed {
    pub fn lock(&self) -> MutexGuard<'_, Feed> {
        self.feed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut Feed) -> T) -> T {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    pub fn wait_while(&self, patience: Duration, goes_on: impl Fn(&Feed) -> bool) {
        drop(self.changed.wait_timeout_while(self.lock(), patience, |feed| goes_on(feed)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_falls_behind_is_told_of_the_gap() {
        let (mut log, mut prompt, mut slow) = (Log::default(), 0, 0);
        for _ in 0..5000 {
            log.add(Entry { kind: "stdout", rank: Some(0), text: vec![b'x'; 960] });
            assert_eq!(Vec::from_iter(log.take(&mut prompt).iter().map(|it| it.kind)), ["stdout"]);
        }
        let kinds = Vec::from_iter(log.take(&mut slow).iter().map(|it| it.kind));
        assert_eq!((kinds[0], kinds.len(), log.take(&mut slow).len()), ("gap", 1025, 0));
    }
}
