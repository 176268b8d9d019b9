//! Arithmetic on whole arrays. A result is an array whose elements are worked out only when they are read.

use std::rc::Rc;
use std::sync::Arc;

use super::arrays::{Array, MAX_RANK, packed};
use super::context::Context;
use super::kernels::{self, Function, Input};
use super::number::Number;
use super::object::{Computation, Place};
use super::operand::Operand;
use super::scanning::TRANSPOSED_CHUNK_BYTES;
use super::{Result, fail};
use crate::debuginfo::{Encoding, Kind, Type};

/// Each operation reads through those inside it, on the stack.
const MAX_OPERATIONS: u32 = 64;
/// Worked out at a time, so that the operands of every operation stay in the cache.
const ELEMENTS_AT_ONCE: u64 = 16 << 10;

struct Formula<'a> {
    function: Function,
    /// Each array has its dimensions in the order in which the result lies.
    inputs: Vec<Input<'a>>,
    result: Arc<Type>,
    count: u64,
    depth: u32,
    is_transposed: bool,
}

impl Computation for Formula<'_> {
    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let size = self.result.size.unwrap_or(1);
        let (first, end) = (offset / size, offset.saturating_add(buffer.len() as u64).div_ceil(size));
        if end > self.count {
            return fail("there is no such element");
        }
        if buffer.len() as u64 != (end - first) * size {
            let mut whole = vec![0; ((end - first) * size) as usize];
            self.read(first * size, &mut whole)?;
            buffer.copy_from_slice(&whole[(offset % size) as usize..][..buffer.len()]);
            return Ok(());
        }
        let at_once = if self.is_transposed { TRANSPOSED_CHUNK_BYTES / 16 } else { ELEMENTS_AT_ONCE };
        let mut parts = (first..).step_by(at_once as usize).zip(buffer.chunks_mut((at_once * size) as usize));
        parts.try_for_each(|(start, part)| kernels::compute(&self.function, &self.inputs, start, &self.result, part))
    }

    fn announce_scan(&self, limit: u64) {
        let elements = limit / self.result.size.unwrap_or(1);
        for array in self.inputs.iter().filter_map(Input::array) {
            let is_whole = elements >= self.count;
            array.announce_scan(if is_whole {
                u64::MAX
            } else {
                elements.saturating_mul(array.first.ty.size.unwrap_or(1))
            });
        }
    }

    fn depth(&self) -> u32 {
        self.depth
    }

    fn is_transposed(&self) -> bool {
        self.is_transposed
    }
}

impl<'a> Array<'a> {
    /// The type of its elements as numbers. A `std::complex` or `std::atomic` is laid out as what it wraps.
    pub fn numeric(&self) -> Result<Arc<Type>> {
        let ty = self.first.plain_value().map_or(self.first.ty.clone(), |inner| inner.ty);
        match (&ty.kind, ty.size) {
            // C promotes such a bit field to int, whatever its sign.
            (Kind::Scalar(Encoding::Integer { .. }), Some(4))
                if self.first.bit_width().is_some_and(|width| width < 32) =>
            {
                Ok(Number::integer(0, 4, true).ty())
            }
            (Kind::Scalar(_) | Kind::Enumeration { .. }, Some(1..=32)) if ty.size == self.first.ty.size => Ok(ty),
            _ => fail(format!("elements of type {} are not numbers", ty.name)),
        }
    }

    /// If each element is an array that holds its own elements, adds its dimensions to this one's. It is an error if
    /// they lie elsewhere, since they are then not evenly spaced.
    pub fn absorb_elements(&mut self) -> Result<bool> {
        let Some(inner) = self.first.inner_elements()? else { return Ok(false) };
        (self.first, self.extents) = (inner.first, [&self.extents[..], &inner.extents].concat());
        Ok(true)
    }

    /// An array of fixed-size arrays, such as a slice of a pointer to rows, as one array.
    pub fn flattened(mut self) -> Self {
        while self.extents.len() <= MAX_RANK && self.absorb_elements().unwrap_or(false) {}
        self
    }

    /// `2 x 3`.
    pub fn shape_text(&self) -> String {
        self.extents.iter().map(|extent| extent.axis.count.to_string()).collect::<Vec<_>>().join(" x ")
    }

    /// Without the dimensions that have only one index, which do not change what pairs with what.
    fn squeezed(&self) -> Self {
        let extents = self.extents.iter().filter(|extent| extent.axis.count != 1).copied().collect();
        Self::new(self.first.clone(), extents, self.column_major)
    }
}

impl<'a> Context<'a> {
    /// The operand's elements, however they are nested.
    pub(super) fn elements(&self, operand: &Operand<'a>) -> Result<Option<Array<'a>>> {
        Ok(self.array(operand)?.filter(|array| !array.extents.is_empty()).map(Array::flattened))
    }

    /// Applies `function` to each element, or gives `None` if no operand is an array. The others must be numbers, or
    /// arrays of the same shape. The result has the indices of the first array.
    pub(super) fn on_elements(&self, function: Function, operands: &[Operand<'a>]) -> Result<Option<Array<'a>>> {
        let arrays = operands.iter().map(|operand| self.elements(operand)).collect::<Result<Vec<_>>>()?;
        let Some(model) = arrays.iter().flatten().next() else { return Ok(None) };
        let (count, shape) = (model.count()?, model.squeezed());
        let input = |(operand, array): (&Operand<'a>, &Option<Array<'a>>)| match array {
            None => self.number(operand).map(Input::Number),
            Some(array) if array.count().map(|_| array.squeezed().shape_text())? != shape.shape_text() => {
                fail(format!("the arrays differ in shape: {} and {}", model.shape_text(), array.shape_text()))
            }
            Some(array) => Ok(Input::Elements(array.squeezed().reordered(&shape.memory_order()), array.numeric()?)),
        };
        let inputs = operands.iter().zip(&arrays).map(input).collect::<Result<Vec<_>>>()?;
        let result = match &function {
            Function::Cast(ty) => ty.clone(),
            _ => {
                self.truth_typed(function.apply(&inputs.iter().map(Input::one).collect::<Result<Vec<Number>>>()?)?).ty()
            }
        };
        let depth_of =
            |array: &Array<'a>| if let Place::Computed(inner, _) = &array.first.place { inner.depth() } else { 0 };
        let depth = 1 + arrays.iter().flatten().map(depth_of).max().unwrap_or(0);
        if depth > MAX_OPERATIONS {
            return fail(format!("operations on arrays can be nested at most {MAX_OPERATIONS} deep"));
        }
        let extents = packed(&model.axes(), result.size.unwrap_or(1), model.memory_order().into_iter());
        let extents = extents.ok_or_else(|| "the result would be too large".to_owned())?;
        let is_transposed = inputs.iter().filter_map(Input::array).any(Array::is_transposed);
        let formula = Formula { function, inputs, result: result.clone(), count, depth, is_transposed };
        let first = self.frame_home().object(result, Place::Computed(Rc::new(formula), 0));
        Ok(Some(Array::new(first, extents, model.column_major)))
    }

    /// `array`, with each element converted as by a cast.
    pub(super) fn converted_elements(&self, array: Array<'a>, ty: Arc<Type>) -> Result<Array<'a>> {
        Ok(self.on_elements(Function::Cast(ty), &[Operand::Array(array.clone())])?.unwrap_or(array))
    }
}
