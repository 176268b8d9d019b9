//! Uses values of a process on another node, and copies them for one.
//!
//! An evaluation that needs one fails with `InspectError::NeedsValue`, which has the text of as small a part as will
//! do. The session has that node copy it, and asks again with the copy.

use super::arrays::{Array, Selection, fastest_first, packed};
use super::context::Context;
use super::expr::{Expr, Subscript, Unary};
use super::object::{Bytes, Place};
use super::operand::Operand;
use super::presentation::Presentation;
use super::remote_values::{Contents, RemoteValue};
use super::value::Value;
use super::{InspectError, Result};
use crate::debuginfo::{Encoding, Kind, Language, Type};

impl<'a> Context<'a> {
    /// `None` unless `expr` is a value on another node, or a part of one.
    pub(super) fn on_another_node(&self, expr: &Expr) -> Option<Result<Operand<'a>>> {
        let (neighbours, mut root) = (self.neighbours?, expr);
        while let Expr::Member(base, _)
        | Expr::Index(base, _)
        | Expr::Apply(base, _)
        | Expr::Subscripts(base, _)
        | Expr::Unary(Unary::Dereference | Unary::AddressOf | Unary::SizeOf, base) = root
        {
            root = base;
        }
        let Expr::Elsewhere(whose, ..) = root else { return None };
        let fetched = |text: String| match neighbours.fetched(&text) {
            Some(value) => self.operand_from(value.as_ref().map_err(Clone::clone)?),
            None => Err(InspectError::NeedsValue { process: whose.process, text, language: self.language }),
        };
        neighbours.is_on_another_node(whose.process).then(|| self.with_subscripts_evaluated(expr).and_then(fetched))
    }

    /// The text of a chain of members and subscripts, which then means the same in any thread.
    fn with_subscripts_evaluated(&self, expr: &Expr) -> Result<String> {
        let (inner, is_fortran) = (|base| self.with_subscripts_evaluated(base), self.language == Language::Fortran);
        let literals = |all: &[Subscript]| {
            all.iter().map(|it| self.literal(it)).collect::<Result<Vec<_>>>().map(|it| it.join(","))
        };
        Ok(match expr {
            Expr::Elsewhere(.., text) => text.clone(),
            Expr::Member(base, name) => format!("{}{}{name}", inner(base)?, if is_fortran { '%' } else { '.' }),
            Expr::Index(base, subscript) => format!("{}[{}]", inner(base)?, self.literal(subscript)?),
            Expr::Apply(base, all) => format!("{}({})", inner(base)?, literals(all)?),
            Expr::Subscripts(base, all) => format!("{}[{}]", inner(base)?, literals(all)?),
            Expr::Unary(Unary::Dereference, base) => format!("(*{})", inner(base)?),
            Expr::Unary(Unary::AddressOf, base) => format!("(&{})", inner(base)?),
            Expr::Unary(_, base) => format!("(sizeof {})", inner(base)?),
            _ => String::new(),
        })
    }

    fn literal(&self, subscript: &Subscript) -> Result<String> {
        let bound = |bound: Option<i64>| bound.map(|index| index.to_string()).unwrap_or_default();
        if let Subscript::At(key) = subscript
            && let key = self.evaluate(key)?
        {
            return Ok(match key.is_text() || key.is_string() {
                true => format!(
                    "\"{}\"",
                    String::from_utf8_lossy(&self.text(&key)?).replace('\\', "\\\\").replace('"', "\\\"")
                ),
                false if self.number(&key)?.format().is_some() => format!("{:e}", self.number(&key)?.to_f64()),
                false => self.number(&key)?.truncated()?.to_string(),
            });
        }
        Ok(match self.selection(subscript)? {
            Selection::At(index) => index.to_string(),
            // In C++ `::` would be read as a scope.
            Selection::Range(first, last, step) => format!("{}: {}:{step}", bound(first), bound(last)),
        })
    }

    fn operand_from(&self, RemoteValue { type_name, contents }: &RemoteValue) -> Result<Operand<'a>> {
        let (encoding, size, axes, column_major, bytes) = match contents {
            Contents::Shown(value) => return Ok(self.shown(type_name, value.clone())),
            Contents::Text(bytes) => return self.evaluate(&Expr::Text(bytes.clone())),
            Contents::Numbers { encoding, size, axes, column_major, bytes } => {
                (encoding, u64::from(*size), axes, column_major, bytes)
            }
        };
        let first = self
            .frame_home()
            .object(Type::scalar(type_name, size, *encoding), Place::Bytes(Bytes::known(bytes.clone())));
        let extents =
            packed(axes, size, fastest_first(axes.len(), *column_major)).ok_or_else(RemoteValue::too_large)?;
        self.selected(Array::new(first, extents, *column_major))
    }

    /// For another node. `text` is in `language`, and the copy may take `room` bytes.
    pub fn copy_for_node(&self, text: &str, language: Language, room: u64) -> Result<RemoteValue> {
        let context = Self { language, ..self.clone() };
        let operand = context.evaluate(&Expr::parse(text, language).map_err(|error| error.to_string())?)?;
        let numbers = match (context.elements(&operand), &operand) {
            (Ok(Some(array)), _) => Some(array).filter(|array| array.extents.iter().all(|extent| extent.is_bounded)),
            (Ok(None), Operand::Object(object)) => {
                context.unwrapped(object).ok().map(|it| Array::new(it, Vec::new(), false))
            }
            _ => None,
        };
        let is_plain = |array: &Array<'a>| {
            array.first.bit_width().is_none()
                && !matches!(array.first.place, Place::Absent(_))
                && array.first.handle_kind(Default::default()).is_none()
        };
        let encoded = numbers.filter(is_plain).and_then(|array| match array.numeric().ok()?.kind {
            Kind::Scalar(Encoding::Character { .. }) if !array.extents.is_empty() => None,
            Kind::Scalar(encoding) => Some((array, encoding)),
            _ => None,
        });
        let Some((array, encoding)) = encoded else {
            let (type_name, is_text) = (operand.type_name(), operand.is_text() || operand.is_string());
            let contents = match context.value_of(Ok(operand), Presentation::default())? {
                Value::Text { bytes, is_cut: false } if is_text => Contents::Text(bytes),
                value => Contents::Shown(value),
            };
            return Ok(RemoteValue { type_name, contents });
        };
        if array.size()? > room {
            return Err(RemoteValue::too_large());
        }
        let (mut bytes, size) = (vec![0; array.size()? as usize], array.first.size()? as u8);
        array.announce_scan(u64::MAX);
        array.read_packed(0, &mut bytes)?;
        let contents = Contents::Numbers {
            encoding,
            size,
            axes: array.axes(),
            column_major: array.column_major,
            bytes: bytes.into(),
        };
        Ok(RemoteValue { type_name: array.first.ty.name.to_string(), contents })
    }
}
