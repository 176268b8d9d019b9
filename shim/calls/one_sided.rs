//! One-sided communication.

use super::AMONG_ALL;
use super::Role::{Close, Name, Open, Transfer, Window};
use super::roles::WindowAction::{Complete, Fence, Flush, Hint, Lock, Post, Start, Test, Unlock, Wait};

calls! {
    Accumulate large (origin_addr: SendBuffer, origin_count: Count, origin_datatype: Datatype, target_rank: Target,
        target_disp: Address, target_count: Count, target_datatype: Datatype, op: Op, win: Window) => Transfer;
    Compare_and_swap (origin_addr: SendBuffer, compare_addr: SendBuffer, result_addr: ReceiveBuffer, datatype: Datatype,
        target_rank: Target, target_disp: Address, win: Window) => Transfer;
    Fetch_and_op (origin_addr: SendBuffer, result_addr: ReceiveBuffer, datatype: Datatype, target_rank: Target,
        target_disp: Address, op: Op, win: Window) => Transfer;
    Get large (origin_addr: ReceiveBuffer, origin_count: Count, origin_datatype: Datatype, target_rank: Target,
        target_disp: Address, target_count: Count, target_datatype: Datatype, win: Window) => Transfer;
    Get_accumulate large (origin_addr: SendBuffer, origin_count: Count, origin_datatype: Datatype,
        result_addr: ReceiveBuffer, result_count: Count, result_datatype: Datatype, target_rank: Target,
        target_disp: Address, target_count: Count, target_datatype: Datatype, op: Op, win: Window) => Transfer;
    Put large (origin_addr: SendBuffer, origin_count: Count, origin_datatype: Datatype, target_rank: Target,
        target_disp: Address, target_count: Count, target_datatype: Datatype, win: Window) => Transfer;
    Raccumulate large (origin_addr: SendBuffer, origin_count: Count, origin_datatype: Datatype, target_rank: Target,
        target_disp: Address, target_count: Count, target_datatype: Datatype, op: Op, win: Window,
        request: Request made) => Transfer;
    Rget large (origin_addr: ReceiveBuffer, origin_count: Count, origin_datatype: Datatype, target_rank: Target,
        target_disp: Address, target_count: Count, target_datatype: Datatype, win: Window, request: Request made)
        => Transfer;
    Rget_accumulate large (origin_addr: SendBuffer, origin_count: Count, origin_datatype: Datatype,
        result_addr: ReceiveBuffer, result_count: Count, result_datatype: Datatype, target_rank: Target,
        target_disp: Address, target_count: Count, target_datatype: Datatype, op: Op, win: Window,
        request: Request made) => Transfer;
    Rput large (origin_addr: SendBuffer, origin_count: Count, origin_datatype: Datatype, target_rank: Target,
        target_disp: Address, target_count: Count, target_datatype: Datatype, win: Window, request: Request made)
        => Transfer;
    Win_allocate large (size: Address, disp_unit: Count, info: Info, comm: Comm, baseptr: Memory, win: Window made)
        => Open;
    Win_allocate_shared large (size: Address, disp_unit: Count, info: Info, comm: Comm, baseptr: Memory,
        win: Window made) => Open;
    Win_attach (win: Window, base: Memory, size: Address);
    Win_call_errhandler (win: Window, errorcode: Int);
    Win_complete (win: Window) => Window(Complete);
    Win_create large (base: Memory, size: Address, disp_unit: Count, info: Info, comm: Comm, win: Window made) => Open;
    Win_create_dynamic (info: Info, comm: Comm, win: Window made) => Open;
    Win_create_errhandler (win_errhandler_fn: Callback, errhandler: Errhandler made);
    Win_create_keyval (win_copy_attr_fn: Callback, win_delete_attr_fn: Callback, win_keyval: Keyval out,
        extra_state: Memory);
    Win_delete_attr (win: Window, win_keyval: Keyval);
    Win_detach (win: Window, base: Memory);
    Win_fence (assert: Assertion, win: Window) => Window(Fence);
    Win_flush (rank: Target, win: Window) => Window(Flush);
    Win_flush_all (win: Window) => Window(Flush);
    Win_flush_local (rank: Target, win: Window) => Window(Flush);
    Win_flush_local_all (win: Window) => Window(Flush);
    Win_free (win: Window freed) => Close(AMONG_ALL);
    Win_free_keyval (win_keyval: Keyval inout);
    Win_get_attr (win: Window, win_keyval: Keyval, attribute_val: Memory, flag: Flag out);
    Win_get_errhandler (win: Window, errhandler: Errhandler made);
    Win_get_group (win: Window, group: Group made);
    Win_get_info (win: Window, info_used: Info made);
    Win_get_name (win: Window, win_name: Text out, resultlen: Int out);
    Win_lock (lock_type: LockType, rank: Target, assert: Assertion, win: Window) => Window(Lock);
    Win_lock_all (assert: Assertion, win: Window) => Window(Lock);
    Win_post (group: Group, assert: Assertion, win: Window) => Window(Post);
    Win_set_attr (win: Window, win_keyval: Keyval, attribute_val: Memory);
    Win_set_errhandler (win: Window, errhandler: Errhandler);
    Win_set_info (win: Window, info: Info) => Window(Hint);
    Win_set_name (win: Window, win_name: Text) => Name;
    Win_shared_query large (win: Window, rank: Target, size: Address out, disp_unit: Count out, baseptr: Memory);
    Win_start (group: Group, assert: Assertion, win: Window) => Window(Start);
    Win_sync (win: Window);
    Win_test (win: Window, flag: Flag out) => Window(Test);
    Win_unlock (rank: Target, win: Window) => Window(Unlock);
    Win_unlock_all (win: Window) => Window(Unlock);
    Win_wait (win: Window) => Window(Wait);
}
