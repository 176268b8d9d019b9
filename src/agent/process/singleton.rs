//! Notices a rank that has failed to find its job, and runs as a job of size 1 without complaint.
//!
//! The environment shows most such cases before the start, or at MPI_Init for a library that is loaded late. For the
//! rest, the first answer of MPI_Comm_size for MPI_COMM_WORLD is compared with what the launcher said.

use super::Process;
use crate::actionpoints::Reason;
use crate::agent::outbox::Outbox;
use crate::agent::run_state::Goal;
use crate::debuginfo::MpiFlavour;
use crate::protocol::Notice;
use crate::target::{Address, Target, Tid};

const MPICH_WORLD: u32 = 0x4400_0000;

#[derive(Clone, Copy)]
pub(super) enum SizeCheck {
    Wanted,
    /// The thread that called, where the call returns to, and where it puts the size.
    Asked(Tid, Address, Address),
    Done,
}

impl Process {
    /// A program may load such a library for the sake of something else, and never start it.
    pub fn wrong_mpi_sites(&self) -> Vec<(Address, Reason)> {
        let (modules, mut sites) = (self.tracee.modules(), Vec::new());
        let Some(offer) = self.offer else { return sites };
        for library in modules.0.iter().filter(|it| it.file.name.starts_with("libmpi") && it.is_mpi_library()) {
            let marks = [("ompi_mpi_comm_world", MpiFlavour::OpenMpi), ("MPIR_Dup_fn", MpiFlavour::Mpich)];
            let Some((_, flavour)) = marks.into_iter().find(|(mark, _)| library.symbol(mark).is_some()) else {
                continue;
            };
            if !offer.suits(flavour, modules.named("libpmix").is_some()) {
                let starts = ["PMPI_Init", "PMPI_Init_thread"].into_iter().filter_map(|name| library.symbol(name));
                sites.extend(starts.map(|address| (address, Reason::WrongMpiStarts(flavour))));
            }
        }
        sites
    }

    pub fn on_wrong_mpi(&mut self, flavour: MpiFlavour, outbox: &mut Outbox) {
        self.hold_for_session(Notice::WrongMpi(self.info.id, flavour), outbox);
    }

    /// It would go on to print wrong results before the session could end it.
    fn hold_for_session(&mut self, notice: Notice, outbox: &mut Outbox) {
        outbox.post(notice);
        self.stop_to(Goal::Halt);
    }

    pub fn size_check_site(&self) -> Option<(Address, Reason)> {
        let address = match self.size_check {
            SizeCheck::Wanted if self.info.size > 1 => self.mpi_symbol("PMPI_Comm_size"),
            SizeCheck::Asked(_, return_address, _) => Some(return_address),
            _ => None,
        };
        address.zip(Some(Reason::SizeCheck))
    }

    pub fn check_size(&mut self, tid: Tid, outbox: &mut Outbox) -> Option<()> {
        let registers = self.tracee.registers(tid).ok()?;
        let is_world = |handle: u64| {
            self.mpi_symbol("ompi_mpi_comm_world").map_or(handle as u32 == MPICH_WORLD, |world| world.0 == handle)
        };
        self.size_check = match self.size_check {
            SizeCheck::Wanted if is_world(registers.argument(0)) => SizeCheck::Asked(
                tid,
                self.info.view(&self.tracee, tid).return_address(0)?,
                Address(registers.argument(1)),
            ),
            SizeCheck::Asked(caller, _, result) if caller == tid => {
                let mut size = [0; 4];
                if registers.result() as i32 == 0
                    && self.tracee.read(result, &mut size).is_ok()
                    && i32::from_le_bytes(size) == 1
                {
                    self.hold_for_session(Notice::Alone(self.info.id), outbox);
                }
                SizeCheck::Done
            }
            _ => return None,
        };
        self.set_sites(|reason| *reason == Reason::SizeCheck, Vec::from_iter(self.size_check_site()));
        Some(())
    }
}
