//! Conditions that are compiled into the rank, against the interpreter as their oracle.

use std::cell::{Cell, RefCell};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::programs::{compile, plain};
use crate::session::{Debugger, Home, assert_has, finish};

const BUILDS: [&str; 4] = ["gcc", "gcc -O2 -march=native", "clang -fno-pie -no-pie", "clang -O2"];

/// Logs `counter` wherever the condition holds, up to the end or the first error. Returns that, and `actions`.
fn hits(d: &mut Debugger, place: &str, condition: &str, counter: &str, compiles: &str) -> (String, String) {
    d.run(&format!("set COMPILE_CONDITIONS = {compiles}; break main; run; wait"));
    let listed = d.run(&format!("break {place} -if {condition} -log {counter}; actions"));
    let id = listed.split(' ').nth(1).unwrap();
    let printed = d.attempt("cont").replace(&format!("breakpoint {id}"), "").replace(&format!("log {id}:"), "");
    d.attempt("delete -all");
    d.attempt("kill");
    (printed, listed)
}

/// Returns what both printed, and whether the condition was compiled.
#[track_caller]
fn agree(d: &mut Debugger, place: &str, condition: &str, counter: &str) -> (String, bool) {
    let [(compiled, listed), (interpreted, off)] = ["ON", "OFF"].map(|it| hits(d, place, condition, counter, it));
    assert_eq!(compiled, interpreted, "{condition}");
    assert!(off.ends_with("interpreted"), "{off}");
    (compiled, listed.ends_with("compiled"))
}

fn conditions() -> impl Strategy<Value = String> {
    let words = |text: &'static str| select(text.split(' ').collect::<Vec<_>>()).prop_map(str::to_owned);
    let binary = move |operators, operand: BoxedStrategy<String>| {
        (operand.clone(), words(operators), operand).prop_map(|(a, operator, b)| format!("({a} {operator} {b})"))
    };
    let numbers = move |leaf: BoxedStrategy<String>, operators, prefixes| {
        leaf.prop_recursive(2, 6, 3, move |inner| {
            prop_oneof![
                6 => binary(operators, inner.clone()),
                3 => (words(prefixes), inner.clone()).prop_map(|(prefix, a)| format!("{prefix}({a})")),
                1 => (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a} ? {b} : -{b})")),
                1 => (words("min max"), inner).prop_map(|(name, a)| format!("{name}({a}, 1 - {a})")),
            ]
        })
    };
    let integer = prop_oneof![
        words("n big tiny half word wide flag hue own *p p[1] row[own%4] table[own%3][2] chosen->low cells[1].high"),
        words("0 1 2 7 31u 255 4000000000 3L GREEN $size sizeof(big) (chosen-cells) (chosen->next!=0) 'a' (int)y"),
    ];
    let integer = numbers(integer.boxed(), "+ - * / % & | ^ << >> < >= == && ||", "- ! ~ (int) (unsigned) (char) abs");
    let real = prop_oneof![2 => words("x y chosen->weight 0.1 2.5f 1e308 (cells+flag)->weight"), 1 => integer.clone()];
    let real = numbers(real.boxed(), "+ - * / + - * / <= &&", "- ! (long) (float) (double) abs sqrt isnan isinf");
    binary("< <= > >= == !=", prop_oneof![integer, real].boxed())
}

#[test]
fn random_conditions_give_the_same_hits_errors_and_results() {
    let cases = std::env::var("PROPTEST_CASES").map_or(50, |cases| cases.parse().unwrap());
    for (seed, build) in (0..).zip(BUILDS) {
        let (d, compiled) = (RefCell::new(Debugger::ranks(1, &compile("conditions.c", build))), Cell::new(0));
        let config = Config {
            cases,
            rng_seed: RngSeed::Fixed(seed),
            failure_persistence: None,
            max_shrink_iters: 0,
            ..Config::default()
        };
        let compare = |condition: String| {
            compiled.set(compiled.get() + u32::from(agree(&mut d.borrow_mut(), "@mix", &condition, "own").1));
            Ok(())
        };
        TestRunner::new(config).run(&conditions(), compare).unwrap();
        assert!(compiled.get() > cases / 3, "{build}: only {} were compiled", compiled.get());
    }
}

fn are_compiled(source: &str, place: &str, counter: &str, cases: &[(&str, &str)]) {
    let mut d = Debugger::of(source);
    for (condition, wanted) in cases {
        let (printed, is_compiled) = agree(&mut d, place, condition, counter);
        assert!(is_compiled, "{condition}");
        assert_has(&printed, &[wanted]);
    }
}

#[test]
fn fortran_descriptors_classes_and_absent_values() {
    let cases = [
        ("self%cells(mod(n, 4), 3) == 22", "not allocated"),
        ("part(0) * n > 90 .and. is_odd", "n = 37"),
        ("n == limit + self%steps - 16 .and. part(2) ** 2 == 30.25", "n = 38"),
        ("part(n - 2) < 0", "index 3 is outside the bounds -1:2"),
        ("scale < 0", "not present"),
        ("ABS(INT(part(-1) - n)) == 8", "n = 9"),
    ];
    are_compiled("conditions.f90", "@visit", "n", &cases);
}

#[test]
fn cpp_members_references_and_containers() {
    let cases = [
        ("amount == 7 && round == 7", "round = 7"),
        ("cells.size() == 12 && cells[11] == 9", "round = 10"),
        ("cells[2 * round] < 0", "index 4 is outside the bounds 0:3"),
        ("this->counts[1] == 12 && twin->round == 16", "round = 8"),
        ("round > 28 && name == \"b\"", "round = 30"),
    ];
    are_compiled("conditions.cpp", "@advance", "round", &cases);
}

#[test]
fn actions_names_the_path() {
    let mut d = Debugger::ranks(2, &plain("conditions.c")).at("main");
    d.has("break @mix -if sum(table[0]) == 1; actions 1", &["interpreted (it has no machine form here)"]);
    d.has("break @leave -if n == 7; actions 2", &["  compiled"]);
    d.has("break @leave; actions 2", &["interpreted (no room for a jump)"]);
    d.has("delete -all; break @mix -if $rank == 1 && own == 5; actions", &["  compiled"]);
    d.has("cont; [1] print own", &["[0] exited with status 0", "[1] 5"]);
}

#[test]
fn threads_under_signals_count_exactly_and_compute_the_same_bits() {
    const ROUNDS: &str = "3000000";
    for build in BUILDS {
        let program = compile("conditions.c", build);
        let bare = finish(Home::new().command(&program.path).arg(ROUNDS), b"").out;
        let mut d = Debugger::ranks(1, &program);
        d.run("break @mix -if n % 100000 == 5 && x / 3 > 0.1 -log n; break @spin -if own < 0");
        d.run(&format!("break main; run {ROUNDS}; wait; delete 2"));
        d.has("actions 0", &["  compiled"]);
        d.run("go");
        // Most of these find a thread inside a test.
        (0..10).for_each(|_| assert!(!d.attempt("where -tree").contains("cannot be followed")));
        d.has("wait; actions", &["hits=90 "]);
        let switches: u64 = d.seen("switches ").parse().unwrap();
        assert_eq!(d.seen("sums "), bare.lines().next().unwrap().strip_prefix("sums ").unwrap(), "{build}");
        assert!(switches < 1_000_000, "{build}: each thread trapped every time");
    }
}

#[test]
fn steps_watches_and_other_breakpoints_work_under_a_jump() {
    let mut d = Debugger::of("conditions.c").at("main");
    let code = "print ((unsigned char *)mix)[0:299] -format x";
    let before = d.run(code);
    d.has("break @mix -if own % 10 == 3; break @fall -if own == 13; cont; print own", &["[0] 3"]);
    d.gives(code, &before);
    d.has("step; step -finish; cont; print own", &["returned", "[0] 13"]);
    d.has("watch sum; cont", &["watchpoint 3 on sum"]);
    d.has("delete 2 3; cont; print own", &["[0] 23"]);
    d.has("cont; cont; actions 1", &["exited with status 0", "hits=4"]);
}
