//! A stopped process as any thread of hpd can read it, without ptrace.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use super::displaced::DisplacedInstructions;
use crate::target::arch::{ExtendedRegisters, FloatRegisters, Registers};
use crate::target::live::kernel::{Kernel, ReadError};
use crate::target::{Address, ModuleMap, Target, TargetError, Tid};

/// What a tracee shares with its frozen copies during one stop.
pub(super) struct SharedStop {
    has_ended: AtomicBool,
    /// The program's own byte at each address that hpd has patched.
    originals: RwLock<BTreeMap<Address, u8>>,
}

/// The tracee's end of that. Dropping it ends the stop.
#[derive(Default)]
pub(super) struct Readers(OnceLock<Arc<SharedStop>>);

impl Readers {
    pub fn share(&self, originals: impl Iterator<Item = (Address, u8)>) -> Arc<SharedStop> {
        let new = || Arc::new(SharedStop { has_ended: false.into(), originals: RwLock::new(originals.collect()) });
        self.0.get_or_init(new).clone()
    }

    /// Call before a trap is written, so that no reader sees it.
    pub fn hide(&self, address: Address, original: &[u8]) {
        if let Some(stop) = self.0.get() {
            let bytes = (0..).map(|offset| address.plus(offset)).zip(original.iter().copied());
            stop.originals.write().unwrap_or_else(PoisonError::into_inner).extend(bytes);
        }
    }

    /// Call before the process's memory or registers can change.
    pub fn cancel(&mut self) {
        if let Some(stop) = self.0.take() {
            stop.has_ended.store(true, Ordering::SeqCst);
        }
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        self.cancel();
    }
}

/// Once the process has been resumed, changed, killed or let go, every read gives `TargetError::Cancelled`.
pub struct FrozenProcess {
    pub(super) kernel: &'static dyn Kernel,
    pub(super) stop: Arc<SharedStop>,
    /// Memory is read through this thread.
    pub(super) any_tid: Tid,
    pub(super) threads: HashMap<Tid, (Registers, Option<FloatRegisters>, Option<ExtendedRegisters>)>,
    pub(super) modules: ModuleMap,
    pub(super) copies: DisplacedInstructions,
}

impl Target for FrozenProcess {
    fn read(&self, address: Address, buffer: &mut [u8]) -> Result<(), TargetError> {
        let read = self.kernel.read_memory(self.any_tid, address, buffer);
        // After the read, since the process may have been resumed in the middle of it.
        if self.stop.has_ended.load(Ordering::SeqCst) {
            return Err(TargetError::Cancelled);
        }
        read.map_err(|error| match error {
            ReadError::Unmapped(first) => TargetError::Unreadable(first),
            ReadError::ThreadEnded => TargetError::Cancelled,
        })?;
        let originals = self.stop.originals.read().unwrap_or_else(PoisonError::into_inner);
        for (patched, &original) in originals.range(address.span(buffer.len())) {
            buffer[(patched.0 - address.0) as usize] = original;
        }
        Ok(())
    }

    fn registers(&self, tid: Tid) -> Result<Registers, TargetError> {
        self.threads.get(&tid).map(|thread| thread.0).ok_or(TargetError::NoRegisters)
    }

    fn float_registers(&self, tid: Tid) -> Result<FloatRegisters, TargetError> {
        self.threads.get(&tid).and_then(|thread| thread.1).ok_or(TargetError::NoRegisters)
    }

    fn extended_registers(&self, tid: Tid) -> Option<ExtendedRegisters> {
        self.threads.get(&tid)?.2.clone()
    }

    fn threads(&self) -> Vec<Tid> {
        self.threads.keys().copied().collect()
    }

    fn modules(&self) -> &ModuleMap {
        &self.modules
    }

    fn live_thread(&self) -> Option<Tid> {
        Some(self.any_tid)
    }

    fn real_pc(&self, pc: Address) -> Address {
        self.copies.real_pc(pc)
    }
}
