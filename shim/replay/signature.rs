//! The numbers that a datatype is made of, as MPI itself describes it.

use alloc::vec;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::elements::Element;
use crate::arch::HAS_EXTENDED_REALS;
use crate::library::{Library, function};
use crate::system;

/// A datatype with more counts as bytes.
const MAX_RUNS: usize = 1 << 16;

/// In the order of packing: each kind of element, and how many bytes it has in a row.
pub type Signature = Vec<(Element, u64)>;

/// Such a library refuses the older calls for a datatype with large counts.
fn has_large_calls() -> bool {
    static ANSWER: AtomicU8 = AtomicU8::new(0);
    if ANSWER.load(Relaxed) == 0 {
        ANSWER.store(1 + u8::from(system::next_function(c"PMPI_Type_get_envelope_c").is_some()), Relaxed);
    }
    ANSWER.load(Relaxed) == 2
}

/// How many integers, addresses, large counts and datatypes it was made from.
fn envelope(datatype: usize) -> [usize; 4] {
    let mut counts = [0usize; 5];
    let [integers, addresses, large, types, combiner] = counts.each_mut().map(|it| core::ptr::from_mut(it) as usize);
    match has_large_calls() {
        true => function!("PMPI_Type_get_envelope_c").call(&[datatype, integers, addresses, large, types, combiner]),
        false => function!("PMPI_Type_get_envelope").call(&[datatype, integers, addresses, types, combiner]),
    };
    core::array::from_fn(|index| counts[index])
}

pub fn is_predefined(datatype: usize) -> bool {
    envelope(datatype)[3] == 0
}

fn of_predefined(datatype: usize, size: u64) -> Signature {
    let (mut name, mut length) = ([0u8; 256], 0usize);
    function!("PMPI_Type_get_name").call(&[datatype, name.as_mut_ptr() as usize, &raw mut length as usize]);
    let name = name.get(..length).and_then(|it| core::str::from_utf8(it).ok()).unwrap_or_default();
    let element = |size: u64| match size {
        _ if !(1..=16).contains(&size) || !name.starts_with("MPI_") => Element::Unsigned(1),
        _ if ["UNSIGNED", "UINT", "BYTE", "PACKED"].iter().any(|it| name.contains(it)) => Element::Unsigned(size as u8),
        _ if !["FLOAT", "DOUBLE", "REAL", "COMPLEX"].iter().any(|it| name.contains(it)) => Element::Signed(size as u8),
        4 => Element::Single,
        8 => Element::Double,
        16 if name.contains("LONG_DOUBLE") && HAS_EXTENDED_REALS => Element::Extended,
        16 => Element::Quad,
        _ => Element::Unsigned(1),
    };
    match name {
        "MPI_FLOAT_INT" | "MPI_DOUBLE_INT" | "MPI_LONG_DOUBLE_INT" | "MPI_LONG_INT" | "MPI_SHORT_INT" => {
            vec![(element(size - 4), size - 4), (Element::Signed(4), 4)]
        }
        _ if name.starts_with("MPI_2") || name.contains("COMPLEX") => vec![(element(size / 2), size)],
        _ => vec![(element(size), size)],
    }
}

/// `None` if it has too many runs.
fn append(whole: &mut Signature, part: &Signature, times: u64) -> Option<()> {
    let (turns, factor) = if part.len() <= 1 { (times.min(1), times) } else { (times, 1) };
    for &(element, bytes) in (0..turns).flat_map(|_| part) {
        match whole.last_mut() {
            Some((last, length)) if *last == element => *length += bytes * factor,
            _ => whole.push((element, bytes * factor)),
        }
        (whole.len() <= MAX_RUNS).then_some(())?;
    }
    Some(())
}

pub fn of(library: &Library, datatype: usize) -> Signature {
    let (size, counts) = (library.bytes(1, datatype), envelope(datatype));
    if counts[3] == 0 {
        return if size == 0 { Vec::new() } else { of_predefined(datatype, size) };
    }
    let mut arrays = counts.map(|count| vec![0usize; count]);
    let ([a, b, c, d], [integers, addresses, large, types]) =
        (counts, arrays.each_mut().map(|it| it.as_mut_ptr() as usize));
    match has_large_calls() {
        true => function!("PMPI_Type_get_contents_c").call(&[datatype, a, b, c, d, integers, addresses, large, types]),
        false => function!("PMPI_Type_get_contents").call(&[datatype, a, b, d, integers, addresses, types]),
    };
    let mut whole = Some(Vec::new());
    for index in 0..d {
        let mut member = library.handle_at(types, index);
        // Only a structure has several members, and its block lengths follow their count.
        let times = match (d, c) {
            (1, _) => size / library.bytes(1, member).max(1),
            // SAFETY: MPI has just written so many.
            (_, 0) => unsafe { *(integers as *const u32).add(index + 1) }.into(),
            _ => arrays[2][index + 1] as u64,
        };
        whole = whole.and_then(|mut whole| append(&mut whole, &of(library, member), times).map(|()| whole));
        if !is_predefined(member) {
            function!("PMPI_Type_free").call(&[&raw mut member as usize]);
        }
    }
    whole.unwrap_or_else(|| vec![(Element::Unsigned(1), size)])
}
