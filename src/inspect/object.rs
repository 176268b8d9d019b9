//! A typed thing in the program, and the ways to get from it to its parts.

use std::rc::Rc;
use std::sync::Arc;

use super::home::Home;
use super::value::Value;
use super::{Absence, InspectError, Result, fail};
use crate::debuginfo::{ArrayType, Field, Kind, Property, Type, TypeRef};
use crate::target::{Address, Target};

/// Base classes and unnamed members that one search looks into.
const MAX_SEARCHED: u32 = 2000;

/// A value that is not in the program's memory.
#[derive(Clone)]
pub(super) struct Bytes {
    all: Arc<[u8]>,
    /// Which of them were optimised out. It is empty if none was.
    lost: Rc<[bool]>,
    start: i64,
}

impl Bytes {
    pub fn known(bytes: impl Into<Arc<[u8]>>) -> Self {
        Self { all: bytes.into(), lost: Rc::default(), start: 0 }
    }

    pub fn partly_known(bytes: &[Option<u8>]) -> Self {
        let all = bytes.iter().map(|byte| byte.unwrap_or(0)).collect();
        Self { all, lost: bytes.iter().map(Option::is_none).collect(), start: 0 }
    }

    fn get(&self, length: usize) -> Option<&[u8]> {
        let start = usize::try_from(self.start).ok()?;
        let is_lost = self.lost.iter().skip(start).take(length).any(|&lost| lost);
        self.all.get(start..)?.get(..length).filter(|_| !is_lost)
    }
}

/// Stretches of memory of one size that lie anywhere, seen as if each followed the last.
pub(super) struct Blocks {
    pub starts: Vec<Address>,
    pub size: u64,
}

impl Blocks {
    pub fn address(&self, offset: i64) -> Result<Address> {
        let start = self.starts.get((offset as u64 / self.size) as usize);
        start.map_or_else(|| fail("there is no such element"), |it| Ok(it.plus((offset as u64 % self.size) as i64)))
    }

    fn read(&self, target: &dyn Target, mut offset: i64, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let (part, rest) = buffer.split_at_mut(buffer.len().min((self.size - offset as u64 % self.size) as usize));
            target.read(self.address(offset)?, part)?;
            (offset, buffer) = (offset + part.len() as i64, rest);
        }
        Ok(())
    }
}

/// Bytes that are worked out only when they are read.
pub(super) trait Computation {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;
    /// Tells the targets how much is going to be read from them, if at most `limit` bytes of the result are.
    fn announce_scan(&self, limit: u64);
    /// How many computations it rests on, one within the other.
    fn depth(&self) -> u32;
    /// Whether it reads some array across the order in which that lies in memory.
    fn is_transposed(&self) -> bool;
}

#[derive(Clone)]
pub(super) enum Place<'a> {
    Memory(Address),
    /// A DWARF register, and its contents.
    Register(u16, u128),
    Bytes(Bytes),
    /// A bit field: the byte it starts in, its first bit there, and its width.
    Bits(Box<Place<'a>>, u32, u32),
    /// A pointer that was optimised away, though what it pointed to is known.
    PointsTo(Box<Place<'a>>),
    /// An offset among the nodes of a linked container, or the blocks of a deque.
    Scattered(Rc<Blocks>, i64),
    /// An offset in the result of arithmetic on arrays.
    Computed(Rc<dyn Computation + 'a>, i64),
    /// It is known only as it prints, as is a structure on another node or an argument of an MPI call.
    Shown(Rc<Value>),
    Absent(Absence),
}

impl<'a> Place<'a> {
    pub fn plus(&self, offset: i64) -> Self {
        match self {
            Self::Memory(address) => Self::Memory(address.plus(offset)),
            Self::Scattered(blocks, start) => Self::Scattered(blocks.clone(), start.wrapping_add(offset)),
            Self::Computed(result, start) => Self::Computed(result.clone(), start.wrapping_add(offset)),
            Self::Bytes(bytes) => Self::Bytes(Bytes { start: bytes.start.wrapping_add(offset), ..bytes.clone() }),
            Self::Bits(holder, first, width) => Self::Bits(holder.plus(offset).into(), *first, *width),
            _ if offset == 0 => self.clone(),
            Self::Register(_, bits) => Self::Bytes(Bytes::known(bits.to_le_bytes())).plus(offset),
            Self::Absent(why) => Self::Absent(*why),
            Self::PointsTo(_) | Self::Shown(_) => Self::Absent(Absence::OptimisedOut),
        }
    }

    /// A bit field is read without its sign.
    pub fn read(&self, target: &dyn Target, buffer: &mut [u8]) -> Result<()> {
        let lost = InspectError::Absent(Absence::OptimisedOut);
        match self {
            Self::Memory(address) => target.read(*address, buffer)?,
            Self::Register(_, bits) => buffer.copy_from_slice(bits.to_le_bytes().get(..buffer.len()).ok_or(lost)?),
            Self::Bytes(bytes) => buffer.copy_from_slice(bytes.get(buffer.len()).ok_or(lost)?),
            Self::Scattered(blocks, offset) => blocks.read(target, *offset, buffer)?,
            Self::Computed(result, offset) => result.read(*offset as u64, buffer)?,
            Self::Shown(_) => return fail("here that value can only be printed"),
            Self::Bits(holder, first, width) => {
                let mut word = [0; 16];
                holder.read(target, word.get_mut(..(first + width).div_ceil(8) as usize).ok_or(lost)?)?;
                let field = u128::from_le_bytes(word) >> first & u128::MAX >> (128 - width);
                buffer.iter_mut().zip(field.to_le_bytes()).for_each(|(to, from)| *to = from);
            }
            Self::PointsTo(_) => return Err(lost),
            Self::Absent(why) => return Err(InspectError::Absent(*why)),
        }
        Ok(())
    }
}

#[derive(Clone)]
pub(super) struct Object<'a> {
    pub ty: Arc<Type>,
    pub place: Place<'a>,
    pub home: Home<'a>,
}

pub(super) fn text_type(length: u64) -> Arc<Type> {
    Type::new(format!("character(len={length})"), Some(length), Kind::Text(Property::constant(length as i64))).into()
}

impl<'a> Object<'a> {
    pub fn read(&self, buffer: &mut [u8]) -> Result<()> {
        self.place.read(self.home.target(), buffer)
    }

    /// Another object in the same process.
    pub fn at(&self, ty: Arc<Type>, address: Address) -> Self {
        self.home.object(ty, Place::Memory(address))
    }

    /// A pointer to it, which leads into the same process.
    pub fn pointer_to_it(&self) -> Result<Self> {
        let bytes = Bytes::known(self.address()?.0.to_le_bytes());
        Ok(self.home.object(Type::pointer_to(self.ty.clone()), Place::Bytes(bytes)))
    }

    pub fn address(&self) -> Result<Address> {
        match self.place {
            Place::Memory(address) => Ok(address),
            Place::Absent(why) => Err(InspectError::Absent(why)),
            _ => fail("that has no address: it is a bit field, a computed value, or kept in a register"),
        }
    }

    pub fn address_if_any(&self) -> Option<u64> {
        if let Place::Memory(address) = self.place { Some(address.0) } else { None }
    }

    /// The address that a pointer holds.
    pub fn pointer(&self) -> Result<Address> {
        let mut word = [0; 8];
        self.read(&mut word).map(|()| Address(u64::from_le_bytes(word)))
    }

    /// What a pointer or reference refers to, by its declared type.
    pub fn referent(&self) -> Result<Self> {
        let (Kind::Pointer(target) | Kind::Reference(target)) = &self.ty.kind else {
            return fail(format!("a value of type {} is not a pointer", self.ty.name));
        };
        let place = match &self.place {
            Place::PointsTo(place) => (**place).clone(),
            Place::Absent(why) => Place::Absent(*why),
            _ => Place::Memory(self.pointer()?),
        };
        Ok(self.home.object(target.resolve()?, place))
    }

    pub fn field(&self, field: &Field) -> Result<Self> {
        let mut place = match (field.position.as_constant(), &self.place) {
            (Some(offset), place) => place.plus(offset),
            (None, Place::Memory(address)) => {
                Place::Memory(Address(field.position.evaluate(&self.home, Some(address.0), Some(address.0))? as u64))
            }
            (None, _) => Place::Absent(Absence::OptimisedOut),
        };
        if let Some((first, width)) = field.bits.filter(|(_, width)| (1..=120).contains(width)) {
            place = Place::Bits(Box::new(place.plus(first as i64 >> 3)), (first % 8) as u32, width as u32);
        }
        Ok(self.home.object(self.with_deferred_length(field, field.ty.resolve()?)?, place))
    }

    /// A member of this record, of a base class, or of an unnamed union or structure in it.
    pub fn member(&self, name: &str, is_fortran: bool) -> Result<Option<Self>> {
        if !is_fortran {
            return self.class_member(name);
        }
        let is_named = |field: &Field| field.name.is_some_and(|own| own.eq_ignore_ascii_case(name));
        // gfortran makes the parent type the first component, named after that type.
        let is_parent = |index: usize, field: &Field| {
            index == 0
                && field
                    .ty
                    .resolve()
                    .is_ok_and(|ty| Some(ty.name.to_lowercase()) == field.name.map(|name| format!("type({name})")))
        };
        self.search(&is_named, &|index, field| field.name.is_none() || is_parent(index, field), &mut { MAX_SEARCHED })
    }

    /// Like `member`, but not in the bases.
    pub fn own_member(&self, name: &str) -> Result<Option<Self>> {
        let is_named = |own: &str| self.ty.record().is_some_and(|record| record.written_name(own) == name);
        self.search(
            &|field| field.name.is_some_and(is_named),
            &|_, field| field.name.is_none() && !field.is_base,
            &mut { MAX_SEARCHED },
        )
    }

    /// gfortran gives a deferred-length component no length, and keeps that in a hidden component beside it.
    fn with_deferred_length(&self, field: &Field, ty: Arc<Type>) -> Result<Arc<Type>> {
        let is_length = |other: &&Field| {
            other
                .name
                .and_then(|name| name.strip_prefix('_')?.strip_suffix("_length"))
                .is_some_and(|name| Some(name) == field.name)
        };
        let Some(length) = self.ty.record().and_then(|record| record.fields.iter().find(is_length)) else {
            return Ok(ty);
        };
        let is_text = |element: &TypeRef| element.resolve().is_ok_and(|element| matches!(element.kind, Kind::Text(_)));
        let text = || Ok::<_, InspectError>(text_type(self.field(length)?.count()?).into());
        let kind = match &ty.kind {
            Kind::Pointer(target) if is_text(target) => Kind::Pointer(text()?),
            Kind::Array(array) if is_text(&array.element) => {
                Kind::Array(Arc::new(ArrayType { element: text()?, ..(**array).clone() }))
            }
            _ => return Ok(ty),
        };
        Ok(Arc::new(Type { kind, ..(*ty).clone() }))
    }

    /// The first field, at any depth, that is called `name` and passes `accept`.
    pub fn nested_where(&self, name: &str, accept: impl Fn(&Type) -> bool) -> Result<Self> {
        let is_wanted = |field: &Field| field.name == Some(name) && field.ty.resolve().is_ok_and(|ty| accept(&ty));
        let found = self.search(&is_wanted, &|_, _| true, &mut { MAX_SEARCHED })?;
        found.ok_or_else(|| format!("this {} is not laid out as hpd expects: it has no {name}", self.ty.name).into())
    }

    pub fn nested(&self, name: &str) -> Result<Self> {
        self.nested_where(name, |_| true)
    }

    /// For a field whose name depends on the release of its library.
    pub fn nested_any(&self, names: &[&str]) -> Result<Self> {
        names.iter().find_map(|name| self.nested(name).ok()).map_or_else(|| self.nested(names[0]), Ok)
    }

    fn search(
        &self,
        is_wanted: &dyn Fn(&Field) -> bool,
        may_hold: &dyn Fn(usize, &Field) -> bool,
        budget: &mut u32,
    ) -> Result<Option<Self>> {
        let Some(record) = self.ty.record().filter(|_| *budget > 0) else { return Ok(None) };
        *budget -= 1;
        if let Some(field) = record.fields.iter().find(|field| is_wanted(field)) {
            return self.field(field).map(Some);
        }
        for (_, field) in record.fields.iter().enumerate().filter(|(index, field)| may_hold(*index, field)) {
            if let Some(found) = self.field(field)?.search(is_wanted, may_hold, budget)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}
