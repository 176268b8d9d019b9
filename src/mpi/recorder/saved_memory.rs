//! The recorder's memory that a snapshot must hold.

use std::ops::Range;

use super::layout::{self, MAX_MEMORY, Slot};
use super::reader::{DATATYPES, Recording};
use crate::target::Target;

impl<'a> Recording<'a> {
    /// What a core needs so that handles and arguments can be shown.
    pub fn memory(target: &'a dyn Target) -> Vec<Range<u64>> {
        let Some((recorder, recording)) = target.modules().recorder().zip(Self::open_as(target, None).ok()) else {
            return Vec::new();
        };
        let around = |start: u64, length: u64| start..start.saturating_add(length.min(MAX_MEMORY as u64));
        let of_table = |table: layout::Table, slot: usize| around(table.slots, u64::from(table.capacity) * slot as u64);
        let variables = ["hpd_recorder", DATATYPES].into_iter().filter_map(|name| {
            let symbol = recorder.file.module()?.symbols().named(name)?;
            Some(around(recorder.to_loaded(symbol.address).0, symbol.size))
        });
        let (header, known) = (&recording.header, recording.communicators.values());
        let tables = [
            of_table(header.communicators, size_of::<Slot<layout::Communicator>>()),
            of_table(header.requests, size_of::<Slot<layout::Operation>>()),
            of_table(header.handles, size_of::<Slot<u64>>()),
        ];
        let datatypes = recording.exported_table(DATATYPES).map(|it| of_table(it, size_of::<Slot<layout::Datatype>>()));
        let members = known.map(|it| around(it.raw.members, 4 * it.members.len() as u64));
        variables.chain(tables).chain(datatypes).chain(members).collect()
    }
}
