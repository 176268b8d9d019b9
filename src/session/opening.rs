//! Turns what the user named into processes: picks the launcher, and finds the programs and the cores.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::error::{Error, Result};
use super::operation::{Lock, Operation};
use super::options::JobSpec;
use super::snapshots::check_snapshot_version;
use crate::debuginfo::{MpiFlavour, Program};
use crate::os::OrLog;
use crate::pbs::Layout;
use crate::protocol::relay::NodeListener;
use crate::pt_set::IdSet;
use crate::rm_client::guard::Guard;
use crate::rm_client::{
    Allocation, LaunchCommand, find_command, find_program, find_program_of_core, layout_of_pbs_job, open_mpi_command,
    with_mpi_of_script,
};
use crate::target::core::Core;

/// The program of a command, and its arguments.
/// `mpi` is what the user has said, which spares asking Python.
fn split_command(
    command: &[OsString],
    search: &[PathBuf],
    mpi: Option<MpiFlavour>,
) -> Result<(Program, Vec<OsString>)> {
    let (name, arguments) = command.split_first().ok_or_else(|| Error::program("no program is named"))?;
    let (program, arguments) = find_command(name, arguments, search).map_err(Error::program)?;
    Ok((if mpi.is_none() { with_mpi_of_script(program) } else { program }, arguments))
}

/// A launcher that hpd does not know, or one behind another command, would be debugged as if it were rank 0.
fn hidden_launcher_warning(command: &[OsString], search: &[PathBuf]) -> Option<String> {
    let uses_mpi = |word: &OsString| find_program(word, search).is_ok_and(|program| program.mpi.is_some());
    let position = command.iter().position(uses_mpi).filter(|&position| position > 0)?;
    let front = shell_words::join(command[..position].iter().map(|word| word.to_string_lossy()));
    Some(format!(
        "{} itself is debugged, and not its argument; if it starts the ranks, write: hpd --launcher {} {}",
        command[0].display(),
        shell_words::quote(&front),
        command[position].display()
    ))
}

fn cores_in(path: &Path, depth: u32) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) if depth > 0 => entries.flatten().flat_map(|entry| cores_in(&entry.path(), depth - 1)).collect(),
        _ => Vec::from_iter(Core::is_core_file(path).then(|| path.to_owned())),
    }
}

/// The cores that a file, a directory or a pattern stands for.
fn cores_named(path: &Path) -> Result<Vec<PathBuf>> {
    check_snapshot_version(path)?;
    let matches: Vec<PathBuf> = match path.exists() {
        true => Vec::new(),
        false => glob::glob(&path.to_string_lossy()).into_iter().flatten().flatten().collect(),
    };
    if matches.is_empty() && !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let found: Vec<_> = matches.iter().map(PathBuf::as_path).chain([path]).flat_map(|it| cores_in(it, 2)).collect();
    if found.is_empty() { Err(Error::Core(format!("{} holds no core file", path.display()))) } else { Ok(found) }
}

impl Operation {
    /// Looks for programs in `search`. Returns the new processes that are ready to run.
    pub async fn open(&self, job: JobSpec, search: &[PathBuf]) -> Result<IdSet> {
        let _lock = self.lock(Lock::Jobs).await?;
        self.session().open_recording()?;
        if matches!(job, JobSpec::LauncherCommand(_) | JobSpec::Launcher { .. })
            && self.session().options.queue.is_none()
        {
            self.session().launches.early_guard = Guard::start().or_log("start a launcher's guard");
        }
        let opened = self.open_job(job, search).await;
        self.session().launches.early_guard = None;
        opened
    }

    async fn open_job(&self, job: JobSpec, search: &[PathBuf]) -> Result<IdSet> {
        let command = match job {
            JobSpec::Nothing => return Ok(IdSet::default()),
            JobSpec::Attach { pids, program } => {
                let program = program.map(|name| find_program(name.as_os_str(), search)).transpose();
                let executable = program.map_err(Error::program)?.map(|program| program.path);
                return self.attach(&pids, executable.as_deref()).await.map(|()| IdSet::default());
            }
            JobSpec::Cores(paths) => return self.find_cores(&paths, search).await.map(|()| IdSet::default()),
            JobSpec::Program { copies, resources, command } => {
                return self.open_program(copies, resources.as_deref(), &command, search).await;
            }
            JobSpec::LauncherCommand(words) => LaunchCommand::parse(&words, search).map_err(Error::launch)?,
            JobSpec::Launcher { launcher, command } => {
                let mpi = self.session().options.mpi;
                let (program, arguments) = split_command(&command, search, mpi)?;
                let mut command = LaunchCommand::through(&launcher, program, search);
                command.push(&arguments);
                command
            }
        };
        command.warnings.iter().for_each(|warning| self.session().warn(warning.clone()));
        self.load_through(command).await
    }

    /// Adds a program to the job that is being put together, for the embedded launcher.
    pub async fn load(&self, name: &Path, layout: Layout, search: &[PathBuf]) -> Result<IdSet> {
        let _lock = self.lock(Lock::Jobs).await?;
        let mpi = self.session().options.mpi;
        let (program, arguments) = split_command(&[name.as_os_str().to_owned()], search, mpi)?;
        self.load_part(program, layout, arguments).await
    }

    async fn open_program(
        &self,
        copies: Option<u32>,
        resources: Option<&str>,
        command: &[OsString],
        search: &[PathBuf],
    ) -> Result<IdSet> {
        if copies.is_none()
            && resources.is_none()
            && let Some(warning) = hidden_launcher_warning(command, search)
        {
            self.session().warn(warning);
        }
        // A mistyped name should not cost a wait in the queue.
        let mpi = self.session().options.mpi;
        let (program, arguments) = split_command(command, search, mpi)?;
        if arguments.first().is_some_and(|first| Core::is_core_file(Path::new(first))) {
            let warning = "that core file is taken as the program's argument; to look at it, use hpd core";
            self.session().warn(warning.to_owned());
        }
        let batch_job = self.await_batch_job().await?;
        let layout = match (copies, resources, &batch_job) {
            (None, None, Some(batch_job)) => batch_job.layout.clone().map_err(Error::launch)?,
            (None, None, None) => layout_of_pbs_job().map_err(Error::launch)?,
            (Some(copies), None, _) => Layout::single_node(copies).map_err(Error::launch)?,
            (_, Some(resources), _) => {
                let (layout, ignored) = Layout::from_resources(resources).map_err(Error::launch)?;
                if !ignored.is_empty() {
                    self.session().warn(format!("{} has no effect under the debugger", ignored.join(", ")));
                }
                layout
            }
        };
        let allocation = match &batch_job {
            _ if resources.is_some() || layout.size() == 1 => None,
            Some(batch_job) => batch_job.allocation.clone(),
            None => Allocation::find(NodeListener::is_own_address),
        };
        let mut through = match (allocation, batch_job) {
            (Some(allocation), _) => allocation.command(program, mpi, layout.size()).map_err(Error::launch)?,
            (None, None) => return self.load_part(program, layout, arguments).await,
            _ if program.mpi.or(mpi) == Some(MpiFlavour::OpenMpi) => {
                open_mpi_command(&[(program, layout.size())]).map_err(Error::launch)?
            }
            _ => LaunchCommand::embedded(program, layout),
        };
        through.push(&arguments);
        self.load_through(through).await
    }

    async fn find_cores(&self, paths: &[PathBuf], search: &[PathBuf]) -> Result<()> {
        let program = paths
            .first()
            .filter(|first| paths.len() > 1 && !first.is_dir() && !Core::is_core_file(first))
            .and_then(|first| find_program_of_core(first.as_os_str(), search));
        let named = paths[usize::from(program.is_some())..].iter().map(|path| cores_named(path));
        let mut cores = named.collect::<Result<Vec<_>>>()?.concat();
        cores.sort();
        cores.dedup();
        self.open_cores(cores, program).await
    }
}
