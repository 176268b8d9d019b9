//! Command lines, aliases, history, variables, logs and help.

use crate::programs::plain;
use crate::session::{Debugger, Home, assert_has, finish};

#[test]
fn gdbs_commands_are_refused_with_hpds_way() {
    let mut d = Debugger::idle(1);
    for (typed, ours) in [
        ("clear 7", "hpd has delete"),
        ("[0] commands 1", "-do"),
        ("handle SIGUSR1 stop", "catch SIGNAL"),
        ("bt full", "where -args"),
        ("ignore 1 11", "-count N"),
        ("break usaul", "did you mean usual?"),
    ] {
        d.refuses(typed, ours);
    }
    d.has("catch; help gdb", &["SIGSEGV", "whatis"]);
    d.warns("break usual -if rnak > 3", "nothing called rnak");
    d.gives("break usual -if isnan(rank) || $rank > group -log given", "breakpoint 2 at idle.c:7");
}

#[test]
fn verbs_are_found_by_prefix_and_mistakes_get_a_hint() {
    let mut d = Debugger::empty();
    d.gives("ec one ; ech two # comment\n  # another\necho a#b \\\nc", "one\ntwo\na#b c");
    d.refuses("de", "detach, delete, defview, defset");
    d.refuses("WHERE", "did you mean where?");
    d.refuses("pirnt x", "did you mean print?");
    d.refuses("where -tre3", "did you mean -tree?");
    d.refuses("go now", "usage: go");
    d.refuses("where", "no processes");
    assert!(!d.refuses("bogus; echo later", "bogus").contains("\nlater"));
}

#[test]
fn options_come_in_any_order_and_end_an_expression() {
    let mut d = Debugger::idle(1);
    d.gives("print 7 -rank -name; print -format x -name 255; print -1", "[0] 7 -rank = 7\n[0] 255 = ff\n[0] -1");
    d.refuses("print 1 -format", "needs a format");
    d.refuses("print 1 -name -name", "twice");
    d.gives(
        "print rank + )",
        "error: expected a name, a number or `(` (column 14)\n  print rank + )\n               ^",
    );
}

#[test]
fn aliases_expand_when_they_are_defined() {
    let mut d = Debugger::idle(3);
    d.run("[0] alias first \"p rank\"\nalias both \"first;[1] print rank + 10\"; unalias first; alias show print");
    d.gives("both; [2] both; [2] show rank -name", "[0] 0\n[1] 11\n[0] 0\n[1] 11\n[2] rank = 2");
    d.gives("alias both", "alias both \"[0] print rank; [1] print rank + 10\"");
    d.has("alias", &["alias both", "alias n \"step -over\""]);
    d.warns("alias first", "no alias first");
    d.refuses("alias print where", "is a command");
    d.warns("alias both both", "redefined");
    d.gives("alias p echo; p hello", "hello");
    d.refuses("unalias print", "is a command");
    d.warns("unalias first", "no alias");
    d.gives("unalias -all; p group", "[0:2] 0");
    d.refuses("both", "no command");
    for body in ["!!", "history", "alias x y"] {
        d.run(&format!("unalias -all; alias bad \"{body}\""));
        d.refuses("bad", "in an alias");
    }
    d.refuses("alias again again; again", "no command again");
}

#[test]
fn the_built_in_aliases_work() {
    let mut d = Debugger::of("steps.c");
    d.has("b factorial; run; wait; bt; l; delete 0; n; next; finish", &["#main#", "factorial returned 24"]);
    d.has("s; p 1; b twice; c; delete -all; continue", &["exited"]);
    d.send("q");
    assert_eq!(d.child.wait().unwrap().code(), Some(0));
}

#[test]
fn history_numbers_lines_and_runs_them_again() {
    let input =
        "echo one\necho two\n!!\n!1\n!-3\n!echo o\nhistory 2\nset MAX_HISTORY = 1\nhistory\n!99\n!zz\nhistory 0\n";
    let ended = finish(&mut Home::new().hpd(&[]), input.as_bytes());
    assert_eq!(
        ended.out,
        "one\ntwo\necho two\ntwo\necho one\none\necho two\ntwo\necho one\none\n   6  echo one\n   7  history 2\n   9  history\n"
    );
    assert_has(&ended.err, &["matches !99", "matches !zz", "from 1 up"]);
    assert_eq!(ended.status, 1);
}

#[test]
fn variables_are_checked_shown_and_reset() {
    let mut d = Debugger::empty();
    d.has(
        "set",
        &["MODE = MULTILEVEL\n", "PROMPT = \"[$PTSET]> \"\n", "EXECUTABLE_PATH = ./:$PATH\n", "FOLLOW_FORK = OFF"],
    );
    d.gives("set MAX_LIST=7; set MAX_LIST; unset MAX_LIST; set MAX_LIST", "MAX_LIST = 7\nMAX_LIST = 20");
    d.gives("set MAX_LEVELS = 3; unset -all; set MAX_LEVELS", "MAX_LEVELS = 20");
    d.refuses("set VERBOSE = LOUD", "ERR, WARN, ALL");
    d.refuses("set MAX_PROMPT = 0", "from 1 up");
    d.refuses("set MAX_LSIT = 1", "MAX_LIST, SOURCE_PATH");
    d.refuses("unset NOTHING", "no variable");
    d.refuses("set STOP_MODEL = NONE", "ALL, SINGLE");
    d.refuses("set START_MODEL = NONE", "ALL, SINGLE");
    d.gives("set START_MODEL = ALL", "");
}

#[test]
fn executable_path_finds_programs() {
    let (idle, mut d) = (plain("team.c"), Debugger::empty());
    let directory = idle.path.strip_suffix("/team").unwrap();
    d.refuses("load team", "EXECUTABLE_PATH");
    d.gives(
        &format!("set EXECUTABLE_PATH = ( \"{directory}\" $EXECUTABLE_PATH ); load team; set EXECUTABLE_PATH"),
        &format!("EXECUTABLE_PATH = {directory}:./:$PATH"),
    );
}

#[test]
fn verbose_and_max_classes_change_what_is_shown() {
    let mut d = Debugger::idle(3);
    d.gives("set VERBOSE = ERR; print rank; alias none", "");
    d.refuses("print nothing", "nothing");
    d.has("set VERBOSE = ALL; actions", &["trigger set [all], stop set []"]);
    d.has("delete 0; [1:2] go; [0] break usual -stop [all]; [0] cont", &["] stopped in "]);
    d.gives(
        "unset VERBOSE; set MAX_CLASSES = 1; print rank",
        "[0] 0\n... 2 more answers from [1:2], from 1 to 2; set MAX_CLASSES to see them",
    );
}

#[test]
fn logs_take_commands_responses_or_both() {
    let ended = finish(&mut Home::new().hpd(&[]), b"log\nlog /absent/x\nlog none -off\nlog a -input -output\n");
    assert_eq!(ended.out, "no log is open\n");
    assert_has(&ended.err, &["error: cannot write /absent/x", "warning: none is not", "cannot be used together"]);

    let home = Home::new();
    home.write("both", "kept\n");
    let ended = finish(
        &mut home.hpd(&[]),
        b"log both\nlog in -input\nlog out -output -quiet\necho a\nbogus\nlog out -off\nlog\nlog -off\necho b\n",
    );
    assert_eq!(ended.out, "both (commands and responses)\nin (commands)\nb\n");
    assert_has(&ended.err, &["bogus"]);
    assert_eq!(home.read("in"), "echo a\n# failed: bogus\n");
    assert!(home.read("out").starts_with("a\nerror: "));
    assert!(
        home.read("both").starts_with("kept\n[all]> log in -input\n")
            && home.read("both").contains("[all]> echo a\na\n")
    );
    assert_eq!(home.batch(&["-x", "in"]).out, "a\n");
    assert_has(&home.batch(&["-e", "log /dev/full; echo a"]).err, &["/dev/full, so that log is closed"]);
}

#[test]
fn help_has_an_example_that_parses_for_everything() {
    let mut d = Debugger::empty();
    let overview = d.run("help");
    let verbs: Vec<&str> = overview.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    let variables: Vec<String> = d.run("set").lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect();
    assert!(verbs.len() > 40 && variables.len() >= 16);
    for topic in verbs
        .into_iter()
        .filter(|verb| !["quit", "exit", "attach", "history"].contains(verb))
        .chain(variables.iter().map(String::as_str))
    {
        let text = d.has(&format!("help {topic}"), &[topic, "Example: "]);
        let example = text.split("Example: ").nth(1).unwrap().lines().next().unwrap();
        let printed = d.attempt(&format!("{example}\nunset -all; log -off"));
        assert!(!printed.contains("(column"), "{example}: {printed}");
    }
    d.has("help sets; help n; help variables", &["[exec(name)]", "step -over", "MAX_CLASSES"]);
    d.warns("help brek", "did you mean break?");
}

#[test]
fn info_describes_the_session() {
    let mut d = Debugger::idle(2);
    d.has(
        "log notes; set MAX_LIST = 3; info",
        &[
            env!("CARGO_PKG_VERSION"),
            "HPD Version 1",
            "MULTILEVEL",
            "STOP_MODEL = ALL",
            "/idle",
            "embedded",
            "notes",
            "MAX_LIST = 3",
            "2 stopped",
            "1 actionpoints",
        ],
    );
    d.refuses("proginput", "needs a terminal");
}
