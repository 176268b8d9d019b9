//! The collectives, each in its blocking, nonblocking and persistent form.

use super::roles::Amount::{At, Unknown, UnlessInPlace};
use super::roles::Input::{AllIfCounted, Counted, LowerRanks, Neighbours, Root};
use super::roles::{among_all, loose, rooted, taking};
use super::{FROM_ROOT, LOOSE, TO_ROOT};

collectives! {
    Barrier Ibarrier Barrier_init (comm: Comm) => among_all(Unknown);
    Bcast Ibcast Bcast_init large (buffer: Buffer, count: Count, datatype: Datatype, root: Root, comm: Comm)
        => rooted(FROM_ROOT, At(1));
    Scatter Iscatter Scatter_init large (sendbuf: SendBuffer, sendcount: Count, sendtype: Datatype,
        recvbuf: ReceiveBuffer, recvcount: Count, recvtype: Datatype, root: Root, comm: Comm)
        => rooted(FROM_ROOT, UnlessInPlace(3, 1));
    Scatterv Iscatterv Scatterv_init large (sendbuf: SendBuffer, sendcounts: Count[members],
        displs: Displacement[members], sendtype: Datatype, recvbuf: ReceiveBuffer, recvcount: Count, recvtype: Datatype,
        root: Root, comm: Comm) => taking(Root(5), rooted(LOOSE, Unknown));
    Gather Igather Gather_init large (sendbuf: SendBuffer, sendcount: Count, sendtype: Datatype, recvbuf: ReceiveBuffer,
        recvcount: Count, recvtype: Datatype, root: Root, comm: Comm) => rooted(TO_ROOT, UnlessInPlace(0, 4));
    Gatherv Igatherv Gatherv_init large (sendbuf: SendBuffer, sendcount: Count, sendtype: Datatype,
        recvbuf: ReceiveBuffer, recvcounts: Count[members], displs: Displacement[members], recvtype: Datatype,
        root: Root, comm: Comm) => taking(Counted(4, 6), rooted(LOOSE, Unknown));
    Reduce Ireduce Reduce_init large (sendbuf: SendBuffer, recvbuf: ReceiveBuffer, count: Count, datatype: Datatype,
        op: Op, root: Root, comm: Comm) => rooted(TO_ROOT, At(2));
    Allreduce Iallreduce Allreduce_init large (sendbuf: SendBuffer, recvbuf: ReceiveBuffer, count: Count,
        datatype: Datatype, op: Op, comm: Comm) => among_all(At(2));
    Allgather Iallgather Allgather_init large (sendbuf: SendBuffer, sendcount: Count, sendtype: Datatype,
        recvbuf: ReceiveBuffer, recvcount: Count, recvtype: Datatype, comm: Comm) => among_all(At(4));
    Allgatherv Iallgatherv Allgatherv_init large (sendbuf: SendBuffer, sendcount: Count, sendtype: Datatype,
        recvbuf: ReceiveBuffer, recvcounts: Count[members], displs: Displacement[members], recvtype: Datatype,
        comm: Comm) => taking(Counted(4, 6), loose(Unknown));
    Alltoall Ialltoall Alltoall_init large (sendbuf: SendBuffer, sendcount: Count, sendtype: Datatype,
        recvbuf: ReceiveBuffer, recvcount: Count, recvtype: Datatype, comm: Comm) => among_all(At(4));
    Alltoallv Ialltoallv Alltoallv_init large (sendbuf: SendBuffer, sendcounts: Count[members],
        sdispls: Displacement[members], sendtype: Datatype, recvbuf: ReceiveBuffer, recvcounts: Count[members],
        rdispls: Displacement[members], recvtype: Datatype, comm: Comm) => taking(Counted(5, 7), loose(Unknown));
    Alltoallw Ialltoallw Alltoallw_init large (sendbuf: SendBuffer, sendcounts: Count[members],
        sdispls: Displacement[members], sendtypes: Datatype[members], recvbuf: ReceiveBuffer,
        recvcounts: Count[members], rdispls: Displacement[members], recvtypes: Datatype[members], comm: Comm)
        => taking(Counted(5, 7), loose(Unknown));
    Reduce_scatter Ireduce_scatter Reduce_scatter_init large (sendbuf: SendBuffer, recvbuf: ReceiveBuffer,
        recvcounts: Count[members], datatype: Datatype, op: Op, comm: Comm)
        => taking(AllIfCounted(2, 3), loose(Unknown));
    Reduce_scatter_block Ireduce_scatter_block Reduce_scatter_block_init large (sendbuf: SendBuffer,
        recvbuf: ReceiveBuffer, recvcount: Count, datatype: Datatype, op: Op, comm: Comm) => among_all(At(2));
    Scan Iscan Scan_init large (sendbuf: SendBuffer, recvbuf: ReceiveBuffer, count: Count, datatype: Datatype, op: Op,
        comm: Comm) => taking(LowerRanks, loose(At(2)));
    Exscan Iexscan Exscan_init large (sendbuf: SendBuffer, recvbuf: ReceiveBuffer, count: Count, datatype: Datatype,
        op: Op, comm: Comm) => taking(LowerRanks, loose(At(2)));
    Neighbor_allgather Ineighbor_allgather Neighbor_allgather_init large (sendbuf: SendBuffer, sendcount: Count,
        sendtype: Datatype, recvbuf: ReceiveBuffer, recvcount: Count, recvtype: Datatype, comm: Comm)
        => taking(Neighbours(4, 5), loose(Unknown));
    Neighbor_allgatherv Ineighbor_allgatherv Neighbor_allgatherv_init large (sendbuf: SendBuffer, sendcount: Count,
        sendtype: Datatype, recvbuf: ReceiveBuffer, recvcounts: Count[sources], displs: Displacement[sources],
        recvtype: Datatype, comm: Comm) => taking(Neighbours(4, 6), loose(Unknown));
    Neighbor_alltoall Ineighbor_alltoall Neighbor_alltoall_init large (sendbuf: SendBuffer, sendcount: Count,
        sendtype: Datatype, recvbuf: ReceiveBuffer, recvcount: Count, recvtype: Datatype, comm: Comm)
        => taking(Neighbours(4, 5), loose(Unknown));
    Neighbor_alltoallv Ineighbor_alltoallv Neighbor_alltoallv_init large (sendbuf: SendBuffer,
        sendcounts: Count[destinations], sdispls: Displacement[destinations], sendtype: Datatype,
        recvbuf: ReceiveBuffer, recvcounts: Count[sources], rdispls: Displacement[sources], recvtype: Datatype,
        comm: Comm) => taking(Neighbours(5, 7), loose(Unknown));
    Neighbor_alltoallw Ineighbor_alltoallw Neighbor_alltoallw_init large (sendbuf: SendBuffer,
        sendcounts: Count[destinations], sdispls: Address[destinations], sendtypes: Datatype[destinations],
        recvbuf: ReceiveBuffer, recvcounts: Count[sources], rdispls: Address[sources], recvtypes: Datatype[sources],
        comm: Comm) => taking(Neighbours(5, 7), loose(Unknown));
}
