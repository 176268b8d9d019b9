//! The text that no front end has shown yet, for the next one.

use std::collections::VecDeque;

use super::piece::Piece;

const MAX_WEIGHT: usize = 64 << 20;

pub(super) struct Entry {
    pub number: u64,
    pub piece: Piece,
}

#[derive(Default)]
pub(super) struct Backlog {
    pub entries: VecDeque<Entry>,
    last_number: u64,
    weight: usize,
    pub lines_dropped: usize,
}

impl Entry {
    fn weight(&self) -> usize {
        size_of::<Self>() + self.piece.weight()
    }
}

impl Backlog {
    /// Returns its number.
    pub fn add(&mut self, piece: Piece) -> u64 {
        self.last_number += 1;
        let entry = Entry { number: self.last_number, piece };
        self.weight += entry.weight();
        self.entries.push_back(entry);
        if self.weight > MAX_WEIGHT {
            // The program's own output is the first to go.
            self.shed(|entry| entry.piece.is_output);
            self.shed(|_| true);
        }
        self.last_number
    }

    /// Well below the limit, so that this is seldom needed.
    fn shed(&mut self, may_go: impl Fn(&Entry) -> bool) {
        self.entries.retain(|entry| {
            let goes = self.weight > MAX_WEIGHT / 4 * 3 && may_go(entry);
            if goes {
                self.weight -= entry.weight();
                self.lines_dropped += entry.piece.text.split_inclusive(|&byte| byte == b'\n').count();
            }
            !goes
        });
    }

    pub fn forget_up_to(&mut self, number: u64) {
        while let Some(entry) = self.entries.pop_front_if(|entry| entry.number <= number) {
            self.weight -= entry.weight();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::piece::InJson;
    use crate::protocol::Stream;

    fn piece(text: Vec<u8>, is_output: bool) -> Piece {
        Piece { stream: Stream::Out, text, coloured: None, json: InJson::Unknown, is_output }
    }

    #[test]
    fn a_flood_of_output_costs_its_own_oldest_lines_and_no_event() {
        let mut backlog = Backlog::default();
        let shown = backlog.add(piece(b"shown\n".into(), false));
        backlog.add(piece(b"event\n".into(), false));
        (0..100u8).for_each(|fill| _ = backlog.add(piece(vec![b' ' + fill; 1 << 20], true)));
        backlog.forget_up_to(shown);
        assert!(backlog.entries.iter().map(Entry::weight).sum::<usize>() <= MAX_WEIGHT);
        assert_eq!(backlog.entries[0].piece.text, b"event\n");
        assert_eq!(usize::from(backlog.entries[1].piece.text[0] - b' '), backlog.lines_dropped);
        assert_eq!(backlog.entries.len() - 1 + backlog.lines_dropped, 100);
    }
}
