//! The predefined datatypes and operations: what each holds, and which go together.

use alloc::collections::BTreeMap;
use alloc::format;

use super::layout::class::{BYTE, CHARACTER, COMPLEX, LOGICAL, PACKED, REAL, SIGNED, UNSIGNED};
use crate::library::Library;
use crate::named_handles;
use crate::predefined::{MPICH_DATATYPES, MPICH_OPERATIONS};

/// The families of operations, as bits.
pub mod allows {
    pub const EXTREMES: u8 = 1;
    pub const ARITHMETIC: u8 = 2;
    pub const LOGIC: u8 = 4;
    pub const BITS: u8 = 8;
    pub const LOCATIONS: u8 = 16;
}

const FLOATING: u8 = allows::EXTREMES | allows::ARITHMETIC;
const INTEGER: u8 = FLOATING | allows::BITS;
const C_INTEGER: u8 = INTEGER | allows::LOGIC;
const SUMS: u8 = allows::ARITHMETIC;

/// Each has its name, its class and the operations that the standard gives it. Its index is the same in every rank.
#[rustfmt::skip]
pub const BASICS: &[(&str, u32, u8)] = &[
    ("INT", SIGNED, C_INTEGER), ("LONG", SIGNED, C_INTEGER), ("SHORT", SIGNED, C_INTEGER),
    ("LONG_LONG_INT", SIGNED, C_INTEGER), ("SIGNED_CHAR", SIGNED, C_INTEGER), ("INT8_T", SIGNED, C_INTEGER),
    ("INT16_T", SIGNED, C_INTEGER), ("INT32_T", SIGNED, C_INTEGER), ("INT64_T", SIGNED, C_INTEGER),
    ("UNSIGNED", UNSIGNED, C_INTEGER), ("UNSIGNED_LONG", UNSIGNED, C_INTEGER), ("UNSIGNED_SHORT", UNSIGNED, C_INTEGER),
    ("UNSIGNED_LONG_LONG", UNSIGNED, C_INTEGER), ("UNSIGNED_CHAR", UNSIGNED, C_INTEGER),
    ("UINT8_T", UNSIGNED, C_INTEGER), ("UINT16_T", UNSIGNED, C_INTEGER), ("UINT32_T", UNSIGNED, C_INTEGER),
    ("UINT64_T", UNSIGNED, C_INTEGER), ("INTEGER", SIGNED, INTEGER), ("INTEGER1", SIGNED, INTEGER),
    ("INTEGER2", SIGNED, INTEGER), ("INTEGER4", SIGNED, INTEGER), ("INTEGER8", SIGNED, INTEGER),
    ("AINT", SIGNED, INTEGER), ("OFFSET", SIGNED, INTEGER), ("COUNT", SIGNED, INTEGER),
    ("FLOAT", REAL, FLOATING), ("DOUBLE", REAL, FLOATING), ("LONG_DOUBLE", REAL, FLOATING), ("REAL", REAL, FLOATING),
    ("DOUBLE_PRECISION", REAL, FLOATING), ("REAL4", REAL, FLOATING), ("REAL8", REAL, FLOATING),
    ("REAL16", REAL, FLOATING), ("COMPLEX", COMPLEX, SUMS), ("DOUBLE_COMPLEX", COMPLEX, SUMS),
    ("COMPLEX8", COMPLEX, SUMS), ("COMPLEX16", COMPLEX, SUMS), ("COMPLEX32", COMPLEX, SUMS),
    ("C_FLOAT_COMPLEX", COMPLEX, SUMS), ("C_DOUBLE_COMPLEX", COMPLEX, SUMS), ("C_LONG_DOUBLE_COMPLEX", COMPLEX, SUMS),
    ("CXX_FLOAT_COMPLEX", COMPLEX, SUMS), ("CXX_DOUBLE_COMPLEX", COMPLEX, SUMS),
    ("CXX_LONG_DOUBLE_COMPLEX", COMPLEX, SUMS), ("LOGICAL", LOGICAL, allows::LOGIC), ("C_BOOL", LOGICAL, allows::LOGIC),
    ("CXX_BOOL", LOGICAL, allows::LOGIC), ("CHAR", CHARACTER, 0), ("CHARACTER", CHARACTER, 0), ("WCHAR", CHARACTER, 0),
    ("BYTE", BYTE, allows::BITS), ("PACKED", PACKED, 0),
];

/// The types of MPI_MINLOC and MPI_MAXLOC, each with its two members.
#[rustfmt::skip]
pub const PAIRS: &[(&str, [&str; 2])] = &[
    ("FLOAT_INT", ["FLOAT", "INT"]), ("DOUBLE_INT", ["DOUBLE", "INT"]), ("LONG_INT", ["LONG", "INT"]),
    ("SHORT_INT", ["SHORT", "INT"]), ("LONG_DOUBLE_INT", ["LONG_DOUBLE", "INT"]), ("2INT", ["INT"; 2]),
    ("2INTEGER", ["INTEGER"; 2]), ("2REAL", ["REAL"; 2]), ("2DOUBLE_PRECISION", ["DOUBLE_PRECISION"; 2]),
];

/// An index in `MPICH_OPERATIONS`, or one of the constants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Operator(pub u8);

impl Operator {
    pub const REPLACE: Self = Self(12);
    pub const NO_OP: Self = Self(13);
    pub const USERS: Self = Self(14);
    pub const COMPARE_AND_SWAP: Self = Self(15);
    /// The call has none, or one that is not known.
    pub const NONE: Self = Self(16);

    pub fn name(self) -> alloc::string::String {
        match MPICH_OPERATIONS.get(usize::from(self.0)) {
            Some(name) => format!("MPI_{name}"),
            None => "an operation of the program's".into(),
        }
    }

    /// The bit of `allows` that it needs, if it is a predefined reduction.
    pub fn family(self) -> Option<u8> {
        Some(match *MPICH_OPERATIONS.get(usize::from(self.0))? {
            "MAX" | "MIN" => allows::EXTREMES,
            "SUM" | "PROD" => allows::ARITHMETIC,
            "LAND" | "LOR" | "LXOR" => allows::LOGIC,
            "BAND" | "BOR" | "BXOR" => allows::BITS,
            "MINLOC" | "MAXLOC" => allows::LOCATIONS,
            _ => return None,
        })
    }
}

/// The names of this library's predefined handles.
#[derive(Default)]
pub struct Predefined {
    pub datatypes: BTreeMap<usize, &'static str>,
    pub operators: BTreeMap<usize, Operator>,
}

impl Predefined {
    pub fn of(library: &Library) -> Self {
        let datatype = |&(value, name)| Some((named_handles::find(library, value, "", name)?, name));
        let datatypes = MPICH_DATATYPES.iter().filter_map(datatype);
        let operators = named_handles::operations(library).map(|(handle, index)| (handle, Operator(index)));
        Self { datatypes: datatypes.collect(), operators: operators.collect() }
    }
}
