//! `findings` and `heap`.

use crate::checks::Findings;
use crate::commands::failure::Outcome;
use crate::commands::grammar::Invocation;
use crate::commands::shell::Shell;
use crate::protocol::queries;
use crate::pt_set::PtSet;
use crate::render::Response;
use crate::render::responses::checks::{self as respond, FindingList, HeapReply};
use crate::service::requests;

pub fn findings(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<FindingList>> {
    let processes = shell.target(invocation)?.processes();
    let checks = shell.overview().policy.checks.clone();
    let is_checked = checks.memory.is_some() || checks.is_strict;
    let (findings, labels) = (shell.call(requests::ListFindings { processes })?, shell.labels());
    let nothing = if is_checked || !findings.is_empty() {
        "no findings"
    } else {
        "no findings; --strict and --memory make hpd look for them"
    };
    Ok(respond::findings(findings, nothing, labels, |line| shell.screen().source_line(line)))
}

/// Each process of a class has every one of its findings.
pub fn heap(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<HeapReply>> {
    let (target, labels, text) = (shell.target(invocation)?, shell.labels(), invocation.object);
    let (leaks, damage) = (invocation.has("leaks"), invocation.has("check"));
    if leaks || damage {
        if !text.is_empty() {
            return Err(invocation.misuse(text, "-leaks and -check scan the whole heap, and take no expression"));
        }
        let checks = shell.overview().policy.checks.clone();
        let mut replies = shell.query_processes(&target, queries::ScanHeap { leaks, damage, checks })?;
        let failures = shell.failures(&mut replies, invocation, "", false);
        let sought = [(leaks, "no leaks"), (damage, "no damaged blocks")].into_iter().filter(|it| it.0).map(|it| it.1);
        let scanned = PtSet::union_of(&Vec::from_iter(replies.answers.iter().map(|(set, _)| set)));
        let nothing = format!("{} {}", labels.label(&scanned), Vec::from_iter(sought).join(", and "));
        let nothing = if scanned.is_empty() { "" } else { &nothing };
        let source = |line: &_| shell.screen().source_line(line);
        Ok(respond::scanned(Findings::of_scans(replies.answers), nothing, labels, source).with(failures))
    } else if text.is_empty() {
        let mut replies = shell.query_processes(&target, queries::MeasureHeap)?;
        let failures = shell.failures(&mut replies, invocation, "", false);
        Ok(respond::usage(replies.answers, labels).with(failures))
    } else {
        let mut replies = shell.query(&target, queries::FindBlock { pointer: invocation.expression(text)? })?;
        let failures = shell.failures(&mut replies, invocation, text, true);
        Ok(respond::blocks(replies.answers, labels).with(failures))
    }
}
