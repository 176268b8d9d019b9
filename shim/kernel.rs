//! System calls on the files that a rank writes. They are made directly, so that they change no `errno`, are no points of cancellation,
//! and do not come back through our own `write`.

use core::ffi::CStr;

use crate::arch::{MODE_WORD, number, system_call};

/// Stands for the working directory.
const HERE: usize = -100isize as usize;
const CLOSE_ON_EXEC: usize = 0o2000000;
pub const READ_ONLY: usize = 0;
pub const READ_WRITE: usize = 2;
pub const CREATE_NEW: usize = READ_WRITE | 0o300;
pub const CREATE_EMPTY: usize = READ_WRITE | 0o1100;
pub const EXISTS: isize = -17;

#[inline(always)]
pub fn now() -> u64 {
    const MONOTONIC: i32 = 1;
    crate::system::time_of(MONOTONIC)
}

/// A path that is being put together. What does not fit is dropped.
pub struct Text([u8; 4200], usize);

impl Text {
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut text = Self([0; _], 0);
        parts.iter().for_each(|part| _ = text.push(part));
        text
    }

    pub fn push(&mut self, bytes: &[u8]) -> &mut Self {
        let count = bytes.len().min(self.0.len() - 1 - self.1);
        self.0[self.1..][..count].copy_from_slice(&bytes[..count]);
        self.1 += count;
        self
    }

    pub fn push_number(&mut self, number: u64) -> &mut Self {
        if number >= 10 {
            self.push_number(number / 10);
        }
        self.push(&[b'0' + (number % 10) as u8])
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.1]
    }

    fn pointer(&self) -> usize {
        self.0.as_ptr() as usize
    }

    /// Where this link leads.
    pub fn target(&self) -> Self {
        let mut target = Self::of(&[]);
        let arguments = [HERE, self.pointer(), target.0.as_mut_ptr() as usize, 4095];
        target.1 = system_call(number::READLINKAT, arguments).max(0) as usize;
        target
    }

    pub fn remove_file(&self) {
        system_call(number::UNLINKAT, [HERE, self.pointer(), 0]);
    }

    /// The start of a small file.
    pub fn read(path: &CStr) -> Self {
        let mut text = Self::of(&[]);
        if let Ok(file) = File::open(&Self::of(&[path.to_bytes()]), READ_ONLY) {
            text.1 = system_call(number::READ, [file.0, text.0.as_mut_ptr() as usize, 4095]).max(0) as usize;
        }
        text
    }
}

pub fn parse_number(digits: &[u8]) -> u64 {
    digits
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .fold(0, |value, digit| value.wrapping_mul(10).wrapping_add((digit - b'0').into()))
}

pub struct About {
    pub device: u64,
    pub inode: u64,
    pub is_regular: bool,
    pub size: u64,
}

pub fn about(descriptor: usize) -> Option<About> {
    let mut stat = [0u64; 18];
    (system_call(number::FSTAT, [descriptor, stat.as_mut_ptr() as usize]) == 0).then(|| {
        let [device, inode, _, _, _, _, size, ..] = stat;
        About { device, inode, is_regular: stat[MODE_WORD] & 0o170000 == 0o100000, size }
    })
}

/// Passing it would bring SIGXFSZ.
pub fn file_size_limit() -> u64 {
    let mut limits = [u64::MAX; 2];
    system_call(number::GETRLIMIT, [1, limits.as_mut_ptr() as usize]);
    limits[0]
}

/// None stays open, since a program may close or count descriptors that are not its own.
pub struct File(pub usize);

impl File {
    pub fn open(path: &Text, flags: usize) -> Result<Self, isize> {
        let result = system_call(number::OPENAT, [HERE, path.pointer(), flags | CLOSE_ON_EXEC, 0o666]);
        usize::try_from(result).map(Self).map_err(|_| result)
    }

    /// Returns whether all was written.
    pub fn write_at(&self, address: usize, length: usize, offset: u64) -> bool {
        self.write_some_at(address, length, offset) == length as isize
    }

    /// Returns how much was written, or an error's number negated.
    pub fn write_some_at(&self, address: usize, length: usize, offset: u64) -> isize {
        system_call(number::PWRITE, [self.0, address, length, offset as usize])
    }

    /// Shared with the file.
    pub fn map(&self, length: usize, is_writable: bool) -> Option<usize> {
        usize::try_from(system_call(number::MMAP, [0, length, if is_writable { 3 } else { 1 }, 1, self.0])).ok()
    }

    pub fn free_bytes(&self) -> u64 {
        let mut about = [0u64; 15];
        system_call(number::FSTATFS, [self.0, about.as_mut_ptr() as usize]);
        let [_, block_size, blocks, _, available, ..] = about;
        if blocks == 0 { u64::MAX } else { available.saturating_mul(block_size) }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        system_call(number::CLOSE, [self.0]);
    }
}
