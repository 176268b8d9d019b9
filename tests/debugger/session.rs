//! hpd reading commands from a pipe, or running to its end.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigHandler, Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::arch::{IS_AARCH64, without_float_trap_clause};
use crate::programs::{Program, plain, project, with_mpi};

pub const HPD: &str = env!("CARGO_BIN_EXE_hpd");
/// Reached only when something hangs. AArch64 is tested under emulation.
pub const PATIENCE: Duration = Duration::from_secs(if IS_AARCH64 { 360 } else { 120 });
const END_MARK: &str = "-- done --";

/// A home, working and temporary directory in one, and an environment in which both MPIs run anywhere.
pub struct Home(TempDir, Vec<(String, String)>);

impl Home {
    pub fn new() -> Self {
        let home = Self(tempfile::tempdir().unwrap(), Vec::new());
        ["work", "tmp"].iter().for_each(|name| fs::create_dir(home.0.path().join(name)).unwrap());
        home
    }

    /// With the variables that `scripts/fetch-mpis` has noted for this MPI, if it is one of those.
    pub fn for_mpi(mpi: &str) -> Self {
        let noted = fs::read_to_string(project().join(format!("target/mpis/{mpi}.env"))).unwrap_or_default();
        noted
            .lines()
            .filter_map(|line| line.split_once('='))
            .fold(Self::new(), |home, (name, value)| home.with(name, value))
    }

    pub fn with(mut self, variable: &str, value: &str) -> Self {
        self.1.push((variable.to_owned(), value.to_owned()));
        self
    }

    /// Relative to the working directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("work").join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    pub fn write_script(&self, name: &str, body: &str) {
        // By another process: a descriptor open for writing here could leak into a parallel test's fork, and make exec fail.
        let script = format!("#!/bin/sh\n{body}\n");
        crate::programs::tool(self.command("sh").args([
            "-c",
            r#"printf %s "$2" > "$1"; chmod +x "$1""#,
            "sh",
            name,
            &script,
        ]));
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        heed_signals(&mut command);
        command
            .current_dir(self.path(""))
            .env("HOME", self.0.path())
            .env("XDG_STATE_HOME", self.0.path())
            .env("TMPDIR", self.0.path().join("tmp"));
        command
            .env_remove("PBS_NODEFILE")
            .env_remove("PBS_JOBID")
            .env_remove("NO_COLOR")
            .env_remove("DEBUGINFOD_URLS")
            .env_remove("DEBUGINFOD_CACHE_PATH")
            .env_remove("XDG_CACHE_HOME")
            .env_remove("HPD_LOG")
            .env_remove("HPD_LOG_FILE")
            .env("OMP_NUM_THREADS", "3")
            .env("HYDRA_IFACE", "lo");
        command.envs(
            [
                "OMPI_ALLOW_RUN_AS_ROOT",
                "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
                "OMPI_MCA_rmaps_base_oversubscribe",
                "OMPI_MCA_mpi_yield_when_idle",
            ]
            .map(|name| (name, "1")),
        );
        command.env("OMPI_MCA_oob_tcp_if_include", "lo").env("OMPI_MCA_btl", "self,vader").envs(self.1.clone());
        command
    }

    pub fn hpd(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(HPD);
        command.args(arguments);
        command
    }

    /// Runs `hpd check`, and returns its JSON report too.
    pub fn check(&self, arguments: &[&str]) -> (Ended, serde_json::Value) {
        let ended = finish(self.hpd(&["check", "--json", "report.json"]).args(arguments), b"");
        let mut report: serde_json::Value = serde_json::from_str(&self.read("report.json")).unwrap();
        if let Some(clauses) = report.get_mut("unchecked").and_then(|it| it.as_array_mut()) {
            clauses.retain(|clause| !without_float_trap_clause(clause.as_str().unwrap()).is_empty());
        }
        (ended, report)
    }

    pub fn batch(&self, arguments: &[&str]) -> Ended {
        finish(self.hpd(&["--batch"]).args(arguments), b"")
    }
}

/// Under `nohup` or `&` the tests start with some signals ignored, which a child would inherit.
fn heed_signals(command: &mut Command) {
    // SAFETY: setting a default action is async-signal-safe, and installs no code.
    unsafe {
        command.pre_exec(|| {
            // Only SIGKILL and SIGSTOP refuse.
            Signal::iterator().for_each(|signal| _ = nix::sys::signal::signal(signal, SigHandler::SigDfl));
            Ok(())
        })
    };
}

pub struct Ended {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn finish(command: &mut Command, input: &[u8]) -> Ended {
    let ended = finish_with_panics(command, input);
    assert!(!ended.err.contains("panicked at"), "{}", ended.err);
    ended
}

pub fn finish_with_panics(command: &mut Command, input: &[u8]) -> Ended {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, input, pid, (done, ended)) = (child.stdin.take().unwrap(), input.to_vec(), child.id(), channel());
    std::thread::spawn(move || stdin.write_all(&input));
    std::thread::spawn(move || done.send(child.wait_with_output().unwrap()));
    let output = ended.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        signal(pid, Signal::SIGKILL);
        panic!("{command:?} did not end")
    });
    let [out, err] =
        [output.stdout, output.stderr].map(|bytes| without_float_trap_clause(&String::from_utf8_lossy(&bytes)));
    Ended { status: output.status.code().unwrap_or(-1), out, err }
}

/// Open MPI's `mpirun` races with the child that starts each remote daemon, and warns when the child execs first.
pub fn without_open_mpis_setpgid_warning(text: &str) -> String {
    let is_warning = |line: &str| line.contains("Warning: setpgid(") && line.contains("errno=Permission denied");
    text.split_inclusive('\n').filter(|line| !is_warning(line)).collect()
}

pub fn signal(pid: u32, signal: Signal) {
    _ = kill(Pid::from_raw(pid as i32), signal);
}

pub fn process_state(pid: u32) -> Option<char> {
    fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}

pub fn is_alive(pid: u32) -> bool {
    process_state(pid).is_some_and(|state| state != 'Z' && state != 'X')
}

pub fn descendants(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: Vec<String> =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    let children = lists.iter().flat_map(|list| list.split_whitespace()).map(|child| child.parse().unwrap());
    children.flat_map(|child| std::iter::once(child).chain(descendants(child))).collect()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "never: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

pub struct Debugger {
    pub child: Child,
    pub home: Home,
    lines: Receiver<String>,
    /// Everything that has been read from them.
    pub transcript: Vec<String>,
    program: Option<Program>,
}

impl Debugger {
    /// Markers in commands and in expected text refer to `program`.
    pub fn spawn(home: Home, mut command: Command, program: Option<&Program>) -> Self {
        let ((output, writer), (sender, lines)) = (std::io::pipe().unwrap(), channel());
        let child = command.stdin(Stdio::piped()).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        std::thread::spawn(move || {
            let lines = BufReader::new(output)
                .split(b'\n')
                .map(|line| String::from_utf8_lossy(&line.unwrap()).into_owned() + "\n");
            lines
                .flat_map(|line| without_float_trap_clause(&line).strip_suffix('\n').map(str::to_owned))
                .try_for_each(|line| sender.send(line))
        });
        Self { child, home, lines, transcript: Vec::new(), program: program.cloned() }
    }

    pub fn with(arguments: &[&str], program: Option<&Program>) -> Self {
        let home = Home::new();
        let command = home.hpd(arguments);
        Self::spawn(home, command, program)
    }

    pub fn empty() -> Self {
        Self::with(&[], None)
    }

    pub fn ranks(count: u32, program: &Program) -> Self {
        Self::with(&["-n", &count.to_string(), &program.path], Some(program))
    }

    pub fn of(source: &str) -> Self {
        Self::ranks(1, &plain(source))
    }

    pub fn ring() -> Self {
        Self::ranks(4, &with_mpi("ring.c", "mpich"))
    }

    /// So many plain processes, stopped in main at breakpoint 0.
    pub fn idle(count: u32) -> Self {
        Self::ranks(count, &plain("idle.c")).at("@ready")
    }

    /// Runs to a breakpoint.
    #[track_caller]
    pub fn at(mut self, location: &str) -> Self {
        self.has(&format!("break {location}; run; wait"), &["] breakpoint "]);
        self
    }

    pub fn expand(&self, text: &str) -> String {
        self.program.as_ref().map_or(text.to_owned(), |program| program.expand(text))
    }

    pub fn send(&mut self, commands: &str) {
        let commands = self.expand(commands);
        writeln!(self.child.stdin.as_ref().unwrap(), "{commands}").unwrap();
    }

    /// Reads up to the first line that holds `fragment`, and returns the lines before it.
    #[track_caller]
    pub fn until(&mut self, fragment: &str) -> String {
        let mut printed = Vec::new();
        loop {
            match self.lines.recv_timeout(PATIENCE).inspect(|line| self.transcript.push(line.clone())) {
                Ok(line) if line.contains(fragment) => return printed.join("\n"),
                Ok(line) => printed.push(line),
                Err(error) => panic!("{error} before {fragment:?}:\n{}", printed.join("\n")),
            }
        }
    }

    /// What the commands print, errors included.
    #[track_caller]
    pub fn attempt(&mut self, commands: &str) -> String {
        self.send(&format!("{commands}\necho {END_MARK}"));
        self.until(END_MARK)
    }

    #[track_caller]
    pub fn run(&mut self, commands: &str) -> String {
        let printed = self.attempt(commands);
        assert!(!printed.lines().any(|line| line.starts_with("error: ")), "`{commands}` failed:\n{printed}");
        printed
    }

    #[track_caller]
    pub fn gives(&mut self, commands: &str, wanted: &str) {
        assert_eq!(self.attempt(commands), self.expand(wanted), "`{commands}`");
    }

    #[track_caller]
    pub fn has(&mut self, commands: &str, parts: &[&str]) -> String {
        let printed = self.run(commands);
        parts.iter().for_each(|part| assert_has(&printed, &[&self.expand(part)]));
        printed
    }

    /// An event happens to exactly these processes, whether or not they were close enough in time to share a line.
    #[track_caller]
    pub fn tells(&mut self, commands: &str, event: &str, processes: &[u32]) -> String {
        let (printed, event) = (self.run(commands), self.expand(event));
        assert_eq!(who(&printed, &event), processes, "{event:?} in:\n{printed}");
        printed
    }

    #[track_caller]
    fn says(&mut self, commands: &str, kind: &str, fragment: &str) -> String {
        let (printed, fragment) = (self.attempt(commands), self.expand(fragment));
        assert!(
            printed.lines().any(|line| line.starts_with(kind) && line.contains(&fragment)),
            "`{commands}` gave no {kind}{fragment}:\n{printed}"
        );
        printed
    }

    #[track_caller]
    pub fn refuses(&mut self, commands: &str, fragment: &str) -> String {
        self.says(commands, "error: ", fragment)
    }

    #[track_caller]
    pub fn warns(&mut self, commands: &str, fragment: &str) -> String {
        let printed = self.says(commands, "warning: ", fragment);
        assert!(!printed.contains("error: "), "{printed}");
        printed
    }

    /// Each expression has one answer, on one line, in every target.
    #[track_caller]
    pub fn prints(&mut self, pairs: &[(&str, &str)]) {
        for (expression, wanted) in pairs {
            let printed = self.attempt(&format!("print {expression}"));
            assert_eq!(
                printed.split_once("] ").map(|(_, value)| value),
                Some(*wanted),
                "print {expression} gave {printed}"
            );
        }
    }

    /// The integer that one target prints. Ranks that are running may write lines around it.
    #[track_caller]
    pub fn number(&mut self, print: &str) -> i64 {
        let printed = self.run(print);
        let answers = printed.lines().filter_map(|line| line.strip_prefix('[')?.split_once("] ")?.1.parse().ok());
        let [number] = answers.collect::<Vec<_>>()[..] else { panic!("`{print}` gave no single number:\n{printed}") };
        number
    }

    /// What followed `fragment` in the last line that had it, whichever command was running then.
    #[track_caller]
    pub fn seen(&self, fragment: &str) -> &str {
        self.transcript.iter().rev().find_map(|line| line.split_once(fragment)).unwrap().1
    }

    pub fn members(&mut self, set: &str) -> String {
        let printed = self.run(&format!("viewset {set}"));
        printed.lines().find(|line| line.starts_with(set)).unwrap().rsplit(' ').next().unwrap().to_owned()
    }

    pub fn pids(&mut self) -> Vec<u32> {
        self.run("status -all")
            .split("pid=")
            .skip(1)
            .map(|rest| rest.split(',').next().unwrap().parse().unwrap())
            .collect()
    }

    pub fn interrupt(&self) {
        signal(self.child.id(), Signal::SIGINT);
    }
}

/// The processes on the labelled lines that hold `fragment`.
pub fn who(text: &str, fragment: &str) -> Vec<u32> {
    let labels = text
        .lines()
        .filter_map(|line| line.strip_prefix('[')?.split_once("] "))
        .filter(|(_, rest)| rest.contains(fragment));
    let ranges = labels.flat_map(|(label, _)| label.split(',')).map(|item| item.split('.').next().unwrap());
    let mut processes: Vec<u32> = ranges
        .map(|range| range.split_once(':').unwrap_or((range, range)))
        .flat_map(|(low, high)| low.parse().unwrap()..=high.parse().unwrap())
        .collect();
    processes.sort();
    processes.dedup();
    processes
}

/// Every session is also a test that hpd leaves nothing behind.
impl Drop for Debugger {
    fn drop(&mut self) {
        let family = descendants(self.child.id());
        drop(self.child.stdin.take());
        if std::thread::panicking() {
            _ = self.child.kill();
            return;
        }
        eventually("hpd quits at the end of its input", || self.child.try_wait().unwrap().is_some());
        eventually("everything that hpd started ends", || !family.iter().any(|&pid| is_alive(pid)));
        let left: Vec<_> =
            fs::read_dir(self.home.path("../tmp")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert!(left.is_empty(), "left behind: {left:?}");
        let rest: Vec<String> = self.lines.try_iter().collect();
        assert!(!rest.iter().any(|line| line.contains("panicked at")), "{}", rest.join("\n"));
    }
}
