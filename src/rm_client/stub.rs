//! The stub stands in a rank's place: it tells the agent who it is, waits to be seized, and becomes the program.
//!
//! This needs nothing from the launcher, and today's MPIs no longer have MPIR.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::personality::{self, Persona};
use serde::{Deserialize, Serialize};

use crate::debuginfo::preloaded_name;
use crate::mpi::{Offer, PARENT_VARIABLE, RankVariables, SPAWN_VARIABLE};
use crate::os;
use crate::protocol::network::{Contact, KEY_VARIABLE};
use crate::protocol::secure::Key;
use crate::protocol::stub::{Hello, receive_go};
use crate::protocol::{self, LaunchId};

/// How a stub finds its agent and its rank.
#[derive(Clone, Debug, Serialize, Deserialize, clap::Args)]
pub struct StubAddress {
    #[arg(long)]
    pub socket: String,
    #[arg(long)]
    pub launch: LaunchId,
    /// The launcher was told to put the output somewhere, so it must go on getting it
    #[arg(long)]
    pub keeps_output: bool,
    #[command(flatten)]
    pub variables: RankVariables,
    /// The session's host, if ranks may run on others
    #[arg(long)]
    pub host: Option<String>,
    #[command(flatten)]
    pub contact: Contact,
    /// Has the key, in case the launcher passes on no environment
    #[arg(long)]
    pub key_file: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub struct Stub {
    #[command(flatten)]
    pub address: StubAddress,
    #[arg(long)]
    pub index: u32,
    /// The number of ranks that the launcher was asked for, in case it does not tell them
    #[arg(long)]
    pub size: Option<u32>,
    /// Given to the children of one MPI_Comm_spawn
    #[arg(long, value_parser = |text: &str| u64::from_str_radix(text, 16))]
    pub parent: Option<u64>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
    pub command: Vec<OsString>,
}

impl StubAddress {
    pub fn key(&self) -> io::Result<Key> {
        let from_file = || std::fs::read_to_string(self.key_file.as_ref()?).ok();
        std::env::var(KEY_VARIABLE).ok().or_else(from_file).and_then(|text| Key::parse(&text)).ok_or_else(|| {
            io::Error::other(format!(
                "the job's key has not reached {}: have the launcher pass on {KEY_VARIABLE}, or put XDG_STATE_HOME on a shared file system",
                os::host_name()
            ))
        })
    }

    /// The words that make hpd the stub of the job's `index`th program, which follows them.
    pub(super) fn arguments(&self, index: usize, size: Option<u32>) -> Vec<OsString> {
        let host =
            self.host.iter().flat_map(|host| [format!("--host={host}")].into_iter().chain(self.contact.arguments()));
        // Some launchers hand the words to a shell unquoted.
        let key_file = self.key_file.iter().filter_map(|path| Some(format!("--key-file={}", path.to_str()?)));
        let own = self
            .variables
            .arguments()
            .chain(host)
            .chain(key_file.filter(|word| shell_words::quote(&word[11..]) == word[11..]));
        [
            "stub".to_owned(),
            format!("--socket={}", self.socket),
            format!("--launch={}", self.launch),
            format!("--index={index}"),
        ]
        .into_iter()
        .chain(size.map(|size| format!("--size={size}")))
        .chain(own)
        .chain(os::log::arguments())
        .chain(self.keeps_output.then(|| "--keeps-output".to_owned()))
        .map(Into::into)
        .collect()
    }
}

/// The tool inside which this process runs, such as valgrind. It would not follow us into the program.
fn enclosing_tool() -> Option<String> {
    // Such tools give a false answer for /proc/self/exe, but not for the thread's link.
    let real = std::fs::read_link("/proc/thread-self/exe").ok().filter(|real| real.exists())?;
    let is_ours = real == std::env::current_exe().ok()?;
    let name = real.iter().rfind(|part| *part == "valgrind").or(real.file_name())?;
    (!is_ours).then(|| name.to_string_lossy().into_owned())
}

/// Launchers look for a spawned program in the working directory too.
fn spawned_program(named: PathBuf) -> PathBuf {
    let mut directories =
        Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())).into_iter();
    let is_found = named.components().count() > 1 || directories.any(|directory| directory.join(&named).is_file());
    if is_found { named } else { Path::new(".").join(named) }
}

/// A job script may carry a recorder of its own, and a rank must have only one.
fn without_recorders(preloaded: &OsStr) -> OsString {
    let files = preloaded.as_bytes().split(|byte| b": ".contains(byte)).map(OsStr::from_bytes);
    files.filter(|file| preloaded_name(Path::new(file)).is_none()).collect::<Vec<_>>().join(":".as_ref())
}

impl Stub {
    /// Returns only if it fails.
    pub fn run(self) -> io::Error {
        let (rank, size) = self.address.variables.read_expecting(self.size, |name| std::env::var(name).ok());
        let offer = Offer::read(|name| std::env::var_os(name).is_some());
        let hello = Hello {
            launch: self.address.launch,
            program: self.index,
            rank,
            size,
            offer,
            tool: enclosing_tool(),
            parent: self.parent,
        };
        // A file, unlike a launcher's pipe or terminal, is one that a wrapper chose.
        let is_file =
            |stream: i32| std::fs::metadata(format!("/proc/self/fd/{stream}")).is_ok_and(|about| about.is_file());
        let kept = [0, 1, 2].map(|stream| is_file(stream) || stream > 0 && self.address.keeps_output);
        let parent = self.parent.map(|id| (PARENT_VARIABLE, format!("{id:x}")));
        let environment: Vec<_> =
            self.own_command().map(|words| (SPAWN_VARIABLE, words)).into_iter().chain(parent).collect();
        let (named, arguments) = (PathBuf::from(&self.command[0]), &self.command[1..]);
        let program = if self.parent.is_some() { spawned_program(named) } else { named };
        let error = become_program(&self.address, &hello, program.clone(), arguments, &environment, kept);
        // A job that hpd has let go of must still be able to spawn.
        if self.parent.is_some() { Command::new(program).args(arguments).exec() } else { error }
    }

    /// A word to a line.
    fn own_command(&self) -> Option<String> {
        let words = [std::env::current_exe().ok()?.into()].into_iter().chain(self.address.arguments(0, None));
        let words = words.map(|word: OsString| word.into_string().ok().filter(|word| !word.contains('\n')));
        Some(words.collect::<Option<Vec<_>>>()?.join("\n"))
    }
}

/// Returns only if it fails. The `kept` standard streams stay as they are, unless `run` redirects them.
pub(super) fn become_program(
    address: &StubAddress,
    hello: &Hello,
    program: PathBuf,
    arguments: &[OsString],
    environment: &[(&str, String)],
    kept: [bool; 3],
) -> io::Error {
    let prepare = || {
        let link = address.reach_agent()?;
        // Yama lets only an ancestor trace us, unless we name another. EINVAL means that there is no Yama.
        // SAFETY: the arguments are plain numbers.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::c_long::from(os::is_own_user(&link).unwrap_or(0)), 0, 0, 0) };
        protocol::send(&link, hello)?;
        let (go, [input, output, error]) = receive_go(&link).map_err(|error| match error.kind() {
            io::ErrorKind::Other => error,
            _ => io::Error::other("hpd did not start this rank"),
        })?;
        if go.is_nice {
            // SAFETY: the arguments are plain numbers.
            unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 19) };
        }
        // Equal addresses in every rank and every run let pointers merge. A container may forbid it, which is harmless.
        _ = personality::get().and_then(|persona| personality::set(persona | Persona::ADDR_NO_RANDOMIZE));
        tracing::debug!(?hello, ?program, "seized by the agent; running the program");
        let mut command = Command::new(&program);
        command
            .args(go.arguments.as_deref().unwrap_or(arguments))
            .env_remove(KEY_VARIABLE)
            .envs(go.environment)
            .envs(environment.iter().filter(|(name, _)| go.follows_spawns || *name != SPAWN_VARIABLE).cloned());
        for (name, value) in go.additions {
            let present =
                std::env::var_os(&name).map(|it| if name == "LD_PRELOAD" { without_recorders(&it) } else { it });
            let present = present.filter(|present| !present.is_empty());
            command.env(name, present.into_iter().chain([value]).collect::<Vec<_>>().join(":".as_ref()));
        }
        let choose = |index: usize, ours: OwnedFd| {
            if kept[index] && !go.is_redirected[index] { Stdio::inherit() } else { ours.into() }
        };
        command.stdin(choose(0, input)).stdout(choose(1, output)).stderr(choose(2, error));
        Ok(command)
    };
    match prepare() {
        Ok(mut command) => io::Error::other(format!("cannot run {}: {}", program.display(), command.exec())),
        Err(error) => error,
    }
}
