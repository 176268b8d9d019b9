//! Writes a stopped process as an ELF core file, which gdb reads too.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use object::{LittleEndian as LE, U16, U32, U64, bytes_of, elf};

use super::notes::{INFO_PID, LEFT_OUT, OWN_NAME, OWN_NOTE, STATUS_REGISTERS, STATUS_TID, VECTORS};
use super::selection::{Piece, select};
use crate::debuginfo::Processor;
use crate::os::page_size;
use crate::target::{Address, Pid, SignalInfo, Target, TargetError, Tid, procfs};

const CHUNK: u64 = 1 << 20;
/// The sizes of what follows the registers in `elf_prstatus`, of `elf_prpsinfo` and of `siginfo_t`.
const STATUS_END: usize = 8;
const INFO_SIZE: usize = 136;
const SIGNAL_SIZE: usize = 128;

pub struct Dump<'a> {
    pub target: &'a dyn Target,
    pub pid: Pid,
    /// The one that a debugger should show comes first.
    pub tids: Vec<Tid>,
    pub signal: Option<SignalInfo>,
    /// What `Core::own_note` gives back.
    pub note: Vec<u8>,
    /// Memory to save besides stacks and globals.
    pub extra: Vec<Range<u64>>,
    /// All memory, not only stacks and globals.
    pub is_full: bool,
}

struct Stored {
    range: Range<u64>,
    protection: i32,
    offset: u64,
}

/// Zeros, with each of `fields` at its offset.
fn structure(size: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fields.iter().for_each(|&(offset, field)| bytes[offset..offset + field.len()].copy_from_slice(field));
    bytes
}

fn words(words: impl IntoIterator<Item = u64>) -> Vec<u8> {
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}

fn push_note(notes: &mut Vec<u8>, name: &[u8], kind: elf::NoteType, body: &[u8]) {
    notes.extend([name.len() as u32 + 1, body.len() as u32, kind.0].map(u32::to_le_bytes).as_flattened());
    for part in [&[name, &[0]].concat(), body] {
        notes.extend(part);
        notes.resize(notes.len().next_multiple_of(4), 0);
    }
}

fn program_header(kind: elf::ProgramType, stored: &Stored) -> elf::ProgramHeader64<LE> {
    let flags = [(libc::PROT_READ, elf::PF_R), (libc::PROT_WRITE, elf::PF_W), (libc::PROT_EXEC, elf::PF_X)];
    let flags = flags.iter().filter(|flag| stored.protection & flag.0 != 0).map(|flag| flag.1.0).sum();
    let (size, is_load) = (stored.range.end - stored.range.start, kind == elf::PT_LOAD);
    elf::ProgramHeader64 {
        p_type: U32::new(LE, kind),
        p_flags: U32::new(LE, elf::ProgramFlags(flags)),
        p_offset: U64::new(LE, stored.offset),
        p_vaddr: U64::new(LE, stored.range.start),
        p_paddr: U64::new(LE, 0),
        p_filesz: U64::new(LE, size),
        p_memsz: U64::new(LE, if is_load { size } else { 0 }),
        p_align: U64::new(LE, if is_load { page_size() } else { 4 }),
    }
}

impl Dump<'_> {
    /// Memory comes first in the file, since only reading it shows which pages can be read.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
        let mappings = procfs::detailed_mappings(self.tids.first().copied().unwrap_or(self.pid.main_thread()));
        let (pieces, left_out) = select(self.target, self.pid, &self.tids, &mappings, &self.extra, self.is_full);
        let (mut stored, mut end) = (Vec::new(), page_size());
        let touched = pieces.iter().filter(|piece| !piece.is_untouched);
        self.target.expect_to_read(touched.map(|piece| piece.range.end - piece.range.start).sum());
        for piece in pieces {
            self.copy(&piece, &file, &mut stored, &mut end)?;
        }
        let notes = self.notes(&mappings, &left_out)?;
        let note_header =
            program_header(elf::PT_NOTE, &Stored { range: 0..notes.len() as u64, protection: 0, offset: end });
        let headers: Vec<_> =
            [note_header].into_iter().chain(stored.iter().map(|it| program_header(elf::PT_LOAD, it))).collect();
        let count = u16::try_from(headers.len()).ok().filter(|&count| count < u16::MAX);
        let count = count.ok_or_else(|| io::Error::other("the process has too many mappings"))?;
        let table = (end + notes.len() as u64).next_multiple_of(8);
        file.write_all_at(&notes, end)?;
        file.write_all_at(object::bytes_of_slice(&headers), table)?;
        file.write_all_at(bytes_of(&file_header(table, count)), 0)?;
        file.sync_all()
    }

    /// Zeros become holes in the file, and pages that cannot be read are left out.
    fn copy(&self, piece: &Piece, file: &File, stored: &mut Vec<Stored>, end: &mut u64) -> io::Result<()> {
        let (mut address, mut buffer) = (piece.range.start, Vec::new());
        while address < piece.range.end {
            let left = piece.range.end - address;
            let size = if piece.is_untouched { Some(left) } else { self.read_some(address, left, &mut buffer)? };
            let Some(size) = size else {
                address += page_size();
                continue;
            };
            if buffer.iter().fold(0, |all, byte| all | byte) != 0 {
                file.write_all_at(&buffer, *end)?;
            }
            match stored.last_mut().filter(|last| (last.range.end, last.protection) == (address, piece.protection)) {
                Some(last) => last.range.end += size,
                None => {
                    stored.push(Stored { range: address..address + size, protection: piece.protection, offset: *end })
                }
            }
            (address, *end) = (address + size, *end + size);
        }
        Ok(())
    }

    /// Reads a chunk, or else one page. Returns its size, or `None` if that page cannot be read.
    fn read_some(&self, address: u64, left: u64, buffer: &mut Vec<u8>) -> io::Result<Option<u64>> {
        for size in [left.min(CHUNK), page_size()] {
            buffer.resize(size as usize, 0);
            match self.target.read(Address(address), buffer) {
                Ok(()) => return Ok(Some(size)),
                Err(error @ TargetError::Cancelled) => return Err(io::Error::other(error)),
                Err(_) => {}
            }
        }
        Ok(None)
    }

    fn notes(&self, mappings: &[procfs::Mapping], left_out: &[Range<u64>]) -> io::Result<Vec<u8>> {
        let (mut notes, any_tid) = (Vec::new(), self.tids.first().copied().unwrap_or(self.pid.main_thread()));
        let mut push = |kind, body: &[u8]| {
            let name = match kind {
                VECTORS => OWN_NAME,
                elf::NT_PRSTATUS
                | elf::NT_FPREGSET
                | elf::NT_PRPSINFO
                | elf::NT_AUXV
                | elf::NT_SIGINFO
                | elf::NT_FILE => elf::ELF_NOTE_CORE,
                _ => elf::ELF_NOTE_LINUX,
            };
            push_note(&mut notes, name, kind, body)
        };
        let text = |name: &str, most: usize| {
            let bytes = std::fs::read(format!("/proc/{any_tid}/{name}")).unwrap_or_default();
            let text: Vec<u8> = bytes.iter().take(most).map(|&byte| if byte == 0 { b' ' } else { byte }).collect();
            text.trim_ascii_end().to_vec()
        };
        let info = [(INFO_PID, &self.pid.0.to_le_bytes()[..]), (40, &text("comm", 15)), (56, &text("cmdline", 79))];
        push(elf::NT_PRPSINFO, &structure(INFO_SIZE, &info));
        let signal = self.signal.map_or(0, |info| info.signal.0).to_le_bytes();
        for (index, &tid) in self.tids.iter().enumerate() {
            let general = self.target.registers(tid).map_err(io::Error::other)?;
            let registers = words(general.stored().iter().copied());
            let status = [
                (0, &signal[..]),
                (12, &signal[..2]),
                (STATUS_TID, &tid.0.to_le_bytes()),
                (STATUS_REGISTERS, &registers),
            ];
            push(elf::NT_PRSTATUS, &structure(STATUS_REGISTERS + registers.len() + STATUS_END, &status));
            push(elf::NT_FPREGSET, self.target.float_registers(tid).map_err(io::Error::other)?.stored());
            general.notes().iter().for_each(|(kind, body)| push(*kind, body));
            if let Some(registers) = self.target.extended_registers(tid) {
                push(VECTORS, registers.only_vectors().stored());
            }
            if let Some(info) = self.signal.filter(|_| index == 0) {
                let fields = [(0, &signal[..]), (8, &info.code.to_le_bytes()), (16, &words(info.address))];
                push(elf::NT_SIGINFO, &structure(SIGNAL_SIZE, &fields));
            }
        }
        push(elf::NT_AUXV, &std::fs::read(format!("/proc/{any_tid}/auxv"))?);
        let files = || mappings.iter().filter(|mapping| mapping.path.is_absolute());
        let table = files().flat_map(|file| [file.range.start, file.range.end, file.offset / page_size()]);
        let names = files().flat_map(|file| file.path.as_os_str().as_bytes().iter().copied().chain([0]));
        let table = words([files().count() as u64, page_size()].into_iter().chain(table));
        push(elf::NT_FILE, &table.into_iter().chain(names).collect::<Vec<_>>());
        push_note(&mut notes, OWN_NAME, LEFT_OUT, &words(left_out.iter().flat_map(|range| [range.start, range.end])));
        push_note(&mut notes, OWN_NAME, OWN_NOTE, &self.note);
        Ok(notes)
    }
}

fn file_header(table: u64, count: u16) -> elf::FileHeader64<LE> {
    elf::FileHeader64 {
        e_ident: elf::Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            padding: [0; 7],
        },
        e_type: U16::new(LE, elf::ET_CORE),
        e_machine: U16::new(LE, Processor::HOST.machine()),
        e_version: U32::new(LE, 1),
        e_entry: U64::new(LE, 0),
        e_phoff: U64::new(LE, table),
        e_shoff: U64::new(LE, 0),
        e_flags: Default::default(),
        e_ehsize: U16::new(LE, size_of::<elf::FileHeader64<LE>>() as u16),
        e_phentsize: U16::new(LE, size_of::<elf::ProgramHeader64<LE>>() as u16),
        e_phnum: U16::new(LE, count),
        e_shentsize: U16::new(LE, 0),
        e_shnum: U16::new(LE, 0),
        e_shstrndx: Default::default(),
    }
}
