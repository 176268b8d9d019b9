//! Turns a breakpoint's condition into a term that the rank can compute by itself.
//!
//! The term only has to be right when it gives 0. Whatever it cannot do as the evaluator would, errors included,
//! it gives up on, and the evaluator then decides.

mod data;
mod scalars;

use self::data::Datum;
use self::scalars::{Class, Scalar};
use super::context::{Context, Identity};
use super::names::Meaning;
use super::stack::{StopPosition, ThreadView, Unstarted};
use crate::debuginfo::{Kind, Language, Node, Operator, Term, Type};
use crate::inspect::expr::{Binary, Expr, Source, Subscript, Unary};
use crate::target::{Address, ModuleMap};

/// For any thread that is about to run the instruction at `pc`.
pub fn lower(
    condition: &Source,
    modules: &ModuleMap,
    pc: Address,
    position: &StopPosition,
    identity: Identity,
) -> Term {
    let program = Unstarted(modules.clone());
    let view = ThreadView::imagined(&program, pc, position.clone());
    let top = view.frames().next().filter(|top| top.source.is_some());
    let context = Context::new(view.clone(), top, identity, None);
    match condition.read(context.language) {
        Ok(condition) if context.frame.is_some() => context.truth(condition),
        _ => Node::GiveUp.into(),
    }
}

enum Lowered {
    Scalar(Scalar),
    Datum(Datum),
}

/// Whether it is a comparison about `$thread`, which has no term but cannot fail.
fn is_about_thread(expr: &Expr) -> bool {
    let is_thread = |expr: &Expr| matches!(expr, Expr::Dollar(name) if name == "thread");
    matches!(expr, Expr::Binary(Binary::Equal | Binary::NotEqual | Binary::Less | Binary::Greater, left, right)
        if is_thread(left) && matches!(**right, Expr::Integer { .. }))
}

impl Context<'_> {
    fn truth(&self, expr: &Expr) -> Term {
        self.scalar(expr).map_or_else(|| Node::GiveUp.into(), Scalar::truth)
    }

    fn scalar(&self, expr: &Expr) -> Option<Scalar> {
        match self.lowered(expr)? {
            Lowered::Scalar(scalar) => Some(scalar),
            Lowered::Datum(datum) => datum.value(),
        }
    }

    fn datum(&self, expr: &Expr) -> Option<Datum> {
        if let Lowered::Datum(datum) = self.lowered(expr)? { Some(datum) } else { None }
    }

    fn subscript(&self, subscript: &Subscript) -> Option<Term> {
        if let Subscript::At(index) = subscript { self.scalar(index)?.index() } else { None }
    }

    /// What the evaluator can work out with no registers and no memory.
    fn constant(&self, expr: &Expr) -> Option<Lowered> {
        Scalar::constant(self.number(&self.evaluate(expr).ok()?).ok()?).map(Lowered::Scalar)
    }

    fn lowered(&self, expr: &Expr) -> Option<Lowered> {
        let truth = |term| Some(Lowered::Scalar(Scalar::logical(term)));
        let datum = match expr {
            Expr::Dollar(name) if name == "rank" || name == "size" => return self.constant(expr),
            Expr::Integer { .. } | Expr::Real(..) | Expr::Logical(_) | Expr::Character(_) => {
                return self.constant(expr);
            }
            Expr::SizeOfType(_) => return self.constant(expr),
            Expr::Unary(Unary::SizeOf, name) if matches!(**name, Expr::Name(_)) => return self.constant(expr),
            Expr::Name(name) => match self.meaning(name) {
                Ok(meaning) => self.followed(self.variable(&meaning)?)?,
                Err(_) => return self.constant(expr),
            },
            Expr::Member(base, name) => self.followed(self.lowered_member(self.datum(base)?, name)?)?,
            Expr::Index(base, index) if self.language != Language::Fortran => {
                self.followed(self.element(self.datum(base)?, &[self.subscript(index)?])?)?
            }
            Expr::Apply(base, arguments) => return self.lowered_call(base, arguments),
            Expr::Subscripts(..) | Expr::Python(..) => return None,
            Expr::Unary(Unary::Dereference, pointer) => self.smart_pointer(self.datum(pointer)?)?.referent()?,
            Expr::Unary(Unary::AddressOf, object) => self.datum(object)?.pointer()?,
            Expr::Unary(operator, operand) => return self.scalar(operand)?.unary(*operator).map(Lowered::Scalar),
            Expr::Binary(Binary::And, left, right) if is_about_thread(left) => {
                return truth(self.truth(right).choose(Node::GiveUp.into(), 0.into()));
            }
            Expr::Binary(Binary::And, left, right) => {
                return truth(self.decided(left)?.choose(self.truth(right), 0.into()));
            }
            Expr::Binary(Binary::Or, left, right) => {
                return truth(self.decided(left)?.choose(1.into(), self.truth(right)));
            }
            Expr::Binary(operator, left, right) => return self.lowered_binary(*operator, left, right),
            Expr::Conditional(parts) => return self.lowered_conditional(parts),
            Expr::Cast(spelled, operand) => return self.lowered_cast(self.spelled_type(spelled).ok()?, operand),
            Expr::Dollar(_)
            | Expr::Text(_)
            | Expr::Elsewhere(..)
            | Expr::Index(..)
            | Expr::Repeat(..)
            | Expr::List(_) => return None,
        };
        Some(Lowered::Datum(datum))
    }

    /// `None` if nothing after it would ever be reached.
    fn decided(&self, expr: &Expr) -> Option<Term> {
        Some(self.truth(expr)).filter(|term| !matches!(term.node(), Node::GiveUp))
    }

    /// Its value, and what it points to if it is a pointer.
    fn split(&self, expr: &Expr) -> Option<(Scalar, Option<Datum>)> {
        match self.lowered(expr)? {
            Lowered::Scalar(scalar) => Some((scalar, None)),
            Lowered::Datum(datum) => Some((datum.clone().value()?, datum.referent())),
        }
    }

    fn lowered_conditional(&self, [test, first, second]: &[Expr; 3]) -> Option<Lowered> {
        let (test, (a, first), (b, second)) = (self.decided(test)?, self.split(first)?, self.split(second)?);
        match (first, second) {
            (None, None) => Scalar::choose(test, a, b).map(Lowered::Scalar),
            (Some(first), Some(second)) if first.ty.name != second.ty.name || first.ty.size != second.ty.size => None,
            (Some(pointee), _) | (_, Some(pointee)) => {
                let ty = Type::pointer_to(pointee.ty);
                Some(Lowered::Datum(Datum::made(ty, test.choose(a.index()?, b.index()?))))
            }
        }
    }

    fn lowered_binary(&self, operator: Binary, left: &Expr, right: &Expr) -> Option<Lowered> {
        let ((a, first), (b, second)) = (self.split(left)?, self.split(right)?);
        let moved = |pointee: Datum, steps: Scalar, sign: i64| {
            let size = if matches!(pointee.ty.kind, Kind::Void) { 1 } else { pointee.ty.size? };
            let distance = steps.index()?.apply(Operator::Multiply, size.wrapping_mul(sign as u64));
            pointee.moved(distance)?.pointer().map(Lowered::Datum)
        };
        match (operator, first, second) {
            (Binary::Add, Some(pointee), None) => moved(pointee, b, 1),
            (Binary::Add, None, Some(pointee)) => moved(pointee, a, 1),
            (Binary::Subtract, Some(pointee), None) => moved(pointee, b, -1),
            (Binary::Subtract, Some(end), Some(_)) => a.elements_after(b, end.ty.size?).map(Lowered::Scalar),
            // C++ would first move one of them to the base class.
            (_, Some(first), Some(second))
                if first.ty.record().is_some() && second.ty.record().is_some() && first.ty.name != second.ty.name =>
            {
                None
            }
            _ => a.binary(operator, b).map(Lowered::Scalar),
        }
    }

    fn lowered_cast(&self, ty: std::sync::Arc<Type>, operand: &Expr) -> Option<Lowered> {
        let (scalar, pointee) = self.split(operand)?;
        let is_class = pointee.is_some_and(|it| it.ty.record().is_some());
        match ty.kind {
            Kind::Pointer(_) if is_class && self.language == Language::Cpp => None,
            Kind::Pointer(_) => Some(Lowered::Datum(Datum::made(ty, scalar.index()?))),
            _ => Some(Lowered::Scalar(scalar.converted(Class::of(&ty)?)?.into_operand(&ty, None))),
        }
    }

    /// A Fortran array's element, or one of hpd's own functions.
    fn lowered_call(&self, callee: &Expr, arguments: &[Subscript]) -> Option<Lowered> {
        let is_fortran = self.language == Language::Fortran;
        match callee {
            Expr::Member(vector, method) if method == "size" && arguments.is_empty() && !is_fortran => {
                Some(Lowered::Scalar(Scalar::long(self.vector_elements(&self.datum(vector)?)?.1)))
            }
            Expr::Name(name) if !is_fortran || matches!(self.meaning(name), Err(_) | Ok(Meaning::Function { .. })) => {
                let argument = |it: &Subscript| if let Subscript::At(expr) = it { self.scalar(expr) } else { None };
                let name = if is_fortran { name.symbol.to_ascii_lowercase() } else { name.symbol.clone() };
                let arguments = arguments.iter().map(argument).collect::<Option<Vec<_>>>()?;
                Scalar::function(&name, arguments).filter(|_| self.is_intrinsic(&name)).map(Lowered::Scalar)
            }
            _ if is_fortran => {
                let indices = arguments.iter().map(|index| self.subscript(index)).collect::<Option<Vec<_>>>()?;
                self.followed(self.element(self.datum(callee)?, &indices)?).map(Lowered::Datum)
            }
            _ => None,
        }
    }
}
