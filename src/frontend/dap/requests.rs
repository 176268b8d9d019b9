//! The table of requests, and what the adapter says that it can do.

use emmy_dap_types::types::{Capabilities, ExceptionBreakpointsFilter};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};

use super::adapter::Adapter;
use super::error::{Refusal, Result, refuse};
use super::framing::Request;
use crate::protocol::StepKind;

type Handler = fn(&mut Adapter<'_>, &Request) -> Result<Json>;

fn typed<'e, A: DeserializeOwned, B: Serialize>(
    adapter: &mut Adapter<'e>,
    request: &Request,
    handle: impl FnOnce(&mut Adapter<'e>, A) -> Result<B>,
) -> Result<Json> {
    handle(adapter, request.read()?).map(|body| json!(body))
}

/// Those that need a job.
fn handler(command: &str) -> Option<Handler> {
    Some(match command {
        "configurationDone" => |it, _| it.configuration_done().map(|()| Json::Null),
        "restart" => |it, request| it.restart(request).map(|()| Json::Null),
        "terminate" => |it, _| {
            it.quit_shell();
            Ok(Json::Null)
        },
        "setBreakpoints" => |it, request| typed(it, request, Adapter::set_line_breakpoints),
        "setFunctionBreakpoints" => |it, request| typed(it, request, Adapter::set_function_breakpoints),
        "setExceptionBreakpoints" => |it, request| typed(it, request, Adapter::set_exception_filters),
        "dataBreakpointInfo" => |it, request| typed(it, request, Adapter::describe_watch),
        "setDataBreakpoints" => |it, request| typed(it, request, Adapter::set_watches),
        "continue" => |it, request| typed(it, request, Adapter::resume),
        "reverseContinue" => |it, request| typed(it, request, Adapter::go_back),
        "stepBack" => |it, _| {
            it.require_replay()
                .and_then(|()| refuse("hpd goes back only to breakpoints and watchpoints; use Reverse Continue"))
        },
        "pause" => |it, request| typed(it, request, Adapter::pause),
        "next" => |it, request| typed(it, request, |it, arguments| it.step(arguments, StepKind::Over)),
        "stepIn" => |it, request| typed(it, request, |it, arguments| it.step(arguments, StepKind::Into)),
        "stepOut" => |it, request| typed(it, request, |it, arguments| it.step(arguments, StepKind::Finish)),
        "threads" => |it, _| Ok(json!(it.threads())),
        "stackTrace" => |it, request| typed(it, request, Adapter::stack_trace),
        "exceptionInfo" => |it, request| typed(it, request, Adapter::exception_info),
        "scopes" => |it, request| typed(it, request, Adapter::scopes),
        "variables" => |it, request| typed(it, request, Adapter::variables),
        "evaluate" => |it, request| typed(it, request, Adapter::evaluate),
        "setVariable" => |it, request| typed(it, request, Adapter::set_variable),
        "setExpression" => |it, request| typed(it, request, Adapter::set_expression),
        "completions" => |it, request| typed(it, request, Adapter::completions),
        "readMemory" => |it, request| typed(it, request, Adapter::read_memory),
        "writeMemory" => |it, request| typed(it, request, Adapter::write_memory),
        "disassemble" => |it, request| typed(it, request, Adapter::disassemble),
        _ => return None,
    })
}

/// Why a request that has found no handler is refused.
pub fn why_not(command: &str) -> Refusal {
    Refusal::Other(match command {
        _ if handler(command).is_some() => return Refusal::NoJob,
        "initialize" => "initialize has been sent already".to_owned(),
        "launch" | "attach" => "there is a job already; start another hpd dap for a second".to_owned(),
        "source" => "hpd has no text for that source; set SOURCE_PATH to the directory that has it".to_owned(),
        _ => format!("hpd has no request called {:?}", String::from_iter(command.chars().take(40))),
    })
}

impl Adapter<'_> {
    pub fn answer(&mut self, request: Request) {
        tracing::debug!(request.seq, request.command, "request from the editor");
        let outcome = match handler(&request.command) {
            None => Err(why_not(&request.command)),
            Some(handle) => match self.console_command(&request) {
                Ok(Some(line)) => return self.start_command(request, line),
                Ok(None) => handle(self, &request),
                Err(refusal) => Err(refusal),
            },
        };
        self.editor.respond(&request, outcome);
    }
}

pub fn capabilities() -> Json {
    let filter = |filter: &str, label: &str, description: &str| ExceptionBreakpointsFilter {
        filter: filter.to_owned(),
        label: label.to_owned(),
        description: Some(description.to_owned()),
        ..Default::default()
    };
    let yes = Some(true);
    json!(Capabilities {
        exception_breakpoint_filters: Some(vec![
            filter("fpe", "First NaN or infinity", "Stop at the operation that makes one, as catch fpe does"),
            filter("throw", "C++ throw", "Stop wherever an exception is thrown, as catch throw does"),
        ]),
        completion_trigger_characters: Some([".", ">", "%", "[", " "].map(str::to_owned).into()),
        supports_cancel_request: yes,
        supports_clipboard_context: yes,
        supports_completions_request: yes,
        supports_conditional_breakpoints: yes,
        supports_configuration_done_request: yes,
        supports_data_breakpoints: yes,
        supports_delayed_stack_trace_loading: yes,
        supports_disassemble_request: yes,
        supports_evaluate_for_hovers: yes,
        supports_exception_info_request: yes,
        supports_function_breakpoints: yes,
        supports_hit_conditional_breakpoints: yes,
        supports_log_points: yes,
        supports_read_memory_request: yes,
        supports_restart_request: yes,
        supports_set_expression: yes,
        supports_set_variable: yes,
        supports_single_thread_execution_requests: yes,
        supports_stepping_granularity: yes,
        supports_terminate_request: yes,
        supports_write_memory_request: yes,
        ..Default::default()
    })
}
