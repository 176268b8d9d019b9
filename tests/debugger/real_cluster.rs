//! Hosts h1 to h3 with networks of their own, sshd and Slurm, which scripts/cluster sets up. One test at a time.

use std::process::Command;

use crate::attach::Job;
use crate::programs::{Program, tool, with_mpi};
use crate::replay::sorted;
use crate::session::{Debugger, HPD, Home, assert_has, eventually, finish, without_open_mpis_setpgid_warning};

/// Each puts ranks 0 and 1 on h1, and the other two on h2.
const LAUNCHERS: [(&str, &str); 4] = [
    ("mpich", "mpiexec.mpich -hosts h1:2,h2:2 -n 4"),
    ("openmpi", "mpirun.openmpi -H h1:2,h2:2 -n 4"),
    ("mpich", "srun --mpi=pmi2 -w h1,h2 -n 4 --ntasks-per-node=2"),
    ("openmpi", "srun --mpi=pmix -w h1,h2 -n 4 --ntasks-per-node=2"),
];

/// hpd's state and temporary files are where no other host can see them.
fn command(home: &Home, words: &str) -> Command {
    assert_eq!(nix::unistd::gethostname().unwrap(), "head", "run this through make test-cluster");
    let mut words = words.split(' ').map(|word| if word == "hpd" { HPD } else { word });
    let mut command = home.command(words.next().unwrap());
    command.args(words).envs([("XDG_STATE_HOME", "/var/tmp/state"), ("TMPDIR", "/var/tmp")]);
    command.env_remove("HYDRA_IFACE").env_remove("OMPI_MCA_oob_tcp_if_include").env("OMPI_MCA_btl", "self,tcp");
    // Over TCP, Debian's MPICH often hangs in MPI_Finalize, with no debugger.
    command.env("UCX_TLS", "sysv,self");
    command
}

fn debug(words: &str, program: &Program) -> Debugger {
    let home = Home::new();
    let mut command = command(&home, words);
    command.arg(&program.path);
    Debugger::spawn(home, command, Some(program))
}

fn on_host(host: &str, line: &str) -> String {
    finish(Command::new("ssh").args([host, line]), b"").out
}

fn assert_hosts_are_clean() {
    let traces = "ps -eo stat=,comm= | grep -E '^[^Z].* (hpd|ring|faults|patient)$'; ls /var/tmp | grep hpd";
    for host in ["h1", "h2", "h3"] {
        eventually(&format!("nothing is left on {host}"), || on_host(host, traces).is_empty());
    }
}

/// Drops every packet to and from a host for as long as it lives.
struct Cut(&'static str);

impl Cut {
    fn off(host: &'static str) -> Self {
        let chain = |hook| format!("chain {hook} {{ type filter hook {hook} priority 0; policy drop; }};");
        let table = format!("table inet cut {{ {} {} }}", chain("input"), chain("output"));
        tool(Command::new("ip").args(["netns", "exec", host, "nft", &table]));
        Self(host)
    }
}

impl Drop for Cut {
    fn drop(&mut self) {
        tool(Command::new("ip").args(["netns", "exec", self.0, "nft", "delete table inet cut"]));
    }
}

#[test]
#[ignore = "needs make test-cluster"]
fn a_session_under_each_launcher() {
    for (mpi, launcher) in LAUNCHERS {
        let mut d = debug(&format!("hpd {launcher}"), &with_mpi("ring.c", mpi));
        d.tells("barrier @allreduce; run; wait", "barrier 0 satisfied", &[0, 1, 2, 3]);
        d.has("status -mpi", &["mpi=1, host=h1", "mpi=2, host=h2"]);
        d.tells("step -over", "stepped in main at @laps", &[0, 1, 2, 3]);
        d.gives("print parity + total", "[0,2] 2\n[1,3] 3");
        d.tells("break @weigh -count 7 -stop [all]; cont", "breakpoint 1", &[2]);
        d.has("why", &["rank 2"]);
        d.has("delete -all; cont", &["0| token=30 odd=2"]);

        d.has("run; wait", &["0| token=30 odd=2"]);
        std::fs::write("/var/tmp/input", "").unwrap();
        d.refuses("run < /var/tmp/input", "rank 0 runs on h1, which cannot open");
    }
    assert_hosts_are_clean();
}

#[test]
#[ignore = "needs make test-cluster"]
fn check_under_each_launcher() {
    let cases = [("fine", 0, ""), ("tag", 124, "with tag 8"), ("segv", 139, "SIGSEGV"), ("abort", 42, "MPI_Abort")];
    for ((mpi, launcher), (mode, status, clue)) in LAUNCHERS.into_iter().flat_map(|it| cases.map(|case| (it, case))) {
        let (home, program) = (Home::new(), with_mpi("faults.c", mpi));
        let ended = finish(command(&home, &format!("hpd check {launcher}")).args([&program.path, mode]), b"");
        assert_eq!(ended.status, status, "{launcher} {mode}: {}", ended.err);
        assert_has(&ended.err, &[clue]);
        let is_quiet = without_open_mpis_setpgid_warning(&ended.err).is_empty();
        assert_eq!((ended.out == "finished\n", is_quiet), (status == 0, status == 0), "{}", ended.err);
    }
    assert_hosts_are_clean();
}

#[test]
#[ignore = "needs make test-cluster"]
fn misuse_is_found_across_hosts() {
    for (mpi, launcher) in LAUNCHERS {
        let (home, program) = (Home::new(), crate::strict::program("messages.c", mpi, ""));
        let run = |words: &[&str]| {
            finish(command(&home, &format!("hpd check --strict {launcher}")).arg(&program.path).args(words), b"")
        };
        assert_has(&run(&["ring"]).err, &[&program.expand("@ring: error: [0:3]"), "[needs-buffering]"]);
        let mended = run(&["ring", "mended"]);
        assert_eq!((mended.status, &*without_open_mpis_setpgid_warning(&mended.err)), (0, ""));
    }
    assert_hosts_are_clean();
}

#[test]
#[ignore = "needs make test-cluster"]
fn a_run_across_hosts_is_replayed_and_gone_back_in() {
    for (seed, (mpi, launcher)) in LAUNCHERS.into_iter().enumerate() {
        let (home, program) = (Home::new(), with_mpi("replay/mixer.c", mpi));
        let run = |words: &str| finish(&mut command(&home, words), b"");
        let first = run(&format!("hpd record -o run --shuffle 1 {launcher} {} {seed} 8", program.path));
        assert_eq!((first.status, first.out.lines().count()), (0, 4), "{}", first.err);
        assert_eq!(sorted(&run("hpd check --replay run").out), sorted(&first.out));
        let replay = command(&home, "hpd replay run");
        let mut d = Debugger::spawn(home, replay, Some(&program));
        d.run("[3] break @report; run; [3] wait; [3] break @got");
        let taken = d.number("[3] print steps");
        assert_eq!(d.number("[3] cont -back; [3] print steps"), taken - 1);
    }
    assert_hosts_are_clean();
}

#[test]
#[ignore = "needs make test-cluster"]
fn an_allocation_of_real_hosts_is_used() {
    for (mpi, _) in &LAUNCHERS[..2] {
        let (home, program) = (Home::new(), with_mpi("ring.c", mpi));
        let commands = program.expand("break @done; run; wait; status -mpi; cont");
        let script = ["-e", &commands, "-n", "4", &program.path];
        let mut in_pbs = command(&home, "hpd --batch");
        in_pbs.env("PBS_NODEFILE", home.write("nodes", "h2\nh2\nh3\nh3\n"));
        for mut hpd in [in_pbs, command(&home, "salloc -w h2,h3 -n 4 --ntasks-per-node=2 hpd --batch")] {
            let ended = finish(hpd.args(script), b"");
            assert_has(&(ended.out + &ended.err), &["token=30", "host=h2", "host=h3"]);
        }
    }
}

#[test]
#[ignore = "needs make test-cluster"]
fn attach_reaches_other_hosts_and_leaves_the_job_whole() {
    for (mpi, launcher) in LAUNCHERS {
        let (home, program) = (Home::new(), with_mpi("patient.c", mpi));
        let job = Job::spawn(command(&home, launcher).arg(&program.path), Home::new());
        for way in 0..3 {
            let mut d =
                Debugger::spawn(Home::new(), command(&home, &format!("hpd attach {}", job.pid())), Some(&program));
            d.tells("echo", "halted in ", &[0, 1, 2, 3]);
            d.has("print rank - $rank; status -mpi; break @after; go", &["[0:3] 0", "host=h2"]);
            crate::attach::leave(d, way);
        }
        let report = finish(&mut command(&home, &format!("hpd check --pid {}", job.pid())), b"");
        assert_has(&report.err, &["[1:3]", "MPI_Allreduce"]);
        job.finishes_with("total=6");
    }
    assert_hosts_are_clean();
}

#[test]
#[ignore = "needs make test-cluster"]
fn a_host_that_is_cut_off_is_named_and_rejoins() {
    let (mpi, launcher) = LAUNCHERS[1];
    let mut d = debug(&format!("hpd {launcher}"), &with_mpi("ring.c", mpi)).at("@allreduce");
    let cut = Cut::off("h2");
    d.until("warning: lost h2: no answer");
    assert_has(&d.warns("break @done; print size", "[2:3] is missing: there is no answer from h2"), &["[0:1] 4"]);
    drop(cut);
    d.until("[2:3] is back in reach");
    d.tells("cont", "breakpoint 1", &[0, 1, 2, 3]);
    d.has("cont", &["token=30"]);
}

#[test]
#[ignore = "needs make test-cluster"]
fn the_end_of_a_job_that_lost_a_host_is_explained() {
    for (mpi, launcher) in &LAUNCHERS[..2] {
        let mut d = debug(&format!("hpd {launcher}"), &with_mpi("ring.c", mpi)).at("@allreduce");
        let rank = d.pids()[3];
        on_host("h2", &format!("kill -9 $(awk '/TracerPid/ {{print $2}}' /proc/{rank}/status)"));
        d.until("warning: lost h2: hpd's agent there has gone");
        d.until("has ended the job");
        assert_has(d.seen("has ended the job"), &["since h2 was lost"]);
        eventually("no rank is left", || !d.run("status").contains("stopped/runnable"));
        d.tells("run; wait", "breakpoint 0", &[0, 1, 2, 3]);
    }
}

#[test]
#[ignore = "needs make test-cluster"]
fn a_job_is_kept_through_the_queue_and_the_loss_of_ssh() {
    let (home, program) = (Home::new(), with_mpi("ring.c", "mpich"));
    let mut blocker = Debugger::spawn(Home::new(), command(&home, "salloc -N3 --exclusive cat"), None);
    blocker.until("Granted");
    let hpd = format!("UCX_TLS=sysv,self SLURM_CONF=/run/cluster/slurm.conf XDG_STATE_HOME=/var/tmp/state '{HPD}'");
    let stop = program.expand("break @done; run; wait");
    let mut ssh = Command::new("ssh");
    ssh.args(["-tt", "h3", &format!("{hpd} --keep night -e '{stop}' {} '{}'", LAUNCHERS[2].1, program.path)]);
    let mut first = Debugger::spawn(Home::new(), ssh, None);
    first.until("queued and waiting");
    first.child.kill().unwrap();
    drop(blocker);
    eventually("the ranks run", || !on_host("h2", "pgrep -x ring").is_empty());
    let resumed = on_host("h3", &format!("{hpd} resume --wait night --batch -e 'wait; print total; cont'"));
    assert_has(&resumed, &["breakpoint 0 in main", "[0:3] 2", "token=30"]);
}

#[test]
#[ignore = "needs make test-cluster"]
fn a_job_is_debugged_through_sbatch() {
    for (mpi, sbatch, launcher) in [
        ("mpich", "sbatch -w h2 -n 4", ""),
        ("mpich", "sbatch -w h1,h2 -n 4", ""),
        ("openmpi", "sbatch -w h1,h2 -n 4", ""),
        ("openmpi", "sbatch -w h1,h2 -n 4", "srun --mpi=pmix"),
    ] {
        let (home, program) = (Home::new(), with_mpi("ring.c", mpi));
        let mut hpd = command(&home, "hpd --submit");
        hpd.arg(sbatch).args(launcher.split_whitespace()).arg(&program.path);
        let mut d = Debugger::spawn(home, hpd, Some(&program)).at("@done");
        d.has("print total; status -mpi; cont", &["[0:3] 2", "host=h2", "token=30"]);
        d.tells("run; wait", "breakpoint 0", &[0, 1, 2, 3]);
        drop(d);
        eventually("the queue is empty", || finish(Command::new("squeue").arg("--noheader"), b"").out.is_empty());
    }
    assert_hosts_are_clean();
}

#[test]
#[ignore = "needs make test-cluster"]
fn a_trace_spans_hosts_and_names_those_that_cannot_write_it() {
    for (mpi, launcher) in &LAUNCHERS[1..3] {
        let (home, program) = (Home::new(), with_mpi("ring.c", mpi));
        assert_eq!(finish(command(&home, &format!("hpd trace {launcher}")).arg(&program.path), b"").status, 0);
        assert_eq!(crate::tracing::matrix(&home, &["hpd-trace", "--p2p"])[1], [0, 0, 12, 0]);
        assert_has(&finish(&mut command(&home, "hpd profile hpd-trace"), b"").out, &["4 ranks on 2 hosts"]);
        let ended = finish(command(&home, &format!("hpd trace -o /var/tmp/trace {launcher}")).arg(&program.path), b"");
        assert_eq!(ended.status, 125);
        assert_has(&(ended.out + &ended.err), &["token=30", "error: nothing was traced", "its node could not write"]);
    }
}
