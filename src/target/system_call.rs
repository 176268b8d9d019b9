//! A system call that a thread is in, and what its arguments say about how it waits.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SystemCall {
    pub number: i64,
    pub arguments: [u64; 6],
}

impl SystemCall {
    /// If it sleeps on a futex with no time limit: whether that is private to the process, and the value that it
    /// expects there.
    pub fn endless_futex_wait(&self) -> Option<(bool, i32)> {
        let [_, operation, value, limit, ..] = self.arguments;
        let is_wait = [libc::FUTEX_WAIT, libc::FUTEX_WAIT_BITSET].contains(&(operation as i32 & libc::FUTEX_CMD_MASK));
        (self.number == libc::SYS_futex && is_wait && limit == 0)
            .then_some((operation as i32 & libc::FUTEX_PRIVATE_FLAG != 0, value as i32))
    }

    /// Whether it waits with no time limit for a mutex that passes its priority on.
    pub fn is_endless_priority_lock(&self) -> bool {
        let [_, operation, _, limit, ..] = self.arguments;
        self.number == libc::SYS_futex && operation as i32 & libc::FUTEX_CMD_MASK == libc::FUTEX_LOCK_PI && limit == 0
    }

    /// Whether it waits under a signal mask of its own, which the kernel drops once the thread runs other code.
    pub fn has_own_signal_mask(&self) -> bool {
        match self.number {
            libc::SYS_rt_sigsuspend => true,
            libc::SYS_ppoll => self.arguments[3] != 0,
            libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => self.arguments[4] != 0,
            libc::SYS_pselect6 => self.arguments[5] != 0,
            _ => false,
        }
    }
}
