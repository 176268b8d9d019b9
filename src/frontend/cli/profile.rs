//! `hpd profile`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use nix::fcntl::OFlag;

use crate::mpi::trace::{self, Matrix, Trace};
use crate::os::escape;
use crate::os::replace_file;
use crate::pbs::{VirtualNode, parse_hosts};
use crate::render;

type Hosts = Vec<VirtualNode>;

#[derive(clap::Args)]
pub(super) struct ProfileArguments {
    /// A directory from hpd trace or EZTrace
    #[arg(value_name = "DIR", default_value = "hpd-trace")]
    trace: PathBuf,
    /// Write the bytes from each rank to each other as CSV, a row for each sender
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Leave collectives out of the matrix, and of all that is made from it
    #[arg(long)]
    p2p: bool,
    /// Write the profile, a timeline and the heat map as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the weighted graph, as MPI_Dist_graph_create_adjacent takes it
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// Print a machine file that keeps the traffic within these hosts, in place of the summary
    #[arg(long, value_name = "HOST:SLOTS,...", value_parser = parse_hosts)]
    place: Option<Hosts>,
}

fn joined<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn write_file(path: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let Some(path) = path else { return Ok(()) };
    let written = replace_file(path, OFlag::empty(), write);
    written.map_err(|error| io::Error::new(error.kind(), format!("cannot write {}: {error}", path.display())))
}

/// A weight is an `int`, so it counts units of so many bytes, rounded up.
fn write_topology(matrix: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    let (mut sources, mut destinations) = (vec![Vec::new(); matrix.size()], vec![Vec::new(); matrix.size()]);
    for (from, own) in destinations.iter_mut().enumerate() {
        own.extend(matrix.cells(from, true).into_iter().filter(|&(to, _)| to != from));
        own.iter().for_each(|&(to, bytes)| sources[to].push((from, bytes)));
    }
    let unit = sources.iter().flatten().map(|edge| edge.1).max().unwrap_or(1).div_ceil(i32::MAX as u64);
    let side = |edges: &[(usize, u64)]| {
        let (ranks, weights) = (edges.iter().map(|edge| edge.0 as u64), edges.iter().map(|edge| edge.1.div_ceil(unit)));
        joined([edges.len() as u64].into_iter().chain(ranks).chain(weights), " ")
    };
    writeln!(out, "# hpd topology 1: {} ranks, weights in units of {unit} bytes", matrix.size())?;
    sources
        .iter()
        .zip(&destinations)
        .try_for_each(|(sources, destinations)| writeln!(out, "{}  {}", side(sources), side(destinations)))
}

fn print_placement(matrix: &Matrix, hosts: &Hosts) -> io::Result<()> {
    let slots = Vec::from_iter(hosts.iter().map(|host| host.slots as usize));
    let too_few = || {
        io::Error::other(format!(
            "the trace has {} ranks, but --place gives only {} slots",
            matrix.size(),
            slots.iter().sum::<usize>()
        ))
    };
    let trace::Placement { hosts: chosen, before, after } = trace::place(matrix, &slots).ok_or_else(too_few)?;
    writeln!(io::stdout(), "{}", joined(chosen.iter().map(|&host| &hosts[host].name), "\n"))?;
    writeln!(io::stderr(), "bytes that cross hosts: {before} before, {after} after")
}

impl ProfileArguments {
    pub fn run(self) -> io::Result<()> {
        let failed = |why| {
            io::Error::other(escape(&format!("cannot read the trace in {}: {why}", self.trace.display())).into_owned())
        };
        let trace = Trace::open(&self.trace).map_err(failed)?;
        if let Some(partial) = trace::partial_trace(&self.trace) {
            let partial = partial.to_string_lossy();
            writeln!(
                io::stderr(),
                "warning: a later run has not replaced this trace; its own is in {}",
                escape(&partial)
            )?;
        }
        let style =
            ProgressStyle::with_template("reading {wide_bar} {bytes} of {total_bytes}").map_err(io::Error::other)?;
        let bar = ProgressBar::new(trace.bytes()).with_style(style);
        let mut profile = trace.profile(|bytes| bar.inc(bytes));
        bar.finish_and_clear();
        profile.matrix.counts_collectives = !self.p2p;
        profile
            .gaps
            .iter()
            .try_for_each(|gap| writeln!(io::stderr(), "warning: the result is partial: {}", escape(gap)))?;

        let matrix = &profile.matrix;
        write_file(self.matrix.as_deref(), |out| {
            (0..matrix.size()).try_for_each(|from| writeln!(out, "{}", joined(matrix.row(from), ",")))
        })?;
        write_file(self.topology.as_deref(), |out| write_topology(matrix, out))?;
        write_file(self.html.as_deref(), |out| {
            out.write_all(render::profile_page(&profile, &self.trace.to_string_lossy()).as_bytes())
        })?;
        match &self.place {
            Some(hosts) => print_placement(matrix, hosts),
            None if [&self.matrix, &self.topology, &self.html]
                .into_iter()
                .flatten()
                .any(|path| path == "/dev/stdout") =>
            {
                Ok(())
            }
            None => writeln!(io::stdout(), "{}", escape(&render::profile_text(&profile))),
        }
    }
}
