//! Reads what the checker of `--strict` hands to the agent. A rank's memory may be damaged, so every size is checked.

use std::ops::Range;
use std::rc::Rc;

use bytemuck::Pod;
use clap::ValueEnum;

use super::buffer_variables::{BufferUse, ElementRun, name_of_address};
use super::buffering::{OrderSample, OrderStep};
use super::finding::{FindingKind, Found, Severity};
use super::merged::Unchecked;
use super::strict_layout::{self as layout, HERE, MAX_RUNS, MAX_STEPS, MAX_TEXT, PORTABLE, SUBJECT, Slice, gap};
use crate::debuginfo::{Origin, preloaded_name};
use crate::inspect::python::{PythonFrame, portable_python_site, python_site};
use crate::inspect::{Frame, SiteStack, ThreadView};
use crate::os::escape;
use crate::pt_set::{IdSet, ProcessId};
use crate::target::{Address, Mapped, ModuleFile, Target};

const MAX_FRAMES: usize = 200;
const OFFSET_BITS: u32 = 40;

pub struct StrictRecords<'a> {
    pub thread: Rc<ThreadView<'a>>,
    /// The process that has rank 0 of this one's world.
    pub first_of_world: u32,
}

pub fn unchecked_for(gap: usize) -> Option<Unchecked> {
    Some(match gap {
        gap::UNKNOWN_LIBRARY => Unchecked::UnknownMpi,
        gap::BETWEEN_RANKS => Unchecked::OnlySessions,
        gap::COMMUNICATOR => Unchecked::OtherCommunicators,
        gap::MESSAGES => Unchecked::UnpairedMessages,
        gap::DATATYPE => Unchecked::UnknownDatatypes,
        gap::BUFFERS => Unchecked::UnfollowedBuffers,
        gap::ACCESSES => Unchecked::UnfollowedAccesses,
        gap::UNWATCHED => Unchecked::Unwatched,
        gap::THREADED_ORDER => Unchecked::ThreadedOrder,
        _ => return None,
    })
}

fn number_of(file: &ModuleFile) -> u64 {
    u64::from(crc32fast::hash(file.path.as_os_str().as_encoded_bytes())) << OFFSET_BITS | PORTABLE
}

/// A return address in the form that every rank can resolve. If `frame` is Python's, its line stands for the address.
pub fn portable_site(target: &dyn Target, address: Address, frame: Option<&Frame>) -> u64 {
    if let Some(python) = frame.and_then(|frame| frame.python.as_ref()) {
        return portable_python_site(python) | PORTABLE;
    }
    let mapped = target.modules().at(address.plus(-1));
    mapped.map_or(PORTABLE, |mapped| number_of(mapped.file) | mapped.to_file(address).0 & ((1 << OFFSET_BITS) - 1))
}

pub fn read_record<T: Pod>(target: &dyn Target, address: u64) -> Option<T> {
    read_slice(target, Slice { address, length: 1 }, 1)?.pop()
}

pub fn read_slice<T: Pod>(target: &dyn Target, slice: Slice, most: usize) -> Option<Vec<T>> {
    let mut items = vec![T::zeroed(); most.min(slice.length as usize)];
    target.read(Address(slice.address), bytemuck::cast_slice_mut(&mut items)).ok().map(|()| items)
}

fn range([start, end]: [u64; 2]) -> Option<Range<Address>> {
    (end != 0).then_some(Address(start)..Address(end))
}

/// The function that has called MPI, if that is in one of the system's libraries.
fn library_caller(stack: &SiteStack) -> Option<String> {
    let (frame, file) =
        stack.0.iter().filter_map(|it| Some((it, it.mapped?.file))).find(|it| it.1.origin != Origin::Mpi)?;
    (file.origin == Origin::System
        && preloaded_name(&file.path).is_none()
        && !file.is_mpi4py()
        && frame.python.is_none())
    .then(|| format!("{} in {}", frame.info().function, file.name))
}

impl StrictRecords<'_> {
    pub fn text(&self, slice: Slice) -> String {
        let bytes = read_slice::<u8>(self.thread.target, slice, MAX_TEXT).unwrap_or_default();
        escape(&String::from_utf8_lossy(&bytes)).into_owned()
    }

    /// It is empty for a file that no rank on this node has loaded.
    pub fn stack_at(&self, site: u64) -> SiteStack {
        let (target, offset) = (self.thread.target, site & ((1 << OFFSET_BITS) - 1));
        let is_meant = |file: &ModuleFile| number_of(file) == site - offset;
        SiteStack(match site {
            HERE => self.thread.frames().take(MAX_FRAMES).collect(),
            _ if let Some(frame) = target.modules().recorder().and_then(|it| python_site(target, it, site)) => {
                vec![Frame::of_python(target, frame)]
            }
            _ if site & PORTABLE == 0 => Frame::returned_to(target, Address(site)),
            _ => {
                let own = target.modules().0.iter().copied().find(|mapped| is_meant(mapped.file));
                let others =
                    || ModuleFile::find(is_meant).map(|file| Mapped { start: Address(0), end: Address(0), file });
                let frames = |mapped: Mapped| {
                    Frame::returned_into(Some(mapped), mapped.to_loaded(crate::debuginfo::FileAddress(offset)))
                };
                let in_python =
                    || Vec::from_iter(PythonFrame::at_portable_site(site).map(|it| Frame::of_python(target, it)));
                own.or_else(others).map_or_else(in_python, frames)
            }
        })
    }

    /// `None` for a leak in a library that is not the user's.
    pub fn report(&self, report: &layout::Report) -> Option<Found> {
        let (kind, stack) = (FindingKind::from_str(&self.text(report.kind), false).ok()?, self.stack_at(report.site));
        let mut message = self.text(report.message);
        if let Some((before, (otherwise, after))) =
            message.split_once(SUBJECT).and_then(|it| Some((it.0, it.1.split_once('}')?)))
        {
            let name = name_of_address(&self.thread, Address(report.subject), Address(report.subject), true);
            message = format!("{before}{}{after}", name.as_deref().unwrap_or(otherwise));
        }
        message.extend(library_caller(&stack).map(|caller| format!(" (the call is made by {caller})")));
        let mut found = Found::new(kind, message, &stack);
        (found.finding.call, found.finding.count) =
            (Some(self.text(report.call)).filter(|it| it != "MPI"), report.count);
        found.finding.bytes = Some(report.bytes).filter(|&bytes| bytes > 0);
        found.finding.severity = if report.is_warning == 0 { Severity::Error } else { Severity::Warning };
        for related in report.related.iter().filter(|related| related.message.length > 0) {
            let ranks =
                related.rank.checked_sub(1).map(|rank| IdSet::one(self.first_of_world.wrapping_add(rank as u32)));
            found =
                found.relate_to(ranks.unwrap_or_default(), &self.text(related.message), &self.stack_at(related.site));
        }
        (kind != FindingKind::Leak || stack.own_frame().is_some()).then(|| found.explain_temporary(&stack))
    }

    pub fn buffer_use(&self, look: &layout::Look) -> Option<BufferUse> {
        let run = |run: layout::Run| ElementRun {
            address: Address(run.address),
            count: run.count,
            size: run.size.max(1).into(),
            class: run.class,
            name: self.text(run.name),
        };
        Some(BufferUse {
            call: self.text(look.call),
            amount: self.text(look.amount),
            address: Address(look.address),
            span: range(look.span)?,
            scattered_element: range(look.scattered_element),
            block: range(look.block),
            runs: read_slice(self.thread.target, look.runs, MAX_RUNS)?.into_iter().map(run).collect(),
        })
    }

    pub fn order_sample(&self, process: ProcessId, address: u64) -> Option<OrderSample> {
        let record: layout::Steps = read_record(self.thread.target, address)?;
        let (mut sites, mut places) = (Vec::new(), Vec::new());
        let convert = |step: layout::Step| {
            let places = step.sites.map(|site| {
                let index = sites.iter().position(|known| *known == (site, step.call.address)).unwrap_or_else(|| {
                    sites.push((site, step.call.address));
                    places.push((self.text(step.call), self.stack_at(site).place()));
                    places.len() - 1
                });
                index as u32
            });
            let layout::Step { kind, peer, key, started_at, awaited_at, .. } = step;
            OrderStep { kind, peer, key, started_at, awaited_at, places }
        };
        let steps = read_slice(self.thread.target, record.steps, 2 * MAX_STEPS)?.into_iter().map(convert).collect();
        Some(OrderSample { process, rank: record.rank, size: record.size, is_last: record.is_last != 0, places, steps })
    }
}
