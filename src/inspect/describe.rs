//! Says what a name is, and lists the variables in scope.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::members::Member;
use super::names::Meaning;
use super::object::Object;
use super::operand::Operand;
use super::presentation::{Budget, Presentation};
use super::snapshot::Snapshot;
use super::value::Value;
use super::{InspectError, Result};
use crate::debuginfo::{Field, Kind, Language, Named, SourceLine, Type, TypeRef, Variable};
use crate::inspect::expr::Expr;
use crate::target::ModuleFile;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Declaration {
    /// `#executable#file#procedure#name`, as far as it applies.
    pub name: String,
    pub ty: String,
    /// For a type, or if they were asked for: those of the structure that it is or points to, each as `name: type`.
    pub members: Vec<String>,
}

impl Declaration {
    fn new(name: String, ty: String) -> Self {
        Self { name, ty, members: Vec::new() }
    }
}

fn members_of(ty: &Type) -> Vec<String> {
    let behind = |ty: &Type| match &ty.kind {
        Kind::Pointer(target) | Kind::Reference(target) => target.resolve().ok(),
        Kind::Array(array) => array.element.resolve().ok(),
        _ => None,
    };
    let Some(ty) = std::iter::successors(Some(Arc::new(ty.clone())), |ty| behind(ty)).take(8).last() else {
        return Vec::new();
    };
    let field = |field: &Field| {
        let name = if field.is_base { "(base)" } else { field.name.unwrap_or("(unnamed)") };
        format!("{name}: {}", type_name(&field.ty))
    };
    match &ty.kind {
        Kind::Record(record) => record.fields.iter().filter(|it| !it.is_artificial).map(field).collect(),
        Kind::Enumeration { members, .. } => members.iter().map(|(name, value)| format!("{name} = {value}")).collect(),
        _ => Vec::new(),
    }
}

fn type_name(ty: &TypeRef) -> String {
    ty.resolve().map_or_else(|_| "unknown".to_owned(), |ty| ty.name.to_string())
}

fn qualified(file: &ModuleFile, source: Option<SourceLine>, routine: Option<&str>, name: &str) -> String {
    let parts = [Some(file.name.as_str()), source.as_ref().map(SourceLine::file_name), routine, Some(name)];
    parts.into_iter().flatten().map(|part| format!("#{part}")).collect()
}

impl<'a> Context<'a> {
    pub(super) fn declaration(&self, meaning: &Meaning) -> Declaration {
        match meaning {
            Meaning::Local { variable, function, routine, file } => Declaration::new(
                qualified(file, variable.declared_at(), Some(&function.shown_name(*routine)), variable.name),
                type_name(&variable.ty()),
            ),
            Meaning::Member { path, .. } => Declaration::new(
                format!("this->{}", path.join("->")),
                self.object_of(meaning).map_or_else(|_| "unknown".to_owned(), |object| object.ty.name.to_string()),
            ),
            Meaning::Global { variable, qualified: name, file } => {
                Declaration::new(qualified(file, variable.declared_at(), None, name), type_name(&variable.ty()))
            }
            Meaning::Function { name, function, file, .. } => Declaration::new(
                qualified(file, function.and_then(|it| it.unit().statement_at(it.entry)), None, name),
                function.map_or_else(|| "function, with no debug information".to_owned(), |it| it.type_name()),
            ),
        }
    }

    /// The declaration of a name as seen from here, or the type of an expression.
    pub fn what(&self, expr: &Expr, text: &str, with_members: bool) -> Result<Vec<Declaration>> {
        if self.language == Language::Python {
            let (_, ty) = self.print_python(expr, Presentation::default())?;
            let members = with_members.then(|| self.python_names(Some(text))).transpose()?;
            return Ok(vec![Declaration {
                name: text.to_owned(),
                ty,
                members: members.into_iter().flatten().collect(),
            }]);
        }
        let of_value = |operand| if let Operand::Object(object) = operand { Some(object.ty) } else { None };
        let of_type = |name: &crate::inspect::expr::Name, ty: std::sync::Arc<Type>| {
            let spelled = format!("type {}", ty.record().map_or(&*ty.name, |record| &record.name));
            (Declaration { members: members_of(&ty), ..Declaration::new(name.symbol.clone(), spelled) }, None)
        };
        let (mut declaration, ty) = match expr {
            Expr::Name(name) => match (self.meaning(name), self.named_type(&name.symbol)) {
                // A class comes before its constructors.
                (Ok(Meaning::Function { .. }) | Err(_), Some(ty)) if self.language == Language::Cpp => {
                    of_type(name, ty)
                }
                (Ok(meaning), _) => (
                    self.declaration(&meaning),
                    match &meaning {
                        Meaning::Local { variable, .. } | Meaning::Global { variable, .. } => {
                            variable.ty().resolve().ok()
                        }
                        _ => self.object_of(&meaning).ok().map(|object| object.ty),
                    },
                ),
                (Err(_), Some(ty)) => of_type(name, ty),
                (Err(error), None) => return Err(error),
            },
            _ => {
                let operand =
                    self.evaluate(expr).or_else(|error| self.typed(expr).map(Operand::Object).map_err(|_| error))?;
                (Declaration::new(text.to_owned(), operand.type_name()), of_value(operand))
            }
        };
        declaration.members.extend(ty.filter(|_| with_members).iter().flat_map(|ty| members_of(ty)));
        Ok(vec![declaration])
    }

    /// Every declaration of a name, in any scope of the user's code.
    pub fn what_anywhere(&self, wanted: &str) -> Result<Vec<Declaration>> {
        let meaning = |named: &Named, file| {
            let local =
                || Some(Meaning::Local { variable: named.as_local()?, function: named.function()?, routine: 0, file });
            let function = || {
                named.function().filter(|_| named.is_function()).filter(|function| function.name() == &*named.qualified)
            };
            let function = || {
                function().map(|function| Meaning::Function {
                    name: named.qualified.clone(),
                    function: Some(function),
                    entry: function.entry,
                    file,
                })
            };
            named
                .as_global()
                .map(|variable| Meaning::Global { variable, qualified: named.qualified.clone(), file })
                .or_else(local)
                .or_else(function)
        };
        let mut found = BTreeSet::new();
        for (mapped, debug) in self.thread.target.modules().own().filter_map(|mapped| Some((mapped, mapped.debug()?))) {
            found.extend(
                debug
                    .lookup(wanted)
                    .iter()
                    .filter_map(|named| meaning(named, mapped.file))
                    .map(|meaning| self.declaration(&meaning)),
            );
        }
        if found.is_empty() {
            Err(InspectError::Undeclared(wanted.to_owned()))
        } else {
            Ok(found.into_iter().collect())
        }
    }

    /// Arguments first, then variables from the outermost block in. One that is shadowed is left out.
    pub(super) fn variables(&self) -> Vec<&'static Variable> {
        let Some(source) = self.frame.as_ref().and_then(|frame| frame.source.as_ref()) else { return Vec::new() };
        // gfortran calls assumed-shape arguments artificial, but its real inventions have odd names.
        let is_written = |variable: &Variable| match self.language {
            Language::Fortran => !variable.name.starts_with('_') && !variable.name.contains('.'),
            _ => !variable.is_artificial || variable.name == "this",
        };
        let mut seen = BTreeSet::new();
        let mut blocks: Vec<Vec<_>> = source
            .scopes()
            .map(|scope| {
                scope.variables.iter().filter(|variable| is_written(variable) && seen.insert(variable.name)).collect()
            })
            .collect();
        blocks.reverse();
        let mut variables = blocks.concat();
        variables.sort_by_key(|variable| !variable.is_parameter);
        variables
    }

    /// `None` if the frame has no debug information, and is no MPI call with known arguments.
    pub fn locals(&self, only_arguments: bool, presentation: Presentation) -> Option<Vec<(String, Value)>> {
        if self.language == Language::Python {
            let unknown = |error: InspectError| vec![("variables".to_owned(), Value::Unreadable(error.to_string()))];
            return Some(self.python_locals(only_arguments, presentation).unwrap_or_else(unknown));
        }
        if self.frame.as_ref()?.source.is_none() {
            return self.mpi_arguments().filter(|_| self.is_in_mpi_frame());
        }
        let value = |object: Result<Object<'a>>| {
            Snapshot::whole_or_outline(self, Budget::LOCAL, presentation, |snapshot| snapshot.part(object.clone()))
        };
        Some(self.local_objects(only_arguments).into_iter().map(|(name, object)| (name, value(object))).collect())
    }

    /// The frame's variables, and then what its lambda has captured.
    pub(super) fn local_objects(&self, only_arguments: bool) -> Vec<Member<'a>> {
        let wanted = self.variables().into_iter().filter(|variable| variable.is_parameter || !only_arguments);
        let mut all: Vec<_> = wanted.map(|it| (it.name.to_owned(), self.frame_home().variable(it))).collect();
        let mut captures = if only_arguments { Vec::new() } else { self.captures().unwrap_or_default() };
        captures.retain(|(name, _)| all.iter().all(|(known, _)| known != name));
        all.extend(captures);
        all.into_iter().map(|(name, object)| (name, object.and_then(|object| self.automatic(object)))).collect()
    }

    fn captures(&self) -> Option<Vec<Member<'a>>> {
        let mut variables = self.frame.as_ref()?.source.as_ref()?.scopes().flat_map(|scope| &scope.variables);
        let pointer =
            variables.find(|variable| variable.is_artificial && ["this", "__closure"].contains(&variable.name))?;
        let closure = self.frame_home().variable(pointer).ok()?.referent().ok()?;
        closure.ty.record().filter(|record| record.name.is_empty() || record.name.ends_with("::"))?;
        closure.own_members().ok()
    }
}
