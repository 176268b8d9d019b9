//! A Python program: its interpreter, its script, and the MPI that mpi4py will load.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crossbeam::channel::bounded;

use super::launch_error::LaunchError;
use super::process_tree::{signal_all, with_descendants};
use super::scripts::Script;
use super::search::{find_file, find_program};
use crate::debuginfo::python::Main;
use crate::debuginfo::{MpiFlavour, Origin, Program};
use crate::os::OrLog;
use crate::target::Pid;

const PROBE: &str = include_str!("python_probe.py");
/// An import from a busy parallel file system can take long.
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_ANSWER: u64 = 1 << 20;

/// `python`, `python3.12` or `python3.13t`, but not `python-config` or `python.sh`.
fn is_python(path: &Path) -> bool {
    let version = path.file_name().and_then(|name| name.to_str()?.strip_prefix("python"));
    version.is_some_and(|it| {
        it.trim_end_matches("-dbg").trim_end_matches(['d', 't']).chars().all(|c| c.is_ascii_digit() || c == '.')
    })
}

fn main_of(arguments: &[OsString]) -> Main {
    Main::of(arguments, &std::env::current_dir().unwrap_or_default(), &std::env::var("PYTHONPATH").unwrap_or_default())
}

/// Asks the interpreter itself, since only it knows every rule of the search. Gives the lines that the probe prints.
fn probe(interpreter: &Path, modules: impl IntoIterator<Item = String>) -> io::Result<Vec<PathBuf>> {
    let mut command = Command::new(interpreter);
    command.args(["-B", "-c", PROBE]).args(modules).env("MPI4PY_RC_INITIALIZE", "0").process_group(0);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (output, (sender, answer)) = (child.stdout.take(), bounded(1));
    std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        sender.send(output.map_or(Ok(0), |output| output.take(MAX_ANSWER).read_to_end(&mut bytes)).map(|_| bytes))
    })?;
    let answer = answer.recv_timeout(PATIENCE);
    signal_all(&with_descendants(&[Pid::of(&child)]), libc::SIGKILL);
    child.wait()?;
    let bytes = answer.map_err(|_| io::Error::from(io::ErrorKind::TimedOut))??;
    Ok(bytes.split(|&byte| byte == b'\n').map(|line| OsStr::from_bytes(line).into()).collect())
}

/// Notes the script of a program that is Python. Any other stays as it is.
pub fn with_script(program: Program, arguments: &[OsString]) -> Program {
    Program { python: is_python(&program.path).then(|| main_of(arguments)), ..program }
}

/// Adds the MPI that the script of a program that is Python would load.
pub fn with_mpi_of_script(mut program: Program) -> Program {
    let Some(main) = program.python.as_ref().filter(|_| program.mpi.is_none()) else { return program };
    let (_, mut modules) = main.sources();
    if !main.is_named {
        // The script may come only with `run`, or from the standard input.
        modules.insert("mpi4py".to_owned());
    }
    let loaded =
        (!modules.is_empty()).then(|| probe(&program.path, modules).or_log("ask Python for its MPI")).flatten();
    let libraries =
        Vec::from_iter(loaded.into_iter().flatten().skip(1).filter(|path| Origin::of_library(path) == Origin::Mpi));
    program.mpi = MpiFlavour::of_libraries(libraries.iter().map(PathBuf::as_path));
    program.libraries.extend(libraries);
    program
}

/// As `find_program`, but a script whose `#!` names Python gives that, and so does one that stands in for Python, as
/// pyenv's do. The result has all the arguments.
pub fn find_command(
    name: &OsStr,
    arguments: &[OsString],
    search: &[PathBuf],
) -> Result<(Program, Vec<OsString>), LaunchError> {
    let interpreter = |name: &OsStr| {
        let real = || probe(&find_file(name, search)?, []).or_log("ask Python for its path")?.into_iter().next();
        find_program(name, search).ok().or_else(|| find_program(real()?.as_os_str(), search).ok())
    };
    let through_python = || {
        if is_python(name.as_ref()) {
            return Some((interpreter(name)?, Vec::new()));
        }
        let path = find_file(name, search)?;
        let script = Script::read(&path)?;
        let (first, rest) = script.interpreter()?;
        let words = [first].into_iter().chain(rest.unwrap_or_default().split_whitespace());
        let mut words = words.skip_while(|word| Path::new(word).ends_with("env") || *word == "-S");
        let program = interpreter(words.next().filter(|word| is_python(word.as_ref()))?.as_ref())?;
        Some((program, words.map(OsString::from).chain([path.into()]).collect()))
    };
    let (program, leading) =
        find_program(name, search).map(|it| (it, Vec::new())).or_else(|error| through_python().ok_or(error))?;
    let arguments = [leading, arguments.to_vec()].concat();
    Ok((with_script(program, &arguments), arguments))
}
