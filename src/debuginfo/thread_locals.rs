//! Finds a thread-local variable by its symbol, where the compiler gives it no location.

use object::{Object, ObjectSymbol, SymbolKind};

use super::dwarf::Entry;
use super::functions::Variable;
use super::module::Module;
use super::outline::Role;
use super::symbols::demangled;
use super::{Language, static_text};

pub(super) struct ThreadLocalSymbol {
    name: &'static str,
    /// The name of its source file, unless it is global.
    file: Option<&'static str>,
    offset: u64,
    size: u64,
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Module {
    fn thread_local_symbols(&self) -> &[ThreadLocalSymbol] {
        self.thread_locals.get_or_init(|| {
            let (mut found, mut file) = (Vec::new(), "");
            for symbol in self.symbol_file().symbols().filter(|symbol| !symbol.is_undefined()) {
                let name = static_text(symbol.name_bytes().unwrap_or_default());
                match symbol.kind() {
                    SymbolKind::File => file = file_name(name),
                    // The linker puts those that it has made local after a file with no name.
                    SymbolKind::Tls if symbol.size() > 0 => {
                        let file = Some(file).filter(|file| symbol.is_local() && !file.is_empty());
                        found.push(ThreadLocalSymbol { name, file, offset: symbol.address(), size: symbol.size() });
                    }
                    _ => {}
                }
            }
            found
        })
    }
}

fn has_no_place(entry: &Entry) -> bool {
    let has = |name| entry.inherited(name, |_, _| Some(())).is_some();
    entry.tag() == gimli::DW_TAG_variable && !has(gimli::DW_AT_location) && !has(gimli::DW_AT_const_value)
}

fn common_block_of(member: &Entry) -> Option<Entry> {
    let scope = member.die().parent().filter(|_| member.unit.language() == Language::Fortran)?;
    let has_it = |block: &Entry| block.die().children().iter().any(|it| it.die().offset == member.die().offset);
    scope.children().into_iter().find(|it| it.tag() == gimli::DW_TAG_common_block && has_it(it))
}

impl Variable {
    /// Its offset in its module's thread-local block. `None` unless exactly one symbol can be its own.
    pub(super) fn thread_local_by_symbol(&self) -> Option<u64> {
        let info = self.die.unit.info;
        let symbols = (!info.module.processor.describes_thread_locals()).then(|| info.module.thread_local_symbols())?;
        let entry =
            self.die.load().filter(|entry| !symbols.is_empty() && !self.name.is_empty() && has_no_place(entry))?;
        if let Some(block) = common_block_of(&entry) {
            let symbol = symbols.iter().find(|it| Some(it.name) == block.text(gimli::DW_AT_linkage_name))?;
            return symbol.offset.checked_add(self.offset_in_common(&block, symbol.size)?);
        }
        let function = entry.surroundings().find(|scope| scope.tag() == gimli::DW_TAG_subprogram);
        let (linkage_name, file) = (entry.text(gimli::DW_AT_linkage_name), file_name(entry.unit.name()));
        let is_its = |symbol: &&ThreadLocalSymbol| match (&function, linkage_name) {
            _ if symbol.file.is_some_and(|own| own != file) || !symbol.name.contains(self.name) => false,
            (_, Some(name)) => symbol.name == name,
            (None, _) => {
                let is_visible = symbol.file.is_some() || entry.flag(gimli::DW_AT_external);
                is_visible && entry.qualified_name() == Some(demangled(symbol.name))
            }
            (Some(function), _) => self.is_static_of(function, symbol),
        };
        let mut matching = symbols.iter().filter(is_its);
        matching.next().filter(|_| matching.next().is_none()).map(|symbol| symbol.offset)
    }

    /// The members lie in order, each aligned. `None` unless that comes to the block's `size`, as after an `EQUIVALENCE`.
    fn offset_in_common(&self, block: &Entry, size: u64) -> Option<u64> {
        let (mut end, mut own) = (0u64, None);
        for member in block.die().children().iter().filter_map(Self::read) {
            let ty = member.ty().resolve().ok()?;
            let start = end.checked_next_multiple_of(ty.alignment())?;
            own = own.or((member.name == self.name).then_some(start));
            end = start.checked_add(ty.size?)?;
        }
        own.filter(|_| end == size)
    }

    /// C++ mangles the function into the name, clang's C puts it in front, and gcc's C and Fortran only add a number.
    fn is_static_of(&self, function: &Entry, symbol: &ThreadLocalSymbol) -> bool {
        let (name, of_function) = (self.name, function.name().unwrap_or_default());
        if symbol.name.starts_with("_ZZ") {
            let mangled = |name: &str| format!("{}{name}", name.len());
            return symbol.name.contains(&mangled(of_function)) && symbol.name.ends_with(&mangled(name));
        }
        let is_numbered = symbol
            .name
            .strip_prefix(name)
            .and_then(|it| it.strip_prefix('.'))
            .is_some_and(|it| it.parse::<u32>().is_ok());
        let is_only_one = || {
            let named = self.die.unit.info.lookup(name);
            let locals = named.iter().filter(|it| it.role == Role::Local && std::ptr::eq(it.unit(), self.die.unit));
            locals.filter_map(|it| it.die.load()).filter(has_no_place).count() == 1
        };
        symbol.file.is_some() && (symbol.name == format!("{of_function}.{name}") || is_numbered && is_only_one())
    }
}
