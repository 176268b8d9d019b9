//! What a user starts: the command line, the terminal, the editors' adapter and the browser's page.
//! None owns any part of a job.

pub mod cli;
mod dap;
mod kept_jobs;
mod repl;
mod web;
