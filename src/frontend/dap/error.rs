//! Why a request is refused.

use crate::inspect::InspectError;
use crate::service;

pub type Result<T = ()> = std::result::Result<T, Refusal>;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// The protocol fixes this text.
    #[error("cancelled")]
    Cancelled,
    #[error("there is no {0} with that number; it may be from before the last stop")]
    Stale(&'static str),
    #[error("there is no job; send launch or attach first")]
    NoJob,
    #[error("{0} is running; pause it first")]
    Running(String),
    #[error("the arguments are not what the request takes: {0}")]
    Arguments(#[from] serde_json::Error),
    #[error(transparent)]
    Service(service::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("{0}")]
    Other(String),
}

pub fn refuse<T>(cause: impl ToString) -> Result<T> {
    Err(Refusal::Other(cause.to_string()))
}

impl From<service::Error> for Refusal {
    fn from(error: service::Error) -> Self {
        if error == service::Error::Interrupted { Self::Cancelled } else { Self::Service(error) }
    }
}

impl From<InspectError> for Refusal {
    fn from(error: InspectError) -> Self {
        if error == InspectError::Cancelled { Self::Cancelled } else { Self::Other(error.to_string()) }
    }
}
