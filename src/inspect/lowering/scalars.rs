//! Numbers as terms, with the conversions and operators of `arithmetic`.

use crate::debuginfo::{Conversion, Encoding, Kind, Operator, RealFormat, Term, Type};
use crate::inspect::expr::{Binary, Unary};
use crate::inspect::number::{Number, promoted_type};

const SIGN: u64 = 1 << 63;
const INT: Class = Class::Integer { size: 4, signed: true };
const LONG: Class = Class::Integer { size: 8, signed: true };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Logical,
    Integer { size: u64, signed: bool },
    Single,
    Double,
}

/// An integer is extended to the whole word as its type says, and a single is widened.
#[derive(Clone)]
pub(super) struct Scalar {
    word: Term,
    class: Class,
}

impl Class {
    pub fn of(ty: &Type) -> Option<Self> {
        let size = ty.size.filter(|size| (1..=8).contains(size))?;
        Some(match ty.kind {
            Kind::Scalar(Encoding::Integer { signed } | Encoding::Character { signed })
            | Kind::Enumeration { signed, .. } => Self::Integer { size, signed },
            Kind::Pointer(_) => Self::Integer { size, signed: false },
            Kind::Scalar(Encoding::Logical) => Self::Logical,
            Kind::Scalar(Encoding::Real(RealFormat::Single)) => Self::Single,
            Kind::Scalar(Encoding::Real(RealFormat::Double)) => Self::Double,
            _ => return None,
        })
    }

    fn is_real(self) -> bool {
        matches!(self, Self::Single | Self::Double)
    }

    fn promoted(self) -> Self {
        match self {
            Self::Logical | Self::Integer { size: ..4, .. } => INT,
            other => other,
        }
    }

    /// C's usual conversions.
    fn common(self, other: Self) -> Self {
        match (self.promoted(), other.promoted()) {
            (Self::Double, _) | (_, Self::Double) => Self::Double,
            (Self::Integer { size: a, signed: is_a_signed }, Self::Integer { size: b, signed: is_b_signed }) => {
                Self::Integer { size: a.max(b), signed: (is_a_signed || a < b) && (is_b_signed || b < a) }
            }
            _ => Self::Single,
        }
    }

    /// The result of an operation, brought back into range.
    fn holding(self, word: Term) -> Scalar {
        let word = match self {
            Self::Integer { size, signed } => word.wrapped(8 * size, signed),
            Self::Single => word.convert(Conversion::RoundToSingle),
            Self::Double | Self::Logical => word,
        };
        Scalar { word, class: self }
    }
}

impl Scalar {
    pub fn logical(word: Term) -> Self {
        Self { word, class: Class::Logical }
    }

    pub fn long(word: Term) -> Self {
        Self { word, class: LONG }
    }

    pub fn constant(number: Number) -> Option<Self> {
        let word = match number {
            Number::Integer { value, .. } => value as u64,
            Number::Logical(truth) => truth.into(),
            _ => number.to_f64().to_bits(),
        };
        Some(Self { word: word.into(), class: Class::of(&number.ty())? })
    }

    /// From its bytes in the program.
    pub fn decode(class: Class, bits: Term) -> Self {
        match class {
            Class::Logical => Self::logical(bits.negated().negated()),
            Class::Single => Self { word: bits.convert(Conversion::FromSingleBits), class },
            _ => class.holding(bits),
        }
    }

    pub fn truth(self) -> Term {
        match self.class {
            Class::Logical => self.word,
            Class::Integer { .. } => self.word.negated().negated(),
            _ => self.word.apply(Operator::RealEqual, 0).negated(),
        }
    }

    /// As a subscript or an address. Gives up on an unsigned value that would be negative.
    pub fn index(self) -> Option<Term> {
        match self.class {
            Class::Integer { size: 8, signed: false } => Some(self.word.apply(Operator::Within, i64::MAX as u64)),
            Class::Integer { .. } => Some(self.word),
            _ => None,
        }
    }

    /// The difference of two pointers.
    pub fn elements_after(self, start: Self, size: u64) -> Option<Self> {
        let bytes = self.word.apply(Operator::Subtract, start.word);
        (size > 0).then(|| Self::long(bytes.apply(Operator::Divide { signed: true }, size)))
    }

    pub fn choose(test: Term, first: Self, second: Self) -> Option<Self> {
        let class = first.class.common(second.class);
        Some(Self { word: test.choose(first.converted(class)?.word, second.converted(class)?.word), class })
    }

    /// As `Number::as_operand`.
    pub fn into_operand(self, ty: &Type, bit_width: Option<u32>) -> Self {
        match promoted_type(ty, bit_width) {
            Some((size, signed)) => Class::Integer { size: size.into(), signed }.holding(self.word),
            None => self,
        }
    }

    /// As a cast does it.
    pub fn converted(self, class: Class) -> Option<Self> {
        let word = match (self.class.is_real(), class) {
            _ if class == self.class => self.word,
            (_, Class::Logical) => self.truth(),
            (true, Class::Double) => self.word,
            (true, Class::Single) | (false, Class::Integer { .. }) => return Some(class.holding(self.word)),
            (false, Class::Single) => self.converted_index()?.convert(Conversion::SignedToSingle),
            (false, Class::Double) => self.converted_index()?.convert(Conversion::SignedToDouble),
            // It must fit. Giving up on the largest as well keeps the range within a word.
            (true, Class::Integer { size, signed }) => {
                let range = 1u64 << (8 * size).min(62);
                let lowest = if signed { -((range / 2) as i64) } else { 0 };
                self.word.convert(Conversion::RealToSigned).plus(-lowest).apply(Operator::Within, range).plus(lowest)
            }
        };
        Some(Self { word, class })
    }

    fn converted_index(self) -> Option<Term> {
        Self { class: self.class.promoted(), ..self }.index()
    }

    pub fn unary(self, operator: Unary) -> Option<Self> {
        let class = self.class.promoted();
        Some(match (operator, class.is_real()) {
            (Unary::Plus, _) => Self { class, ..self },
            (Unary::Not, _) => Self::logical(self.truth().negated()),
            (Unary::Negate, true) => Self { word: self.word.apply(Operator::Xor, SIGN), class },
            (Unary::Negate, false) => class.holding(Term::from(0).apply(Operator::Subtract, self.word)),
            (Unary::Complement, false) => class.holding(self.word.apply(Operator::Xor, u64::MAX)),
            _ => return None,
        })
    }

    pub fn binary(self, operator: Binary, right: Self) -> Option<Self> {
        let class = self.class.common(right.class);
        match (operator, self.class.promoted()) {
            (Binary::ShiftLeft | Binary::ShiftRight, own @ Class::Integer { size, signed }) if !class.is_real() => {
                let shift =
                    if operator == Binary::ShiftLeft { Operator::ShiftLeft } else { Operator::ShiftRight { signed } };
                return Some(own.holding(self.word.apply(shift, right.word.apply(Operator::Within, 8 * size))));
            }
            (Binary::Power, _) if right.class == INT && right.word.as_constant() == Some(2) => {
                return self.clone().binary(Binary::Multiply, self);
            }
            _ => {}
        }
        let (a, b) = (self.converted(class)?.word, right.converted(class)?.word);
        let signed = matches!(class, Class::Integer { signed: true, .. });
        let (equal, less) = if class.is_real() {
            (Operator::RealEqual, Operator::RealLess)
        } else {
            (Operator::Equal, Operator::Less { signed })
        };
        let at_most = |a: Term, b: Term| {
            if class.is_real() { a.apply(Operator::RealLessOrEqual, b) } else { b.apply(less, a).negated() }
        };
        let operator = match (operator, class.is_real()) {
            (Binary::Equal, _) => return Some(Self::logical(a.apply(equal, b))),
            (Binary::NotEqual, _) => return Some(Self::logical(a.apply(equal, b).negated())),
            (Binary::Less, _) => return Some(Self::logical(a.apply(less, b))),
            (Binary::Greater, _) => return Some(Self::logical(b.apply(less, a))),
            (Binary::LessOrEqual, _) => return Some(Self::logical(at_most(a, b))),
            (Binary::GreaterOrEqual, _) => return Some(Self::logical(at_most(b, a))),
            (Binary::Add, true) => Operator::RealAdd,
            (Binary::Subtract, true) => Operator::RealSubtract,
            (Binary::Multiply, true) => Operator::RealMultiply,
            (Binary::Divide, true) => Operator::RealDivide,
            (Binary::Add, false) => Operator::Add,
            (Binary::Subtract, false) => Operator::Subtract,
            (Binary::Multiply, false) => Operator::Multiply,
            (Binary::Divide, false) => Operator::Divide { signed },
            (Binary::Remainder, false) => Operator::Remainder { signed },
            (Binary::BitAnd, false) => Operator::And,
            (Binary::BitOr, false) => Operator::Or,
            (Binary::BitXor, false) => Operator::Xor,
            _ => return None,
        };
        Some(class.holding(a.apply(operator, b)))
    }

    pub fn function(name: &str, mut arguments: Vec<Self>) -> Option<Self> {
        let (last, first) = (arguments.pop()?, arguments.pop());
        let (word, class) = (last.word.clone(), last.class);
        let magnitude = || word.clone().apply(Operator::And, !SIGN);
        let infinity = Term::from(f64::INFINITY.to_bits());
        match (name, first.filter(|_| arguments.is_empty()), arguments.is_empty()) {
            ("mod", Some(first), _) => first.binary(Binary::Remainder, last),
            ("iand", Some(first), _) => first.binary(Binary::BitAnd, last),
            ("ior", Some(first), _) => first.binary(Binary::BitOr, last),
            ("ieor", Some(first), _) => first.binary(Binary::BitXor, last),
            ("min" | "max", Some(first), _) => {
                let better = if name == "min" { Binary::Less } else { Binary::Greater };
                Self::choose(last.clone().binary(better, first.clone())?.word, last, first)
            }
            (_, Some(_), _) | (.., false) => None,
            ("isnan" | "ieee_is_nan", ..) if class.is_real() => {
                Some(Self::logical(infinity.apply(Operator::Less { signed: false }, magnitude())))
            }
            ("isinf", ..) if class.is_real() => Some(Self::logical(infinity.apply(Operator::Equal, magnitude()))),
            ("abs" | "fabs", ..) if class.is_real() => Some(Self { word: magnitude(), class }),
            ("fabs", ..) => Self::function(name, vec![last.converted(Class::Double)?]),
            ("abs", ..) => {
                let is_negative = last.clone().binary(Binary::Less, INT.holding(0.into()))?.word;
                Self::choose(is_negative, last.clone().unary(Unary::Negate)?, last)
            }
            ("sqrt", ..) => {
                let root = last.converted(Class::Double)?.word.convert(Conversion::SquareRoot);
                Some(if class == Class::Single { class } else { Class::Double }.holding(root))
            }
            ("dble", ..) => last.converted(Class::Double),
            ("real", ..) => last.converted(Class::Single),
            ("int", ..) if class.is_real() => last.converted(INT),
            _ => None,
        }
    }
}
