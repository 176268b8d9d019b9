//! What the calling conventions of all processors share.

use crate::debuginfo::{Encoding, Kind, Type};
use crate::target::Address;

/// How deep in a type a convention looks.
pub(super) const MAX_NESTING: u32 = 16;

#[derive(Clone)]
pub enum Returned {
    Bytes(Vec<u8>),
    At(Address),
}

/// The two halves of a value. An integer is widened, since clang's code relies on that.
pub(super) fn halves(ty: &Type, bytes: &[u8]) -> [u64; 2] {
    let is_signed = matches!(
        ty.kind,
        Kind::Scalar(Encoding::Integer { signed: true } | Encoding::Character { signed: true })
            | Kind::Enumeration { signed: true, .. }
    );
    let mut whole = [if is_signed && bytes.last().is_some_and(|top| *top >= 0x80) { 0xff } else { 0 }; 16];
    whole.iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
    bytemuck::cast(whole)
}

/// Adds an argument to those on the stack, in whole words.
pub(super) fn push_on_stack(stack: &mut Vec<u8>, ty: &Type, bytes: &[u8], alignment: u64) {
    stack.resize(stack.len().next_multiple_of(alignment as usize), 0);
    match bytes.len() {
        ..8 => stack.extend(halves(ty, bytes)[0].to_le_bytes()),
        _ => stack.extend(bytes),
    }
    stack.resize(stack.len().next_multiple_of(8), 0);
}
