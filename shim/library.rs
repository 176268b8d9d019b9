//! The real MPI library: which family it is of, and calling it.

use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::sync::atomic::{
    AtomicBool, AtomicUsize,
    Ordering::{Acquire, Relaxed, Release},
};

use crate::abi::{self, Abi};
use crate::objects::{self, Object};
use crate::system;

/// One of the library's functions, looked up when it is first called.
pub struct Function {
    name: &'static CStr,
    address: AtomicUsize,
    is_wrapper: AtomicBool,
}

/// A `Function` by its name.
macro_rules! function {
    ($name:expr) => {{
        static FUNCTION: $crate::library::Function = $crate::library::Function::named(concat!($name, "\0"));
        &FUNCTION
    }};
}

pub(crate) use function;

type W = usize;

pub const MAX_ARGUMENTS: usize = 12;

impl Function {
    /// `name` ends in a NUL.
    pub const fn named(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else { panic!() };
        Self { name, address: AtomicUsize::new(0), is_wrapper: AtomicBool::new(false) }
    }

    #[inline(always)]
    pub fn address(&self) -> usize {
        Some(self.address.load(Acquire)).filter(|&address| address != 0).unwrap_or_else(|| self.look_up())
    }

    #[cold]
    fn look_up(&self) -> usize {
        let address = system::next_function(self.name);
        let address = address.unwrap_or_else(|| system::give_up(&[b"no library defines ", self.name.to_bytes()]));
        let real = system::next_function(c"PMPI_Init").filter(|_| self.name.to_bytes().starts_with(b"MPI_"));
        self.is_wrapper.store(real.is_some_and(|real| system::file_of(real) != system::file_of(address)), Relaxed);
        self.address.store(address, Release);
        address
    }

    /// Whether it is another tool's, which comes back through a `PMPI_` name with the arguments that count.
    pub fn is_wrapper(&self) -> bool {
        self.address() != 0 && self.is_wrapper.load(Relaxed)
    }

    /// Each of MPI's arguments fits a word, and a C function ignores those that it does not have.
    #[inline(always)]
    pub fn call(&self, arguments: &[usize]) -> i32 {
        let word = |index: usize| arguments.get(index).copied().unwrap_or(0);
        // SAFETY: the caller passes what the function takes.
        unsafe {
            let function: extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> i32 =
                core::mem::transmute(self.address());
            let [a, b, c, d, e, f, g, h, i, j, k, l] = core::array::from_fn(word);
            function(a, b, c, d, e, f, g, h, i, j, k, l)
        }
    }

    /// Cheaper, and enough for a send or a receive.
    #[inline(always)]
    pub fn call_with_seven(&self, &[a, b, c, d, e, f, g, ..]: &[usize; MAX_ARGUMENTS]) -> i32 {
        // SAFETY: as in `call`.
        let function: extern "C" fn(W, W, W, W, W, W, W) -> i32 = unsafe { core::mem::transmute(self.address()) };
        function(a, b, c, d, e, f, g)
    }

    /// Calls it with a place for an integer after `handle`.
    pub fn ask(&self, handle: usize) -> i32 {
        let mut answer = 0;
        self.call(&[handle, &raw mut answer as usize]);
        answer
    }
}

#[derive(Clone, Copy)]
pub struct Library {
    pub abi: Abi,
    pub world: usize,
    pub comm_self: usize,
    pub comm_null: usize,
    datatype_null: usize,
    pub request_null: usize,
    pub byte: usize,
    /// Open MPI's one handle for all requests that are complete from the start.
    request_empty: usize,
    /// Standard sends are to be synchronous, and collectives synchronising.
    pub synchronises: bool,
    /// The library's file, and the recorder's.
    files: [Object; 2],
}

struct Shared(UnsafeCell<Option<Library>>);

// SAFETY: it is written once, in MPI_Init, before which no other thread may make a recorded call.
unsafe impl Sync for Shared {}

static LIBRARY: Shared = Shared(UnsafeCell::new(None));

impl Library {
    /// `None` before MPI_Init, and for a library of another family.
    pub fn get() -> Option<&'static Self> {
        // SAFETY: see `Shared`.
        unsafe { &*LIBRARY.0.get() }.as_ref()
    }

    pub fn recognise() -> Option<&'static Self> {
        let is_open_mpi = system::variable(abi::HANDLES[0].1).is_some();
        // Either family can also be built with the standard ABI of MPI 5, whose constants are different again.
        let init = system::next_function(c"PMPI_Init")?;
        let file = system::file_of(init);
        if !is_open_mpi && system::next_function(c"MPIR_Dup_fn").is_none()
            || file.windows(7).any(|part| part == b"mpi_abi")
        {
            return None;
        }
        let handle = |(mpich, name)| if is_open_mpi { system::variable(name) } else { Some(mpich) };
        let [world, comm_self, comm_null, datatype_null, request_null, byte] = abi::HANDLES.map(handle);
        let library = Self {
            abi: if is_open_mpi { abi::OPEN_MPI } else { abi::MPICH },
            world: world?,
            comm_self: comm_self?,
            comm_null: comm_null?,
            datatype_null: datatype_null?,
            request_null: request_null?,
            byte: byte?,
            request_empty: handle((0, c"ompi_request_empty")).unwrap_or(0),
            synchronises: system::is_set(c"HPD_SYNC"),
            files: [objects::holding(init)?, objects::recorder()?],
        };
        // SAFETY: see `Shared`.
        unsafe { *LIBRARY.0.get() = Some(library) };
        Self::get()
    }

    /// Whether a call that returns to this address was made by the library itself.
    pub fn has_made_call(&self, return_address: usize) -> bool {
        self.files.iter().any(|file| file.holds(return_address))
    }

    pub fn is_mpich(&self) -> bool {
        self.abi.handle_size == 4
    }

    /// The upper half of a register that holds an `int` is rubbish.
    pub fn handle(&self, word: usize) -> usize {
        if self.is_mpich() { word as u32 as usize } else { word }
    }

    /// An element of the program's array of handles.
    pub fn handle_at(&self, array: usize, index: usize) -> usize {
        let address = array + index * self.abi.handle_size;
        // SAFETY: MPI reads or writes the same element.
        unsafe { if self.is_mpich() { *(address as *const u32) as usize } else { *(address as *const usize) } }
    }

    /// Whether this handle is shared by many requests, which are all complete.
    pub fn is_born_complete(&self, request: usize) -> bool {
        if self.is_mpich() { request >> 30 == 1 } else { request == self.request_empty }
    }

    #[inline(always)]
    pub fn bytes(&self, count: i64, datatype: usize) -> u64 {
        let (datatype, mut size) = (self.handle(datatype), 0i64);
        if count <= 0 || datatype == 0 || datatype == self.datatype_null {
            return 0;
        }
        // MPICH's basic types have their size in their handle.
        if self.is_mpich() && datatype >> 24 == 0x4c {
            size = (datatype >> 8 & 0xff) as i64;
        } else {
            function!("PMPI_Type_size_x").call(&[datatype, &raw mut size as usize]);
        }
        count.saturating_mul(size).max(0) as u64
    }

    /// MPICH keeps a flag between the two halves of the count.
    pub fn bytes_in(&self, status: usize) -> u64 {
        // SAFETY: MPI has just written the status.
        let word = |index: usize| u64::from(unsafe { *(status as *const u32).add(index) });
        if self.is_mpich() { word(0) | word(1) >> 1 << 32 } else { word(4) | word(5) << 32 }
    }

    pub fn source_and_tag(&self, status: usize) -> [i32; 2] {
        // SAFETY: MPI has just written the status.
        unsafe { *((status + self.abi.source_offset) as *const [i32; 2]) }
    }
}
