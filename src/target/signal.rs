//! Signals by number and name, real-time ones included.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Signal(pub i32);

/// A signal as one thread received it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SignalInfo {
    pub signal: Signal,
    /// `si_code`: positive when the kernel raised it.
    pub code: i32,
    /// For a memory fault: the address that could not be reached.
    pub address: Option<u64>,
}

const FIRST_REAL_TIME: i32 = 34;
const LAST: i32 = 64;

impl Signal {
    /// The signals that stop the job until the user says otherwise.
    pub const FATAL: [Self; 7] = [
        Self(libc::SIGILL),
        Self(libc::SIGTRAP),
        Self(libc::SIGABRT),
        Self(libc::SIGBUS),
        Self(libc::SIGFPE),
        Self(libc::SIGSEGV),
        Self(libc::SIGSYS),
    ];

    /// Reads `SIGUSR1`, `usr1`, `10` or `SIGRTMIN+3`.
    pub fn parse(text: &str) -> Option<Self> {
        let name = text.to_ascii_uppercase();
        let is_named = |signal: &Self| {
            [name.clone(), format!("SIG{name}")].contains(&signal.to_string()) || text.parse() == Ok(signal.0)
        };
        (1..=LAST).map(Self).find(is_named)
    }

    /// This signal's bit in a kernel signal mask.
    pub fn bit(self) -> u64 {
        1u64.wrapping_shl((self.0 as u32).wrapping_sub(1))
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match nix::sys::signal::Signal::try_from(self.0) {
            Ok(known) => f.write_str(known.as_str()),
            Err(_) if self.0 == FIRST_REAL_TIME => f.write_str("SIGRTMIN"),
            Err(_) if (FIRST_REAL_TIME..=LAST).contains(&self.0) => write!(f, "SIGRTMIN+{}", self.0 - FIRST_REAL_TIME),
            Err(_) => write!(f, "SIG{}", self.0),
        }
    }
}

impl SignalInfo {
    /// Reads the start of the kernel's `siginfo_t`.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let int = |at: usize| Some(i32::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        let (signal, code) = (int(0)?, int(8)?);
        let has_address = [libc::SIGSEGV, libc::SIGBUS].contains(&signal) && code > 0 && code != libc::SI_KERNEL;
        let address = u64::from_le_bytes(*bytes.get(16..)?.first_chunk()?);
        Some(Self { signal: Signal(signal), code, address: has_address.then_some(address) })
    }

    /// Raised by the instruction that the thread was executing.
    pub fn is_fault(&self) -> bool {
        self.code > 0 && [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL].contains(&self.signal.0)
    }

    pub fn is_floating_point_trap(&self) -> bool {
        self.signal.0 == libc::SIGFPE && self.code > 2
    }

    pub fn explanation(&self) -> Option<String> {
        const ARITHMETIC: [&str; 7] = [
            "integer division by zero",
            "integer overflow",
            "division by zero",
            "overflow",
            "underflow",
            "inexact result",
            "invalid operation",
        ];
        match self.address {
            Some(address) => Some(format!("address {address:#x}")),
            None if self.signal.0 == libc::SIGFPE => {
                ARITHMETIC.get(usize::try_from(self.code).ok()?.checked_sub(1)?).map(|&text| text.to_owned())
            }
            None => None,
        }
    }
}
