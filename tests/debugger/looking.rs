//! `status`, `where`, `list`, `what`, qualified names and `print`'s options.

use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::programs::{MPIS, compile, plain, tool, with_mpi};
use crate::session::{Debugger, eventually};

#[test]
fn a_rank_inside_mpi_shows_its_own_frames_and_no_library_threads() {
    for mpi in MPIS {
        let mut d = Debugger::ranks(4, &with_mpi("ring.c", mpi));
        d.run("[2] break weigh; run; [2] wait");
        eventually("rank 3 waits", || d.run("[3] where -tree").contains("MPI_Recv"));
        d.run("halt; focus [3]");
        assert!(d.run("where").starts_with("[3]\n  0  MPI_Recv\n  1  #ring.c#relay#"));
        assert!(d.has("where -all", &["  0  MPI_Recv", "  -  #libc.so.6#"]).lines().count() > 5);
        d.gives("print left; up; print lap", "[3] 2\n[3] 2  #ring.c#main#@#call_relay\n[3] 0");
        assert_eq!(d.run("status").lines().count(), 2);
        d.has("status -all", &["(MPI library)"]);
        d.tells("[2] go; step -over", "stepped in relay at @call_weigh", &[3]);
    }
}

#[test]
fn the_tree_puts_rare_branches_first_and_leaves_ranks_running() {
    let mut d = Debugger::idle(65);
    d.run("go");
    eventually("all pause", || {
        d.run("where -tree")
            .lines()
            .filter(|line| line.contains("pause"))
            .map(|line| line.trim().split(' ').next().unwrap())
            .eq(["[63]", "[0:62,64]"])
    });
    let tree = d.run("where -tree");
    assert!(
        tree.starts_with("[63] #idle.c#main#")
            && tree.contains("\n  [63] #idle.c#straggler#")
            && tree.contains("\n  [0:62,64] #idle.c#usual#"),
        "{tree}"
    );
    assert_eq!(d.members("running"), "[0:64]");
}

#[test]
fn status_has_the_standards_columns() {
    let mut d = Debugger::ranks(2, &plain("team.c"));
    d.gives(
        "status",
        "Log.ID  State:Reason  Executable  Mapping\n0       ready         team\n1       ready         team",
    );
    let mut d = d.at("@all_waiting");
    let table = d.has(
        "[1] status -mpi",
        &["\n1.0     stopped/runnable:breakpoint  team        pid=", ", mpi=1, host=", "\n1.1:3   stopped/runnable"],
    );
    assert_eq!(table.lines().count(), 3);
    d.gives("set VERBOSE = ERR; status; unset VERBOSE; status -changed", "nothing has changed");
    assert!(!d.has("[1] go; status -changed", &["1.1:3   running"]).contains("0.0"));
}

#[test]
fn where_up_and_down() {
    let mut d = Debugger::ranks(2, &plain("steps.c")).at("@base");
    d.gives(
        "where 2 -args",
        "[0:1]\n  0  #steps.c#factorial#@#base\n        n = 1\n  1  #steps.c#factorial#@#recurse\n        n = 2",
    );
    assert_eq!(d.has("set MAX_LEVELS = 2; where", &["more frames"]).lines().count(), 4);
    d.has("where -all", &["4  #steps.c#main#@#call_factorial"]);
    d.gives("[1] up 2; print n", "[1] 2  #steps.c#factorial#@#recurse\n[0] 1\n[1] 3");
    d.warns("[1] up 9", "outermost");
    d.warns("down 9", "innermost");
    d.refuses("up 0", "from 1 up");
    d.gives(
        "up; step; print n",
        "[0:1] 1  #steps.c#factorial#@#recurse\n[0:1] stepped in factorial at @factorial_end\n[0:1] 1",
    );
    let mut d = Debugger::idle(2);
    assert!(d.refuses("[1] go; where", "[1] running").contains("[0]\n  0  #idle.c#main#"));
    assert!(d.warns("print rank", "[1] running").contains("[0] 0"));
}

fn numbers(listing: &str) -> Vec<u32> {
    listing.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect()
}

#[test]
fn list_keeps_one_position() {
    let mut d = Debugger::of("steps.c");
    d.has("list", &["int main("]);
    assert_eq!(numbers(&d.run("list steps.c")), Vec::from_iter(1..=20));
    assert_eq!(
        numbers(&d.run("set MAX_LIST = 3; list; list -length 2; list -length -4")),
        [21, 22, 23, 24, 25, 20, 21, 22, 23]
    );
    assert_eq!(numbers(&d.run("list 10; list steps.c#12 -length 1")), [9, 10, 11, 12]);
    let procedure = d.has("list factorial", &["int factorial(", "return n *"]);
    assert!(procedure.lines().count() == 5 && procedure.lines().last().unwrap().contains('}'), "{procedure}");
    d.refuses("list $EXEC", "stopped");
    d.run("list 2; break @base; run; wait");
    assert_eq!(numbers(&d.run("list")), [4, 5, 6]);
    d.has("list $EXEC -length 1", &["return 1;"]);
    d.has("up 4; list -length 1", &["factorial(4)"]);
    d.refuses("list 9999", "only");
    d.refuses("list nothing", "no procedure nothing");
    d.refuses("list other.c", "no source file");
    d.warns("list steps.c -length 999; list", "the end of");
    d.warns("list -length -5", "the start of");
}

#[test]
fn one_location_is_the_lowest_threads() {
    let mut d = Debugger::idle(2);
    d.run("[1] step");
    assert!(d.warns("list $EXEC -length 1", "using that of [0]").contains("rank % 64"));
}

#[test]
fn odd_missing_and_newer_sources() {
    let mut d = Debugger::empty();
    let source = d.home.write("a.c", b"/* caf\xe9 \x1b[2J */\rint main() {\r\n\treturn 0;\r\n}");
    tool(d.home.command("gcc").args(["-g", "a.c", "-o", "a"]));
    tool(d.home.command("cp").args(["a", "b"]));
    d.gives(
        "load a; load b; list a.c",
        "     1  /* caf\u{fffd} \\u{1b}[2J */\n     2  int main() {\n     3  \treturn 0;\n     4  }",
    );
    File::options()
        .write(true)
        .open(&source)
        .unwrap()
        .set_modified(SystemTime::now() + Duration::from_secs(60))
        .unwrap();
    d.warns("list main", "newer than the program");
    std::fs::create_dir(d.home.path("moved")).unwrap();
    std::fs::rename(source, d.home.path("moved/a.c")).unwrap();
    d.refuses("list main", "is missing; set SOURCE_PATH");
    d.has("[1] set SOURCE_PATH = moved; [1] list main", &["return 0"]);
    d.refuses("[0] list main", "is missing");
    d.gives("set SOURCE_PATH", "[0] SOURCE_PATH =\n[1] SOURCE_PATH = moved");
}

fn two_files() -> Debugger {
    let other = crate::programs::project().join("tests/programs/scopes_other.c");
    let home = crate::session::Home::new();
    let program = compile("scopes.c", "gcc -c");
    tool(home.command("gcc").arg("-g").arg(&program.source).arg(other).args(["-o", "scopes"]));
    let command = home.hpd(&["-n", "2", "scopes"]);
    Debugger::spawn(home, command, Some(&program))
}

#[test]
fn names_are_found_outward_or_by_qualification() {
    let mut d = two_files().at("@inner");
    d.prints(&[
        ("level", "3"),
        ("main#level", "2"),
        ("scopes.c#1#level", "1"),
        ("scopes_other.c#level", "10"),
        ("#scopes#scopes.c#nested#level", "3"),
    ]);
    d.prints(&[
        ("scopes.c#@#outer#depth", "7"),
        ("counter#calls", "5"),
        ("[1.0#1]level + 1", "3"),
        ("[1.0#0]mine", "1"),
    ]);
    d.refuses("print nowhere#level", "no nowhere");
    d.refuses("print [5.0#0]level", "no thread 5.0");
    d.refuses("print [0.0#9]level", "no frame 9");
    d.refuses("print nothing", "nothing called nothing");
    d.warns("print depth", "not in scope");
    d.warns("print counter#scratch", "not active");
    two_files()
        .refuses("what level", "ambiguous: #scopes#scopes.c#level (int), #scopes#scopes_other.c#level (long int)");
}

#[test]
fn what_gives_the_qualified_name_and_type() {
    let mut d = two_files().at("@inner");
    d.gives("what level; what counter; what &level", "[0:1] #scopes#scopes.c#nested#level: int\n[0:1] #scopes#scopes_other.c#counter: int (double, const char *)\n[0:1] &level: int *");
    assert_eq!(
        d.has("what level -all", &["#scopes.c#main#level: int", "#scopes_other.c#level: long int"]).lines().count(),
        5
    );
    d.refuses("what nothing -all", "nothing called");
}

#[test]
fn print_formats() {
    let mut d = Debugger::of("c_values.c").at("@look");
    d.prints(&[
        ("100 -format x", "64"),
        ("-1 -format x", "ffffffff"),
        ("-1 -format u", "4294967295"),
        ("8 -format o4", "  10"),
        ("5 -format b", "101"),
        ("7.9 -format d3", "  7"),
        ("100. -format f3.2", "100.00"),
        ("1234.5 -format e.2", "1.23e+03"),
        ("2 -format l", "true"),
        ("65 -format c", "'A'"),
        ("bytes -format s", "\"hi\""),
        ("grid[1] -format x", "5 6 7 8"),
        ("0.1 + 0.2", "0.30000000000000004"),
        ("1e300 * 10", "1e+301"),
    ]);
    d.gives("print grid[0][1:2] -index -name", "[0]\n  grid[0][1:2] =\n    [1] = 2\n    [2] = 3");
    d.refuses("print 1 -format q", "not a format");
    d.refuses("print 1 -format s", "not a string");
}
