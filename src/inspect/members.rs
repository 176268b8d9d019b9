//! The members that a structure or a class shows, with those that it inherits.

use super::Result;
use super::context::Context;
use super::object::Object;
use super::presentation::Members;
use crate::debuginfo::{Field, without_default_arguments};

/// How many unnamed structures and unions are opened for one record. Damaged types can nest them without end.
const MAX_UNNAMED: u32 = 256;

pub(super) type Member<'a> = (String, Result<Object<'a>>);

impl<'a> Object<'a> {
    /// Without those of the bases, and those that the compiler added for itself.
    pub fn own_members(&self) -> Result<Vec<Member<'a>>> {
        self.members_within(&mut { MAX_UNNAMED })
    }

    fn members_within(&self, unnamed_left: &mut u32) -> Result<Vec<Member<'a>>> {
        let Some(record) = self.ty.record() else { return Ok(Vec::new()) };
        let is_hidden = |field: &Field| field.is_artificial && field.name.is_some_and(|name| name.starts_with('_'));
        let mut members = Vec::new();
        for field in record.fields.iter().filter(|field| !field.is_base && !is_hidden(field)) {
            match (field.name, self.field(field)) {
                (Some(name), member) => members.push((record.written_name(name).to_owned(), member)),
                // The members of an unnamed union are the structure's own.
                (None, Ok(inner)) if inner.ty.record().is_some() && *unnamed_left > 0 => {
                    *unnamed_left -= 1;
                    members.extend(inner.members_within(unnamed_left)?);
                }
                (None, member) => members.push((format!("<{}>", field.ty.resolve()?.name), member)),
            }
        }
        Ok(members)
    }
}

impl<'a> Context<'a> {
    /// Those of the bases come first.
    pub(super) fn all_members(&self, object: &Object<'a>, shown: Members) -> Result<Vec<Member<'a>>> {
        let (mut members, mut bases) = (Vec::new(), object.with_bases().split_off(1));
        // A base that is a container, or has a view, stands as one member for itself and its own bases.
        let is_whole = |base: &Object<'a>| {
            shown == Members::Viewed
                && (self.has_view(base) || !matches!((base.entries(0), base.array()), (Ok(None), Ok(None))))
        };
        while let Some(whole) = bases.iter().find(|base| is_whole(base)).cloned() {
            let covered = whole.class_names();
            bases.retain(|base| base.ty.record().is_none_or(|record| !covered.contains(&record.name)));
            members.push((format!("<{}>", without_default_arguments(&whole.ty.name)), Ok(whole)));
        }
        for base in bases.iter().rev() {
            // A name that is hidden or ambiguous gets its class in front.
            let is_plain = |name: &str| {
                object.class_member(name).is_ok_and(|member| {
                    member.and_then(|member| member.address_if_any())
                        == base.own_member(name).ok().flatten().and_then(|member| member.address_if_any())
                })
            };
            members.extend(base.own_members()?.into_iter().map(|(name, member)| {
                (if is_plain(&name) { name } else { format!("{}::{name}", base.ty.name) }, member)
            }));
        }
        members.extend(object.own_members()?);
        Ok(members)
    }
}
