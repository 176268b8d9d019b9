//! What both processors' `test_code.rs` share.

/// How much a thread has put aside. Each stage includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Stage {
    Untouched,
    StackLowered,
    RegistersSaved,
    FlagsSaved,
    VectorsSaved,
}

impl Stage {
    /// `stages` has each with the offset from which it holds.
    pub fn at(stages: &[(usize, Self)], offset: u64) -> Self {
        stages.iter().rfind(|(start, _)| *start as u64 <= offset).map_or(Self::Untouched, |it| it.1)
    }
}

pub enum Refusal {
    NeedsVectors,
    Impossible,
}

/// Saving the vector registers is slow, so `emit` is first asked to do without them.
pub fn with_vectors_if_needed<T>(emit: impl Fn(bool) -> Result<T, Refusal>) -> Option<T> {
    match emit(false) {
        Err(Refusal::NeedsVectors) => emit(true).ok(),
        result => result.ok(),
    }
}
