//! The parts of Python's heap that a snapshot must hold. They are found by reading what the user would.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::debuginfo::Processor;
use crate::debuginfo::python::shared::NAMES_SIZE;
use crate::inspect::{Context, Identity, StopPosition, ThreadView};
use crate::os::OrLog;
use crate::target::arch::{ExtendedRegisters, FloatRegisters, Registers};
use crate::target::{Address, ModuleMap, Target, TargetError, Tid};

/// Of each thread, the variables of so many frames are saved.
const MAX_FRAMES: usize = 200;

struct NotingReads<'a> {
    target: &'a dyn Target,
    reads: Mutex<BTreeSet<(u64, u64)>>,
}

impl Target for NotingReads<'_> {
    fn read(&self, address: Address, buffer: &mut [u8]) -> Result<(), TargetError> {
        self.target.read(address, buffer)?;
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).insert((address.0, address.span(buffer.len()).end.0));
        Ok(())
    }

    fn registers(&self, thread: Tid) -> Result<Registers, TargetError> {
        self.target.registers(thread)
    }

    fn float_registers(&self, thread: Tid) -> Result<FloatRegisters, TargetError> {
        self.target.float_registers(thread)
    }

    fn extended_registers(&self, thread: Tid) -> Option<ExtendedRegisters> {
        self.target.extended_registers(thread)
    }

    fn processor(&self) -> Processor {
        self.target.processor()
    }

    fn page_size(&self) -> u64 {
        self.target.page_size()
    }

    fn threads(&self) -> Vec<Tid> {
        self.target.threads()
    }

    fn modules(&self) -> &ModuleMap {
        self.target.modules()
    }

    fn real_pc(&self, pc: Address) -> Address {
        self.target.real_pc(pc)
    }
}

/// What the threads' Python frames and their variables lie in. Of a large value it is only the start.
pub fn python_memory(
    target: &dyn Target,
    threads: impl Iterator<Item = (Tid, StopPosition, Identity)>,
) -> Vec<Range<u64>> {
    let (noting, mut globals, modules) =
        (NotingReads { target, reads: Mutex::default() }, BTreeSet::new(), target.modules());
    if modules.python().is_none() {
        return Vec::new();
    }
    for (tid, position, identity) in threads {
        let view = ThreadView::new(&noting, tid, position);
        for frame in Vec::from_iter(view.frames().filter(|frame| frame.python.is_some())).into_iter().take(MAX_FRAMES) {
            let context = Context::new(view.clone(), Some(frame), identity.clone(), None);
            context.read_python_variables(&mut globals).or_log("read a Python frame for a snapshot");
        }
    }
    let names =
        modules.recorder().into_iter().chain(modules.heap_checker()).filter_map(|it| it.symbol("hpd_python_names"));
    let reads = noting.reads.into_inner().unwrap_or_else(PoisonError::into_inner);
    reads
        .into_iter()
        .map(|(start, end)| start..end)
        .chain(names.map(|start| start.0..start.0 + NAMES_SIZE as u64))
        .collect()
}
