//! The program's own functions, if it was compiled with -finstrument-functions.

use core::ffi::{CStr, c_char};

use super::layout::{function_key, thing};
use super::settings;
use super::stream::{self, Space, Stream};
use crate::kernel::{self, File, READ_ONLY, Text};

/// The start of the loader's `link_map`.
#[repr(C)]
struct LoadedObject {
    bias: usize,
    name: *const c_char,
}

unsafe extern "C" {
    safe fn dladdr1(address: usize, info: &mut [usize; 4], object: &mut Option<&LoadedObject>, flags: i32) -> i32;
}

fn define(stream: &mut Stream, function: usize, id: u32) -> bool {
    const WITH_LINK_MAP: i32 = 2;
    let mut object = None;
    dladdr1(function, &mut [0; 4], &mut object, WITH_LINK_MAP);
    // SAFETY: the name is the loader's own string. The executable's is empty.
    let (bias, name) = object.map_or((0, c""), |it| (it.bias, unsafe { CStr::from_ptr(it.name) }));
    let file =
        File::open(&Text::of(&[if name.is_empty() { b"/proc/self/exe" } else { name.to_bytes() }]), READ_ONLY).ok();
    let (address, descriptor) = (function.wrapping_sub(bias) as u64, file.as_ref().map_or(usize::MAX, |file| file.0));
    let key = function_key(kernel::about(descriptor).map_or(0, |about| about.inode), address);
    let is_wanted = settings::get().is_some_and(|settings| settings.excluded.binary_search(&key).is_err());
    if is_wanted {
        stream.define(id, thing::FUNCTION, address, super::files::name_of(descriptor).bytes());
    }
    is_wanted
}

#[inline(always)]
fn region(stream: &mut Stream, function: usize) -> Option<u32> {
    stream.id(Space::Region, function as u64, |stream, id| define(stream, function, id))
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_enter(function: usize) {
    stream::with(|stream| region(stream, function).map(|region| stream.enter(region)));
}

#[unsafe(no_mangle)]
extern "C" fn __cyg_profile_func_exit(function: usize) {
    stream::with(|stream| region(stream, function).map(|region| stream.leave(region)));
}
