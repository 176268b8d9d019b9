//! Reads a whole trace, on all cores, and sums it up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::directory::{Manifest, read_flows};
use super::location_totals::{LocationTotals, RankTimes};
use super::matrix::Matrix;
use super::model::{Definitions, Format, Location, RegionKind};
use super::read_error::ReadError;
use super::rules::Rules;
use super::{otf1, otf2};
use crate::os::workers;

/// Slices in the timeline, over all ranks.
const TIMELINE_CELLS: usize = 1 << 20;
const MAX_FAULTS: usize = 5;
/// So many locations' totals are held at once.
const BATCH: usize = 256;

enum Reader {
    Otf2(Box<otf2::Reader>),
    Otf1(otf1::Reader),
}

pub struct Trace {
    directory: PathBuf,
    manifest: Option<Manifest>,
    reader: Reader,
    definitions: Definitions,
}

/// Times are in seconds, over all ranks and threads.
#[derive(Clone, Debug)]
pub struct RegionRow {
    pub name: String,
    pub kind: RegionKind,
    pub calls: u64,
    /// Without the regions inside it, and with them.
    pub own: f64,
    pub total: f64,
    /// The rank with the most time of its own there, and that time.
    pub slowest: (u32, f64),
}

/// One rank's way through the trace's time.
#[derive(Clone, Default)]
pub struct Lane {
    /// In slices.
    pub lifetime: [f64; 2],
    /// The shares of each slice in MPI and in I/O, in ninths.
    pub shares: Vec<[u8; 2]>,
}

pub struct Profile {
    pub seconds: f64,
    pub events: u64,
    pub hosts: Vec<String>,
    pub ranks: Vec<RankTimes>,
    /// The peak of each rank, or 0 if the trace does not say.
    pub memory: Vec<u64>,
    /// The most time of their own first.
    pub regions: Vec<RegionRow>,
    /// The bytes read from each, and written.
    pub files: BTreeMap<String, [u64; 2]>,
    pub lanes: Vec<Lane>,
    pub matrix: Matrix,
    /// Each says why this is not the whole run, or not exact.
    pub gaps: Vec<String>,
}

impl RegionRow {
    /// Its events cost about as much as it does.
    pub fn is_worth_excluding(&self) -> bool {
        self.kind == RegionKind::Function && self.calls >= 10_000 && self.total / (self.calls as f64) < 2e-6
    }
}

fn only_anchor(directory: &Path) -> Result<PathBuf, ReadError> {
    let entries = std::fs::read_dir(directory)?.flatten().map(|entry| entry.path());
    match &Vec::from_iter(entries.filter(|path| path.extension().is_some_and(|ending| ending == "otf2")))[..] {
        [anchor] => Ok(anchor.clone()),
        [] => Err(ReadError::NoTrace),
        _ => Err(ReadError::SeveralTraces),
    }
}

impl Trace {
    /// `path` is a directory, or a trace's main file.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let whole = std::path::absolute(path)?;
        let (directory, anchor) =
            if path.is_file() { (whole.parent().unwrap_or(&whole), Some(whole.clone())) } else { (&*whole, None) };
        let manifest = Manifest::read(directory)?;
        let (reader, definitions) = match &manifest {
            Some(Manifest { format: Format::Otf, .. }) => {
                otf1::Reader::open(directory).map(|(it, all)| (Reader::Otf1(it), all))?
            }
            _ => otf2::Reader::open(&anchor.map_or_else(|| only_anchor(directory), Ok)?)
                .map(|(it, all)| (Reader::Otf2(it.into()), all))?,
        };
        Ok(Self { directory: directory.to_owned(), manifest, reader, definitions })
    }

    /// Of its events.
    pub fn bytes(&self) -> u64 {
        let path = |location| match &self.reader {
            Reader::Otf2(reader) => reader.path_of(location),
            Reader::Otf1(reader) => reader.path_of(location),
        };
        self.definitions
            .locations
            .iter()
            .filter_map(|location| path(location).metadata().ok())
            .map(|about| about.len())
            .sum()
    }

    fn sum_up<'a>(
        &self,
        location: &Location,
        rules: &'a Rules<'a>,
        progress: &dyn Fn(u64),
    ) -> (LocationTotals<'a>, Option<String>) {
        let mut totals = LocationTotals::new(rules, location.rank);
        let outcome = match &self.reader {
            Reader::Otf2(reader) => reader.read(&self.definitions, location, progress, &mut totals),
            Reader::Otf1(reader) => reader.read(&self.definitions, location, progress, &mut totals),
        };
        totals.finish();
        (totals, outcome.err().map(|why| format!("{why}, so rank {} is counted only up to there", location.rank)))
    }

    /// `progress` is told of each so many bytes.
    pub fn profile(&self, progress: impl Fn(u64) + Sync) -> Profile {
        let (all, size) = (&self.definitions, self.definitions.hosts.len());
        let calls = |names: &[&str]| {
            (0..).zip(&all.regions).filter(|(_, it)| names.iter().any(|name| it.is_call(name))).map(|it| it.0).collect()
        };
        let rules = Rules {
            definitions: all,
            starts: calls(&["Init", "Init_thread"]),
            ends: calls(&["Finalize"]),
            slices: (TIMELINE_CELLS / size).clamp(16, 4000),
            has_sizes_per_peer: all.regions.iter().any(|region| region.name == "EZTrace finalize"),
            has_flows: self.manifest.is_some(),
        };
        let row = |it: &super::model::Region| RegionRow {
            name: it.name.clone(),
            kind: it.kind,
            calls: 0,
            own: 0.0,
            total: 0.0,
            slowest: (0, 0.0),
        };
        let mut profile = Profile {
            seconds: all.length as f64 / all.ticks_per_second as f64,
            events: 0,
            hosts: all.hosts.clone(),
            ranks: vec![RankTimes::default(); size],
            memory: vec![0; size],
            regions: all.regions.iter().map(row).collect(),
            files: BTreeMap::new(),
            lanes: vec![Lane::default(); size],
            matrix: Matrix::new(size, all.communicators.iter().map(|it| it.members.clone()).collect()),
            gaps: self.manifest.iter().flat_map(|manifest| manifest.gaps.clone()).collect(),
        };
        let (mut locations, mut faults, mut is_estimated) = (all.locations.clone(), Vec::new(), false);
        locations.sort_by_key(|location| (location.rank, location.thread));
        let mut own_times = Vec::new();
        for batch in locations.chunks(BATCH) {
            for (location, (totals, fault)) in
                batch.iter().zip(workers::map(batch, 1, |it| self.sum_up(it, &rules, &progress)))
            {
                is_estimated |= totals.traffic.is_estimated;
                faults.extend(fault);
                profile.add(location, totals, &rules, &mut own_times);
            }
        }
        let more = (faults.len() > MAX_FAULTS).then(|| format!("{} more files are damaged", faults.len() - MAX_FAULTS));
        profile.gaps.extend(faults.into_iter().take(MAX_FAULTS).chain(more));
        let flows = rules
            .has_flows
            .then(|| read_flows(&self.directory, |from, to, bytes| profile.matrix.add_flow(from, to, bytes)));
        profile.gaps.extend(
            flows
                .and_then(Result::err)
                .map(|why| format!("the bytes of uneven collectives are missing: flows.csv: {why}")),
        );
        profile.gaps.extend(
            is_estimated
                .then(|| "the trace has only the totals of uneven collectives, which are spread evenly".to_owned()),
        );
        profile.regions.retain(|row| row.calls > 0);
        profile.regions.sort_by(|a, b| b.own.total_cmp(&a.own).then_with(|| a.name.cmp(&b.name)));
        profile
    }
}

impl Profile {
    /// A rank's threads come together. `own_times` has its time so far in each region.
    fn add(&mut self, location: &Location, totals: LocationTotals<'_>, rules: &Rules<'_>, own_times: &mut Vec<f64>) {
        let (rank, seconds) =
            (location.rank as usize, |ticks: u64| ticks as f64 / rules.definitions.ticks_per_second as f64);
        if location.thread == 0 {
            let RankTimes { span, waiting, other_mpi, io } = totals.times;
            self.ranks[rank] = RankTimes {
                span: seconds(span),
                waiting: seconds(waiting),
                other_mpi: seconds(other_mpi),
                io: seconds(io),
            };
            let shares = totals.timeline.iter().map(|shares| shares.map(|share| (share * 9.0).round().min(9.0) as u8));
            self.lanes[rank] = Lane { lifetime: totals.lifetime, shares: shares.collect() };
            *own_times = vec![0.0; self.regions.len()];
        }
        for ((row, times), own) in self.regions.iter_mut().zip(&totals.regions).zip(own_times) {
            *own += seconds(times.own);
            (row.calls, row.own, row.total) =
                (row.calls + times.calls, row.own + seconds(times.own), row.total + seconds(times.total));
            row.slowest = if *own > row.slowest.1 { (location.rank, *own) } else { row.slowest };
        }
        for (file, [read, written]) in totals.files {
            let total = self.files.entry(rules.definitions.files[file as usize].clone()).or_default();
            *total = [total[0].saturating_add(read), total[1].saturating_add(written)];
        }
        (self.events, self.memory[rank]) = (self.events + totals.events, self.memory[rank].max(totals.peak_memory));
        self.matrix.add_traffic(totals.traffic, rules.has_sizes_per_peer);
    }
}
