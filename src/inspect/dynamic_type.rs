//! Finds what an object really is, from its C++ or Fortran table of virtual functions.

use std::sync::Arc;

use super::object::{Object, Place, text_type};
use super::{Absence, Result};
use crate::debuginfo::{Encoding, Kind, Property, RealFormat, Symbol, Type};
use crate::target::Address;

/// Offsets in gfortran's table of a type, and in its array descriptor.
const VTAB_SIZE: i64 = 8;
const DESCRIPTOR_DIMENSIONS: i64 = 40;

impl<'a> Object<'a> {
    fn symbol_at(&self, address: Address) -> Option<Symbol> {
        let mapped = self.home.target().modules().with_data_at(address)?;
        mapped.file.module()?.symbols().at(mapped.to_file(address))
    }

    fn type_named(&self, name: &str) -> Option<Arc<Type>> {
        let found = self.home.target().modules().own().filter_map(|mapped| Some(mapped.debug()?.lookup(name)));
        found
            .flat_map(|found| found.iter().filter_map(|named| named.as_type()?.resolve().ok()).collect::<Vec<_>>())
            .find(|ty| ty.record().is_some())
    }

    fn is_polymorphic(ty: &Type, depth: u32) -> bool {
        let fields = ty.record().filter(|_| depth < 16).map_or(&[][..], |record| &record.fields);
        fields.iter().take(8).any(|field| match field.name {
            Some(name) => field.is_artificial && name.starts_with("_vptr"),
            None => field.is_base && field.ty.resolve().is_ok_and(|base| Self::is_polymorphic(&base, depth + 1)),
        })
    }

    /// The whole C++ object that this one is a base of, if that is another type and can be identified.
    pub fn most_derived(&self) -> Option<Self> {
        let address = Address(self.address_if_any().filter(|_| Self::is_polymorphic(&self.ty, 0))?);
        let target = self.home.target();
        let table = Address(target.read_word(address).ok()?);
        let symbol = self.symbol_at(table)?;
        let (class, is_local) = (symbol.virtual_table_of()?, symbol.name.starts_with("_ZTVZ"));
        let ty = self
            .type_named(&format!("::{}", class.replace("(anonymous namespace)::", "")))
            // A class inside a function is indexed by its own name alone.
            .or_else(|| self.type_named(class.rsplit_once("::").filter(|_| is_local)?.1))
            .filter(|ty| ty.record().map(|record| &record.name) != self.ty.record().map(|record| &record.name))?;
        Some(self.at(ty, address.plus(target.read_word(table.plus(-16)).ok()? as i64)))
    }

    /// The data of a Fortran `CLASS` variable, with its dynamic type.
    pub fn class_data(&self) -> Result<Option<Self>> {
        if !self.ty.record().is_some_and(|record| record.name.contains("__class_")) {
            return Ok(None);
        }
        let (data, table) = (self.nested("_data")?, self.nested("_vptr")?.pointer()?);
        if data.pointer()?.0 == 0 {
            let is_allocatable = self.ty.record().is_some_and(|record| record.name.ends_with('a'));
            return Ok(Some(self.home.object(
                Type::void(),
                Place::Absent(if is_allocatable { Absence::NotAllocated } else { Absence::NotAssociated }),
            )));
        }
        // The table is called __vtab_module_Type, and only the type's first letter is a capital.
        let actual = self.symbol_at(table).and_then(|symbol| {
            let name = symbol.name.split_once("__vtab_")?.1.split('.').next()?;
            let (module, ty) = name.split_at(name.find(|c: char| c.is_ascii_uppercase())?);
            self.type_named(&format!("{module}::{ty}", module = module.trim_end_matches('_')))
                .or_else(|| self.type_named(ty))
                .or_else(|| intrinsic_type(ty))
        });
        let length = self.nested("_len").and_then(|length| length.count()).ok().filter(|&length| length > 0);
        let actual = actual.or(length.map(text_type));
        let Kind::Array(array) = &data.ty.kind else {
            let declared = data.referent()?;
            return Ok(Some(Self { ty: actual.unwrap_or(declared.ty.clone()), ..declared }));
        };
        // The strides in the debug information are for the declared type; the descriptor's own count elements.
        let (target, mut array) = (self.home.target(), (**array).clone());
        let size =
            actual.as_ref().and_then(|ty| ty.size).map_or_else(|| target.read_word(table.plus(VTAB_SIZE)), Ok)?;
        for (index, dimension) in (0..).zip(&mut array.dimensions).filter(|_| array.rank.is_none()) {
            let stride = target.read_word(data.address()?.plus(DESCRIPTOR_DIMENSIONS + 24 * index))?;
            dimension.byte_stride = Some(Property::constant(stride.wrapping_mul(size) as i64));
        }
        array.element = actual.map_or(array.element, Into::into);
        Ok(Some(Self { ty: Arc::new(Type { kind: Kind::Array(Arc::new(array)), ..(*data.ty).clone() }), ..data }))
    }
}

/// What `CLASS(*)` can hold beside derived types: `INTEGER_4_`, `REAL_8_`.
fn intrinsic_type(name: &str) -> Option<Arc<Type>> {
    let (family, kind) = name.trim_end_matches('_').split_once('_')?;
    let size: u64 = kind.parse().ok().filter(|size| [1, 2, 4, 8].contains(size))?;
    let format = if size == 4 { RealFormat::Single } else { RealFormat::Double };
    let (size, encoding) = match family {
        "INTEGER" => (size, Encoding::Integer { signed: true }),
        "LOGICAL" => (size, Encoding::Logical),
        "REAL" => (format.size(), Encoding::Real(format)),
        "COMPLEX" => (2 * format.size(), Encoding::Complex(format)),
        _ => return None,
    };
    Some(Type::scalar(&format!("{}(kind={kind})", family.to_lowercase()), size, encoding))
}
