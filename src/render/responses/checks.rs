//! The responses of `findings` and `heap`.

use std::collections::BTreeMap;

use indicatif::HumanCount;
use schemars::JsonSchema;
use serde::Serialize;

use crate::checks::{BlockInfo, Findings, HeapUsage};
use crate::debuginfo::SourceLine;
use crate::inspect::FrameInfo;
use crate::pt_set::{IdSet, PtSet};
use crate::render::data::{Finding, Frame, Set};
use crate::render::findings::{findings_text, message, spot, unchecked, unchecked_line};
use crate::render::labels::Labels;
use crate::render::response::Response;
use crate::render::statistics::outliers;
use crate::render::style::{indent, plural, table};
use crate::render::text::Text;

const MAX_LINES: usize = 10;

#[derive(Serialize, JsonSchema)]
pub struct FindingList {
    /// Errors first.
    findings: Vec<Finding>,
    /// What could not be checked, as sentences.
    unchecked: Vec<String>,
}

fn listed(findings: &Findings) -> Vec<Finding> {
    findings.sorted().into_iter().map(|merged| Finding::new(merged, message(merged))).collect()
}

/// `nothing` is the text if there are none.
fn list_text(
    findings: &Findings,
    nothing: &str,
    labels: Labels,
    source: impl FnMut(&SourceLine) -> Option<String>,
) -> Text {
    let text = findings_text(findings, (labels, usize::MAX), source);
    Text::lines([if text.is_empty() { nothing.into() } else { text }, unchecked_line(findings, labels).into()])
}

pub fn findings(
    findings: Findings,
    nothing: &str,
    labels: Labels,
    source: impl FnMut(&SourceLine) -> Option<String>,
) -> Response<FindingList> {
    let text = list_text(&findings, nothing, labels, source);
    Response::new(text, move || FindingList { findings: listed(&findings), unchecked: unchecked(&findings, labels) })
}

/// Each form of the command has its own fields.
#[derive(Default, Serialize, JsonSchema)]
pub struct HeapReply {
    /// Each distinct use of the heap once.
    #[serde(skip_serializing_if = "Option::is_none")]
    classes: Option<Vec<HeapClass>>,
    /// The lines that hold most, the largest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    lines: Option<Vec<HeapLine>>,
    /// With an expression: each distinct answer once.
    #[serde(skip_serializing_if = "Option::is_none")]
    blocks: Option<Vec<HeapBlock>>,
    /// With `-leaks` or `-check`: what the scan has found.
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<Vec<Finding>>,
}

/// What each of some processes has allocated, without what libraries have for themselves.
#[derive(Serialize, JsonSchema)]
struct HeapClass {
    /// The processes.
    set: Set,
    /// In use now.
    bytes: u64,
    /// How many blocks that is.
    blocks: u64,
    /// The most bytes that have been in use.
    peak: u64,
}

/// The live blocks from one line, in all processes together.
#[derive(Serialize, JsonSchema)]
struct HeapLine {
    /// The processes that have any.
    set: Set,
    /// Their size.
    bytes: u64,
    /// Their number.
    blocks: u64,
    #[serde(flatten)]
    frame: Frame,
}

/// The block that a pointer is in, or next to.
#[derive(Serialize, JsonSchema)]
struct HeapBlock {
    /// Whose pointer it is.
    set: Set,
    /// The block's size, or null if there is no block.
    bytes: Option<u64>,
    /// How far the pointer is from its start.
    offset: Option<i64>,
    /// Where it was allocated, or null if a library did that for itself.
    allocated: Option<Frame>,
    /// Where it was freed, or null if it is live.
    freed: Option<Frame>,
}

pub(in crate::render) fn bytes(count: u64) -> String {
    format!("{} byte{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

pub(in crate::render) fn largest_lines(answers: &[(PtSet, HeapUsage)]) -> Vec<(FrameInfo, (IdSet, u64, u64))> {
    let mut lines = BTreeMap::<FrameInfo, (IdSet, u64, u64)>::new();
    for (processes, usage) in answers.iter().map(|(set, usage)| (set.processes(), usage)) {
        for line in &usage.lines {
            let (who, bytes, blocks) = lines.entry(line.place.clone()).or_default();
            let add = |sum: u64, each: u64| sum.saturating_add(each.saturating_mul(processes.len()));
            (*who, *bytes, *blocks) = (who.union(&processes), add(*bytes, line.bytes), add(*blocks, line.blocks));
        }
    }
    let mut lines = Vec::from_iter(lines);
    lines.sort_by_key(|(_, (_, bytes, _))| std::cmp::Reverse(*bytes));
    lines.truncate(MAX_LINES);
    lines
}

pub fn usage(answers: Vec<(PtSet, HeapUsage)>, labels: Labels) -> Response<HeapReply> {
    let classes: crate::pt_set::Classes<_> =
        answers.iter().map(|(set, it)| (set.clone(), [it.bytes, it.blocks, it.peak])).collect();
    let (classes, lines) = (classes.into_sorted(), largest_lines(&answers));
    let figures = |&[used, blocks, peak]: &[u64; 3]| {
        format!("{} in {}, peak {}", bytes(used), plural(blocks, "block"), bytes(peak))
    };
    let used: Vec<_> = classes.iter().map(|(set, [used, ..])| (set, *used, *used as f64)).collect();
    let row = |(place, (who, size, blocks)): &(FrameInfo, (IdSet, u64, u64))| {
        vec![spot(place), bytes(*size), plural(*blocks, "block"), labels.short(&PtSet::whole(who))]
    };
    let rows = table(&Vec::from_iter(lines.iter().map(row)));
    let text = Text::lines([
        labels.each(&classes, figures),
        outliers(&used, |&used| bytes(used), labels).unwrap_or_default().into(),
        if lines.is_empty() { Text::default() } else { format!("lines that hold most:\n{}", indent(&rows)).into() },
    ]);
    let class = |(set, [bytes, blocks, peak]): (PtSet, [u64; 3])| HeapClass { set: (&set).into(), bytes, blocks, peak };
    let line = |(place, (who, bytes, blocks))| HeapLine {
        set: Set::from(&who as &IdSet),
        bytes,
        blocks,
        frame: Frame::from(&place),
    };
    Response::new(text, move || HeapReply {
        classes: Some(classes.into_iter().map(class).collect()),
        lines: Some(lines.into_iter().map(line).collect()),
        ..HeapReply::default()
    })
}

fn block_text(block: &Option<BlockInfo>) -> String {
    let Some(BlockInfo { size, offset, allocated, freed }) = block else { return "is in no heap block".to_owned() };
    let position = match u64::try_from(*offset) {
        Ok(0) => "is the start of".to_owned(),
        Ok(offset) if offset < *size => format!("is {} into", plural(offset, "byte")),
        Ok(offset) if offset == *size => "is just past the end of".to_owned(),
        Ok(offset) => format!("is {} past the end of", plural(offset - size, "byte")),
        Err(_) => format!("is {} before", plural(offset.unsigned_abs(), "byte")),
    };
    let origin = allocated
        .as_ref()
        .map_or("a library allocated for itself".to_owned(), |it| format!("was allocated at {}", spot(it)));
    let end = freed.as_ref().map(|it| {
        format!(", and freed{}", if it.function.is_empty() { String::new() } else { format!(" at {}", spot(it)) })
    });
    format!("{position} a block of {} that {origin}{}", plural(*size, "byte"), end.unwrap_or_default())
}

pub fn blocks(answers: Vec<(PtSet, Option<BlockInfo>)>, labels: Labels) -> Response<HeapReply> {
    let data = |(set, block): &(PtSet, Option<BlockInfo>)| HeapBlock {
        set: set.into(),
        bytes: block.as_ref().map(|block| block.size),
        offset: block.as_ref().map(|block| block.offset),
        allocated: block.as_ref().and_then(|block| block.allocated.as_ref()).map(Frame::from),
        freed: block.as_ref().and_then(|block| block.freed.as_ref()).map(Frame::from),
    };
    let text = labels.each(&answers, block_text);
    Response::new(text, move || HeapReply { blocks: Some(answers.iter().map(data).collect()), ..HeapReply::default() })
}

pub fn scanned(
    findings: Findings,
    nothing: &str,
    labels: Labels,
    source: impl FnMut(&SourceLine) -> Option<String>,
) -> Response<HeapReply> {
    let text = list_text(&findings, nothing, labels, source);
    Response::new(text, move || HeapReply { findings: Some(listed(&findings)), ..HeapReply::default() })
}
