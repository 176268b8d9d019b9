//! The one table of MPI's calls: the parameters of each, and what the recorder does about it.
//!
//! `build.rs` derives the recorder's entry points from it, and hpd the arguments and errors that it shows. A test
//! compares it with each library's header. It has MPI 4.1, the removed calls that libraries still have, and MPI 5's few.

/// Each row has the name, `large` if there is a `_c` form, the parameters, and a role unless that is `Local`.
macro_rules! calls {
    ($($name:ident $($large:ident)? ($($parameters:tt)*) $(=> $role:expr)?;)*) => {
        pub static CALLS: &[super::Call] = &[$(call!($name [$($large)?] ($($parameters)*) () $($role)?)),*];
    };
}

/// Each row has the names of the three forms, and the parameters of the blocking one.
macro_rules! collectives {
    ($($blocking:ident $nonblocking:ident $persistent:ident $($large:ident)? ($($parameters:tt)*) => $shape:expr;)*) => {
        pub static CALLS: &[super::Call] = &[$(
            call!($blocking [$($large)?] ($($parameters)*) () super::Role::Collective($shape)),
            call!($nonblocking [$($large)?] ($($parameters)*) (, request: Request made) super::Role::Collective($shape)),
            call!($persistent [$($large)?] ($($parameters)*) (, info: Info, request: Request made) super::Role::Collective($shape)),
        )*];
    };
}

macro_rules! call {
    ($name:ident $large:tt $parameters:tt $more:tt) => {
        call!($name $large $parameters $more super::Role::Local)
    };
    ($name:ident [$($large:ident)?] ($($parameters:tt)*) ($($more:tt)*) $role:expr) => {
        super::Call {
            c_name: concat!("MPI_", stringify!($name), "\0"),
            parameters: parameters!($($parameters)* $($more)*),
            has_large_form: !concat!($(stringify!($large))?).is_empty(),
            role: $role,
        }
    };
}

/// Each is `name: Kind`, then the `Length` of an array in brackets, then a `Flow` unless that is `In`.
macro_rules! parameters {
    ($($name:ident: $kind:ident $([$length:ident])? $($flow:ident)?),*) => {
        &[$(super::Parameter {
            name: stringify!($name),
            kind: super::Kind::$kind,
            length: length!($($length)?),
            flow: flow!($($flow)?),
        }),*]
    };
}

#[rustfmt::skip]
macro_rules! length {
    () => { super::Length::One };
    (members) => { super::Length::Members };
    (sources) => { super::Length::Sources };
    (destinations) => { super::Length::Destinations };
    (unstated) => { super::Length::Unstated };
    ($parameter:ident) => { super::Length::Of(stringify!($parameter)) };
}

#[rustfmt::skip]
macro_rules! flow {
    () => { super::Flow::In };
    (out) => { super::Flow::Out };
    (inout) => { super::Flow::InOut };
    (made) => { super::Flow::Made };
    (freed) => { super::Flow::Freed };
}

mod collectives;
mod communicators;
mod conversions;
mod datatypes;
mod environment;
mod files;
pub mod kind;
mod one_sided;
mod parameters;
mod point_to_point;
mod requests;
pub mod roles;
mod tool_interface;

use kind::{AMONG_ALL, BUFFERED_SEND, FROM_ROOT, LOOSE, SEND, SYNCHRONOUS_SEND, TO_ROOT};
pub use parameters::{Flow, Kind, Length, Parameter};
pub use roles::Role;

/// Those of MPI_Rget_accumulate.
pub const MAX_ARGUMENTS: usize = 13;

pub static CHAPTERS: [&[Call]; 10] = [
    point_to_point::CALLS,
    requests::CALLS,
    collectives::CALLS,
    communicators::CALLS,
    datatypes::CALLS,
    one_sided::CALLS,
    files::CALLS,
    environment::CALLS,
    conversions::CALLS,
    tool_interface::CALLS,
];

pub struct Call {
    /// As the standard has it, and a NUL.
    pub c_name: &'static str,
    pub parameters: &'static [Parameter],
    /// There is also a `_c` form, in which each `Count` and `Displacement` has 64 bits.
    pub has_large_form: bool,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing {
    Blocking,
    Nonblocking,
    Persistent,
}

pub fn all() -> impl Iterator<Item = &'static Call> {
    CHAPTERS.into_iter().flatten()
}

pub fn named(name: &str) -> Option<&'static Call> {
    all().find(|call| call.name() == name)
}

impl Call {
    pub const fn name(&self) -> &'static str {
        self.c_name.split_at(self.c_name.len() - 1).0
    }

    /// `part` is in lower case, and fits either.
    pub const fn has_in_name(&self, part: &str) -> bool {
        let mut rest = self.c_name.as_bytes();
        while let Some((start, _)) = rest.split_at_checked(part.len()) {
            if start.eq_ignore_ascii_case(part.as_bytes()) {
                return true;
            }
            rest = rest.split_at(1).1;
        }
        false
    }

    pub const fn timing(&self) -> Timing {
        match (self.parameters.last(), self.c_name.as_bytes()) {
            (Some(Parameter { kind: Kind::Request, flow: Flow::Made, .. }), [.., b'_', b'i', b'n', b'i', b't', 0]) => {
                Timing::Persistent
            }
            (Some(Parameter { kind: Kind::Request, flow: Flow::Made, .. }), _) => Timing::Nonblocking,
            _ => Timing::Blocking,
        }
    }

    /// The index of the first parameter of this kind. A buffer's count is the first after it, and so is its datatype.
    pub const fn first(&self, kind: Kind) -> Option<usize> {
        self.first_from(0, kind)
    }

    pub const fn first_from(&self, mut index: usize, kind: Kind) -> Option<usize> {
        while index < self.parameters.len() {
            if self.parameters[index].kind as u8 == kind as u8 {
                return Some(index);
            }
            index += 1;
        }
        None
    }

    pub fn index_of(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| parameter.name == name)
    }

    /// The first handle that it makes or frees, other than a request.
    pub const fn handle_with(&self, flow: Flow) -> Option<usize> {
        let mut index = 0;
        while index < self.parameters.len() {
            let parameter = &self.parameters[index];
            if parameter.flow as u8 == flow as u8 && !matches!(parameter.kind, Kind::Request | Kind::Message) {
                return Some(index);
            }
            index += 1;
        }
        None
    }

    /// Whether the recorder's picture of who waits for whom depends on seeing it.
    pub const fn takes_part_in_waits(&self) -> bool {
        !matches!(self.role, Role::Unwrapped | Role::Local | Role::Datatype(_) | Role::Name)
    }
}
