//! The lines of Python that the preloaded libraries keep where they would have a return address.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use super::frames::PythonFrame;
use super::memory::Python;
use crate::debuginfo::python::FrameChain;
use crate::debuginfo::python::shared::{MAX_LINE, NAME_ALIGNMENT, Setup, Site};
use crate::target::{Mapped, Target};

const MAX_NAME: u64 = 4096;
const MAX_SHARED_NAMES: usize = 1 << 16;
const FILE_BITS: u64 = 0x7f_ffff << 40;

/// The files and functions that any rank of this node has made a portable site of, by their bits in it.
fn shared_names() -> MutexGuard<'static, HashMap<u64, Arc<str>>> {
    static NAMES: LazyLock<Mutex<HashMap<u64, Arc<str>>>> = LazyLock::new(Mutex::default);
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `library` has made the site. `None` if `word` is an address.
pub fn python_site(target: &dyn Target, library: &Mapped, word: u64) -> Option<PythonFrame> {
    let (site, python, names) = (Site::from_word(word)?, Python::of(target)?, library.symbol("hpd_python_names")?);
    let name = |number: u16| {
        let start = names.0 + u64::from(number) * NAME_ALIGNMENT as u64;
        let bytes = (0..MAX_NAME).map_while(|offset| python.byte(start, offset).ok().filter(|&byte| byte != 0));
        Some(Vec::from_iter(bytes))
            .filter(|bytes| !bytes.is_empty())
            .map(|bytes| String::from_utf8_lossy(&bytes).into())
    };
    Some(PythonFrame {
        file: name(site.file)?,
        function: name(site.function)?,
        line: site.line,
        ..PythonFrame::default()
    })
}

/// 63 bits that mean this line in every rank.
pub fn portable_python_site(frame: &PythonFrame) -> u64 {
    let file = u64::from(crc32fast::hash(frame.file.as_bytes())) << 40 & FILE_BITS;
    let function = file | u64::from(crc32fast::hash(frame.function.as_bytes()) as u16 | 1) << 24;
    let mut names = shared_names();
    if names.len() < MAX_SHARED_NAMES {
        names.extend([(file, frame.file.clone()), (function, frame.function.clone())]);
    }
    function | u64::from(frame.line.min(MAX_LINE))
}

impl PythonFrame {
    /// `None` if no rank of this node has called MPI from that file.
    pub fn at_portable_site(site: u64) -> Option<Self> {
        let (names, line) = (shared_names(), site as u32 & MAX_LINE);
        let function = names.get(&(site & (FILE_BITS | 0xffff << 24))).cloned().unwrap_or_else(|| "unknown".into());
        Some(Self { file: names.get(&(site & FILE_BITS))?.clone(), function, line, ..Self::default() })
    }
}

impl Python<'_> {
    /// What a preloaded library needs to find the line that a thread is at.
    pub fn setup(&self) -> Option<Setup> {
        let (layout, function) = (self.layout, |name| self.mapped.symbol(name).map(|address| address.0));
        let extent = |mapped: &Mapped| [mapped.start.0, mapped.end.0 - mapped.start.0];
        let (thread_activation, owner) = match layout.chain {
            FrameChain::RecordForEachEntry { record, .. } => (record, 0),
            FrameChain::EntryFrames { record } => (record.unwrap_or(0), layout.owner),
            FrameChain::Unmarked | FrameChain::RecordForEachFrame { .. } => (0, 0),
        };
        Some(Setup {
            mpi4py: self
                .target
                .modules()
                .0
                .iter()
                .find(|mapped| mapped.file.is_mpi4py())
                .map(extent)
                .unwrap_or_default(),
            interpreter: extent(&self.mapped),
            this_thread: function("PyGILState_GetThisThreadState")?,
            is_finalizing: function("Py_IsFinalizing").or_else(|| function("_Py_IsFinalizing"))?,
            line_at: function("PyCode_Addr2Line")?,
            thread_activation,
            current_frame: layout.current_frame,
            previous: layout.previous,
            code: layout.code,
            instruction: layout.instruction,
            instruction_unit: layout.instruction_unit.unwrap_or(0),
            bytecode: layout.bytecode,
            owner,
            file: layout.file,
            name: layout.name,
            line_table: layout.line_table,
            first_line: layout.first_line,
            ascii_text: layout.ascii_text,
            compact_text: layout.compact_text,
        })
    }
}
