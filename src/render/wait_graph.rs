//! The wait-for graph: a box for each class of ranks, on a ring.

use std::f64::consts::TAU;

use super::diagnosis::DiagnosisText;
use super::markup::{Html, html};
use crate::mpi::Waiting;
use crate::pt_set::IdSet;

const MAX_NODES: usize = 16;
pub(super) const HALF_BOX: (f64, f64) = (88.0, 31.0);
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

/// An SVG path.
fn arrow(from: Point, to: Point) -> String {
    if from == to {
        return format!("M{} {}c-14 -34 54 -34 40 0", from.0 - 20.0, from.1 - HALF_BOX.1 - 2.0);
    }
    let (dx, dy) = (to.0 - from.0, to.1 - from.1);
    let length = dx.hypot(dy);
    let bend =
        (((from.0 + to.0) / 2.0 + dy / length * BOW).round(), ((from.1 + to.1) / 2.0 - dx / length * BOW).round());
    let (start, end) = (edge_of(from, bend), edge_of(to, bend));
    format!("M{} {}Q{} {} {} {}", start.0, start.1, bend.0, bend.1, end.0, end.1)
}

pub(super) struct GraphNode<'a> {
    pub ranks: &'a IdSet,
    pub waiting: &'a Waiting,
    pub centre: Point,
    pub is_suspect: bool,
    /// Who, in which call, and where.
    pub lines: [String; 3],
}

/// The origin is in its middle.
pub(super) struct WaitGraph<'a> {
    pub nodes: Vec<GraphNode<'a>>,
    /// Each path, and whether any one of its node's arrows would do.
    pub arrows: Vec<(String, bool)>,
    pub half_size: Point,
    pub caption: String,
}

impl<'a> WaitGraph<'a> {
    /// `None` if nobody is known to wait for anybody.
    pub fn new(view: DiagnosisText<'a>) -> Option<Self> {
        let diagnosis = &view.explanation.diagnosis;
        let mut places: Vec<_> = diagnosis.places.iter().collect();
        places.sort_by_key(|(ranks, _)| !ranks.intersects(&diagnosis.suspects));
        places.truncate(MAX_NODES);
        places.sort_by_key(|(ranks, _)| ranks.first());
        let count = places.len() as f64;
        let radius = if count > 2.0 { ((count * 40.0).max(190.0), (count * 23.0).max(110.0)) } else { (125.0, 0.0) };
        let node = |(index, (ranks, waiting)): (usize, &'a (IdSet, Waiting))| {
            let (angle, frame) = (TAU * (index as f64 / count + 0.5), &waiting.frame);
            let place = frame.line.as_ref().map_or_else(|| frame.function.to_string(), ToString::to_string);
            let call = waiting.call.as_deref().unwrap_or("outside MPI");
            GraphNode {
                ranks,
                waiting,
                centre: ((radius.0 * angle.cos()).round(), (radius.1 * angle.sin()).round()),
                is_suspect: ranks.intersects(&diagnosis.suspects),
                lines: [clipped(&view.label(ranks), 21), clipped(call, 21), clipped(&place, 24)],
            }
        };
        let (nodes, mut arrows) = (Vec::from_iter(places.into_iter().enumerate().map(node)), Vec::new());
        for GraphNode { waiting, centre, .. } in &nodes {
            let awaited =
                nodes.iter().filter(|to| waiting.waits_for.as_ref().is_some_and(|it| it.intersects(to.ranks)));
            arrows.extend(awaited.map(|to| (arrow(*centre, to.centre), waiting.needs_only_one)));
        }
        let left_out = diagnosis.places.len() - nodes.len();
        let caption = format!(
            "An arrow points at the ranks that are waited for. Dashed: any one of them would do.{}",
            if left_out > 0 { format!(" {left_out} more boxes are left out.") } else { String::new() },
        );
        let half_size = (radius.0 + HALF_BOX.0 + 8.0, radius.1 + HALF_BOX.1 + 32.0);
        (!arrows.is_empty()).then_some(Self { nodes, arrows, half_size, caption })
    }
}

fn node(view: DiagnosisText<'_>, node: &GraphNode<'_>) -> Html {
    html!(
        "<g class=\"{}\" transform=\"translate({} {})\"><title>{} {}</title>\
         <rect x=\"-{}\" y=\"-{}\" width=\"{}\" height=\"{}\" rx=\"6\"/>\
         <text y=\"-12\" class=\"who\">{}</text><text y=\"5\">{}</text><text y=\"21\" class=\"where\">{}</text></g>",
        if node.is_suspect { "suspect" } else { "" },
        node.centre.0,
        node.centre.1,
        view.label(node.ranks),
        view.activity(node.waiting),
        HALF_BOX.0,
        HALF_BOX.1,
        2.0 * HALF_BOX.0,
        2.0 * HALF_BOX.1,
        node.lines[0],
        node.lines[1],
        node.lines[2],
    )
}

/// As inline SVG. It is empty if nobody is known to wait for anybody.
pub(super) fn wait_graph(view: DiagnosisText<'_>) -> Html {
    let Some(WaitGraph { nodes, arrows, half_size: (width, height), caption }) = WaitGraph::new(view) else {
        return Html::default();
    };
    let path = |(path, is_any): &(String, bool)| {
        html!("<path class=\"{}\" d=\"{}\"/>", if *is_any { "any" } else { "all" }, path)
    };
    html!(
        "<svg role=\"img\" aria-label=\"Wait-for graph\" viewBox=\"-{} -{} {} {}\" width=\"{}\"><marker id=\"tip\" \
         viewBox=\"0 0 10 10\" refX=\"9\" refY=\"5\" markerWidth=\"7\" markerHeight=\"7\" orient=\"auto\">\
         <polygon points=\"0,0 10,5 0,10\"/></marker>{}{}</svg><p class=\"hint\">{}</p>",
        width,
        height,
        2.0 * width,
        2.0 * height,
        2.0 * width,
        arrows.iter().map(path).collect::<Html>(),
        nodes.iter().map(|it| node(view, it)).collect::<Html>(),
        caption,
    )
}
