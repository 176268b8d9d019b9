//! Reads OTF2's definitions. EZTrace gives them in any order, with sparse ids, and a region once for each rank.

use std::collections::HashMap;
use std::path::Path;

use super::read::{Fields, Reader, each_record};
use super::{FILE_IO, MPI, definition, group};
use crate::mpi::trace::model::{Communicator, Definitions, Location, Numbering, Region};
use crate::mpi::trace::read_error::ReadError;
use crate::pbs::MAX_RANKS;

/// Records as they are, with the ids that they refer to.
#[derive(Default)]
struct Records {
    clock: [u64; 3],
    strings: HashMap<u64, String>,
    /// These four have an id, a name, and one more field.
    location_groups: Vec<[u64; 3]>,
    locations: Vec<[u64; 3]>,
    regions: Vec<[u64; 3]>,
    communicators: Vec<[u64; 3]>,
    tree_nodes: HashMap<u64, u64>,
    handles: Vec<[u64; 2]>,
    first_metric_name: Option<u64>,
    /// The location of each rank.
    world: Option<Vec<u64>>,
    groups: HashMap<u64, Vec<u64>>,
}

impl Records {
    fn add(&mut self, kind: u8, mut fields: Fields<'_>) -> Option<()> {
        match kind {
            definition::CLOCK => self.clock = [fields.number()?, fields.number()?, fields.number()?],
            definition::STRING => {
                _ = self
                    .strings
                    .insert(fields.number()?, String::from_utf8_lossy(fields.0).trim_end_matches('\0').to_owned())
            }
            definition::TREE_NODE => _ = self.tree_nodes.insert(fields.number()?, fields.number()?),
            definition::LOCATION_GROUP => {
                self.location_groups.push([fields.number()?, fields.number()?, fields.byte().and(fields.number())?])
            }
            definition::LOCATION => {
                self.locations.push([
                    fields.number()?,
                    fields.number()?,
                    fields.byte().and(fields.number()).and(fields.number())?,
                ]);
            }
            definition::REGION => {
                let (id, name) = (fields.number()?, fields.number()?);
                fields.number().and(fields.byte()).and((0..4).try_for_each(|_| fields.number().map(drop)));
                self.regions.push([id, name, fields.byte().unwrap_or(0).into()]);
            }
            definition::GROUP => {
                let (id, count) = (fields.number()?, fields.number().and(fields.byte()).and(fields.number())?);
                let members = (0..count).map(|_| fields.number()).collect::<Option<Vec<u64>>>()?;
                match (fields.byte(), fields.byte()) {
                    (Some(group::LOCATIONS), Some(MPI)) => self.world = Some(members),
                    (Some(group::RANKS), _) => _ = self.groups.insert(id, members),
                    _ => {}
                }
            }
            definition::COMMUNICATOR => self.communicators.push([fields.number()?, fields.number()?, fields.number()?]),
            definition::METRIC_MEMBER => {
                _ = self.first_metric_name.get_or_insert(fields.number().and(fields.number())?)
            }
            definition::IO_HANDLE => self.handles.push([fields.number()?, fields.number()?]),
            _ => {}
        }
        Some(())
    }
}

impl Reader {
    pub(super) fn read_definitions(&mut self, path: &Path) -> Result<Definitions, ReadError> {
        let mut records = Records::default();
        each_record(path, self.definition_chunk, &drop, |kind, fields| records.add(kind, fields.record()?))?;
        let (text, [ticks_per_second, start, length]) =
            (|id: u64| records.strings.get(&id).cloned().unwrap_or_default(), records.clock);
        let mut all = Definitions { ticks_per_second, start, length, ..Definitions::default() };

        let group_of: HashMap<u64, u64> = records.locations.iter().map(|&[id, _, group]| (id, group)).collect();
        let nodes: HashMap<u64, u64> = records.location_groups.iter().map(|&[id, _, node]| (id, node)).collect();
        let processes: Vec<u64> = match &records.world {
            Some(world) => world.iter().map(|location| group_of.get(location).copied().unwrap_or(u64::MAX)).collect(),
            None => records.location_groups.iter().map(|group| group[0]).collect(),
        };
        if ticks_per_second == 0 || processes.is_empty() || processes.len() > MAX_RANKS as usize {
            return Err(ReadError::UnusableOtf2Definitions);
        }
        let host = |group| nodes.get(group).and_then(|node| records.tree_nodes.get(node)).map(|&name| text(name));
        all.hosts = processes.iter().map(|group| host(group).unwrap_or_default()).collect();
        let mut threads: HashMap<u64, (u32, u32)> =
            processes.iter().zip(0..).map(|(&group, rank)| (group, (rank, 0))).collect();
        for &[id, _, group] in &records.locations {
            threads.entry(group).and_modify(|(rank, thread)| {
                all.locations.push(Location { id, rank: *rank, thread: *thread, events: 0 });
                *thread += 1;
            });
        }

        let mut regions = Numbering::default();
        for &[id, name, role] in &records.regions {
            self.regions.insert(id, regions.of(Region::new(text(name), role == u64::from(FILE_IO))));
        }
        let mut indices = HashMap::new();
        for &[id, name, group] in &records.communicators {
            let ranks = records.groups.get(&group).map_or(&[][..], Vec::as_slice);
            if !indices.contains_key(&group) && ranks.iter().any(|&rank| rank >= processes.len() as u64) {
                return Err(ReadError::UnknownRank(id));
            }
            let index = *indices.entry(group).or_insert_with(|| {
                all.communicators
                    .push(Communicator { name: text(name), members: ranks.iter().map(|&rank| rank as u32).collect() });
                all.communicators.len() as u32 - 1
            });
            self.communicators.insert(id, index);
        }
        let mut files = Numbering::default();
        records.handles.iter().for_each(|&[id, name]| self.handles.insert(id, files.of(text(name))));
        self.memory_metric = records.first_metric_name.filter(|&name| text(name) == "rss").map(|_| 0);
        Ok(Definitions { regions: regions.values, files: files.values, ..all })
    }
}
