//! Finds the sequence from a load-exclusive to its store, which fails if the thread stops in between.

use super::encoding::Word;
use crate::target::Target;
use crate::target::arch::decoded::{AtomicSequence, Flow};

/// More than any compiler's or library's has.
const MAX_INSTRUCTIONS: usize = 16;

fn is_load(word: &Word) -> bool {
    word.is_exclusive() && word.bit(22)
}

fn is_store(word: &Word) -> bool {
    word.is_exclusive() && !word.bit(22)
}

/// Whether running these once more gives the same, because they keep the registers that they start from.
fn can_be_repeated(words: &[Word]) -> bool {
    let (mut inputs, mut written) = (0u32, 0);
    for word in words {
        let has_two_sources = word.field(25, 3) == 0b101;
        let read = if word.flow() == Flow::Next { 1 << word.rn() | u32::from(has_two_sources) << word.rm() } else { 0 };
        inputs |= read & !written;
        written |= word.written();
    }
    inputs & written == 0
}

/// `before` has the words before `word`, the last first, and `after` has those after it.
fn sequence(word: Word, before: &[Word], after: impl Iterator<Item = Word>) -> Option<AtomicSequence> {
    let back = || [word].into_iter().chain(before.iter().copied());
    let done = back().position(|it| is_load(&it))?;
    let mut words: Vec<_> = back().take(done + 1).collect();
    words.reverse();
    words.extend(after.take(MAX_INSTRUCTIONS));
    words.truncate(words.iter().position(is_store).filter(|&store| store >= done)? + 1);
    let (first, end) = (words[0].address, words[words.len() - 1].next());
    let mut exits = vec![end];
    for (index, word) in words.iter().enumerate() {
        match word.flow() {
            Flow::Next if index == 0 || !is_load(word) => {}
            Flow::Branch(to) | Flow::Jump(to) if !(first..end).contains(&to) => exits.push(to),
            Flow::Branch(to) | Flow::Jump(to) if to > word.address => {}
            // A loop that waits for another thread would never end while that stands still.
            _ => return None,
        }
    }
    Some(AtomicSequence { start: if can_be_repeated(&words[..done]) { first } else { word.address }, end, exits })
}

pub(super) fn sequence_around(word: Word, target: &dyn Target) -> Option<AtomicSequence> {
    let before = Word::before(target, word.address, MAX_INSTRUCTIONS as u64);
    sequence(word, &before, std::iter::once(word.next()).flat_map(|next| Word::all_from(target, next)))
}

#[cfg(test)]
mod tests {
    use dynasmrt::{DynasmLabelApi, dynasm};

    use super::super::assembler::{Assembler, assembled};
    use super::*;
    use crate::target::Address;

    /// For each instruction: the start and the exits of its sequence.
    fn sequences(write: impl FnOnce(&mut Assembler)) -> Vec<Option<(u64, Vec<u64>)>> {
        let code = assembled(write).unwrap();
        let words: Vec<_> =
            (0..).step_by(4).zip(code.chunks(4)).flat_map(|(at, it)| Word::decode(it, Address(at))).collect();
        let around = |at: usize| {
            let before: Vec<_> = words[..at].iter().rev().copied().collect();
            let found = sequence(words[at], &before, words[at + 1..].iter().copied())?;
            Some((found.start.0, found.exits.iter().map(|exit| exit.0).collect()))
        };
        (0..words.len()).map(around).collect()
    }

    #[test]
    fn a_compare_and_swap_is_left_after_its_store_or_by_its_branch() {
        let found = sequences(|code| {
            dynasm!(code; .arch aarch64
                ; mov w16, w0 ; again: ; ldaxr w0, [x2] ; cmp w0, w16 ; b.ne >out ; stlxr w17, w1, [x2] ; cbnz w17, <again
                ; out: ; ret
            )
        });
        let whole = Some((4, vec![20, 24]));
        assert_eq!(found, [None, whole.clone(), whole.clone(), whole.clone(), whole, None, None]);
    }

    #[test]
    fn a_thread_is_not_put_back_over_a_changed_input_or_into_a_wait() {
        let found = sequences(|code| dynasm!(code; .arch aarch64; ldxr x0, [x2] ; add x1, x0, x1 ; stxr w3, x1, [x2]));
        assert_eq!(found, [Some((0, vec![12])), Some((0, vec![12])), Some((8, vec![12]))]);
        let found =
            sequences(|code| dynasm!(code; .arch aarch64; spin: ; ldaxr w0, [x2] ; cbnz w0, <spin ; stxr w0, w1, [x2]));
        assert_eq!(found, [None, None, None]);
    }
}
