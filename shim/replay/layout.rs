//! What the replayer and hpd agree on: its settings, the headers of its files, and what it asks of the agent.

/// Has the process id, a `mode`, the `option`s, the rank, the job's size, a seed, the bits of a tolerance and the
/// directory, with a blank between them.
pub const VARIABLE: &core::ffi::CStr = c"HPD_REPLAY";
pub const MAGIC: u64 = u64::from_le_bytes(*b"hpd-rec\0");
pub const VERSION: u64 = 1;
/// Later threads are not recorded.
pub const MAX_THREADS: u64 = 1024;

pub mod mode {
    pub const RECORD: u64 = 1;
    pub const FOLLOW: u64 = 2;
    /// One rank follows the recording, and gets from it all that MPI would give.
    pub const ALONE: u64 = 3;
}

pub mod option {
    /// What MPI gives to the rank is recorded too.
    pub const DATA: u64 = 1;
    pub const SHUFFLE: u64 = 2;
    /// What the rank passes to MPI is recorded, or compared with the recording.
    pub const SENT: u64 = 4;
    /// At the end of the recording the rank goes on, so that a hang can be proven again.
    pub const RUNS_ON: u64 = 8;
    /// Another job has made the recording, so the program's name and its reads of clocks may differ.
    pub const OF_OTHER_JOB: u64 = 16;
}

/// A thread's file is called `RANK.THREAD.` and one of these.
pub mod suffix {
    pub const CALLS: &str = "calls";
    pub const INPUTS: &str = "inputs";
    /// Only thread 0 has it, for the whole rank.
    pub const CANCELS: &str = "cancels";
    /// That of thread 0 starts with the command line's length in two bytes, and its words with a NUL after each.
    pub const DATA: &str = "data";
    pub const SENT: &str = "sent";
}

/// What a thread's calls have included.
pub mod seen {
    /// A wildcard, a poll, a cancel or an input, so another run may differ.
    pub const CHOICE: u64 = 1;
    pub const ONE_SIDED: u64 = 2;
    /// A wildcard receive whose source the library does not tell.
    pub const UNTOLD_SOURCE: u64 = 4;
    pub const OTHER_JOB: u64 = 8;
}

pub mod request {
    /// Gives the thread's number plus 1, or 0 for one of the MPI library's own.
    pub const THREAD: usize = 1;
    /// With a `Departure`. Gives 1 if an agent has heard.
    pub const LEFT: usize = 2;
    /// The thread has come to the end of the recording. Gives 1 for as long as it is to wait there.
    pub const END: usize = 3;
    /// `Control::calls` has reached `stop_at`.
    pub const CALL: usize = 4;
    /// The program's reads of clocks or random numbers are not those that were recorded.
    pub const OTHER_INPUTS: usize = 5;
    /// With a `Slice` of world ranks as `i32`. Gives 1 if they all wait in MPI or have finished.
    pub const ARE_BLOCKED: usize = 6;
    /// With an error's number, or 0 for an unknown MPI library. Nothing more is recorded.
    pub const CANNOT_RECORD: usize = 7;
}

macro_rules! shared {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Default)]
        #[cfg_attr(not(recorder), derive(bytemuck::Pod, bytemuck::Zeroable))]
        #[repr(C)]
        $item
    )*};
}

shared! {
    /// Starts each file. It changes only after what it describes, so a file is whole whenever its rank dies.
    pub struct Header {
        pub magic: u64,
        pub version: u64,
        /// Of what follows. The file may be longer.
        pub length: u64,
        /// How many calls the thread has begun.
        pub steps: u64,
        pub seen: u64,
        /// A digest of the program's name, which tells it from a wrapper that runs first.
        pub program: u64,
        /// The agent writes these two if the thread fails inside a call: that one's number, and its outcome or 0.
        pub failed_step: u64,
        pub failed_outcome: u64,
    }

    /// Exported as `hpd_replay`.
    pub struct Control {
        /// How many calls the process has begun.
        pub calls: u64,
        /// What `calls` was when the last of them returned.
        pub finished: u64,
        pub stop_at: u64,
        /// hpd is calling the program's functions, which are no part of the run.
        pub is_paused: u64,
        /// The address of an `Unfinished`, or 0.
        pub unfinished: u64,
    }

    /// A call that is being recorded. A message that is too long is a fatal error, so the call may never return to say
    /// whose that was. But the library has filled in the status by then, where the agent finds it.
    pub struct Unfinished {
        /// The address of the `Header` of the thread's calls.
        pub header: u64,
        pub thread: u64,
        /// The source in each status, which is -1 until the library writes it, and the bytes from one to the next.
        pub sources: Slice,
        pub stride: u64,
        /// The handles that it was given. A blocking receive has none.
        pub requests: Slice,
        /// The address of the index of each status's request, or 0 if they have the same order.
        pub indices: u64,
        /// The slots of a table of `Posted`, each after its handle.
        pub posted: Slice,
        pub slot_width: u64,
    }

    /// What the last request with a handle was. It stays until the handle is given out again.
    pub struct Posted {
        /// It counts the thread's posts in steps of `MAX_THREADS`, from the thread's number.
        pub number: u64,
        pub communicator: u64,
        pub tag: i32,
        pub is_wildcard: u32,
        /// Where in the thread's file its source goes, or 0.
        pub slot: u64,
    }

    pub struct Slice {
        pub address: u64,
        pub length: u64,
    }

    /// How the rank's call differs from the recording.
    pub struct Departure {
        /// Texts, like the next three.
        pub call: Slice,
        pub expected: Slice,
        pub actual: Slice,
        /// What may explain it.
        pub hint: Slice,
        /// The position in the message of an element that differs, plus 1. The two texts are then numbers.
        pub element: u64,
        /// Pairs of words: each site that has made this call, and how often. Only a comparison has them.
        pub sites: Slice,
    }
}
