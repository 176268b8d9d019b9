//! What a user starts: the command line, the terminal and the editors' adapter. None owns any part of a job.

pub mod cli;
mod dap;
mod kept_jobs;
mod repl;
