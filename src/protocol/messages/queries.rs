//! The questions that each thread of a set can be asked, with the type of each one's answer.

use std::hash::Hash;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::replies::{CurrentFrame, Frames, PartList, TypedValue, Variables};
use super::settings::Change;
use super::table::row_struct;
use crate::actionpoints::{Arming, Located};
use crate::checks::{BlockInfo, Checks, Finding, HeapUsage};
use crate::debuginfo::{Language, Location};
use crate::inspect::expr::{Expr, Source};
use crate::inspect::{
    ArrayShape, CodeLine, Declaration, Examined, InspectError, MpiCall, PlacedInstruction, Plot, PlotView,
    Presentation, RemoteValue, Root, Statistics, Step, Unit,
};
use crate::pt_set::{Classes, IdSet};
use crate::target::Address;

/// A row of the table below. Threads whose answers are equal form one class.
pub trait Query: Into<Question> {
    type Answer: Eq + Hash + Clone;

    /// `None` if `any` answers another kind of query.
    fn answer(any: Answer) -> Option<Self::Answer>;
}

/// Answers one kind of query for one thread.
pub trait Respond<Q: Query> {
    fn respond(&self, query: &Q) -> Result<Q::Answer, InspectError>;
}

pub type Answers = Classes<Result<Answer, InspectError>>;

/// What the threads that have answered `InspectError::NeedsCall` are to do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CallTask {
    Ask(Question),
    Change(Change),
}

/// A change has no answer.
pub type CallOutcomes = Classes<Result<Option<Answer>, InspectError>>;

impl CallTask {
    pub fn processes_named(&self) -> IdSet {
        match self {
            Self::Ask(question) => question.processes_named(),
            Self::Change(change) => change.processes_named(),
        }
    }
}

macro_rules! queries {
    ($($(#[$doc:meta])* $name:ident $({ $($fields:tt)* })? -> $answer:ty;)*) => {
        /// Any query, as it is sent.
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Question { $($name($name)),* }

        /// Any query's answer, as it is sent.
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Answer { $($name($answer)),* }

        impl Question {
            pub fn put_to<R: $(Respond<$name> +)*>(&self, responder: &R) -> Result<Answer, InspectError> {
                match self { $(Self::$name(query) => responder.respond(query).map(Answer::$name)),* }
            }

            pub fn name(&self) -> &'static str {
                match self { $(Self::$name(_) => stringify!($name)),* }
            }
        }

        $(
            row_struct!($(#[$doc])* $name $({ $($fields)* })?);

            impl From<$name> for Question {
                fn from(query: $name) -> Self {
                    Self::$name(query)
                }
            }

            impl Query for $name {
                type Answer = $answer;

                fn answer(any: Answer) -> Option<$answer> {
                    if let Answer::$name(answer) = any { Some(answer) } else { None }
                }
            }
        )*
    };
}

queries! {
    /// With `drops_result` it is a statement: a bare procedure is called, and a result of unknown type is no error.
    Print { expression: Source, presentation: Presentation, drops_result: bool } -> TypedValue;
    Test { condition: Source } -> bool;
    Summarise { expression: Source } -> Box<Statistics>;
    /// Reduces an array to the cells of a plot.
    Sample { expression: Source, view: Option<PlotView> } -> Box<Plot>;
    /// What `save` would write.
    Measure { expression: Source } -> ArrayShape;
    /// Copies the value of each text, which starts with the name of the process, for other nodes.
    CopyValues { process: u32, texts: Vec<(String, Language)> } -> Vec<Result<RemoteValue, InspectError>>;
    Locals { only_arguments: bool, presentation: Presentation } -> Variables;
    /// A page of what `path` leads to from `root`, in the frame with this number or the current one. It calls nothing.
    Parts { frame: Option<usize>, root: Root, path: Vec<Step>, page: Option<Range<u64>>, with_addresses: bool } -> PartList;
    /// The MPI call that the thread is in, without the arguments that are addresses, so that ranks merge.
    CurrentMpiCall -> Option<MpiCall>;
    /// With no names: the general registers, and with `has_vectors` those too.
    Registers { names: Vec<String>, has_vectors: bool } -> Variables;
    /// The function with this location or address in it, or else the current one.
    Disassemble { location: Option<Location>, address: Option<Source> } -> Vec<CodeLine>;
    Examine { address: Source, count: usize, unit: Unit } -> Examined;
    /// Gives fewer if it meets memory that cannot be read.
    ReadBytes { address: Address, count: usize } -> Vec<u8>;
    /// Gives fewer where hpd cannot tell how the code is divided.
    InstructionsAround { address: Address, before: usize, after: usize } -> Vec<PlacedInstruction>;
    /// Where each numbered frame goes on. A frame of Python's has no such address.
    FrameAddresses { limit: usize } -> Vec<Option<Address>>;
    Stack { limit: usize, unfolded: bool, with_arguments: bool } -> Frames;
    What { expression: Source, everywhere: bool, with_members: bool } -> Vec<Declaration>;
    /// Moves the current frame outward by this many, from where it is or with `from_top` from frame 0, and gives it.
    MoveFrame { outward: i64, from_top: bool, with_details: bool } -> CurrentFrame;
    MeasureHeap -> HeapUsage;
    FindBlock { pointer: Source } -> Option<BlockInfo>;
    /// Leaves out what `checks` suppresses.
    ScanHeap { leaks: bool, damage: bool, checks: Checks } -> Vec<Finding>;
    Locate { location: Location } -> Located;
    /// When a watchpoint on this expression would be armed.
    FindArming { expression: Source, length: Option<u64>, on_reads: bool } -> Arming;
    /// The program's own source files whose paths have `part` in them, in either letter case.
    SourceFiles { part: String, limit: usize } -> Vec<String>;
    /// `owner` is the expression whose member is being typed.
    Complete { owner: Option<String>, prefix: String, locations: bool } -> Vec<String>;
}

impl Question {
    /// Whether it may read enough memory to be answered by a worker, and so can be cancelled.
    pub fn may_be_long(&self) -> bool {
        !self.needs_no_frame() && !matches!(self, Self::MoveFrame(_))
    }

    /// Whether it makes another frame the current one.
    pub fn moves_frame(&self) -> bool {
        matches!(self, Self::MoveFrame(it) if it.from_top || it.outward != 0)
    }

    /// Whether its expression may call the program's functions.
    pub fn may_call(&self) -> bool {
        matches!(self, Self::Print(_) | Self::Test(_) | Self::Summarise(_) | Self::Sample(_) | Self::Examine(_))
    }

    /// The processes that its expression takes values from by name.
    pub fn processes_named(&self) -> IdSet {
        match self {
            Self::Print(Print { expression, .. })
            | Self::Parts(Parts { root: Root::Expression(expression), .. })
            | Self::Test(Test { condition: expression })
            | Self::Summarise(Summarise { expression })
            | Self::Sample(Sample { expression, .. })
            | Self::Measure(Measure { expression })
            | Self::What(What { expression, .. })
            | Self::FindBlock(FindBlock { pointer: expression })
            | Self::Examine(Examine { address: expression, .. })
            | Self::Disassemble(Disassemble { address: Some(expression), .. })
            | Self::FindArming(FindArming { expression, .. }) => Expr::processes_in(&expression.text),
            Self::Complete(Complete { owner, .. }) => owner.as_deref().map(Expr::processes_in).unwrap_or_default(),
            Self::CopyValues(CopyValues { process, .. }) => IdSet::one(*process),
            Self::Registers(_) | Self::Disassemble(_) | Self::CurrentMpiCall(_) => IdSet::default(),
            Self::ReadBytes(_) | Self::InstructionsAround(_) | Self::FrameAddresses(_) => IdSet::default(),
            Self::Parts(_) | Self::MeasureHeap(_) | Self::ScanHeap(_) | Self::SourceFiles(_) => IdSet::default(),
            Self::Locals(_) | Self::Stack(_) | Self::MoveFrame(_) | Self::Locate(_) => IdSet::default(),
        }
    }

    /// Whether it can be answered from the program's files alone.
    pub fn needs_no_frame(&self) -> bool {
        matches!(self, Self::Locate(_) | Self::What(_) | Self::FindArming(_) | Self::Complete(_) | Self::SourceFiles(_))
    }
}
