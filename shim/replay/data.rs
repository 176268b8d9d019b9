//! All that MPI gives to one rank: written down for `--data`, and given back to a rank that is alone.
//!
//! One piece of code does both, so that they cannot disagree. A call's record has its symbol and result, its plain
//! outputs, what its new handles were, the data that has arrived, and the pages of windows that have changed.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::vec;
use alloc::vec::Vec;

use super::blocks::{Block, Part};
use super::log::Log;
use super::threads::Logs;
use super::{departure, stand_ins, traits};
use crate::arch::SMALLEST_PAGE;
use crate::calls::roles::{RequestAction, Requests};
use crate::calls::{Flow, Kind, Length, Role, Timing};
use crate::invocation::{Invocation, SUCCESS};
use crate::library::{Library, function};
use crate::messages::Status;
use crate::system::Locked;

/// Windows are written down in parts of this size. It belongs to the format, whatever pages the machine has.
const WINDOW_PAGE: usize = 4096;
use crate::table::mix;

/// A buffer that a later call fills.
struct Awaited {
    blocks: Vec<Block>,
    is_persistent: bool,
    /// Its status tells how much has come.
    has_length: bool,
}

struct Window {
    start: usize,
    size: usize,
    /// For writing: a digest of each page as it was last written down.
    pages: Vec<u64>,
}

struct Kept {
    /// By the request, or by the file for a split collective.
    awaited: BTreeMap<usize, Awaited>,
    /// What has been fetched from each window, with the target. It arrives at a flush or the end of the epoch.
    fetched: Vec<(usize, Option<i32>, Vec<Block>)>,
    /// In the order of their making.
    windows: Vec<(usize, Window)>,
}

static KEPT: Locked<Kept> = Locked::new(Kept { awaited: BTreeMap::new(), fetched: Vec::new(), windows: Vec::new() });

/// Each method writes down what it is given, or replaces that with what was written. `None` if that does not fit.
struct Exchange<'a> {
    log: &'a mut Log,
    is_writing: bool,
}

impl Exchange<'_> {
    fn number(&mut self, real: impl FnOnce() -> u64) -> Option<u64> {
        if !self.is_writing {
            return self.log.take_number();
        }
        Some(real()).inspect(|&number| self.log.put_number(number))
    }

    fn int(&mut self, real: impl FnOnce() -> i32) -> Option<i32> {
        self.number(|| real() as u32 as u64).map(|number| number as i32)
    }

    /// `length` is how much there is to write, or how much room there is.
    fn memory(&mut self, address: usize, length: usize) -> Option<()> {
        let length = self.number(|| length as u64).filter(|&recorded| recorded <= length as u64)? as usize;
        if length > 0 {
            // SAFETY: MPI has written so much there, or would have.
            let memory = unsafe { core::slice::from_raw_parts_mut(address as *mut u8, length) };
            if self.is_writing { self.log.put(memory) } else { memory.copy_from_slice(self.log.take(length)?) }
        }
        Some(())
    }

    fn blocks(&mut self, blocks: &[Block], limit: impl Fn() -> u64) -> Option<()> {
        for block in blocks {
            let whole_items = || limit().min(block.bytes()).next_multiple_of(block.item_size);
            let bytes = self.number(whole_items).filter(|&it| it <= block.bytes() && it % block.item_size == 0)?;
            (bytes == block.bytes() || limit() != u64::MAX).then_some(())?;
            for piece in block.pieces(bytes) {
                let length = (piece.1 * block.item_size) as usize;
                match self.is_writing {
                    true => block.pack(piece, self.log.put_space(length)?),
                    false => block.unpack(piece, self.log.take(length)?),
                }
            }
        }
        Some(())
    }

    /// The rank and the size in `communicator`, which are those in `model`.
    fn place(&mut self, model: usize, communicator: usize) -> Option<()> {
        let rank = self.int(|| function!("PMPI_Comm_rank").ask(model))?;
        let size = self.int(|| function!("PMPI_Comm_size").ask(model))?;
        (!self.is_writing).then(|| stand_ins::note_place(communicator, [rank, size]));
        Some(())
    }

    /// Every output that is no handle and no buffer. A count comes before the arrays that it is about.
    fn outputs(&mut self, call: &Invocation<'_>) -> Option<()> {
        let row = call.entry.call;
        for (index, parameter) in row.parameters.iter().enumerate() {
            let address = call.arguments[index];
            if !matches!(parameter.flow, Flow::Out | Flow::InOut)
                || parameter.kind.is_handle()
                || address < SMALLEST_PAGE
            {
                continue;
            }
            let count = match (parameter.length, call.requests()) {
                (Length::One, _) => 1,
                (_, Some(list)) if list.amount == Requests::Several => {
                    (call.output(2, 0).max(0) as usize).min(list.count)
                }
                (Length::Of(name), _) => call.number(row.index_of(name)?).max(0) as usize,
                _ => 0,
            };
            let size = match parameter.kind {
                // SAFETY: MPI has just written a C string there.
                Kind::Text if self.is_writing => unsafe { core::ffi::CStr::from_ptr(address as _) }.count_bytes() + 1,
                Kind::Text => 128,
                Kind::Status => call.library.abi.status_size,
                Kind::Count | Kind::Displacement if call.entry.has_large_counts => 8,
                Kind::LargeCount | Kind::Address | Kind::Offset => 8,
                _ => 4,
            };
            self.memory(address, count * size)?;
        }
        Some(())
    }

    fn new_handles(&mut self, call: &Invocation<'_>) -> Option<()> {
        for (index, parameter) in call.entry.call.parameters.iter().enumerate().filter(|it| it.1.flow == Flow::Made) {
            let constants = stand_ins::constants(call.library, parameter.kind);
            let choice =
                self.number(|| constants.iter().position(|&it| it == Some(call.handle(index))).unwrap_or(2) as u64)?;
            match constants.get(choice as usize) {
                Some(_) if self.is_writing => continue,
                Some(&constant) => {
                    call.library.set_handle_at(call.arguments[index], 0, constant?);
                    continue;
                }
                None if self.is_writing => {}
                None => stand_ins::make(call, index)?,
            }
            match parameter.kind {
                // A copy that is still being made cannot be asked.
                Kind::Comm if call.entry.timing == Timing::Nonblocking => {
                    self.place(call.handle(0), call.handle(index))?
                }
                Kind::Comm => self.place(call.handle(index), call.handle(index))?,
                Kind::Window => note_window(call, call.handle(index)),
                _ => {}
            }
        }
        Some(())
    }

    fn part(&mut self, call: &Invocation<'_>) -> Option<Part> {
        if !matches!(call.entry.role, Role::Collective(_)) {
            return Some(Part::default());
        }
        let real = if self.is_writing { Part::of(call) } else { Part::default() };
        let [rank, is_inter, peers] = [real.rank, real.is_inter.into(), real.peers[0]].map(|it| self.int(|| it));
        Some(Part { rank: rank?, is_inter: is_inter? != 0, peers: [peers?, 0], ..real })
    }

    /// What the call receives, now or later.
    fn received(&mut self, call: &Invocation<'_>) -> Option<()> {
        let (row, timing, library) = (call.entry.call, call.entry.timing, call.library);
        let blocks = call.received_blocks(self.part(call)?);
        let has_length = matches!(call.entry.role, Role::Message(_)) && row.first(Kind::Destination).is_none();
        let lasting = |blocks: Vec<Block>| blocks.into_iter().map(Block::lasting).collect();
        let is_split = matches!(call.entry.role, Role::File(_)) && row.has_in_name("_begin");
        if timing != Timing::Blocking || is_split {
            let key = if is_split { call.handle(0) } else { call.made_request() };
            let is_done = self.number(|| (!is_split && library.is_born_complete(key)).into())? != 0;
            if is_done {
                self.blocks(&blocks, || u64::MAX)?;
            }
            let blocks = if is_done { Vec::new() } else { lasting(blocks) };
            let awaited = Awaited { blocks, is_persistent: timing == Timing::Persistent, has_length };
            drop(KEPT.with(|kept| kept.awaited.insert(key, awaited)));
        } else if matches!(call.entry.role, Role::File(_)) && row.has_in_name("_end") {
            let awaited = KEPT.with(|kept| kept.awaited.remove(&call.handle(0)));
            self.blocks(awaited.as_ref().map_or(&[], |it| &it.blocks), || u64::MAX)?;
        } else if let Some(window) = call.handle_of(Kind::Window).filter(|_| !blocks.is_empty()) {
            let fetched = (window, call.int_of(Kind::Target), lasting(blocks));
            KEPT.with(|kept| kept.fetched.push(fetched));
        } else {
            self.blocks(&blocks, || call.status(0).map_or(u64::MAX, |status| library.bytes_in(status)))?;
        }
        Some(())
    }

    /// `before` are the handles that the call was given.
    fn requests(&mut self, call: &Invocation<'_>, action: RequestAction, before: &[usize]) -> Option<()> {
        let (library, list) = (call.library, call.requests()?);
        let finished: Vec<usize> = match action {
            RequestAction::Start(_) | RequestAction::Cancel => return Some(()),
            RequestAction::Free => (0..list.count).collect(),
            _ => call.finished(list).collect(),
        };
        for (number, index) in finished.into_iter().enumerate() {
            let awaited = KEPT.with(|kept| kept.awaited.remove(&before[index]));
            let lasts = match (action, &awaited) {
                (RequestAction::Free, _) => false,
                (_, Some(awaited)) => {
                    let status = call.status(number).filter(|_| awaited.has_length);
                    self.blocks(&awaited.blocks, || status.map_or(u64::MAX, |status| library.bytes_in(status)))?;
                    awaited.is_persistent || matches!(action, RequestAction::Peek(_))
                }
                (_, None) => matches!(action, RequestAction::Peek(_)),
            };
            if lasts {
                KEPT.with(|kept| kept.awaited.extend(awaited.map(|it| (before[index], it))));
            } else if !self.is_writing && before[index] != library.request_null {
                let variable = list.address + index * library.abi.handle_size;
                match action {
                    RequestAction::Free => function!("PMPI_Request_free").call(&[variable]),
                    _ => function!("PMPI_Wait").call(&[variable, library.abi.status_ignore]),
                };
            }
        }
        Some(())
    }

    /// Other ranks write to a window at any time, but the program may look only after it has synchronised.
    fn windows(&mut self, call: &Invocation<'_>, kept: &mut Kept) -> Option<()> {
        if let (Role::Window(_), Some(window)) = (call.entry.role, call.handle_of(Kind::Window)) {
            let target = call.int_of(Kind::Target);
            let is_done =
                |it: &mut (usize, Option<i32>, _)| it.0 == window && target.is_none_or(|own| Some(own) == it.1);
            kept.fetched.extract_if(.., is_done).try_for_each(|it| self.blocks(&it.2, || u64::MAX))?;
        }
        for (_, Window { start, size, pages }) in &mut kept.windows {
            let page = |number: usize| (*start + number * WINDOW_PAGE, (*size - number * WINDOW_PAGE).min(WINDOW_PAGE));
            let count = size.div_ceil(WINDOW_PAGE);
            pages.resize(if self.is_writing { count } else { 0 }, 0);
            let mut changed = pages.iter_mut().enumerate().filter_map(|(number, last)| {
                let now = digest_of(page(number));
                (core::mem::replace(last, now) != now).then_some(number as u64 + 1)
            });
            while let Some(number) = self.number(|| changed.next().unwrap_or(0))?.checked_sub(1) {
                let (address, length) = page(Some(number as usize).filter(|&it| it < count)?);
                self.memory(address, length)?;
            }
        }
        Some(())
    }

    /// All that follows the result of a call that has succeeded.
    fn effects(&mut self, call: &Invocation<'_>, before: &[usize]) -> Option<()> {
        self.outputs(call)?;
        self.new_handles(call)?;
        match call.entry.role {
            Role::Request(action) => self.requests(call, action, before)?,
            _ => self.received(call)?,
        }
        let is_sync = matches!(call.entry.role, Role::Window(_) | Role::Collective(_))
            || call.entry.call.name() == "MPI_Win_sync";
        if is_sync { KEPT.with(|kept| self.windows(call, kept)) } else { Some(()) }
    }
}

fn digest_of((address, length): (usize, usize)) -> u64 {
    // SAFETY: the memory is a window's, which lasts until that is freed.
    let (words, rest) = unsafe { core::slice::from_raw_parts(address as *const u8, length) }.as_chunks();
    words.iter().map(|&word| u64::from_le_bytes(word)).chain(rest.iter().map(|&byte| byte.into())).fold(1, mix)
}

fn note_window(call: &Invocation<'_>, handle: usize) {
    let argument = |name| call.entry.call.index_of(name).map(|index| call.arguments[index]);
    // SAFETY: MPI has just written the address there.
    let start = argument("base").or(argument("baseptr").map(|place| unsafe { *(place as *const usize) }));
    if let Some((start, size)) = start.zip(argument("size")) {
        KEPT.with(|kept| kept.windows.push((handle, Window { start, size, pages: Vec::new() })));
    }
}

/// Call it once MPI has started.
pub fn begin_world(logs: &mut Logs, call: &Invocation<'_>) {
    let (library, mut exchange) =
        (Library::get(), Exchange { log: &mut logs.data, is_writing: logs.settings.is_recording() });
    let family = library.abi.family as u64;
    if exchange.number(|| family).is_some_and(|recorded| recorded != family) {
        departure::leave(call, "the MPI library that it was recorded with".into(), "one of another family".into());
    }
    if let Some(provided) = call.entry.call.index_of("provided") {
        exchange.int(|| call.output(provided, 0)).into_iter().for_each(|level| call.set_output(provided, 0, level));
    }
    exchange.place(library.world, library.world);
    if exchange.is_writing {
        logs.data.commit();
    }
}

/// Gives the call statuses of its own if the program ignores them, and the request handles that it starts with.
fn prepare(call: &mut Invocation<'_>) -> (Vec<Status>, Vec<usize>) {
    let handles = call.requests().map(|list| call.handles(list)).unwrap_or_default();
    let mut statuses = vec![Status::default(); handles.len().max(1)];
    *call = call.with_statuses(statuses.as_mut_ptr());
    if let (Role::Close(_), Some(window)) = (call.entry.role, call.handle_of(Kind::Window)) {
        KEPT.with(|kept| kept.windows.retain(|it| it.0 != window));
    }
    (statuses, handles)
}

/// Has `make` make the call, and writes down what it has given.
pub fn keep(logs: *mut Logs, call: &mut Invocation<'_>, make: impl FnOnce(&mut Invocation<'_>) -> i32) -> i32 {
    let (_statuses, handles) = prepare(call);
    let result = make(call);
    if call.has_found(result) {
        // SAFETY: they are this thread's own, and `make` has finished with them.
        let log = unsafe { &mut (*logs).data };
        log.put_number(call.entry.traits.symbol.into());
        log.put_number((result as u32).into());
        if result == SUCCESS {
            Exchange { log, is_writing: true }.effects(call, &handles);
        }
        log.commit();
    }
    result
}

/// Answers the call as it was answered in the recorded run.
pub fn answer(logs: &mut Logs, call: &mut Invocation<'_>) -> i32 {
    let (name, traits) = (call.entry.call.name(), &call.entry.traits);
    if let Some(why) = stand_ins::obstacle(call) {
        departure::leave(call, "a call that a rank can replay alone".into(), format!("{name}, {why}"));
    }
    if traits.is_step && !logs.calls.skip_outcomes() && traits.is_poll {
        return call.find_nothing();
    } else if logs.data.is_at_end() {
        departure::come_to_end();
    }
    let (_statuses, handles) = prepare(call);
    let [symbol, result] = [(); 2].map(|()| logs.data.take_number().unwrap_or(0) as u32);
    if symbol != traits.symbol {
        departure::leave(call, traits::name_of(symbol).into(), name.into());
    }
    if result as i32 == SUCCESS {
        if (Exchange { log: &mut logs.data, is_writing: false }).effects(call, &handles).is_none() {
            departure::leave(call, format!("{name} with buffers for what it got then"), "other buffers".into());
        }
        let is_freed = |&index: &usize| {
            let parameter = &call.entry.call.parameters[index];
            parameter.flow == Flow::Freed && parameter.kind != Kind::Request
        };
        (0..call.entry.arity).filter(is_freed).for_each(|index| stand_ins::free(call, index));
    }
    result as i32
}
