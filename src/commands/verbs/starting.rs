//! Getting processes, and getting rid of them.

use std::path::{Path, PathBuf};
use std::time::Instant;

use crate::commands::failure::{Failure, Outcome, fail};
use crate::commands::grammar::{Invocation, path};
use crate::commands::line::words;
use crate::commands::settings::directories;
use crate::commands::shell::Shell;
use crate::pbs::Layout;
use crate::protocol::ProgramInput;
use crate::pt_set::IdSet;
use crate::render::responses::execution::{Affected, affected};
use crate::render::responses::starting::{self as respond, Loaded};
use crate::render::{ErrorKind, Response, Verbosity};
use crate::service::{JobSpec, RunOptions, requests};
use crate::target::Pid;

impl Shell {
    /// Does what hpd's own command line asks for.
    pub(in crate::commands) fn open_job(&mut self, job: JobSpec) -> Outcome {
        let loaded = self.call(requests::Open { job, search: self.executable_path() })?;
        if loaded.is_empty() {
            return Ok(());
        }
        for program in self.take_in(&loaded) {
            let (text, event) = respond::loaded_at_start(&program, self.labels());
            self.screen().event(&text, self.verbosity_of_loading(), || event);
        }
        Ok(())
    }

    fn executable_path(&self) -> Vec<PathBuf> {
        directories(self.screen().settings.get("EXECUTABLE_PATH"))
    }

    fn layout(&self, copies: Option<u32>, resources: Option<&str>) -> Outcome<Layout> {
        let Some(resources) = resources else {
            return Layout::single_node(copies.unwrap_or(1)).map_err(|why| Failure::new(ErrorKind::Limit, why));
        };
        let (layout, ignored) =
            Layout::from_resources(resources).map_err(|why| Failure::new(ErrorKind::Syntax, why))?;
        if !ignored.is_empty() {
            self.warn(&format!("{} has no effect under the debugger", ignored.join(", ")));
        }
        Ok(layout)
    }

    /// Points `list` at processes that have just been loaded, and returns their executables.
    fn take_in(&mut self, processes: &IdSet) -> Vec<(IdSet, PathBuf)> {
        self.listing.reset(processes);
        self.overview().executables(processes).into_iter().map(|(members, path)| (members, path.to_owned())).collect()
    }

    fn verbosity_of_loading(&self) -> Verbosity {
        if self.is_interactive { Verbosity::Normal } else { Verbosity::All }
    }

    /// Attaches to processes, or opens cores.
    fn adopt(&mut self, job: JobSpec) -> Outcome<Response<Affected>> {
        let before = self.overview();
        self.call(requests::Open { job, search: self.executable_path() })?;
        Ok(affected(&self.overview().all.difference(&before.all)))
    }

    /// Refuses a command that would run or change a core.
    pub(in crate::commands) fn without_cores(&self, processes: &IdSet, verb: &str) -> Outcome {
        match processes.intersection(&self.overview().cores) {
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

pub fn load(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Loaded>> {
    invocation.at_most_one(&["copies", "l"])?;
    let layout = shell.layout(invocation.count_option("copies")?, invocation.value("l"))?;
    let program = path(invocation.required("a program")?);
    let loaded = shell.call(requests::Load { program, layout, search: shell.executable_path() })?;
    Ok(respond::loaded(shell.take_in(&loaded), shell.labels()).shown_from(shell.verbosity_of_loading()))
}

pub fn run(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let typed = if shell.passes_input {
        ProgramInput::Typed { to_any_rank: shell.is_interactive }
    } else {
        ProgramInput::Nothing
    };
    let (mut options, mut arguments) = (RunOptions { input: typed, ..RunOptions::default() }, Vec::new());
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
        if word.starts_with('<') { options.input = ProgramInput::File(file) } else { options.output = Some(file) }
    }
    options.arguments = (!arguments.is_empty()).then(|| arguments.into_iter().map(Into::into).collect());
    // A mistyped name must not cost the run that is in progress.
    if let ProgramInput::File(file) = &options.input
        && let Err(error) = file.metadata()
    {
        return fail(ErrorKind::File, format!("cannot open {}: {error}", file.display()));
    }
    if let Some(directory) = options.output.as_deref().and_then(Path::parent).filter(|directory| !directory.is_dir()) {
        return fail(ErrorKind::File, format!("cannot write in {}: there is no such directory", directory.display()));
    }
    let processes = shell.target(invocation)?.processes();
    shell.without_cores(&processes, "run")?;
    let live = processes.intersection(&shell.overview().live()).difference(&shell.overview().attached);
    if !live.is_empty() {
        shell.confirm_destroying(&format!("Kill {} and start again?", shell.label(&live)))?;
    }
    shell.call(requests::Run { processes: processes.clone(), options })?;
    shell.console.resumed_at = Some(Instant::now());
    Ok(affected(&processes))
}

pub fn attach(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let mut items = words(invocation.required("a process id")?, false);
    let executable = (items.len() > 1 && !items[0].starts_with(|c: char| c.is_ascii_digit())).then(|| items.remove(0));

    let pids = items
        .iter()
        .flat_map(|item| item.split(','))
        .filter(|pid| !pid.is_empty())
        .map(|pid| invocation.count(pid))
        .collect::<Outcome<Vec<Pid>>>()?;
    shell.adopt(JobSpec::Attach { pids, program: executable.map(path) })
}

pub fn detach(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let processes = shell.target(invocation)?.processes();
    let started = processes.difference(&shell.overview().ready());
    if started.is_empty() {
        return fail(
            ErrorKind::NotStarted,
            format!("{} is not running, so there is nothing to detach from", shell.label(&processes)),
        );
    }
    shell.confirm_in_doubt(&format!("Detach from {}?", shell.label(&started)))?;
    shell.call(requests::Detach { processes: started.clone() })?;
    Ok(affected(&started))
}

pub fn kill(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Affected>> {
    let processes = shell.target(invocation)?.processes();
    shell.without_cores(&processes, "kill")?;
    let live = processes.difference(&shell.overview().ready());
    if live.is_empty() {
        shell.warn(&format!("{} is not running", shell.label(&processes)));
        return Ok(affected(&live));
    }
    shell.confirm_destroying(&format!("Kill {}?", shell.label(&live)))?;
    shell.call(requests::Kill { processes: live.clone() })?;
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
    shell.adopt(JobSpec::Cores(items.into_iter().flat_map(split).collect()))
}
