//! Generated expressions, with the compiler as the oracle for `print` and for conditions of both kinds.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::programs::{plain, project, tool};
use crate::session::{Debugger, Home, finish};

const INTEGERS: &str = "s.u5 s.s5 s.u31 s.u32 s.l7 s.l32 some->sl32 some->c3 s.on s.hue hue tilt top RED GREEN DOWN \
    HIGH LOW yes no letter sc uc sh us minus odd zero u large l ul ll row[1] row[yes] *(first+yes) (last-first) \
    *((no?first:last)+1) (none?none->next->u5:minus) (zero?1/zero:uc) (yes?minus:*(unsigned*)none) \
    0 1 4 7u 3L 2ul 'a' 017 2147483647 2147483648 0x80000000 0xffffffffffffffff sizeof(int)";
const BIT_FIELDS: &str = "s.u5 s.u31 s.l7 s.l32 some->sl32 s.hue none->next->u5";
const REALS: &str = "f d ld s.weight grid[1][1] (none?none->weight:3) (yes?odd:grid[9][9]) 0.1 2.5f 1e10 0.7L";
const TO_INTEGER: &str = "- + ~ ! (char) (short) (unsigned) (int) (long) (uint8_t) (uint64_t) (bool)";

/// None has undefined behaviour, given `-fwrapv`.
fn expressions() -> impl Strategy<Value = String> {
    let words = |text: &'static str| select(text.split(' ').collect::<Vec<_>>()).prop_map(str::to_owned);
    let pair = move |signs, operand: BoxedStrategy<String>| (operand.clone(), words(signs), operand);
    let choice = |operand: BoxedStrategy<String>| {
        (operand.clone(), operand.clone(), operand).prop_map(|(test, a, b)| format!("({test} ? {a} : {b})"))
    };
    let integer = words(INTEGERS).prop_recursive(3, 8, 3, move |inner| {
        prop_oneof![
            4 => pair("+ - * & | ^ < <= > >= == != && ||", inner.clone()).prop_map(|(a, sign, b)| format!("({a} {sign} {b})")),
            1 => pair("/ %", inner.clone()).prop_map(|(a, sign, b)| format!("({a} {sign} ({b} & 62 | 2))")),
            1 => pair("<< >>", inner.clone()).prop_map(|(a, sign, b)| format!("({a} {sign} ({b} & 15))")),
            3 => (words(TO_INTEGER), inner.clone()).prop_map(|(prefix, a)| format!("({prefix}({a}))")),
            3 => choice(inner),
        ]
    });
    let real = prop_oneof![words(REALS), integer.clone()].prop_recursive(2, 4, 3, move |inner| {
        prop_oneof![
            3 => pair("+ - * < == &&", inner.clone()).prop_map(|(a, sign, b)| format!("({a} {sign} {b})")),
            1 => (inner.clone(), words("2 3u 7L 3.0f ld")).prop_map(|(a, b)| format!("({a} / {b})")),
            1 => (words("- + ! (float) (double) (bool)"), inner.clone()).prop_map(|(prefix, a)| format!("({prefix}({a}))")),
            3 => choice(inner),
        ]
    });
    // The last step brings out the sign, and whether the type is an integer.
    (prop_oneof![integer, real], words("+0 -6 /2 *-1")).prop_map(|(a, last)| format!("({a} {last})"))
}

/// Returns each expression's value and size, as the program in `./oracle` prints them.
fn ask_compiler(home: &Home, compiler: &str, expressions: &[String]) -> Vec<(String, String)> {
    let shows: String = expressions.iter().map(|expression| format!("SHOW({expression});\n")).collect();
    let turns = format!("for (int turn = 0; turn < {}; turn++) site(turn);", expressions.len());
    let source = if compiler.ends_with("++") { "oracle.cpp" } else { "oracle.c" };
    home.write(source, format!("#include \"arithmetic.h\"\nint main(void) {{\n{shows}{turns}\n}}\n"));
    let include = project().join("tests/programs");
    tool(home.command(compiler).args(["-g", "-w", "-fwrapv", source, "-o", "oracle", "-I"]).arg(include));
    let printed = finish(&mut home.command(home.path("oracle")), b"").out;
    printed.lines().map(|line| line.split_once(' ').map(|(value, size)| (value.into(), size.into())).unwrap()).collect()
}

/// A literal that a compiled condition can hold, if the value is one that a double can.
fn literal(value: &str, size: &str) -> String {
    match value.parse::<i64>() {
        Ok(whole) if whole.unsigned_abs() < 1 << 53 => format!("{value}.0"),
        _ if value.contains(['.', 'e']) && size != "16" => value.to_owned(),
        _ if value.contains(['.', 'e']) => format!("{value}L"),
        _ => format!("{value}.0L"),
    }
}

#[test]
fn print_and_conditions_agree_with_the_compiler() {
    let cases: usize = std::env::var("PROPTEST_CASES").map_or(150, |cases| cases.parse().unwrap());
    for (seed, compiler) in (0..).zip(["gcc", "clang", "g++", "clang++"]) {
        let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
        let strategy = expressions();
        let mut all: Vec<String> = (0..cases).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
        if compiler == "g++" {
            // It alone does not promote a bit-field that is a branch of ?:, so that is spelled out.
            let promoted = |text: String, field: &str| text.replace(field, &format!("(+{field})"));
            all = all.into_iter().map(|text| BIT_FIELDS.split(' ').fold(text, promoted)).collect();
        }
        let home = Home::new();
        let (truths, command) = (ask_compiler(&home, compiler, &all), home.hpd(&["./oracle"]));
        assert_eq!(truths.len(), cases);
        let (mut d, mut wrong, mut compiled) = (Debugger::spawn(home, command, None).at("site"), Vec::new(), 0);
        for (turn, (expression, (value, size))) in all.iter().zip(&truths).enumerate() {
            let equality = format!("{expression} == {}", literal(value, size));
            let exact = format!("(long double){expression} == {}", literal(value, size));
            let answer = d.attempt(&format!("print (int)({exact}); print sizeof{expression}"));
            if answer != format!("[0] 1\n[0] {size}") {
                let printed = d.attempt(&format!("print {expression}"));
                wrong.push(format!("{expression} is {value} of size {size}, but hpd says {printed}, and {answer:?}"));
            } else if turn + 1 < cases {
                // A compiled condition that is wrongly false would let the program pass this turn.
                let listed = d.run(&format!("delete -all; break site -if {equality} || turn > {}; actions", turn + 1));
                compiled += usize::from(listed.ends_with("compiled"));
                assert!(d.run("cont; print turn").ends_with(&format!("[0] {}", turn + 1)), "{compiler}: {equality}");
                continue;
            }
            d.attempt(if turn + 1 < cases { "delete -all; break site; cont" } else { "kill" });
        }
        assert!(wrong.is_empty(), "{compiler}:\n{}", wrong.join("\n"));
        assert!(compiled > cases / 2, "{compiler}: only {compiled} conditions were compiled");
    }
}

#[test]
fn the_branch_that_is_not_taken_gives_only_its_type() {
    let mut d = Debugger::ranks(1, &plain("branches.cpp")).at("@look");
    for other in [
        "empty[0][0]",
        "table[7]",
        "nobody->mass",
        "nobody->inherited",
        "nobody->referred",
        "nobody->shared",
        "*nothing",
        "unset[3]",
        "sum(weights[0:-1]) / 0",
        "max(empty[0])",
        "fabs(1 / 0)",
    ] {
        d.prints(&[(&format!("(true ? 1 : {other}) / 2"), "0.5")]);
    }
    d.prints(&[
        ("true ? hue : RED", "GREEN"),
        ("true ? 'a' : text[99]", "'a'"),
        ("true ? 1 : elsewhere", "1"),
        ("true ? false : 2", "0"),
        ("max(1, 0.5) / 2", "0.5"),
        ("fixed - 6 > 0", "true"),
        ("hue - 6", "-1"),
        ("wide - 6000000000 < 0", "true"),
    ]);
    d.refuses("print true ? 1 : nobody->absent", "the other branch of ?: has no known type");
}
