//! What the program reads from the clocks and from the kernel's random numbers.
//!
//! A record starts with a number: the calls since the last record, times 32, plus its kind. A clock's value follows as a
//! difference from its last, and random bytes follow their count.
//!
//! A rebuilt program may read a clock more or less often. That draws a warning, and the clock runs on from its last value.

use alloc::collections::BTreeMap;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::departure::{self, SEEN};
use super::layout::{option, request, seen};
use super::log::{unzigzag, zigzag};
use super::threads::{INPUT_KINDS, InputLog, Inside, Logs};
use super::{agent, settings};
use crate::arch::{Frame, enter_with_deadline, number, passing_entry_point, sited_entry_point, system_call};
use crate::library::{Function, function};
use crate::library_names::{BLOCK_SIZES_PREFIX, HEAP_CHECKER_PREFIX, Origin, stem};
use crate::objects;
use crate::system::{self, Locked};
use crate::thread::this_thread;

/// The kinds below it are the kernel's clocks, by their numbers.
const WTIME: usize = 16;
const RANDOM: usize = 17;
const USER_TIME: usize = 18;
const SYSTEM_TIME: usize = INPUT_KINDS - 1;
const REAL_TIME: usize = 0;
const PROCESS_TIME: usize = 2;
const BILLION: u64 = 1_000_000_000;

type Time = [i64; 2];

/// The C library's `clock_gettime`, or 0 until the replayer has started.
static CLOCK: AtomicUsize = AtomicUsize::new(0);

pub fn start() {
    CLOCK.store(system::next_global(c"clock_gettime").unwrap_or(0), Relaxed);
}

/// Whether code at this address is neither MPI's nor hpd's.
fn is_programs(caller: usize) -> bool {
    static KNOWN: Locked<BTreeMap<usize, bool>> = Locked::new(BTreeMap::new());
    KNOWN.with(|known| known.get(&caller).copied()).unwrap_or_else(|| {
        let is_foreign = objects::holding(caller).is_some_and(|object| {
            let path = core::str::from_utf8(object.path()).unwrap_or_default();
            Origin::of_path(path) == Origin::Mpi
                || [HEAP_CHECKER_PREFIX, BLOCK_SIZES_PREFIX].iter().any(|prefix| stem(path).starts_with(prefix))
                || ["libevent", "libasan", "libtsan"].iter().any(|prefix| stem(path).starts_with(prefix))
        });
        KNOWN.with(|known| known.insert(caller, !is_foreign));
        !is_foreign
    })
}

/// Runs `read`, and gives the thread's logs to `then` if the read is part of the run. With no `caller`, any may make it.
#[inline(always)]
fn reading<T>(caller: Option<usize>, read: impl FnOnce() -> T, then: impl FnOnce(&mut Logs, T) -> T) -> T {
    let here = 0u8;
    let Some((settings, _inside)) = settings::get().zip(Inside::enter(&raw const here as usize)) else { return read() };
    let value = read();
    // SAFETY: it is the thread's own.
    let error = unsafe { *system::__errno_location() };
    let is_wanted = !agent::is_paused() && caller.is_none_or(is_programs);
    let value = match is_wanted.then(|| Logs::own(settings)).flatten() {
        Some(logs) => then(logs, value),
        None => value,
    };
    // SAFETY: as above.
    unsafe { *system::__errno_location() = error };
    value
}

impl InputLog {
    fn next_kind(&mut self) -> Option<usize> {
        if self.next.is_none() {
            let start = self.log.take_number()?;
            (self.step, self.next) = (self.step.saturating_add(start >> 5), Some(start as usize & 31));
        }
        self.next
    }

    fn take_value(&mut self, kind: usize) -> Option<u64> {
        let (difference, last) = (unzigzag(self.log.take_number()?), &mut self.last.get_mut(kind)?[0]);
        *last = last.wrapping_add_signed(difference);
        Some(*last)
    }

    fn take_bytes(&mut self) -> Option<&'static [u8]> {
        self.log.take_number().and_then(|length| self.log.take(length as usize))
    }
}

impl Logs {
    fn warn_of_inputs(&self) {
        static HAS_WARNED: AtomicBool = AtomicBool::new(false);
        let is_expected = self.settings.has(option::OF_OTHER_JOB) || departure::has_left();
        if !is_expected && !HAS_WARNED.swap(true, Relaxed) {
            agent::ask(request::OTHER_INPUTS, 0);
        }
    }

    /// Passes over what the recorded thread read before its last call, and this one did not.
    #[inline(always)]
    pub fn skip_unread_inputs(&mut self) {
        while let Some(kind) = self.inputs.next_kind().filter(|_| self.inputs.step < self.calls.steps) {
            self.inputs.next = None;
            if kind == RANDOM {
                self.inputs.take_bytes();
            } else if let Some(last) = self.inputs.last.get(kind).copied() {
                let passed = self.inputs.take_value(kind).unwrap_or(last[0]).wrapping_sub(last[0]);
                self.inputs.last[kind][1] = last[1].wrapping_add(passed);
            }
            self.warn_of_inputs();
        }
    }

    /// Starts a record, or for reading, returns whether the next is of this kind and belongs here.
    fn begin_input(&mut self, kind: usize) -> bool {
        let (inputs, step) = (&mut self.inputs, self.calls.steps);
        if self.settings.is_recording() {
            SEEN.fetch_or(seen::CHOICE, Relaxed);
            inputs.log.put_number((step - core::mem::replace(&mut inputs.step, step)) << 5 | kind as u64);
            return true;
        }
        let is_next = inputs.next_kind() == Some(kind) && inputs.step == step && !departure::has_left();
        if is_next {
            inputs.next = None;
        } else if !self.calls.is_at_end() {
            self.warn_of_inputs();
        }
        is_next
    }

    /// Gives the recorded value, or `None` if there is none for this read.
    fn recorded(&mut self, kind: usize, real: u64) -> Option<u64> {
        self.begin_input(kind).then_some(())?;
        let value = if self.settings.is_recording() {
            self.inputs.log.put_number(zigzag(real.wrapping_sub(self.inputs.last[kind][0]) as i64));
            self.inputs.log.commit();
            real
        } else {
            self.inputs.take_value(kind)?
        };
        self.inputs.last[kind] = [value, real];
        Some(value)
    }

    fn nanoseconds(&mut self, kind: usize, real: u64) -> u64 {
        let [given, then] = self.inputs.last[kind];
        self.recorded(kind, real).unwrap_or(real.wrapping_sub(then).wrapping_add(given))
    }

    fn random(&mut self, bytes: &mut [u8]) {
        if !self.begin_input(RANDOM) {
        } else if self.settings.is_recording() {
            self.inputs.log.put_number(bytes.len() as u64);
            self.inputs.log.put(bytes);
            self.inputs.log.commit();
        } else if let Some(recorded) = self.inputs.take_bytes().filter(|it| it.len() == bytes.len()) {
            bytes.copy_from_slice(recorded);
        } else {
            self.warn_of_inputs();
        }
    }
}

fn nanoseconds([seconds, fraction]: Time) -> u64 {
    (seconds as u64).wrapping_mul(BILLION).wrapping_add(fraction as u64)
}

fn split(nanoseconds: u64) -> Time {
    [(nanoseconds / BILLION) as i64, (nanoseconds % BILLION) as i64]
}

fn real_clock(clock: i32, time: *mut Time) -> i32 {
    match CLOCK.load(Relaxed) {
        0 => system_call(number::CLOCK_GETTIME, [clock as usize, time as usize]).max(-1) as i32,
        // SAFETY: this is the function's own type.
        address => unsafe { core::mem::transmute::<usize, extern "C" fn(i32, *mut Time) -> i32>(address)(clock, time) },
    }
}

extern "C" fn on_clock_gettime(clock: i32, time: *mut Time, _: usize, _: usize, _: usize, caller: usize) -> i32 {
    let then = |logs: &mut Logs, result| {
        if result == 0 && (clock as usize) < WTIME {
            // SAFETY: the C library has just written there.
            unsafe { *time = split(logs.nanoseconds(clock as usize, nanoseconds(*time))) };
        }
        result
    };
    reading(Some(caller), || real_clock(clock, time), then)
}

fn now(clock: usize, caller: usize) -> Time {
    let mut time = Time::default();
    on_clock_gettime(clock as i32, &mut time, 0, 0, 0, caller);
    time
}

extern "C" fn on_gettimeofday(
    time: Option<&mut Time>,
    zone: usize,
    _: usize,
    _: usize,
    _: usize,
    caller: usize,
) -> i32 {
    if let Some(time) = time {
        let [seconds, fraction] = now(REAL_TIME, caller);
        *time = [seconds, fraction / 1000];
    }
    if zone == 0 { 0 } else { function!("gettimeofday").call(&[&mut Time::default() as *mut Time as usize, zone]) }
}

extern "C" fn on_time(copy: Option<&mut i64>, _: usize, _: usize, _: usize, _: usize, caller: usize) -> i64 {
    let [seconds, _] = now(REAL_TIME, caller);
    copy.into_iter().for_each(|copy| *copy = seconds);
    seconds
}

extern "C" fn on_timespec_get(time: &mut Time, base: i32, _: usize, _: usize, _: usize, caller: usize) -> i32 {
    const UNIVERSAL: i32 = 1;
    if base != UNIVERSAL {
        return function!("timespec_get").call(&[core::ptr::from_mut(time) as usize, base as usize]);
    }
    *time = now(REAL_TIME, caller);
    base
}

extern "C" fn on_clock(_: usize, _: usize, _: usize, _: usize, _: usize, caller: usize) -> u64 {
    nanoseconds(now(PROCESS_TIME, caller)) / 1000
}

/// Fortran's `cpu_time` reads the two times at the start of the usage.
extern "C" fn on_getrusage(who: usize, usage: *mut [Time; 2], _: usize, _: usize, _: usize, caller: usize) -> i32 {
    let then = |logs: &mut Logs, result| {
        for (index, kind) in [USER_TIME, SYSTEM_TIME].into_iter().enumerate().filter(|_| result == 0) {
            // SAFETY: the kernel has just written there.
            let time = unsafe { &mut (*usage)[index] };
            let [seconds, fraction] = split(logs.nanoseconds(kind, nanoseconds([time[0], time[1] * 1000])));
            *time = [seconds, fraction / 1000];
        }
        result
    };
    reading(Some(caller), || function!("getrusage").call(&[who, usage as usize]), then)
}

extern "C" fn on_getrandom(buffer: *mut u8, length: usize, flags: usize, _: usize, _: usize, caller: usize) -> isize {
    // SAFETY: this is the function's own type.
    let real: extern "C" fn(*mut u8, usize, usize) -> isize =
        unsafe { core::mem::transmute(function!("getrandom").address()) };
    let then = |logs: &mut Logs, count: isize| {
        if count > 0 {
            // SAFETY: the kernel has just written so many.
            logs.random(unsafe { core::slice::from_raw_parts_mut(buffer, count as usize) });
        }
        count
    };
    reading(Some(caller), || real(buffer, length, flags), then)
}

extern "C" fn on_getentropy(buffer: *mut u8, length: usize, _: usize, _: usize, _: usize, caller: usize) -> i32 {
    let then = |logs: &mut Logs, result| {
        if result == 0 && length > 0 {
            // SAFETY: as above.
            logs.random(unsafe { core::slice::from_raw_parts_mut(buffer, length) });
        }
        result
    };
    reading(Some(caller), || function!("getentropy").call(&[buffer as usize, length]), then)
}

/// C++'s `std::random_device` may ask the processor, and not the kernel.
fn random_device(next: &Function, device: usize, caller: usize) -> u32 {
    let then = |logs: &mut Logs, real: i32| {
        let mut bytes = real.to_le_bytes();
        logs.random(&mut bytes);
        i32::from_le_bytes(bytes)
    };
    reading(Some(caller), || next.call(&[device]), then) as u32
}

extern "C" fn on_gnu_random_device(device: usize, _: usize, _: usize, _: usize, _: usize, caller: usize) -> u32 {
    random_device(function!("_ZNSt13random_device9_M_getvalEv"), device, caller)
}

extern "C" fn on_llvm_random_device(device: usize, _: usize, _: usize, _: usize, _: usize, caller: usize) -> u32 {
    random_device(function!("_ZNSt3__113random_deviceclEv"), device, caller)
}

/// Fortran's binding is the caller for a program in Fortran, so any caller outside an MPI call counts.
fn wtime(next: &Function) -> f64 {
    // SAFETY: this is the function's own type.
    let real: extern "C" fn() -> f64 = unsafe { core::mem::transmute(next.address()) };
    let then = |logs: &mut Logs, real: f64| {
        let [given, then] = logs.inputs.last[WTIME].map(f64::from_bits);
        logs.recorded(WTIME, real.to_bits()).map_or(real - then + given, f64::from_bits)
    };
    reading(None, || real(), then)
}

#[unsafe(export_name = "MPI_Wtime")]
extern "C" fn on_wtime() -> f64 {
    wtime(function!("MPI_Wtime"))
}

#[unsafe(export_name = "PMPI_Wtime")]
extern "C" fn on_profiled_wtime() -> f64 {
    wtime(function!("PMPI_Wtime"))
}

/// A function that waits until a time by the clock in the argument at `clock`.
pub struct TimedWait {
    next: Function,
    clock: usize,
    deadline: usize,
    /// The argument that is odd if the time is absolute. Without one it always is.
    flags: Option<usize>,
}

/// The program has worked its deadline out from a replayed clock, which may be days from the kernel's.
pub extern "C" fn move_deadline(wait: &TimedWait, frame: &mut Frame) -> usize {
    let (caller, arguments) = (frame.caller, &mut frame.in_registers);
    let (clock, deadline) = (arguments[wait.clock] as u32 as usize, arguments[wait.deadline] as *const Time);
    let is_absolute = wait.flags.is_none_or(|flags| arguments[flags] & 1 != 0) && !deadline.is_null();
    if is_absolute && clock < WTIME && settings::get().is_some_and(|it| !it.is_recording()) {
        let then = |logs: &mut Logs, ()| {
            let [given, real] = logs.inputs.last[clock];
            // SAFETY: the C library would read the same time; and the thread's storage is its own.
            unsafe {
                let moved = &raw mut (*this_thread()).replay.deadline;
                let shift = i128::from(real) - i128::from(given);
                let whole =
                    (i128::from((*deadline)[0]) * i128::from(BILLION) + i128::from((*deadline)[1]) + shift).max(0);
                *moved =
                    [(whole / i128::from(BILLION)).min(i64::MAX.into()) as i64, (whole % i128::from(BILLION)) as i64];
                arguments[wait.deadline] = moved as usize;
            }
        };
        reading(Some(caller), || (), then);
    }
    wait.next.address()
}

macro_rules! entry_points {
    ($($symbol:literal => $function:ident,)* ; $($wait:literal: $clock:literal, $deadline:literal, $flags:expr;)*) => {
        $(sited_entry_point!($symbol, $function);)*
        $(const _: () = {
            static WAIT: TimedWait =
                TimedWait { next: Function::named(concat!($wait, "\0")), clock: $clock, deadline: $deadline, flags: $flags };
            passing_entry_point!($wait, WAIT, enter_with_deadline);
        };)*
    };
}

entry_points! {
    "clock_gettime" => on_clock_gettime,
    "gettimeofday" => on_gettimeofday,
    "time" => on_time,
    "timespec_get" => on_timespec_get,
    "clock" => on_clock,
    "getrusage" => on_getrusage,
    "getrandom" => on_getrandom,
    "getentropy" => on_getentropy,
    "_ZNSt13random_device9_M_getvalEv" => on_gnu_random_device,
    "_ZNSt3__113random_deviceclEv" => on_llvm_random_device,
    ;
    "clock_nanosleep": 0, 2, Some(1);
    "sem_clockwait": 1, 2, None;
    "pthread_cond_clockwait": 2, 3, None;
}
