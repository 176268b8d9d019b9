//! Finds why threads have stopped, from their events and by asking the service.

use emmy_dap_types::requests::ExceptionInfoArguments;
use emmy_dap_types::responses::ExceptionInfoResponse;
use emmy_dap_types::types::ExceptionBreakMode;

use super::adapter::Adapter;
use super::error::{Result, refuse};
use super::stop_reasons::{StopKind, StopReason};
use crate::checks::{Findings, Severity};
use crate::protocol::{Cause, Fault, Stop};
use crate::pt_set::PtSet;
use crate::render::editor as texts;
use crate::service::{ProcessEvent, requests};

impl Adapter<'_> {
    pub fn find_reasons(&mut self, mut events: Vec<(PtSet, ProcessEvent)>) -> Result {
        let may_be_unknown = std::mem::take(&mut self.reasons.may_be_unknown);
        if may_be_unknown {
            let stop =
                |failure, frame| ProcessEvent::Stopped(Stop { cause: Cause::Failed(failure), frame, is_in_mpi: false });
            events.extend(
                self.call(requests::ListFailures {})?.into_iter().map(|(set, it, frame)| (set, stop(it, frame))),
            );
        }
        // Whoever halted these may have found that they hang.
        let is_halted_in_mpi = |event: &ProcessEvent| {
            matches!(event, ProcessEvent::Stopped(Stop { cause: Cause::Halted, is_in_mpi: true, .. }))
        };
        let may_hang = may_be_unknown || events.iter().any(|(_, event)| is_halted_in_mpi(event));
        for (set, event) in events {
            let reason = self.reason_of(set, &event)?;
            self.reasons.fresh.extend(reason);
        }
        let processes = self.overview().stopped.clone();
        if may_hang && !processes.is_empty() && !self.reasons.fresh.iter().any(StopReason::is_exception) {
            let explanations = self.call(requests::Explain { processes })?;
            self.reasons.fresh.extend(StopReason::of_deadlocks(&explanations));
        }
        Ok(())
    }

    fn reason_of(&mut self, set: PtSet, event: &ProcessEvent) -> Result<Option<StopReason>> {
        let text = texts::stop_line(&set, event, |id| self.breakpoints.watched.get(&id).cloned().unwrap_or_default());
        let mut reason = StopReason::new(set, StopKind::Along, text);
        let stop = match event {
            ProcessEvent::Stopped(stop) => stop,
            ProcessEvent::StoppedAlong(_) => return Ok(Some(reason)),
            ProcessEvent::BarrierSatisfied(..) => return Ok(Some(StopReason { kind: StopKind::Breakpoint, ..reason })),
            _ => return Ok(None),
        };
        reason.hits = stop.cause.fired().to_vec();
        reason.hits.retain(|id| Some(*id) != self.breakpoints.entry);
        reason.hits.iter().for_each(|id| self.confirm_breakpoint(*id));
        reason.kind = match &stop.cause {
            Cause::Halted => StopKind::Pause,
            Cause::Stepped | Cause::SteppedInstruction(_) | Cause::Returned { .. } => StopKind::Step,
            Cause::Breakpoints(_) if reason.hits.is_empty() => StopKind::Entry,
            Cause::Breakpoints(ids) if ids.iter().all(|id| self.breakpoints.is_on_function(*id)) => {
                StopKind::FunctionBreakpoint
            }
            Cause::Breakpoints(_) | Cause::BadCondition(..) | Cause::Barrier(_) | Cause::ThreadBarrier { .. } => {
                StopKind::Breakpoint
            }
            Cause::Watchpoint { .. } | Cause::Read { .. } => StopKind::DataBreakpoint,
            Cause::Thrown(_, what) => {
                (reason.name, reason.hits) = (what.clone().unwrap_or_else(|| "throw".to_owned()), Vec::new());
                StopKind::Throw
            }
            Cause::Failed(failure) => {
                reason.name = texts::failure_name(failure);
                if let Fault::Finding(kind) = failure.fault {
                    let (all, mut own) =
                        (self.call(requests::ListFindings { processes: reason.set.processes() })?, Findings::default());
                    let errors = all.sorted().into_iter().filter(|it| it.finding.severity == Severity::Error);
                    errors.filter(|it| it.finding.kind == kind).for_each(|it| own.add_merged(it.clone()));
                    reason.text = texts::with_findings(&reason.text, &own);
                }
                StopKind::Failure
            }
        };
        Ok(Some(reason))
    }

    pub fn exception_info(&mut self, arguments: ExceptionInfoArguments) -> Result<ExceptionInfoResponse> {
        let row = self.rows.stopped(arguments.thread_id)?;
        let Some(reason) = self.reasons.exception_for(&row.set) else {
            return refuse(format!(
                "{} has not stopped for a failure, a finding or a deadlock",
                texts::label(&row.set)
            ));
        };
        Ok(ExceptionInfoResponse {
            exception_id: reason.name.clone(),
            description: Some(reason.text.clone()),
            break_mode: ExceptionBreakMode::Always,
            details: None,
        })
    }
}
