//! The functions that compilers make of OpenMP regions and tasks, and the names that users know them by.

use std::cmp::Reverse;
use std::sync::Arc;

use super::functions::{Function, SourceFrame, Variable};
use super::lines::Statement;
use super::{FileAddress, SourceLine};

/// gcc puts it after the name of the function around the region.
pub(super) const GNU_MARK: &str = "._omp_fn.";
/// clang's function for a region's body. The one that the run-time library calls only wraps it.
const CLANG_BODY_MARK: &str = "_debug__";

/// Where a region is in the source.
#[derive(Debug)]
pub struct Region {
    /// The routine that it is written in.
    pub host: Arc<str>,
    /// That of its directive.
    pub line: SourceLine,
}

pub(super) fn is_region_name(name: &str) -> bool {
    [GNU_MARK, ".omp_outlined", ".omp_task_entry"].iter().any(|mark| name.contains(mark))
}

/// clang calls a region's private variables artificial and its `this` not, and lists a shared variable before its
/// private copy. A loop's counter that comes before the loop's bounds is a stand-in that always holds the first value.
pub(super) fn correct_clang_variables(variables: &mut Vec<Variable>) {
    let mut precedes_bounds = false;
    for variable in variables.iter_mut() {
        precedes_bounds = variable.name == ".omp.iv" || precedes_bounds && !variable.name.starts_with(".omp.");
        variable.is_artificial =
            variable.name.starts_with(['.', '_']) && variable.is_artificial || variable.name == "this";
        variable.is_misplaced = precedes_bounds && !variable.is_artificial;
    }
    let private: Vec<_> = variables.iter().filter(|it| !it.is_parameter).map(|it| it.name).collect();
    variables.retain(|it| !it.is_parameter || !private.contains(&it.name));
}

impl Function {
    pub fn is_openmp_region(&self) -> bool {
        is_region_name(self.name())
    }

    pub fn is_region_body(&self) -> bool {
        self.is_openmp_region() && self.name().contains(CLANG_BODY_MARK)
    }

    /// `None` for any other function.
    pub fn region(&'static self) -> Option<&'static Region> {
        self.region.get_or_init(|| self.is_openmp_region().then(|| self.find_region()).flatten()).as_ref()
    }

    /// clang does not name the host, but the call that opens the region is the host's last statement before it.
    fn find_region(&'static self) -> Option<Region> {
        let unit = self.unit();
        let first = *unit.lines().starting_at(self.entry.0).first()?;
        let mut before: Vec<&Statement> =
            unit.lines().0.iter().filter(|it| it.file == first.file && it.line <= first.line).collect();
        before.sort_by_key(|statement| Reverse(statement.line));
        let routine_of = |statement: &Statement| unit.info.frames_at(FileAddress(statement.address)).first().cloned();
        let is_wrapper_entry = |statement: &&Statement| {
            routine_of(statement).is_some_and(|SourceFrame { function, .. }| {
                function.entry.0 == statement.address && function.is_openmp_region() && !function.is_region_body()
            })
        };
        let wrapper = before.iter().copied().filter(|_| self.is_region_body()).find(is_wrapper_entry);
        let named_host = self.hosts().find(|host| !host.is_openmp_region()).map(|host| host.name().into());
        // clang's helpers for tasks and reductions have no names.
        let is_written = |frame: &SourceFrame| !frame.is_region() && !frame.function.routine().name().is_empty();
        let nearest = || before.iter().filter_map(|it| routine_of(it)).find(is_written).map(|it| it.name());
        Some(Region { host: named_host.or_else(nearest)?, line: unit.line_of(wrapper.unwrap_or(&first))? })
    }

    /// The name of the routine with this scope, as the user is shown it.
    pub fn shown_name(&'static self, routine: usize) -> Arc<str> {
        let name = self.scopes[routine].routine.clone().unwrap_or_default();
        match Some(self).filter(|_| is_region_name(&name)).map(Self::region) {
            Some(Some(Region { host, line })) => format!("{host} (omp region at line {})", line.line).into(),
            Some(None) => "(omp region)".into(),
            None => name,
        }
    }
}

impl SourceFrame {
    pub fn is_region(&self) -> bool {
        self.function.scopes[self.routine].routine.as_deref().is_some_and(is_region_name)
    }
}
