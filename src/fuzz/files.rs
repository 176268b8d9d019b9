//! What comes from files: cores, the ranks' MPI states in a snapshot, and traces.

use std::fs;
use std::io::Write;

use super::{files_under, in_tests};
use crate::mpi::trace::{self, Trace};
use crate::mpi::{JobMpiState, RankMpiState};
use crate::pt_set::Mode;
use crate::render::{self, DiagnosisText, Labels};
use crate::session::Explanation;
use crate::target::core::Core;
use crate::target::{Address, Target};

pub(super) fn core(bytes: &[u8]) -> bool {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let Ok(core) = Core::open(file.path(), None) else { return false };
    _ = (core.pid(), core.signal(), core.environment());
    for tid in core.tids() {
        let registers = core.registers(tid).expect("each thread has its registers");
        for address in [registers.pc(), registers.sp(), Address(u64::MAX - 8)] {
            _ = (core.read(address, &mut [0; 5000]), core.float_registers(tid));
        }
    }
    true
}

/// The input is a JSON list of what the notes of a snapshot's cores have as `survey`.
pub(super) fn mpi_states(bytes: &[u8]) -> bool {
    let Ok(states) = serde_json::from_slice::<Vec<RankMpiState>>(bytes) else { return false };
    let job =
        JobMpiState { ranks: states.into_iter().map(|state| (state.rank, state)).collect(), ..JobMpiState::default() };
    let diagnosis = job.diagnose();
    assert!(diagnosis.deadlocked.iter().all(|rank| job.ranks.contains_key(&rank)), "only a ranks rank is stuck");
    let mut explanation = Explanation::default();
    explanation.diagnosis = diagnosis;
    let story = DiagnosisText { explanation: &explanation, labels: Labels { mode: Mode::Multilevel, max_classes: 8 } };
    let ranks = job.ranks.keys().copied().collect();
    _ = (story.why(&ranks), story.queues(&ranks));
    !explanation.diagnosis.places.is_empty()
}

/// The input is a line that names a file of a trace in tests/stored, and then what is to replace that file.
pub(super) fn trace(bytes: &[u8]) -> bool {
    let is_named = |path: &&str| bytes.strip_prefix(path.as_bytes()).is_some_and(|rest| rest.starts_with(b"\n"));
    let Some(name) = TRACE_FILES.iter().map(String::as_str).find(is_named) else { return false };
    let (copy, sample) = (tempfile::tempdir().unwrap(), name.split('/').next().unwrap());
    for file in TRACE_FILES.iter().filter(|file| file.split('/').next() == Some(sample)) {
        fs::create_dir_all(copy.path().join(file).parent().unwrap()).unwrap();
        fs::copy(in_tests("stored").join(file), copy.path().join(file)).unwrap();
    }
    fs::write(copy.path().join(name), &bytes[name.len() + 1..]).unwrap();
    let Ok(trace) = Trace::open(&copy.path().join(sample)) else { return false };
    let profile = trace.profile(drop);
    _ = (render::profile_text(&profile), render::profile_page(&profile, sample));
    _ = trace::place(&profile.matrix, &[2, 3]);
    true
}

static TRACE_FILES: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(|| {
    let stored = in_tests("stored");
    let name = |path: std::path::PathBuf| path.strip_prefix(&stored).unwrap().to_str().unwrap().to_owned();
    files_under(&stored).into_iter().map(name).filter(|name| name.starts_with("trace-")).collect()
});

pub(super) fn trace_seeds() -> Vec<Vec<u8>> {
    let seed = |name: &String| [name.as_bytes(), b"\n", &fs::read(in_tests("stored").join(name)).unwrap()].concat();
    TRACE_FILES.iter().map(seed).collect()
}
