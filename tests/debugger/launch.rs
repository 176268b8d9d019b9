//! Starting jobs, ending them, and refusing what cannot work.

use std::fs;
use std::process::Command;

use nix::sys::signal::Signal;

use crate::arch::IS_AARCH64;
use crate::programs::{MPIS, compile, plain, tool, with_mpi};
use crate::session::{Debugger, Home, assert_has, descendants, eventually, finish, is_alive, signal};

const ALL: &[u32] = &[0, 1, 2, 3];

fn whole_run(mut d: Debugger) {
    d.run("break @allreduce");
    for _ in 0..2 {
        d.tells("run; wait", "breakpoint 0 in main at @allreduce", ALL);
        d.gives("print parity; print size", "[0,2] 0\n[1,3] 1\n[0:3] 4");
        d.gives("where", "[0:3]\n  0  #ring.c#main#@#allreduce");
    }
    let ending = d.tells("cont", "exited with status 0", ALL);
    assert!(ending.starts_with("0| token=30 odd=2\n"), "{ending}");
}

#[test]
fn the_embedded_launcher_runs_both_mpis() {
    MPIS.iter().for_each(|mpi| whole_run(Debugger::ranks(4, &with_mpi("ring.c", mpi))));
}

#[test]
fn virtual_nodes_run_an_mpi_job() {
    let ring = with_mpi("ring.c", "mpich");
    whole_run(Debugger::with(&["-l", "select=2:mpiprocs=2", &ring.path], Some(&ring)));
}

#[test]
fn outside_launchers_work_with_wrappers_and_several_programs() {
    let (mpich, openmpi, home) = (with_mpi("ring.c", "mpich"), with_mpi("ring.c", "openmpi"), Home::new());
    home.write_script("wrap", r#""$@""#);
    let command =
        home.hpd(&["mpiexec.mpich", "-n", "1", "./wrap", &mpich.path, ":", "-n", "3", "env", "A=1", &mpich.path]);
    whole_run(Debugger::spawn(home, command, Some(&mpich)));
    let mut d = Debugger::with(&["mpirun.openmpi", "-np", "4", "-x", "HOME", &openmpi.path], Some(&openmpi));
    assert_eq!(d.pids().len(), 4);
    d.refuses("load true", "come from its launcher");
    whole_run(d);
}

#[test]
fn a_launchers_and_a_wrappers_own_arrangements_are_kept() {
    let home = Home::new();
    home.write_script("wrap", r#"exec "$@" < in > out"#);
    home.write("in", "fed\n");
    home.batch(&["-e", "run; wait", "mpiexec.mpich", "-n", "1", "./wrap", "cat"]);
    home.batch(&["-e", "run; wait", "mpiexec.mpich", "-outfile-pattern", "o.%r", "-n", "1", "cat", "in"]);
    assert_eq!([home.read("out"), home.read("o.0")], ["fed\n", "fed\n"]);

    let ring = with_mpi("ring.c", "mpich").path;
    let directory = ring.strip_suffix("ring").unwrap();
    for rest in [&["-genv", "APP", &ring, &ring][..], &["-wdir", directory, "./ring"], &["sh", "-c", &ring]] {
        assert_has(
            &home.batch(&[&["-e", "run; wait", "mpiexec.mpich", "-n", "2"], rest].concat()).out,
            &["0| token=9"],
        );
    }
}

#[test]
fn a_script_that_is_no_wrapper_keeps_its_arguments() {
    let (home, ring) = (Home::new(), with_mpi("ring.c", "mpich").path);
    home.write("driver.py", "import sys\nprint('given', *sys.argv[1:])\n");
    home.write_script("driver", r#"echo given "$@""#);
    home.write_script("wrap", r#"exec "$@""#);
    home.write_script("outer", r#"exec /usr/bin/python3 driver.py "$@""#);
    for front in
        ["python3 driver.py", "./wrap env A=1 python3 -u driver.py", "./driver", "sh driver", "./outer", "echo given"]
    {
        for arguments in [format!("--solver {ring}"), format!("{ring} 7")] {
            let line = format!("check mpiexec.mpich -n 1 {front} {arguments}");
            let ended = finish(&mut home.hpd(&Vec::from_iter(line.split(' '))), b"");
            assert_eq!((ended.status, ended.out), (0, format!("given {arguments}\n")), "{line}: {}", ended.err);
            assert_has(&ended.err, &["warning: ", "stays its argument"]);
        }
    }
    home.write("wrap.py", "import os, sys\nos.execvp(sys.argv[1], sys.argv[1:])\n");
    home.write_script("hidden", r#"for word; do line="$line $word"; done; exec $line"#);
    home.write_script("dashes", r#"while [ "$1" != "--" ]; do shift; done; shift; exec "$@""#);
    for front in ["python3 wrap.py", "sh wrap", "./wrap nice -n 1", "eztrace -t mpich", "./hidden --", "./dashes -v --"]
    {
        let line = format!("mpiexec.mpich -n 2 {front} {ring}");
        let ended = home.batch(&[&["-e", "break main; run; wait"][..], &Vec::from_iter(line.split(' '))].concat());
        assert!(ended.out.contains("] breakpoint 0 in main") && ended.err.is_empty(), "{line}: {}", ended.err);
    }
}

#[test]
fn a_tool_that_hpd_would_displace_is_refused() {
    let (home, ring) = (Home::new(), with_mpi("ring.c", "mpich").path);
    home.write_script("checked", r#"exec valgrind -q --tool=none "$@""#);
    for (front, tool) in [("valgrind -q", "valgrind"), ("env gdb --args", "gdb"), ("./checked", "valgrind")] {
        let line = format!("check mpiexec.mpich -n 1 {front} {ring}");
        let ended = finish(&mut home.hpd(&Vec::from_iter(line.split(' '))), b"");
        assert_eq!((ended.status, ended.out.as_str()), (125, ""), "{line}");
        assert_has(&ended.err, &[&format!("error: hpd cannot control a program that runs under {tool};")]);
    }
}

#[test]
fn options_that_change_how_ranks_start() {
    let (home, mpich, openmpi) = (Home::new(), with_mpi("ring.c", "mpich").path, with_mpi("ring.c", "openmpi").path);
    for line in [
        format!("mpiexec.mpich -n 3 -genv A=1 {mpich}"),
        format!("mpiexec.mpich -pmi-port -n 1 {mpich} : -np 2 {mpich}"),
        format!("mpirun.openmpi -s -n 3 {openmpi}"),
    ] {
        let (ended, report) = home.check(&Vec::from_iter(line.split(' ')));
        assert_eq!((ended.status, &report["size"]), (0, &3.into()), "{line}: {}", ended.err);
        assert_has(&ended.out, &["token="]);
    }
}

/// The scripts stand in for these launchers, and set only the variables that those do.
#[test]
fn launchers_of_other_systems_are_not_taken_for_the_program() {
    let (home, idle) = (Home::new(), plain("idle.c").path);
    for (launcher, options, variables) in [
        ("aprun", "-n 3 -d 2", "ALPS_APP_PE=$n"),
        ("jsrun", "-n3 -a1", "JSM_NAMESPACE_RANK=$n JSM_NAMESPACE_SIZE=3"),
        ("flux", "run -q test -n3", "FLUX_TASK_RANK=$n FLUX_JOB_SIZE=3"),
        ("prterun", "--np 3", "PMIX_RANK=$n SLURM_NTASKS=9"),
    ] {
        let own = options.split(' ').count();
        home.write_script(launcher, &format!(r#"shift {own}; for n in 0 1 2; do {variables} "$@" & done; wait"#));
        let line = format!("./{launcher} {options} {idle}");
        let commands = ["-e", "break main; run; wait; print $rank * 10 + $size"];
        let ended = home.batch(&[&commands[..], &Vec::from_iter(line.split(' '))].concat());
        assert!(ended.out.ends_with("[0] 3\n[1] 13\n[2] 23\n"), "{line}: {}{}", ended.out, ended.err);
    }
    let ring = with_mpi("ring.c", "mpich").path;
    let hint = format!("hpd --launcher 'nice mpiexec.mpich -n 2' {ring}");
    assert_has(&home.batch(&["nice", "mpiexec.mpich", "-n", "2", &ring]).err, &["warning: nice itself", &hint]);
}

#[test]
fn any_launcher_can_name_its_own_variables() {
    let (idle, home) = (plain("idle.c"), Home::new());
    home.write_script("launch", r#"for n in 0 1 2; do ME=$n ALL=3 "$@" & done; wait"#);
    assert_has(&home.batch(&["--launcher", "./launch", &idle.path]).err, &["separate jobs of size 1", "--rank-env"]);
    let command = home.hpd(&["--launcher", "./launch", "--rank-env", "ME", "--size-env", "ALL", &idle.path]);
    Debugger::spawn(home, command, Some(&idle)).at("main").gives("print $rank * 10 + $size", "[0] 3\n[1] 13\n[2] 23");
}

#[test]
fn ranks_get_the_pbs_environment() {
    let report = r#"echo $PBS_VNODENUM/$PBS_NP $PBS_NODENUM $(uniq -c "$PBS_NODEFILE") $PMI_RANK/$PMI_SIZE $PBS_JOBNAME ${PBS_JOBID:+id}"#;
    let ended = Home::new().batch(&["-e", "run; wait", "-l", "nodes=2:ppn=2", "sh", "-c", report]);
    assert_has(&ended.out, &["0| 0/4 0 2 vnode0 2 vnode1 0/4 sh id\n", "3| 3/4 1 2 vnode0 2 vnode1 3/4 sh id\n"]);
}

#[test]
fn inside_a_pbs_job_the_node_file_gives_the_size() {
    let home = Home::new();
    let mut command = home.hpd(&["--batch", "-e", "viewset all", "true"]);
    for ending in ["\n", "\r\n", "\r"] {
        let plain = "# slots\na\n\n a\nb".replace('\n', ending);
        let marked = format!("\u{feff}{plain}{ending}");
        for saved in [marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), marked.into(), plain.into()]
        {
            assert_has(&finish(command.env("PBS_NODEFILE", home.write("nodes", saved)), b"").out, &["[0:2]"]);
        }
    }
    assert_has(&finish(command.env("PBS_NODEFILE", home.write("nodes", "a\0\n\0")), b"").err, &["save it as UTF-8"]);
    assert_has(&finish(command.env("PBS_NODEFILE", "gone"), b"").err, &["error: ", "PBS_NODEFILE", "-n"]);
}

#[test]
fn a_thousand_processes_give_merged_answers() {
    let mut d = Debugger::idle(1100);
    d.gives("print group", "[0:1023] 0\n[1024:1099] 1");
    d.has("status", &["0:1099  stopped/runnable", "1100 processes"]);
    let summary = d.has(
        "print rank == 700 ? 1e9 : rank",
        &["[31] 31\n... 1068 more answers from [32:1099], from 32 to 1000000000, outliers: [700] 1000000000"],
    );
    assert_eq!(summary.lines().count(), 33);
}

#[test]
fn bad_programs_get_one_error_with_cause_and_cure() {
    let (home, good) = (Home::new(), fs::read(plain("idle.c").path).unwrap());
    let patched = |offset: usize, byte: u8| [&good[..offset], &[byte], &good[offset + 1..]].concat();
    for (name, bytes) in [
        ("notes", b"words".to_vec()),
        ("narrow", patched(4, 1)),
        ("power", patched(18, 21)),
        ("other", patched(18, if IS_AARCH64 { 62 } else { 183 })),
        ("partial", good[..2000].to_vec()),
        ("locked", good.clone()),
    ] {
        home.write(name, bytes);
    }
    home.write_script("script", "true");
    for (name, cause) in [
        ("./missing", "does not exist"),
        ("missing", "EXECUTABLE_PATH"),
        ("notes", "not an ELF program"),
        ("narrow", "32-bit"),
        ("power", "another processor"),
        ("other", "run hpd there, or open a core of it here"),
        ("partial", "build it again"),
        ("locked", "chmod +x"),
        ("script", "is a script"),
        ("/", "directory"),
    ] {
        for launcher in [&["-n", "2"][..], &["mpiexec.mpich", "-n", "2"]] {
            let ended = home.batch(&[&["-e", "run"], launcher, &[name]].concat());
            assert_eq!((ended.status, ended.err.lines().count()), (1, 1), "{}", ended.err);
            assert_has(&ended.err, &[&format!("error: {name} "), cause]);
        }
    }
}

#[test]
fn bad_usage_exits_with_2() {
    for arguments in [
        &["-n", "0", "true"][..],
        &["-l", "nodes=0", "true"],
        &["-n", "2"],
        &["--bogus"],
        &["-n", "2", "mpiexec", "true"],
        &["attach", "x"],
    ] {
        let ended = Home::new().batch(arguments);
        assert_eq!(ended.status, 2, "{arguments:?}: {}", ended.err);
    }
}

#[test]
fn a_launcher_that_starts_nothing_is_named() {
    let home = Home::new();
    home.write_script("fails", "echo no licence >&2; exit 3");
    home.write_script("sleeps", "echo $$ > pid; sleep 1000");
    assert_has(
        &home.batch(&["--launcher", "./fails", "true"]).err,
        &["error: ./fails ended (exit status: 3) without starting any rank", "\n  no licence"],
    );
    assert_has(&home.batch(&["--launcher", "./absent", "true"]).err, &["error: cannot start ./absent"]);
    assert_has(
        &home.batch(&["--launch-timeout", "1", "--launcher", "./sleeps", "true"]).err,
        &["has not started any rank", "--launch-timeout"],
    );
    assert!(!is_alive(home.read("pid").trim().parse().unwrap()));
}

/// When hpd's job process goes on, its threads race to tell of the ranks and of the launcher's end.
#[test]
fn a_launcher_that_ends_before_hpd_has_heard_of_its_ranks_has_not_failed() {
    for _ in 0..8 {
        let home = Home::new();
        home.write_script(
            "rank",
            "[ $PMI_RANK = 0 ] || exit 0
             read -r _ _ _ job _ < /proc/$PPID/stat; kill -STOP $job; echo $job $PPID > draft; mv draft pids",
        );
        std::thread::scope(|scope| {
            let running = scope.spawn(|| finish(&mut home.hpd(&["check", "-n", "200", "sh", "rank"]), b""));
            eventually("the job process is stopped", || home.path("pids").exists());
            let pids: Vec<u32> = home.read("pids").split_whitespace().map(|pid| pid.parse().unwrap()).collect();
            eventually("the launcher ends", || !is_alive(pids[1]));
            signal(pids[0], Signal::SIGCONT);
            let ended = running.join().unwrap();
            assert_eq!(ended.status, 0, "{}", ended.err);
        });
    }
}

#[test]
fn the_other_mpis_launcher_is_refused() {
    for (launcher, mpi, name) in
        [("mpiexec.mpich", "openmpi", "Open MPI's own"), ("mpirun.openmpi", "mpich", "MPICH's own")]
    {
        let ended = Home::new().batch(&["-e", "run; wait", launcher, "-n", "2", &with_mpi("ring.c", mpi).path]);
        assert_eq!((ended.status, ended.err.matches("error: ").count()), (1, 1), "{}", ended.err);
        assert_has(&ended.err, &["2 separate jobs of size 1", name]);
    }
}

#[test]
fn an_mpi_that_is_loaded_late_needs_naming() {
    let (home, ring) = (Home::new(), with_mpi("ring.c", "openmpi"));
    let ended = home.batch(&["-e", "run; wait", "-n", "2", "env", &ring.path]);
    assert_eq!(ended.status, 1);
    assert_has(&ended.err, &["separate jobs of size 1", "--mpi openmpi"]);
    assert_has(
        &home.batch(&["-e", "run; wait", "--mpi", "openmpi", "-n", "2", "env", &ring.path]).out,
        &["0| token=9 odd=1"],
    );
}

#[test]
fn ranks_that_come_up_alone_are_noticed() {
    for (mpi, dropped) in [("mpich", "PMI_"), ("openmpi", "PMIX_\\|OMPI_[^A]")] {
        let script = format!("unset $(env | grep '^\\({dropped}\\)' | cut -d= -f1); exec \"$0\"");
        let ended = Home::new().batch(&[
            "-e",
            "run; wait",
            "--mpi",
            mpi,
            "-n",
            "2",
            "sh",
            "-c",
            &script,
            &with_mpi("ring.c", mpi).path,
        ]);
        assert_eq!((ended.status, ended.err.matches("error: ").count()), (1, 1), "{}", ended.err);
        assert_has(&ended.err, &["came up as 2 separate jobs of size 1"]);
        assert!(!ended.out.contains("token"), "{}", ended.out);
    }
}

#[test]
fn a_stripped_program_runs_with_a_warning() {
    let mut d = Debugger::ranks(2, &compile("ring.c", "mpicc.mpich -s"));
    d.warns("echo", "no debug information");
    d.refuses("break @weigh", "-g");
    d.tells("break MPI_Finalize; run; wait", "breakpoint 0 in MPI_Finalize", &[0, 1]);
    d.refuses("print rank", "no debug information");
    d.tells("cont", "exited with status 0", &[0, 1]);
}

#[test]
fn nothing_outlives_a_killed_front_end() {
    for mpi in MPIS {
        // Rank 1 never reaches MPI_Init, so the library's start-up files still exist.
        for stop in ["[1] break main; run; [1] wait", "break @allreduce; run; wait"] {
            let mut d = Debugger::ranks(2, &with_mpi("ring.c", mpi));
            d.run(stop);
            let maps: String =
                d.pids().iter().map(|pid| fs::read_to_string(format!("/proc/{pid}/maps")).unwrap()).collect();
            let family = descendants(d.child.id());
            d.child.kill().unwrap();
            eventually("they all end", || !family.iter().any(|&pid| is_alive(pid)));
            let segments = maps
                .lines()
                .filter_map(|line| line.split(' ').next_back())
                .filter(|path| path.starts_with("/dev/shm/"));
            segments.for_each(|path| assert!(!fs::exists(path).unwrap(), "{path} is left"));
        }
    }
}

#[test]
fn ranks_end_with_whichever_of_hpds_processes_is_killed() {
    for role in ["as-job", "as-agent"] {
        let mut d = Debugger::idle(2);
        let ranks = d.pids();
        let has_role = |pid: &u32| fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap().contains(role);
        let family = descendants(d.child.id());
        signal(*family.iter().find(|pid| has_role(pid)).unwrap(), Signal::SIGKILL);
        d.until("error: ");
        eventually("the ranks end", || !ranks.iter().any(|&pid| is_alive(pid)));
        if role == "as-job" {
            eventually("the rest ends", || !family.iter().any(|&pid| is_alive(pid)));
        }
    }
}

#[test]
fn kill_and_quit_end_the_children_too() {
    let mut d = Debugger::with(
        &["sh", "-c", "sleep 1000 & echo $! > child; (setsid sleep 1000 & echo $! > orphan); echo up; wait"],
        None,
    );
    d.send("run");
    d.until("0| up");
    let [child, orphan] = ["child", "orphan"].map(|name| d.home.read(name).trim().parse().unwrap());
    d.gives("kill", "[0] killed");
    eventually("the children end", || !is_alive(child) && !is_alive(orphan));
    d.has("status", &["ready"]);
    d.warns("kill", "not running");
}

#[test]
fn a_rank_that_deserts_ends_the_job() {
    let mut d = Debugger::ranks(2, &with_mpi("deserter.c", "mpich"));
    assert_has(
        &d.warns("run; wait", "rank 1 ended without calling MPI_Finalize"),
        &["[1] exited with status 3", "[0] killed by SIGKILL"],
    );
}

#[test]
fn several_loads_form_one_job() {
    let (ring, mut d) = (with_mpi("ring.c", "mpich"), Debugger::empty());
    tool(Command::new("cp").arg(&ring.path).arg(d.home.path("other")));
    d.run(&format!("load \"{}\"; load other -l nodes=1:ppn=3; break relay", ring.path));
    d.refuses("load other -copies 0", "from 1 up");
    d.refuses(&format!("load \"{}\"", with_mpi("ring.c", "openmpi").path), "one job needs one MPI");
    d.refuses("[0:1] run", "starts whole");
    d.run("run; [0] wait; [1:3] wait");
    d.gives("[exec(other)] print size", "[1:3] 4");
    d.has("where 1", &["[0]\n  0  #ring#ring.c#relay#", "[1:3]\n  0  #other#ring.c#relay#"]);
    d.refuses("[exec(nothing)] where", "nothing");
}

#[test]
fn run_takes_arguments_and_redirections() {
    let mut d = Debugger::with(&["-n", "2", "sh", "-c", "echo default"], None);
    d.home.write("in put", "fed\n");
    d.has(r#"run -c 'echo "$PMI_RANK:$1:$(cat)"; echo oops >&2' sh "a #b;" < "in put" >out; wait"#, &["1| oops"]);
    let mut lines: Vec<_> = d.home.read("out").lines().map(str::to_owned).collect();
    lines.sort();
    assert_eq!(lines, ["0:a #b;:fed", "1:a #b;:"]);
    d.tells("[1] run; [1] wait", "exited", &[1]);
    d.has("run; wait", &["0| default"]);
    d.refuses("run < absent", "absent");
    d.refuses("run >", "must follow");
    d.refuses("run > out 2>&1", "redirects only");
}

#[test]
fn in_batch_rank_0_gets_hpds_input() {
    let ended = finish(&mut Home::new().hpd(&["--batch", "-e", "run; wait", "wc", "-c"]), &vec![b'x'; 300_000]);
    assert_has(&ended.out, &["0| 300000\n"]);
}

#[test]
fn lines_are_whole_and_come_before_the_exit() {
    let script = r#"i=0; while [ $i -lt 2000 ]; do printf "a$PMI_RANK"; printf 'b\n'; i=$((i+1)); done; printf last"#;
    let out = Home::new().batch(&["-e", "run; wait", "-n", "3", "sh", "-c", script]).out;
    for rank in 0..3 {
        assert_eq!(out.lines().filter(|line| *line == format!("{rank}| a{rank}b")).count(), 2000);
        let (before, _) = out.split_once(&format!("{rank}| last\n")).unwrap();
        assert!(!crate::session::who(before, "exited").contains(&rank));
    }
}

#[test]
fn a_flood_does_not_hold_up_halt_and_a_closed_pipe_ends_hpd() {
    let mut d = Debugger::with(&["yes"], None);
    d.send("run");
    d.until("0| y");
    d.has("halt", &["[0] halted"]);
    let ended = finish(
        Home::new().command("sh").args(["-c", r#""$0" --batch -e 'run; wait' yes | head -1"#, crate::session::HPD]),
        b"",
    );
    assert_eq!(ended.out, "0| y\n");
}

#[test]
fn a_rebuilt_program_is_read_again() {
    let mut d = Debugger::empty();
    for (version, load) in [
        ("int v = 1;\nint main() {\n  return v;\n}", "load a; break main; "),
        ("\n\nint w, v = 2;\nint main() {\n  return v;\n}", ""),
    ] {
        d.home.write("a.c", version);
        tool(d.home.command("gcc").args(["-g", "a.c", "-o", "a"]));
        d.has(
            &format!("{load}run; wait; print v"),
            if load.is_empty() { &["at a.c:5\n[0] 2"] } else { &["at a.c:3\n[0] 1"] },
        );
    }
}

#[test]
fn open_mpis_files_go_even_if_its_launcher_is_killed() {
    let d = Debugger::ranks(2, &with_mpi("ring.c", "openmpi")).at("MPI_Finalize");
    let is_launcher = |pid: &u32| fs::read(format!("/proc/{pid}/comm")).is_ok_and(|it| it.starts_with(b"mpiexec"));
    let files = || fs::read_dir(d.home.path("../tmp")).unwrap().map(|entry| entry.unwrap().file_name());
    let has_files = || files().any(|name| name.as_encoded_bytes().starts_with(b"ompi."));
    assert!(has_files());
    signal(descendants(d.child.id()).into_iter().find(is_launcher).unwrap(), Signal::SIGKILL);
    eventually("the files to go", || !has_files());
}
