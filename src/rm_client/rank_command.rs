//! Finds the program in the command that a launcher runs for each rank.
//!
//! hpd puts several words in the program's place. So only wrappers, which pass them on, may stand before it.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::launch_error::LaunchError;
use super::launcher_options::is_option;
use super::scripts::{Role, Script, role_of};
use super::search::{find_file, find_program, is_runnable};
use crate::debuginfo::Program;

pub(super) struct RankCommand<'a> {
    words: &'a [OsString],
    search: Search<'a>,
    /// For each word, since examining one runs its loader.
    programs: Vec<OnceCell<Option<Program>>>,
}

/// Where a launcher looks for a file.
pub(super) struct Search<'a> {
    /// Those that its options name.
    pub own: &'a [&'a OsStr],
    pub path: &'a [PathBuf],
}

pub(super) struct Choice {
    /// How many words stay in front.
    pub kept: usize,
    /// The position of the word that the program stands for.
    pub position: usize,
    pub program: Program,
    /// If that word is a script, the program is its interpreter, and these are the first arguments.
    pub leading: Vec<OsString>,
    pub warning: Option<String>,
}

impl Search<'_> {
    fn find(&self, word: &OsStr, is_wanted: impl Fn(&Path) -> bool) -> Option<PathBuf> {
        let own = self.own.iter().map(|directory| Path::new(directory).join(word)).find(|path| is_wanted(path));
        let path = own.and_then(|path| std::path::absolute(path).ok()).or_else(|| find_file(word, self.path));
        path.filter(|path| is_wanted(path))
    }

    pub fn runnable(&self, word: &OsStr) -> Option<PathBuf> {
        self.find(word, is_runnable)
    }
}

impl<'a> RankCommand<'a> {
    pub fn new(words: &'a [OsString], search: Search<'a>) -> Self {
        Self { words, search, programs: vec![OnceCell::new(); words.len()] }
    }

    fn program(&self, position: usize) -> Option<Program> {
        let examine = || Program::examine(&self.search.runnable(&self.words[position])?).ok();
        self.programs[position].get_or_init(examine).clone()
    }

    fn script(&self, position: usize) -> Option<Script> {
        Script::read(&self.search.runnable(&self.words[position])?).filter(|script| script.interpreter().is_some())
    }

    /// Whether it is the text after a shell's `-c` or `-ec`, or after Python's, which may look like a program's name.
    fn is_inline_script(&self, position: usize) -> bool {
        let is_flag = |word: &OsString| is_option(word) && word.as_encoded_bytes().ends_with(b"c");
        let owner = self.words[..position].iter().rfind(|word| !is_option(word));
        self.words[..position].last().is_some_and(is_flag)
            && matches!(owner.and_then(|owner| role_of(owner)), Some(Role::Shell | Role::Interpreter))
    }

    fn operands(&self) -> impl Iterator<Item = usize> {
        (0..self.words.len()).filter(|&at| !is_option(&self.words[at]) && !self.is_inline_script(at))
    }

    /// What the interpreter at `position` is to run, and where that is named.
    fn script_of(&self, position: usize) -> Option<(usize, Script)> {
        let at = (position + 1..self.words.len()).find(|&at| !is_option(&self.words[at]))?;
        let script = match self.is_inline_script(at) {
            true => Script { text: self.words[at].to_string_lossy().into_owned() },
            false => {
                let here = Some(PathBuf::from(&self.words[at])).filter(|path| path.is_file());
                Script::read(&self.search.find(&self.words[at], Path::is_file).or(here)?)?
            }
        };
        Some((at, script))
    }

    /// The first command before `end` that may want its arguments for itself.
    fn first_consumer(&self, end: usize) -> Option<usize> {
        let mut passed = 0;
        self.operands().take_while(|&at| at < end).find(|&at| match role_of(&self.words[at]) {
            _ if at < passed || self.search.runnable(&self.words[at]).is_none() => false,
            Some(Role::Wrapper | Role::Tool) => false,
            Some(role) => !self.script_of(at).is_some_and(|(named, script)| {
                passed = named + 1;
                named < end && script.runs_its_arguments(role == Role::Shell)
            }),
            None => match (self.script(at), self.program(at)) {
                (Some(script), _) => !script.runs_its_arguments(script.is_for_shell()),
                (_, Some(program)) => {
                    !program.can_start_others() || self.words[end - 1].as_encoded_bytes().starts_with(b"--")
                }
                _ => false,
            },
        })
    }

    /// The error is `None` if there is not even a word to blame.
    pub fn choose(&self) -> Result<Choice, Option<LaunchError>> {
        let mark = self.words.iter().position(|word| word == "--");
        let marked = mark.map(|at| at + 1).filter(|&at| at < self.words.len() && self.program(at).is_some());
        let uses_mpi = |&at: &usize| self.program(at).is_some_and(|program| program.mpi.is_some());
        let with_mpi = self.operands().take_while(|&at| marked.is_none_or(|marked| at < marked)).find(uses_mpi);
        let unhindered = with_mpi.filter(|&at| self.first_consumer(at).is_none());
        if let Some(position) = unhindered.or(marked) {
            return self.choice(position, None);
        }
        let wanted = with_mpi.or_else(|| self.operands().find(|&at| self.program(at).is_some()));
        let is_interpreter =
            |&at: &usize| role_of(&self.words[at]) == Some(Role::Interpreter) && self.script(at).is_some();
        let Some(wanted) = wanted.or_else(|| self.operands().find(is_interpreter)) else { return Err(self.fault()) };
        let first = self.operands().next().filter(|&at| self.words[at].as_encoded_bytes().starts_with(b"./"));
        if first.is_some_and(|at| self.search.runnable(&self.words[at]).is_none()) {
            return Err(self.fault());
        }
        let Some(consumer) = self.first_consumer(wanted) else { return self.choice(wanted, None) };
        let (name, other) = (self.words[consumer].display(), self.words[wanted].display());
        let warning = format!(
            "{name} is debugged as the rank, and {other} stays its argument; \
             if it is a wrapper that runs the rest of the line, put -- before {other}"
        );
        self.choice(consumer, Some(warning))
    }

    fn choice(&self, position: usize, warning: Option<String>) -> Result<Choice, Option<LaunchError>> {
        let in_front = || self.operands().take_while(|&at| at < position);
        let is_tool = |&at: &usize| {
            role_of(&self.words[at]) == Some(Role::Tool) && self.search.runnable(&self.words[at]).is_some()
        };
        if let Some(tool) = in_front().find(is_tool) {
            return Err(Some(LaunchError::UnderTool(self.words[tool].to_string_lossy().into_owned())));
        }
        // The mark is hpd's, unless a wrapper is waiting for it.
        let is_marked = self.words[..position].last().is_some_and(|word| word == "--")
            && !in_front().any(|at| self.script(at).is_some_and(|script| script.expects_dashes()));
        let (program, leading) = match self.program(position) {
            Some(program) => (program, Vec::new()),
            None => self.interpreted(position)?,
        };
        Ok(Choice { kept: position - usize::from(is_marked), position, program, leading, warning })
    }

    /// What the kernel would run for the script at `position`.
    fn interpreted(&self, position: usize) -> Result<(Program, Vec<OsString>), Option<LaunchError>> {
        let (word, script) = (&self.words[position], self.script(position));
        let (interpreter, argument) = script.as_ref().and_then(Script::interpreter).ok_or_else(|| self.fault())?;
        let found = self.search.runnable(word).filter(|_| !word.as_encoded_bytes().contains(&b'/'));
        let leading = argument.map(OsString::from).into_iter().chain([found.map_or(word.clone(), Into::into)]);
        Ok((find_program(interpreter.as_ref(), self.search.path)?, leading.collect()))
    }

    /// Why there is no program. A wrapper is not to blame if something follows it.
    fn fault(&self) -> Option<LaunchError> {
        let is_wrapper = |&at: &usize| self.script(at).is_some_and(|it| it.runs_its_arguments(it.is_for_shell()));
        let blamed = self.operands().find(|at| !is_wrapper(at)).or(self.operands().next())?;
        find_program(&self.words[blamed], self.search.path).err()
    }
}
