//! Turns a variable into an object, wherever the compiler has put it.

use std::sync::Arc;

use super::home::Home;
use super::object::{Bytes, Object, Place};
use super::{Absence, Result};
use crate::debuginfo::{Machine, Piece, Source, Storage, Type, Unavailable, Variable};
use crate::target::Address;

/// The largest variable that is put together from pieces.
const MAX_PIECED_BYTES: u64 = 1 << 16;

impl<'a> Home<'a> {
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
            Source::Bytes(bytes) => Place::Bytes(Bytes::known(bytes)),
            Source::PointerTo(target, offset) => Place::PointsTo(Box::new(
                self.hop()?
                    .variable(&target)
                    .map_err(|error| Unavailable::Failed(error.to_string()))?
                    .place
                    .plus(offset),
            )),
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
        Bytes::partly_known(&Vec::from_iter(bits.chunks(8).map(byte)))
    }
}
