//! hpd, a parallel debugger for MPI programs. docs/architecture.md explains the modules and their layers.

mod actionpoints;
mod agent;
mod cli;
mod commands;
mod debuginfo;
mod expr;
mod inspect;
mod mpi;
mod node;
mod parallel;
mod pbs;
mod pbs_commands;
mod protocol;
mod pt_set;
mod relay;
mod render;
mod repl;
mod rm_client;
mod rm_server;
mod session;
mod target;
mod trace;

fn main() -> std::process::ExitCode {
    cli::main()
}
