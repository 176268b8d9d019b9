//! One file of a recording, which is either written or read from start to end.
//!
//! It is mapped, so that what has been written outlasts a rank that is killed. Its space is written before it is mapped,
//! so that a full disk is an error and no SIGBUS.

use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use super::agent;
use super::layout::{Header, MAGIC, VERSION};
use super::settings::{self, Settings};
use crate::arch::{SMALLEST_PAGE, number, system_call};
use crate::kernel::{self, CREATE_EMPTY, File, READ_ONLY, READ_WRITE, Text};
use crate::system::Locked;

const HEADER: usize = size_of::<Header>();
/// A file grows by at most so much, and so much of it stays in the rank's memory.
const STRIDE: usize = 2 << 20;
const FILE_TOO_LARGE: usize = 27;
const NO_MEMORY: usize = 12;

/// Held while a mapping moves, and while another thread than its own writes to it.
static MOVING: Locked<()> = Locked::new(());

pub struct Log {
    thread: u64,
    suffix: &'static str,
    /// 0 while there is no file.
    address: usize,
    mapped: usize,
    /// Both count from the start of the file.
    position: usize,
    end: usize,
}

pub fn zigzag(difference: i64) -> u64 {
    (difference << 1 ^ difference >> 63) as u64
}

pub fn unzigzag(number: u64) -> i64 {
    (number >> 1) as i64 ^ -((number & 1) as i64)
}

impl Log {
    /// For writing, the file is made when it is first needed. For reading, one that is missing is empty.
    pub fn new(settings: &Settings, thread: u64, suffix: &'static str) -> Self {
        let mut log = Self { thread, suffix, address: 0, mapped: 0, position: HEADER, end: HEADER };
        if settings.is_recording() {
            // A wrapper that has become the program may have left one.
            log.path(settings).remove_file();
        } else {
            log.open(settings);
        }
        log
    }

    fn path(&self, settings: &Settings) -> Text {
        let mut path = Text::of(&[settings.directory.bytes(), b"/"]);
        path.push_number(settings.rank).push(b".").push_number(self.thread).push(b".").push(self.suffix.as_bytes());
        path
    }

    /// hpd has checked the header.
    fn open(&mut self, settings: &Settings) -> Option<()> {
        let file = File::open(&self.path(settings), READ_ONLY).ok()?;
        let size = Some(kernel::about(file.0)?.size as usize).filter(|&size| size >= HEADER)?;
        (self.address, self.mapped) = (file.map(size, false)?, size);
        self.end = HEADER + (self.header().length as usize).min(size - HEADER);
        Some(())
    }

    pub fn header(&self) -> Header {
        // SAFETY: the mapping starts with one.
        if self.address == 0 { Header::default() } else { unsafe { *(self.address as *const Header) } }
    }

    /// Makes all that has been put part of the file, and then lets `change` describe it.
    #[inline(always)]
    pub fn commit_with(&mut self, change: impl FnOnce(&mut Header)) {
        if self.room(0).is_some() && settings::get().is_some() {
            // SAFETY: as above.
            let header = unsafe { &mut *(self.address as *mut Header) };
            compiler_fence(SeqCst);
            header.length = (self.position - HEADER) as u64;
            compiler_fence(SeqCst);
            change(header);
        }
    }

    #[inline(always)]
    pub fn commit(&mut self) {
        self.commit_with(|_| ());
    }

    fn grow(&mut self, settings: &Settings, size: usize) -> Result<(), usize> {
        static mut ZEROS: [u8; 64 << 10] = [0; _];
        if size as u64 > kernel::file_size_limit() {
            return Err(FILE_TOO_LARGE);
        }
        let flags = if self.address == 0 { CREATE_EMPTY } else { READ_WRITE };
        let (file, mut done) = (File::open(&self.path(settings), flags).map_err(isize::unsigned_abs)?, self.mapped);
        while done < size {
            let written = file.write_some_at(&raw const ZEROS as usize, (size - done).min(64 << 10), done as u64);
            done += usize::try_from(written).ok().filter(|&count| count > 0).ok_or(written.unsigned_abs())?;
        }
        let address = file.map(size, true).ok_or(NO_MEMORY)?;
        if self.address == 0 {
            let header = Header { magic: MAGIC, version: VERSION, program: settings.program, ..Header::default() };
            // SAFETY: the mapping has room for it.
            unsafe { *(address as *mut Header) = header };
        }
        MOVING.with(|()| {
            system_call(number::MUNMAP, [self.address, self.mapped]);
            (self.address, self.mapped) = (address, size);
        });
        Ok(())
    }

    #[cold]
    fn make_room(&mut self, length: usize) -> Option<()> {
        let (settings, least) = (settings::get()?, (self.position + length).next_multiple_of(SMALLEST_PAGE));
        let ample = least.max(self.mapped + self.mapped.min(STRIDE));
        self.grow(settings, ample).or_else(|_| self.grow(settings, least)).map_err(agent::stop_recording).ok()
    }

    /// The address of the next so many bytes.
    #[inline(always)]
    fn room(&mut self, length: usize) -> Option<*mut u8> {
        if self.position + length > self.mapped {
            self.make_room(length)?;
        }
        Some((self.address + self.position) as *mut u8)
    }

    /// Gives zeros to fill in.
    #[inline(always)]
    pub fn put_space(&mut self, length: usize) -> Option<&mut [u8]> {
        let start = self.room(length)?;
        self.position += length;
        // SAFETY: they are inside the mapping, which moves only through `self`.
        Some(unsafe { core::slice::from_raw_parts_mut(start, length) })
    }

    pub fn put(&mut self, bytes: &[u8]) {
        self.put_space(bytes.len()).into_iter().for_each(|space| space.copy_from_slice(bytes));
    }

    /// Seven bits to a byte, from the lowest. The top bit says that more follow.
    #[inline(always)]
    pub fn put_number(&mut self, mut number: u64) {
        while let Some([byte]) = self.put_space(1) {
            *byte = number as u8 & 0x7f | u8::from(number > 0x7f) << 7;
            number >>= 7;
            if number == 0 {
                break;
            }
        }
    }

    /// It changes when the file grows.
    pub fn address(&self) -> usize {
        self.address
    }

    pub fn position(&self) -> usize {
        self.position
    }

    /// Fills in space that was put earlier. Any thread may do that.
    ///
    /// # Safety
    /// `log` is a log that is being written.
    pub unsafe fn patch(log: *const Self, position: usize, bytes: &[u8]) {
        // SAFETY: the bytes are inside the mapping, which cannot move meanwhile.
        MOVING.with(|()| unsafe {
            if position + bytes.len() <= (*log).mapped {
                core::ptr::copy_nonoverlapping(bytes.as_ptr(), ((*log).address + position) as *mut u8, bytes.len());
            }
        });
    }

    pub fn is_at_end(&self) -> bool {
        self.position == self.end
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Option<&'static [u8]> {
        const DISCARD: usize = 4;
        let start = self.position;
        self.position = start.checked_add(length).filter(|&end| end <= self.end)?;
        if start / STRIDE != self.position / STRIDE {
            system_call(number::MADVISE, [self.address, start / STRIDE * STRIDE, DISCARD]);
        }
        // SAFETY: they are inside the mapping, which stays.
        Some(unsafe { core::slice::from_raw_parts((self.address + start) as *const u8, length) })
    }

    #[inline(always)]
    pub fn take_number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.take(1)?[0];
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}
