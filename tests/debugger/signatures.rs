//! Generated signatures. A call from hpd must give what the same call in the compiled program gave.

use std::fmt::Write;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::programs::compile;
use crate::session::{Debugger, Home};

const FUNCTIONS: usize = 120;

/// A type, and the paths to its numbers. There is one for each way in which the calling convention sorts.
type Shape = (&'static str, &'static [&'static str]);

/// These come through `...` unchanged.
const UNPROMOTED: &[Shape] = &[
    ("int", &[""]),
    ("unsigned long", &[""]),
    ("double", &[""]),
    ("long double", &[""]),
    ("struct { char a; }", &[".a"]),
    ("struct { char a[3]; }", &[".a[0]", ".a[1]", ".a[2]"]),
    ("struct { float a, b; }", &[".a", ".b"]),
    ("struct { float a[3]; }", &[".a[0]", ".a[1]", ".a[2]"]),
    ("struct { int a; float b; }", &[".a", ".b"]),
    ("struct { long a, b; }", &[".a", ".b"]),
    ("struct { double a, b; }", &[".a", ".b"]),
    ("struct { short a; double b; }", &[".a", ".b"]),
    ("struct { double a; struct { char b; float c; } in; }", &[".a", ".in.b", ".in.c"]),
    ("struct { int a : 5, b : 20; float c; }", &[".a", ".b", ".c"]),
    ("struct { double a[3]; }", &[".a[0]", ".a[1]", ".a[2]"]),
    ("struct { long double a; }", &[".a"]),
    ("struct { long double a; int b; }", &[".a", ".b"]),
    ("struct __attribute__((packed)) { char a; long b; }", &[".a", ".b"]),
    ("union { double a; long b; }", &[".b"]),
    ("union { double a; float b; }", &[".a"]),
];

const PROMOTED: &[Shape] = &[
    ("_Bool", &[""]),
    ("signed char", &[""]),
    ("unsigned short", &[""]),
    ("float", &[""]),
    ("float _Complex", &[""]),
    ("double _Complex", &[""]),
    ("long double _Complex", &[""]),
    ("struct { __int128 a; }", &[".a"]),
];

/// Indices of shapes: the result, the parameters, and what follows `...`.
type Signature = (usize, Vec<usize>, Vec<usize>);

fn shapes() -> Vec<Shape> {
    [UNPROMOTED, PROMOTED].concat()
}

fn signatures() -> Vec<Signature> {
    let any = || 0..shapes().len();
    let rest = select(vec![0..1, 0..1, 1..12]).prop_flat_map(|count| prop::collection::vec(0..UNPROMOTED.len(), count));
    let all = prop::collection::vec((any(), prop::collection::vec(any(), 1..14), rest), FUNCTIONS);
    all.new_tree(&mut TestRunner::deterministic()).unwrap().current()
}

fn call(number: usize, (_, fixed, rest): &Signature) -> String {
    let arguments: Vec<_> = (0..fixed.len() + rest.len()).map(|index| format!("a{number}_{index}")).collect();
    format!("f{number}({})", arguments.join(", "))
}

/// Each function mixes all its numbers into those of its result.
fn source(signatures: &[Signature]) -> Result<String, std::fmt::Error> {
    let (shapes, mut text, mut main) = (shapes(), "#include <stdarg.h>\n".to_owned(), String::new());
    let is_complex = |shape: usize| shapes[shape].0.ends_with("_Complex");
    let imaginary = |shape| if is_complex(shape) { " + 2.5i" } else { "" };
    for (index, (ty, _)) in shapes.iter().enumerate() {
        writeln!(text, "typedef {ty} t{index};")?;
    }
    for (number, signature @ (result, fixed, rest)) in signatures.iter().enumerate() {
        let mut body = String::new();
        for (index, &shape) in fixed.iter().chain(rest).enumerate() {
            writeln!(text, "t{shape} a{number}_{index};")?;
            if index >= fixed.len() {
                writeln!(body, "t{shape} p{index} = va_arg(rest, t{shape});")?;
            }
            for (part, path) in shapes[shape].1.iter().enumerate() {
                let value = (number * 7 + index * 3 + part) as i64 % 23 - 9;
                let ty = if shapes[shape].0.contains("unsigned") || path.ends_with(".b") { "" } else { ".25" };
                writeln!(main, "a{number}_{index}{path} = {value}{ty}{};", imaginary(shape))?;
                writeln!(body, "mix = mix * 31 + (long)(p{index}{path} * 4);")?;
                if is_complex(shape) {
                    writeln!(body, "mix = mix * 31 + (long)(__imag__ p{index} * 4);")?;
                }
            }
        }
        for path in shapes[*result].1 {
            writeln!(body, "result{path} = (long)((mix = mix * 31 + 1) % 1000003) - 500000{};", imaginary(*result))?;
        }
        let parameters: Vec<_> = fixed.iter().enumerate().map(|(index, shape)| format!("t{shape} p{index}")).collect();
        let (dots, start) = match rest[..] {
            [] => ("", String::new()),
            _ => (", ...", format!("va_list rest; va_start(rest, p{});", fixed.len() - 1)),
        };
        writeln!(
            text,
            "t{result} r{number};\n__attribute__((noinline)) t{result} f{number}({}{dots}) {{",
            parameters.join(", ")
        )?;
        writeln!(text, "unsigned long mix = 0; t{result} result = {{0}}; {start}\n{body}return result;\n}}")?;
        writeln!(main, "r{number} = {};", call(number, signature))?;
    }
    Ok(format!(
        "{text}__attribute__((noinline)) void look(void) {{ asm(\"\" ::: \"memory\"); }}\nint main(void) {{\n{main}look();\n}}\n"
    ))
}

fn agrees_with(compiler: &str) {
    let (home, signatures) = (Home::new(), signatures());
    let path = home.write("signatures.c", source(&signatures).unwrap());
    let program = compile(path.to_str().unwrap(), compiler);
    let mut d = Debugger::ranks(1, &program).at("look");
    for (number, signature @ (result, fixed, rest)) in signatures.iter().enumerate() {
        let spelled = |all: &[usize]| Vec::from_iter(all.iter().map(|&shape| shapes()[shape].0));
        let (ours, theirs) = (d.run(&format!("print {}", call(number, signature))), d.run(&format!("print r{number}")));
        assert_eq!(ours, theirs, "{:?} from {:?} and {:?}", spelled(&[*result]), spelled(fixed), spelled(rest));
    }
    std::fs::remove_dir_all(std::path::Path::new(&program.path).parent().unwrap()).unwrap();
}

#[test]
fn gcc() {
    agrees_with("gcc");
}

#[test]
fn clang() {
    agrees_with("clang");
}

#[test]
fn gcc_optimised() {
    agrees_with("gcc -O1");
}
