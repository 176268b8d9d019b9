//! Notes how each derived datatype was made, as text, since the types that it was made of may be freed first.

use core::cell::UnsafeCell;
use core::ffi::CStr;

use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{Datatype, MAX_DATATYPES, Table};
use crate::library::function;
use crate::state::with_state;
use crate::table::{EMPTY, Map};

/// Of each array among a constructor's arguments.
const MOST_SHOWN: i64 = 6;
/// MPI_MAX_OBJECT_NAME is at most this.
const MAX_NAME: usize = 128;

#[derive(Clone, Copy)]
pub enum Action {
    /// A letter for each argument but the new type: `i` an int, `c` a count, `a` an address, `t` a type, `o` an
    /// order, and `_` one that is not shown. A capital is an array, whose length is the count `n` or the int `d`.
    Make(&'static [u8]),
    Name,
    Forget,
}

#[repr(transparent)]
struct Shared(UnsafeCell<Table>);

// SAFETY: it is reached only inside `with_state`.
unsafe impl Sync for Shared {}

#[unsafe(export_name = "hpd_recorder_datatypes")]
static DATATYPES: Shared = Shared(UnsafeCell::new(EMPTY));

/// `work` also gets the number of entries.
fn with_table<T>(work: impl FnOnce(Map<'_, Datatype>, u32) -> T) -> T {
    // SAFETY: `with_state` lets one thread in at a time, and this is the table's only use.
    with_state(|_| unsafe {
        let table = &mut *DATATYPES.0.get();
        let length = table.length;
        work(Map::of(table), length)
    })
}

fn until_nul(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// Text that ends in `...` once it is full, and always in a NUL.
struct Text([u8; 256], usize);

impl Text {
    fn push(&mut self, bytes: &[u8]) {
        let room = self.0.len() - 1 - self.1;
        self.0.iter_mut().skip(self.1).zip(bytes).take(room).for_each(|(to, from)| *to = *from);
        self.1 += bytes.len().min(room);
        if bytes.len() > room {
            self.0[self.1 - 3..self.1].copy_from_slice(b"...");
        }
    }

    fn push_number(&mut self, number: i64) {
        let digits = number.unsigned_abs().checked_ilog10().unwrap_or(0);
        self.push(if number < 0 { b"-" } else { b"" });
        (0..=digits).rev().for_each(|place| self.push(&[b'0' + (number.unsigned_abs() / 10u64.pow(place) % 10) as u8]));
    }

    fn push_type(&mut self, handle: usize) {
        if let Some(known) = with_table(|table, _| table.get(handle as u64).copied()) {
            return self.push(until_nul(if known.title[0] == 0 { &known.make_up } else { &known.title }));
        }
        let (mut name, mut length) = ([0u8; MAX_NAME + 1], 0i32);
        function!("PMPI_Type_get_name").call(&[handle, name.as_mut_ptr() as usize, &raw mut length as usize]);
        self.push(if name[0] == 0 { b"an unknown type" } else { until_nul(&name) });
    }

    fn push_array(&mut self, call: &Invocation<'_>, letter: u8, argument: usize, length: i64) {
        self.push(b"{");
        for index in 0..length.min(MOST_SHOWN) as usize {
            self.push(if index > 0 { b", " } else { b"" });
            match letter {
                b'C' => self.push_number(call.count_in(argument, index as i32)),
                b'I' => self.push_number(call.output(argument, index).into()),
                // SAFETY: MPI has just read the same element.
                b'A' => self.push_number(unsafe { *(call.arguments[argument] as *const i64).add(index) }),
                _ => self.push_type(call.library.handle_at(call.arguments[argument], index)),
            }
        }
        self.push(if length > MOST_SHOWN { b", ...}" } else { b"}" });
    }
}

fn make_up(call: &Invocation<'_>, letters: &[u8]) -> [u8; 256] {
    let (mut text, mut length) = (Text([0; 256], 0), 0);
    text.push(until_nul(call.entry.name.as_bytes()));
    for (argument, &letter) in letters.iter().enumerate() {
        text.push(if argument == 0 { b"(" } else { b", " });
        let is_wide = letter == b'a' || call.entry.has_large_counts && b"cn".contains(&letter);
        let number = if is_wide { call.arguments[argument] as i64 } else { call.int(argument).into() };
        length = if b"nd".contains(&letter) { number } else { length };
        match letter {
            b'_' => text.push(b"..."),
            b't' => text.push_type(call.handle(argument)),
            b'o' if call.int(argument) == call.library.abi.order_c => text.push(b"MPI_ORDER_C"),
            b'o' => text.push(b"MPI_ORDER_FORTRAN"),
            b'A'..=b'Z' => text.push_array(call, letter, argument, length.max(0)),
            _ => text.push_number(number),
        }
    }
    text.push(b")");
    text.0
}

#[inline(never)]
pub fn record(call: &Invocation<'_>, action: Action) -> i32 {
    // Before the library frees it, since another thread may then get the same handle.
    if let (Action::Forget, place @ 1..) = (action, call.arguments[0]) {
        with_table(|table, _| table.remove(call.library.handle_at(place, 0) as u64));
    }
    let result = call.forward();
    match action {
        Action::Make(letters) if result == SUCCESS => {
            let handle = call.library.handle_at(call.arguments[letters.len()], 0);
            let (bytes, make_up) = (call.library.bytes(1, handle), make_up(call, letters));
            with_table(|table, length| {
                let slot =
                    if length < MAX_DATATYPES { table.get_or_add(handle as u64) } else { table.get(handle as u64) };
                slot.map(|slot| *slot = Datatype { site: call.site as u64, bytes, title: [0; 64], make_up })
            });
        }
        Action::Name if result == SUCCESS => {
            // SAFETY: MPI has just read the string.
            let name = unsafe { CStr::from_ptr(call.arguments[1] as _) }.to_bytes();
            let title = core::array::from_fn(|index| name.get(index).copied().unwrap_or(0));
            with_table(|table, _| table.get(call.handle(0) as u64).map(|named| named.title = title));
        }
        _ => {}
    }
    result
}
