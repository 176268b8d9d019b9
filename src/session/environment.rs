//! What hpd adds to the environment of the ranks that it starts.

use std::path::PathBuf;

use super::Session;
use super::error::{Error, Result};
use crate::mpi::trace::Tracing;
use crate::mpi::{Installed, SYNC_VARIABLE, state_directory};
use crate::protocol::{AgentRequest, Start};

/// What the session has put on disk for its ranks.
#[derive(Default)]
pub(super) struct Files {
    /// With whether it is the build that traces.
    recorder: Option<(Installed, bool)>,
    directory: Option<tempfile::TempDir>,
}

impl Session {
    /// Gives a `Start` with only the environment filled in.
    pub(super) fn additions_to_environment(&mut self, job: usize, tracing: Option<Tracing>) -> Result<Start> {
        let (mut additions, mut sanitizer, mut recorder) = (Vec::new(), Vec::new(), None);
        if self.options.records && self.jobs[job].is_mpi(&self.options) || tracing.is_some() {
            recorder = Some(self.recorder(tracing.is_some())?);
            additions.extend(self.options.synchronises.then(|| (SYNC_VARIABLE.into(), "1".into())));
            // AddressSanitizer insists on being loaded first, in case of a library that replaces what it does.
            sanitizer.push("verify_asan_link_order=0");
        }
        let has_library = |name: &str| {
            let mut libraries = self.jobs[job].parts.iter().flat_map(|part| &part.program.libraries);
            libraries.any(|library| library.to_string_lossy().contains(name))
        };
        let is_static = !has_library("/libmpi") && self.jobs[job].parts.iter().any(|part| part.program.mpi.is_some());
        // The leak checker traces the process itself, which it cannot while we do.
        let checks_leaks = self.jobs[job].parts.iter().any(|part| part.program.has_address_sanitizer)
            && !std::env::var("ASAN_OPTIONS").is_ok_and(|own| own.contains("detect_leaks"));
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
        additions.extend((!sanitizer.is_empty()).then(|| ("ASAN_OPTIONS".into(), sanitizer.join(":").into())));
        Ok(Start { additions, recorder, tracing, ..Start::default() })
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

    /// The state directory comes first, so that a core file can still find the recorder later.
    fn recorder(&mut self, traces: bool) -> Result<PathBuf> {
        if let Some((installed, _)) = self.files.recorder.as_ref().filter(|it| it.1 == traces && it.0.path.exists()) {
            return Ok(installed.path.clone());
        }

        let private = std::iter::once_with(|| self.private_directory().ok());
        let installed = Installed::somewhere(state_directory().into_iter().chain(private.flatten()), traces);
        let installed =
            installed.map_err(|error| Error::Io(format!("cannot set up the recorder: {error}; try --no-record")))?;
        Ok(self.files.recorder.insert((installed, traces)).0.path.clone())
    }
}
