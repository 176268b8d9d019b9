//! Python's stacks, values, exceptions, breakpoints and steps. `make test` has Debian's Python, and `make test-python`
//! every release.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Stdio;

use crate::programs::{Program, compile, project, tool};
use crate::session::{Debugger, Home, assert_has, eventually, finish};

pub const DEBIANS: &str = "/usr/bin/python3";

/// One that `scripts/fetch-pythons` has installed.
pub fn fetched(name: &str) -> String {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("../pythons/{name}/bin/python"));
    assert!(path.exists(), "there is no {path:?}; `make test-python` installs it");
    path.to_str().unwrap().to_owned()
}

pub fn script(name: &str) -> Program {
    let source = project().join("tests/programs/python").join(name);
    Program { path: source.to_str().unwrap().to_owned(), source }
}

/// It has the extension, and Python writes nothing beside the scripts.
pub fn home() -> Home {
    let home = Home::new().with("PYTHONDONTWRITEBYTECODE", "1").with("PYTHONPATH", ".");
    fs::copy(compile("python/extension.c", "gcc -shared -fPIC").path, home.path("extension.so")).unwrap();
    home
}

pub fn debugger(options: &[&str], python: &str, name: &str, arguments: &[&str]) -> Debugger {
    let (home, script) = (home(), script(name));
    let command = home.hpd(&[options, &[python, &script.path], arguments].concat());
    Debugger::spawn(home, command, Some(&script))
}

fn flow(python: &str, mode: &str) -> Debugger {
    debugger(&["-n", "1"], python, "flow.py", &[mode])
}

fn in_extension(text: &str) -> String {
    script("extension.c").expand(text)
}

/// Each command ends at that function and marker.
#[track_caller]
fn walks(d: &mut Debugger, steps: &[(&str, &str)]) {
    for (command, place) in steps {
        d.has(command, &[&format!("in {}", place.replace(' ', " at "))]);
    }
}

fn values_are_pythons_own(python: &str) {
    let expected = finish(home().command(python).args([&script("values.py").path, "print"]), b"");
    let pairs = Vec::from_iter(expected.out.lines().map(|line| line.split_once('\t').unwrap()));
    assert!(pairs.len() > 100, "{}", expected.err);
    let mut d = debugger(&["-n", "1"], python, "values.py", &[]).at("@look");
    let answer = |d: &mut Debugger, expression| d.attempt(&format!("print {expression}"));
    let wrong = pairs.iter().map(|(expression, value)| (answer(&mut d, expression), expression, value));
    let wrong =
        Vec::from_iter(wrong.filter(|(printed, _, value)| printed.split_once("] ").map(|it| it.1) != Some(value)));
    assert!(wrong.is_empty(), "{wrong:#?}");
    d.prints(&[
        ("circle", "[1, ...]"),
        ("queue", "{'b': 2, 'a': 1}"),
        ("cell.__own", "0"),
        ("outer", "<function outer>"),
    ]);
    d.has("print cell", &["(Cell)", "size = 2", "inner = (Cell) {size = 3, inner = None, _Cell__own = 0}"]);
    d.has("print grid", &["[2][0]   8.0   9.0  10.0  11.0"]);
    d.has("print many", &["[-1] = 1", "more"]);
    d.has(
        "locals",
        &[
            "argument = 'first'",
            "rest = (2, 3)",
            "shared = [8]",
            "point = (Point) {x = 1, y = 2}",
            "packed = (Packed) {a = 1, b = [2]}",
        ],
    );
    d.has("where -args", &["#values.py#look#@#look", "options = {'key': 4}"]);
    d.has("stats levels; stats grid[1:]", &["max=3", "max_at=[1,3]"]);
    d.has("what grid", &["array of 3 x 4 float64"]);
    for (expression, cause) in [
        ("cell.area", "computed by code"),
        ("packed.unset", "no attribute unset"),
        ("lookup['a']", "its own __getitem__"),
        ("levels[3]", "out of range"),
        ("settings['absent']", "no key 'absent'"),
        ("outer(1)", "runs no Python"),
        ("words", "does not read arrays of numpy.str_"),
        ("odd + 1", "cannot work out Odd + int"),
        ("octets + 300", "does not fit"),
        ("count / 0", "division by zero"),
        ("big * big", "128 bits"),
        ("not grid", "use any or all"),
    ] {
        d.refuses(&format!("print {expression}"), cause);
    }
    d.warns("print later", "later has no value yet");
    d.warns("print absent", "no absent in look");
    for command in ["assign count = 1", "watch count", "return", "jump @look", "call sleep(1)"] {
        d.refuses(command, "Python");
    }
    d.run("save fortran[::-1] saved.npy");
    let check = "import numpy as n; assert (n.load('saved.npy') == n.arange(12).reshape(3, 4)[::-1]).all()";
    tool(d.home.command(python).args(["-c", check]));
}

fn steps_cross_into_c_and_back(python: &str) {
    let mut d = flow(python, "").at("main");
    let ([add, sum], [call, called]) = (["@add", "@sum"].map(in_extension), ["@call", "@called"].map(in_extension));
    d.gives("where", "[0]\n  0  #flow.py#main#@#first\n  1  #flow.py#<module>#@#main");
    walks(&mut d, &[("step", "scale helper.py:2"), ("next", "scale helper.py:3")]);
    d.has("finish", &["scale returned 3 in main at @first"]);
    walks(&mut d, &[("next", "main @comprehension"), ("step", "main @library"), ("step", "main @extension")]);
    walks(&mut d, &[("step", &format!("add {add}")), ("next 2", &format!("add {sum}"))]);
    d.prints(&[("a + b", "7")]);
    d.has("up; print total", &["#flow.py#main#@#extension", "[0] 3"]);
    walks(&mut d, &[("next", "add extension.c"), ("next", "main @callback"), ("step 3", &format!("apply {call}"))]);
    walks(&mut d, &[("step", "doubled @doubled")]);
    let between = format!("1  #extension.c#apply#{}\n  2  #flow.py#main#@#callback", in_extension("@#call"));
    d.has("where", &["0  #flow.py#doubled#@#doubled", &between]);
    walks(&mut d, &[("next", &format!("apply {called}")), ("finish", "main @callback"), ("next", "main @loop")]);
    walks(&mut d, &[("step 2", "pairs @yield"), ("next", "main @body"), ("until @except", "main @except")]);
    walks(&mut d, &[("finish", "<module> @main")]);
    d.refuses("finish", "outermost");
    d.has("cont", &["exited"]);
}

fn each_arrival_counts_once(python: &str) {
    let mut d = flow(python, "");
    let wanted = [
        ("@comprehension", 1),
        ("@library", 1),
        ("@loop", 3),
        ("@with", 1),
        ("@finally", 2),
        ("@except", 1),
        ("@worker", 2),
        ("pairs", 1),
        ("step", 2),
        ("Solver.step", 2),
        ("helper.py:1", 1),
        ("helper.scale", 1),
    ];
    for (index, (location, _)) in wanted.iter().enumerate() {
        assert!(!d.run(&format!("break {location} -log 1000 + {index}")).contains("pending"), "{location}");
    }
    let printed = d.has("run; wait", &["total 24 [0, 1, 4, 9, 16]"]);
    let counts =
        wanted.iter().enumerate().map(|(index, it)| (it.0, printed.matches(&format!("= {}", 1000 + index)).count()));
    assert_eq!(Vec::from_iter(counts), wanted, "{printed}");
}

fn steps_follow_a_coroutine(python: &str) {
    let mut d = debugger(&["-n", "1"], python, "suspending.py", &[]);
    d.has("break fetch; break @sleep; run; wait", &["breakpoint 0, breakpoint 1 in fetch at @sleep"]);
    walks(&mut d, &[("next", "fetch @awake")]);
    d.has("finish", &["fetch returned 2 in gather at @gather"]);
    walks(&mut d, &[("next", "gather @gathered"), ("break numbers; cont", "numbers @yield")]);
    d.has("finish", &["stepped in <module> at @next"]);
    d.has("break @square -if n == 3; cont; print n", &["at @square", "[0] 3"]);
    d.warns("break @annotation -log argument", "so line @#callback is used");
    d.has("cont", &["argument = 1", "argument = 2", "exited with status 0"]);
}

#[test]
fn a_file_is_found_through_links_and_listed() {
    let home = home();
    fs::create_dir(home.path("real")).unwrap();
    home.write("real/app.py", "import sys\r\n\r\nfor n in range(2):\r\n\tprint(n)\r\n");
    symlink("real", home.path("linked")).unwrap();
    symlink("real/app.py", home.path("run.py")).unwrap();
    for (location, script) in [("linked/app.py", "real/app.py"), ("real/app.py", "run.py"), ("run.py", "linked/app.py")]
    {
        let ended = home.batch(&["-e", &format!("list; break {location}:4 -log n; run; wait"), DEBIANS, script]);
        assert_has(&ended.out, &["import sys", "n = 0", "n = 1"]);
        assert_eq!(ended.err, "");
    }
}

fn uncaught_exceptions_keep_their_frames(python: &str) {
    let mut d = flow(python, "raise");
    d.has("run; wait", &["uncaught KeyError ('gone') in failing at @failing"]);
    d.has("where", &["2  #flow.py#failing#@#failing\n  3  #flow.py#<module>#@#raise"]);
    d.has("print cause; up 2; print depth", &["{'depth': 0}", "[0] 2"]);
    d.run("snapshot saved");
    let saved = d.home.batch(&["-e", "where; print cause['depth'], mode", "core", "saved"]);
    assert_has(&saved.out, &["uncaught KeyError", "3  #flow.py#<module>#", "= 0, mode = 'raise'"]);
    d.has("cont", &["KeyError: 'gone'", "status 1"]);

    flow(python, "thread").has("run; wait; print cause; up; print mine", &["[0.1] uncaught KeyError", "] 10"]);
    let (ended, report) = home().check(&["-n", "1", python, &script("flow.py").path, "exit"]);
    assert_eq!((ended.status, report["verdict"].as_str()), (3, Some("exit")), "{}", ended.err);
    let (ended, _) = home().check(&["-n", "1", python, "-c", "1 +"]);
    assert_eq!(ended.status, 1);
    assert_has(&ended.err, &["uncaught SyntaxError (invalid syntax"]);
}

fn tracing_starts_anywhere_and_ends(python: &str) {
    let mut d = flow(python, "spin");
    d.send("run");
    d.until("spinning");
    eventually("it spins", || d.run("halt; where; go").contains("#spin#"));
    // The halts come at any instruction of the evaluation loop.
    for _ in 0..10 {
        d.has("halt; next; next", &["stepped in spin"]);
        d.run("go");
        d.has("break @turn -once; wait", &["in spin at @turn"]);
        d.run("go");
    }
    // From 3.12 a thread removes the trace function itself, in code of hpd's, and may be halted there.
    d.has("break @turn -once; wait", &["in spin at @turn"]);
    let says = std::process::Command::new(python).args(["-c", "import sys; sys.monitoring"]).output().unwrap();
    if says.status.success() {
        d.run("tbreak PyEval_SetTraceAllThreads; cont");
        d.has("next -timeout 20", &["stepped in spin"]);
    }
    d.run("go");
    d.home.write("stop", "");
    d.has("wait", &["0| not traced", "total 24"]);

    let mut d = flow(python, "settrace");
    d.has("break @first; run; wait", &["in main at @first"]);
    let mut d = flow(python, "own_trace");
    d.has("break @first; run; wait", &["has a trace function of its own", "total 24"]);
}

fn attach_and_detach(python: &str) {
    let (home, script) = (home(), script("flow.py"));
    let mut command = home.command(python);
    let output = fs::File::create(home.path("out")).unwrap();
    let mut child =
        command.args([&script.path, "spin"]).stdin(Stdio::null()).stdout(output).stderr(Stdio::null()).spawn().unwrap();
    eventually("it spins", || home.read("out").contains("spinning"));
    let mut d = Debugger::with(&[], Some(&script));
    d.has(&format!("attach {}; where", child.id()), &["#flow.py#spin#"]);
    d.has("break @inner; cont; print turns % 100000", &["in spin at @inner"]);
    d.run("detach");
    home.write("stop", "");
    assert!(child.wait().unwrap().success());
    assert_has(&home.read("out"), &["not traced", "total 24"]);
}

macro_rules! with_each {
    ($python:expr $(, #[$attribute:meta])?) => {
        with_each!($python, $(#[$attribute])?; values_are_pythons_own steps_cross_into_c_and_back each_arrival_counts_once);
        with_each!($python, $(#[$attribute])?; uncaught_exceptions_keep_their_frames tracing_starts_anywhere_and_ends);
        with_each!($python, $(#[$attribute])?; attach_and_detach steps_follow_a_coroutine);
    };
    ($python:expr, $(#[$attribute:meta])?; $first:ident $($rest:ident)*) => {
        #[test]
        $(#[$attribute])?
        fn $first() {
            super::$first($python);
        }
        with_each!($python, $(#[$attribute])?; $($rest)*);
    };
    ($python:expr, $(#[$attribute:meta])?;) => {};
}

mod debian {
    with_each!(super::DEBIANS);
}

macro_rules! releases {
    ($($name:ident $version:literal),*) => {$(
        mod $name {
            with_each!(&super::fetched($version), #[ignore = "make test-python runs it"]);
        }
    )*};
}

releases!(v3_9 "3.9", v3_10 "3.10", v3_11 "3.11", v3_12 "3.12", v3_13 "3.13", v3_14 "3.14", v3_15 "3.15");

#[test]
#[ignore = "make test-python runs it"]
fn an_unknown_build_has_native_frames_and_a_warning() {
    let mut d = flow(&fetched("free-threaded"), "raise");
    let printed = d.has(
        "break _PyEval_EvalFrameDefault -once; run; wait; where",
        &["free-threaded Python 3.14", "#_PyEval_EvalFrameDefault"],
    );
    assert!(!printed.contains(".py"), "{printed}");
}
