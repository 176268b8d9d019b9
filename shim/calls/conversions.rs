//! Conversions between the languages, and questions about the ABI.

use super::Role::Unwrapped;

calls! {
    Abi_get_fortran_booleans (logical_size: Int, logical_true: Memory, logical_false: Memory, is_set: Flag out)
        => Unwrapped;
    Abi_get_fortran_info (info: Info made) => Unwrapped;
    Abi_get_info (info: Info made) => Unwrapped;
    Abi_get_version (abi_major: Int out, abi_minor: Int out) => Unwrapped;
    Abi_set_fortran_booleans (logical_size: Int, logical_true: Memory, logical_false: Memory) => Unwrapped;
    Abi_set_fortran_info (info: Info) => Unwrapped;
    Comm_c2f (comm: Comm) => Unwrapped;
    Comm_f2c (comm: Int) => Unwrapped;
    Comm_fromint (comm: Int) => Unwrapped;
    Comm_toint (comm: Comm) => Unwrapped;
    Errhandler_c2f (errhandler: Errhandler) => Unwrapped;
    Errhandler_f2c (errhandler: Int) => Unwrapped;
    Errhandler_fromint (errhandler: Int) => Unwrapped;
    Errhandler_toint (errhandler: Errhandler) => Unwrapped;
    File_c2f (file: File) => Unwrapped;
    File_f2c (file: Int) => Unwrapped;
    File_fromint (file: Int) => Unwrapped;
    File_toint (file: File) => Unwrapped;
    Group_c2f (group: Group) => Unwrapped;
    Group_f2c (group: Int) => Unwrapped;
    Group_fromint (group: Int) => Unwrapped;
    Group_toint (group: Group) => Unwrapped;
    Info_c2f (info: Info) => Unwrapped;
    Info_f2c (info: Int) => Unwrapped;
    Info_fromint (info: Int) => Unwrapped;
    Info_toint (info: Info) => Unwrapped;
    Message_c2f (message: Message) => Unwrapped;
    Message_f2c (message: Int) => Unwrapped;
    Message_fromint (message: Int) => Unwrapped;
    Message_toint (message: Message) => Unwrapped;
    Op_c2f (op: Op) => Unwrapped;
    Op_f2c (op: Int) => Unwrapped;
    Op_fromint (op: Int) => Unwrapped;
    Op_toint (op: Op) => Unwrapped;
    Request_c2f (request: Request) => Unwrapped;
    Request_f2c (request: Int) => Unwrapped;
    Request_fromint (request: Int) => Unwrapped;
    Request_toint (request: Request) => Unwrapped;
    Session_c2f (session: Session) => Unwrapped;
    Session_f2c (session: Int) => Unwrapped;
    Session_fromint (session: Int) => Unwrapped;
    Session_toint (session: Session) => Unwrapped;
    Status_c2f (c_status: Status, f_status: Memory) => Unwrapped;
    Status_c2f08 (c_status: Status, f08_status: Memory) => Unwrapped;
    Status_f082c (f08_status: Memory, c_status: Status out) => Unwrapped;
    Status_f082f (f08_status: Memory, f_status: Memory) => Unwrapped;
    Status_f2c (f_status: Memory, c_status: Status out) => Unwrapped;
    Status_f2f08 (f_status: Memory, f08_status: Memory) => Unwrapped;
    Type_c2f (datatype: Datatype) => Unwrapped;
    Type_f2c (datatype: Int) => Unwrapped;
    Type_fromint (datatype: Int) => Unwrapped;
    Type_toint (datatype: Datatype) => Unwrapped;
    Win_c2f (win: Window) => Unwrapped;
    Win_f2c (win: Int) => Unwrapped;
    Win_fromint (win: Int) => Unwrapped;
    Win_toint (win: Window) => Unwrapped;
}
