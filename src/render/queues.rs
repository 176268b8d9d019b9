//! Pending operations as text: `queues`, and what a job has left undone at its end.

use std::collections::BTreeMap;

use super::diagnosis::{DiagnosisText, MAX_DETAILS};
use super::operations::{arguments, line_or_unknown, request_name, stray};
use super::style::{capped, plural, table, the_rest};
use super::text::Text;
use crate::mpi::{Kind, Pending};
use crate::pt_set::{Classes, IdSet};

const MAX_QUEUE: usize = 50;

impl DiagnosisText<'_> {
    pub(super) fn queue_row(self, operation: &Pending) -> Vec<String> {
        let state = match &operation.missing {
            _ if operation.is_cancelled => "cancelled".to_owned(),
            _ if operation.kind == Kind::HeldLock => "held".to_owned(),
            None => "unknown".to_owned(),
            Some(ranks) if ranks.is_empty() => "matched".to_owned(),
            Some(ranks) if !operation.kind.is_message() => format!("waiting for {}", self.label(ranks)),
            Some(_) => "unmatched".to_owned(),
        };
        let is_in_world = operation.kind.is_collective() && operation.communicator.as_deref() == Some("MPI_COMM_WORLD");
        let what = format!(
            "{}{}{}",
            request_name(operation),
            arguments(operation),
            if is_in_world { " in MPI_COMM_WORLD" } else { "" }
        );
        let size = if operation.bytes == 0 && !operation.kind.is_message() {
            String::new()
        } else {
            plural(operation.bytes, "byte")
        };
        vec![what, size, state, line_or_unknown(&operation.line)]
    }

    pub fn queues(self, among: &IdSet) -> Text {
        let (diagnosis, among) = (&self.explanation.diagnosis, self.explanation.ranks(among));
        let mut lines = BTreeMap::<u32, Vec<String>>::new();
        let mut add = |ranks: &IdSet, line: &str| {
            ranks.intersection(&among).iter().for_each(|rank| lines.entry(rank).or_default().push(line.to_owned()));
        };
        for (ranks, queue) in diagnosis.queues.iter().filter(|(_, queue)| !queue.is_empty()) {
            add(ranks, &table(&queue.iter().take(MAX_QUEUE).map(|it| self.queue_row(it)).collect::<Vec<_>>()));
            if let Some(rest) = the_rest(queue.len(), MAX_QUEUE) {
                add(ranks, &rest);
            }
        }
        diagnosis.strays.iter().for_each(|it| add(&IdSet::one(it.to), &format!("no receive yet for {}", stray(it))));
        diagnosis.gaps.iter().for_each(|(ranks, gap)| add(ranks, &format!("unknown: {gap}")));
        add(&diagnosis.unstarted, "the recorder has not seen MPI_Init");
        let recorded = diagnosis.queues.iter().flat_map(|(ranks, _)| ranks.iter()).filter(|&rank| among.contains(rank));
        recorded.for_each(|rank| _ = lines.entry(rank).or_insert_with(|| vec!["nothing pending".to_owned()]));
        let text = |(rank, lines)| (self.processes(&IdSet::one(rank)), capped(lines, MAX_QUEUE).join("\n"));
        self.labels.all(lines.into_iter().map(text).collect::<Classes<_>>(), |_| String::new())
    }

    /// For a job that has ended well.
    pub(super) fn loose_ends(self) -> Vec<String> {
        let diagnosis = &self.explanation.diagnosis;
        let strays = diagnosis.strays.iter().map(|it| format!("never received: {}", stray(it)));
        let requests = diagnosis.queues.iter().flat_map(|(ranks, queue)| queue.iter().map(move |it| (ranks, it)));
        let requests = requests
            .filter(|(_, it)| it.kind != Kind::Unknown)
            .filter(|(ranks, _)| diagnosis.gaps.iter().all(|(doubted, _)| !doubted.intersects(ranks)));
        let mut requests: Vec<_> = requests
            .map(|(ranks, it)| {
                format!(
                    "never completed: {} {}{} ({})",
                    self.label(ranks),
                    it.call,
                    arguments(it),
                    line_or_unknown(&it.line)
                )
            })
            .collect();
        requests.dedup();
        [capped(strays.collect(), 2 * MAX_DETAILS), capped(requests, 2 * MAX_DETAILS)].concat()
    }
}
