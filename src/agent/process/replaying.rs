//! Serves the requests of the replayer in one process.

use std::collections::HashMap;
use std::mem::offset_of;

use nix::errno::Errno;

use super::Process;
use crate::actionpoints::Reason;
use crate::agent::outbox::Outbox;
use crate::checks::{read_record, read_slice, strict_layout};
use crate::inspect::FrameInfo;
use crate::mpi::replay::layout::{Control, Departure, Header, MAX_THREADS, Posted, Slice, Unfinished, request};
use crate::mpi::replay::{Difference, Operand, Subject};
use crate::os::OrLog;
use crate::pbs::MAX_RANKS;
use crate::protocol::{Cause, Failure, Fault, Notice};
use crate::target::{Address, Control as _, Target, Tid};

const MAX_SITES: usize = 1 << 16;
const MAX_REQUESTS: usize = 1 << 18;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct TableSlot {
    request: u64,
    posted: Posted,
}

#[derive(Default)]
pub(super) struct Replaying {
    /// It follows a recording, so it can be run again to any moment.
    pub is_following: bool,
    pub(super) control: Option<Address>,
    /// The thread that waits at the end of its recording.
    at_end: Option<Tid>,
    has_passed_end: bool,
    /// The world ranks that it has asked about, and the address for the answer.
    question: Option<(Vec<i32>, u64)>,
}

fn as_checkers(Slice { address, length }: Slice) -> strict_layout::Slice {
    strict_layout::Slice { address, length }
}

impl Process {
    /// Call whenever the libraries change.
    pub(super) fn replay_site(&mut self) -> Option<(Address, Reason)> {
        let recorder = self.tracee.modules().recorder()?;
        self.replay.control = recorder.symbol("hpd_replay");
        recorder.symbol("hpd_replay_request").zip(Some(Reason::Replay))
    }

    pub(super) fn replay_control(&self) -> Control {
        self.replay.control.and_then(|address| read_record(&self.tracee, address.0)).unwrap_or_default()
    }

    /// `offset` is that of a field of `Control`.
    pub(super) fn set_replay_control(&mut self, offset: usize, value: u64) {
        let place = self.replay.control.map(|control| control.plus(offset as i64));
        place.map(|place| self.tracee.write(place, &value.to_ne_bytes()).or_log("write to the replayer"));
    }

    /// What the user's calls read or send is no part of the run.
    pub(super) fn pause_replayer(&mut self, is_paused: bool) {
        self.set_replay_control(offset_of!(Control, is_paused), is_paused.into());
    }

    pub(super) fn on_replay_request(&mut self, tid: Tid, outbox: &mut Outbox) -> Option<()> {
        let (id, registers) = (self.info.id, self.tracee.registers(tid).ok()?);
        let [what, argument, answer] = [0, 1, 2].map(|index| registers.argument(index));
        let value = match what as usize {
            request::THREAD => {
                if tid == self.info.pid.main_thread() {
                    self.await_first_landmark();
                }
                u64::from(self.info.number(tid)?) + 1
            }
            request::LEFT => self.on_departure(tid, &read_record(&self.tracee, argument)?, outbox),
            request::END if self.replay.has_passed_end => 0,
            request::END => {
                if self.replay.at_end.replace(tid).is_none() {
                    outbox.post(Notice::AtEndOfRecording(id));
                }
                1
            }
            request::CALL => return self.on_awaited_call(tid, outbox),
            request::OTHER_INPUTS => {
                let place = self.info.view(&self.tracee, tid).place();
                let line = place.line.map_or(place.function.to_string(), |line| line.to_string());
                let warning = format!(
                    "reads clocks or random numbers otherwise than the recorded run did, first at or before {line}; \
                     what it computes from them may differ"
                );
                outbox.warnings.add_process(id.0, warning);
                0
            }
            request::ARE_BLOCKED => {
                let ranks = read_slice(&self.tracee, read_record(&self.tracee, argument)?, MAX_RANKS as usize)?;
                self.replay.question = Some((ranks, answer));
                0
            }
            request::CANNOT_RECORD => {
                let cause =
                    if argument == 0 { "hpd does not know its MPI" } else { Errno::from_raw(argument as i32).desc() };
                outbox.post(Notice::CannotRecord(id, cause.to_lowercase().replace("mpi", "MPI")));
                0
            }
            _ => 0,
        };
        self.answer(answer, &[value])
    }

    /// The world ranks that it has just asked about, with the address for the answer.
    pub fn take_question_about_others(&mut self) -> Option<(Vec<i32>, u64)> {
        self.replay.question.take()
    }

    /// How often the call has been made from this line.
    fn arrivals_at(&self, tid: Tid, place: &FrameInfo, sites: &[[u64; 2]]) -> Option<u64> {
        let records = self.records(tid);
        let is_here =
            |site: u64| records.stack_at(site).own_frame().is_some_and(|frame| frame.info().line == place.line);
        let count = sites.iter().filter(|[site, _]| is_here(*site)).fold(0u64, |sum, it| sum.saturating_add(it[1]));
        (count > 0 && place.line.is_some()).then_some(count)
    }

    fn on_departure(&mut self, tid: Tid, departure: &Departure, outbox: &mut Outbox) -> u64 {
        let Departure { call, expected, actual, hint, element, sites } = *departure;
        let [call, expected, actual, hint] =
            [call, expected, actual, hint].map(|it| self.records(tid).text(as_checkers(it)));
        let (place, hint) = (self.info.view(&self.tracee, tid).place(), Some(hint).filter(|it| !it.is_empty()));
        let remark = hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
        let message = Some(format!("expected {expected}, but came to {actual}{remark}"));
        let [left, right] = [expected, actual].map(if element == 0 { Operand::Text } else { Operand::Number });
        let sites = read_slice::<[u64; 2]>(&self.tracee, as_checkers(sites), MAX_SITES).unwrap_or_default();
        let difference = Difference {
            rank: self.info.rank,
            arrival: self.arrivals_at(tid, &place, &sites),
            times_called: sites.iter().map(|[_, count]| *count).reduce(u64::saturating_add),
            place,
            order: self.replay_control().calls,
            subject: Subject::Call(if call.is_empty() { "exit".to_owned() } else { call }),
            index: element.checked_sub(1).map(|index| format!("[{index}]")),
            left,
            right,
            hint,
        };
        outbox.post(Notice::Differs(difference.into()));
        self.stop_for(tid, Cause::Failed(Failure { fault: Fault::LeftRecording, message }));
        1
    }

    /// Call when it has failed. Completes the recording with what the call that it is in has come to.
    pub(super) fn record_unfinished_call(&mut self) -> Option<()> {
        let address = Some(self.replay_control().unfinished).filter(|&address| address != 0)?;
        let call: Unfinished = read_record(&self.tracee, address)?;
        let requests = read_slice::<u64>(&self.tracee, as_checkers(call.requests), MAX_REQUESTS).unwrap_or_default();
        let table =
            read_slice::<TableSlot>(&self.tracee, as_checkers(call.posted), 4 * MAX_REQUESTS).unwrap_or_default();
        let posted: HashMap<_, _> = table.iter().map(|slot| (slot.request, slot.posted)).collect();
        let (width, mut outcome) = (call.slot_width.min(8) as usize, 0);
        for number in 0..call.sources.length.min(MAX_REQUESTS as u64) {
            let read = |address| read_record::<i32>(&self.tracee, address).and_then(|it| u64::try_from(it).ok());
            let Some(source) = read(call.sources.address.wrapping_add(number.wrapping_mul(call.stride))) else {
                continue;
            };
            let index = if call.indices == 0 { number } else { read(call.indices.wrapping_add(4 * number))? };
            outcome = if call.indices == 0 { source } else { index } + 1;
            let own = requests.get(index as usize).and_then(|request| posted.get(request));
            let Some(own) = own.filter(|it| it.slot != 0 && it.number % MAX_THREADS == call.thread) else { continue };
            let (place, mut present) = (call.header.wrapping_add(own.slot), [0; 8]);
            if self.tracee.read(Address(place), &mut present[..width]).is_ok() && present == [0; 8] {
                self.answer(place, &(source + 1).to_le_bytes()[..width]);
            }
        }
        let steps = read_record::<Header>(&self.tracee, call.header)?.steps;
        let outcome = if call.sources.length == 1 { outcome } else { 0 };
        self.answer(call.header + offset_of!(Header, failed_step) as u64, &[steps, outcome])
    }

    /// Does nothing unless it waits there. Once it is resumed, it runs on unrecorded.
    pub fn stop_at_end_of_recording(&mut self) {
        if let Some(tid) = self.replay.at_end.take() {
            self.replay.has_passed_end = true;
            self.stop_for(tid, Cause::Failed(Fault::EndOfRecording.into()));
        }
    }
}
