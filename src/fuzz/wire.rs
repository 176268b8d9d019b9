//! What comes from sockets: hpd's own messages, and PBS's.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::debuginfo::Language;
use crate::inspect::expr::Source;
use crate::inspect::{Axis, Real, Value};
use crate::pbs::batch::{self, Code, Message};
use crate::pbs::{Attributes, dis, tm};
use crate::protocol::console::{ToFront, ToJob};
use crate::protocol::network::{Down, Up};
use crate::protocol::{
    self, AgentReply, AgentRequest, Answer, Answers, FromAgent, Merged, Question, ToAgent, TypedValue, asks, queries,
    stub,
};
use crate::pt_set::{IdSet, PtSet};
use crate::render::ValueStyle;

const COOKIE: &str = "cookie";

fn decode<T: Serialize + DeserializeOwned>(body: &[u8]) -> Option<T> {
    let frame = [&(body.len() as u32).to_le_bytes(), body].concat();
    let (message, mut again) = (protocol::receive(&frame[..]).ok()?, Vec::new());
    protocol::send(&mut again, &message).unwrap();
    protocol::receive::<T>(&again[..]).expect("a message that was read can be passed on");
    Some(message)
}

/// The input is a message without its length.
pub(super) fn protocol(body: &[u8]) -> bool {
    if let (Some(FromAgent::Reply(_, reply)), Some(FromAgent::Reply(_, twin))) = (decode(body), decode(body)) {
        let mut merged = Merged::default();
        [reply, twin].into_iter().for_each(|reply| merged.add(reply));
        if let AgentReply::Inspect(answers) = merged.reply {
            for (set, answer) in answers.into_sorted() {
                set.to_string();
                if let Ok(Answer::Print(TypedValue { value, language, .. })) = answer {
                    ValueStyle::plain(language).text(&value);
                }
            }
        }
    }
    _ = (decode::<Down>(body), decode::<Up>(body), decode::<ToJob>(body), decode::<ToFront>(body));
    _ = (decode::<stub::Hello>(body), decode::<stub::Go>(body));
    decode::<ToAgent>(body).is_some() | decode::<FromAgent>(body).is_some()
}

pub(super) fn protocol_seeds() -> Vec<Vec<u8>> {
    let real = Value::Real(Real::from_f64(0.1));
    let axes = vec![Axis { first: 1, step: 1, count: 3 }; 2];
    let array = Value::Array { axes, column_major: true, runs: vec![(4, real.clone()), (5, Value::Character(65))] };
    let text = Value::Text { bytes: b"ok".into(), is_cut: false };
    let pointer = Value::Pointer { address: Some(16), symbol: None, target: Some(text.into()) };
    let map = Value::Map { size: 9, entries: vec![(Value::Integer { value: -7, size: 4, signed: true }, real)] };
    let record = Value::Record { actual_type: None, fields: vec![("p".into(), pointer), ("m".into(), map)] };
    let mut answers = Answers::default();
    answers.add(
        2,
        IdSet::range(0, 3),
        Ok(Answer::Print(TypedValue {
            value: array,
            type_name: "real(3,3)".into(),
            language: Language::Fortran,
            from_source: Default::default(),
        })),
    );
    answers.add_process(
        5,
        Ok(Answer::Print(TypedValue {
            value: record,
            type_name: "Cell".into(),
            language: Language::Cpp,
            from_source: Default::default(),
        })),
    );
    let question = Question::Print(queries::Print {
        expression: Source::new("a[1]"),
        presentation: Default::default(),
        drops_result: false,
    });
    let request = AgentRequest::Inspect(asks::Inspect {
        set: PtSet::all(),
        each_thread: true,
        samples: false,
        question,
        fetched: Default::default(),
    });
    let replies = [AgentReply::Inspect(answers), AgentReply::Stalled([1u32, 2, 5].into_iter().collect())];
    let replies = replies.map(|reply| postcard::to_stdvec(&FromAgent::Reply(1, reply)).unwrap());
    replies.into_iter().chain([postcard::to_stdvec(&ToAgent::Request(1, request)).unwrap()]).collect()
}

pub(super) fn dis(bytes: &[u8]) -> bool {
    let read_message = |bytes: &[u8]| {
        let mut reader = dis::Reader::new(bytes);
        reader.integer::<u8>().and_then(|_protocol| Message::read(&mut reader))
    };
    let message = read_message(bytes).map(|message| message.write().0);
    if let Ok(wire) = &message {
        assert_eq!(&read_message(wire).unwrap().write().0, wire, "a request reads back");
    }
    let task = tm::read_request(&mut dis::Reader::new(bytes), COOKIE);
    if let Ok((header, command)) = &task {
        let wire = header.request(command).0;
        assert_eq!(tm::read_request(&mut dis::Reader::new(&wire[..]), COOKIE).unwrap().1, *command);
    }
    let reply = batch::read_reply(&mut dis::Reader::new(bytes));
    message.is_ok() || task.is_ok() || reply.is_ok()
}

pub(super) fn dis_seeds() -> Vec<Vec<u8>> {
    let attributes = || Attributes::from_iter([("Job_Name", "ring"), ("Resource_List.nodes", "2:ppn=4")]);
    let requests = [
        batch::BatchRequest::Queue { destination: "batch".into(), attributes: attributes() },
        batch::BatchRequest::Script { chunk: 0, data: b"ls\n".into(), is_last: true },
        batch::BatchRequest::Hold("1.host".into(), attributes()),
        batch::BatchRequest::Signal("1.host".into(), "TERM".into()),
    ];
    let message = |request| Message { version: 2, user: "user".into(), request, extension: "x".into() }.write();
    let spawn = tm::Command::Spawn { node: 1, words: vec![b"ls".into()], variables: vec![b"A=1".into()] };
    let others = [
        tm::Header::new("1.host".into(), COOKIE.into(), 1).request(&spawn),
        batch::write_reply(2, &Err(Code::UnknownJob.because("7"))),
    ];
    requests.map(message).into_iter().chain(others).map(|writer| writer.0).collect()
}
