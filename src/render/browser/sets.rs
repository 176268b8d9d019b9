//! Sets and places in the page's form. A set goes both ways, so the page never parses a label.

use indicatif::HumanCount;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::debuginfo::SourceLine;
use crate::os::escape;
use crate::pt_set::{IdSet, PtSet};
use crate::render::editor::label;
use crate::render::style::plural;

/// Where there is little room, a longer label gives way to a count.
const MAX_BRIEF: usize = 18;
/// That a set from the page may come to.
const MAX_RANGES: u64 = 1 << 20;
const MAX_PRODUCTS: usize = 1 << 16;

/// The first number, the last, and the step. So every other rank of a million is one run.
type Run = (u32, u32, u32);

#[derive(Debug, Serialize, Deserialize)]
struct Product {
    processes: Vec<Run>,
    /// `None` stands for all.
    threads: Option<Vec<Run>>,
}

#[derive(Debug, Deserialize)]
struct Products {
    parts: Vec<Product>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Products")]
pub struct SetFromPage(pub PtSet);

fn runs(ids: &IdSet) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for &(first, last) in ids.ranges() {
        match runs.last_mut() {
            Some(run) if first == last && (run.0 == run.1 || first - run.1 == run.2) => {
                *run = (run.0, first, first - run.1)
            }
            _ => runs.push((first, last, 1)),
        }
    }
    runs
}

fn ids(runs: &[Run]) -> IdSet {
    let each = |&(first, last, step): &Run| match step {
        1 => IdSet::range(first, last),
        _ => (first..=last).step_by(step as usize).collect(),
    };
    IdSet::union_of(runs.iter().map(each))
}

impl TryFrom<Products> for SetFromPage {
    type Error = &'static str;

    fn try_from(Products { parts }: Products) -> Result<Self, Self::Error> {
        let ranges = |runs: &[Run]| {
            let each = |&(first, last, step): &Run| {
                let steps = last.checked_sub(first)?.checked_div(step)?;
                Some(if step == 1 { 1 } else { u64::from(steps) + 1 })
            };
            runs.iter().map(each).sum::<Option<u64>>()
        };
        let weight = |it: &Product| {
            let threads = it.threads.as_deref().map_or(Some(1), ranges)?;
            Some(ranges(&it.processes)?.max(1).saturating_mul(threads.max(1)).min(MAX_RANGES + 1))
        };
        match parts.iter().map(weight).sum::<Option<u64>>() {
            None => return Err("a run of a set goes backward or has no step"),
            Some(weight) if weight > MAX_RANGES || parts.len() > MAX_PRODUCTS => {
                return Err("the set is too scattered");
            }
            Some(_) => {}
        }
        let product =
            |it: &Product| PtSet::product(&ids(&it.processes), &it.threads.as_deref().map_or(IdSet::all(), ids));
        Ok(Self(PtSet::union_of(&Vec::from_iter(&Vec::from_iter(parts.iter().map(product))))))
    }
}

pub fn set(set: &PtSet) -> Json {
    let product = |(processes, threads): (IdSet, IdSet)| Product {
        processes: runs(&processes),
        threads: (!threads.is_all()).then(|| runs(&threads)),
    };
    let parts = Vec::from_iter(set.products().into_iter().map(product));
    let (label, size) = (label(set), set.processes().len());
    let brief = match set.whole_processes().len() == size {
        _ if label.len() <= MAX_BRIEF => label.clone(),
        true => format!("{} ranks", HumanCount(size)),
        false => format!("threads of {}", plural(size, "rank")),
    };
    json!({"label": label, "brief": brief, "size": size, "parts": parts})
}

pub fn processes(processes: &IdSet) -> Json {
    set(&PtSet::whole(processes))
}

/// Null if there is no line.
pub fn place(line: Option<&SourceLine>) -> Json {
    line.map(|it| json!({"path": it.path, "line": it.line, "text": escape(&it.to_string())})).into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(json: Json) -> serde_json::Result<PtSet> {
        serde_json::from_value(json).map(|SetFromPage(set)| set)
    }

    #[test]
    fn every_other_rank_is_one_run() {
        let odd = processes(&(0..50_000).map(|half| 2 * half + 1).collect());
        assert_eq!(odd["parts"], json!([{"processes": [[1, 99_999, 2]], "threads": null}]));
    }

    #[test]
    fn a_set_that_would_fill_the_memory_is_refused() {
        let refusal = |processes: Json, threads: Json| {
            read(json!({"parts": [{"processes": [processes], "threads": [threads]}]})).unwrap_err().to_string()
        };
        assert!(refusal(json!([0, u32::MAX, 2]), json!([0, 0, 1])).contains("scattered"));
        assert!(refusal(json!([0, 4000, 2]), json!([0, 4000, 2])).contains("scattered"));
        assert!(refusal(json!([5, 4, 1]), json!([0, 0, 1])).contains("backward"));
        assert!(refusal(json!([0, 4, 0]), json!([0, 0, 1])).contains("no step"));
    }

    proptest! {
        #[test]
        fn a_set_comes_back_as_it_went(members in prop::collection::vec((0u32..40, prop::option::of(0u32..6)), 0..60)) {
            let mut sent = PtSet::default();
            members.into_iter().for_each(|(process, thread)| sent.add(process, thread.map_or(IdSet::all(), IdSet::one)));
            prop_assert_eq!(read(set(&sent)).unwrap(), sent);
        }
    }
}
