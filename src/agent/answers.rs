//! One thread's answer to each kind of query.

use super::process;
use crate::actionpoints::{self, Arming, Located};
use crate::debuginfo::Language;
use crate::inspect::{Context, Declaration, Frame, InspectError, Plot, Statistics};
use crate::protocol::queries::{
    Complete, FindArming, Locals, Locate, MoveFrame, Print, Sample, Stack, Summarise, Test, What,
};
use crate::protocol::{CurrentFrame, Frames, Respond, TypedValue, Variables};

type Result<T> = std::result::Result<T, InspectError>;

impl Respond<Print> for Context<'_> {
    fn respond(&self, query: &Print) -> Result<TypedValue> {
        let (value, type_name) = self.print_with_type(query.expression.read(self.language)?, query.as_text)?;
        Ok(TypedValue { value, type_name, language: self.language })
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
    fn respond(&self, _: &Locals) -> Result<Variables> {
        if self.frame.as_ref().is_none_or(|frame| frame.source.is_none()) {
            return Err(InspectError::OutOfScope("this frame has no debug information".to_owned()));
        }
        Ok(Variables { variables: self.locals(false), language: self.language })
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
        if query.everywhere { self.what_anywhere(text) } else { self.what(query.expression.read(self.language)?, text) }
    }
}

/// Only finds the frame. `Agent::inspect` then makes it the current one.
impl Respond<MoveFrame> for Context<'_> {
    fn respond(&self, query: &MoveFrame) -> Result<CurrentFrame> {
        let current = self.frame.as_ref().map_or(0, |frame| self.thread.number_of(frame));
        let wanted = (current as i64).saturating_add(query.outward);
        let (listing, ..) = self.thread.listing(wanted.max(0) as usize + 1);
        let last = listing.iter().rev().find_map(|listed| Some((listed.number?, listed)));
        let (number, listed) = last.ok_or_else(|| "this thread has no frames".to_owned())?;
        Ok(CurrentFrame { number, frame: listed.info(), was_clamped: number as i64 != wanted })
    }
}

impl Respond<Locate> for Context<'_> {
    fn respond(&self, query: &Locate) -> Result<Located> {
        Ok(actionpoints::locate(&query.location, self.thread.target.modules()))
    }
}

impl Respond<FindArming> for Context<'_> {
    fn respond(&self, query: &FindArming) -> Result<Arming> {
        process::arming(self, query.expression.read(self.language)?, query.length)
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
