//! One thread's answer to each kind of query.

use super::process;
use crate::actionpoints::{self, Arming, Located};
use crate::checks::{BlockInfo, Finding, HeapUsage, damaged_blocks, leaks};
use crate::debuginfo::Language;
use crate::inspect::{
    ArrayShape, CodeLine, Context, Declaration, Examined, Frame, Heap, InspectError, MAX_REMOTE_BYTES, MpiCall,
    PlacedInstruction, Plot, RemoteValue, Statistics, Value,
};
use crate::protocol::queries::{
    Complete, CopyValues, CurrentMpiCall, Disassemble, Examine, FindArming, FindBlock, FrameAddresses,
    InstructionsAround, Locals, Locate, Measure, MeasureHeap, MoveFrame, Parts, Print, ReadBytes, Registers, Sample,
    ScanHeap, SourceFiles, Stack, Summarise, Test, What,
};
use crate::protocol::{CurrentFrame, Frames, PartList, Respond, TypedValue, Variables};
use crate::target::Address;

type Result<T> = std::result::Result<T, InspectError>;

impl Respond<Print> for Context<'_> {
    fn respond(&self, query: &Print) -> Result<TypedValue> {
        let expr = query.expression.read(self.language)?;
        let (value, type_name) =
            if query.drops_result { self.carry_out(expr)? } else { self.print_with_type(expr, query.presentation)? };
        Ok(TypedValue { value, type_name, from_source: self.evaluated_from_source(), language: self.language })
    }
}

impl Respond<Test> for Context<'_> {
    fn respond(&self, query: &Test) -> Result<bool> {
        self.is_true(query.condition.read(self.language)?)
    }
}

impl Respond<Summarise> for Context<'_> {
    fn respond(&self, query: &Summarise) -> Result<Box<Statistics>> {
        self.statistics(query.expression.read(self.language)?).map(Box::new)
    }
}

impl Respond<Sample> for Context<'_> {
    fn respond(&self, query: &Sample) -> Result<Box<Plot>> {
        self.plot(query.expression.read(self.language)?, query.view.as_ref()).map(Box::new)
    }
}

impl Respond<Locals> for Context<'_> {
    fn respond(&self, query: &Locals) -> Result<Variables> {
        let undescribed = || InspectError::OutOfScope("this frame has no debug information".to_owned());
        let variables = self.locals(query.only_arguments, query.presentation).ok_or_else(undescribed)?;
        Ok(Variables { variables, language: self.language })
    }
}

impl Respond<Parts> for Context<'_> {
    fn respond(&self, query: &Parts) -> Result<PartList> {
        let frame =
            query.frame.map(|it| self.thread.numbered_frame(it).ok_or_else(|| format!("there is no frame {it}")));
        let context = frame.transpose()?.map_or_else(|| self.clone(), |frame| self.in_frame_of(&frame));
        let parts = context.parts(&query.root, &query.path, query.page.clone(), query.with_addresses)?;
        Ok(PartList { parts, language: context.language })
    }
}

impl Respond<Measure> for Context<'_> {
    fn respond(&self, query: &Measure) -> Result<ArrayShape> {
        self.array_shape(query.expression.read(self.language)?)
    }
}

impl Respond<CopyValues> for Context<'_> {
    fn respond(&self, query: &CopyValues) -> Result<Vec<Result<RemoteValue>>> {
        let mut room = MAX_REMOTE_BYTES;
        let copy = |(text, language): &(String, Language)| {
            let value = self.copy_for_node(text, *language, room)?;
            room = room.checked_sub(value.size()).ok_or_else(RemoteValue::too_large)?;
            Ok(value)
        };
        Ok(query.texts.iter().map(copy).collect())
    }
}

impl Respond<CurrentMpiCall> for Context<'_> {
    fn respond(&self, _: &CurrentMpiCall) -> Result<Option<MpiCall>> {
        let mut call = self.mpi_call();
        call.iter_mut().for_each(|call| call.arguments.retain(|(_, value)| !matches!(value, Value::Pointer { .. })));
        Ok(call)
    }
}

impl Respond<Registers> for Context<'_> {
    fn respond(&self, query: &Registers) -> Result<Variables> {
        Ok(Variables { variables: self.registers(&query.names, query.has_vectors)?, language: Language::C })
    }
}

impl Respond<Disassemble> for Context<'_> {
    fn respond(&self, Disassemble { location, address }: &Disassemble) -> Result<Vec<CodeLine>> {
        let first_place = |location| {
            let places = actionpoints::resolve(location, self.thread.target.modules());
            places.first().map(|place| place.0).ok_or_else(|| format!("this process has no {location}"))
        };
        self.disassemble(match address {
            Some(address) => Some(self.address_in(address.read(self.language)?)?),
            None => location.as_ref().map(first_place).transpose()?,
        })
    }
}

impl Respond<Examine> for Context<'_> {
    fn respond(&self, query: &Examine) -> Result<Examined> {
        self.examine(query.address.read(self.language)?, query.count, query.unit)
    }
}

impl Respond<ReadBytes> for Context<'_> {
    fn respond(&self, query: &ReadBytes) -> Result<Vec<u8>> {
        Ok(self.readable_bytes(query.address, query.count))
    }
}

impl Respond<InstructionsAround> for Context<'_> {
    fn respond(&self, query: &InstructionsAround) -> Result<Vec<PlacedInstruction>> {
        Ok(self.instructions_around(query.address, query.before, query.after))
    }
}

impl Respond<FrameAddresses> for Context<'_> {
    fn respond(&self, query: &FrameAddresses) -> Result<Vec<Option<Address>>> {
        let numbered = self.thread.listing(query.limit).0.into_iter().filter(|listed| listed.number.is_some());
        Ok(numbered.map(|listed| listed.frame.python.is_none().then_some(listed.frame.pc)).collect())
    }
}

impl Respond<Stack> for Context<'_> {
    fn respond(&self, query: &Stack) -> Result<Frames> {
        // Of the frames that fold into an MPI call, only the one that stands for it has its arguments.
        let arguments = |frame: &Frame, is_numbered: bool| {
            let is_wanted = query.with_arguments && (is_numbered || frame.language().is_some());
            is_wanted.then(|| self.in_frame_of(frame).locals(true, Default::default())).flatten().unwrap_or_default()
        };
        Ok(Frames {
            backtrace: self.thread.backtrace(query.limit, query.unfolded, arguments),
            language: if query.with_arguments { self.language } else { Language::default() },
        })
    }
}

impl Respond<What> for Context<'_> {
    fn respond(&self, query: &What) -> Result<Vec<Declaration>> {
        let text = &query.expression.text;
        match query.everywhere {
            true => self.what_anywhere(text),
            false => self.what(query.expression.read(self.language)?, text, query.with_members),
        }
    }
}

/// Only finds the frame. `Agent::inspect` then makes it the current one.
impl Respond<MoveFrame> for Context<'_> {
    fn respond(&self, query: &MoveFrame) -> Result<CurrentFrame> {
        let current = self.frame.as_ref().filter(|_| !query.from_top).map_or(0, |frame| self.thread.number_of(frame));
        let wanted = (current as i64).saturating_add(query.outward);
        let (listing, ..) = self.thread.listing(wanted.max(0) as usize + 1);
        let last = listing.iter().rev().find_map(|listed| Some((listed.number?, listed)));
        let (number, listed) = last.ok_or_else(|| "this thread has no frames".to_owned())?;
        let (frame, named) = (&listed.frame, |address| {
            let name = self.thread.target.modules().name_of(address);
            name.map_or(address.to_string(), |name| format!("{address} <{name}>"))
        });
        let details = query.with_details.then(|| {
            [
                ("pc", Some(named(frame.pc))),
                ("frame address", frame.frame_address.map(named)),
                ("return address", self.thread.return_address(frame.depth).map(named)),
                ("language", frame.language().map(|language| language.name().to_owned())),
            ]
        });
        let details = details.into_iter().flatten().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        Ok(CurrentFrame {
            number,
            frame: listed.info(),
            was_clamped: number as i64 != wanted,
            details: details.collect(),
        })
    }
}

impl Respond<MeasureHeap> for Context<'_> {
    fn respond(&self, _: &MeasureHeap) -> Result<HeapUsage> {
        HeapUsage::of(&Heap::open(self.thread.target)?)
    }
}

impl Respond<FindBlock> for Context<'_> {
    fn respond(&self, query: &FindBlock) -> Result<Option<BlockInfo>> {
        BlockInfo::at(&Heap::open(self.thread.target)?, self.address_in(query.pointer.read(self.language)?)?)
    }
}

impl Respond<ScanHeap> for Context<'_> {
    fn respond(&self, query: &ScanHeap) -> Result<Vec<Finding>> {
        let heap = Heap::open(self.thread.target)?;
        let damage = if query.damage { damaged_blocks(&heap)? } else { Vec::new() };
        let all = damage.into_iter().map(|(_, found)| found).chain(if query.leaks {
            leaks(&heap, None)?
        } else {
            Vec::new()
        });
        Ok(all.filter(|found| !query.checks.suppresses(found)).map(|found| found.finding).collect())
    }
}

impl Respond<Locate> for Context<'_> {
    fn respond(&self, query: &Locate) -> Result<Located> {
        Ok(actionpoints::locate(&query.location, self))
    }
}

impl Respond<FindArming> for Context<'_> {
    fn respond(&self, query: &FindArming) -> Result<Arming> {
        process::arming(self, query.expression.read(self.language)?, (query.length, query.on_reads))
    }
}

impl Respond<SourceFiles> for Context<'_> {
    fn respond(&self, query: &SourceFiles) -> Result<Vec<String>> {
        Ok(self.source_files_with(&query.part).into_iter().take(query.limit).collect())
    }
}

impl Respond<Complete> for Context<'_> {
    fn respond(&self, query: &Complete) -> Result<Vec<String>> {
        Ok(match query.locations {
            true => Vec::from_iter(self.complete_location(&query.prefix)),
            false => Vec::from_iter(self.complete_name(query.owner.as_deref(), &query.prefix)),
        })
    }
}
