//! The thread, frame and module that a variable belongs to: what its DWARF expressions run against.

use std::rc::Rc;
use std::sync::Arc;

use super::object::{Bytes, Object, Place};
use super::stack::{MachineFrame, ThreadView};
use super::{Absence, Result};
use crate::debuginfo::{
    Argument, FileAddress, Function, Machine, Piece, Source, Storage, TlsSlot, Type, Unavailable, Variable,
};
use crate::target::{Address, Mapped, Target, arch};

/// The largest variable that is put together from pieces.
const MAX_PIECED_BYTES: u64 = 1 << 16;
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

    fn hop(&self) -> std::result::Result<Self, Unavailable> {
        if self.hops < MAX_HOPS {
            Ok(Self { hops: self.hops + 1, ..self.clone() })
        } else {
            Err(Unavailable::OptimisedOut)
        }
    }

    pub fn object(&self, ty: Arc<Type>, place: Place<'a>) -> Object<'a> {
        Object { ty, place, home: self.clone() }
    }

    pub fn variable(&self, variable: &Variable) -> Result<Object<'a>> {
        let place = variable.locate(self).and_then(|storage| match storage {
            Storage::Whole(source) => self.place(source),
            Storage::Pieces(pieces) => Ok(Place::Bytes(self.assemble(&pieces))),
        });
        let place = match place {
            Err(Unavailable::OptimisedOut) => Place::Absent(Absence::OptimisedOut),
            other => other?,
        };
        Ok(self.object(variable.ty().resolve()?, place))
    }

    fn place(&self, source: Source) -> std::result::Result<Place<'a>, Unavailable> {
        Ok(match source {
            Source::Memory(address) => Place::Memory(Address(address)),
            Source::Register(number) => Place::Register(number, self.register(number)?),
            Source::Bytes(bytes) => Place::Bytes(Bytes::known(&bytes)),
            Source::PointerTo(target, offset) => {
                Place::PointsTo(Box::new(self.hop()?.variable(&target).map_err(unavailable)?.place.plus(offset)))
            }
            Source::Gone => Place::Absent(Absence::OptimisedOut),
        })
    }

    /// Bytes of which any bit is lost count as unknown.
    fn assemble(&self, pieces: &[Piece]) -> Bytes {
        let mut bits: Vec<Option<bool>> = Vec::new();
        for piece in pieces {
            let Some(end) = piece
                .bit_offset
                .checked_add(piece.bits)
                .filter(|end| end / 8 + bits.len() as u64 / 8 < MAX_PIECED_BYTES)
            else {
                break;
            };
            let mut bytes = vec![0; end.div_ceil(8) as usize];
            let is_known =
                self.place(piece.source.clone()).is_ok_and(|place| place.read(self.target(), &mut bytes).is_ok());
            bits.extend(
                (piece.bit_offset..end).map(|bit| is_known.then(|| bytes[(bit / 8) as usize] >> (bit % 8) & 1 == 1)),
            );
        }
        let byte =
            |bits: &[Option<bool>]| bits.iter().rev().try_fold(0, |byte, bit| Some(byte << 1 | u8::from((*bit)?)));
        Bytes::partly_known(bits.chunks(8).map(byte).collect())
    }
}

impl Machine for Home<'_> {
    fn register(&self, number: u16) -> std::result::Result<u128, Unavailable> {
        match self.frame().ok_or(Unavailable::OptimisedOut)?.registers.get(usize::from(number)) {
            Some(general) => general.map(u128::from),
            // No vector register survives a call.
            None if self.depth == Some(0) => {
                self.target().float_registers(self.thread.tid).map_err(unavailable)?.get(number)
            }
            None => None,
        }
        .ok_or(Unavailable::OptimisedOut)
    }

    fn read(&self, address: u64, buffer: &mut [u8]) -> std::result::Result<(), Unavailable> {
        self.target().read(Address(address), buffer).map_err(unavailable)
    }

    fn bias(&self) -> u64 {
        self.mapped.map_or(0, |mapped| mapped.bias())
    }

    fn position(&self) -> Option<(&'static Function, FileAddress)> {
        let (mapped, address) = self.frame()?.position()?;
        Some((mapped.debug()?.frames_at(address).first()?.function, address))
    }

    fn canonical_frame_address(&self) -> std::result::Result<u64, Unavailable> {
        self.frame().and_then(|frame| frame.frame_address).map(|address| address.0).ok_or(Unavailable::OptimisedOut)
    }

    fn thread_local(&self, offset: u64) -> std::result::Result<u64, Unavailable> {
        let (target, unknown) =
            (self.target(), || unavailable("this thread has no storage for that thread-local variable yet"));
        let (registers, mapped) =
            (target.registers(self.thread.tid).map_err(unavailable)?, self.mapped.ok_or_else(unknown)?);
        let (module, pointer) = (mapped.file.module().ok_or_else(unknown)?, registers.thread_pointer().0);
        let slot = |address| target.read_word(mapped.to_loaded(address)).map_err(unavailable);
        let block = match module.tls_slot() {
            _ if pointer == 0 => None,
            _ if target.modules().executable() == Some(&mapped) => {
                module.tls_block_distance().map(|distance| pointer.wrapping_sub(distance))
            }
            Some(TlsSlot::Distance(address, inside)) => Some(pointer.wrapping_add(slot(address)?).wrapping_sub(inside)),
            Some(TlsSlot::ModuleId(address)) => {
                arch::tls_block(target, &registers, slot(address)?).map_err(unavailable)?.map(|block| block.0)
            }
            None => None,
        };
        Ok(block.ok_or_else(unknown)?.wrapping_add(module.tls_offset(offset).ok_or(Unavailable::OptimisedOut)?))
    }

    fn value_at_entry(&self, argument: Argument) -> std::result::Result<u64, Unavailable> {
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
