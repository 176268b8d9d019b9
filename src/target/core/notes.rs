//! The notes of a core file: threads, the fatal signal, auxv and the mapped files.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use object::read::elf::NoteIterator;
use object::{LittleEndian as LE, elf};

use crate::debuginfo::Processor;
use crate::target::arch::{ExtendedRegisters, FloatRegisters, Registers};
use crate::target::{Pid, SignalInfo, Tid};

/// Offsets in `elf_prstatus` and `elf_prpsinfo`.
pub(super) const STATUS_TID: usize = 32;
pub(super) const STATUS_REGISTERS: usize = 112;
pub(super) const INFO_PID: usize = 24;
/// The notes that a snapshot adds: what hpd knew of the process, and the ranges of memory that were not saved whole.
pub(super) const OWN_NAME: &[u8] = b"HPD";
pub(super) const OWN_NOTE: elf::NoteType = elf::NoteType(0x4850_4401);
pub(super) const LEFT_OUT: elf::NoteType = elf::NoteType(0x4850_4402);
/// A thread's whole vector registers. Under the kernel's name for that note, gdb would want the rest too.
pub(super) const VECTORS: elf::NoteType = elf::NoteType(0x4850_4403);

pub(super) struct Thread {
    pub tid: Tid,
    pub registers: Registers,
    pub float_registers: Option<FloatRegisters>,
    pub extended_registers: Option<ExtendedRegisters>,
}

pub(super) struct MappedFile {
    pub range: Range<u64>,
    pub is_first_page: bool,
    pub path: PathBuf,
}

#[derive(Default)]
pub(super) struct Notes {
    pub pid: Option<Pid>,
    pub threads: Vec<Thread>,
    pub signal: Option<SignalInfo>,
    pub files: Vec<MappedFile>,
    pub own: Option<Vec<u8>>,
    pub left_out: Vec<[u64; 2]>,
    auxv: Vec<u64>,
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> + '_ {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

fn id_at(bytes: &[u8], offset: usize) -> Option<i32> {
    Some(i32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

impl Notes {
    /// Takes what it can from one note segment, which may be cut short or damaged.
    pub fn read(&mut self, processor: Processor, segment: &[u8]) {
        let Ok(notes) = NoteIterator::<elf::FileHeader64<LE>>::new(LE, 4, segment) else { return };
        for note in notes
            .map_while(Result::ok)
            .filter(|note| [elf::ELF_NOTE_CORE, elf::ELF_NOTE_LINUX, OWN_NAME].contains(&note.name()))
        {
            let bytes = note.desc();
            match note.n_type(LE) {
                elf::NT_PRSTATUS => {
                    let registers =
                        bytes.get(STATUS_REGISTERS..).and_then(|bytes| Registers::from_bytes(processor, bytes));
                    self.threads.extend(id_at(bytes, STATUS_TID).zip(registers).map(|(tid, registers)| Thread {
                        tid: Tid(tid),
                        registers,
                        float_registers: None,
                        extended_registers: None,
                    }));
                }
                elf::NT_FPREGSET => {
                    if let Some(thread) = self.threads.last_mut() {
                        thread.float_registers = FloatRegisters::from_bytes(processor, bytes);
                    }
                }
                kind if kind == VECTORS || ExtendedRegisters::is_in_note(processor, kind) => {
                    if let Some(thread) = self.threads.last_mut() {
                        thread.extended_registers = Some(ExtendedRegisters::from_bytes(processor, bytes));
                    }
                }
                elf::NT_PRPSINFO => self.pid = id_at(bytes, INFO_PID).map(Pid),
                elf::NT_SIGINFO => self.signal = self.signal.or(SignalInfo::from_bytes(bytes)),
                OWN_NOTE => self.own = Some(bytes.to_vec()),
                LEFT_OUT => self.left_out = words(bytes).collect::<Vec<_>>().as_chunks().0.to_vec(),
                elf::NT_AUXV => self.auxv = words(bytes).collect(),
                elf::NT_FILE => self.files = mapped_files(bytes).unwrap_or_default(),
                kind => self.threads.last_mut().into_iter().for_each(|it| it.registers.read_note(kind, bytes)),
            }
        }
    }

    pub fn auxiliary(&self, key: u64) -> Option<u64> {
        self.auxv.as_chunks().0.iter().find_map(|&[found, value]| (found == key).then_some(value))
    }
}

/// A count and a page size, three words for each mapping, and then the names.
fn mapped_files(bytes: &[u8]) -> Option<Vec<MappedFile>> {
    let count = usize::try_from(words(bytes).next()?).ok()?;
    let (table, names) = bytes.get(16..)?.split_at_checked(count.checked_mul(24)?)?;
    let file = |(&[start, end, page], name): (&[u64; 3], &[u8])| {
        let path = OsStr::from_bytes(name.strip_suffix(b" (deleted)").unwrap_or(name)).into();
        MappedFile { range: start..end, is_first_page: page == 0, path }
    };
    Some(words(table).collect::<Vec<_>>().as_chunks().0.iter().zip(names.split(|&byte| byte == 0)).map(file).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn damaged_notes_give_no_more_than_they_hold(kind in prop::sample::select(vec![1u32, 2, 3, 6, 0x4649_4c45, 0x5349_4749]), body in prop::collection::vec(any::<u8>(), 0..600), processor in prop::sample::select(&Processor::ALL)) {
            let header = [5, body.len() as u32, kind].map(u32::to_le_bytes).concat();
            let mut notes = Notes::default();
            notes.read(processor, &[&header[..], b"CORE\0\0\0\0", &body, &[0; 3]].concat());
            let size = size_of_val(Registers::from_bytes(processor, &[0; 600]).unwrap().stored());
            prop_assert!(notes.files.len() * 24 <= body.len());
            prop_assert_eq!(notes.threads.len(), usize::from(kind == 1 && body.len() >= STATUS_REGISTERS + size));
        }
    }
}
