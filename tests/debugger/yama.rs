//! An ordinary user under `kernel.yama.ptrace_scope = 1`, as on Ubuntu. The emulated machine has that.

use std::fs;
use std::path::Path;

use crate::attach::Job;
use crate::installed::{Stranger, does_everything};
use crate::programs::{MPIS, with_mpi};
use crate::session::{HPD, Home, assert_has};

fn restricted_user() -> Stranger {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope");
    assert_eq!(scope.ok().as_deref(), Some("1\n"), "this test needs Yama's restricted mode");
    Stranger::with(Path::new(HPD))
}

#[test]
#[cfg_attr(not(target_arch = "aarch64"), ignore = "make test-aarch64 runs it")]
fn launched_jobs_are_debugged_checked_saved_and_traced() {
    restricted_user();
    does_everything(Path::new(HPD));
}

#[test]
#[cfg_attr(not(target_arch = "aarch64"), ignore = "make test-aarch64 runs it")]
fn ranks_still_copy_large_messages_from_each_other() {
    let user = restricted_user();
    for mpi in MPIS {
        user.copy(Path::new(&with_mpi("large_message.c", mpi).path), "large");
        for launcher in ["", &format!("mpiexec.{mpi}")] {
            let ended = user.hpd(0, &format!("--batch -e 'break main; run; wait; cont' {launcher} -n 2 ./large"));
            assert_has(&ended.out, &["1| received whole"]);
            assert_eq!(ended.err, "");
        }
    }
}

#[test]
#[cfg_attr(not(target_arch = "aarch64"), ignore = "make test-aarch64 runs it")]
fn attaching_needs_the_programs_consent_and_a_refusal_harms_nothing() {
    let user = restricted_user();
    let job = Job::spawn(user.command("sh").args(["-c", "echo up; read line; echo unharmed"]), Home::new());
    let refused = user.hpd(1, &format!("attach --batch -e where {}", job.pid()));
    assert_has(&refused.err, &["Yama forbids it (kernel.yama.ptrace_scope = 1); start the job under hpd"]);
    job.finishes_with("unharmed");
    user.copy(Path::new(&with_mpi("patient.c", "mpich").path), "patient");
    let job = Job::spawn(user.command("mpiexec.mpich").args(["-n", "2", "./patient"]), Home::new());
    assert_has(&user.hpd(0, &format!("attach --batch -e 'print rank' {}", job.pid())).out, &["[0] 0\n[1] 1"]);
    job.finishes_with("total=1");
}
