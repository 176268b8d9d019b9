//! The function that the agent puts a trap on.

use crate::arch::trap_function;

trap_function! {
    /// Its arguments are described by `layout::report`.
    hpd_heap_report(_what: usize, _address: usize, _family: usize)
}
