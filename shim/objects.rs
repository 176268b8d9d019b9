//! The ELF objects that the loader has mapped: their segments, dynamic symbols and relocations.

use core::ffi::{CStr, c_char};
use core::ops::Range;

#[cfg(not(blocks))]
use crate::{arch::page_size, system::set_protection};

const LOAD: u32 = 1;
const DYNAMIC: u32 = 2;
const UNWIND_TABLE: u32 = 0x6474_e550;
const READ_ONLY_AFTER_RELOCATION: u32 = 0x6474_e552;
const READABLE: usize = 1;
const WRITABLE: usize = 2;
const EXECUTABLE: usize = 4;

/// Keys of the dynamic section.
mod key {
    pub const CALL_RELOCATIONS_SIZE: u64 = 2;
    pub const STRINGS: u64 = 5;
    pub const SYMBOLS: u64 = 6;
    pub const RELOCATIONS: u64 = 7;
    pub const RELOCATIONS_SIZE: u64 = 8;
    pub const CALL_RELOCATIONS: u64 = 23;
    pub const GNU_HASH: u64 = 0x6fff_fef5;
}

/// The start of `dl_phdr_info`. The loader's own fields are trusted.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Object {
    pub base: usize,
    pub name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
    /// How many objects the process has loaded so far, those that have gone again included.
    pub loads: u64,
    pub unloads: u64,
}

#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    size: usize,
    alignment: usize,
}

#[repr(C)]
pub struct Symbol {
    name: u32,
    /// The binding in the upper half, and the type in the lower.
    pub info: u8,
    visibility: u8,
    section: u16,
    pub value: usize,
    size: usize,
}

#[repr(C)]
pub struct Relocation {
    pub offset: usize,
    pub kind: u32,
    pub symbol: u32,
    pub addend: isize,
}

pub struct Symbols {
    all: *mut Symbol,
    strings: *const c_char,
}

/// The symbols that an object defines, as its GNU hash table lists them.
pub struct Definitions {
    pub symbols: Symbols,
    buckets: &'static [u32],
    /// By a symbol's number: its hash, whose lowest bit ends a bucket.
    hashes: *const u32,
}

type Visit<'a> = &'a mut dyn FnMut(&Object);

#[link(name = "c")]
unsafe extern "C" {
    fn dl_iterate_phdr(visit: extern "C" fn(&Object, usize, usize) -> i32, data: usize) -> i32;
}

/// In the order of loading, with each one's number. The program is 0.
pub fn for_each(mut visit: impl FnMut(usize, &Object)) {
    extern "C" fn pass_on(object: &Object, _: usize, data: usize) -> i32 {
        // SAFETY: `data` is the address of `numbered` below.
        unsafe { (*(data as *mut Visit<'_>))(object) };
        0
    }
    let mut count = 0;
    let mut numbered: Visit<'_> = &mut |object| {
        visit(count, object);
        count += 1;
    };
    // SAFETY: `pass_on` has the type that is called for.
    unsafe { dl_iterate_phdr(pass_on, &raw mut numbered as usize) };
}

pub fn find(mut is_wanted: impl FnMut(usize, &Object) -> bool) -> Option<(usize, Object)> {
    let mut found = None;
    for_each(|number, object| found = found.or_else(|| is_wanted(number, object).then_some((number, *object))));
    found
}

pub fn holding(address: usize) -> Option<Object> {
    find(|_, object| object.holds(address)).map(|(_, object)| object)
}

pub fn recorder() -> Option<Object> {
    holding(recorder as *const () as usize)
}

/// What the program would have reached without this library. `dlsym` would allocate, and miss libraries loaded privately.
pub fn next_definition(name: &CStr) -> Option<usize> {
    let (mut is_behind, mut found) = (false, None);
    for_each(|_, object| {
        found = found.or_else(|| object.definition(name).filter(|_| is_behind));
        is_behind |= object.holds(next_definition as *const () as usize);
    });
    found
}

impl Object {
    pub fn definition(&self, name: &CStr) -> Option<usize> {
        // SAFETY: it is an entry of the loader's table.
        let symbol = unsafe { &*self.definitions()?.named(name)? };
        symbol.is_defined().then(|| self.base.wrapping_add(symbol.value))
    }

    fn segments(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> {
        // SAFETY: the loader says that there are so many.
        let all = unsafe { core::slice::from_raw_parts(self.segments, self.segment_count.into()) };
        all.iter().filter(move |segment| segment.kind == kind).map(|segment| {
            let start = self.base.wrapping_add(segment.address);
            (start..start + segment.size, segment.flags)
        })
    }

    pub fn path(&self) -> &[u8] {
        // SAFETY: the name is the loader's.
        unsafe { CStr::from_ptr(self.name) }.to_bytes()
    }

    pub fn file_name(&self) -> &[u8] {
        self.path().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// Where `.eh_frame_hdr` is.
    pub fn unwind_table(&self) -> Option<usize> {
        self.segments(UNWIND_TABLE).next().map(|(range, _)| range.start)
    }

    pub fn holds(&self, address: usize) -> bool {
        self.segments(LOAD).any(|(range, _)| range.contains(&address))
    }

    fn entry(&self, wanted: u64) -> Option<usize> {
        let (range, _) = self.segments(DYNAMIC).next()?;
        // SAFETY: the segment is an array of pairs.
        let entries = unsafe { core::slice::from_raw_parts(range.start as *const [u64; 2], range.len() / 16) };
        entries.iter().take_while(|[key, _]| *key != 0).find(|[key, _]| *key == wanted).map(|it| it[1] as usize)
    }

    /// The loader has added the base to these only where the section is writable.
    fn table(&self, key: u64) -> Option<usize> {
        self.entry(key).map(|address| if self.holds(address) { address } else { self.base.wrapping_add(address) })
    }

    pub fn symbols(&self) -> Option<Symbols> {
        Some(Symbols { all: self.table(key::SYMBOLS)? as _, strings: self.table(key::STRINGS)? as _ })
    }

    pub fn definitions(&self) -> Option<Definitions> {
        let table = self.table(key::GNU_HASH)? as *const u32;
        // SAFETY: the header is followed by a filter of 64-bit words, the buckets and the hashes.
        unsafe {
            let [bucket_count, first, filter_size, _] = *table.cast::<[u32; 4]>();
            let buckets = core::slice::from_raw_parts(table.add(4 + 2 * filter_size as usize), bucket_count as usize);
            let hashes = buckets.as_ptr_range().end.wrapping_sub(first as usize);
            Some(Definitions { symbols: self.symbols()?, buckets, hashes })
        }
    }

    pub fn relocations(&self) -> impl Iterator<Item = &Relocation> {
        let tables = [(key::RELOCATIONS, key::RELOCATIONS_SIZE), (key::CALL_RELOCATIONS, key::CALL_RELOCATIONS_SIZE)];
        let found = tables.into_iter().filter_map(|(start, size)| self.table(start).zip(self.entry(size)));
        // SAFETY: the dynamic section says that they are there.
        found.flat_map(|(start, size)| unsafe {
            core::slice::from_raw_parts(start as *const Relocation, size / size_of::<Relocation>())
        })
    }

    /// Runs `write` while `bytes`, which lie in one segment, are writable. It does not run if the kernel refuses.
    #[cfg(not(blocks))]
    pub fn with_writable(&self, bytes: Range<usize>, write: impl FnOnce()) {
        let Some((_, flags)) = self.segments(LOAD).find(|(range, _)| range.contains(&bytes.start)) else { return };
        let page = |address: usize| address & !(page_size() - 1);
        let mut sealed = self.segments(READ_ONLY_AFTER_RELOCATION).map(|(range, _)| page(range.start)..page(range.end));
        let is_sealed = sealed.any(|pages| pages.contains(&bytes.start));
        if flags & 2 != 0 && !is_sealed {
            return write();
        }
        let (start, usual) = (page(bytes.start), if flags & 1 != 0 { READABLE | EXECUTABLE } else { READABLE });
        let protect = |protection| set_protection(start..bytes.end, protection);
        if protect(usual | WRITABLE) {
            write();
            protect(usual);
        }
    }
}

impl Symbol {
    /// An executable also lists the functions of libraries whose addresses it takes.
    pub fn is_defined(&self) -> bool {
        self.section != 0
    }
}

impl Symbols {
    pub fn get(&self, number: u32) -> *mut Symbol {
        self.all.wrapping_add(number as usize)
    }

    /// # Safety
    /// The table has a symbol with this number.
    pub unsafe fn name(&self, number: u32) -> &'static CStr {
        // SAFETY: the caller's promise.
        unsafe { CStr::from_ptr(self.strings.add((*self.get(number)).name as usize)) }
    }
}

impl Definitions {
    /// Each symbol's number and hash.
    fn bucket(&self, first: u32) -> impl Iterator<Item = (u32, u32)> {
        // SAFETY: every symbol of a bucket has a hash.
        let with_hash = |number: u32| (number, unsafe { *self.hashes.wrapping_add(number as usize) });
        let next = move |&(number, hash): &(u32, u32)| (hash & 1 == 0).then(|| with_hash(number + 1));
        core::iter::successors((first != 0).then(|| with_hash(first)), next)
    }

    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        self.buckets.iter().flat_map(|&first| self.bucket(first)).map(|(number, _)| number)
    }

    pub fn named(&self, name: &CStr) -> Option<*mut Symbol> {
        let wanted =
            name.to_bytes().iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let mut bucket = self.bucket(self.buckets[(wanted as usize).checked_rem(self.buckets.len())?]);
        // SAFETY: the number is from the table.
        let found =
            bucket.find(|&(number, hash)| hash | 1 == wanted | 1 && unsafe { self.symbols.name(number) } == name);
        found.map(|(number, _)| self.symbols.get(number))
    }
}
