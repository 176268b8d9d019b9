//! Gives each stack that allocates or frees a number, and recognises a stack that comes again without unwinding it.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use crate::arch::Call;
use crate::layout::{LIBRARY_SITE, MAX_FRAMES, MAX_SITES, UNKNOWN_SITE};
use crate::library_names::Origin;
use crate::system::{Lock, Shared};
use crate::{objects, python, unwind};

const RECENT: usize = 256;
/// Once half of the table is full, stacks are cut to so many frames, of which there are far fewer kinds.
const SHORT_STACK: usize = 4;
/// The frames of a library through which the user's own are looked for.
const MAX_WALK: usize = 32;

/// `layout::Site`, as threads share it.
#[repr(C)]
pub struct Site {
    frames: Shared<[usize; MAX_FRAMES]>,
    pub spent: AtomicU64,
    pub checked: AtomicU32,
    pub reports: AtomicU32,
}

const _: () = assert!(size_of::<Site>() == size_of::<crate::layout::Site>());

/// A site's frames are written under the lock, before its number is in `BY_HASH`.
pub static SITES: Shared<[Site; MAX_SITES]> = Shared::zeroed();
static BY_HASH: [AtomicU16; 2 * MAX_SITES] = [const { AtomicU16::new(0) }; 2 * MAX_SITES];
static COUNT: AtomicUsize = AtomicUsize::new(UNKNOWN_SITE as usize + 1);
/// Set when the loader frees something, as it does when it unloads a library.
pub static MAY_BE_STALE: AtomicBool = AtomicBool::new(false);
static UNLOADS: AtomicU64 = AtomicU64::new(0);

pub fn site(number: u16) -> &'static Site {
    // SAFETY: everything in it can be shared.
    unsafe { &(*SITES.get())[usize::from(number)] }
}

fn number_of(frames: &[usize; MAX_FRAMES]) -> u16 {
    let hash =
        frames.iter().fold(0usize, |hash, frame| (hash.rotate_left(5) ^ frame).wrapping_mul(0x517c_c1b7_2722_0a95));
    let search = || {
        let mut places = (hash >> 40..).map(|index| &BY_HASH[index % BY_HASH.len()]);
        // SAFETY: the rule of `SITES`.
        let fits = |number: u16| number == 0 || unsafe { *site(number).frames.get() == *frames };
        // The table is never more than half full.
        places.find_map(|place| Some((place, place.load(Acquire))).filter(|it| fits(it.1))).unwrap_or((&BY_HASH[0], 0))
    };
    if let (_, known @ 1..) = search() {
        return known;
    }
    let _lock = Lock::take();
    match (search(), u16::try_from(COUNT.load(Relaxed))) {
        ((_, known @ 1..), _) => known,
        ((place, _), Ok(new)) => {
            // SAFETY: the rule of `SITES`.
            unsafe { *site(new).frames.get() = *frames };
            COUNT.fetch_add(1, Relaxed);
            place.store(new, Release);
            new
        }
        _ => UNKNOWN_SITE,
    }
}

/// A stack that this thread has had.
#[repr(C)]
pub struct Stack {
    bottom: usize,
    pub site: u16,
    depth: u16,
    /// So many of its next blocks are not checked in full.
    pub skipped: u32,
    /// The line of Python that it was reached from, or 0.
    python_site: usize,
    /// The place of each return address, and the word that is there.
    frames: [(usize, usize); MAX_FRAMES],
}

impl Stack {
    /// The return addresses do not depend on each other, as they do in unwinding, so the processor loads them all at once.
    #[inline(always)]
    fn is_that_of(&self, call: &Call, python_site: usize) -> bool {
        // SAFETY: the frames below a place are those of last time, so the stack reaches it.
        let is_same = |&(place, saved): &(usize, usize)| unsafe { (place as *const usize).read_volatile() == saved };
        self.bottom == call.stack_pointer()
            && self.python_site == python_site
            && self.frames.iter().take(self.depth.into()).all(is_same)
    }

    /// A block is the user's if their code comes before any of MPI's, unless the walk `passes_mpi`.
    #[cold]
    #[inline(never)]
    fn walk(&mut self, call: &Call, passes_mpi: bool, python_site: usize) {
        if MAY_BE_STALE.swap(false, Relaxed) && unwind::MAY_ASK_LOADER.load(Relaxed) {
            let unloads = objects::find(|_, _| true).map_or(0, |(_, object)| object.unloads);
            if UNLOADS.swap(unloads, Relaxed) != unloads {
                unwind::forget_rules();
            }
        }
        let most = if COUNT.load(Relaxed) < MAX_SITES / 2 { MAX_FRAMES } else { SHORT_STACK };
        let (mut addresses, mut depth, mut is_users) = ([0; MAX_FRAMES], 0, false);
        for frame in unwind::frames(call.stack_pointer(), call.frame_pointer).take(MAX_WALK) {
            // Recursion would make ever new stacks.
            if is_users && (depth >= most || addresses[..depth].contains(&frame.return_address)) {
                break;
            }
            depth = depth.min(MAX_FRAMES - 1);
            (addresses[depth], self.frames[depth]) = (frame.return_address, (frame.place, frame.saved));
            depth += 1;
            // The interpreter's frames tell nothing, so the line that it runs takes their place.
            if python::is_in_interpreter(frame.return_address) {
                (addresses[depth - 1], is_users) = (python_site, is_users || python_site != 0);
                break;
            }
            is_users |= frame.origin == Origin::User;
            if !is_users && frame.origin == Origin::Mpi && !passes_mpi {
                break;
            }
        }
        if python_site != 0 && !addresses.contains(&python_site) {
            addresses[depth.min(MAX_FRAMES - 1)] = python_site;
        }
        let site = if is_users { number_of(&addresses) } else { LIBRARY_SITE };
        if site != self.site {
            self.skipped = 0;
        }
        (self.bottom, self.site, self.depth, self.python_site) =
            (call.stack_pointer(), site, depth as u16, python_site);
    }
}

#[repr(C)]
pub struct RecentStacks([[Stack; 2]; RECENT / 2]);

impl RecentStacks {
    /// Two stacks share a place, since a loop often reaches one allocator from two lines.
    #[inline(always)]
    pub fn find(&mut self, call: &Call, passes_mpi: bool) -> &mut Stack {
        let python_site = python::own_site().unwrap_or(0);
        let hash = (call.caller ^ call.stack_pointer() << 7 ^ python_site).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let [first, second] = &mut self.0[(hash >> 48) % (RECENT / 2)];
        if first.is_that_of(call, python_site) {
            return first;
        } else if second.is_that_of(call, python_site) {
            return second;
        }
        core::mem::swap(first, second);
        first.walk(call, passes_mpi, python_site);
        first
    }

    /// For another thread to use.
    pub fn clear(&mut self) {
        self.0.as_flattened_mut().iter_mut().filter(|stack| stack.bottom != 0).for_each(|stack| stack.bottom = 0);
    }
}
