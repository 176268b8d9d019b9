//! A diagnosis of one MPI job, and how its ranks map to the session's processes.

use serde::{Deserialize, Serialize};

use crate::mpi::Diagnosis;
use crate::pt_set::IdSet;

/// About one MPI job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Explanation {
    pub diagnosis: Diagnosis,
    /// What to add to a rank to get its process. It is 0 unless the session has several jobs.
    pub(super) offset: i64,
}

fn shifted(set: &IdSet, offset: i64) -> IdSet {
    let mut result = IdSet::default();
    for &(first, last) in set.ranges() {
        let (first, last) = (i64::from(first) + offset, i64::from(last) + offset);
        if last >= 0 {
            result.insert_range(first.clamp(0, u32::MAX.into()) as u32, last.min(u32::MAX.into()) as u32);
        }
    }
    result
}

impl Explanation {
    pub fn processes(&self, ranks: &IdSet) -> IdSet {
        shifted(ranks, self.offset)
    }

    pub fn ranks(&self, processes: &IdSet) -> IdSet {
        shifted(processes, -self.offset)
    }
}
