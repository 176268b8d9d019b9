//! What a user starts: the command line and the terminal. Neither owns any part of a job.

pub mod cli;
mod repl;
