//! Datatypes, packing and reduction operations.

use super::Role::{Datatype, Unwrapped};
use super::roles::DatatypeAction::{Forget, Make, SetName};

calls! {
    Address (location: Memory, address: Address out);
    Aint_add (base: Address, disp: Address) => Unwrapped;
    Aint_diff (addr1: Address, addr2: Address) => Unwrapped;
    Get_address (location: Memory, address: Address out);
    Op_commutative (op: Op, commute: Flag out);
    Op_create large (user_fn: Callback, commute: Flag, op: Op made);
    Op_free (op: Op freed);
    Pack large (inbuf: SendBuffer, incount: Count, datatype: Datatype, outbuf: Memory, outsize: Count,
        position: Displacement inout, comm: Comm);
    Pack_external large (datarep: Text, inbuf: SendBuffer, incount: Count, datatype: Datatype, outbuf: Memory,
        outsize: Address, position: Address inout);
    Pack_external_size large (datarep: Text, incount: Count, datatype: Datatype, size: Address out);
    Pack_size large (incount: Count, datatype: Datatype, comm: Comm, size: Count out);
    Reduce_local large (inbuf: SendBuffer, inoutbuf: Buffer, count: Count, datatype: Datatype, op: Op);
    Type_commit (datatype: Datatype inout);
    Type_contiguous large (count: Count, oldtype: Datatype, newtype: Datatype made) => Datatype(Make);
    Type_create_darray large (size: Int, rank: Int, ndims: Length, array_of_gsizes: Count[ndims],
        array_of_distribs: Distribution[ndims], array_of_dargs: Distribution[ndims], array_of_psizes: Int[ndims],
        order: Order, oldtype: Datatype, newtype: Datatype made) => Datatype(Make);
    Type_create_f90_complex (p: Int, r: Int, newtype: Datatype out);
    Type_create_f90_integer (r: Int, newtype: Datatype out);
    Type_create_f90_real (p: Int, r: Int, newtype: Datatype out);
    Type_create_hindexed large (count: Count, array_of_blocklengths: Count[count],
        array_of_displacements: Address[count], oldtype: Datatype, newtype: Datatype made) => Datatype(Make);
    Type_create_hindexed_block large (count: Count, blocklength: Count, array_of_displacements: Address[count],
        oldtype: Datatype, newtype: Datatype made) => Datatype(Make);
    Type_create_hvector large (count: Count, blocklength: Count, stride: Address, oldtype: Datatype,
        newtype: Datatype made) => Datatype(Make);
    Type_create_indexed_block large (count: Count, blocklength: Count, array_of_displacements: Displacement[count],
        oldtype: Datatype, newtype: Datatype made) => Datatype(Make);
    Type_create_keyval (type_copy_attr_fn: Callback, type_delete_attr_fn: Callback, type_keyval: Keyval out,
        extra_state: Memory);
    Type_create_resized large (oldtype: Datatype, lb: Address, extent: Address, newtype: Datatype made)
        => Datatype(Make);
    Type_create_struct large (count: Count, array_of_blocklengths: Count[count], array_of_displacements: Address[count],
        array_of_types: Datatype[count], newtype: Datatype made) => Datatype(Make);
    Type_create_subarray large (ndims: Length, array_of_sizes: Count[ndims], array_of_subsizes: Count[ndims],
        array_of_starts: Displacement[ndims], order: Order, oldtype: Datatype, newtype: Datatype made)
        => Datatype(Make);
    Type_delete_attr (datatype: Datatype, type_keyval: Keyval);
    Type_dup (oldtype: Datatype, newtype: Datatype made) => Datatype(Make);
    Type_extent (datatype: Datatype, extent: Address out);
    Type_free (datatype: Datatype freed) => Datatype(Forget);
    Type_free_keyval (type_keyval: Keyval inout);
    Type_get_attr (datatype: Datatype, type_keyval: Keyval, attribute_val: Memory, flag: Flag out);
    Type_get_contents (datatype: Datatype, max_integers: Length, max_addresses: Length, max_datatypes: Length,
        array_of_integers: Int[max_integers] out, array_of_addresses: Address[max_addresses] out,
        array_of_datatypes: Datatype[max_datatypes] out);
    Type_get_contents_c (datatype: Datatype, max_integers: LargeCount, max_addresses: LargeCount,
        max_large_counts: LargeCount, max_datatypes: LargeCount, array_of_integers: Int[max_integers] out,
        array_of_addresses: Address[max_addresses] out, array_of_large_counts: LargeCount[max_large_counts] out,
        array_of_datatypes: Datatype[max_datatypes] out);
    Type_get_envelope (datatype: Datatype, num_integers: Int out, num_addresses: Int out, num_datatypes: Int out,
        combiner: Int out);
    Type_get_envelope_c (datatype: Datatype, num_integers: LargeCount out, num_addresses: LargeCount out,
        num_large_counts: LargeCount out, num_datatypes: LargeCount out, combiner: Int out);
    Type_get_extent large (datatype: Datatype, lb: Address out, extent: Address out);
    Type_get_extent_x (datatype: Datatype, lb: LargeCount out, extent: LargeCount out);
    Type_get_name (datatype: Datatype, type_name: Text out, resultlen: Int out);
    Type_get_true_extent large (datatype: Datatype, true_lb: Address out, true_extent: Address out);
    Type_get_true_extent_x (datatype: Datatype, true_lb: LargeCount out, true_extent: LargeCount out);
    Type_get_value_index (value_type: Datatype, index_type: Datatype, pair_type: Datatype out);
    Type_hindexed (count: Length, array_of_blocklengths: Int[count], array_of_displacements: Address[count],
        oldtype: Datatype, newtype: Datatype made) => Datatype(Make);
    Type_hvector (count: Length, blocklength: Int, stride: Address, oldtype: Datatype, newtype: Datatype made)
        => Datatype(Make);
    Type_indexed large (count: Count, array_of_blocklengths: Count[count], array_of_displacements: Displacement[count],
        oldtype: Datatype, newtype: Datatype made) => Datatype(Make);
    Type_lb (datatype: Datatype, displacement: Address out);
    Type_match_size (typeclass: Int, size: Int, datatype: Datatype out);
    Type_set_attr (datatype: Datatype, type_keyval: Keyval, attribute_val: Memory);
    Type_set_name (datatype: Datatype, type_name: Text) => Datatype(SetName);
    Type_size large (datatype: Datatype, size: Count out);
    Type_size_x (datatype: Datatype, size: LargeCount out);
    Type_struct (count: Length, array_of_blocklengths: Int[count], array_of_displacements: Address[count],
        array_of_types: Datatype[count], newtype: Datatype made) => Datatype(Make);
    Type_ub (datatype: Datatype, displacement: Address out);
    Type_vector large (count: Count, blocklength: Count, stride: Displacement, oldtype: Datatype,
        newtype: Datatype made) => Datatype(Make);
    Unpack large (inbuf: Memory, insize: Count, position: Displacement inout, outbuf: ReceiveBuffer, outcount: Count,
        datatype: Datatype, comm: Comm);
    Unpack_external large (datarep: Text, inbuf: Memory, insize: Address, position: Address inout,
        outbuf: ReceiveBuffer, outcount: Count, datatype: Datatype);
}
