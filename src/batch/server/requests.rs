//! Requests about jobs that exist.

use super::admission::hold_types;
use super::{Server, Shared, locked};
use crate::batch::job::{Ending, Job};
use crate::batch::{mom, now};
use crate::pbs::batch::{BatchReply, BatchRequest, Code, Refusal, WITH_HISTORY};
use crate::pbs::tm::END;
use crate::pbs::{Attributes, job_number};
use crate::target::Signal;

fn system(error: std::io::Error) -> Refusal {
    Code::System.because(error)
}

/// A MOM is called with the server unlocked, so that one that is slow holds up nobody else.
pub(super) fn answer(server: &Shared, request: BatchRequest, extension: &str) -> Result<BatchReply, Refusal> {
    match request {
        BatchRequest::Status(object, name, wanted) => {
            return locked(server).status(object, &name, &wanted, extension == WITH_HISTORY);
        }
        BatchRequest::Locate(id) => {
            let server = locked(server);
            return server.find(&id).map(|_| BatchReply::Location(server.name.clone()));
        }
        BatchRequest::Delete(id) => {
            let job = locked(server).delete(&id)?;
            // It fails if the job is just ending by itself.
            _ = job.ending.is_none().then(|| mom::signal(&job, END));
        }
        BatchRequest::Hold(id, attributes) => locked(server).change_holds(&id, &attributes, true)?,
        BatchRequest::Release(id, attributes) => locked(server).change_holds(&id, &attributes, false)?,
        BatchRequest::Signal(id, name) => signal(server, &id, &name)?,
        _ => return Err(Code::InvalidRequest.because("")),
    }
    locked(server).schedule();
    Ok(BatchReply::Done)
}

fn signal(server: &Shared, id: &str, name: &str) -> Result<(), Refusal> {
    let (signal, suspends) = match name {
        "suspend" => (libc::SIGSTOP, Some(true)),
        "resume" => (libc::SIGCONT, Some(false)),
        "0" | "NULL" | "SIGNULL" => (0, None),
        _ => (Signal::parse(name).ok_or_else(|| Code::UnknownSignal.because(name))?.0, None),
    };
    let job = locked(server).find_in(id, "RSE")?.clone();
    mom::signal(&job, signal).map_err(|_| Code::BadState.because("it is ending"))?;
    if let Some(suspends) = suspends {
        locked(server)
            .update(job.number, |job| job.run.iter_mut().for_each(|run| run.is_suspended = suspends))
            .map_err(system)?;
    }
    locked(server).logs.requested(&job, &format!("Job signaled with {}", Signal(signal)));
    Ok(())
}

impl Server {
    pub(super) fn find(&self, id: &str) -> Result<&Job, Refusal> {
        job_number(id).and_then(|number| self.jobs.get(&number)).ok_or_else(|| Code::UnknownJob.because(""))
    }

    fn find_in(&self, id: &str, states: &str) -> Result<&Job, Refusal> {
        let job = self.find(id)?;
        if states.contains(job.state()) {
            Ok(job)
        } else {
            Err(Code::BadState.because(format!("its state is {}", job.state())))
        }
    }

    fn delete(&mut self, id: &str) -> Result<Job, Refusal> {
        let job = match self.find_in(id, "QHRSE")? {
            job if job.is_deleted => return Ok(job.clone()),
            // It is ended even on a full disk, which it may be filling.
            job if job.run.is_some() => {
                Ok(job.clone()).map(|job| self.update(job.number, |job| job.is_deleted = true).unwrap_or(job))
            }
            job => self.finish(
                job.number,
                Ending { time: now(), comment: Some("Deleted before it ran".into()), ..Ending::default() },
            ),
        };
        let job = job.map_err(system)?;
        self.logs.deleted(&job);
        self.settle(self.dependants_of(job.number));
        Ok(job)
    }

    /// On a running job a hold has no effect, as in Torque without checkpoints.
    fn change_holds(&mut self, id: &str, attributes: &Attributes, holds: bool) -> Result<(), Refusal> {
        let (number, letters) =
            (self.find_in(id, "QHRS")?.number, hold_types(attributes.get("Hold_Types").unwrap_or("u"))?);
        let job = self.update(number, |job| {
            job.holds =
                "uos".chars().filter(|&it| if letters.contains(it) { holds } else { job.holds.contains(it) }).collect();
            job.attributes.retain(|name| name != "comment");
        });
        self.logs
            .requested(&job.map_err(system)?, &format!("Holds {letters} {}", if holds { "set" } else { "released" }));
        Ok(())
    }
}
