//! Evaluates an expression in one frame of one thread.

use std::rc::Rc;
use std::sync::Arc;

use super::arrays::{Array, text_type};
use super::containers::Wrapped;
use super::home::Home;
use super::number::Number;
use super::object::{Bytes, Object, Place};
use super::snapshot::{self, MAX_PARTS, Snapshot};
use super::stack::{Frame, ThreadView};
use super::value::{Real, Value};
use super::{Absence, InspectError, Result, arithmetic, fail};
use crate::debuginfo::{Encoding, Function, Kind, Language, Machine, RealFormat, Type, TypeRef};
use crate::expr::{Binary, Expr, Name, Subscript, Unary};
use crate::pt_set::ThreadId;
use crate::target::arch::{self, Returned};
use crate::target::{Address, Tid};

/// Who a thread is: what `$rank`, `$size` and `$thread` give.
#[derive(Clone, Copy, Debug, Default)]
pub struct Identity {
    pub rank: u32,
    pub size: u32,
    pub thread: u32,
    pub main_thread: Tid,
}

/// The other threads, for `[p.t#frame]name`.
pub trait Neighbours {
    fn context(&self, thread: ThreadId, frame: usize) -> Result<Context<'_>>;
}

pub struct Context<'a> {
    pub thread: Rc<ThreadView<'a>>,
    pub frame: Option<Frame>,
    pub language: Language,
    pub(super) identity: Identity,
    neighbours: Option<&'a dyn Neighbours>,
}

#[derive(Clone)]
pub(super) enum Operand<'a> {
    Number(Number),
    Object(Object<'a>),
    /// A slice, or what is left after some subscripts.
    Array(Array<'a>),
}

impl Operand<'_> {
    pub fn type_name(&self) -> String {
        match self {
            Self::Number(number) => number.ty().name.to_string(),
            Self::Object(object) => object.ty.name.to_string(),
            Self::Array(array) => format!("array of {}", array.first.ty.name),
        }
    }
}

impl<'a> Context<'a> {
    pub fn new(
        thread: Rc<ThreadView<'a>>,
        frame: Option<Frame>,
        identity: Identity,
        neighbours: Option<&'a dyn Neighbours>,
    ) -> Self {
        let of_main = || {
            let executable = thread.target.modules().executable()?;
            Some(executable.debug()?.unit_at(executable.to_file(executable.symbol("main")?))?.language())
        };
        let language = frame
            .as_ref()
            .and_then(|frame| frame.source.as_ref())
            .map(|source| source.language())
            .or_else(of_main)
            .unwrap_or_default();
        Self { thread, frame, language, identity, neighbours }
    }

    /// The same thread, seen from another of its frames.
    pub fn in_frame_of(&self, frame: &Frame) -> Self {
        Self::new(self.thread.clone(), Some(frame.clone()), self.identity, self.neighbours)
    }

    pub fn print(&self, expr: &Expr, as_text: bool) -> Result<Value> {
        let mut snapshot = Snapshot::new(self.language, MAX_PARTS);
        match self.evaluate(expr) {
            Err(InspectError::Absent(Absence::OptimisedOut)) => Ok(Value::Absent(Absence::OptimisedOut)),
            Err(error) => Err(error),
            Ok(operand) if as_text => Snapshot::settle(self.as_text(&operand)),
            Ok(Operand::Number(number)) => Ok(number.to_value()),
            Ok(Operand::Array(array)) => Snapshot::settle(snapshot.array(&array, false)),
            Ok(Operand::Object(object)) => match object.most_derived() {
                Some(whole) => Snapshot::settle(snapshot.object(&whole)).map(|value| snapshot::named(value, &whole)),
                None => Snapshot::settle(snapshot.object(&object)),
            },
        }
    }

    pub fn is_true(&self, expr: &Expr) -> Result<bool> {
        Ok(self.number(&self.evaluate(expr)?)?.is_true())
    }

    /// The result of `function`, which has just returned to this thread's top frame.
    pub fn returned(&self, function: &Function) -> Option<Value> {
        let (ty, target) = (function.return_type().resolve().ok()?, self.thread.target);
        let place = match arch::returned(
            &ty,
            &target.registers(self.thread.tid).ok()?,
            &target.float_registers(self.thread.tid).ok()?,
        )? {
            Returned::Bytes(bytes) => Place::Bytes(Bytes::known(&bytes)),
            Returned::At(address) => Place::Memory(address),
        };
        Some(Snapshot::new(self.language, 200).part(Ok(self.frame_home().object(ty, place))))
    }

    pub(super) fn frame_home(&self) -> Home<'a> {
        Home::new(
            self.thread.clone(),
            self.frame.as_ref().map(|frame| frame.depth),
            self.frame.as_ref().and_then(|frame| frame.mapped),
        )
    }

    pub(super) fn evaluate(&self, expr: &Expr) -> Result<Operand<'a>> {
        let made =
            |ty, bytes: &[u8]| Ok(Operand::Object(self.frame_home().object(ty, Place::Bytes(Bytes::known(bytes)))));
        match expr {
            &Expr::Integer { value, unsigned, long } => {
                let fits = value <= if unsigned { u32::MAX.into() } else { i32::MAX as u64 };
                Ok(Operand::Number(Number::integer(
                    value.into(),
                    if fits && !long { 4 } else { 8 },
                    !unsigned && value <= i64::MAX as u64,
                )))
            }
            Expr::Real(text, format) => Real::parse(text, *format).map_or_else(
                || fail("malformed number"),
                |real| Ok(Operand::Number(Number::Real(real.widened(), *format))),
            ),
            Expr::Logical(truth) => Ok(Operand::Number(Number::Logical(*truth))),
            Expr::Character(code) => made(Type::scalar("char", 1, Encoding::Character { signed: true }), &[*code]),
            Expr::Text(bytes) => made(text_type(bytes.len() as u64), bytes),
            Expr::Name(name) => self.named(name),
            Expr::Dollar(name) => self.dollar(name),
            Expr::Elsewhere(thread, frame, name) => {
                let neighbours =
                    self.neighbours.ok_or_else(|| "another thread's value cannot be used here".to_owned())?;
                neighbours.context(*thread, *frame)?.named(name)
            }
            Expr::Unary(operator, operand) => self.unary(*operator, operand),
            Expr::Binary(operator, left, right) => self.binary(*operator, left, right),
            Expr::Conditional(parts) => self.evaluate(&parts[if self.is_true(&parts[0])? { 1 } else { 2 }]),
            Expr::Member(base, name) => self.member(self.evaluate(base)?, name),
            Expr::Index(base, subscript) => self.index(self.evaluate(base)?, subscript),
            Expr::Apply(base, arguments) => self.apply(base, arguments),
            Expr::Cast(ty, operand) => {
                let ty = self.spelled_type(ty)?;
                made(ty.clone(), &self.converted_number(&self.evaluate(operand)?, &ty)?.encode(&ty)?)
            }
            Expr::SizeOfType(ty) => {
                Ok(size_operand(self.frame_home().object(self.spelled_type(ty)?, Place::Memory(Address(0))).size()?))
            }
        }
    }

    pub(super) fn named(&self, name: &Name) -> Result<Operand<'a>> {
        match (self.meaning(name), name.symbol.as_str()) {
            (Ok(meaning), _) => self.automatic(self.object_of(&meaning)?).map(Operand::Object),
            (Err(_), "true" | "false") => Ok(Operand::Number(Number::Logical(name.symbol == "true"))),
            (Err(_), "NULL" | "nullptr") => self.pointer_to(Type::void(), Address(0)),
            (Err(_), "NAN" | "INFINITY") => Ok(Operand::Number(Number::Real(
                Real::from_f64(if name.symbol == "NAN" { f64::NAN } else { f64::INFINITY }).widened(),
                RealFormat::Double,
            ))),
            (Err(error), _) => Err(error),
        }
    }

    /// Follows what the language follows without being told: references, and Fortran's pointers.
    pub(super) fn automatic(&self, mut object: Object<'a>) -> Result<Object<'a>> {
        let is_fortran = self.language == Language::Fortran;
        for _ in 0..4 {
            let leads_to_data =
                |ty: &TypeRef| ty.resolve().is_ok_and(|ty| !matches!(ty.kind, Kind::Void | Kind::Function));
            object = match &object.ty.kind {
                _ if is_fortran && object.address_if_any() == Some(0) => {
                    Object { place: Place::Absent(Absence::NotPresent), ..object }
                }
                Kind::Reference(_) => object.referent()?,
                Kind::Pointer(target) if is_fortran && leads_to_data(target) => match object.referent()? {
                    referent if referent.address_if_any() == Some(0) => {
                        Object { place: Place::Absent(Absence::Null), ..referent }
                    }
                    referent => referent,
                },
                _ => break,
            };
        }
        Ok(object)
    }

    fn dollar(&self, name: &str) -> Result<Operand<'a>> {
        let int = |value: u32| Ok(Operand::Number(Number::integer(value.into(), 4, true)));
        let number = match (name, arch::register_number(name)) {
            ("rank", _) => return int(self.identity.rank),
            ("size", _) => return int(self.identity.size),
            ("thread", _) => return int(self.identity.thread),
            (_, Some(number)) => number,
            _ => {
                return fail(format!(
                    "there is no ${name}; there are $rank, $size, $thread, and registers such as $pc, $sp and $rax"
                ));
            }
        };
        let ty = match number {
            arch::PC | arch::SP => Type::pointer_to(Type::void()),
            0..arch::PC => Number::long(0).ty(),
            _ => Number::Real(Real::from_f64(0.0).widened(), RealFormat::Double).ty(),
        };
        Ok(Operand::Object(self.frame_home().object(ty, Place::Register(number, self.frame_home().register(number)?))))
    }

    fn pointer_to(&self, ty: Arc<Type>, address: Address) -> Result<Operand<'a>> {
        Ok(Operand::Object(
            self.frame_home().object(Type::pointer_to(ty), Place::Bytes(Bytes::known(&address.0.to_le_bytes()))),
        ))
    }

    /// Looks through smart pointers, `optional` and the like, and Fortran's `CLASS`.
    pub(super) fn unwrapped(&self, object: &Object<'a>) -> Result<Object<'a>> {
        match object.wrapped()? {
            Some(Wrapped::Pointer(inner) | Wrapped::Value(inner)) => Ok(inner),
            Some(Wrapped::Nothing) => fail(format!("that {} is empty", object.standard_name().unwrap_or_default())),
            None => Ok(object.class_data()?.unwrap_or_else(|| object.clone())),
        }
    }

    pub(super) fn array(&self, operand: &Operand<'a>) -> Result<Option<Array<'a>>> {
        match operand {
            Operand::Array(array) => Ok(Some(array.clone())),
            Operand::Object(object) => object.class_data()?.as_ref().unwrap_or(object).array(),
            Operand::Number(_) => Ok(None),
        }
    }

    /// What a pointer points to, or the first element of a C array.
    pub(super) fn pointee(&self, operand: &Operand<'a>) -> Result<Option<Object<'a>>> {
        let object = match operand {
            Operand::Object(object) => self.unwrapped(object)?,
            Operand::Array(array) if self.language != Language::Fortran && array.extents.len() == 1 => {
                return array.element_at(0).map(Some);
            }
            _ => return Ok(None),
        };
        match object.ty.kind {
            Kind::Pointer(_) => object.referent().map(Some),
            Kind::Array(_) if self.language != Language::Fortran => Ok(object.array()?.map(|array| array.first)),
            Kind::Function => Ok(Some(object)),
            _ => Ok(None),
        }
    }

    pub(super) fn number(&self, operand: &Operand<'a>) -> Result<Number> {
        match (operand, self.pointee(operand)?) {
            (Operand::Number(number), _) => Ok(*number),
            (_, Some(pointee)) => Ok(Number::integer(
                pointee.address().map_err(|_| InspectError::Absent(Absence::OptimisedOut))?.0.into(),
                8,
                false,
            )),
            (Operand::Object(object), None) => self.unwrapped(object)?.number(),
            (Operand::Array(_), None) => fail("an array is not a number; pick an element, or use sum, min or max"),
        }
    }

    /// Like `number`, but a pointer to a class moves as C++ moves it on the way to a pointer of type `ty`.
    pub(super) fn converted_number(&self, operand: &Operand<'a>, ty: &Type) -> Result<Number> {
        let class = if let Kind::Pointer(target) = &ty.kind { Some(target.resolve()?) } else { None };
        let moved = self.pointee(operand)?.zip(class).and_then(|(pointee, class)| pointee.cast_to(&class));
        moved.map_or_else(|| self.number(operand), |address| Ok(Number::integer(address.0.into(), 8, false)))
    }

    pub(super) fn integer(&self, expr: &Expr) -> Result<i64> {
        match self.number(&self.evaluate(expr)?)? {
            Number::Integer { value, .. } => {
                i64::try_from(value).or_else(|_| fail(format!("{value} is too large here")))
            }
            _ => fail("an index must be an integer"),
        }
    }

    /// A comparison gives 1 or 0 in C, and a truth value elsewhere.
    pub(super) fn result(&self, number: Number) -> Operand<'a> {
        match number {
            Number::Logical(truth) if self.language == Language::C => {
                Operand::Number(Number::integer(truth.into(), 4, true))
            }
            other => Operand::Number(other),
        }
    }

    fn unary(&self, operator: Unary, operand: &Expr) -> Result<Operand<'a>> {
        if let (Unary::SizeOf, Expr::Name(name)) = (operator, operand)
            && let (Err(_), Some(ty)) = (self.meaning(name), self.named_type(&name.symbol))
        {
            return Ok(size_operand(self.frame_home().object(ty, Place::Memory(Address(0))).size()?));
        }
        match (operator, self.evaluate(operand)?) {
            (Unary::SizeOf, operand) => self.size_of(&operand).map(size_operand),
            (Unary::AddressOf, Operand::Object(object)) => self.pointer_to(object.ty.clone(), object.address()?),
            (Unary::AddressOf, Operand::Array(array)) => {
                self.pointer_to(array.first.ty.clone(), array.element_at(0)?.address()?)
            }
            (Unary::AddressOf, Operand::Number(_)) => fail("a computed value has no address"),
            (Unary::Dereference, Operand::Object(object)) if object.standard_name() == Some("optional") => {
                self.unwrapped(&object).map(Operand::Object)
            }
            (Unary::Dereference, operand) if self.array(&operand)?.is_some() => {
                self.index(operand, &Subscript::At(Expr::Integer { value: 0, unsigned: false, long: false }.into()))
            }
            (Unary::Dereference, operand) => self
                .pointee(&operand)?
                .map(Operand::Object)
                .ok_or_else(|| format!("a value of type {} is not a pointer", operand.type_name()).into()),
            (_, operand) => Ok(self.result(arithmetic::unary(operator, self.number(&operand)?)?)),
        }
    }

    pub(super) fn size_of(&self, operand: &Operand<'a>) -> Result<u64> {
        match operand {
            Operand::Number(number) => Ok(number.ty().size.unwrap_or(0)),
            Operand::Object(object) => object.size(),
            Operand::Array(array) => array.size(),
        }
    }

    fn binary(&self, operator: Binary, left: &Expr, right: &Expr) -> Result<Operand<'a>> {
        if matches!(operator, Binary::And | Binary::Or) {
            let first = self.is_true(left)?;
            return Ok(self.result(Number::Logical(if first == (operator == Binary::Or) {
                first
            } else {
                self.is_true(right)?
            })));
        }
        let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
        let is_text = |operand: &Operand<'_>| matches!(operand, Operand::Object(object) if object.is_string() || matches!(object.ty.kind, Kind::Text(_)));
        if is_text(&left) || is_text(&right) {
            let order = self.text(&left)?.cmp(&self.text(&right)?);
            return arithmetic::compare(operator, Some(order))
                .map_or_else(|| fail("strings can only be compared"), |truth| Ok(self.result(truth)));
        }
        let (a, b) = (self.number(&left)?, self.number(&right)?);
        let moved = |pointee: Object<'a>, steps: Number, sign: i64| {
            let Number::Integer { value, .. } = steps else { return fail("only an integer can be added to a pointer") };
            let size = if matches!(pointee.ty.kind, Kind::Void) { 1 } else { pointee.size()? as i64 };
            self.pointer_to(
                pointee.ty.clone(),
                pointee.address()?.plus((value as i64).wrapping_mul(size).wrapping_mul(sign)),
            )
        };
        match (operator, self.pointee(&left)?, self.pointee(&right)?) {
            (Binary::Add, Some(pointee), None) => moved(pointee, b, 1),
            (Binary::Add, None, Some(pointee)) => moved(pointee, a, 1),
            (Binary::Subtract, Some(pointee), None) => moved(pointee, b, -1),
            (Binary::Subtract, Some(end), Some(start)) => Ok(Operand::Number(Number::long(
                end.address()?.0.wrapping_sub(start.address()?.0) as i64
                    / end.ty.size.unwrap_or(1).clamp(1, i64::MAX as u64) as i64,
            ))),
            (_, Some(first), Some(second)) => {
                let as_base = |derived: &Object<'a>, base: &Object<'a>, plain| {
                    derived.upcast(&base.ty).map_or(plain, |address| Number::integer(address.0.into(), 8, false))
                };
                Ok(self.result(arithmetic::binary(operator, as_base(&first, &second, a), as_base(&second, &first, b))?))
            }
            _ => Ok(self.result(arithmetic::binary(operator, a, b)?)),
        }
    }

    fn as_text(&self, operand: &Operand<'a>) -> Result<Value> {
        match (self.array(operand)?, operand) {
            (Some(array), _)
                if array.extents.len() == 1
                    && (array.first.ty.size == Some(1)
                        || matches!(array.first.ty.kind, Kind::Scalar(Encoding::Character { .. }))) =>
            {
                snapshot::text(
                    &array,
                    matches!(operand, Operand::Object(object) if object.is_string()),
                    array.extents[0].is_bounded,
                )
            }
            (None, Operand::Object(object)) if matches!(object.ty.kind, Kind::Text(_)) => {
                Snapshot::new(self.language, 1).object(object)
            }
            (None, Operand::Object(object)) if matches!(object.ty.kind, Kind::Pointer(_)) => {
                snapshot::c_string(&Object {
                    ty: Type::pointer_to(Type::scalar("char", 1, Encoding::Character { signed: true })),
                    ..object.clone()
                })
            }
            _ => fail(format!("a value of type {} is not a string", operand.type_name())),
        }
    }

    /// Fortran ignores trailing blanks.
    pub(super) fn text(&self, operand: &Operand<'a>) -> Result<Vec<u8>> {
        match self.as_text(operand)? {
            Value::Text { bytes, .. } if self.language == Language::Fortran => Ok(bytes.trim_ascii_end().to_vec()),
            Value::Text { bytes, .. } => Ok(bytes),
            _ => Err(InspectError::Absent(Absence::OptimisedOut)),
        }
    }
}

fn size_operand<'a>(size: u64) -> Operand<'a> {
    Operand::Number(Number::integer(size.into(), 8, false))
}
