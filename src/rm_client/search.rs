//! Looks a program up as EXECUTABLE_PATH says.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use super::launch_error::LaunchError;
use crate::debuginfo::{Program, ProgramError};

/// A name with a slash stands for itself. Otherwise an executable file is preferred to any other.
pub(super) fn find_file(name: &OsStr, directories: &[PathBuf]) -> Option<PathBuf> {
    let here = [PathBuf::new()];
    let directories = if name.as_bytes().contains(&b'/') { &here[..] } else { directories };
    let mut found =
        directories.iter().map(|directory| directory.join(name)).filter(|path| !name.is_empty() && path.exists());
    let runnable = found.clone().find(|path| is_runnable(path));
    std::path::absolute(runnable.or_else(|| found.next())?).ok()
}

pub(super) fn is_runnable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}

pub fn find_program(name: &OsStr, directories: &[PathBuf]) -> Result<Program, LaunchError> {
    let path = find_file(name, directories).ok_or_else(|| match name.as_bytes().contains(&b'/') {
        true => LaunchError::NoSuchFile(name.into()),
        false => LaunchError::NotOnPath(name.into()),
    })?;
    Program::examine(&path).map_err(|fault| LaunchError::UnfitProgram { name: name.into(), fault })
}

/// A program that only has to explain a core, and so need not be able to run here.
pub fn find_program_of_core(name: &OsStr, directories: &[PathBuf]) -> Option<PathBuf> {
    use ProgramError::{NoLoader, NotExecutable, OtherMachine};
    let will_do =
        |path: &PathBuf| matches!(Program::examine(path), Ok(_) | Err(NoLoader(_) | NotExecutable | OtherMachine(_)));
    find_file(name, directories).filter(will_do)
}
