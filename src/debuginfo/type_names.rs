//! Spells a type as its language declares it.

use super::dwarf::{Die, Entry, Language};
use super::functions::Function;
use super::type_reader::{array, fixed_extent};

/// Entries read for one name. Damaged DWARF can describe a type that has no end.
const MAX_ENTRIES: u32 = 200;

pub(super) fn type_name(die: Option<Die>) -> String {
    spell(die, String::new(), &mut { MAX_ENTRIES })
}

impl Function {
    /// Such as `int (int, double *)`.
    pub fn type_name(&self) -> String {
        let declared =
            self.scopes[0].die.load().and_then(|entry| entry.follow(entry.own(gimli::DW_AT_abstract_origin)?));
        type_name(declared.or(Some(self.scopes[0].die)))
    }
}

fn join(base: &str, declarator: &str) -> String {
    if declarator.is_empty() { base.to_owned() } else { format!("{base} {declarator}") }
}

/// `declarator` is what C writes around the name: `*`, `[3]`, `(*)(int)`.
fn spell(die: Option<Die>, declarator: String, budget: &mut u32) -> String {
    let Some(die) = die else { return join("void", &declarator) };
    let Some(entry) = die.load().filter(|_| *budget > 0) else { return join("?", &declarator) };
    *budget -= 1;
    let target = entry.reference(gimli::DW_AT_type);
    let target_tag = target.and_then(Die::load).map(|target| target.tag());
    let is_fortran = entry.unit.language() == Language::Fortran;
    let prefix = |symbol: &str, budget: &mut u32| match target_tag {
        Some(gimli::DW_TAG_array_type | gimli::DW_TAG_subroutine_type) => {
            spell(target, format!("({symbol}{declarator})"), budget)
        }
        _ => spell(target, format!("{symbol}{declarator}"), budget),
    };
    let qualified = |word: &str, budget: &mut u32| match target_tag {
        _ if is_fortran => spell(target, declarator.clone(), budget),
        Some(gimli::DW_TAG_pointer_type | gimli::DW_TAG_ptr_to_member_type) => {
            spell(target, join(word, &declarator), budget)
        }
        Some(gimli::DW_TAG_array_type) => spell(target, declarator.clone(), budget),
        _ => format!("{word} {}", spell(target, declarator.clone(), budget)),
    };
    match entry.tag() {
        gimli::DW_TAG_pointer_type if is_fortran => format!("{}, pointer", spell(target, declarator, budget)),
        gimli::DW_TAG_reference_type if is_fortran => spell(target, declarator, budget),
        gimli::DW_TAG_pointer_type => prefix("*", budget),
        gimli::DW_TAG_reference_type => prefix("&", budget),
        gimli::DW_TAG_rvalue_reference_type => prefix("&&", budget),
        gimli::DW_TAG_ptr_to_member_type => {
            let class = spell(entry.reference(gimli::DW_AT_containing_type), String::new(), budget);
            prefix(&format!("{class}::*"), budget)
        }
        gimli::DW_TAG_const_type => qualified("const", budget),
        gimli::DW_TAG_volatile_type => qualified("volatile", budget),
        gimli::DW_TAG_atomic_type => qualified("_Atomic", budget),
        gimli::DW_TAG_restrict_type => spell(target, declarator, budget),
        gimli::DW_TAG_array_type if is_fortran => {
            format!("{}, {}", spell(target, declarator, budget), fortran_shape(&entry))
        }
        gimli::DW_TAG_array_type => {
            let array = array(&entry);
            let count =
                |dimension| fixed_extent(&array, dimension).map(|(_, count)| count.to_string()).unwrap_or_default();
            let brackets: String = array.dimensions.iter().map(|dimension| format!("[{}]", count(dimension))).collect();
            spell(target, declarator + &brackets, budget)
        }
        gimli::DW_TAG_subroutine_type | gimli::DW_TAG_subprogram => {
            let is_written =
                |child: &Entry| child.tag() == gimli::DW_TAG_formal_parameter && !child.flag(gimli::DW_AT_artificial);
            let parameters = die.children().into_iter().filter(is_written);
            let parameters: Vec<_> =
                parameters.map(|child| spell(child.reference(gimli::DW_AT_type), String::new(), budget)).collect();
            let declarator = format!("{declarator}({})", parameters.join(", "));
            if is_fortran && target.is_none() {
                join("subroutine", &declarator)
            } else {
                spell(target, declarator, budget)
            }
        }
        _ => join(&simple_name(&entry), &declarator),
    }
}

fn simple_name(entry: &Entry) -> String {
    let name = entry.name().unwrap_or("{...}");
    match (entry.unit.language(), entry.tag()) {
        (_, gimli::DW_TAG_string_type) => match entry.number(gimli::DW_AT_byte_size) {
            Some(length) if !entry.raw.has_attr(gimli::DW_AT_string_length) => format!("character(len={length})"),
            _ => "character(len=*)".to_owned(),
        },
        (Language::Fortran, gimli::DW_TAG_structure_type) => format!("type({name})"),
        (Language::C, gimli::DW_TAG_structure_type) => format!("struct {name}"),
        (Language::C, gimli::DW_TAG_union_type) => format!("union {name}"),
        (Language::C, gimli::DW_TAG_enumeration_type) => format!("enum {name}"),
        (_, gimli::DW_TAG_base_type) => name.to_owned(),
        _ => format!("{}{name}", entry.qualifier()),
    }
}

fn fortran_shape(entry: &Entry) -> String {
    let array = array(entry);
    let bounds = array.dimensions.iter().map(|dimension| match fixed_extent(&array, dimension) {
        Some((1, count)) => count.to_string(),
        Some((lower, count)) => format!("{lower}:{}", lower.saturating_add(count) - 1),
        None if array.rank.is_some() => "..".to_owned(),
        None if dimension.upper.is_none() => "*".to_owned(),
        None => ":".to_owned(),
    });
    let attribute = match (&array.allocated, &array.associated) {
        (Some(_), _) => ", allocatable",
        (_, Some(_)) => ", pointer",
        _ => "",
    };
    format!("dimension({}){attribute}", bounds.collect::<Vec<_>>().join(","))
}
