//! Finds the line of the user's Python that this thread is at, for use in the place of a return address.
//!
//! A thread's frames change only when that thread runs, so they are read without the interpreter's lock. Nothing here
//! allocates or waits.

#[allow(dead_code, reason = "hpd has the rest in use")]
pub mod shared;

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use shared::{ASCII, COMPACT, ENTRY_OWNER, NAME_ALIGNMENT, NAMES_SIZE, REFERENCE_TAGS, STRING_LENGTH, STRING_STATE};
use shared::{Setup, Site, character_size, library_mark};

const REMEMBERED: usize = 1 << 12;
/// The frames of libraries through which the user's own are looked for.
const MAX_FRAMES: usize = 256;
/// A longer name is cut.
const MAX_NAME: usize = 1024;
/// Among the remembered sites, for an instruction of a library's.
const NOT_OWN: u64 = 1;

/// The agent writes it before the program starts, and later only the place of mpi4py.
#[unsafe(export_name = "hpd_python")]
// SAFETY: it is all integers.
static mut SETUP: Setup = unsafe { core::mem::zeroed() };
/// A code object may be freed before the agent asks, so its names are copied here. The first stays empty.
#[unsafe(export_name = "hpd_python_names")]
static NAMES: [AtomicU8; NAMES_SIZE] = [const { AtomicU8::new(0) }; NAMES_SIZE];
static NAMES_USED: AtomicUsize = AtomicUsize::new(NAME_ALIGNMENT);
/// Pairs of a site XOR its instruction's key, and the site. A pair that two threads wrote at once matches no key.
static SITES: [[AtomicU64; 2]; REMEMBERED] = [const { [const { AtomicU64::new(0) }; 2] }; REMEMBERED];

#[inline(always)]
fn setup() -> &'static Setup {
    // SAFETY: the program never writes it.
    unsafe { &*core::ptr::addr_of!(SETUP) }
}

#[inline(always)]
fn is_within([start, size]: [u64; 2], address: usize) -> bool {
    (address as u64).wrapping_sub(start) < size
}

/// The site of a call that returns to `address`: that itself, unless mpi4py makes the call for a line of the user's.
#[cfg(recorder)]
#[inline(always)]
pub fn site_of_call(address: usize) -> usize {
    if is_within(setup().mpi4py, address) { own_site().unwrap_or(address) } else { address }
}

#[cfg(heap)]
pub fn is_in_interpreter(address: usize) -> bool {
    is_within(setup().interpreter, address)
}

/// # Safety
/// There is a `T` at that offset.
unsafe fn field<T>(base: u64, offset: u64) -> T {
    // SAFETY: the caller's promise.
    unsafe { ((base + offset) as *const T).read() }
}

/// # Safety
/// `string` is a `str`.
unsafe fn utf8(string: u64, buffer: &mut [u8; MAX_NAME]) -> &[u8] {
    // SAFETY: the caller's promise.
    let (length, state) = unsafe { (field::<u64>(string, STRING_LENGTH), field::<u8>(string, STRING_STATE)) };
    let (start, mut used) = (string + if state & ASCII != 0 { setup().ascii_text } else { setup().compact_text }, 0);
    for index in 0..if state & COMPACT != 0 { length.min(MAX_NAME as u64 / 4) } else { 0 } {
        // SAFETY: it has so many characters of that size.
        let code = unsafe {
            match character_size(state) {
                1 => field::<u8>(start, index).into(),
                2 => field::<u16>(start, 2 * index).into(),
                _ => field::<u32>(start, 4 * index),
            }
        };
        used += char::from_u32(code).unwrap_or('?').encode_utf8(&mut buffer[used..]).len();
    }
    &buffer[..used]
}

/// `None` when there is no room. Two threads may add one name twice, which does no harm.
fn number_of(name: &[u8]) -> Option<u16> {
    let is_at = |&start: &usize| {
        let mut bytes = NAMES[start - 1..].iter().map(|byte| byte.load(Acquire));
        [0].iter().chain(name).chain(&[0]).all(|&byte| bytes.next() == Some(byte))
    };
    let known = (NAME_ALIGNMENT..NAMES_USED.load(Relaxed).min(NAMES_SIZE)).step_by(NAME_ALIGNMENT).find(is_at);
    let add = || {
        let start = NAMES_USED.fetch_add((name.len() + 1).next_multiple_of(NAME_ALIGNMENT), Relaxed);
        NAMES.get(start..start + name.len() + 1)?.iter().zip(name).for_each(|(to, &from)| to.store(from, Release));
        Some(start)
    };
    Some((known.or_else(add)? / NAME_ALIGNMENT) as u16)
}

/// # Safety
/// `code` is a code object, and `offset` that of one of its instructions.
#[cold]
unsafe fn find_site(code: u64, offset: i32) -> Option<u64> {
    let (setup, mut buffer) = (setup(), [0; MAX_NAME]);
    // SAFETY: the caller's promise, and the agent's that this is the function's type.
    unsafe {
        let file =
            number_of(Some(utf8(field(code, setup.file), &mut buffer)).filter(|it| library_mark(it).is_none())?)?;
        let function = number_of(utf8(field(code, setup.name), &mut buffer))?;
        let line = core::mem::transmute::<u64, extern "C" fn(u64, i32) -> i32>(setup.line_at)(code, offset);
        Some(Site { file, function, line: u32::try_from(line).unwrap_or(field(code, setup.first_line)) }.to_word())
    }
}

/// # Safety
/// `frame` is one of this thread's, and has code.
unsafe fn site_of_frame(frame: u64) -> u64 {
    let setup = setup();
    // SAFETY: the caller's promise.
    unsafe {
        let code = field::<u64>(frame, setup.code) & !REFERENCE_TAGS;
        let offset = match setup.instruction_unit {
            0 => field::<u64>(frame, setup.instruction).wrapping_sub(code + setup.bytecode) as i32,
            unit => field::<i32>(frame, setup.instruction) * unit as i32,
        };
        // Another code object may take the address of one that is freed, but not with all of these the same.
        let parts =
            [code, offset as u64, field(code, setup.file), field(code, setup.name), field(code, setup.line_table)];
        let key =
            parts.iter().fold(0u64, |hash, part| (hash.rotate_left(23) ^ part).wrapping_mul(0x517c_c1b7_2722_0a95));
        let [check, value] = &SITES[(key >> 40) as usize % REMEMBERED];
        let mut site = value.load(Relaxed);
        if check.load(Relaxed) ^ site != key {
            site = find_site(code, offset).unwrap_or(NOT_OWN);
            value.store(site, Relaxed);
            check.store(site ^ key, Relaxed);
        }
        site
    }
}

#[inline(never)]
fn search() -> Option<usize> {
    let setup = setup();
    // SAFETY: the agent has given these functions and offsets for this Python. Once that is ending, it frees the states
    // of threads that still run.
    unsafe {
        (core::mem::transmute::<u64, extern "C" fn() -> i32>(setup.is_finalizing)() == 0).then_some(())?;
        let state =
            Some(core::mem::transmute::<u64, extern "C" fn() -> u64>(setup.this_thread)()).filter(|&it| it != 0)?;
        let holder = if setup.thread_activation == 0 { state } else { field(state, setup.thread_activation) };
        let first = Some(holder).filter(|&it| it != 0).map(|holder| field::<u64>(holder, setup.current_frame));
        let frames = core::iter::successors(first.filter(|&it| it != 0), |&it| {
            Some(field(it, setup.previous)).filter(|&it| it != 0)
        });
        let with_code =
            frames.take(MAX_FRAMES).filter(|&it| setup.owner == 0 || field::<u8>(it, setup.owner) < ENTRY_OWNER);
        with_code.map(|frame| site_of_frame(frame)).find(|&site| site != NOT_OWN).map(|site| site as usize)
    }
}

/// The innermost line of the user's own. In a process with no Python it costs one comparison.
#[inline(always)]
pub fn own_site() -> Option<usize> {
    if setup().this_thread == 0 { None } else { search() }
}
