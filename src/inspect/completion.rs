//! The names that a word of an expression or a location may become.

use std::collections::BTreeSet;

use super::context::Context;
use super::operand::Operand;
use crate::debuginfo::{Kind, Language, Type};
use crate::inspect::expr::Expr;
use crate::target::Mapped;

const MAX_COMPLETIONS: usize = 500;
const MAX_BASE_DEPTH: u32 = 4;

/// With those of its bases and unnamed members.
fn add_members(ty: &Type, depth: u32, names: &mut BTreeSet<String>) {
    for field in ty.record().iter().flat_map(|record| &record.fields).filter(|field| !field.is_artificial) {
        match field.name.filter(|_| !field.is_base) {
            Some(name) => {
                names.insert(ty.record().map_or(name, |record| record.written_name(name)).to_owned());
            }
            None if depth < MAX_BASE_DEPTH => {
                field.ty.resolve().iter().for_each(|ty| add_members(ty, depth + 1, names))
            }
            None => {}
        }
    }
}

impl Context<'_> {
    /// `owner` is the expression before `.`, `->` or `%`, if the name follows one. Each result starts with `prefix`.
    pub fn complete_name(&self, owner: Option<&str>, prefix: &str) -> BTreeSet<String> {
        let declared = if self.language == Language::Fortran { prefix.to_ascii_lowercase() } else { prefix.to_owned() };
        let names = match self.language {
            Language::Python => self.python_names(owner).unwrap_or_default(),
            _ => owner.and_then(|owner| self.members_of(owner)).unwrap_or_else(|| self.visible_names(&declared)),
        };
        names.iter().filter_map(|name| Some(format!("{prefix}{}", name.strip_prefix(&declared)?))).collect()
    }

    fn visible_names(&self, prefix: &str) -> BTreeSet<String> {
        let own = self.thread.target.modules().own().filter_map(Mapped::debug);
        let globals = own.flat_map(|debug| debug.complete(prefix, false, MAX_COMPLETIONS));
        self.variables().into_iter().map(|variable| variable.name).chain(globals).map(str::to_owned).collect()
    }

    /// `None` if it is a number, since `%` is also C's remainder.
    fn members_of(&self, owner: &str) -> Option<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        let object = match Expr::parse(owner, self.language).ok().and_then(|expr| self.evaluate(&expr).ok()) {
            Some(Operand::Object(object)) => object,
            Some(Operand::Array(array)) => array.first,
            Some(_) => return None,
            None => return Some(names),
        };
        let object = object.class_data().ok().flatten().unwrap_or(object);
        match &object.ty.kind {
            Kind::Scalar(_) if self.language != Language::Fortran => return None,
            Kind::Pointer(target) => target.resolve().iter().for_each(|ty| add_members(ty, 0, &mut names)),
            _ => add_members(&object.ty, 0, &mut names),
        }
        Some(names)
    }

    /// The paths that have `part` in them. Those that have it in the file's own name come first.
    pub fn source_files_with(&self, part: &str) -> Vec<String> {
        let own = self.thread.target.modules().own().filter_map(Mapped::debug);
        let compiled = own.flat_map(|debug| debug.own_source_files()).map(str::to_owned);
        let scripts = self.python_sources().into_iter().map(|(path, _)| path.to_string_lossy().into_owned());
        let (part, all) = (part.to_lowercase(), BTreeSet::from_iter(compiled.chain(scripts)));
        let has_part = |text: &str| text.to_lowercase().contains(&part);
        let mut found = Vec::from_iter(all.into_iter().filter(|path| has_part(path)));
        found.sort_by_cached_key(|path| !path.rsplit('/').next().is_some_and(has_part));
        found
    }

    /// Functions and source files.
    pub fn complete_location(&self, prefix: &str) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for (path, outline) in self.python_sources() {
            let functions =
                outline.functions.iter().flat_map(|it| [&*it.name, it.name.rsplit('.').next().unwrap_or_default()]);
            let own = functions.chain(path.file_name().and_then(|name| name.to_str()));
            names.extend(own.filter(|name| name.starts_with(prefix)).take(MAX_COMPLETIONS).map(str::to_owned));
        }
        for debug in self.thread.target.modules().own().filter_map(Mapped::debug) {
            let files = debug.own_source_files().into_iter().filter_map(|path| path.rsplit('/').next());
            names.extend(files.filter(|name| name.starts_with(prefix)).map(str::to_owned));
            names.extend(debug.complete(prefix, true, MAX_COMPLETIONS).into_iter().map(str::to_owned));
        }
        names
    }
}
