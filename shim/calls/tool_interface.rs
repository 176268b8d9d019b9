//! The tool information interface.

use super::Role::Unwrapped;

calls! {
    T_category_changed (update_number: Int out) => Unwrapped;
    T_category_get_categories (cat_index: Int, len: Int, indices: Int[len] out) => Unwrapped;
    T_category_get_cvars (cat_index: Int, len: Int, indices: Int[len] out) => Unwrapped;
    T_category_get_events (cat_index: Int, len: Int, indices: Int[len] out) => Unwrapped;
    T_category_get_index (name: Text, cat_index: Int out) => Unwrapped;
    T_category_get_info (cat_index: Int, name: Text out, name_len: Int inout, desc: Text out, desc_len: Int inout,
        num_cvars: Int out, num_pvars: Int out, num_categories: Int out) => Unwrapped;
    T_category_get_num (num_cat: Int out) => Unwrapped;
    T_category_get_num_events (cat_index: Int, num_events: Int out) => Unwrapped;
    T_category_get_pvars (cat_index: Int, len: Int, indices: Int[len] out) => Unwrapped;
    T_cvar_get_index (name: Text, cvar_index: Int out) => Unwrapped;
    T_cvar_get_info (cvar_index: Int, name: Text out, name_len: Int inout, verbosity: Int out, datatype: Datatype out,
        enumtype: ToolHandle out, desc: Text out, desc_len: Int inout, bind: Int out, scope: Int out) => Unwrapped;
    T_cvar_get_num (num_cvar: Int out) => Unwrapped;
    T_cvar_handle_alloc (cvar_index: Int, obj_handle: Memory, handle: ToolHandle out, count: Int out) => Unwrapped;
    T_cvar_handle_free (handle: ToolHandle inout) => Unwrapped;
    T_cvar_read (handle: ToolHandle, buf: Memory) => Unwrapped;
    T_cvar_write (handle: ToolHandle, buf: Memory) => Unwrapped;
    T_enum_get_info (enumtype: ToolHandle, num: Int out, name: Text out, name_len: Int inout) => Unwrapped;
    T_enum_get_item (enumtype: ToolHandle, index: Int, value: Int out, name: Text out, name_len: Int inout)
        => Unwrapped;
    T_event_callback_get_info (event_registration: ToolHandle, cb_safety: Int, info_used: Info made) => Unwrapped;
    T_event_callback_set_info (event_registration: ToolHandle, cb_safety: Int, info: Info) => Unwrapped;
    T_event_copy (event_instance: ToolHandle, buffer: Memory) => Unwrapped;
    T_event_get_index (name: Text, event_index: Int out) => Unwrapped;
    T_event_get_info (event_index: Int, name: Text out, name_len: Int inout, verbosity: Int out,
        array_of_datatypes: Datatype[unstated] out, array_of_displacements: Address[unstated] out,
        num_elements: Int out, enumtype: ToolHandle out, info: Info made, desc: Text out, desc_len: Int inout,
        bind: Int out) => Unwrapped;
    T_event_get_num (num_events: Int out) => Unwrapped;
    T_event_get_source (event_instance: ToolHandle, source_index: Int out) => Unwrapped;
    T_event_get_timestamp (event_instance: ToolHandle, event_timestamp: LargeCount out) => Unwrapped;
    T_event_handle_alloc (event_index: Int, obj_handle: Memory, info: Info, event_registration: ToolHandle out)
        => Unwrapped;
    T_event_handle_free (event_registration: ToolHandle, user_data: Memory, free_cb_function: Callback) => Unwrapped;
    T_event_handle_get_info (event_registration: ToolHandle, info_used: Info made) => Unwrapped;
    T_event_handle_set_info (event_registration: ToolHandle, info: Info) => Unwrapped;
    T_event_read (event_instance: ToolHandle, element_index: Int, buffer: Memory) => Unwrapped;
    T_event_register_callback (event_registration: ToolHandle, cb_safety: Int, info: Info, user_data: Memory,
        event_cb_function: Callback) => Unwrapped;
    T_event_set_dropped_handler (event_registration: ToolHandle, dropped_cb_function: Callback) => Unwrapped;
    T_finalize () => Unwrapped;
    T_init_thread (required: ThreadLevel, provided: ThreadLevel out) => Unwrapped;
    T_pvar_get_index (name: Text, var_class: Int, pvar_index: Int out) => Unwrapped;
    T_pvar_get_info (pvar_index: Int, name: Text out, name_len: Int inout, verbosity: Int out, var_class: Int out,
        datatype: Datatype out, enumtype: ToolHandle out, desc: Text out, desc_len: Int inout, bind: Int out,
        readonly: Int out, continuous: Int out, atomic: Int out) => Unwrapped;
    T_pvar_get_num (num_pvar: Int out) => Unwrapped;
    T_pvar_handle_alloc (session: ToolHandle, pvar_index: Int, obj_handle: Memory, handle: ToolHandle out,
        count: Int out) => Unwrapped;
    T_pvar_handle_free (session: ToolHandle, handle: ToolHandle inout) => Unwrapped;
    T_pvar_read (session: ToolHandle, handle: ToolHandle, buf: Memory) => Unwrapped;
    T_pvar_readreset (session: ToolHandle, handle: ToolHandle, buf: Memory) => Unwrapped;
    T_pvar_reset (session: ToolHandle, handle: ToolHandle) => Unwrapped;
    T_pvar_session_create (session: ToolHandle out) => Unwrapped;
    T_pvar_session_free (session: ToolHandle inout) => Unwrapped;
    T_pvar_start (session: ToolHandle, handle: ToolHandle) => Unwrapped;
    T_pvar_stop (session: ToolHandle, handle: ToolHandle) => Unwrapped;
    T_pvar_write (session: ToolHandle, handle: ToolHandle, buf: Memory) => Unwrapped;
    T_source_get_info (source_index: Int, name: Text out, name_len: Int inout, desc: Text out, desc_len: Int inout,
        ordering: Int out, ticks_per_second: LargeCount out, max_ticks: LargeCount out, info: Info made) => Unwrapped;
    T_source_get_num (num_sources: Int out) => Unwrapped;
    T_source_get_timestamp (source_index: Int, timestamp: LargeCount out) => Unwrapped;
}
