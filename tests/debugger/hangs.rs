//! Explaining a hang at the prompt.

use crate::programs::{MPIS, with_mpi};
use crate::session::Debugger;

#[test]
fn a_command_that_can_never_finish_returns_and_explains() {
    for mpi in MPIS {
        let mut d = Debugger::ranks(4, &with_mpi("faults.c", mpi));
        d.refuses("why", "has not started");
        let cause = "likely cause: rank 2 sent to rank 3 with tag 8 (@tag_send), but rank 3 expects tag 7";
        d.has("run tag; wait", &["deadlock: no rank can proceed", cause]);
        d.has("why", &["[3]    MPI_Recv from 2, tag 7, in MPI_COMM_WORLD  @tag_recv", "waiting for [3]", cause]);
        d.has("[3] queues", &["4 bytes  unmatched  @tag_recv", "from rank 2 to rank 3 with tag 8"]);
        d.gives(
            "where -tree",
            "[3] #faults.c#main#@#tag_recv\n  [3] MPI_Recv\n[0:2] #faults.c#main#@#tag_barrier\n  [0:2] MPI_Barrier",
        );
        assert_eq!(d.members("running"), "[0:3]");
        d.has("halt; cont", &[cause]);
        assert_eq!(d.members("stopped"), "[0:3]");
        d.has("step -over", &[cause]);
    }
}

#[test]
fn waiting_for_a_stopped_rank_is_no_deadlock() {
    for mpi in MPIS {
        let mut d = Debugger::ranks(4, &with_mpi("faults.c", mpi));
        let printed = d.has("[2] break @sleep; run slow 0; wait", &["cannot proceed while rank 2 is stopped"]);
        assert!(!printed.contains("deadlock"), "{printed}");
        d.has("[2] queues", &["nothing pending"]);
        d.has("[2] go; wait", &["0| finished"]);
    }
}

#[test]
fn without_the_recorder_only_the_stacks_speak() {
    let program = with_mpi("faults.c", "mpich");
    let mut d = Debugger::with(&["--no-record", "-n", "4", &program.path, "tag"], Some(&program));
    d.has("[3] break @tag_recv; [0:2] break @tag_barrier; run; wait", &["breakpoint"]);
    let printed = d.has("cont -timeout 1.5; why", &["cannot tell who waits", "the stacks are all that hpd knows"]);
    assert!(!printed.contains("deadlock"), "{printed}");
    d.has("queues", &["[0:3] unknown: no recorder"]);
}

#[test]
fn a_record_that_the_program_damaged_is_named_and_proves_nothing() {
    let mut d = Debugger::ranks(4, &with_mpi("faults.c", "mpich"));
    d.has("run tag; wait; halt", &["deadlock"]);
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", d.pids()[2])).unwrap();
    let data = maps.lines().find(|line| line.contains("libhpd_recorder") && line.contains(" rw-p ")).unwrap();
    let [start, end] = [0, 1].map(|index| u64::from_str_radix(data.split(['-', ' ']).nth(index).unwrap(), 16).unwrap());
    d.run(&format!("[2] assign ((signed char *){start})[0:{}] -1", end - start - 1));
    let printed = d.has("why", &["[2] the record is damaged"]);
    assert!(!printed.contains("deadlock"), "{printed}");
}

#[test]
fn what_is_only_probable_is_said_and_the_job_goes_on() {
    // The root of a broadcast may leave early, for all that hpd knows.
    let program = with_mpi("lone_root.c", "openmpi");
    let mut d = Debugger::ranks(2, &program);
    d.send("run; wait");
    d.until("warning: the job seems to hang");
    d.until("probable deadlock: [0:1]");
    d.until("likely cause: each rank waits for the next in the cycle 0 -> 1 -> 0");
    d.interrupt();
    d.until("[0:1] still running");
    let (ended, report) = crate::session::Home::new().check(&["--sync", "-n", "2", &program.path]);
    assert_eq!(report["deadlocked"], "[0:1]", "{}", ended.err);
}

#[test]
fn a_large_send_proves_nothing_where_the_library_buffers_it() {
    let settings = [("mpich", "UCX_RNDV_THRESH", "inf"), ("openmpi", "OMPI_MCA_btl_vader_eager_limit", "32768")];
    for (mpi, variable, value) in settings {
        let (home, program) = (crate::session::Home::new(), with_mpi("held_sends.c", mpi));
        let mut command = home.hpd(&["-n", "2", &program.path]);
        command.env(variable, value);
        for (mut d, verdict) in
            [(Debugger::spawn(home, command, Some(&program)), false), (Debugger::ranks(2, &program), true)]
        {
            // Both stand at the start of a wait for a send that has no receive.
            let printed = d.has("break PMPI_Wait; run; wait; why", &["MPI_Wait"]);
            assert_eq!(printed.contains("\ndeadlock"), verdict, "{mpi}: {printed}");
        }
    }
}

#[test]
fn a_send_that_passes_the_recorder_by_leaves_no_proof() {
    let library = crate::programs::compile("deep_binding.c", "mpicc.mpich -shared -fPIC -DLIBRARY");
    let program = with_mpi("deep_binding.c", "mpich");
    let mut d = Debugger::with(&["-n", "2", &program.path, &library.path], Some(&program));
    // Each stands in a receive whose message the recorder has not seen.
    let printed = d.has("break PMPI_Recv; run; wait; why", &["[0:1] a library calls MPI past the recorder"]);
    assert!(!printed.contains("deadlock"), "{printed}");
}
