//! The user's own launcher command, with the programs in it found.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::launcher::Order;
use super::mom::Plan;
use super::search::{find_file, find_program, is_runnable};
use super::stub::StubAddress;
use crate::debuginfo::Program;
use crate::pbs::Layout;
use crate::pt_set::IdSet;

pub const EMBEDDED: &str = "the embedded launcher";
/// Options of Hydra, Open MPI and srun that take two values, and those that take one.
const TWO_VALUES: &str = "genv env mca gmca prtemca pmixmca omca";
const ONE_VALUE: &str = "n np c N ppn npernode npersocket perhost f H host hosts hostfile machinefile rankfile rf x \
    wdir wd path prefix map-by rank-by bind-to membind launcher launcher-exec bootstrap bootstrap-exec rmk iface \
    localhost genvlist envlist configfile app output-filename outfile-pattern errfile-pattern prepend-pattern stdin \
    timeout tune am launch-agent preload-files cpu-list cpu-set p t A J w o e i m C D G ntasks nodes partition time \
    account job-name nodelist output error input mpi cpus-per-task ntasks-per-node gres gpus constraint chdir export \
    prolog epilog task-prolog task-epilog cpu-bind distribution mem qos jobid";
/// Those that say where the program is, and those that send its output to files.
const DIRECTORY_OPTIONS: [&str; 5] = ["wdir", "wd", "path", "chdir", "D"];
const OUTPUT_OPTIONS: [&str; 7] =
    ["outfile-pattern", "errfile-pattern", "output-filename", "output", "error", "o", "e"];

/// Whether a word names mpiexec, mpirun or srun, perhaps with a suffix as in `mpiexec.mpich`.
pub fn is_launcher(word: &OsStr) -> bool {
    let name = Path::new(word).file_name().and_then(OsStr::to_str).unwrap_or_default();
    ["mpiexec", "mpirun", "srun", "orterun", "prterun"]
        .contains(&name.split(['.', '_', '-']).next().unwrap_or_default())
}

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
}

impl LaunchCommand {
    /// Reads `mpiexec ... PROGRAM ... [: ... PROGRAM ...]`.
    pub fn parse(words: &[OsString], directories: &[PathBuf]) -> Result<Self, String> {
        let (mut command, launcher) = (Self::default(), &words[0]);
        command.push(&words[..1]);
        for (index, part) in words[1..].split(|word| word == ":").enumerate() {
            let (at, program) = choose_program(part, directories).map_err(|fault| {
                fault.unwrap_or_else(|| {
                    format!(
                        "this {} command names no program to debug; put the program on the command line, not in a file",
                        launcher.display()
                    )
                })
            })?;
            command.push(&[":".into()][..index.min(1)]);
            command.push(part[..at].strip_suffix(&["--".into()]).unwrap_or(&part[..at]));
            command.push_program(program);
            command.push(&part[at + 1..]);
        }
        Ok(command)
    }

    pub fn embedded(program: Program, layout: Layout) -> Self {
        Self { words: vec![Word::Program(0)], programs: vec![program], layout: Some(layout) }
    }

    pub fn push(&mut self, words: &[OsString]) {
        self.words.extend(words.iter().cloned().map(Word::Plain));
    }

    pub fn push_program(&mut self, program: Program) {
        self.words.push(Word::Program(self.programs.len()));
        self.programs.push(program);
    }

    pub fn name(&self) -> String {
        match self.words.first() {
            Some(Word::Plain(launcher)) => launcher.display().to_string(),
            _ => EMBEDDED.to_owned(),
        }
    }

    pub fn redirects_output(&self) -> bool {
        let own: Vec<OsString> = self
            .words
            .iter()
            .skip(1)
            .map_while(|word| if let Word::Plain(word) = word { Some(word.clone()) } else { None })
            .collect();
        let options = &own[..operands(&own).first().copied().unwrap_or(own.len())];
        is_launcher(self.name().as_ref())
            && options
                .iter()
                .filter_map(|word| option_name(word)?.split('=').next())
                .any(|name| OUTPUT_OPTIONS.contains(&name))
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
            Word::Program(index) => {
                [vec![hpd.clone().into()], address.arguments(index), vec![self.programs[index].path.clone().into()]]
                    .concat()
            }
        };
        Ok(self.words.iter().flat_map(expand).collect())
    }
}

fn option_name(word: &OsStr) -> Option<&str> {
    word.to_str().and_then(|word| word.strip_prefix("--").or(word.strip_prefix('-')))
}

/// The positions of the words that are neither options nor their values.
fn operands(words: &[OsString]) -> Vec<usize> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(word) = words.get(at) {
        let option = option_name(word);
        // After the first operand the options are a wrapper's, whose values we cannot know.
        at += 1 + match option {
            Some(option) if found.is_empty() && TWO_VALUES.split(' ').any(|known| known == option) => 2,
            Some(option) if found.is_empty() && ONE_VALUE.split(' ').any(|known| known == option) => 1,
            Some(_) => 0,
            None => {
                found.push(at);
                0
            }
        };
    }
    found
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    is_runnable(path) && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
}

/// The error is `None` if there is not even a word to blame.
fn choose_program(words: &[OsString], directories: &[PathBuf]) -> Result<(usize, Program), Option<String>> {
    let names_directory =
        |pair: &&[OsString]| option_name(&pair[0]).is_some_and(|name| DIRECTORY_OPTIONS.contains(&name));
    let launchers_directories: Vec<_> = words.windows(2).filter(names_directory).map(|pair| &pair[1]).collect();
    let examine = |at: usize| {
        let own = launchers_directories
            .iter()
            .map(|directory| Path::new(directory).join(&words[at]))
            .find(|path| is_runnable(path));
        let path = own.and_then(|path| std::path::absolute(path).ok()).or_else(|| find_file(&words[at], directories));
        Some((at, Program::examine(&path.filter(|path| is_runnable(path))?).ok()?))
    };
    let marked = words.iter().position(|word| word == "--").map(|at| at + 1).filter(|&at| at < words.len());
    // What follows a shell's -c is a script, even if it is one word.
    let mut operands = operands(words);
    operands.retain(|&at| at < 2 || words[at - 1] != "-c" || !words[at - 2].to_string_lossy().ends_with("sh"));
    let before_mark = operands.iter().copied().take_while(|&at| marked.is_none_or(|marked| at < marked));
    let with_mpi = before_mark.filter_map(examine).find(|(_, program)| program.mpi.is_some());
    with_mpi.or_else(|| marked.into_iter().chain(operands.iter().copied()).find_map(examine)).ok_or_else(|| {
        // A script in front is a wrapper, so the fault lies with what follows it.
        let is_wrapper = |at: &&usize| find_file(&words[**at], directories).is_some_and(|path| is_script(&path));
        let blamed = marked.or(operands.iter().find(|at| !is_wrapper(at)).or(operands.first()).copied());
        find_program(&words[blamed?], directories).err()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn programs(command: &str) -> Result<Vec<String>, String> {
        let words: Vec<OsString> = command.split(' ').map(Into::into).collect();
        Ok(LaunchCommand::parse(&words, &["/usr/bin".into(), "/bin".into()])?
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
        assert!(programs("mpiexec -n 2").unwrap_err().contains("names no program"));
    }
}
