//! What hpd and its preloaded libraries agree on about Python: whose code a file is, and how a line is a call site.

/// The paths of the standard library and of installed packages have one of these.
const LIBRARY_MARKS: [&[u8]; 4] = [b"/site-packages/", b"/dist-packages/", b"/lib/python3.", b"/lib64/python3."];

/// Where `path` shows that it is not the user's own: the offset of that part, and the part.
pub fn library_mark(path: &[u8]) -> Option<(usize, &'static [u8])> {
    // Code with no file has a name such as `<frozen runpy>` or `<string>`.
    if path.starts_with(b"<") {
        return Some((0, b"<"));
    }
    let mut slashes = (0..path.len()).filter(|&at| path[at] == b'/');
    slashes.find_map(|at| Some((at, LIBRARY_MARKS.into_iter().find(|mark| path[at..].starts_with(mark))?)))
}

/// The bits of a `str` object's state.
pub const COMPACT: u8 = 0x20;
pub const ASCII: u8 = 0x40;
pub const STRING_LENGTH: u64 = 16;
pub const STRING_STATE: u64 = 32;

/// The bytes that each character of a `str` takes.
pub fn character_size(state: u8) -> u8 {
    state >> 2 & 7
}

/// From 3.14 the low bits of a frame's references are tags.
pub const REFERENCE_TAGS: u64 = 3;

pub const NAMES_SIZE: usize = 1 << 17;
/// Each name in `hpd_python_names` starts at a multiple of this, and ends with a zero.
pub const NAME_ALIGNMENT: usize = 4;

/// A line of Python, in the place of a return address. No address has these bits.
const SITE_MARK: u64 = 0x7e << 56;
pub const MAX_LINE: u32 = (1 << 24) - 1;

#[derive(Clone, Copy)]
pub struct Site {
    /// These two count steps of `NAME_ALIGNMENT` in the names of the library that made the site.
    pub file: u16,
    pub function: u16,
    pub line: u32,
}

impl Site {
    pub fn to_word(self) -> u64 {
        SITE_MARK | u64::from(self.file) << 40 | u64::from(self.function) << 24 | u64::from(self.line.min(MAX_LINE))
    }

    pub fn from_word(word: u64) -> Option<Self> {
        let site = Self { file: (word >> 40) as u16, function: (word >> 24) as u16, line: word as u32 & MAX_LINE };
        (word & 0xff << 56 == SITE_MARK).then_some(site)
    }
}

/// `hpd_python`, which the agent fills in. It is all zeros in a process with no Python that hpd knows.
#[derive(Clone, Copy, Default)]
#[cfg_attr(not(any(heap, recorder)), derive(bytemuck::Pod, bytemuck::Zeroable))]
#[repr(C)]
pub struct Setup {
    /// The start and the size of mpi4py's module, whose calls are made for a line of Python.
    pub mpi4py: [u64; 2],
    /// The same for the interpreter.
    pub interpreter: [u64; 2],
    /// `PyGILState_GetThisThreadState`, `Py_IsFinalizing` and `PyCode_Addr2Line`.
    pub this_thread: u64,
    pub is_finalizing: u64,
    pub line_at: u64,
    /// If it is not 0, the thread's frame is found through the pointer at this offset.
    pub thread_activation: u64,
    pub current_frame: u64,
    pub previous: u64,
    pub code: u64,
    pub instruction: u64,
    /// If it is not 0, `instruction` is an integer in units of so many bytes, and else a pointer.
    pub instruction_unit: u64,
    pub bytecode: u64,
    /// If it is not 0, a frame whose byte here is at least `ENTRY_OWNER` has no code.
    pub owner: u64,
    pub file: u64,
    pub name: u64,
    pub line_table: u64,
    pub first_line: u64,
    pub ascii_text: u64,
    pub compact_text: u64,
}

pub const ENTRY_OWNER: u8 = 3;
