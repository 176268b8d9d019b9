//! PBS clients that others wrote, unmodified. scripts/fetch-clients gets them.

use std::path::{Path, PathBuf};

use crate::batch_server::Pbs;
use crate::session::{Debugger, Home, assert_has};

pub fn client(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../clients").join(path);
    assert!(path.exists(), "{} is missing; `make test` fetches it", path.display());
    path
}

/// Submits each program, cancels the one that sleeps, and prints the last state of each.
const GRAM_DRIVER: &str = r#"
    BEGIN { require Globus::Core::Paths; $Globus::Core::Paths::sysconfdir = "$ENV{PWD}/etc"; }
    use Globus::GRAM::JobDescription;
    use Globus::GRAM::JobManager::pbs;
    for my $command (["/bin/echo", "hello; \$there"], ["/bin/sleep", "900"]) {
        my ($program, $argument) = @$command;
        my $job = Globus::GRAM::JobDescription->new({
            directory => [$ENV{PWD}], jobdir => [$ENV{PWD}], uniqid => ["u"], executable => [$program], arguments => [$argument],
            stdin => ["/dev/null"], stdout => [$argument eq "900" ? "/dev/null" : "$ENV{PWD}/out"], stderr => ["/dev/null"],
            count => [1], jobtype => ["single"], maxwalltime => [30], queue => ["batch"] });
        my $manager = Globus::GRAM::JobManager::pbs->new($job);
        $job->add("jobid", $manager->submit()->{JOB_ID});
        my $wanted = $argument eq "900" ? 2 : 8;
        select undef, undef, undef, 0.05 until $manager->poll()->{JOB_STATE} == $wanted;
        print $wanted == 2 ? $manager->cancel()->{JOB_STATE} : $wanted, "\n";
    }"#;

#[test]
fn globus_submits_polls_cancels_and_follows_the_log() {
    let (pbs, globus) = (Pbs::start(), client("globus/usr"));
    let commands = ["qsub", "qstat", "qdel"]
        .map(|name| format!("{name}=\"{}\"\n", pbs.home.path("../links").join(name).display()));
    pbs.ok("mkdir -p etc/globus");
    pbs.home.write(
        "etc/globus/globus-pbs.conf",
        format!("log_path=\"{}\"\n{}", pbs.home.path("../pbs/server_logs").display(), commands.concat()),
    );
    pbs.home.write("driver.pl", GRAM_DRIVER);
    assert_eq!(
        pbs.ok(&format!("perl -I '{}/share/perl5' driver.pl | grep -v GRAM_SCRIPT_LOG", globus.display())),
        "8\n4\n"
    );
    assert_eq!((pbs.home.read("out"), pbs.exit_status("2")), ("hello; $there\n".into(), "271".into()));

    let ours = pbs.ok("hpd pbs events -t 1");
    let states: Vec<_> = ours.lines().map(|line| line.splitn(4, ';').last().unwrap()).collect();
    assert_eq!(states, ["1;0", "2;0", "8;0", "1;0", "2;0", "4;0", "8;271"]);
    // It reads only /etc, and stops at the end of its input.
    let (mut generator, libraries) = (pbs.adopt(pbs.home.command("unshare")), globus.join("lib/x86_64-linux-gnu"));
    generator.args(["-Urm", "sh", "-c", r#"mount --bind etc /etc && exec "$0" -s pbs -t $1"#]);
    generator.arg(globus.join("sbin/globus-scheduler-event-generator")).arg(ours.split(';').nth(1).unwrap());
    generator.env("LD_LIBRARY_PATH", &libraries).env("LTDL_LIBRARY_PATH", &libraries);
    let theirs = Debugger::spawn(Home::new(), generator, None).until(ours.lines().last().unwrap());
    assert_eq!(Vec::from_iter(theirs.lines()), Vec::from_iter(ours.lines().take(6)));
    assert_has(&pbs.ok("hpd pbs provider"), &[r#"ce:TotalCPUs="4" ce:FreeCPUs="4""#, r#"<Queue name="route">"#]);
}

#[test]
fn dask_scales_through_the_queue_and_pbsparse_reads_the_accounts() {
    let pbs = Pbs::start();
    let script = r#"
import glob, os, time
from dask.distributed import Client
from dask_jobqueue import PBSCluster
from pbsparse import get_pbs_records
options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
with PBSCluster(cores=1, memory="1GB", queue="regular", account="lab", walltime="00:10:00", log_directory="logs",
                scheduler_options=options, worker_extra_args=["--host 127.0.0.1", "--no-dashboard"]) as cluster:
    cluster.scale(jobs=2)
    with Client(cluster) as client:
        client.wait_for_workers(2)
        print(*sorted(client.run(lambda: os.environ["PBS_JOBID"][0]).values()))
while " C batch" not in (rows := os.popen("qstat").read()) or rows.count(" C batch") < 2:
    time.sleep(0.1)
for path in sorted(glob.glob("../pbs/server_priv/accounting/*")):
    for record in get_pbs_records(path, type_filter="E"):
        print(record.jobname, record.account, record.Resource_List["walltime"], "Exit_status" in vars(record))
"#;
    pbs.home.write("scale.py", script);
    let printed = pbs.ok(&format!("'{}' scale.py", client("python/bin/python").display()));
    assert_eq!(printed, format!("1 2\n{}", "dask-worker lab 00:10:00 True\n".repeat(2)));
}
