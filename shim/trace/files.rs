//! File I/O: MPI's, and the program's own reads and writes of regular files.

use core::ffi::CStr;

use super::layout::{kind, thing};
use super::settings;
use super::stream::{self, Space};
use crate::arch::{ArgumentList, SavedRegisters, variadic_entry_point};
use crate::calls::{Kind, Role};
use crate::invocation::Invocation;
use crate::kernel::{self, Text};
use crate::library::{Function, function};
use crate::state::with_state;
use crate::table::digest;
use crate::thread::this_thread;

unsafe extern "C" {
    fn fileno(stream: usize) -> i32;
}

pub fn name_of(descriptor: usize) -> Text {
    Text::of(&[b"/proc/self/fd/"]).push_number(descriptor as u64).target()
}

/// The bytes are those that were asked for, since a nonblocking call cannot say more.
pub fn mpi_file(call: &Invocation<'_>) -> Option<()> {
    let (row, handle) = (call.entry.call, call.handle_of(Kind::File)? as u64);
    if let Role::Open = row.role {
        // SAFETY: MPI has just read the name.
        let name = unsafe { CStr::from_ptr(call.arguments[row.first(Kind::Text)?] as _) }.to_bytes();
        with_state(|state| state.files().get_or_add(handle).map(|slot| *slot = digest(name)));
        let define = |stream: &mut stream::Stream, id| stream.define_file(id, &name[..name.len().min(4096)]);
        return stream::with(|stream| _ = stream.id(Space::File, digest(name), define));
    }
    let bytes = call.bytes(row.first(Kind::Count)?);
    let kind = if row.first(Kind::SendBuffer).is_some() { kind::WRITE } else { kind::READ };
    let digest = with_state(|state| state.files().get(handle).map_or(1, |it| *it));
    stream::with(|stream| {
        let file = stream.id(Space::File, digest, |stream, id| stream.define_file(id, b"(opened by another thread)"));
        file.map(|file| stream.put_result(kind, file, [bytes]))
    })?
}

impl stream::Stream {
    fn define_file(&mut self, id: u32, name: &[u8]) -> bool {
        let is_real = !name.starts_with(b"/proc/") && !name.starts_with(b"/sys/");
        is_real.then(|| self.define(id, thing::FILE, 0, name)).is_some()
    }
}

/// `act` returns its result, and the bytes that it has moved. What a library does inside an MPI call is that call's.
#[inline(always)]
fn transfer(
    name: &'static str,
    kind: u64,
    descriptor: impl FnOnce() -> usize,
    act: impl FnOnce() -> (isize, isize),
) -> isize {
    // SAFETY: the storage is this thread's own.
    let is_outside_mpi = settings::get().is_some() && unsafe { (*this_thread()).depth } == 0;
    let descriptor = is_outside_mpi.then(descriptor);
    let Some((descriptor, about)) =
        descriptor.and_then(|it| Some((it, kernel::about(it).filter(|about| about.is_regular)?)))
    else {
        return act().0;
    };
    let ids = stream::with(|stream| {
        let key = about.inode.rotate_left(1) ^ about.device.rotate_left(48) | 1;
        let file = stream.id(Space::File, key, |stream, id| stream.define_file(id, name_of(descriptor).bytes()))?;
        Some((file, stream.call_id(name).inspect(|&region| stream.enter(region))?))
    });
    let (result, bytes) = act();
    if let Some((file, region)) = ids.flatten() {
        stream::with(|stream| {
            stream.put_result(kind, file, [bytes.max(0) as u64]);
            stream.leave(region);
        });
    }
    result
}

fn descriptor_of(file: usize) -> usize {
    // SAFETY: the program has given it as a `FILE`, and `errno` is this thread's.
    unsafe {
        let (before, descriptor) = (*crate::system::__errno_location(), fileno(file));
        *crate::system::__errno_location() = before;
        descriptor as usize
    }
}

fn length_of(text: usize) -> isize {
    // SAFETY: the C library has just read or written the string.
    unsafe { CStr::from_ptr(text as _) }.count_bytes() as isize
}

fn forward(next: &Function, [a, b, c, d, e]: [usize; 5]) -> isize {
    // SAFETY: each argument fits a word, and a C function ignores those that it does not have.
    let next: extern "C" fn(usize, usize, usize, usize, usize) -> isize =
        unsafe { core::mem::transmute(next.address()) };
    next(a, b, c, d, e)
}

/// Each row has the symbols, the name to show, the descriptor from the arguments, and the bytes from them and the result.
macro_rules! transfers {
    ($($($symbol:literal)+ => $name:literal, $kind:expr, $descriptor:expr, $bytes:expr;)*) => {$($(
        const _: () = {
            #[unsafe(export_name = $symbol)]
            extern "C" fn entry_point(a: usize, b: usize, c: usize, d: usize, e: usize) -> isize {
                let (descriptor, bytes): (fn([usize; 5]) -> usize, fn([usize; 5], isize) -> isize) = ($descriptor, $bytes);
                let arguments = [a, b, c, d, e];
                transfer($name, $kind, || descriptor(arguments), || {
                    let result = forward(function!($symbol), arguments);
                    (result, bytes(arguments, result))
                })
            }
        };
    )+)*};
}

transfers! {
    "read" "__read_chk" => "read", kind::READ, |it| it[0] as u32 as usize, |_, count| count;
    "pread" "pread64" "__pread_chk" "__pread64_chk" => "pread", kind::READ, |it| it[0] as u32 as usize, |_, count| count;
    "readv" => "readv", kind::READ, |it| it[0] as u32 as usize, |_, count| count;
    "write" => "write", kind::WRITE, |it| it[0] as u32 as usize, |_, count| count;
    "pwrite" "pwrite64" => "pwrite", kind::WRITE, |it| it[0] as u32 as usize, |_, count| count;
    "writev" => "writev", kind::WRITE, |it| it[0] as u32 as usize, |_, count| count;
    "fread" => "fread", kind::READ, |it| descriptor_of(it[3]), |it, count| count.wrapping_mul(it[1] as isize);
    "__fread_chk" => "fread", kind::READ, |it| descriptor_of(it[4]), |it, count| count.wrapping_mul(it[2] as isize);
    "fwrite" => "fwrite", kind::WRITE, |it| descriptor_of(it[3]), |it, count| count.wrapping_mul(it[1] as isize);
    "fgets" => "fgets", kind::READ, |it| descriptor_of(it[2]), |it, text| if text == 0 { 0 } else { length_of(it[0]) };
    "fputs" => "fputs", kind::WRITE, |it| descriptor_of(it[1]), |it, result| if (result as i32) < 0 { 0 } else { length_of(it[0]) };
}

/// `fixed` are the arguments before the variable ones.
fn print(next: &Function, fixed: usize, in_registers: SavedRegisters, on_stack: usize) -> isize {
    let mut arguments = core::array::from_fn(|index| in_registers[index]);
    let mut list = ArgumentList::new(in_registers, on_stack, fixed);
    arguments[fixed] = &raw mut list as usize;
    transfer(
        "fprintf",
        kind::WRITE,
        || descriptor_of(arguments[0]),
        || {
            let count = forward(next, arguments) as i32 as isize;
            (count, count)
        },
    )
}

extern "C" fn plain_print(in_registers: SavedRegisters, on_stack: usize) -> isize {
    print(function!("vfprintf"), 2, in_registers, on_stack)
}

extern "C" fn checked_print(in_registers: SavedRegisters, on_stack: usize) -> isize {
    print(function!("__vfprintf_chk"), 3, in_registers, on_stack)
}

variadic_entry_point!("fprintf", plain_print);
variadic_entry_point!("__fprintf_chk", checked_print);
