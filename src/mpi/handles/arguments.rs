//! The arguments of an MPI call, by the names that the standard gives them.

use super::{Library, int, named_or_int};
use crate::debuginfo::mpi_call_name;
use crate::inspect::{Axis, Constant, HandleKind, MpiCall, ThreadView, Value};
use crate::mpi::recorder::Passed;
use crate::mpi::recorder::calls::{self, Flow, Kind, Length, Parameter};
use crate::target::Address;

/// Of an array of requests.
const MOST_REQUESTS: i32 = 64;

/// Those that say what the call is to do. Its results are not there yet.
fn parameters(call: &str) -> Option<impl Iterator<Item = (usize, &'static Parameter)> + use<>> {
    let all = calls::named(call)?.parameters.iter().enumerate();
    Some(all.filter(|(_, it)| !matches!(it.flow, Flow::Out | Flow::Made)))
}

fn handle_kind(parameter: &Parameter) -> Option<HandleKind> {
    match parameter.kind {
        Kind::Comm => Some(HandleKind::Communicator),
        Kind::Datatype => Some(HandleKind::Datatype),
        Kind::Op => Some(HandleKind::Operation),
        Kind::Request => Some(HandleKind::Request),
        _ => None,
    }
}

impl Library<'_> {
    /// The upper half of a register that holds an `int` is rubbish.
    fn in_register(&self, handle: u64) -> u64 {
        if self.is_mpich() { handle & u64::from(u32::MAX) } else { handle }
    }

    /// At the first instruction of a function of the C interface, its arguments are where the ABI puts them.
    fn at_entry(&self, thread: &ThreadView<'_>) -> Option<Passed> {
        let (top, registers) = (thread.frames().next()?, self.target.registers(thread.tid).ok()?);
        let symbol =
            top.symbol().filter(|symbol| top.mapped.is_some_and(|it| it.to_loaded(symbol.address) == top.pc))?;
        let name =
            mpi_call_name(symbol.name).filter(|name| symbol.name.trim_start_matches('P').starts_with(name.as_str()))?;
        let words =
            (0..calls::named(&name)?.parameters.len()).map(|index| registers.argument_at_entry(index, self.target));
        Some(Passed { words: words.collect::<Option<_>>()?, has_large_counts: symbol.name.ends_with("_c"), name })
    }

    fn handle_at(&self, kind: HandleKind, array: u64, index: i32) -> Value {
        let (mut word, size) = ([0; 8], self.abi.handle_size);
        match self.target.read(Address(array).plus(i64::from(index) * size as i64), &mut word[..size]) {
            Ok(()) => self.handle(kind, u64::from_le_bytes(word), false),
            Err(error) => Value::Unreadable(error.to_string()),
        }
    }

    fn argument(&self, parameter: &Parameter, word: u64, passed: &Passed) -> Value {
        let long = Value::Integer { value: (word as i64).into(), size: 8, signed: true };
        let pointer = Value::Pointer { address: Some(word), symbol: None, target: None };
        match (parameter.kind, handle_kind(parameter), parameter.length) {
            (_, Some(kind), _) if !parameter.is_pointer() => self.handle(kind, self.in_register(word), false),
            (_, Some(kind), Length::One) => self.handle_at(kind, word, 0),
            (Kind::Request, ..) => {
                let request = |index| (1, self.handle_at(HandleKind::Request, word, index));
                let count = (passed.words[0] as i32).max(0);
                let axes = vec![Axis { first: 0, step: 1, count: count as u64 }];
                Value::Array { axes, column_major: false, runs: (0..count.min(MOST_REQUESTS)).map(request).collect() }
            }
            (kind, ..) if kind.is_buffer() && word == self.abi.in_place as u64 => {
                Value::Described("MPI_IN_PLACE".to_owned())
            }
            _ if parameter.is_pointer() => pointer,
            (kind, ..) if kind.is_handle() => {
                let handle = if kind == Kind::File { word } else { self.in_register(word) };
                let recorded = self.recorded().filter(|_| matches!(kind, Kind::Window | Kind::File));
                Value::Described(
                    recorded.and_then(|it| it.communicator(handle)).unwrap_or_else(|| format!("{handle:#x}")),
                )
            }
            (Kind::LockType, ..) => {
                let shared = self.abi.lock_shared;
                // In each ABI the exclusive one comes just before.
                named_or_int(word as i32, &[(shared, "MPI_LOCK_SHARED"), (shared - 1, "MPI_LOCK_EXCLUSIVE")])
            }
            (Kind::Destination | Kind::Source | Kind::Root | Kind::Target, ..) => self.rank(word as i32),
            (Kind::Tag | Kind::ReceiveTag, ..) => self.tag(word as i32),
            (Kind::Address | Kind::Offset | Kind::LargeCount, ..) => long,
            (Kind::Count | Kind::Displacement, ..) if passed.has_large_counts => long,
            _ => int(word as i32),
        }
    }

    /// The recorder has the program's own call, even where the library makes another one for it.
    fn passed(&self, thread: &ThreadView<'_>) -> Option<Passed> {
        self.recorded().and_then(|it| it.recording.arguments(thread)).or_else(|| self.at_entry(thread))
    }

    pub(super) fn handle_passed(&self, thread: &ThreadView<'_>, name: &str) -> Option<Constant> {
        let passed = self.passed(thread)?;
        let (index, parameter) = parameters(&passed.name)?.find(|(_, it)| it.name == name && !it.is_pointer())?;
        Some(Constant::Handle(handle_kind(parameter)?, self.in_register(passed.words[index]), self.abi.handle_size))
    }

    pub(super) fn call_of(&self, thread: &ThreadView<'_>) -> Option<MpiCall> {
        let passed = self.passed(thread)?;
        let argument =
            |(index, it): (usize, &Parameter)| (it.name.to_owned(), self.argument(it, passed.words[index], &passed));
        let arguments: Vec<_> = parameters(&passed.name)?.map(argument).collect();
        (!arguments.is_empty()).then_some(MpiCall { arguments, name: passed.name })
    }
}
