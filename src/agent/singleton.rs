//! Notices a rank that has failed to find its job, and runs as a job of size 1 without complaint.
//!
//! The environment shows most such cases before the start. For the rest, the first answer of
//! MPI_Comm_size for MPI_COMM_WORLD is compared with what the launcher said.

use super::outbox::Outbox;
use super::process::Process;
use crate::actionpoints::Reason;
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
    pub fn size_check_site(&self) -> Option<(Address, Reason)> {
        let address = match self.size_check {
            SizeCheck::Wanted if self.seat.size > 1 => self.mpi_symbol("PMPI_Comm_size"),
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
                self.seat.view(&self.tracee, tid).return_address(0)?,
                Address(registers.argument(1)),
            ),
            SizeCheck::Asked(caller, _, result) if caller == tid => {
                let mut size = [0; 4];
                if registers.result() as i32 == 0
                    && self.tracee.read(result, &mut size).is_ok()
                    && i32::from_le_bytes(size) == 1
                {
                    outbox.post(Notice::Alone(self.seat.id));
                    // It would go on to print wrong results before the session could end it.
                    self.wants_halt = true;
                    self.tracee.request_stop();
                }
                SizeCheck::Done
            }
            _ => return None,
        };
        self.set_sites(|reason| *reason == Reason::SizeCheck, Vec::from_iter(self.size_check_site()));
        Some(())
    }
}
