//! The MOM of one batch job: it stages files, runs the prologue, the script and the epilogue, and leaves no process.
//!
//! It is a subreaper, so that whatever the job starts stays under it, and one thread starts and reaps them all.

mod context;
mod phase_error;
mod phases;
mod tasks;
mod tm_server;

use std::io::{self, BufReader};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, unbounded};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::time::TimeValLike;

use super::job::{Ending, Job, NOT_STARTED, Usage};
use super::now;
use super::spool::Spool;
use crate::pbs::dis::Reader;
use crate::pbs::{Home, tm};
use crate::rm_client::process_tree;
use crate::target::{Pid, procfs};

pub const ROLE: &str = "as-pbs-mom";
const PATIENCE: Duration = Duration::from_secs(5);

enum MomEvent {
    ChildEnded,
    /// From qdel, from a signal to the MOM, or because the qsub of an interactive job has gone.
    EndJob,
    Request(tm_server::Caller, tm::Command),
}

struct Mom {
    spool: Spool,
    job: Job,
    context: context::Context,
    events: Receiver<MomEvent>,
    tasks: tasks::Tasks,
    /// The job has been told to end.
    is_ending: bool,
    comment: Option<String>,
}

/// Standard input holds the job's lock, and standard output is the socket for the task manager.
pub fn run(home: Home, number: u64) -> io::Result<()> {
    super::logs::record_panics(&home);
    let (spool, started) = (Spool(home), Instant::now());
    tracing::debug!(number, "running a job");
    let job = spool.job(number)?;
    spool.mark_started(number)?;
    let (status, comment) = match open(spool.clone(), job) {
        Ok(mut mom) => (mom.run_job(), mom.comment),
        Err(error) => (NOT_STARTED, Some(format!("It could not be started: {error}"))),
    };
    let ending =
        Ending { time: now(), status: Some(status), comment, session: std::process::id(), usage: usage(started) };
    tracing::debug!(number, ?ending, "the job has ended");
    // On a full disk the status is worth waiting for.
    while spool.mark_ended(number, &ending).is_err() && spool.run_directory(number).is_dir() {
        std::thread::sleep(PATIENCE);
    }
    Ok(())
}

fn open(spool: Spool, job: Job) -> io::Result<Mom> {
    let signals: SigSet = [Signal::SIGCHLD, Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP].into_iter().collect();
    signals.thread_block()?;
    nix::sys::prctl::set_child_subreaper(true)?;
    let (sender, events) = unbounded();
    let context = context::Context::create(&spool, &job, sender.clone())?;
    let listener = TcpListener::from(io::stdout().as_fd().try_clone_to_owned()?);
    tm_server::serve_all(listener, context.run.cookie.clone(), sender.clone())?;
    std::thread::Builder::new().spawn(move || {
        while let Ok(signal) = signals.wait() {
            // The receiver has gone only if the job is over.
            _ = sender.send(if signal == Signal::SIGCHLD { MomEvent::ChildEnded } else { MomEvent::EndJob });
        }
    })?;
    Ok(Mom { spool, job, context, events, tasks: Default::default(), is_ending: false, comment: None })
}

fn usage(started: Instant) -> Usage {
    let used = getrusage(UsageWho::RUSAGE_CHILDREN)
        .map(|it| ((it.user_time() + it.system_time()).num_seconds(), it.max_rss()));
    let (processor_seconds, kilobytes) = used.map_or((0, 0), |(seconds, kilobytes)| (seconds as u64, kilobytes as u64));
    Usage { processor_seconds, kilobytes, seconds: started.elapsed().as_secs() }
}

/// Asks a job's MOM to signal all its processes. `tm::END` ends the job.
pub fn signal(job: &Job, signal: i32) -> io::Result<()> {
    let run = job.run.as_ref().ok_or(io::ErrorKind::NotFound)?;
    let link = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, run.port).into(), PATIENCE)?;
    link.set_read_timeout(Some(PATIENCE))?;
    let command = tm::Command::Signal { node: 0, task: tm::WHOLE_JOB, signal };
    tm::Header::new(job.id.clone(), run.cookie.clone(), tm::WHOLE_JOB).request(&command).send(&link)?;
    tm::read_success(&mut Reader::new(BufReader::new(link)))
}

/// Kills what a MOM that was killed has left, which only the job's cookie in its environment still marks.
pub fn end_strays(cookie: &str) {
    let all = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = all.filter_map(|entry| entry.file_name().to_str()?.parse::<Pid>().ok());
    let marked =
        pids.filter(|&pid| procfs::variable(&procfs::environment(pid), "PBS_JOBCOOKIE").as_deref() == Some(cookie));
    process_tree::signal_all(&process_tree::with_descendants(&marked.collect::<Vec<_>>()), libc::SIGKILL);
}
