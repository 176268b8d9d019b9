//! MPI handles, statuses and the arguments of calls, on both MPIs.

use crate::programs::{MPIS, compile, with_mpi};
use crate::session::{Debugger, assert_has};

fn check_c_handles(d: &mut Debugger) {
    d.gives("print half", "[0,2] communicator [0,2], from MPI_Comm_split at @split\n[1,3] communicator [1,3], from MPI_Comm_split at @split");
    d.gives("print world, self, null, plain, sum", "[0:3] world = MPI_COMM_WORLD [0:3], self = MPI_COMM_SELF, null = MPI_COMM_NULL, plain = MPI_DOUBLE, sum = MPI_SUM");
    d.has("print reversed", &["[0:3] \"backwards\" [0:3] in the order 3 2 1 0, from"]);
    d.has("[1] print bridge", &["[1,3] facing [0,2], from MPI_Intercomm_create"]);
    d.has("[0] print stale", &["unknown communicator (0x"]);
    d.gives("print column", "[0:3] 24 bytes, from MPI_Type_vector(3, 2, 10, MPI_INT) at @vector");
    d.has("print both", &["MPI_Type_create_struct(2, {1, 4}, {0, 8}, {MPI_Type_contiguous(2, MPI_FLOAT), MPI_CHAR})"]);
    d.has(
        "print corner",
        &["\"corner\", 16 bytes, from MPI_Type_create_subarray(2, {4, 4}, {2, 2}, {0, 1}, MPI_ORDER_C, MPI_INT)"],
    );
    d.has(
        "[3] print requests",
        &[
            "[0] = MPI_Irecv from any rank, tag 7, 16 bytes, in MPI_COMM_WORLD (@irecv)",
            "[1] = MPI_Irecv from rank 1, tag 8, 4 bytes, in the communicator from MPI_Comm_split",
            "[2] = MPI_REQUEST_NULL",
        ],
    );
    d.has("print idle", &["[0:3] inactive MPI_Send_init to rank 0, tag 1"]);
    d.has("[2] print status", &["MPI_SOURCE = 2", "MPI_TAG = 9", "bytes = 12"]);
}

#[test]
fn handles_print_as_what_they_are_live_and_in_a_snapshot() {
    for mpi in MPIS {
        let mut d = Debugger::ranks(4, &with_mpi("handles.c", mpi)).at("@look");
        check_c_handles(&mut d);
        d.gives("print half == world || status.MPI_TAG != 9", "[0:3] 0");
        assert!(!d.run("print -raw column; print/x half").contains("MPI_"));
        d.run("snapshot saved -full");
        let mut cores = Debugger::with(&[], Some(&with_mpi("handles.c", mpi)));
        cores.run(&format!("core {}", d.home.path("saved").display()));
        check_c_handles(&mut cores);
    }
}

#[test]
fn predefined_handles_have_the_headers_names_without_the_recorder() {
    let types = "CHAR SIGNED_CHAR UNSIGNED_CHAR BYTE WCHAR SHORT UNSIGNED_SHORT INT UNSIGNED LONG UNSIGNED_LONG FLOAT DOUBLE \
        LONG_DOUBLE LONG_LONG_INT UNSIGNED_LONG_LONG PACKED FLOAT_INT DOUBLE_INT LONG_INT SHORT_INT 2INT LONG_DOUBLE_INT COMPLEX \
        DOUBLE_COMPLEX LOGICAL REAL DOUBLE_PRECISION INTEGER 2INTEGER 2REAL 2DOUBLE_PRECISION CHARACTER REAL4 REAL8 COMPLEX8 \
        COMPLEX16 INTEGER1 INTEGER2 INTEGER4 INTEGER8 INT8_T INT16_T INT32_T INT64_T UINT8_T UINT16_T UINT32_T UINT64_T C_BOOL \
        C_FLOAT_COMPLEX C_DOUBLE_COMPLEX C_LONG_DOUBLE_COMPLEX AINT OFFSET COUNT CXX_BOOL CXX_FLOAT_COMPLEX CXX_DOUBLE_COMPLEX \
        CXX_LONG_DOUBLE_COMPLEX DATATYPE_NULL";
    let operations = "MAX MIN SUM PROD LAND BAND LOR BOR LXOR BXOR MINLOC MAXLOC REPLACE NO_OP OP_NULL";
    let [types, operations] =
        [types, operations].map(|all| Vec::from_iter(all.split_whitespace().map(|it| format!("MPI_{it}"))));
    let header = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("predefined.h");
    std::fs::write(
        &header,
        format!("#define PREDEFINED {}\n#define OPERATIONS {}\n", types.join(","), operations.join(",")),
    )
    .unwrap();
    for mpi in MPIS {
        let program = compile("handles.c", &format!("mpicc.{mpi} -include {}", header.display()));
        let mut d = Debugger::with(&["--no-record", "-n", "2", &program.path], Some(&program)).at("@look");
        for (array, names) in [("types", &types), ("operations", &operations)] {
            let shown = d.run(&format!("print {array}"));
            assert_eq!(&Vec::from_iter(shown.lines().filter_map(|line| line.split(" = ").nth(1))), names);
        }
        d.gives(
            &format!(
                "print {}",
                types
                    .iter()
                    .enumerate()
                    .map(|(at, name)| format!("types[{at}] == {name}"))
                    .collect::<Vec<_>>()
                    .join(" && ")
            ),
            "[0:1] 1",
        );
        d.has("[0] print world, half", &["world = MPI_COMM_WORLD, half = unknown communicator (0x", "no recorder"]);
        d.has("break MPI_Waitall; cont", &["in MPI_Waitall(count = 3"]);
    }
}

#[test]
fn fortran_says_which_handle_an_integer_is() {
    for mpi in MPIS {
        let mut d = Debugger::ranks(2, &with_mpi("handles.f90", mpi)).at("@look");
        d.gives("[1] print half -format comm", "[1] communicator [1], from MPI_Comm_split at @split");
        d.gives("print kind -format type", "[0:1] MPI_DOUBLE_PRECISION");
        d.gives("print op -format op", "[0:1] MPI_SUM");
        d.has("print comms -format comm", &["(1) = MPI_COMM_SELF", "(2) = MPI_COMM_NULL"]);
        d.gives("print column -format type", "[0:1] 12 bytes, from MPI_Type_vector(3, 1, 2, MPI_INTEGER) at @vector");
        d.gives(
            "print request -format request",
            "[0:1] MPI_Irecv from rank 0, tag 7, 8 bytes, in MPI_COMM_WORLD (@irecv)",
        );
        d.has("[1] print status -format status", &["MPI_SOURCE = 1", "bytes = 8"]);
        d.has("print 12345 -format comm", &["unknown communicator (0x3039)"]);
        d.run("break @modern; cont");
        d.gives("print copy, kind", "[0:1] copy = communicator [0:1], from MPI_Comm_dup at @dup, kind = MPI_REAL");
    }
}

#[test]
fn a_stop_in_a_call_shows_its_arguments() {
    for mpi in MPIS {
        let mut d = Debugger::ranks(2, &with_mpi("handles.c", mpi));
        let stop = d.run("break MPI_Sendrecv -if sendtag == 9 && source == MPI_ANY_SOURCE; break MPI_Allreduce -if comm == MPI_COMM_WORLD && op != MPI_SUM; run; wait");
        assert_has(
            &stop,
            &["[1] in MPI_Sendrecv(sendcount = 3, sendtype = MPI_INT, dest = 1, sendtag = 9, recvcount = 5"],
        );
        d.has("[1] where -args", &["source = MPI_ANY_SOURCE", "recvtag = MPI_ANY_TAG", "comm = MPI_COMM_WORLD"]);
        d.has("cont", &["[0:1] in MPI_Allreduce(sendbuf = MPI_IN_PLACE, count = 2, datatype = MPI_INT, op = MPI_MAX"]);
        d.gives(
            "print comm == half, datatype, idle == MPI_REQUEST_NULL, *(int *)recvbuf",
            "[0:1] comm == half = 0, datatype = MPI_INT, idle == MPI_REQUEST_NULL = 0, *(int *)recvbuf = 0",
        );
        d.has("frame 0; locals; print count + 1", &["recvbuf = 0x", "[0:1] 3"]);
        d.has("cont", &["deadlock"]);
        d.has("[0] where -args", &["array_of_requests", "MPI_Irecv from any rank, tag 7"]);
    }
}
