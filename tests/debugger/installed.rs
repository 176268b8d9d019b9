//! hpd as a stranger has it: one binary, away from the checkout. `make test-release` runs the tests that build it anew.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::programs::{MPIS, project, tool, with_mpi};
use crate::session::{Ended, HPD, Home, assert_has, eventually, finish};

const NOBODY: u32 = 65534;
const OLDEST_GLIBC: [u32; 2] = [2, 28];

/// A user who is not root, whose home is read-only, and whose every path has a blank in it.
pub struct Stranger {
    home: Home,
}

impl Stranger {
    pub fn with(binary: &Path) -> Self {
        let home = Home::new();
        for (directory, mode) in [("..", 0o755), ("my home", 0o555), ("my tmp", 0o777), ("my work", 0o777)] {
            fs::create_dir_all(home.path(directory)).unwrap();
            fs::set_permissions(home.path(directory), Permissions::from_mode(mode)).unwrap();
        }
        let stranger = Self { home };
        stranger.copy(binary, "h p d");
        stranger
    }

    /// By another process, for the reason that `Home::write_script` gives.
    pub fn copy(&self, file: &Path, name: &str) {
        tool(Command::new("install").arg(file).arg(self.path(name)));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path("my work").join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Runs one of the user's files, or a program on the path.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = self.home.command(program);
        command.current_dir(self.path("")).env_remove("XDG_STATE_HOME");
        command.env("HOME", self.home.path("my home")).env("TMPDIR", self.home.path("my tmp"));
        command.env("HPD_PBS_HOME", self.path("my pbs")).env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe");
        if nix::unistd::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    #[track_caller]
    pub fn hpd(&self, status: i32, line: &str) -> Ended {
        let ended = finish(self.command(self.path("h p d")).args(shell_words::split(line).unwrap()), b"");
        assert_eq!(ended.status, status, "hpd {line}:\n{}{}", ended.out, ended.err);
        ended
    }
}

/// Its server must not outlive a failed test.
impl Drop for Stranger {
    fn drop(&mut self) {
        if self.path("my pbs").exists() {
            self.hpd(0, "pbs stop");
        }
    }
}

pub fn does_everything(binary: &Path) {
    let user = Stranger::with(binary);
    for mpi in MPIS {
        let (faults, ring) = (with_mpi("faults.c", mpi), with_mpi("ring.c", mpi));
        user.copy(Path::new(&faults.path), "my faults");
        user.copy(Path::new(&ring.path), "my ring");
        for launcher in ["", &format!("mpiexec.{mpi}")] {
            let script = ring.expand("break @done; run; wait; print token; cont");
            let debugged = user.hpd(0, &format!("--batch -e '{script}' {launcher} -n 4 './my ring'"));
            assert_has(&debugged.out, &["] breakpoint 0 in main", "exited with status 0"]);
        }
        let saved = format!("'saved by {mpi}'");
        let checked = user.hpd(124, &format!("check --html 'a b.html' --snapshot {saved} -n 4 './my faults' tag"));
        assert_has(&checked.err, &["but rank 3 expects tag 7"]);
        assert_has(&user.read("a b.html"), &["<svg", "expects tag 7"]);
        assert_has(&user.hpd(0, &format!("core --batch -e why {saved}")).out, &["but rank 3 expects tag 7"]);
        user.hpd(0, "trace -o 'my trace' -n 4 './my ring'");
        assert_has(&user.hpd(0, "profile 'my trace' --html 'c d.html'").out, &["MPI_Init"]);
        assert_has(&user.read("c d.html"), &["<script", "MPI_Init"]);
    }
    fs::write(user.path("my job"), "#PBS -o \"my output\"\npbsdsh -o echo well done\n").unwrap();
    user.hpd(0, "pbs qsub 'my job'");
    eventually("the batch job has run", || user.read("my output").contains("well done"));
    assert_eq!(fs::read_dir(user.home.path("my tmp")).unwrap().count(), 0);
}

#[test]
fn this_build_serves_a_stranger() {
    does_everything(Path::new(HPD));
}

#[test]
fn the_man_page_and_completions_work() {
    let home = Home::new();
    for what in ["man", "bash", "zsh", "fish"] {
        let text = finish(&mut home.hpd(&["--generate", what]), b"").out;
        assert!(!text.replace('\\', "").contains("as-agent"), "{what} offers an internal role");
        home.write(what, text);
    }
    let page = finish(home.command("man").args(["--warnings", "--local-file", "man"]).env("MANWIDTH", "200"), b"");
    assert_has(&page.out, &["hpd attach [OPTIONS] PID", "--launcher", "--snapshot", "defset", "EXIT STATUS"]);
    assert_eq!(page.err, "");
    let bash = "source ./bash; COMP_WORDS=(hpd check --snap) COMP_CWORD=2; _hpd hpd --snap check; echo $COMPREPLY";
    assert_eq!(finish(home.command("bash").args(["-c", bash]), b"").out, "--snapshot\n");
    let fish = "source ./fish; complete --do-complete 'hpd check --snap'";
    assert_has(&finish(home.command("fish").args(["--no-config", "-c", fish]), b"").out, &["--snapshot\t"]);
    tool(home.command("zsh").args(["-n", "zsh"]));
}

fn target_directory() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

/// Unpacks the one archive that `pattern` names under target/, and returns its top directory.
fn unpack(pattern: &str, home: &Home) -> PathBuf {
    tool(Command::new("tar").arg("-xf").arg(target_directory().join(pattern)).arg("-C").arg(home.path("")));
    fs::read_dir(home.path("")).unwrap().next().unwrap().unwrap().path()
}

/// With every header of the machine hidden, MPI's among them, but for the C library's, which the TLS crate needs.
fn cargo_install(source: &[&str], home: &Home) -> PathBuf {
    let hide = r#"set -e
        dpkg -L libc6-dev linux-libc-dev | grep '^/usr/include/.*\.h$' | tar -cPf libc.tar -T -
        for it in /usr/include /usr/lib/*/openmpi; do mount -t tmpfs none "$it"; done
        tar --no-same-owner -xPf libc.tar
        exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", hide, "sh", env!("CARGO"), "install", "--locked"]);
    command.args(source).args(["--debug", "--config", r#"profile.dev.package."*".opt-level=0"#, "--target-dir"]);
    tool(
        command
            .arg(target_directory().join("installed"))
            .arg("--root")
            .arg(home.path("root"))
            .current_dir(home.path("")),
    );
    assert_eq!(fs::read_dir(home.path("root/bin")).unwrap().count(), 1);
    home.path("root/bin/hpd")
}

#[test]
#[ignore = "make test-package runs it"]
fn the_packaged_crate_serves_a_stranger() {
    tool(
        Command::new(env!("CARGO"))
            .args(["package", "--locked", "--allow-dirty", "--no-verify"])
            .current_dir(project()),
    );
    let home = Home::new();
    let source = unpack(concat!("package/hpd-", env!("CARGO_PKG_VERSION"), ".crate"), &home);
    let binary = cargo_install(&["--path", source.to_str().unwrap()], &home);
    fs::remove_dir_all(source).unwrap();
    does_everything(&binary);
}

#[test]
#[ignore = "make test-release runs it"]
fn an_install_from_git_serves_a_stranger() {
    let home = Home::new();
    does_everything(&cargo_install(&["--git", &format!("file://{}", project().display()), "hpd"], &home));
}

fn archive(processor: &str) -> String {
    format!("dist/hpd-{}-{processor}-linux.tar.gz", env!("CARGO_PKG_VERSION"))
}

/// Also checks that it needs no library that a bare system lacks.
fn newest_glibc_needed(file: &Path) -> Vec<u32> {
    let headers = finish(Command::new("objdump").arg("-p").arg(file), b"").out;
    for library in headers.lines().filter_map(|line| line.trim().strip_prefix("NEEDED")).map(str::trim) {
        let name = library.split(".so").next().unwrap();
        assert!(
            ["libc", "libm", "libdl", "libpthread", "libutil"].contains(&name) || name.starts_with("ld-linux"),
            "{library}"
        );
    }
    let versions = headers.split_whitespace().filter_map(|word| word.strip_prefix("GLIBC_"));
    versions.map(|version| version.split('.').map(|part| part.parse().expect(version)).collect()).max().unwrap()
}

#[test]
#[ignore = "make test-release runs it"]
fn the_archive_serves_a_stranger_on_an_old_glibc() {
    let home = Home::new();
    let root = unpack(&archive(std::env::consts::ARCH), &home);
    for file in ["man/man1/hpd.1", "bash-completion/completions/hpd", "zsh/site-functions/_hpd", "doc/hpd/README.md"] {
        assert_has(&fs::read_to_string(root.join("share").join(file)).unwrap(), &["hpd"]);
    }
    let (binary, ring) = (root.join("bin/hpd"), with_mpi("ring.c", "mpich"));
    for way in ["check", "trace"] {
        tool(home.command(&binary).args([way, "-n", "4", &ring.path]));
    }
    let state = fs::read_dir(home.path("../hpd")).unwrap().map(|entry| entry.unwrap().path());
    let libraries: Vec<_> = state.filter(|path| path.extension().is_some_and(|ending| ending == "so")).collect();
    assert_eq!(libraries.len(), 2, "the recorder and the tracer");
    for file in libraries.iter().chain([&binary]) {
        let needed = newest_glibc_needed(file);
        assert!(needed[..] <= OLDEST_GLIBC[..], "{} needs glibc {needed:?}", file.display());
    }
    does_everything(&binary);
}

#[test]
#[ignore = "make test-release runs it"]
fn the_archive_for_aarch64_debugs_a_job_in_the_emulated_machine() {
    let home = Home::new();
    let binary = unpack(&archive("aarch64"), &home).join("bin/hpd");
    assert!(newest_glibc_needed(&binary)[..] <= OLDEST_GLIBC[..]);
    let script = r#"mpicc -g "$1" && "$0" check --strict --memory -n 2 ./a.out && "$0" --batch -e 'break main; run; wait' ./a.out"#;
    let mut machine = home.command(project().join("scripts/run-aarch64"));
    machine.env("CARRY", &binary).args(["sh", "-c", script]).arg(&binary).arg(project().join("tests/programs/ring.c"));
    let ended = finish(&mut machine, b"");
    assert_eq!(ended.status, 0, "{}{}", ended.out, ended.err);
    assert_has(&ended.out, &["token=", "[0] breakpoint 0 in main"]);
}
