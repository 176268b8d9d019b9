//! What is kept for each place that calls MPI, and the looks at its buffers' variables that the agent takes.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::ops::Range;

use super::basics::BASICS;
use super::findings::{Origin, ask, slice, text};
use super::layout::{Location, Look, MAX_RUNS, Run, request};
use super::polls::Poll;
use super::repeats::{Arguments, Plan};
use super::transfers::{Buffer, MAX_BUFFERS};
use super::{Checker, Visit};
use crate::arch::with_own_frame;
use crate::calls::{Flow, Kind, Length};
use crate::invocation::Invocation;
use crate::movement::Movement;
use crate::{exports, library_names, unwind};

/// Further sites share the last record.
const MAX_SITES: usize = 1 << 15;
const RECENT: usize = 31;
/// Through which the program's own line is looked for, with those of the checker.
const MAX_FRAMES: usize = 32;
/// At so many different buffers of each argument.
const LOOKS: u8 = 4;
/// And so many more when one seems to be too small.
const LOOKS_AT_OVERRUNS: u8 = 16;

pub struct Site {
    pub origin: Origin,
    /// A library makes the call, so each line of the program's that leads there has a site of its own.
    is_in_library: bool,
    movement: Movement,
    pub times: u64,
    /// The newest first.
    pub plans: Vec<Rc<Plan>>,
    pub poll: Option<Box<Poll>>,
    /// Those of a wait that was valid.
    pub wait: Option<Box<Arguments>>,
    /// How often there was something to watch after it.
    pub watchable_times: u64,
    /// Of all its watches.
    pub faults: u64,
    buffers: [Looks; MAX_BUFFERS],
}

#[derive(Default)]
struct Looks {
    taken: u8,
    overruns: u8,
    /// The address and the datatype that were looked at last.
    last: (u64, usize),
    /// The variable or block that held it.
    holder: Range<u64>,
}

/// The return address, the entry point, and for a library's call the program's own return address or 0.
type Key = (usize, usize, usize);

/// `hpd_block_at`.
type BlockFinder = extern "C" fn(u64, bool, &mut [u64; 2]);

#[derive(Default)]
pub struct Sites {
    pub all: Vec<Site>,
    index: BTreeMap<Key, usize>,
    /// Some of the index, for the program's own calls: the first two parts of a key, and its value.
    recent: [(usize, usize, usize); RECENT],
    /// What `locate` has said.
    own: BTreeMap<usize, Option<u64>>,
    loads: u64,
    block_finder: Option<BlockFinder>,
}

impl Sites {
    pub fn find_block_sizes(&mut self) {
        let address = crate::system::global(c"hpd_block_at").unwrap_or(0);
        // SAFETY: this is the function's own type.
        self.block_finder = unsafe { core::mem::transmute::<usize, Option<BlockFinder>>(address) };
    }

    fn block_at(&self, address: u64, searches: bool) -> [u64; 2] {
        let mut block = [0; 2];
        self.block_finder.inspect(|find| find(address, searches, &mut block));
        block
    }

    #[inline(always)]
    pub fn fits_its_block(&self, buffer: &Buffer) -> bool {
        let [start, end] = self.block_at(buffer.address, false);
        start == 0 || buffer.span().end <= end
    }

    /// The portable form of a return address in the program's own code.
    fn locate(&mut self, address: usize) -> Option<u64> {
        let new = || {
            let mut location = Location { site: address as u64, is_in_library: 0 };
            ask(request::LOCATE, &mut location);
            (location.is_in_library == 0).then_some(location.site)
        };
        if self.own.len() >= MAX_SITES {
            *self.own.get(&address)?
        } else {
            *self.own.entry(address).or_insert_with(new)
        }
    }

    /// For a call that a library makes: the innermost return address in the program's own code.
    #[inline(never)]
    fn own_caller(&mut self) -> usize {
        extern "C" fn search((sites, found): &mut (&mut Sites, usize), stack_pointer: usize, frame_pointer: usize) {
            let frames = unwind::frames(stack_pointer, frame_pointer).take(MAX_FRAMES);
            let mut users =
                frames.filter(|frame| frame.origin == library_names::Origin::User).map(|frame| frame.return_address);
            *found = users.find(|&address| sites.locate(address).is_some()).unwrap_or(0);
        }
        let mut data = (self, 0);
        with_own_frame(&mut data, search);
        if data.1 == 0 { crate::python::own_site().unwrap_or(0) } else { data.1 }
    }

    /// The index of the call's site, or else its key.
    #[inline(always)]
    pub fn find(&mut self, call: &Invocation<'_>) -> Result<usize, Key> {
        // A library that has been loaded may have the addresses of one that has gone.
        if core::mem::replace(&mut self.loads, exports::loads()) != self.loads {
            (self.index, self.recent, self.own) = Default::default();
            unwind::forget_rules();
        }
        let mut key = (call.site, core::ptr::from_ref(call.entry) as usize, 0);
        let recent = &mut self.recent[call.site % RECENT];
        if (recent.0, recent.1) == (key.0, key.1) {
            return Ok(recent.2);
        }
        let index = *self.index.get(&key).ok_or(key)?;
        if !self.all[index].is_in_library {
            *recent = (key.0, key.1, index);
            return Ok(index);
        }
        key.2 = self.own_caller();
        self.index.get(&key).copied().ok_or(key)
    }

    #[cold]
    fn add(&mut self, call: &Invocation<'_>, key: Key) -> usize {
        let own = self.locate(if key.2 == 0 { call.site } else { key.2 });
        let origin = Origin { site: own.unwrap_or(call.site as u64), ..Origin::of(call) };
        let movement = Movement::of(call.entry.call);
        if self.all.len() < MAX_SITES {
            self.index.insert(key, self.all.len());
        } else {
            self.all.truncate(MAX_SITES);
        }
        self.all.push(Site {
            origin,
            is_in_library: own.is_none(),
            movement,
            times: 0,
            plans: Vec::new(),
            poll: None,
            wait: None,
            watchable_times: 0,
            faults: 0,
            buffers: Default::default(),
        });
        let last = self.all.len() - 1;
        if own.is_some() || last == MAX_SITES {
            last
        } else {
            self.find(call).unwrap_or_else(|key| self.add(call, key))
        }
    }
}

impl Checker {
    #[inline]
    pub fn identify_site(&mut self, visit: &mut Visit<'_>) {
        visit.site = self.sites.find(visit.call).unwrap_or_else(|key| self.sites.add(visit.call, key));
        let site = &mut self.sites.all[visit.site];
        site.times += 1;
        (visit.origin, visit.times, visit.movement) = (site.origin, site.times, site.movement);
    }

    /// Has the agent compare the buffer with its variable, if it is a new one or seems too small.
    #[inline]
    pub fn check_declaration(&mut self, visit: &Visit<'_>, number: usize, buffer: &Buffer) {
        let (span, block) = (buffer.span(), self.sites.block_at(buffer.address, false));
        let looks = &mut self.sites.all[visit.site].buffers[number];
        let holder = if block[0] != 0 { block[0]..block[1] } else { looks.holder.clone() };
        let is_past = span.end > holder.end || span.start < holder.start;
        let seems_overrun = is_past && (block[0] != 0 || holder.contains(&buffer.address));
        let this = (buffer.address, buffer.handle);
        if looks.taken < LOOKS && looks.last != this {
            looks.taken += 1;
        } else if seems_overrun && looks.overruns < LOOKS_AT_OVERRUNS {
            looks.overruns += 1;
        } else {
            return;
        }
        looks.last = this;
        let [start, end] = self.look(visit, buffer);
        self.sites.all[visit.site].buffers[number].holder = start..end;
    }

    /// Has the agent compare each array that the call reads, or fills with statuses, with its variable.
    #[cold]
    pub fn check_array_sizes(&self, visit: &Visit<'_>, ignored: u16) {
        let (call, abi) = (visit.call, &visit.call.library.abi);
        for (index, parameter) in call.entry.call.parameters.iter().enumerate().filter(|it| it.1.length != Length::One)
        {
            let size = match parameter.kind {
                Kind::Status if visit.origin.name().ends_with("all") => abi.status_size,
                _ if parameter.flow == Flow::Out || parameter.name.ends_with("weights") => continue,
                Kind::Count | Kind::Displacement if call.entry.has_large_counts => 8,
                Kind::Address | Kind::LargeCount => 8,
                kind => {
                    if kind.is_handle() {
                        abi.handle_size
                    } else {
                        4
                    }
                }
            };
            let address = call.arguments[index] as u64;
            if let Some(length @ 1..) = visit.length_of(index).filter(|_| ignored & 1 << index == 0 && address > 1) {
                let (amount, span) = (
                    alloc::format!("{length} elements as {}", parameter.name),
                    [address, address + length as u64 * size as u64],
                );
                let (call, block) = (text(visit.origin.name()), self.sites.block_at(address, true));
                ask(request::LOOK, &mut Look { call, amount: text(&amount), address, span, block, ..Look::default() });
            }
        }
    }

    #[cold]
    fn look(&self, visit: &Visit<'_>, buffer: &Buffer) -> [u64; 2] {
        let (datatype, mut runs) = (&buffer.datatype, Vec::new());
        datatype.walk((buffer.address as i64, buffer.count), |it| it.depth == 0, &mut |basic, address, count| {
            let (name, class, _) = BASICS[usize::from(basic.signature.basic()?)];
            runs.push(Run { address: address as u64, count, size: basic.extent as u32, class, name: text(name) });
            (runs.len() < MAX_RUNS).then_some(())
        });
        let (span, amount) = (buffer.span(), buffer.signature().describe());
        let element = [datatype.span.start, datatype.span.end].map(|offset| buffer.address.wrapping_add_signed(offset));
        // With MPI_BOTTOM the datatype has the addresses.
        let address =
            if buffer.address == 0 { runs.first().map_or(span.start, |run| run.address) } else { buffer.address };
        let mut look = Look {
            call: text(visit.origin.name()),
            amount: text(&amount),
            address,
            span: [span.start, span.end],
            scattered_element: if datatype.has_addresses { element } else { [0; 2] },
            block: self.sites.block_at(address, true),
            runs: slice(&runs),
            holder: [0; 2],
        };
        ask(request::LOOK, &mut look);
        look.holder
    }
}
