//! What one pass over a unit records: where its names, its scopes and its functions' code are.

use std::collections::HashMap;
use std::ops::Range;

use gimli::{AttributeValue, UnitOffset};

use super::dwarf::{Die, Entry, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// The code of a function, inlined or not.
    Code,
    /// A function with no code here: one that is inlined everywhere, or declared outside any class.
    Prototype,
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
            // A method's declaration is found through its class.
            gimli::DW_TAG_subprogram => !has(gimli::DW_AT_declaration) || !has(gimli::DW_AT_object_pointer),
            gimli::DW_TAG_inlined_subroutine => has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges),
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
            gimli::DW_TAG_subprogram if entry.own(gimli::DW_AT_low_pc).or(entry.own(gimli::DW_AT_ranges)).is_none() => {
                Role::Prototype
            }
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
    pub(super) fn outline(&'static self) -> &'static Outline {
        self.outline.get_or_init(|| Outliner::read(self))
    }

    fn die(&'static self, offset: u32) -> Die {
        Die { unit: self, offset: UnitOffset(offset as usize) }
    }

    /// The entries whose unqualified name has the same hash as `name`.
    pub(super) fn candidates(&'static self, name: &str) -> impl Iterator<Item = (Role, Die)> + use<> {
        let (names, key) = (&self.outline().names, key(name));
        let matching =
            names[names.partition_point(|name| name.key < key)..].iter().take_while(move |name| name.key == key);
        matching.map(|name| (name.role, self.die(name.offset)))
    }

    pub(super) fn named_entries(&'static self, role: Role) -> impl Iterator<Item = Die> {
        self.outline().names.iter().filter(move |name| name.role == role).map(|name| self.die(name.offset))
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
