//! Makes one trace of the raw files that the ranks left.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use super::causality::convert_in_order;
use super::convert::{Converter, Pause, Registry};
use super::functions::Exclusions;
use super::layout::stop;
use super::model::Format;
use super::model::{Definitions, Location};
use super::output::EventWriter;
use super::raw::RawFile;
use super::replacement::{FLOWS, RAW};
use super::{otf1, otf2};
use crate::os::workers;
use crate::pt_set::IdSet;

const UNTRACED: &str =
    "nothing was traced: the program is linked statically, or its node could not write in the directory";
const DISK_FULL: &str = "tracing stopped early, since the disk was nearly full or could not be written";
const AT_SIZE_LIMIT: &str = "tracing stopped early, at the limit on a file's size";

pub(super) struct Assembled {
    pub events: u64,
    pub gaps: Vec<String>,
    /// A gap that comes from a failure to write.
    pub loss: Option<String>,
}

pub(super) struct Assembly<'a> {
    pub directory: &'a Path,
    pub format: Format,
    pub size: u32,
    pub excluded: &'a [String],
    /// The user asked for a limit on the size.
    pub has_limit: bool,
}

/// A raw file, with the id of its location.
type Thread<'a> = (u64, &'a RawFile);

/// What is left to record of a thread whose events have been written.
struct Converted {
    events: u64,
    end: u64,
    /// The bytes of uneven collectives to each rank.
    flows: Vec<(u32, u64)>,
    gaps: Vec<&'static str>,
}

fn close(mut converter: Converter<'_>, file: &RawFile) -> io::Result<Converted> {
    let ((events, is_cut_short), header) = (converter.writer.finish()?, &file.header);
    let gaps = [
        (header.stop == stop::DISK, DISK_FULL),
        (header.stop == stop::SIZE || is_cut_short, AT_SIZE_LIMIT),
        (header.stop == stop::MEMORY, "tracing stopped early, at the limit on the tracer's memory"),
        (header.has_strange_communicator != 0, "messages in communicators that hpd did not see made are missing"),
        (converter.is_damaged, "some of what the rank wrote is damaged"),
    ];
    let gaps = gaps.into_iter().filter_map(|(applies, gap)| applies.then_some(gap)).collect();
    Ok(Converted { events, end: converter.written_time, flows: converter.flows.into_iter().collect(), gaps })
}

/// When each file begins on rank 0's clock, counted from the earliest.
fn start_times(files: &[RawFile]) -> impl Fn(&RawFile) -> u64 + Sync + use<> {
    let offsets: HashMap<u64, i64> =
        files.iter().filter(|it| it.header.offset != 0).map(|it| (it.header.clock, it.header.offset)).collect();
    let start_of = move |file: &RawFile| {
        i128::from(file.header.start) + i128::from(offsets.get(&file.header.clock).copied().unwrap_or(0))
    };
    let origin = files.iter().map(&start_of).min().unwrap_or(0);
    move |file| (start_of(file) - origin) as u64
}

impl Assembly<'_> {
    pub fn run(&self) -> io::Result<Assembled> {
        let mut files = RawFile::all_in(&self.directory.join(RAW))?;
        files.retain(|file| file.rank < self.size);
        if self.format == Format::Otf2 {
            fs::create_dir(self.directory.join("trace"))?;
        }
        let exclusions = Exclusions::new(self.excluded);
        let registry = Mutex::new(Registry { exclusions, size: self.size, ..Registry::default() });
        let (mut definitions, threads) = self.locate(&files);

        let mut gaps = BTreeMap::<&str, IdSet>::new();
        let mut flows = io::BufWriter::new(File::create(self.directory.join(FLOWS))?);
        for (&(id, file), converted) in threads.iter().zip(self.convert(&files, &threads, &registry)?) {
            definitions.locations[id as usize].events = converted.events;
            definitions.length = definitions.length.max(converted.end);
            converted.flows.iter().try_for_each(|(to, bytes)| writeln!(flows, "{},{to},{bytes}", file.rank))?;
            converted.gaps.into_iter().for_each(|gap| gaps.entry(gap).or_default().insert(file.rank));
        }
        flows.flush()?;
        for rank in IdSet::range(0, self.size - 1).difference(&files.iter().map(|file| file.rank).collect()).iter() {
            gaps.entry(UNTRACED).or_default().insert(rank);
            self.writer(rank.into()).finish()?;
        }

        let registry = registry.into_inner().unwrap_or_else(PoisonError::into_inner);
        (definitions.regions, definitions.files, definitions.communicators) =
            (registry.regions.values, registry.files.values, registry.communicators);
        match self.format {
            Format::Otf2 => otf2::write_definitions(self.directory, &definitions)?,
            Format::Otf => otf1::write_definitions(self.directory, &definitions)?,
        }
        let told = |(why, ranks): (&&str, &IdSet)| format!("in {ranks} {why}");
        let is_loss = |why: &str| [DISK_FULL, UNTRACED].contains(&why) || why == AT_SIZE_LIMIT && !self.has_limit;
        Ok(Assembled {
            events: definitions.locations.iter().map(|location| location.events).sum(),
            loss: gaps.iter().find(|(why, _)| is_loss(why)).map(told),
            gaps: gaps.iter().map(told).collect(),
        })
    }

    fn writer(&self, id: u64) -> Box<dyn EventWriter> {
        match self.format {
            Format::Otf2 => Box::new(otf2::Writer::new(self.directory, id)),
            Format::Otf => Box::new(otf1::Writer::new(self.directory, id)),
        }
    }

    /// A rank's main thread has the rank for its id, whether or not it left a file.
    fn locate<'f>(&self, files: &'f [RawFile]) -> (Definitions, Vec<Thread<'f>>) {
        let mut definitions = Definitions {
            ticks_per_second: 1_000_000_000,
            hosts: vec!["unknown".to_owned(); self.size as usize],
            locations: (0..self.size).map(|rank| Location { id: rank.into(), rank, thread: 0, events: 0 }).collect(),
            ..Definitions::default()
        };
        let mut threads = Vec::new();
        for (thread, file) in files.chunk_by(|a, b| a.rank == b.rank).flat_map(|own| (0..).zip(own)) {
            let id = if thread == 0 { file.rank.into() } else { definitions.locations.len() as u64 };
            definitions.locations.extend((thread > 0).then_some(Location { id, rank: file.rank, thread, events: 0 }));
            definitions.hosts[file.rank as usize] = file.host();
            threads.push((id, file));
        }
        (definitions, threads)
    }

    /// On all cores if there is one clock; otherwise in step, so that no receive precedes its send.
    fn convert(
        &self,
        files: &[RawFile],
        threads: &[Thread<'_>],
        registry: &Mutex<Registry>,
    ) -> io::Result<Vec<Converted>> {
        let start_of = start_times(files);
        let open = |&(id, file): &Thread<'_>| Converter::new(file.clone(), start_of(file), registry, self.writer(id));
        if files.iter().all(|file| file.header.clock == files[0].header.clock) {
            let whole = |thread: &Thread<'_>| {
                let mut converter = open(thread);
                while !matches!(converter.advance(None)?, Pause::AtEnd) {}
                close(converter, thread.1)
            };
            return workers::map(threads, 1, whole).into_iter().collect();
        }
        let mut converters: Vec<_> = threads.iter().map(open).collect();
        convert_in_order(&mut converters)?;
        converters.into_iter().zip(threads).map(|(converter, thread)| close(converter, thread.1)).collect()
    }
}
