//! The length, the items and the slices of Python's containers and of arrays.

use super::objects::{BODY, Builtin};
use super::value::{PyObject, PyValue};
use crate::inspect::arrays::{Array, Extent};
use crate::inspect::{Result, fail};

/// The most items that one operation takes from a container.
pub(super) const MAX_ITEMS: u64 = 1 << 20;

/// A subscript with its expressions evaluated.
pub(super) enum Key<'a> {
    At(PyValue<'a>),
    Slice([Option<i128>; 3]),
}

fn position(index: &PyValue<'_>, length: u64) -> Result<u64> {
    let Some(index) = index.as_integer() else {
        return fail(format!("an index must be an integer, not {}", index.type_name()));
    };
    let position = u64::try_from(if index < 0 { index + i128::from(length) } else { index }).ok();
    position
        .filter(|&position| position < length)
        .ok_or_else(|| format!("index {index} is out of range: the length is {length}").into())
}

/// The first position, the step and the count, as `slice.indices` gives them.
fn sliced([start, stop, step]: [Option<i128>; 3], length: u64) -> Result<(i64, i64, u64)> {
    let (length, step) = (i128::from(length), step.unwrap_or(1).clamp(-(1 << 62), 1 << 62));
    let (low, high) = match step {
        0 => return fail("the step of a slice cannot be 0"),
        1.. => (0, length),
        _ => (-1, length - 1),
    };
    let bound = |index: i128| if index < 0 { index + length } else { index }.clamp(low, high);
    let (first, end) = if step > 0 { (low, high) } else { (high, low) };
    let (first, end) = (start.map_or(first, bound), stop.map_or(end, bound));
    let count = ((end - first) * step.signum() + step.abs() - 1).max(0) / step.abs();
    Ok((first as i64, step as i64, count as u64))
}

fn of_array<'a>(mut array: Array<'a>, keys: &[Key<'a>]) -> Result<PyValue<'a>> {
    if keys.len() > array.extents.len() {
        return fail(format!("{} indices are too many for an array of {}", keys.len(), array.shape_text()));
    }
    for (dimension, key) in keys.iter().enumerate().rev() {
        let Extent { axis, stride, .. } = array.extents.remove(dimension);
        let first = match key {
            Key::At(index) if index.as_integer().is_some() && !matches!(index, PyValue::Bool(_)) => {
                position(index, axis.count)? as i64
            }
            Key::At(other) => {
                return fail(format!("hpd indexes an array by integers and slices, not by {}", other.type_name()));
            }
            Key::Slice(bounds) => {
                let (first, step, count) = sliced(*bounds, axis.count)?;
                array.extents.insert(dimension, Extent::new(0, Some(count), stride.wrapping_mul(step)));
                if count == 0 { 0 } else { first }
            }
        };
        array.first.place = array.first.place.plus(first.wrapping_mul(stride));
    }
    PyValue::of_array(array)
}

impl<'a> PyObject<'a> {
    /// Of a `range`: its start, its stop, its step or its length.
    pub fn range_part(&self, index: u64) -> Result<i128> {
        let part = self.at(self.python.word(self.address, BODY + 8 * index)?)?.as_integer();
        part.filter(|&part| i64::try_from(part).is_ok()).ok_or_else(|| "that range is too large".to_owned().into())
    }

    fn value_for(&self, key: &PyValue<'a>) -> Result<Option<PyValue<'a>>> {
        for entry in self.python.entries(self.address)? {
            let (own, value) = entry?;
            if self.at(own)?.equals(key)? {
                return self.at(value).map(Some);
            }
        }
        Ok(None)
    }
}

impl<'a> PyValue<'a> {
    /// Of a list or a tuple: which.
    pub fn sequence_kind(&self) -> Option<Builtin> {
        let (Self::Items(builtin, _) | Self::Object(PyObject { builtin, .. })) = self else { return None };
        Some(*builtin).filter(|builtin| matches!(builtin, Builtin::List | Builtin::Tuple))
    }

    /// `None` for what has none. A class's own `__len__` is not heeded.
    pub fn stored_length(&self) -> Result<Option<u64>> {
        Ok(Some(match self {
            Self::Text(text) => text.chars().count() as u64,
            Self::Items(_, items) => items.len() as u64,
            Self::Object(object @ PyObject { python, address, builtin, .. }) => match builtin {
                Builtin::List | Builtin::Tuple | Builtin::Bytes | Builtin::ByteArray => {
                    python.row(*address, *builtin)?.1
                }
                Builtin::Dict | Builtin::Str => python.word(*address, BODY)?,
                Builtin::Set => python.word(*address, 24)?,
                Builtin::Range => object.range_part(3)? as u64,
                _ => return Ok(None),
            },
            _ => return Ok(self.as_array().map(|array| array.extents[0].axis.count)),
        }))
    }

    pub fn refuse_own_method(&self, method: &str) -> Result<()> {
        if let Self::Object(object) = self { object.python.refuse_own_method(object.address, method) } else { Ok(()) }
    }

    pub fn length(&self) -> Result<u64> {
        self.refuse_own_method("__len__")?;
        self.stored_length()?.ok_or_else(|| format!("hpd knows no length of a {}", self.type_name()).into())
    }

    /// `position` is within the length.
    pub fn item(&self, position: u64) -> Result<Self> {
        let unknown = || fail(format!("hpd cannot index a {}", self.type_name()));
        match self {
            Self::Items(_, items) => Ok(items[position as usize].clone()),
            Self::Object(object @ PyObject { python, address, builtin, .. }) => match builtin {
                Builtin::List | Builtin::Tuple => {
                    object.at(python.word(python.row(*address, *builtin)?.0, 8 * position)?)
                }
                Builtin::Bytes | Builtin::ByteArray => {
                    Ok(Self::Int(python.byte(python.row(*address, *builtin)?.0, position)?.into()))
                }
                Builtin::Range => {
                    Ok(Self::Int(object.range_part(0)? + object.range_part(2)? * i128::from(position as i64)))
                }
                _ => unknown(),
            },
            _ => self
                .as_array()
                .map_or_else(unknown, |array| of_array(array.clone(), &[Key::At(Self::Int(position.into()))])),
        }
    }

    /// What a `for` loop would get.
    pub fn items(&self) -> Result<Vec<Self>> {
        self.refuse_own_method("__iter__")?;
        let length = self.length()?;
        match self {
            _ if length > MAX_ITEMS => {
                fail(format!("hpd takes at most {MAX_ITEMS} items of a {}; take a slice", self.type_name()))
            }
            Self::Text(text) => Ok(text.chars().map(|character| Self::Text(character.into())).collect()),
            Self::Object(it) if it.builtin == Builtin::Dict => {
                it.python.ordered_entries(it.address)?.map(|entry| it.at(entry?.0)).collect()
            }
            Self::Object(it) if it.builtin == Builtin::Set => {
                it.python.members(it.address)?.map(|member| it.at(member?)).collect()
            }
            _ => (0..length).map(|position| self.item(position)).collect(),
        }
    }

    pub fn subscripted(&self, keys: &[Key<'a>]) -> Result<Self> {
        self.refuse_own_method("__getitem__")?;
        match (self, keys) {
            _ if let Some(array) = self.as_array() => of_array(array.clone(), keys),
            (Self::Object(dict), _) if dict.builtin == Builtin::Dict => {
                let part = |key: &Key<'a>| {
                    if let Key::At(value) = key { Ok(value.clone()) } else { fail("a dict has no slices") }
                };
                let key = if let [only] = keys {
                    part(only)?
                } else {
                    Self::tuple(keys.iter().map(part).collect::<Result<Vec<_>>>()?)
                };
                dict.value_for(&key)?.ok_or_else(|| format!("the dict has no key {}", key.brief()).into())
            }
            (Self::Text(text), [key]) => {
                let characters = Vec::from_iter(text.chars());
                let (first, step, count) = match key {
                    Key::At(index) => (position(index, characters.len() as u64)? as i64, 1, 1),
                    Key::Slice(bounds) => sliced(*bounds, characters.len() as u64)?,
                };
                Ok(Self::Text((0..count as i64).map(|index| characters[(first + index * step) as usize]).collect()))
            }
            _ if self.stored_length()?.is_none() => fail(format!("hpd cannot index a {}", self.type_name())),
            (_, [Key::At(index)]) => self.item(position(index, self.length()?)?),
            (_, [Key::Slice(bounds)]) if let Some(kind) = self.sequence_kind() => {
                match sliced(*bounds, self.length()?)? {
                    (.., count) if count > MAX_ITEMS => {
                        fail(format!("hpd takes at most {MAX_ITEMS} items of a {}", self.type_name()))
                    }
                    (first, step, count) => {
                        let items = (0..count as i64).map(|index| self.item((first + index * step) as u64));
                        Ok(Self::Items(kind, items.collect::<Result<_>>()?))
                    }
                }
            }
            _ => fail(format!("hpd takes only one index of a {}", self.type_name())),
        }
    }

    pub fn is_true(&self) -> Result<bool> {
        match self {
            Self::None => Ok(false),
            _ if let Some(number) = self.as_number() => Ok(number.is_true()),
            Self::Native(_) => fail("an array is not one truth value; use any or all"),
            Self::Object(object) if self.stored_length()?.is_none() => {
                let class = object.python.class_of(object.address)?;
                let has = |method| object.python.class_attribute(class, method).map(|found| found.is_some());
                // What is written in C may have a length that hpd does not know of.
                let is_plain = object.python.is_written_in_python(class)? && !has("__bool__")? && !has("__len__")?;
                match object.builtin {
                    Builtin::Int if !object.python.has_own_operators(object.address)? => Ok(true),
                    Builtin::Function | Builtin::Module => Ok(true),
                    _ if is_plain => Ok(true),
                    _ => fail(format!(
                        "whether a {} is true is computed by code, and hpd runs no Python",
                        self.type_name()
                    )),
                }
            }
            _ => self.refuse_own_method("__bool__").and(self.length()).map(|length| length > 0),
        }
    }

    pub fn contains(&self, wanted: &Self) -> Result<bool> {
        self.refuse_own_method("__contains__")?;
        match (self, wanted) {
            (Self::Text(text), Self::Text(part)) => Ok(text.contains(part)),
            (Self::Text(_), _) => fail("only a string can be in a string"),
            _ => self.items()?.iter().try_fold(false, |is_found, item| Ok(is_found || item.equals(wanted)?)),
        }
    }

    pub fn equals(&self, other: &Self) -> Result<bool> {
        self.equals_within(other, &mut { MAX_ITEMS }, 0)
    }

    fn equals_within(&self, other: &Self, budget: &mut u64, depth: u32) -> Result<bool> {
        const MAX_DEPTH: u32 = 32;
        *budget = budget
            .checked_sub(1)
            .filter(|_| depth < MAX_DEPTH)
            .ok_or_else(|| "those are too large to compare".to_owned())?;
        let is_plain = |value: &Self| match value {
            Self::Object(object) => matches!(
                object.builtin,
                Builtin::List
                    | Builtin::Tuple
                    | Builtin::Dict
                    | Builtin::Set
                    | Builtin::Type
                    | Builtin::Function
                    | Builtin::Bytes
            ),
            Self::Native(_) => value.as_number().is_some(),
            _ => true,
        };
        self.refuse_own_method("__eq__").and(other.refuse_own_method("__eq__"))?;
        match (self, other) {
            _ if let Some(order) = self.order(other) => Ok(order.is_some_and(|order| order.is_eq())),
            (Self::None, Self::None) => Ok(true),
            _ if self.sequence_kind().is_some() && self.sequence_kind() == other.sequence_kind() => {
                let length = self.length()?;
                let is_equal = |position, budget: &mut u64| {
                    self.item(position)?.equals_within(&other.item(position)?, budget, depth + 1)
                };
                if length != other.length()? {
                    return Ok(false);
                }
                (0..length).map(|position| is_equal(position, budget)).find(|it| *it != Ok(true)).unwrap_or(Ok(true))
            }
            (Self::Object(own), Self::Object(theirs)) if own.is(theirs) => Ok(true),
            (Self::Object(own), Self::Object(theirs))
                if own.is_compared_by_identity()? && theirs.is_compared_by_identity()? =>
            {
                Ok(false)
            }
            (Self::Object(own), Self::Object(theirs)) if own.builtin == theirs.builtin => {
                fail(format!("hpd cannot compare two of {}", self.type_name()))
            }
            (Self::Object(object), _) | (_, Self::Object(object)) if object.is_compared_by_identity()? => Ok(false),
            _ if is_plain(self) && is_plain(other) && self.as_number().zip(other.as_number()).is_none() => Ok(false),
            _ => fail(format!("hpd cannot compare {} with {}", self.type_name(), other.type_name())),
        }
    }

    /// Of two real numbers or two strings. The inner `None` is for a NaN.
    pub fn order(&self, other: &Self) -> Option<Option<std::cmp::Ordering>> {
        match (self, other) {
            (Self::Text(own), Self::Text(theirs)) => Some(Some(own.cmp(theirs))),
            _ if let Some((own, theirs)) = self.as_integer().zip(other.as_integer()) => Some(Some(own.cmp(&theirs))),
            _ => {
                let (own, theirs) = (self.as_float()?, other.as_float()?);
                // A large integer may differ from the float that it rounds to.
                let whole = |value: &Self, real: f64| value.as_integer().unwrap_or(real as i128);
                Some(own.partial_cmp(&theirs).map(|order| order.then(whole(self, own).cmp(&whole(other, theirs)))))
            }
        }
    }
}

impl PyObject<'_> {
    pub fn is(&self, other: &Self) -> bool {
        self.address == other.address && std::ptr::eq(self.python.target.modules(), other.python.target.modules())
    }

    fn is_compared_by_identity(&self) -> Result<bool> {
        let is_plain =
            self.builtin == Builtin::Other && self.python.is_written_in_python(self.python.class_of(self.address)?)?;
        Ok(is_plain || matches!(self.builtin, Builtin::Function | Builtin::Module | Builtin::Type))
    }
}

#[cfg(test)]
mod tests {
    use super::sliced;

    #[test]
    fn slices_are_cut_as_python_cuts_them() {
        assert_eq!(sliced([Some(1), Some(-1), None], 5), Ok((1, 1, 3)));
        assert_eq!(sliced([None, None, Some(-2)], 5), Ok((4, -2, 3)));
        assert_eq!(sliced([Some(-9), Some(i128::MAX), Some(i128::MAX)], 5), Ok((0, 1 << 62, 1)));
        assert_eq!(sliced([Some(3), Some(1), None], 5), Ok((3, 1, 0)));
    }
}
