//! The user's own launcher command, with the programs in it found.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use super::launch_error::LaunchError;
use super::launcher::Order;
use super::launcher_options::{Options, Syntax, launcher_of};
use super::mom::Plan;
use super::python::with_script;
use super::rank_command::{RankCommand, Search};
use super::search::find_program;
use super::stub::StubAddress;
use crate::debuginfo::Program;
use crate::pbs::Layout;
use crate::pt_set::IdSet;

pub const EMBEDDED: &str = "the embedded launcher";

#[derive(Clone, Debug)]
enum Word {
    Plain(OsString),
    /// The place of one of `LaunchCommand::programs`.
    Program(usize),
}

#[derive(Clone, Debug, Default)]
pub struct LaunchCommand {
    words: Vec<Word>,
    pub programs: Vec<Program>,
    /// With this there is only a program and its arguments, for the embedded launcher inside a batch job.
    layout: Option<Layout>,
    /// The number of ranks that the launcher's options ask for.
    size: Option<u32>,
    redirects_output: bool,
    /// How the job will differ from what the user may expect.
    pub warnings: Vec<String>,
}

fn read_options<'a>(syntax: &Syntax, words: &'a [OsString], path: &[PathBuf]) -> Options<'a> {
    syntax.read(words, |word: &OsStr, own: &[&OsStr]| Search { own, path }.runnable(word).is_some())
}

impl LaunchCommand {
    /// Reads `mpiexec ... PROGRAM ... [: ... PROGRAM ...]`.
    pub fn parse(words: &[OsString], path: &[PathBuf]) -> Result<Self, LaunchError> {
        let (syntax, named) = launcher_of(words).ok_or(LaunchError::NotALauncher)?;
        let mut command = Self { size: Some(0), ..Self::default() };
        command.push(&words[..named]);
        for (index, part) in words[named..].split(|word| word == ":").enumerate() {
            let options = read_options(syntax, part, path);
            let rest = &part[options.length..];
            let search = Search { own: &options.directories, path };
            let choice = RankCommand::new(rest, search).choose().map_err(|fault| {
                // A program that does not exist looks like the value of an option before it.
                let mistaken =
                    options.doubtful.filter(|&at| rest.is_empty() || part[at].as_encoded_bytes().contains(&b'/'));
                mistaken
                    .and_then(|at| find_program(&part[at], path).err())
                    .or(fault)
                    .unwrap_or_else(|| LaunchError::NoProgram { launcher: words[0].clone() })
            })?;
            command.push(&[":".into()][..index.min(1)]);
            command.push_options(&part[..options.length], &options, choice.kept == 0);
            command.push(&rest[..choice.kept]);
            command.push_program(choice.program);
            command.push(&choice.leading);
            command.push(&rest[choice.position + 1..]);
            command.warnings.extend(choice.warning);
        }
        Ok(command)
    }

    /// The user has said where the launcher's words end, and the program comes next.
    pub fn through(launcher: &[OsString], program: Program, path: &[PathBuf]) -> Self {
        let mut command = Self::default();
        match launcher_of(&[launcher, &[program.path.clone().into()]].concat())
            .filter(|_| !launcher.contains(&":".into()))
        {
            Some((syntax, named)) => {
                let (options, rest) = (read_options(syntax, &launcher[named..], path), &launcher[named..]);
                command.size = Some(0);
                command.push(&launcher[..named]);
                command.push_options(rest, &options, options.length == rest.len());
            }
            None => command.push(launcher),
        }
        command.push_program(program);
        command
    }

    fn push_options(&mut self, words: &[OsString], options: &Options<'_>, does_stub_follow: bool) {
        let mut words = words.to_vec();
        // Open MPI would copy hpd, not the program, and then fail to find it.
        if let Some(at) = options.preload.filter(|_| does_stub_follow) {
            let option = words.remove(at);
            self.warnings.push(format!(
                "{} is left out, so every node must have the program, hpd and the working directory at the same paths",
                option.display()
            ));
        }
        self.size = self.size.zip(options.count).and_then(|(before, count)| before.checked_add(count));
        self.redirects_output |= options.redirects_output;
        self.push(&words);
    }

    pub fn embedded(program: Program, layout: Layout) -> Self {
        Self { words: vec![Word::Program(0)], programs: vec![program], layout: Some(layout), ..Self::default() }
    }

    pub fn push(&mut self, words: &[OsString]) {
        self.words.extend(words.iter().cloned().map(Word::Plain));
    }

    pub fn push_program(&mut self, program: Program) {
        self.words.push(Word::Program(self.programs.len()));
        self.programs.push(program);
    }

    /// One of `programs`, with its script if it is Python.
    pub fn program(&self, index: usize) -> Option<Program> {
        let after = self.words.iter().skip_while(|word| !matches!(word, Word::Program(own) if *own == index)).skip(1);
        let arguments = Vec::from_iter(
            after.map_while(|word| if let Word::Plain(word) = word { Some(word.clone()) } else { None }),
        );
        Some(with_script(self.programs.get(index)?.clone(), &arguments))
    }

    pub fn name(&self) -> String {
        match self.words.first() {
            Some(Word::Plain(launcher)) => launcher.display().to_string(),
            _ => EMBEDDED.to_owned(),
        }
    }

    pub fn redirects_output(&self) -> bool {
        self.redirects_output
    }

    pub fn order(&self, address: StubAddress) -> std::io::Result<Order> {
        let Some(layout) = self.layout.clone() else { return self.with_stubs(&address).map(Order::Outside) };
        let plain = |word: &Word| if let Word::Plain(word) = word { Some(word.clone()) } else { None };
        let (arguments, ranks) = (self.words.iter().filter_map(plain).collect(), IdSet::range(0, layout.size() - 1));
        let programs = self.programs.iter().map(|program| (program.path.clone(), layout.size())).collect();
        Ok(Order::Embedded(Plan { address, layout, programs, arguments, ranks }.into()))
    }

    /// The command with a stub in front of each program.
    fn with_stubs(&self, address: &StubAddress) -> std::io::Result<Vec<OsString>> {
        let hpd = std::env::current_exe()?;
        let expand = |word: &Word| match *word {
            Word::Plain(ref word) => vec![word.clone()],
            Word::Program(index) => [
                vec![hpd.clone().into()],
                address.arguments(index, self.size),
                vec![self.programs[index].path.clone().into()],
            ]
            .concat(),
        };
        Ok(self.words.iter().flat_map(expand).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn programs(command: &str) -> Result<Vec<String>, String> {
        let words: Vec<OsString> = command.split(' ').map(Into::into).collect();
        Ok(LaunchCommand::parse(&words, &["/usr/bin".into(), "/bin".into()])
            .map_err(|error| error.to_string())?
            .programs
            .iter()
            .map(Program::name)
            .collect())
    }

    #[test]
    fn the_value_of_an_option_is_not_the_program() {
        assert_eq!(
            programs("mpiexec -launcher-exec env -genv A true -n 2 sleep true : -n 1 cat").unwrap(),
            ["sleep", "cat"]
        );
        assert_eq!(programs("mpirun -np 2 env A=1 -- sleep 5").unwrap(), ["sleep"]);
    }

    #[test]
    fn a_missing_program_is_named() {
        assert!(programs("mpiexec -n 2 ./absent 7").unwrap_err().starts_with("./absent does not exist"));
        assert!(programs("mpiexec -l ./absent 7").unwrap_err().starts_with("./absent does not exist"));
        assert!(programs("mpiexec -n 2 ./absent cat").unwrap_err().starts_with("./absent does not exist"));
        assert!(programs("mpiexec -n 2").unwrap_err().contains("names no program"));
    }
}
