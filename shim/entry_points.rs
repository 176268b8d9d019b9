//! The functions that the recorder exports for each call of the table. `build.rs` lists their names.

use crate::arch::{c_entry_point, fortran_entry_point};
use crate::calls::roles::MessageShape;
use crate::calls::{CHAPTERS, Call, Role, Timing};
use crate::library::Function;
use crate::tools::{ActiveTool, Tool};

/// One C name of a call. It has copies of what every message needs from the table.
pub struct Entry {
    pub call: &'static Call,
    pub c_name: &'static str,
    pub arity: usize,
    pub has_large_counts: bool,
    pub role: Role,
    pub timing: Timing,
    /// It is a blocking send or receive, and no tool needs to see it.
    pub may_repeat: bool,
    #[cfg(replayer)]
    pub traits: crate::replay::Traits,
    pub next: Function,
}

/// One Fortran name of a call.
pub struct Binding {
    pub call: &'static Call,
    pub next: Function,
}

impl Entry {
    const fn new(call: &'static Call, symbol: &'static str, has_large_counts: bool) -> Self {
        let Call { c_name, parameters, role, .. } = *call;
        let (arity, timing) = (parameters.len(), call.timing());
        let is_message = matches!(role, Role::Message(MessageShape::Send(_) | MessageShape::Receive));
        let may_repeat = is_message && matches!(timing, Timing::Blocking) && !ActiveTool::IS_PRESENT && !cfg!(replayer);
        Self {
            may_repeat,
            call,
            c_name,
            arity,
            has_large_counts,
            role,
            timing,
            #[cfg(replayer)]
            traits: crate::replay::Traits::of(call),
            next: Function::named(symbol),
        }
    }
}

macro_rules! c_call {
    ($symbol:literal, $call:expr, $has_large_counts:literal $(, $receives:literal)?) => {
        const _: () = {
            static ENTRY: Entry = Entry::new($call, concat!($symbol, "\0"), $has_large_counts);
            c_entry_point!($symbol, ENTRY $(, crate::dispatch::dispatch_repeatable::<$receives>)?);
        };
    };
}

macro_rules! fortran_call {
    ($symbol:literal, $call:expr) => {
        const _: () = {
            static BINDING: Binding = Binding { call: $call, next: Function::named(concat!($symbol, "\0")) };
            fortran_entry_point!($symbol, BINDING);
        };
    };
}

include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));
