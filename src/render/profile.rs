//! A trace's profile as text.

use super::style::{plural, table};
use crate::mpi::trace::{Matrix, Profile, RankTimes, RegionKind, RegionRow};
use crate::pt_set::IdSet;

const MAX_ROWS: usize = 15;
const MAX_RANKS: usize = 16;
const MAX_CELLS: usize = 32;
/// So many columns have room for their figures.
const MAX_FIGURES: usize = 6;
const SHADES: [char; 5] = ['·', '░', '▒', '▓', '█'];

pub(super) fn duration(seconds: f64) -> String {
    match seconds {
        0.0 => "0".to_owned(),
        ..1e-3 => format!("{:.1} µs", seconds * 1e6),
        ..1.0 => format!("{:.1} ms", seconds * 1e3),
        _ => format!("{seconds:.2} s"),
    }
}

pub(super) fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog10() / 3).min(5);
    match ["B", "kB", "MB", "GB", "TB", "PB"][power as usize] {
        "B" => format!("{bytes} B"),
        unit => format!("{:.1} {unit}", bytes as f64 / 1000f64.powi(power as i32)),
    }
}

fn percent(part: f64, whole: f64) -> String {
    format!("{:.1}%", if whole > 0.0 { 100.0 * part / whole } else { 0.0 })
}

fn ranked_by(profile: &Profile, measure: impl Fn(&RankTimes) -> f64) -> Vec<usize> {
    let mut ranks = Vec::from_iter(0..profile.ranks.len());
    ranks.sort_by(|&a, &b| measure(&profile.ranks[b]).total_cmp(&measure(&profile.ranks[a])));
    ranks
}

pub(super) fn headline(profile: &Profile) -> String {
    let hosts = profile.hosts.iter().filter(|host| !host.is_empty()).collect::<std::collections::BTreeSet<_>>().len();
    let place = if hosts > 1 { format!(" on {hosts} hosts") } else { String::new() };
    format!("{}{place}, {}", plural(profile.ranks.len() as u64, "rank"), duration(profile.seconds))
}

/// What a reader should know first.
pub(super) fn findings(profile: &Profile) -> Vec<String> {
    let sum = |measure: fn(&RankTimes) -> f64| profile.ranks.iter().map(measure).sum::<f64>();
    let (span, mean) = (sum(|it| it.span), sum(RankTimes::computing) / profile.ranks.len() as f64);
    let [computing, waiting, other, io] =
        [RankTimes::computing, |it: &RankTimes| it.waiting, |it: &RankTimes| it.other_mpi, |it: &RankTimes| it.io]
            .map(|it| percent(sum(it), span));
    let mut lines = vec![format!(
        "between MPI_Init and MPI_Finalize: {computing} computing, {waiting} waiting in MPI, {other} other MPI, {io} I/O"
    )];
    if profile.ranks.len() > 1 {
        let (busiest, idlest) = (ranked_by(profile, RankTimes::computing)[0], ranked_by(profile, |it| it.waiting)[0]);
        let (most, longest) = (profile.ranks[busiest].computing(), duration(profile.ranks[idlest].waiting));
        lines.push(format!(
            "imbalance {}: rank {busiest} computes for {}, the mean is {}; rank {idlest} waits longest, {longest}",
            percent(most - mean, mean),
            duration(most),
            duration(mean)
        ));
    }
    let tiny = profile.regions.iter().filter(|row| row.is_worth_excluding()).take(MAX_ROWS);
    let options: Vec<String> =
        tiny.map(|row| format!("--exclude {}", shell_words::quote(&glob::Pattern::escape(&row.name)))).collect();
    lines.extend((!options.is_empty()).then(|| {
        format!("tiny functions that are called often distort these times; trace with {}", options.join(" "))
    }));
    lines
}

/// The first row has the titles, as in the next two.
pub(super) fn region_rows(profile: &Profile, are_calls: bool) -> Vec<Vec<String>> {
    let all = profile.ranks.len() as f64 * profile.seconds;
    let row = |it: &RegionRow| {
        let times = [duration(it.own), percent(it.own, all), duration(it.total), it.calls.to_string()];
        [it.name.clone()]
            .into_iter()
            .chain(times)
            .chain([format!("{} in rank {}", duration(it.slowest.1), it.slowest.0)])
            .collect()
    };
    let titles = [if are_calls { "Call" } else { "Function" }, "Own time", "Share", "With callees", "Calls", "Most"];
    let own = profile.regions.iter().filter(|it| (it.kind != RegionKind::Function) == are_calls);
    [titles.map(str::to_owned).into()].into_iter().chain(own.map(row)).collect()
}

pub(super) fn rank_rows(profile: &Profile, ranks: impl Iterator<Item = usize>) -> Vec<Vec<String>> {
    let row = |rank: usize| {
        let (it, memory) = (profile.ranks[rank], Some(profile.memory[rank]).filter(|&bytes| bytes > 0));
        let times = [it.computing(), it.waiting, it.other_mpi, it.io].map(duration);
        [rank.to_string()].into_iter().chain(times).chain([memory.map_or("unknown".to_owned(), size)]).collect()
    };
    [["Rank", "Computing", "Waiting", "Other MPI", "I/O", "Peak memory"].map(str::to_owned).into()]
        .into_iter()
        .chain(ranks.map(row))
        .collect()
}

pub(super) fn file_rows(profile: &Profile) -> Vec<Vec<String>> {
    let mut files = Vec::from_iter(&profile.files);
    files.sort_by_key(|(_, [read, written])| std::cmp::Reverse(read.saturating_add(*written)));
    let rows = files.into_iter().map(|(name, [read, written])| vec![name.clone(), size(*read), size(*written)]);
    [["File", "Read", "Written"].map(str::to_owned).into()].into_iter().chain(rows).collect()
}

pub(super) fn traffic_title(matrix: &Matrix) -> String {
    let what = if matrix.counts_collectives { "messages and collectives" } else { "messages" };
    format!("{} in {what}; a row for each sender", size(matrix.sum(|_, _| true)))
}

fn heat_map(matrix: &Matrix) -> String {
    let step = matrix.size().div_ceil(MAX_CELLS);
    let blocks = matrix.blocks(step);
    let most = blocks.iter().flatten().copied().max().unwrap_or(0);
    // Each shade is a tenth of the next.
    let shade = |&bytes: &u64| most.checked_div(bytes).map_or(0, |ratio| 4 - ratio.ilog10().min(3) as usize);
    let label = |index: usize| {
        IdSet::range((index * step) as u32, ((index + 1) * step).min(matrix.size()) as u32 - 1).to_string()
    };
    let cells = |row: &Vec<u64>| {
        row.iter().map(shade).flat_map(|shade| [SHADES[shade], if shade == 0 { ' ' } else { SHADES[shade] }]).collect()
    };
    let ruler = (0..blocks.len()).step_by(4).map(|index| format!("{:<8}", index * step)).collect();
    let figure = |bytes: &u64| match shade(bytes) {
        0 => SHADES[0].to_string(),
        shade => format!("{} {}", SHADES[shade], size(*bytes)),
    };
    let has_figures = blocks.len() <= MAX_FIGURES;
    let heading = if has_figures { (0..blocks.len()).map(label).collect() } else { vec![ruler] };
    let row = |(index, row): (usize, &Vec<u64>)| {
        [vec![label(index)], if has_figures { row.iter().map(figure).collect() } else { vec![cells(row)] }].concat()
    };
    let rows = [[vec![String::new()], heading].concat()].into_iter().chain(blocks.iter().enumerate().map(row));
    let key = (0..4)
        .map(|steps| (SHADES[4 - steps], most / 10u64.pow(steps as u32)))
        .filter(|it| it.1 > 0)
        .map(|(shade, limit)| format!("{shade} up to {}  ", size(limit)));
    format!("{}\n{}\n{}· none", traffic_title(matrix), table(&Vec::from_iter(rows)), key.collect::<String>())
}

pub fn profile_text(profile: &Profile) -> String {
    let shortened = |mut rows: Vec<Vec<String>>| {
        let more = rows.len().saturating_sub(MAX_ROWS + 1);
        rows.truncate(MAX_ROWS + 1);
        rows.iter_mut().for_each(|row| row[0] = row[0].replace('\n', r"\n"));
        (rows.len() > 1).then(|| {
            table(&rows) + &if more > 0 { format!("\nand {more} more, which --html shows") } else { String::new() }
        })
    };
    let mut ranks = ranked_by(profile, RankTimes::computing);
    let left_out = ranks
        .drain(
            (MAX_RANKS / 2).min(ranks.len())
                ..ranks.len().saturating_sub(MAX_RANKS / 2).max((MAX_RANKS / 2).min(ranks.len())),
        )
        .count();
    ranks.sort_unstable();
    let note = if left_out > 0 {
        format!("\nthese compute the most and the least; --html shows the other {left_out}")
    } else {
        String::new()
    };
    let first = [headline(profile)]
        .into_iter()
        .chain(profile.gaps.iter().map(|gap| format!("partial: {gap}")))
        .chain(findings(profile));
    let parts = [
        Some(first.collect::<Vec<_>>().join("\n")),
        shortened(region_rows(profile, false)),
        shortened(region_rows(profile, true)),
        Some(table(&rank_rows(profile, ranks.into_iter())) + &note),
        shortened(file_rows(profile)),
        Some(heat_map(&profile.matrix)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
