//! Adds up one location's events, in memory that does not grow with their number.

use std::collections::HashMap;

use super::matrix::Traffic;
use super::model::{RegionKind, Sink, TraceEvent};
use super::rules::Rules;

/// Deeper regions are not counted.
const MAX_DEPTH: usize = 1 << 20;

#[derive(Clone, Copy, Default)]
pub(super) struct RegionTimes {
    pub calls: u64,
    /// In ticks: without the regions inside it; and with them, where recursion counts once.
    pub own: u64,
    pub total: u64,
    open: u32,
}

/// Of a rank's main thread, from the end of MPI_Init to the start of MPI_Finalize. In ticks, and in a profile seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct RankTimes<T = f64> {
    pub span: T,
    pub waiting: T,
    pub other_mpi: T,
    pub io: T,
}

impl RankTimes {
    pub fn computing(&self) -> f64 {
        (self.span - self.waiting - self.other_mpi - self.io).max(0.0)
    }
}

struct Frame {
    region: u32,
    entered: u64,
    inside: u64,
}

pub(super) struct LocationTotals<'a> {
    rules: &'a Rules<'a>,
    stack: Vec<Frame>,
    too_deep: u64,
    time: u64,
    measured_from: Option<u64>,
    is_measuring: bool,
    slices_per_tick: f64,
    pub events: u64,
    pub regions: Vec<RegionTimes>,
    pub times: RankTimes<u64>,
    /// For each slice of the trace's time, the shares of it in MPI and in I/O.
    pub timeline: Vec<[f32; 2]>,
    /// In slices.
    pub lifetime: [f64; 2],
    pub traffic: Traffic,
    /// By file: the bytes read, and those written.
    pub files: HashMap<u32, [u64; 2]>,
    pub peak_memory: u64,
}

impl<'a> LocationTotals<'a> {
    pub fn new(rules: &'a Rules<'a>, rank: u32) -> Self {
        let (stack, too_deep, time, measured_from, events, times, lifetime, files, peak_memory) = Default::default();
        let (regions, timeline) =
            (vec![RegionTimes::default(); rules.definitions.regions.len()], vec![[0.0; 2]; rules.slices]);
        let (slices_per_tick, traffic) =
            (rules.slices as f64 / rules.definitions.length.max(1) as f64, Traffic::new(rank));
        Self {
            rules,
            stack,
            too_deep,
            time,
            measured_from,
            is_measuring: true,
            slices_per_tick,
            events,
            regions,
            times,
            timeline,
            lifetime,
            traffic,
            files,
            peak_memory,
        }
    }

    fn slice_at(&self, time: u64) -> f64 {
        (time.saturating_sub(self.rules.definitions.start) as f64 * self.slices_per_tick)
            .min(self.timeline.len() as f64)
    }

    /// The time since the last region was entered or left belongs to the innermost one.
    #[inline(always)]
    fn pass_time(&mut self, now: u64) {
        let (before, now) = (self.time, now.max(self.time));
        self.time = now;
        let (total, lane) =
            match self.stack.last().map(|frame| self.rules.definitions.regions[frame.region as usize].kind) {
                Some(RegionKind::Waiting) => (&mut self.times.waiting, 0),
                Some(RegionKind::OtherMpi) => (&mut self.times.other_mpi, 0),
                Some(RegionKind::Io) => (&mut self.times.io, 1),
                Some(RegionKind::Function) | None => return,
            };
        *total += if self.is_measuring { now - before } else { 0 };
        let (mut from, to) = (self.slice_at(before), self.slice_at(now));
        while from < to {
            let end = to.min((from as usize + 1) as f64);
            self.timeline[from as usize][lane] += (end - from) as f32;
            from = end;
        }
    }

    fn stop_measuring(&mut self) {
        if std::mem::take(&mut self.is_measuring) {
            self.times.span = self.time - self.measured_from.unwrap_or(self.time);
        }
    }

    #[inline(always)]
    fn leave_innermost(&mut self) {
        let Some(Frame { region, entered, inside }) = self.stack.pop() else { return };
        let (length, times) = (self.time - entered, &mut self.regions[region as usize]);
        (times.own, times.open) = (times.own + (length - inside), times.open - 1);
        times.total += if times.open == 0 { length } else { 0 };
        self.stack.last_mut().into_iter().for_each(|outer| outer.inside += length);
        if self.rules.starts.contains(&region) {
            (self.times, self.measured_from) = (RankTimes::default(), Some(self.time));
        }
    }

    pub fn finish(&mut self) {
        (0..self.stack.len()).for_each(|_| self.leave_innermost());
        self.stop_measuring();
        self.lifetime[1] = self.slice_at(self.time);
    }
}

impl Sink for LocationTotals<'_> {
    #[inline(always)]
    fn event(&mut self, time: u64, event: &TraceEvent) {
        if self.events == 0 {
            (self.time, self.measured_from, self.lifetime[0]) = (time, Some(time), self.slice_at(time));
        }
        self.events += 1;
        match *event {
            TraceEvent::Enter(_) if self.stack.len() == MAX_DEPTH => self.too_deep += 1,
            TraceEvent::Leave(_) if self.too_deep > 0 => self.too_deep -= 1,
            TraceEvent::Enter(region) => {
                self.pass_time(time);
                let times = &mut self.regions[region as usize];
                (times.calls, times.open) = (times.calls + 1, times.open + 1);
                self.stack.push(Frame { region, entered: self.time, inside: 0 });
                if self.rules.ends.contains(&region) {
                    self.stop_measuring();
                }
            }
            // EZTrace leaves its regions out of order.
            TraceEvent::Leave(region) => {
                self.pass_time(time);
                let open = self.regions[region as usize].open;
                while open > 0 && self.regions[region as usize].open == open {
                    self.leave_innermost();
                }
            }
            TraceEvent::Send(message) => self.traffic.add_message(message.peer.in_world, message.bytes),
            TraceEvent::CollectiveEnd(collective) => self.traffic.add_collective(&collective, self.rules),
            TraceEvent::Memory(bytes) => self.peak_memory = self.peak_memory.max(bytes),
            TraceEvent::Transfer { file, is_write, bytes } => {
                let total = &mut self.files.entry(file).or_default()[usize::from(is_write)];
                *total = total.saturating_add(bytes);
            }
            _ => {}
        }
    }
}
