//! Explains what a thread is about to do to a buffer that the library owns.

use std::ops::Range;

use super::buffer_variables::name_of_address;
use super::finding::{FindingKind, Found, Severity};
use super::heap_faults::library_call;
use super::strict_layout::{HERE, WatchedBuffer};
use super::strict_records::StrictRecords;
use crate::debuginfo::Origin;
use crate::inspect::{SiteStack, ThreadView};
use crate::target::arch::{Flow, Instruction, MemoryAccess, Registers, accesses_until_call};
use crate::target::{Address, Target};

/// A wider load may be a vector, of which only a part is used.
const WIDEST_SCALAR: u64 = 8;
const FRAMES_OF_LIBRARY: usize = 8;
/// Those in registers, since the words on the stack may as well be the caller's own variables.
const ARGUMENTS_LOOKED_AT: usize = 6;

/// How the names of output functions start that use much stack, and reach no data but through their own arguments.
#[rustfmt::skip]
const PRINTERS: &[&str] = &[
    "printf", "fprintf", "sprintf", "snprintf", "puts", "fputs", "putchar", "fflush", "__printf_chk", "__fprintf_chk",
    "_gfortran_st_write", "_gfortran_transfer_integer", "_gfortran_transfer_real", "_gfortran_transfer_character",
    "_ZNSolsE", "_ZStlsISt11char_traitsIcEE",
];

/// Whether the instruction calls a function that prints, with no argument that `is_watched`.
pub fn prints_other_data(
    target: &dyn Target,
    instruction: &Instruction,
    registers: &Registers,
    is_watched: impl Fn(u64) -> bool,
) -> bool {
    let is_printer = |name: &str| PRINTERS.iter().any(|start| name.starts_with(start));
    matches!(instruction.flow(), Flow::Call(_) | Flow::IndirectCall)
        && instruction.import(target).is_some_and(is_printer)
        && !(0..ARGUMENTS_LOOKED_AT).map(|index| registers.argument(index)).any(is_watched)
}

/// The imported function that the thread goes straight on to call, if it touches no bytes that `are_watched` till then.
pub fn next_call_without_touch(
    target: &dyn Target,
    registers: Registers,
    are_watched: impl Fn(&MemoryAccess) -> bool,
) -> Option<&'static str> {
    let (call, accesses) = accesses_until_call(registers, target)?;
    Instruction::read(target, call)?.import(target).filter(|_| !accesses.iter().any(are_watched))
}

pub enum BufferTouch {
    /// It `is_certain` unless the bytes may be lanes of a vector that are thrown away.
    Accessed { bytes: Range<Address>, is_write: bool, is_certain: bool },
    /// It leaves the function that holds the buffer.
    Returned,
}

/// Those of an instruction's accesses that the program means, each with whether it means every byte.
///
/// String functions read whole vectors beyond their strings, so of a library's wide loads only those of a copy count.
pub fn significant_accesses(
    thread: &ThreadView<'_>,
    instruction: &Instruction,
    all: &[MemoryAccess],
) -> Vec<(MemoryAccess, bool)> {
    let stack = SiteStack(thread.frames().take(FRAMES_OF_LIBRARY).collect());
    let is_users = stack.0.first().and_then(|top| top.mapped).is_some_and(|it| it.file.origin == Origin::User);
    let is_copying =
        || library_call(thread, &stack).is_some_and(|call| call.contains("memcpy") || call.contains("memmove"));
    let repeated =
        thread.target.registers(thread.tid).ok().and_then(|registers| instruction.repeated_bytes(&*registers));
    let significant = |access: &MemoryAccess| match access.size {
        0 => Some((MemoryAccess { size: repeated?, ..*access }, true)),
        size if access.is_write || size <= WIDEST_SCALAR && is_users => Some((*access, true)),
        _ if is_users => Some((*access, false)),
        _ if is_copying() => Some((*access, true)),
        size => (size <= WIDEST_SCALAR).then_some((*access, false)),
    };
    all.iter().filter_map(significant).collect()
}

impl BufferTouch {
    /// `None` for a read of a buffer that the library only reads. `start` is that of the stretch that was touched.
    pub fn finding(&self, records: &StrictRecords<'_>, buffer: &WatchedBuffer, start: Address) -> Option<Found> {
        let (thread, is_filled) = (&records.thread, buffer.is_written != 0);
        if matches!(self, Self::Accessed { is_write: false, .. }) && !is_filled {
            return None;
        }
        let (stack, call) = (records.stack_at(HERE), records.text(buffer.call));
        let state = format!("while {call} is still {} it", if is_filled { "filling" } else { "sending" });
        let whole = || name_of_address(thread, start, start, true).unwrap_or_else(|| "a buffer".to_owned());
        let message = match (self, library_call(thread, &stack)) {
            (Self::Returned, _) => {
                format!("left the function that holds {} {state}; keep it until that is complete", whole())
            }
            (_, Some(name)) if name == "free" || name.starts_with("operator delete") => {
                format!("freed {} {state}; keep it until that is complete", whole())
            }
            (Self::Accessed { bytes, is_write, .. }, within) => {
                let name = name_of_address(thread, bytes.start, start, false);
                let name = name.unwrap_or_else(|| format!("byte {} of a buffer", bytes.start.0 - start.0));
                let (verb, within) = (
                    if *is_write { "wrote" } else { "read" },
                    within.map(|it| format!(" in {it}")).unwrap_or_default(),
                );
                format!("{verb} {name}{within} {state}")
            }
        };
        let mut found = Found::new(FindingKind::BufferRace, message, &stack)
            .relate(&records.text(buffer.start), &records.stack_at(buffer.site));
        found.finding.call = Some(call);
        if let Self::Accessed { bytes, is_certain, .. } = self {
            found.finding.bytes = Some(bytes.end.0 - bytes.start.0);
            found.finding.severity = if *is_certain { Severity::Error } else { Severity::Warning };
        }
        Some(found.explain_temporary(&stack))
    }
}
