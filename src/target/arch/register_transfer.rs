//! Reads and writes one of the kernel's register sets.

use nix::errno::Errno;
use object::elf::NoteType;

use super::vector_registers::ExtendedRegisters;
use crate::debuginfo::Processor;
use crate::target::Tid;

/// Returns how many bytes the kernel has used.
fn transfer(request: libc::c_uint, tid: Tid, set: NoteType, bytes: *mut u8, length: usize) -> nix::Result<usize> {
    let mut area = libc::iovec { iov_base: bytes.cast(), iov_len: length };
    // SAFETY: the kernel touches only `area` and the bytes that it describes, and writes those only for `get`.
    Errno::result(unsafe { libc::ptrace(request, tid.0, set.0 as usize, &raw mut area) }).map(|_| area.iov_len)
}

/// Returns how many bytes it has filled.
pub(super) fn get(tid: Tid, set: NoteType, bytes: &mut [u8]) -> nix::Result<usize> {
    transfer(libc::PTRACE_GETREGSET, tid, set, bytes.as_mut_ptr(), bytes.len())
}

pub(super) fn set(tid: Tid, set: NoteType, bytes: &[u8]) -> nix::Result<()> {
    transfer(libc::PTRACE_SETREGSET, tid, set, bytes.as_ptr().cast_mut(), bytes.len()).map(drop)
}

pub(super) fn get_words<const N: usize>(tid: Tid, set: NoteType) -> nix::Result<[u64; N]> {
    let mut words = [0; N];
    get(tid, set, bytemuck::cast_slice_mut(&mut words)).map(|_| words)
}

pub(super) fn get_extended(tid: Tid, set: NoteType) -> nix::Result<ExtendedRegisters> {
    let mut bytes = vec![0; ExtendedRegisters::MAX_SIZE];
    let length = get(tid, set, &mut bytes)?;
    bytes.truncate(length);
    Ok(ExtendedRegisters { processor: Processor::HOST, bytes })
}
