//! Applies one operation to a stretch of elements.
//!
//! `Function::apply` defines every result. The usual types take loops in the processor's own arithmetic, which must
//! give the same.

use std::sync::Arc;

use super::arrays::Array;
use super::number::{Number, wrap};
use super::scalar_functions::scalar_function;
use super::{Result, arithmetic};
use crate::debuginfo::{Encoding, Kind, RealFormat, Type};
use crate::inspect::expr::{Binary, Unary};

#[derive(Clone)]
pub(super) enum Function {
    Unary(Unary),
    Binary(Binary),
    /// One of hpd's own.
    Named(String),
    Cast(Arc<Type>),
}

pub(super) enum Input<'a> {
    Number(Number),
    /// With the type of its elements as numbers.
    Elements(Array<'a>, Arc<Type>),
}

impl Function {
    pub fn apply(&self, numbers: &[Number]) -> Result<Number> {
        match (self, numbers) {
            (Self::Named(name), _) => scalar_function(name, numbers),
            (Self::Binary(Binary::And), &[a, b]) => Ok(Number::Logical(a.is_true() && b.is_true())),
            (Self::Binary(Binary::Or), &[a, b]) => Ok(Number::Logical(a.is_true() || b.is_true())),
            (Self::Binary(operator), &[a, b]) => arithmetic::binary(*operator, a, b),
            (Self::Unary(operator), _) => arithmetic::unary(*operator, numbers[0]),
            (Self::Cast(_) | Self::Binary(_), _) => Ok(numbers[0]),
        }
    }
}

fn decoded<const N: usize, T>(bytes: &[u8], decode: impl Fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().map(|&element| decode(element)).collect()
}

fn store<const N: usize, T: Copy>(values: &[T], result: &mut [u8], encode: impl Fn(T) -> [u8; N]) {
    result.as_chunks_mut().0.iter_mut().zip(values).for_each(|(to, &value)| *to = encode(value));
}

fn map<T: Copy>(values: &mut [T], operation: impl Fn(T) -> T) {
    values.iter_mut().for_each(|value| *value = operation(*value));
}

fn zip<T: Copy>(left: &mut [T], right: &[T], operation: impl Fn(T, T) -> T) {
    left.iter_mut().zip(right).for_each(|(a, &b)| *a = operation(*a, b));
}

impl<'a> Input<'a> {
    pub fn array(&self) -> Option<&Array<'a>> {
        if let Self::Elements(array, _) = self { Some(array) } else { None }
    }

    /// A number of its type. For an array that is 1, with which no operation fails.
    pub fn one(&self) -> Result<Number> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::Elements(_, ty) => Ok(Number::decode(ty, &Number::long(1).encode(ty)?)?.as_operand(ty, None)),
        }
    }

    fn bytes(&self, start: u64, count: usize) -> Result<Vec<u8>> {
        let Self::Elements(array, ty) = self else { return Ok(Vec::new()) };
        let mut bytes = vec![0; count * ty.size.unwrap_or(1) as usize];
        array.read_packed(start, &mut bytes).map(|()| bytes)
    }

    fn integers(&self, start: u64, count: usize) -> Result<Vec<i128>> {
        let Self::Elements(_, ty) = self else { return Ok(vec![self.one()?.truncated()?; count]) };
        let (bytes, size) = (self.bytes(start, count)?, ty.size.unwrap_or(1) as usize);
        let mut values = match size {
            1 => decoded(&bytes, |bytes| u8::from_le_bytes(bytes).into()),
            2 => decoded(&bytes, |bytes| u16::from_le_bytes(bytes).into()),
            4 => decoded(&bytes, |bytes| u32::from_le_bytes(bytes).into()),
            _ => decoded(&bytes, |bytes| u64::from_le_bytes(bytes).into()),
        };
        match Number::decode(ty, &vec![0; size])? {
            Number::Integer { signed, .. } => map(&mut values, |value| wrap(value, 8 * size as u32, signed)),
            _ => map(&mut values, |value| (value != 0).into()),
        }
        Ok(values)
    }

    /// Each is exact in `format`. A complex element gives two.
    fn reals(&self, start: u64, count: usize, format: RealFormat) -> Result<Vec<f64>> {
        match (self, self.one()?) {
            (Self::Number(_), Number::Complex(real, imaginary, format)) => {
                Ok([real, imaginary].map(|part| Number::Real(part, format).to_f64()).repeat(count))
            }
            (Self::Number(_), number) => Ok(vec![Number::real(number.parts().0, format).to_f64(); count]),
            (Self::Elements(array, ty), one) if one.format() == Some(RealFormat::Double) => {
                let mut values = vec![0.0; count * ty.size.unwrap_or(8) as usize / 8];
                array.read_packed(start, bytemuck::cast_slice_mut(&mut values)).map(|()| values)
            }
            (_, one) if one.format().is_some() => {
                Ok(decoded(&self.bytes(start, count)?, |bytes| f32::from_le_bytes(bytes).into()))
            }
            _ if format == RealFormat::Single => {
                Ok(self.integers(start, count)?.into_iter().map(|it| (it as f32).into()).collect())
            }
            _ => Ok(self.integers(start, count)?.into_iter().map(|it| it as f64).collect()),
        }
    }
}

/// What is the same for integers and reals. A truth is 0 or 1. False if `function` is none of these.
fn in_any_type<T: Copy + PartialOrd + From<bool>>(function: &Function, a: &mut [T], b: &[T]) -> bool {
    let zero = T::from(false);
    match function {
        Function::Binary(Binary::Equal) => zip(a, b, |a, b| (a == b).into()),
        Function::Binary(Binary::NotEqual) => zip(a, b, |a, b| (a != b).into()),
        Function::Binary(Binary::Less) => zip(a, b, |a, b| (a < b).into()),
        Function::Binary(Binary::LessOrEqual) => zip(a, b, |a, b| (a <= b).into()),
        Function::Binary(Binary::Greater) => zip(a, b, |a, b| (a > b).into()),
        Function::Binary(Binary::GreaterOrEqual) => zip(a, b, |a, b| (a >= b).into()),
        Function::Binary(Binary::And) => zip(a, b, |a, b| (a != zero && b != zero).into()),
        Function::Binary(Binary::Or) => zip(a, b, |a, b| (a != zero || b != zero).into()),
        Function::Unary(Unary::Not) => map(a, |a| (a == zero).into()),
        Function::Cast(ty) if matches!(ty.kind, Kind::Scalar(Encoding::Logical)) => map(a, |a| (a != zero).into()),
        Function::Named(name) if name == "max" => zip(a, b, |a, b| if b > a { b } else { a }),
        Function::Named(name) if name == "min" => zip(a, b, |a, b| if b < a { b } else { a }),
        _ => return false,
    }
    true
}

fn in_integers(function: &Function, a: &mut [i128], b: &[i128]) -> bool {
    match function {
        Function::Binary(Binary::Add) => zip(a, b, i128::wrapping_add),
        Function::Binary(Binary::Subtract) => zip(a, b, i128::wrapping_sub),
        Function::Binary(Binary::Multiply) => zip(a, b, i128::wrapping_mul),
        Function::Unary(Unary::Negate) => map(a, i128::wrapping_neg),
        Function::Named(name) if name == "abs" => map(a, i128::wrapping_abs),
        _ => return in_any_type(function, a, b),
    }
    true
}

/// A single's result is the same as if it had been rounded only once, since a double has over twice its digits.
fn in_reals(function: &Function, a: &mut [f64], b: &[f64], result: &Type) -> bool {
    match function {
        Function::Binary(Binary::Add) => zip(a, b, |a, b| a + b),
        Function::Binary(Binary::Subtract) => zip(a, b, |a, b| a - b),
        Function::Binary(Binary::Multiply) => zip(a, b, |a, b| a * b),
        Function::Binary(Binary::Divide) => zip(a, b, |a, b| a / b),
        Function::Binary(Binary::Power) if b.iter().all(|&exponent| exponent == 2.0) => map(a, |a| a * a),
        Function::Unary(Unary::Negate) => map(a, |a| -a),
        Function::Cast(_) if matches!(result.kind, Kind::Scalar(Encoding::Real(_))) => {}
        Function::Named(name) if name == "abs" || name == "fabs" => map(a, f64::abs),
        Function::Named(name) if name == "sqrt" => map(a, f64::sqrt),
        Function::Named(name) if name == "dble" || name == "real" => {}
        Function::Named(name) if name == "isnan" || name == "ieee_is_nan" => map(a, |a| a.is_nan().into()),
        Function::Named(name) if name == "isinf" => map(a, |a| a.is_infinite().into()),
        _ => return in_any_type(function, a, b),
    }
    true
}

fn store_integers<T: Copy>(values: &[T], result: &mut [u8], size: u64, convert: impl Fn(T) -> u64) {
    match size {
        1 => store(values, result, |value| [convert(value) as u8]),
        2 => store(values, result, |value| (convert(value) as u16).to_le_bytes()),
        4 => store(values, result, |value| (convert(value) as u32).to_le_bytes()),
        _ => store(values, result, |value| convert(value).to_le_bytes()),
    }
}

/// False if there is no loop for this function and these types.
fn natively(function: &Function, inputs: &[Input<'_>], start: u64, ty: &Type, result: &mut [u8]) -> Result<bool> {
    let (ones, size) = (inputs.iter().map(Input::one).collect::<Result<Vec<_>>>()?, ty.size.unwrap_or(1));
    let is_native = |ty: &Type| match ty.kind {
        Kind::Scalar(Encoding::Real(format) | Encoding::Complex(format)) => format <= RealFormat::Double,
        _ => matches!(ty.size, Some(1 | 2 | 4 | 8)),
    };
    let has_native_type = |input: &Input<'_>| match input {
        Input::Number(number) => is_native(&number.ty()),
        Input::Elements(_, ty) => is_native(ty),
    };
    if inputs.len() > 2 || !is_native(ty) || !inputs.iter().all(has_native_type) {
        return Ok(false);
    }
    let (count, common) = (result.len() / size as usize, arithmetic::in_common_type(ones[0], ones[ones.len() - 1]));
    let real_result = if let Kind::Scalar(Encoding::Real(format)) = ty.kind { Some(format) } else { None };
    if let (Number::Integer { size: common_size, signed, .. }, None) = (common, real_result) {
        let load = |input: &Input<'_>| {
            let mut values = input.integers(start, count)?;
            map(&mut values, |value| wrap(value, 8 * u32::from(common_size), signed));
            Ok(values)
        };
        let (mut a, b): (_, Result<_>) = (load(&inputs[0])?, inputs.get(1).map_or(Ok(Vec::new()), load));
        let is_done = in_integers(function, &mut a, &b?);
        store_integers(&a, result, size, |value| value as u64);
        return Ok(is_done);
    }
    let load =
        |input: &Input<'_>| input.reals(start, count, common.format().or(real_result).unwrap_or(RealFormat::Double));
    let is_complex = |number: &Number| matches!(number, Number::Complex(..));
    let (a, is_done) = match function {
        Function::Named(name) if name == "abs" && is_complex(&common) => {
            (load(&inputs[0])?.as_chunks().0.iter().map(|&[real, imaginary]| real.hypot(imaginary)).collect(), true)
        }
        _ if is_complex(&common)
            && !(matches!(function, Function::Binary(Binary::Add | Binary::Subtract))
                && ones.iter().all(is_complex)) =>
        {
            return Ok(false);
        }
        _ => {
            let (mut a, b) = (load(&inputs[0])?, inputs.get(1).map_or(Ok(Vec::new()), load)?);
            let is_done = in_reals(function, &mut a, &b, ty);
            (a, is_done)
        }
    };
    match ty.kind {
        Kind::Scalar(Encoding::Real(RealFormat::Single) | Encoding::Complex(RealFormat::Single)) => {
            store(&a, result, |value| (value as f32).to_le_bytes())
        }
        Kind::Scalar(Encoding::Real(_) | Encoding::Complex(_)) => store(&a, result, f64::to_le_bytes),
        _ => store_integers(&a, result, size, |truth| (truth != 0.0).into()),
    }
    Ok(is_done)
}

fn one_by_one(function: &Function, inputs: &[Input<'_>], start: u64, ty: &Type, result: &mut [u8]) -> Result<()> {
    let size = ty.size.unwrap_or(1) as usize;
    let bytes = inputs.iter().map(|input| input.bytes(start, result.len() / size)).collect::<Result<Vec<_>>>()?;
    for (index, element) in result.chunks_mut(size).enumerate() {
        let number = |(input, bytes): (&Input<'_>, &Vec<u8>)| match input {
            Input::Number(number) => Ok(*number),
            Input::Elements(_, ty) => {
                let size = ty.size.unwrap_or(1) as usize;
                Ok(Number::decode(ty, &bytes[index * size..][..size])?.as_operand(ty, None))
            }
        };
        let numbers = inputs.iter().zip(&bytes).map(number).collect::<Result<Vec<_>>>()?;
        element.copy_from_slice(&function.apply(&numbers)?.encode(ty)?);
    }
    Ok(())
}

/// Fills `result` with elements of type `ty`, from the `start`th on.
pub(super) fn compute(
    function: &Function,
    inputs: &[Input<'_>],
    start: u64,
    ty: &Type,
    result: &mut [u8],
) -> Result<()> {
    // A trial on no elements says whether there is a loop, so that nothing is read twice.
    let has_loop = natively(function, inputs, start, ty, &mut [])? && natively(function, inputs, start, ty, result)?;
    if has_loop { Ok(()) } else { one_by_one(function, inputs, start, ty, result) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::inspect::arrays::Extent;
    use crate::inspect::{Context, Identity, Unstarted};

    fn any_type() -> impl Strategy<Value = Arc<Type>> {
        let integers =
            [1, 2, 4, 8].into_iter().flat_map(|size| [true, false].map(|signed| Number::integer(0, size, signed)));
        let reals = [RealFormat::Single, RealFormat::Double].into_iter().flat_map(|format| {
            let zero = Number::long(0).parts().0;
            [Number::Real(zero, format), Number::Complex(zero, zero, format)]
        });
        prop::sample::select(integers.chain(reals).chain([Number::Logical(true)]).map(Number::ty).collect::<Vec<_>>())
    }

    fn functions(cast: Arc<Type>) -> Vec<(Function, usize)> {
        use Binary::*;
        let binary =
            [Add, Subtract, Multiply, Divide, Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual, And, Or];
        let named = [
            ("abs", 1),
            ("fabs", 1),
            ("sqrt", 1),
            ("dble", 1),
            ("real", 1),
            ("isnan", 1),
            ("isinf", 1),
            ("min", 2),
            ("max", 2),
        ];
        let unary = [Function::Unary(Unary::Negate), Function::Unary(Unary::Not), Function::Cast(cast)];
        let named = named.map(|(name, arity)| (Function::Named(name.to_owned()), arity));
        binary.map(|it| (Function::Binary(it), 2)).into_iter().chain(unary.map(|it| (it, 1))).chain(named).collect()
    }

    proptest! {
        #[test]
        fn the_loops_give_what_single_numbers_do(
            types in [any_type(), any_type()],
            bytes in prop::collection::vec(prop_oneof![Just(0u8), Just(0xff), Just(0x7f), any::<u8>()], 128),
            has_scalar: bool,
        ) {
            let program = Unstarted(Default::default());
            let context = Context::frameless(&program, Identity::default());
            let input = |index: usize| {
                let (ty, bytes) = (types[index].clone(), &bytes[64 * index..]);
                let size = ty.size.unwrap();
                match has_scalar && index == 1 {
                    true => Input::Number(Number::decode(&ty, &bytes[..size as usize]).unwrap()),
                    false => Input::Elements(Array::of(context.computed(ty.clone(), bytes), Extent::new(0, Some(4), size as i64)), ty),
                }
            };
            for (function, arity) in functions(types[1].clone()) {
                let inputs: Vec<_> = (0..arity).map(input).collect();
                let Ok(one) = function.apply(&Vec::from_iter(inputs.iter().map(|it| it.one().unwrap()))) else { continue };
                let ty = if let Function::Cast(ty) = &function { ty.clone() } else { one.ty() };
                let size = ty.size.unwrap() as usize;
                let (mut fast, mut slow) = (vec![0; 4 * size], vec![0; 4 * size]);
                prop_assert_eq!(compute(&function, &inputs, 0, &ty, &mut fast), one_by_one(&function, &inputs, 0, &ty, &mut slow));
                // NaNs differ in their payloads.
                let numbers = |bytes: &[u8]| {
                    let numbers = bytes.chunks(size).map(|it| Number::decode(&ty, it).unwrap());
                    numbers.map(|it| (!it.is_nan()).then(|| it.to_value())).collect::<Vec<_>>()
                };
                prop_assert_eq!(numbers(&fast), numbers(&slow));
            }
        }
    }
}
