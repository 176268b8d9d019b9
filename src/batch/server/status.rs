//! The attributes that the server shows of itself, its queues, its nodes and its jobs.

use super::Server;
use crate::batch::job::Job;
use crate::batch::{monitor, now};
use crate::pbs::batch::{BatchReply, Code, Object, Refusal};
use crate::pbs::{Attributes, EXECUTION_QUEUE, ROUTING_QUEUE, VirtualNode};
use crate::target::Pid;

/// For so long a finished job is shown unasked, as by Torque's default.
const KEEP_COMPLETED: u64 = 300;

fn is_recent(job: &Job) -> bool {
    job.ending.as_ref().is_none_or(|ending| now().saturating_sub(ending.time) < KEEP_COMPLETED)
}

impl Server {
    pub(super) fn status(
        &self,
        object: Object,
        name: &str,
        wanted: &Attributes,
        with_history: bool,
    ) -> Result<BatchReply, Refusal> {
        let (name, is_shown) =
            (name.split('@').next().unwrap_or_default(), |job: &&Job| with_history || is_recent(job));
        let of_job = |job: &Job| (job.id.clone(), self.job_status(job));
        let mut all: Vec<(String, Attributes)> = match (object, name) {
            (Object::Job, "" | EXECUTION_QUEUE) => self.jobs.values().filter(is_shown).map(of_job).collect(),
            (Object::Job, ROUTING_QUEUE) => Vec::new(),
            (Object::Job, _) if name.starts_with(char::is_alphabetic) => return Err(Code::UnknownQueue.because("")),
            (Object::Job, _) => {
                vec![self.find(name).ok().filter(is_shown).map(of_job).ok_or(Code::UnknownJob.because(""))?]
            }
            (Object::Server, _) => vec![(self.name.clone(), self.own_status())],
            (Object::Queue, _) => {
                [EXECUTION_QUEUE, ROUTING_QUEUE].map(|queue| (queue.into(), self.queue_status(queue))).into()
            }
            (Object::Node, _) => self.nodes.iter().map(|node| (node.name.clone(), self.node_status(node))).collect(),
        };
        if let (Object::Queue | Object::Node, false) = (object, name.is_empty()) {
            let unknown = if object == Object::Queue { Code::UnknownQueue } else { Code::UnknownNode };
            all = vec![all.into_iter().find(|(own, _)| own == name).ok_or(unknown.because(""))?];
        }
        if wanted.iter().next().is_some() {
            let is_wanted =
                |name: &str| wanted.get(name).or(wanted.get(name.split('.').next().unwrap_or(name))).is_some();
            all.iter_mut().for_each(|(_, attributes)| attributes.retain(is_wanted));
        }
        Ok(BatchReply::Status(object, all))
    }

    fn job_status(&self, job: &Job) -> Attributes {
        let mut status: Attributes =
            ["Job_Name", "Job_Owner"].map(|name| (name, job.attributes.text(name))).into_iter().collect();
        let session = job
            .run
            .as_ref()
            .and_then(|_| job.ending.as_ref().map(|it| it.session).or_else(|| self.spool.session(job.number)));
        let usage = match (&job.run, &job.ending) {
            (Some(_), Some(ending)) => Some(ending.usage),
            (Some(run), None) => {
                session.map(|mom| monitor::usage_under(Pid(mom as i32), now().saturating_sub(run.start)))
            }
            (None, _) => None,
        };
        usage.iter().for_each(|usage| status.extend(usage.attributes().iter()));
        status.set("job_state", job.state());
        status.extend([("queue", EXECUTION_QUEUE), ("server", &self.name)]);
        status.extend(["ctime", "qtime"].map(|name| (name, job.submitted)));
        let holds = if job.awaited.is_empty() || job.holds.contains('s') {
            job.holds.clone()
        } else {
            format!("{}s", job.holds)
        };
        status.set("Hold_Types", if holds.is_empty() { "n" } else { &holds });
        status.extend(job.run.iter().map(|run| ("exec_host", run.exec_host())));
        status.extend(job.attributes.iter());
        status.extend(job.attributes.get("interactive").map(|_| ("interactive", "True")));
        status.extend(session.map(|session| ("session_id", session)));
        status.extend(job.run.iter().map(|run| ("start_time", run.start)));
        if let Some(ending) = &job.ending {
            status.extend(ending.status.map(|code| ("exit_status", code)));
            status.set("comp_time", ending.time);
            status.extend(ending.comment.iter().map(|comment| ("comment", comment)));
        } else if job.state() == 'Q' && !self.queue.contains_key(&job.number) {
            status.set("comment", "Not Running: it cannot fit on the nodes that the server has now");
        }
        status
    }

    fn counts(&self, has_jobs: bool) -> [(&'static str, String); 2] {
        let states: String = self.jobs.values().filter(|job| has_jobs && is_recent(job)).map(Job::state).collect();
        let names = [
            ("Transit", "T"),
            ("Queued", "Q"),
            ("Held", "H"),
            ("Waiting", "W"),
            ("Running", "RS"),
            ("Exiting", "E"),
            ("Complete", "C"),
        ];
        let counts =
            names.map(|(name, letters)| format!("{name}:{}", states.matches(|it| letters.contains(it)).count()));
        [("total_jobs", states.len().to_string()), ("state_count", counts.join(" "))]
    }

    fn queue_status(&self, queue: &str) -> Attributes {
        let (mut status, executes) = (Attributes::default(), queue == EXECUTION_QUEUE);
        status.set("queue_type", if executes { "Execution" } else { "Route" });
        status.extend(self.counts(executes));
        status.extend((!executes).then_some(("route_destinations", EXECUTION_QUEUE)));
        status.extend([("enabled", "True"), ("started", "True")]);
        status
    }

    fn own_status(&self) -> Attributes {
        let mut status: Attributes = [("server_state", "Active"), ("scheduling", "True")].into_iter().collect();
        status.extend(self.counts(true));
        status.extend([("default_queue", EXECUTION_QUEUE), ("pbs_version", env!("CARGO_PKG_VERSION"))]);
        status.set("keep_completed", KEEP_COMPLETED);
        status
    }

    fn node_status(&self, node: &VirtualNode) -> Attributes {
        let (monitor, mut status) = (self.monitor(), Attributes::default());
        let ask = |name: &str| monitor.answer(&format!("{name}[node={}]", node.name)).unwrap_or_default();
        status.extend([("state", ask("state")), ("np", ask("ncpus")), ("ntype", "cluster".to_owned())]);
        let jobs: Vec<String> = monitor.taken(&node.name).iter().map(|(slot, job)| format!("{slot}/{job}")).collect();
        status.extend((!jobs.is_empty()).then(|| ("jobs", jobs.join(", "))));
        let facts = ["opsys", "ncpus", "loadave", "physmem", "availmem"].map(|name| format!("{name}={}", ask(name)));
        status.set("status", facts.join(","));
        status
    }
}
