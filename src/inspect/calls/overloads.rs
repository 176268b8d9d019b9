//! Chooses among overloads as C++ does, by how well each argument fits its parameter.

use std::sync::Arc;

use super::callees::{Callee, Overloads};
use crate::debuginfo::{Encoding, Kind, Language, Parameter, RealFormat, Type};
use crate::inspect::assign::can_point_to;
use crate::inspect::context::Context;
use crate::inspect::number::Number;
use crate::inspect::object::Object;
use crate::inspect::operand::Operand;
use crate::inspect::{Result, fail};

const MAX_LISTED: usize = 8;

/// The best comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Exact,
    /// The same but for `const` or for its name, as `long` and `long long` are.
    Equivalent,
    Promotion,
    Conversion,
    /// It makes a `std::string`.
    Construction,
    /// C++ would want a cast: a number for a pointer or an enumerator.
    Forced,
    Variadic,
}

pub(super) fn is_std_string(ty: &Type) -> bool {
    ty.record().is_some_and(|record| record.name.starts_with("std::__cxx11::basic_string<char,"))
}

pub(super) fn is_same_type(a: &Type, b: &Type) -> bool {
    match (&a.kind, &b.kind) {
        (Kind::Scalar(first), Kind::Scalar(second)) => first == second && a.size == b.size,
        (Kind::Record(first), Kind::Record(second)) => first.name == second.name && a.size == b.size,
        (Kind::Enumeration { members: first, .. }, Kind::Enumeration { members: second, .. }) => first == second,
        (Kind::Pointer(_), Kind::Pointer(_)) | (Kind::Array(_), Kind::Array(_)) => {
            a.size == b.size && plain_name(a) == plain_name(b)
        }
        (Kind::Void, Kind::Void) | (Kind::Function(_), Kind::Function(_)) => true,
        _ => a.name == b.name,
    }
}

fn plain_name(ty: &Type) -> String {
    ty.name.replace("const", "").replace(' ', "")
}

/// The parameters that the caller writes.
pub(super) fn written_parameters(callee: &Callee<'_>) -> Vec<Parameter> {
    let all = callee.routine.map(|routine| routine.parameters()).unwrap_or_default();
    match callee.routine.map(|routine| routine.language()) {
        // gfortran calls assumed-shape arguments artificial, but its real inventions have odd names.
        Some(Language::Fortran) => {
            all.into_iter().filter(|it| !it.name.unwrap_or("_").starts_with(['_', '.'])).collect()
        }
        _ => all.into_iter().filter(|parameter| !parameter.is_artificial).collect(),
    }
}

impl<'a> Context<'a> {
    pub(super) fn best_overload(
        &self,
        Overloads { name, candidates }: Overloads<'a>,
        arguments: &[Operand<'a>],
    ) -> Result<Callee<'a>> {
        let viable: Vec<_> = candidates.iter().filter_map(|it| Some((it, self.fits(it, arguments).ok()?))).collect();
        let beats =
            |fits: &[Fit], others: &[Fit]| fits.iter().zip(others).all(|(own, other)| own <= other) && fits != others;
        let mut best: Vec<_> =
            viable.iter().filter(|(_, fits)| !viable.iter().any(|(_, others)| beats(others, fits))).collect();
        // A temporary prefers `T &&` to `const T &`. The object of a method is taken to be no temporary.
        let preference = |callee: &Callee<'a>| {
            let moved = written_parameters(callee).iter().filter(|it| it.is_rvalue_reference).count();
            (!callee.routine.is_some_and(|it| it.is_for_temporaries()), moved)
        };
        if best.len() > 1 {
            let most = best.iter().map(|(callee, _)| preference(callee)).max();
            best.retain(|(callee, _)| Some(preference(callee)) == most);
        }
        let listed = |callees: &mut dyn Iterator<Item = &Callee<'a>>| {
            let types = callees.take(MAX_LISTED).filter_map(|it| Some(it.routine?.type_name()));
            types.collect::<Vec<_>>().join("; ")
        };
        match (&best[..], &candidates[..]) {
            ([(only, _)], _) => Ok((*only).clone()),
            ([], [only]) => fail(format!(
                "{name} {}",
                self.fits(only, arguments).err().map(|why| why.to_string()).unwrap_or_default()
            )),
            ([], _) => {
                let types: Vec<_> = arguments.iter().map(Operand::type_name).collect();
                let takes_more = candidates.iter().any(|it| written_parameters(it).len() > arguments.len());
                let hint = if takes_more { ", and hpd supplies no default arguments" } else { "" };
                let others = listed(&mut candidates.iter());
                fail(format!("no {name} takes ({}){hint}; there are {others}", types.join(", ")))
            }
            _ => fail(format!("{name} is ambiguous here: {}", listed(&mut best.iter().map(|(callee, _)| *callee)))),
        }
    }

    /// For the object and each argument. The error follows the function's name.
    fn fits(&self, callee: &Callee<'a>, arguments: &[Operand<'a>]) -> Result<Vec<Fit>> {
        let Some(routine) = callee.routine else { return Ok(Vec::new()) };
        let parameters = written_parameters(callee);
        if arguments.len() < parameters.len() || arguments.len() > parameters.len() && !routine.is_variadic() {
            let (count, least) = (parameters.len(), if routine.is_variadic() { "at least " } else { "" });
            let hint = match routine.language() {
                Language::Cpp if arguments.len() < count => "; give those with defaults too",
                Language::Fortran if arguments.len() < count => "; give null() for an optional one that you leave out",
                _ => "",
            };
            return fail(format!(
                "takes {least}{count} argument{}, not {}{hint}",
                if count == 1 { "" } else { "s" },
                arguments.len()
            ));
        }
        let is_const = callee.this.as_ref().is_some_and(|this| this.ty.name.starts_with("const "));
        let mut fits = vec![if routine.is_const_method() == is_const { Fit::Exact } else { Fit::Equivalent }];
        for (index, argument) in arguments.iter().enumerate() {
            let Some(parameter) = parameters.get(index) else {
                fits.push(Fit::Variadic);
                continue;
            };
            let ty = parameter.ty.resolve().map_err(|error| format!("has {error}"))?;
            // Fortran has no overloads in its debug information, so its arguments are checked as they are passed.
            let fit = if routine.language() == Language::Fortran {
                Some(Fit::Exact)
            } else {
                self.fit(parameter, &ty, argument)
            };
            fits.push(
                fit.ok_or_else(|| {
                    format!("takes {} as argument {}, not {}", ty.name, index + 1, argument.type_name())
                })?,
            );
        }
        Ok(fits)
    }

    /// The object that a reference to `wanted` can be bound to without a copy.
    pub(super) fn bindable(&self, wanted: &Type, argument: &Operand<'a>) -> Option<Object<'a>> {
        let Operand::Object(object) = argument else { return None };
        object.with_bases().into_iter().find(|part| is_same_type(&part.ty, wanted) && part.bit_width().is_none())
    }

    fn fit(&self, parameter: &Parameter, ty: &Arc<Type>, argument: &Operand<'a>) -> Option<Fit> {
        let Kind::Reference(target) = &ty.kind else { return self.value_fit(ty, argument) };
        let (target, takes_temporary) =
            (target.resolve().ok()?, parameter.is_const_reference || parameter.is_rvalue_reference);
        let Some(part) = self.bindable(&target, argument) else {
            return self.value_fit(&target, argument).filter(|_| takes_temporary);
        };
        let is_variable = !matches!(part.place, crate::inspect::object::Place::Bytes(_))
            && part.address().ok().is_none_or(|address| !self.calls.is_temporary(address));
        let is_whole = matches!(argument, Operand::Object(object) if is_same_type(&object.ty, &target));
        match (is_variable, parameter.is_rvalue_reference) {
            (true, true) => None,
            (false, _) if !takes_temporary => None,
            _ if !is_whole => Some(Fit::Conversion),
            _ if parameter.is_const_reference && !part.ty.name.starts_with("const ") => Some(Fit::Equivalent),
            _ => Some(Fit::Exact),
        }
    }

    fn value_fit(&self, ty: &Arc<Type>, argument: &Operand<'a>) -> Option<Fit> {
        let pointee = self.pointee(argument).ok()?;
        let is_character =
            |ty: &Type| matches!(ty.kind, Kind::Scalar(Encoding::Character { .. })) && ty.size == Some(1);
        let own = match argument {
            Operand::Number(number) => number.ty(),
            Operand::Object(object) => object.ty.clone(),
            Operand::Array(array) => Type::pointer_to(array.first.ty.clone()),
        };
        match (&ty.kind, pointee) {
            (Kind::Record(_) | Kind::Array(_), _) if is_same_type(ty, &own) => Some(Fit::Exact),
            (Kind::Record(_), pointee) if is_std_string(ty) => {
                (argument.is_text() || pointee.is_some_and(|it| is_character(&it.ty))).then_some(Fit::Construction)
            }
            (Kind::Record(_), _) => self.bindable(ty, argument).map(|_| Fit::Conversion),
            (Kind::Pointer(target), pointee) => {
                let target = target.resolve().ok()?;
                match pointee {
                    None if argument.is_text() && is_character(&target) => Some(Fit::Exact),
                    None if argument.is_text() => matches!(target.kind, Kind::Void).then_some(Fit::Conversion),
                    None => match argument {
                        Operand::Number(Number::Integer { value: 0, .. }) => Some(Fit::Conversion),
                        _ => matches!(own.kind, Kind::Scalar(Encoding::Integer { .. })).then_some(Fit::Forced),
                    },
                    Some(pointee) if is_same_type(&target, &pointee.ty) => {
                        let is_const = |ty: &Type| ty.name.starts_with("const ");
                        Some(if is_const(&target) == is_const(&pointee.ty) { Fit::Exact } else { Fit::Equivalent })
                    }
                    Some(pointee) => {
                        let is_base = pointee.with_bases().iter().any(|part| is_same_type(&part.ty, &target));
                        (is_base || can_point_to(&target, &pointee)).then_some(Fit::Conversion)
                    }
                }
            }
            _ if argument.is_text() => None,
            (Kind::Scalar(Encoding::Logical), Some(_)) => Some(Fit::Conversion),
            (Kind::Scalar(_) | Kind::Enumeration { .. }, None) => number_fit(ty, &own),
            _ => None,
        }
    }
}

fn number_fit(wanted: &Type, own: &Type) -> Option<Fit> {
    let is_small = matches!(own.kind, Kind::Enumeration { .. }) || own.size < Some(4);
    Some(match (&wanted.kind, &own.kind) {
        (_, Kind::Scalar(_) | Kind::Enumeration { .. }) if is_same_type(wanted, own) => {
            let is_long_long = |ty: &Type| ty.name.contains("long long");
            if is_long_long(wanted) == is_long_long(own) { Fit::Exact } else { Fit::Equivalent }
        }
        (Kind::Enumeration { .. }, Kind::Scalar(Encoding::Integer { .. })) => Fit::Forced,
        (Kind::Scalar(Encoding::Integer { signed: true }), _)
            if wanted.size == Some(4) && is_small && own.record().is_none() =>
        {
            Fit::Promotion
        }
        (Kind::Scalar(Encoding::Real(RealFormat::Double)), Kind::Scalar(Encoding::Real(RealFormat::Single))) => {
            Fit::Promotion
        }
        (Kind::Scalar(_), Kind::Scalar(_) | Kind::Enumeration { .. }) => Fit::Conversion,
        _ => return None,
    })
}
