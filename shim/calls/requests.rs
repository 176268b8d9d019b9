//! Requests and statuses.

use super::Role::Request;
use super::roles::RequestAction::{Cancel, Free, Peek, Start, Test, Wait};
use super::roles::Requests::{All, Any, One, Several};

calls! {
    Cancel (request: Request inout) => Request(Cancel);
    Get_count large (status: Status, datatype: Datatype, count: Count out);
    Get_elements large (status: Status, datatype: Datatype, count: Count out);
    Get_elements_x (status: Status, datatype: Datatype, count: LargeCount out);
    Grequest_complete (request: Request);
    Grequest_start (query_fn: Callback, free_fn: Callback, cancel_fn: Callback, extra_state: Memory,
        request: Request made);
    Parrived (request: Request, partition: Partition, flag: Flag out) => Request(Peek(One));
    Request_free (request: Request freed) => Request(Free);
    Request_get_status (request: Request, flag: Flag out, status: Status out) => Request(Peek(One));
    Request_get_status_all (count: Length, array_of_requests: Request[count], flag: Flag out,
        array_of_statuses: Status[count] out) => Request(Peek(All));
    Request_get_status_any (count: Length, array_of_requests: Request[count], index: Int out, flag: Flag out,
        status: Status out) => Request(Peek(Any));
    Request_get_status_some (count: Length, array_of_requests: Request[count], outcount: Int out,
        array_of_indices: Int[count] out, array_of_statuses: Status[count] out) => Request(Peek(Several));
    Start (request: Request inout) => Request(Start(One));
    Startall (count: Length, array_of_requests: Request[count] inout) => Request(Start(All));
    Status_get_error (status: Status, error: Int out);
    Status_get_source (status: Status, source: Int out);
    Status_get_tag (status: Status, tag: Tag out);
    Status_set_cancelled (status: Status inout, flag: Flag);
    Status_set_elements large (status: Status inout, datatype: Datatype, count: Count);
    Status_set_elements_x (status: Status inout, datatype: Datatype, count: LargeCount);
    Status_set_error (status: Status inout, error: Int);
    Status_set_source (status: Status inout, source: Int);
    Status_set_tag (status: Status inout, tag: Tag);
    Test (request: Request inout, flag: Flag out, status: Status out) => Request(Test(One));
    Test_cancelled (status: Status, flag: Flag out);
    Testall (count: Length, array_of_requests: Request[count] inout, flag: Flag out,
        array_of_statuses: Status[count] out) => Request(Test(All));
    Testany (count: Length, array_of_requests: Request[count] inout, index: Int out, flag: Flag out, status: Status out)
        => Request(Test(Any));
    Testsome (count: Length, array_of_requests: Request[count] inout, outcount: Int out,
        array_of_indices: Int[count] out, array_of_statuses: Status[count] out) => Request(Test(Several));
    Wait (request: Request inout, status: Status out) => Request(Wait(One));
    Waitall (count: Length, array_of_requests: Request[count] inout, array_of_statuses: Status[count] out)
        => Request(Wait(All));
    Waitany (count: Length, array_of_requests: Request[count] inout, index: Int out, status: Status out)
        => Request(Wait(Any));
    Waitsome (count: Length, array_of_requests: Request[count] inout, outcount: Int out,
        array_of_indices: Int[count] out, array_of_statuses: Status[count] out) => Request(Wait(Several));
}
