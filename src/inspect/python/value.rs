//! The result of a Python subexpression.

use std::rc::Rc;

use super::memory::Python;
use super::numpy::Elements;
use super::objects::{BODY, Builtin};
use crate::debuginfo::RealFormat;
use crate::inspect::arrays::Array;
use crate::inspect::home::Home;
use crate::inspect::number::Number;
use crate::inspect::object::Place;
use crate::inspect::operand::Operand;
use crate::inspect::stack::ThreadView;
use crate::inspect::{Result, fail};
use crate::target::Address;

/// The characters of a string that an expression works with.
const MAX_TEXT: u64 = 1 << 20;

/// An object that is left in its process.
#[derive(Clone)]
pub(super) struct PyObject<'a> {
    pub thread: Rc<ThreadView<'a>>,
    pub python: Rc<Python<'a>>,
    pub address: u64,
    pub builtin: Builtin,
}

#[derive(Clone)]
pub(super) enum PyValue<'a> {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(String),
    /// A list or a tuple that exists only in hpd.
    Items(Builtin, Rc<[PyValue<'a>]>),
    Object(PyObject<'a>),
    /// An array, a number of a kind that Python itself lacks, or a value of another language.
    Native(Rc<Operand<'a>>),
}

impl<'a> PyObject<'a> {
    pub fn new(thread: &Rc<ThreadView<'a>>, address: u64) -> Result<Self> {
        let Some(python) = thread.python().cloned() else { return fail("this process has no Python") };
        Ok(Self { builtin: python.builtin(address)?, thread: thread.clone(), python, address })
    }

    /// Another object of the same process.
    pub fn at(&self, address: u64) -> Result<PyValue<'a>> {
        Self::new(&self.thread, address)?.value()
    }

    fn array(&self, (ty, start, extents): Elements) -> Result<PyValue<'a>> {
        let first = Home::new(self.thread.clone(), None, None).object(ty, Place::Memory(Address(start)));
        PyValue::of_array(Array::new(first, extents, false))
    }

    /// One whose class has operators of its own stays an object, so that none of hpd's is applied to it.
    pub fn value(self) -> Result<PyValue<'a>> {
        let is_copied = self.builtin.is_copied_out();
        if is_copied && self.python.has_own_operators(self.address)? {
            Ok(PyValue::Object(self))
        } else {
            self.stored_value()
        }
    }

    /// Copies a number or a string out, and makes an array one of hpd's.
    pub fn stored_value(self) -> Result<PyValue<'a>> {
        let (python, address) = (&self.python, self.address);
        let real = |offset| python.word(address, offset).map(f64::from_bits);
        Ok(match self.builtin {
            Builtin::None => PyValue::None,
            Builtin::Bool => PyValue::Bool(python.integer(address)? != 0.into()),
            Builtin::Int if let Ok(Ok(value)) = python.integer(address).map(i128::try_from) => PyValue::Int(value),
            Builtin::Float => PyValue::Float(real(BODY)?),
            Builtin::Complex => {
                let [real, imaginary] = [real(BODY)?, real(BODY + 8)?].map(|part| Number::double(part).parts().0);
                Number::complex(real, imaginary, RealFormat::Double).into()
            }
            Builtin::Str if python.word(address, BODY)? <= MAX_TEXT => PyValue::Text(python.text(address, MAX_TEXT)?),
            Builtin::NumpyArray => self.array(python.numpy_array(address)?)?,
            Builtin::NumpyScalar if let Some(number) = python.numpy_scalar(address)? => {
                PyValue::of_numpy(Operand::Number(number))
            }
            Builtin::Other if let Some(elements) = python.standard_array(address)? => self.array(elements)?,
            _ => PyValue::Object(self),
        })
    }
}

impl From<Number> for PyValue<'_> {
    fn from(number: Number) -> Self {
        match number {
            Number::Logical(truth) => Self::Bool(truth),
            Number::Integer { value, .. } => Self::Int(value),
            Number::Real(_, RealFormat::Double) => Self::Float(number.to_f64()),
            other => Self::Native(Operand::Number(other).into()),
        }
    }
}

impl<'a> PyValue<'a> {
    /// With no dimensions it is its one element.
    pub fn of_array(array: Array<'a>) -> Result<Self> {
        Ok(Self::of_numpy(if array.extents.is_empty() {
            Operand::Number(array.element_at(0)?.number()?)
        } else {
            Operand::Array(array)
        }))
    }

    /// NumPy's integers keep their size, since they wrap round.
    pub fn of_numpy(operand: Operand<'a>) -> Self {
        match operand {
            Operand::Number(number) if !matches!(number, Number::Integer { .. }) => number.into(),
            other => Self::Native(other.into()),
        }
    }

    pub fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Items(Builtin::Tuple, items.into_iter().collect())
    }

    pub fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Bool(truth) => Some(truth.into()),
            Self::Int(value) => Some(value),
            Self::Native(ref operand) if let Operand::Number(Number::Integer { value, .. }) = **operand => Some(value),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match *self {
            Self::Float(value) => Some(value),
            Self::Int(value) => Some(value as f64),
            _ => self.as_number().filter(|number| !matches!(number, Number::Complex(..))).map(Number::to_f64),
        }
    }

    pub fn as_number(&self) -> Option<Number> {
        match *self {
            Self::Bool(truth) => Some(Number::Logical(truth)),
            Self::Int(value) => Some(Number::integer(value, if i64::try_from(value).is_ok() { 8 } else { 16 }, true)),
            Self::Float(value) => Some(Number::double(value)),
            Self::Native(ref operand) if let Operand::Number(number) = **operand => Some(number),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&Array<'a>> {
        let Self::Native(operand) = self else { return None };
        if let Operand::Array(array) = &**operand { Some(array) } else { None }
    }

    pub fn type_name(&self) -> String {
        let name = match self {
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Text(_) => "str",
            Self::Items(Builtin::List, _) => "list",
            Self::Items(..) => "tuple",
            Self::Object(object) => {
                return object.python.type_name(object.address).unwrap_or_else(|_| "unknown".to_owned());
            }
            _ if let Some(array) = self.as_array() => {
                return format!("array of {} {}", array.shape_text(), array.first.ty.name);
            }
            _ if let Some(Number::Complex(..)) = self.as_number() => "complex",
            _ if let Some(Number::Integer { size, signed, .. }) = self.as_number() => {
                return format!("numpy.{}int{}", if signed { "" } else { "u" }, 8 * u32::from(size));
            }
            _ if let Some(Number::Real(_, RealFormat::Single)) = self.as_number() => "numpy.float32",
            Self::Native(operand) => return operand.type_name(),
        };
        name.to_owned()
    }
}
