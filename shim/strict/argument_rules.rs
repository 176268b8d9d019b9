//! The rules for arguments that are particular to a call.

use alloc::collections::BTreeSet;
use alloc::format;

use super::arguments::ranks_of;
use super::basics::{BASICS, Operator, allows};
use super::findings::Finding;
use super::layout::class;
use super::{Checker, Visit};
use crate::abi::UNDEFINED;
use crate::calls::roles::Way;
use crate::calls::{Kind, Role};
use crate::library::function;
use crate::movement::Movement;

impl Visit<'_> {
    /// The first of `count` integers at `index` that `is_good` refuses.
    fn each(
        &self,
        index: usize,
        count: i32,
        mut is_good: impl FnMut(i32, i64) -> bool,
        remedy: &str,
    ) -> Option<Finding> {
        if self.call.entry.call.parameters[index].is_pointer() && self.call.arguments[index] == 0 {
            return (count > 0).then(|| self.bad(index, "a null pointer", "it needs an address"));
        }
        let (_, value) =
            (0..count).map(|at| (at, self.call.element(index, at))).find(|&(at, value)| !is_good(at, value))?;
        Some(self.bad(index, value, remedy))
    }

    fn at_least(&self, index: usize, count: i32, least: i64) -> Option<Finding> {
        let remedy = if least == 0 { "it must not be negative" } else { "it must be positive" };
        self.each(index, count, |_, value| value >= least, remedy)
    }

    fn ranks(&self, index: usize, count: i32, size: i32) -> Option<Finding> {
        self.each(index, count, |_, rank| (0..size.into()).contains(&rank), &ranks_of(size))
    }

    fn product(&self, index: usize, count: i32) -> i64 {
        (0..count).fold(1, |product, at| product.saturating_mul(self.call.element(index, at).max(1)))
    }

    fn sum(&self, index: usize, count: i32) -> i32 {
        (0..count).fold(0, |sum: i32, at| sum.saturating_add(self.call.element(index, at) as i32))
    }

    fn break_of_topology_rule(&self, name: &str) -> Option<Finding> {
        let (call, communicator) = (self.call, self.communicator.as_ref()?);
        let (size, handle, abi) = (communicator.size, communicator.handle, &call.library.abi);
        let lacks = |what: &str, maker: &str| {
            let index = call.entry.call.first(Kind::Comm).unwrap_or(0);
            Some(self.bad(index, format_args!("a communicator with no {what}"), format_args!("make one with {maker}")))
        };
        let topology = || function!("PMPI_Topo_test").ask(handle);
        let dimensions = || function!("PMPI_Cartdim_get").ask(handle);
        match name {
            "Cart_create" | "Cart_map" => self.at_least(2, call.int(1), 1).or_else(|| {
                let ranks = self.product(2, call.int(1));
                let remedy = format_args!("the communicator has only {size}");
                (ranks > size.into()).then(|| self.bad(2, format_args!("a grid of {ranks} ranks"), remedy))
            }),
            "Graph_create" | "Graph_map" if call.int(1) > size => {
                Some(self.bad(1, call.int(1), format_args!("the communicator has only {size} ranks")))
            }
            "Graph_create" | "Graph_map" if call.int(1) > 0 => {
                self.ranks(3, call.element(2, call.int(1) - 1) as i32, call.int(1))
            }
            "Dist_graph_create_adjacent" => {
                self.ranks(2, call.int(1), size).or_else(|| self.ranks(5, call.int(4), size))
            }
            "Dist_graph_create" => (self.ranks(2, call.int(1), size).or_else(|| self.at_least(3, call.int(1), 0)))
                .or_else(|| self.ranks(4, self.sum(3, call.int(1)), size)),
            _ if name.starts_with("Cart") && topology() != abi.cartesian => {
                lacks("Cartesian topology", "MPI_Cart_create")
            }
            _ if name.starts_with("Dist_graph_n") && topology() != abi.distributed_graph => {
                lacks("distributed graph", "MPI_Dist_graph_create")
            }
            "Graph_get" | "Graphdims_get" | "Graph_neighbors" | "Graph_neighbors_count"
                if [UNDEFINED, abi.cartesian, abi.distributed_graph].contains(&topology()) =>
            {
                lacks("graph", "MPI_Graph_create")
            }
            "Cart_coords" | "Graph_neighbors" | "Graph_neighbors_count" => self.ranks(1, 1, size),
            "Cart_shift" if call.int(1) >= dimensions() => {
                Some(self.bad(1, call.int(1), format_args!("the grid has {} dimensions, from 0", dimensions())))
            }
            "Cart_rank" => {
                let mut grid = [(); 3].map(|()| alloc::vec![0i32; dimensions() as usize]);
                let [sizes, periods, own] = grid.each_mut().map(|list| list.as_mut_ptr() as usize);
                function!("PMPI_Cart_get").call(&[handle, grid[0].len(), sizes, periods, own]);
                let fits =
                    |at: i32, value| grid[1][at as usize] != 0 || (0..grid[0][at as usize].into()).contains(&value);
                self.each(1, grid[0].len() as i32, fits, "it is outside the grid, in a dimension that is not periodic")
            }
            _ if self.movement.is_among_neighbours() && communicator.neighbours().is_none() => {
                lacks("topology", "MPI_Cart_create or MPI_Dist_graph_create")
            }
            _ => None,
        }
    }

    fn break_of_array_rule(&self, name: &str) -> Option<Finding> {
        let call = self.call;
        match name {
            "Type_create_subarray" => {
                let (count, size) = (call.int(0), |at| call.element(1, at));
                let starts_inside = |at, start| (0..=size(at) - call.element(2, at)).contains(&start);
                (self.at_least(0, 1, 1).or_else(|| self.at_least(1, count, 1)))
                    .or_else(|| self.each(2, count, |at, part| part <= size(at), "it is larger than the whole array"))
                    .or_else(|| self.each(3, count, starts_inside, "from there the part does not lie in the array"))
            }
            "Type_create_darray" => {
                let (count, size) = (call.int(2), call.int(0));
                (self.at_least(0, 1, 1).or_else(|| self.ranks(1, 1, size)).or_else(|| self.at_least(6, count, 1)))
                    .or_else(|| {
                        let ranks = self.product(6, count);
                        let remedy = format_args!("it must have size, here {size}");
                        (ranks != size.into()).then(|| self.bad(6, format_args!("a grid of {ranks} ranks"), remedy))
                    })
            }
            "Dims_create" => (self.at_least(0, 1, 1).or_else(|| self.at_least(2, call.int(1), 0))).or_else(|| {
                let fixed = self.product(2, call.int(1));
                let remedy = format_args!("it must divide nnodes, here {}", call.int(0));
                (call.number(0) % fixed != 0).then(|| self.bad(2, format_args!("a product of {fixed}"), remedy))
            }),
            _ => None,
        }
    }

    fn break_of_file_rule(&self) -> Option<Finding> {
        let [read_only, write_only, both, create, exclusive, sequential] = self.call.library.abi.file_modes;
        let mode = self.call.int(2);
        let remedy = match mode & (read_only | write_only | both) {
            access if access.count_ones() != 1 => "it needs one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR",
            access if access == read_only && mode & (create | exclusive) != 0 => "a read-only file cannot be created",
            access if access == both && mode & sequential != 0 => "a sequential file is only read or only written",
            _ => return None,
        };
        Some(self.bad(2, mode, remedy))
    }

    fn break_of_assertion_rule(&self, name: &str) -> Option<Finding> {
        let (abi, index) = (&self.call.library.abi, self.call.entry.call.first(Kind::Assertion)?);
        let (allowed, names) = match name {
            "Win_fence" => (
                abi.mode_no_store | abi.mode_no_put | abi.mode_no_precede | abi.mode_no_succeed,
                "NOSTORE, NOPUT, NOPRECEDE and NOSUCCEED",
            ),
            "Win_post" => (abi.mode_no_check | abi.mode_no_store | abi.mode_no_put, "NOCHECK, NOSTORE and NOPUT"),
            _ => (abi.mode_no_check, "NOCHECK"),
        };
        let value = self.call.int(index);
        (value & !allowed != 0)
            .then(|| self.bad(index, value, format_args!("of the MPI_MODE_ flags it takes only {names}")))
    }

    fn break_of_communicator_rule(&self, name: &str) -> Option<Finding> {
        let (communicator, index) = (self.communicator.as_ref()?, self.call.entry.call.first(Kind::Comm)?);
        let needs_inter = matches!(name, "Intercomm_merge" | "Comm_remote_size" | "Comm_remote_group");
        let needs_intra = matches!(self.movement, Movement::Scan | Movement::ExclusiveScan)
            || matches!(
                self.call.entry.role,
                Role::Open | Role::MakeCommunicator(Way::Bridge | Way::Spawn | Way::Connect)
            )
            || matches!(name, "Cart_create" | "Graph_create" | "Dist_graph_create" | "Dist_graph_create_adjacent");
        match communicator.is_inter {
            true if needs_intra => Some(self.bad(index, "an intercommunicator", "it needs an intracommunicator")),
            false if needs_inter => Some(self.bad(index, "an intracommunicator", "it needs an intercommunicator")),
            _ if name == "Intercomm_create" => self.ranks(1, 1, communicator.size),
            _ => None,
        }
    }
}

impl Checker {
    /// `Operator::NONE` if the call has none, or one whose making was not seen.
    pub fn operator(&self, visit: &Visit<'_>) -> Operator {
        let Some(handle) = visit.call.handle_of(Kind::Op) else { return Operator::NONE };
        let users = if self.is_live(handle) { Operator::USERS } else { Operator::NONE };
        self.predefined.operators.get(&handle).copied().unwrap_or(users)
    }

    /// For a call whose arguments are each of their kind. It does not read those that are `ignored`.
    pub fn break_of_rule(&mut self, visit: &Visit<'_>, ignored: u16) -> Option<Finding> {
        let (call, name) = (visit.call, visit.origin.name().split_at("MPI_".len()).1);
        let named = |parameter| call.entry.call.index_of(parameter);
        let particular = match name {
            "Comm_rank" | "Comm_size" => return None,
            "Win_create" | "Win_allocate" | "Win_allocate_shared" => {
                let size = named("size")?;
                visit.at_least(size, 1, 0).or_else(|| visit.at_least(size + 1, 1, 1)).or_else(|| {
                    let lacks_memory = size == 1 && call.arguments[0] == 0 && call.number(1) > 0;
                    lacks_memory.then(|| visit.bad(0, "a null pointer", "a window that has a size needs memory"))
                })
            }
            "Alloc_mem" | "Win_attach" | "File_set_size" | "File_preallocate" => visit.at_least(named("size")?, 1, 0),
            "File_open" => visit.break_of_file_rule(),
            "Group_incl" | "Group_excl" | "Group_translate_ranks" if self.is_live(call.handle(0)) => {
                let (size, mut seen) = (function!("PMPI_Group_size").ask(call.handle(0)), BTreeSet::new());
                let is_list = name != "Group_translate_ranks";
                let fits =
                    |_, rank| (0..size.into()).contains(&rank) || !is_list && rank == call.library.abi.proc_null.into();
                (visit.each(2, call.int(1), fits, &ranks_of(size))).or_else(|| {
                    visit.each(2, call.int(1), |_, rank| !is_list || seen.insert(rank), "it is there twice")
                })
            }
            _ if name.starts_with("File_") && name.contains("_at") && !name.ends_with("_end") => {
                named("offset").and_then(|offset| visit.at_least(offset, 1, 0))
            }
            _ => None,
        };
        (particular.or_else(|| visit.break_of_communicator_rule(name)).or_else(|| visit.break_of_topology_rule(name)))
            .or_else(|| visit.break_of_array_rule(name))
            .or_else(|| visit.break_of_assertion_rule(name))
            .or_else(|| self.break_of_operator_rule(visit, name, ignored))
    }

    fn break_of_operator_rule(&mut self, visit: &Visit<'_>, name: &str, ignored: u16) -> Option<Finding> {
        let row = visit.call.entry.call;
        let last_type =
            row.parameters.iter().rposition(|it| it.kind == Kind::Datatype).filter(|at| ignored & 1 << at == 0)?;
        if name == "Compare_and_swap" {
            let datatype = self.datatype(visit.call.handle(last_type))?;
            let class = datatype.signature.basic().map(|basic| BASICS[usize::from(basic)].1);
            let fits = datatype.is_predefined && !matches!(class, None | Some(class::REAL | class::COMPLEX));
            let remedy = "it takes a predefined integer, logical or byte";
            return (!fits).then(|| visit.bad(last_type, datatype.signature.describe(), remedy));
        }
        let (index, operator, is_one_sided) =
            (row.first(Kind::Op)?, self.operator(visit), row.first(Kind::Target).is_some());
        let refused = |remedy: &str| Some(visit.bad(index, operator.name(), remedy));
        match operator {
            Operator::USERS if is_one_sided => return refused("one-sided calls take only predefined operations"),
            Operator::REPLACE | Operator::NO_OP if !is_one_sided => return refused("it is only for one-sided calls"),
            Operator::NO_OP if name.ends_with("ccumulate") && row.first(Kind::ReceiveBuffer).is_none() => {
                return refused("it is only for calls that fetch");
            }
            _ => {}
        }
        let datatype = self.datatype(visit.call.handle(last_type)).filter(|it| it.signature.elements > 0)?;
        let (basic, family) = (datatype.signature.basic().map(|it| BASICS[usize::from(it)]), operator.family()?);
        let allowed = match basic {
            _ if datatype.is_predefined => datatype.operations,
            _ if !is_one_sided || name == "Fetch_and_op" => {
                return refused("a predefined operation needs a predefined datatype, so make one with MPI_Op_create");
            }
            // It may be made of pairs.
            _ => basic.map_or(0, |it| it.2) | allows::LOCATIONS,
        };
        let what = match basic {
            Some((name, ..)) if datatype.operations != allows::LOCATIONS => format!("MPI_{name}"),
            _ if datatype.is_predefined => "a pair".into(),
            _ => "a datatype of mixed members".into(),
        };
        // Libraries treat these as the C integers that they are.
        let is_tolerated =
            family != allows::LOCATIONS && basic.is_some_and(|it| ["CHAR", "AINT", "OFFSET", "COUNT"].contains(&it.0));
        (allowed & family == 0).then(|| {
            let finding = visit.bad(index, operator.name(), format_args!("MPI does not define it for {what}"));
            finding.warning_if(is_tolerated)
        })
    }
}
