//! The processors that hpd knows, and what their ABIs say of types, relocations and thread-local storage.

use std::fmt;

use object::elf;

/// A live process has hpd's own. A file or a core may have either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Processor {
    X86_64,
    Aarch64,
}

/// What the loader puts in a slot.
#[derive(Clone, Copy)]
pub enum Relocation {
    /// The address of a symbol.
    Import,
    /// A library's index in each thread's vector of blocks.
    TlsModule,
    /// A variable's distance from the thread pointer.
    TlsDistance,
    /// A function that finds a thread-local variable, and its argument.
    TlsDescriptor,
}

impl Processor {
    pub const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Aarch64 } else { Self::X86_64 };
    pub const ALL: [Self; 2] = [Self::X86_64, Self::Aarch64];

    pub fn of(machine: elf::Machine) -> Option<Self> {
        Self::ALL.into_iter().find(|processor| processor.machine() == machine)
    }

    pub fn machine(self) -> elf::Machine {
        match self {
            Self::X86_64 => elf::EM_X86_64,
            Self::Aarch64 => elf::EM_AARCH64,
        }
    }

    /// Where Debian's cross compilers keep the libraries for it.
    pub fn cross_libraries(self) -> &'static str {
        match self {
            Self::X86_64 => "/usr/x86_64-linux-gnu/lib",
            Self::Aarch64 => "/usr/aarch64-linux-gnu/lib",
        }
    }

    /// The DWARF number of the stack pointer.
    pub const fn sp(self) -> u16 {
        match self {
            Self::X86_64 => 7,
            Self::Aarch64 => 31,
        }
    }

    /// The DWARF number of the pc. The general registers are those below it.
    pub const fn pc(self) -> u16 {
        match self {
            Self::X86_64 => 16,
            Self::Aarch64 => 32,
        }
    }

    /// The column in which unwind tables have the caller's pc.
    pub const fn return_address(self) -> u16 {
        match self {
            Self::X86_64 => 16,
            Self::Aarch64 => 30,
        }
    }

    /// The DWARF numbers of the registers that a function gives back as it got them. Of a vector, only the low 8 bytes.
    pub const fn callee_saved(self) -> &'static [u16] {
        match self {
            Self::X86_64 => &[3, 6, 12, 13, 14, 15],
            Self::Aarch64 => &[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79],
        }
    }

    /// Whether `long double` has 80 bits, and not 128.
    pub fn has_extended_reals(self) -> bool {
        self == Self::X86_64
    }

    /// Whether its compilers give thread-local variables a location in the debug information.
    pub(in crate::debuginfo) fn describes_thread_locals(self) -> bool {
        self == Self::X86_64
    }

    /// If a C++ pointer to a method with these two words is to a virtual one: its slot in the table.
    pub fn virtual_slot(self, [pointer, adjustment]: [u64; 2]) -> Option<u64> {
        let marked = match self {
            Self::X86_64 => pointer,
            Self::Aarch64 => adjustment,
        };
        (marked % 2 == 1).then_some(pointer / 8)
    }

    pub fn has_signed_char(self) -> bool {
        self == Self::X86_64
    }

    pub(in crate::debuginfo) fn vendor(self) -> gimli::Vendor {
        match self {
            Self::X86_64 => gimli::Vendor::Default,
            Self::Aarch64 => gimli::Vendor::AArch64,
        }
    }

    pub(in crate::debuginfo) fn relocation(self, kind: elf::RelocationType) -> Option<Relocation> {
        Some(match (self, kind) {
            (Self::X86_64, elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT) => Relocation::Import,
            (Self::X86_64, elf::R_X86_64_DTPMOD64) => Relocation::TlsModule,
            (Self::X86_64, elf::R_X86_64_TPOFF64) => Relocation::TlsDistance,
            (Self::X86_64, elf::R_X86_64_TLSDESC) => Relocation::TlsDescriptor,
            (Self::Aarch64, elf::R_AARCH64_JUMP_SLOT | elf::R_AARCH64_GLOB_DAT) => Relocation::Import,
            (Self::Aarch64, elf::R_AARCH64_TLS_DTPMOD) => Relocation::TlsModule,
            (Self::Aarch64, elf::R_AARCH64_TLS_TPREL) => Relocation::TlsDistance,
            (Self::Aarch64, elf::R_AARCH64_TLSDESC) => Relocation::TlsDescriptor,
            _ => return None,
        })
    }

    /// How far from the thread pointer an executable's thread-local block starts, given its segment.
    pub(in crate::debuginfo) fn tls_block_offset(self, address: u64, size: u64, alignment: u64) -> Option<i64> {
        const CONTROL_BLOCK: u64 = 16;
        let misalignment = address % alignment;
        match self {
            Self::X86_64 => {
                let padded = size.checked_add(misalignment)?.checked_next_multiple_of(alignment)?;
                Some(misalignment.wrapping_sub(padded) as i64)
            }
            Self::Aarch64 => {
                let padded = CONTROL_BLOCK.saturating_sub(misalignment).checked_next_multiple_of(alignment)?;
                Some(padded.wrapping_add(misalignment) as i64)
            }
        }
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86_64 => "x86-64",
            Self::Aarch64 => "AArch64",
        })
    }
}
