//! The batch server under kills, garbage and other people's bytes.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use nix::sys::signal::Signal;

use crate::batch_server::Pbs;
use crate::programs::project;
use crate::session::{assert_has, eventually, is_alive, signal};

#[test]
fn no_acknowledged_job_is_lost_or_run_twice_however_often_the_server_is_killed() {
    let pbs = Pbs::start();
    let acknowledged = std::thread::scope(|scope| {
        let script = "echo $PBS_JOBID >> work/ran; sleep 0.05; exit 7";
        let submitter =
            scope.spawn(|| (0..80).map(|_| pbs.shell("qsub -j oe -o /dev/null", script).out).collect::<String>());
        for pause in (0..).take_while(|_| !submitter.is_finished()) {
            std::thread::sleep(std::time::Duration::from_millis(pause * 7 % 60));
            pbs.shell("hpd pbs start", "")
                .out
                .trim()
                .strip_prefix("pid=")
                .inspect(|pid| signal(pid.parse().unwrap(), Signal::SIGKILL));
        }
        submitter.join().unwrap()
    });
    assert!(acknowledged.lines().count() > 20, "{acknowledged}");
    for job in acknowledged.lines() {
        assert_eq!(pbs.exit_status(job), "7");
        assert_eq!(pbs.home.read("ran").lines().filter(|line| *line == job).count(), 1, "{job}");
    }
}

#[test]
fn a_job_outlives_the_server_and_may_restart_it() {
    let pbs = Pbs::start();
    let job =
        pbs.submit("", "echo > work/up; until [ -e work/go ]; do sleep 0.05; done; hpd pbs start > work/pid; exit 4");
    pbs.await_line("up");
    pbs.kill_server();
    pbs.home.write("go", "");
    let restarted = pbs.await_line("pid");
    assert_eq!(pbs.exit_status(&job), "4");
    assert_eq!(format!("pid={}", pbs.pid()), restarted);
    assert_has(&pbs.ok("pbsnodes -l all"), &["b     "]);
    assert!(!pbs.ok("hpd pbs stop; pbsnodes -l all").contains("b     "));
}

#[test]
fn a_job_whose_mom_is_killed_is_ended_and_not_run_again() {
    let pbs = Pbs::start();
    let job = pbs.submit("", "echo $$ >> work/pid; exec sleep 900");
    let pid = pbs.await_line("pid").parse().unwrap();
    signal(pbs.attribute(&job, "session_id").parse().unwrap(), Signal::SIGKILL);
    assert_eq!(pbs.exit_status(&job), "-4");
    eventually("its processes end", || !is_alive(pid));
}

#[test]
fn a_spool_of_version_1_opens_and_a_later_one_is_refused() {
    let pbs = Pbs::unstarted();
    pbs.ok(&format!("cp -r '{}' ../pbs", project().join("tests/stored/spool-1").display()));
    assert_has(&pbs.ok("qstat -x 1"), &["<exit_status>3</exit_status>", "<exec_host>a/0+b/0</exec_host>"]);
    assert_eq!(pbs.attribute("2", "job_state"), "H");
    pbs.ok("qrls 2");
    assert_eq!([pbs.exit_status("2"), pbs.exit_status("3"), pbs.submit("", "true")], ["5", "6", "4"]);
    pbs.exit_status("4");
    let ended = pbs.shell(r#"hpd pbs stop; echo '{"version": 2}' > ../pbs/server_priv/spool.json; qstat"#, "");
    assert_has(&ended.err, &["the spool has format version 2"]);
}

fn exchange(pbs: &Pbs, request: &[u8]) -> String {
    let (mut link, mut reply) = (UnixStream::connect(pbs.home.path("../pbs/server.sock")).unwrap(), Vec::new());
    _ = link.write_all(request).and_then(|()| link.shutdown(std::net::Shutdown::Write));
    _ = link.read_to_end(&mut reply);
    String::from_utf8(reply).unwrap()
}

#[test]
fn torques_bytes_are_served_and_garbage_drops_only_its_own_connection() {
    let pbs = Pbs::start();
    let (pid, _stalled) = (pbs.pid(), UnixStream::connect(pbs.home.path("../pbs/server.sock")).unwrap());
    for garbage in
        [&b"GET / HTTP/1.0\r\n"[..], b"+2+1+1210+9999999999", b"+2+1+1+0+0+09+999999999", &[b'9'; 100_000], b"+2+1+3"]
    {
        assert_eq!(exchange(&pbs, garbage), "");
    }
    assert_eq!(exchange(&pbs, b"m+2+12+19+4root+299+0+0"), "+2+15+15001+0+1");
    assert!(exchange(&pbs, b"+2+12+77+4root+0").starts_with("+2+15+15005"));
    assert_eq!(exchange(&pbs, b"+1+1+2+5ncpus+1+1+1"), "3+100+7ncpus=2");
    // As Torque 2.5 submits, but with no commit; then with one; and as Torque 6 does.
    let queue = "+2+1+1+4root+0+0+22+11+8Job_Name+0+1t+02+282+13Resource_List+1+5nodes+72:ppn=2+0+0";
    let script = "+2+1+3+4root+0+0+6+0+6exit 9+0";
    exchange(&pbs, format!("{queue}{script}+2+12+59+4root").as_bytes());
    exchange(&pbs, format!("{queue}{script}+2+1+4+4root+12+0+2+1+5+4root+12+0").as_bytes());
    exchange(&pbs, b"+2+22+29+4root+0+0+0+0+2+22+31+4root+0+0+6+0+6exit 8+0+2+22+59+4root");
    assert_eq!(pbs.shell("qstat 1", "").status, 153);
    assert_eq!([pbs.exit_status("2"), pbs.exit_status("3")], ["9", "8"]);
    assert_eq!(pbs.pid(), pid);

    pbs.submit("-l nodes=2", "echo $PBS_JOBID $PBS_JOBCOOKIE $PBS_MOMPORT > $PBS_O_WORKDIR/mom; sleep 900");
    let line = pbs.await_line("mom");
    let [id, cookie, port] = line.split(' ').collect::<Vec<_>>()[..] else { panic!() };
    let id = format!("{}+{}{id}", if id.len() > 9 { "2" } else { "" }, id.len());
    for (request, wanted) in [
        ("3+100+1+1", format!("+2+1+0+1+2+0+1{id}-1+0")),
        ("3+102+2+1+1+1+5false+0", "+2+1+0+2+2".into()),
        ("3+104+3+1+1+2", "+2+1+0+3+1".into()),
        ("3+104+4+1+1+9", "+2+13+999+45+17006".into()),
    ] {
        let (mut link, mut reply) =
            (std::net::TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(), vec![0; wanted.len()]);
        link.write_all(format!("+2+1{id}2+32{cookie}{request}").as_bytes()).unwrap();
        link.read_exact(&mut reply).unwrap();
        assert_eq!(String::from_utf8(reply).unwrap(), wanted);
    }
}
