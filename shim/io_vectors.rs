//! The arrays of `iovec` that `process_vm_readv` and `process_vm_writev` take.

/// Each has a start and a size.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Vectors(pub *const [usize; 2], pub usize);

impl Vectors {
    /// # Safety
    /// The array must be readable.
    unsafe fn each(self) -> impl Iterator<Item = [usize; 2]> {
        // SAFETY: the caller's promise.
        (0..self.1).map_while(move |index| unsafe { self.0.wrapping_add(index).as_ref().copied() })
    }

    /// The bytes of a whole copy. Ask before it: UCX tests its access by reading into the array itself.
    ///
    /// # Safety
    /// Both arrays must be readable.
    pub unsafe fn whole_copy(self, other: Self) -> usize {
        // SAFETY: the caller's promise.
        let total = |vectors: Self| unsafe { vectors.each() }.fold(0, |sum, [_, size]| size.saturating_add(sum));
        total(self).min(total(other))
    }

    /// What is left of the vector that follows so many bytes.
    ///
    /// # Safety
    /// The array must be readable.
    pub unsafe fn after(self, mut bytes: usize) -> Option<[usize; 2]> {
        // SAFETY: the caller's promise.
        unsafe { self.each() }.find_map(|[start, size]| {
            let rest = (bytes < size).then(|| [start.wrapping_add(bytes), size - bytes]);
            bytes = bytes.saturating_sub(size);
            rest
        })
    }
}
