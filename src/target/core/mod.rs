//! An ELF core file, written by the kernel, by gdb or by `snapshot`. Memory is read on demand and never kept.

mod dump;
mod error;
mod libraries;
mod notes;
mod selection;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, ReadCache, elf};

use super::arch::{ExtendedRegisters, FloatRegisters, Flow, Instruction, Registers, SMALLEST_PAGE};
use super::{Address, ModuleMap, SignalInfo, Target, TargetError, Tid};
use crate::debuginfo::{Processor, open_regular};
use crate::target::Pid;
pub use dump::Dump;
use error::CoreError;
use notes::Notes;

/// The most notes, and the most arguments and environment, that are read from one core.
const MAX_NOTES: u64 = 256 << 20;
const MAX_ENVIRONMENT: u64 = 4 << 20;

struct Segment {
    start: u64,
    /// The bytes that were dumped, which can be fewer than were mapped.
    stored: u64,
    offset: u64,
}

pub struct Core {
    file: File,
    processor: Processor,
    /// Ascending.
    segments: Vec<Segment>,
    notes: Notes,
    modules: ModuleMap,
    pub warnings: Vec<String>,
}

impl Core {
    /// `executable` replaces the path that the core names. Errors and warnings follow the file's name.
    pub fn open(path: &Path, executable: Option<&Path>) -> Result<Self, CoreError> {
        let file = open_regular(path)?;
        let length = file.metadata().map_or(0, |about| about.len());
        let (mut segments, mut notes, mut is_truncated) = (Vec::new(), Notes::default(), false);
        let data = &ReadCache::new(&file);
        let header = elf::FileHeader64::<LE>::parse(data).ok().filter(|header| header.e_type(LE) == elf::ET_CORE);
        let header = header.ok_or(if length < 64 { CoreError::TooShort } else { CoreError::NotACore })?;
        let processor = Processor::of(header.e_machine(LE)).ok_or(CoreError::OtherProcessor)?;
        for segment in header.program_headers(LE, data).map_err(|_| CoreError::TruncatedHeaders)? {
            let (offset, stored) = segment.file_range(LE);
            let present = length.saturating_sub(offset).min(stored);
            is_truncated |= present < stored;
            if segment.p_type(LE) == elf::PT_LOAD {
                segments.push(Segment { start: segment.p_vaddr(LE), stored, offset });
            } else if segment.p_type(LE) == elf::PT_NOTE {
                let mut bytes = vec![0; present.min(MAX_NOTES) as usize];
                file.read_exact_at(&mut bytes, offset)?;
                notes.read(processor, &bytes);
            }
        }
        if notes.threads.is_empty() {
            return Err(if is_truncated { CoreError::TruncatedNotes } else { CoreError::NoThreads });
        }
        segments.sort_by_key(|segment| segment.start);
        let warnings = Vec::from_iter(
            is_truncated.then(|| "is truncated, so some memory is missing; check `ulimit -c` and the disk".to_owned()),
        );
        let mut core = Self { file, processor, segments, notes, modules: ModuleMap::default(), warnings };
        core.find_modules(executable, path)?;
        for index in 0..core.notes.threads.len() {
            let mut registers = core.notes.threads[index].registers;
            if Instruction::read(&core, registers.pc()).is_some_and(|it| it.flow() == Flow::SystemCall) {
                registers.note_rewound_call();
            }
            core.notes.threads[index].registers = registers;
        }
        Ok(core)
    }

    pub fn is_core_file(path: &Path) -> bool {
        let mut start = [0; 18];
        open_regular(path).is_ok_and(|file| file.read_exact_at(&mut start, 0).is_ok())
            && start.starts_with(&elf::ELFMAG)
            && start[16..] == [4, 0]
    }

    pub fn pid(&self) -> Pid {
        self.notes.pid.unwrap_or(self.notes.threads[0].tid.as_process())
    }

    /// The one that caused the dump comes first.
    pub fn tids(&self) -> impl Iterator<Item = Tid> + '_ {
        self.notes.threads.iter().map(|thread| thread.tid)
    }

    /// The signal that ended the process, if one did.
    pub fn signal(&self) -> Option<SignalInfo> {
        // A debugger's own stop is no cause of death.
        self.notes.signal.filter(|info| ![0, libc::SIGSTOP, libc::SIGTRAP].contains(&info.signal.0))
    }

    pub fn own_note(&self) -> Option<&[u8]> {
        self.notes.own.as_deref()
    }

    /// The arguments and environment, which lie on the first stack between two things that auxv points at.
    pub fn environment(&self) -> Vec<u8> {
        let (Some(start), Some(end)) = (self.notes.auxiliary(libc::AT_RANDOM), self.notes.auxiliary(libc::AT_EXECFN))
        else {
            return Vec::new();
        };
        let mut block = vec![0; end.saturating_sub(start).min(MAX_ENVIRONMENT) as usize];
        if self.read(Address(end - block.len() as u64), &mut block).is_ok() { block } else { Vec::new() }
    }

    /// Reads as much of `buffer` as one segment holds.
    fn read_dumped(&self, address: Address, buffer: &mut [u8]) -> Option<Result<usize, TargetError>> {
        let segment =
            self.segments.get(self.segments.partition_point(|segment| segment.start <= address.0).checked_sub(1)?)?;
        let inside = address.0 - segment.start;
        let count = segment.stored.checked_sub(inside).filter(|&left| left > 0)?.min(buffer.len() as u64) as usize;
        let read = self.file.read_exact_at(&mut buffer[..count], segment.offset.saturating_add(inside));
        Some(read.map(|()| count).map_err(|_| TargetError::Truncated(address)))
    }

    /// Code and constants are left out of a core, since their files have them.
    fn read_from_module(&self, address: Address, buffer: &mut [u8]) -> Option<usize> {
        let mapped = self.modules.at(address)?;
        let bytes = mapped.file.module()?.constant_bytes(mapped.to_file(address)).filter(|bytes| !bytes.is_empty())?;
        let count = bytes.len().min(buffer.len());
        buffer[..count].copy_from_slice(&bytes[..count]);
        Some(count)
    }

    fn thread(&self, tid: Tid) -> Result<&notes::Thread, TargetError> {
        self.notes.threads.iter().find(|thread| thread.tid == tid).ok_or(TargetError::NoRegisters)
    }
}

impl Target for Core {
    fn read(&self, address: Address, mut buffer: &mut [u8]) -> Result<(), TargetError> {
        let mut address = self.abi().untagged(address);
        while !buffer.is_empty() {
            let dumped = self.read_dumped(address, buffer).unwrap_or_else(|| {
                let was_mapped = self.notes.left_out.iter().any(|&[start, end]| (start..end).contains(&address.0));
                Err(if was_mapped { TargetError::LeftOut(address) } else { TargetError::Unreadable(address) })
            });
            let count = dumped.or_else(|error| self.read_from_module(address, buffer).ok_or(error))?;
            (address, buffer) = (address.plus(count as i64), &mut buffer[count..]);
        }
        Ok(())
    }

    fn registers(&self, tid: Tid) -> Result<Registers, TargetError> {
        Ok(self.thread(tid)?.registers)
    }

    fn float_registers(&self, tid: Tid) -> Result<FloatRegisters, TargetError> {
        self.thread(tid)?.float_registers.ok_or(TargetError::NoRegisters)
    }

    fn extended_registers(&self, tid: Tid) -> Option<ExtendedRegisters> {
        self.thread(tid).ok()?.extended_registers.clone()
    }

    fn processor(&self) -> Processor {
        self.processor
    }

    fn page_size(&self) -> u64 {
        let is_plausible = |size: &u64| size.is_power_of_two() && (SMALLEST_PAGE..1 << 20).contains(size);
        self.notes.auxiliary(libc::AT_PAGESZ).filter(is_plausible).unwrap_or(SMALLEST_PAGE)
    }

    fn threads(&self) -> Vec<Tid> {
        self.tids().collect()
    }

    fn modules(&self) -> &ModuleMap {
        &self.modules
    }
}
