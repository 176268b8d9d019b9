//! C++'s pointers to members, as the Itanium ABI lays them out.

use super::context::Context;
use super::object::{Object, Place};
use super::operand::Operand;
use super::{Result, fail};
use crate::debuginfo::Kind;
use crate::target::Address;

/// A pointer to data holds an offset, so 0 cannot stand for null.
const NULL_OFFSET: i64 = -1;

impl Object<'_> {
    /// `&Point::y`.
    pub fn member_pointer_text(&self) -> Result<String> {
        let Kind::MemberPointer { class, member } = &self.ty.kind else {
            return fail("that is no pointer to a member");
        };
        let (word, member, whole) = (self.pointer()?.0, member.resolve()?, self.at(class.resolve()?, Address(0)));
        let classes = whole.with_bases();
        let mut records = classes.iter().filter_map(|class| Some((class, class.ty.record()?)));
        let mut words = [0; 2];
        if matches!(member.kind, Kind::Function(_)) {
            self.read(bytemuck::cast_slice_mut(&mut words))?;
        }
        let slot = self.home.target().processor().virtual_slot(words);
        let name = match (&member.kind, word as i64) {
            (Kind::Function(_), _) if slot.is_some() => records
                .flat_map(|(_, record)| &record.methods)
                .find(|method| method.virtual_slot() == slot)
                .map(|method| method.qualified_name()),
            (Kind::Function(_), 0) | (_, NULL_OFFSET) => return Ok("nullptr".to_owned()),
            (Kind::Function(_), _) => self.home.target().modules().name_of(Address(word)),
            _ => records.find_map(|(class, record)| {
                let is_it = |it: Object<'_>| it.address_if_any() == Some(word) && it.ty.size == member.size;
                let field =
                    record.fields.iter().find(|field| field.name.is_some() && class.field(field).is_ok_and(is_it))?;
                Some(format!("{}::{}", record.name, field.name?))
            }),
        };
        Ok(name
            .map_or_else(|| format!("an unknown member of {} ({word:#x})", whole.ty.name), |name| format!("&{name}")))
    }
}

impl<'a> Context<'a> {
    /// `object.*pointer` or `object->*pointer`.
    pub(super) fn member_at(&self, object: &Operand<'a>, pointer: &Operand<'a>) -> Result<Operand<'a>> {
        let (Operand::Object(pointer), Some(Kind::MemberPointer { class, member })) = (pointer, pointer.kind()) else {
            return fail(format!("a value of type {} is not a pointer to a member", pointer.type_name()));
        };
        let (class, member, offset) = (class.resolve()?, member.resolve()?, pointer.pointer()?.0 as i64);
        let part_of = |whole: Object<'a>| Some((whole.upcast(&class)?, whole.home));
        let part = object.object().cloned().and_then(part_of).or_else(|| self.pointee(object).ok()?.and_then(part_of));
        match part {
            _ if matches!(member.kind, Kind::Function(_)) => {
                fail("call the method by its name; print shows which it is")
            }
            _ if offset == NULL_OFFSET => fail("that pointer to a member is null"),
            Some((start, home)) => Ok(Operand::Object(home.object(member, Place::Memory(start.plus(offset))))),
            None => fail(format!("a value of type {} is not a {} in memory", object.type_name(), class.name)),
        }
    }
}
