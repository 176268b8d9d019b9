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
const TOOLS: &str = "valgrind gdb gdbserver cuda-gdb rocgdb lldb strace ltrace rr heaptrack drrun pin sde qemu-x86_64";
/// What may stand before a shell's command.
const SHELL_PREFIXES: &str = "exec eval command if then else elif do while until ! { ( --";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Shell,
    Interpreter,
    Wrapper,
    Tool,
}

/// What the command of that name is known to be. A version does not count, as in `python3.11`.
pub(super) fn role_of(command: &OsStr) -> Option<Role> {
    let name = Path::new(command).file_name()?.to_str()?;
    let bare = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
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
                has_any(line, &["exec", "subprocess.", "system"]) && has_any(line, &["argv[1:]", "argv[2:]", "@ARGV"])
            });
        }
        let mut copies = vec!["@".to_owned(), "*".to_owned(), "argv".to_owned()];
        lines.flat_map(|line| line.split([';', '&', '|'])).any(|command| runs_arguments(command, &mut copies))
    }
}

/// Of one simple command. `copies` are the parameters that hold the script's arguments, to which this may add.
fn runs_arguments(command: &str, copies: &mut Vec<String>) -> bool {
    const MAX_COPIES: usize = 16;
    let holds_arguments = |word: &str| {
        let mut expanded = word.split('$').skip(1).map(|rest| rest.trim_start_matches('{'));
        let is_named = |rest: &str, name: &String| {
            rest.strip_prefix(name).is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        expanded.any(|rest| copies.iter().any(|name| is_named(rest, name)))
    };
    let words = shell_words::split(command).unwrap_or_default();
    let Some(position) = words.iter().position(|word| holds_arguments(word)) else { return false };
    if let Some((name, _)) = words[position].split_once('=') {
        copies.extend((copies.len() < MAX_COPIES).then(|| name.to_owned()));
        return false;
    }
    let is_prefix = |word: &&String| word.contains('=') || SHELL_PREFIXES.split(' ').any(|it| it == *word);
    let after_label = words[..position].iter().position(|word| word.ends_with(')') && !word.contains('('));
    let before = Vec::from_iter(words[after_label.map_or(0, |label| label + 1)..position].iter().skip_while(is_prefix));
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
            "all=$*; echo $all; $allow",
        ] {
            assert!(!runs(text, true), "{text}");
        }
        assert!(runs("os.execvp(sys.argv[1], sys.argv[1:])", false) && runs("exec @ARGV;", false));
        assert!(!runs("print(*sys.argv[1:])\nsubprocess.run([options.solver])", false));
    }
}
