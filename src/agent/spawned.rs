//! Takes in the children of MPI_Comm_spawn, which come as stubs that only the session can number.

use std::os::unix::net::UnixStream;

use super::Agent;
use super::process::{Phase, Process};
use super::process_info::ProcessInfo;
use super::stubs::rank_and_size;
use crate::protocol::Notice;
use crate::protocol::stub::Hello;
use crate::pt_set::ProcessId;
use crate::target::Pid;
use crate::target::live::Tracee;

impl Agent {
    /// A stub whose link is dropped runs its program without hpd.
    pub(super) fn announce_spawned(&mut self, hello: Hello, link: UnixStream, pid: Pid) {
        match rank_and_size(&hello) {
            Ok((rank, size)) => {
                let hello = Hello { rank: Some(rank), size: Some(size), ..hello };
                self.stubs.spawned.insert(pid, (hello.clone(), link));
                self.outbox.post(Notice::Spawned { hello, pid });
            }
            Err(error) => self.outbox.post(Notice::Warning(format!("a spawned process runs without hpd: {error}"))),
        }
    }

    pub(super) fn adopt_spawned(&mut self, pid: Pid, id: ProcessId) {
        let Some((hello, link)) = self.stubs.spawned.remove(&pid) else { return };
        match Tracee::seize_launched(self.waiter.kernel(), pid) {
            Ok(tracee) => {
                let info = ProcessInfo::new(id, hello.rank.unwrap_or(0), hello.size.unwrap_or(1), pid);
                let phase = Phase::Held { link, launch: hello.launch, program: hello.program };
                self.admit(Process::new(ProcessInfo { is_spawned: true, ..info }, tracee, phase, false));
                self.let_go(id);
            }
            Err(error) => {
                self.outbox.post(Notice::Warning(format!("a spawned process runs without hpd: {error}")));
                self.outbox.post(Notice::Detached(id.into()));
            }
        }
    }
}
