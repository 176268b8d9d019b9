//! File I/O.

use super::LOOSE;
use super::Role::{Close, File, Open};
use super::roles::FileAction::{Alone, Together};

calls! {
    File_call_errhandler (fh: File, errorcode: Int);
    File_close (fh: File freed) => Close(LOOSE);
    File_create_errhandler (file_errhandler_fn: Callback, errhandler: Errhandler made);
    File_delete (filename: Text, info: Info) => File(Alone);
    File_get_amode (fh: File, amode: Int out);
    File_get_atomicity (fh: File, flag: Flag out);
    File_get_byte_offset (fh: File, offset: Offset, disp: Offset out);
    File_get_errhandler (file: File, errhandler: Errhandler made);
    File_get_group (fh: File, group: Group made);
    File_get_info (fh: File, info_used: Info made);
    File_get_position (fh: File, offset: Offset out);
    File_get_position_shared (fh: File, offset: Offset out) => File(Alone);
    File_get_size (fh: File, size: Offset out) => File(Alone);
    File_get_type_extent large (fh: File, datatype: Datatype, extent: Address out);
    File_get_view (fh: File, disp: Offset out, etype: Datatype out, filetype: Datatype out, datarep: Text out);
    File_iread large (fh: File, buf: ReceiveBuffer, count: Count, datatype: Datatype, request: Request made)
        => File(Alone);
    File_iread_all large (fh: File, buf: ReceiveBuffer, count: Count, datatype: Datatype, request: Request made)
        => File(Together);
    File_iread_at large (fh: File, offset: Offset, buf: ReceiveBuffer, count: Count, datatype: Datatype,
        request: Request made) => File(Alone);
    File_iread_at_all large (fh: File, offset: Offset, buf: ReceiveBuffer, count: Count, datatype: Datatype,
        request: Request made) => File(Together);
    File_iread_shared large (fh: File, buf: ReceiveBuffer, count: Count, datatype: Datatype, request: Request made)
        => File(Alone);
    File_iwrite large (fh: File, buf: SendBuffer, count: Count, datatype: Datatype, request: Request made)
        => File(Alone);
    File_iwrite_all large (fh: File, buf: SendBuffer, count: Count, datatype: Datatype, request: Request made)
        => File(Together);
    File_iwrite_at large (fh: File, offset: Offset, buf: SendBuffer, count: Count, datatype: Datatype,
        request: Request made) => File(Alone);
    File_iwrite_at_all large (fh: File, offset: Offset, buf: SendBuffer, count: Count, datatype: Datatype,
        request: Request made) => File(Together);
    File_iwrite_shared large (fh: File, buf: SendBuffer, count: Count, datatype: Datatype, request: Request made)
        => File(Alone);
    File_open (comm: Comm, filename: Text, amode: Int, info: Info, fh: File made) => Open;
    File_preallocate (fh: File, size: Offset) => File(Together);
    File_read large (fh: File, buf: ReceiveBuffer, count: Count, datatype: Datatype, status: Status out) => File(Alone);
    File_read_all large (fh: File, buf: ReceiveBuffer, count: Count, datatype: Datatype, status: Status out)
        => File(Together);
    File_read_all_begin large (fh: File, buf: ReceiveBuffer, count: Count, datatype: Datatype) => File(Together);
    File_read_all_end (fh: File, buf: Memory, status: Status out) => File(Alone);
    File_read_at large (fh: File, offset: Offset, buf: ReceiveBuffer, count: Count, datatype: Datatype,
        status: Status out) => File(Alone);
    File_read_at_all large (fh: File, offset: Offset, buf: ReceiveBuffer, count: Count, datatype: Datatype,
        status: Status out) => File(Together);
    File_read_at_all_begin large (fh: File, offset: Offset, buf: ReceiveBuffer, count: Count, datatype: Datatype)
        => File(Together);
    File_read_at_all_end (fh: File, buf: Memory, status: Status out) => File(Alone);
    File_read_ordered large (fh: File, buf: ReceiveBuffer, count: Count, datatype: Datatype, status: Status out)
        => File(Together);
    File_read_ordered_begin large (fh: File, buf: ReceiveBuffer, count: Count, datatype: Datatype) => File(Together);
    File_read_ordered_end (fh: File, buf: Memory, status: Status out) => File(Alone);
    File_read_shared large (fh: File, buf: ReceiveBuffer, count: Count, datatype: Datatype, status: Status out)
        => File(Alone);
    File_seek (fh: File, offset: Offset, whence: Int);
    File_seek_shared (fh: File, offset: Offset, whence: Int) => File(Together);
    File_set_atomicity (fh: File, flag: Flag) => File(Together);
    File_set_errhandler (file: File, errhandler: Errhandler);
    File_set_info (fh: File, info: Info) => File(Together);
    File_set_size (fh: File, size: Offset) => File(Together);
    File_set_view (fh: File, disp: Offset, etype: Datatype, filetype: Datatype, datarep: Text, info: Info)
        => File(Together);
    File_sync (fh: File) => File(Together);
    File_write large (fh: File, buf: SendBuffer, count: Count, datatype: Datatype, status: Status out) => File(Alone);
    File_write_all large (fh: File, buf: SendBuffer, count: Count, datatype: Datatype, status: Status out)
        => File(Together);
    File_write_all_begin large (fh: File, buf: SendBuffer, count: Count, datatype: Datatype) => File(Together);
    File_write_all_end (fh: File, buf: Memory, status: Status out) => File(Alone);
    File_write_at large (fh: File, offset: Offset, buf: SendBuffer, count: Count, datatype: Datatype,
        status: Status out) => File(Alone);
    File_write_at_all large (fh: File, offset: Offset, buf: SendBuffer, count: Count, datatype: Datatype,
        status: Status out) => File(Together);
    File_write_at_all_begin large (fh: File, offset: Offset, buf: SendBuffer, count: Count, datatype: Datatype)
        => File(Together);
    File_write_at_all_end (fh: File, buf: Memory, status: Status out) => File(Alone);
    File_write_ordered large (fh: File, buf: SendBuffer, count: Count, datatype: Datatype, status: Status out)
        => File(Together);
    File_write_ordered_begin large (fh: File, buf: SendBuffer, count: Count, datatype: Datatype) => File(Together);
    File_write_ordered_end (fh: File, buf: Memory, status: Status out) => File(Alone);
    File_write_shared large (fh: File, buf: SendBuffer, count: Count, datatype: Datatype, status: Status out)
        => File(Alone);
    Register_datarep large (datarep: Text, read_conversion_fn: Callback, write_conversion_fn: Callback,
        dtype_file_extent_fn: Callback, extra_state: Memory);
}
