//! The offsets in CPython's structures, for each release. Those that no release has moved stand beside their readers.

use super::lines::LineFormat;

/// How a thread's frames are linked, and tied to the calls of the evaluation loop on the machine's stack.
#[derive(Clone, Copy, Debug)]
pub enum FrameChain {
    /// Each frame has a call of the loop, and nothing says which.
    Unmarked,
    /// Each frame has a call, with a record on the machine's stack. The thread points to the innermost record.
    RecordForEachFrame { record: u64, previous: u64 },
    /// The record has the current frame, and a flag marks the frame that its call began with.
    RecordForEachEntry { record: u64, previous: u64, is_entry: u64 },
    /// Each call links in a frame with no code that lies on the machine's stack.
    EntryFrames { record: Option<u64> },
}

/// What it takes, beside the function's address, to have a thread call its trace function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracing {
    /// A flag in the thread, and a count in the interpreter.
    InThread { flag: u64, count: u64 },
    /// This byte at the start of the thread's record.
    InRecord(u8),
    /// The interpreter must rewrite its bytecode, so only a call will do.
    Instrumented,
}

#[derive(Clone, Copy, Debug)]
pub enum PendingException {
    /// Its class, its value and its traceback. The value may still be only the arguments.
    Triple(u64),
    Object(u64),
}

#[derive(Clone, Copy, Debug)]
pub enum LocalNames {
    Apart { plain: u64, cells: u64, free: u64 },
    Together { names: u64, kinds: u64 },
}

/// Where an instance of a class with `Py_TPFLAGS_MANAGED_DICT` has its attributes until it needs a dictionary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManagedDict {
    Never,
    /// The word before the dictionary's points to them.
    OwnPointer,
    /// The dictionary's word does, and is odd then.
    TaggedPointer,
    /// They follow the object.
    Inline,
}

/// The opcodes at which a frame is left without ending.
#[derive(Clone, Copy, Debug)]
pub enum Yields {
    AllBut(u8),
    By([u8; 2]),
}

type Field = fn(&mut Layout) -> &mut u64;

#[derive(Clone, Debug)]
pub struct Layout {
    pub minor: u8,

    pub first_interpreter: u64,
    pub next_interpreter: u64,
    pub first_thread: u64,
    pub thread_id: u64,
    /// In the thread, or in its record if the chain has the frame there.
    pub current_frame: u64,
    pub chain: FrameChain,
    pub trace_function: u64,
    /// It is not 0 while the thread is in that function.
    pub is_tracing: u64,
    pub tracing: Tracing,
    pub exception: PendingException,

    /// In a frame object, if that is not the frame itself.
    pub frame_of_object: Option<u64>,
    /// In a frame object. It is right only during a line event.
    pub event_line: u64,
    pub previous: u64,
    pub code: u64,
    pub instruction: u64,
    /// If that is an integer and not a pointer: the bytes that it counts in.
    pub instruction_unit: Option<u64>,
    pub owner: u64,
    pub globals: u64,
    pub locals: u64,
    pub slots: u64,

    pub file: u64,
    pub name: u64,
    pub first_line: u64,
    pub line_table: u64,
    pub line_format: LineFormat,
    /// The bytecode itself, or with an `instruction_unit` a pointer to its `bytes`.
    pub bytecode: u64,
    pub flags: u64,
    /// The count of keyword-only ones is two integers further.
    pub argument_count: u64,
    pub stack_size: u64,
    pub local_names: LocalNames,
    pub yields: Yields,

    pub ascii_text: u64,
    pub compact_text: u64,
    /// An `int` has its sign in its low bits, and not as that of its size.
    pub has_tagged_integers: bool,
    pub tuple_items: u64,
    /// The keys of a dictionary have a byte for their kind, and may lack hashes.
    pub has_key_kinds: bool,
    pub dict_values: u64,
    pub managed_dict: ManagedDict,
    pub shared_keys: u64,
    pub exception_traceback: u64,
    pub function_name: u64,

    /// Where `_PyRuntime` starts with each of `PUBLISHED`.
    pub published: &'static [u64],
}

/// What 3.13 and later tell debuggers, and a patch release may move.
const PUBLISHED: [Field; 20] = [
    |it| &mut it.first_interpreter,
    |it| &mut it.next_interpreter,
    |it| &mut it.first_thread,
    |it| &mut it.current_frame,
    |it| &mut it.thread_id,
    |it| &mut it.previous,
    |it| &mut it.code,
    |it| &mut it.instruction,
    |it| &mut it.slots,
    |it| &mut it.owner,
    |it| &mut it.file,
    |it| &mut it.name,
    |it| &mut it.line_table,
    |it| &mut it.first_line,
    |it| &mut it.argument_count,
    |it| &mut it.bytecode,
    |it| &mut it.tuple_items,
    |it| &mut it.ascii_text,
    |it| if let LocalNames::Together { names, .. } = &mut it.local_names { names } else { &mut it.name },
    |it| if let LocalNames::Together { kinds, .. } = &mut it.local_names { kinds } else { &mut it.name },
];
/// The first so many of those lead to a thread's frames. If a later one has moved, so may its unpublished neighbours.
const FREE_TO_MOVE: usize = 3;

const V9: Layout = Layout {
    minor: 9,
    first_interpreter: 32,
    next_interpreter: 0,
    first_thread: 8,
    thread_id: 176,
    current_frame: 24,
    chain: FrameChain::Unmarked,
    trace_function: 64,
    is_tracing: 44,
    tracing: Tracing::InThread { flag: 48, count: 68 },
    exception: PendingException::Triple(88),
    frame_of_object: None,
    event_line: 108,
    previous: 24,
    code: 32,
    instruction: 104,
    instruction_unit: Some(1),
    owner: 0,
    globals: 48,
    locals: 56,
    slots: 360,
    file: 104,
    name: 112,
    first_line: 40,
    line_table: 120,
    line_format: LineFormat::Increments,
    bytecode: 48,
    flags: 36,
    argument_count: 16,
    stack_size: 32,
    local_names: LocalNames::Apart { plain: 72, cells: 88, free: 80 },
    yields: Yields::AllBut(83),
    ascii_text: 48,
    compact_text: 72,
    has_tagged_integers: false,
    tuple_items: 24,
    has_key_kinds: false,
    dict_values: 0,
    managed_dict: ManagedDict::Never,
    shared_keys: 864,
    exception_traceback: 32,
    function_name: 104,
    published: &[],
};

const V10: Layout = Layout {
    minor: 10,
    chain: FrameChain::RecordForEachFrame { record: 48, previous: 8 },
    tracing: Tracing::InRecord(1),
    event_line: 100,
    instruction: 96,
    instruction_unit: Some(2),
    slots: 352,
    line_format: LineFormat::Ranges,
    shared_keys: 872,
    function_name: 40,
    ..V9
};

const V11: Layout = Layout {
    minor: 11,
    first_interpreter: 40,
    first_thread: 16,
    thread_id: 152,
    current_frame: 8,
    chain: FrameChain::RecordForEachEntry { record: 56, previous: 16, is_entry: 68 },
    trace_function: 72,
    tracing: Tracing::InRecord(255),
    exception: PendingException::Triple(96),
    frame_of_object: Some(24),
    event_line: 40,
    previous: 48,
    instruction: 56,
    instruction_unit: None,
    owner: 69,
    globals: 8,
    locals: 24,
    slots: 72,
    file: 112,
    name: 120,
    first_line: 72,
    line_table: 136,
    line_format: LineFormat::Locations,
    bytecode: 184,
    flags: 48,
    argument_count: 56,
    stack_size: 68,
    local_names: LocalNames::Together { names: 96, kinds: 104 },
    yields: Yields::By([86, 86]),
    has_key_kinds: true,
    managed_dict: ManagedDict::OwnPointer,
    exception_traceback: 40,
    ..V10
};

const V12: Layout = Layout {
    minor: 12,
    first_thread: 72,
    thread_id: 136,
    current_frame: 0,
    chain: FrameChain::EntryFrames { record: Some(56) },
    tracing: Tracing::Instrumented,
    exception: PendingException::Object(96),
    previous: 8,
    code: 0,
    owner: 70,
    globals: 24,
    locals: 40,
    first_line: 68,
    bytecode: 192,
    argument_count: 52,
    stack_size: 64,
    yields: Yields::By([150, 243]),
    ascii_text: 40,
    compact_text: 56,
    has_tagged_integers: true,
    managed_dict: ManagedDict::TaggedPointer,
    shared_keys: 880,
    ..V11
};

const V13: Layout = Layout {
    minor: 13,
    thread_id: 152,
    current_frame: 72,
    chain: FrameChain::EntryFrames { record: None },
    trace_function: 88,
    is_tracing: 60,
    exception: PendingException::Object(112),
    bytecode: 200,
    // It has moved on to the RESUME by then.
    yields: Yields::By([149, 236]),
    dict_values: 8,
    managed_dict: ManagedDict::Inline,
    published: &[40, 64, 72, 184, 192, 232, 240, 248, 256, 264, 280, 288, 304, 312, 320, 344, 408, 560, 328, 336],
    ..V12
};

const V14: Layout = Layout {
    minor: 14,
    owner: 74,
    slots: 80,
    bytecode: 208,
    yields: Yields::By([120, 247]),
    tuple_items: 32,
    published: &[40, 64, 72, 208, 216, 256, 264, 272, 280, 288, 320, 328, 344, 352, 360, 384, 456, 640, 368, 376],
    ..V13
};

const V15: Layout = Layout {
    minor: 15,
    thread_id: 176,
    trace_function: 112,
    is_tracing: 64,
    exception: PendingException::Object(136),
    shared_keys: 888,
    yields: Yields::By([119, 246]),
    published: &[40, 64, 72, 208, 240, 320, 328, 336, 344, 352, 384, 392, 408, 416, 424, 448, 552, 736, 432, 440],
    ..V14
};

pub(super) const RELEASES: [Layout; 7] = [V9, V10, V11, V12, V13, V14, V15];

impl Layout {
    /// `word_at` reads `_PyRuntime`. `None` if a structure is not as it is in that release.
    pub(super) fn with_published(mut self, word_at: impl Fn(u64) -> Option<u64>) -> Option<Self> {
        for (index, (&position, field)) in self.published.iter().zip(PUBLISHED).enumerate() {
            let offset = word_at(position)?;
            (std::mem::replace(field(&mut self), offset) == offset || index < FREE_TO_MOVE).then_some(())?;
        }
        Some(self)
    }
}
