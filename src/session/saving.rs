//! `save`: gathers an array from each process into `.npy` or `.csv` files, on the session's own node.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::operation::{Lock, Operation, ReadProgress};
use crate::inspect::expr::Source;
use crate::inspect::{ArrayFormat, ArrayShape, InspectError, RemoteValues};
use crate::os::Draft;
use crate::protocol::{Query, asks, queries};
use crate::pt_set::{Classes, ProcessId, PtSet};

const EACH_RANK: &str = "%r";
const PROGRESS_INTERVAL: Duration = Duration::from_millis(250);

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SavedArrays {
    /// Those that were saved, with the shape of each one's array.
    pub arrays: Vec<(PtSet, ArrayShape)>,
    /// They are in one file, along a new first axis.
    pub is_stacked: bool,
    /// Those that have no such array. One file for all is then not written.
    pub failures: Classes<InspectError>,
}

/// One file, and the processes whose arrays go into it.
struct Plan<'a> {
    path: PathBuf,
    processes: Vec<ProcessId>,
    shape: &'a ArrayShape,
}

fn unlike(arrays: &[(PtSet, ArrayShape)]) -> Option<Error> {
    let (first, rest) = arrays.split_first()?;
    let other = rest.iter().find(|other| !first.1.stacks_with(&other.1))?;
    let [first, other] = [first, other].map(|(set, shape)| format!("{} has {shape}", set.processes()));
    Some(Error::Io(format!(
        "{first} but {other}, so they cannot be stacked; put %r in the name to get a file for each"
    )))
}

impl Plan<'_> {
    /// Also gives what the file starts with.
    fn format(&self, is_npy: bool, is_stacked: bool) -> std::io::Result<(ArrayFormat, Vec<u8>)> {
        let (counts, ranks) = (&self.shape.counts, self.processes.len() as u64);
        if !is_npy {
            let last = counts.last().filter(|_| counts.len() > 1 || is_stacked);
            return Ok((ArrayFormat::Csv { columns: last.map_or(1, |&count| count.max(1)) }, Vec::new()));
        }
        // In Fortran's order the new axis would vary fastest, and the ranks' elements would alternate.
        let is_column_major = self.shape.is_column_major && ranks == 1;
        Ok((ArrayFormat::Npy { is_column_major }, self.shape.npy_header(is_stacked.then_some(ranks), is_column_major)?))
    }
}

impl Operation {
    /// The files get their names only when all are whole.
    pub async fn save_arrays(&self, set: &PtSet, expression: &Source, path: &Path) -> Result<SavedArrays> {
        let is_npy = match path.extension().map(|ending| ending.to_ascii_lowercase()) {
            Some(ending) if ending == "npy" || ending == "csv" => ending == "npy",
            _ => return Err(Error::Io(format!("the name {} must end in .npy or .csv", path.display()))),
        };
        // Another node keeps one file at a time for fetching.
        let _lock = self.lock(Lock::Jobs).await?;
        let work = async |op: &Self| {
            let question = || queries::Measure { expression: expression.clone() }.into();
            let ask =
                |set, fetched| asks::Inspect { set, each_thread: false, samples: false, question: question(), fetched };
            let (answers, fetched) =
                op.with_remote_values(set, async |set, fetched| op.ask(ask(set, fetched)).await).await?;
            let (shapes, failures) = answers.split();
            let shape = |(set, answer)| Some((set, queries::Measure::answer(answer)?));
            let arrays: Vec<_> = shapes.into_sorted().into_iter().filter_map(shape).collect();
            let is_stacked = !path.to_string_lossy().contains(EACH_RANK);
            let saved = SavedArrays { arrays, is_stacked, failures };
            if is_stacked && !saved.failures.is_empty() {
                return Ok(SavedArrays { arrays: Vec::new(), ..saved });
            }
            op.write_files((set, expression, &fetched), &saved, path, is_npy).await.map(|()| saved)
        };
        self.reading(set, work).await
    }

    async fn write_files(
        &self,
        source: (&PtSet, &Source, &RemoteValues),
        saved: &SavedArrays,
        path: &Path,
        is_npy: bool,
    ) -> Result<()> {
        let (set, expression, fetched) = source;
        let each = saved
            .arrays
            .iter()
            .flat_map(|(set, shape)| Vec::from_iter(set.processes().process_ids().map(|id| (id, shape))));
        let shapes: std::collections::BTreeMap<ProcessId, &ArrayShape> = each.collect();
        let own_file = |(&id, &shape): (&ProcessId, _)| Plan {
            path: path.to_string_lossy().replace(EACH_RANK, &id.to_string()).into(),
            processes: vec![id],
            shape,
        };
        let missing = set.processes().intersection(&self.session().table().unreachable());
        let plans: Vec<_> = match (saved.is_stacked, saved.arrays.first()) {
            (true, _) if let Some(error) = unlike(&saved.arrays) => return Err(error),
            (true, _) if !missing.is_empty() => {
                return Err(Error::Io(format!("{missing} is out of reach; nothing was saved")));
            }
            (true, Some((_, shape))) => {
                vec![Plan { path: path.to_owned(), processes: shapes.keys().copied().collect(), shape }]
            }
            _ => shapes.iter().map(own_file).collect(),
        };
        let total = shapes.values().map(|shape| shape.bytes).fold(0, u64::saturating_add);
        let (mut progress, mut last_told, mut drafts) = (ReadProgress { done: 0, total }, Instant::now(), Vec::new());
        let failed = |path: &Path, cause: Error| match cause {
            _ if self.is_cancelled() => Error::Interrupted,
            cause => Error::Io(format!("cannot write {}: {cause}; nothing was saved", path.display())),
        };
        for plan in &plans {
            let begin = || {
                let ((format, header), draft) = (plan.format(is_npy, saved.is_stacked)?, Draft::of(&plan.path)?);
                std::fs::write(draft.path(), header).map(|()| (format, draft))
            };
            let (format, draft) = begin().map_err(|error| failed(&plan.path, Error::io(error)))?;
            for &process in &plan.processes {
                let (shape, threads) =
                    (Box::new(shapes[&process].clone()), set.threads_of(process.0).cloned().unwrap_or_default());
                let (part, path) = (self.for_part(shape.bytes, progress), draft.path().to_owned());
                progress.done = progress.done.saturating_add(shape.bytes);
                let (expression, fetched) = (expression.clone(), fetched.clone());
                let appended =
                    part.append(asks::SaveArray { process, threads, expression, fetched, shape, format, path }).await;
                appended.map_err(|error| failed(&plan.path, error))?;
                if last_told.elapsed() > PROGRESS_INTERVAL {
                    self.set_progress(progress);
                    last_told = Instant::now();
                }
            }
            drafts.push(draft);
        }
        let name = |(draft, plan): (Draft, &Plan<'_>)| {
            draft.finish().map_err(|error| Error::Io(format!("cannot write {}: {error}", plan.path.display())))
        };
        drafts.into_iter().zip(&plans).try_for_each(name)
    }

    async fn append(&self, ask: asks::SaveArray) -> Result<()> {
        let (process, path) = (ask.process, ask.path.clone());
        match self.ask_to_the_end(ask).await? {
            _ if self.is_cancelled() => Err(Error::Interrupted),
            Some(size) => {
                self.fetch_file(process, size, &File::options().write(true).open(path).map_err(Error::io)?).await
            }
            None => Ok(()),
        }
    }
}
