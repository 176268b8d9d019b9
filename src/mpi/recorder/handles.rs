//! Says in words what the recorder knows of a communicator, a request or a datatype, by its handle.

use std::cell::OnceCell;
use std::collections::HashMap;

use bytemuck::AnyBitPattern;

use super::layout::{self, Table};
use super::rank_state::{FIRST_FOREIGN, Kind};
use super::reader::{DATATYPES, Recording, text};
use crate::os::escape;
use crate::pt_set::IdSet;
use crate::target::Target;

/// Of members that are not in the order of their world ranks.
const MOST_IN_ORDER: usize = 8;

/// Each table is read when it is first needed.
pub struct RecordedHandles<'a> {
    pub recording: Recording<'a>,
    communicators: OnceCell<HashMap<u64, u64>>,
    requests: OnceCell<HashMap<u64, layout::Operation>>,
    datatypes: OnceCell<HashMap<u64, layout::Datatype>>,
}

/// `[1,3]`, which can be pasted back as a set.
fn group(ranks: &[u32]) -> String {
    let (own, foreign): (Vec<u32>, Vec<u32>) = ranks.iter().partition(|&&rank| rank < FIRST_FOREIGN);
    if !foreign.is_empty() {
        let own = if own.is_empty() { String::new() } else { group(&own) + " and " };
        return format!("{own}{} of another world", foreign.len());
    }
    let set = ranks.iter().copied().collect::<IdSet>().to_string();
    if ranks.is_sorted() {
        return set;
    }
    let first = ranks.iter().take(MOST_IN_ORDER).map(u32::to_string);
    let order: Vec<_> = first.chain((ranks.len() > MOST_IN_ORDER).then(|| "...".to_owned())).collect();
    format!("{set} in the order {}", order.join(" "))
}

fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

impl<'a> RecordedHandles<'a> {
    pub fn open(target: &'a dyn Target) -> Option<Self> {
        let (recording, (communicators, requests, datatypes)) =
            (Recording::open_as(target, None).ok()?, Default::default());
        Some(Self { recording, communicators, requests, datatypes })
    }

    fn by_handle<V: AnyBitPattern>(&self, table: Table) -> HashMap<u64, V> {
        let slots = self.recording.entries(table).ok();
        slots.into_iter().flatten().map(|slot| (slot.key, slot.value)).collect()
    }

    fn at(&self, site: u64) -> String {
        self.recording.line(site).map(|line| format!(" at {line}")).unwrap_or_default()
    }

    /// Its members are ranks of the world.
    pub fn communicator(&self, handle: u64) -> Option<String> {
        let id = *self.communicators.get_or_init(|| self.by_handle(self.recording.header.handles)).get(&handle)?;
        let known = self.recording.communicators.get(&id)?;
        let (raw, title) = (&known.raw, escape(&text(&known.raw.title)).into_owned());
        let members = match known.members.split_at_checked(raw.local_size as usize) {
            _ if id == layout::WORLD => {
                return Some(format!("MPI_COMM_WORLD {}", IdSet::range(0, raw.local_size - 1)));
            }
            _ if raw.name == 0 => return Some(title),
            Some((local, [])) => group(local),
            groups => format!("{} facing {}", group(groups?.0), group(groups?.1)),
        };
        let name = if title.is_empty() { known.noun().to_owned() } else { format!("\"{title}\"") };
        Some(format!("{name} {members}, from {}{}", escape(&self.recording.name(raw.name)), self.at(raw.site)))
    }

    /// The process's rank in a communicator, and the size of its own group.
    pub fn place_in(&self, handle: u64) -> Option<(u32, u32)> {
        let id = *self.communicators.get_or_init(|| self.by_handle(self.recording.header.handles)).get(&handle)?;
        let (known, (rank, _)) = (self.recording.communicators.get(&id)?, self.recording.place()?);
        let size = known.raw.local_size;
        let in_group = || known.members.iter().take(size as usize).position(|&member| member == rank);
        Some((if id == layout::WORLD { rank } else { in_group()? as u32 }, size))
    }

    pub fn request(&self, handle: u64) -> Option<String> {
        let raw = self.requests.get_or_init(|| self.by_handle(self.recording.header.requests)).get(&handle)?;
        let (recording, operation) = (&self.recording, self.recording.operation(raw));
        let place =
            recording.communicators.get(&raw.communicator).map(|it| recording.communicator_name(raw.communicator, it));
        let rank = operation.peer.map_or("any rank".to_owned(), |peer| format!("rank {peer}"));
        let tag = operation.tag.map_or("any tag".to_owned(), |tag| format!("tag {tag}"));
        let details = match (operation.kind, place) {
            (Kind::Unknown | Kind::Local, _) | (_, None) => String::new(),
            (kind, Some(place)) if kind.is_collective() && operation.peer.is_none() => format!(" in {place}"),
            (kind, Some(place)) if kind.is_collective() => format!(" with root {rank}, in {place}"),
            (kind, Some(place)) => {
                format!(
                    " {} {rank}, {tag}, {}, in {place}",
                    if kind.is_outgoing() { "to" } else { "from" },
                    bytes(raw.bytes)
                )
            }
        };
        let state = if operation.is_cancelled { "cancelled " } else { "" };
        let state = if raw.is_active == 0 { "inactive " } else { state };
        let started = recording.line(raw.site).map(|line| format!(" ({line})")).unwrap_or_default();
        Some(escape(&format!("{state}{}{details}{started}", operation.call)).into_owned())
    }

    pub fn datatype(&self, handle: u64) -> Option<String> {
        let table = || self.recording.exported(DATATYPES).into_iter().flatten();
        let raw = self.datatypes.get_or_init(|| table().map(|slot| (slot.key, slot.value)).collect()).get(&handle)?;
        let name = Some(text(&raw.title)).filter(|title| !title.is_empty()).map(|title| format!("\"{title}\", "));
        let made = format!(
            "{}{}, from {}{}",
            name.unwrap_or_default(),
            bytes(raw.bytes),
            text(&raw.make_up),
            self.at(raw.site)
        );
        Some(escape(&made).into_owned())
    }
}
