//! `registers`, `disassemble` and `x`.

use crate::commands::failure::Outcome;
use crate::commands::grammar::Invocation;
use crate::commands::line::split_word;
use crate::commands::shell::Shell;
use crate::debuginfo::RealFormat;
use crate::inspect::Unit;
use crate::protocol::queries;
use crate::render::Response;
use crate::render::responses::machine::{self as respond, Disassembly, Memory, Registers};

const MAX_ITEMS: usize = 4096;
const MAX_NAMES: usize = 128;

pub fn registers(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Registers>> {
    let names = invocation.object.split([' ', ',']).filter(|name| !name.is_empty()).take(MAX_NAMES);
    let names = names.map(|name| name.trim_start_matches('$').to_ascii_lowercase()).collect();
    let target = shell.target(invocation)?;
    let mut replies = shell.query(&target, queries::Registers { names, has_vectors: invocation.has("all") })?;
    let failures = shell.failures(&mut replies, invocation, "", true);
    Ok(respond::registers(replies.answers, shell.labels()).with(failures))
}

pub fn disassemble(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Disassembly>> {
    let (target, object) = (shell.target(invocation)?, invocation.object);
    let is_address = object != "$EXEC" && (object.starts_with(['$', '*']) || object.starts_with("0x"));
    let query = queries::Disassemble {
        location: (!is_address && !object.is_empty()).then(|| shell.location(invocation, &target)).transpose()?,
        address: is_address.then(|| invocation.expression(object.strip_prefix('*').unwrap_or(object))).transpose()?,
    };
    let mut replies = shell.query_processes(&target, query)?;
    let (failures, labels) = (shell.failures(&mut replies, invocation, object, true), shell.labels());
    Ok(respond::disassembly(replies.answers, |line| shell.screen().source_text(line), labels).with(failures))
}

/// Reads the `8gx` of `x/8gx`: a count, and a size and a format in either order.
fn layout(text: &str) -> Option<(usize, char, Unit)> {
    let (digits, letters) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let count =
        if digits.is_empty() { 1 } else { digits.parse().ok().filter(|count| (1..=MAX_ITEMS).contains(count))? };
    let (sizes, formats): (Vec<char>, Vec<char>) = letters.chars().partition(|letter| "bhwg".contains(*letter));
    let (size, letter) = match (&sizes[..], &formats[..]) {
        ([] | [_], [] | [_]) => {
            (sizes.first().and_then(|&it| "bhwg".find(it)).map(|it| 1u8 << it), *formats.first().unwrap_or(&'x'))
        }
        _ => return None,
    };
    let unit = match (letter, size) {
        ('x' | 'u' | 'o' | 't' | 'd', _) => Unit::Integer { size: size.unwrap_or(4), signed: letter == 'd' },
        ('c', _) => Unit::Integer { size: 1, signed: true },
        ('f', Some(4)) => Unit::Real(RealFormat::Single),
        ('f', None | Some(8)) => Unit::Real(RealFormat::Double),
        ('a', _) => Unit::Pointer,
        ('s', _) => Unit::Text,
        ('i', _) => Unit::Instruction,
        _ => return None,
    };
    Some((count, letter, unit))
}

pub fn examine(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Memory>> {
    let object = invocation.required("an address")?;
    let (letters, text) = object.strip_prefix('/').map_or((&object[..0], object), split_word);
    let problem = || {
        format!(
            "expected a count up to {MAX_ITEMS}, a size (b, h, w or g) and a format (x, d, u, o, t, c, f, a, s or i)"
        )
    };
    let (count, letter, unit) = layout(letters).ok_or_else(|| invocation.error_at(letters, problem()))?;
    let (address, target) = (invocation.expression(text)?, shell.target(invocation)?);
    let mut replies = shell.query(&target, queries::Examine { address, count, unit })?;
    let failures = shell.failures(&mut replies, invocation, text, true);
    Ok(respond::memory(replies.answers, (letter, unit), shell.labels()).with(failures))
}
