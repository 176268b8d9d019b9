//! Tells what a Python object is, and reads numbers and the built-in containers.

use std::collections::HashMap;

use num_bigint::{BigInt, Sign};

use super::memory::{BYTES_TEXT, ITEM_COUNT, Python, damaged};
use crate::debuginfo::python::ManagedDict;
use crate::inspect::{Result, fail};

const TYPE: u64 = 8;
const TYPE_NAME: u64 = 24;
const TYPE_FLAGS: u64 = 168;
const TYPE_ORDER: u64 = 344;
const MAX_BASES: u64 = 256;
pub(super) const HEAP_TYPE: u64 = 1 << 9;
/// Where the contents of most objects start.
pub(super) const BODY: u64 = 16;

const DIGIT_BITS: usize = 30;
/// Python itself refuses to print much longer ones.
const MAX_DIGITS: u64 = 500;
/// Of a dictionary or a set, which are searched from one end.
const MAX_ENTRIES: u64 = 1 << 22;

/// The addresses of a key and its value.
type Entry = (u64, u64);

/// The built-in class that an object is an instance of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Builtin {
    None,
    Bool,
    Int,
    Float,
    Complex,
    Str,
    Bytes,
    ByteArray,
    List,
    Tuple,
    Dict,
    Set,
    Range,
    Function,
    Module,
    Type,
    Exception,
    NumpyArray,
    NumpyScalar,
    Other,
}

const BUILTINS: [(&str, Builtin); 20] = [
    ("NoneType", Builtin::None),
    ("bool", Builtin::Bool),
    ("int", Builtin::Int),
    ("float", Builtin::Float),
    ("complex", Builtin::Complex),
    ("str", Builtin::Str),
    ("bytes", Builtin::Bytes),
    ("bytearray", Builtin::ByteArray),
    ("list", Builtin::List),
    ("tuple", Builtin::Tuple),
    ("dict", Builtin::Dict),
    ("set", Builtin::Set),
    ("frozenset", Builtin::Set),
    ("range", Builtin::Range),
    ("function", Builtin::Function),
    ("module", Builtin::Module),
    ("type", Builtin::Type),
    ("BaseException", Builtin::Exception),
    ("numpy.ndarray", Builtin::NumpyArray),
    ("numpy.generic", Builtin::NumpyScalar),
];

impl Builtin {
    /// Whether an expression works with a copy of it, or with an array of hpd's.
    pub fn is_copied_out(self) -> bool {
        matches!(self, Self::Int | Self::Float | Self::Complex | Self::Str | Self::NumpyArray | Self::NumpyScalar)
    }
}

impl Python<'_> {
    pub(super) fn class_of(&self, object: u64) -> Result<u64> {
        self.word(object, TYPE)
    }

    /// With its module in front, if it is written in C.
    pub(super) fn class_name(&self, class: u64) -> Result<String> {
        self.c_name(self.word(class, TYPE_NAME)?)
    }

    pub(super) fn type_name(&self, object: u64) -> Result<String> {
        self.class_name(self.class_of(object)?)
    }

    pub(super) fn class_flags(&self, class: u64) -> Result<u64> {
        self.word(class, TYPE_FLAGS)
    }

    /// The class and its bases, in the order in which they are searched.
    pub(super) fn bases(&self, class: u64) -> Result<Vec<u64>> {
        self.tuple(self.word(class, TYPE_ORDER)?, MAX_BASES)
    }

    pub(super) fn derives_from(&self, class: u64, name: &str) -> Result<bool> {
        Ok(self.bases(class)?.into_iter().any(|base| self.class_name(base).is_ok_and(|own| own == name)))
    }

    /// Whether it and all its bases but `object` are classes of Python's own making.
    pub(super) fn is_written_in_python(&self, class: u64) -> Result<bool> {
        // One that is made at run time from C has its module in its name.
        let is_so = |&base: &u64| Ok(self.class_flags(base)? & HEAP_TYPE != 0 && !self.class_name(base)?.contains('.'));
        self.bases(class)?.iter().rev().skip(1).map(is_so).find(|it| *it != Ok(true)).unwrap_or(Ok(true))
    }

    pub(super) fn builtin(&self, object: u64) -> Result<Builtin> {
        let mut found = Builtin::Other;
        for base in self.bases(self.class_of(object)?)? {
            // The program may call a class of its own `list`.
            let name = if self.class_flags(base)? & HEAP_TYPE == 0 { self.class_name(base)? } else { continue };
            let builtin = BUILTINS.iter().find(|(own, _)| *own == name).map(|it| it.1);
            // NumPy's `float64` and `str_` are instances of Python's classes too, which say more.
            if let (Some(builtin), Builtin::Other | Builtin::NumpyScalar) = (builtin, found) {
                found = builtin;
            }
        }
        Ok(found)
    }

    pub(super) fn integer(&self, object: u64) -> Result<BigInt> {
        let size = self.word(object, BODY)?;
        let (count, is_negative) = match self.layout.has_tagged_integers {
            true => (size >> 3, size & 3 == 2),
            false => ((size as i64).unsigned_abs(), (size as i64) < 0),
        };
        if count > MAX_DIGITS {
            return fail(format!("hpd reads an integer of at most {} bits", MAX_DIGITS as usize * DIGIT_BITS));
        }
        let digit =
            |sum: BigInt, index| Ok(sum << DIGIT_BITS | BigInt::from(self.int(object, BODY + 8 + 4 * index)? as u32));
        let size: Result<BigInt> = (0..count).rev().try_fold(BigInt::ZERO, digit);
        Ok(BigInt::from_biguint(if is_negative { Sign::Minus } else { Sign::Plus }, size?.into_parts().1))
    }

    /// Where the items of a list or a tuple are, or the contents of `bytes` or a `bytearray`, and their number.
    pub(super) fn row(&self, object: u64, builtin: Builtin) -> Result<(u64, u64)> {
        let start = match builtin {
            Builtin::List => self.word(object, 24)?,
            Builtin::ByteArray => self.word(object, 40)?,
            Builtin::Bytes => object.wrapping_add(BYTES_TEXT),
            _ => object.wrapping_add(self.layout.tuple_items),
        };
        match self.word(object, ITEM_COUNT)? {
            count if count >> 48 != 0 => damaged(),
            count => Ok((start, count)),
        }
    }

    fn bounded(count: u64) -> Result<std::ops::Range<u64>> {
        if count > MAX_ENTRIES {
            return fail(format!("hpd reads a dictionary or a set of at most {MAX_ENTRIES} entries"));
        }
        Ok(0..count)
    }

    /// The keys and values of a dictionary, in order.
    pub(super) fn entries(&self, dict: u64) -> Result<impl Iterator<Item = Result<Entry>>> {
        let values = self.word(dict, 40)?;
        self.keyed(self.word(dict, 32)?, (values != 0).then_some(values))
    }

    /// The same, but an `OrderedDict` has an order of its own.
    pub(super) fn ordered_entries(&self, dict: u64) -> Result<Box<dyn Iterator<Item = Result<Entry>> + '_>> {
        const FIRST_NODE: u64 = 48;
        const NEXT_NODE: u64 = 16;
        if !self.derives_from(self.class_of(dict)?, "collections.OrderedDict")? {
            return Ok(Box::new(self.entries(dict)?));
        }
        let values = self.entries(dict)?.collect::<Result<HashMap<_, _>>>()?;
        let nodes = self.list(self.word(dict, FIRST_NODE), NEXT_NODE, values.len());
        let entry = move |node| {
            values.get_key_value(&self.word(node, 0)?).map_or_else(damaged, |(&key, &value)| Ok((key, value)))
        };
        Ok(Box::new(nodes.map(entry)))
    }

    /// `values` is there if instances share the keys.
    pub(super) fn keyed(&self, keys: u64, values: Option<u64>) -> Result<impl Iterator<Item = Result<Entry>>> {
        let (start, has_hashes, count) = if self.layout.has_key_kinds {
            (32 + (1 << self.byte(keys, 9)?.min(48)), self.byte(keys, 10)? == 0, self.word(keys, 24)?)
        } else {
            let size = self.word(keys, 8)?;
            let index_size =
                [(0xff, 1), (0xffff, 2), (0xffff_ffff, 4)].iter().find(|it| size <= it.0).map_or(8, |it| it.1);
            (size.wrapping_mul(index_size).wrapping_add(40), true, self.word(keys, 32)?)
        };
        let (first, size) =
            (keys.wrapping_add(start).wrapping_add(if has_hashes { 8 } else { 0 }), if has_hashes { 24 } else { 16 });
        let entry = move |index: u64| {
            let value = match values {
                Some(values) => self.word(values, self.layout.dict_values + 8 * index)?,
                None => self.word(first, index * size + 8)?,
            };
            Ok((self.word(first, index * size)?, value))
        };
        let order =
            values.filter(|_| self.layout.has_key_kinds).map(|values| self.insertion_order(values)).transpose()?;
        let indices =
            Self::bounded(if order.is_some() { 0 } else { count })?.chain(order.into_iter().flatten().map(u64::from));
        Ok(indices.map(entry).filter(|entry| !matches!(entry, Ok((_, 0)))))
    }

    /// The indices of the shared keys that an instance has values for, as it got them.
    fn insertion_order(&self, values: u64) -> Result<Vec<u8>> {
        if self.layout.managed_dict == ManagedDict::Inline {
            let (capacity, count) = (u64::from(self.byte(values, 0)?), self.byte(values, 1)?);
            return self.bytes(values.wrapping_add(self.layout.dict_values + 8 * capacity), count.into());
        }
        // Before 3.13 they lie in front of the values, backwards.
        let count = u64::from(self.byte(values.wrapping_sub(2), 0)?);
        Ok(self.bytes(values.wrapping_sub(2 + count), count)?.into_iter().rev().collect())
    }

    /// In the order of its table, as Python has them.
    pub(super) fn members(&self, set: u64) -> Result<impl Iterator<Item = Result<u64>>> {
        let table = self.word(set, 40)?;
        // One that has been removed has the hash -1.
        let member = move |index: u64| {
            Ok(if self.word(table, 16 * index + 8)? == u64::MAX { 0 } else { self.word(table, 16 * index)? })
        };
        Ok(Self::bounded(self.word(set, 32)?.saturating_add(1))?.map(member).filter(|member| *member != Ok(0)))
    }

    /// The entries whose keys are strings.
    pub(super) fn by_name(&self, entries: impl Iterator<Item = Result<(u64, u64)>>) -> Result<Vec<(String, u64)>> {
        let mut named = Vec::new();
        for entry in entries {
            let (key, value) = entry?;
            if self.is_string(key)? {
                named.push((self.name(key)?, value));
            }
        }
        Ok(named)
    }

    fn is_string(&self, object: u64) -> Result<bool> {
        const STRING_SUBCLASS: u64 = 1 << 28;
        Ok(self.class_flags(self.class_of(object)?)? & STRING_SUBCLASS != 0)
    }

    /// `dict` may be 0, for none.
    pub(super) fn look_up(&self, dict: u64, name: &str) -> Result<Option<u64>> {
        let length = name.chars().count() as u64;
        for entry in (dict != 0).then(|| self.entries(dict)).transpose()?.into_iter().flatten() {
            let (key, value) = entry?;
            if self.word(key, BODY)? == length && self.is_string(key)? && self.name(key)? == name {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }
}
