//! What there is to say after `cont -back`, beside the stop itself.

use super::events::place;
use crate::inspect::FrameInfo;
use crate::session::WentBack;

pub const INTERRUPTED_GOING_BACK: &str =
    "interrupted on the way back; if the new run had started, it is halted wherever it has come to";

pub fn going_back_note(outcome: &WentBack) -> Option<String> {
    let at_start = Some(&outcome.at_start).filter(|it| !it.is_empty())?;
    Some(format!("nothing would have stopped {at_start} before that, so the job is back at its start"))
}

pub fn going_back_warnings(outcome: &WentBack) -> Vec<String> {
    let counted_from = outcome.counted_from.clone().into_sorted().into_iter().map(|(set, frame)| {
        let point = if frame == FrameInfo::default() {
            "its start".to_owned()
        } else {
            format!("when it was last {}", place(&frame))
        };
        format!("{set} stood at a moment that cannot be found again, so hpd has counted back from {point}")
    });
    let doubts = outcome.doubts.clone().into_sorted().into_iter().map(|(set, doubt)| format!("{set} {doubt}"));
    let missed = Some(&outcome.missed).filter(|it| !it.is_empty());
    let missed = missed.map(|set| {
        format!("{set} cannot get to its last stop while the others stand where they do; take it back alone")
    });
    counted_from.chain(doubts).chain(missed).collect()
}
