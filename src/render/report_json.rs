//! The report of `hpd check` as JSON. Fields may be added, never renamed; one that is absent is unknown.

use serde_json::{Map, Value, json};

use super::data::Finding;
use super::events::failure;
use super::findings::{message, unchecked};
use super::labels::Labels;
use super::report::{causes, headline, is_hang, report_warnings};
use super::stacks::{Branch, branches};
use crate::debuginfo::SourceLine;
use crate::inspect::FrameInfo;
use crate::mpi::{Pending, Stray, Waiting};
use crate::protocol::{Failure, Fault};
use crate::pt_set::{IdSet, PtSet};
use crate::session::{Report, Verdict};
use crate::target::live::Exit;

const VERSION: u32 = 1;

/// The fields of several objects together, without those that are null.
fn joined<const N: usize>(objects: [Value; N]) -> Value {
    let fields =
        objects.into_iter().flat_map(|object| if let Value::Object(fields) = object { fields } else { Map::new() });
    fields.filter(|(_, value)| !value.is_null()).collect()
}

fn line(line: &Option<SourceLine>) -> Value {
    json!(line.as_ref().map(|line| json!({"file": line.file_name(), "line": line.line, "path": line.path})))
}

fn frame(frame: &FrameInfo) -> Value {
    let function = Some(&frame.function).filter(|name| !name.is_empty());
    joined([json!({"function": function, "module": frame.module}), line(&frame.line)])
}

fn addressing(operation: &Pending) -> Value {
    let or_any = |number: Option<u32>| number.map_or(json!("any"), |number| json!(number));
    let own = match operation.kind {
        kind if kind.is_collective() => json!({"root": operation.peer}),
        kind if kind.is_lock() => json!({"peer": or_any(operation.peer), "shared": operation.is_shared}),
        kind if kind.is_message() => {
            json!({"peer": or_any(operation.peer), "tag": or_any(operation.tag)})
        }
        _ => Value::Null,
    };
    joined([own, json!({"comm": operation.communicator})])
}

fn operation(operation: &Pending) -> Value {
    let waits_for = operation.missing.as_ref().map(IdSet::to_string);
    let rest = json!({"bytes": operation.bytes, "waits_for": waits_for});
    joined([json!({"call": operation.call}), addressing(operation), rest, line(&operation.line)])
}

fn wait((ranks, waiting): &(IdSet, Waiting)) -> Value {
    let waits_for = waiting.waits_for.as_ref().map(IdSet::to_string);
    let operations = waiting.waits_for.as_ref().map(|_| waiting.operations.iter().map(operation).collect::<Vec<_>>());
    let lock = waiting.lock.as_ref().map(|lock| json!({"call": lock.call, "lock": lock.name, "holder": lock.holder}));
    joined([
        json!({"ranks": ranks.to_string(), "thread": waiting.thread, "call": waiting.call, "python_call": waiting.script_call, "polling": waiting.is_polling.then_some(true)}),
        json!(lock),
        json!(waiting.operations.first().map(addressing)),
        json!({"any_of": waits_for.as_ref().map(|_| waiting.needs_only_one), "waits_for": waits_for}),
        frame(&waiting.frame),
        json!({"operations": operations}),
    ])
}

fn unmatched(stray: &Stray) -> Value {
    let Stray { from, to, tag, bytes, count, communicator, .. } = stray;
    joined([
        json!({"from": from, "to": to, "tag": tag, "bytes": bytes, "count": count, "comm": communicator}),
        line(&stray.line),
    ])
}

fn failed((set, what, place): &(PtSet, Failure, FrameInfo)) -> Value {
    let own = match &what.fault {
        Fault::Signal(info) => json!({"signal": info.signal.to_string()}),
        Fault::Abort(code) => json!({"call": "MPI_Abort", "code": code}),
        Fault::MpiError(call) => json!({"call": call}),
        Fault::FortranError(status) => json!({"code": status}),
        Fault::Finding(_) | Fault::LeftRecording | Fault::EndOfRecording => Value::Null,
        Fault::Exception(class) => json!({"exception": class}),
        Fault::Sanitizer(name) => json!({"sanitizer": name}),
    };
    let who = json!({"rank": set.first().map(|id| id.process), "ranks": set.processes().to_string()});
    joined([who, own, json!({"message": failure(what)}), frame(place)])
}

fn findings(report: &Report) -> Vec<Value> {
    let convert = |merged| {
        let mut finding = joined([json!(Finding::new(merged, message(merged)))]);
        finding["related"].as_array_mut().into_iter().flatten().for_each(|related| *related = joined([related.take()]));
        finding
    };
    report.findings.sorted().into_iter().map(convert).collect()
}

fn tree(all: &[Branch<'_>], depth: usize) -> Vec<Value> {
    let node = |family: &[Branch<'_>]| {
        let ranks = json!({"ranks": family[0].members.processes().to_string()});
        joined([ranks, frame(family[0].frame), json!({"children": tree(&family[1..], depth + 1)})])
    };
    all.chunk_by(|_, next| next.depth > depth).map(node).collect()
}

pub fn report_json(report: &Report, labels: Labels) -> String {
    let (verdict, status) = (report.verdict.name_and_status().0, report.status());
    let summary = [headline(report, labels)].into_iter().chain(causes(report, labels).into_iter().take(1));
    let failure = match &report.verdict {
        Verdict::Failed(failures) => failed(&failures[0]),
        Verdict::Ended(ranks, Exit::Killed(signal)) => {
            let rank = report.last_seen.as_ref().map(|(process, _)| process.0).or(ranks.first());
            let seen = report.last_seen.as_ref().map(|(_, seen)| {
                let memory = json!({"resident_bytes": seen.resident, "peak_bytes": seen.peak});
                joined([frame(&seen.place), memory, json!({"out_of_memory": seen.has_node_run_out.then_some(true)})])
            });
            let who = json!({"rank": rank, "ranks": ranks.to_string()});
            joined([who, json!({"signal": signal.to_string(), "message": format!("killed by {signal}")}), json!(seen)])
        }
        _ => Value::Null,
    };
    let diagnosis = report.explanation.as_ref().map(|explanation| &explanation.diagnosis);
    let waits = diagnosis
        .iter()
        .flat_map(|it| &it.places)
        .filter(|(_, waiting)| waiting.call.is_some() || waiting.lock.is_some());
    // Where a record is missing, an empty list would claim that there are none.
    let strays = diagnosis.filter(|it| !it.strays.is_empty() || it.gaps.is_empty()).map(|it| &it.strays);
    let whole = joined([json!({
        "version": VERSION,
        "verdict": verdict,
        "status": status,
        "size": Some(report.size).filter(|&size| size > 0),
        "suspects": report.suspects().to_string(),
        "summary": summary.collect::<Vec<_>>().join("; "),
        "deadlocked": diagnosis.filter(|_| is_hang(report)).map(|it| it.deadlocked.to_string()),
        "probably_deadlocked": diagnosis.filter(|_| is_hang(report)).map(|it| it.probably_deadlocked.to_string()),
        "waits": waits.map(wait).collect::<Vec<_>>(),
        "unmatched": strays.map(|strays| strays.iter().map(unmatched).collect::<Vec<_>>()),
        "failure": failure,
        "warnings": report_warnings(report, labels),
        "findings": Some(findings(report)).filter(|all| !all.is_empty()),
        "unchecked": Some(unchecked(&report.findings, labels)).filter(|all| !all.is_empty()),
        "stacks": tree(&branches(&report.stacks), 0),
    })]);
    format!("{whole:#}\n")
}
