//! Fills memory with the words of `layout::mark`. Each byte's value depends only on its address.

type Bytes = (u64, u64);

fn word_at(address: u64, mark: u64) -> u64 {
    mark.rotate_right(8 * (address as u32 % 8))
}

/// # Safety
/// The bytes must be the checker's to write.
#[inline(always)]
pub unsafe fn fill((start, end): Bytes, mark: u64) {
    // SAFETY: the caller's promise. The last word overlaps the one before.
    unsafe {
        if end - start < 8 {
            return (start..end).for_each(|at| (at as *mut u8).write_volatile(word_at(at, mark) as u8));
        }
        let (word, mut at) = (word_at(start, mark), start);
        while at + 16 <= end {
            (at as *mut [u64; 2]).write_unaligned([word; 2]);
            at += 16;
        }
        if at + 8 <= end {
            (at as *mut u64).write_unaligned(word);
        }
        ((end - 8) as *mut u64).write_unaligned(word_at(end, mark));
    }
}

/// # Safety
/// The bytes must be readable.
#[inline(always)]
pub unsafe fn is_filled((start, end): Bytes, mark: u64) -> bool {
    // SAFETY: as above.
    unsafe {
        if end - start < 8 {
            return (start..end).all(|at| (at as *const u8).read_volatile() == word_at(at, mark) as u8);
        }
        let (word, read) = (word_at(start, mark), |at: u64| (at as *const u64).read_unaligned());
        let changes = (0..(end - start - 1) / 8).fold(0, |changes, index| changes | read(start + 8 * index) ^ word);
        changes == 0 && read(end - 8) == word_at(end, mark)
    }
}
