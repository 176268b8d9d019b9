//! Opens a value one level at a time, and a page at a time, for a client that shows it as a tree.
//!
//! A client names a part by the steps that lead to it, so the agent keeps nothing between questions.

mod inside;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::arrays::{Array, Selection};
use super::context::Context;
use super::expr::Source;
use super::members::Member;
use super::object::Object;
use super::operand::Operand;
use super::presentation::{Budget, Members, Presentation};
use super::python::{PythonPart, PythonValue};
use super::snapshot::Snapshot;
use super::value::Value;
use super::{InspectError, Result, fail};
use crate::debuginfo::{Kind, Language};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Root {
    Locals,
    Registers,
    /// Its one part is its value.
    Expression(Source),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Step {
    Name(String),
    /// An array's own index, or a position in any other container.
    Index(i64),
}

/// What a part opens into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    Leaf,
    Named,
    Indexed(u64),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub step: Step,
    /// Only the start of a large one.
    pub value: Value,
    pub type_name: String,
    /// What names it in this frame, if anything does.
    pub expression: Option<String>,
    pub shape: Shape,
    /// Of what a pointer leads to, of an array's elements, or else its own. It is given only on request.
    pub address: Option<u64>,
}

#[derive(Clone)]
enum Item<'a> {
    Native(Operand<'a>),
    Python(PythonValue<'a>),
}

struct Node<'a> {
    name: String,
    step: Step,
    item: Result<Item<'a>>,
    expression: Option<String>,
    /// For a section of a Fortran array: the subscripts that are fixed, which `expression` lacks.
    fixed: Vec<i64>,
}

/// What is inside a node. The strings are what a part's expression starts with.
enum Inside<'a> {
    Nothing,
    Listed(Vec<Node<'a>>),
    Members(Object<'a>, Option<String>),
    Elements(Array<'a>, Option<String>, Vec<i64>),
    Entries(Object<'a>, u64, Option<String>),
    Items(PythonValue<'a>, u64, Option<String>),
}

impl<'a> Node<'a> {
    fn named(name: String, item: Result<Operand<'a>>, expression: Option<String>) -> Self {
        Self { step: Step::Name(name.clone()), name, item: item.map(Item::Native), expression, fixed: Vec::new() }
    }

    fn of_python(part: PythonPart<'a>, step: Step, owner: Option<&str>) -> Self {
        let expression = owner.zip(part.selector).map(|(owner, selector)| format!("{owner}{selector}"));
        Self { name: part.name, step, item: part.value.map(Item::Python), expression, fixed: Vec::new() }
    }

    fn all_of_python(parts: Vec<PythonPart<'a>>, owner: Option<&str>) -> Vec<Self> {
        let node = |part: PythonPart<'a>| {
            let step = Step::Name(part.name.clone());
            Self::of_python(part, step, owner)
        };
        parts.into_iter().map(node).collect()
    }
}

/// The dimension that an array opens along: the slowest in the language's order.
fn outer_dimension(array: &Array<'_>) -> usize {
    if array.column_major { array.extents.len() - 1 } else { 0 }
}

impl Inside<'_> {
    fn shape(&self) -> Shape {
        let count = match self {
            Self::Nothing => 0,
            Self::Listed(nodes) if nodes.is_empty() => 0,
            Self::Listed(_) | Self::Members(..) => return Shape::Named,
            Self::Elements(array, ..) => array.extents[outer_dimension(array)].axis.count,
            Self::Entries(_, size, _) | Self::Items(_, size, _) => *size,
        };
        if count == 0 { Shape::Leaf } else { Shape::Indexed(count) }
    }
}

impl<'a> Context<'a> {
    /// The parts at these positions in what `path` leads to from `root`. With no page, it gives that part itself.
    pub fn parts(
        &self,
        root: &Root,
        path: &[Step],
        page: Option<Range<u64>>,
        with_addresses: bool,
    ) -> Result<Vec<Part>> {
        let (mut inside, last) = (Inside::Listed(self.roots(root)?), path.last().filter(|_| page.is_none()));
        for step in &path[..path.len() - usize::from(last.is_some())] {
            inside = self.inside(&self.node_at(inside, step)?)?;
        }
        let nodes = match last {
            Some(step) => vec![self.node_at(inside, step)?],
            None => self.nodes(inside, page.unwrap_or_default())?,
        };
        Ok(nodes.into_iter().map(|node| self.part_of(node, with_addresses)).collect())
    }

    fn roots(&self, root: &Root) -> Result<Vec<Node<'a>>> {
        let shown = |prefix: &str, (name, value): (String, Value)| {
            Node::named(name.clone(), Ok(self.shown("", value)), Some(format!("{prefix}{name}")))
        };
        let undescribed = || InspectError::OutOfScope("this frame has no debug information".to_owned());
        Ok(match root {
            Root::Expression(source) => {
                let item = match source.read(self.language)? {
                    expr if self.language == Language::Python => Ok(Item::Python(self.python_root(expr)?)),
                    expr => match self.evaluate(expr) {
                        Err(absent @ InspectError::Absent(_)) => Err(absent),
                        other => Ok(Item::Native(other?)),
                    },
                };
                let text = source.text.clone();
                vec![Node { step: Step::Index(0), name: text.clone(), item, expression: Some(text), fixed: Vec::new() }]
            }
            Root::Registers => self.registers(&[], false)?.into_iter().map(|it| shown("$", it)).collect(),
            Root::Locals if self.language == Language::Python => {
                Node::all_of_python(self.python_local_parts()?, Some(""))
            }
            Root::Locals if self.frame.as_ref().is_none_or(|frame| frame.source.is_none()) => {
                let arguments = self.mpi_arguments().filter(|_| self.is_in_mpi_frame()).ok_or_else(undescribed)?;
                arguments.into_iter().map(|it| shown("", it)).collect()
            }
            Root::Locals => {
                let node =
                    |(name, object): Member<'a>| Node::named(name.clone(), object.map(Operand::Object), Some(name));
                self.local_objects(false).into_iter().map(node).collect()
            }
        })
    }

    fn node_at(&self, inside: Inside<'a>, step: &Step) -> Result<Node<'a>> {
        let page = match (&inside, step) {
            (Inside::Elements(array, owner, fixed), Step::Index(index)) => {
                return Ok(self.element_node(array, *index, owner.as_deref(), fixed));
            }
            (_, Step::Index(position)) => *position as u64..(*position as u64).saturating_add(1),
            (_, Step::Name(_)) => 0..if inside.shape() == Shape::Named { u64::MAX } else { 0 },
        };
        let found = self.nodes(inside, page)?.into_iter().find(|node| node.step == *step);
        found.map_or_else(|| fail("that part is no longer there"), Ok)
    }

    fn nodes(&self, inside: Inside<'a>, mut page: Range<u64>) -> Result<Vec<Node<'a>>> {
        if let Shape::Indexed(count) = inside.shape() {
            page.end = page.end.min(count);
        }
        let (start, length) = (page.start as usize, page.end.saturating_sub(page.start) as usize);
        Ok(match inside {
            _ if inside.shape() == Shape::Leaf || length == 0 => Vec::new(),
            Inside::Nothing => Vec::new(),
            Inside::Listed(nodes) => nodes.into_iter().skip(start).take(length).collect(),
            Inside::Members(declared, owner) => {
                let whole = declared.most_derived().unwrap_or_else(|| declared.clone());
                let members = self.all_members(&whole, Members::Viewed)?.into_iter().skip(start).take(length);
                members.map(|member| self.member_node(member, &declared, owner.as_deref())).collect()
            }
            Inside::Elements(array, owner, fixed) => {
                let axis = array.extents[outer_dimension(&array)].axis;
                page.map(|position| self.element_node(&array, axis.index(position), owner.as_deref(), &fixed)).collect()
            }
            Inside::Entries(map, _, owner) => {
                let pairs = map.entries(page.end)?.map(|(_, pairs)| pairs).unwrap_or_default();
                page.zip(pairs.iter().skip(start))
                    .map(|(at, pair)| self.entry_node(at, pair, owner.as_deref()))
                    .collect()
            }
            Inside::Items(value, _, owner) => {
                let items = page.clone().zip(value.items(page)?);
                items.map(|(at, part)| Node::of_python(part, Step::Index(at as i64), owner.as_deref())).collect()
            }
        })
    }

    /// It gets an expression only if its name leads to it, and not to one that it hides.
    fn member_node(&self, (name, member): Member<'a>, declared: &Object<'a>, owner: Option<&str>) -> Node<'a> {
        let member = member.and_then(|member| self.automatic(member)).map(Operand::Object);
        let address = |it: &Result<Operand<'a>>| it.as_ref().ok()?.object().map(Object::address_if_any);
        let is_named = address(&self.member(Operand::Object(declared.clone()), &name)) == address(&member);
        let expression = owner.filter(|_| is_named).map(|owner| format!("{owner}{name}"));
        Node::named(name, member, expression)
    }

    fn element_node(&self, array: &Array<'a>, index: i64, owner: Option<&str>, fixed: &[i64]) -> Node<'a> {
        let mut rest = array.clone();
        let picked = rest.select(outer_dimension(array), &Selection::At(index));
        let (open, mut fixed) = (rest.extents.len(), [&[index], fixed].concat());
        let name = match array.column_major {
            true => format!("({}{})", ":,".repeat(open), Vec::from_iter(fixed.iter().map(i64::to_string)).join(",")),
            false => format!("[{index}]"),
        };
        fixed.retain(|_| array.column_major && open > 0);
        let expression = owner.map(|owner| if fixed.is_empty() { format!("{owner}{name}") } else { owner.to_owned() });
        let item = picked.and_then(|()| self.selected(Array { sliced: 0, ..rest })).map(Item::Native);
        Node { name, step: Step::Index(index), item, expression, fixed }
    }

    fn entry_node(&self, position: u64, pair: &Object<'a>, owner: Option<&str>) -> Node<'a> {
        let key = match Snapshot::new(self, Budget::PREVIEW, Presentation::default()).part(pair.nested("first")) {
            Value::Integer { value, .. } => Some((value.to_string(), Some(value.to_string()))),
            // Its name may be ambiguous, or hidden by a variable.
            Value::Enumerator { name, value } => Some((name, Some(value.to_string()))),
            Value::Text { ref bytes, is_cut: false } if let Ok(text) = str::from_utf8(bytes) => {
                let quoted = format!("{text:?}");
                Some((quoted.clone(), Some(quoted).filter(|it| it.len() == text.len() + 2)))
            }
            _ => None,
        };
        let node = match key {
            Some((key, written)) => {
                let expression = owner.zip(written).map(|(owner, key)| format!("{owner}[{key}]"));
                Node::named(format!("[{key}]"), pair.nested("second").map(Operand::Object), expression)
            }
            None => Node::named(format!("entry {position}"), Ok(Operand::Object(pair.clone())), None),
        };
        Node { step: Step::Index(position as i64), ..node }
    }

    fn part_of(&self, node: Node<'a>, with_address: bool) -> Part {
        // What cannot be opened says why in its value.
        let inside = self.inside(&node).unwrap_or(Inside::Nothing);
        let (value, type_name) = match &node.item {
            Ok(Item::Python(value)) => (self.python_preview(value), value.type_name()),
            Ok(Item::Native(operand)) => {
                (Snapshot::new(self, Budget::PREVIEW, Presentation::default()).operand(operand), operand.type_name())
            }
            Err(error) => (Err(error.clone()), String::new()),
        };
        let address = || match (&inside, node.item.as_ref().ok()?) {
            (Inside::Elements(array, ..), _) => array.first.address_if_any(),
            (_, Item::Native(Operand::Object(it))) if matches!(it.ty.kind, Kind::Pointer(_)) => {
                it.referent().ok()?.address_if_any().filter(|&address| address != 0)
            }
            (_, Item::Native(operand)) => operand.object()?.address_if_any(),
            (_, Item::Python(_)) => None,
        };
        Part {
            address: with_address.then(address).flatten(),
            shape: inside.shape(),
            value: Snapshot::settle(value).unwrap_or_else(|error| Value::Unreadable(error.to_string())),
            type_name,
            expression: node.expression.map(|text| if node.fixed.is_empty() { text } else { text + &node.name }),
            name: node.name,
            step: node.step,
        }
    }
}
