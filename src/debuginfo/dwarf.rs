//! Compilation units and their entries, across main, supplementary and split DWARF files.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use gimli::{AttributeValue, DwAt, DwTag, SectionId, UnitOffset};
use serde::{Deserialize, Serialize};

use super::functions::{Function, SourceFrame};
use super::lines::LineTable;
use super::module::{Elf, Module, section_bytes};
use super::outline::Outline;
use super::places::{Location, Resolution};
use super::types::{DamagedType, Type};
use super::{FileAddress, Memo, Reader, debug_file, reader, static_text};

/// Damaged DWARF can make references go round in a circle.
pub(super) const MAX_REFERENCE_DEPTH: usize = 48;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Language {
    #[default]
    C,
    Cpp,
    Fortran,
    Python,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::C => "C",
            Self::Cpp => "C++",
            Self::Fortran => "Fortran",
            Self::Python => "Python",
        }
    }
}

pub struct DebugInfo {
    pub(super) module: &'static Module,
    main: OnceLock<&'static DwarfFile>,
    /// Code ranges of the units, ascending.
    ranges: OnceLock<Vec<(Range<u64>, &'static Unit)>>,
    pub(super) line_finder: Mutex<Option<addr2line::Context<Reader>>>,
    pub(super) indexed: OnceLock<()>,
    pub(super) frames: Memo<FileAddress, Arc<[SourceFrame]>>,
    pub(super) places: Memo<Location, Arc<Resolution>>,
    pub(super) names: Memo<String, Arc<[super::Named]>>,
}

pub(super) struct DwarfFile {
    pub dwarf: Arc<gimli::Dwarf<Reader>>,
    units: OnceLock<Vec<Unit>>,
    supplement: Option<&'static DwarfFile>,
}

pub struct Unit {
    pub(super) info: &'static DebugInfo,
    pub(super) file: &'static DwarfFile,
    pub(super) raw: gimli::Unit<Reader>,
    /// For a split unit, the stub in the main file, which holds its line table.
    skeleton: Option<&'static Unit>,
    split: OnceLock<Option<&'static Unit>>,
    language: OnceLock<Language>,
    pub(super) lines: OnceLock<LineTable>,
    pub(super) files: OnceLock<Vec<Option<Arc<str>>>>,
    pub(super) outline: OnceLock<Outline>,
    pub(super) functions: Memo<usize, Option<&'static Function>>,
    pub(super) routines: Memo<usize, &'static super::routines::Description>,
    pub(super) types: Memo<usize, Result<Arc<Type>, DamagedType>>,
}

impl DwarfFile {
    fn new(
        dwarf: gimli::Dwarf<Reader>,
        info: &'static DebugInfo,
        supplement: Option<&'static Self>,
        skeleton: Option<&'static Unit>,
    ) -> &'static Self {
        let file: &'static Self =
            Box::leak(Box::new(Self { dwarf: Arc::new(dwarf), units: OnceLock::new(), supplement }));
        let headers = file.dwarf.units().map_while(Result::ok).chain(file.dwarf.type_units().map_while(Result::ok));
        let units = headers.filter_map(|header| {
            let mut raw = file.dwarf.unit(header).ok()?;
            if let Some(skeleton) = skeleton {
                raw.copy_relocated_attributes(&skeleton.raw);
            }
            Some(Unit {
                info,
                file,
                raw,
                skeleton,
                split: OnceLock::new(),
                language: OnceLock::new(),
                lines: OnceLock::new(),
                files: OnceLock::new(),
                outline: OnceLock::new(),
                functions: Memo::default(),
                routines: Memo::default(),
                types: Memo::default(),
            })
        });
        file.units.get_or_init(|| units.collect());
        file
    }

    fn units(&self) -> &[Unit] {
        self.units.get().map_or(&[], Vec::as_slice)
    }

    pub(super) fn die_at(&'static self, offset: gimli::DebugInfoOffset) -> Option<Die> {
        let starts_before = |unit: &Unit| unit.raw.header.debug_info_offset().is_some_and(|start| start <= offset);
        let unit = self.units().get(self.units().partition_point(starts_before).checked_sub(1)?)?;
        Some(Die { unit, offset: offset.to_unit_offset(&unit.raw.header)? })
    }

    fn die_with_signature(&'static self, wanted: gimli::DebugTypeSignature) -> Option<Die> {
        self.units().iter().find_map(|unit| match unit.raw.header.type_() {
            gimli::UnitType::Type { type_signature, type_offset }
            | gimli::UnitType::SplitType { type_signature, type_offset } => {
                (type_signature == wanted).then_some(Die { unit, offset: type_offset })
            }
            _ => None,
        })
    }
}

fn load_sections(elf: &Elf, name: impl Fn(SectionId) -> Option<&'static str>) -> Option<gimli::Dwarf<Reader>> {
    gimli::Dwarf::load(|id| Ok::<_, ()>(reader(name(id).map_or(&[], |name| section_bytes(elf, name))))).ok()
}

impl DebugInfo {
    pub(super) fn read(module: &'static Module, elf: &Elf, path: &Path) -> Option<&'static Self> {
        let info: &'static Self = Box::leak(Box::new(Self {
            module,
            main: OnceLock::new(),
            ranges: OnceLock::new(),
            line_finder: Mutex::new(None),
            indexed: OnceLock::new(),
            frames: Memo::default(),
            places: Memo::default(),
            names: Memo::default(),
        }));
        let mut dwarf = load_sections(elf, |id| Some(id.name()))?;
        let supplement =
            debug_file::find_supplement(elf, path).and_then(|elf| load_sections(&elf, |id| Some(id.name())));
        let supplement = supplement.map(|shared| DwarfFile::new(shared, info, None, None));
        dwarf.sup = supplement.map(|shared| shared.dwarf.clone());
        let main = info.main.get_or_init(|| DwarfFile::new(dwarf, info, supplement, None));
        (!main.units().is_empty()).then_some(info)
    }

    pub(super) fn main_file(&self) -> Option<&'static DwarfFile> {
        self.main.get().copied()
    }

    /// The units as the main file lists them; `Unit::full` leads to a split one's entries.
    pub(super) fn units(&self) -> &'static [Unit] {
        self.main_file().map_or(&[], DwarfFile::units)
    }

    pub fn unit_at(&self, address: FileAddress) -> Option<&'static Unit> {
        let ranges = self.ranges.get_or_init(|| {
            let of_unit = |unit: &'static Unit| {
                unit.root().load().map(|root| root.ranges()).into_iter().flatten().map(move |range| (range, unit))
            };
            let mut ranges: Vec<_> = self.units().iter().flat_map(of_unit).collect();
            ranges.sort_by_key(|(range, _)| range.start);
            // Each unit that uses an inline C++ function claims its code; the linker kept the first.
            ranges.dedup_by(|later, earlier| later.0.end <= earlier.0.end);
            ranges
        });
        let (range, unit) =
            ranges.get(ranges.partition_point(|(range, _)| range.start <= address.0).checked_sub(1)?)?;
        range.contains(&address.0).then(|| unit.full())
    }
}

impl Unit {
    pub fn language(&'static self) -> Language {
        *self.language.get_or_init(|| match self.root().load().and_then(|root| root.own(gimli::DW_AT_language)) {
            Some(AttributeValue::Language(code)) => match code.static_string().unwrap_or_default() {
                name if name.contains("Fortran") => Language::Fortran,
                name if name.contains("C_plus_plus") => Language::Cpp,
                _ => Language::C,
            },
            _ => Language::C,
        })
    }

    /// The path of the file that was compiled, as the compiler was given it.
    pub fn name(&self) -> &'static str {
        self.raw.name.map_or("", |name| static_text(name.slice()))
    }

    pub(super) fn root(&'static self) -> Die {
        Die { unit: self, offset: self.raw.header.root_offset() }
    }

    pub(super) fn refer(&self) -> gimli::UnitRef<'_, Reader> {
        self.raw.unit_ref(&self.file.dwarf)
    }

    /// The unit that holds this one's line table.
    pub(super) fn with_lines(&'static self) -> &'static Self {
        self.skeleton.unwrap_or(self)
    }

    /// The unit that holds this one's entries: its split half, if it has one that can be found.
    pub(super) fn full(&'static self) -> &'static Self {
        if self.skeleton.is_some() {
            return self;
        }
        self.split.get_or_init(|| self.load_split()).unwrap_or(self)
    }

    fn load_split(&'static self) -> Option<&'static Self> {
        let id = self.raw.dwo_id?;
        let name = self.refer().attr_string(self.raw.dwo_name().ok()??).ok()?;
        let name = Path::new(static_text(name.slice()));
        let compiled_in = PathBuf::from(self.raw.comp_dir.map_or("", |directory| static_text(directory.slice())));
        let program = self.info.module.path();
        let from_file = |path: PathBuf| {
            let mut dwarf = load_sections(&debug_file::open(&path)?, SectionId::dwo_name)?;
            dwarf.make_dwo(&self.file.dwarf);
            Some(dwarf)
        };
        let from_package = || {
            let elf = debug_file::open(&program.with_added_extension("dwp"))?;
            let section = |id: SectionId| {
                Ok::<_, gimli::Error>(reader(id.dwo_name().map_or(&[], |name| section_bytes(&elf, name))))
            };
            gimli::DwarfPackage::load(section, reader(&[])).ok()?.find_cu(id, &self.file.dwarf).ok()?
        };
        let files =
            [compiled_in.join(name), program.with_file_name(name.file_name()?)].into_iter().filter_map(from_file);
        files.chain(std::iter::once_with(from_package).flatten()).find_map(|dwarf| {
            DwarfFile::new(dwarf, self.info, None, Some(self)).units().iter().find(|unit| unit.raw.dwo_id == Some(id))
        })
    }
}

/// Where a debugging information entry is.
#[derive(Clone, Copy)]
pub(super) struct Die {
    pub unit: &'static Unit,
    pub offset: UnitOffset,
}

impl PartialEq for Die {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.unit, other.unit) && self.offset == other.offset
    }
}

impl std::fmt::Debug for Die {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "<{}+{:#x}>", self.unit.name(), self.offset.0)
    }
}

impl Die {
    pub fn load(self) -> Option<Entry> {
        Some(Entry { unit: self.unit, raw: self.unit.raw.entry(self.offset).ok()? })
    }

    pub fn children(self) -> Vec<Entry> {
        let mut found = Vec::new();
        let Ok(mut tree) = self.unit.raw.entries_tree(Some(self.offset)) else { return found };
        let Ok(root) = tree.root() else { return found };
        let mut children = root.children();
        while let Ok(Some(child)) = children.next() {
            found.push(Entry { unit: self.unit, raw: child.entry().clone() });
        }
        found
    }
}

/// An entry with its attributes read.
#[derive(Clone)]
pub(super) struct Entry {
    pub unit: &'static Unit,
    pub raw: gimli::DebuggingInformationEntry<Reader>,
}

impl Entry {
    pub fn die(&self) -> Die {
        Die { unit: self.unit, offset: self.raw.offset() }
    }

    pub fn tag(&self) -> DwTag {
        self.raw.tag()
    }

    pub fn own(&self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.raw.attr_value(name)
    }

    /// The entry that this one is an instance or the definition of.
    pub fn origin(&self) -> Option<Entry> {
        let value = self.own(gimli::DW_AT_abstract_origin).or_else(|| self.own(gimli::DW_AT_specification))?;
        self.follow(value)?.load()
    }

    /// This entry, then its origins.
    pub fn lineage(&self) -> impl Iterator<Item = Entry> + use<> {
        std::iter::successors(Some(self.clone()), Entry::origin).take(MAX_REFERENCE_DEPTH)
    }

    /// An attribute of this entry or of an origin, read by `convert` with the entry that has it.
    pub fn inherited<T>(&self, name: DwAt, convert: impl Fn(&Entry, AttributeValue<Reader>) -> Option<T>) -> Option<T> {
        match self.own(name) {
            Some(value) => convert(self, value),
            None => self.lineage().find_map(|entry| convert(&entry, entry.own(name)?)),
        }
    }

    pub fn text(&self, name: DwAt) -> Option<&'static str> {
        self.inherited(name, |entry, value| Some(static_text(entry.unit.refer().attr_string(value).ok()?.slice())))
    }

    pub fn name(&self) -> Option<&'static str> {
        self.text(gimli::DW_AT_name)
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.inherited(name, |entry, _| entry.raw.attr(name)?.raw_value().udata_value())
    }

    pub fn flag(&self, name: DwAt) -> bool {
        self.inherited(name, |_, value| Some(value == AttributeValue::Flag(true))).unwrap_or(false)
    }

    pub fn is_declaration(&self) -> bool {
        self.raw.has_attr(gimli::DW_AT_declaration)
    }

    pub fn reference(&self, name: DwAt) -> Option<Die> {
        self.inherited(name, Entry::follow)
    }

    pub fn follow(&self, value: AttributeValue<Reader>) -> Option<Die> {
        match value {
            AttributeValue::UnitRef(offset) => Some(Die { unit: self.unit, offset }),
            AttributeValue::DebugInfoRef(offset) => self.unit.file.die_at(offset),
            AttributeValue::DebugInfoRefSup(offset) => self.unit.file.supplement?.die_at(offset),
            AttributeValue::DebugTypesRef(signature) => self.unit.file.die_with_signature(signature),
            _ => None,
        }
    }

    pub fn address(&self, name: DwAt) -> Option<u64> {
        self.unit.refer().attr_address(self.own(name)?).ok()?
    }

    /// The code that this entry covers, without what the linker discarded.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        let ranges = self.unit.refer().die_ranges(&self.raw).into_iter().flatten().map_while(Result::ok);
        let is_live = |range: &Range<u64>| !range.is_empty() && self.unit.info.module.is_code(FileAddress(range.start));
        ranges.map(|range| range.begin..range.end).filter(is_live).collect()
    }
}
