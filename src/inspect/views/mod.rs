//! Shows an object as something made of its members: by `defview`, or by what hpd knows of Eigen and Kokkos.

mod eigen;
mod kokkos;

use glob::{MatchOptions, Pattern};

use super::arrays::{Array, MAX_RANK, fastest_first, packed};
use super::context::{Bindings, Context, View};
use super::expr::Expr;
use super::object::{Object, Place};
use super::operand::Operand;
use super::value::Axis;
use super::{InspectError, Result, fail};
use crate::debuginfo::{Kind, Language, Type, without_default_arguments};

/// How many views may lie one within the other, and how many one may lead to in all.
const MAX_NESTING: usize = 8;
const MAX_BEGUN: u32 = 200;

pub(super) enum Viewed<'a> {
    As(Operand<'a>),
    /// A view of several values, each with its text. It changes only how the object prints.
    Values(Vec<(String, Result<Operand<'a>>)>),
}

impl View {
    /// Blanks do not count, since compilers differ in them.
    pub fn compiled_pattern(&self) -> std::result::Result<Pattern, glob::PatternError> {
        Pattern::new(&self.pattern.replace(' ', ""))
    }

    /// The pattern may leave out namespaces, default template arguments, or all of those.
    fn applies_to(&self, ty: &Type, language: Language) -> bool {
        let (Ok(pattern), Some(record)) = (self.compiled_pattern(), ty.record()) else { return false };
        let options = MatchOptions { case_sensitive: language != Language::Fortran, ..MatchOptions::new() };
        let matches = |name: &str| {
            let (name, template) = (name.replace(' ', ""), name.find('<').unwrap_or(name.len()));
            let starts = name.match_indices("::").map(|(at, _)| at + 2).take_while(|&at| at <= template);
            [0].into_iter().chain(starts).any(|start| pattern.matches_with(&name[start..], options))
        };
        let names = [&*record.name, &without_default_arguments(&record.name), ty.name.trim_start_matches("const ")];
        names.into_iter().chain(ty.typedef).chain(ty.template().map(|template| template.name)).any(matches)
    }
}

impl<'a> Object<'a> {
    /// The base, if this class adds no data to it.
    fn sole_base(&self) -> Option<Self> {
        let [base] = &self.ty.record()?.fields[..] else { return None };
        self.field(base).ok().filter(|_| base.is_base)
    }

    fn has_library_view(&self) -> bool {
        self.ty.record().is_some_and(|it| it.name.starts_with("Eigen::") || it.name.starts_with("Kokkos::"))
    }

    /// Whether its class is the standard library's, Eigen's or Kokkos's.
    pub(super) fn is_from_library(&self) -> bool {
        self.standard_name().is_some() || self.has_library_view()
    }

    /// Its elements, if they lie inside it and every object of its type has as many. `None` if it is no array.
    pub(super) fn inner_elements(&self) -> Result<Option<Array<'a>>> {
        let is_fixed = match &self.ty.kind {
            _ if matches!(self.place, Place::Absent(_)) => return Ok(None),
            Kind::Array(array) => array.data.is_none(),
            _ => self.standard_name() == Some("array") || eigen::is_fixed(&self.ty),
        };
        match self.array().transpose().or_else(|| self.library_view().transpose()) {
            Some(_) if !is_fixed => {
                fail(format!("each {} keeps its elements apart; pick one of them first", self.ty.name))
            }
            elements => elements.transpose(),
        }
    }

    fn library_view(&self) -> Result<Option<Array<'a>>> {
        let mut classes = std::iter::successors(Some(self.clone()), Self::sole_base).take(MAX_NESTING);
        let array = classes.find_map(|class| match class.standard_name() {
            Some(_) if class.ty.name != self.ty.name => class.array().transpose(),
            _ if !class.has_library_view() => None,
            _ => eigen::array(&class).transpose().or_else(|| kokkos::array(&class).transpose()),
        });
        array.transpose()
    }
}

impl<'a> Context<'a> {
    /// That of the type that a polymorphic object really has comes before that of its declared type.
    fn with_user_view(&self, object: &Object<'a>) -> Option<(Object<'a>, &View)> {
        let views = Some(&self.identity.views).filter(|views| !views.is_empty())?;
        let real = object.class_data().ok().flatten().or_else(|| object.most_derived());
        let view = |object: Object<'a>| {
            views.iter().rev().find(|view| view.applies_to(&object.ty, self.language)).map(|view| (object, view))
        };
        real.and_then(view).or_else(|| view(object.clone()))
    }

    /// Even if it cannot be evaluated.
    pub(super) fn has_view(&self, object: &Object<'a>) -> bool {
        self.with_user_view(object).is_some()
            || object.standard_name().is_none() && !matches!(object.library_view(), Ok(None))
    }

    /// What stands for `object` in an expression, which itself has no view. A number comes as an object.
    pub(super) fn view_of(&self, object: &Object<'a>) -> Result<Option<Operand<'a>>> {
        Ok(if let Some(Viewed::As(operand)) = self.viewed(object)? { Some(operand) } else { None })
    }

    pub(super) fn viewed(&self, object: &Object<'a>) -> Result<Option<Viewed<'a>>> {
        if object.ty.record().is_none() || matches!(object.place, Place::Absent(_)) {
            return Ok(None);
        }
        let Some((ref object, view)) = self.with_user_view(object) else {
            let array = if object.standard_name().is_none() { object.library_view()? } else { None };
            return array.map(|array| self.selected(array).map(Viewed::As)).transpose();
        };
        let (open, own) =
            (&self.open_views, (object.ty.record().map_or("", |it| &it.name).into(), object.address_if_any()));
        let nesting = open.objects.borrow().len();
        open.begun.set(if nesting == 0 { 0 } else { open.begun.get() + 1 });
        let result = match () {
            () if open.objects.borrow().contains(&own) => fail("it refers to itself"),
            () if nesting >= MAX_NESTING || open.begun.get() > MAX_BEGUN => {
                fail(format!("it leads to more than {MAX_NESTING} views within one another, or {MAX_BEGUN} in all"))
            }
            () => {
                open.objects.borrow_mut().push(own);
                let result = self.evaluate_view(view, object);
                open.objects.borrow_mut().pop();
                result
            }
        };
        result.map(Some).map_err(|error| match error {
            InspectError::Cancelled | InspectError::Absent(_) => error,
            _ if nesting > 0 => error,
            _ => format!("the view of {} fails: {error}; print -raw shows the members", view.pattern).into(),
        })
    }

    fn evaluate_view(&self, view: &View, object: &Object<'a>) -> Result<Viewed<'a>> {
        let depth = self.bindings.as_ref().map_or(0, |outer| outer.depth + 1);
        let inner = self.for_body(
            self.language,
            Bindings { parameters: Vec::new(), this: Some(object.clone()), routine: None, depth },
        );
        let expr = view.expression.read(self.language).map_err(|error| error.to_string())?;
        if let Expr::List(items) = expr {
            return Ok(Viewed::Values(items.iter().map(|(text, item)| (text.clone(), inner.evaluate(item))).collect()));
        }
        Ok(match inner.evaluate(expr)? {
            Operand::Number(number) => Viewed::As(Operand::Object(self.holding(number)?)),
            Operand::Object(result) => self.viewed(&result)?.unwrap_or(Viewed::As(Operand::Object(result))),
            // The indices of a slice stay, but the next subscript applies to its first dimension.
            Operand::Array(array) => Viewed::As(Operand::Array(Array { sliced: 0, decays: false, ..array })),
        })
    }

    /// The elements of a pointer or an array, in the language's order, as an array of this shape.
    pub(super) fn reshaped(&self, source: &Operand<'a>, counts: &[Operand<'a>]) -> Result<Array<'a>> {
        let is_fortran = self.language == Language::Fortran;
        let axis = |count| match self.number(count)?.truncated()? {
            count @ 0.. => Ok(Axis { first: is_fortran.into(), step: 1, count: count.try_into().unwrap_or(u64::MAX) }),
            count => fail(format!("an array cannot have {count} elements along a dimension")),
        };
        let axes = counts.iter().map(axis).collect::<Result<Vec<_>>>()?;
        if !(1..=MAX_RANK).contains(&axes.len()) {
            return fail(format!("reshape takes an array or a pointer, and from 1 to {MAX_RANK} counts"));
        }
        let (first, available) = match (self.elements(source)?, self.pointee(source)?) {
            (Some(array), _) if let Ok(count) = array.count() => (self.without_gaps(array)?, Some(count)),
            (Some(array), _) => (array.first, None),
            (None, Some(first)) if !matches!(first.ty.kind, Kind::Function(_)) => (first, None),
            _ => return fail(format!("reshape needs an array or a pointer, not {}", source.type_name())),
        };
        let shape = axes.iter().map(|axis| axis.count.to_string()).collect::<Vec<_>>().join(" x ");
        let extents = packed(&axes, first.size()?, fastest_first(axes.len(), is_fortran));
        let extents = extents.ok_or_else(|| format!("a shape of {shape} overflows"))?;
        let wanted = axes.iter().fold(1u64, |count, axis| count.saturating_mul(axis.count));
        if let Some(available) = available.filter(|&available| available < wanted) {
            return fail(format!("a shape of {shape} needs {wanted} elements, and there are {available}"));
        }
        first
            .spread(extents, is_fortran)
            .ok_or_else(|| format!("the program has no memory for {shape} elements there").into())
    }

    /// The first element, of the array itself if each follows the last, and else of a copy that is made as it is read.
    fn without_gaps(&self, array: Array<'a>) -> Result<Object<'a>> {
        let (size, mut rows) = (array.first.size()? as i64, array.rows()?);
        if rows.next().is_none_or(|(_, count, stride)| count == 1 || stride == size) && rows.next().is_none() {
            return Ok(array.first);
        }
        let in_order = array.reordered(&Vec::from_iter(fastest_first(array.extents.len(), array.column_major)));
        Ok(self.converted_elements(in_order, array.numeric()?)?.first)
    }
}
