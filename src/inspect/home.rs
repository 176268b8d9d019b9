//! The thread, frame and module that a variable belongs to: what its DWARF expressions run against.

use std::rc::Rc;

use super::stack::{MachineFrame, ThreadView};
use crate::debuginfo::{Argument, FileAddress, Function, Machine, TlsSlot, Unavailable};
use crate::target::{Address, Mapped, Target};

/// How far a chain of entry values or optimised-away pointers is followed.
const MAX_HOPS: u8 = 6;

#[derive(Clone)]
pub(super) struct Home<'a> {
    pub thread: Rc<ThreadView<'a>>,
    /// The machine frame; `None` for a global.
    pub depth: Option<usize>,
    pub mapped: Option<Mapped>,
    hops: u8,
}

fn unavailable(error: impl ToString) -> Unavailable {
    Unavailable::Failed(error.to_string())
}

impl<'a> Home<'a> {
    pub fn new(thread: Rc<ThreadView<'a>>, depth: Option<usize>, mapped: Option<Mapped>) -> Self {
        Self { thread, depth, mapped, hops: 0 }
    }

    pub fn target(&self) -> &'a dyn Target {
        self.thread.target
    }

    fn frame(&self) -> Option<MachineFrame> {
        self.thread.machine_frame(self.depth?)
    }

    pub fn hop(&self) -> Result<Self, Unavailable> {
        if self.hops < MAX_HOPS {
            Ok(Self { hops: self.hops + 1, ..self.clone() })
        } else {
            Err(Unavailable::OptimisedOut)
        }
    }
}

impl Machine for Home<'_> {
    fn register(&self, number: u16) -> Result<u128, Unavailable> {
        let (frame, target) = (self.frame().ok_or(Unavailable::OptimisedOut)?, self.target());
        match target.abi().constant_register(number, target, frame.tid) {
            Some(value) => Some(value.into()),
            None if number > target.processor().pc() && self.depth == Some(0) => {
                target.float_registers(self.thread.tid).map_err(unavailable)?.get(number)
            }
            None => frame.registers.get(number).map(u128::from),
        }
        .ok_or(Unavailable::OptimisedOut)
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> Result<(), Unavailable> {
        self.target().read(Address(address), buffer).map_err(unavailable)
    }

    fn bias(&self) -> u64 {
        self.mapped.map_or(0, |mapped| mapped.bias())
    }

    fn position(&self) -> Option<(&'static Function, FileAddress)> {
        let (mapped, address) = self.frame()?.position()?;
        Some((mapped.debug()?.frames_at(address).first()?.function, address))
    }

    fn canonical_frame_address(&self) -> Result<u64, Unavailable> {
        self.frame().and_then(|frame| frame.frame_address).map(|address| address.0).ok_or(Unavailable::OptimisedOut)
    }

    fn thread_local(&self, offset: u64) -> Result<u64, Unavailable> {
        let (target, unknown) =
            (self.target(), || unavailable("this thread has no storage for that thread-local variable yet"));
        let (registers, mapped) =
            (target.registers(self.thread.tid).map_err(unavailable)?, self.mapped.ok_or_else(unknown)?);
        let (module, pointer) = (mapped.file.module().ok_or_else(unknown)?, registers.thread_pointer().0);
        let slot = |address| target.read_word(mapped.to_loaded(address)).map_err(unavailable);
        let block = match module.tls_slot() {
            _ if pointer == 0 => None,
            _ if target.modules().executable() == Some(&mapped) => {
                module.tls_block_offset().map(|offset| pointer.wrapping_add_signed(offset))
            }
            Some(TlsSlot::Distance(address, inside)) => Some(pointer.wrapping_add(slot(address)?).wrapping_sub(inside)),
            Some(TlsSlot::ModuleId(address)) => {
                target.abi().tls_block(target, &*registers, slot(address)?).map_err(unavailable)?.map(|block| block.0)
            }
            Some(TlsSlot::Descriptor(address, inside)) => {
                let block = target.abi().described_tls_block(target, &*registers, mapped.to_loaded(address), inside);
                block.map_err(unavailable)?.map(|block| block.0)
            }
            None => None,
        };
        Ok(block.ok_or_else(unknown)?.wrapping_add(module.tls_offset(offset).ok_or(Unavailable::OptimisedOut)?))
    }

    fn value_at_entry(&self, argument: Argument) -> Result<u64, Unavailable> {
        let (callee, pc) = self.position().ok_or(Unavailable::OptimisedOut)?;
        if let (Argument::InRegister(number), true) = (argument, pc == callee.entry && self.depth == Some(0)) {
            return self.register(number).map(|bits| bits as u64);
        }
        let mut caller = Self { depth: self.depth.map(|depth| depth + 1), ..self.hop()? };
        let frame = caller.frame().filter(|frame| frame.has_called).ok_or(Unavailable::OptimisedOut)?;
        caller.mapped = frame.mapped;
        let ((function, _), mapped) = caller.position().zip(frame.mapped).ok_or(Unavailable::OptimisedOut)?;
        function.passed_value(mapped.to_file(frame.pc), callee, argument, &caller)
    }
}
