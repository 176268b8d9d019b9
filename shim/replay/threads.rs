//! The logs of each thread, and telling the program's calls from those that MPI or the replayer makes.

use alloc::boxed::Box;

use super::agent;
use super::layout::{MAX_THREADS, mode, option, request, suffix};
use super::log::Log;
use super::sequence::Sequence;
use super::settings::Settings;
use crate::kernel::Text;
use crate::thread::this_thread;

const NONE: usize = 1;
pub const INPUT_KINDS: usize = 20;

pub struct Logs {
    pub settings: &'static Settings,
    pub number: u64,
    pub calls: Sequence,
    pub inputs: InputLog,
    pub data: Log,
    pub sent: Log,
    /// The number of the next request that it posts, which no other thread gives.
    pub next_post: u64,
    /// What has taken the place of MPI_ANY_SOURCE in the receive that it has just posted.
    pub forced_source: Option<i32>,
}

pub struct InputLog {
    pub log: Log,
    /// The step after which the last record was made.
    pub step: u64,
    /// For reading: the kind of the next record, which belongs after `step`.
    pub next: Option<usize>,
    /// Of each kind: the last value that the program got, and what the system gave then.
    pub last: [[u64; 2]; INPUT_KINDS],
}

/// While it lives, deeper calls are not the program's.
pub struct Inside;

impl Inside {
    /// `None` if the thread is inside already. A call that was left by `longjmp` lies deeper than the next one.
    #[inline(always)]
    pub fn enter(stack: usize) -> Option<Self> {
        // SAFETY: the storage is this thread's own.
        let frame = unsafe { &mut (*this_thread()).replay.frame };
        (stack >= *frame).then(|| {
            *frame = stack;
            Self
        })
    }
}

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { (*this_thread()).replay.frame = 0 };
    }
}

impl Logs {
    /// `None` for a thread that is not recorded. Call it only while the thread is `Inside`.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the logs belong to the thread, and not to the settings")]
    pub fn own(settings: &'static Settings) -> Option<&'static mut Self> {
        // SAFETY: the storage is this thread's own, and so are the logs, which are never freed.
        unsafe {
            let logs = &raw mut (*this_thread()).replay.logs;
            if *logs == 0 {
                *logs = Self::open(settings).map_or(NONE, |it| Box::into_raw(it) as usize);
            }
            (*logs != NONE).then(|| &mut *(*logs as *mut Self))
        }
    }

    #[cold]
    fn open(settings: &'static Settings) -> Option<Box<Self>> {
        let number = agent::ask(request::THREAD, 0).checked_sub(1).filter(|&number| number < MAX_THREADS)?;
        let log = |suffix| Log::new(settings, number, suffix);
        let mut logs = Box::new(Self {
            settings,
            number,
            calls: Sequence::new(settings, number),
            inputs: InputLog { log: log(suffix::INPUTS), step: 0, next: None, last: Default::default() },
            data: log(suffix::DATA),
            sent: log(suffix::SENT),
            next_post: number,
            forced_source: None,
        });
        if number == 0 && settings.is_recording() {
            logs.calls.log.commit();
            if settings.has(option::DATA) {
                let command = Text::read(c"/proc/self/cmdline");
                logs.data.put(&(command.bytes().len() as u16).to_le_bytes());
                logs.data.put(command.bytes());
                logs.data.commit();
            }
        } else if number == 0 && settings.mode == mode::ALONE {
            let length = logs.data.take(2)?;
            logs.data.take(u16::from_le_bytes([length[0], length[1]]).into());
        }
        Some(logs)
    }

    #[inline(always)]
    pub fn count_post(&mut self) -> u64 {
        self.next_post += MAX_THREADS;
        self.next_post
    }
}
