//! A value as it travels from the agent: typed, self-contained, and compared by its bits.

use std::cell::Cell;

use rustc_apfloat::ieee::{Double, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Absence;
use crate::debuginfo::RealFormat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Real {
    pub format: RealFormat,
    pub bits: u128,
}

/// One dimension of an array or a slice, in the program's own indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Axis {
    pub first: i64,
    pub step: i64,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub enum Value {
    /// `value` is the bits, for an unsigned one of 16 bytes.
    Integer {
        value: i128,
        size: u8,
        signed: bool,
    },
    Real(Real),
    Complex(Box<[Real; 2]>),
    Logical(bool),
    Character(u32),
    Enumerator {
        name: String,
        value: i128,
    },
    /// `address` is `None` for a function, which is the same in every rank wherever it was loaded.
    Pointer {
        address: Option<u64>,
        symbol: Option<String>,
        target: Option<Box<Value>>,
    },
    Text {
        bytes: Vec<u8>,
        is_cut: bool,
    },
    /// `actual_type` is set when it is not the declared one.
    Record {
        actual_type: Option<String>,
        fields: Vec<(String, Value)>,
    },
    /// Runs of equal elements, in the language's order. They may stop short of the end.
    Array {
        axes: Vec<Axis>,
        column_major: bool,
        runs: Vec<(u64, Value)>,
    },
    /// The first of `size` entries.
    Map {
        size: u64,
        entries: Vec<(Value, Value)>,
    },
    /// The first of the `size` items of a list, a tuple or a set of Python's.
    Sequence {
        class: String,
        size: u64,
        items: Vec<Value>,
    },
    /// What has no parts and is best told in words, such as an MPI handle or a pointer to a member.
    Described(String),
    /// Several expressions, each as it was typed.
    List(Vec<(String, Value)>),
    /// The result of a function that has none.
    Void,
    /// An empty `std::optional`, or Python's `None`.
    Nothing,
    Absent(Absence),
    /// A part that could not be read, inside a value that could.
    Unreadable(String),
    /// Left out to keep the answer small.
    Omitted,
}

/// Well beyond what an agent sends, and well within a thread's stack.
const MAX_NESTING: u32 = 100;

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// postcard has no limit on nesting of its own.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });
        let outer = DEPTH.replace(DEPTH.get() + 1);
        let too_deep = || Err(serde::de::Error::custom("a value is nested too deep"));
        let value = if outer < MAX_NESTING { Self::deserialize(deserializer) } else { too_deep() };
        DEPTH.set(outer);
        value
    }
}

fn convert<T: Float, S: FloatConvert<T>>(from: S) -> T {
    from.convert(&mut false).value
}

impl Real {
    pub fn from_f64(value: f64) -> Self {
        Self { format: RealFormat::Double, bits: value.to_bits().into() }
    }

    pub(super) fn from_bytes(format: RealFormat, bytes: &[u8]) -> Self {
        let (mut word, used) = ([0; 16], if format == RealFormat::Extended { 10 } else { format.size() as usize });
        word.iter_mut().zip(bytes).take(used).for_each(|(to, from)| *to = *from);
        Self { format, bits: u128::from_le_bytes(word) }
    }

    /// Exact: every other format fits in this one.
    pub fn widened(self) -> Quad {
        match self.format {
            RealFormat::Single => convert(Single::from_bits(self.bits)),
            RealFormat::Double => convert(Double::from_bits(self.bits)),
            RealFormat::Extended => convert(X87DoubleExtended::from_bits(self.bits)),
            RealFormat::Quad => Quad::from_bits(self.bits),
        }
    }

    pub fn rounded(value: Quad, format: RealFormat) -> Self {
        let bits = match format {
            RealFormat::Single => convert::<Single, _>(value).to_bits(),
            RealFormat::Double => convert::<Double, _>(value).to_bits(),
            RealFormat::Extended => convert::<X87DoubleExtended, _>(value).to_bits(),
            RealFormat::Quad => value.to_bits(),
        };
        Self { format, bits }
    }

    pub fn parse(text: &str, format: RealFormat) -> Option<Self> {
        let bits = match format {
            RealFormat::Single => text.parse::<f32>().ok()?.to_bits().into(),
            RealFormat::Double => text.parse::<f64>().ok()?.to_bits().into(),
            RealFormat::Extended => text.parse::<X87DoubleExtended>().ok()?.to_bits(),
            RealFormat::Quad => text.parse::<Quad>().ok()?.to_bits(),
        };
        Some(Self { format, bits })
    }

    pub fn to_f64(self) -> f64 {
        match self.format {
            RealFormat::Double => f64::from_bits(self.bits as u64),
            _ => Self::rounded(self.widened(), RealFormat::Double).to_f64(),
        }
    }
}

impl Axis {
    pub fn index(&self, position: u64) -> i64 {
        self.first.wrapping_add(self.step.wrapping_mul(position as i64))
    }

    /// The indices of the element that is `position`th in the language's order.
    pub fn indices(axes: &[Self], column_major: bool, mut position: u64) -> Vec<i64> {
        let mut indices = vec![0; axes.len()];
        for fastest in 0..axes.len() {
            let which = if column_major { fastest } else { axes.len() - 1 - fastest };
            indices[which] = axes[which].index(position % axes[which].count.max(1));
            position /= axes[which].count.max(1);
        }
        indices
    }

    /// The same as the language writes them: `[2][5]` or `(3,6)`.
    pub fn subscripts(axes: &[Self], column_major: bool, position: u64) -> String {
        Self::written(&Self::indices(axes, column_major, position), column_major)
    }

    pub(super) fn written(indices: &[i64], column_major: bool) -> String {
        let indices: Vec<String> = indices.iter().map(i64::to_string).collect();
        if column_major { format!("({})", indices.join(",")) } else { format!("[{}]", indices.join("][")) }
    }
}

impl Value {
    /// For comparing and charting numbers of any kind.
    pub fn to_f64(&self) -> Option<f64> {
        match self {
            Self::Integer { value, size: 16, signed: false } => Some(*value as u128 as f64),
            Self::Integer { value, .. } | Self::Enumerator { value, .. } => Some(*value as f64),
            Self::Real(real) => Some(real.to_f64()),
            Self::Logical(truth) => Some(f64::from(*truth)),
            Self::Character(code) => Some(f64::from(*code)),
            _ => None,
        }
    }

    /// Roughly how many parts it has.
    pub fn weight(&self) -> usize {
        1 + match self {
            Self::Text { bytes, .. } => bytes.len() / 32,
            Self::Pointer { target, .. } => target.as_deref().map_or(0, Self::weight),
            Self::Record { fields, .. } | Self::List(fields) => fields.iter().map(|(_, value)| value.weight()).sum(),
            Self::Array { runs, .. } => runs.iter().map(|(_, value)| value.weight()).sum(),
            Self::Sequence { items, .. } => items.iter().map(Self::weight).sum(),
            Self::Map { entries, .. } => entries.iter().map(|(key, value)| key.weight() + value.weight()).sum(),
            _ => 0,
        }
    }
}
