//! OpenMP's threads: which are workers, which of those are idle, and which thread opened a worker's region.
//!
//! Everything is read from the stacks, so it needs no help from GNU's or LLVM's run-time library.

use std::sync::OnceLock;

use super::stack::{Frame, MachineFrame, StopPosition, ThreadView};
use crate::target::arch::Instruction;
use crate::target::{Address, Mapped, Target};

/// The calls that open a region, each with the argument that is the region's function.
const FORKS: [(&str, usize); 4] =
    [("GOMP_parallel", 0), ("GOMP_teams_reg", 0), ("__kmpc_fork_call", 2), ("__kmpc_fork_teams", 2)];
/// Regions inside each other that a stack is followed through.
const MAX_NESTING: usize = 8;
/// How much of a region's frame is searched for a pointer to its opener's.
const MAX_SEARCHED_BYTES: u64 = 4096;

/// If `symbol` opens a region: the index of the argument that is the region's function.
pub fn region_argument(symbol: &str) -> Option<usize> {
    FORKS.iter().find(|(prefix, _)| symbol.starts_with(prefix)).map(|&(_, argument)| argument)
}

fn is_runtime(mapped: Option<Mapped>) -> bool {
    mapped.is_some_and(|mapped| mapped.file.is_openmp_runtime())
}

fn is_recorder(mapped: Option<Mapped>) -> bool {
    mapped.is_some_and(|mapped| mapped.file.is_recorder())
}

/// The code that starts a thread, and that the run-time library waits in.
fn is_c_library(mapped: Option<Mapped>) -> bool {
    let names = ["libc.", "libc-", "libpthread", "[vdso]", "ld-"];
    mapped.is_some_and(|mapped| names.iter().any(|name| mapped.file.name.starts_with(name)))
}

/// The regions that are open in one process, found when a worker first asks. Good for as long as it stands still.
#[derive(Default)]
pub struct OpenRegions(OnceLock<Vec<Vec<MachineFrame>>>);

impl OpenRegions {
    /// Each is the frame that opened it, and that frame's callers.
    fn all(&self, target: &dyn Target) -> &[Vec<MachineFrame>] {
        self.0.get_or_init(|| {
            let views = target.threads().into_iter().map(|tid| ThreadView::new(target, tid, StopPosition::default()));
            views.flat_map(|view| view.openings()).collect()
        })
    }

    pub fn is_empty(&self, target: &dyn Target) -> bool {
        self.all(target).is_empty()
    }
}

impl Frame {
    /// Also the recorder's stand-ins for the library's locks.
    pub fn is_openmp_runtime(&self) -> bool {
        let is_stand_in = || self.symbol().is_some_and(|symbol| symbol.name.contains("openmp_lock_call"));
        is_runtime(self.mapped) || is_recorder(self.mapped) && is_stand_in()
    }

    pub fn is_region(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.is_region())
    }
}

impl ThreadView<'_> {
    fn machine_frames(&self) -> Vec<MachineFrame> {
        (0..).map_while(|depth| self.machine_frame(depth)).collect()
    }

    pub fn has_openmp_runtime(&self) -> bool {
        self.target.modules().0.iter().any(|mapped| mapped.file.is_openmp_runtime())
    }

    /// Whether it is a worker that runs none of the program's code: between regions, or at the end of one.
    pub fn is_idle_worker(&self) -> bool {
        let frames = || (0..).map_while(|depth| self.machine_frame(depth));
        self.has_openmp_runtime()
            && frames().all(|frame| is_runtime(frame.mapped) || is_c_library(frame.mapped))
            && frames().any(|frame| is_runtime(frame.mapped))
            && !self.is_broken()
    }

    /// The same, or a thread of a Python program's that runs neither Python nor the user's code, as those of BLAS do.
    pub fn is_bystander(&self) -> bool {
        self.is_idle_worker() || self.python().is_some() && self.frames().all(|frame| frame.language().is_none())
    }

    /// The function of the run-time library that `caller` has called. It may have left by a tail call.
    pub(super) fn runtime_call(&self, callee: &MachineFrame, caller: &MachineFrame) -> Option<&'static str> {
        let (mapped, address) = callee
            .position()
            .filter(|_| (is_runtime(callee.mapped) || is_recorder(callee.mapped)) && !is_runtime(caller.mapped))?;
        let imported = Instruction::call_before(self.target, caller.pc).and_then(|call| call.import(self.target));
        imported.or_else(|| Some(mapped.file.module()?.symbols().at(address)?.name))
    }

    fn openings(&self) -> Vec<Vec<MachineFrame>> {
        let frames = self.machine_frames();
        let opens = |&at: &usize| self.runtime_call(&frames[at - 1], &frames[at]).and_then(region_argument).is_some();
        (1..frames.len()).filter(opens).map(|at| frames[at..].to_vec()).collect()
    }

    /// Continues a worker's stack into the frames that opened its region, if it is certain which those are.
    pub fn join_opener(&self, regions: &OpenRegions) {
        for _ in 0..if self.has_openmp_runtime() { MAX_NESTING } else { 0 } {
            let Some((length, opener)) = self.opener(regions) else { return };
            self.replace_frames_from(length, opener);
        }
    }

    /// How many of the thread's frames stay, and those that follow.
    fn opener<'r>(&self, regions: &'r OpenRegions) -> Option<(usize, &'r [MachineFrame])> {
        let frames = self.machine_frames();
        let base =
            frames.iter().rposition(|it| !is_c_library(it.mapped)).filter(|&at| is_runtime(frames[at].mapped))?;
        let outermost = frames[..base].iter().rfind(|it| !is_runtime(it.mapped) && !is_c_library(it.mapped))?;
        let mut found: Vec<_> = regions.all(self.target).iter().filter(|it| it[0].tid != outermost.tid).collect();
        if found.len() > 1 {
            let line = outermost.source().and_then(|source| Some(&source.function.region()?.line));
            found.retain(|opener| line.is_some() && opener[0].source().and_then(|it| it.line).as_ref() == line);
        }
        if found.len() > 1 {
            // Shared variables are reached through pointers into the opener's frame.
            let words = self.words_of(outermost);
            found.retain(|opener| opener[0].extent().is_some_and(|frame| words.iter().any(|it| frame.contains(it))));
        }
        if let [only] = found[..] { Some((base + 1, only)) } else { None }
    }

    /// What a frame has in its registers and on the stack.
    pub(super) fn words_of(&self, frame: &MachineFrame) -> Vec<Address> {
        let extent = frame.extent().unwrap_or_default();
        let mut words = vec![0u64; (extent.end.0.saturating_sub(extent.start.0).min(MAX_SEARCHED_BYTES) / 8) as usize];
        if self.target.read(extent.start, bytemuck::cast_slice_mut(&mut words)).is_err() {
            words.clear();
        }
        words.into_iter().chain(frame.registers.iter().map(|(_, value)| value)).map(Address).collect()
    }
}

impl MachineFrame {
    pub(super) fn extent(&self) -> Option<std::ops::Range<Address>> {
        Some(Address(self.registers.sp()?)..self.frame_address?)
    }

    fn source(&self) -> Option<crate::debuginfo::SourceFrame> {
        let (mapped, address) = self.position()?;
        mapped.debug()?.frames_at(address).first().cloned()
    }
}
