//! Partitioned messages. Each start of one is a round, and the two ends count their rounds by peer and tag.

use crate::calls::Kind;
use crate::calls::roles::PartitionAction;
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{Operation, doubt, kind};
use crate::state::{State, update, with_state};
use crate::{messages, requests};

#[derive(Clone, Copy)]
pub struct Partitions {
    all: i64,
    /// Of this round.
    unready: i64,
}

pub fn record(call: &Invocation<'_>, action: PartitionAction) -> i32 {
    let request = || call.handle_of(Kind::Request).unwrap_or(0) as u64;
    let kind = match action {
        PartitionAction::MakeSend => kind::PARTITIONED_SEND,
        PartitionAction::MakeReceive => kind::PARTITIONED_RECEIVE,
        PartitionAction::Ready => {
            let is_range = call.entry.call.index_of("partition_high").is_some();
            let others = if is_range { i64::from(call.int(1)) - i64::from(call.int(0)) } else { 0 };
            let count = call.int_of(Kind::Length).map_or(others + 1, i64::from);
            update(|state| state.make_ready(request(), count));
            return call.forward();
        }
    };
    let (all, handle) = (i64::from(call.int(1)), call.handle(6));
    let bytes = call.library.bytes(all.saturating_mul(call.arguments[2] as i64), call.arguments[3]);
    let communicator = with_state(|state| state.id_of(handle));
    let result =
        requests::make(call, Operation { communicator, is_persistent: 1, ..messages::message(call, kind, bytes, 4) });
    if result == SUCCESS && kind == kind::PARTITIONED_SEND {
        update(|state| match state.partitions().get_or_add(request()) {
            Some(slot) => *slot = Partitions { all, unready: 0 },
            None => state.header.doubt = doubt::OUT_OF_MEMORY,
        });
    }
    result
}

impl State {
    /// With several such operations at once, the round that each needs errs towards too low.
    pub fn start_partitioned(&mut self, request: u64, operation: &mut Operation) -> Option<()> {
        let rounds = self.rounds(operation.communicator, operation.peer, operation.tag)?;
        if operation.kind == kind::PARTITIONED_RECEIVE {
            (operation.position, rounds.started) = (rounds.completed + 1, rounds.started + 1);
            return Some(());
        }
        operation.position = rounds.offered + 1;
        let partitions = self.partitions().get(request)?;
        partitions.unready = partitions.all;
        if partitions.all == 0 {
            self.rounds(operation.communicator, operation.peer, operation.tag)?.offered += 1;
        }
        Some(())
    }

    fn make_ready(&mut self, request: u64, count: i64) -> Option<()> {
        let partitions = self.partitions().get(request).filter(|it| it.unready > 0)?;
        partitions.unready -= count;
        if partitions.unready <= 0 {
            let send = *self.requests().get(request)?;
            self.rounds(send.communicator, send.peer, send.tag)?.offered += 1;
        }
        Some(())
    }

    pub fn finish_partitioned(&mut self, receive: &Operation) -> Option<()> {
        self.rounds(receive.communicator, receive.peer, receive.tag).map(|rounds| rounds.completed += 1)
    }
}
