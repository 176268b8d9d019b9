//! What a page may ask for. `page/protocol.d.ts` has the same list, with each reply.

use serde::Deserialize;
use serde_json::Value as Json;

use super::actionpoints::{self, NewActionpoint};
use super::control::{self, Motion};
use super::job::{Job, Result};
use super::reads::{self, PartPath, Report};
use super::server::Server;
use super::sources;
use crate::actionpoints::ActionpointId;
use crate::inspect::PlotView;
use crate::render::browser::sets::SetFromPage;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Read {
    Stacks {},
    Frames {},
    Parts { at: PartPath, from: u64 },
    Value { at: PartPath },
    Classes { at: PartPath, from: usize },
    Colours { expression: String },
    Pictures { expression: String, set: SetFromPage, view: PlotView },
    Report { which: Report },
    Source { path: String, line: u32 },
    Highlighting { path: String, line: u32 },
    Find { text: String },
    Locate { function: Option<String> },
    Actionpoints {},
    Complete { line: String },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    Run {},
    Move { motion: Motion, is_alone: bool },
    GoBack {},
    Halt {},
    End {},
    FocusText { text: String },
    Focus { set: SetFromPage },
    PickFrame { set: SetFromPage, depth: usize },
    Assign { set: SetFromPage, target: String, value: String },
    AddActionpoint(NewActionpoint),
    DeleteActionpoint { id: ActionpointId },
    EnableActionpoint { id: ActionpointId, is_enabled: bool },
    SetCondition { id: ActionpointId, condition: String },
    TrapNan { is_on: bool },
    Command { line: String },
    Interrupt {},
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    Read(Read),
    /// Its reply is a remark for the user, or null.
    Action(Action),
}

impl Request {
    pub fn only_reads(&self) -> bool {
        matches!(self, Self::Read(_))
    }

    pub fn serve(self, job: &mut Job, server: &Server) -> Result<Json> {
        match self {
            Self::Read(read) => read.serve(job, server),
            Self::Action(action) => action.serve(job, server).map(Json::from),
        }
    }
}

impl Read {
    fn serve(self, job: &mut Job, server: &Server) -> Result<Json> {
        match self {
            Self::Stacks {} => reads::stacks(job, &server.feed),
            Self::Frames {} => reads::current_frames(job, &server.feed),
            Self::Parts { at, from } => reads::parts(job, at, from),
            Self::Value { at } => reads::value(job, at),
            Self::Classes { at, from } => reads::classes(job, at, from),
            Self::Colours { expression } => reads::colours(job, expression),
            Self::Pictures { expression, set, view } => reads::pictures(job, &expression, &set.0, view),
            Self::Report { which } => reads::report(job, which),
            Self::Source { path, line } => sources::text(job, &server.named_files, &path, line),
            Self::Highlighting { path, line } => sources::highlighting(job, &server.named_files, &path, line),
            Self::Find { text } => sources::find(job, &text),
            Self::Locate { function } => sources::locate(job, function.as_deref()),
            Self::Actionpoints {} => actionpoints::list(job),
            Self::Complete { line } => server.console.complete(&line),
        }
    }
}

impl Action {
    fn serve(self, job: &mut Job, server: &Server) -> Result<Option<String>> {
        let done = match self {
            Self::Move { motion, is_alone } => return control::move_focus(job, motion, is_alone),
            Self::GoBack {} => return control::go_back(job),
            Self::AddActionpoint(new) => return actionpoints::add(job, new),
            Self::Run {} => control::run(job),
            Self::Halt {} => control::halt(job),
            Self::End {} => control::end(job),
            Self::FocusText { text } => job.read_set(&text).and_then(|set| control::focus(job, set)),
            Self::Focus { set } => control::focus_on(job, set.0),
            Self::PickFrame { set, depth } => control::pick_frame(job, set.0, depth),
            Self::Assign { set, target, value } => control::assign(job, set.0, &target, &value),
            Self::DeleteActionpoint { id } => actionpoints::delete(job, id),
            Self::EnableActionpoint { id, is_enabled } => actionpoints::enable(job, id, is_enabled),
            Self::SetCondition { id, condition } => actionpoints::set_condition(job, id, &condition),
            Self::TrapNan { is_on } => actionpoints::trap_nan(job, is_on),
            Self::Command { line } => server.console.run(&line),
            Self::Interrupt {} => server.console.interrupt(),
        };
        done.map(|()| None)
    }
}
