//! The short way for nonblocking sends and receives that are each one of a run, and for the wait that completes them.
//!
//! They stay in a short list, outside the checker's tables. Any call that is checked in full moves them there first.

use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::ops::Range;

use super::areas::common;
use super::messages::Message;
use super::operations::Operation;
use super::pending::{Pending, Start, returned_frames};
use super::repeats::{Arguments, PASSES, Plan, Repeat};
use super::requests::{Request, handles_of, make_distinct};
use super::transfers::Buffer;
use super::{Checker, Visit};
use crate::calls::roles::{RequestAction, Requests as Amount};
use crate::invocation::Invocation;

const MAX_LISTED: usize = 16;

struct Listed {
    handle: usize,
    plan: Rc<Plan>,
    position: u64,
    pending: Pending,
}

#[derive(Default)]
pub struct RepeatedRequests {
    /// In the order in which they were started.
    listed: Vec<Listed>,
    /// The handles of the current `Wait`, at their places.
    awaited: [usize; MAX_LISTED],
}

/// A wait for some of them.
pub struct Wait {
    site: usize,
    /// Their places in the list.
    places: Range<usize>,
}

impl RepeatedRequests {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    #[inline(always)]
    fn are_in_scope(&self) -> bool {
        returned_frames().is_none_or(|gone| self.listed.iter().all(|it| common(&it.pending.area.span, &gone).is_none()))
    }
}

impl Checker {
    /// Whether the listed ones give this message nothing to report, and no earlier receive to wait for.
    #[inline(always)]
    pub fn is_apart_from_repeated(&self, message: &Message, buffer: &Buffer) -> bool {
        let is_apart = |Listed { pending, .. }: &Listed| {
            let may_share = !pending.is_written && !buffer.is_written;
            (may_share || common(&pending.area.span, &buffer.span()).is_none())
                && !(buffer.is_written && pending.start.message == Some((message.peer, message.tag, true)))
        };
        self.repeated.is_empty() || self.repeated.listed.iter().all(is_apart) && self.repeated.are_in_scope()
    }

    /// Whether the request that the call makes can be listed, and overwrites no other.
    #[inline(always)]
    pub fn can_list_request(&self, call: &Invocation<'_>, buffer: &Buffer) -> bool {
        let (listed, old) = (&self.repeated.listed, call.handle(call.counted_back(0)));
        listed.len() < MAX_LISTED
            && buffer.datatype.is_dense
            && self.requests.by_handle.is_empty()
            && listed.iter().all(|it| it.handle != old)
    }

    #[inline(always)]
    pub fn list_request(&mut self, call: &Invocation<'_>, repeat: Repeat) -> Option<()> {
        let (last, site) = (call.counted_back(0), &self.sites.all[repeat.site]);
        let (message, buffer) = repeat.plan.message_and_buffer()?;
        let start = Start { origin: site.origin, message: Some((message.peer, message.tag, !repeat.is_send)) };
        let pending = self.pending.describe(start, buffer.area()?, buffer, site.times);
        if self.requests.is_shared(call.library, call.handle(last)) {
            if !repeat.is_send {
                return self.take_from_run(&repeat.plan, self.calls);
            }
            make_distinct(call.arguments[last]);
        }
        self.repeated.listed.push(Listed {
            handle: call.handle(last),
            plan: repeat.plan,
            position: self.calls,
            pending,
        });
        Some(())
    }

    /// Moves them to the checker's tables.
    #[inline(always)]
    pub fn enter_repeated_requests(&mut self) {
        if !self.repeated.is_empty() {
            let mut listed = core::mem::take(&mut self.repeated.listed);
            listed.drain(..).for_each(|it| self.enter_listed(it));
            self.repeated.listed = listed;
        }
    }

    #[inline(never)]
    fn enter_listed(&mut self, Listed { handle, plan, position, pending }: Listed) {
        let message = plan.message_and_buffer().map(|it| it.0.clone());
        let (origin, mut operation) = (pending.start.origin, Operation::default());
        if pending.is_written {
            operation.receive = message.clone().and_then(|it| self.post_receive(position, it));
            operation.incoming = message;
        } else {
            operation.outgoing = message;
        }
        operation.pending[0] = Some(self.pending.insert(pending));
        self.requests.by_handle.insert(handle, Request::active(position, origin, operation).into());
    }

    /// For a wait that is being checked in full.
    #[inline]
    pub fn note_valid_wait(&mut self, visit: &Visit<'_>, action: RequestAction) {
        if visit.times.is_multiple_of(PASSES) && matches!(action, RequestAction::Wait(Amount::One | Amount::All)) {
            self.sites.all[visit.site].wait = Some(Box::new(Arguments::of(visit.call, self.handles.generation)));
        }
    }

    /// `None` unless the call's requests follow each other in the list.
    #[inline(always)]
    pub fn begin_repeated_wait(&mut self, call: &Invocation<'_>, action: RequestAction) -> Option<Wait> {
        let index = (!self.repeated.is_empty() && self.life.is_only_caller()).then(|| self.sites.find(call))?.ok()?;
        let (site, listed) = (&mut self.sites.all[index], &self.repeated.listed);
        site.wait.as_ref().filter(|it| it.fit(call, self.handles.generation) && self.repeated.are_in_scope())?;
        let first =
            handles_of(call, action).next().and_then(|first| listed.iter().position(|it| it.handle == first))?;
        let mut wait = Wait { site: index, places: first..first };
        for handle in handles_of(call, action) {
            listed.get(wait.places.end).filter(|it| it.handle == handle)?;
            self.repeated.awaited[wait.places.end] = handle;
            wait.places.end += 1;
        }
        site.times += 1;
        self.life.enter_repeat(site.origin);
        Some(wait)
    }

    #[inline(always)]
    pub fn finish_repeated_wait(&mut self, call: &Invocation<'_>, wait: &Wait, has_succeeded: bool) {
        // A callback or another thread may have made a call meanwhile, which has emptied the list.
        let awaited = self.repeated.listed.get(wait.places.clone());
        // SAFETY: the bytes were the library's until now.
        if !has_succeeded || awaited.is_none_or(|all| all.iter().any(|it| unsafe { it.pending.has_changed() })) {
            let handles = self.repeated.awaited;
            return self.finish_in_full(call, wait.site, &handles[wait.places.clone()], has_succeeded);
        }
        self.calls += 1;
        for place in wait.places.clone() {
            let Listed { plan, position, pending, .. } = &self.repeated.listed[place];
            if pending.is_written {
                self.take_from_run(&plan.clone(), *position);
            }
        }
        match wait.places.end == self.repeated.listed.len() {
            true => self.repeated.listed.truncate(wait.places.start),
            false => drop(self.repeated.listed.drain(wait.places.clone())),
        }
        if self.life.leave_repeat() {
            self.begin_watch(call, wait.site);
        }
    }
}
