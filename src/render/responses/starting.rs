//! The response of `load`, and the same event for a program on hpd's command line.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::pt_set::{IdSet, PtSet};
use crate::render::data::Set;
use crate::render::json_events::Event;
use crate::render::labels::Labels;
use crate::render::response::Response;
use crate::render::text::Text;

#[derive(Serialize, JsonSchema)]
pub struct Loaded {
    /// What is ready to run.
    programs: Vec<Program>,
}

/// An executable and its processes.
#[derive(Serialize, JsonSchema)]
pub(super) struct Program {
    /// The processes.
    set: Set,
    /// Its file.
    executable: String,
}

impl From<&(IdSet, PathBuf)> for Program {
    fn from((processes, path): &(IdSet, PathBuf)) -> Self {
        Self { set: processes.into(), executable: path.display().to_string() }
    }
}

fn ready_to_run((processes, path): &(IdSet, PathBuf), labels: Labels) -> Text {
    labels.one(&PtSet::whole(processes), &format!("ready to run {}", path.file_name().unwrap_or_default().display()))
}

pub fn loaded(programs: Vec<(IdSet, PathBuf)>, labels: Labels) -> Response<Loaded> {
    let text = Text::lines(programs.iter().map(|program| ready_to_run(program, labels)));
    Response::new(text, move || Loaded { programs: programs.iter().map(Program::from).collect() })
}

pub fn loaded_at_start(program: &(IdSet, PathBuf), labels: Labels) -> (Text, Event) {
    let Program { set, executable } = program.into();
    (ready_to_run(program, labels), Event::Loaded { set, executable })
}
