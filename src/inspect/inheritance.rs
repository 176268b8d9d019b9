//! C++ base classes: which one a member belongs to, and converting pointers among them.

use std::sync::Arc;

use super::object::{Object, Place};
use super::{Result, fail};
use crate::debuginfo::Type;
use crate::target::Address;

const MAX_BASES: usize = 256;

fn class_name(ty: &Type) -> &str {
    ty.record().map_or("", |record| &record.name)
}

impl<'a> Object<'a> {
    /// This object, then its bases and theirs. A virtual base comes once.
    pub fn with_bases(&self) -> Vec<Self> {
        let (mut all, mut next) = (vec![self.clone()], 0);
        while let Some(class) = all.get(next).filter(|_| all.len() < MAX_BASES).cloned() {
            let bases = class.ty.record().into_iter().flat_map(|record| &record.fields).filter(|field| field.is_base);
            for base in bases.rev().filter_map(|field| class.field(field).ok()) {
                let is_same = |known: &Self| {
                    class_name(&known.ty) == class_name(&base.ty) && known.address_if_any() == base.address_if_any()
                };
                if !all.iter().any(is_same) {
                    all.push(base);
                }
            }
            next += 1;
        }
        all
    }

    /// A member that this class or a base declares. `Base::name` picks the base.
    pub fn class_member(&self, name: &str) -> Result<Option<Self>> {
        if let Some((class, name)) = name.rsplit_once("::") {
            let is_named = |base: &Self| {
                let full = class_name(&base.ty);
                [full, full.split('<').next().unwrap_or(full)]
                    .iter()
                    .any(|own| format!("::{own}").ends_with(&format!("::{class}")))
            };
            return self.with_bases().into_iter().find(is_named).map_or(Ok(None), |base| base.class_member(name));
        }
        let mut found = Vec::new();
        for class in self.with_bases() {
            found.extend(class.own_member(name)?.map(|member| (class, member)));
        }
        // A declaration hides those in the bases of its class.
        let hidden: Vec<Self> = found.iter().flat_map(|(class, _)| class.with_bases().split_off(1)).collect();
        found.retain(|(class, _)| {
            !hidden.iter().any(|base| {
                class_name(&base.ty) == class_name(&class.ty) && base.address_if_any() == class.address_if_any()
            })
        });
        if found.len() > 1 {
            let names: Vec<String> =
                found.iter().map(|(class, _)| format!("{}::{name}", class_name(&class.ty))).collect();
            return fail(format!("{name} is ambiguous: {}", names.join(", ")));
        }
        Ok(found.pop().map(|(_, member)| member))
    }

    /// The names of this class and its bases, in which static members are looked for.
    pub fn class_names(&self) -> Vec<String> {
        self.with_bases().iter().map(|class| class_name(&class.ty).to_owned()).collect()
    }

    /// The address of this object's base of that class.
    pub fn upcast(&self, class: &Type) -> Option<Address> {
        let base = self
            .with_bases()
            .into_iter()
            .find(|base| class.record().is_some() && class_name(&base.ty) == class_name(class));
        if self.address_if_any()? == 0 { base.map(|_| Address(0)) } else { base?.address().ok() }
    }

    /// Where a pointer to this object points after a cast to a pointer to `class`, if the two are related.
    pub fn cast_to(&self, class: &Arc<Type>) -> Option<Address> {
        let downcast = || {
            let own = self.address().ok().filter(|address| address.0 != 0)?;
            let trial = Self { ty: class.clone(), place: Place::Memory(own), ..self.clone() };
            Some(Address(own.0.wrapping_sub(trial.upcast(&self.ty)?.0.wrapping_sub(own.0))))
        };
        self.upcast(class).or_else(|| self.most_derived()?.upcast(class)).or_else(downcast)
    }
}
