//! The responses of the commands about the focus and named sets.

use schemars::JsonSchema;
use serde::Serialize;

use crate::pt_set::{Mode, PtSet, SetExpr};
use crate::render::data::Set;
use crate::render::labels::Labels;
use crate::render::response::Response;
use crate::render::text::Text;

#[derive(Serialize, JsonSchema)]
pub struct Focus {
    /// The focus as it is written, such as `[all]`.
    focus: String,
    /// Its members now.
    set: Set,
}

/// There is text only with `is_listing`.
pub fn focus(focus: SetExpr, members: PtSet, is_listing: bool, labels: Labels) -> Response<Focus> {
    let (written, now) = (focus.label(labels.mode), labels.label(&members));
    let text = match () {
        () if !is_listing => Text::default(),
        () if written == now => Labels::coloured(written),
        () => Labels::coloured(written).then(format!(" currently includes: {now}")),
    };
    Response::new(text, move || Focus { focus: focus.label(Mode::Multilevel), set: (&members).into() })
}

#[derive(Serialize, JsonSchema)]
pub struct Sets {
    /// The one that was named, or else all.
    sets: Vec<NamedSet>,
}

/// A set and its members.
#[derive(Serialize, JsonSchema)]
struct NamedSet {
    /// Its name, or else the set as it was written.
    name: String,
    /// Its members now.
    set: Set,
    /// Whether its members are fixed.
    frozen: bool,
}

/// Each has its name, its members and whether it is frozen. There is text only with `is_listing`.
pub fn sets(sets: Vec<(String, PtSet, bool)>, is_listing: bool, labels: Labels) -> Response<Sets> {
    let line = |(name, members, is_frozen): &(String, PtSet, bool)| {
        format!("{name}: {}{}", if *is_frozen { "" } else { "Set currently includes: " }, labels.label(members))
    };
    let named = |(name, members, frozen)| NamedSet { name, set: Set::from(&members), frozen };
    Response::new(Text::lines(sets.iter().filter(|_| is_listing).map(line)), move || Sets {
        sets: sets.into_iter().map(|set: (String, PtSet, bool)| named(set)).collect(),
    })
}

#[derive(Serialize, JsonSchema)]
pub struct Forgotten {
    /// The sets that were forgotten.
    names: Vec<String>,
}

pub fn forgotten(names: Vec<String>) -> Response<Forgotten> {
    Response::silent(|| Forgotten { names })
}

#[derive(Serialize, JsonSchema)]
pub struct Memberships {
    /// Each distinct answer once.
    classes: Vec<MembershipClass>,
}

/// Threads that are in the same sets.
#[derive(Serialize, JsonSchema)]
struct MembershipClass {
    /// The threads.
    set: Set,
    /// The sets that hold them.
    names: Vec<String>,
}

pub fn memberships(mut parts: Vec<(PtSet, Vec<String>)>, labels: Labels) -> Response<Memberships> {
    parts.sort_by_key(|(set, _)| set.first());
    let class = |(set, names): (PtSet, _)| MembershipClass { set: (&set).into(), names };
    Response::new(labels.each(&parts, |names| names.join(", ")), move || Memberships {
        classes: parts.into_iter().map(class).collect(),
    })
}
