//! A trace's profile as one page. Its script is given only numbers; every name goes through `html!`.

use serde_json::json;

use super::markup::{Html, html};
use super::profile::{file_rows, findings, headline, rank_rows, region_rows, traffic_title};
use crate::mpi::trace::Profile;

const MAX_CELLS: usize = 512;
const MAX_ROWS: usize = 5000;

fn verbatim(text: &str) -> Html {
    Html::from_template(format_args!("{text}"))
}

fn section(title: &str, rows: &[Vec<String>]) -> Html {
    let Some((titles, rows)) = rows.split_first().filter(|(_, rows)| !rows.is_empty()) else { return Html::default() };
    let row = |cells: &Vec<String>| {
        html!("<tr>{}</tr>", cells.iter().map(|cell| html!("<td>{}</td>", cell)).collect::<Html>())
    };
    let more = if rows.len() > MAX_ROWS { format!("The first {MAX_ROWS} of {}.", rows.len()) } else { String::new() };
    html!(
        "<h2>{}</h2><div class=\"rows\"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div><p class=\"hint\">{}</p>\n",
        title,
        titles.iter().map(|title| html!("<th>{}</th>", title)).collect::<Html>(),
        rows.iter().take(MAX_ROWS).map(row).collect::<Html>(),
        more
    )
}

pub fn profile_page(profile: &Profile, name: &str) -> String {
    let step = profile.ranks.len().div_ceil(MAX_CELLS);
    let digits =
        |shares: &[[u8; 2]]| shares.as_flattened().iter().map(|ninths| char::from(b'0' + ninths)).collect::<String>();
    let lanes: Vec<_> =
        profile.lanes.iter().map(|lane| json!([lane.lifetime[0], lane.lifetime[1], digits(&lane.shares)])).collect();
    let data =
        json!({ "seconds": profile.seconds, "step": step, "blocks": profile.matrix.blocks(step), "lanes": lanes });
    let tables = [
        section("Functions", &region_rows(profile, false)),
        section("MPI and I/O calls", &region_rows(profile, true)),
        section("Ranks", &rank_rows(profile, 0..profile.ranks.len())),
        section("Files", &file_rows(profile)),
    ];
    let page = html!(
        "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\
         <meta name=\"viewport\" content=\"width=device-width\"><title>Profile: {}</title><style>{}{}</style>\n\
         <body><header><p class=\"hint\">hpd profile of {}</p><h1>{}</h1></header>{}{}\n\
         <h2>Timeline</h2><p class=\"hint\"><b class=\"own\"></b> computing <b class=\"mpi\"></b> MPI <b class=\"io\"></b> I/O. \
         Drag to zoom in, and double-click to zoom out.</p><canvas id=\"timeline\"></canvas><p class=\"hint readout\"></p>\n\
         <h2>Who sends to whom</h2><p class=\"hint\">{}. Darker is more, by powers of ten.</p>\
         <canvas id=\"matrix\"></canvas><p class=\"hint readout\"></p>\n{}\
         <script id=\"data\" type=\"application/json\">{}</script><script>{}</script></body></html>\n",
        name,
        verbatim(include_str!("page.css")),
        verbatim(include_str!("profile.css")),
        name,
        headline(profile),
        profile.gaps.iter().map(|gap| html!("<p class=\"cause\">Partial: {}</p>", gap)).collect::<Html>(),
        findings(profile).iter().map(|line| html!("<p class=\"finding\">{}</p>", line)).collect::<Html>(),
        traffic_title(&profile.matrix),
        tables.into_iter().collect::<Html>(),
        verbatim(&data.to_string()),
        verbatim(include_str!("profile.js")),
    );
    page.into_string()
}
