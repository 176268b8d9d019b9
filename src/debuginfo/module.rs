//! One ELF executable or shared library.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSection, elf};

use super::arch::Processor;
use super::dwarf::DebugInfo;
use super::linkage::Linkage;
use super::symbols::Symbols;
use super::thread_locals::ThreadLocalSymbol;
use super::unwind::UnwindTables;
use super::{FileAddress, debug_file};

pub(super) type Elf = ElfFile64<'static, LE>;

/// Deflate cannot do better than about 1,030 to 1, so a header that claims more is damaged.
const MAX_COMPRESSION_RATIO: u64 = 1100;

pub struct Module {
    path: PathBuf,
    pub(super) elf: Elf,
    pub processor: Processor,
    debug_file: OnceLock<Option<(PathBuf, Elf)>>,
    symbols: OnceLock<Symbols>,
    debug: OnceLock<Option<&'static DebugInfo>>,
    pub(super) unwind: OnceLock<UnwindTables>,
    pub(super) linkage: OnceLock<Linkage>,
    pub(super) thread_locals: OnceLock<Vec<ThreadLocalSymbol>>,
}

impl Module {
    /// Reads the file at `source`, which the process knows as `path`.
    pub fn open(source: &Path, path: &Path) -> io::Result<&'static Self> {
        Self::from_image(path, map_file(source)?)
    }

    pub fn from_image(path: &Path, image: &'static [u8]) -> io::Result<&'static Self> {
        tracing::debug!(?path, bytes = image.len(), "opened a module");
        let elf = Elf::parse(image).map_err(io::Error::other)?;
        let processor = Processor::of(elf.elf_header().e_machine(LE));
        Ok(Box::leak(Box::new(Self {
            path: path.to_owned(),
            processor: processor.ok_or_else(|| io::Error::other("it is for a processor that hpd does not know"))?,
            elf,
            debug_file: OnceLock::new(),
            symbols: OnceLock::new(),
            debug: OnceLock::new(),
            unwind: OnceLock::new(),
            linkage: OnceLock::new(),
            thread_locals: OnceLock::new(),
        })))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn entry(&self) -> FileAddress {
        FileAddress(self.elf.entry())
    }

    pub fn build_id(&self) -> Option<&'static [u8]> {
        self.elf.build_id().ok().flatten()
    }

    /// The address of the first mapped page.
    pub fn link_base(&self) -> FileAddress {
        FileAddress(self.segments(elf::PT_LOAD).next().map_or(0, |segment| segment.p_vaddr(LE) & !0xfff))
    }

    /// How much address space the module takes, from `link_base`.
    pub fn span(&self) -> u64 {
        let ends = self.segments(elf::PT_LOAD).map(|segment| segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE)));
        ends.max().unwrap_or(0).saturating_sub(self.link_base().0)
    }

    /// The file's contents from `address` to the end of its segment, if the program cannot write them.
    pub fn constant_bytes(&self, address: FileAddress) -> Option<&'static [u8]> {
        self.segment_at(address).filter(|segment| segment.p_flags(LE).0 & elf::PF_W.0 == 0)?;
        self.initial_bytes(address)
    }

    /// The same, as they are before the program has changed any.
    pub(super) fn initial_bytes(&self, address: FileAddress) -> Option<&'static [u8]> {
        let segment = self.segment_at(address)?;
        segment.data(LE, self.elf.data()).ok()?.get((address.0 - segment.p_vaddr(LE)) as usize..)
    }

    /// The first executable segment and its address.
    pub fn code(&self) -> Option<(FileAddress, &'static [u8])> {
        let segment = self.segments(elf::PT_LOAD).find(|segment| segment.p_flags(LE).0 & elf::PF_X.0 != 0)?;
        Some((FileAddress(segment.p_vaddr(LE)), segment.data(LE, self.elf.data()).ok()?))
    }

    pub fn is_code(&self, address: FileAddress) -> bool {
        // The linker points the debug information of discarded functions at the ELF header.
        address != self.link_base()
            && self.segment_at(address).is_some_and(|segment| segment.p_flags(LE).0 & elf::PF_X.0 != 0)
    }

    pub fn symbols(&self) -> &Symbols {
        self.symbols.get_or_init(|| Symbols::read(self.symbol_file(), &self.elf))
    }

    /// The separate debug file if that has been found already, or else this one.
    pub(super) fn symbol_file(&self) -> &Elf {
        self.debug_file.get().and_then(Option::as_ref).map_or(&self.elf, |(_, elf)| elf)
    }

    /// The DWARF in this file, or in a separate one that its build id or debug link names.
    pub fn debug(&'static self) -> Option<&'static DebugInfo> {
        *self.debug.get_or_init(|| {
            if has_dwarf(&self.elf) {
                return DebugInfo::read(self, &self.elf, &self.path);
            }
            let (path, elf) = self.debug_file.get_or_init(|| debug_file::find(&self.elf, &self.path)).as_ref()?;
            tracing::debug!(module = ?self.path, ?path, "found a separate debug file");
            DebugInfo::read(self, elf, path)
        })
    }

    /// Whether it has debug information of its own, and a source file that this names is on this machine.
    pub fn has_sources(&'static self) -> bool {
        let debug = has_dwarf(&self.elf).then(|| self.debug()).flatten();
        debug.is_some_and(DebugInfo::has_source_of_a_unit)
    }

    pub(super) fn segments(&self, kind: elf::ProgramType) -> impl Iterator<Item = &'static elf::ProgramHeader64<LE>> {
        self.elf.elf_program_headers().iter().filter(move |segment| segment.p_type(LE) == kind)
    }

    fn segment_at(&self, address: FileAddress) -> Option<&'static elf::ProgramHeader64<LE>> {
        self.segments(elf::PT_LOAD).find(|segment| address.0.wrapping_sub(segment.p_vaddr(LE)) < segment.p_memsz(LE))
    }
}

pub(super) fn has_dwarf(elf: &Elf) -> bool {
    elf.section_by_name(".debug_info").is_some_and(|section| section.file_range().is_some_and(|(_, size)| size > 0))
}

/// A section's contents, decompressed; empty if it is missing or damaged.
pub(super) fn section_bytes(elf: &Elf, name: &str) -> &'static [u8] {
    let stored = elf.section_by_name(name).and_then(|section| section.compressed_data().ok());
    let plausible =
        stored.filter(|stored| stored.uncompressed_size / MAX_COMPRESSION_RATIO <= stored.data.len() as u64);
    match plausible.map(|stored| stored.decompress()) {
        Some(Ok(Cow::Borrowed(bytes))) => bytes,
        Some(Ok(Cow::Owned(bytes))) => bytes.leak(),
        _ => &[],
    }
}

/// Opens a regular file. A pipe or a device named by a core or by DWARF must not block us.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    if file.metadata().is_ok_and(|about| about.is_file()) {
        Ok(file)
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

pub fn map(file: &File) -> io::Result<memmap2::Mmap> {
    // SAFETY: the mapping is only read. Linkers replace a file and leave the old contents alone, and the
    // kernel refuses writes to a running executable.
    unsafe { memmap2::Mmap::map(file) }
}

pub(super) fn map_file(path: &Path) -> io::Result<&'static [u8]> {
    Ok(Box::leak(Box::new(map(&open_regular(path)?)?)))
}
