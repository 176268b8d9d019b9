//! Python's stacks beside native ones and py-spy's, and what hpd costs a script.

use std::path::Path;
use std::process::Stdio;

use crate::programs::{plain, project};
use crate::session::{Debugger, HPD, Home, eventually};
use crate::{at_most, field, medians, output, row, seconds, timed};

const PYTHON: &str = "/usr/bin/python3";

fn script() -> String {
    project().join("tests/programs/speed/loops.py").display().to_string()
}

fn merging() {
    let [mut shallow, mut deep] = ["idle.c", "speed/deep_idle.c"].map(|source| {
        let mut native = Debugger::ranks(1000, &plain(source)).at("@ready");
        native.run("go; halt");
        native
    });
    let mut python = Debugger::with(&["-n", "1000", PYTHON, "-S", &script(), "idle"], None);
    python.run("break idle; run; wait; delete 0; go; halt");
    let time = |d: &mut Debugger, wanted| seconds(|| _ = d.has("where -tree", &[wanted])) * 1e3;
    let [shallow, deep, ours] = medians(21, || {
        [time(&mut shallow, "idle.c#main"), time(&mut deep, "idle.c#main"), time(&mut python, "loops.py#idle")]
    });
    let figures = format!("C {deep:.0} ms, Python {ours:.0} ms");
    at_most("`where -tree` on 1,000 Python ranks: times that on C ranks as deep", &figures, ours / deep, 2.0);
    at_most("The same, to C ranks of 6 frames", &format!("C {shallow:.0} ms"), ours / shallow, 2.0);
}

fn one_stack() {
    let spy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("../pythons/py-spy/bin/py-spy");
    let (home, spy) = (Home::new(), spy.to_str().unwrap());
    let mut child =
        home.command(PYTHON).args([&script(), "idle"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let pid = child.id().to_string();
    let ways = [
        &[spy, "dump", "--pid", &pid][..],
        &[spy, "dump", "--native", "--pid", &pid],
        &[HPD, "attach", "--batch", "-e", "where", &pid],
    ];
    eventually("it sleeps", || output(ways[0]).contains("idle"));
    let [plain, native, ours] = medians(11, || ways.map(|words| timed(words, "idle") * 1e3));
    child.kill().and(child.wait()).unwrap();
    let figures = format!("py-spy {plain:.0} ms, with `--native` {native:.0} ms, hpd {ours:.0} ms");
    row("Attach, one mixed stack and detach: times `py-spy dump`", &figures, ours / plain, "none", true);
}

fn running() {
    let script = script();
    let time = |words: &[&str]| field(&output(&[words, &[PYTHON, &script, "work"]].concat()), "seconds");
    let under = |commands| time(&[HPD, "--batch", "-e", commands]);
    let [bare, free, traced] = medians(5, || [time(&[]), under("run; wait"), under("break idle; run; wait")]);
    at_most(
        "A loop of pure Python with no actionpoint: times bare",
        &format!("bare {bare:.2} s, hpd {free:.2} s"),
        free / bare,
        1.05,
    );
    row("The same with a breakpoint elsewhere in Python", &format!("hpd {traced:.2} s"), traced / bare, "none", true);
}

pub fn costs() {
    merging();
    one_stack();
    running();
}
