//! Communicators, groups and topologies.

use super::Role::{Close, FreeCommunicator, MakeCommunicator, Name, Transfer};
use super::roles::Way::{Bridge, Connect, CopyLater, FromGroup, FromParent, Spawn};
use super::{AMONG_ALL, LOOSE};

calls! {
    Attr_delete (comm: Comm, keyval: Keyval);
    Attr_get (comm: Comm, keyval: Keyval, attribute_val: Memory, flag: Flag out);
    Attr_put (comm: Comm, keyval: Keyval, attribute_val: Memory);
    Cart_coords (comm: Comm, rank: Rank, maxdims: Length, coords: Int[maxdims] out);
    Cart_create (comm_old: Comm, ndims: Length, dims: Int[ndims], periods: Flag[ndims], reorder: Flag,
        comm_cart: Comm made) => MakeCommunicator(FromParent(AMONG_ALL));
    Cart_get (comm: Comm, maxdims: Length, dims: Int[maxdims] out, periods: Flag[maxdims] out,
        coords: Int[maxdims] out);
    Cart_map (comm: Comm, ndims: Length, dims: Int[ndims], periods: Flag[ndims], newrank: Rank out);
    Cart_rank (comm: Comm, coords: Int[unstated], rank: Rank out);
    Cart_shift (comm: Comm, direction: Dimension, disp: Int, rank_source: Rank out, rank_dest: Rank out);
    Cart_sub (comm: Comm, remain_dims: Flag[unstated], newcomm: Comm made) => MakeCommunicator(FromParent(LOOSE));
    Cartdim_get (comm: Comm, ndims: Int out);
    Comm_accept (port_name: Text, info: Info, root: Root, comm: Comm, newcomm: Comm made) => MakeCommunicator(Connect);
    Comm_call_errhandler (comm: Comm, errorcode: Int);
    Comm_compare (comm1: Comm, comm2: Comm, result: Int out);
    Comm_connect (port_name: Text, info: Info, root: Root, comm: Comm, newcomm: Comm made) => MakeCommunicator(Connect);
    Comm_create (comm: Comm, group: Group, newcomm: Comm made) => MakeCommunicator(FromParent(AMONG_ALL));
    Comm_create_errhandler (comm_errhandler_fn: Callback, errhandler: Errhandler made);
    Comm_create_from_group (group: Group, stringtag: Text, info: Info, errhandler: Errhandler, newcomm: Comm made)
        => MakeCommunicator(FromGroup);
    Comm_create_group (comm: Comm, group: Group, tag: Tag, newcomm: Comm made) => MakeCommunicator(FromGroup);
    Comm_create_keyval (comm_copy_attr_fn: Callback, comm_delete_attr_fn: Callback, comm_keyval: Keyval out,
        extra_state: Memory);
    Comm_delete_attr (comm: Comm, comm_keyval: Keyval);
    Comm_disconnect (comm: Comm freed) => Close(LOOSE);
    Comm_dup (comm: Comm, newcomm: Comm made) => MakeCommunicator(FromParent(AMONG_ALL));
    Comm_dup_with_info (comm: Comm, info: Info, newcomm: Comm made) => MakeCommunicator(FromParent(AMONG_ALL));
    Comm_free (comm: Comm freed) => FreeCommunicator;
    Comm_free_keyval (comm_keyval: Keyval inout);
    Comm_get_attr (comm: Comm, comm_keyval: Keyval, attribute_val: Memory, flag: Flag out);
    Comm_get_errhandler (comm: Comm, errhandler: Errhandler made);
    Comm_get_info (comm: Comm, info_used: Info made);
    Comm_get_name (comm: Comm, comm_name: Text out, resultlen: Int out);
    Comm_get_parent (parent: Comm out);
    Comm_group (comm: Comm, group: Group made);
    Comm_idup (comm: Comm, newcomm: Comm made, request: Request made) => MakeCommunicator(CopyLater);
    Comm_idup_with_info (comm: Comm, info: Info, newcomm: Comm made, request: Request made)
        => MakeCommunicator(CopyLater);
    Comm_join (fd: Int, intercomm: Comm made) => Transfer;
    Comm_rank (comm: Comm, rank: Rank out);
    Comm_remote_group (comm: Comm, group: Group made);
    Comm_remote_size (comm: Comm, size: Int out);
    Comm_set_attr (comm: Comm, comm_keyval: Keyval, attribute_val: Memory);
    Comm_set_errhandler (comm: Comm, errhandler: Errhandler);
    Comm_set_info (comm: Comm, info: Info);
    Comm_set_name (comm: Comm, comm_name: Text) => Name;
    Comm_size (comm: Comm, size: Int out);
    Comm_spawn (command: Text, argv: Memory, maxprocs: Length, info: Info, root: Root, comm: Comm, intercomm: Comm made,
        array_of_errcodes: Int[unstated] out) => MakeCommunicator(Spawn);
    Comm_spawn_multiple (count: Length, array_of_commands: Memory, array_of_argv: Memory, array_of_maxprocs: Int[count],
        array_of_info: Info[count], root: Root, comm: Comm, intercomm: Comm made, array_of_errcodes: Int[unstated] out)
        => MakeCommunicator(Spawn);
    Comm_split (comm: Comm, color: Color, key: Int, newcomm: Comm made) => MakeCommunicator(FromParent(AMONG_ALL));
    Comm_split_type (comm: Comm, split_type: Int, key: Int, info: Info, newcomm: Comm made)
        => MakeCommunicator(FromParent(AMONG_ALL));
    Comm_test_inter (comm: Comm, flag: Flag out);
    Dims_create (nnodes: Length, ndims: Length, dims: Int[ndims] inout);
    Dist_graph_create (comm_old: Comm, n: Length, sources: Rank[n], degrees: Int[n], destinations: Rank[unstated],
        weights: Int[unstated], info: Info, reorder: Flag, comm_dist_graph: Comm made)
        => MakeCommunicator(FromParent(AMONG_ALL));
    Dist_graph_create_adjacent (comm_old: Comm, indegree: Length, sources: Rank[indegree], sourceweights: Int[indegree],
        outdegree: Length, destinations: Rank[outdegree], destweights: Int[outdegree], info: Info, reorder: Flag,
        comm_dist_graph: Comm made) => MakeCommunicator(FromParent(AMONG_ALL));
    Dist_graph_neighbors (comm: Comm, maxindegree: Length, sources: Rank[maxindegree] out,
        sourceweights: Int[maxindegree] out, maxoutdegree: Length, destinations: Rank[maxoutdegree] out,
        destweights: Int[maxoutdegree] out);
    Dist_graph_neighbors_count (comm: Comm, indegree: Int out, outdegree: Int out, weighted: Flag out);
    Graph_create (comm_old: Comm, nnodes: Length, index: Int[nnodes], edges: Rank[unstated], reorder: Flag,
        comm_graph: Comm made) => MakeCommunicator(FromParent(AMONG_ALL));
    Graph_get (comm: Comm, maxindex: Length, maxedges: Length, index: Int[maxindex] out, edges: Rank[maxedges] out);
    Graph_map (comm: Comm, nnodes: Length, index: Int[nnodes], edges: Rank[unstated], newrank: Rank out);
    Graph_neighbors (comm: Comm, rank: Rank, maxneighbors: Length, neighbors: Rank[maxneighbors] out);
    Graph_neighbors_count (comm: Comm, rank: Rank, nneighbors: Int out);
    Graphdims_get (comm: Comm, nnodes: Int out, nedges: Int out);
    Group_compare (group1: Group, group2: Group, result: Int out);
    Group_difference (group1: Group, group2: Group, newgroup: Group made);
    Group_excl (group: Group, n: Length, ranks: Rank[n], newgroup: Group made);
    Group_free (group: Group freed);
    Group_from_session_pset (session: Session, pset_name: Text, newgroup: Group made);
    Group_incl (group: Group, n: Length, ranks: Rank[n], newgroup: Group made);
    Group_intersection (group1: Group, group2: Group, newgroup: Group made);
    Group_range_excl (group: Group, n: Length, ranges: Memory, newgroup: Group made);
    Group_range_incl (group: Group, n: Length, ranges: Memory, newgroup: Group made);
    Group_rank (group: Group, rank: Rank out);
    Group_size (group: Group, size: Int out);
    Group_translate_ranks (group1: Group, n: Length, ranks1: Rank[n], group2: Group, ranks2: Rank[n] out);
    Group_union (group1: Group, group2: Group, newgroup: Group made);
    Intercomm_create (local_comm: Comm, local_leader: Rank, peer_comm: Comm, remote_leader: Rank, tag: Tag,
        newintercomm: Comm made) => MakeCommunicator(Bridge);
    Intercomm_create_from_groups (local_group: Group, local_leader: Rank, remote_group: Group, remote_leader: Rank,
        stringtag: Text, info: Info, errhandler: Errhandler, newintercomm: Comm made) => MakeCommunicator(FromGroup);
    Intercomm_merge (intercomm: Comm, high: Flag, newintracomm: Comm made) => MakeCommunicator(FromParent(AMONG_ALL));
    Keyval_create (copy_fn: Callback, delete_fn: Callback, keyval: Keyval out, extra_state: Memory);
    Keyval_free (keyval: Keyval inout);
    Topo_test (comm: Comm, status: Int out);
}
