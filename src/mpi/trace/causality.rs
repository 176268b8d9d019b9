//! Keeps every receive after its send when ranks have different clocks, which were aligned only roughly, and drift.

use std::collections::{HashMap, VecDeque};
use std::io;

use super::convert::{Converter, Pause};

/// Sender, receiver, communicator and tag. Messages with the same ones cannot overtake each other.
pub(super) type Channel = [u32; 4];

#[derive(Default)]
pub(super) struct InFlight {
    times: HashMap<Channel, VecDeque<u64>>,
    sleepers: HashMap<Channel, Vec<usize>>,
    ready: VecDeque<usize>,
    /// The next receive has no send in the trace, as when its sender's file was cut short.
    is_orphan: bool,
}

impl InFlight {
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

/// Takes turns between the threads, so it uses one core.
pub(super) fn convert_in_order(converters: &mut [Converter<'_>]) -> io::Result<()> {
    let mut flight = InFlight { ready: (0..converters.len()).collect(), ..InFlight::default() };
    loop {
        while let Some(index) = flight.ready.pop_front() {
            match converters[index].advance(Some(&mut flight))? {
                Pause::AtEnd => {}
                Pause::AtEndOfBlock => flight.ready.push_back(index),
                Pause::ForSend(channel) => flight.sleepers.entry(channel).or_default().push(index),
            }
        }
        // Only a sender that has nothing more to say can have lost a send, unless the files are damaged.
        let is_silent = |rank| converters.iter().all(|it| it.rank() != rank || it.is_at_end());
        let mut channels = flight.sleepers.keys().copied();
        let Some(channel) = channels.clone().find(|channel| is_silent(channel[0])).or(channels.next()) else {
            return Ok(());
        };
        flight.ready.extend(flight.sleepers.remove(&channel).into_iter().flatten());
        flight.is_orphan = true;
    }
}
