//! The ELF symbol table: all that a stripped library says about itself.

use std::sync::OnceLock;

use object::{Object, ObjectSymbol, SymbolKind};

use super::module::Elf;
use super::regions::{GNU_MARK, is_region_name};
use super::{FileAddress, Memo, static_text};

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub name: &'static str,
    pub address: FileAddress,
    pub size: u64,
    pub is_function: bool,
    /// The function at its address only chooses the real one, and returns the address of that.
    pub is_indirect: bool,
}

pub struct Symbols {
    all: Vec<Symbol>,
    by_address: OnceLock<Vec<Symbol>>,
    by_name: Memo<String, Option<Symbol>>,
}

impl Symbols {
    pub(super) fn read(full: &Elf, loaded: &Elf) -> Self {
        let usable = |symbol: &object::read::elf::ElfSymbol64<'static, '_, _>| {
            !symbol.is_undefined() && matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data)
        };
        let all = full.symbols().chain(loaded.dynamic_symbols()).filter(usable).filter_map(|symbol| {
            let name = static_text(symbol.name_bytes().ok()?).split('@').next()?;
            let is_function = symbol.kind() == SymbolKind::Text;
            let is_indirect = symbol.elf_symbol().st_type() == object::elf::STT_GNU_IFUNC;
            Some(Symbol { name, address: FileAddress(symbol.address()), size: symbol.size(), is_function, is_indirect })
        });
        Self { all: all.collect(), by_address: OnceLock::new(), by_name: Memo::default() }
    }

    pub fn functions(&self) -> impl Iterator<Item = &Symbol> {
        self.all.iter().filter(|symbol| symbol.is_function)
    }

    pub fn data(&self) -> impl Iterator<Item = &Symbol> {
        self.all.iter().filter(|symbol| !symbol.is_function)
    }

    pub fn named(&self, name: &str) -> Option<Symbol> {
        self.by_name.get_or(name.to_owned(), || self.all.iter().find(|symbol| symbol.name == name).copied())
    }

    /// The symbol whose extent holds `address`; never merely the nearest, which would name the wrong function.
    pub fn at(&self, address: FileAddress) -> Option<Symbol> {
        let sorted = self.by_address.get_or_init(|| {
            let mut sorted = self.all.clone();
            // Of several names for one address, keep the one users know: MPI_Recv before PMPI_Recv.
            let obscurity = |name: &str| (name.starts_with('_'), name.len());
            sorted
                .sort_unstable_by_key(|symbol| (symbol.address, symbol.size == 0, obscurity(symbol.name), symbol.name));
            sorted.dedup_by_key(|symbol| symbol.address);
            sorted
        });
        let symbol = *sorted.get(sorted.partition_point(|symbol| symbol.address <= address).checked_sub(1)?)?;
        (address.0 - symbol.address.0 < symbol.size.max(1)).then_some(symbol)
    }
}

impl Symbol {
    /// If this is a C++ virtual table: the name of its class.
    pub fn virtual_table_of(&self) -> Option<String> {
        let table =
            cpp_demangle::Symbol::new(self.name).ok().filter(|_| self.name.starts_with("_ZTV"))?.demangle().ok()?;
        // The demangler writes the template argument 3 as `(unsigned int)3`, and DWARF does not.
        let mut pieces = table.strip_prefix("vtable for ")?.split('(');
        let without_cast = |piece: &str| match piece.split_once(')') {
            Some((_, number)) if number.starts_with(|c: char| c.is_ascii_digit() || c == '-') => number.to_owned(),
            _ => format!("({piece}"),
        };
        Some(pieces.next()?.to_owned() + &pieces.map(without_cast).collect::<String>())
    }

    pub fn demangled(&self) -> String {
        demangled(self.name)
    }
}

/// A symbol's name as its language writes it, without parameters.
pub fn demangled(name: &str) -> String {
    if is_region_name(name) {
        let host = name.split_once(GNU_MARK).map(|(host, _)| demangled(host) + " ");
        return format!("{}(omp region)", host.unwrap_or_default());
    }
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        return format!("{rust:#}");
    }
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle_with_options(&options).ok()).unwrap_or_else(|| name.to_owned())
}
