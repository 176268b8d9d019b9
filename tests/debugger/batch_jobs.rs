//! Job scripts under the embedded PBS, and its commands.

use crate::batch_server::Pbs;
use crate::programs::{MPIS, with_mpi};
use crate::session::{PATIENCE, assert_has, is_alive, without_open_mpis_setpgid_warning};

#[test]
fn a_job_gets_its_environment_and_its_files() {
    let pbs = Pbs::start();
    let script = "\u{feff}#!/bin/bash -e\r\n#PBS -N trial -q normal -m abe\r\n#PBS -l nodes=2:ppn=2,walltime=5:00,mem=1gb\r\n\
                  echo $PBS_JOBNAME $PBS_NP $PBS_NUM_NODES $PBS_WALLTIME $PBS_O_QUEUE $(cat $PBS_NODEFILE) \"$A\" $B ${C-none} $1\r\n\
                  [ $PWD -ef $HOME -a $PBS_O_WORKDIR -ef work ]; echo oops >&2; exit 3\r\n";
    pbs.home.write("job.pbs", script);
    let ended = pbs.shell(r#"B=b C=c qsub -v "A='x, \y',B" -F 'one two' job.pbs"#, "");
    assert_has(&ended.err, &["warning: -m has no effect", "-l mem has no effect", "the script's -q normal has no"]);
    assert_eq!(pbs.exit_status(ended.out.trim()), "3");
    assert_eq!(pbs.home.read("trial.o1"), "trial 4 2 300 batch a a b b x, \\y b none one\n");
    assert_eq!(pbs.home.read("trial.e1"), "oops\n");
    assert_eq!(pbs.attribute("1", "exec_host"), "a/0+a/1+b/0+b/1");

    let script = "#PBS -l nodes=64\necho $PBS_O_QUEUE $PBS_QUEUE $(cat $PBS_NODEFILE) $OMP_NUM_THREADS";
    assert_eq!(pbs.output("-V -q route -l select=2:ncpus=2", script), "route batch a b 3\n");
    pbs.exit_status(&pbs.submit("-o . -e missing/e", "echo here; echo lost >&2"));
    assert_eq!(
        (pbs.home.read("STDIN.o3"), pbs.ok("cat ../pbs/undelivered/3.*.ER")),
        ("here\n".into(), "lost\n".into())
    );
}

#[test]
fn what_cannot_be_done_is_refused_by_name_with_torques_status() {
    let pbs = Pbs::start();
    pbs.exit_status(&pbs.submit("", "true"));
    for (line, status, cause) in [
        ("qsub -l nodes=3", 190, "never fit on the nodes a:2,b:2"),
        ("qsub -l select=1000000:ncpus=1", 190, "never fit"),
        ("qsub -l nodes=1:ppn=x", 168, "ppn must be"),
        ("qsub -l walltime=soon", 168, "`soon` is not a time"),
        ("qsub -q long", 172, "Unknown queue: long"),
        ("qsub -t 1-9", 2, "-t (job arrays) is not supported"),
        ("qsub -W block=true", 2, "-W block is not supported"),
        ("qsub -W depend=beforeok:1", 168, "`beforeok` is not supported"),
        ("qsub -W depend=afterok:77", 153, "77, on which the job depends"),
        ("echo '#PBS -a 1200' | qsub", 2, "STDIN:1: -a (a later start)"),
        ("qsub /bin/sh", 1, "not a text file"),
        ("qstat 1 99", 153, "qstat: Unknown Job Id 99"),
        ("qdel 1", 170, "Request invalid for state of job 1"),
        ("qsig -s NOPE 1", 167, "NOPE"),
        ("pbsnodes c", 216, "Unknown node c"),
        ("pbsdsh true", 1, "not inside a batch job"),
        ("hpd pbs start --nodes c:1", 1, "running with the nodes a:2,b:2"),
        ("mkdir -p d; touch d/qdel; hpd pbs links d", 1, "qdel is there already"),
    ] {
        let ended = pbs.shell(line, "true\n");
        assert_eq!(ended.status, status, "{line}: {}", ended.err);
        assert_has(&ended.err, &[cause]);
    }
}

#[test]
fn jobs_start_in_order_and_obey_holds_and_dependencies() {
    let pbs = Pbs::start();
    let first = pbs.submit("", "until [ -e work/go ]; do sleep 0.05; done; exit 1");
    let [wide, narrow, held] = ["-l nodes=2:ppn=2", "", "-h"].map(|options| pbs.submit(options, "true"));
    let after = ["after", "afterok", "afternotok", "afterany"]
        .map(|kind| pbs.submit(&format!("-W depend={kind}:{first}"), "true"));
    let orphan = pbs.submit(&format!("-W depend=afterok:{}", after[1]), "true");
    let states = || {
        pbs.ok("qstat").lines().skip(2).map(|row| row.split_whitespace().nth(4).unwrap().to_owned()).collect::<String>()
    };
    assert_eq!(states(), "RQQHQHHHH");
    assert_has(
        &pbs.ok("pbsnodes a; momctl -q ncpus -h b"),
        &["a\n     state = free\n     np = 2\n", "jobs = 0/1.", "'ncpus=2'"],
    );
    pbs.ok(&format!("qhold {wide}"));
    assert_eq!(pbs.exit_status(&narrow), "0");
    pbs.ok(&format!("qrls {wide}; qdel {held}; touch go"));
    assert_eq!([&wide, &held, &orphan].map(|job| pbs.exit_status(job)), ["0", "", ""]);
    assert_eq!(after.each_ref().map(|job| pbs.exit_status(job)), ["0", "", "0", "0"]);
}

#[test]
fn signals_and_limits_reach_the_whole_tree() {
    let pbs = Pbs::start();
    let stubborn = pbs.submit("", "trap '' TERM; (setsid sleep 900 & echo $! > work/stray); sleep 900");
    let late = pbs.submit("-l walltime=1", "sleep 900");
    let careless = pbs.submit("", "sleep 900 & echo $! > work/left");
    let listener = pbs.submit("", "trap 'echo got > work/got' USR1; echo > work/up; while :; do sleep 0.1; done");
    let stray = pbs.await_line("stray").parse().unwrap();
    pbs.await_line("up");
    pbs.ok(&format!("qdel {stubborn}; qsig -s USR1 {listener}"));
    assert_eq!(pbs.await_line("got"), "got");
    pbs.ok(&format!("qsig -s suspend {listener}"));
    assert_eq!(pbs.attribute(&listener, "job_state"), "S");
    pbs.ok(&format!("qdel {listener}"));
    assert_eq!([&stubborn, &late, &careless, &listener].map(|job| pbs.exit_status(job)), ["265", "-11", "0", "271"]);
    assert!(!is_alive(stray) && !is_alive(pbs.home.read("left").trim().parse().unwrap()));
    assert_has(&pbs.home.read("STDIN.e2"), &["=>> PBS: job killed: walltime", "exceeded limit 1"]);
}

#[test]
fn hooks_run_on_each_node_and_files_are_staged() {
    let pbs = Pbs::start();
    for hook in ["prologue", "prologue.parallel", "epilogue", "epilogue.parallel"] {
        pbs.home.write_script(&format!("../pbs/mom_priv/{hook}"), "echo ${0##*/} $PBS_NODENUM $4 $# ${10}");
    }
    pbs.ok("chmod 700 ../pbs/mom_priv/*logue*; echo data > in; mkdir back");
    let staging = "-W stagein=copy@h:$PWD/in,stageout='made.*'@h:$PWD/back";
    assert_eq!(
        pbs.output(&format!("-N n -l nodes=2 {staging}"), "cat copy; touch made.1 made.2"),
        "prologue 0 n 7\nprologue.parallel 1 n 7\ndata\nepilogue 0 n 10 0\nepilogue.parallel 1 n 10 0\n"
    );
    assert_eq!(pbs.ok("ls back"), "made.1\nmade.2\n");
    assert_eq!(pbs.exit_status(&pbs.submit("-W stagein=x@h:/missing", "touch work/ran")), "-1");
    pbs.home.write_script("../pbs/mom_priv/prologue", "exit $4");
    assert_eq!(pbs.exit_status(&pbs.submit("-N 1", "touch work/ran")), "-1");
    pbs.reach(&pbs.submit("-N 2", "touch work/ran"), "H");
    assert!(!pbs.home.path("ran").exists());
}

#[test]
fn pbsdsh_starts_tasks_where_it_is_told() {
    let script = r#"place='echo $PBS_NODENUM.$PBS_VNODENUM$X'
        for options in -s '-s -u' '-n 3 -e X=x' '-h b' '-s -c 2'; do echo $(pbsdsh -o $options -- sh -c "$place"); done
        pbsdsh -n 1 sh -c 'echo direct; exit 3' > /dev/null
        PBS_JOBCOOKIE=0 pbsdsh echo intruder 2> /dev/null || echo refused"#;
    assert_eq!(
        Pbs::start().output("-l nodes=2:ppn=2", script),
        "0.0 0.1 1.2 1.3\n0.0 1.2\n1.3x\n1.2\n0.0 0.1\ndirect\npbsdsh: task 1 exit status 3\nrefused\n"
    );
}

#[test]
fn both_mpis_and_hpd_start_their_ranks_here() {
    let pbs = Pbs::start();
    pbs.home.write_script("../links/ssh", "echo ssh was run >&2; exit 1");
    for mpi in MPIS {
        let ring = with_mpi("ring.c", mpi).path;
        let starts =
            [format!("mpiexec.{mpi}"), format!("mpiexec.{mpi} -machinefile $PBS_NODEFILE -n 4"), "hpd check".into()];
        let script: String = starts.iter().map(|start| format!("{start} '{ring}' || exit\n")).collect();
        let allowed = "-v OMPI_ALLOW_RUN_AS_ROOT,OMPI_ALLOW_RUN_AS_ROOT_CONFIRM";
        let printed = pbs.output(&format!("-l nodes=2:ppn=2 {allowed}"), &script);
        assert_eq!(without_open_mpis_setpgid_warning(&printed), "token=30 odd=2\n".repeat(3));
    }
}

#[test]
fn listings_keep_foreign_text_as_text() {
    let pbs = Pbs::start();
    pbs.submit("-h -N 'a <b>;c' -v 'X=<&\n    job_state = C' -l nodes=1:ppn=2", "true");
    let row = format!("{:26} a_<b>_c          ", pbs.ok("qstat -f | sed -n 's/Job Id: //p'").trim());
    assert_has(
        &pbs.ok("qstat"),
        &["Job ID                    Name             User            Time Use S Queue\n", &row, "  0 H batch\n"],
    );
    assert!(pbs.ok("qstat -f").lines().all(|line| line.len() <= 78 && line != "    job_state = C"));
    assert_has(
        &pbs.ok("qstat -x"),
        &["<Job_Name>a_&lt;b&gt;_c</Job_Name>", "<Resource_List><nodes>1:ppn=2</nodes>", "X=&lt;&amp;"],
    );
    let json: serde_json::Value = serde_json::from_str(&pbs.ok("qdel 1; qstat -x -f -F json 1")).unwrap();
    let job = json["Jobs"].as_object().unwrap().values().next().unwrap();
    assert_eq!((&job["job_state"], &job["Variable_List"]["X"]), (&"F".into(), &"<&\n    job_state = C".into()));
    assert_has(
        &pbs.ok("qstat -Q; qstat -Qf route; qstat -an; pbsnodes -x"),
        &["batch ", "route_destinations = batch", "Req'd", "<Node><name>b</name>"],
    );
}

#[test]
fn an_interactive_job_has_a_terminal_and_ends_with_its_qsub() {
    let pbs = Pbs::start();
    let open = || {
        let mut command = pbs.adopt(pbs.home.hpd(&["pbs", "qsub", "-I", "-l", "nodes=2:ppn=2"]));
        command.env("TERM", "dumb");
        rexpect::session::spawn_command(command, Some(PATIENCE.as_millis() as u64)).unwrap()
    };
    let mut first = open();
    first.exp_string(" ready").unwrap();
    let mut second = open();
    second.exp_string("waiting for job 2.").unwrap();
    second.send_control('c').unwrap();
    second.exp_string("was deleted").unwrap();
    first.send_line("sh -c 'echo $PBS_ENVIRONMENT $PBS_NP > /dev/tty; exec sleep 900'").unwrap();
    first.exp_string("PBS_INTERACTIVE 4").unwrap();
    first.send_control('c').unwrap();
    first.send_line("exit 5").unwrap();
    first.exp_string(" completed").unwrap();
    assert_eq!(pbs.exit_status("1"), "5");
    let mut third = open();
    third.exp_string(" ready").unwrap();
    drop(third);
    pbs.reach("3", "C");
    assert_has(&pbs.shell("qsub -I", "echo piped$PBS_NP\n").out, &["piped1\n"]);
}

#[test]
fn the_habits_of_cluster_scripts_are_met() {
    let pbs = Pbs::start();
    let script = "#!/bin/bash -l\n#PBS_O_WORKDIR is where we start\n#PBS -l wd,gpu-type=a100,select=1:ompthreads=2:host=localhost\n\
                  #PBS -v L=\"a,b\",M='c,d' -o $PBS_O_WORKDIR/at_17:08 -j oe\npbsdsh echo $L $M $OMP_NUM_THREADS $(umask) $(cat in/f)\n";
    for text in ["old", "new"] {
        let line = format!("mkdir -p in; echo {text} > in/f; umask 027; qsub -W stagein=in@h:$PWD/in");
        assert_eq!(pbs.exit_status(pbs.shell(&line, script).out.trim()), "0");
        assert_eq!(pbs.home.read("at_17:08"), format!("a,b c,d 2 0027 {text}\n"));
    }
}
