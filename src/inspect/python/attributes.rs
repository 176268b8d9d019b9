//! Finds an object's attributes in the order in which Python does, and refuses those that code would compute.

use super::memory::{ITEM_COUNT, Python};
use super::objects::{BODY, Builtin, HEAP_TYPE};
use crate::debuginfo::python::ManagedDict;
use crate::inspect::{InspectError, Result, fail};

const BASIC_SIZE: u64 = 32;
const ITEM_SIZE: u64 = 40;
const CLASS_DICT: u64 = 264;
const DESCRIPTOR_GET: u64 = 272;
const DESCRIPTOR_SET: u64 = 280;
const DICT_OFFSET: u64 = 288;
const INLINE_VALUES: u64 = 1 << 2;
const MANAGED_DICT: u64 = 1 << 4;
/// The kinds of a `PyMemberDef` that hold an object.
const OBJECT_MEMBERS: [i32; 2] = [6, 16];

const OPERATORS: &str = "add radd sub rsub mul rmul truediv floordiv mod pow neg abs invert and or xor lshift rshift \
    eq ne lt le gt ge bool len getitem contains array_ufunc";

impl Python<'_> {
    /// What a class or one of its bases defines.
    pub(super) fn class_attribute(&self, class: u64, name: &str) -> Result<Option<u64>> {
        let in_base = |base| self.look_up(self.word(base, CLASS_DICT)?, name);
        self.bases(class)?.into_iter().find_map(|base| in_base(base).transpose()).transpose()
    }

    /// It is an error if the object's class has this special method in Python, whose answer hpd cannot know.
    pub(super) fn refuse_own_method(&self, object: u64, method: &str) -> Result<()> {
        let class = self.class_of(object)?;
        let own = if self.class_flags(class)? & HEAP_TYPE == 0 { None } else { self.class_attribute(class, method)? };
        match own {
            Some(own) if self.builtin(own)? == Builtin::Function => {
                fail(format!("{} has its own {method}, and hpd runs no Python", self.class_name(class)?))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn has_own_operators(&self, object: u64) -> Result<bool> {
        for base in self.bases(self.class_of(object)?)? {
            let dict = if self.class_flags(base)? & HEAP_TYPE == 0 { continue } else { self.word(base, CLASS_DICT)? };
            let is_operator = |name: &str| {
                OPERATORS.split(' ').any(|it| name.strip_prefix("__").and_then(|it| it.strip_suffix("__")) == Some(it))
            };
            if self.by_name(self.entries(dict)?)?.iter().any(|(name, _)| is_operator(name)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The name under which a class keeps an attribute such as `__size`.
    fn mangled(&self, object: u64, name: &str) -> Option<String> {
        let own = (name.starts_with("__") && !name.ends_with("__")).then(|| self.attributes(object).ok())??;
        let names = Vec::from_iter(
            own.into_iter().map(|(own, _)| own).filter(|own| own.starts_with('_') && own.ends_with(name)),
        );
        <[String; 1]>::try_from(names).ok().map(|[only]| only)
    }

    /// What `vars` would give.
    fn instance_attributes(&self, object: u64) -> Result<Vec<(String, u64)>> {
        let class = self.class_of(object)?;
        let (flags, managed) = (self.class_flags(class)?, self.layout.managed_dict);
        let (dict, values) = if flags & MANAGED_DICT != 0 && managed != ManagedDict::Never {
            match (self.word(object.wrapping_sub(24), 0)?, managed) {
                (0, ManagedDict::OwnPointer) => (0, self.word(object.wrapping_sub(32), 0)?),
                (word, ManagedDict::TaggedPointer) if word & 1 == 1 => (0, word.wrapping_add(1)),
                (0, ManagedDict::Inline) if flags & INLINE_VALUES != 0 => {
                    (0, object.wrapping_add(self.word(class, BASIC_SIZE)?))
                }
                (dict, _) => (dict, 0),
            }
        } else {
            (self.dict_at_offset(object, class)?, 0)
        };
        match (dict, values) {
            (0, 0) => Ok(Vec::new()),
            (0, _) => self.by_name(self.keyed(self.word(class, self.layout.shared_keys)?, Some(values))?),
            _ => self.by_name(self.entries(dict)?),
        }
    }

    fn dict_at_offset(&self, object: u64, class: u64) -> Result<u64> {
        match self.word(class, DICT_OFFSET)? as i64 {
            0 => Ok(0),
            offset @ 1.. => self.word(object, offset as u64),
            from_end => {
                let items =
                    (self.word(object, ITEM_COUNT)? as i64).unsigned_abs().wrapping_mul(self.word(class, ITEM_SIZE)?);
                let size = items.wrapping_add(self.word(class, BASIC_SIZE)?).wrapping_add(7) & !7;
                self.word(object, size.wrapping_add_signed(from_end))
            }
        }
    }

    /// What a slot or a named tuple's field holds, which is 0 if it is not set. `None` for any other descriptor.
    fn stored_by(&self, descriptor: u64, object: u64) -> Result<Option<u64>> {
        match self.type_name(descriptor)?.rsplit('.').next() {
            Some("member_descriptor") => {
                let member = self.word(descriptor, 40)?;
                OBJECT_MEMBERS
                    .contains(&self.int(member, 8)?)
                    .then(|| self.word(object, self.word(member, 16)?))
                    .transpose()
            }
            Some("_tuplegetter") if self.builtin(object)? == Builtin::Tuple => {
                let index = self.word(descriptor, BODY)?;
                Ok(self.tuple(object, index.min(1 << 16) + 1)?.get(index as usize).copied())
            }
            _ => Ok(None),
        }
    }

    /// Those in its slots, and then those in its dictionary.
    pub(super) fn attributes(&self, object: u64) -> Result<Vec<(String, u64)>> {
        let mut found = Vec::new();
        for base in self.bases(self.class_of(object)?)?.into_iter().rev() {
            let dict = if self.class_flags(base)? & HEAP_TYPE == 0 { continue } else { self.word(base, CLASS_DICT)? };
            for (name, descriptor) in self.by_name(self.entries(dict)?)? {
                found
                    .extend(self.stored_by(descriptor, object)?.filter(|&value| value != 0).map(|value| (name, value)));
            }
        }
        found.extend(self.instance_attributes(object)?);
        Ok(found)
    }

    pub(super) fn attribute(&self, object: u64, name: &str) -> Result<u64> {
        let mangled = self.mangled(object, name);
        let name = mangled.as_deref().unwrap_or(name);
        let (class, is_class) = (self.class_of(object)?, self.builtin(object)? == Builtin::Type);
        let owner = self.class_name(if is_class { object } else { class })?;
        let computed = || fail(format!("{owner}.{name} is computed by code, and hpd runs no Python"));
        let absent = || InspectError::Failed(format!("this {owner} has no attribute {name} that hpd can read"));
        if is_class {
            return self.class_attribute(object, name)?.ok_or_else(absent);
        }
        self.refuse_own_method(object, "__getattribute__")?;
        let of_class = self.class_attribute(class, name)?;
        let has =
            |slot| of_class.map_or(Ok(false), |it| self.word(self.class_of(it)?, slot).map(|function| function != 0));
        if let Some(descriptor) = of_class.filter(|_| has(DESCRIPTOR_SET) == Ok(true)) {
            return self
                .stored_by(descriptor, object)?
                .map_or_else(computed, |it| Some(it).filter(|&it| it != 0).ok_or_else(absent));
        }
        match (self.instance_attributes(object)?.into_iter().find(|(own, _)| own == name), of_class) {
            (Some((_, value)), _) => Ok(value),
            (None, Some(value)) if has(DESCRIPTOR_GET)? && self.builtin(value)? != Builtin::Function => computed(),
            (None, value) => value.ok_or_else(absent),
        }
    }
}
