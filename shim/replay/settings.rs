//! What hpd has asked the replayer to do, read once when the library is loaded.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::layout::{VARIABLE, mode};
use crate::kernel::{Text, parse_number};
use crate::system;
use crate::table::digest;

pub struct Settings {
    pub mode: u64,
    options: u64,
    pub rank: u64,
    pub size: u64,
    pub seed: u64,
    pub tolerance: f64,
    pub directory: Text,
    /// As in `Header`.
    pub program: u64,
}

struct Shared(UnsafeCell<Option<Settings>>);
// SAFETY: it is written once, by the loader's thread, before `IS_ON` is set.
unsafe impl Sync for Shared {}

static SETTINGS: Shared = Shared(UnsafeCell::new(None));
static IS_ON: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static program_invocation_short_name: *const core::ffi::c_char;
}

impl Settings {
    #[inline(always)]
    pub fn has(&self, option: u64) -> bool {
        self.options & option != 0
    }

    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        self.mode == mode::RECORD
    }
}

/// `None` in a rank's children, which inherit the library and the variable, and once a recording has been cut short.
#[inline(always)]
pub fn get() -> Option<&'static Settings> {
    // SAFETY: see `Shared`.
    if IS_ON.load(Acquire) { unsafe { &*SETTINGS.0.get() }.as_ref() } else { None }
}

pub extern "C" fn switch_off() {
    IS_ON.store(false, Relaxed);
}

/// Call it once, while the process has one thread.
pub fn read() -> Option<()> {
    let mut fields = system::environment(VARIABLE)?.splitn(8, |&byte| byte == b' ');
    let [pid, mode, options, rank, size, seed, tolerance] =
        [(); 7].map(|()| parse_number(fields.next().unwrap_or_default()));
    let directory = Text::of(&[fields.next().filter(|_| pid == system::getpid() as u64)?]);
    // SAFETY: the C library has set the name; and see `Shared`.
    unsafe {
        let (program, tolerance) =
            (digest(CStr::from_ptr(program_invocation_short_name).to_bytes()), f64::from_bits(tolerance));
        *SETTINGS.0.get() = Some(Settings { mode, options, rank, size, seed, tolerance, directory, program });
    }
    system::__register_atfork(None, None, Some(switch_off), 0);
    IS_ON.store(true, Release);
    Some(())
}
