//! What `--strict` costs solvers and small messages.

use crate::long_jobs::{home_with_inputs, run};
use crate::programs::{compile, scalapack_test};
use crate::session::{HPD, assert_has};
use crate::{at_most, latencies, medians, seconds};

const STRICT: [&str; 3] = [HPD, "check", "--strict"];

/// `wanted` is in the output of a run that went well.
fn solver((tool, runs, limit): (&[&str], usize, f64), name: &str, mpi: &str, job: &[&str], wanted: &str) {
    let time = |before: &[&str]| {
        let (home, launcher) = (home_with_inputs(), format!("mpiexec.{mpi}"));
        home.write("hpccoutf.txt", "");
        let mut printed = String::new();
        let time = seconds(|| printed = run(&home, &[before, &[&launcher, "-n", "2"], job].concat()).out);
        assert_has(&(printed + &home.read("hpccoutf.txt")), &[wanted]);
        time
    };
    let [bare, ours] = medians(runs, || [time(&[]), time(tool)]);
    at_most(&format!("{name}: times bare"), &format!("bare {bare:.1} s, hpd {ours:.1} s"), ours / bare, limit);
}

/// `tool` is the words before each launcher.
pub fn solvers(tool: &[&str], runs: usize, limit: f64) {
    let solver = |name, mpi, job: &[&str], wanted| solver((tool, runs, limit), name, mpi, job, wanted);
    solver("HPC Challenge", "openmpi", &["hpcc"], "Success=1");
    solver("LAMMPS", "openmpi", &["lmp", "-in", "in.melt"], "for 500 steps with 32000 atoms");
    let dense = compile("speed/dense_solve.f90", "mpif90.openmpi -O2 -l:libscalapack-openmpi.so.2.2");
    solver("ScaLAPACK's PDGESV", "openmpi", &[&dense.path], "solved");
    solver("ScaLAPACK's test of LU", "openmpi", &[&scalapack_test("openmpi", "xdlu")], "60 tests completed and passed");
    let jacobi = compile("speed/jacobi.c", "mpicc.mpich -O2");
    solver("A Jacobi solver with nonblocking halos", "mpich", &[&jacobi.path], "residual=");
}

pub fn costs() {
    solvers(&STRICT, 3, 1.3);
    for way in ["blocking", "nonblocking", "allreduce"] {
        let [bare, ours] = latencies(way, [(&[], &[]), (&STRICT, &[])]);
        let figures = format!("bare {bare:.0} ns, hpd {ours:.0} ns");
        at_most(&format!("8 bytes, {way}: times bare"), &figures, ours / bare, 3.0);
    }
}
