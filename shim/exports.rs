//! Keeps the program from finding a function in the recorder that it would not find without it.
//!
//! Programs test for features with weak references and `dlsym`. So before any constructor runs, each export that no
//! library defines is hidden, and weak references to it become null again. A library that is loaded later, as Python
//! loads MPI, is bound by the loader as if there were no recorder, and its calls are then pointed at the recorder.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::arch::{caller_entry_point, relocation};
use crate::objects::{self, Definitions, Object, Relocation, Symbol, Symbols};
use crate::state::with_state;
use crate::{openmp, system, thread};

const LOCAL: u8 = 0;
const GLOBAL: u8 = 1;
const WEAK: u8 = 2;

// Every library calls this if anyone defines it, once it is relocated and before its constructors. Wrapping `dlopen`
// would change whose search path that uses.
const HOOK: &CStr = c"__gmon_start__";
caller_entry_point!("__gmon_start__", on_library_start);

/// A program built with -pg has a hook of its own.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn construct() {
        on_library_start(0);
    }
    construct
};

/// `Object::loads` as of the last objects that were bound.
static LOADS: AtomicU64 = AtomicU64::new(0);

pub fn loads() -> u64 {
    LOADS.load(Relaxed)
}

fn binding(symbol: *const Symbol) -> u8 {
    // SAFETY: it is in the table of a loaded object.
    unsafe { (*symbol).info >> 4 }
}

/// Exports the names that a library behind the recorder defines for everyone, and hides the others.
pub fn follow_libraries() -> Option<()> {
    let recorder = objects::recorder()?;
    // Looking up thousands of names takes milliseconds.
    static FOLLOWED: AtomicU64 = AtomicU64::new(0);
    let is_as_at_start = || FOLLOWED.load(Relaxed) == recorder.loads;
    if FOLLOWED.compare_exchange(0, recorder.loads, Relaxed, Relaxed).is_err() && is_as_at_start() {
        return Some(());
    }
    let own = recorder.definitions()?;
    let table = own.symbols.get(0) as usize..own.symbols.get(own.numbers().max()? + 1) as usize;
    recorder.with_writable(table, || {
        for number in own.numbers() {
            // SAFETY: the number is from the table, which is writable now.
            unsafe {
                let (name, symbol) = (own.symbols.name(number), own.symbols.get(number));
                let binding = if name == HOOK || system::next_global(name).is_some() { GLOBAL } else { LOCAL };
                (&raw mut (*symbol).info).write_volatile((*symbol).info & 0xf | binding << 4);
            }
        }
    });
    Some(())
}

/// It must not call `dlopen`, which could run constructors out of order.
extern "C" fn on_library_start(caller: usize) {
    let (before, mut count, mut loads, mut callers_number) = (LOADS.load(Relaxed), 0usize, 0, 0);
    objects::for_each(|number, object| {
        (count, loads) = (number + 1, object.loads);
        if object.holds(caller) {
            callers_number = number;
        }
    });
    let first_new = count.saturating_sub((loads - before) as usize);
    // Only a call from one of the new objects shows that the loader has relocated them.
    if callers_number < first_new {
        return;
    }
    LOADS.store(loads, Relaxed);
    if before == 0 {
        follow_libraries();
        with_state(|state| state.header.call_offset = thread::call_offset());
    }
    let Some((recorder, own)) = objects::recorder().and_then(|it| Some((it, it.definitions()?))) else { return };
    objects::for_each(|number, object| {
        if let Some(symbols) = object.symbols().filter(|_| number >= first_new && object.base != recorder.base) {
            object.relocations().for_each(|it| _ = rebind(object, &symbols, it, (recorder.base, &own), before == 0));
        }
    });
}

/// Corrects a reference to a name that the recorder, at `base`, has and hides. Only `at_start` can the loader have
/// bound one to it.
fn rebind(
    object: &Object,
    symbols: &Symbols,
    reference: &Relocation,
    (base, own): (usize, &Definitions),
    at_start: bool,
) -> Option<()> {
    if reference.symbol == 0 || reference.addend != 0 || !relocation::ALL.contains(&reference.kind) {
        return None;
    }
    // SAFETY: the loader has used the same number.
    if at_start && unsafe { &*symbols.get(reference.symbol) }.is_defined() {
        // Such a name is not hidden, or its definition wins. Most references are of this kind.
        return None;
    }
    // SAFETY: as above.
    let name = unsafe { symbols.name(reference.symbol) };
    let hidden = own.named(name).filter(|&symbol| binding(symbol) == LOCAL)?;
    // Libraries that are loaded privately may each bring an OpenMP run-time of their own.
    if openmp::is_lock_function(name) && (!at_start || reference.kind == relocation::CALL) {
        return None;
    }
    // A definition in front of the recorder, such as the program's own, wins.
    if system::global(name) != system::next_global(name) {
        return None;
    }
    let place = object.base.wrapping_add(reference.offset) as *mut usize;
    // SAFETY: the symbol is the recorder's, and the loader has written a word at that place.
    let (ours, present) = unsafe { (base + (*hidden).value, place.read_unaligned()) };
    let wanted = match reference.kind {
        // It may not be bound yet, and the program cannot test it.
        relocation::CALL => ours,
        _ if present == 0 || at_start && present == ours && binding(symbols.get(reference.symbol)) == WEAK => 0,
        _ => ours,
    };
    if wanted != present {
        // SAFETY: as above.
        object.with_writable(place as usize..place as usize + 8, || unsafe { place.write_unaligned(wanted) });
    }
    Some(())
}
