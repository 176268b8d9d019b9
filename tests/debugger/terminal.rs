//! The prompt, through a real pseudo-terminal.

use rexpect::session::{PtySession, spawn_command};

use crate::programs::{plain, with_mpi};
use crate::session::{Home, PATIENCE};

struct Terminal(PtySession);

impl Terminal {
    fn open(home: &Home, arguments: &[&str]) -> Self {
        let mut command = home.hpd(arguments);
        command.env("TERM", "xterm");
        Self(spawn_command(command, Some(PATIENCE.as_millis() as u64)).unwrap())
    }

    fn plain(home: &Home, arguments: &[&str]) -> Self {
        let mut terminal = Self::open(home, &[&["--color", "never"], arguments].concat());
        terminal.sees("[all]> ");
        terminal
    }

    /// Returns what came before.
    #[track_caller]
    fn sees(&mut self, text: &str) -> String {
        self.0.exp_string(text).unwrap()
    }

    fn keys(&mut self, keys: &str) {
        self.0.send(keys).unwrap();
        self.0.flush().unwrap();
    }

    /// Types a line, and waits until the editor has let go of it.
    fn enter(&mut self, line: &str) {
        self.keys(&format!("{line}\r"));
        self.sees("\x1b[?2004l");
    }

    /// Returns what a command printed.
    fn command(&mut self, line: &str) -> String {
        self.enter(line);
        self.sees("\x1b[?2004h")
    }

    fn quit(mut self) {
        self.keys("\x04");
        self.0.exp_eof().unwrap();
    }
}

#[test]
fn enter_repeats_a_step_or_a_list_and_a_list_shows_the_stop() {
    let (home, program) = (Home::new(), plain("calls.cpp"));
    let mut t = Terminal::plain(&home, &[&program.path]);
    t.command(&program.expand("list 1; break @look; run; wait"));
    assert!(t.command("list").contains("double sum = 0.5"));
    t.command("next");
    assert!(t.command("").contains("sum += i"));
    t.command("list 1");
    assert!(t.command("").contains("struct Grid"));
    assert!(t.command("print count()").contains("[0] 1"));
    assert!(!t.command("").contains("[0] 2"));
    t.command("set ERROR_CHECKS = MIN");
    t.quit();
}

#[test]
fn a_session_with_source_lines_colour_and_questions() {
    let (home, ring) = (Home::new(), with_mpi("ring.c", "mpich"));
    let mut t = Terminal::open(&home, &["-n", "2", &ring.path]);
    t.sees("[all]> ");
    assert!(t.command(&ring.expand("break @allreduce; run; wait")).contains("  MPI_Allreduce(&parity"));
    assert!(t.command("print size").contains("\x1b[36m[0:1]\x1b[0m 2"));
    t.enter("kill");
    t.sees("Kill [0:1]? (y or n) ");
    t.command("n");
    assert!(t.command("set ERROR_CHECKS = MIN; kill").contains("killed"));
    t.enter("set ERROR_CHECKS = MAX; delete -all");
    t.sees("Delete 1 actionpoints? ");
    t.command("y");
    assert!(t.command("actions").contains("no actionpoints"));
    t.quit();
}

#[test]
fn the_prompt_follows_its_variables() {
    let home = Home::new();
    let mut t = Terminal::plain(&home, &["-n", "9", &plain("idle.c").path]);
    t.command("set PROMPT = \"on $PTSET: \"; focus [0,2,4,6]");
    t.sees("on 0,2,4,6: ");
    t.command("set MAX_PROMPT = 6");
    t.sees("on 0,2... ");
    t.quit();
}

#[test]
fn ctrl_c_works_at_the_prompt_and_in_commands() {
    let home = Home::new();
    let mut t = Terminal::plain(&home, &[&plain("team.c").path]);
    t.keys("bogus\x03");
    t.sees("\x1b[?2004h");
    t.enter("run; wait; echo not reached");
    t.sees("0| resting");
    t.keys("\x03");
    t.sees("still running");
    assert!(!t.sees("[all]> ").contains("not reached"));
    t.enter("echo now; cont");
    t.sees("now");
    t.keys("\x03");
    t.sees("[all]> ");
    assert!(t.command("halt; status").contains("stopped"));
    t.quit();
}

#[test]
fn events_appear_while_typing_unless_held() {
    let home = Home::new();
    let mut t = Terminal::plain(&home, &["sh", "-c", "while [ ! -e go ]; do sleep 0.01; done; rm go; exit 3"]);
    t.command("run");
    t.keys("echo half");
    t.sees("half");
    home.write("go", "");
    t.sees("[0] exited with status 3");
    t.sees("[all]> echo half");
    t.command("");

    let status = t.command("set EVENT_INTERRUPT = OFF; run; status");
    let pid = status.split("pid=").nth(1).unwrap().split(',').next().unwrap().parse().unwrap();
    home.write("go", "");
    crate::session::eventually("it ends", || crate::session::process_state(pid).is_none());
    // The answer to a Tab comes after the event would have.
    t.keys("print \t");
    t.keys("\x15wai\t");
    assert!(!t.sees("wait").contains("exited"));
    assert!(t.command("").contains("exited with status 3"));
    t.quit();
}

#[test]
fn tab_completes_everything() {
    let (home, program) = (Home::new(), plain("steps.c"));
    home.write("points.hpd", "");
    let mut t = Terminal::plain(&home, &[&program.path]);
    t.command("defset chosen [0]; break twice; run; wait");
    for (typed, completed) in [
        ("whichs", "whichsets"),
        ("b fact", "b factorial"),
        ("list ste", "list steps.c"),
        ("p 1+oper", "p 1+operand"),
        ("print spi", "print spins"),
        ("[cho", "[chosen]"),
        ("step -fi", "step -finish"),
        ("input poi", "input points.hpd"),
        ("set MAX_LE", "set MAX_LEVELS"),
    ] {
        t.keys(&format!("{typed}\t"));
        t.sees(completed);
        t.keys("\x03");
        t.sees("\x1b[?2004h");
    }
    t.quit();
}

#[test]
fn tab_completes_members() {
    let cases = [
        (
            "c_values.c",
            [("p head.next->ce", "head.next->centre"), ("p n%ti", "n%tiny"), ("p 1+mixed.bi", "mixed.bits")],
        ),
        ("fortran_values.f90", [("p f%la", "f%label"), ("stats crowd(2)%MA", "crowd(2)%MAss"), ("p STRI", "STRIded")]),
    ];
    for (source, pairs) in cases {
        let (home, program) = (Home::new(), plain(source));
        let mut t = Terminal::plain(&home, &[&program.path]);
        t.command(&program.expand("break @look; run; wait"));
        for (typed, completed) in pairs {
            t.keys(&format!("{typed}\t"));
            t.sees(completed);
            t.keys("\x03");
            t.sees("\x1b[?2004h");
        }
        t.quit();
    }
}

#[test]
fn history_persists() {
    let home = Home::new();
    let mut t = Terminal::plain(&home, &[]);
    t.command("echo remembered");
    t.quit();
    let mut t = Terminal::plain(&home, &[]);
    assert!(t.command("\x1b[A").contains("remembered"));
    t.quit();
}

#[test]
fn typing_reaches_the_program() {
    let home = Home::new();
    let mut t = Terminal::plain(&home, &["-n", "2", "sh", "-c", "printf 'name? '; read a; echo got $a; read b"]);
    t.enter("run; [1] proginput");
    t.sees("1| name? ");
    t.keys("one\r");
    t.sees("1| got one");
    t.keys("\x03");
    t.sees("[all]> ");
    t.enter("[0] wait");
    t.sees("0| name? ");
    t.keys("zero\r\x04");
    t.sees("0| got zero");
    t.sees("[0] exited with status 1");
    t.sees("[all]> ");
    t.quit();
}

#[test]
fn a_prompt_that_the_program_does_not_flush_is_shown() {
    let home = Home::new();
    let mut t = Terminal::plain(&home, &[&plain("asks.c").path]);
    t.enter("run; wait");
    t.sees("0| status? ");
    t.keys("6\r");
    t.sees("exited with status 6");
    t.sees("[all]> ");
    t.quit();
}

#[test]
fn a_launcher_that_wants_the_terminal_is_explained() {
    let home = Home::new();
    home.write_script("asks", "read answer < /dev/tty");
    Terminal::open(&home, &["--launcher", "./asks", "true"]).sees("wants to ask something at the terminal");
}

#[test]
fn a_failing_script_asks_whether_to_go_on() {
    let home = Home::new();
    home.write("s", "bogus\necho second\nbogus\necho fourth\n");
    let mut t = Terminal::plain(&home, &[]);
    t.enter("input s");
    t.sees("Go on with s? ");
    assert!(t.command("y").contains("second"));
    assert!(!t.command("n").contains("fourth"));
    t.quit();
}

#[test]
fn a_long_reduction_or_save_shows_how_far_it_has_come() {
    let (home, vast, cells) = (Home::new(), plain("vast.c"), "cells[0:137000000000]");
    let mut t = Terminal::plain(&home, &["-n", "1", &vast.path]);
    t.command(&vast.expand("set ERROR_CHECKS = MIN; break @idle; run; wait"));
    for (command, ending) in
        [("print maxval(abs(@))", "[all]> "), ("save @ cells.csv", "interrupted; nothing was saved")]
    {
        t.enter(&command.replace('@', cells));
        t.sees(" of 1096001 MB; Ctrl-C interrupts");
        t.keys("\x03");
        t.sees(ending);
    }
    t.sees("[all]> ");
    t.quit();
}

#[test]
fn a_long_wait_shows_progress_and_takes_it_away() {
    let (home, idle) = (Home::new(), plain("idle.c"));
    let mut t = Terminal::plain(&home, &["-n", "3", &idle.path]);
    t.enter(&idle.expand("[1] break @ready; run; wait"));
    t.sees(" s: 2 running; 1 stopped; Ctrl-C interrupts");
    t.keys("\x03");
    t.sees("\x1b[J[0,2] still running");
    t.command("set ERROR_CHECKS = MIN");
    t.quit();
}

#[test]
fn the_prompt_tells_when_a_page_has_changed_the_focus() {
    let (home, program) = (Home::new(), plain("idle.c"));
    let mut t = Terminal::open(&home, &["--color", "never", "--web", "-n", "4", &program.path]);
    t.sees("http://");
    let address = t.sees("\r\n").replace("?token=", "");
    t.sees("[all]> ");
    let (mut page, _) = tungstenite::connect(format!("ws://{address}/socket")).unwrap();
    page.send(r#"{"ask": [1, {"action": {"focusText": {"text": "1:2"}}}]}"#.into()).unwrap();
    t.sees("the focus is now [1:2]");
    t.command("");
    t.sees("[1:2]> ");
    t.quit();
}
