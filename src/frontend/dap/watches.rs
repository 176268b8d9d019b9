//! Data breakpoints. A `dataId` holds all that is needed to set one: `[0:3] 1 grid->size`.

use emmy_dap_types::requests::{DataBreakpointInfoArguments, SetDataBreakpointsArguments};
use emmy_dap_types::responses::SetBreakpointsResponse;
use emmy_dap_types::types::DataBreakpointAccessType;
use serde_json::{Value as Json, json};

use super::adapter::Adapter;
use super::breakpoint_options::BreakpointOptions;
use super::error::{Refusal, Result, refuse};
use super::handles::FrameOfSet;
use super::own_breakpoints::{Group, Target};
use crate::actionpoints::Kind;
use crate::inspect::expr::Source;
use crate::protocol::queries;
use crate::pt_set::{Mode, PtSet, SetBody, SetExpr};
use crate::render::editor as texts;
use crate::service::Replies;

/// In the place of a frame's number.
const CURRENT: &str = "-";

fn data_id(frame: &FrameOfSet, expression: &str) -> String {
    format!("{} {} {expression}", frame.set, frame.number.map_or(CURRENT.to_owned(), |number| number.to_string()))
}

fn read_data_id(id: &str) -> Option<(FrameOfSet, Source)> {
    let parsed = SetExpr::parse(id, Mode::Multilevel).ok()?;
    let (SetBody::Members(set), (number, expression)) =
        (parsed.expr.body, id[parsed.length..].trim_start().split_once(' ')?)
    else {
        return None;
    };
    let number = if number == CURRENT { None } else { Some(number.parse::<u32>().ok()? as usize) };
    Some((FrameOfSet { set: set.into(), number }, Source::new(expression)))
}

impl Adapter<'_> {
    /// Narrows `trigger` to the processes in which it can be armed.
    pub fn watchpoint(&mut self, id: &str, on_reads: bool, trigger: &mut PtSet) -> Result<Kind> {
        let Some((frame, expression)) = read_data_id(id) else {
            return refuse("that dataId is not from dataBreakpointInfo");
        };
        self.enter(&frame)?;
        let query = queries::FindArming { expression: expression.clone(), length: None, on_reads };
        let Replies { answers, failures } = self.query(&frame.set, false, query)?;
        *trigger = trigger.within(&frame.set.processes().difference(&failures.members().processes()));
        match answers.into_iter().next() {
            None => refuse(texts::failure_lines(failures)),
            Some(_) if trigger.is_empty() => refuse("its set has none of the processes that have the variable"),
            Some((_, arming)) => Ok(Kind::Watch { expression, length: None, arming, on_reads }),
        }
    }

    pub fn describe_watch(&mut self, arguments: DataBreakpointInfoArguments) -> Result<Json> {
        let (frame, expression) = match arguments.variables_reference.filter(|&id| id != 0) {
            Some(id) => {
                let path = self.handles.child(id, &arguments.name)?;
                (path.frame.clone(), self.expression_of(&path))
            }
            None => (self.frame_or_focus(arguments.frame_id)?, Ok(arguments.name)),
        };
        let described = expression.and_then(|expression| {
            let id = data_id(&frame, &expression);
            self.watchpoint(&id, false, &mut PtSet::all())?;
            let description = format!("{} {expression}", texts::label(&PtSet::whole(&frame.set.processes())));
            Ok(json!({"dataId": id, "description": description, "accessTypes": ["write", "readWrite"], "canPersist": false}))
        });
        match described {
            Err(Refusal::Other(why)) => Ok(json!({"dataId": null, "description": why})),
            other => other,
        }
    }

    pub fn set_watches(&mut self, arguments: SetDataBreakpointsArguments) -> Result<SetBreakpointsResponse> {
        let wanted = arguments.breakpoints.into_iter().map(|it| {
            let on_reads =
                matches!(it.access_type, Some(DataBreakpointAccessType::Read | DataBreakpointAccessType::ReadWrite));
            let options =
                BreakpointOptions { condition: it.condition, hit_condition: it.hit_condition, log_message: None };
            (Target::Data(it.data_id, on_reads), options)
        });
        self.replace_group(Group::Data, wanted.collect())
    }
}
