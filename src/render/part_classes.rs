//! Merges the lists of parts that different threads give, part by part, for the trees of an editor and of the page.

use std::collections::HashMap;
use std::rc::Rc;

use crate::debuginfo::Language;
use crate::inspect::{InspectError, Part, Shape, Step, Value};
use crate::protocol::PartList;
use crate::pt_set::{Classes, PtSet};

/// The threads in which a part is alike.
pub struct Class {
    pub set: Rc<PtSet>,
    pub part: Part,
    pub language: Language,
}

/// For each name, in the order of their first coming, its classes.
pub fn merged(answers: &[(PtSet, PartList)]) -> Vec<Vec<Class>> {
    let (mut names, mut classes) = (HashMap::new(), HashMap::new());
    let mut groups: Vec<Vec<(&Part, Language, Vec<&PtSet>)>> = Vec::new();
    for (set, PartList { parts, language }) in answers {
        for part in parts {
            let group = *names.entry((&part.name, &part.step)).or_insert_with(|| {
                groups.push(Vec::new());
                groups.len() - 1
            });
            let class = *classes.entry(part).or_insert_with(|| {
                groups[group].push((part, *language, Vec::new()));
                groups[group].len() - 1
            });
            groups[group][class].2.push(set);
        }
    }
    let class = |(part, language, sets): (&Part, _, Vec<_>)| Class {
        set: PtSet::union_of(&sets).into(),
        part: part.clone(),
        language,
    };
    groups.into_iter().map(|group| group.into_iter().map(class).collect()).collect()
}

/// A failure, shown in the place of a value.
fn failed((set, error): (PtSet, InspectError)) -> Class {
    let (name, value) = ("(unknown)".to_owned(), Value::Unreadable(error.to_string()));
    let (step, type_name) = (Step::Name(name.clone()), String::new());
    let part = Part { name, step, value, type_name, expression: None, shape: Shape::Leaf, address: None };
    Class { set: set.into(), part, language: Language::default() }
}

/// The classes of the one value that was asked for, in the order of their first members.
pub fn value_classes(answers: &[(PtSet, PartList)], failures: Classes<InspectError>) -> Vec<Class> {
    let mut classes: Vec<_> =
        merged(answers).into_iter().flatten().chain(failures.into_sorted().into_iter().map(failed)).collect();
    classes.sort_by_key(|class| class.set.first());
    classes
}
