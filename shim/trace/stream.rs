//! One thread's file of records.

use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, Ordering::*, compiler_fence};

use super::layout::{BLOCK_WORDS, DELAY_SHIFT, HEADER_BYTES, Header, ID_SHIFT, VERSION, block_offset, kind, stop};
use super::settings::{self, Settings};
use super::stopwatch::Stopwatch;
use crate::arch::{number, page_size, system_call};
use crate::kernel::{self, CREATE_NEW, EXISTS, File, READ_WRITE, Text, parse_number};
use crate::layout::Table;
use crate::system;
use crate::table::{EMPTY, Map};
use crate::thread::this_thread;

const BLOCK_BYTES: usize = BLOCK_WORDS * 8;
const MAPPED_BYTES: usize = HEADER_BYTES + BLOCK_BYTES;
/// A thread that ends leaves its stream to a later one, so this counts those that run at once.
const MAX_STREAMS: usize = 1024;
const MEMORY_INTERVAL: u64 = 10_000_000;
/// Stands for the stream of a thread that has none and gets none.
const NONE: usize = 1;

#[derive(Clone, Copy)]
pub enum Space {
    Region,
    Communicator,
    File,
}

pub struct Stream {
    number: u64,
    pub header: &'static mut Header,
    block: &'static mut [u64; BLOCK_WORDS],
    /// Words in the block.
    used: usize,
    stopwatch: Stopwatch,
    time: u64,
    /// The clock has been read since the running call returned.
    has_ticked: bool,
    next_memory_sample: u64,
    free_at_start: u64,
    /// An id for each key, in each `Space`; and the last that was given.
    ids: [(Table, u32); 3],
    is_taken: AtomicBool,
}

static STREAMS: [AtomicPtr<Stream>; MAX_STREAMS] = [const { AtomicPtr::new(core::ptr::null_mut()) }; MAX_STREAMS];
static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
static KEY: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    fn pthread_key_create(key: *mut u32, destructor: extern "C" fn(&Stream)) -> i32;
    safe fn pthread_setspecific(key: u32, value: usize) -> i32;
}

pub fn prepare() {
    extern "C" fn on_thread_end(stream: &Stream) {
        // SAFETY: the storage is this thread's own.
        unsafe { (*this_thread()).stream = NONE };
        stream.is_taken.store(false, Release);
    }
    // SAFETY: the key goes to a static.
    unsafe { pthread_key_create(KEY.as_ptr(), on_thread_end) };
}

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = publish;

/// A network file system shows what was written through a mapping only after this.
extern "C" fn publish() {
    const SYNCHRONOUSLY: usize = 4;
    for stream in STREAMS.iter().map(|slot| slot.load(Acquire)).filter(|it| !it.is_null() && settings::get().is_some())
    {
        // SAFETY: a stream is never freed, and its header never moves.
        system_call(number::MSYNC, [unsafe { &raw const *(*stream).header } as usize, MAPPED_BYTES, SYNCHRONOUSLY]);
    }
}

/// Does nothing if this thread is not traced, or if a signal handler has broken into the tracer.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Stream) -> T) -> Option<T> {
    let (settings, thread) = (settings::get()?, this_thread());
    // SAFETY: the storage is this thread's own, and so is the stream while it is not in that storage.
    unsafe {
        let mut stream = (&raw mut (*thread).stream).replace(NONE);
        compiler_fence(SeqCst);
        if stream == 0 {
            stream = take_stream(settings).map_or(NONE, |it| it as usize);
        }
        let result = (stream != NONE).then(|| work(&mut *(stream as *mut Stream)));
        compiler_fence(SeqCst);
        (*thread).stream = stream;
        result
    }
}

#[cold]
fn take_stream(settings: &Settings) -> Option<*mut Stream> {
    // SAFETY: a stream is never freed.
    let is_won = |stream: &*mut Stream| !stream.is_null() && !unsafe { &(**stream).is_taken }.swap(true, Acquire);
    let stream = STREAMS.iter().map(|slot| slot.load(Acquire)).find(is_won).or_else(|| Stream::create(settings))?;
    pthread_setspecific(KEY.load(Relaxed), stream as usize);
    Some(stream)
}

fn path(settings: &Settings, number: u64) -> Text {
    let mut path = Text::of(&[settings.directory.bytes(), b"/"]);
    path.push_number(settings.rank).push(b".").push_number(number);
    path
}

impl Stream {
    fn create(settings: &Settings) -> Option<*mut Self> {
        let numbers =
            core::iter::repeat_with(|| NEXT_NUMBER.fetch_add(1, Relaxed)).take_while(|&it| it < MAX_STREAMS as u64);
        // The program that this process ran before an exec has files too.
        let mut tries = numbers.map(|number| (number, File::open(&path(settings, number), CREATE_NEW)));
        let (number, file) = tries.find(|(_, file)| !matches!(file, Err(EXISTS)))?;
        let (file, zeros) = (file.ok()?, system::map(MAPPED_BYTES)?);
        // Written first, or a full disk would bring SIGBUS.
        let is_laid =
            kernel::file_size_limit() >= MAPPED_BYTES as u64 && file.write_at(zeros as usize, MAPPED_BYTES, 0);
        // SAFETY: it is not used again.
        unsafe { system::unmap(zeros, MAPPED_BYTES) };
        let (mapped, place) =
            (is_laid.then(|| file.map(MAPPED_BYTES, true))??, system::map(size_of::<Self>())? as *mut Self);
        // SAFETY: both mappings are new, large enough, and stay.
        unsafe {
            let (header, block) =
                (&mut *(mapped as *mut Header), &mut *((mapped + HEADER_BYTES) as *mut [u64; BLOCK_WORDS]));
            let host = Text::read(c"/proc/sys/kernel/hostname");
            header.host = core::array::from_fn(|index| host.bytes().trim_ascii().get(index).copied().unwrap_or(0));
            (header.start, header.clock, header.version) = (kernel::now(), settings.clock, VERSION);
            let (time, ids, is_taken, free_at_start) = (header.start, [(EMPTY, 0); 3], true.into(), file.free_bytes());
            let next_memory_sample = if STREAMS.iter().all(|it| it.load(Relaxed).is_null()) { 0 } else { u64::MAX };
            place.write(Self {
                number,
                header,
                block,
                used: 0,
                stopwatch: Stopwatch::new(),
                time,
                has_ticked: false,
                next_memory_sample,
                free_at_start,
                ids,
                is_taken,
            });
        }
        STREAMS[number as usize].store(place, Release);
        Some(place)
    }

    /// Returns one of `stop` if the block could not be added to the file.
    fn store_block(&self, settings: &Settings, offset: u64) -> Result<(), u8> {
        if offset + BLOCK_BYTES as u64 > settings.limit.min(kernel::file_size_limit()) {
            return Err(stop::SIZE);
        }
        let file = File::open(&path(settings, self.number), READ_WRITE).map_err(|_| stop::DISK)?;
        // The job needs room too, and so does the conversion, which writes up to twice as much again.
        let reserve = (self.free_at_start / 4 * 3).min(offset.saturating_mul(3 * settings.size));
        let has_room = file.free_bytes() > reserve + BLOCK_BYTES as u64;
        if has_room && file.write_at(self.block.as_ptr() as usize, BLOCK_BYTES, offset) {
            Ok(())
        } else {
            Err(stop::DISK)
        }
    }

    /// Returns whether there is a new block.
    #[cold]
    fn next_block(&mut self) -> bool {
        let Some(settings) = settings::get().filter(|_| self.header.stop == 0) else { return false };
        let full_blocks = self.header.words / BLOCK_WORDS as u64;
        self.block[self.used..].fill(0);
        self.used = BLOCK_WORDS;
        match self.store_block(settings, block_offset(full_blocks)) {
            Ok(()) => (self.header.words, self.used) = ((full_blocks + 1) * BLOCK_WORDS as u64, 0),
            Err(why) => self.header.stop = why,
        }
        compiler_fence(SeqCst);
        self.header.stop == 0
    }

    /// A block is never quite full, so that the count of words tells which one is being staged.
    #[inline(always)]
    fn append(&mut self, length: usize, fill: impl FnOnce(&mut [u64])) {
        if self.used + length < BLOCK_WORDS || self.next_block() {
            fill(&mut self.block[self.used..][..length]);
            self.used += length;
            compiler_fence(SeqCst);
            self.header.words += length as u64;
        }
    }

    #[inline(always)]
    fn put_after<const N: usize>(&mut self, delay: u64, kind: u64, id: u32, words: [u64; N]) {
        self.append(N + 1, |record| {
            record[0] = kind | u64::from(id) << ID_SHIFT | delay << DELAY_SHIFT;
            record[1..].copy_from_slice(&words);
        });
    }

    /// At the time of the record before.
    #[inline(always)]
    pub fn put<const N: usize>(&mut self, kind: u64, id: u32, words: [u64; N]) {
        self.put_after(0, kind, id, words);
    }

    #[inline(always)]
    fn put_at<const N: usize>(&mut self, time: u64, kind: u64, id: u32, words: [u64; N]) {
        let mut delay = time.saturating_sub(self.time);
        self.time += delay;
        if delay >> (64 - DELAY_SHIFT) != 0 {
            self.put(kind::DELAY, 0, [core::mem::take(&mut delay)]);
        }
        self.put_after(delay, kind, id, words);
    }

    /// At the time when the running call returned. Its results and its leaving share one reading of the clock.
    #[inline(always)]
    pub fn put_result<const N: usize>(&mut self, kind: u64, id: u32, words: [u64; N]) {
        let time = if core::mem::replace(&mut self.has_ticked, true) { self.time } else { self.stopwatch.now() };
        self.put_at(time, kind, id, words);
    }

    #[inline(always)]
    pub fn enter(&mut self, region: u32) {
        let time = self.stopwatch.now();
        self.put_at(time, kind::ENTER, region, []);
    }

    #[inline(always)]
    pub fn leave(&mut self, region: u32) {
        self.put_result(kind::LEAVE, region, []);
        self.has_ticked = false;
        if self.time >= self.next_memory_sample {
            self.sample_memory();
        }
    }

    #[cold]
    pub fn sample_memory(&mut self) {
        let pages = parse_number(
            Text::read(c"/proc/self/statm").bytes().split(|&byte| byte == b' ').nth(1).unwrap_or_default(),
        );
        self.put(kind::MEMORY, 0, [pages * page_size() as u64]);
        self.next_memory_sample = self.time + MEMORY_INTERVAL;
    }

    /// Of at most half a block.
    pub fn define(&mut self, id: u32, thing: u64, value: u64, bytes: &[u8]) {
        self.append(4 + bytes.len().div_ceil(8), |record| {
            record[..4].copy_from_slice(&[kind::DEFINE | u64::from(id) << ID_SHIFT, thing, value, bytes.len() as u64]);
            for (word, chunk) in record[4..].iter_mut().zip(bytes.chunks(8)) {
                *word = u64::from_le_bytes(core::array::from_fn(|index| chunk.get(index).copied().unwrap_or(0)));
            }
        });
    }

    fn table(&mut self, space: Space) -> Map<'_, u32> {
        // SAFETY: this is the tables' only use.
        unsafe { Map::of(&mut self.ids[space as usize].0) }
    }

    /// `None` for what is left out. The first time, `define` is given the id, and returns whether it has used it.
    #[inline(always)]
    pub fn id(&mut self, space: Space, key: u64, define: impl FnOnce(&mut Self, u32) -> bool) -> Option<u32> {
        let known = self.table(space).get(key).copied();
        Some(known.unwrap_or_else(|| self.new_id(space, key, define))).filter(|&id| id != 0)
    }

    #[cold]
    #[inline(never)]
    fn new_id(&mut self, space: Space, key: u64, define: impl FnOnce(&mut Self, u32) -> bool) -> u32 {
        let next = self.ids[space as usize].1 + 1;
        if self.header.stop != 0 || next >> (DELAY_SHIFT - ID_SHIFT) != 0 || self.table(space).get_or_add(key).is_none()
        {
            (self.header.stop, self.used) =
                (if self.header.stop == 0 { stop::MEMORY } else { self.header.stop }, BLOCK_WORDS);
            return 0;
        }
        let id = if define(self, next) { next } else { 0 };
        self.ids[space as usize].1 += u32::from(id != 0);
        self.table(space).get(key).into_iter().for_each(|slot| *slot = id);
        id
    }
}
