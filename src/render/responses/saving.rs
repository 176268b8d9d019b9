//! The response of `save`.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::inspect::ArrayShape;
use crate::pt_set::PtSet;
use crate::render::data::Set;
use crate::render::labels::Labels;
use crate::render::response::Response;

#[derive(Serialize, JsonSchema)]
pub struct ArraysSaved {
    /// As it was given, with any `%r`.
    file: String,
    /// Whether the processes share one file, along a new first axis.
    stacked: bool,
    /// Each distinct shape once.
    classes: Vec<SavedClass>,
}

/// The shape of an array, and the processes that saved one like it.
#[derive(Serialize, JsonSchema)]
struct SavedClass {
    /// The processes.
    set: Set,
    /// The type of its elements.
    r#type: String,
    /// How many indices each dimension has, in the order in which the language writes them.
    shape: Vec<u64>,
}

pub fn arrays_saved(
    arrays: Vec<(PtSet, ArrayShape)>,
    stacked: bool,
    file: PathBuf,
    labels: Labels,
) -> Response<ArraysSaved> {
    let processes: u64 = arrays.iter().map(|(set, _)| set.processes().len()).sum();
    let whole = |shape: &ArrayShape| {
        let mut whole = shape.clone();
        whole.counts.splice(..0, stacked.then_some(processes));
        format!("saved {whole} to {}", file.display())
    };
    let class = |(set, shape): (PtSet, ArrayShape)| SavedClass {
        set: (&set).into(),
        r#type: shape.type_name,
        shape: shape.counts,
    };
    Response::new(labels.each(&arrays, whole), move || ArraysSaved {
        file: file.display().to_string(),
        stacked,
        classes: arrays.into_iter().map(class).collect(),
    })
}
