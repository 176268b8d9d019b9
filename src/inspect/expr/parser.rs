//! Builds an expression from its tokens, by precedence climbing.

use super::tokens::{self, Kind, Token};
use super::{Binary, Expr, Name, Subscript, SyntaxError, TypeName, Unary, Whose};
use crate::debuginfo::Language;

pub(super) const MAX_NESTING: usize = 64;

const TYPE_WORDS: &[&str] =
    &["void", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "bool", "_Bool"];
const TYPE_PREFIXES: &[&str] = &["struct", "union", "enum", "class", "const", "volatile"];

/// Fortran's `.NOT.` takes in comparisons, and its sign takes in products.
const COMPARISON: u8 = 7;
const SUM: u8 = 10;
const PRODUCT: u8 = 11;

/// Each sign with its operator and its precedence. C's spelling comes before Fortran's.
pub(super) const BINARY: [(&str, Binary, u8); 24] = [
    ("||", Binary::Or, 2),
    ("&&", Binary::And, 3),
    ("|", Binary::BitOr, 4),
    ("^", Binary::BitXor, 5),
    ("&", Binary::BitAnd, 6),
    ("==", Binary::Equal, COMPARISON),
    ("!=", Binary::NotEqual, COMPARISON),
    ("<", Binary::Less, 8),
    ("<=", Binary::LessOrEqual, 8),
    (">", Binary::Greater, 8),
    (">=", Binary::GreaterOrEqual, 8),
    ("<<", Binary::ShiftLeft, 9),
    (">>", Binary::ShiftRight, 9),
    ("+", Binary::Add, SUM),
    ("-", Binary::Subtract, SUM),
    ("*", Binary::Multiply, PRODUCT),
    ("/", Binary::Divide, PRODUCT),
    ("%", Binary::Remainder, PRODUCT),
    ("**", Binary::Power, 12),
    ("/=", Binary::NotEqual, COMPARISON),
    (".*", Binary::MemberAt, 12),
    ("->*", Binary::MemberAt, 12),
    (".eqv.", Binary::Equal, 1),
    (".neqv.", Binary::NotEqual, 1),
];

fn binary(sign: &str) -> Option<(Binary, u8)> {
    BINARY.iter().find(|(known, ..)| *known == sign).map(|&(_, operator, level)| (operator, level))
}

pub(super) struct Parser<'t> {
    text: &'t str,
    /// Ends with `Kind::End`, which is never passed.
    tokens: Vec<Token>,
    pub at: usize,
    depth: usize,
    is_fortran: bool,
    is_python: bool,
    /// Reading the target of an assignment, which a blank outside brackets ends.
    in_target: bool,
}

pub(super) type Parsed<T> = Result<T, SyntaxError>;

impl<'t> Parser<'t> {
    pub fn new(text: &'t str, language: Language) -> Parsed<Self> {
        Ok(Self {
            text,
            tokens: tokens::split(text, language)?,
            at: 0,
            depth: 0,
            is_fortran: language == Language::Fortran,
            is_python: language == Language::Python,
            in_target: false,
        })
    }

    /// One expression, or several between commas.
    pub fn list(mut self) -> Parsed<Expr> {
        let mut items = Vec::new();
        while items.is_empty() || self.take(",") {
            let (start, item) = (self.at, self.expression()?);
            items.push((self.text_since(start), item));
        }
        self.end(if items.len() == 1 { items.remove(0).1 } else { Expr::List(items) })
    }

    fn text_since(&self, token: usize) -> String {
        self.text[self.tokens[token].offset..self.tokens[self.at].offset].trim_end().to_owned()
    }

    fn end(&self, expr: Expr) -> Parsed<Expr> {
        match self.peek() {
            Kind::End => Ok(expr),
            Kind::Sign("=") => self.fail("unexpected `=`: compare with ==, or change a variable with assign"),
            Kind::Sign(sign @ (")" | "]")) => self.fail(&format!("this `{sign}` closes nothing")),
            _ => self.fail("expected an operator or the end of the expression"),
        }
    }

    pub fn assignment(mut self) -> Parsed<(Expr, Expr)> {
        self.in_target = true;
        let target = if self.is_python { self.python_expression() } else { self.unary() }?;
        self.in_target = false;
        self.take("=");
        let value = self.expression()?;
        Ok((target, self.end(value)?))
    }

    pub fn peek(&self) -> &Kind {
        self.ahead(0)
    }

    pub fn ahead(&self, distance: usize) -> &Kind {
        self.tokens.get(self.at + distance).map_or(&Kind::End, |token| &token.kind)
    }

    pub fn fail<T>(&self, message: &str) -> Parsed<T> {
        Err(SyntaxError { offset: self.tokens[self.at].offset, message: message.to_owned() })
    }

    pub fn take(&mut self, sign: &'static str) -> bool {
        let found = *self.peek() == Kind::Sign(sign);
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, sign: &'static str) -> Parsed<()> {
        if self.take(sign) { Ok(()) } else { self.fail(&format!("expected `{sign}`")) }
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth > MAX_NESTING {
            return self.fail(&format!("an expression can be nested at most {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    fn expression(&mut self) -> Parsed<Expr> {
        if self.is_python {
            return self.python_expression();
        }
        let in_target = std::mem::take(&mut self.in_target);
        let result = self.nested(|this| {
            let condition = this.binary(1)?;
            if this.take("@") {
                return Ok(Expr::Repeat(condition.into(), this.binary(SUM)?.into()));
            }
            if !this.take("?") {
                return Ok(condition);
            }
            let then = this.expression()?;
            this.expect(":")?;
            Ok(Expr::Conditional(Box::new([condition, then, this.expression()?])))
        });
        self.in_target = in_target;
        result
    }

    fn binary(&mut self, lowest: u8) -> Parsed<Expr> {
        let mut left = self.unary()?;
        while let Kind::Sign(sign) = self.peek()
            && let Some((operator, level)) = binary(sign).filter(|&(_, level)| level >= lowest)
        {
            self.at += 1;
            let right = if operator == Binary::Power {
                self.nested(|this| this.binary(level))?
            } else {
                self.binary(level + 1)?
            };
            left = Expr::Binary(operator, left.into(), right.into());
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Expr> {
        if let Some(ty) = self.type_in_parentheses(false) {
            return Ok(Expr::Cast(ty, self.nested(Self::unary)?.into()));
        }
        let operator = match self.peek() {
            Kind::Sign("+") => Unary::Plus,
            Kind::Sign("-") => Unary::Negate,
            Kind::Sign("!") => Unary::Not,
            Kind::Sign("~") => Unary::Complement,
            Kind::Sign("*") => Unary::Dereference,
            Kind::Sign("&") => Unary::AddressOf,
            Kind::Word(word) if word == "sizeof" && !self.is_fortran => Unary::SizeOf,
            _ => return self.postfix(),
        };
        self.at += 1;
        if operator == Unary::SizeOf
            && let Some(ty) = self.type_in_parentheses(true)
        {
            return Ok(Expr::SizeOfType(ty));
        }
        let operand = match operator {
            Unary::Not if self.is_fortran => self.nested(|this| this.binary(COMPARISON)),
            Unary::Plus | Unary::Negate if self.is_fortran => self.nested(|this| this.binary(PRODUCT + 1)),
            _ => self.nested(Self::unary),
        };
        Ok(Expr::Unary(operator, operand?.into()))
    }

    /// Takes `(unsigned long *)` and the like. A lone name is a type only if an operand follows.
    fn type_in_parentheses(&mut self, after_sizeof: bool) -> Option<TypeName> {
        if self.is_fortran || *self.peek() != Kind::Sign("(") {
            return None;
        }
        let word_at = |distance| if let Kind::Word(word) = self.ahead(distance) { Some(word.as_str()) } else { None };
        let words: Vec<&str> = (1..).map_while(word_at).collect();
        let pointers = (1 + words.len()..).take_while(|&distance| *self.ahead(distance) == Kind::Sign("*")).count();
        let (mut close, mut dimensions) = (1 + words.len() + pointers, Vec::new());
        let has_signs = |from: usize, signs: &[&'static str]| {
            (from..).zip(signs).all(|(at, sign)| *self.ahead(at) == Kind::Sign(sign))
        };
        if has_signs(close, &["(", "*", ")", "["]) {
            close += 3;
            while let (true, Kind::Operand(Expr::Integer { value, .. })) =
                (has_signs(close, &["["]) && has_signs(close + 2, &["]"]), self.ahead(close + 1))
            {
                dimensions.push(*value);
                close += 3;
            }
        }
        let has_keyword = words.iter().any(|word| {
            TYPE_WORDS.contains(word)
                || word.ends_with("_t") && (word.contains("int") || *word == "size_t")
                || TYPE_PREFIXES.contains(word)
        });
        let operand_follows =
            matches!(self.ahead(close + 1), Kind::Operand(_) | Kind::Word(_) | Kind::Sign("(" | "!" | "~"));
        let is_type = has_keyword
            || words.len() == 1
                && (pointers + dimensions.len() > 0 || operand_follows && !after_sizeof && !self.in_target);
        let base = words.into_iter().filter(|word| !TYPE_PREFIXES.contains(word)).collect::<Vec<_>>().join(" ");
        if !is_type || base.is_empty() || *self.ahead(close) != Kind::Sign(")") {
            return None;
        }
        self.at += close + 1;
        Some(TypeName { base, pointers, dimensions })
    }

    fn postfix(&mut self) -> Parsed<Expr> {
        let mut expr = self.primary()?;
        while !(self.in_target && self.tokens[self.at].follows_blank) {
            expr = if self.take(if self.is_fortran { "%" } else { "." }) {
                Expr::Member(expr.into(), self.member_name()?)
            } else if self.take("->") {
                Expr::Member(Expr::Unary(Unary::Dereference, expr.into()).into(), self.member_name()?)
            } else if !self.is_fortran && self.take("[") {
                let subscript = self.subscript()?;
                self.expect("]")?;
                Expr::Index(expr.into(), subscript.into())
            } else if self.take("(") {
                Expr::Apply(expr.into(), self.arguments()?)
            } else {
                break;
            };
        }
        Ok(expr)
    }

    pub fn member_name(&mut self) -> Parsed<String> {
        let Kind::Word(name) = self.peek().clone() else { return self.fail("expected the name of a member") };
        self.at += 1;
        Ok(name)
    }

    fn arguments(&mut self) -> Parsed<Vec<Subscript>> {
        let mut arguments = Vec::new();
        while !self.take(")") {
            if !arguments.is_empty() && !self.take(",") {
                return self.fail("expected `,` or `)`");
            }
            if matches!((self.peek(), self.ahead(1)), (Kind::Word(word), Kind::Sign("=")) if word.eq_ignore_ascii_case("dim"))
            {
                self.at += 2;
            }
            arguments.push(self.subscript()?);
        }
        Ok(arguments)
    }

    pub fn subscript(&mut self) -> Parsed<Subscript> {
        let bound = |this: &mut Self| match this.peek() {
            Kind::Sign(":" | "]" | ")" | ",") => Ok(None),
            _ => this.expression().map(|bound| Some(Box::new(bound))),
        };
        let first = bound(self)?;
        if !self.take(":") {
            return first.map_or_else(|| self.fail("expected an index"), |index| Ok(Subscript::At(index)));
        }
        let last = bound(self)?;
        let step = match self.take(":") {
            true if self.is_python => bound(self)?,
            true => Some(self.expression()?.into()),
            false => None,
        };
        Ok(Subscript::Range { first, last, step })
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let expr = match self.peek() {
            Kind::Operand(expr) => expr.clone(),
            Kind::Word(word) => Expr::Name(Name::plain(word)),
            Kind::Sign("(") => return self.parenthesised(),
            Kind::Sign("[") => return self.elsewhere(),
            _ => return self.fail("expected a name, a number or `(`"),
        };
        self.at += 1;
        Ok(expr)
    }

    /// `[p]operand` or `[p.t]operand`.
    pub fn elsewhere(&mut self) -> Parsed<Expr> {
        let start = self.at;
        let inside = self.text[self.tokens[start].offset + 1..].split(']').next().unwrap_or_default().trim();
        let (process, thread) =
            inside.split_once('.').map_or((inside, None), |(process, thread)| (process, Some(thread)));
        let (Ok(process), Ok(thread), Kind::Sign("]")) =
            (process.parse(), thread.map(str::parse).transpose(), self.ahead(2))
        else {
            let hint =
                if self.is_fortran { "; hpd has no array constructors, and writes reshape(a, 4, 6)" } else { "" };
            return self.fail(&format!("expected the number of one process before a value, as in [0]x{hint}"));
        };
        self.at += 3;
        let operand = self.nested(if self.is_python { Self::python_atom } else { Self::primary })?;
        Ok(Expr::Elsewhere(Whose { process, thread, frame: None }, operand.into(), self.text_since(start)))
    }

    fn parenthesised(&mut self) -> Parsed<Expr> {
        self.at += 1;
        let mut expr = self.expression()?;
        if self.is_fortran && self.take(",") {
            let parts = [expr, self.expression()?].map(|part| Subscript::At(part.into()));
            expr = Expr::Apply(Expr::Name(Name::plain("complex")).into(), parts.into());
        }
        self.expect(")")?;
        Ok(expr)
    }
}
