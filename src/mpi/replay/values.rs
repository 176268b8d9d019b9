//! The values that `hpd compare --at` takes at each arrival, on their way through files; and what a difference is.
//!
//! Each job, rank and expression has a file. An arrival is the length of its `Arrival`, that, and its elements. The files
//! last only as long as the comparison.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::elements::Element;
use crate::debuginfo::{Encoding, RealFormat};
use crate::inspect::expr::Source;
use crate::inspect::{Absence, Axis, Context, FrameInfo, InspectError, NumberLayout};

const MAX_ARRIVAL_BYTES: u64 = 1 << 20;

/// The first place at which a rank of the second job does not do as the first job did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    pub rank: u32,
    pub place: FrameInfo,
    /// Counts the rank's visits to that line from 1, or for a call, those on which it was made.
    pub arrival: Option<u64>,
    /// For a call: how often the rank has made it, from any line.
    pub times_called: Option<u64>,
    /// Counts all its calls or arrivals, and orders differences of which neither has caused the other.
    pub order: u64,
    pub subject: Subject,
    /// Of an element, as the language writes subscripts.
    pub index: Option<String>,
    pub left: Operand,
    pub right: Operand,
    /// What may explain it.
    pub hint: Option<String>,
}

impl Difference {
    /// Whether the first job never came so far.
    pub fn is_past_first_job(&self) -> bool {
        matches!(&self.left, Operand::Text(text) if text == NO_ARRIVAL)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Subject {
    Call(String),
    Expression(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Operand {
    Number(String),
    /// For anything but a value that differs.
    Text(String),
    /// No element of the first job is its counterpart.
    Missing,
    /// It may well agree, so this is where the comparison ends with no answer.
    OptimisedOut,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Shape {
    Numbers {
        element: Element,
        /// 2 for a complex number.
        parts: u64,
        axes: Vec<Axis>,
        is_column_major: bool,
    },
    /// With why the expression could not be evaluated.
    Unknown(String),
    OptimisedOut,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Arrival {
    /// As in `Difference`.
    pub order: u64,
    pub place: FrameInfo,
    pub shape: Shape,
}

impl From<NumberLayout> for Shape {
    fn from(NumberLayout { encoding, size, axes, is_column_major }: NumberLayout) -> Self {
        let real = |format| match format {
            RealFormat::Single => Element::Single,
            RealFormat::Double => Element::Double,
            RealFormat::Extended => Element::Extended,
            RealFormat::Quad => Element::Quad,
        };
        let (element, parts) = match encoding {
            Encoding::Integer { signed: true } | Encoding::Character { signed: true } => (Element::Signed(size), 1),
            Encoding::Integer { .. } | Encoding::Character { .. } | Encoding::Logical => (Element::Unsigned(size), 1),
            Encoding::Real(format) => (real(format), 1),
            Encoding::Complex(format) => (real(format), 2),
        };
        Self::Numbers { element, parts, axes, is_column_major }
    }
}

impl From<InspectError> for Shape {
    fn from(error: InspectError) -> Self {
        match error {
            InspectError::Absent(Absence::OptimisedOut) => Self::OptimisedOut,
            other => Self::Unknown(other.to_string()),
        }
    }
}

impl Shape {
    /// Of whole numbers, real or complex.
    pub fn count(&self) -> u64 {
        match self {
            Self::Numbers { axes, .. } => axes.iter().fold(1, |count, axis| axis.count.saturating_mul(count)),
            Self::Unknown(_) | Self::OptimisedOut => 0,
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Numbers { element, parts, .. } => self.count().saturating_mul(parts * element.size() as u64),
            Self::Unknown(_) | Self::OptimisedOut => 0,
        }
    }

    /// Of the number at this position. A scalar has none.
    pub fn index(&self, position: u64) -> Option<String> {
        let Self::Numbers { axes, is_column_major, .. } = self else { return None };
        (!axes.is_empty()).then(|| Axis::subscripts(axes, *is_column_major, position))
    }

    /// Two that have the same description can be compared, whatever their bounds.
    pub fn describe(&self) -> Operand {
        match self {
            Self::Numbers { element, parts, .. } => Operand::Text(element.counted(self.count() * parts)),
            Self::Unknown(why) => Operand::Text(format!("no value ({why})")),
            Self::OptimisedOut => Operand::OptimisedOut,
        }
    }
}

/// It keeps no descriptor open, since a node may have thousands of ranks.
pub struct ValueFile {
    path: PathBuf,
    /// Where the next arrival starts.
    offset: u64,
    pub arrivals: u64,
}

fn shape_of(context: &Context<'_>, expression: &Source) -> Shape {
    let layout = expression.read(context.language).map_err(Into::into).and_then(|expr| context.number_layout(expr));
    layout.map_or_else(|error: InspectError| error.into(), Shape::from)
}

/// Gives `visit` the elements in pieces, until it returns false. Gives why, if they cannot all be read.
fn scan(context: &Context<'_>, expression: &Source, visit: impl FnMut(&[u8]) -> bool) -> Option<Shape> {
    let scanned = expression.read(context.language).map_err(Into::into).and_then(|it| context.scan_numbers(it, visit));
    scanned.err().map(|error: InspectError| error.into())
}

impl ValueFile {
    /// `number` counts the expressions of all lines.
    pub fn new(directory: &Path, is_first_job: bool, rank: u32, number: usize) -> Self {
        let path = directory.join(format!("{}-{rank}-{number}", if is_first_job { "first" } else { "second" }));
        Self { path, offset: 0, arrivals: 0 }
    }

    fn put(
        &self,
        file: &File,
        arrival: &Arrival,
        elements: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<u64> {
        let (mut out, head) = (BufWriter::new(file), postcard::to_stdvec(arrival).map_err(io::Error::other)?);
        out.seek(SeekFrom::Start(self.offset))?;
        out.write_all(&[&(head.len() as u64).to_le_bytes()[..], &head].concat())?;
        elements(&mut out).and_then(|()| out.stream_position())
    }

    pub fn append(&mut self, context: &Context<'_>, expression: &Source, order: u64) -> io::Result<()> {
        let file = File::options().write(true).create(true).truncate(false).open(&self.path)?;
        let mut arrival = Arrival { order, place: context.thread.place(), shape: shape_of(context, expression) };
        let mut unreadable = None;
        let mut end = self.put(&file, &arrival, |out| {
            let mut written = Ok(());
            if matches!(arrival.shape, Shape::Numbers { .. }) {
                unreadable =
                    scan(context, expression, |bytes| out.write_all(bytes).map_err(|it| written = Err(it)).is_ok());
            }
            written
        })?;
        if let Some(why) = unreadable {
            arrival.shape = why;
            end = self.put(&file, &arrival, |_| Ok(()))?;
            file.set_len(end)?;
        }
        (self.offset, self.arrivals) = (end, self.arrivals + 1);
        Ok(())
    }

    /// Moves on to the next arrival, and gives it with its elements. `None` at the end.
    pub(super) fn next(&mut self) -> io::Result<Option<(Arrival, impl Read + use<>)>> {
        let file = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        let size = file.metadata()?.len();
        let (mut reader, mut length, mut head) = (BufReader::new(file), [0; 8], Vec::new());
        if reader.seek(SeekFrom::Start(self.offset))? + 8 > size {
            return Ok(None);
        }
        reader.read_exact(&mut length)?;
        (&mut reader).take(u64::from_le_bytes(length).min(MAX_ARRIVAL_BYTES)).read_to_end(&mut head)?;
        let arrival: Arrival = postcard::from_bytes(&head).map_err(io::Error::other)?;
        let bytes = arrival.shape.bytes();
        (self.offset, self.arrivals) = ((self.offset + 8 + head.len() as u64).saturating_add(bytes), self.arrivals + 1);
        if self.offset > size {
            Err(io::ErrorKind::UnexpectedEof.into())
        } else {
            Ok(Some((arrival, reader.take(bytes))))
        }
    }

    /// Whether any arrival had a value, or else why the last had none. `None` if there was no arrival.
    pub fn has_any_value(mut self) -> io::Result<Option<std::result::Result<(), UnknownValue>>> {
        let mut outcome = None;
        while let Some((arrival, _)) = self.next()? {
            let Shape::Unknown(why) = arrival.shape else { return Ok(Some(Ok(()))) };
            outcome = Some(Err(UnknownValue(why)));
        }
        Ok(outcome)
    }

    /// Compares the first job's next arrival with the value now. With no `context`, the second job's rank has ended.
    pub fn compare(
        &mut self,
        context: Option<&Context<'_>>,
        (rank, expression, order): (u32, &Source, u64),
        tolerance: f64,
    ) -> io::Result<Option<Difference>> {
        let (arrival, recorded) = (self.arrivals + 1, self.next()?);
        let place = context.map(|it| it.thread.place()).or_else(|| Some(recorded.as_ref()?.0.place.clone()));
        let differ = |index, [left, right]: [Operand; 2]| {
            let (subject, arrival) = (Subject::Expression(expression.text.clone()), Some(arrival));
            place.clone().map(|place| Difference {
                rank,
                place,
                arrival,
                times_called: None,
                order,
                subject,
                index,
                left,
                right,
                hint: None,
            })
        };
        let now = context.map(|context| shape_of(context, expression));
        let shapes = [recorded.as_ref().map(|it| &it.0.shape), now.as_ref()];
        let both_lack_values = shapes.iter().all(|shape| matches!(shape, Some(Shape::Unknown(_))));
        let texts = shapes.map(|shape| shape.map_or(Operand::Text(NO_ARRIVAL.to_owned()), Shape::describe));
        let (Some(context), Some((_, mut elements)), Some(shape @ Shape::Numbers { element, parts, .. })) =
            (context, recorded.filter(|_| texts[0] == texts[1]), &now)
        else {
            let agree = both_lack_values || texts[0] == texts[1] && texts[0] != Operand::OptimisedOut;
            return Ok(if agree { None } else { differ(None, texts) });
        };
        let (mut left, mut done, mut found) = (Vec::new(), 0, Ok(None));
        let unreadable = scan(context, expression, |right| {
            left.resize(right.len(), 0);
            found = elements.read_exact(&mut left).map(|()| {
                let (position, both) = (left != right).then(|| element.first_difference(&left, right, tolerance))??;
                Some((done + position as u64, both))
            });
            done += (right.len() / element.size()) as u64;
            matches!(found, Ok(None))
        });
        Ok(match (found?, unreadable) {
            (Some((position, both)), _) => {
                let part = if position % 2 == 0 { "real" } else { "imaginary" };
                let hint = (*parts == 2).then(|| format!("those are the {part} parts"));
                let found = differ(shape.index(position / parts), element.texts(both).map(Operand::Number));
                found.map(|found| Difference { hint, ..found })
            }
            (None, Some(why)) => differ(None, [texts[0].clone(), why.describe()]),
            (None, None) => None,
        })
    }
}

pub(super) const NO_ARRIVAL: &str = "no such arrival";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UnknownValue(String);
