//! What hpd adds to the environment of the ranks that it starts.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Session;
use super::error::{Error, Result};
use super::options::RunOptions;
use crate::debuginfo::Program;
use crate::mpi::{Installed, Preload, SYNC_VARIABLE, state_directory};
use crate::protocol::{AgentRequest, Start};

/// What the session has put on disk for its ranks.
#[derive(Default)]
pub(super) struct Files {
    installed: HashMap<Preload, Installed>,
    directory: Option<tempfile::TempDir>,
}

fn has_mpi_library(program: &Program) -> bool {
    program.libraries.iter().any(|library| library.to_string_lossy().contains("/libmpi"))
}

impl Session {
    /// Gives a `Start` with only the environment filled in.
    pub(super) fn additions_to_environment(&mut self, job: usize, options: &RunOptions) -> Result<Start> {
        let RunOptions { tracing, mut replay, search, comparison, .. } = options.clone();
        if let Some(alone) = replay.as_mut().filter(|it| it.lone_place().is_some()) {
            // With no launcher, nothing else removes Open MPI's files after a rank that was killed.
            let directory = self.private_directory()?.display().to_string();
            alone.environment.push(("OMPI_MCA_orte_tmpdir_base".into(), directory));
        }
        let (mut additions, mut sanitizer, mut recorder) = (Vec::new(), Vec::new(), None);
        let programs = || self.jobs[job].parts.iter().map(|part| &part.program);
        let is_static = programs().any(|it| it.mpi.is_some()) && !programs().any(has_mpi_library);
        let has_ubsan_library =
            programs().flat_map(|it| &it.libraries).any(|it| it.to_string_lossy().contains("/libubsan"));
        // The checkers of a world meet in MPI_Init, and would wait for ever for a rank that has none.
        let is_any_static = programs().any(|it| it.mpi.is_some() && !has_mpi_library(it));
        let is_strict = self.policy.checks.is_strict && !is_any_static;
        if is_any_static && replay.is_some() {
            return Err(Error::program("the program's MPI is linked statically, so its calls cannot be recorded"));
        }
        self.replaying.has_replayer = replay.is_some();
        let has_tool = tracing.is_some() || is_strict || replay.is_some();
        if self.options.records && self.jobs[job].is_mpi(&self.options) || has_tool {
            recorder = Some(self.install(Preload::recorder(tracing.is_some(), is_strict, replay.is_some()))?);
            additions.extend(self.options.synchronises.then(|| (SYNC_VARIABLE.into(), "1".into())));
            // AddressSanitizer insists on being loaded first, in case of a library that replaces what it does.
            sanitizer.push("verify_asan_link_order=0");
        }
        let has = |test: fn(&Program) -> bool| self.jobs[job].parts.iter().any(|part| test(&part.program));
        let (has_address_sanitizer, has_heap_sanitizer) =
            (has(|it| it.has_address_sanitizer), has(|it| it.has_heap_sanitizer));
        let has_ub_sanitizer = has_ubsan_library || has(|it| it.has_ub_sanitizer);
        // The leak checker traces the process itself, which it cannot while we do.
        let checks_leaks =
            has_address_sanitizer && !std::env::var("ASAN_OPTIONS").is_ok_and(|own| own.contains("detect_leaks"));
        if checks_leaks && !self.jobs[job].has_run {
            self.warn("AddressSanitizer's leak check cannot work under a debugger, so it is switched off".to_owned());
        }
        if is_static && self.options.records && !self.jobs[job].has_run {
            self.warn(
                "the program's MPI is linked statically, so there is no record, and no hang in it is proven".to_owned(),
            );
        }
        if is_static && self.options.synchronises {
            self.warn("--sync has no effect, since the program's MPI is linked statically".to_owned());
        }
        sanitizer.extend(checks_leaks.then_some("detect_leaks=0"));
        // The agent notices a report by its last line.
        sanitizer.extend(has_address_sanitizer.then_some("print_summary=1"));
        additions.extend((!sanitizer.is_empty()).then(|| ("ASAN_OPTIONS".into(), sanitizer.join(":").into())));
        additions.extend(has_ub_sanitizer.then(|| ("UBSAN_OPTIONS".into(), "print_summary=1".into())));
        let guards = self.policy.checks.memory.filter(|_| !has_heap_sanitizer);
        let heap_checker = guards.map(|_| self.install(Preload::HeapChecker)).transpose()?.zip(guards);
        let notes_blocks =
            (is_strict || self.options.recorded.is_some()) && heap_checker.is_none() && !has_heap_sanitizer;
        let block_sizes = notes_blocks.then(|| self.install(Preload::BlockSizes)).transpose()?;
        let comparison = comparison.map(Into::into);
        Ok(Start {
            additions,
            recorder,
            heap_checker,
            is_strict,
            block_sizes,
            tracing,
            replay,
            search,
            comparison,
            ..Start::default()
        })
    }

    /// Uses the time that a launcher takes to start: installs the recorder, and has the agent read symbols.
    pub(super) fn prepare_libraries(&mut self, program: &Program) {
        let replays = self.options.makes_recording || self.options.recorded.is_some();
        let likely = Preload::recorder(false, self.policy.checks.is_strict, replays);
        // A failure is met again, and told, when the job runs.
        let recorder = (self.options.records && has_mpi_library(program)).then(|| self.install(likely).ok());
        let libraries = program.libraries.iter().cloned().chain(recorder.flatten()).collect();
        self.tell(AgentRequest::ReadAhead { executable: program.path.clone(), libraries });
    }

    /// It goes when the session does.
    pub(super) fn private_directory(&mut self) -> Result<PathBuf> {
        if let Some(directory) = &self.files.directory {
            return Ok(directory.path().to_owned());
        }
        let places = [std::env::temp_dir(), "/tmp".into(), "/dev/shm".into()];
        let made = places.iter().find_map(|place| tempfile::Builder::new().prefix("hpd.").tempdir_in(place).ok());
        let made =
            made.ok_or_else(|| Error::io("cannot make a temporary directory; set TMPDIR to one that you can write"))?;
        self.tell(AgentRequest::Own(made.path().to_owned()));
        Ok(self.files.directory.insert(made).path().to_owned())
    }

    /// The state directory comes first, so that a core file can still find the library later.
    fn install(&mut self, library: Preload) -> Result<PathBuf> {
        if let Some(installed) = self.files.installed.get(&library).filter(|it| it.path.exists()) {
            return Ok(installed.path.clone());
        }

        let private = std::iter::once_with(|| self.private_directory().ok());
        let installed = Installed::somewhere(state_directory().into_iter().chain(private.flatten()), library);
        let installed = installed.map_err(|error| match library {
            Preload::HeapChecker => Error::Io(format!("cannot set up the heap checker: {error}")),
            _ => Error::Io(format!("cannot set up the recorder: {error}; try --no-record")),
        })?;
        Ok(self.files.installed.entry(library).insert_entry(installed).get().path.clone())
    }
}
