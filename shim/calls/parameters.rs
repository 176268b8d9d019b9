//! What a parameter of an MPI call is.

pub struct Parameter {
    pub name: &'static str,
    pub kind: Kind,
    pub length: Length,
    pub flow: Flow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Comm,
    Datatype,
    Group,
    Op,
    Info,
    Window,
    File,
    Request,
    Message,
    Session,
    Errhandler,
    /// Of the tool information interface.
    ToolHandle,

    /// Typed data that the call reads.
    SendBuffer,
    /// Typed data that it writes.
    ReceiveBuffer,
    /// Typed data that it reads or writes, by the rank's part, or both.
    Buffer,
    /// Any other pointer.
    Memory,
    Text,
    Callback,
    Status,

    /// An `int`, or an `MPI_Count` in the large form.
    Count,
    /// As wide as a `Count`, but it may be negative.
    Displacement,
    /// An `MPI_Count` in every form.
    LargeCount,
    /// An `MPI_Aint`.
    Address,
    /// An `MPI_Offset`.
    Offset,

    // The rest are `int`s.
    /// How many elements an array has.
    Length,
    Rank,
    /// A rank, or MPI_PROC_NULL.
    Destination,
    /// A rank, MPI_PROC_NULL or MPI_ANY_SOURCE.
    Source,
    /// A rank, or in an intercommunicator MPI_ROOT or MPI_PROC_NULL.
    Root,
    /// A rank of a window, or MPI_PROC_NULL.
    Target,
    Tag,
    /// A tag, or MPI_ANY_TAG.
    ReceiveTag,
    /// Not negative, or MPI_UNDEFINED.
    Color,
    Partition,
    /// The index of one, in a Cartesian topology.
    Dimension,
    Keyval,
    Assertion,
    LockType,
    Order,
    /// One of the `MPI_DISTRIBUTE_` constants, or a block size.
    Distribution,
    ThreadLevel,
    Flag,
    Int,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// It is no array.
    One,
    /// What the parameter with this name says.
    Of(&'static str),
    /// One for each member of the communicator, or of its remote group.
    Members,
    /// One for each neighbour that this rank receives from.
    Sources,
    /// One for each neighbour that it sends to.
    Destinations,
    /// It follows from the contents of other arguments.
    Unstated,
}

/// Every parameter but an `In` is passed by address. A buffer's kind says which way its data goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    In,
    Out,
    InOut,
    /// A new handle, which the program must free.
    Made,
    Freed,
}

impl Kind {
    pub const fn is_handle(self) -> bool {
        self as u8 <= Self::ToolHandle as u8
    }

    pub const fn is_buffer(self) -> bool {
        matches!(self, Self::SendBuffer | Self::ReceiveBuffer | Self::Buffer)
    }
}

impl Parameter {
    /// Whether the argument is an address, which for a handle is that of the variable or array that holds it.
    pub const fn is_pointer(&self) -> bool {
        !matches!((self.flow, self.length), (Flow::In, Length::One))
            || self.kind.is_buffer()
            || matches!(self.kind, Kind::Memory | Kind::Text | Kind::Callback | Kind::Status)
    }
}
