//! A job that writes or follows a recording: opening that, and what its ranks say about it.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Session;
use super::error::{Error, Result};
use super::options::RunOptions;
use crate::mpi::replay::{Difference, Manifest, Recorded};
use crate::protocol::{AgentRequest, ProgramInput};
use crate::pt_set::{Classes, IdSet};

/// Of thousands of ranks that differ alike, so many are kept.
const MAX_DIFFERENCES: usize = 1024;

/// What the ranks of the latest run have said.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReplayNews {
    /// The first comes first: none of them has caused another, since a rank stops at its own.
    pub differences: Vec<Difference>,
    pub differing: IdSet,
    /// Those that have stopped recording, by the cause.
    pub unrecorded: Classes<String>,
}

#[derive(Default)]
pub(super) struct Replaying {
    pub recorded: Option<(Recorded, Manifest)>,
    /// The ranks of the latest run have that build of the recorder.
    pub has_replayer: bool,
    pub news: ReplayNews,
    /// They wait at the end of their recordings, and so count as running.
    pub at_end: IdSet,
    /// When each program had been built, as of the latest run.
    builds: Vec<Option<SystemTime>>,
}

impl Session {
    /// Checks the recording that the session was started on, if any.
    pub(super) fn open_recording(&mut self) -> Result<()> {
        let Some(recorded) = self.options.recorded.clone() else { return Ok(()) };
        if self.replaying.recorded.is_some() {
            return Err(Error::InReplay("a replay has only the job that was recorded".into()));
        }
        let manifest = Manifest::read(&recorded.directory).map_err(Error::io)?;
        let contents = recorded.check(&manifest).map_err(Error::io)?;
        contents.gaps.into_iter().filter(|_| recorded.alone.is_none()).for_each(|gap| self.warn(gap));
        if let Some(verdict @ ("stall" | "timeout")) = manifest.verdict() {
            self.warn(format!("the recorded job was ended with the verdict {verdict}, so its replay may never end"));
        }
        self.replaying.recorded = Some((recorded, manifest));
        Ok(())
    }

    /// The number of a rank that is replayed without the others.
    pub(super) fn lone_rank(&self) -> Option<u32> {
        self.options.recorded.as_ref()?.alone
    }

    pub(super) fn has_been_rebuilt(&self) -> bool {
        self.replaying.builds != self.times_built()
    }

    /// Gives the options with which a replay starts the recorded run again. Those of any other job stay.
    pub(super) fn options_for_run(&self, options: &RunOptions) -> Result<RunOptions> {
        let Some((recorded, manifest)) = &self.replaying.recorded else { return Ok(options.clone()) };
        if options.arguments.is_some() || matches!(options.input, ProgramInput::File(_)) {
            return Err(Error::InReplay("a replay runs with the arguments and the input that were recorded".into()));
        }
        let has_input = recorded.alone.is_none_or(|rank| rank == 0);
        let input = if has_input { ProgramInput::File(recorded.input()) } else { ProgramInput::Nothing };
        Ok(RunOptions { input, replay: Some(recorded.replay(manifest)), ..options.clone() })
    }

    /// Call once the last run is over.
    pub(super) fn begin_replay(&mut self) {
        let rebuilt = self.replaying.recorded.as_ref().filter(|_| self.has_been_rebuilt());
        let rebuilt = rebuilt.map(|(_, manifest)| manifest.rebuilt(&self.program_files())).unwrap_or_default();
        if !rebuilt.is_empty() {
            let (names, verb) = (rebuilt.join(", "), if rebuilt.len() == 1 { "has" } else { "have" });
            self.warn(format!(
                "{names} {verb} been rebuilt since the recording; the replay stops if the calls or their peers differ"
            ));
        }
        self.replaying =
            Replaying { recorded: self.replaying.recorded.take(), builds: self.times_built(), ..Replaying::default() };
    }

    /// What is not recorded can change how a job ends, though every rank makes the recorded calls.
    pub(super) fn compare_with_recorded_end(&mut self, verdict: &str) {
        let end = self.replaying.recorded.as_ref().filter(|it| it.0.alone.is_none()).and_then(|it| it.1.end.as_ref());
        let is_told = ["left-recording", "end-of-recording", "misuse", "memory-error", "timeout"].contains(&verdict);
        if let Some(recorded) = end.map(|end| &end.verdict).filter(|&recorded| recorded != verdict && !is_told) {
            self.warn(format!(
                "the recorded run had the verdict {recorded}, so this replay has not done all as it did"
            ));
        }
    }

    pub fn replay_news(&self) -> ReplayNews {
        self.replaying.news.clone()
    }

    pub(super) fn on_difference(&mut self, difference: Difference) {
        let ReplayNews { differences, differing, .. } = &mut self.replaying.news;
        differing.insert(difference.rank);
        let place = differences.partition_point(|it| (it.order, it.rank) < (difference.order, difference.rank));
        differences.insert(place, difference);
        differences.truncate(MAX_DIFFERENCES);
    }

    pub(super) fn waiting_at_end(&self) -> IdSet {
        self.replaying.at_end.intersection(&self.table().running())
    }

    /// Call when nothing more of the recording can happen. The job then stops, as for a failure.
    pub(super) fn stop_at_end_of_recording(&mut self) {
        let waiting = self.waiting_at_end();
        self.replaying.at_end = self.replaying.at_end.difference(&waiting);
        self.tell(AgentRequest::StopAtEndOfRecording(waiting));
    }
}
