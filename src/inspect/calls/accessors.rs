//! Evaluates a function that cannot be called from its source, if its body is one `return`.

use std::rc::Rc;
use std::sync::Arc;

use super::accessor_source::{Body, BodyError, read_body};
use super::callees::Callee;
use super::overloads::written_parameters;
use crate::debuginfo::{Kind, Language, Routine, Type};
use crate::inspect::context::{Bindings, Context};
use crate::inspect::expr::Name;
use crate::inspect::object::Object;
use crate::inspect::operand::Operand;
use crate::inspect::{InspectError, Result, fail};

const MAX_DEPTH: u32 = 16;
/// For one expression, since a function that calls itself twice could take for ever.
const MAX_BODIES: u32 = 10_000;

impl<'a> Bindings<'a> {
    /// `name` in each class and namespace around the function, innermost first.
    pub fn spellings(&self, name: &str) -> Vec<String> {
        let routine = self.routine.map(Routine::qualified_name).unwrap_or_default();
        routine.rmatch_indices("::").map(|(end, _)| format!("::{}::{name}", &routine[..end])).collect()
    }

    pub fn has(&self, context: &Context<'a>, name: &Name) -> bool {
        self.find(context, name)
            .is_some_and(|found| !found.is_ok_and(|it| matches!(it.kind(), Some(Kind::Function(_)))))
    }

    /// `None` if it is none of the function's own, its object's, or its class's.
    pub fn find(&self, context: &Context<'a>, name: &Name) -> Option<Result<Operand<'a>>> {
        let wanted = Some(name.symbol.as_str()).filter(|symbol| !symbol.starts_with("::"))?;
        if let Some((_, value)) = self.parameters.iter().find(|(parameter, _)| parameter == wanted) {
            return Some(Ok(value.clone()));
        }
        let this = self.this.as_ref();
        if wanted == "this" {
            return this.map(|this| this.pointer_to_it().map(Operand::Object));
        }
        let constant = || {
            let constants = self.routine?.template_constants();
            constants.iter().find(|it| it.name == wanted).map(|it| context.frame_home().variable(it))
        };
        let found = this
            .and_then(|this| this.member(wanted, context.language == Language::Fortran).transpose())
            .or_else(constant);
        let found = found.map(|object| context.automatic(object?).map(Operand::Object));
        let classes = this.into_iter().flat_map(Object::class_names).map(|class| format!("::{class}::{wanted}"));
        let mut scoped = classes.chain(self.spellings(wanted));
        found.or_else(|| scoped.find_map(|spelling| context.named(&Name::plain(&spelling)).ok().map(Ok)))
    }
}

impl<'a> Context<'a> {
    /// The functions that were evaluated from their source, each with where that is.
    pub fn evaluated_from_source(&self) -> Vec<String> {
        self.calls.from_source.borrow().clone()
    }

    pub(super) fn evaluate_accessor(
        &self,
        callee: &Callee<'a>,
        arguments: &[Operand<'a>],
        has_code: bool,
    ) -> Result<Operand<'a>> {
        let obstacle = match (has_code, &self.bindings) {
            (false, _) => "is inlined, changed by the optimiser or never compiled, so it cannot be called",
            (true, Some(_)) => "is not called unless you write the call",
            (true, None)
                if callee
                    .this
                    .iter()
                    .chain(arguments.iter().filter_map(Operand::object))
                    .any(|it| !self.is_here(it)) =>
            {
                "cannot be called on what is in another process"
            }
            (true, None) => "cannot be called in a core file, a condition, -log, save, what or watch",
        };
        let refusal = |why: &dyn std::fmt::Display| format!("{} {obstacle}, and {why}", callee.name);
        let routine = callee.routine.filter(|routine| routine.language() != Language::Fortran);
        let routine = routine.ok_or_else(|| refusal(&"it has no source in C or C++"))?;
        let body = self.body_of(routine, arguments.len()).map_err(|why| refusal(&why))?;
        let depth = self.bindings.as_ref().map_or(0, |outer| outer.depth + 1);
        if depth > MAX_DEPTH || self.calls.bodies.replace(self.calls.bodies.get() + 1) > MAX_BODIES {
            return fail(refusal(&"it calls too many others to evaluate it from its source"));
        }
        let types = written_parameters(callee).into_iter().map(|parameter| parameter.ty.resolve());
        let values = types.zip(arguments).map(|(ty, argument)| self.initialised(&ty?, argument));
        let parameters = body.parameters.iter().cloned().zip(values.collect::<Result<Vec<_>>>()?).collect();
        let inner = self.for_body(
            routine.language(),
            Bindings { parameters, this: callee.this.clone(), routine: Some(routine), depth },
        );
        match inner.evaluate(&body.result) {
            Err(error @ (InspectError::Failed(_) | InspectError::Undeclared(_) | InspectError::OutOfScope(_)))
                if depth == 0 =>
            {
                fail(refusal(&format!("in its source {error}")))
            }
            result => self.initialised(&routine.result().resolve()?, &result?),
        }
    }

    fn body_of(&self, routine: Routine, count: usize) -> std::result::Result<Rc<Body>, BodyError> {
        let mut failure = BodyError::NoSource("the debug information does not say where its source is".to_owned());
        for line in routine.declared_at() {
            match read_body(&line, &routine.name(), count, routine.language()) {
                (Ok(body), modified) => {
                    let (note, mut notes) =
                        (format!("{} at {line}", routine.qualified_name()), self.calls.from_source.borrow_mut());
                    if !notes.iter().any(|known| known.starts_with(&note)) {
                        let built = routine.module_path().metadata().and_then(|about| about.modified()).ok();
                        notes.push(
                            note + if built.is_some() && modified > built {
                                ", which is newer than the program"
                            } else {
                                ""
                            },
                        );
                    }
                    return Ok(body);
                }
                // That line may have only its declaration.
                (Err(error @ (BodyError::NotThere(_) | BodyError::NoSource(_))), _) => failure = error,
                (Err(error), _) => return Err(error),
            }
        }
        Err(failure)
    }

    /// What a variable of type `ty` is once it has been given `value`.
    fn initialised(&self, ty: &Arc<Type>, value: &Operand<'a>) -> Result<Operand<'a>> {
        match &ty.kind {
            Kind::Reference(target) => match self.bindable(&*target.resolve()?, value) {
                Some(object) => Ok(Operand::Object(object)),
                None => self.initialised(&target.resolve()?, value),
            },
            Kind::Pointer(_) | Kind::Record(_) if value.is_text() => Ok(value.clone()),
            Kind::Scalar(_) | Kind::Enumeration { .. } | Kind::Pointer(_) => self.cast(value, ty.clone()),
            _ => match self.bindable(ty, value) {
                Some(object) => Ok(Operand::Object(object)),
                None => fail(format!("hpd cannot make a {} of a {}", ty.name, value.type_name())),
            },
        }
    }
}
