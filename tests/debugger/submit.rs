//! Debugging through a batch queue.

use crate::batch_server::Pbs;
use crate::programs::{MPIS, Program, with_mpi};
use crate::session::{Debugger, Home, assert_has, finish, is_alive};

fn submitted(pbs: &Pbs, qsub: &str, job: &[&str], program: Option<&Program>) -> Debugger {
    let command = pbs.adopt(pbs.home.hpd(&[&["--listen", "127.0.0.1", "--submit", qsub], job].concat()));
    Debugger::spawn(Home::new(), command, program)
}

#[test]
fn a_job_waits_its_turn_once_and_is_deleted_at_quit() {
    for mpi in MPIS {
        let (pbs, ring) = (Pbs::start(), with_mpi("ring.c", mpi));
        let launcher = format!("mpiexec.{mpi}");
        for job in [&[&*ring.path][..], &[&launcher, "-n", "4", &ring.path]] {
            let blocker = pbs.submit("-o /dev/null -j oe", "sleep 900");
            let mut d = submitted(&pbs, "qsub -l nodes=2:ppn=2", job, Some(&ring));
            d.until(" is queued");
            pbs.ok(&format!("qdel {blocker}"));
            d.tells("break @done; run; wait", "breakpoint 0", &[0, 1, 2, 3]);
            let (id, pids) = (d.seen("batch job ").split(' ').next().unwrap().to_owned(), d.pids());
            assert!(!d.has("delete -all; run; wait", &["token=30"]).contains("batch job"));
            drop(d);
            pbs.reach(&id, "C");
            assert!(!pids.into_iter().any(is_alive));
        }
        assert_eq!(pbs.ok("ls"), "");
    }
}

#[test]
fn ctrl_c_in_the_queue_deletes_the_job_and_a_refusal_is_passed_on() {
    let pbs = Pbs::start();
    let mut d = submitted(&pbs, "qsub -h", &["true"], None);
    d.until(" is held");
    d.interrupt();
    d.until(" is deleted");
    assert_eq!(pbs.attribute("1", "job_state"), "C");
    let mut d = submitted(&pbs, "qsub -h", &["true"], None);
    d.until(" is held");
    pbs.ok("qdel 2");
    d.until("has ended without calling hpd back");
    let ended = pbs.shell("hpd --listen 127.0.0.1 --submit 'qsub -l nodes=9' true", "");
    assert_eq!(ended.status, 1);
    assert_has(&ended.err, &["error: qsub has not taken the job", "never fit"]);
}

#[test]
fn arguments_stay_text_and_the_server_outlives_the_session_that_started_it() {
    let (pbs, words) = (Pbs::unstarted(), ["a b", "$(touch x)`id`", "'\"\\", "\nEOF\n#PBS -h", ""]);
    let mut check =
        pbs.adopt(pbs.home.hpd(&["check", "--listen", "127.0.0.1", "--submit", "qsub", "printf", "<%s>\\n"]));
    let ended = finish(check.args(words), b"");
    assert_eq!(
        (ended.status, ended.out, ended.err),
        (0, words.map(|word| format!("<{word}>\n")).concat(), String::new())
    );
    assert_eq!(pbs.ok("qstat > /dev/null; cat ../pbs/server_logs/* | grep -c 'Server Ready'"), "1\n");
}

#[test]
fn after_the_batch_job_ends_run_submits_another() {
    let (pbs, ring) = (Pbs::start(), with_mpi("ring.c", "mpich"));
    let mut d = submitted(&pbs, "qsub", &["-n", "2", &ring.path], Some(&ring)).at("@done");
    pbs.ok("qdel 1");
    d.until("has ended, perhaps at its time limit");
    assert_has(&d.tells("run; wait", "breakpoint 0", &[0, 1]), &["batch job 2."]);
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "emulation is too slow to report between SIGTERM and SIGKILL")]
fn a_check_reports_at_the_walltime_from_outside_the_job_or_inside() {
    let pbs = Pbs::start();
    for mpi in MPIS {
        let slow = format!("-n 4 '{}' slow 900", with_mpi("faults.c", mpi).path);
        let inside = pbs.submit("-V -j oe -o out -l walltime=6", &format!("hpd check {slow}"));
        let ended = pbs.shell(&format!("hpd check --listen 127.0.0.1 --submit 'qsub -l walltime=6' {slow}"), "");
        assert_eq!((ended.status, pbs.exit_status(&inside).as_str()), (124, "-11"), "{}", ended.err);
        // On a busy machine the ranks may be anywhere by then.
        [ended.err, pbs.home.read("out")].iter().for_each(|report| assert_has(report, &["timeout: ", "faults.c"]));
    }
}
