//! The wait-for graph as inline SVG: a box for each class of ranks, on a ring.

use std::f64::consts::TAU;

use super::diagnosis::DiagnosisText;
use super::markup::{Html, html};
use crate::mpi::Waiting;
use crate::pt_set::IdSet;

const MAX_NODES: usize = 16;
const HALF_BOX: (f64, f64) = (88.0, 31.0);
/// Arrows that run both ways between two boxes lie this far from the straight line.
const BOW: f64 = 22.0;

type Point = (f64, f64);

fn clipped(text: &str, most: usize) -> String {
    if text.chars().count() <= most { text.to_owned() } else { text.chars().take(most - 1).chain(['…']).collect() }
}

/// Where a line from the middle of a box towards `aim` leaves it.
fn edge_of(centre: Point, aim: Point) -> Point {
    let (dx, dy) = (aim.0 - centre.0, aim.1 - centre.1);
    let part = ((HALF_BOX.0 + 4.0) / dx.abs()).min((HALF_BOX.1 + 4.0) / dy.abs());
    ((centre.0 + dx * part).round(), (centre.1 + dy * part).round())
}

fn arrow(from: Point, to: Point, class: &str) -> Html {
    if from == to {
        let (x, y) = (from.0, from.1 - HALF_BOX.1 - 2.0);
        return html!("<path class=\"{}\" d=\"M{} {}c-14 -34 54 -34 40 0\"/>", class, x - 20.0, y);
    }
    let (dx, dy) = (to.0 - from.0, to.1 - from.1);
    let length = dx.hypot(dy);
    let bend =
        (((from.0 + to.0) / 2.0 + dy / length * BOW).round(), ((from.1 + to.1) / 2.0 - dx / length * BOW).round());
    let (start, end) = (edge_of(from, bend), edge_of(to, bend));
    html!("<path class=\"{}\" d=\"M{} {}Q{} {} {} {}\"/>", class, start.0, start.1, bend.0, bend.1, end.0, end.1)
}

fn node(view: DiagnosisText<'_>, (ranks, waiting): &(IdSet, Waiting), (x, y): Point) -> Html {
    let is_suspect = ranks.intersects(&view.explanation.diagnosis.suspects);
    let place = waiting.frame.line.as_ref().map_or_else(|| waiting.frame.function.to_string(), ToString::to_string);
    html!(
        "<g class=\"{}\" transform=\"translate({} {})\"><title>{} {}</title>\
         <rect x=\"-{}\" y=\"-{}\" width=\"{}\" height=\"{}\" rx=\"6\"/>\
         <text y=\"-12\" class=\"who\">{}</text><text y=\"5\">{}</text><text y=\"21\" class=\"where\">{}</text></g>",
        if is_suspect { "suspect" } else { "" },
        x,
        y,
        view.label(ranks),
        view.activity(waiting),
        HALF_BOX.0,
        HALF_BOX.1,
        2.0 * HALF_BOX.0,
        2.0 * HALF_BOX.1,
        clipped(&view.label(ranks), 21),
        clipped(waiting.call.as_deref().unwrap_or("outside MPI"), 21),
        clipped(&place, 24),
    )
}

/// Empty if nobody is known to wait for anybody.
pub(super) fn wait_graph(view: DiagnosisText<'_>) -> Html {
    let diagnosis = &view.explanation.diagnosis;
    let mut places: Vec<_> = diagnosis.places.iter().collect();
    places.sort_by_key(|(ranks, _)| !ranks.intersects(&diagnosis.suspects));
    places.truncate(MAX_NODES);
    places.sort_by_key(|(ranks, _)| ranks.first());
    let count = places.len() as f64;
    let radius = ((count * 40.0).max(190.0), if count > 2.0 { (count * 23.0).max(110.0) } else { 0.0 });
    let angle = |index: usize| TAU * (index as f64 / count + 0.5);
    let centre = |index: usize| ((radius.0 * angle(index).cos()).round(), (radius.1 * angle(index).sin()).round());
    let mut arrows = Vec::new();
    for (from, (_, waiting)) in places.iter().enumerate() {
        let is_awaited = |ranks: &IdSet| waiting.waits_for.as_ref().is_some_and(|whom| whom.intersects(ranks));
        let class = if waiting.needs_only_one { "any" } else { "all" };
        let awaited = places.iter().enumerate().filter(|(_, (ranks, _))| is_awaited(ranks));
        arrows.extend(awaited.map(|(to, _)| arrow(centre(from), centre(to), class)));
    }
    if arrows.is_empty() {
        return Html::default();
    }
    let (width, height) = (radius.0 + HALF_BOX.0 + 8.0, radius.1 + HALF_BOX.1 + 32.0);
    let left_out = diagnosis.places.len() - places.len();
    html!(
        "<svg role=\"img\" aria-label=\"Wait-for graph\" viewBox=\"-{} -{} {} {}\" width=\"{}\"><marker id=\"tip\" \
         viewBox=\"0 0 10 10\" refX=\"9\" refY=\"5\" markerWidth=\"7\" markerHeight=\"7\" orient=\"auto\">\
         <polygon points=\"0,0 10,5 0,10\"/></marker>{}{}</svg>\
         <p class=\"hint\">An arrow points at the ranks that are waited for. Dashed: any one of them would do.{}</p>",
        width,
        height,
        2.0 * width,
        2.0 * height,
        2.0 * width,
        arrows.into_iter().collect::<Html>(),
        places.iter().enumerate().map(|(index, place)| node(view, place, centre(index))).collect::<Html>(),
        if left_out > 0 { format!(" {left_out} more boxes are left out.") } else { String::new() },
    )
}
