//! Finds functions, variables, types and constants by name.
//!
//! One pass over a unit makes its outline. A look-up by address needs one outline; the first look-up
//! by name makes them all, on every core.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use gimli::{AttributeValue, UnitOffset};

use super::dwarf::{DebugInfo, Die, Entry, Language, MAX_REFERENCE_DEPTH, Unit};
use super::functions::Variable;
use super::types::TypeRef;
use crate::parallel;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// The code of a function, inlined or not.
    Code,
    /// A variable or constant outside any function.
    Global,
    Local,
    Type,
    /// A Fortran module.
    Module,
}

struct Name {
    key: u32,
    role: Role,
    offset: u32,
}

/// A namespace, type, module or function that has entries inside it.
struct Container {
    offsets: Range<u32>,
    parent: Option<u32>,
    is_function: bool,
}

#[derive(Default)]
pub(super) struct Outline {
    /// Ordered by key.
    names: Vec<Name>,
    /// Ordered by offset.
    containers: Vec<Container>,
    /// The code of each function that is not inlined, ordered by address.
    code: Vec<(Range<u64>, u32)>,
}

/// Something that has a name, found in the index.
#[derive(Clone)]
pub struct Named {
    pub(super) die: Die,
    pub(super) role: Role,
    /// With the namespaces, classes or module around it: `mesh::Cell`.
    pub qualified: Arc<str>,
    pub name: &'static str,
}

impl Named {
    pub fn unit(&self) -> &'static Unit {
        self.die.unit
    }

    pub fn as_global(&self) -> Option<Variable> {
        Variable::read(&self.die.load().filter(|_| self.role == Role::Global)?)
    }

    pub fn as_local(&self) -> Option<Variable> {
        Variable::read(&self.die.load().filter(|_| self.role == Role::Local)?)
    }

    pub fn as_type(&self) -> Option<TypeRef> {
        (self.role == Role::Type).then(|| TypeRef::of(Some(self.die)))
    }

    /// The function that this is, or that an inlined copy of it or a local lies in.
    pub fn function(&self) -> Option<&'static super::Function> {
        let is_function = |die: &Die| die.load().is_some_and(|entry| entry.tag() == gimli::DW_TAG_subprogram);
        std::iter::successors(Some(self.die), |die| die.parent()).find(is_function)?.function()
    }

    pub fn is_function(&self) -> bool {
        self.role == Role::Code
    }

    /// The same under the name that programs use: `std::string` is really in `std::__cxx11`.
    fn without_inline_namespaces(&self) -> Option<Self> {
        let inline = self.die.load()?.surroundings().filter(|scope| scope.flag(gimli::DW_AT_export_symbols));
        let short = inline
            .filter_map(|scope| scope.name())
            .fold(self.qualified.to_string(), |name, scope| name.replacen(&format!("{scope}::"), "", 1));
        Some(Self { qualified: short.into(), ..self.clone() })
    }

    /// Whether `wanted`, which may leave out outer scopes and template arguments, names this.
    pub fn answers_to(&self, wanted: &str) -> bool {
        let fold = |text: &str| match self.die.unit.language() {
            Language::Fortran => text.to_ascii_lowercase(),
            _ => canonical(text),
        };
        let own = fold(&if wanted.contains('<') {
            self.qualified.to_string()
        } else {
            without_template_arguments(&self.qualified)
        });
        match fold(wanted).strip_prefix("::") {
            Some(absolute) => own == absolute,
            None => own.strip_suffix(&fold(wanted)).is_some_and(|outer| outer.is_empty() || outer.ends_with("::")),
        }
    }
}

/// One spelling for each type: compilers and the demangler differ on `long unsigned int`, `char const*` and `3U`.
fn canonical(name: &str) -> String {
    let is_word_part = |c: char| c.is_alphanumeric() || "_: ".contains(c);
    let part = |part: &str| {
        let (words, sign) = part.split_at(part.trim_end_matches(|c| !is_word_part(c)).len());
        let plain = |word| {
            if str::starts_with(word, |c: char| c.is_ascii_digit()) {
                str::trim_end_matches(word, ['u', 'U', 'l', 'L'])
            } else {
                word
            }
        };
        let mut words: Vec<&str> = words.split_whitespace().map(plain).collect();
        let has_size = words.iter().any(|word| ["long", "short"].contains(word));
        words.retain(|&word| word != "int" || !has_size);
        words.sort_unstable();
        words.concat() + sign
    };
    name.split_inclusive(|c| !is_word_part(c)).map(part).collect()
}

fn without_template_arguments(name: &str) -> String {
    let (plain, operator) =
        name.split_at(name.find("::operator").unwrap_or(if name.starts_with("operator") { 0 } else { name.len() }));
    let mut depth = 0;
    let outside = plain.chars().filter(|&c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 && c != '>'
    });
    outside.chain(operator.chars()).collect()
}

/// A hash that ignores letter case and template arguments (FNV-1a).
fn key(name: &str) -> u32 {
    let bytes = name.bytes().take_while(|&byte| byte != b'<').filter(|&byte| byte != b' ');
    bytes.fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte.to_ascii_lowercase())).wrapping_mul(0x0100_0193))
}

/// Builds an outline from a unit's entries, in order.
struct Outliner {
    outline: Outline,
    /// Containers not yet closed, with their depths.
    open: Vec<(isize, u32)>,
    /// Thousands of inlined copies share one origin.
    origin_keys: HashMap<usize, Option<u32>>,
}

impl Outliner {
    fn read(unit: &'static Unit) -> Outline {
        let mut this = Self { outline: Outline::default(), open: Vec::new(), origin_keys: HashMap::new() };
        let Ok(mut entries) = unit.raw.entries_raw(None) else { return this.outline };
        let mut entry = Entry { unit, raw: gimli::DebuggingInformationEntry::null() };
        while !entries.is_empty() {
            let (depth, offset) = (entries.next_depth(), entries.next_offset());
            this.close_to(depth, offset.0 as u32);
            let Ok(abbreviation) = entries.read_abbreviation() else { break };
            let Some(abbreviation) = abbreviation else { continue };
            let read = if this.may_be_named(abbreviation) {
                let raw = &mut entry.raw;
                (raw.tag, raw.offset) = (abbreviation.tag(), offset);
                entries.read_attributes(abbreviation.attributes(), &mut raw.attrs).map(|()| this.note(&entry))
            } else {
                entries.skip_attributes(abbreviation.attributes())
            };
            if read.is_err() {
                break;
            }
            this.open_container(abbreviation, depth, offset.0 as u32);
        }
        this.outline.names.sort_unstable_by_key(|name| (name.key, name.offset));
        this.outline.code.sort_by_key(|(range, _)| range.start);
        this.outline
    }

    fn close_to(&mut self, depth: isize, offset: u32) {
        while let Some((_, index)) = self.open.pop_if(|open| open.0 >= depth) {
            self.outline.containers[index as usize].offsets.end = offset;
        }
    }

    fn open_container(&mut self, abbreviation: &gimli::Abbreviation, depth: isize, offset: u32) {
        let is_function = abbreviation.tag() == gimli::DW_TAG_subprogram;
        let is_scope = matches!(abbreviation.tag(), gimli::DW_TAG_namespace | gimli::DW_TAG_module)
            || is_compound(abbreviation.tag());
        if abbreviation.has_children() && (is_function || is_scope) {
            let parent = self.open.last().map(|open| open.1);
            self.open.push((depth, self.outline.containers.len() as u32));
            self.outline.containers.push(Container { offsets: offset..u32::MAX, parent, is_function });
        }
    }

    fn may_be_named(&self, abbreviation: &gimli::Abbreviation) -> bool {
        let has = |name| abbreviation.attributes().iter().any(|attribute| attribute.name() == name);
        match abbreviation.tag() {
            gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine => {
                has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges)
            }
            gimli::DW_TAG_formal_parameter => has(gimli::DW_AT_name),
            gimli::DW_TAG_member => has(gimli::DW_AT_const_value),
            gimli::DW_TAG_variable | gimli::DW_TAG_constant => {
                !has(gimli::DW_AT_declaration) || has(gimli::DW_AT_const_value)
            }
            gimli::DW_TAG_enumerator | gimli::DW_TAG_typedef => true,
            gimli::DW_TAG_module => !has(gimli::DW_AT_declaration),
            tag => is_compound(tag) && !has(gimli::DW_AT_declaration),
        }
    }

    fn note(&mut self, entry: &Entry) {
        let offset = entry.raw.offset().0 as u32;
        let in_function = self.open.last().is_some_and(|open| self.outline.containers[open.1 as usize].is_function);
        let role = match entry.tag() {
            gimli::DW_TAG_subprogram => {
                self.outline.code.extend(entry.ranges().into_iter().map(|range| (range, offset)));
                Role::Code
            }
            gimli::DW_TAG_inlined_subroutine => Role::Code,
            gimli::DW_TAG_formal_parameter => Role::Local,
            gimli::DW_TAG_variable | gimli::DW_TAG_constant if in_function => Role::Local,
            gimli::DW_TAG_variable | gimli::DW_TAG_constant | gimli::DW_TAG_enumerator | gimli::DW_TAG_member => {
                Role::Global
            }
            gimli::DW_TAG_module => Role::Module,
            _ => Role::Type,
        };
        let key = match entry.own(gimli::DW_AT_abstract_origin) {
            // The abstract function already lists the names of its locals.
            Some(_) if role == Role::Local => None,
            Some(AttributeValue::UnitRef(origin)) => {
                *self.origin_keys.entry(origin.0).or_insert_with(|| entry.name().map(key))
            }
            _ => entry.name().map(key),
        };
        self.outline.names.extend(key.map(|key| Name { key, role, offset }));
    }
}

fn is_compound(tag: gimli::DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_structure_type
            | gimli::DW_TAG_class_type
            | gimli::DW_TAG_union_type
            | gimli::DW_TAG_enumeration_type
    )
}

impl Unit {
    fn outline(&'static self) -> &'static Outline {
        self.outline.get_or_init(|| Outliner::read(self))
    }

    fn die(&'static self, offset: u32) -> Die {
        Die { unit: self, offset: UnitOffset(offset as usize) }
    }

    pub(super) fn function_die_at(&'static self, address: u64) -> Option<Die> {
        let code = &self.outline().code;
        let (range, offset) = code.get(code.partition_point(|(range, _)| range.start <= address).checked_sub(1)?)?;
        range.contains(&address).then(|| self.die(*offset))
    }
}

impl Die {
    /// The namespace, type, module or function around this entry.
    pub fn parent(self) -> Option<Die> {
        let (containers, offset) = (&self.unit.outline().containers, self.offset.0 as u32);
        let before =
            containers.get(containers.partition_point(|container| container.offsets.start < offset).checked_sub(1)?);
        let mut outward = std::iter::successors(before, |container| containers.get(container.parent? as usize));
        outward
            .find(|container| container.offsets.contains(&offset))
            .map(|container| self.unit.die(container.offsets.start))
    }
}

impl Entry {
    /// What surrounds this entry's declaration, innermost first.
    pub fn surroundings(&self) -> impl Iterator<Item = Entry> + use<> {
        let outward = |entry: &Entry| entry.lineage().last()?.die().parent()?.load();
        std::iter::successors(outward(self), outward).take(MAX_REFERENCE_DEPTH)
    }

    /// `mesh::Cell::` for a member of that class. Functions and plain enumerations add nothing.
    pub fn qualifier(&self) -> String {
        if self.unit.language() == Language::C {
            return String::new();
        }
        let is_named_scope =
            |entry: &Entry| entry.tag() != gimli::DW_TAG_enumeration_type || entry.flag(gimli::DW_AT_enum_class);
        let scopes =
            self.surroundings().take_while(|entry| entry.tag() != gimli::DW_TAG_subprogram).filter(is_named_scope);
        scopes.filter_map(|entry| entry.name()).fold(String::new(), |inner, name| format!("{name}::{inner}"))
    }
}

impl DebugInfo {
    fn outlined_units(&self) -> impl Iterator<Item = &'static Unit> {
        let units = self.units();
        self.indexed.get_or_init(|| _ = parallel::map(&Vec::from_iter(units), 1, |unit| _ = unit.full().outline()));
        units.iter().map(Unit::full)
    }

    /// Everything that `wanted` may name, in the order of the units.
    pub fn lookup(&self, wanted: &str) -> Arc<[Named]> {
        self.names.get_or(wanted.to_owned(), || {
            let plain = without_template_arguments(wanted);
            let key = key(plain.rsplit("::").next().unwrap_or_default());
            let in_unit = |unit: &'static Unit| {
                let names = &unit.outline().names;
                let matching = names[names.partition_point(|name| name.key < key)..]
                    .iter()
                    .take_while(move |name| name.key == key);
                matching.filter_map(move |name| {
                    let entry = unit.die(name.offset).load()?;
                    let qualified = format!("{}{}", entry.qualifier(), entry.name()?).into();
                    Some(Named { die: entry.die(), role: name.role, qualified, name: entry.name()? })
                })
            };
            self.outlined_units()
                .flat_map(in_unit)
                .filter(|named| {
                    named.answers_to(wanted)
                        || named.without_inline_namespaces().is_some_and(|short| short.answers_to(wanted))
                })
                .collect()
        })
    }

    /// Names of functions, or else of globals, that start with `prefix` and are declared in the user's files.
    pub fn complete(&self, prefix: &str, functions: bool, limit: usize) -> BTreeSet<&'static str> {
        let role = if functions { Role::Code } else { Role::Global };
        let entries = self.outlined_units().flat_map(|unit| {
            unit.outline()
                .names
                .iter()
                .filter(move |name| name.role == role)
                .filter_map(|name| unit.die(name.offset).load())
        });
        let matching = entries.filter(|entry| entry.name().is_some_and(|name| name.starts_with(prefix)));
        let own =
            matching.filter(|entry| entry.declared_at().is_some_and(|at| !super::origin::is_system_source(&at.path)));
        own.filter_map(|entry| entry.name()?.split('<').next()).take(limit).collect()
    }
}
