//! `--submit`: gets a launch proxy into a batch job, through which every launcher of the session is then started.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::Session;
use super::error::{Error, Result};
use super::events::SessionEvent;
use super::inbox::{InboxSender, Incoming, SubmissionEvent};
use super::operation::Operation;
use crate::mpi::state_directory;
use crate::os::OrLog;
use crate::protocol::LaunchId;
use crate::protocol::relay::{self, Link, NodeListener};
use crate::protocol::secure::Key;
use crate::rm_client::launch_proxy::{BatchResources, FromLaunchProxy, ToLaunchProxy};
use crate::rm_client::{Order, Queue, QueueState, Setting};

const FIRST_POLL: Duration = Duration::from_millis(200);
const LONGEST_POLL: Duration = Duration::from_secs(15);

#[derive(Default)]
pub(super) struct Batch {
    submission: Option<Submission>,
    /// Of the first batch job, once a launcher has been started there.
    first_node_file: Option<Option<PathBuf>>,
}

struct Submission {
    queue: Queue,
    id: String,
    _listener: NodeListener,
    link: Option<Link>,
    /// How many the launch proxy has made, which is the number of the latest.
    links: u64,
    resources_given: Option<BatchResources>,
    queue_state: Option<QueueState>,
    refusal: Option<String>,
    /// The batch system is asked only while the launch proxy is not in touch.
    is_polled: Arc<AtomicBool>,
}

/// Where the launch proxy's standard error goes, if its node has this directory.
fn error_file() -> Option<PathBuf> {
    let directory = state_directory().filter(|directory| std::fs::create_dir_all(directory).is_ok())?;
    Some(directory.join("submitted.err"))
}

/// The error for a batch job that has ended before its launch proxy called.
fn silent_end(id: &str) -> String {
    let mut said = String::new();
    if let Some(file) = error_file().and_then(|path| File::open(path).ok()) {
        file.take(2000).read_to_string(&mut said).or_log("read the batch job's errors");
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
fn poll_queue_state(queue: &Queue, id: &str, is_wanted: &Weak<AtomicBool>, inbox: &InboxSender) {
    let (mut pause, mut first_guess) = (FIRST_POLL, Some(QueueState::Waiting("submitted".to_owned())));
    while let Some(is_wanted) = is_wanted.upgrade().map(|flag| flag.load(Ordering::SeqCst)) {
        if is_wanted && let Some(queue_state) = queue.queue_state(id).or(first_guess.take()) {
            inbox.send(Incoming::Submission(SubmissionEvent::QueueState(id.to_owned(), queue_state)));
        }
        pause = if is_wanted { pause.mul_f32(1.3).min(LONGEST_POLL) } else { FIRST_POLL };
        std::thread::sleep(pause);
    }
}

impl Submission {
    /// `None` while the batch job may still start.
    fn outcome(&self) -> Option<Result<BatchResources>> {
        match (self.resources_given.as_ref().filter(|_| self.link.is_some()), &self.refusal) {
            (Some(resources), _) => Some(Ok(resources.clone())),
            (_, Some(refusal)) => Some(Err(Error::batch(refusal))),
            _ => (self.queue_state == Some(QueueState::Over)).then(|| Err(Error::Batch(silent_end(&self.id)))),
        }
    }
}

impl Operation {
    /// Returns once the batch job runs, or `None` at once without `--submit`. A batch job that has ended is replaced.
    pub(super) async fn await_batch_job(&self) -> Result<Option<BatchResources>> {
        let Some(queue) = self.session().options.queue.clone() else { return Ok(None) };
        if self.session().batch.submission.as_ref().is_none_or(|it| it.queue_state == Some(QueueState::Over)) {
            self.session().submit(&queue)?;
        }
        let outcome = self.wait_for(Duration::MAX, |session| session.batch.submission.as_ref()?.outcome()).await;
        outcome.and_then(Option::transpose).inspect_err(|_| self.session().withdraw())
    }
}

impl Session {
    fn submit(&mut self, queue: &Queue) -> Result<()> {
        // No rank is our descendant now, but a batch server that qsub starts would be, and must outlive us.
        nix::sys::prctl::set_child_subreaper(false).or_log("stop being a subreaper");
        let inbox = self.inbox.sender();
        let listener = self.listen(|address| {
            NodeListener::open(
                address,
                Key::new()?,
                Arc::new(move |event| inbox.send(Incoming::Submission(SubmissionEvent::NodeListener(event)))),
            )
        })?;
        let hpd = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
        let words = [hpd.ok_or_else(|| Error::batch("the path of hpd is not UTF-8"))?, "as-launch-proxy".to_owned()];
        let call = shell_words::join(words.into_iter().chain(listener.contact.arguments()));
        let errors = error_file();
        errors.as_ref().and_then(|path| std::fs::remove_file(path).or_log("remove the last batch job's errors"));
        let (id, warnings) = queue
            .submit(&format!("exec {call} <<EOF\n{}\nEOF\n", listener.key.reveal()), errors.as_deref())
            .map_err(Error::batch)?;
        warnings.lines().for_each(|line| self.announce(SessionEvent::Launcher(line.to_owned())));
        let is_polled = Arc::new(AtomicBool::new(true));
        let poll = {
            let (queue, id, inbox) = (queue.clone(), id.clone(), self.inbox.sender());
            let is_wanted = Arc::downgrade(&is_polled);
            move || poll_queue_state(&queue, &id, &is_wanted, &inbox)
        };
        self.batch.submission = Some(Submission {
            queue: queue.clone(),
            id,
            _listener: listener,
            link: None,
            links: 0,
            resources_given: None,
            queue_state: None,
            refusal: None,
            is_polled,
        });
        std::thread::Builder::new().spawn(poll).map_err(Error::io)?;
        Ok(())
    }

    pub(super) fn on_submission_event(&mut self, event: SubmissionEvent) {
        let Some(submission) = &mut self.batch.submission else { return };
        match event {
            SubmissionEvent::NodeListener(relay::HubEvent::Called(channel)) => {
                submission.links += 1;
                let (number, inbox) = (submission.links, self.inbox.sender());
                let deliver = move |said: std::result::Result<_, _>| {
                    inbox.send(Incoming::Submission(SubmissionEvent::LaunchProxy(number, said.ok())))
                };
                submission.link = Link::start(*channel, deliver).or_log("start the link to the launch proxy");
                submission.is_polled.store(submission.link.is_none(), Ordering::SeqCst);
                self.on_queue_state(QueueState::Running);
            }
            SubmissionEvent::NodeListener(relay::HubEvent::Refused(why)) => submission.refusal = Some(why),
            SubmissionEvent::LaunchProxy(_, Some(FromLaunchProxy::Report(launch, report))) => {
                self.on_report(launch, report)
            }
            SubmissionEvent::LaunchProxy(_, Some(FromLaunchProxy::Here(resources_given))) => {
                submission.resources_given = Some(resources_given)
            }
            SubmissionEvent::LaunchProxy(_, Some(FromLaunchProxy::Ending)) if self.options.is_unattended => {
                self.announce(SessionEvent::BatchJobEnding)
            }
            SubmissionEvent::LaunchProxy(_, Some(FromLaunchProxy::Ending)) => {
                submission.link = None;
                self.on_queue_state(QueueState::Over);
            }
            SubmissionEvent::LaunchProxy(number, None) if number == submission.links && submission.link.is_some() => {
                submission.link = None;
                submission.is_polled.store(true, Ordering::SeqCst);
            }
            SubmissionEvent::QueueState(id, queue_state) if id == submission.id && submission.link.is_none() => {
                self.on_queue_state(queue_state)
            }
            _ => {}
        }
    }

    fn on_queue_state(&mut self, queue_state: QueueState) {
        let Some(submission) =
            self.batch.submission.as_mut().filter(|it| it.queue_state.as_ref() != Some(&queue_state))
        else {
            return;
        };
        let (id, has_run) = (submission.id.clone(), submission.resources_given.is_some());
        submission.is_polled.fetch_and(queue_state != QueueState::Over, Ordering::SeqCst);
        match submission.queue_state.insert(queue_state).clone() {
            QueueState::Over if has_run => {
                self.warn(format!("batch job {id} has ended, perhaps at its time limit; run submits another"));
                self.on_launchers_gone("its batch job has ended");
            }
            QueueState::Over => {}
            _ if self.options.is_unattended => {}
            QueueState::Waiting(how) => self.announce(SessionEvent::Launcher(format!("batch job {id} is {how}"))),
            QueueState::Running => self.announce(SessionEvent::Launcher(format!("batch job {id} is running"))),
        }
    }

    pub(super) fn tell_launch_proxy(&self, message: &ToLaunchProxy) {
        if let Some(Submission { link: Some(link), .. }) = &self.batch.submission {
            link.send(message);
        }
    }

    /// The command names the node file of the first batch job, and a later job has another.
    pub(super) fn start_through_launch_proxy(
        &mut self,
        launch: LaunchId,
        mut order: Order,
        mut setting: Setting,
        now: &BatchResources,
    ) {
        let first = self.batch.first_node_file.get_or_insert_with(|| now.node_file.clone());
        if let (Order::Outside(words), Some(first), Some(now)) = (&mut order, first, &now.node_file) {
            words.iter_mut().filter(|word| *word == first.as_os_str()).for_each(|word| *word = now.into());
        }
        setting.directory = std::env::current_dir().ok();
        setting.variables.splice(..0, std::env::vars_os());
        self.tell_launch_proxy(&ToLaunchProxy::Start(launch, order.into(), setting));
    }

    /// Deletes the batch job.
    pub(super) fn withdraw(&mut self) {
        let Some(submission) = self.batch.submission.take().filter(|it| it.queue_state != Some(QueueState::Over))
        else {
            return;
        };
        match submission.queue.delete(&submission.id) {
            Err(why) => self.warn(format!("cannot delete batch job {}: {why}", submission.id)),
            Ok(()) if submission.resources_given.is_none() => {
                self.announce(SessionEvent::Launcher(format!("batch job {} is deleted", submission.id)))
            }
            Ok(()) => {}
        }
    }
}
