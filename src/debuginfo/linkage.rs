//! What the dynamic linker fills in: the slots behind PLT stubs, and where thread-local storage lies.

use std::collections::HashMap;

use object::read::elf::ProgramHeader;
use object::{LittleEndian as LE, Object, ObjectSymbol, ObjectSymbolTable, RelocationFlags, RelocationTarget, elf};

use super::arch::Relocation;
use super::module::Module;
use super::{FileAddress, static_text};

/// A word in a library's GOT that leads to its thread-local block.
#[derive(Clone, Copy, Debug)]
pub enum TlsSlot {
    /// Holds the library's index in each thread's vector of blocks.
    ModuleId(FileAddress),
    /// Holds the distance from the thread pointer to the variable at this offset in the block.
    Distance(FileAddress, u64),
    /// Starts a TLS descriptor for the variable at this offset in the block.
    Descriptor(FileAddress, u64),
}

#[derive(Default)]
pub(super) struct Linkage {
    imports: HashMap<u64, &'static str>,
    tls: Option<TlsSlot>,
}

impl Module {
    /// The name of the symbol whose address the loader puts in `slot`.
    pub fn import_at(&self, slot: FileAddress) -> Option<&'static str> {
        self.linkage().imports.get(&slot.0).copied()
    }

    /// The slots of the imports whose names start so.
    pub fn import_slots(&self, prefix: &str) -> impl Iterator<Item = (FileAddress, &'static str)> {
        let named = self.linkage().imports.iter().filter(move |(_, name)| name.starts_with(prefix));
        named.map(|(&slot, &name)| (FileAddress(slot), name))
    }

    pub fn imports(&self, symbol: &str) -> bool {
        self.linkage().imports.values().any(|&name| name == symbol)
    }

    pub fn tls_size(&self) -> Option<u64> {
        Some(self.segments(elf::PT_TLS).next()?.p_memsz(LE))
    }

    pub fn tls_slot(&self) -> Option<TlsSlot> {
        self.linkage().tls
    }

    /// A variable's offset in the thread-local block. With split DWARF, gcc states its address in the file instead.
    pub fn tls_offset(&self, stated: u64) -> Option<u64> {
        let segment = self.segments(elf::PT_TLS).next()?;
        [stated, stated.wrapping_sub(segment.p_vaddr(LE))].into_iter().find(|&offset| offset < segment.p_memsz(LE))
    }

    /// How far from the thread pointer an executable's thread-local block starts.
    pub fn tls_block_offset(&self) -> Option<i64> {
        let segment = self.segments(elf::PT_TLS).next()?;
        self.processor.tls_block_offset(segment.p_vaddr(LE), segment.p_memsz(LE), segment.p_align(LE).max(1))
    }

    fn linkage(&self) -> &Linkage {
        self.linkage.get_or_init(|| {
            let (mut linkage, table) = (Linkage::default(), self.elf.dynamic_symbol_table());
            for (slot, relocation) in self.elf.dynamic_relocations().into_iter().flatten() {
                let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
                let symbol = match (relocation.target(), &table) {
                    (RelocationTarget::Symbol(index), Some(table)) => table.symbol_by_index(index).ok(),
                    _ => None,
                };
                let is_own = symbol.is_none_or(|symbol| !symbol.is_undefined());
                let offset = symbol.map_or(0, |symbol| symbol.address()).wrapping_add_signed(relocation.addend());
                match self.processor.relocation(r_type) {
                    Some(Relocation::Import) => {
                        linkage
                            .imports
                            .extend(symbol.and_then(|symbol| Some((slot, static_text(symbol.name_bytes().ok()?)))));
                    }
                    Some(Relocation::TlsModule) if is_own => {
                        linkage.tls.get_or_insert(TlsSlot::ModuleId(FileAddress(slot)));
                    }
                    Some(Relocation::TlsDescriptor) if is_own => {
                        linkage.tls.get_or_insert(TlsSlot::Descriptor(FileAddress(slot), offset));
                    }
                    Some(Relocation::TlsDistance) if is_own => {
                        linkage.tls = Some(TlsSlot::Distance(FileAddress(slot), offset));
                    }
                    _ => {}
                }
            }
            linkage
        })
    }
}
