//! The calls that the recorder stands in front of. A test compares their numbers of arguments with the headers.

use crate::arch::{c_entry_point, fortran_entry_point};
use crate::collectives::Amount::{self, At, Unknown, UnlessInPlace};
use crate::collectives::Input::{self, AllIfCounted, Counted, LowerRanks, Root};
use crate::communicators::Way::{self, Bridge, CopyLater, FromGroup, FromParent};
use crate::datatypes::Action::{Forget, Make, Name};
use crate::layout::kind::{AMONG_ALL, BUFFERED_SEND, FROM_ROOT, LOOSE, SEND, SYNCHRONOUS_SEND, TO_ROOT};
use crate::library::Function;
use crate::messages::Shape::{MatchingProbe, Probe, Receive, Send, SendAndReceive, SendAndReplace};
use crate::requests::Action::{self, Cancel, Free, Start, Test, Wait};
use crate::requests::Amount::{All, Any, One, Several};
#[cfg(tracer)]
use crate::trace::Access;
use crate::{collectives, datatypes, messages};
use Role::{
    Collective, Datatype, Finalize, FreeCommunicator, Init, MakeCommunicator, Message, NameCommunicator, Request,
};
use Timing::{Blocking, Nonblocking, Persistent};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Blocking,
    Nonblocking,
    Persistent,
}

#[derive(Clone, Copy)]
pub enum Role {
    Init,
    Finalize,
    Message(messages::Shape, Timing),
    Request(Action),
    Collective(collectives::Shape, Timing),
    MakeCommunicator(Way),
    NameCommunicator,
    FreeCommunicator,
    Datatype(datatypes::Action),
    #[cfg(tracer)]
    File(Access),
    /// Only its time is of interest.
    #[cfg(tracer)]
    Timed,
}

pub struct Entry {
    /// As the standard has it, and a NUL.
    pub name: &'static str,
    pub arity: usize,
    pub has_large_counts: bool,
    pub role: Role,
    #[cfg(tracer)]
    pub collective: (u8, bool),
    pub next: Function,
}

const fn among_all(amount: Amount) -> collectives::Shape {
    collectives::Shape { kind: AMONG_ALL, amount, input: Input::Unknown, has_root: false }
}

const fn loose(amount: Amount) -> collectives::Shape {
    collectives::Shape { kind: LOOSE, amount, input: Input::Unknown, has_root: false }
}

const fn rooted(kind: u8, amount: Amount) -> collectives::Shape {
    collectives::Shape { kind, amount, input: Input::Unknown, has_root: true }
}

const fn taking(input: Input, shape: collectives::Shape) -> collectives::Shape {
    collectives::Shape { input, ..shape }
}

macro_rules! c_call {
    ($prefix:literal $name:literal $suffix:literal $arity:literal $role:expr) => {
        const _: () = {
            static ENTRY: Entry = Entry {
                name: concat!("MPI_", $name, "\0"),
                arity: $arity,
                has_large_counts: !$suffix.is_empty(),
                role: $role,
                #[cfg(tracer)]
                collective: crate::trace::classify($name),
                next: Function::named(concat!($prefix, $name, $suffix, "\0")),
            };
            c_entry_point!(concat!($prefix, $name, $suffix), ENTRY);
        };
    };
}

macro_rules! fortran_call {
    ($name:literal $($suffix:literal)*) => {$(
        const _: () = {
            static NEXT: Function = Function::named(concat!("mpi_", $name, $suffix, "\0"));
            fortran_entry_point!(concat!("mpi_", $name, $suffix), NEXT);
        };
    )*};
}

/// Both C names are needed, since Fortran bindings mostly call the second.
macro_rules! call {
    ($name:literal $fortran:literal $arity:literal => $role:expr) => {
        c_call!("MPI_" $name "" $arity $role);
        c_call!("PMPI_" $name "" $arity $role);
        fortran_call!($fortran "_" "_f08_" "_f08ts_");
    };
    ($name:literal $fortran:literal $arity:literal large => $role:expr) => {
        call!($name $fortran $arity => $role);
        c_call!("MPI_" $name "_c" $arity $role);
        c_call!("PMPI_" $name "_c" $arity $role);
    };
}

/// Each row has the name in C and in Fortran, the number of arguments, and `large` if there is a `_c` form.
macro_rules! calls {
    ($($name:literal $fortran:literal $arity:literal $($large:ident)? => $role:expr;)*) => {
        $(call!($name $fortran $arity $($large)? => $role);)*
    };
}

calls! {
    "Init" "init" 2 => Init;
    "Init_thread" "init_thread" 4 => Init;
    "Finalize" "finalize" 0 => Finalize;

    "Send" "send" 6 large => Message(Send(SEND), Blocking);
    "Isend" "isend" 7 large => Message(Send(SEND), Nonblocking);
    "Send_init" "send_init" 7 large => Message(Send(SEND), Persistent);
    "Rsend" "rsend" 6 large => Message(Send(SEND), Blocking);
    "Irsend" "irsend" 7 large => Message(Send(SEND), Nonblocking);
    "Rsend_init" "rsend_init" 7 large => Message(Send(SEND), Persistent);
    "Ssend" "ssend" 6 large => Message(Send(SYNCHRONOUS_SEND), Blocking);
    "Issend" "issend" 7 large => Message(Send(SYNCHRONOUS_SEND), Nonblocking);
    "Ssend_init" "ssend_init" 7 large => Message(Send(SYNCHRONOUS_SEND), Persistent);
    "Bsend" "bsend" 6 large => Message(Send(BUFFERED_SEND), Blocking);
    "Ibsend" "ibsend" 7 large => Message(Send(BUFFERED_SEND), Nonblocking);
    "Bsend_init" "bsend_init" 7 large => Message(Send(BUFFERED_SEND), Persistent);
    "Recv" "recv" 7 large => Message(Receive, Blocking);
    "Irecv" "irecv" 7 large => Message(Receive, Nonblocking);
    "Recv_init" "recv_init" 7 large => Message(Receive, Persistent);
    "Sendrecv" "sendrecv" 12 large => Message(SendAndReceive, Blocking);
    "Isendrecv" "isendrecv" 12 large => Message(SendAndReceive, Nonblocking);
    "Sendrecv_replace" "sendrecv_replace" 9 large => Message(SendAndReplace, Blocking);
    "Isendrecv_replace" "isendrecv_replace" 9 large => Message(SendAndReplace, Nonblocking);
    "Probe" "probe" 4 => Message(Probe, Blocking);
    "Mprobe" "mprobe" 5 => Message(MatchingProbe, Blocking);
    "Improbe" "improbe" 6 => Message(MatchingProbe, Nonblocking);

    "Wait" "wait" 2 => Request(Wait(One));
    "Waitall" "waitall" 3 => Request(Wait(All));
    "Waitany" "waitany" 4 => Request(Wait(Any));
    "Waitsome" "waitsome" 5 => Request(Wait(Several));
    "Test" "test" 3 => Request(Test(One));
    "Testall" "testall" 4 => Request(Test(All));
    "Testany" "testany" 5 => Request(Test(Any));
    "Testsome" "testsome" 5 => Request(Test(Several));
    "Start" "start" 1 => Request(Start(One));
    "Startall" "startall" 2 => Request(Start(All));
    "Cancel" "cancel" 1 => Request(Cancel);
    "Request_free" "request_free" 1 => Request(Free);

    "Barrier" "barrier" 1 => Collective(among_all(Unknown), Blocking);
    "Ibarrier" "ibarrier" 2 => Collective(among_all(Unknown), Nonblocking);
    "Bcast" "bcast" 5 large => Collective(rooted(FROM_ROOT, At(1)), Blocking);
    "Ibcast" "ibcast" 6 large => Collective(rooted(FROM_ROOT, At(1)), Nonblocking);
    "Scatter" "scatter" 8 large => Collective(rooted(FROM_ROOT, UnlessInPlace(3, 1)), Blocking);
    "Iscatter" "iscatter" 9 large => Collective(rooted(FROM_ROOT, UnlessInPlace(3, 1)), Nonblocking);
    "Scatterv" "scatterv" 9 large => Collective(taking(Root(5), rooted(LOOSE, Unknown)), Blocking);
    "Iscatterv" "iscatterv" 10 large => Collective(taking(Root(5), rooted(LOOSE, Unknown)), Nonblocking);
    "Gather" "gather" 8 large => Collective(rooted(TO_ROOT, UnlessInPlace(0, 4)), Blocking);
    "Igather" "igather" 9 large => Collective(rooted(TO_ROOT, UnlessInPlace(0, 4)), Nonblocking);
    "Gatherv" "gatherv" 9 large => Collective(taking(Counted(4, 6), rooted(LOOSE, Unknown)), Blocking);
    "Igatherv" "igatherv" 10 large => Collective(taking(Counted(4, 6), rooted(LOOSE, Unknown)), Nonblocking);
    "Reduce" "reduce" 7 large => Collective(rooted(TO_ROOT, At(2)), Blocking);
    "Ireduce" "ireduce" 8 large => Collective(rooted(TO_ROOT, At(2)), Nonblocking);
    "Allreduce" "allreduce" 6 large => Collective(among_all(At(2)), Blocking);
    "Iallreduce" "iallreduce" 7 large => Collective(among_all(At(2)), Nonblocking);
    "Allgather" "allgather" 7 large => Collective(among_all(At(4)), Blocking);
    "Iallgather" "iallgather" 8 large => Collective(among_all(At(4)), Nonblocking);
    "Allgatherv" "allgatherv" 8 large => Collective(taking(Counted(4, 6), loose(Unknown)), Blocking);
    "Iallgatherv" "iallgatherv" 9 large => Collective(taking(Counted(4, 6), loose(Unknown)), Nonblocking);
    "Alltoall" "alltoall" 7 large => Collective(among_all(At(4)), Blocking);
    "Ialltoall" "ialltoall" 8 large => Collective(among_all(At(4)), Nonblocking);
    "Alltoallv" "alltoallv" 9 large => Collective(taking(Counted(5, 7), loose(Unknown)), Blocking);
    "Ialltoallv" "ialltoallv" 10 large => Collective(taking(Counted(5, 7), loose(Unknown)), Nonblocking);
    "Alltoallw" "alltoallw" 9 large => Collective(loose(Unknown), Blocking);
    "Ialltoallw" "ialltoallw" 10 large => Collective(loose(Unknown), Nonblocking);
    "Reduce_scatter" "reduce_scatter" 6 large => Collective(taking(AllIfCounted(2, 3), loose(Unknown)), Blocking);
    "Ireduce_scatter" "ireduce_scatter" 7 large => Collective(taking(AllIfCounted(2, 3), loose(Unknown)), Nonblocking);
    "Reduce_scatter_block" "reduce_scatter_block" 6 large => Collective(among_all(At(2)), Blocking);
    "Ireduce_scatter_block" "ireduce_scatter_block" 7 large => Collective(among_all(At(2)), Nonblocking);
    "Scan" "scan" 6 large => Collective(taking(LowerRanks, loose(At(2))), Blocking);
    "Iscan" "iscan" 7 large => Collective(taking(LowerRanks, loose(At(2))), Nonblocking);
    "Exscan" "exscan" 6 large => Collective(taking(LowerRanks, loose(At(2))), Blocking);
    "Iexscan" "iexscan" 7 large => Collective(taking(LowerRanks, loose(At(2))), Nonblocking);
    "Neighbor_allgather" "neighbor_allgather" 7 large => Collective(loose(Unknown), Blocking);
    "Ineighbor_allgather" "ineighbor_allgather" 8 large => Collective(loose(Unknown), Nonblocking);
    "Neighbor_allgatherv" "neighbor_allgatherv" 8 large => Collective(loose(Unknown), Blocking);
    "Ineighbor_allgatherv" "ineighbor_allgatherv" 9 large => Collective(loose(Unknown), Nonblocking);
    "Neighbor_alltoall" "neighbor_alltoall" 7 large => Collective(loose(Unknown), Blocking);
    "Ineighbor_alltoall" "ineighbor_alltoall" 8 large => Collective(loose(Unknown), Nonblocking);
    "Neighbor_alltoallv" "neighbor_alltoallv" 9 large => Collective(loose(Unknown), Blocking);
    "Ineighbor_alltoallv" "ineighbor_alltoallv" 10 large => Collective(loose(Unknown), Nonblocking);
    "Neighbor_alltoallw" "neighbor_alltoallw" 9 large => Collective(loose(Unknown), Blocking);
    "Ineighbor_alltoallw" "ineighbor_alltoallw" 10 large => Collective(loose(Unknown), Nonblocking);

    // In both families the members of the parent must all agree on a context before any returns.
    "Comm_dup" "comm_dup" 2 => MakeCommunicator(FromParent(AMONG_ALL));
    "Comm_dup_with_info" "comm_dup_with_info" 3 => MakeCommunicator(FromParent(AMONG_ALL));
    "Comm_idup" "comm_idup" 3 => MakeCommunicator(CopyLater);
    "Comm_idup_with_info" "comm_idup_with_info" 4 => MakeCommunicator(CopyLater);
    "Comm_split" "comm_split" 4 => MakeCommunicator(FromParent(AMONG_ALL));
    "Comm_split_type" "comm_split_type" 5 => MakeCommunicator(FromParent(AMONG_ALL));
    "Comm_create" "comm_create" 3 => MakeCommunicator(FromParent(AMONG_ALL));
    "Comm_create_group" "comm_create_group" 4 => MakeCommunicator(FromGroup);
    "Cart_create" "cart_create" 6 => MakeCommunicator(FromParent(AMONG_ALL));
    "Cart_sub" "cart_sub" 3 => MakeCommunicator(FromParent(LOOSE));
    "Graph_create" "graph_create" 6 => MakeCommunicator(FromParent(AMONG_ALL));
    "Dist_graph_create" "dist_graph_create" 9 => MakeCommunicator(FromParent(AMONG_ALL));
    "Dist_graph_create_adjacent" "dist_graph_create_adjacent" 10 => MakeCommunicator(FromParent(AMONG_ALL));
    "Intercomm_create" "intercomm_create" 6 => MakeCommunicator(Bridge);
    "Intercomm_merge" "intercomm_merge" 3 => MakeCommunicator(FromParent(LOOSE));
    "Comm_set_name" "comm_set_name" 2 => NameCommunicator;
    "Comm_free" "comm_free" 1 => FreeCommunicator;
    "Comm_disconnect" "comm_disconnect" 1 => FreeCommunicator;

    "Type_contiguous" "type_contiguous" 3 large => Datatype(Make(b"ct"));
    "Type_vector" "type_vector" 5 large => Datatype(Make(b"ccct"));
    "Type_create_hvector" "type_create_hvector" 5 large => Datatype(Make(b"ccat"));
    "Type_indexed" "type_indexed" 5 large => Datatype(Make(b"nCCt"));
    "Type_create_hindexed" "type_create_hindexed" 5 large => Datatype(Make(b"nCAt"));
    "Type_create_indexed_block" "type_create_indexed_block" 5 large => Datatype(Make(b"ncCt"));
    "Type_create_hindexed_block" "type_create_hindexed_block" 5 large => Datatype(Make(b"ncAt"));
    "Type_create_struct" "type_create_struct" 5 large => Datatype(Make(b"nCAT"));
    "Type_create_subarray" "type_create_subarray" 7 large => Datatype(Make(b"dCCCot"));
    "Type_create_darray" "type_create_darray" 10 large => Datatype(Make(b"iidC__Iot"));
    "Type_create_resized" "type_create_resized" 4 large => Datatype(Make(b"taa"));
    "Type_dup" "type_dup" 2 => Datatype(Make(b"t"));
    "Type_set_name" "type_set_name" 2 => Datatype(Name);
    "Type_free" "type_free" 1 => Datatype(Forget);
}

#[cfg(tracer)]
calls! {
    "Iprobe" "iprobe" 5 => Role::Timed;
    "Mrecv" "mrecv" 5 large => Role::Timed;
    "Imrecv" "imrecv" 5 large => Role::Timed;
    "Win_create" "win_create" 6 large => Role::Timed;
    "Win_allocate" "win_allocate" 6 large => Role::Timed;
    "Win_free" "win_free" 1 => Role::Timed;
    "Win_fence" "win_fence" 2 => Role::Timed;
    "Win_post" "win_post" 3 => Role::Timed;
    "Win_start" "win_start" 3 => Role::Timed;
    "Win_complete" "win_complete" 1 => Role::Timed;
    "Win_wait" "win_wait" 1 => Role::Timed;
    "Win_lock" "win_lock" 4 => Role::Timed;
    "Win_unlock" "win_unlock" 2 => Role::Timed;
    "Win_lock_all" "win_lock_all" 2 => Role::Timed;
    "Win_unlock_all" "win_unlock_all" 1 => Role::Timed;
    "Win_flush" "win_flush" 2 => Role::Timed;
    "Win_flush_all" "win_flush_all" 1 => Role::Timed;
    "Put" "put" 8 large => Role::Timed;
    "Get" "get" 8 large => Role::Timed;
    "Accumulate" "accumulate" 9 large => Role::Timed;
    "Get_accumulate" "get_accumulate" 12 large => Role::Timed;
    "Fetch_and_op" "fetch_and_op" 7 => Role::Timed;
    "Compare_and_swap" "compare_and_swap" 7 => Role::Timed;
    "File_close" "file_close" 1 => Role::Timed;
    "File_sync" "file_sync" 1 => Role::Timed;
    "File_set_view" "file_set_view" 6 => Role::Timed;
    "File_set_size" "file_set_size" 2 => Role::Timed;
    "File_open" "file_open" 5 => Role::File(Access::Open);
    "File_read" "file_read" 5 large => Role::File(Access::Read(2));
    "File_read_all" "file_read_all" 5 large => Role::File(Access::Read(2));
    "File_read_at" "file_read_at" 6 large => Role::File(Access::Read(3));
    "File_read_at_all" "file_read_at_all" 6 large => Role::File(Access::Read(3));
    "File_read_shared" "file_read_shared" 5 large => Role::File(Access::Read(2));
    "File_read_ordered" "file_read_ordered" 5 large => Role::File(Access::Read(2));
    "File_iread" "file_iread" 5 large => Role::File(Access::Read(2));
    "File_iread_all" "file_iread_all" 5 large => Role::File(Access::Read(2));
    "File_iread_at" "file_iread_at" 6 large => Role::File(Access::Read(3));
    "File_iread_at_all" "file_iread_at_all" 6 large => Role::File(Access::Read(3));
    "File_iread_shared" "file_iread_shared" 5 large => Role::File(Access::Read(2));
    "File_read_all_begin" "file_read_all_begin" 4 large => Role::File(Access::Read(2));
    "File_read_at_all_begin" "file_read_at_all_begin" 5 large => Role::File(Access::Read(3));
    "File_read_ordered_begin" "file_read_ordered_begin" 4 large => Role::File(Access::Read(2));
    "File_write" "file_write" 5 large => Role::File(Access::Write(2));
    "File_write_all" "file_write_all" 5 large => Role::File(Access::Write(2));
    "File_write_at" "file_write_at" 6 large => Role::File(Access::Write(3));
    "File_write_at_all" "file_write_at_all" 6 large => Role::File(Access::Write(3));
    "File_write_shared" "file_write_shared" 5 large => Role::File(Access::Write(2));
    "File_write_ordered" "file_write_ordered" 5 large => Role::File(Access::Write(2));
    "File_iwrite" "file_iwrite" 5 large => Role::File(Access::Write(2));
    "File_iwrite_all" "file_iwrite_all" 5 large => Role::File(Access::Write(2));
    "File_iwrite_at" "file_iwrite_at" 6 large => Role::File(Access::Write(3));
    "File_iwrite_at_all" "file_iwrite_at_all" 6 large => Role::File(Access::Write(3));
    "File_iwrite_shared" "file_iwrite_shared" 5 large => Role::File(Access::Write(2));
    "File_write_all_begin" "file_write_all_begin" 4 large => Role::File(Access::Write(2));
    "File_write_at_all_begin" "file_write_at_all_begin" 5 large => Role::File(Access::Write(3));
    "File_write_ordered_begin" "file_write_ordered_begin" 4 large => Role::File(Access::Write(2));
}
