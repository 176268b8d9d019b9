//! What the replayer needs to know of each call, worked out from the table when it is compiled.

use crate::calls::roles::{MessageShape, RequestAction, WindowAction};
use crate::calls::{self, Call, Flow, Kind, Role};
use crate::movement::Movement;

#[derive(Clone, Copy)]
pub struct Traits {
    /// Stands for the call's name in a recording, so the way to work it out never changes.
    pub symbol: u32,
    /// It involves other ranks, so it has its place in the order of calls. A program may add or drop any other.
    pub is_step: bool,
    /// It may return with nothing found.
    pub is_poll: bool,
    /// What it gives depends on other ranks, so a rank that is alone gets that from the recording.
    pub needs_data: bool,
    /// It fetches one value from a window, and changes it in the same step.
    pub is_atomic_fetch: bool,
    /// The indices of its destination or root, and of its source.
    pub peers: [Option<u8>; 2],
    pub movement: Movement,
}

const fn symbol_of(call: &Call) -> u32 {
    let mut rest = if matches!(call.role, Role::Init) { "MPI_Init" } else { call.name() }.as_bytes();
    let mut hash = 0x811c_9dc5u32;
    while let [byte, others @ ..] = rest {
        (hash, rest) = ((hash ^ *byte as u32).wrapping_mul(0x0100_0193), others);
    }
    hash >> 11
}

const fn small(index: Option<usize>) -> Option<u8> {
    if let Some(index) = index { Some(index as u8) } else { None }
}

/// For a call that waits for nobody.
const fn asks_about_others(call: &Call) -> bool {
    const PARTS: [&str; 9] = [
        "_cart",
        "graph",
        "topo_",
        "group",
        "comm_compare",
        "comm_test_inter",
        "comm_remote",
        "processor_name",
        "win_sync",
    ];
    let mut index = 0;
    while index < PARTS.len() {
        if call.has_in_name(PARTS[index]) {
            return call.handle_with(Flow::Freed).is_none();
        }
        index += 1;
    }
    let is_about_handles = call.first(Kind::Errhandler).is_some()
        || call.first(Kind::Datatype).is_some()
        || call.first(Kind::Info).is_some();
    call.first(Kind::File).is_some() && !is_about_handles
}

impl Traits {
    pub const fn of(call: &Call) -> Self {
        let is_own_business = matches!(
            call.role,
            Role::Init
                | Role::Finalize
                | Role::StartSession
                | Role::EndSession
                | Role::Buffer(_)
                | Role::FreeCommunicator
        );
        let is_step = call.takes_part_in_waits();
        let first_peer =
            if let Some(root) = call.first(Kind::Root) { Some(root) } else { call.first(Kind::Destination) };
        Self {
            symbol: symbol_of(call),
            is_step,
            is_poll: matches!(
                call.role,
                Role::Message(MessageShape::Poll | MessageShape::MatchingPoll)
                    | Role::Request(RequestAction::Test(_) | RequestAction::Peek(_))
                    | Role::Window(WindowAction::Test)
            ),
            needs_data: if is_step { !is_own_business } else { asks_about_others(call) },
            is_atomic_fetch: call.has_in_name("fetch_and_op") || call.has_in_name("compare_and_swap"),
            peers: [small(first_peer), small(call.first(Kind::Source))],
            movement: Movement::of(call),
        }
    }

    pub fn source(&self) -> Option<usize> {
        self.peers[1].map(usize::from)
    }
}

pub fn name_of(symbol: u32) -> &'static str {
    calls::all().find(|call| symbol_of(call) == symbol).map_or("an unknown call", Call::name)
}
