//! Clients that debug real processes through the service, with no command line and no text.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use super::mailbox::MAX_UNREAD;
use super::requests::*;
use super::*;
use crate::actionpoints::{Kind, Reaction};
use crate::debuginfo::{Location, Spot};
use crate::inspect::Value;
use crate::inspect::expr::Source;
use crate::protocol::{Cause, StepKind, queries};
use crate::pt_set::{IdSet, PtSet};
use crate::session::{Result, State};
use crate::target::live::Exit;
use crate::target::procfs;

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);
const ALONE: &str = "HPD_TEST_ALONE";

/// A session ends every child of its process, so each test runs again in a process and a directory of its own.
fn alone(test: impl FnOnce()) {
    if std::env::var_os(ALONE).is_some() {
        return test();
    }
    let (directory, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", thread.name().unwrap(), "--nocapture"]).current_dir(&directory).env(ALONE, "1");
    let ended = command.env("XDG_STATE_HOME", directory.path()).output().unwrap();
    let said = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    assert!(ended.status.success() && said.contains("1 passed"), "{said}");
}

/// A client, with the events that it has read.
struct Tester {
    client: Client,
    events: Vec<ServiceEvent>,
}

impl Tester {
    /// Loads two processes of a test program.
    fn open(source: &str, arguments: &[&str]) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs").join(source);
        assert!(Command::new("gcc").args(["-g", "-o", "program"]).arg(source).status().unwrap().success());
        let mut tester = Self { client: Client::start(JobOptions::default()).unwrap(), events: Vec::new() };
        let command = ["./program"].iter().chain(arguments).map(Into::into).collect();
        let job = JobSpec::Program { copies: Some(2), resources: None, command };
        assert_eq!(tester.call(Open { job, search: Vec::new() }), both());
        tester
    }

    fn connect(&self) -> Self {
        let mut other = Self { client: self.client.connector().connect(), events: Vec::new() };
        other.call(FlushEvents {});
        other
    }

    #[track_caller]
    fn until<T>(&mut self, mut check: impl FnMut(&mut Self) -> Option<T>) -> T {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(found) = check(self) {
                return found;
            }
            assert!(Instant::now() < deadline, "it did not come; the last event is {:?}", self.events.last());
            self.events.extend(self.client.next_event(Duration::from_secs(1)));
        }
    }

    #[track_caller]
    fn finish<C: Call>(&mut self, ticket: &Ticket<C>) -> Result<C::Reply> {
        self.until(|tester| tester.client.take_reply(ticket))
    }

    #[track_caller]
    fn call<C: Call>(&mut self, request: C) -> C::Reply {
        let ticket = self.client.submit(request);
        self.finish(&ticket).unwrap()
    }

    fn run(&mut self) {
        self.call(Run { processes: both(), options: RunOptions::default() });
    }

    fn wait(&mut self, targets: IdSet) {
        assert!(matches!(
            self.call(Wait { targets: PtSet::whole(&targets), any: false, timeout: None }),
            WaitEnd::Settled
        ));
    }

    fn integers(&mut self, expression: &str) -> Vec<(IdSet, i128)> {
        let replies = self.call(of_both(queries::Print {
            expression: Source::new(expression),
            presentation: Default::default(),
            drops_result: false,
        }));
        let integer = |value| if let Value::Integer { value, .. } = value { value } else { panic!("{value:?}") };
        replies.answers.into_iter().map(|(set, answer)| (set.processes(), integer(answer.value))).collect()
    }

    fn session_events(&self) -> impl Iterator<Item = &SessionEvent> {
        self.events.iter().filter_map(|event| if let ServiceEvent::Session(event) = event { Some(event) } else { None })
    }

    /// The processes that have had such an event.
    fn having(&self, is_meant: impl Fn(&ProcessEvent) -> bool) -> IdSet {
        let lists =
            self.session_events().filter_map(|it| if let SessionEvent::Processes(all) = it { Some(all) } else { None });
        IdSet::union_of(lists.flatten().filter(|(_, event)| is_meant(event)).map(|(set, _)| set.processes()))
    }

    fn output(&self) -> Vec<u8> {
        let lines = |event: &SessionEvent| {
            if let SessionEvent::Output { lines, .. } = event { lines.clone() } else { Vec::new() }
        };
        self.session_events().flat_map(lines).collect()
    }
}

fn both() -> IdSet {
    IdSet::range(0, 1)
}

fn of_both<Q>(query: Q) -> Inspect<Q> {
    Inspect { set: PtSet::whole(&both()), each_thread: false, pauses: false, query }
}

fn break_in(function: &str, log: Option<&str>) -> AddActionpoint {
    let location = Location { module: None, file: None, spot: Spot::Procedure(function.to_owned()) };
    let (kind, reaction) = (Kind::Break { location }, Reaction { log: log.map(Source::new), ..Reaction::default() });
    AddActionpoint { kind, reaction, trigger: PtSet::all(), stop_set: PtSet::default(), is_enabled: true }
}

#[test]
fn one_client_debugs_a_job_while_another_watches() {
    alone(|| {
        let mut driver = Tester::open("laps.c", &[]);
        let mut watcher = driver.connect();
        let id = driver.call(break_in("lap", None));
        driver.run();
        driver.wait(both());
        assert_eq!(driver.integers("rank"), [(IdSet::one(0), 0), (IdSet::one(1), 1)]);
        let stacks = driver.call(of_both(queries::Stack { limit: 9, unfolded: false, with_arguments: false }));
        let functions: Vec<_> = stacks.answers[0].1.backtrace.levels.iter().map(|it| &*it.frame.function).collect();
        assert_eq!((stacks.answers.len(), functions), (1, vec!["lap", "main"]));

        let set = PtSet::whole(&both());
        let change = crate::protocol::Change::Assign { text: "laps = 18".to_owned(), force: false };
        driver.call(Change { set: set.clone(), each_thread: false, change });
        driver.call(Step { set, kind: StepKind::Finish, count: 1 });
        driver.wait(both());
        assert_eq!(watcher.integers("laps"), [(both(), 19)]);
        assert_eq!(watcher.client.overview().runnable(), both());

        driver.call(DeleteActionpoint { id, threads: PtSet::all() });
        let targets = driver.call(Resume { set: PtSet::whole(&both()) });
        driver.wait(targets.processes());
        driver.client.end(|event| driver.events.push(event));
        let late = watcher.client.submit(Threads { processes: both() });
        assert_eq!(watcher.finish(&late), Err(Error::SessionEnded));
        for tester in [driver, watcher] {
            let hit =
                |event: &_| matches!(event, ProcessEvent::Stopped(it) if it.cause == Cause::Breakpoints(vec![id]));
            assert_eq!(tester.having(hit), both());
            assert_eq!(tester.having(|event| *event == ProcessEvent::Exited(Exit::Status(0))), both());
            assert_eq!(tester.session_events().filter(|it| matches!(it, SessionEvent::Actionpoint(_))).count(), 2);
            assert_eq!(tester.output(), b"line 0\nline 0\n");
        }
    });
}

#[test]
fn a_second_client_is_served_while_the_first_waits() {
    alone(|| {
        let mut first = Tester::open("laps.c", &["1"]);
        let mut second = first.connect();
        first.run();
        let cancelled = first.client.submit(Wait { targets: PtSet::whole(&both()), any: false, timeout: None });
        let waiting = first.client.submit(Wait { targets: PtSet::whole(&both()), any: false, timeout: None });
        first.client.cancel(&cancelled);
        assert!(matches!(first.finish(&cancelled), Err(Error::Interrupted)));
        assert_eq!(second.call(Status { set: PtSet::all() })[1].state, State::Running);
        assert!(first.client.take_reply(&waiting).is_none());
        second.call(Halt { set: PtSet::whole(&both()) });
        assert!(matches!(first.finish(&waiting), Ok(WaitEnd::Settled)));
        assert_eq!(first.having(|event| matches!(event, ProcessEvent::Stopped(_))), both());
    });
}

#[test]
fn clients_on_several_threads_take_turns_at_the_loop() {
    alone(|| {
        let mut first = Tester::open("laps.c", &["1"]);
        first.run();
        let waiting = first.client.submit(Wait { targets: PtSet::whole(&both()), any: false, timeout: None });
        let (mut askers, mut last) = ([first.connect(), first.connect(), first.connect()], first.connect());
        let others = std::thread::spawn(move || {
            std::thread::scope(|scope| {
                for asker in &mut askers {
                    scope
                        .spawn(|| (0..200).for_each(|_| assert_eq!(asker.call(Status { set: PtSet::all() }).len(), 2)));
                }
            });
            last.call(Halt { set: PtSet::whole(&both()) });
        });
        assert!(matches!(first.finish(&waiting), Ok(WaitEnd::Settled)));
        others.join().unwrap();
    });
}

#[test]
fn a_long_read_shows_progress_lets_a_halt_pass_and_can_be_cancelled() {
    alone(|| {
        let mut tester = Tester::open("vast.c", &[]);
        tester.call(AddActionpoint { trigger: PtSet::process(0), ..break_in("scaled", None) });
        tester.run();
        tester.wait(IdSet::one(0));
        let query = queries::Summarise { expression: Source::new("cells[0:137000000000]") };
        let reading = tester.client.submit(Inspect { set: PtSet::process(0), ..of_both(query) });
        let progress = tester.until(|tester| match tester.events.last()? {
            ServiceEvent::Progress(_, progress) => Some(*progress),
            _ => None,
        });
        assert!(progress.done < progress.total && progress.total == 8 * 137_000_000_001, "{progress:?}");
        tester.call(Halt { set: PtSet::whole(&IdSet::one(1)) });
        assert!(tester.client.take_reply(&reading).is_none());
        tester.client.cancel(&reading);
        assert!(matches!(tester.finish(&reading), Err(Error::Interrupted)));
    });
}

#[test]
fn a_client_that_does_not_read_is_told_what_it_missed_and_holds_up_nobody() {
    alone(|| {
        let mut driver = Tester::open("laps.c", &[]);
        let mut idle = driver.connect();
        let id = driver.call(break_in("lap", Some("laps")));
        for _ in 0..MAX_UNREAD {
            driver.call(EnableActionpoint { id, threads: PtSet::all(), is_enabled: true });
        }
        driver.run();
        driver.wait(both());
        idle.call(FlushEvents {});
        let missed =
            idle.events.iter().map(|event| if let ServiceEvent::Missed(count) = event { *count as usize } else { 0 });
        let (missed, read) = (missed.sum::<usize>(), idle.session_events().count());
        assert!(read <= MAX_UNREAD && missed > 0, "{read} read, {missed} missed");
        assert_eq!(read + missed, driver.session_events().count());
        assert_eq!(idle.client.overview().ready(), both());
    });
}

#[test]
fn output_goes_on_when_the_client_that_paced_it_leaves() {
    alone(|| {
        std::fs::write("go", "").unwrap();
        let first = Tester::open("laps.c", &["100000"]);
        let mut second = first.connect();
        second.run();
        second.until(|tester| (!tester.output().is_empty()).then_some(()));
        drop(first);
        second.wait(both());
        assert_eq!(second.having(|event| *event == ProcessEvent::Exited(Exit::Status(0))), both());
    });
}

#[test]
fn a_client_that_defers_changes_sees_a_stop_only_when_it_waits() {
    alone(|| {
        let mut tester = Tester::open("laps.c", &[]);
        tester.call(break_in("lap", None));
        tester.run();
        tester.wait(both());
        let pids: Vec<_> = tester.call(Status { set: PtSet::all() }).iter().map(|row| row.pid.unwrap()).collect();
        let switches = || Vec::from_iter(pids.iter().map(|&pid| procfs::status(pid, "voluntary_ctxt_switches")));
        let before = switches();
        tester.client.defer_changes(true);
        tester.call(Resume { set: PtSet::whole(&both()) });
        // As an open page or an editor does.
        let onlooker = tester.connect();
        onlooker.client.submit(Wait { targets: PtSet::all(), any: false, timeout: None });
        while switches().iter().zip(&before).any(|(now, before)| now == before) {
            std::thread::yield_now();
        }
        for _ in 0..1000 {
            assert_eq!(tester.call(Resume { set: PtSet::whole(&both()) }).processes(), both());
            assert_eq!(tester.client.overview().running, both());
        }
        tester.wait(both());
        assert_eq!(tester.integers("laps"), [(both(), 1)]);
    });
}

#[test]
fn the_job_ends_with_its_last_client() {
    alone(|| {
        let mut tester = Tester::open("laps.c", &["1"]);
        tester.run();
        let pids: Vec<_> = tester.call(Status { set: PtSet::all() }).iter().map(|row| row.pid.unwrap()).collect();
        let exists = |pid| Path::new(&format!("/proc/{pid}")).exists();
        assert!(pids.len() == 2 && pids.iter().all(exists));
        drop(tester);
        assert!(!pids.iter().any(exists));
    });
}
