//! Getting processes, and getting rid of them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::commands::failure::{Failure, Outcome, fail};
use crate::commands::grammar::{Invocation, path};
use crate::commands::job_spec::JobSpec;
use crate::commands::line::words;
use crate::commands::settings::directories;
use crate::commands::shell::Shell;
use crate::debuginfo::MpiFlavour;
use crate::pbs::Layout;
use crate::protocol::Input;
use crate::protocol::relay::NodeListener;
use crate::pt_set::IdSet;
use crate::render::responses::execution::{Affected, affected};
use crate::render::responses::starting::{self as respond, Loaded};
use crate::render::{ErrorKind, Response, Verbosity};
use crate::rm_client::{Allocation, LaunchCommand, find_program, layout_of_pbs_job, open_mpi_command};
use crate::session::{RunOptions, check_snapshot_version};
use crate::target::Pid;
use crate::target::core::Core;

impl Shell {
    /// Does what hpd's own command line asks for.
    pub(in crate::commands) fn open_job(&mut self, job: JobSpec) -> Outcome {
        let loaded = match job {
            JobSpec::Nothing => return Ok(()),
            JobSpec::Attach(pids) => return Ok(self.session.attach(&pids, None)?),
            JobSpec::Cores(paths) => return self.open_cores(paths),
            JobSpec::Program { copies, resources, command } => {
                self.open_program(copies, resources.as_deref(), &command)?
            }
            JobSpec::LauncherCommand(words) => {
                self.open_launcher(LaunchCommand::parse(&words, &self.executable_path())?)?
            }
            JobSpec::Launcher { launcher, command: words } => {
                let path = self.executable_path();
                let mut command = LaunchCommand::through(&launcher, find_program(&words[0], &path)?, &path);
                command.push(&words[1..]);
                self.open_launcher(command)?
            }
        };
        for program in self.take_in(&loaded) {
            let (text, event) = respond::loaded_at_start(&program, self.labels());
            self.screen().event(&text, self.verbosity_of_loading(), || event);
        }
        Ok(())
    }

    fn open_launcher(&mut self, command: LaunchCommand) -> Outcome<IdSet> {
        command.warnings.iter().for_each(|warning| self.warn(warning));
        Ok(self.session.load_through(command)?)
    }

    /// A launcher that hpd does not know, or one behind another command, would be debugged as if it were rank 0.
    fn warn_of_hidden_launcher(&self, command: &[OsString]) {
        let path = self.executable_path();
        let uses_mpi = |word: &OsString| find_program(word, &path).is_ok_and(|program| program.mpi.is_some());
        let Some(position) = command.iter().position(uses_mpi).filter(|&position| position > 0) else { return };
        let front = shell_words::join(command[..position].iter().map(|word| word.to_string_lossy()));
        self.warn(&format!(
            "{} itself is debugged, and not its argument; if it starts the ranks, write: hpd --launcher {} {}",
            command[0].display(),
            shell_words::quote(&front),
            command[position].display()
        ));
    }

    fn open_program(&mut self, copies: Option<u32>, resources: Option<&str>, command: &[OsString]) -> Outcome<IdSet> {
        if copies.is_none() && resources.is_none() {
            self.warn_of_hidden_launcher(command);
        }
        // A mistyped name should not cost a wait in the queue.
        let (program, mpi) = (find_program(&command[0], &self.executable_path())?, self.session.options.mpi);
        if command.get(1).is_some_and(|first| Core::is_core_file(Path::new(first))) {
            self.warn("that core file is taken as the program's argument; to look at it, use hpd core");
        }
        let premises =
            self.session.options.queue.clone().map(|queue| self.session.await_batch_job(&queue)).transpose()?;
        let layout = match (copies, resources, &premises) {
            (None, None, Some(premises)) => premises.layout.clone()?,
            (None, None, None) => layout_of_pbs_job()?,
            _ => self.layout(copies, resources)?,
        };
        let allocation = match &premises {
            _ if resources.is_some() || layout.size() == 1 => None,
            Some(premises) => premises.allocation.clone(),
            None => Allocation::find(NodeListener::is_own_address),
        };
        let mut through = match (allocation, premises) {
            (Some(allocation), _) => allocation.command(program, mpi, layout.size())?,
            (None, None) => return Ok(self.session.load(program, layout, command[1..].to_vec())?),
            _ if program.mpi.or(mpi) == Some(MpiFlavour::OpenMpi) => open_mpi_command(&[(program, layout.size())])?,
            _ => LaunchCommand::embedded(program, layout),
        };
        through.push(&command[1..]);
        Ok(self.session.load_through(through)?)
    }

    fn executable_path(&self) -> Vec<PathBuf> {
        directories(self.screen().settings.get("EXECUTABLE_PATH"))
    }

    fn layout(&self, copies: Option<u32>, resources: Option<&str>) -> Outcome<Layout> {
        let Some(resources) = resources else { return Ok(Layout::single_node(copies.unwrap_or(1))?) };
        let (layout, ignored) = Layout::from_resources(resources)?;
        if !ignored.is_empty() {
            self.warn(&format!("{} has no effect under the debugger", ignored.join(", ")));
        }
        Ok(layout)
    }

    fn load(&mut self, name: &OsStr, layout: Layout, arguments: Vec<OsString>) -> Outcome<IdSet> {
        Ok(self.session.load(find_program(name, &self.executable_path())?, layout, arguments)?)
    }

    /// Points `list` at processes that have just been loaded, and returns their executables.
    fn take_in(&mut self, processes: &IdSet) -> Vec<(IdSet, PathBuf)> {
        self.listing.reset(processes);
        let executables = self.session.processes.executables(processes);
        executables.into_iter().map(|(members, path)| (members, path.to_owned())).collect()
    }

    fn verbosity_of_loading(&self) -> Verbosity {
        if self.is_interactive { Verbosity::Normal } else { Verbosity::All }
    }

    /// The first path may be the executable. A directory stands for the cores in it and in its subdirectories.
    fn open_cores(&mut self, mut paths: Vec<PathBuf>) -> Outcome {
        let program = paths
            .first()
            .filter(|first| paths.len() > 1 && !first.is_dir() && !Core::is_core_file(first))
            .and_then(|first| find_program(first.as_os_str(), &self.executable_path()).ok());
        paths.drain(..usize::from(program.is_some()));
        let mut cores = Vec::new();
        for path in paths {
            check_snapshot_version(&path)?;
            let matches = if path.exists() {
                Vec::new()
            } else {
                glob::glob(&path.to_string_lossy()).into_iter().flatten().flatten().collect()
            };
            let found: Vec<PathBuf> = if matches.is_empty() && !path.is_dir() {
                vec![path.clone()]
            } else {
                matches.iter().chain([&path]).flat_map(|path| cores_in(path, 2)).collect()
            };
            if found.is_empty() {
                return fail(ErrorKind::File, format!("{} holds no core file", path.display()));
            }
            cores.extend(found);
        }
        cores.sort();
        cores.dedup();
        Ok(self.session.open_cores(cores, program.map(|program| program.path))?)
    }

    /// Refuses a command that would run or change a core.
    pub(in crate::commands) fn without_cores(&self, processes: &IdSet, verb: &str) -> Outcome {
        match processes.intersection(&self.session.processes.cores) {
            cores if cores.is_empty() => Ok(()),
            cores => fail(
                ErrorKind::CoreFile,
                format!(
                    "{} is a core file, which can only be looked at, so {verb} cannot be used on it",
                    self.label(&cores)
                ),
            ),
        }
    }
}

fn cores_in(path: &Path, depth: u32) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) if depth > 0 => entries.flatten().flat_map(|entry| cores_in(&entry.path(), depth - 1)).collect(),
        _ => Vec::from_iter(Core::is_core_file(path).then(|| path.to_owned())),
    }
}

pub fn load(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Loaded>> {
    invocation.at_most_one(&["copies", "l"])?;
    let layout = shell.layout(invocation.count_option("copies")?, invocation.value("l"))?;
    let loaded = shell.load(path(invocation.required("a program")?).as_os_str(), layout, Vec::new())?;
    Ok(respond::loaded(shell.take_in(&loaded), shell.labels()).shown_from(shell.verbosity_of_loading()))
}

pub fn run(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let typed = if shell.passes_input { Input::Typed { to_any_rank: shell.is_interactive } } else { Input::Nothing };
    let (mut options, mut arguments) = (RunOptions { arguments: None, input: typed, output: None }, Vec::new());
    let mut rest = words(invocation.object, false).into_iter();
    while let Some(word) = rest.next() {
        if ["2>", "1>", "&>", ">>", ">&"].iter().any(|other| word.starts_with(other)) {
            return Err(
                invocation.error_at(word, "run redirects only with < file and > file; quote this if it is an argument")
            );
        }
        let Some(file) = word.strip_prefix(['<', '>']) else {
            // The empty quotes keep a leading # from being taken for a comment.
            arguments.extend(
                shell_words::split(&format!("''{word}"))
                    .map_err(|_| invocation.error_at(word, "this quote is not closed"))?,
            );
            continue;
        };
        let file = Some(file)
            .filter(|file| !file.is_empty())
            .or_else(|| rest.next())
            .filter(|file| !file.starts_with(['<', '>', '&']));
        let file =
            std::path::absolute(path(file.ok_or_else(|| invocation.misuse(word, "a file's name must follow < or >"))?))
                .map_err(|error| Failure::new(ErrorKind::File, error))?;
        if word.starts_with('<') { options.input = Input::File(file) } else { options.output = Some(file) }
    }
    options.arguments = (!arguments.is_empty()).then(|| arguments.into_iter().map(Into::into).collect());
    // A mistyped name must not cost the run that is in progress.
    if let Input::File(file) = &options.input
        && let Err(error) = file.metadata()
    {
        return fail(ErrorKind::File, format!("cannot open {}: {error}", file.display()));
    }
    if let Some(directory) = options.output.as_deref().and_then(Path::parent).filter(|directory| !directory.is_dir()) {
        return fail(ErrorKind::File, format!("cannot write in {}: there is no such directory", directory.display()));
    }
    let processes = shell.target(invocation)?.processes();
    shell.without_cores(&processes, "run")?;
    let live = processes.intersection(&shell.session.processes.live()).difference(&shell.session.processes.attached);
    if !live.is_empty() {
        shell.confirm_destroying(&format!("Kill {} and start again?", shell.label(&live)))?;
    }
    shell.session.run(&processes, &options)?;
    Ok(affected(&processes))
}

pub fn attach(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let mut items = words(invocation.required("a process id")?, false);
    let executable = (items.len() > 1 && !items[0].starts_with(|c: char| c.is_ascii_digit())).then(|| items.remove(0));
    let executable =
        executable.map(|name| find_program(path(name).as_os_str(), &shell.executable_path())).transpose()?;
    let pids = items
        .iter()
        .flat_map(|item| item.split(','))
        .filter(|pid| !pid.is_empty())
        .map(|pid| invocation.count(pid))
        .collect::<Outcome<Vec<Pid>>>()?;
    let before = shell.session.processes.all.clone();
    shell.session.attach(&pids, executable.as_ref().map(|program| program.path.as_path()))?;
    Ok(affected(&shell.session.processes.all.difference(&before)))
}

pub fn detach(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let processes = shell.target(invocation)?.processes();
    let started = processes.difference(&shell.session.processes.ready());
    if started.is_empty() {
        return fail(
            ErrorKind::NotStarted,
            format!("{} is not running, so there is nothing to detach from", shell.label(&processes)),
        );
    }
    shell.confirm_in_doubt(&format!("Detach from {}?", shell.label(&started)))?;
    shell.session.detach(&started)?;
    Ok(affected(&started))
}

pub fn kill(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let processes = shell.target(invocation)?.processes();
    shell.without_cores(&processes, "kill")?;
    let live = processes.difference(&shell.session.processes.ready());
    if live.is_empty() {
        shell.warn(&format!("{} is not running", shell.label(&processes)));
        return Ok(affected(&live));
    }
    shell.confirm_destroying(&format!("Kill {}?", shell.label(&live)))?;
    shell.session.kill(&live)?;
    Ok(affected(&live))
}

pub fn core(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let items = words(invocation.required("a core file")?, false);
    let split = |item: &str| {
        if path(item).exists() {
            vec![path(item)]
        } else {
            item.split(',').filter(|part| !part.is_empty()).map(path).collect()
        }
    };
    let before = shell.session.processes.all.clone();
    shell.open_cores(items.into_iter().flat_map(split).collect())?;
    Ok(affected(&shell.session.processes.all.difference(&before)))
}
