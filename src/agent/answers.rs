//! One thread's answer to each kind of query.

use super::process;
use crate::actionpoints::{self, Arming, Located};
use crate::debuginfo::Language;
use crate::inspect::{CodeLine, Context, Declaration, Examined, Frame, InspectError, Plot, Statistics};
use crate::protocol::queries::{
    Complete, Disassemble, Examine, FindArming, Locals, Locate, MoveFrame, Print, Registers, Sample, Stack, Summarise,
    Test, What,
};
use crate::protocol::{CurrentFrame, Frames, Respond, TypedValue, Variables};

type Result<T> = std::result::Result<T, InspectError>;

impl Respond<Print> for Context<'_> {
    fn respond(&self, query: &Print) -> Result<TypedValue> {
        let expr = query.expression.read(self.language)?;
        let (value, type_name) =
            if query.drops_result { self.carry_out(expr)? } else { self.print_with_type(expr, query.as_text)? };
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
    fn respond(&self, query: &Sample) -> Result<Plot> {
        self.plot(query.expression.read(self.language)?)
    }
}

impl Respond<Locals> for Context<'_> {
    fn respond(&self, query: &Locals) -> Result<Variables> {
        if self.frame.as_ref().is_none_or(|frame| frame.source.is_none()) {
            return Err(InspectError::OutOfScope("this frame has no debug information".to_owned()));
        }
        Ok(Variables { variables: self.locals(query.only_arguments), language: self.language })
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

impl Respond<Stack> for Context<'_> {
    fn respond(&self, query: &Stack) -> Result<Frames> {
        let arguments =
            |frame: &Frame| if query.with_arguments { self.in_frame_of(frame).locals(true) } else { Vec::new() };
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
                ("language", frame.source.as_ref().map(|source| source.language().name().to_owned())),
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

impl Respond<Locate> for Context<'_> {
    fn respond(&self, query: &Locate) -> Result<Located> {
        Ok(actionpoints::locate(&query.location, self.thread.target.modules()))
    }
}

impl Respond<FindArming> for Context<'_> {
    fn respond(&self, query: &FindArming) -> Result<Arming> {
        process::arming(self, query.expression.read(self.language)?, (query.length, query.on_reads))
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
