//! The types of C, C++ and Fortran, in one model.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::arch::Processor;
use super::dwarf::Die;
use super::property::Property;
use super::routines::Routine;
use super::templates::Template;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum RealFormat {
    Single,
    Double,
    /// 80 bits, padded to 16 bytes.
    Extended,
    Quad,
}

impl RealFormat {
    /// For a format that was named as `long double`: what that is on this processor.
    pub fn on(self, processor: Processor) -> Self {
        if self == Self::Extended && !processor.has_extended_reals() { Self::Quad } else { self }
    }

    pub fn size(self) -> u64 {
        match self {
            Self::Single => 4,
            Self::Double => 8,
            Self::Extended | Self::Quad => 16,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Encoding {
    Integer { signed: bool },
    Character { signed: bool },
    Logical,
    Real(RealFormat),
    Complex(RealFormat),
}

/// A type without its typedefs and qualifiers, which survive only in `name`.
#[derive(Clone, Debug)]
pub struct Type {
    pub name: Arc<str>,
    /// `None` if it is unknown or depends on the running program.
    pub size: Option<u64>,
    pub kind: Kind,
    /// The innermost typedef that led to it, such as `MPI_Comm`.
    pub typedef: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Void,
    /// With its prototype, if that is known.
    Function(Option<Routine>),
    Scalar(Encoding),
    Pointer(TypeRef),
    Reference(TypeRef),
    /// C++'s `double Point::*`.
    MemberPointer {
        class: TypeRef,
        member: TypeRef,
    },
    Enumeration {
        signed: bool,
        /// In C++ one with no fixed underlying type is signed in arithmetic, if its values allow that.
        promotes_to_signed: bool,
        members: Arc<[(&'static str, i128)]>,
    },
    Record(Arc<Record>),
    Array(Arc<ArrayType>),
    /// Fortran's CHARACTER, with its length.
    Text(Property),
    /// Declared but never defined, or of a kind that hpd cannot show.
    Opaque,
}

#[derive(Debug, Default)]
pub struct Record {
    /// The qualified name of the structure itself, whatever typedef led to it.
    pub name: String,
    pub is_union: bool,
    pub fields: Vec<Field>,
    pub template_types: Vec<TypeRef>,
    /// It has its own destructor or copy constructor, so it is never passed in registers.
    pub manages_itself: bool,
    /// Whether it is passed by a hidden reference, if the compiler says.
    pub is_passed_by_reference: Option<bool>,
    /// Only if the programmer has raised it.
    pub alignment: Option<u64>,
    pub methods: Vec<Routine>,
    /// A lambda's closure from gcc, which calls the capture of x `__x`.
    pub prefixes_captures: bool,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub name: Option<&'static str>,
    pub ty: TypeRef,
    /// A constant is an offset. An expression, as for a virtual base, turns the object's address into the field's.
    pub position: Property,
    /// The first bit, counted from `position`, and the width.
    pub bits: Option<(u64, u64)>,
    pub is_base: bool,
    /// The compiler added it for itself.
    pub is_artificial: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Dimension {
    pub lower: Option<Property>,
    pub upper: Option<Property>,
    pub count: Option<Property>,
    pub byte_stride: Option<Property>,
}

#[derive(Clone, Debug)]
pub struct ArrayType {
    pub element: TypeRef,
    pub dimensions: Vec<Dimension>,
    /// Fortran's: the first index varies fastest, and starts at 1 unless a bound is given.
    pub column_major: bool,
    /// A SIMD type, which is a value and not a pointer to its elements.
    pub is_vector: bool,
    /// For an array with a descriptor: where its elements are.
    pub data: Option<Property>,
    pub allocated: Option<Property>,
    pub associated: Option<Property>,
    /// For an assumed-rank array, whose one dimension is evaluated for each index.
    pub rank: Option<Property>,
}

/// A type that is read when it is needed, so that one pointer does not pull in the whole program.
#[derive(Clone, Debug)]
pub struct TypeRef(Target);

#[derive(Clone, Debug)]
enum Target {
    Void,
    Described(Die),
    Made(Arc<Type>),
}

impl Field {
    pub(super) fn plain(name: &'static str, ty: Arc<Type>, offset: i64) -> Self {
        let position = Property::constant(offset);
        Self { name: Some(name), ty: ty.into(), position, bits: None, is_base: false, is_artificial: false }
    }
}

impl Record {
    /// A member's name as the programmer wrote it.
    pub fn written_name<'a>(&self, member: &'a str) -> &'a str {
        member.strip_prefix("__").filter(|_| self.prefixes_captures).unwrap_or(member)
    }
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("damaged debug information: this type cannot be read")]
pub struct DamagedType;

impl TypeRef {
    pub(super) fn of(die: Option<Die>) -> Self {
        Self(die.map_or(Target::Void, Target::Described))
    }

    pub fn resolve(&self) -> Result<Arc<Type>, DamagedType> {
        match &self.0 {
            Target::Void => Ok(Type::void()),
            Target::Described(die) => die.read_type(0),
            Target::Made(ty) => Ok(ty.clone()),
        }
    }
}

impl From<Arc<Type>> for TypeRef {
    fn from(ty: Arc<Type>) -> Self {
        Self(Target::Made(ty))
    }
}

impl Type {
    pub fn new(name: impl Into<Arc<str>>, size: Option<u64>, kind: Kind) -> Self {
        Self { name: name.into(), size, kind, typedef: None }
    }

    /// As the type would have it in a structure that is not packed.
    pub fn alignment(&self) -> u64 {
        fn within(ty: &Type, budget: &mut u32) -> u64 {
            *budget = budget.saturating_sub(1);
            let of = |part: &TypeRef, budget: &mut u32| part.resolve().map_or(1, |it| within(&it, budget));
            match &ty.kind {
                _ if *budget == 0 => 1,
                Kind::Record(record) => {
                    let natural = record.fields.iter().map(|field| of(&field.ty, budget)).max().unwrap_or(1);
                    // A packed structure's size gives it away.
                    let is_packed = ty.size.is_some_and(|size| size % natural != 0);
                    record.alignment.unwrap_or(if is_packed { 1 } else { natural })
                }
                Kind::Array(array) if !array.is_vector => of(&array.element, budget),
                Kind::Scalar(Encoding::Complex(format)) => format.size(),
                Kind::Text(_) => 1,
                _ => ty.size.unwrap_or(1),
            }
            .clamp(1, 4096)
            .next_power_of_two()
        }
        within(self, &mut 1000)
    }

    pub fn void() -> Arc<Self> {
        Self::new("void", None, Kind::Void).into()
    }

    pub fn scalar(name: &str, size: u64, encoding: Encoding) -> Arc<Self> {
        Self::new(name, Some(size), Kind::Scalar(encoding)).into()
    }

    pub fn char() -> Arc<Self> {
        Self::scalar("char", 1, Encoding::Character { signed: true })
    }

    /// With the sign that it has in arithmetic there.
    pub fn char_on(processor: Processor) -> Arc<Self> {
        Self::scalar("char", 1, Encoding::Character { signed: processor.has_signed_char() })
    }

    pub fn pointer_to(target: Arc<Self>) -> Arc<Self> {
        let name = format!("{}{}*", target.name, if target.name.ends_with('*') { "" } else { " " });
        Self::new(name, Some(8), Kind::Pointer(target.into())).into()
    }

    /// A C array.
    pub fn array_of(element: Arc<Self>, counts: &[u64]) -> Arc<Self> {
        let name = counts.iter().fold(format!("{} ", element.name), |name, count| format!("{name}[{count}]"));
        let size = element.size.and_then(|size| counts.iter().try_fold(size, |size, &count| size.checked_mul(count)));
        let dimensions = counts
            .iter()
            .map(|&count| Dimension { count: Some(Property::constant(count as i64)), ..Dimension::default() })
            .collect();
        let array = ArrayType {
            element: element.into(),
            dimensions,
            column_major: false,
            is_vector: false,
            data: None,
            allocated: None,
            associated: None,
            rank: None,
        };
        Self::new(name, size, Kind::Array(array.into())).into()
    }

    pub fn union_of(name: &str, size: u64, members: impl Iterator<Item = (&'static str, Arc<Self>)>) -> Arc<Self> {
        let fields = members.map(|(name, ty)| Field::plain(name, ty, 0)).collect();
        let record = Record { name: name.to_owned(), is_union: true, fields, ..Record::default() };
        Self::new(name, Some(size), Kind::Record(record.into())).into()
    }

    /// Each member has its offset.
    pub fn structure_of(name: &str, size: u64, members: Vec<(&'static str, Arc<Self>, u64)>) -> Arc<Self> {
        let fields = members.into_iter().map(|(name, ty, offset)| Field::plain(name, ty, offset as i64)).collect();
        let record = Record { name: name.to_owned(), fields, ..Record::default() };
        Self::new(name, Some(size), Kind::Record(record.into())).into()
    }

    /// The name of the class itself, whatever typedef led to it, taken apart.
    pub fn template(&self) -> Option<Template<'_>> {
        Template::of(match &self.kind {
            Kind::Record(record) => &record.name,
            Kind::Opaque => self.name.trim_start_matches("const "),
            _ => return None,
        })
    }

    /// Whether C++ must not copy it as bytes, and so passes the address of a copy.
    pub fn is_passed_by_reference(&self) -> bool {
        fn within(ty: &Type, budget: &mut u32) -> bool {
            *budget = budget.saturating_sub(1);
            let mut is_so = |part: &TypeRef| *budget > 0 && part.resolve().is_ok_and(|part| within(&part, budget));
            match &ty.kind {
                Kind::Record(record) => record.is_passed_by_reference.unwrap_or_else(|| {
                    let is_table = |field: &Field| field.name.is_some_and(|name| name.starts_with("_vptr."));
                    record.manages_itself || record.fields.iter().any(|field| is_table(field) || is_so(&field.ty))
                }),
                Kind::Array(array) => is_so(&array.element),
                _ => false,
            }
        }
        within(self, &mut 10_000)
    }

    pub fn record(&self) -> Option<&Arc<Record>> {
        match &self.kind {
            Kind::Record(record) => Some(record),
            _ => None,
        }
    }
}
