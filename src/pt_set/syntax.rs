//! Reads sets as they are typed: `[0:3.*,7]`, `[!running]`, `[exec(solver)]`.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_while1};
use nom::character::complete::{char, digit1, one_of, space0};
use nom::combinator::{map_opt, opt, value};
use nom::multi::separated_list1;
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use serde::{Deserialize, Serialize};

use super::ids::{ANY, IdSet};
use super::set::PtSet;

/// The MODE variable: what a bare number means, and whether threads are told apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    Threads,
    Processes,
    #[default]
    Multilevel,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SetBody {
    Members(PtSet),
    Named(String),
    Executable(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SetExpr {
    /// Written with `!`: the members are fixed when the set is first used.
    pub frozen: bool,
    pub body: SetBody,
}

#[derive(Debug)]
pub struct ParsedSet {
    pub expr: SetExpr,
    /// Bytes of the text that the set takes up.
    pub length: usize,
    /// Members that more than one item names.
    pub repeated: PtSet,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SetError {
    pub offset: usize,
    pub message: String,
}

impl SetExpr {
    pub fn named(name: &str) -> Self {
        Self { frozen: false, body: SetBody::Named(name.to_owned()) }
    }

    pub fn label(&self, mode: Mode) -> String {
        match &self.body {
            SetBody::Members(members) => members.label(mode),
            SetBody::Named(name) => format!("[{name}]"),
            SetBody::Executable(name) => format!("[exec({name})]"),
        }
    }

    /// Reads the set at the start of `text`.
    pub fn parse(text: &str, mode: Mode) -> Result<ParsedSet, SetError> {
        let fail =
            |rest: &str, message: &str| SetError { offset: text.len() - rest.len(), message: message.to_owned() };
        let rest = text.strip_prefix('[').ok_or_else(|| fail(text, "expected a set in brackets, such as [0:3]"))?;
        let (frozen, rest) = rest.trim_start().strip_prefix('!').map_or((false, rest), |rest| (true, rest));
        let rest = rest.trim_start();
        let mut repeated = PtSet::default();
        let (after, body) = if let Ok((after, name)) = executable(rest) {
            (after, SetBody::Executable(name.to_owned()))
        } else if let Ok((after, name)) = name(rest) {
            (after, SetBody::Named(name.to_owned()))
        } else {
            let (after, items) =
                separated_list1(delimited(space0, char(','), space0), item).parse(rest).unwrap_or((rest, Vec::new()));
            let sets = items.iter().map(|item| item.members(mode).map_err(|why| fail(item.text, &why.to_string())));
            let members = unite(&sets.collect::<Result<Vec<_>, _>>()?, &mut repeated);
            (after, SetBody::Members(members))
        };
        let after = after.trim_start();
        match after.strip_prefix(']') {
            Some(after) => Ok(ParsedSet { expr: Self { frozen, body }, length: text.len() - after.len(), repeated }),
            None if !after.contains(']') => Err(fail(after, "this set has no closing ]")),
            None => Err(fail(after, "malformed set: write it like [2], [0:3,7], [1.0:3], [4:*] or [name]")),
        }
    }
}

/// Unites by halves, so that a pasted label of thousands of items is not quadratic.
fn unite(sets: &[PtSet], repeated: &mut PtSet) -> PtSet {
    if sets.len() < 2 {
        return sets.first().cloned().unwrap_or_default();
    }
    let (left, right) = sets.split_at(sets.len() / 2);
    let (left, right) = (unite(left, repeated), unite(right, repeated));
    let both = left.intersection(&right);
    if !both.is_empty() {
        *repeated = repeated.union(&both);
    }
    left.union(&right)
}

pub fn is_set_name(text: &str) -> bool {
    name(text).is_ok_and(|(rest, _)| rest.is_empty())
}

fn name(input: &str) -> IResult<&str, &str> {
    let word = take_while1(|c: char| c.is_alphanumeric() || c == '_');
    nom::combinator::verify(word, |word: &str| !word.starts_with(|c: char| c.is_ascii_digit())).parse(input)
}

fn executable(input: &str) -> IResult<&str, &str> {
    let inside = delimited(tag("exec("), take_while1(|c| c != ')'), char(')'));
    let bare = inside.map(|name: &str| name.trim_matches(|c: char| c == '"' || c.is_whitespace()));
    nom::combinator::verify(bare, |name: &str| !name.is_empty()).parse(input)
}

/// A number, or `ANY` for `*`.
fn component(input: &str) -> IResult<&str, u32> {
    alt((value(ANY, char('*')), map_opt(digit1, |digits: &str| digits.parse().ok().filter(|&n| n < ANY - 1))))
        .parse(input)
}

/// `p[:q][.t[:u[.v]]]`. With `v`, the `u` before it is a process: `p.t:u.v`.
struct Item<'a> {
    /// The input from this item on.
    text: &'a str,
    p: u32,
    q: Option<u32>,
    t: Option<u32>,
    u: Option<u32>,
    v: Option<u32>,
}

fn item(text: &str) -> IResult<&str, Item<'_>> {
    let to = || opt(preceded(one_of(":-"), component));
    let dot = || opt(preceded(char('.'), component));
    let (rest, (p, q, t)) = (component, to(), dot()).parse(text)?;
    let (rest, u) = if t.is_some() { to().parse(rest)? } else { (rest, None) };
    let (rest, v) = if u.is_some() && q.is_none() { dot().parse(rest)? } else { (rest, None) };
    Ok((rest, Item { text, p, q, t, u, v }))
}

#[derive(Debug, thiserror::Error)]
#[error("this range descends: put the lower end first")]
struct DescendingRange;

fn span(first: u32, last: Option<u32>) -> Result<IdSet, DescendingRange> {
    let (first, last) = (if first == ANY { 0 } else { first }, last.unwrap_or(first));
    if first <= last { Ok(IdSet::range(first, last)) } else { Err(DescendingRange) }
}

impl Item<'_> {
    fn members(&self, mode: Mode) -> Result<PtSet, DescendingRange> {
        let members = match (self.t, self.u, self.v) {
            (None, ..) if mode == Mode::Threads => PtSet::product(&IdSet::all(), &span(self.p, self.q)?),
            (None, ..) => PtSet::whole(&span(self.p, self.q)?),
            (Some(t), Some(u), Some(v)) if self.p != u => {
                let edge = |process, threads| PtSet::product(&IdSet::one(process), &threads);
                let before = if t == ANY || t == 0 { PtSet::default() } else { edge(self.p, IdSet::range(0, t - 1)) };
                let after = if u == ANY || v == ANY { PtSet::default() } else { edge(u, IdSet::range(v + 1, ANY)) };
                PtSet::whole(&span(self.p, Some(u))?).difference(&before).difference(&after)
            }
            (Some(t), u, v) => PtSet::product(&span(self.p, self.q)?, &span(t, v.or(u))?),
        };
        Ok(if mode == Mode::Processes { PtSet::whole(&members.processes()) } else { members })
    }
}
