//! A launcher for benchmarks and tests: many nodes in one process, with real links and relays and made-up ranks.

use std::io;
use std::os::unix::net::UnixStream;

use super::uplink;
use crate::debuginfo::{Language, SourceLine};
use crate::inspect::{Backtrace, FrameInfo, Level, Part, Shape, Step, Value};
use crate::mpi::Offer;
use crate::os;
use crate::protocol::network::Found;
use crate::protocol::stub::Hello;
use crate::protocol::{
    self, AgentReply, AgentRequest, Answer, Answers, Cause, CurrentFrame, Frames, FromAgent, Notice, PartList,
    Question, Stop, ToAgent, TypedValue, asks,
};
use crate::pt_set::{Classes, IdSet, PtSet};
use crate::rm_client::stub::Stub;
use crate::target::live::Exit;
use crate::target::{Pid, Signal};

/// Every so many ranks, one is somewhere else.
const STRAGGLERS: u32 = 1000;

fn frame(function: &str, line: u32) -> FrameInfo {
    FrameInfo { module: None, function: function.into(), line: Some(SourceLine { path: "simulated.c".into(), line }) }
}

fn stack(rank: u32) -> Backtrace {
    let top = if rank % STRAGGLERS == STRAGGLERS - 1 { "straggler" } else { "usual" };
    let levels = [top, "exchange", "solve", "main"].into_iter().enumerate();
    let level = |(number, name)| Level {
        number: Some(number),
        frame: frame(name, 10 * number as u32 + 10),
        arguments: Vec::new(),
    };
    Backtrace { levels: levels.map(level).collect(), ..Backtrace::default() }
}

/// Rank by rank, as a real agent does it.
fn answers(ranks: &IdSet, question: &Question) -> Answers {
    let mut answers = Answers::default();
    for rank in ranks.iter() {
        let value = Value::Integer { value: (rank / 32_768).into(), size: 4, signed: true };
        let answer = match question {
            Question::Stack(_) => Answer::Stack(Frames { backtrace: stack(rank), language: Language::C }),
            Question::MoveFrame(_) => {
                let frame = stack(rank).levels.swap_remove(0).frame;
                Answer::MoveFrame(CurrentFrame { number: 0, frame, was_clamped: false, details: Vec::new() })
            }
            Question::Parts(_) => {
                let (name, type_name, expression) = ("group".to_owned(), "int".to_owned(), None);
                let (step, shape) = (Step::Name(name.clone()), Shape::Leaf);
                let parts = vec![Part { name, step, value, type_name, expression, shape, address: None }];
                Answer::Parts(PartList { parts, language: Language::C })
            }
            Question::Locate(_) => Answer::Locate(Default::default()),
            _ => Answer::Print(TypedValue {
                value,
                type_name: "int".into(),
                from_source: Default::default(),
                language: Language::C,
            }),
        };
        answers.add_process(rank, Ok(answer));
    }
    answers
}

fn alike<T: Eq + std::hash::Hash>(ranks: &IdSet, what: T) -> Classes<T> {
    [(PtSet::whole(ranks), what)].into_iter().collect()
}

fn serve(link: &UnixStream, ranks: &IdSet, size: u32) -> io::Result<()> {
    let post = |notice| protocol::send(link, &FromAgent::Notice(notice));
    loop {
        let ToAgent::Request(number, request) = protocol::receive(link)? else { continue };
        let mut reply = AgentReply::Done;
        match request {
            AgentRequest::Expect { launch, .. } => ranks.iter().try_for_each(|rank| {
                let hello = Hello {
                    parent: None,
                    launch,
                    program: 0,
                    rank: Some(rank),
                    size: Some(size),
                    offer: Offer::read(|_| false),
                    tool: None,
                };
                post(Notice::Arrived { hello, pid: Pid(0), failure: None })
            })?,
            AgentRequest::Release(_) => post(Notice::Started(ranks.clone()))?,
            AgentRequest::Halt(asked) => {
                post(Notice::Stopped(alike(
                    &asked.intersection(ranks),
                    Stop { cause: Cause::Halted, frame: frame("usual", 10), is_in_mpi: false },
                )))?;
            }
            AgentRequest::Kill(asked) => {
                post(Notice::Exited(alike(&asked.intersection(ranks), Exit::Killed(Signal(libc::SIGKILL)))))?
            }
            AgentRequest::Inspect(asks::Inspect { set, question, .. }) => {
                reply = AgentReply::Inspect(answers(&set.processes().intersection(ranks), &question))
            }
            _ => {}
        }
        protocol::send(link, &FromAgent::Reply(number, reply))?;
    }
}

/// `stub` is what each rank would have been started as.
pub fn simulate(nodes: u32, ranks_each: u32, stub: &Stub) -> io::Result<()> {
    os::raise_file_limit();
    let (address, key) = (&stub.address, stub.address.key()?);
    let mut uplinks = Vec::new();
    for node in 0..nodes {
        let (host, (ours, agents)) = (format!("simulated{node}"), UnixStream::pair()?);
        let (channel, ranks) = (
            uplink::first_call(&address.contact, &key, &host)?,
            IdSet::range(node * ranks_each, (node + 1) * ranks_each - 1),
        );
        std::thread::Builder::new().spawn(move || serve(&agents, &ranks, nodes * ranks_each))?;
        uplinks.push(uplink::start(
            channel,
            key.clone(),
            uplink::introduction(host, Some(address.launch), Found::default())?,
            ours,
        )?);
    }
    // The panic hook has reported a panic already.
    uplinks.into_iter().for_each(|uplink| _ = uplink.join());
    Ok(())
}
