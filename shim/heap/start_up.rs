//! Decides whether to check this process, and sets the checker up, also for a fork.

use core::ffi::CStr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicUsize};

use crate::definitions::{is_replaced, redirect_libc};
use crate::layout::{VARIABLE, VERSION, mode, report};
use crate::spans::{BY_ADDRESS, HEADER, SPANS, Stock};
use crate::system::{self, Lock, Pages};
use crate::thread::this_thread;
use crate::traps::hpd_heap_report;
use crate::{budget, quarantine, sites, thread_cache, unwind};

/// For tests: guard pages are made as on a kernel before 6.13.
const OLD_KERNEL_VARIABLE: &CStr = c"HPD_HEAP_MPROTECT";
/// A snapshot has a segment between each two guards, and at most 65,534.
const MOST_GUARDS: usize = 50_000;
/// As much as the loader's code takes.
const LOADER_SIZE: usize = 256 << 10;
const OPERATORS: [&CStr; 4] = [c"_Znwm", c"_Znam", c"_ZdlPv", c"_ZdaPv"];

static LOADER: AtomicUsize = AtomicUsize::new(0);

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn construct() {
        hpd_heap_report(report::STARTED, current_mode() as usize, 0);
    }
    construct
};

fn stored_mode() -> &'static AtomicU32 {
    // SAFETY: it is only used through this.
    unsafe { AtomicU32::from_ptr(&raw mut (*HEADER.get()).mode) }
}

/// The first call comes before the program can have a second thread, since starting one allocates.
#[inline(always)]
pub fn current_mode() -> u32 {
    match stored_mode().load(Acquire) {
        mode::UNSTARTED => start(),
        known => known,
    }
}

#[inline(always)]
pub fn is_in_loader(address: usize) -> bool {
    address.wrapping_sub(LOADER.load(Relaxed)) < LOADER_SIZE
}

#[cold]
fn start() -> u32 {
    if !system::has_environment() {
        return mode::UNSTARTED;
    }
    let (setting, process) = (system::environment(VARIABLE), system::getpid());
    let mode = match system::number(setting) {
        wanted if wanted != Some(process as usize) => mode::UNWATCHED,
        _ if is_replaced(c"malloc", &["libc"]) => mode::OWN_MALLOC,
        _ if OPERATORS.iter().any(|name| is_replaced(name, &["libstdc++", "libc++", "libc++abi"])) => mode::OWN_NEW,
        _ => mode::CHECKING,
    };
    // SAFETY: there is one thread.
    let header = unsafe { &mut *HEADER.get() };
    (header.version, header.process, header.span_count) = (VERSION, process as u32, 1);
    header.guards_below = setting.ends_with(b"below").into();
    (header.leaves, header.spans) = (BY_ADDRESS.as_ptr() as u64, SPANS.get() as u64);
    header.sites = sites::SITES.get() as u64;
    if matches!(mode, mode::CHECKING | mode::OWN_NEW) {
        prepare();
    }
    stored_mode().store(mode, Release);
    if matches!(mode, mode::CHECKING | mode::OWN_NEW) {
        // It may allocate.
        system::__register_atfork(before_fork, after_fork, after_fork_in_child, 0);
    }
    mode
}

fn prepare() {
    const LOADER_BASE: usize = 7;
    LOADER.store(system::getauxval(LOADER_BASE), Relaxed);
    redirect_libc();
    budget::start();
    thread_cache::start();
    let most_mappings = system::most_mappings();
    Stock::with(|stock| {
        // A kernel that knows the advice accepts it for no pages.
        stock.installs_guards =
            system::environment(OLD_KERNEL_VARIABLE).is_empty() && Pages { start: 0, size: 0 }.install_guard();
        // Otherwise each costs two mappings, and they get a quarter of those.
        stock.most_guards = if stock.installs_guards { MOST_GUARDS } else { MOST_GUARDS.min(most_mappings / 8) };
        quarantine::start(stock, most_mappings, system::is_address_space_limited());
    });
}

static mut FORK_LOCK: Option<Lock> = None;

extern "C" fn before_fork() {
    let lock = Lock::take();
    // SAFETY: the lock guards the static, and the storage is the thread's own.
    unsafe { (FORK_LOCK, (*this_thread()).is_forking) = (Some(lock), true) };
}

extern "C" fn after_fork() {
    // SAFETY: as above.
    unsafe {
        (*this_thread()).is_forking = false;
        drop((&raw mut FORK_LOCK).replace(None));
    }
}

extern "C" fn after_fork_in_child() {
    if thread_cache::CACHES_MADE.load(Relaxed) > 1 {
        unwind::MAY_ASK_LOADER.store(false, Relaxed);
    }
    after_fork();
}
