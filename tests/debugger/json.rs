//! `--format json`: one object for each command, events, values and errors.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::arch::{IS_AARCH64, LONG_THIRD};
use crate::programs::{Program, plain, project, with_mpi};
use crate::session::{Debugger, Ended, Home, eventually, finish};

fn objects(ended: &Ended) -> Vec<Value> {
    assert_eq!(ended.err, "");
    let parse = |line: &str| serde_json::from_str::<Value>(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    let all: Vec<Value> = ended.out.lines().map(parse).collect();
    assert!(all.iter().all(|it| it["event"].is_string() != (it["command"].is_string() && it["ok"].is_boolean())));
    all
}

fn run_in(home: &Home, arguments: &[&str], lines: &[&str]) -> Vec<Value> {
    let input = lines.join("\n") + "\n";
    objects(&finish(&mut home.hpd(&[&["--format", "json"], arguments].concat()), input.as_bytes()))
}

fn debug(program: &Program, ranks: &str, lines: &[&str]) -> Vec<Value> {
    let lines: Vec<String> = lines.iter().map(|line| program.expand(line)).collect();
    run_in(&Home::new(), &["-n", ranks, &program.path], &lines.iter().map(String::as_str).collect::<Vec<_>>())
}

fn replies(all: &[Value]) -> Vec<&Value> {
    all.iter().filter(|it| it["command"].is_string()).collect()
}

fn events<'a>(all: &'a [Value], name: &str) -> Vec<&'a Value> {
    all.iter().filter(|it| it["event"] == name).collect()
}

/// Objects may have more fields than are wanted.
fn matches(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, part)| matches(&actual[name], part)),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| matches(a, b)),
        _ => actual == wanted,
    }
}

#[track_caller]
fn assert_matches(actual: &Value, wanted: &Value) {
    assert!(matches(actual, wanted), "wanted {wanted}\nand got {actual}");
}

#[track_caller]
fn assert_replies(all: &[Value], wanted: Value) {
    assert_matches(&json!(replies(all)), &wanted);
}

#[track_caller]
fn assert_event(all: &[Value], wanted: Value) {
    assert!(all.iter().any(|event| matches(event, &wanted)), "no {wanted} in {}", json!(all));
}

#[test]
fn every_command_gives_one_reply_with_its_data() {
    let (ring, home) = (with_mpi("ring.c", "mpich"), Home::new());
    home.write("empty.hpd", "");
    let (load, both) = (format!("load {} -copies 2", ring.path), "[0:1]");
    let in_weigh = json!({"level": 0, "function": "weigh", "file": "ring.c", "line": 9});
    let steps = [
        (load.as_str(), json!({"programs": [{"set": both}]})),
        ("barrier @allreduce", json!({"id": 0, "file": "ring.c", "line": 30, "pending": false})),
        ("run", json!({"set": both})),
        ("wait", json!({"outcome": "done", "running": "[]"})),
        ("status", json!({"classes": [{"set": both, "state": "runnable"}], "processes": [{"rank": 0}, {"rank": 1}]})),
        ("stats parity", json!({"total": {"count": 2, "min": 0, "max": 1, "mean": 0.5}})),
        ("plot parity", json!({"classes": [{"set": "[0]", "cells": [0.0]}, {"set": "[1]", "cells": [1.0]}]})),
        ("what rank", json!({"classes": [{"declarations": [{"name": "#ring#ring.c#rank", "type": "int"}]}]})),
        ("[1] assign total = 5", json!({"set": "[1]"})),
        ("print total", json!({"classes": [{"set": "[0]", "type": "int", "value": 0}, {"set": "[1]", "value": 5}]})),
        (
            "save total total.npy",
            json!({"file": "total.npy", "stacked": true, "classes": [{"set": both, "type": "int", "shape": []}]}),
        ),
        ("defview Grid cells", json!({"views": [{"type": "Grid", "expression": "cells"}]})),
        ("undefview -all", json!({"views": [{"type": "Grid"}]})),
        ("defset odd -if parity", json!({"sets": [{"name": "odd", "set": "[1]", "frozen": true}]})),
        ("viewset all", json!({"sets": [{"name": "all", "set": both, "frozen": false}]})),
        ("whichsets [1]", json!({"classes": [{"set": "[1]", "names": ["all", "stopped", "runnable", "odd"]}]})),
        ("undefset odd", json!({"names": ["odd"]})),
        ("focus", json!({"focus": "[all]", "set": both})),
        ("why", json!({"crashes": [], "jobs": [{"deadlocked": "[]", "waits": [{"set": both, "line": 30}]}]})),
        ("queues", json!({"classes": [{"set": both, "operations": []}], "unmatched": []})),
        ("findings", json!({"findings": [], "unchecked": []})),
        ("heap", json!({"ok": false, "error": {}})),
        ("snapshot saved", json!({"set": both, "directory": "saved"})),
        ("[0] break weigh", json!({"id": 1, "line": 9})),
        ("watch visits -disabled", json!({"id": 2, "expression": "visits"})),
        ("enable 2", json!({"ids": [2]})),
        ("disable -watch", json!({"ids": [2]})),
        ("[1] go", json!({"set": "[1]"})),
        ("[0] cont", json!({"outcome": "done"})),
        ("halt", json!({"set": both})),
        ("actions 1", json!({"actionpoints": [{"kind": "breakpoint", "set": "[0]", "hits": 1, "line": 9}]})),
        ("export points -break", json!({"path": "points", "ids": [1]})),
        ("delete -all", json!({"ids": [0, 1, 2]})),
        ("[0] where", json!({"classes": [{"frames": [in_weigh, {"function": "relay"}, {"function": "main"}]}]})),
        ("[0] up", json!({"classes": [{"level": 1, "function": "relay"}]})),
        ("[0] down", json!({"classes": [in_weigh]})),
        ("[0] step", json!({"outcome": "done"})),
        ("[0] locals", json!({"classes": [{"variables": [{"name": "token", "value": 0}, {"value": 1}]}]})),
        ("[0] frame 1", json!({"classes": [{"level": 1, "function": "relay"}]})),
        ("[0] call abs(-3)", json!({"classes": [{"value": 3}]})),
        ("[0] ptype rank", json!({"classes": [{"declarations": [{"type": "int"}]}]})),
        ("[0] display rank", json!({"displays": [{"id": 1, "expression": "rank"}]})),
        ("undisplay 1", json!({"ids": [1]})),
        ("[0] registers pc", json!({"classes": [{"registers": [{"name": "pc"}]}]})),
        ("[0] x /1dw &size", json!({"classes": [{"items": [{"offset": 0, "value": 2}]}]})),
        ("[0] disassemble", json!({"classes": [{"set": "[0]"}]})),
        ("[0] stepi", json!({"outcome": "done"})),
        ("[0] nexti", json!({"outcome": "done"})),
        ("[0] return 1", json!({"classes": [{"function": "relay"}]})),
        ("[0] until", json!({"outcome": "done"})),
        ("[0] advance nowhere", json!({"ok": false, "error": {"kind": "unknown-location"}})),
        ("[0] jump weigh", json!({"ok": false, "error": {}})),
        ("tbreak weigh", json!({"id": 3, "line": 9})),
        ("condition 3 rank", json!({"ids": [3]})),
        ("dprintf weigh, \"here\"", json!({"id": 4})),
        ("[1] hold", json!({"set": "[1]"})),
        ("release", json!({})),
        ("thread", json!({})),
        ("shell true", json!({"status": 0})),
        ("list ring.c:5 -length 1", json!({"lines": [{"line": 5, "text": "int rank, size;"}]})),
        ("ignore SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT SIGTRAP SIGSYS", json!({"caught": []})),
        if IS_AARCH64 {
            ("catch USR1", json!({"caught": ["SIGUSR1"]}))
        } else {
            ("catch fpe", json!({"caught": ["fpe"]}))
        },
        ("alias two 'echo a; echo b'", json!({"aliases": [{"name": "two", "commands": ["echo a", "echo b"]}]})),
        ("unalias two", json!({})),
        ("history 1", json!({"lines": [{"text": "history 1"}]})),
        ("set MAX_LIST = 3", json!({"variables": [{"name": "MAX_LIST", "value": "3"}]})),
        ("info", json!({"settings": [{"name": "MAX_LIST"}], "counts": {"processes": 2, "stopped": 2}})),
        ("unset MAX_LIST", json!({"variables": [{"value": "20"}]})),
        ("log kept.log", json!({"logs": [{"path": "kept.log", "input": true, "output": true}]})),
        ("input empty.hpd", json!({})),
        ("echo some text", json!({"text": "some text"})),
        ("help go", json!({"commands": [{"name": "go", "usage": "go"}]})),
        ("proginput", json!({"ok": false, "error": {"kind": "not-allowed"}})),
        ("attach 0", json!({"ok": false, "error": {"kind": "syntax"}})),
        ("kill", json!({"set": both})),
        ("core saved", json!({"set": "[2:3]"})),
        ("[2:3] detach", json!({"set": "[2:3]"})),
        ("exit -keep", json!({"ok": false, "error": {"kind": "not-allowed"}})),
        ("quit", json!({"kept_as": null})),
    ];
    let all = run_in(&home, &[], &[ring.expand(&steps.each_ref().map(|step| step.0).join("\n")).as_str()]);
    let verb = |line: &str| line.split(' ').find(|word| !word.starts_with('[')).unwrap().to_owned();
    assert_eq!(replies(&all).len(), steps.len(), "{}", json!(all));
    for (reply, (line, wanted)) in replies(&all).into_iter().zip(&steps) {
        assert_matches(reply, &json!({"command": verb(line), "ok": wanted["error"].is_null()}));
        assert_matches(reply, wanted);
    }
    assert!(home.read("kept.log").contains("echo some text\nsome text\n"), "a log stays text");
    // A unit test holds this page to the table of commands.
    let reference = std::fs::read_to_string(project().join("docs/commands.md")).unwrap();
    let known: BTreeSet<_> = reference.lines().filter_map(|line| line.strip_prefix("### ")).map(verb).collect();
    assert_eq!(known, steps.iter().map(|step| verb(step.0)).collect());
}

#[test]
fn aliases_scripts_and_bad_lines_have_replies() {
    let home = Home::new();
    home.write("bad.hpd", "echo in\nwher -x\necho never\n");
    home.write("last.hpd", "quit\n");
    let long = "x".repeat(2 << 20);
    let lines =
        ["alias two 'echo a; p x'", "two", "", "# none", "input bad.hpd", "frob; echo never", "!zz", "[0", &long];
    let all = run_in(&home, &[], &[&lines[..], &["echo \u{fffd}", "!1", "input last.hpd", "echo never"]].concat());
    let failed = |command: &str, kind: &str| json!({"command": command, "ok": false, "error": {"kind": kind}});
    assert_replies(
        &all,
        json!([
            {"command": "alias", "ok": true},
            {"command": "echo", "alias": "two", "text": "a"},
            {"command": "print", "alias": "two", "error": {"kind": "empty-set"}},
            {"command": "echo", "script": "bad.hpd:1"},
            {"command": "where", "script": "bad.hpd:2", "error": {"kind": "syntax", "column": 6}},
            failed("input", "script"),
            failed("frob", "unknown-command"),
            failed("!zz", "unknown-name"),
            failed("", "syntax"),
            failed("", "limit"),
            failed("", "syntax"),
            {"command": "alias", "ok": true},
            {"command": "quit", "ok": true},
            {"command": "input", "ok": true},
        ]),
    );
}

#[test]
fn a_batch_fails_as_with_text_and_nothing_hides_or_colours_json() {
    let home = Home::new();
    let commands = "set VERBOSE = ERR; log l -quiet; viewset held; frob";
    let ended = home.batch(&["--format", "json", "--color", "always", "-e", commands]);
    let all = objects(&ended);
    assert_replies(&all, json!([{}, {}, {"sets": [{"set": "[]"}]}, {"ok": false}]));
    assert_event(&all, json!({"event": "message", "level": "warning", "text": "held is empty"}));
    assert_eq!(ended.status, 1);

    let ended = home.batch(&["--format", "json", "./absent"]);
    assert_matches(&json!(objects(&ended)), &json!([{"event": "message", "level": "error", "kind": "file"}]));
    assert_eq!(ended.status, 1);
}

#[test]
fn values_keep_their_shape() {
    let names = "head grid grid[1][1:3:2] third wave vast largest truth mixed.tag greeting odd callback";
    let prints: Vec<String> = names.split(' ').map(|name| format!("print {name}")).collect();
    let all =
        debug(&plain("c_values.c"), "1", &["break @look; run; wait", &prints.join(";"), "print 51 * n -format x"]);
    let classes: Vec<&Value> = replies(&all)[3..].iter().map(|reply| &reply["classes"][0]).collect();
    let values: Vec<&Value> = classes.iter().map(|class| &class["value"]).collect();
    let wanted = json!([
        {"id": 1, "flags": 5, "offset": -7, "centre": [0.5, 1.5, 2.5], "phase": "LIQUID"},
        [[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]],
        [6, 8],
        LONG_THIRD,
        {"real": 1.5, "imaginary": -2.0},
        "170141183460469231731687303715884105728",
        "18446744073709551615",
        true,
        "q",
        "hello",
        "a\"\n\u{1b}\u{fffd}",
        {"symbol": "identity"},
        255,
    ]);
    assert_matches(&json!(values), &wanted);
    assert!(values[0]["next"]["address"].as_str().unwrap().starts_with("0x"));
    assert_matches(classes[2], &json!({"dimensions": [{"first": 1, "step": 2, "count": 2}], "truncated": null}));
    assert_eq!(classes[12]["formatted"], "ff");
}

#[test]
fn what_json_cannot_hold_is_a_string_or_is_cut_and_output_stays_text() {
    let lines = ["break @end; run; wait", "print odd; print tenth; print edge; print zeros", "cont"];
    let all = debug(&plain("awkward_output.c"), "1", &lines);
    let class = |index: usize| &replies(&all)[index]["classes"][0];
    assert_eq!(class(3)["value"], json!(["nan", "inf", "-inf", -0.5]));
    assert_eq!(class(4)["value"], json!(0.1));
    assert_eq!(class(5)["value"], json!([1u64 << 53, "9007199254740993", "-9007199254740993"]));
    assert_matches(class(6), &json!({"truncated": true, "dimensions": [{"count": 50_000_000}]}));
    assert!((1000..1_000_000).contains(&class(6)["value"].as_array().unwrap().len()));
    assert_eq!(replies(&all).len(), 8);
    let output = |stream: &str| {
        let own = events(&all, "output").into_iter().filter(|event| event["stream"] == stream && event["rank"] == 0);
        own.map(|event| event["text"].as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(output("stdout"), ["{\"command\": \"print\", \"ok\": true}\n", "caf\u{fffd} \x1b[2J \u{2028} \u{85}\n"]);
    assert_eq!(output("stderr"), ["no newline"]);
    assert_event(&all, json!({"event": "exited", "set": "[0]", "status": 3}));

    let raw = Home::new().batch(&["--format", "json", "-e", "run; wait", &plain("awkward_output.c").path]).out;
    assert!(raw.contains(r"\u001b[2J \u2028 \u0085"), "some readers end a line at these: {raw}");
}

#[test]
fn a_failure_in_some_ranks_keeps_the_answers_of_the_others() {
    let lines = [
        "set MAX_CLASSES = 1; barrier @allreduce; run; wait",
        "print 4 / rank",
        "print nothing",
        "print heavier",
        "print rank +",
        "break nowhere.c:3",
        "[2] go; print size",
    ];
    let all = debug(&with_mpi("ring.c", "mpich"), "3", &lines);
    let wanted = json!([
        {
            "ok": false,
            "error": {"kind": "evaluation"},
            "failures": [{"set": "[0]", "kind": "evaluation"}],
            "classes": [{"set": "[1]", "value": 4}, {"set": "[2]", "value": 2}],
        },
        {"ok": false, "error": {"kind": "unknown-name"}, "classes": []},
        {"ok": false, "error": {"kind": "out-of-scope"}},
        {"ok": false, "error": {"kind": "syntax", "column": 13}},
        {"ok": false, "error": {"kind": "unknown-location"}},
        {"command": "go"},
        {"ok": true, "failures": [{"set": "[2]", "kind": "running"}], "classes": [{"set": "[0:1]", "value": 3}]},
    ]);
    assert_matches(&json!(replies(&all)[4..]), &wanted);
    assert!(events(&all, "message").is_empty(), "nothing is told twice: {}", json!(all));
}

#[test]
fn stops_say_why_and_where() {
    let lines = [
        "barrier @allreduce; break weigh; run; wait; cont",
        "break @visit -log lap; step; finish",
        "watch visits; cont",
    ];
    let all = debug(&with_mpi("ring.c", "mpich"), "1", &lines);
    let wanted = json!([
        {"set": "[0]", "reason": "barrier", "id": 0, "satisfied": true, "function": "main", "file": "ring.c"},
        {"reason": "breakpoint", "id": 1, "ids": [1], "line": 9},
        {"reason": "step", "line": 10},
        {"reason": "return", "from": "weigh", "value": 1, "function": "relay"},
        {"reason": "watchpoint", "id": 3, "expression": "visits", "old": 0, "new": 1, "truncated": false},
    ]);
    assert_matches(&json!(events(&all, "stopped")), &wanted);
    assert_event(&all, json!({"event": "loaded", "set": "[0]"}));
    assert_event(&all, json!({"event": "log", "id": 2, "expression": "lap", "value": 0}));

    let all = debug(&plain("early_crash.c"), "1", &["run; wait; why; cont"]);
    assert_event(&all, json!({"event": "stopped", "reason": "signal", "signal": "SIGSEGV", "line": 7}));
    assert_event(&all, json!({"command": "why", "crashes": [{"set": "[0]", "line": 7}]}));
    assert_event(&all, json!({"event": "exited", "status": null, "signal": "SIGSEGV"}));
}

#[test]
fn a_deadlock_is_data() {
    let all = debug(&with_mpi("corpus/ssends_head_to_head.c", "mpich"), "2", &["run; wait; queues; where -tree"]);
    let send = |peer: u32| json!([{"call": "MPI_Ssend", "peer": peer, "tag": 9, "bytes": 4}]);
    let waits = json!([{"set": "[0]", "waits_for": "[1]", "operations": send(1)}, {"set": "[1]", "waits_for": "[0]"}]);
    assert_event(&all, json!({"event": "hang", "certain": true, "deadlocked": "[0:1]", "waits": waits}));
    let wanted = json!([
        {"command": "run"},
        {"outcome": "hang", "running": "[0:1]"},
        {"classes": [{"operations": send(1)}, {"operations": send(0)}], "unmatched": [{"tag": 9}, {"tag": 9}]},
        {"tree": [{"depth": 0, "set": "[0:1]", "function": "main"}, {"depth": 1, "function": "MPI_Ssend"}]},
    ]);
    assert_replies(&all, wanted);
}

#[test]
fn a_kept_job_speaks_the_format_of_each_front_end() {
    let program = plain("laps.c");
    let mut first = Debugger::with(&["--keep", "night", &program.path], Some(&program));
    first.run("break @said; run 3");
    first.send("echo waiting; wait; echo missed; log done");
    first.until("waiting");
    first.child.kill().unwrap();
    let (home, resume) = (&first.home, ["resume", "--wait", "night"]);
    eventually("it is free", || run_in(home, &["resume"], &[])[0]["text"].as_str().unwrap().starts_with("free"));
    home.write("go", "");
    eventually("the line goes on unwatched", || home.path("done").exists());

    let all = run_in(home, &resume, &["cont -timeout 0", "quit -keep"]);
    assert_event(&all, json!({"event": "message", "level": "earlier", "text": "missed"}));
    assert_replies(&all, json!([{"command": "cont"}, {"command": "quit", "ok": true, "kept_as": "night"}]));
    assert_eq!(finish(&mut home.hpd(&resume), b"echo text again\n").out, "text again\n");
}

#[test]
fn an_event_says_when_its_value_is_cut() {
    let all = debug(&plain("vast.c"), "1", &["break @scale -log some", "break @idle", "run", "wait"]);
    assert_event(&all, json!({"event": "log", "expression": "some", "truncated": true}));
}

/// These arrays are large enough to be added up in bands, on several threads.
#[test]
fn each_cell_of_a_large_plot_is_the_mean_of_its_own_elements() {
    let all =
        debug(&plain("web/arrays.c"), "1", &["break @look", "run", "wait", "plot line", "plot field[0:1199][0:959]"]);
    let cells = |at: usize| &replies(&all)[at]["classes"][0]["cells"];
    assert_eq!(*cells(3), Value::from_iter((0..64).map(|cell| f64::from(cell) * 20_000.0 + 9999.5)));
    assert_eq!(*cells(4), Value::from_iter((0..24 * 64).map(|cell| f64::from(cell % 64) * 15.0 + 7.0)));
}
