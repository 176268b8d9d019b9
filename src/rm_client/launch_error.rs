//! Why no command can be made that starts the job. Each message names the cause and the cure.

use std::ffi::OsString;

use crate::debuginfo::ProgramError;

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("{} does not exist; check the path, or build it first", .0.display())]
    NoSuchFile(OsString),
    #[error("{} is not in any directory of EXECUTABLE_PATH; give its path", .0.display())]
    NotOnPath(OsString),
    #[error("{} {fault}", name.display())]
    UnfitProgram { name: OsString, fault: ProgramError },
    #[error("this command does not start with a launcher")]
    NotALauncher,
    #[error("this {} command names no program to debug; put the program on the command line, not in a file", launcher.display())]
    NoProgram { launcher: OsString },
    #[error("{}", tool_complaint(.0))]
    UnderTool(String),
    #[error("nothing is loaded")]
    NothingLoaded,
    #[error(
        "{0} uses Open MPI, whose mpiexec is not beside its library or on PATH; name it: hpd /path/to/mpiexec -n N PROGRAM"
    )]
    NoOpenMpiLauncher(String),
    #[error(
        "this batch job has several hosts, but the MPI's mpiexec is not on PATH; name it: hpd /path/to/mpiexec -n N PROGRAM"
    )]
    NoLauncherForHosts,
}

pub fn tool_complaint(tool: &str) -> String {
    format!(
        "hpd cannot control a program that runs under {tool}; take {tool} out of the command, or run the job without hpd"
    )
}
