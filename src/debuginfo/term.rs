//! A computation over one thread's registers and memory, with every name and location resolved.
//!
//! All values are 64-bit words. A real is the bits of a double, and a truth value is 0 or 1.

use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Term(Rc<Node>);

#[derive(Debug)]
pub enum Node {
    Constant(u64),
    /// By its DWARF number. Of a vector register, the low half.
    Register(u16),
    ThreadPointer,
    /// Abandons the whole computation, which then has no result.
    GiveUp,
    /// So many bytes, without a sign.
    Load(Term, u8),
    Convert(Conversion, Term),
    Apply(Operator, Term, Term),
    If(Term, Term, Term),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    /// Gives up on 0.
    NonZero,
    FromSingleBits,
    RoundToSingle,
    SignedToSingle,
    SignedToDouble,
    /// Gives the least integer for a real that does not fit.
    RealToSigned,
    SquareRoot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    /// These two may give up, and do on a divisor of 0.
    Divide {
        signed: bool,
    },
    Remainder {
        signed: bool,
    },
    ShiftLeft,
    ShiftRight {
        signed: bool,
    },
    And,
    Or,
    Xor,
    Equal,
    Less {
        signed: bool,
    },
    /// The left operand. Gives up unless that is at least 0, and less than the right.
    Within,
    RealAdd,
    RealSubtract,
    RealMultiply,
    RealDivide,
    RealEqual,
    RealLess,
    RealLessOrEqual,
}

impl Operator {
    /// `None` if it gives up, or is about reals.
    fn fold(self, a: u64, b: u64) -> Option<u64> {
        let (signed_a, signed_b) = (a as i64, b as i64);
        Some(match self {
            Self::Add => a.wrapping_add(b),
            Self::Subtract => a.wrapping_sub(b),
            Self::Multiply => a.wrapping_mul(b),
            Self::Divide { signed: true } => signed_a.checked_div(signed_b)? as u64,
            Self::Divide { signed: false } => a.checked_div(b)?,
            Self::Remainder { signed: true } => signed_a.checked_rem(signed_b)? as u64,
            Self::Remainder { signed: false } => a.checked_rem(b)?,
            Self::ShiftLeft => a.wrapping_shl(b as u32),
            Self::ShiftRight { signed: true } => signed_a.wrapping_shr(b as u32) as u64,
            Self::ShiftRight { signed: false } => a.wrapping_shr(b as u32),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Equal => (a == b).into(),
            Self::Less { signed: true } => (signed_a < signed_b).into(),
            Self::Less { signed: false } => (a < b).into(),
            Self::Within => (0..signed_b).contains(&signed_a).then_some(a)?,
            _ => return None,
        })
    }
}

impl From<Node> for Term {
    fn from(node: Node) -> Self {
        Self(node.into())
    }
}

impl From<u64> for Term {
    fn from(value: u64) -> Self {
        Node::Constant(value).into()
    }
}

impl Term {
    /// Terms share their parts, so a walk over one must bound its own work.
    pub fn node(&self) -> &Node {
        &self.0
    }

    pub fn as_constant(&self) -> Option<u64> {
        if let Node::Constant(value) = *self.0 { Some(value) } else { None }
    }

    pub fn apply(self, operator: Operator, right: impl Into<Self>) -> Self {
        let right: Self = right.into();
        let folded = self.as_constant().zip(right.as_constant()).and_then(|(a, b)| operator.fold(a, b));
        match (folded, operator, right.as_constant()) {
            (Some(value), ..) => value.into(),
            (_, Operator::Add | Operator::Subtract | Operator::ShiftLeft | Operator::ShiftRight { .. }, Some(0)) => {
                self
            }
            _ => Node::Apply(operator, self, right).into(),
        }
    }

    pub fn plus(self, offset: i64) -> Self {
        match &*self.0 {
            Node::Apply(Operator::Add, base, more) if let Some(more) = more.as_constant() => {
                base.clone().apply(Operator::Add, more.wrapping_add_signed(offset))
            }
            _ => self.apply(Operator::Add, offset as u64),
        }
    }

    pub fn convert(self, conversion: Conversion) -> Self {
        Node::Convert(conversion, self).into()
    }

    /// `None` unless that many bytes make a word or a part of one.
    pub fn load(self, size: u64) -> Option<Self> {
        [1, 2, 4, 8].contains(&size).then(|| Node::Load(self, size as u8).into())
    }

    /// Keeps the lowest `bits`, from 1 to 64.
    pub fn wrapped(self, bits: u64, signed: bool) -> Self {
        self.apply(Operator::ShiftLeft, 64 - bits).apply(Operator::ShiftRight { signed }, 64 - bits)
    }

    /// As by `!` in C.
    pub fn negated(self) -> Self {
        self.apply(Operator::Equal, 0)
    }

    /// As by `&&` in C, but the result is that of `other` if this is not 0.
    pub fn and(self, other: Self) -> Self {
        self.choose(other, 0.into())
    }

    pub fn or(self, other: Self) -> Self {
        self.choose(1.into(), other)
    }

    pub fn choose(self, unless_zero: Self, otherwise: Self) -> Self {
        match self.as_constant() {
            Some(0) => otherwise,
            Some(_) => unless_zero,
            None => Node::If(self, unless_zero, otherwise).into(),
        }
    }
}
