//! The arguments of an MPI call, by the names that the standard gives them.

use super::{Library, int};
use crate::debuginfo::mpi_call_name;
use crate::inspect::{Axis, Constant, HandleKind, MpiCall, ThreadView, Value};
use crate::target::Address;

/// Of an array of requests.
const MOST_REQUESTS: i32 = 64;

/// Calls and their leading parameters. A call that starts with `I` or ends in `_init` has those of the plain one.
const SIGNATURES: &[(&str, &str)] = &[
    ("Send Rsend Ssend Bsend", "buf count datatype dest tag comm"),
    ("Recv", "buf count datatype source tag comm"),
    ("Sendrecv", "sendbuf sendcount sendtype dest sendtag recvbuf recvcount recvtype source recvtag comm"),
    ("Sendrecv_replace", "buf count datatype dest sendtag source recvtag comm"),
    ("Probe Mprobe", "source tag comm"),
    ("Mrecv", "buf count datatype"),
    ("Wait Test Start Cancel Request_free", "request"),
    ("Waitall Waitany Waitsome Testall Testany Testsome Startall", "count array_of_requests"),
    ("Barrier Comm_dup Comm_dup_with_info Comm_idup Comm_idup_with_info Comm_create Comm_create_group", "comm"),
    ("Cart_sub Comm_set_name Comm_rank Comm_size Comm_group File_open", "comm"),
    ("Bcast", "buffer count datatype root comm"),
    ("Scatter Gather", "sendbuf sendcount sendtype recvbuf recvcount recvtype root comm"),
    ("Scatterv", "sendbuf sendcounts displs sendtype recvbuf recvcount recvtype root comm"),
    ("Gatherv", "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype root comm"),
    ("Reduce", "sendbuf recvbuf count datatype op root comm"),
    ("Allreduce Scan Exscan", "sendbuf recvbuf count datatype op comm"),
    ("Reduce_scatter", "sendbuf recvbuf recvcounts datatype op comm"),
    ("Reduce_scatter_block", "sendbuf recvbuf recvcount datatype op comm"),
    (
        "Allgather Alltoall Neighbor_allgather Neighbor_alltoall",
        "sendbuf sendcount sendtype recvbuf recvcount recvtype comm",
    ),
    ("Allgatherv Neighbor_allgatherv", "sendbuf sendcount sendtype recvbuf recvcounts displs recvtype comm"),
    ("Alltoallv Neighbor_alltoallv", "sendbuf sendcounts sdispls sendtype recvbuf recvcounts rdispls recvtype comm"),
    ("Alltoallw Neighbor_alltoallw", "sendbuf sendcounts sdispls sendtypes recvbuf recvcounts rdispls recvtypes comm"),
    ("Comm_split", "comm color key"),
    ("Comm_split_type", "comm split_type key"),
    ("Cart_create", "comm_old ndims dims periods reorder"),
    ("Graph_create Dist_graph_create Dist_graph_create_adjacent", "comm_old"),
    ("Intercomm_create", "local_comm local_leader peer_comm remote_leader tag"),
    ("Intercomm_merge", "intercomm high"),
    (
        "Put Get Accumulate",
        "origin_addr origin_count origin_datatype target_rank target_disp target_count target_datatype",
    ),
    ("Abort", "comm errorcode"),
];

fn parameters(call: &str) -> Option<&'static str> {
    let of = |name: &str| SIGNATURES.iter().find(|(calls, _)| calls.split(' ').any(|it| it.eq_ignore_ascii_case(name)));
    let name = call.strip_prefix("MPI_")?;
    Some(of(name).or_else(|| of(name.strip_prefix('I').or(name.strip_suffix("_init"))?))?.1)
}

fn handle_kind(parameter: &str) -> Option<HandleKind> {
    match parameter {
        "op" => Some(HandleKind::Operation),
        _ if parameter.contains("comm") => Some(HandleKind::Communicator),
        _ => (parameter.ends_with("type") && parameter != "split_type").then_some(HandleKind::Datatype),
    }
}

impl Library<'_> {
    /// The upper half of a register that holds an `int` is rubbish.
    fn in_register(&self, handle: u64) -> u64 {
        if self.is_mpich() { handle & u64::from(u32::MAX) } else { handle }
    }

    /// At the first instruction of a function of the C interface, its arguments are where the ABI puts them.
    fn at_entry(&self, thread: &ThreadView<'_>) -> Option<(String, Vec<u64>, bool)> {
        let (top, registers) = (thread.frames().next()?, self.target.registers(thread.tid).ok()?);
        let symbol =
            top.symbol().filter(|symbol| top.mapped.is_some_and(|it| it.to_loaded(symbol.address) == top.pc))?;
        let name =
            mpi_call_name(symbol.name).filter(|name| symbol.name.trim_start_matches('P').starts_with(name.as_str()))?;
        let words =
            (0..parameters(&name)?.split(' ').count()).map(|index| registers.argument_at_entry(index, self.target));
        Some((name, words.collect::<Option<_>>()?, symbol.name.ends_with("_c")))
    }

    fn handle_at(&self, kind: HandleKind, array: u64, index: i32) -> Value {
        let (mut word, size) = ([0; 8], self.abi.handle_size);
        match self.target.read(Address(array).plus(i64::from(index) * size as i64), &mut word[..size]) {
            Ok(()) => self.handle(kind, u64::from_le_bytes(word), false),
            Err(error) => Value::Unreadable(error.to_string()),
        }
    }

    /// A parameter's name says what kind it is. `first` is the call's first argument.
    fn argument(&self, name: &str, word: u64, first: u64, has_large_counts: bool) -> Value {
        let long = Value::Integer { value: (word as i64).into(), size: 8, signed: true };
        match name {
            "dest" | "source" | "root" | "target_rank" => self.rank(word as i32),
            _ if let Some(kind) = handle_kind(name) => self.handle(kind, self.in_register(word), false),
            "request" => self.handle_at(HandleKind::Request, word, 0),
            "array_of_requests" => {
                let (count, request) =
                    ((first as i32).max(0), |index| (1, self.handle_at(HandleKind::Request, word, index)));
                let axes = vec![Axis { first: 0, step: 1, count: count as u64 }];
                Value::Array { axes, column_major: false, runs: (0..count.min(MOST_REQUESTS)).map(request).collect() }
            }
            "target_disp" => long,
            "ndims" => int(word as i32),
            _ if name.ends_with("tag") => self.tag(word as i32),
            _ if name.ends_with("count") && has_large_counts => long,
            _ if name.ends_with("buf") && word == self.abi.in_place as u64 => {
                Value::Described("MPI_IN_PLACE".to_owned())
            }
            _ if name.contains("buf") || name.ends_with("addr") || name.ends_with('s') => {
                Value::Pointer { address: Some(word), symbol: None, target: None }
            }
            _ => int(word as i32),
        }
    }

    /// The recorder has the program's own call, even where the library makes another one for it.
    fn passed(&self, thread: &ThreadView<'_>) -> Option<(String, Vec<u64>, bool)> {
        let recorded = self.recorded().and_then(|it| it.recording.arguments(thread));
        recorded.map(|(name, words, large)| (name.to_string(), words, large)).or_else(|| self.at_entry(thread))
    }

    pub(super) fn handle_passed(&self, thread: &ThreadView<'_>, parameter: &str) -> Option<Constant> {
        let (call, words, _) = self.passed(thread)?;
        let (_, word) = parameters(&call)?.split(' ').zip(words).find(|(name, _)| *name == parameter)?;
        Some(Constant::Handle(handle_kind(parameter)?, self.in_register(word), self.abi.handle_size))
    }

    pub(super) fn call_of(&self, thread: &ThreadView<'_>) -> Option<MpiCall> {
        let (name, words, has_large_counts) = self.passed(thread)?;
        let argument =
            |(name, &word): (&str, &u64)| (name.to_owned(), self.argument(name, word, words[0], has_large_counts));
        Some(MpiCall { arguments: parameters(&name)?.split(' ').zip(&words).map(argument).collect(), name })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_recorded_call_that_may_wait_has_its_parameters() {
        let (recorded, _) = include_str!("../../../shim/calls.rs").split_once("#[cfg(tracer)]\ncalls!").unwrap();
        let rows = recorded
            .lines()
            .filter(|line| line.trim().starts_with('"'))
            .map(|row| Vec::from_iter(row.split_whitespace()));
        let rows: Vec<_> = rows
            .filter(|row| {
                !["Init", "Finalize", "Datatype", "FreeComm"]
                    .iter()
                    .any(|role| row.concat().contains(&format!("=>{role}")))
            })
            .collect();
        for row in &rows {
            let known = parameters(&format!("MPI_{}", row[0].trim_matches('"'))).unwrap_or_else(|| panic!("{row:?}"));
            assert!(known.split(' ').count() <= row[2].parse().unwrap(), "{row:?}");
        }
        assert!(rows.len() > 90, "{}", rows.len());
    }
}
