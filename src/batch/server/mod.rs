//! The batch server: it takes requests on its socket, keeps the jobs, and starts a MOM for each that the scheduler picks.

mod admission;
mod connection;
mod lifecycle;
mod requests;
mod status;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::fs::{File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crossbeam::channel::{Sender, unbounded};

use super::job::Job;
use super::logs::{self, Logs};
use super::monitor::Monitor;
use super::spool::Spool;
use crate::os::{self, OrLog};
use crate::pbs::{Demand, Home, VirtualNode, make_links};
use crate::rm_client::{process_tree, user_name};

/// How often the server tries again what a full disk or process table kept it from.
const TICK: Duration = Duration::from_secs(2);

struct Server {
    spool: Spool,
    logs: Logs,
    name: String,
    nodes: Vec<VirtualNode>,
    jobs: BTreeMap<u64, Job>,
    next_number: u64,
    /// The jobs that wait for nothing but slots. With the next three, this keeps the cost of a job from growing.
    queue: BTreeMap<u64, Demand>,
    running: BTreeSet<u64>,
    /// For each job, those that may be waiting for it.
    dependants: HashMap<u64, Vec<u64>>,
    /// In the order in which they ended.
    finished: VecDeque<u64>,
    /// Takes the number of a job whose MOM has gone.
    departures: Sender<u64>,
}

type Shared = Arc<Mutex<Server>>;

fn locked(server: &Shared) -> MutexGuard<'_, Server> {
    server.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The host's short name, which ends every job's id.
fn own_name() -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "-_".contains(*c);
    let name: String = os::host_name().chars().take_while(is_plain).collect();
    if name.is_empty() { "localhost".to_owned() } else { name }
}

impl Server {
    fn open(spool: Spool, nodes: Option<Vec<VirtualNode>>, departures: Sender<u64>) -> io::Result<Self> {
        let (name, remembered) = (own_name(), spool.remembered_nodes()?);
        let slots = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32);
        let nodes = nodes.or(remembered.clone()).unwrap_or_else(|| vec![VirtualNode { name: name.clone(), slots }]);
        (remembered.as_ref() != Some(&nodes)).then(|| spool.remember_nodes(Some(nodes.clone()))).transpose()?;
        make_links(&spool.0.commands())?;
        let logs = Logs { home: spool.0.clone(), owner: format!("{}@{name}", user_name()) };
        logs.server(&format!("Server Ready, pid = {}", std::process::id()));
        let (jobs, queue, running, dependants, finished) = Default::default();
        let mut server =
            Self { spool, logs, name, nodes, jobs, next_number: 1, queue, running, dependants, finished, departures };
        server.recover().map(|()| server)
    }

    fn monitor(&self) -> Monitor<'_> {
        Monitor { nodes: &self.nodes, running: self.running.iter().map(|number| &self.jobs[number]).collect() }
    }

    /// Running jobs go on. The nodes are forgotten, unless some job still counts on them.
    fn shut_down(&self) {
        if self.finished.len() == self.jobs.len() {
            self.spool.remember_nodes(None).or_log("forget the nodes");
        }
        self.spool.0.with_socket(|path| std::fs::remove_file(path)).or_log("remove the server's socket");
        self.logs.server("Server shutdown completed");
    }
}

fn listen(home: &Home) -> io::Result<UnixListener> {
    home.with_socket(|path| {
        // There may be no old socket. If one stays, binding fails and says so.
        _ = std::fs::remove_file(path);
        let listener = UnixListener::bind(path)?;
        std::fs::set_permissions(path, Permissions::from_mode(0o600)).map(|()| listener)
    })
}

/// `None` if another server has it.
fn lock(spool: &Spool) -> io::Result<Option<File>> {
    spool.make_directories()?;
    let file = File::options().append(true).create(true).open(spool.0.lock())?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        taken => Ok(taken.map(|()| Some(file))?),
    }
}

/// Standard input is a link to whoever started the server. It gets the reason for a failure, and then closes.
pub fn run(home: Home, nodes: Option<Vec<VirtualNode>>) -> io::Result<()> {
    process_tree::close_inherited_descriptors()?;
    os::raise_file_limit();
    logs::record_panics(&home);
    let (mut starter, spool, (departures, departed)) = (os::inherited_link()?, Spool(home), unbounded());
    let open = |lock| Ok((lock, Server::open(spool.clone(), nodes, departures)?, listen(&spool.0)?));
    let (_lock, server, listener) = match lock(&spool).and_then(|lock| lock.map(open).transpose()) {
        Ok(Some(opened)) => opened,
        Ok(None) => return Ok(()),
        Err(error) => return write!(starter, "{error}"),
    };
    let server = Arc::new(Mutex::new(server));
    connection::serve_all(listener, server.clone())?;
    drop(starter);
    loop {
        locked(&server).schedule();
        match departed.recv_timeout(TICK) {
            Ok(number) => locked(&server).collect(number),
            // Nobody can reach a server whose home has been removed.
            Err(_) if !spool.0.lock().exists() => return Ok(()),
            Err(_) => locked(&server).forget_old_jobs(),
        }
    }
}
