//! Checks a job that is submitted, and fills in what it leaves out.

use std::path::PathBuf;

use nix::unistd::{Group, getegid};

use super::Server;
use crate::batch::job::Job;
use crate::batch::{now, scheduler};
use crate::pbs::batch::{Code, Refusal};
use crate::pbs::{
    Attributes, Demand, EXECUTION_QUEUE, ROUTING_QUEUE, clock_time, describe_nodes, parse_dependencies, parse_seconds,
    parse_staging, plain_name, without_host,
};
use crate::rm_client::user_name;

const HONOURED: &str = "Job_Name Account_Name Output_Path Error_Path Join_Path Hold_Types Shell_Path_List \
    Variable_List depend stagein stageout interactive init_work_dir job_arguments umask";
/// These are kept and shown, and have no effect.
const TOLERATED: &str = "Keep_Files Mail_Points Mail_Users Checkpoint Priority Rerunable fault_tolerant submit_args \
    submit_host job_radix group_list project x Job_Owner job_id request_version node_exclusive";

fn is_known(name: &str) -> bool {
    let is_resource = |it: &str| {
        it.starts_with(|c: char| c.is_ascii_alphabetic())
            && it.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let is_listed = HONOURED.split(' ').chain(TOLERATED.split(' ')).any(|known| known == name);
    is_listed || name.strip_prefix("Resource_List.").is_some_and(is_resource)
}

/// The letters of holds, without the `n` that stands for none.
pub(super) fn hold_types(text: &str) -> Result<String, Refusal> {
    match text.chars().all(|letter| "uosn".contains(letter)) {
        true => Ok("uos".chars().filter(|&letter| text.contains(letter)).collect()),
        false => Err(Code::BadValue.because(format!("`{text}` is not a hold: use u, o, s or n"))),
    }
}

fn bad_value(why: impl ToString) -> Refusal {
    Code::BadValue.because(why)
}

fn check_values(attributes: &mut Attributes) -> Result<(), Refusal> {
    if let Some((name, _)) = attributes.iter().find(|(_, value)| value.contains('\0')) {
        return Err(bad_value(format!("{name} has a NUL in it")));
    }
    ["stagein", "stageout"]
        .iter()
        .try_for_each(|name| parse_staging(attributes.text(name)).map(drop))
        .map_err(bad_value)?;
    if !["", "n", "oe", "eo"].contains(&attributes.text("Join_Path")) {
        return Err(bad_value(format!(
            "`{}` does not say what to join: use oe, eo or n",
            attributes.text("Join_Path")
        )));
    }
    if attributes.get("umask").is_some_and(|mask| !u32::from_str_radix(mask, 8).is_ok_and(|bits| bits <= 0o777)) {
        return Err(bad_value("a umask is an octal number up to 777"));
    }
    shell_words::split(attributes.text("job_arguments"))
        .map_err(|_| bad_value("a quote in the job's arguments is not closed"))?;
    let walltime = attributes.get("Resource_List.walltime").map(parse_seconds).transpose().map_err(bad_value)?;
    attributes.extend(walltime.map(|seconds| ("Resource_List.walltime", clock_time(seconds))));
    Ok(())
}

impl Server {
    /// The queues that a job for this destination goes through.
    pub(super) fn route(destination: &str) -> Result<&'static [&'static str], Refusal> {
        match destination.split('@').next().unwrap_or_default() {
            "" | EXECUTION_QUEUE => Ok(&[EXECUTION_QUEUE]),
            ROUTING_QUEUE => Ok(&[ROUTING_QUEUE, EXECUTION_QUEUE]),
            other => {
                Err(Code::UnknownQueue.because(format!("{other}; there are {EXECUTION_QUEUE} and {ROUTING_QUEUE}")))
            }
        }
    }

    /// The job gets its number, and does not exist until it is committed.
    pub(super) fn admit(&mut self, given: Attributes, queue: &str) -> Result<Job, Refusal> {
        if let Some((name, _)) = given.iter().find(|(name, _)| !is_known(name)) {
            return Err(Code::UnknownAttribute.because(format!("{name} is not supported")));
        }
        let name = Some(plain_name(given.text("Job_Name"))).filter(|name| !name.is_empty());
        let mut attributes = given.clone();
        attributes.extend([("Job_Name", name.as_deref().unwrap_or("STDIN")), ("Job_Owner", &self.logs.owner)]);
        let group = Group::from_gid(getegid()).ok().flatten().map_or(getegid().to_string(), |group| group.name);
        attributes.extend([("euser", user_name()), ("egroup", group)]);
        attributes.retain(|name| name != "Hold_Types");
        let variables = [given.text("Variable_List"), &format!("PBS_O_QUEUE={queue}")].join(",");
        attributes.set("Variable_List", variables.trim_start_matches(','));
        check_values(&mut attributes)?;
        if !scheduler::can_ever_fit(&Demand::of(&attributes).map_err(bad_value)?, &self.nodes) {
            let nodes = describe_nodes(&self.nodes);
            return Err(Code::ExceedsLimits.because(format!(
                "it can never fit on the nodes {nodes}; ask for less with qsub -l, or restart with hpd pbs start --nodes"
            )));
        }
        let awaited = parse_dependencies(attributes.text("depend")).map_err(bad_value)?;
        if let Some((_, unknown)) = awaited.iter().find(|(_, number)| !self.jobs.contains_key(number)) {
            return Err(Code::UnknownJob.because(format!("{unknown}, on which the job depends")));
        }
        let (holds, number) = (hold_types(given.text("Hold_Types"))?, self.next_number);
        self.next_number += 1;
        let id = format!("{number}.{}", self.name);
        let (retries, is_deleted, run, ending) = Default::default();
        let mut job =
            Job { number, id, submitted: now(), attributes, holds, awaited, retries, is_deleted, run, ending };
        for (attribute, letter) in [("Output_Path", 'o'), ("Error_Path", 'e')] {
            let path = self.stream_path(&job, given.text(attribute), letter);
            job.attributes.set(attribute, format!("{}:{}", self.name, path.display()));
        }
        Ok(job)
    }

    /// The file for a job's output or errors. If `given` names none, it is `NAME.o7` or `NAME.e7`, by `letter`.
    fn stream_path(&self, job: &Job, given: &str, letter: char) -> PathBuf {
        let directory = job.variable("PBS_O_WORKDIR").or_else(|| job.variable("PBS_O_HOME"));
        let given = without_host(given).replace("${PBS_JOBID}", "$PBS_JOBID");
        let given = given.replace("${PBS_JOBNAME}", "$PBS_JOBNAME").replace("$PBS_JOBID", &job.id);
        let mut path =
            directory.map_or(self.spool.0.0.clone(), Into::into).join(given.replace("$PBS_JOBNAME", job.name()));
        if given.is_empty() || given.ends_with('/') || path.is_dir() {
            path.push(format!("{}.{letter}{}", job.name(), job.number));
        }
        path
    }
}
