//! The messages that have been sent and not yet received, while a trace is converted.

use std::collections::{HashMap, VecDeque};

/// Sender, receiver, communicator and tag. Messages with the same ones cannot overtake each other.
pub(super) type Channel = [u32; 4];

#[derive(Default)]
pub(super) struct InFlight {
    times: HashMap<Channel, VecDeque<u64>>,
    pub sleepers: HashMap<Channel, Vec<usize>>,
    pub ready: VecDeque<usize>,
    /// The next receive has no send in the trace, as when its sender's file was cut short.
    pub is_orphan: bool,
}

impl InFlight {
    /// All `count` converters are ready to go on.
    pub fn new(count: usize) -> Self {
        Self { ready: (0..count).collect(), ..Self::default() }
    }

    pub fn send(&mut self, channel: Channel, time: u64) {
        self.times.entry(channel).or_default().push_back(time);
        self.ready.extend(self.sleepers.remove(&channel).into_iter().flatten());
    }

    /// The earliest time for the next receive, or `None` while its send has not been seen.
    pub fn receive(&mut self, channel: Channel) -> Option<u64> {
        let is_orphan = std::mem::take(&mut self.is_orphan);
        let Some(times) = self.times.get_mut(&channel) else { return is_orphan.then_some(0) };
        let time = times.pop_front();
        times.is_empty().then(|| self.times.remove(&channel));
        time
    }
}
