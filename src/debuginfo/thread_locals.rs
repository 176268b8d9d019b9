//! Finds a thread-local variable by its symbol, where the compiler gives it no location.

use object::{Object, ObjectSymbol, SymbolKind};

use super::dwarf::Entry;
use super::functions::Variable;
use super::module::Module;
use super::outline::Role;
use super::static_text;
use super::symbols::demangled;

pub(super) struct ThreadLocalSymbol {
    name: &'static str,
    /// The name of its source file, unless it is global.
    file: Option<&'static str>,
    offset: u64,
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
                        found.push(ThreadLocalSymbol { name, file, offset: symbol.address() });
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

impl Variable {
    /// Its offset in its module's thread-local block. `None` unless exactly one symbol can be its own.
    pub(super) fn thread_local_by_symbol(&self) -> Option<u64> {
        let info = self.die.unit.info;
        let symbols = (!info.module.processor.describes_thread_locals()).then(|| info.module.thread_local_symbols())?;
        let entry =
            self.die.load().filter(|entry| !symbols.is_empty() && !self.name.is_empty() && has_no_place(entry))?;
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
