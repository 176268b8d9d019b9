//! Findings as text, in the form that compilers use, and what could not be checked.

use indicatif::{BinaryBytes, HumanCount};

use super::events::place;
use super::labels::Labels;
use super::style::{plural, the_rest};
use super::text::Text;
use crate::checks::{FindingKind, Findings, MergedFinding, Severity, Unchecked};
use crate::debuginfo::SourceLine;
use crate::inspect::FrameInfo;
use crate::protocol::LastSeen;
use crate::pt_set::PtSet;

const MAX_SOURCE_COLUMNS: usize = 200;

/// `halo.c:58`, or else the function and its file.
pub(super) fn spot(frame: &FrameInfo) -> String {
    match (&frame.line, &frame.module) {
        (Some(line), _) => line.to_string(),
        (None, Some(module)) => format!("{module}({})", frame.function),
        (None, None) => "unknown place".to_owned(),
    }
}

/// What follows the ranks.
pub(super) fn message(merged: &MergedFinding) -> String {
    let (finding, first) = (&merged.finding, merged.ranks.first().unwrap_or(0));
    match finding.bytes.filter(|_| finding.kind == FindingKind::MemoryLeak) {
        Some(bytes) => {
            format!("lost {} in {} allocated here", plural(bytes, "byte"), plural(finding.count, "block"))
        }
        None if merged.varies && finding.kind.is_misuse() => format!("{} (in rank {first}'s words)", finding.message),
        None if merged.varies => format!("{} (the figures are rank {first}'s)", finding.message),
        None => finding.message.clone(),
    }
}

/// After the place and the severity.
pub(super) fn statement(merged: &MergedFinding, labels: Labels) -> String {
    let finding = &merged.finding;
    let is_repeated = finding.count > merged.ranks.len() && finding.kind != FindingKind::MemoryLeak;
    let times = if is_repeated { format!(", {} times", finding.count) } else { String::new() };
    // What to change comes last.
    let message = message(merged);
    let (fault, remedy) =
        message.split_at(message.rfind("; ").filter(|_| finding.kind.is_misuse()).unwrap_or(message.len()));
    format!("{} {fault}{times}{remedy} [{}]", labels.label(&PtSet::whole(&merged.ranks)), finding.kind)
}

fn finding_text(
    merged: &MergedFinding,
    labels: Labels,
    source: &mut impl FnMut(&SourceLine) -> Option<String>,
) -> Text {
    let finding = &merged.finding;
    let severity = if finding.severity == Severity::Error { Text::error } else { Text::warning };
    let first = Text::from(format!("{}: ", spot(&finding.place))).then(severity(&statement(merged, labels)));
    let excerpt = finding.place.line.as_ref().and_then(|line| {
        Some(format!("{:>5} | {}", line.line, String::from_iter(source(line)?.chars().take(MAX_SOURCE_COLUMNS))))
    });
    let related = finding.related.iter().map(|related| format!("  {}: {}", spot(&related.place), related.message));
    Text::lines([first].into_iter().chain(excerpt.into_iter().chain(related).map(Text::from)))
}

/// `source` gives the text of a line. Past `most`, findings are only counted.
pub fn findings_text(
    findings: &Findings,
    (labels, most): (Labels, usize),
    mut source: impl FnMut(&SourceLine) -> Option<String>,
) -> Text {
    let all = findings.sorted();
    let shown: Vec<_> = all.iter().take(most).map(|merged| finding_text(merged, labels, &mut source)).collect();
    Text::lines(shown.into_iter().chain(the_rest(all.len(), most).map(Text::from)))
}

/// `2 errors and 1 warning`.
pub(super) fn tally(findings: &Findings) -> String {
    let counts = [Severity::Error, Severity::Warning].map(|it| (findings.count(it) as u64, it.name()));
    Vec::from_iter(counts.iter().filter(|it| it.0 > 0).map(|&(count, name)| plural(count, name))).join(" and ")
}

/// A sentence for each thing that was not checked.
pub(super) fn unchecked(findings: &Findings, labels: Labels) -> Vec<String> {
    let sentence = |(what, (ranks, count)): (&Unchecked, &(_, u64))| {
        let who = labels.short(&PtSet::whole(ranks));
        let some = |noun: &str| format!("{} {noun}{} of {who}", HumanCount(*count), if *count == 1 { "" } else { "s" });
        match what {
            Unchecked::StaticProgram => format!("the heap of {who}, which is linked statically"),
            Unchecked::Sanitizer => format!("the heap of {who}, which is left to its sanitizer"),
            Unchecked::NotPreloaded => format!("the heap of {who}, which did not start with hpd's allocator"),
            Unchecked::OwnMalloc => format!("the heap of {who}, which has a malloc of its own"),
            Unchecked::OwnNew => {
                format!("new and delete in {who}, which has its own; only what they get from malloc is checked")
            }
            Unchecked::NoFinalScan => format!("leaks and red zones at the end of {who}, which did not call exit"),
            Unchecked::TooManyInvalidOperations => {
                format!("unset values in {who} after its first 1,000 invalid operations")
            }
            Unchecked::NoLeakScan => format!("leaks in {who}, which did not finish"),
            Unchecked::TrapMasked => format!("unset values in {who} after it reset its floating-point traps"),
            Unchecked::NoFloatTraps => {
                format!(
                    "unset values and reads of red zones in {who}, whose processor cannot be relied on to trap them"
                )
            }
            Unchecked::PagesLeftOpen => format!("{} stayed open after 200 faults at one line", some("protected page")),
            Unchecked::TooManyRepetitions => format!("bad calls in {who} after 1,000 from one line"),
            Unchecked::WithoutGuard => format!("{} had red zones only", some("block")),
            Unchecked::ReusedAtOnce => format!("{} had no quarantine", some("large block")),
            Unchecked::PartlyMarked => format!("{} had only the ends marked as unset", some("block")),
            Unchecked::PassedOn => format!("{} went to the C library's allocator", some("request")),
            Unchecked::Suppressed => format!("{} matched a suppression", some("occurrence")),
            Unchecked::TooManyFindings => format!("{} came after the limit of 1,000 findings", some("occurrence")),
            Unchecked::NoChecker => format!("the MPI calls of {who}, which did not start with hpd's checker"),
            Unchecked::UnknownMpi => format!("the MPI calls of {who}, whose library hpd does not know"),
            Unchecked::OnlySessions => format!("what {who} exchanges with other ranks before MPI_Init"),
            Unchecked::OtherCommunicators => {
                format!("collectives on intercommunicators in {who}, and what it exchanges with other worlds")
            }
            Unchecked::UnpairedMessages => {
                format!("the types of messages in {who} after it was unclear which receive took which")
            }
            Unchecked::UnknownDatatypes => format!("{} had a datatype that hpd does not know", some("buffer")),
            Unchecked::UnfollowedBuffers => {
                format!("{} had too many parts, or too many others beside it", some("pending buffer"))
            }
            Unchecked::UnfollowedAccesses => format!("{} came after the limit for an epoch", some("one-sided call")),
            Unchecked::Unwatched => format!(
                "loads and stores on pending buffers and windows in {who}, beyond the first passes of each line"
            ),
            Unchecked::ThreadedOrder => format!("reliance on buffering in {who}, where several threads call MPI"),
        }
    };
    findings.unchecked.iter().map(sentence).collect()
}

/// Empty if everything was checked.
pub fn unchecked_line(findings: &Findings, labels: Labels) -> String {
    let sentences = unchecked(findings, labels);
    if sentences.is_empty() { String::new() } else { format!("not checked: {}", sentences.join("; ")) }
}

/// What follows a rank that was killed.
pub fn last_seen(seen: &LastSeen) -> String {
    let memory = seen.peak.map(|peak| match seen.resident {
        Some(resident) if resident >= peak / 10 * 9 => format!(", with {} in memory", BinaryBytes(resident)),
        _ => format!(", and had up to {} in memory", BinaryBytes(peak)),
    });
    let cause =
        if seen.has_node_run_out { "; the kernel has killed a process on its node for lack of memory" } else { "" };
    format!("was last {}{}{cause}", place(&seen.place), memory.unwrap_or_default())
}
