//! Expression syntax for C, C++, Fortran and Python. Meaning is `inspect`'s business.

mod parser;
mod python;
#[cfg(test)]
mod tests;
mod tokens;

use serde::{Deserialize, Serialize};

use crate::debuginfo::{Language, RealFormat, Spot};
use crate::pt_set::IdSet;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    /// In bytes from the start of the expression.
    pub offset: usize,
    pub message: String,
}

/// `[#executable#][file#][{procedure|line}#]symbol`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name {
    pub module: Option<String>,
    pub file: Option<String>,
    pub scope: Option<Spot>,
    pub symbol: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypeName {
    /// `unsigned long`, or `cell` for `struct cell`.
    pub base: String,
    pub pointers: usize,
    /// For a pointer to an array, as in `double (*)[4][3]`: its dimensions.
    pub dimensions: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    Plus,
    Negate,
    Not,
    Complement,
    Dereference,
    AddressOf,
    SizeOf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Power,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitOr,
    BitXor,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
    /// C++'s `.*` and `->*`.
    MemberAt,
}

/// `[p.t#frame]`. What is left out is what a command for that process would use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Whose {
    pub process: u32,
    pub thread: Option<u32>,
    pub frame: Option<usize>,
}

impl Unary {
    /// As C++ writes it after `operator`. `None` for one that hpd never leaves to the program.
    pub fn sign(self) -> Option<&'static str> {
        Some(match self {
            Self::Plus => "+",
            Self::Negate => "-",
            Self::Not => "!",
            Self::Complement => "~",
            Self::Dereference => "*",
            Self::AddressOf | Self::SizeOf => return None,
        })
    }
}

impl Binary {
    /// As C++ writes it after `operator`.
    pub fn sign(self) -> &'static str {
        parser::BINARY.iter().find(|(_, operator, _)| *operator == self).map_or("", |(sign, ..)| sign)
    }
}

/// In Python. The flag of the last two is false for `not in` and `is not`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Order(Binary),
    In(bool),
    Is(bool),
}

/// What only Python has.
#[derive(Clone, Debug, PartialEq)]
pub enum PythonForm {
    None,
    Tuple,
    List,
    FloorDivide,
    /// A chain, with one between each two operands.
    Comparisons(Vec<Comparison>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subscript {
    At(Box<Expr>),
    /// Includes both ends, except in Python.
    Range {
        first: Option<Box<Expr>>,
        last: Option<Box<Expr>>,
        step: Option<Box<Expr>>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Integer {
        value: u64,
        unsigned: bool,
        long: bool,
    },
    /// Decimal text, so that each format rounds it once.
    Real(String, RealFormat),
    Character(u8),
    Text(Vec<u8>),
    Logical(bool),
    Name(Name),
    /// `$rank`, `$pc`: the name without its `$`.
    Dollar(String),
    /// `[p.t#frame]name`, `[p]name` or `[p](expression)`, with all its text.
    Elsewhere(Whose, Box<Expr>, String),
    Unary(Unary, Box<Expr>),
    Binary(Binary, Box<Expr>, Box<Expr>),
    Conditional(Box<[Expr; 3]>),
    /// `a.b` and `a%b`; `a->b` is a member of `*a`.
    Member(Box<Expr>, String),
    /// C's brackets, with one subscript.
    Index(Box<Expr>, Box<Subscript>),
    /// Parentheses: a Fortran array reference, or one of hpd's own functions.
    Apply(Box<Expr>, Vec<Subscript>),
    /// Python's brackets.
    Subscripts(Box<Expr>, Vec<Subscript>),
    Python(PythonForm, Vec<Expr>),
    Cast(TypeName, Box<Expr>),
    SizeOfType(TypeName),
    /// `first@count`.
    Repeat(Box<Expr>, Box<Expr>),
    /// `a, b`, each with its text. It is never part of another expression.
    List(Vec<(String, Expr)>),
}

impl Expr {
    pub fn parse(text: &str, language: Language) -> Result<Self, SyntaxError> {
        parser::Parser::new(text, language)?.list()
    }

    /// Reads `lvalue [=] expression`.
    pub fn parse_assignment(text: &str, language: Language) -> Result<(Self, Self), SyntaxError> {
        parser::Parser::new(text, language)?.assignment()
    }

    /// Accepts what any language does.
    pub fn check(text: &str) -> Result<(), SyntaxError> {
        Self::check_compiled(text).or_else(|error| Self::parse(text, Language::Python).map(drop).or(Err(error)))
    }

    /// Accepts what any language but Python does. Otherwise gives the error of the one that read furthest.
    pub fn check_compiled(text: &str) -> Result<(), SyntaxError> {
        match (Self::parse(text, Language::Cpp), Self::parse(text, Language::Fortran)) {
            (Err(c), Err(fortran)) => Err(if fortran.offset > c.offset { fortran } else { c }),
            _ => Ok(()),
        }
    }

    /// Whether it has the same value in every process, and before any has started.
    pub fn is_constant(&self) -> bool {
        match self {
            Self::Integer { .. } | Self::Real(..) | Self::Character(_) | Self::Text(_) | Self::Logical(_) => true,
            Self::Unary(Unary::Plus | Unary::Negate | Unary::Not | Unary::Complement, inner) => inner.is_constant(),
            Self::Binary(_, left, right) => left.is_constant() && right.is_constant(),
            _ => false,
        }
    }

    /// Every variable that is named, left to right. The first is the one that an lvalue starts from.
    pub fn names_mut(&mut self) -> Vec<&mut Name> {
        match self {
            Self::Name(name) => vec![name],
            _ => self.parts_mut().into_iter().flat_map(Self::names_mut).collect(),
        }
    }

    /// The processes that `[p.t#frame]name` names in `text`, in whichever language it is read.
    pub fn processes_in(text: &str) -> IdSet {
        Self::processes_found_by(text, |language| Self::parse(text, language).map(|expr| vec![expr]))
    }

    /// The same for what `parse_assignment` reads.
    pub fn processes_in_assignment(text: &str) -> IdSet {
        Self::processes_found_by(text, |language| {
            Self::parse_assignment(text, language).map(|(to, from)| vec![to, from])
        })
    }

    fn processes_found_by(text: &str, parse: impl Fn(Language) -> Result<Vec<Self>, SyntaxError>) -> IdSet {
        if !text.contains('[') {
            return IdSet::default();
        }
        let readings =
            [Language::C, Language::Cpp, Language::Fortran, Language::Python].into_iter().flat_map(parse).flatten();
        readings.flat_map(|mut expr| expr.processes()).collect()
    }

    fn processes(&mut self) -> Vec<u32> {
        match self {
            Self::Elsewhere(whose, ..) => vec![whose.process],
            _ => self.parts_mut().into_iter().flat_map(Self::processes).collect(),
        }
    }

    fn parts_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Unary(_, inner) | Self::Member(inner, _) | Self::Cast(_, inner) => vec![inner],
            Self::Elsewhere(_, inner, _) => vec![inner],
            Self::Binary(_, left, right) | Self::Repeat(left, right) => vec![left, right],
            Self::List(items) => items.iter_mut().map(|(_, item)| item).collect(),
            Self::Conditional(parts) => parts.iter_mut().collect(),
            Self::Index(base, subscript) => std::iter::once(&mut **base).chain(subscript.parts_mut()).collect(),
            Self::Python(_, parts) => parts.iter_mut().collect(),
            Self::Apply(base, arguments) | Self::Subscripts(base, arguments) => {
                std::iter::once(&mut **base).chain(arguments.iter_mut().flat_map(Subscript::parts_mut)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Subscript {
    fn parts_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::At(index) => vec![index],
            Self::Range { first, last, step } => {
                [first, last, step].into_iter().filter_map(Option::as_deref_mut).collect()
            }
        }
    }
}

/// An expression as it was typed. It is read in the language of each place where it is used, once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    pub text: String,
    #[serde(skip)]
    parsed: Box<[std::sync::OnceLock<Result<Expr, SyntaxError>>; 4]>,
}

impl Source {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), parsed: Default::default() }
    }

    /// How many expressions it has between commas.
    pub fn count(&self) -> usize {
        let read =
            self.read(Language::Cpp).or_else(|_| self.read(Language::Fortran)).or_else(|_| self.read(Language::Python));
        if let Ok(Expr::List(items)) = read { items.len() } else { 1 }
    }

    pub fn read(&self, language: Language) -> Result<&Expr, SyntaxError> {
        self.parsed[language as usize].get_or_init(|| Expr::parse(&self.text, language)).as_ref().map_err(Clone::clone)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("a qualified name is [#executable#][file.ext#][procedure# or line#]name")]
pub struct MalformedName;

impl Name {
    pub fn plain(symbol: &str) -> Self {
        Self { symbol: symbol.to_owned(), ..Self::default() }
    }

    pub fn is_qualified(&self) -> bool {
        self.module.is_some() || self.file.is_some() || self.scope.is_some()
    }

    /// Reads the `#`-separated form. A part with a dot is a file; one before a file is an executable.
    pub fn parse(text: &str) -> Result<Self, MalformedName> {
        let mut parts: Vec<&str> = text.strip_prefix('#').unwrap_or(text).split('#').collect();
        if parts.contains(&"") {
            return Err(MalformedName);
        }
        let mut name = Self::plain(parts.pop().ok_or(MalformedName)?);
        let starts_with_file = parts.first().is_some_and(|first| is_source_file(first)) && parts.len() < 3;
        if text.starts_with('#') && !starts_with_file && !parts.is_empty() {
            name.module = Some(parts.remove(0).to_owned());
        }
        if parts.len() == 2 || parts.first().is_some_and(|first| first.contains('.')) {
            name.file = Some(parts.remove(0).to_owned());
        }
        name.scope = match parts.as_slice() {
            [] => None,
            [scope] => Some(scope.parse().map_or_else(|_| Spot::Procedure((*scope).to_owned()), Spot::Line)),
            _ => return Err(MalformedName),
        };
        Ok(name)
    }
}

/// Whether a name ends as the sources of the languages that hpd reads do, and so is not `a.out` or `libm.so`.
pub fn is_source_file(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "c", "h", "cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "tcc", "inl", "inc", "cu", "f", "for", "ftn", "fpp",
        "f77", "f90", "f95", "f03", "f08", "f18", "s", "rs", "py", "pyx",
    ];
    name.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending.to_ascii_lowercase().as_str()))
}
