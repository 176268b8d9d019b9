//! Which commands are launchers, and where their own options end.
//!
//! The tables list the options that take a value. One that is missing does no harm unless its value names a program.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// Each list has names without their dashes.
pub(super) struct Syntax {
    /// The second is absent if the first is NAME=VALUE.
    two_values: &'static str,
    one_value: &'static str,
    /// These also have one value: the number of ranks, where to look for the program, and where its output goes.
    count: &'static str,
    directory: &'static str,
    output: &'static str,
    /// Whether `-n4` is `-n 4`.
    joins_values: bool,
}

/// Hydra, Intel MPI, Open MPI 4 and 5, PRRTE and PALS all go by the same names. Options on which they differ, such as
/// `-s`, `-d` and `-tune`, are left out.
const MPIEXEC: Syntax = Syntax {
    two_values: "genv env mca gmca omca gomca prtemca pmixmca gpmixmca prepend-env append-env",
    one_value: "N H f r x add-host add-hostfile am amca app app-pmix-prefix arch bind-to binding bindto bootstrap \
        bootstrap-exec bootstrap-exec-args cartofile cf configfile cpu-bind cpu-list cpu-set cpus-per-proc \
        cpus-per-rank debugger default-hostfile demux depth display envexcl envlist file forward-signals gdb-args \
        genvexcl genvlist gpu-support gpus-per-proc gtool gtoolfile hnp host hostfile hostlist hosts hosts-group iface \
        initial-errhandler keepalive launch-agent launcher launcher-exec localhost machine machinefile machinelist \
        machines map-by mapby max-restarts max-vm-size mem-bind membind memory-alloc-kinds nameserver npernode \
        npersocket ompi-server order-nodes output-from perhost personality pmi pmix-prefix ppn ppr prefix \
        preload-files prepend-pattern pset rank-by rankby rankfile rankmap report-events report-pid report-uri rf \
        rlimits rmk rsh rtos runtime-options set-env singleton spawn-timeout stdin stream-buffering timeout tmpdir \
        topolib tree-width umask unset-env usize with-ft xml-file xterm",
    count: "n np c",
    directory: "wdir wd gwdir path gpath",
    output: "outfile-pattern errfile-pattern outfile errfile output-filename output-directory output",
    joins_values: false,
};

const SRUN: Syntax = Syntax {
    two_values: "",
    one_value: "A B C F G J L M N S T W b c d i m p q r t w x accel-bind account acctg-freq bb bbf bcast-exclude begin \
        cluster-constraint clusters comment constraint container core-spec cores-per-socket cpu-bind cpu-freq \
        cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution epilog exclude export extra-node-info \
        gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags het-group hint input \
        job-name jobid licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus mpi \
        msg-timeout network nodefile nodelist nodes ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket \
        open-mode partition power prefer priority profile prolog qos relative reservation signal slurmd-debug \
        sockets-per-node switches task-epilog task-prolog thread-spec threads threads-per-core time time-min tmp uid \
        wait wckey",
    count: "n ntasks",
    directory: "D chdir",
    output: "o e output error",
    joins_values: true,
};

const APRUN: Syntax = Syntax {
    two_values: "",
    one_value: "D F L N R S a cc cp d e j m p r sl sn t",
    count: "n pes",
    directory: "",
    output: "",
    joins_values: true,
};

/// Its `-n` counts resource sets, not ranks.
const JSRUN: Syntax = Syntax {
    two_values: "",
    one_value: "E a b c d g l n r",
    count: "p np",
    directory: "h chdir",
    output: "o k stdio_stdout stdio_stderr",
    joins_values: true,
};

const FLUX: Syntax = Syntax {
    two_values: "",
    one_value: "N S c g o q t env input job-name queue setattr setopt",
    count: "n ntasks",
    directory: "cwd",
    output: "output error",
    joins_values: true,
};

/// The syntax of the launcher that a word names. The usual ones may have a suffix, as in `mpiexec.mpich`.
fn syntax_of(word: &OsStr) -> Option<&'static Syntax> {
    let name = Path::new(word).file_name()?.to_str()?;
    Some(match (name.split(['.', '_', '-']).next()?, name) {
        ("mpiexec" | "mpirun" | "orterun" | "prterun", _) | (_, "oshrun" | "shmemrun" | "prun" | "ibrun") => &MPIEXEC,
        ("srun", _) => &SRUN,
        (_, "aprun") => &APRUN,
        (_, "jsrun" | "lrun") => &JSRUN,
        _ => return None,
    })
}

pub(super) fn is_launcher(word: &OsStr) -> bool {
    syntax_of(word).is_some()
}

/// The launcher that a command starts with, and how many words name it.
pub(super) fn launcher_of(words: &[OsString]) -> Option<(&'static Syntax, usize)> {
    let (first, rest) = words.split_first()?;
    // A simulation may well be called flux too.
    match (Path::new(first).ends_with("flux"), rest) {
        (true, [run, _, ..]) if run == "run" => Some((&FLUX, 2)),
        (true, [mini, run, _, ..]) if mini == "mini" && run == "run" => Some((&FLUX, 3)),
        _ => Some((syntax_of(first)?, 1)),
    }
}

pub fn starts_with_launcher(words: &[OsString]) -> bool {
    launcher_of(words).is_some()
}

/// What the launcher's options in front of one program say.
#[derive(Default)]
pub(super) struct Options<'a> {
    /// How many words they take up.
    pub length: usize,
    pub count: Option<u32>,
    pub directories: Vec<&'a OsStr>,
    pub redirects_output: bool,
    /// Where Open MPI is told to copy the executable to the nodes.
    pub preload: Option<usize>,
    /// The first word that was taken for a value only because it follows an option and names no program.
    pub doubtful: Option<usize>,
}

pub(super) fn is_option(word: &OsStr) -> bool {
    word.as_encoded_bytes().starts_with(b"-")
}

fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}

impl Syntax {
    fn takes_value(&self, name: &str) -> bool {
        [self.two_values, self.one_value, self.count, self.directory, self.output].iter().any(|list| lists(list, name))
    }

    /// An option's name, and its value if that is in the same word.
    fn split<'a>(&self, word: &'a str) -> (&'a str, Option<&'a str>) {
        let option = word.trim_start_matches('-');
        let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        let may_be_joined = self.joins_values && !word.starts_with("--") && !self.takes_value(name);
        let joined = option.split_at_checked(1).filter(|(letter, _)| may_be_joined && self.takes_value(letter));
        joined.map_or((name, value), |(letter, value)| (letter, Some(value)))
    }

    /// `is_command` says whether a word names a file that can be run, given the launcher's directories.
    pub fn read<'a>(&self, words: &'a [OsString], is_command: impl Fn(&OsStr, &[&OsStr]) -> bool) -> Options<'a> {
        let mut options = Options::default();
        while let Some(word) = words.get(options.length).filter(|word| is_option(word) && *word != "--") {
            let (name, joined) = self.split(word.to_str().unwrap_or_default());
            let next = words.get(options.length + 1).map(OsString::as_os_str);
            let values = match next {
                _ if joined.is_some() => 0,
                Some(next) if lists(self.two_values, name) && !next.as_encoded_bytes().contains(&b'=') => 2,
                _ if self.takes_value(name) => 1,
                Some(next) if !is_option(next) && !is_command(next, &options.directories) => {
                    options.doubtful.get_or_insert(options.length + 1);
                    1
                }
                _ => 0,
            };
            let value = joined.map(OsStr::new).or(next);
            if lists(self.count, name) {
                options.count = value.and_then(|value| value.to_str()?.parse().ok());
            }
            options.directories.extend(value.filter(|_| lists(self.directory, name)));
            options.redirects_output |= lists(self.output, name);
            // Intel MPI's -s has a value, and srun's means something else.
            if !self.joins_values && joined.is_none() && values == 0 && ["s", "preload-binary"].contains(&name) {
                options.preload = Some(options.length);
            }
            options.length = words.len().min(options.length + 1 + values);
        }
        options
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_end_where_the_launcher_would_end_them() {
        for (launcher, count) in [
            ("mpiexec -n 2 -genv A=1", Some(2)),
            ("mpiexec -genv A test -env B=1 -env C -1 -l -n=3 -pmi-port", Some(3)),
            ("mpiexec.hydra -s all -n 4 -tune file.dat -gtool test -ppn 2", Some(4)),
            ("mpirun --mca a test --np 5 -x A -s", Some(5)),
            ("prterun --prepend-env PATH: test --map-by ppr:2:node", None),
            ("srun -n6 -p test --comment test -s -l", Some(6)),
            ("srun --ntasks=7 -Jname -x test --exclusive", Some(7)),
            ("aprun -n 8 -cc depth -e A=1 -b", Some(8)),
            ("jsrun -n4 -a 2 --bind packed:1", None),
            ("flux run -N2 -n 9 -q test -o pmi=simple -l", Some(9)),
            ("flux mini run --unheard-of value", None),
        ] {
            let words: Vec<OsString> = launcher.split(' ').chain(["test", "-n", "1"]).map(Into::into).collect();
            let (syntax, named) = launcher_of(&words).unwrap();
            let options = syntax.read(&words[named..], |word, _| word == "test");
            assert_eq!((named + options.length, options.count), (words.len() - 3, count), "{launcher}");
            assert_eq!(options.preload.is_some(), launcher.starts_with("mpirun"), "{launcher}");
        }
        assert!(!starts_with_launcher(&["./flux".into(), "input".into()]));
    }
}
