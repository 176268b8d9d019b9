//! Point-to-point and partitioned communication.

use super::Role::{Buffer, Message, Partitioned, Transfer};
use super::roles::BufferAction::{Attach, Detach, Flush};
use super::roles::MessageShape::{
    MatchingPoll, MatchingProbe, Poll, Probe, Receive, Send, SendAndReceive, SendAndReplace,
};
use super::roles::PartitionAction::{MakeReceive, MakeSend, Ready};
use super::{BUFFERED_SEND, SEND, SYNCHRONOUS_SEND};

calls! {
    Bsend large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm)
        => Message(Send(BUFFERED_SEND));
    Bsend_init large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm,
        request: Request made) => Message(Send(BUFFERED_SEND));
    Buffer_attach large (buffer: Memory, size: Count);
    Buffer_detach large (buffer_addr: Memory, size: Count out) => Buffer(Detach);
    Buffer_flush () => Buffer(Flush);
    Buffer_iflush (request: Request made) => Transfer;
    Comm_attach_buffer large (comm: Comm, buffer: Memory, size: Count) => Buffer(Attach);
    Comm_detach_buffer large (comm: Comm, buffer_addr: Memory, size: Count out) => Buffer(Detach);
    Comm_flush_buffer (comm: Comm) => Buffer(Flush);
    Comm_iflush_buffer (comm: Comm, request: Request made) => Transfer;
    Ibsend large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm,
        request: Request made) => Message(Send(BUFFERED_SEND));
    Improbe (source: Source, tag: ReceiveTag, comm: Comm, flag: Flag out, message: Message made, status: Status out)
        => Message(MatchingPoll);
    Imrecv large (buf: ReceiveBuffer, count: Count, datatype: Datatype, message: Message freed, request: Request made)
        => Transfer;
    Iprobe (source: Source, tag: ReceiveTag, comm: Comm, flag: Flag out, status: Status out) => Message(Poll);
    Irecv large (buf: ReceiveBuffer, count: Count, datatype: Datatype, source: Source, tag: ReceiveTag, comm: Comm,
        request: Request made) => Message(Receive);
    Irsend large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm,
        request: Request made) => Message(Send(SEND));
    Isend large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm,
        request: Request made) => Message(Send(SEND));
    Isendrecv large (sendbuf: SendBuffer, sendcount: Count, sendtype: Datatype, dest: Destination, sendtag: Tag,
        recvbuf: ReceiveBuffer, recvcount: Count, recvtype: Datatype, source: Source, recvtag: ReceiveTag, comm: Comm,
        request: Request made) => Message(SendAndReceive);
    Isendrecv_replace large (buf: Buffer, count: Count, datatype: Datatype, dest: Destination, sendtag: Tag,
        source: Source, recvtag: ReceiveTag, comm: Comm, request: Request made) => Message(SendAndReplace);
    Issend large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm,
        request: Request made) => Message(Send(SYNCHRONOUS_SEND));
    Mprobe (source: Source, tag: ReceiveTag, comm: Comm, message: Message made, status: Status out)
        => Message(MatchingProbe);
    Mrecv large (buf: ReceiveBuffer, count: Count, datatype: Datatype, message: Message freed, status: Status out)
        => Transfer;
    Pready (partition: Partition, request: Request) => Partitioned(Ready);
    Pready_list (length: Length, array_of_partitions: Partition[length], request: Request) => Partitioned(Ready);
    Pready_range (partition_low: Partition, partition_high: Partition, request: Request) => Partitioned(Ready);
    Precv_init (buf: ReceiveBuffer, partitions: Length, count: LargeCount, datatype: Datatype, source: Source, tag: Tag,
        comm: Comm, info: Info, request: Request made) => Partitioned(MakeReceive);
    Probe (source: Source, tag: ReceiveTag, comm: Comm, status: Status out) => Message(Probe);
    Psend_init (buf: SendBuffer, partitions: Length, count: LargeCount, datatype: Datatype, dest: Destination, tag: Tag,
        comm: Comm, info: Info, request: Request made) => Partitioned(MakeSend);
    Recv large (buf: ReceiveBuffer, count: Count, datatype: Datatype, source: Source, tag: ReceiveTag, comm: Comm,
        status: Status out) => Message(Receive);
    Recv_init large (buf: ReceiveBuffer, count: Count, datatype: Datatype, source: Source, tag: ReceiveTag, comm: Comm,
        request: Request made) => Message(Receive);
    Rsend large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm)
        => Message(Send(SEND));
    Rsend_init large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm,
        request: Request made) => Message(Send(SEND));
    Send large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm)
        => Message(Send(SEND));
    Send_init large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm,
        request: Request made) => Message(Send(SEND));
    Sendrecv large (sendbuf: SendBuffer, sendcount: Count, sendtype: Datatype, dest: Destination, sendtag: Tag,
        recvbuf: ReceiveBuffer, recvcount: Count, recvtype: Datatype, source: Source, recvtag: ReceiveTag, comm: Comm,
        status: Status out) => Message(SendAndReceive);
    Sendrecv_replace large (buf: Buffer, count: Count, datatype: Datatype, dest: Destination, sendtag: Tag,
        source: Source, recvtag: ReceiveTag, comm: Comm, status: Status out) => Message(SendAndReplace);
    Session_attach_buffer large (session: Session, buffer: Memory, size: Count) => Buffer(Attach);
    Session_detach_buffer large (session: Session, buffer_addr: Memory, size: Count out) => Buffer(Detach);
    Session_flush_buffer (session: Session) => Buffer(Flush);
    Session_iflush_buffer (session: Session, request: Request made) => Transfer;
    Ssend large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm)
        => Message(Send(SYNCHRONOUS_SEND));
    Ssend_init large (buf: SendBuffer, count: Count, datatype: Datatype, dest: Destination, tag: Tag, comm: Comm,
        request: Request made) => Message(Send(SYNCHRONOUS_SEND));
}
