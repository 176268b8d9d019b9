//! Reads characters out of the program as text.

use super::Result;
use super::arrays::Array;
use super::object::Object;
use super::value::Value;
use crate::target::arch::SMALLEST_PAGE;

/// The most characters that one string shows.
pub(super) const MAX_TEXT: u64 = 4096;

/// A string literal, or a Fortran `CHARACTER`.
pub(super) fn fixed_text(object: &Object<'_>) -> Result<Value> {
    let length = object.size()?;
    let mut bytes = vec![0; length.min(MAX_TEXT) as usize];
    object.read(&mut bytes).map(|()| Value::Text { bytes, is_cut: length > MAX_TEXT })
}

pub(super) fn c_string(pointer: &Object<'_>) -> Result<Value> {
    text(&pointer.pointed_array()?, false, false)
}

/// Unless it `is_counted`, the text ends at the first NUL.
pub(super) fn text(array: &Array<'_>, is_counted: bool, is_bounded: bool) -> Result<Value> {
    let (unit, length) = (array.first.size()?.clamp(1, 4) as usize, if is_bounded { array.count()? } else { u64::MAX });
    let (mut bytes, mut done) = (Vec::new(), 0);
    while done < length.min(MAX_TEXT) {
        // A page at a time, since the next one may not be there.
        let element = array.element_at(array.extents[0].stride.wrapping_mul(done as i64))?;
        let in_page = element
            .address_if_any()
            .filter(|_| array.extents[0].stride == unit as i64)
            .map_or(1, |address| (SMALLEST_PAGE - address % SMALLEST_PAGE).div_ceil(unit as u64));
        let mut buffer = vec![0; in_page.min(length.min(MAX_TEXT) - done) as usize * unit];
        if element.read(&mut buffer).is_err() {
            // A core has only as much of a page of constants as the file does.
            buffer.truncate(unit);
            element.read(&mut buffer)?;
        }
        for code in buffer.chunks(unit) {
            match code.iter().rev().fold(0, |code, &byte| code << 8 | u32::from(byte)) {
                0 if !is_counted => return Ok(Value::Text { bytes, is_cut: false }),
                byte if unit == 1 => bytes.push(byte as u8),
                wide => bytes.extend(char::from_u32(wide).unwrap_or(char::REPLACEMENT_CHARACTER).to_string().bytes()),
            }
            done += 1;
        }
    }
    Ok(Value::Text { bytes, is_cut: done < length })
}
