//! The report of `hpd check` as one HTML page, with no script and nothing to fetch.

use super::diagnosis::{DiagnosisText, line_text};
use super::events::{failure, place};
use super::findings;
use super::labels::Labels;
use super::markup::{Html, html};
use super::operations::stray;
use super::report::{causes, diagnosis_of, headline, is_hang, report_warnings};
use super::stacks::{Branch, branches};
use super::style::{plural, the_rest};
use super::values::ValueStyle;
use super::wait_graph::wait_graph;
use crate::checks::MergedFinding;
use crate::debuginfo::SourceLine;
use crate::debuginfo::Sources;
use crate::inspect::FrameInfo;
use crate::pt_set::PtSet;
use crate::session::{Report, Verdict};

/// Of each table and list.
const MAX_ROWS: usize = 200;
const MAX_BRANCHES: usize = 2000;
const MAX_EXCERPTS: usize = 12;
const LINES_AROUND: u32 = 3;
const MAX_SOURCE_COLUMNS: usize = 300;

fn section(title: &str, body: Html) -> Html {
    if body.is_empty() { body } else { html!("<section><h2>{}</h2>{}</section>\n", title, body) }
}

fn paragraphs(class: &str, lines: Vec<String>) -> Html {
    lines.iter().map(|line| html!("<p class=\"{}\">{}</p>", class, line)).collect()
}

fn table(rows: impl ExactSizeIterator<Item = Html>) -> Html {
    let more = rows.len().saturating_sub(MAX_ROWS);
    let more = if more > 0 { html!("<p class=\"hint\">{} more are left out.</p>", more) } else { Html::default() };
    Some(rows.take(MAX_ROWS).collect::<Html>())
        .filter(|rows| !rows.is_empty())
        .map(|rows| html!("<table>{}</table>{}", rows, more))
        .unwrap_or_default()
}

fn spot(frame: &FrameInfo) -> String {
    frame.line.as_ref().map(SourceLine::to_string).or(frame.module.as_deref().map(str::to_owned)).unwrap_or_default()
}

fn waits(view: DiagnosisText<'_>) -> Html {
    let diagnosis = &view.explanation.diagnosis;
    let ended = |[who, what, line]: [String; 3]| html!("<tr><th>{}</th><td>{}</td><td>{}</td></tr>", who, what, line);
    let places = diagnosis.places.iter().map(|(ranks, waiting)| {
        let details = DiagnosisText::details(waiting)
            .into_iter()
            .map(|(what, line)| html!("<li>{} <span>{}</span></li>", what, line_text(line)));
        let (who, what) = (view.label(ranks), view.activity(waiting));
        html!(
            "<tr><th>{}</th><td>{}<ul>{}</ul></td><td>{}</td></tr>",
            who,
            what,
            details.collect::<Html>(),
            spot(&waiting.frame)
        )
    });
    let rows: Vec<_> = places.chain(view.ended_rows(&diagnosis.ended).into_iter().map(ended)).collect();
    table(rows.into_iter())
}

fn tree(all: &[Branch<'_>], depth: usize, labels: Labels) -> Html {
    let node = |family: &[Branch<'_>]| {
        let Branch { members, frame, .. } = &family[0];
        let title = html!("<b>{}</b> {} <span>{}</span>", labels.short(members), frame.function, spot(frame));
        match tree(&family[1..], depth + 1, labels) {
            children if children.is_empty() => html!("<div class=\"leaf\">{}</div>", title),
            children => html!("<details open><summary>{}</summary>{}</details>", title, children),
        }
    };
    all.chunk_by(|_, next| next.depth > depth).map(node).collect()
}

/// The lines that the report names, each with what happens there.
fn named_lines(report: &Report, labels: Labels) -> Vec<(SourceLine, String)> {
    let mut lines = Vec::new();
    if let Verdict::Failed(failures) = &report.verdict {
        let caption = |set: &PtSet, what| format!("{} {}", labels.short(set), failure(what));
        lines.extend(failures.iter().filter_map(|(set, what, frame)| Some((frame.line.clone()?, caption(set, what)))));
    } else if let Some((process, seen)) = &report.last_seen {
        lines.extend(seen.place.line.clone().zip(Some(format!("[{process}] {}", findings::last_seen(seen)))));
    } else if let Some(view) = diagnosis_of(report, labels) {
        let diagnosis = &view.explanation.diagnosis;
        for (ranks, waiting) in diagnosis.places.iter().take(MAX_EXCERPTS) {
            lines.extend(waiting.frame.line.clone().zip(Some(format!(
                "{} {}",
                view.label(ranks),
                view.activity(waiting)
            ))));
            let requests = waiting.operations.iter().filter(|it| it.lacks_something()).take(1);
            lines.extend(
                requests.filter_map(|it| Some((it.line.clone()?, format!("{} {}", view.label(ranks), it.call)))),
            );
        }
        let sends = diagnosis.strays.iter().take(MAX_EXCERPTS / 3).filter_map(|it| Some((it.line.clone()?, stray(it))));
        lines.splice(lines.len().min(1)..lines.len().min(1), sends);
    }
    let mut seen = std::collections::HashSet::new();
    lines.into_iter().filter(|(line, _)| seen.insert(line.clone())).take(MAX_EXCERPTS).collect()
}

fn excerpt(sources: &mut Sources, line: &SourceLine, caption: &str) -> Html {
    let body = sources.open(&line.path, &[]).map(|file| {
        let row = |number: u32| {
            let text: String =
                file.lines.get(number.checked_sub(1)? as usize)?.chars().take(MAX_SOURCE_COLUMNS).collect();
            Some(html!(
                "<div class=\"{}\"><i>{}</i>{}</div>",
                if number == line.line { "here" } else { "" },
                number,
                text
            ))
        };
        (line.line.saturating_sub(LINES_AROUND)..=line.line.saturating_add(LINES_AROUND)).filter_map(row).collect()
    });
    let body: Html = body.unwrap_or_else(|_| html!("<div>{} cannot be read.</div>", line.path));
    html!("<figure><figcaption><b>{}</b> {}</figcaption><div class=\"code\">{}</div></figure>", line, caption, body)
}

fn findings(report: &Report, labels: Labels, sources: &mut Sources) -> Html {
    let all = report.findings.sorted();
    let mut show = |place: &FrameInfo, caption: &str| match &place.line {
        Some(line) => excerpt(sources, line, caption),
        None => html!("<p><b>{}</b> {}</p>", findings::spot(place), caption),
    };
    let article = |(index, merged): (usize, &&MergedFinding)| {
        let (finding, open) = (&merged.finding, if index < MAX_EXCERPTS / 2 { "open" } else { "" });
        let lines =
            [(&finding.place, "")].into_iter().chain(finding.related.iter().map(|it| (&it.place, it.message.as_str())));
        html!(
            "<details class=\"finding {}\" {}><summary><b>{}: {}:</b> {}</summary>{}</details>",
            finding.severity.name(),
            open,
            findings::spot(&finding.place),
            finding.severity.name(),
            findings::statement(merged, labels),
            lines.map(|(place, caption)| show(place, caption)).collect::<Html>()
        )
    };
    let rest = paragraphs("hint", Vec::from_iter(the_rest(all.len(), MAX_ROWS)));
    all.iter().take(MAX_ROWS).enumerate().map(article).chain([rest]).collect()
}

fn locals(report: &Report, labels: Labels) -> Html {
    let suspects = report.suspects();
    let block = |(set, variables, language): &(PtSet, Vec<_>, _)| {
        let row = |(name, value): &(String, _)| {
            html!("<tr><th>{}</th><td>{}</td></tr>", name, ValueStyle::plain(*language).line(value))
        };
        let stack = report.stacks.iter().find(|(members, _)| members.intersects(set));
        let frame = stack.and_then(|(_, stack)| stack.levels.iter().find(|level| level.frame.line.is_some()));
        let frame = frame.filter(|_| {
            set.processes().len() == 1
                && PtSet::whole(&set.processes())
                    .difference(&stack.map(|it| it.0.clone()).unwrap_or_default())
                    .is_empty()
        });
        let open = if set.within(&suspects).is_empty() { "" } else { "open" };
        let title =
            html!("<b>{}</b> {}", labels.short(set), frame.map(|level| place(&level.frame)).unwrap_or_default());
        html!("<details {}><summary>{}</summary>{}</details>", open, title, table(variables.iter().map(row)))
    };
    report.locals.iter().filter(|(_, variables, _)| !variables.is_empty()).map(block).collect()
}

pub fn report_page(report: &Report, labels: Labels) -> String {
    let (view, mut sources) = (diagnosis_of(report, labels), Sources::default());
    let hang = view.filter(|_| is_hang(report));
    let strays =
        hang.map(|it| table(it.explanation.diagnosis.strays.iter().map(|it| html!("<tr><td>{}</td></tr>", stray(it)))));
    let mut stacks = branches(&report.stacks);
    stacks.truncate(MAX_BRANCHES);
    let gaps = hang.map(DiagnosisText::gaps).unwrap_or_default();
    let body = [
        paragraphs("cause", causes(report, labels)),
        paragraphs("cause", report_warnings(report, labels)),
        paragraphs("hint", gaps),
        section("Findings", findings(report, labels, &mut sources)),
        section("Who waits for whom", hang.map(wait_graph).unwrap_or_default()),
        section("Where each rank is", view.map(waits).unwrap_or_default()),
        section("Sent and not received", strays.unwrap_or_default()),
        section(
            "Source",
            named_lines(report, labels).iter().map(|(line, caption)| excerpt(&mut sources, line, caption)).collect(),
        ),
        section("Stacks", tree(&stacks, 0, labels)),
        section("Local variables", locals(report, labels)),
        section("Not checked", paragraphs("hint", findings::unchecked(&report.findings, labels))),
    ];
    let (verdict, status, programs) = (report.verdict.name_and_status().0, report.status(), report.programs.join(", "));
    let page = html!(
        "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <meta name=\"viewport\" content=\"width=device-width\"><title>{}: {}</title><style>{}</style>\n\
         <body class=\"{}\"><header><p class=\"hint\">hpd check of {}, {}, exit status {}</p><h1>{}</h1></header>\n{}\
         </body></html>\n",
        verdict,
        programs,
        Html::from_template(format_args!("{}", include_str!("page.css"))),
        verdict,
        programs,
        plural(report.size, "rank"),
        status,
        headline(report, labels),
        body.into_iter().collect::<Html>(),
    );
    page.into_string()
}
