//! Writes a set as a label that can be pasted back as a prefix.

use std::fmt;

use super::ids::{ANY, IdSet};
use super::set::PtSet;
use super::syntax::Mode;

/// Past this many items, a range of threads in a range of processes is written `p:q.t:u`.
const MAX_SPELLED_OUT: u32 = 4;

impl PtSet {
    pub fn label(&self, mode: Mode) -> String {
        if mode == Mode::Processes {
            return self.processes().to_string();
        }
        let mut items = Vec::new();
        for block in &self.0 {
            let processes = (block.first, block.last);
            if block.threads.is_all() && mode != Mode::Threads {
                items.push(range_text(processes));
            } else {
                block.threads.ranges().iter().for_each(|&threads| push_product(&mut items, processes, threads));
            }
        }
        format!("[{}]", items.join(","))
    }
}

fn push_product(items: &mut Vec<String>, processes: (u32, u32), threads: (u32, u32)) {
    let is_component = |range: (u32, u32)| range.0 == range.1 || range == (0, ANY);
    let item = |processes, threads| format!("{}.{}", range_text(processes), range_text(threads));
    let (more_processes, more_threads) = (processes.1 - processes.0, threads.1 - threads.0);
    if is_component(processes) || is_component(threads) || more_processes.min(more_threads) >= MAX_SPELLED_OUT {
        items.push(item(processes, threads));
    } else if more_processes <= more_threads {
        items.extend((processes.0..=processes.1).map(|process| item((process, process), threads)));
    } else {
        items.extend((threads.0..=threads.1).map(|thread| item(processes, (thread, thread))));
    }
}

fn range_text(range: (u32, u32)) -> String {
    match range {
        (0, ANY) => "*".to_owned(),
        (first, ANY) => format!("{first}:*"),
        (first, last) if first == last => first.to_string(),
        (first, last) => format!("{first}:{last}"),
    }
}

impl fmt::Display for IdSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items: Vec<String> = self.ranges().iter().copied().map(range_text).collect();
        write!(f, "[{}]", items.join(","))
    }
}

impl fmt::Display for PtSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label(Mode::Multilevel))
    }
}
