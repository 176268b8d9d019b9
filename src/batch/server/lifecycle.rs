//! A job's way from the queue through a MOM to its end, and finding the thread again after a restart.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};

use super::Server;
use crate::batch::job::{Ending, Job, MOM_LOST, NOT_STARTED, RETRY, Run, Share};
use crate::batch::{mom, now, scheduler};
use crate::os::{self, OrLog};
use crate::pbs::tm::END;
use crate::pbs::{Demand, HOME_VARIABLE};
use crate::rm_client::process_tree;

const HISTORY_SECONDS: u64 = 7 * 86_400;
const HISTORY_JOBS: usize = 10_000;
const MAX_RETRIES: u32 = 3;

impl Server {
    pub(super) fn recover(&mut self) -> io::Result<()> {
        for number in self.spool.numbers()? {
            self.next_number = number.saturating_add(1);
            match self.spool.job(number) {
                Ok(job) if job.number == number => self.take_in(job),
                Ok(_) => self.logs.server(&format!("job {number} is left alone, since its file has another job")),
                Err(error) => {
                    self.logs.server(&format!("job {number} is left alone, since it cannot be read: {error}"))
                }
            }
        }
        self.finished.make_contiguous().sort_by_key(|number| self.jobs[number].ending.as_ref().map(|it| it.time));
        for number in self.running.clone() {
            self.watch(number, None)?;
            if let Some(job) = self.jobs.get(&number).filter(|job| job.is_deleted).cloned() {
                std::thread::Builder::new().spawn(move || mom::signal(&job, END))?;
            }
        }
        self.settle(self.jobs.keys().copied().collect());
        Ok(())
    }

    pub(super) fn take_in(&mut self, job: Job) {
        job.awaited.iter().for_each(|(_, other)| self.dependants.entry(*other).or_default().push(job.number));
        self.finished.extend(job.ending.as_ref().map(|_| job.number));
        self.index(job);
    }

    fn index(&mut self, job: Job) {
        let demand = (job.state() == 'Q').then(|| Demand::of(&job.attributes).ok()).flatten();
        // One that no longer fits, since the nodes have changed, must not hold up the rest.
        match demand.filter(|demand| scheduler::can_ever_fit(demand, &self.nodes)) {
            Some(demand) => self.queue.insert(job.number, demand),
            None => self.queue.remove(&job.number),
        };
        match job.run.is_some() && job.ending.is_none() {
            true => self.running.insert(job.number),
            false => self.running.remove(&job.number),
        };
        self.jobs.insert(job.number, job);
    }

    /// Nothing changes unless the change is on the disk.
    pub(super) fn update(&mut self, number: u64, change: impl FnOnce(&mut Job)) -> io::Result<Job> {
        let mut job = self.jobs.get(&number).ok_or(io::ErrorKind::NotFound)?.clone();
        change(&mut job);
        self.spool.save(&job).inspect_err(|error| self.logs.job(&job, &format!("cannot be saved: {error}")))?;
        self.index(job.clone());
        Ok(job)
    }

    pub(super) fn finish(&mut self, number: u64, ending: Ending) -> io::Result<Job> {
        let job = self.update(number, |job| job.ending = Some(ending))?;
        self.finished.push_back(number);
        self.spool.clear_run(number);
        std::fs::remove_file(self.spool.script(number)).or_log("remove a job's script");
        Ok(job)
    }

    pub(super) fn dependants_of(&self, number: u64) -> Vec<u64> {
        self.dependants.get(&number).cloned().unwrap_or_default()
    }

    /// Drops the dependencies of these jobs that are met, and ends each job that has one that never can be.
    pub(super) fn settle(&mut self, mut numbers: Vec<u64>) {
        while let Some(number) = numbers.pop() {
            let Some(job) = self.jobs.get(&number).filter(|job| job.ending.is_none()) else { continue };
            let verdict =
                |&(after, other): &(_, u64)| self.jobs.get(&other).map_or(Some(false), |other| other.meets(after));
            let open: Vec<_> = job.awaited.iter().copied().filter(|it| verdict(it).is_none()).collect();
            if let Some((_, other)) = job.awaited.iter().find(|it| verdict(it) == Some(false)) {
                let why = format!("its dependency on job {other} can never be met");
                let ending =
                    Ending { time: now(), comment: Some(format!("Deleted, since {why}")), ..Ending::default() };
                self.finish(number, ending).iter().for_each(|job| self.logs.aborted(job, &why));
                numbers.extend(self.dependants_of(number));
            } else if open.len() < job.awaited.len() {
                self.update(number, |job| job.awaited = open).or_log("record what a job still waits for");
            }
        }
    }

    pub(super) fn schedule(&mut self) {
        while let Some((number, shares)) = scheduler::next(self.queue.iter().map(|(n, it)| (*n, it)), &self.monitor()) {
            if let Err(error) = self.start(number, shares) {
                return self.logs.server(&format!("job {number} cannot be started yet: {error}"));
            }
            self.settle(self.dependants_of(number));
        }
    }

    fn start(&mut self, number: u64, shares: Vec<Share>) -> io::Result<()> {
        self.spool.clear_run(number);
        let (lock, listener) = (self.spool.lock_run(number)?, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?);
        let mut cookie = [0; 16];
        getrandom::fill(&mut cookie).map_err(|error| io::Error::other(error.to_string()))?;
        let (cookie, port) = (hex::encode_upper(cookie), listener.local_addr()?.port());
        let job =
            self.update(number, |job| job.run = Some(Run { start: now(), shares, cookie, port, is_suspended: false }))?;
        let mut command = os::own_command(mom::ROLE);
        command.arg(number.to_string()).env(HOME_VARIABLE, &self.spool.0.0);
        command.stdin(lock).stdout(OwnedFd::from(listener)).stderr(Stdio::null());
        let child = process_tree::in_new_session(&mut command).spawn();
        drop(command);
        match child {
            Ok(child) => {
                self.logs.started(&job, &self.name);
                self.watch(number, Some(child))
            }
            Err(error) => self.update(number, |job| job.run = None).and(Err(error)),
        }
    }

    fn watch(&self, number: u64, child: Option<Child>) -> io::Result<()> {
        let (spool, departures) = (self.spool.clone(), self.departures.clone());
        let work = move || {
            // The MOM's outcome is read from the spool.
            _ = child.map(|mut child| child.wait());
            // It only waits until the MOM has let go of the lock.
            drop(spool.lock_run(number));
            departures.send(number)
        };
        std::thread::Builder::new().spawn(work).map(drop)
    }

    /// Its MOM has gone.
    pub(super) fn collect(&mut self, number: u64) {
        let Some(job) = self.jobs.get(&number).cloned() else { return };
        let unfinished =
            |status, why: &str| Ending { time: now(), status, comment: Some(why.to_owned()), ..Ending::default() };
        let ending = match (self.spool.ending(number), self.spool.has_started(number)) {
            (Some(ending), _) => ending,
            (None, true) => {
                job.run.iter().for_each(|run| mom::end_strays(&run.cookie));
                unfinished(
                    Some(MOM_LOST),
                    "Its MOM was killed, or the machine went down, so its exit status is unknown",
                )
            }
            (None, false) => unfinished(Some(RETRY), "Its MOM did not start"),
        };
        let collected = match ending.status {
            Some(RETRY) if !job.is_deleted => self.send_back(number),
            Some(RETRY) => self.finish(number, Ending { status: Some(NOT_STARTED), ..ending }),
            _ => self.finish(number, ending),
        };
        match collected {
            Ok(job) => self.logs.ended(&job),
            Err(_) => {
                let departures = self.departures.clone();
                std::thread::Builder::new()
                    .spawn(move || {
                        std::thread::sleep(super::TICK);
                        departures.send(number)
                    })
                    .or_log("start a thread to collect a job again");
            }
        }
        self.settle(self.dependants_of(number));
    }

    /// The script has not begun, so this cannot make it run twice.
    fn send_back(&mut self, number: u64) -> io::Result<Job> {
        let job = self.update(number, |job| {
            (job.run, job.retries) = (None, job.retries + 1);
            if job.retries >= MAX_RETRIES {
                job.holds = "s".to_owned();
                job.attributes.set("comment", "Held, since its prologue keeps sending it back; qrls -h s releases it");
            }
        });
        job.inspect(|job| self.logs.sent_back(job))
    }

    /// The newest job stays, so that its number is never given out again.
    pub(super) fn forget_old_jobs(&mut self) {
        while let Some(&number) = self.finished.front() {
            let ended = self.jobs[&number].ending.as_ref().map_or(0, |ending| ending.time);
            let is_old = self.finished.len() > HISTORY_JOBS || now().saturating_sub(ended) > HISTORY_SECONDS;
            if !is_old || self.jobs.last_key_value().is_some_and(|(&newest, _)| newest == number) {
                return;
            }
            self.finished.pop_front();
            self.jobs.remove(&number);
            self.dependants.remove(&number);
            self.spool.forget(number);
        }
    }
}
