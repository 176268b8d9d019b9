//! pbsdsh, which starts tasks through the job's MOM, and pbs_tmrsh, which stands in for ssh between virtual nodes.

use std::ffi::OsString;
use std::io::{self, BufReader};
use std::net::{Ipv4Addr, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use lexopt::{Arg, Parser, ValueExt};

use super::{Failure, Outcome, complain};
use crate::os::{self, OrLog};
use crate::pbs::dis::Reader;
use crate::pbs::tm::{self, STREAMS_VARIABLE};

fn variable(name: &str) -> Outcome<String> {
    std::env::var(name).map_err(|_| Failure::Other(format!("{name} is not set, so this is not inside a batch job")))
}

/// The node of each slot.
fn slots() -> Outcome<Vec<String>> {
    let path = variable("PBS_NODEFILE")?;
    let hosts = std::fs::File::open(&path).map_err(Into::into).and_then(crate::pbs::read_node_file);
    hosts.map_err(|why| Failure::Other(format!("cannot read {path}: {why}")))
}

struct TaskManager {
    link: BufReader<TcpStream>,
    header: tm::Header,
}

impl TaskManager {
    fn connect() -> Outcome<Self> {
        let header = tm::Header::new(
            variable("PBS_JOBID")?,
            variable("PBS_JOBCOOKIE")?,
            variable("PBS_TASKNUM")?.parse().unwrap_or(1),
        );
        let link = TcpStream::connect((Ipv4Addr::LOCALHOST, variable("PBS_MOMPORT")?.parse().unwrap_or(0)));
        Ok(Self {
            link: BufReader::new(link.map_err(|error| Failure::Other(format!("cannot reach the job's MOM: {error}")))?),
            header,
        })
    }

    /// For the commands whose result is one number.
    fn ask(&mut self, command: &tm::Command) -> Outcome<i64> {
        self.header.event += 1;
        let sent = self.header.request(command).send(self.link.get_ref());
        let mut reader = Reader::new(&mut self.link);
        let result = sent.and_then(|()| tm::read_success(&mut reader)).and_then(|()| reader.integer());
        result.map_err(|error| {
            Failure::Other(format!("the job's MOM refuses ({error}); the job may be ending, or PBS_JOBCOOKIE wrong"))
        })
    }
}

/// Returns the variable that makes tasks write where we do.
fn offer_own_streams() -> io::Result<OsString> {
    let (listener, name) = os::listen()?;
    listener.set_nonblocking(false)?;
    let offer = |link| os::send_streams(&link, [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()]);
    let work = move || {
        listener
            .incoming()
            .flatten()
            .filter(|link| os::is_own_user(link).is_some())
            .for_each(|link| _ = offer(link).or_log("pass the streams to a task"))
    };
    std::thread::Builder::new().spawn(work).map(|_| format!("{STREAMS_VARIABLE}={name}").into())
}

enum Choice {
    All,
    Copies(usize),
    Slot(usize),
    Node(String),
    EachNode,
}

impl Choice {
    fn among(self, slots: &[String]) -> Outcome<Vec<usize>> {
        let first_of = |node: &String| slots.iter().position(|other| other == node);
        let chosen = match self {
            Self::All => Some((0..slots.len()).collect()),
            Self::EachNode => Some((0..slots.len()).filter(|&slot| first_of(&slots[slot]) == Some(slot)).collect()),
            Self::Copies(count) => (count <= slots.len()).then(|| (0..count).collect()),
            Self::Slot(slot) => (slot < slots.len()).then(|| vec![slot]),
            Self::Node(node) => {
                Some(vec![first_of(&node).ok_or(Failure::Other(format!("the job has no node {node}")))?])
            }
        };
        chosen.ok_or_else(|| Failure::Other(format!("the job has only {} slots, numbered from 0", slots.len())))
    }
}

/// As Torque's, it names a task that fails and yet exits with 0.
pub(super) fn run(mut parser: Parser) -> Outcome {
    let (mut choice, mut variables, mut is_serial, mut is_verbose) = (Choice::All, Vec::new(), false, false);
    let setting = |(name, value): (OsString, OsString)| [name, value].join("=".as_ref());
    let words: Vec<_> = loop {
        match parser.next()?.ok_or(Failure::Usage("name a program".to_owned()))? {
            Arg::Short('c') => choice = Choice::Copies(parser.value()?.parse()?),
            Arg::Short('n') => choice = Choice::Slot(parser.value()?.parse()?),
            Arg::Short('h') => choice = Choice::Node(parser.value()?.string()?),
            Arg::Short('u') => choice = Choice::EachNode,
            Arg::Short('s') => is_serial = true,
            Arg::Short('v') => is_verbose = true,
            Arg::Short('o') => variables.push(offer_own_streams()?),
            Arg::Short('E') => variables.extend(std::env::vars_os().map(setting)),
            Arg::Short('e') => {
                variables.extend(parser.value()?.string()?.split(',').filter_map(|item| match item.contains('=') {
                    true => Some(item.into()),
                    false => Some(setting((item.into(), std::env::var_os(item)?))),
                }))
            }
            Arg::Value(program) => {
                break [program].into_iter().chain(parser.raw_args()?).map(OsString::into_vec).collect();
            }
            other => return Err(other.unexpected().into()),
        }
    };
    let variables: Vec<_> = variables.into_iter().map(OsString::into_vec).collect();
    let (mut manager, chosen) = (TaskManager::connect()?, choice.among(&slots()?)?);
    for together in chosen.chunks(if is_serial { 1 } else { usize::MAX }) {
        let mut tasks = Vec::new();
        for node in together.iter().map(|&slot| slot as u32) {
            tasks.push((
                node,
                manager.ask(&tm::Command::Spawn { node, words: words.clone(), variables: variables.clone() })? as u32,
            ));
            is_verbose.then(|| complain("pbsdsh", &format!("spawned task {node}")));
        }
        for (node, task) in tasks {
            let status = manager.ask(&tm::Command::Obit { node, task })?;
            (is_verbose || status != 0).then(|| complain("pbsdsh", &format!("task {node} exit status {status}")));
        }
    }
    Ok(())
}

/// Each node gets directories of its own, or Open MPI's daemons would take each other's files.
pub(super) fn remote_shell(mut parser: Parser) -> Outcome {
    let node = loop {
        match parser.next()?.ok_or(Failure::Usage("name a node".to_owned()))? {
            Arg::Value(node) => break node.string()?,
            Arg::Short('x' | 'n') => {}
            other => return Err(other.unexpected().into()),
        }
    };
    let is_it = |name: &String| *name == node || name.split('.').next() == Some(&node);
    let slot = slots()?.iter().position(is_it).ok_or_else(|| Failure::Other(format!("the job has no node {node}")))?;
    let directory = PathBuf::from(variable("PBS_NODEFILE")?).with_file_name(format!("tmp.{slot}"));
    std::fs::create_dir_all(&directory)?;
    let line = parser.raw_args()?.collect::<Vec<_>>().join(" ".as_ref());
    let names = [
        "TMPDIR",
        "OMPI_MCA_btl_vader_backing_directory",
        "OMPI_MCA_btl_sm_backing_directory",
        "OMPI_MCA_osc_sm_backing_directory",
        "OMPI_MCA_osc_rdma_backing_directory",
    ];
    Err(Command::new("/bin/sh").arg("-c").arg(line).envs(names.map(|name| (name, &directory))).exec().into())
}
