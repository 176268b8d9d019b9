//! Python's grammar of expressions, without lambdas and comprehensions.

use super::parser::{Parsed, Parser};
use super::tokens::Kind;
use super::{Binary, Comparison, Expr, Name, PythonForm, Unary};

/// From the loosest. Comparisons are looser than all of these, and signs and powers tighter.
const LEVELS: [&[(&str, Option<Binary>)]; 6] = [
    &[("|", Some(Binary::BitOr))],
    &[("^", Some(Binary::BitXor))],
    &[("&", Some(Binary::BitAnd))],
    &[("<<", Some(Binary::ShiftLeft)), (">>", Some(Binary::ShiftRight))],
    &[("+", Some(Binary::Add)), ("-", Some(Binary::Subtract))],
    &[("*", Some(Binary::Multiply)), ("/", Some(Binary::Divide)), ("%", Some(Binary::Remainder)), ("//", None)],
];
const ORDERS: [(&str, Binary); 6] = [
    ("==", Binary::Equal),
    ("!=", Binary::NotEqual),
    ("<", Binary::Less),
    ("<=", Binary::LessOrEqual),
    (">", Binary::Greater),
    (">=", Binary::GreaterOrEqual),
];

impl Parser<'_> {
    pub(super) fn python_expression(&mut self) -> Parsed<Expr> {
        self.nested(|this| {
            let value = this.python_logical(Binary::Or)?;
            if !this.take("if") {
                return Ok(value);
            }
            let condition = this.python_logical(Binary::Or)?;
            this.expect("else")?;
            Ok(Expr::Conditional(Box::new([condition, value, this.python_expression()?])))
        })
    }

    fn python_logical(&mut self, operator: Binary) -> Parsed<Expr> {
        let operand =
            |this: &mut Self| if operator == Binary::Or { this.python_logical(Binary::And) } else { this.python_not() };
        let mut left = operand(self)?;
        while self.take(operator.sign()) {
            left = Expr::Binary(operator, left.into(), operand(self)?.into());
        }
        Ok(left)
    }

    fn python_not(&mut self) -> Parsed<Expr> {
        if self.take("!") {
            return Ok(Expr::Unary(Unary::Not, self.nested(Self::python_not)?.into()));
        }
        let (mut operands, mut comparisons) = (vec![self.python_binary(0)?], Vec::new());
        while let Some(comparison) = self.python_comparison() {
            comparisons.push(comparison);
            operands.push(self.python_binary(0)?);
        }
        Ok(if comparisons.is_empty() {
            operands.remove(0)
        } else {
            Expr::Python(PythonForm::Comparisons(comparisons), operands)
        })
    }

    fn python_comparison(&mut self) -> Option<Comparison> {
        if self.take("is") {
            Some(Comparison::Is(!self.take("!")))
        } else if *self.ahead(usize::from(*self.peek() == Kind::Sign("!"))) == Kind::Sign("in") {
            let is_in = !self.take("!");
            self.take("in").then_some(Comparison::In(is_in))
        } else {
            ORDERS.iter().find(|(sign, _)| self.take(sign)).map(|&(_, operator)| Comparison::Order(operator))
        }
    }

    /// Takes the operators of `lowest` and of tighter levels.
    fn python_binary(&mut self, lowest: usize) -> Parsed<Expr> {
        let mut left = self.python_factor()?;
        let operators =
            || LEVELS.iter().enumerate().skip(lowest).flat_map(|(level, all)| all.iter().map(move |it| (level, it)));
        while let Some((level, (_, operator))) = operators().find(|(_, (sign, _))| self.take(sign)) {
            let right = self.python_binary(level + 1)?;
            left = match operator {
                Some(operator) => Expr::Binary(*operator, left.into(), right.into()),
                None => Expr::Python(PythonForm::FloorDivide, vec![left, right]),
            };
        }
        Ok(left)
    }

    fn python_factor(&mut self) -> Parsed<Expr> {
        let signs = [("-", Unary::Negate), ("+", Unary::Plus), ("~", Unary::Complement)];
        if let Some((_, operator)) = signs.into_iter().find(|(sign, _)| self.take(sign)) {
            return Ok(Expr::Unary(operator, self.nested(Self::python_factor)?.into()));
        }
        let mut expr = self.python_atom()?;
        loop {
            expr = if self.take(".") {
                Expr::Member(expr.into(), self.member_name()?)
            } else if self.take("[") {
                Expr::Subscripts(expr.into(), self.python_list("]", Self::subscript)?.0)
            } else if self.take("(") {
                Expr::Apply(expr.into(), self.python_list(")", Self::subscript)?.0)
            } else if self.take("**") {
                return Ok(Expr::Binary(Binary::Power, expr.into(), self.nested(Self::python_factor)?.into()));
            } else {
                return Ok(expr);
            };
        }
    }

    /// Items up to `close`, and whether there was a comma.
    fn python_list<T>(&mut self, close: &'static str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<(Vec<T>, bool)> {
        let (mut items, mut has_comma) = (Vec::new(), false);
        while !self.take(close) {
            items.push(item(self)?);
            if !self.take(",") {
                self.expect(close)?;
                break;
            }
            has_comma = true;
        }
        Ok((items, has_comma))
    }

    pub(super) fn python_atom(&mut self) -> Parsed<Expr> {
        // A list is never followed by a value, so `[0]x` is another rank's.
        let is_elsewhere = *self.ahead(2) == Kind::Sign("]")
            && matches!(self.ahead(3), Kind::Word(_) | Kind::Operand(_) | Kind::Sign("("));
        let expr = match self.peek() {
            Kind::Sign("[") if is_elsewhere => return self.elsewhere(),
            Kind::Operand(expr) => expr.clone(),
            Kind::Word(word) => Expr::Name(Name::plain(word)),
            Kind::Sign("[") => {
                self.at += 1;
                return Ok(Expr::Python(PythonForm::List, self.python_list("]", Self::python_expression)?.0));
            }
            Kind::Sign("(") => {
                self.at += 1;
                let (mut items, has_comma) = self.python_list(")", Self::python_expression)?;
                return Ok(if items.len() == 1 && !has_comma {
                    items.remove(0)
                } else {
                    Expr::Python(PythonForm::Tuple, items)
                });
            }
            _ => return self.fail("expected a name, a number or `(`"),
        };
        self.at += 1;
        Ok(expr)
    }
}
