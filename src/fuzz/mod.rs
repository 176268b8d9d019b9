//! What the fuzzer and the seeded tests feed each of our parsers. It is not in the binary.
//!
//! A target panics if an input makes hpd panic, break a rule of its own, or ask for a huge allocation.

mod allocator;
mod files;
mod syntax;
#[cfg(test)]
mod tests;
mod wire;

use std::fs;
use std::path::{Path, PathBuf};

use crate::{batch, commands, rm_client};

pub struct Target {
    pub name: &'static str,
    /// Returns whether the input was good enough to be used.
    read: fn(&[u8]) -> bool,
    /// Good inputs, beyond those in tests/fuzz.
    made_seeds: fn() -> Vec<Vec<u8>>,
}

pub static TARGETS: [Target; 10] = [
    Target { name: "commands", read: commands::fuzz::script, made_seeds: Vec::new },
    Target { name: "sets", read: syntax::set, made_seeds: || lines("sets.txt") },
    Target { name: "expressions", read: syntax::expression, made_seeds: || lines("expressions.txt") },
    Target { name: "cores", read: files::core, made_seeds: Vec::new },
    Target { name: "snapshots", read: files::mpi_states, made_seeds: Vec::new },
    Target { name: "protocol", read: wire::protocol, made_seeds: wire::protocol_seeds },
    Target { name: "pmi", read: rm_client::fuzz::pmi, made_seeds: Vec::new },
    Target { name: "dis", read: wire::dis, made_seeds: wire::dis_seeds },
    Target { name: "directives", read: batch::commands::fuzz::directives, made_seeds: Vec::new },
    Target { name: "traces", read: files::trace, made_seeds: files::trace_seeds },
];

fn in_tests(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(path)
}

fn files_under(directory: &Path) -> Vec<PathBuf> {
    let paths = glob::glob(&format!("{}/**/*", glob::Pattern::escape(directory.to_str().unwrap()))).unwrap();
    paths.map(Result::unwrap).filter(|path| path.is_file()).collect()
}

fn lines(name: &str) -> Vec<Vec<u8>> {
    fs::read_to_string(in_tests("fuzz").join(name)).unwrap().lines().map(Into::into).collect()
}

impl Target {
    pub fn run(&self, input: &[u8]) -> bool {
        allocator::modestly(|| (self.read)(input))
    }

    /// Good inputs, and those that once found a fault.
    pub fn seeds(&self) -> Vec<Vec<u8>> {
        let kept = files_under(&in_tests("fuzz").join(self.name)).into_iter().map(|path| fs::read(path).unwrap());
        kept.chain((self.made_seeds)()).collect()
    }
}
