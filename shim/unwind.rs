//! Walks the caller's stack by the rules in `.eh_frame`, and remembers each return address's rule.
//!
//! It follows only the rules that compilers give to ordinary frames, and stops at any other. libgcc's unwinder would
//! cost a hundred times as much, and may allocate.

use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::arch::{FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER, without_signature};
use crate::library_names::Origin;
use crate::objects;

const REMEMBERED: usize = 1 << 13;
/// A larger frame means that the stack is damaged.
const MAX_FRAME_SIZE: usize = 1 << 30;
/// The only encodings that linkers give to the search table in `.eh_frame_hdr`.
const TABLE_HEADER: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

/// Cleared in the child of a threaded process, where the loader's lock may be held for good.
pub static MAY_ASK_LOADER: AtomicBool = AtomicBool::new(true);
/// Pairs of a rule XOR its address, and the rule. A pair that two threads wrote at once matches no address.
static RULES: [[AtomicU64; 2]; REMEMBERED] = [const { [const { AtomicU64::new(0) }; 2] }; REMEMBERED];

/// How to get from a frame to its caller's. Distances are in words.
#[derive(Clone, Copy)]
struct Rule {
    /// From the base register to the caller's stack pointer. 0 ends the walk.
    size: usize,
    /// How far below that the return address is saved, which may be at either end of the frame.
    return_depth: usize,
    /// From there to where the caller's frame pointer is saved, or 0 if it has not changed.
    to_frame_pointer: isize,
    is_from_frame_pointer: bool,
    origin: Origin,
}

impl Rule {
    const SIZE_BITS: u32 = (MAX_FRAME_SIZE / 8).ilog2();
    /// For `to_frame_pointer`, which has the top of the word.
    const DISTANCE_BITS: u32 = 64 - 2 * Self::SIZE_BITS - 3;

    fn last(origin: Origin) -> Self {
        Self { size: 0, return_depth: 0, to_frame_pointer: 0, is_from_frame_pointer: false, origin }
    }

    /// `None` for a row that is not followed, or does not fit a word.
    fn of(row: Row, origin: Origin) -> Option<Self> {
        let words = |bytes: i64| (bytes % 8 == 0 && (bytes as usize) < MAX_FRAME_SIZE).then_some(bytes as usize / 8);
        let base = row.base.filter(|base| [FRAME_POINTER, STACK_POINTER].contains(base))?;
        let (size, return_depth) = (words(row.offset)?, words(-row.return_at?).filter(|&depth| depth != 0)?);
        let to_frame_pointer = match words(-row.frame_pointer_at?)? {
            0 => 0,
            depth => return_depth as isize - depth as isize,
        };
        let is_from_frame_pointer = base == FRAME_POINTER;
        let fits = to_frame_pointer.unsigned_abs() < 1 << (Self::DISTANCE_BITS - 1);
        fits.then_some(Self { size, return_depth, to_frame_pointer, is_from_frame_pointer, origin })
    }

    fn to_bits(self) -> u64 {
        let flags = (self.origin as usize) << 1 | usize::from(self.is_from_frame_pointer);
        let upper = (self.to_frame_pointer as usize) << 3 | flags;
        ((upper << Self::SIZE_BITS | self.return_depth) << Self::SIZE_BITS | self.size) as u64
    }

    fn from_bits(bits: u64) -> Self {
        let (mask, upper) = ((1 << Self::SIZE_BITS) - 1, bits as isize >> (2 * Self::SIZE_BITS));
        Self {
            size: bits as usize & mask,
            return_depth: (bits >> Self::SIZE_BITS) as usize & mask,
            to_frame_pointer: upper >> 3,
            is_from_frame_pointer: upper & 1 != 0,
            origin: match upper >> 1 & 3 {
                it if it == Origin::User as isize => Origin::User,
                it if it == Origin::Mpi as isize => Origin::Mpi,
                _ => Origin::System,
            },
        }
    }
}

/// Reads the loader's own tables, which are trusted.
#[derive(Clone, Copy)]
struct Reader(usize);

impl Reader {
    fn take<T>(&mut self) -> T {
        self.0 += size_of::<T>();
        // SAFETY: the table says that it is there.
        unsafe { ((self.0 - size_of::<T>()) as *const T).read_unaligned() }
    }

    fn number(&mut self, is_signed: bool) -> i64 {
        let (mut value, mut shift) = (0, 0);
        loop {
            let byte = self.take::<u8>();
            value |= i64::from(byte & 0x7f).wrapping_shl(shift);
            shift += 7;
            if byte < 0x80 {
                return if is_signed && byte & 0x40 != 0 { value | (-1i64).wrapping_shl(shift) } else { value };
            }
        }
    }

    fn skip_block(&mut self) {
        let length = self.number(false);
        self.0 += length as usize;
    }

    /// Where the record that starts here ends.
    fn record_end(&mut self) -> usize {
        self.take::<u32>() as usize + self.0
    }
}

/// The columns that matter of one row of the table. `None` is a rule that is not followed.
#[derive(Clone, Copy)]
struct Row {
    base: Option<u64>,
    offset: i64,
    /// Where each is saved, from the caller's stack pointer. 0 if it is still in its register.
    frame_pointer_at: Option<i64>,
    return_at: Option<i64>,
}

/// Runs call frame instructions while they are about addresses up to `left` bytes further on.
fn run(mut code: Reader, end: usize, mut left: i64, [code_unit, data_unit]: [i64; 2], first: Row) -> Option<Row> {
    let (mut row, mut saved, mut depth) = (first, [first; 4], 0usize);
    while code.0 < end && left >= 0 {
        let byte = code.take::<u8>();
        let (operation, small) = if byte >= 0x40 { (byte & 0xc0, i64::from(byte & 0x3f)) } else { (byte, 0) };
        let mut column = None;
        match operation {
            0x00 => {}
            0x40 => left -= small * code_unit,
            0x02 => left -= i64::from(code.take::<u8>()) * code_unit,
            0x03 => left -= i64::from(code.take::<u16>()) * code_unit,
            0x04 => left -= i64::from(code.take::<u32>()) * code_unit,
            // Where a register is saved.
            0x80 => column = Some((small, Some(code.number(false) * data_unit))),
            0x05 | 0x11 => column = Some((code.number(false), Some(code.number(operation == 0x11) * data_unit))),
            0xc0 => column = Some((small, Some(0))),
            0x06 | 0x08 => column = Some((code.number(false), Some(0))),
            0x07 => column = Some((code.number(false), None)),
            0x09 => column = Some((code.number(false), Some(code.number(false)).filter(|_| false))),
            0x10 | 0x16 => {
                column = Some((code.number(false), None));
                code.skip_block();
            }
            // Remember the row, and bring it back.
            0x0a => (*saved.get_mut(depth)?, depth) = (row, depth + 1),
            0x0b => (row, depth) = (saved[depth.checked_sub(1)?], depth - 1),
            // The frame's address.
            0x0c => (row.base, row.offset) = (Some(code.number(false) as u64), code.number(false)),
            0x0d => row.base = Some(code.number(false) as u64),
            0x0e => row.offset = code.number(false),
            0x0f => {
                row.base = None;
                code.skip_block();
            }
            // Whether the return address is signed. Every one is taken to be.
            0x2c | 0x2d => {}
            0x2e => _ = code.number(false),
            _ => return None,
        }
        match column {
            Some((register, place)) if register as u64 == FRAME_POINTER => row.frame_pointer_at = place,
            Some((register, place)) if register as u64 == RETURN_ADDRESS => row.return_at = place,
            _ => {}
        }
    }
    Some(row)
}

fn row_at(address: usize, header: usize) -> Option<Row> {
    let mut reader = Reader(header);
    (reader.take::<[u8; 4]>() == TABLE_HEADER).then_some(())?;
    let [_, count] = reader.take::<[u32; 2]>();
    // SAFETY: the header says that there are so many pairs of a function's start and its description.
    let table = unsafe { core::slice::from_raw_parts(reader.0 as *const [i32; 2], count as usize) };
    let place = |offset: i32| header.wrapping_add_signed(offset as isize);
    let [start, entry] = table[table.partition_point(|it| place(it[0]) <= address).checked_sub(1)?].map(place);

    let mut own = Reader(entry);
    let own_end = own.record_end();
    let mut common = Reader(own.0 - own.take::<u32>() as usize);
    let [encoded_start, length] = own.take::<[i32; 2]>();
    let is_usual = (own.0 - 8).wrapping_add_signed(encoded_start as isize) == start;
    (is_usual && address - start < length as usize).then_some(())?;
    own.skip_block();

    let common_end = common.record_end();
    (common.take::<[u8; 6]>()[4..] == [1, b'z']).then_some(())?;
    while common.take::<u8>() != 0 {}
    let units = [common.number(false), common.number(true)];
    common.take::<u8>();
    common.skip_block();
    let blank = Row { base: None, offset: 0, frame_pointer_at: Some(0), return_at: Some(0) };
    run(own, own_end, (address - start) as i64, units, run(common, common_end, 0, units, blank)?)
}

#[cold]
fn find_rule(return_address: usize) -> Rule {
    let found = MAY_ASK_LOADER.load(Relaxed).then(|| objects::find(|_, object| object.holds(return_address - 1)));
    let Some((number, object)) = found.flatten() else { return Rule::last(Origin::System) };
    let path = object.path().utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let origin = if number == 0 { Origin::User } else { Origin::of_path(path) };
    let row = object.unwind_table().and_then(|header| row_at(return_address - 1, header));
    row.and_then(|row| Rule::of(row, origin)).unwrap_or(Rule::last(origin))
}

fn rule_for(return_address: usize) -> Rule {
    let [key, value] = &RULES[(return_address ^ return_address >> 13) % REMEMBERED];
    let bits = value.load(Relaxed);
    if key.load(Relaxed) ^ bits == return_address as u64 {
        return Rule::from_bits(bits);
    }
    let rule = find_rule(return_address);
    let bits = rule.to_bits();
    value.store(bits, Relaxed);
    key.store(bits ^ return_address as u64, Relaxed);
    rule
}

/// Call when a library has been unloaded, since another may take its addresses.
pub fn forget_rules() {
    RULES.iter().for_each(|[key, value]| key.store(value.load(Relaxed), Relaxed));
}

pub struct Frame {
    pub return_address: usize,
    /// Where on the stack that is.
    pub place: usize,
    /// The word that is there, which may have a signature too.
    pub saved: usize,
    pub origin: Origin,
}

/// Innermost first, from the registers of a caller whose call has not returned. Its return address must be in the word
/// below its stack pointer.
pub fn frames(stack_pointer: usize, mut frame_pointer: usize) -> impl Iterator<Item = Frame> {
    let mut next = Some((stack_pointer, stack_pointer - 8));
    // SAFETY: the rules say that the word is on the stack.
    let read = |address: usize| unsafe { *(address as *const usize) };
    core::iter::from_fn(move || {
        let (bottom, place) = next.take()?;
        let saved = read(place);
        let return_address = Some(without_signature(saved)).filter(|&address| address != 0)?;
        let rule = rule_for(return_address);
        let base = if rule.is_from_frame_pointer { frame_pointer } else { bottom };
        let (top, depth) = (base.wrapping_add(8 * rule.size), 8 * rule.return_depth);
        if rule.size != 0 && (depth..MAX_FRAME_SIZE).contains(&top.wrapping_sub(bottom)) && top.is_multiple_of(8) {
            next = Some((top, top - depth));
            if rule.to_frame_pointer != 0 {
                frame_pointer = read((top - depth).wrapping_add_signed(8 * rule.to_frame_pointer));
            }
        }
        Some(Frame { return_address, place, saved, origin: rule.origin })
    })
}
