//! Talks to the PMI server as two ranks do.

use super::pmi::{PmiAction, Server};
use crate::pbs::Layout;

/// The ranks take turns. Returns whether they met in a barrier.
pub fn pmi(bytes: &[u8]) -> bool {
    let (mut server, mut have_met) = (Server::new(&Layout::single_node(2).unwrap(), vec![0, 0]), false);
    for (rank, line) in [0, 1].into_iter().cycle().zip(String::from_utf8_lossy(bytes).split('\n')) {
        let action = server.handle(rank, line);
        if let PmiAction::Reply(reply) | PmiAction::Broadcast(reply) = &action {
            assert_eq!(reply.find('\n'), Some(reply.len() - 1), "a reply is one line");
        }
        have_met |= matches!(action, PmiAction::Broadcast(_));
    }
    have_met
}
