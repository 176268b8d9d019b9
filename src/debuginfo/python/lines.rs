//! Decodes the table by which a code object maps its bytecode to lines.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub enum LineFormat {
    /// Pairs of the bytes before a line starts, and its distance from the last.
    Increments,
    /// Pairs of a range's length, and its line's distance from the last.
    Ranges,
    /// Entries of several forms, which have columns too.
    Locations,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LineRange {
    /// Offsets in the bytecode.
    pub bytes: Range<u64>,
    /// `None` for code that the compiler has added.
    pub line: Option<u32>,
}

/// Six bits to a byte, lowest first, with the sign in the lowest bit.
fn signed_number(bytes: &[u8]) -> i64 {
    let length = bytes.iter().take(6).take_while(|&&byte| byte & 0x40 != 0).count() + 1;
    let number = bytes.iter().take(length).rev().fold(0, |number, &byte| number << 6 | i64::from(byte & 0x3f));
    if number & 1 == 1 { -(number >> 1) } else { number >> 1 }
}

impl LineFormat {
    /// The ranges in order. A damaged table gives wrong ones, but never more than it has bytes, and one.
    pub fn ranges(self, table: &[u8], first_line: u32) -> Vec<LineRange> {
        let (mut ranges, mut offset, mut line) = (Vec::new(), 0u64, i64::from(first_line));
        let mut add = |length: u64, line: Option<i64>| {
            let line = line.and_then(|line| u32::try_from(line).ok());
            let bytes = offset..offset.saturating_add(length);
            offset = bytes.end;
            ranges.extend((length > 0).then_some(LineRange { bytes, line }));
        };
        match self {
            Self::Increments => {
                for &[length, step] in table.as_chunks().0 {
                    add(length.into(), Some(line));
                    line += i64::from(step as i8);
                }
                add(u64::MAX, Some(line));
            }
            Self::Ranges => {
                for &[length, step] in table.as_chunks().0 {
                    let step = Some(step as i8).filter(|&step| step != i8::MIN);
                    line += i64::from(step.unwrap_or(0));
                    add(length.into(), step.map(|_| line));
                }
            }
            Self::Locations => {
                for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
                    let step = match entry[0] >> 3 & 15 {
                        15 => None,
                        13 | 14 => Some(signed_number(&entry[1..])),
                        form @ 10..=12 => Some(i64::from(form) - 10),
                        _ => Some(0),
                    };
                    line += step.unwrap_or(0);
                    add(2 * (u64::from(entry[0] & 7) + 1), step.map(|_| line));
                }
            }
        }
        ranges
    }
}
