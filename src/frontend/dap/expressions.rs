//! Hovers, watches and the console's expressions, and setting values.

use emmy_dap_types::requests::{EvaluateArguments, SetExpressionArguments, SetVariableArguments};
use emmy_dap_types::responses::{EvaluateResponse, SetVariableResponse};
use emmy_dap_types::types::{EvaluateArgumentsContext, InvalidatedAreas, Variable};

use super::adapter::Adapter;
use super::error::{Result, refuse};
use super::handles::{FrameOfSet, ValuePath};
use crate::inspect::expr::{Expr, Source};
use crate::inspect::{InspectError, Presentation};
use crate::protocol::{Change, queries};
use crate::pt_set::PtSet;
use crate::render::editor as texts;
use crate::service::{Replies, requests};

/// The two sides of `x = 1`.
pub fn as_assignment(text: &str) -> Option<(&str, &str)> {
    let is_alone = |at: &usize| !text[..*at].ends_with(['=', '<', '>', '!', '/']) && !text[at + 1..].starts_with('=');
    let at = text.match_indices('=').map(|(at, _)| at).find(is_alone)?;
    let (target, value) = (text[..at].trim(), text[at + 1..].trim());
    Expr::check(target).and(Expr::check(value)).ok().map(|()| (target, value))
}

fn as_response(variable: Variable) -> SetVariableResponse {
    SetVariableResponse {
        value: variable.value,
        type_field: variable.type_field,
        variables_reference: Some(variable.variables_reference),
        indexed_variables: variable.indexed_variables.map(|count| count as i32),
        named_variables: None,
    }
}

impl Adapter<'_> {
    pub fn evaluate(&mut self, arguments: EvaluateArguments) -> Result<EvaluateResponse> {
        let (frame, text) = (self.frame_or_focus(arguments.frame_id)?, arguments.expression.trim());
        let variable = match arguments.context {
            Some(EvaluateArgumentsContext::Clipboard) => self.print(&frame, text, true)?,
            Some(EvaluateArgumentsContext::Repl) if let Some((target, value)) = as_assignment(text) => {
                self.assign(&frame, target, value).map(|()| Variable::default())?
            }
            context => {
                let path = ValuePath::of_expression(frame, text);
                let replies = self.ask_parts(&path, None)?;
                // Only `print` calls functions, and a hover must never do that.
                let may_need_call = !matches!(context, Some(EvaluateArgumentsContext::Hover))
                    && replies
                        .failures
                        .has_any(|error| matches!(error, InspectError::Failed(_) | InspectError::NeedsCall));
                if may_need_call {
                    self.print(&path.frame, text, matches!(context, Some(EvaluateArgumentsContext::Repl)))?
                } else {
                    self.variable_with_address(&path, &Self::classes(replies)?)
                }
            }
        };
        Ok(EvaluateResponse {
            result: variable.value,
            type_field: variable.type_field,
            variables_reference: variable.variables_reference,
            indexed_variables: variable.indexed_variables,
            memory_reference: variable.memory_reference,
            ..EvaluateResponse::default()
        })
    }

    /// The result does not open, since that would make its calls again. With `is_whole` it may take several lines.
    fn print(&mut self, frame: &FrameOfSet, text: &str, is_whole: bool) -> Result<Variable> {
        self.enter(frame)?;
        self.handles.prepared = None;
        let query = queries::Print {
            expression: Source::new(text),
            presentation: Presentation::default(),
            drops_result: false,
        };
        let Replies { answers, failures } = self.query(&frame.set, frame.number.is_some(), query)?;
        let Some((_, first)) = answers.first() else { return refuse(texts::failure_lines(failures)) };
        let type_field = Some(first.type_name.clone());
        Ok(Variable { value: texts::printed(answers, failures, is_whole), type_field, ..Variable::default() })
    }

    /// It is an error if any thread could not do it, though others may have.
    pub fn change(&mut self, set: &PtSet, each_thread: bool, change: Change) -> Result {
        if !set.within(&self.overview().cores).is_empty() {
            return refuse("a core file cannot be changed");
        }
        let Replies { answers, failures } =
            self.call(requests::Change { set: set.clone(), each_thread, change })?.into();
        if !answers.is_empty() {
            self.invalidate(InvalidatedAreas::Variables);
        }
        if failures.is_empty() { Ok(()) } else { refuse(texts::failure_lines_among(failures, !answers.is_empty())) }
    }

    fn assign(&mut self, frame: &FrameOfSet, target: &str, value: &str) -> Result {
        self.enter(frame)?;
        // A register may move the threads.
        self.shown = None;
        let assignment = Change::Assign { text: format!("{target} = {value}"), force: false };
        self.change(&frame.set, frame.number.is_some(), assignment)
    }

    /// For a value that has just been set, which stands even if it cannot be read again.
    fn new_value(&mut self, path: &ValuePath) -> SetVariableResponse {
        as_response(match self.ask_parts(path, None).and_then(Self::classes) {
            Ok(classes) => self.variable_with_address(path, &classes),
            Err(refusal) => Variable { value: format!("<set, but not read again: {refusal}>"), ..Variable::default() },
        })
    }

    pub fn set_expression(&mut self, arguments: SetExpressionArguments) -> Result<SetVariableResponse> {
        let frame = self.frame_or_focus(arguments.frame_id)?;
        self.assign(&frame, &arguments.expression, &arguments.value)?;
        Ok(self.new_value(&ValuePath::of_expression(frame, &arguments.expression)))
    }

    /// The one expression that names the value in all of its threads.
    pub fn expression_of(&mut self, path: &ValuePath) -> Result<String> {
        let classes = Self::classes(self.ask_parts(path, None)?)?;
        let first = classes.first().and_then(|class| class.part.expression.clone());
        let shared = first.filter(|first| classes.iter().all(|class| class.part.expression.as_ref() == Some(first)));
        shared.map_or_else(|| refuse("no expression names this part in all of its threads"), Ok)
    }

    pub fn set_variable(&mut self, arguments: SetVariableArguments) -> Result<SetVariableResponse> {
        let path = self.handles.child(arguments.variables_reference, &arguments.name)?;
        let target = self.expression_of(&path)?;
        self.assign(&path.frame, &target, &arguments.value)?;
        Ok(self.new_value(&path))
    }
}
