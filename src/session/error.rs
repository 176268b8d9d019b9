//! Why the session could not do what it was asked.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::debuginfo::Processor;
use crate::protocol::AgentError;
use crate::pt_set::IdSet;

pub type Result<T> = std::result::Result<T, Error>;

/// A variant with only a text passes on the words of a launcher, a batch system or a lower module.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Interrupted,
    #[error("the session has ended")]
    SessionEnded,
    #[error("hpd's agent has ended; quit, and start hpd again")]
    AgentEnded,
    #[error("the agent gave an unexpected reply")]
    UnexpectedReply,
    #[error(transparent)]
    Refused(#[from] AgentError),
    #[error("there is no answer from {0}")]
    NoAnswer(String),
    #[error("there is no set called {0}; viewset lists them")]
    UnknownSet(String),
    #[error("no process runs an executable called {0}")]
    UnknownExecutable(String),
    #[error("this job's processes come from its launcher; to add a program, start hpd again with it after a `:`")]
    HasLauncher,
    #[error("a session can have at most {0} processes")]
    TooManyProcesses(u32),
    #[error(
        "{ranks} processes need {needed} open files, but the hard limit is {limit}; \
         raise it with ulimit -Hn, or start fewer"
    )]
    TooManyFiles { ranks: u64, needed: u64, limit: u64 },
    #[error("{program} is built with another MPI than the {loaded} programs already loaded; one job needs one MPI")]
    MixedMpi { program: String, loaded: String },
    #[error("{0} was not loaded by hpd, so run cannot start it; use go or cont, or load its program")]
    NotLoaded(IdSet),
    #[error("an MPI job starts whole: run needs all of {whole}, not only {part}")]
    PartOfJob { whole: IdSet, part: IdSet },
    #[error("{0} was killed but has not ended yet; it may be stuck in the kernel")]
    NotEnded(IdSet),
    #[error("{0} has not stopped yet; it is let go when it does")]
    NotDetached(IdSet),
    #[error("{0} has not come to the same moment again, so hpd cannot tell what was before it")]
    NotFoundAgain(IdSet),
    #[error(
        "hpd cannot catch NaNs and infinities on {}, where most processors cannot trap them; \
         try a condition, such as -if (x != x)",
        Processor::HOST
    )]
    NoFloatTraps,
    /// It cannot be done in a replay, or only in one.
    #[error("{0}")]
    InReplay(String),
    #[error("{0}")]
    Program(String),
    #[error("{0}")]
    Launch(String),
    #[error("{0}")]
    Batch(String),
    #[error("{0}")]
    Attach(String),
    #[error("{0}")]
    Core(String),
    #[error("{0}")]
    Io(String),
}

impl Error {
    pub(super) fn program(cause: impl Display) -> Self {
        Self::Program(cause.to_string())
    }

    pub(super) fn launch(cause: impl Display) -> Self {
        Self::Launch(cause.to_string())
    }

    pub(super) fn batch(cause: impl Display) -> Self {
        Self::Batch(cause.to_string())
    }

    pub(super) fn attach(cause: impl Display) -> Self {
        Self::Attach(cause.to_string())
    }

    pub(super) fn io(cause: impl Display) -> Self {
        Self::Io(cause.to_string())
    }
}
