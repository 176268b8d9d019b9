//! Passes arguments as gfortran does: by address, with descriptors for some arrays and lengths for strings.

use std::sync::Arc;

use super::builder::{CallBuilder, bytes_of};
use super::callees::{Callee, Entry};
use super::overloads::{is_same_type, written_parameters};
use crate::debuginfo::{ArrayType, Encoding, Function, Kind, Parameter, Type};
use crate::inspect::arrays::Array;
use crate::inspect::object::{Object, Place, text_type};
use crate::inspect::operand::Operand;
use crate::inspect::{Absence, InspectError, Result, fail};
use crate::target::Address;
use crate::target::arch;

/// The number by which a descriptor names the type of its elements.
fn type_code(ty: &Type) -> u64 {
    match ty.kind {
        Kind::Scalar(Encoding::Integer { .. }) => 1,
        Kind::Scalar(Encoding::Logical) => 2,
        Kind::Scalar(Encoding::Real(_)) => 3,
        Kind::Scalar(Encoding::Complex(_)) => 4,
        Kind::Text(_) => 6,
        _ => 5,
    }
}

/// The array with bounds that start at 1, as an assumed-shape argument sees it.
fn descriptor(array: &Array<'_>) -> Result<Vec<u8>> {
    let size = array.first.size()?.max(1) as i64;
    if array.extents.iter().any(|extent| extent.stride % size != 0) {
        return fail("a section of components cannot be passed; pass the whole array");
    }
    let dimensions = array.extents.iter().map(|extent| [extent.stride / size, 1, extent.axis.count as i64]);
    let offset = dimensions.clone().fold(0i64, |offset, [stride, ..]| offset.wrapping_sub(stride));
    let kind = (array.extents.len() as i64) << 32 | (type_code(&array.first.ty) as i64) << 40;
    let header = [array.first.address()?.0 as i64, offset, size, kind, size];
    Ok(header.into_iter().chain(dimensions.flatten()).flat_map(i64::to_le_bytes).collect())
}

fn is_contiguous(array: &Array<'_>) -> Result<bool> {
    let mut expected = array.first.size()? as i64;
    let mut extents: Vec<_> = array.extents.iter().filter(|extent| extent.axis.count > 1).collect();
    extents.sort_by_key(|extent| extent.stride);
    Ok(extents
        .iter()
        .all(|it| std::mem::replace(&mut expected, it.stride.wrapping_mul(it.axis.count as i64)) == it.stride))
}

fn is_alike(wanted: &Type, own: &Type) -> bool {
    matches!((&wanted.kind, &own.kind), (Kind::Text(_), Kind::Text(_))) || is_same_type(wanted, own)
}

impl<'a> CallBuilder<'_, 'a> {
    /// `place` is where the result goes, if the first argument has said so already.
    pub fn request_fortran(
        mut self,
        callee: &Callee<'a>,
        entry: Entry,
        arguments: &[Operand<'a>],
        (mut result, mut place): (Arc<Type>, Option<Address>),
    ) -> Result<InspectError> {
        let all = callee.routine.map(|routine| routine.parameters()).unwrap_or_default();
        if let Some(hidden) = all.first().filter(|first| first.name == Some("__result")) {
            let length = match &hidden.ty.resolve()?.kind {
                Kind::Reference(text) | Kind::Pointer(text) => text.resolve().ok(),
                _ => hidden.ty.resolve().ok(),
            };
            let length = length.filter(|ty| matches!(ty.kind, Kind::Text(_))).and_then(|text| text.size);
            let lack = || {
                format!("{} returns an array, or a string of no fixed length, which hpd cannot receive", callee.name)
            };
            result = text_type(length.ok_or_else(lack)?);
            let room = self.room(&result)?;
            place = Some(room);
            [room.0, length.unwrap_or(0)].into_iter().for_each(|word| self.frame.push_word(word));
        }
        let (parameters, mut lengths) = (written_parameters(callee), Vec::new());
        for (index, argument) in arguments.iter().enumerate() {
            let passed = self.pass_fortran(parameters.get(index), entry.function, argument, &mut lengths);
            passed.map_err(|error| match error {
                InspectError::Failed(why) => format!("argument {} of {}: {why}", index + 1, callee.name).into(),
                other => other,
            })?;
        }
        // An optional argument with VALUE has a flag that says that it is present.
        let hidden = all.iter().filter_map(|it| Some((it.name?, it.ty.resolve().ok()?)));
        let flags = hidden
            .filter(|(name, ty)| name.starts_with(['_', '.']) && matches!(ty.kind, Kind::Scalar(Encoding::Logical)));
        flags.map(|_| 1).chain(lengths).for_each(|word| self.frame.push_word(word));
        self.frame.static_chain = entry.function.map_or(Ok(0), |function| self.static_chain(function))?;
        Ok(self.finish(&callee.name, result, place, None))
    }

    fn pass_fortran(
        &mut self,
        parameter: Option<&Parameter>,
        function: Option<&'static Function>,
        argument: &Operand<'a>,
        lengths: &mut Vec<u64>,
    ) -> Result<()> {
        let context = self.context;
        let mut ty = match (parameter, argument) {
            (Some(parameter), _) => parameter.ty.resolve()?,
            (None, Operand::Number(number)) => number.ty(),
            (None, Operand::Object(object)) if context.array(argument)?.is_none() => object.ty.clone(),
            (None, _) => context.array(argument)?.map_or_else(Type::void, |array| Type::array_of(array.first.ty, &[0])),
        };
        if let Kind::Reference(target) = &ty.kind {
            ty = target.resolve()?;
        }
        let mismatch = || format!("it takes {}, not {}", ty.name, argument.type_name());
        let is_by_value =
            parameter.and_then(|it| it.name).zip(function).is_some_and(|(name, it)| it.takes_value_of(name));
        let address = match (&ty.kind, argument) {
            (_, Operand::Object(object)) if matches!(object.place, Place::Absent(Absence::NotPresent)) => {
                if is_by_value {
                    return fail("hpd cannot leave out an argument that has VALUE");
                }
                lengths.extend(matches!(ty.kind, Kind::Text(_)).then_some(0));
                Address(0)
            }
            (Kind::Array(wanted), _) => self.array_address(wanted, argument, lengths)?.ok_or_else(mismatch)?,
            (Kind::Scalar(_) | Kind::Record(_), _) if is_by_value => return self.pass_value(&ty, argument),
            (Kind::Pointer(target), Operand::Object(code)) if matches!(target.resolve()?.kind, Kind::Function(_)) => {
                Address(context.number(&Operand::Object(code.clone()))?.truncated()? as u64)
            }
            (Kind::Pointer(_), _) => return fail("hpd cannot pass a scalar to a POINTER or ALLOCATABLE argument"),
            (Kind::Text(_), Operand::Object(text)) if argument.is_text() => {
                lengths.push(text.size()?);
                self.text_address(text, ty.size.unwrap_or(0))?
            }
            (Kind::Record(record), Operand::Object(object)) if record.name.contains("__class_") => {
                self.class_address(object)?.ok_or_else(mismatch)?
            }
            (_, Operand::Object(object)) if is_alike(&ty, &object.ty) => {
                object.address().or_else(|_| self.temporary(bytes_of(object)?))?
            }
            // A variable of another kind would not get what the procedure stores in it.
            (Kind::Scalar(_), Operand::Object(object)) if object.address().is_ok() => return fail(mismatch()),
            (Kind::Scalar(_), _) => self.value_bytes(&ty, argument).and_then(|bytes| self.temporary(bytes))?,
            _ => return fail(mismatch()),
        };
        self.frame.push_word(address.0);
        Ok(())
    }

    /// A literal is padded with blanks to the length that the procedure expects.
    fn text_address(&mut self, text: &Object<'a>, expected: u64) -> Result<Address> {
        match text.address() {
            Ok(_) if text.size()? < expected => fail(format!("it takes {expected} characters, not {}", text.size()?)),
            Ok(address) => Ok(address),
            Err(_) => {
                let mut bytes = bytes_of(text)?;
                bytes.resize(bytes.len().max(expected.min(1 << 16) as usize), b' ');
                self.temporary(bytes)
            }
        }
    }

    /// `None` if the argument is of another type.
    fn array_address(
        &mut self,
        wanted: &ArrayType,
        argument: &Operand<'a>,
        lengths: &mut Vec<u64>,
    ) -> Result<Option<Address>> {
        let element = wanted.element.resolve()?;
        if wanted.allocated.is_some() || wanted.associated.is_some() {
            // The procedure may change the descriptor, so it gets the variable's own.
            let Operand::Object(object) = argument else { return Ok(None) };
            let Kind::Array(own) = &object.ty.kind else { return Ok(None) };
            let is_same = own.data.is_some() && own.dimensions.len() == wanted.dimensions.len();
            return (is_same && is_alike(&element, &*own.element.resolve()?)).then(|| object.address()).transpose();
        }
        let array = match (self.context.array(argument)?, argument) {
            (Some(array), _) if is_alike(&element, &array.first.ty) => array,
            // An element stands for the rest of its array.
            (None, Operand::Object(first)) if wanted.data.is_none() && is_same_type(&element, &first.ty) => {
                return first.address().map(Some);
            }
            _ => return Ok(None),
        };
        if matches!(element.kind, Kind::Text(_)) {
            lengths.push(array.first.size()?);
        }
        match wanted.data {
            Some(_) if wanted.rank.is_none() && wanted.dimensions.len() != array.extents.len() => Ok(None),
            Some(_) => self.temporary(descriptor(&array)?).map(Some),
            None if is_contiguous(&array)? => array.first.address().map(Some),
            None => fail("that section has gaps, and the procedure expects none"),
        }
    }

    /// A CLASS argument is the address of the data and that of its type's table. `None` if that table is unknown.
    fn class_address(&mut self, object: &Object<'a>) -> Result<Option<Address>> {
        let Some(record) = object.ty.record() else { return Ok(None) };
        if record.name.contains("__class_") {
            return object.address().map(Some);
        }
        let (module, name) = record.name.rsplit_once("::").unwrap_or(("", &record.name));
        let mut tables = self.context.thread.target.modules().own().filter_map(|mapped| {
            let symbols = mapped.file.module()?.symbols();
            let is_table = |symbol: &str| {
                let (owner, ty) = symbol.split_once("_MOD___vtab_")?;
                let own = ty.strip_prefix(owner.strip_prefix("__")?)?.strip_prefix('_')?;
                Some(own.eq_ignore_ascii_case(name) && (module.is_empty() || owner.ends_with(module)))
            };
            symbols.data().find(|it| is_table(it.name) == Some(true)).map(|it| mapped.to_loaded(it.address))
        });
        let Some(table) = tables.next() else { return Ok(None) };
        self.temporary([object.address()?.0, table.0, 0].map(u64::to_le_bytes).concat()).map(Some)
    }

    /// An internal procedure finds its host's variables through a record in the host's frame. The debug information
    /// does not say where that is, but the host's own calls do.
    fn static_chain(&self, function: &'static Function) -> Result<u64> {
        let Some(host) = function.host().filter(|_| function.takes_static_chain()) else { return Ok(0) };
        let find = || {
            let (thread, frame) = self.context.activation(host, 0)?;
            let (mapped, registers) = (frame.mapped?, thread.machine_frame(frame.depth)?.registers);
            let code = host.code().map(|part| mapped.to_loaded(part.start)..mapped.to_loaded(part.end)).next()?;
            arch::static_chain(thread.target, code, &registers)
        };
        find().ok_or_else(|| {
            let (name, host) = (function.name(), host.name());
            format!("{name} needs the variables of {host}, and hpd cannot find them from here").into()
        })
    }
}
