//! Whether a script is a wrapper: one that runs its arguments as a command, so that hpd may put its stub among them.
//!
//! This reads the script's text, and says no when in doubt. A wrapper that is missed still gets the right arguments.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;

use crate::debuginfo::open_regular;
use crate::os::text;

const MAX_READ: u64 = 1 << 20;
const SHELLS: &str = "sh bash dash ash ksh zsh csh tcsh";
const INTERPRETERS: &str = "python pypy ipython perl ruby julia Rscript R node java lua tclsh php octave";
/// Each changes how a program runs, and then runs it.
const WRAPPERS: &str = "env nice ionice chrt taskset numactl hwloc-bind likwid-pin mpibind omplace dplace setarch \
    prlimit stdbuf nohup setsid time timeout unshare perf nsys ncu singularity apptainer shifter";
/// Each runs a program inside itself, or traces it, which leaves no room for hpd to do so.
const TOOLS: &str = "valgrind gdb gdbserver cuda-gdb rocgdb lldb strace ltrace rr heaptrack drrun pin sde qemu";
/// What may stand before a shell's command.
const SHELL_PREFIXES: &str = "exec eval command if then else elif do while until ! { ( --";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Shell,
    Interpreter,
    Wrapper,
    Tool,
}

/// What the command of that name is known to be. A version does not count, as in `python3.11`, nor does QEMU's
/// processor.
pub(super) fn role_of(command: &OsStr) -> Option<Role> {
    let name = Path::new(command).file_name()?.to_str()?;
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let bare = if name.starts_with("qemu-") { "qemu" } else { bare };
    [(SHELLS, Role::Shell), (INTERPRETERS, Role::Interpreter), (WRAPPERS, Role::Wrapper), (TOOLS, Role::Tool)]
        .into_iter()
        .find_map(|(list, role)| list.split_whitespace().any(|known| known == name || known == bare).then_some(role))
}

pub(super) struct Script {
    pub text: String,
}

impl Script {
    pub fn read(path: &Path) -> Option<Self> {
        let mut bytes = Vec::new();
        open_regular(path).ok()?.take(MAX_READ).read_to_end(&mut bytes).ok()?;
        Some(Self { text: text::decode(&bytes) })
    }

    /// What follows `#!`, split as the kernel does: a path, and perhaps one argument.
    pub fn interpreter(&self) -> Option<(&str, Option<&str>)> {
        let line = self.text.strip_prefix("#!")?.lines().next()?.trim();
        Some(line.split_once([' ', '\t']).map_or((line, None), |(path, argument)| (path, Some(argument.trim()))))
    }

    pub fn is_for_shell(&self) -> bool {
        let (path, argument) = self.interpreter().unwrap_or_default();
        argument.unwrap_or_default().split(' ').chain([path]).any(|word| role_of(word.as_ref()) == Some(Role::Shell))
    }

    /// Whether it looks for a `--` among its arguments.
    pub fn expects_dashes(&self) -> bool {
        ["--)", "\"--\"", "'--'", "= -- "].iter().any(|form| self.text.contains(form))
    }

    pub fn runs_its_arguments(&self, is_shell: bool) -> bool {
        let text = self.text.replace("\\\n", " ");
        let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        if !is_shell {
            let has_any = |line: &str, parts: &[&str]| parts.iter().any(|part| line.contains(part));
            return lines.any(|line| {
                has_any(line, &["exec", "subprocess.", "system"])
                    && has_any(line, &["argv[1:]", "argv[2:]", "@ARGV"])
                    && !has_any(&line.replace(' ', ""), &["+sys.argv", "+argv", ",*sys.argv"])
            });
        }
        let (mut all, mut first) = (ArgumentVariables::of(&["@", "*", "argv"]), ArgumentVariables::of(&["1"]));
        let (mut runs, mut reads_name) = (false, false);
        for command in lines.flat_map(|line| line.split([';', '&', '|'])) {
            let words = shell_words::split(command).unwrap_or_default();
            reads_name |= ["basename", "dirname"].iter().any(|it| command.contains(it)) && first.is_in(command);
            first.follow(&words);
            runs |= !all.follow(&words) && runs_arguments(&words, &all, &first);
        }
        runs && !reads_name
    }
}

/// The names of the shell's parameters that hold some of the script's arguments.
struct ArgumentVariables(Vec<String>);

impl ArgumentVariables {
    fn of(names: &[&str]) -> Self {
        Self(names.iter().map(|&name| name.to_owned()).collect())
    }

    fn is_in(&self, word: &str) -> bool {
        let mut expanded = word.split('$').skip(1).map(|rest| rest.trim_start_matches('{'));
        let is_named = |rest: &str, name: &String| {
            rest.strip_prefix(name).is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        expanded.any(|rest| self.0.iter().any(|name| is_named(rest, name)))
    }

    /// Returns whether this command makes one more.
    fn follow(&mut self, words: &[String]) -> bool {
        const MAX_COPIES: usize = 16;
        let assigned = words.iter().find(|word| self.is_in(word)).and_then(|word| word.split_once('='));
        self.0.extend(assigned.filter(|_| self.0.len() < MAX_COPIES).map(|(name, _)| name.to_owned()));
        assigned.is_some()
    }
}

/// Of one simple command.
fn runs_arguments(words: &[String], all: &ArgumentVariables, first: &ArgumentVariables) -> bool {
    let Some(position) = words.iter().position(|word| all.is_in(word)) else { return false };
    let is_prefix = |word: &&String| word.contains('=') || SHELL_PREFIXES.split(' ').any(|it| it == *word);
    let after_label = words[..position].iter().position(|word| word.ends_with(')') && !word.contains('('));
    let before = Vec::from_iter(words[after_label.map_or(0, |label| label + 1)..position].iter().skip_while(is_prefix));
    // `"$app" --verbose "$@"` would put a word among the stub's.
    if before.iter().rev().skip(1).any(|word| first.is_in(word)) && role_of(before[0].as_ref()).is_none() {
        return false;
    }
    let role = |word: &&String| role_of(word.as_ref());
    match before.first().and_then(role) {
        Some(_) => before.iter().all(|word| !matches!(role(word), Some(Role::Shell | Role::Interpreter))),
        // `$BIND "$@"` passes them on, but `$PYTHON driver.py "$@"` and `$HOME/solver "$@"` do not.
        None => before.iter().all(|word| word.starts_with(['$', '-']) && !word.contains('/')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapper_is_told_from_a_script_that_only_reads_its_arguments() {
        let runs = |text: &str, is_shell| Script { text: text.to_owned() }.runs_its_arguments(is_shell);
        for text in [
            r#"exec "$@" > out 2>&1"#,
            "export A=1; $*",
            r#"gpu=$1; shift; CUDA_VISIBLE_DEVICES=$gpu numactl -l \
                "${@}""#,
            r#"case $RANK in 0) $BIND "$@";; esac"#,
            r#"app=$1; shift; "$app" "$@""#,
            "all=(\"$@\")\nif true; then \"${all[@]}\"; fi",
        ] {
            assert!(runs(text, true), "{text}");
        }
        for text in [
            r#"echo given "$@""#,
            r#"for word in "$@"; do cp $word .; done"#,
            r#"# exec "$@""#,
            r#"exec env A=1 python3 driver.py "$@""#,
            r#"./solver "$@""#,
            r#"$PYTHON driver.py "$@""#,
            r#"$HOME/solver "$@""#,
            "$1 input",
            r#"app=$1; shift; exec "$app" --verbose "$@""#,
            r#"exec "$@" > "$(basename "$1").log""#,
            "all=$*; echo $all; $allow",
        ] {
            assert!(!runs(text, true), "{text}");
        }
        assert!(runs("os.execvp(sys.argv[1], sys.argv[1:])", false) && runs("exec @ARGV;", false));
        assert!(!runs("subprocess.run(['ls'] + sys.argv[1:])", false));
        assert!(!runs("print(*sys.argv[1:])\nsubprocess.run([options.solver])", false));
    }
}
