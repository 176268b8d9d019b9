//! `--submit`: gets a deputy into a batch job, through which every launcher of the session is then started.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam::channel::Sender;

use super::{Incoming, News, Result, Session};
use crate::mpi::state_directory;
use crate::protocol::LaunchId;
use crate::protocol::relay::{self, Door, Link};
use crate::protocol::secure::Key;
use crate::rm_client::launch_proxy::{FromDeputy, Premises, ToDeputy};
use crate::rm_client::{Order, Queue, Setting, Standing};

const FIRST_POLL: Duration = Duration::from_millis(200);
const LONGEST_POLL: Duration = Duration::from_secs(15);

pub(super) enum Event {
    Door(relay::Event),
    /// With the number of the link. `None` when that ends.
    Deputy(u64, Option<FromDeputy>),
    /// With the job's id.
    Standing(String, Standing),
}

pub(super) struct Submission {
    queue: Queue,
    id: String,
    _door: Door,
    link: Option<Link>,
    /// How many the deputy has made, which is the number of the latest.
    links: u64,
    premises: Option<Premises>,
    standing: Option<Standing>,
    refusal: Option<String>,
    /// The batch system is asked only while the deputy is not in touch.
    is_polled: Arc<AtomicBool>,
}

/// Where the deputy's standard error goes, if its node has this directory.
fn error_file() -> Option<PathBuf> {
    let directory = state_directory().filter(|directory| std::fs::create_dir_all(directory).is_ok())?;
    Some(directory.join("submitted.err"))
}

/// The error for a batch job that has ended before its deputy called.
fn silent_end(id: &str) -> String {
    let mut said = String::new();
    if let Some(file) = error_file().and_then(|path| File::open(path).ok()) {
        _ = file.take(2000).read_to_string(&mut said);
    }
    let first = format!("batch job {id} has ended without calling hpd back");
    if said.is_empty() {
        return format!(
            "{first}; unless it was deleted, check that the command names no script of its own, \
             and that the node has hpd and can reach this host"
        );
    }
    said.lines().fold(first, |all, line| format!("{all}\n  {line}"))
}

/// Asks the batch system about a job, ever less often, while `is_wanted` is set. Returns when that is dropped.
fn poll_standing(queue: &Queue, id: &str, is_wanted: &Weak<AtomicBool>, inbox: &Sender<Incoming>) {
    let (mut pause, mut first_guess) = (FIRST_POLL, Some(Standing::Waiting("submitted".to_owned())));
    while let Some(is_wanted) = is_wanted.upgrade().map(|flag| flag.load(Ordering::SeqCst)) {
        if is_wanted && let Some(standing) = queue.standing(id).or(first_guess.take()) {
            _ = inbox.send(Incoming::Submission(Event::Standing(id.to_owned(), standing)));
        }
        pause = if is_wanted { pause.mul_f32(1.3).min(LONGEST_POLL) } else { FIRST_POLL };
        std::thread::sleep(pause);
    }
}

impl Session {
    /// Returns once the batch job runs, which it may have been doing for a while. A job that has ended is replaced.
    pub fn await_batch_job(&mut self, queue: &Queue) -> Result<Premises> {
        if self.submission.as_ref().is_none_or(|it| it.standing == Some(Standing::Over)) {
            self.submit(queue)?;
        }
        let is_decided = |it: &Submission| {
            it.link.is_some() && it.premises.is_some() || it.refusal.is_some() || it.standing == Some(Standing::Over)
        };
        let waited = self.pump_until(Duration::MAX, |session| session.submission.as_ref().is_none_or(is_decided));
        let Some(Submission { id, link, premises, refusal, .. }) = &self.submission else {
            return Err(super::unexpected_reply());
        };
        let failure = match (waited, premises.as_ref().filter(|_| link.is_some()), refusal) {
            (Ok(_), Some(premises), _) => return Ok(premises.clone()),
            (Err(interrupted), ..) => interrupted,
            (_, _, Some(refusal)) => refusal.clone().into(),
            _ => silent_end(id).into(),
        };
        self.withdraw();
        Err(failure)
    }

    fn submit(&mut self, queue: &Queue) -> Result<()> {
        // No rank is our descendant now, but a batch server that qsub starts would be, and must outlive us.
        _ = nix::sys::prctl::set_child_subreaper(false);
        let inbox = self.doorbell.sender.clone();
        let door = self.listen(|address| {
            Door::open(
                address,
                Key::new()?,
                Arc::new(move |event| _ = inbox.send(Incoming::Submission(Event::Door(event)))),
            )
        })?;
        let hpd = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
        let words = [hpd.ok_or_else(|| "the path of hpd is not UTF-8".to_owned())?, "as-deputy".to_owned()];
        let call = shell_words::join(words.into_iter().chain(door.contact.arguments()));
        let errors = error_file().inspect(|path| _ = std::fs::remove_file(path));
        let (id, warnings) =
            queue.submit(&format!("exec {call} <<EOF\n{}\nEOF\n", door.key.reveal()), errors.as_deref())?;
        warnings.lines().for_each(|line| self.announce(News::Launcher(line.to_owned())));
        let is_polled = Arc::new(AtomicBool::new(true));
        let poll = {
            let (queue, id, inbox) = (queue.clone(), id.clone(), self.doorbell.sender.clone());
            let is_wanted = Arc::downgrade(&is_polled);
            move || poll_standing(&queue, &id, &is_wanted, &inbox)
        };
        self.submission = Some(Submission {
            queue: queue.clone(),
            id,
            _door: door,
            link: None,
            links: 0,
            premises: None,
            standing: None,
            refusal: None,
            is_polled,
        });
        std::thread::Builder::new().spawn(poll).map_err(|error| error.to_string())?;
        Ok(())
    }

    pub(super) fn on_submission_event(&mut self, event: Event) {
        let Some(submission) = &mut self.submission else { return };
        match event {
            Event::Door(relay::Event::Called(channel)) => {
                submission.links += 1;
                let (number, inbox) = (submission.links, self.doorbell.sender.clone());
                let deliver = move |said: std::result::Result<_, _>| {
                    _ = inbox.send(Incoming::Submission(Event::Deputy(number, said.ok())))
                };
                submission.link = Link::start(*channel, deliver).ok();
                submission.is_polled.store(submission.link.is_none(), Ordering::SeqCst);
                self.on_standing(Standing::Running);
            }
            Event::Door(relay::Event::Refused(why)) => submission.refusal = Some(why),
            Event::Deputy(_, Some(FromDeputy::Report(launch, report))) => self.on_report(launch, report),
            Event::Deputy(_, Some(FromDeputy::Here(premises))) => submission.premises = Some(premises),
            Event::Deputy(_, Some(FromDeputy::Ending)) if self.options.is_unattended => {
                self.doorbell.set_interrupted(true)
            }
            Event::Deputy(_, Some(FromDeputy::Ending)) => {
                submission.link = None;
                self.on_standing(Standing::Over);
            }
            Event::Deputy(number, None) if number == submission.links && submission.link.is_some() => {
                submission.link = None;
                submission.is_polled.store(true, Ordering::SeqCst);
            }
            Event::Standing(id, standing) if id == submission.id && submission.link.is_none() => {
                self.on_standing(standing)
            }
            _ => {}
        }
    }

    fn on_standing(&mut self, standing: Standing) {
        let Some(submission) = self.submission.as_mut().filter(|it| it.standing.as_ref() != Some(&standing)) else {
            return;
        };
        let (id, has_run) = (submission.id.clone(), submission.premises.is_some());
        submission.is_polled.fetch_and(standing != Standing::Over, Ordering::SeqCst);
        match submission.standing.insert(standing).clone() {
            Standing::Over if has_run => {
                self.warn(format!("batch job {id} has ended, perhaps at its time limit; run submits another"));
                self.on_launchers_gone("its batch job has ended");
            }
            Standing::Over => {}
            _ if self.options.is_unattended => {}
            Standing::Waiting(how) => self.announce(News::Launcher(format!("batch job {id} is {how}"))),
            Standing::Running => self.announce(News::Launcher(format!("batch job {id} is running"))),
        }
    }

    pub(super) fn tell_deputy(&self, message: &ToDeputy) {
        if let Some(Submission { link: Some(link), .. }) = &self.submission {
            link.send(message);
        }
    }

    /// The command names the node file of the first batch job, and a later job has another.
    pub(super) fn start_through_deputy(
        &mut self,
        launch: LaunchId,
        mut order: Order,
        mut setting: Setting,
        now: &Premises,
    ) {
        let first = self.first_node_file.get_or_insert_with(|| now.node_file.clone());
        if let (Order::Outside(words), Some(first), Some(now)) = (&mut order, first, &now.node_file) {
            words.iter_mut().filter(|word| *word == first.as_os_str()).for_each(|word| *word = now.into());
        }
        setting.directory = std::env::current_dir().ok();
        setting.variables.splice(..0, std::env::vars_os());
        self.tell_deputy(&ToDeputy::Start(launch, order.into(), setting));
    }

    /// Deletes the batch job.
    pub(super) fn withdraw(&mut self) {
        let Some(submission) = self.submission.take().filter(|it| it.standing != Some(Standing::Over)) else { return };
        match submission.queue.delete(&submission.id) {
            Err(why) => self.warn(format!("cannot delete batch job {}: {why}", submission.id)),
            Ok(()) if submission.premises.is_none() => {
                self.announce(News::Launcher(format!("batch job {} is deleted", submission.id)))
            }
            Ok(()) => {}
        }
    }
}
