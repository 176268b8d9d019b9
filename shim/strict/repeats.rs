//! Spares a call that is like an earlier one from its site the checks that would give the same answers.

use alloc::rc::Rc;

use super::communicators::Communicator;
use super::messages::Message;
use super::transfers::{Buffer, Buffers};
use super::{Checker, Visit};
use crate::calls::{Flow, Length, MAX_ARGUMENTS, Role, Timing};
use crate::invocation::Invocation;
use crate::layout::ANY;

/// A site gets a plan at each multiple of so many passes. It is a prime, so that each call of a short cycle gets one.
pub const PASSES: u64 = 17;
/// For one site: enough for a loop over six neighbours with two grids.
const MAX_PLANS: usize = 12;

/// What followed from the arguments of a call that was valid.
pub struct Plan {
    arguments: Arguments,
    communicator: Option<Rc<Communicator>>,
    buffers: Buffers,
    /// For a send, or a receive with no wildcard.
    message: Option<Message>,
}

impl Plan {
    #[inline(always)]
    pub fn message_and_buffer(&self) -> Option<(&Message, &Buffer)> {
        self.message.as_ref().zip(self.buffers[0].as_ref())
    }
}

/// A send or a receive that is one of a run.
pub struct Repeat {
    /// Its site's index.
    pub site: usize,
    pub plan: Rc<Plan>,
    pub is_send: bool,
    makes_request: bool,
}

pub struct Arguments {
    words: [usize; MAX_ARGUMENTS],
    /// `Handles::generation` then.
    generation: u64,
}

impl Arguments {
    pub fn of(call: &Invocation<'_>, generation: u64) -> Self {
        Self { words: call.arguments, generation }
    }

    #[inline(always)]
    pub fn fit(&self, call: &Invocation<'_>, generation: u64) -> bool {
        self.generation == generation && (0..call.entry.arity).all(|index| self.words[index] == call.arguments[index])
    }
}

impl Checker {
    /// Returns whether the visit has got its communicator and its buffers from a plan.
    #[inline]
    pub fn follow_plan(&mut self, visit: &mut Visit<'_>) -> bool {
        let plan = self.sites.all[visit.site]
            .plans
            .iter()
            .find(|plan| plan.arguments.fit(visit.call, self.handles.generation));
        plan.map(|plan| (visit.communicator, visit.buffers) = (plan.communicator.clone(), plan.buffers.clone()))
            .is_some()
    }

    /// For a call that has been checked in full.
    #[inline]
    pub fn make_plan(&mut self, visit: &Visit<'_>) {
        let (call, operation) = (visit.call, &visit.operation);
        // What an array or a variable holds is not among the arguments.
        let reads_memory = || {
            call.entry
                .call
                .parameters
                .iter()
                .any(|it| it.length != Length::One || matches!(it.flow, Flow::InOut | Flow::Freed))
        };
        if !visit.times.is_multiple_of(PASSES)
            || !visit.is_valid
            || visit.buffers.iter().all(Option::is_none)
            || reads_memory()
        {
            return;
        }
        let is_plain = call.entry.timing != Timing::Persistent
            && !operation.synchronises
            && matches!(call.entry.role, Role::Message(_));
        let message = operation
            .outgoing
            .as_ref()
            .xor(operation.incoming.as_ref())
            .filter(|it| is_plain && it.peer != ANY && it.tag != ANY);
        let plans = &mut self.sites.all[visit.site].plans;
        plans.retain(|plan| plan.arguments.generation == self.handles.generation);
        plans.truncate(MAX_PLANS - 1);
        plans.insert(
            0,
            Rc::new(Plan {
                arguments: Arguments::of(call, self.handles.generation),
                communicator: visit.communicator.clone(),
                buffers: visit.buffers.clone(),
                message: message.filter(|_| call.entry.arity <= 7).cloned(),
            }),
        );
    }

    /// The short way for a send or a receive, while nothing else is going on in the rank.
    #[inline(always)]
    pub fn begin_repeat(&mut self, call: &Invocation<'_>, is_send: bool, makes_request: bool) -> Option<Repeat> {
        let is_quiet = self.pending.all.entries.is_empty() && self.windows.is_empty() && !self.watch.is_on();
        let index = (is_quiet && self.life.is_only_caller() && !self.steps.is_sampling(self.calls + 1))
            .then(|| self.sites.find(call))?
            .ok()?;
        let site = &self.sites.all[index];
        let plan = site.plans.iter().find(|plan| plan.arguments.fit(call, self.handles.generation))?;
        let (message, buffer) = plan.message_and_buffer()?;
        let is_harmless = !(site.times + 1).is_power_of_two()
            && self.sites.fits_its_block(buffer)
            && self.is_apart_from_repeated(message, buffer)
            && (!makes_request || self.can_list_request(call, buffer));
        is_harmless.then_some(())?;
        let rank = message.communicator.world_rank(message.peer);
        let is_in_run = match is_send {
            true => self.notes.extend_run((rank, message.stream, message.tag), message.origin.site, buffer.signature()),
            false => self.messages.has_no_receives() && self.notes.open_run(rank, message).is_some(),
        };
        is_in_run.then(|| self.life.enter_repeat(message.origin))?;
        let repeat = Repeat { site: index, plan: plan.clone(), is_send, makes_request };
        (self.calls, self.sites.all[index].times) = (self.calls + 1, site.times + 1);
        Some(repeat)
    }

    #[inline(always)]
    pub fn finish_repeat(&mut self, call: &Invocation<'_>, repeat: Repeat, has_succeeded: bool) {
        let (is_alone, site) = (self.life.leave_repeat(), repeat.site);
        match repeat {
            _ if !has_succeeded => _ = self.lose_repeat(call, &repeat),
            Repeat { makes_request: true, .. } => _ = self.list_request(call, repeat),
            Repeat { is_send: true, .. } => {}
            Repeat { plan, .. } => _ = self.take_from_run(&plan, self.calls),
        }
        if !self.life.is_only_caller() {
            self.enter_repeated_requests();
        } else if is_alone && !self.repeated.is_empty() {
            self.begin_watch(call, site);
        }
    }

    #[cold]
    fn lose_repeat(&mut self, call: &Invocation<'_>, repeat: &Repeat) -> Option<()> {
        if repeat.is_send {
            let rank = self.communicator(call.handle(5))?.world_rank(call.int(3));
            self.send_note(rank, super::channel::Body::MessageLost);
        } else {
            self.give_up_messages();
        }
        Some(())
    }

    /// The receive in this plan has taken its message. `position` is that of the call that posted it.
    #[inline(always)]
    pub fn take_from_run(&mut self, plan: &Plan, position: u64) -> Option<()> {
        self.take_notes();
        self.position = self.calls;
        let message = plan.message.as_ref()?;
        match self.notes.open_run(message.communicator.world_rank(message.peer), message) {
            Some(run) => {
                run.left -= 1;
                self.clock.assume_everything();
            }
            None => {
                let serial = self.post_receive(position, message.clone())?;
                self.complete_receive(serial, 0, self.calls);
            }
        }
        Some(())
    }
}
