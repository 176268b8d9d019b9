//! What hpd has asked the tracer to do, read once when the library is loaded.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::layout::{EXCLUDED_FILE, VARIABLE};
use crate::kernel::{self, File, READ_ONLY, Text, parse_number};
use crate::system;

pub struct Settings {
    pub rank: u64,
    pub size: u64,
    /// In bytes, for each file.
    pub limit: u64,
    pub directory: Text,
    pub excluded: &'static [u64],
    pub clock: u64,
}

struct Shared(UnsafeCell<Option<Settings>>);
// SAFETY: it is written once, by the loader's thread, before `IS_ON` is set.
unsafe impl Sync for Shared {}

static SETTINGS: Shared = Shared(UnsafeCell::new(None));
static IS_ON: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    safe fn pthread_atfork(before: usize, in_parent: usize, in_child: extern "C" fn()) -> i32;
}

/// `None` in a rank's children, which inherit the library and the variable.
#[inline(always)]
pub fn get() -> Option<&'static Settings> {
    // SAFETY: see `Shared`.
    if IS_ON.load(Acquire) { unsafe { &*SETTINGS.0.get() }.as_ref() } else { None }
}

extern "C" fn switch_off() {
    IS_ON.store(false, Relaxed);
}

fn excluded(directory: &[u8]) -> Option<&'static [u64]> {
    let file = File::open(&Text::of(&[directory, b"/", EXCLUDED_FILE.as_bytes()]), READ_ONLY).ok()?;
    let size = kernel::about(file.0)?.size as usize;
    // SAFETY: the mapping has so many bytes, and stays.
    Some(unsafe { core::slice::from_raw_parts(file.map(size, false)? as *const u64, size / 8) })
}

fn clock() -> u64 {
    let mix = |digest: u64, &byte: &u8| (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let digest = |digest, path: &CStr| Text::read(path).bytes().iter().fold(digest, mix);
    [c"/proc/sys/kernel/random/boot_id", c"/proc/self/timens_offsets"].into_iter().fold(1, digest)
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    let mut fields = system::environment(VARIABLE).unwrap_or_default().splitn(5, |&byte| byte == b' ');
    let [pid, rank, size, limit] = [(); 4].map(|()| parse_number(fields.next().unwrap_or_default()));
    let Some(directory) = fields.next().filter(|_| pid == system::getpid() as u64) else { return };
    let (excluded, directory) = (excluded(directory).unwrap_or_default(), Text::of(&[directory]));
    // SAFETY: see `Shared`.
    unsafe { *SETTINGS.0.get() = Some(Settings { rank, size, limit, directory, excluded, clock: clock() }) };
    pthread_atfork(0, 0, switch_off);
    super::stream::prepare();
    IS_ON.store(true, Release);
    super::stream::with(|stream| stream.sample_memory());
}
