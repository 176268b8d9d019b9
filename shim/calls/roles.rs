//! What the recorder does about a call. A `u8` is one of `kind`, and a `usize` the index of an argument.

use super::{AMONG_ALL, LOOSE};

#[derive(Clone, Copy)]
pub enum Role {
    /// It has no entry point, since it returns no error code or is what bindings call on the way to another.
    Unwrapped,
    /// It waits for nobody, and may call the program back.
    Local,
    /// It moves data, and nothing is known of whom it needs for that.
    Transfer,
    Init,
    Finalize,
    StartSession,
    EndSession,
    Message(MessageShape),
    Request(RequestAction),
    Partitioned(PartitionAction),
    Buffer(BufferAction),
    Collective(CollectiveShape),
    MakeCommunicator(Way),
    FreeCommunicator,
    /// The members of a communicator make a window or a file together.
    Open,
    /// They free a window, a file or a connection together.
    Close(u8),
    /// It names a communicator or a window.
    Name,
    Datatype(DatatypeAction),
    Window(WindowAction),
    File(FileAction),
}

#[derive(Clone, Copy)]
pub enum MessageShape {
    Send(u8),
    Receive,
    SendAndReceive,
    SendAndReplace,
    Probe,
    /// Takes the message that it finds.
    MatchingProbe,
    /// A probe that does not wait.
    Poll,
    MatchingPoll,
}

/// Which of a call's requests it is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requests {
    One,
    All,
    Any,
    Several,
}

#[derive(Clone, Copy)]
pub enum RequestAction {
    Wait(Requests),
    Test(Requests),
    /// A test that completes nothing.
    Peek(Requests),
    Start(Requests),
    Cancel,
    Free,
}

#[derive(Clone, Copy)]
pub enum PartitionAction {
    MakeSend,
    MakeReceive,
    Ready,
}

/// On the buffer of the process, or of the communicator or session in the first argument.
#[derive(Clone, Copy)]
pub enum BufferAction {
    Attach,
    Flush,
    Detach,
}

/// How a call makes a communicator.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// Together with the parent's other members.
    FromParent(u8),
    /// The same, but it returns before the copy can be asked anything.
    CopyLater,
    /// Together with the other members of a group.
    FromGroup,
    /// Together with the members of two parents.
    Bridge,
    /// With processes that it starts.
    Spawn,
    /// With the processes of another job.
    Connect,
}

#[derive(Clone, Copy)]
pub enum DatatypeAction {
    Make,
    SetName,
    Forget,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WindowAction {
    Fence,
    /// All members change its hints together.
    Hint,
    Post,
    Start,
    Complete,
    Wait,
    Test,
    Lock,
    Flush,
    Unlock,
}

#[derive(Clone, Copy)]
pub enum FileAction {
    Alone,
    /// Every member that opened the file must make the call.
    Together,
}

/// Which arguments say how much each member gives or gets. The others may be rubbish on this rank.
#[derive(Clone, Copy)]
pub enum Amount {
    Unknown,
    /// A count, which its datatype follows.
    At(usize),
    /// A buffer that such a count follows, and the count to use if that is MPI_IN_PLACE.
    UnlessInPlace(usize, usize),
}

/// Whose data a member of a `LOOSE` collective must wait for.
#[derive(Clone, Copy)]
pub enum Input {
    Unknown,
    LowerRanks,
    /// The root's, if this count, which its datatype follows, is not empty.
    Root(usize),
    /// Of counts and their datatypes: that of each member whose count is not 0. With a root, only that one waits.
    Counted(usize, usize),
    /// The same: everyone's, if its own count is not 0.
    AllIfCounted(usize, usize),
    /// Of one count or several, and their datatypes: that of each neighbour whose count is not 0.
    Neighbours(usize, usize),
}

#[derive(Clone, Copy)]
pub struct CollectiveShape {
    pub kind: u8,
    pub amount: Amount,
    pub input: Input,
    pub has_root: bool,
}

/// One in which no data of the program's is known to move.
pub const fn plain(kind: u8) -> CollectiveShape {
    CollectiveShape { kind, amount: Amount::Unknown, input: Input::Unknown, has_root: false }
}

pub const fn among_all(amount: Amount) -> CollectiveShape {
    CollectiveShape { amount, ..plain(AMONG_ALL) }
}

pub const fn loose(amount: Amount) -> CollectiveShape {
    CollectiveShape { amount, ..plain(LOOSE) }
}

pub const fn rooted(kind: u8, amount: Amount) -> CollectiveShape {
    CollectiveShape { amount, has_root: true, ..plain(kind) }
}

pub const fn taking(input: Input, shape: CollectiveShape) -> CollectiveShape {
    CollectiveShape { input, ..shape }
}
