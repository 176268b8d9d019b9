//! The kernel's ids of processes and threads.

use std::process::Child;

use crate::os::id_type;

id_type! {
    /// The kernel's id of a process.
    Pid(i32)
}

id_type! {
    /// The kernel's id of a thread.
    Tid(i32)
}

impl Pid {
    /// The calling process.
    pub fn own() -> Self {
        Self(std::process::id() as i32)
    }

    pub fn of(child: &Child) -> Self {
        Self(child.id() as i32)
    }

    /// The thread that has the process's own number. It may have ended while others go on.
    pub fn main_thread(self) -> Tid {
        Tid(self.0)
    }
}

impl Tid {
    /// The process whose main thread this is known to be.
    pub fn as_process(self) -> Pid {
        Pid(self.0)
    }
}

impl From<Pid> for nix::unistd::Pid {
    fn from(pid: Pid) -> Self {
        Self::from_raw(pid.0)
    }
}

impl From<Tid> for nix::unistd::Pid {
    fn from(tid: Tid) -> Self {
        Self::from_raw(tid.0)
    }
}
