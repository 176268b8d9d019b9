//! The server's log and the accounting log, a file a day, in Torque's words. Other programs read both.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use jiff::ZonedDateTime;

use super::job::Job;
use crate::os::log::{self, Record};
use crate::pbs::{Attributes, EXECUTION_QUEUE, Home, plain_name};

pub const TIME_FORMAT: &str = "%m/%d/%Y %H:%M:%S";
const SERVER_EVENT: &str = "0002";
pub const JOB_EVENT: &str = "0008";
pub const USAGE_EVENT: &str = "0010";
pub const QUEUED: &str = "Job Queued";
pub const RUN: &str = "Job Run";
pub const DELETED: &str = "Job deleted";
pub const EXITED: &str = "Exit_status=";

pub struct Logs {
    pub home: Home,
    /// `user@host`.
    pub owner: String,
}

/// A job goes on even if its log cannot be written.
fn append(directory: &Path, fields: &[&str]) {
    let (now, text) = (ZonedDateTime::now(), fields.join(";").replace(char::is_control, "?"));
    let file = File::options().append(true).create(true).open(directory.join(now.strftime("%Y%m%d").to_string()));
    // Not logged, since the report of a panic comes through here.
    _ = file.and_then(|mut file| file.write_all(format!("{};{text}\n", now.strftime(TIME_FORMAT)).as_bytes()));
}

/// For the server and the MOMs, whose standard error leads nowhere.
pub fn record_panics(home: &Home) {
    let logs = Logs { home: home.clone(), owner: String::new() };
    log::forward_to(move |record| {
        let Record::Panic(report) = record else { return false };
        report.lines().for_each(|line| logs.server(line));
        true
    });
}

fn pairs(attributes: &Attributes) -> String {
    let word = |(name, value): (&str, &str)| format!("{name}={value}").replace([' ', ';'], "_");
    attributes.iter().map(word).collect::<Vec<_>>().join(" ")
}

fn facts(job: &Job) -> Attributes {
    let get = |name| job.attributes.text(name);
    let mut facts: Attributes = [("user", job.user()), ("group", get("egroup"))].into_iter().collect();
    facts.extend(job.attributes.get("Account_Name").map(|account| ("account", plain_name(account))));
    facts.extend([("jobname", job.name()), ("queue", EXECUTION_QUEUE)]);
    facts.extend(["ctime", "qtime", "etime"].map(|name| (name, job.submitted)));
    facts.extend(job.run.iter().map(|run| ("start", run.start)));
    facts.set("owner", get("Job_Owner"));
    facts.extend(job.run.iter().map(|run| ("exec_host", run.exec_host())));
    facts.extend(job.attributes.iter().filter(|(name, _)| name.starts_with("Resource_List.")));
    facts
}

impl Logs {
    pub fn server(&self, message: &str) {
        append(&self.home.server_logs(), &[SERVER_EVENT, "PBS_Server", "Svr", "PBS_Server", message]);
    }

    pub fn job(&self, job: &Job, message: &str) {
        append(&self.home.server_logs(), &[JOB_EVENT, "PBS_Server", "Job", &job.id, message]);
    }

    pub fn requested(&self, job: &Job, what: &str) {
        self.job(job, &format!("{what} at request of {}", self.owner));
    }

    fn account(&self, letter: &str, job: &Job, text: &str) {
        append(&self.home.accounting(), &[letter, &job.id, text]);
    }

    /// `queues` are those that it went through.
    pub fn queued(&self, job: &Job, queues: &[&str]) {
        let (owner, name, queue) = (&self.owner, job.name(), queues[0]);
        self.job(job, &format!("{QUEUED} at request of {owner}, owner = {owner}, job name = {name}, queue = {queue}"));
        queues.iter().for_each(|queue| self.account("Q", job, &format!("queue={queue}")));
    }

    pub fn started(&self, job: &Job, server: &str) {
        self.job(job, &format!("{RUN} at request of Scheduler@{server}"));
        self.account("S", job, &pairs(&facts(job)));
    }

    pub fn sent_back(&self, job: &Job) {
        self.job(job, "Job Rerun at request of its prologue");
        self.account("R", job, "");
    }

    pub fn deleted(&self, job: &Job) {
        self.requested(job, DELETED);
        self.account("D", job, &format!("requestor={}", self.owner));
    }

    pub fn aborted(&self, job: &Job, why: &str) {
        self.job(job, &format!("{DELETED}, since {why}"));
        self.account("A", job, why);
    }

    pub fn ended(&self, job: &Job) {
        let Some((ending, status)) = job.ending.as_ref().and_then(|it| Some((it, it.status?))) else { return };
        let usage = pairs(&ending.usage.attributes());
        append(
            &self.home.server_logs(),
            &[USAGE_EVENT, "PBS_Server", "Job", &job.id, &format!("{EXITED}{status} {usage}")],
        );
        let (facts, session, end) = (pairs(&facts(job)), ending.session, ending.time);
        self.account("E", job, &format!("{facts} session={session} end={end} {EXITED}{status} {usage}"));
    }
}
