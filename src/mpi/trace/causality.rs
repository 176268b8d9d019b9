//! Keeps every receive after its send when ranks have different clocks, which were aligned only roughly, and drift.

use std::io;

use super::convert::{Converter, Pause};
use super::in_flight::InFlight;

/// Takes turns between the threads, so it uses one core.
pub(super) fn convert_in_order(converters: &mut [Converter<'_>]) -> io::Result<()> {
    let mut flight = InFlight::new(converters.len());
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
