//! Values as a tree. One that the members share opens into its parts, and any other into its classes.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use emmy_dap_types::requests::VariablesArguments;
use emmy_dap_types::responses::VariablesResponse;
use emmy_dap_types::types::{Variable, VariablesArgumentsFilter};

use super::adapter::Adapter;
use super::error::{Result, refuse};
use super::handles::{Container, ValuePath};
use crate::debuginfo::{Language, without_default_arguments};
use crate::inspect::{InspectError, Part, Root, Shape, Step, Value};
use crate::protocol::{PartList, queries};
use crate::pt_set::PtSet;
use crate::render::editor as texts;
use crate::render::part_classes::{Class, merged, value_classes};
use crate::service::Replies;

/// The children that an editor gets if it asks for all, and if it asks for a page. One more child opens into the rest.
const USUAL_PAGE: u64 = 1000;
const MAX_PAGE: u64 = 10_000;
/// More classes than this are offered in pages.
const MAX_UNPAGED: usize = 100;
const MAX_DEPTH: usize = 1000;

fn parts_query(path: &ValuePath, page: Option<Range<u64>>, with_addresses: bool) -> queries::Parts {
    queries::Parts { frame: path.frame.number, root: path.root.clone(), path: path.steps.clone(), page, with_addresses }
}

impl Adapter<'_> {
    pub fn ask_parts(&mut self, path: &ValuePath, page: Option<Range<u64>>) -> Result<Replies<PartList>> {
        if path.steps.len() > MAX_DEPTH {
            return refuse(format!("a value opens at most {MAX_DEPTH} levels deep"));
        }
        self.query(&path.frame.set, path.frame.number.is_some(), parts_query(path, page, false))
    }

    /// Addresses would split every class, so only the first member gives them.
    fn addresses(&mut self, path: &ValuePath, page: Option<Range<u64>>) -> HashMap<Step, String> {
        let is_in_memory = !matches!(path.root, Root::Registers);
        // A value is worth showing without its address.
        let list =
            is_in_memory.then(|| self.query_first(&path.frame.set, parts_query(path, page, true)).ok()).flatten();
        let reference = |part: Part| Some((part.step, self.reference(&path.frame.set, part.address?)));
        list.into_iter().flat_map(|list| list.parts).filter_map(reference).collect()
    }

    /// The classes of the value that `replies` are about. It is an error if no thread has one.
    pub fn classes(Replies { answers, failures }: Replies<PartList>) -> Result<Vec<Class>> {
        if answers.is_empty() {
            return refuse(texts::failure_lines(failures));
        }
        Ok(value_classes(&answers, failures))
    }

    /// The value at `path`, which has just given these classes.
    pub fn variable_with_address(&mut self, path: &ValuePath, classes: &[Class]) -> Variable {
        let memory_reference = self.addresses(path, None).into_values().next();
        Variable { memory_reference, ..self.variable(path.clone(), classes, false) }
    }

    /// With `is_partial`, some threads of the parent lack it.
    fn variable(&mut self, path: ValuePath, classes: &[Class], is_partial: bool) -> Variable {
        let shared = |field: fn(&Part) -> Option<&String>| {
            let first = field(&classes.first()?.part)?;
            classes.iter().filter_map(|class| field(&class.part)).all(|it| it == first).then(|| first.clone())
        };
        let (value, is_by_class, shape) = match classes {
            [only] if !is_partial => (texts::value_line(&only.part.value, only.language), false, only.part.shape),
            _ => (
                texts::merged_line(classes.iter().map(|class| (&*class.set, &class.part.value, class.language))),
                true,
                if classes.len() > MAX_UNPAGED { Shape::Indexed(classes.len() as u64) } else { Shape::Named },
            ),
        };
        let count = if let Shape::Indexed(count) = shape { Some(count.min(i32::MAX as u64) as i64) } else { None };
        let container = Container { path, is_by_class, is_indexed: count.is_some(), skipped: 0 };
        Variable {
            name: crate::os::escape(classes.first().map_or("", |class| &class.part.name)).into_owned(),
            value,
            type_field: shared(|part| Some(&part.type_name).filter(|it| !it.is_empty()))
                .map(|it| without_default_arguments(&it)),
            evaluate_name: shared(|part| part.expression.as_ref()),
            variables_reference: if shape == Shape::Leaf { 0 } else { self.handles.add_container(container) },
            indexed_variables: count,
            ..Variable::default()
        }
    }

    fn class_children(&mut self, id: i64, path: &ValuePath, page: Range<u64>) -> Result<Vec<Variable>> {
        let classes = Self::classes(self.ask_parts(path, None)?)?;
        let mut address = self.addresses(path, None).into_values().next().filter(|_| page.start == 0);
        let child = |class: &Class| {
            let (name, own) = (texts::label(&class.set), path.child(class.set.clone(), None));
            self.handles.note_child(id, &name, class.set.clone(), None);
            Variable {
                name,
                memory_reference: address.take(),
                ..self.variable(own, std::slice::from_ref(class), false)
            }
        };
        Ok(classes.iter().skip(page.start as usize).take((page.end - page.start) as usize).map(child).collect())
    }

    fn part_children(&mut self, id: i64, path: &ValuePath, page: Range<u64>) -> Result<Vec<Variable>> {
        let Replies { answers, failures } = self.ask_parts(path, Some(page.clone()))?;
        let mut addresses = self.addresses(path, Some(page));
        let answering = Rc::new(PtSet::union_of(&Vec::from_iter(answers.iter().map(|(set, _)| set))));
        let mut children = Vec::new();
        for classes in merged(&answers) {
            let (set, step) =
                (PtSet::union_of(&Vec::from_iter(classes.iter().map(|class| &*class.set))), &classes[0].part.step);
            let is_partial = set != *answering;
            let set = if is_partial { set.into() } else { answering.clone() };
            let variable = self.variable(path.child(set.clone(), Some(step.clone())), &classes, is_partial);
            self.handles.note_child(id, &variable.name, set, Some(step.clone()));
            children.push(Variable { memory_reference: addresses.remove(step), ..variable });
        }
        let failure = |(set, error): (PtSet, InspectError)| Variable {
            name: texts::label(&set),
            value: texts::value_line(&Value::Unreadable(error.to_string()), Language::default()),
            ..Variable::default()
        };
        children.extend(failures.into_sorted().into_iter().take(MAX_UNPAGED).map(failure));
        Ok(children)
    }

    pub fn children(&mut self, id: i64, start: u64, count: Option<u64>) -> Result<Vec<Variable>> {
        let container = self.handles.container(id)?;
        let (start, length) =
            (container.skipped.saturating_add(start), count.map_or(USUAL_PAGE, |it| it.min(MAX_PAGE)));
        // One more shows whether there is a rest.
        let is_cut = count != Some(length);
        let page = start..start.saturating_add(length + u64::from(is_cut));
        let list = if container.is_by_class { Self::class_children } else { Self::part_children };
        let mut children = list(self, id, &container.path, page)?;
        if is_cut && children.len() as u64 > length {
            children.truncate(length as usize);
            let rest = self.handles.add_container(Container {
                skipped: start.saturating_add(length),
                is_indexed: false,
                ..container
            });
            children.push(Variable {
                name: "more".to_owned(),
                value: "...".to_owned(),
                variables_reference: rest,
                ..Variable::default()
            });
        }
        Ok(children)
    }

    pub fn variables(&mut self, arguments: VariablesArguments) -> Result<VariablesResponse> {
        let (id, start, count) =
            (arguments.variables_reference, arguments.start.unwrap_or(0), arguments.count.unwrap_or(0));
        let (Ok(start), Ok(count)) = (u64::try_from(start), u64::try_from(count)) else {
            return refuse("start and count cannot be negative");
        };
        let is_indexed = self.handles.container(id)?.is_indexed;
        let variables = match arguments.filter {
            Some(filter) if matches!(filter, VariablesArgumentsFilter::Indexed) != is_indexed => Vec::new(),
            _ if let Some((_, ready)) = self.handles.prepared.take_if(|it| (it.0, start, count) == (id, 0, 0)) => ready,
            _ => self.children(id, start, Some(count).filter(|&count| count > 0))?,
        };
        Ok(VariablesResponse { variables })
    }
}
