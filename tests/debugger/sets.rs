//! Process/thread sets at the prompt.

use crate::session::Debugger;

#[test]
fn every_notation_selects_what_exists() {
    let mut d = Debugger::idle(8);
    for (set, label) in [
        ("[0.*:4.*]", "[0:4]"),
        ("[1.0, 2.0]", "[1:2]"),
        ("[*.0]", "[0:7]"),
        ("[6:*]", "[6:7]"),
        ("[0-2,7]", "[0:2,7]"),
        ("[5.0:6.3]", "[5:6]"),
        ("[3:999999]", "[3:7]"),
        ("[!stopped]", "[0:7]"),
    ] {
        d.gives(&format!("{set} print group"), &format!("{label} 0"));
    }
    d.warns("[1.0,1] print rank", "[1.0] is named more than once");
    d.refuses("[4:2] print rank", "descends");
    d.refuses("[nobody] print rank", "no set called nobody");
    d.refuses("[9] print rank", "no members");
    d.refuses("[0.5] print rank", "no members");
    d.refuses("[0]", "needs a command");
    d.gives("echo a; [0,1..2] where", "a\nerror: malformed set: write it like [2], [0:3,7], [1.0:3], [4:*] or [name] (column 13)\n  echo a; [0,1..2] where\n              ^");
}

#[test]
fn the_three_modes() {
    let mut d = Debugger::ranks(2, &crate::programs::plain("team.c")).at("@all_waiting");
    d.gives("[1] print $thread", "[1.0] 0\n[1.1] 1\n[1.2] 2\n[1.3] 3");
    d.gives("[0.2:1.1] print $rank", "[0.2:3] 0\n[1.0:1] 1");
    d.gives("set MODE = THREADS; [2] print $thread; print $rank", "[0:1.2] 2\n[0.*] 0\n[1.*] 1");
    d.gives("set MODE = PROCESSES; [1.2] print $thread; print $rank", "[1] 0\n[0] 0\n[1] 1");
    d.run("unset MODE; [0.1] go");
    assert_eq!(d.members("running"), "[0]");
}

#[test]
fn focus_is_the_default_target() {
    let mut d = Debugger::idle(4);
    d.gives("focus", "[all] currently includes: [0:3]");
    d.gives("focus [1:2]; focus; print rank; [0] print rank", "[1:2]\n[1] 1\n[2] 2\n[0] 0");
    d.refuses("focus [running]", "focus stays [1:2]");
    d.refuses("focus [nobody]", "no set called");
    d.gives("focus", "[1:2]");
    d.warns("focus [2:5]", "[4:5] does not exist");
    d.warns("focus [0.0:1]", "[0.1] does not exist");
}

#[test]
fn sets_are_dynamic_unless_frozen() {
    let mut d = Debugger::idle(4);
    d.run("defset live [stopped]; defset frozen [!stopped]; defset chained [live]; [0:1] go");
    d.gives(
        "viewset live; viewset frozen; viewset chained",
        "live: Set currently includes: [2:3]\nfrozen: [0:3]\nchained: Set currently includes: [2:3]",
    );
    d.has(
        "viewset",
        &[
            "all: Set currently includes: [0:3]",
            "running: Set currently includes: [0:1]",
            "held: Set currently includes: []",
            "frozen: ",
        ],
    );
    d.gives("whichsets", "[0:1] all, running, frozen\n[2:3] all, stopped, runnable, chained, frozen, live");
    d.gives("whichsets [1]", "[1] all, running, frozen");
    assert!(d.warns("viewset held", "held is empty").contains("[]"));
    d.refuses("viewset nobody", "no set called");
    d.refuses("whichsets [7]", "no members");
}

#[test]
fn defset_checks_its_name_and_source() {
    let mut d = Debugger::idle(4);
    d.refuses("defset all [0]", "built-in");
    d.refuses("defset a [nobody]", "no set called nobody");
    d.refuses("defset a [!running]", "no members");
    d.refuses("defset 2x [0]", "name");
    d.gives("defset a [0]; defset b [a]", "");
    d.warns("defset a [b]", "redefined");
    assert_eq!(d.members("b"), "[0]");
    d.gives("[0:2] defset odd -if rank % 2; viewset odd", "odd: [1]");
    d.warns("defset none -if rank > 9", "empty");
    d.refuses("defset bad -if nothing", "nothing");
}

#[test]
fn undefset_leaves_its_users_their_members() {
    let mut d = Debugger::idle(4);
    d.run("defset live [stopped]; defset user [live]; focus [live]");
    assert!(d.warns("undefset live", "user used live").contains("the focus used live"));
    d.run("[0] go");
    assert_eq!(d.members("user"), "[0:3]");
    d.refuses("undefset running", "built-in");
    d.warns("undefset live", "no set called");
    d.refuses("undefset -all; viewset user", "no set called");
}
