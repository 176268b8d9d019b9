//! Who waits for whom, the queues, the findings and the heap, as rows that each lead to a set and a line.

use serde_json::{Value as Json, json};

use super::sets::{place, set};
use crate::checks::{Findings, HeapUsage, Severity};
use crate::debuginfo::SourceLine;
use crate::os::escape;
use crate::pt_set::{Classes, IdSet, PtSet};
use crate::render::diagnosis::DiagnosisText;
use crate::render::editor::{LABELS, cut};
use crate::render::responses::checks::{bytes, largest_lines};
use crate::render::style::{plural, the_rest};
use crate::render::wait_graph::{GraphNode, HALF_BOX, WaitGraph};
use crate::render::{events, findings, operations};
use crate::session::{Explanation, FailureStop};

const MAX_ROWS: usize = 300;
const MAX_TEXT: usize = 2000;

/// `style` is a class in the page's style sheet.
fn row(style: &str, members: Option<&PtSet>, text: &str, line: Option<&SourceLine>) -> Json {
    let text = escape(&cut(text.to_owned(), MAX_TEXT)).into_owned();
    json!({"style": style, "set": members.map(set), "text": text, "place": place(line)})
}

fn remark(style: &str, text: &str) -> Json {
    row(style, None, text, None)
}

fn report(mut rows: Vec<Json>, graphs: Vec<Json>, if_empty: &str) -> Json {
    let rest = the_rest(rows.len(), MAX_ROWS).or(rows.is_empty().then(|| if_empty.to_owned()));
    rows.truncate(MAX_ROWS);
    rows.extend(rest.map(|text| remark("note", &text)));
    json!({"rows": rows, "graphs": graphs})
}

fn graph(view: DiagnosisText<'_>) -> Option<Json> {
    let WaitGraph { nodes, arrows, half_size, caption } = WaitGraph::new(view)?;
    let node = |it: &GraphNode<'_>| {
        json!({
            "set": set(&view.processes(it.ranks)),
            "place": place(it.waiting.frame.line.as_ref()),
            "centre": it.centre,
            "isSuspect": it.is_suspect,
            "lines": it.lines.each_ref().map(|line| escape(line)),
        })
    };
    let nodes = Vec::from_iter(nodes.iter().map(node));
    Some(json!({"nodes": nodes, "arrows": arrows, "halfSize": half_size, "halfBox": HALF_BOX, "caption": caption}))
}

fn views(explanations: &[Explanation]) -> impl Iterator<Item = DiagnosisText<'_>> {
    explanations.iter().map(|it| DiagnosisText::new(it, LABELS))
}

pub fn waits(failures: &[FailureStop], explanations: &[Explanation]) -> Json {
    let failure = |(members, what, frame): &FailureStop| {
        row("error", Some(members), &format!("{} in {}", events::failure(what), frame.function), frame.line.as_ref())
    };
    let mut rows = Vec::from_iter(failures.iter().map(failure));
    for view in views(explanations) {
        let diagnosis = &view.explanation.diagnosis;
        rows.push(remark("headline", &view.headline()));
        rows.extend(view.causes().iter().map(|text| remark("cause", text)));
        for (ranks, waiting) in diagnosis.places.iter().take(MAX_ROWS) {
            let (members, style) =
                (view.processes(ranks), if ranks.intersects(&diagnosis.suspects) { "suspect" } else { "" });
            rows.push(row(style, Some(&members), &view.activity(waiting), waiting.frame.line.as_ref()));
            rows.extend(DiagnosisText::details(waiting).iter().map(|(text, line)| row("detail", None, text, *line)));
        }
        for (ranks, line) in &diagnosis.finalized_at {
            rows.push(row("", Some(&view.processes(ranks)), "ended, after MPI_Finalize", line.as_ref()));
        }
        rows.extend(view.other_strays().iter().chain(&view.gaps()).map(|text| remark("note", text)));
    }
    report(rows, views(explanations).filter_map(graph).collect(), "No MPI job is running.")
}

pub fn queues(explanations: &[Explanation]) -> Json {
    let mut rows = Vec::new();
    for view in views(explanations) {
        let diagnosis = &view.explanation.diagnosis;
        let pending = diagnosis.queues.iter().flat_map(|(ranks, queue)| queue.iter().map(move |it| (ranks, it)));
        for (ranks, operation) in pending.take(2 * MAX_ROWS) {
            let mut cells = view.queue_row(operation);
            cells.pop();
            cells.retain(|cell| !cell.is_empty());
            rows.push(row("", Some(&view.processes(ranks)), &cells.join(", "), operation.line.as_ref()));
        }
        for stray in diagnosis.strays.iter().take(2 * MAX_ROWS) {
            let (sender, text) = (view.processes(&IdSet::one(stray.from)), operations::stray(stray));
            rows.push(row("suspect", Some(&sender), &format!("no receive yet for {text}"), stray.line.as_ref()));
        }
        rows.extend(view.gaps().iter().map(|text| remark("note", text)));
    }
    report(rows, Vec::new(), "Nothing is pending.")
}

/// `failures` says which processes gave no answer, and may be empty.
pub fn findings(all: &Findings, failures: &str, if_empty: &str) -> Json {
    let mut rows = Vec::new();
    for merged in all.sorted() {
        let (finding, members) = (&merged.finding, PtSet::whole(&merged.ranks));
        let style = if finding.severity == Severity::Error { "error" } else { "warning" };
        let text = format!("{}: {} [{}]", finding.severity.name(), findings::message(merged), finding.kind);
        rows.push(row(style, Some(&members), &text, finding.place.line.as_ref()));
        rows.extend(finding.related.iter().map(|it| row("detail", None, &it.message, it.place.line.as_ref())));
    }
    rows.extend((rows.is_empty() && failures.is_empty()).then(|| remark("note", if_empty)));
    rows.extend(findings::unchecked(all, LABELS).iter().map(|text| remark("note", &format!("not checked: {text}"))));
    rows.extend(failures.lines().map(|text| remark("note", text)));
    report(rows, Vec::new(), if_empty)
}

pub fn heap(answers: &[(PtSet, HeapUsage)], failures: &str) -> Json {
    let mut rows = Vec::from_iter(failures.lines().map(|text| remark("note", text)));
    for (frame, (who, size, blocks)) in largest_lines(answers) {
        let text = format!("{} in {} from {}", bytes(size), plural(blocks, "block"), frame.function);
        rows.push(row("", Some(&PtSet::whole(&who)), &text, frame.line.as_ref()));
    }
    let classes: Classes<_> = answers.iter().map(|(set, it)| (set.clone(), [it.bytes, it.blocks, it.peak])).collect();
    let mut classes = classes.into_sorted();
    classes.sort_by_key(|(_, figures)| std::cmp::Reverse(*figures));
    rows.extend((!classes.is_empty()).then(|| remark("headline", "In use in each process, the most first")));
    for (members, [used, blocks, peak]) in classes {
        let text = format!("{} in {}, peak {}", bytes(used), plural(blocks, "block"), bytes(peak));
        rows.push(row("", Some(&members), &text, None));
    }
    report(rows, Vec::new(), "No process is stopped.")
}
