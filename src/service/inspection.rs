//! Puts a typed query to a set of threads.

use std::hash::Hash;

use super::requests::{Call, InspectAny, Reply, Request};
use crate::inspect::InspectError;
use crate::protocol::Query;
use crate::pt_set::{Classes, PtSet};

/// A long read reports progress, and can be cancelled.
pub struct Inspect<Q> {
    pub set: PtSet,
    /// Otherwise each process answers once, in the thread that stands for it.
    pub each_thread: bool,
    /// Running processes stand still while they answer, and then go on.
    pub pauses: bool,
    pub query: Q,
}

/// What the threads that could answer said, in the order of their first members, and why the others could not.
pub struct Replies<T> {
    pub answers: Vec<(PtSet, T)>,
    pub failures: Classes<InspectError>,
}

impl<T: Eq + Hash> From<Classes<Result<T, InspectError>>> for Replies<T> {
    fn from(outcomes: Classes<Result<T, InspectError>>) -> Self {
        let (answers, failures) = outcomes.split();
        Self { answers: answers.into_sorted(), failures }
    }
}

impl<Q: Query> From<Inspect<Q>> for Request {
    fn from(Inspect { set, each_thread, pauses, query }: Inspect<Q>) -> Self {
        InspectAny { set, each_thread, pauses, question: query.into() }.into()
    }
}

impl<Q: Query> Call for Inspect<Q> {
    type Reply = Replies<Q::Answer>;

    fn reply(any: Reply) -> Option<Self::Reply> {
        let Replies { answers, failures } = InspectAny::reply(any)?.into();
        let answers = answers.into_iter().map(|(set, answer)| Some((set, Q::answer(answer)?)));
        Some(Replies { answers: answers.collect::<Option<_>>()?, failures })
    }
}
