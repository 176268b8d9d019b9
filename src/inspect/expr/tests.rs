use proptest::prelude::*;

use super::*;

fn same(language: Language, pairs: &[(&str, &str)]) {
    for (text, explicit) in pairs {
        assert_eq!(Expr::parse(text, language).unwrap(), Expr::parse(explicit, language).unwrap(), "{text}");
    }
}

#[test]
fn c_precedence() {
    same(
        Language::C,
        &[
            ("a + b * c << 1 < d == e & f", "((((a + (b * c)) << 1) < d) == e) & f"),
            ("a - b - c", "(a - b) - c"),
            ("*p->next", "*((*p).next)"),
            ("(int) a[1] + 2", "((int) (a[1])) + 2"),
            ("(a) - b", "a - b"),
            ("a || b && !c", "a || (b && (!c))"),
            ("0x10 + 010", "16 + 8"),
        ],
    );
}

#[test]
fn fortran_precedence() {
    same(
        Language::Fortran,
        &[
            ("-a**2", "-(a**2)"),
            ("2**3**2", "2**(3**2)"),
            (".NOT. a .LT. b .and. c", "(.not. (a < b)) .and. c"),
            ("1.eq.n", "1 == n"),
            ("x%f(1:2) * 2", "((x%f)(1:2)) * 2"),
        ],
    );
}

#[test]
fn qualified_names() {
    let parts = |text| {
        let Ok(Expr::Name(name)) = Expr::parse(text, Language::C) else { panic!("{text}") };
        (name.module, name.file, name.scope, name.symbol)
    };
    let some = |text: &str| Some(text.to_owned());
    let procedure = || Some(Spot::Procedure("solve".to_owned()));
    assert_eq!(parts("f.c#1#x"), (None, some("f.c"), Some(Spot::Line(1)), "x".to_owned()));
    assert_eq!(parts("#my-file.c#solve#x"), (None, some("my-file.c"), procedure(), "x".to_owned()));
    assert_eq!(parts("#a.out#f.c#x"), (some("a.out"), some("f.c"), None, "x".to_owned()));
    assert_eq!(parts("solve#x"), (None, None, procedure(), "x".to_owned()));
}

#[test]
fn an_assignment_needs_no_equals_sign() {
    for text in ["a[i + 1] -5", "a[i + 1] = -5", "a[i + 1] (-5)"] {
        let wanted = (Expr::parse("a[i+1]", Language::C).unwrap(), Expr::parse("-5", Language::C).unwrap());
        assert_eq!(Expr::parse_assignment(text, Language::C).unwrap(), wanted, "{text}");
    }
}

#[test]
fn errors_point_at_their_cause() {
    for (text, offset) in [("a + * ", 6), ("a[1", 3), ("a b", 2), ("1 + 09", 4), ("\"open", 0), ("a @", 3), ("a `", 2)]
    {
        assert_eq!(Expr::parse(text, Language::C).unwrap_err().offset, offset, "{text}");
    }
}

#[test]
fn limits_are_named() {
    for (text, limit) in [
        ("(".repeat(500), parser::MAX_NESTING),
        ("-".repeat(500), parser::MAX_NESTING),
        ("1+".repeat(5000), tokens::MAX_TOKENS),
    ] {
        assert!(Expr::check(&text).unwrap_err().message.contains(&limit.to_string()));
    }
}

proptest! {
    #[test]
    fn any_text_is_read_or_refused(text in r#"[a-e0-2xé_ .:,#$%*<>=!?'"\\()\[\]+-]{0,14}"#) {
        for language in [Language::C, Language::Fortran] {
            for error in [Expr::parse(&text, language).err(), Expr::parse_assignment(&text, language).err()].into_iter().flatten() {
                prop_assert!(text.is_char_boundary(error.offset));
            }
        }
    }
}
