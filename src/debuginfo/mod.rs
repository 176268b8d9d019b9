//! ELF files, DWARF, unwind tables and types, read lazily and shared by every process that maps them.
//!
//! A module is opened once and lives as long as hpd does, so everything here is `'static` and cheap
//! to copy. gimli's types do not leave this module.

mod arch;
mod call_sites;
mod debug_file;
mod debuginfod;
mod dwarf;
mod expression;
mod functions;
mod index;
#[path = "../../shim/library_names.rs"]
mod library_names;
mod lines;
mod linkage;
mod location;
mod location_terms;
mod module;
mod origin;
mod outline;
mod places;
mod program;
mod property;
pub mod python;
mod regions;
mod routines;
mod sources;
mod spelling;
mod std_string;
mod symbols;
mod templates;
mod term;
mod thread_locals;
mod type_names;
mod type_reader;
mod types;
mod unwind;

use serde::{Deserialize, Serialize};

pub use arch::{FrameRegisters, Processor};
pub use call_sites::Argument;
pub use debuginfod::take_download_failures;
pub use dwarf::{DebugInfo, Language};
pub use expression::{Machine, Unavailable};
pub use functions::{Function, Import, SourceFrame, Variable};
pub use index::Named;
pub use linkage::TlsSlot;
pub use location::{Piece, Source, Storage};
pub use location_terms::{Setting, Whereabouts};
pub use module::{Module, map, open_regular};
pub use origin::{
    BLOCK_SIZES_PREFIX, HEAP_CHECKER_PREFIX, MpiFlavour, Origin, RECORDER_PREFIX, is_maths_library, mpi_call_name,
    preloaded_name,
};
pub use places::{Location, Place, Spot};
pub use program::{HEAP_SANITIZERS, Program, ProgramError};
pub use property::Property;
pub use routines::{Parameter, Routine};
pub use sources::{SourceError, SourceFile, Sources};
pub use symbols::{Symbol, demangled};
pub use templates::{Template, without_default_arguments};
pub use term::{Conversion, Node, Operator, Term};
pub use types::{ArrayType, DamagedType, Encoding, Field, Kind, RealFormat, Type, TypeRef};
pub use unwind::UnwindRow;

/// An address as the ELF file states it, before the loader adds its bias.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileAddress(pub u64);

/// A line of a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceLine {
    /// As the compiler recorded it, joined to the compile directory.
    pub path: std::sync::Arc<str>,
    pub line: u32,
}

impl SourceLine {
    pub fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl std::fmt::Display for SourceLine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file_name(), self.line)
    }
}

type Reader = gimli::EndianSlice<'static, gimli::LittleEndian>;

fn reader(bytes: &'static [u8]) -> Reader {
    Reader::new(bytes, gimli::LittleEndian)
}

/// Text of a file that is mapped for good. Invalid UTF-8 is cut off where it starts.
fn static_text(bytes: &'static [u8]) -> &'static str {
    bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// A table of answers that are worked out once.
struct Memo<K, V>(std::sync::Mutex<std::collections::HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(std::sync::Mutex::default())
    }
}

impl<K: Eq + std::hash::Hash, V: Clone> Memo<K, V> {
    /// `work` runs unlocked, so it may use this table too.
    fn get_or(&self, key: K, work: impl FnOnce() -> V) -> V {
        let table = || self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(known) = table().get(&key) {
            return known.clone();
        }
        let answer = work();
        table().entry(key).or_insert(answer).clone()
    }
}
