//! Sets and expressions.

use crate::debuginfo::Language;
use crate::inspect::expr::Expr;
use crate::pt_set::{Mode, SetExpr};

pub(super) fn set(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let read = |mode| match SetExpr::parse(&text, mode) {
        Ok(set) => {
            let label = set.expr.label(mode);
            assert!(text.is_char_boundary(set.length));
            assert_eq!(SetExpr::parse(&label, mode).unwrap().expr.body, set.expr.body, "{label} reads back");
            true
        }
        Err(error) => {
            assert!(text.is_char_boundary(error.offset));
            false
        }
    };
    [Mode::Multilevel, Mode::Processes, Mode::Threads].map(read).contains(&true)
}

pub(super) fn expression(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let read = |language| {
        let (whole, assignment) = (Expr::parse(&text, language), Expr::parse_assignment(&text, language));
        for error in whole.as_ref().err().into_iter().chain(assignment.as_ref().err()) {
            assert!(text.is_char_boundary(error.offset), "{error} is at {}", error.offset);
        }
        whole.map(|mut expr| expr.names_mut().len()).is_ok() || assignment.is_ok()
    };
    [Language::C, Language::Cpp, Language::Fortran, Language::Python].map(read).contains(&true)
}
