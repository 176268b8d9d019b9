//! Reads a type from its DWARF entry.

use std::sync::Arc;

use gimli::AttributeValue;

use super::dwarf::{Die, Entry, Language, MAX_REFERENCE_DEPTH};
use super::outline::Role;
use super::property::Property;
use super::routines::Routine;
use super::std_string::std_string;
use super::type_names::type_name;
use super::types::{ArrayType, DamagedType, Dimension, Encoding, Field, Kind, RealFormat, Record, Type, TypeRef};

impl Die {
    pub(super) fn read_type(self, depth: usize) -> Result<Arc<Type>, DamagedType> {
        if depth > MAX_REFERENCE_DEPTH {
            return Err(DamagedType);
        }
        self.unit.types.get_or(self.offset.0, || read(&self.load().ok_or(DamagedType)?, depth).map(Arc::new))
    }
}

fn read(entry: &Entry, depth: usize) -> Result<Type, DamagedType> {
    let target = entry.reference(gimli::DW_AT_type);
    let underlying = || target.map_or(Ok(Type::void()), |die| die.read_type(depth + 1));
    let name: Arc<str> = type_name(Some(entry.die())).into();
    let mut size = entry.number(gimli::DW_AT_byte_size);
    let is_string = entry.name().is_some_and(|name| name.starts_with("basic_string<"));
    if let Some(string) =
        is_string.then(|| std_string(&name, entry.unit.info.module.processor, || record(entry).methods)).flatten()
    {
        return Ok(string);
    }
    let kind = match entry.tag() {
        _ if entry.is_declaration() || entry.raw.has_attr(gimli::DW_AT_signature) => match definition(entry) {
            Some(die) => return Ok(Type::clone(&*die.read_type(depth + 1)?)),
            None => Kind::Opaque,
        },
        gimli::DW_TAG_typedef
        | gimli::DW_TAG_const_type
        | gimli::DW_TAG_volatile_type
        | gimli::DW_TAG_restrict_type
        | gimli::DW_TAG_atomic_type
        | gimli::DW_TAG_subrange_type => {
            let underlying = underlying()?;
            return Ok(Type { name, typedef: underlying.typedef.or(entry.name()), ..Type::clone(&underlying) });
        }
        gimli::DW_TAG_base_type => encoding(entry, size.unwrap_or(0)).map_or(Kind::Opaque, Kind::Scalar),
        gimli::DW_TAG_pointer_type | gimli::DW_TAG_unspecified_type => {
            size = Some(8);
            Kind::Pointer(TypeRef::of(target))
        }
        gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
            size = Some(8);
            Kind::Reference(TypeRef::of(target))
        }
        gimli::DW_TAG_ptr_to_member_type => {
            size = Some(if matches!(underlying()?.kind, Kind::Function(_)) { 16 } else { 8 });
            let class = TypeRef::of(entry.reference(gimli::DW_AT_containing_type));
            Kind::MemberPointer { class, member: TypeRef::of(target) }
        }
        gimli::DW_TAG_subroutine_type => Kind::Function(Some(Routine(entry.die()))),
        gimli::DW_TAG_enumeration_type if matches!(size, Some(1..=16)) => enumeration(entry, &*underlying()?),
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
            Kind::Record(Arc::new(record(entry)))
        }
        // gcc describes a predicate of SVE's as having a byte for each of its bits.
        gimli::DW_TAG_array_type if entry.name() == Some("__SVBool_t") => Kind::Opaque,
        gimli::DW_TAG_array_type => {
            let array = array(entry);
            size = size.or(fixed_size(&array, underlying()?.size));
            Kind::Array(Arc::new(array))
        }
        gimli::DW_TAG_string_type => {
            let length = Property::read(entry, gimli::DW_AT_string_length);
            size = size.filter(|_| length.is_none());
            length.or(Property::read(entry, gimli::DW_AT_byte_size)).map_or(Kind::Opaque, Kind::Text)
        }
        _ => Kind::Opaque,
    };
    Ok(Type::new(name, size, kind))
}

/// The full form of a type that this unit only declares.
fn definition(entry: &Entry) -> Option<Die> {
    entry.reference(gimli::DW_AT_signature).or_else(|| {
        let found = entry.unit.info.lookup(&format!("::{}{}", entry.qualifier(), entry.name()?));
        let is_definition = |die: &Die| die.load().is_some_and(|found| found.tag() != gimli::DW_TAG_typedef);
        found.iter().filter(|named| named.role == Role::Type).map(|named| named.die).find(is_definition)
    })
}

fn encoding(entry: &Entry, size: u64) -> Option<Encoding> {
    let real = |size| match size {
        4 => Some(RealFormat::Single),
        8 => Some(RealFormat::Double),
        16 if entry.name().is_some_and(|name| name.contains("128") || name.contains("kind=16")) => {
            Some(RealFormat::Quad)
        }
        16 => Some(RealFormat::Extended.on(entry.unit.info.module.processor)),
        _ => None,
    };
    let AttributeValue::Encoding(code) = entry.own(gimli::DW_AT_encoding)? else { return None };
    // `signed char` and `unsigned char` hold small numbers far more often than text.
    let is_text = entry.name().is_some_and(|name| name.starts_with("char") || name == "wchar_t");
    match code {
        gimli::DW_ATE_float => real(size).map(Encoding::Real),
        gimli::DW_ATE_complex_float => real(size / 2).map(Encoding::Complex),
        _ if !(1..=16).contains(&size) => None,
        gimli::DW_ATE_boolean => Some(Encoding::Logical),
        gimli::DW_ATE_signed | gimli::DW_ATE_signed_char if is_text => Some(Encoding::Character { signed: true }),
        gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => Some(Encoding::Integer { signed: true }),
        gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF if is_text => {
            Some(Encoding::Character { signed: false })
        }
        gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_address => {
            Some(Encoding::Integer { signed: false })
        }
        _ => None,
    }
}

fn enumeration(entry: &Entry, underlying: &Type) -> Kind {
    let member = |member: Entry| {
        let value = match member.own(gimli::DW_AT_const_value)? {
            AttributeValue::Sdata(number) => i128::from(number),
            other => i128::from(other.udata_value()?),
        };
        Some((member.name()?, value))
    };
    let members: Arc<[_]> = entry.die().children().into_iter().filter_map(member).collect();
    let signed = match underlying.kind {
        Kind::Scalar(Encoding::Integer { signed } | Encoding::Character { signed }) => signed,
        _ => members.iter().any(|member| member.1 < 0),
    };
    // DWARF does not tell `enum E : unsigned` from `enum E`, which is far more common.
    let is_fixed = entry.flag(gimli::DW_AT_enum_class)
        || entry.reference(gimli::DW_AT_type).and_then(Die::load).is_some_and(|it| it.tag() == gimli::DW_TAG_typedef);
    let largest = members.iter().map(|member| member.1).max().unwrap_or(0);
    let promotes_to_signed = entry.unit.language() == Language::Cpp
        && !is_fixed
        && match entry.number(gimli::DW_AT_byte_size) {
            Some(4) => largest <= i32::MAX.into(),
            Some(8) => largest > u32::MAX.into() && largest <= i64::MAX.into(),
            _ => false,
        };
    Kind::Enumeration { signed, promotes_to_signed, members }
}

/// In C an enumerator is an int, whatever its enumeration is. It keeps the name, so that it prints as one.
pub(super) fn enumerator_type(enumerator: &Entry) -> TypeRef {
    let whole = TypeRef::of(enumerator.die().parent());
    let as_int = || {
        let ty = whole.resolve().ok().filter(|_| enumerator.unit.language() == Language::C)?;
        let Kind::Enumeration { members, .. } = &ty.kind else { return None };
        i32::try_from(members.iter().find(|member| Some(member.0) == enumerator.name())?.1).ok()?;
        let kind = Kind::Enumeration { signed: true, promotes_to_signed: false, members: members.clone() };
        Some(Arc::new(Type::new(ty.name.clone(), Some(4), kind)).into())
    };
    as_int().unwrap_or(whole)
}

fn record(entry: &Entry) -> Record {
    let name = format!("{}{}", entry.qualifier(), entry.name().unwrap_or_default());
    let mut record = Record {
        name,
        is_union: entry.tag() == gimli::DW_TAG_union_type,
        is_passed_by_reference: match entry.own(gimli::DW_AT_calling_convention) {
            Some(AttributeValue::CallingConvention(convention)) => Some(convention == gimli::DW_CC_pass_by_reference),
            _ => None,
        },
        alignment: entry.number(gimli::DW_AT_alignment),
        ..Record::default()
    };
    for child in entry.die().children() {
        match child.tag() {
            // A declaration is a static member, which the index finds.
            gimli::DW_TAG_member | gimli::DW_TAG_inheritance if !child.is_declaration() => {
                record.fields.push(field(&child))
            }
            gimli::DW_TAG_subprogram => {
                record.methods.push(Routine(child.die()));
                record.manages_itself |= destroys_or_copies(&child, entry);
                record.prefixes_captures |= child.name().is_some_and(|name| name.trim_start_matches('~') == "<lambda>");
            }
            gimli::DW_TAG_template_type_parameter => {
                record.template_types.push(TypeRef::of(child.reference(gimli::DW_AT_type)))
            }
            _ => {}
        }
    }
    record
}

/// Whether `method` is a destructor, or a copy or move constructor, that the programmer wrote.
fn destroys_or_copies(method: &Entry, class: &Entry) -> bool {
    let is_written = !method.flag(gimli::DW_AT_artificial)
        && !method.flag(gimli::DW_AT_deleted)
        && method.number(gimli::DW_AT_defaulted) != Some(1);
    let takes_own_class = || {
        let mut written = method.die().children();
        written.retain(|it| it.tag() == gimli::DW_TAG_formal_parameter && !it.flag(gimli::DW_AT_artificial));
        let [parameter] = &written[..] else { return false };
        let types = std::iter::successors(Some(parameter.clone()), |it| it.reference(gimli::DW_AT_type)?.load());
        let mut types = types.take(5).take_while(|it| it.tag() != gimli::DW_TAG_pointer_type);
        types.any(|it| it.die() == class.die())
    };
    let is_constructor =
        method.name().is_some() && method.name() == class.name().and_then(|name| name.split('<').next());
    is_written && (method.name().is_some_and(|name| name.starts_with('~')) || is_constructor && takes_own_class())
}

fn field(entry: &Entry) -> Field {
    let bits = entry.number(gimli::DW_AT_bit_size).map(|width| {
        // DWARF 4 counts from the top bit of the storage unit, and may go below zero in a packed structure.
        let from_top = || {
            let offset = Property::read(entry, gimli::DW_AT_bit_offset)?.as_constant()?;
            Some(entry.number(gimli::DW_AT_byte_size)?.wrapping_mul(8).wrapping_sub(offset as u64).wrapping_sub(width))
        };
        (entry.number(gimli::DW_AT_data_bit_offset).or_else(from_top).unwrap_or(0), width)
    });
    Field {
        name: entry.name(),
        ty: TypeRef::of(entry.reference(gimli::DW_AT_type)),
        position: Property::read(entry, gimli::DW_AT_data_member_location).unwrap_or(Property::constant(0)),
        bits,
        is_base: entry.tag() == gimli::DW_TAG_inheritance,
        // No name in a Fortran program can start so.
        is_artificial: entry.flag(gimli::DW_AT_artificial)
            || entry.unit.language() == Language::Fortran && entry.name().is_some_and(|name| name.starts_with('_')),
    }
}

pub(super) fn array(entry: &Entry) -> ArrayType {
    let is_dimension =
        |child: &Entry| matches!(child.tag(), gimli::DW_TAG_subrange_type | gimli::DW_TAG_generic_subrange);
    let dimension = |child: Entry| Dimension {
        lower: Property::read(&child, gimli::DW_AT_lower_bound),
        upper: Property::read(&child, gimli::DW_AT_upper_bound),
        count: Property::read(&child, gimli::DW_AT_count),
        byte_stride: Property::read(&child, gimli::DW_AT_byte_stride),
    };
    ArrayType {
        element: TypeRef::of(entry.reference(gimli::DW_AT_type)),
        dimensions: entry.die().children().into_iter().filter(is_dimension).map(dimension).collect(),
        column_major: entry.unit.language() == Language::Fortran,
        is_vector: entry.flag(gimli::DW_AT_GNU_vector),
        data: Property::read(entry, gimli::DW_AT_data_location),
        allocated: Property::read(entry, gimli::DW_AT_allocated),
        associated: Property::read(entry, gimli::DW_AT_associated),
        rank: Property::read(entry, gimli::DW_AT_rank),
    }
}

/// The lower bound and the number of elements, if the compiler knew them.
pub(super) fn fixed_extent(array: &ArrayType, dimension: &Dimension) -> Option<(i64, i64)> {
    let lower = dimension.lower.as_ref().map_or(Some(i64::from(array.column_major)), Property::as_constant)?;
    let from_upper = || dimension.upper.as_ref()?.as_constant()?.checked_sub(lower)?.checked_add(1);
    Some((lower, dimension.count.as_ref().map_or_else(from_upper, Property::as_constant)?.max(0)))
}

fn fixed_size(array: &ArrayType, element: Option<u64>) -> Option<u64> {
    let element = element.filter(|_| array.data.is_none())?;
    array
        .dimensions
        .iter()
        .try_fold(element, |size, dimension| size.checked_mul(fixed_extent(array, dimension)?.1 as u64))
}
