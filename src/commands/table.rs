//! The one table of commands, which feeds dispatch, help, completion and the reference page.

use super::command::{Command, Object, Options, Takes};
use super::gdb_spellings::respelled;
use super::grammar::{find_command, split_command};
use super::shell::Table;
use super::verbs::{
    actionpoints, changes, checks, data, diagnosis, displays, execution, interface, listing, machine, sets, signals,
    stack, starting, status, stepping, system_shell, views,
};

const fn flag(name: &'static str) -> (&'static str, Takes) {
    (name, Takes::Nothing)
}

const NUMBER: Takes = Takes::Word("a number");
const TIMEOUT: (&str, Takes) = ("timeout", Takes::Word("a number of seconds"));
const STOP: (&str, Takes) = ("stop", Takes::Set);
const IF: (&str, Takes) = ("if", Takes::Expression);
const LOG: (&str, Takes) = ("log", Takes::Expression);
const PRINTF: (&str, Takes) = ("printf", Takes::Word("a format in quotes"));
const DO: (&str, Takes) = ("do", Takes::Word("commands in quotes"));
const FORMAT: (&str, Takes) = ("format", Takes::Word("a format"));
const DEPTH: (&str, Takes) = ("depth", NUMBER);
const FILTER: Options =
    &[flag("enabled"), flag("disabled"), flag("break"), flag("watch"), flag("barrier"), flag("all")];
const FILTER_HELP: &str = "FILTER is id[,id...], -enabled, -disabled, -break, -watch, -barrier or -all.";

const STARTING: &str = "Starting and ending";
const RUNNING: &str = "Running";
const ACTIONPOINTS: &str = "Actionpoints";
const LOOKING: &str = "Looking";
const SETS: &str = "Process and thread sets";
const INTERFACE: &str = "The debugger itself";

#[rustfmt::skip]
pub(super) const COMMANDS: Table = &[
    (&starting::load, Command {
        group: STARTING, name: "load", object: Object::File,
        usage: "load program [-copies n | -l resources]",
        options: &[("copies", NUMBER), ("l", Takes::Word("a resource list"))],
        summary: "Make ready processes of a program", example: "load ./solver -copies 4",
        details: "-l takes a PBS resource list, such as nodes=2:ppn=4 or select=2:mpiprocs=4. Programs loaded before \
                  one run form one MPMD job, with ranks in the order of loading.",
    }),
    (&starting::run, Command {
        group: STARTING, name: "run", object: Object::Text,
        usage: "run [argument...] [< input] [> output]", options: &[],
        summary: "Start or restart the job, and return at once", example: "run -size 100 < grid.txt",
        details: "Arguments are quoted as in a shell and are not remembered; those on hpd's own command line are the \
                  default. Input goes to rank 0. Actionpoints and sets stay. An MPI job starts whole.",
    }),
    (&starting::attach, Command {
        group: STARTING, name: "attach", object: Object::Words,
        usage: "attach [program] pid[,pid...]", options: &[],
        summary: "Stop running processes and adopt them", example: "attach 4711",
        details: "A launcher's pid stands for all its ranks. They are let go unharmed by detach, by quit, and when \
                  hpd is killed.",
    }),
    (&starting::detach, Command {
        group: STARTING, name: "detach", object: Object::Nothing,
        usage: "detach", options: &[],
        summary: "Remove the actionpoints from processes, resume them and forget them", example: "[2] detach",
        details: "Processes that hpd launched still end when hpd does, because their output and start-up depend on \
                  it.",
    }),
    (&starting::kill, Command {
        group: STARTING, name: "kill", object: Object::Nothing,
        usage: "kill", options: &[],
        summary: "End processes and their children", example: "kill",
        details: "The program, sets and actionpoints stay, ready for run.",
    }),
    (&starting::core, Command {
        group: STARTING, name: "core", object: Object::File,
        usage: "core [program] file[,file...]", options: &[],
        summary: "Open core files, to look at only", example: "core cores/core.*",
        details: "Directories and patterns stand for the cores in them. The program and each rank's number come from \
                  the cores; name the program only if it has moved.",
    }),
    (&diagnosis::snapshot, Command {
        group: STARTING, name: "snapshot", object: Object::File,
        usage: "snapshot directory [-full]", options: &[flag("full")],
        summary: "Save the processes as core files, with their MPI state", example: "snapshot hang.1",
        details: "It saves stacks and globals, and with -full all memory. The job goes on as it was. core opens the \
                  directory, and gdb each file.",
    }),
    (&status::status, Command {
        group: STARTING, name: "status", object: Object::Nothing,
        usage: "status [-mpi] [-all] [-changed]", options: &[flag("mpi"), flag("all"), flag("changed")],
        summary: "Show the state of processes and threads", example: "status -all",
        details: "Past MAX_CLASSES processes there is one row for each state. -all lists every process, and the MPI \
                  library's own threads. -mpi gives ranks even for programs without MPI. -changed shows what has \
                  changed since the last status.",
    }),
    (&interface::quit, Command {
        group: STARTING, name: "quit", object: Object::Nothing,
        usage: "quit [-keep]", options: &[flag("keep")],
        summary: "Kill what hpd launched, detach from the rest, and leave", example: "quit",
        details: "With -keep, a job that was started with --keep NAME stays as it is, for hpd resume NAME.",
    }),
    (&interface::quit, Command {
        group: STARTING, name: "exit", object: Object::Nothing,
        usage: "exit [-keep]", options: &[flag("keep")],
        summary: "The same as quit", example: "exit",
        details: "",
    }),
    (&execution::go, Command {
        group: RUNNING, name: "go", object: Object::Nothing,
        usage: "go", options: &[],
        summary: "Resume processes, and return at once", example: "[0:3] go",
        details: "With START_MODEL = SINGLE it resumes only the target threads, as cont and step then do.",
    }),
    (&execution::halt, Command {
        group: RUNNING, name: "halt", object: Object::Nothing,
        usage: "halt", options: &[],
        summary: "Stop processes", example: "halt",
        details: "Each is then at its innermost frame in your own code, even if it was deep inside MPI. \
                  With STOP_MODEL = SINGLE it stops only the target threads.",
    }),
    (&execution::hold, Command {
        group: RUNNING, name: "hold", object: Object::Nothing,
        usage: "hold", options: &[],
        summary: "Keep threads or processes still while the others run", example: "[0.2] hold",
        details: "They are halted if they run, and ignore go, cont and step until they are released. A command that \
                  waits for them in vain returns by itself.",
    }),
    (&execution::release, Command {
        group: RUNNING, name: "release", object: Object::Nothing,
        usage: "release", options: &[],
        summary: "Undo hold", example: "[held] release",
        details: "They are then runnable, but not resumed.",
    }),
    (&execution::cont, Command {
        group: RUNNING, name: "cont", object: Object::Nothing,
        usage: "cont [-waitany] [-timeout seconds] | cont -back", options: &[flag("waitany"), TIMEOUT, flag("back")],
        summary: "Resume processes, and wait until none runs", example: "cont -timeout 10",
        details: "With -waitany, until one stops. Ctrl-C and the timeout halt them. In a replay, -back goes to the \
                  last time that an enabled breakpoint or watchpoint would have stopped them, or else to the start.",
    }),
    (&execution::wait, Command {
        group: RUNNING, name: "wait", object: Object::Nothing,
        usage: "wait [-waitany] [-timeout seconds]", options: &[flag("waitany"), TIMEOUT],
        summary: "Wait until no target process runs", example: "run; wait",
        details: "With -waitany, until one stops. Ctrl-C and the timeout leave them running. On a terminal, typing \
                  goes to the program.",
    }),
    (&stepping::step, Command {
        group: RUNNING, name: "step", object: Object::Words,
        usage: "step [n] [-over | -finish] [-timeout seconds]", options: &[flag("over"), flag("finish"), TIMEOUT],
        summary: "Run one statement, or n", example: "step -over",
        details: "It enters calls in your own code, unless -over. -finish runs until the current frame returns, and \
                  shows its result. All target processes step at once, each in the thread that last stopped it, so \
                  they can step over a collective. A breakpoint on the way ends the step. With \
                  START_MODEL = SINGLE every target thread steps, and no other moves.",
    }),
    (&stepping::step_instruction, Command {
        group: RUNNING, name: "stepi", object: Object::Words,
        usage: "stepi [n] [-timeout seconds]", options: &[TIMEOUT],
        summary: "Run one instruction, or n", example: "stepi 3",
        details: "The innermost frame is then the current one, even in a library.",
    }),
    (&stepping::step_instruction, Command {
        group: RUNNING, name: "nexti", object: Object::Words,
        usage: "nexti [n] [-timeout seconds]", options: &[TIMEOUT],
        summary: "The same as stepi, but a call counts as one instruction", example: "nexti",
        details: "",
    }),
    (&stepping::until, Command {
        group: RUNNING, name: "until", object: Object::Location,
        usage: "until [location] [-timeout seconds]", options: &[TIMEOUT],
        summary: "Run to a location, or until the current frame returns", example: "until solve.c:42",
        details: "It moves the threads that step would. With no location it runs to a later line, and so out of a \
                  loop.",
    }),
    (&stepping::until, Command {
        group: RUNNING, name: "advance", object: Object::Location,
        usage: "advance location [-timeout seconds]", options: &[TIMEOUT],
        summary: "The same as until", example: "advance exchange",
        details: "",
    }),
    (&changes::return_now, Command {
        group: RUNNING, name: "return", object: Object::Expression,
        usage: "return [expression]", options: &[],
        summary: "Make the current frame return now, with this result", example: "return -1",
        details: "Nothing more of it runs, not even a destructor, and the thread stays stopped in the caller. A \
                  fault that it had stopped for is forgotten.",
    }),
    (&changes::jump, Command {
        group: RUNNING, name: "jump", object: Object::Location,
        usage: "jump location [-timeout seconds]", options: &[TIMEOUT],
        summary: "Go on from another line of the current function, as cont does", example: "jump 57",
        details: "To stop there, use tbreak first. In optimised code the variables may not be where that line \
                  expects them.",
    }),
    (&signals::catch, Command {
        group: RUNNING, name: "catch", object: Object::Words,
        usage: "catch [signal... | fpe | throw]", options: &[],
        summary: "Stop the job when a signal arrives, or list those that do", example: "catch fpe",
        details: "The fatal signals are caught from the start. catch fpe makes invalid operations, division by zero \
                  and overflow trap in your own code and the maths library, so the job stops where a NaN is born. \
                  It is refused on a processor that cannot be relied on to trap. \
                  catch throw makes a breakpoint wherever a C++ exception is thrown.",
    }),
    (&signals::ignore, Command {
        group: RUNNING, name: "ignore", object: Object::Words,
        usage: "ignore [signal... | fpe | throw]", options: &[],
        summary: "Let a signal through to the program without stopping", example: "ignore SIGSEGV",
        details: "ignore fpe and ignore throw undo what catch does for them.",
    }),
    (&actionpoints::set_breakpoint, Command {
        group: ACTIONPOINTS, name: "break", object: Object::Location,
        usage: "break location [-count n | -if condition] [-once] [-log expression,... [-printf format] | -do 'commands'] \
                [-stop set] [-disabled]",
        options: &[("count", NUMBER), IF, flag("once"), LOG, PRINTF, DO, STOP, flag("disabled")],
        summary: "Stop a process when a target thread reaches a location",
        example: "[1:3] break solve.c:42 -if step > 100",
        details: "-count fires on every nth arrival, totalled over all targets. -if fires when the condition holds \
                  in the arriving thread. -once fires once for each target process, or for each thread that the \
                  set names. -log prints values and goes on, with -printf in a format of C's. -do runs commands on \
                  the threads that stopped; end them with go to run on. -stop stops that set too. If the program \
                  can load libraries, a location that is not there yet stays pending.",
    }),
    (&actionpoints::set_breakpoint, Command {
        group: ACTIONPOINTS, name: "tbreak", object: Object::Location,
        usage: "tbreak location [-count n | -if condition] [-do 'commands'] [-stop set]",
        options: &[("count", NUMBER), IF, DO, STOP],
        summary: "The same as break -once", example: "tbreak solve",
        details: "",
    }),
    (&actionpoints::dprintf, Command {
        group: ACTIONPOINTS, name: "dprintf", object: Object::Text,
        usage: "dprintf location, \"format\" [, expression]...", options: &[],
        summary: "The same as break -log -printf", example: "dprintf solve.c:42, \"step %d: %g\", step, residual",
        details: "hpd does the formatting, so the program's own output is not touched.",
    }),
    (&actionpoints::set_barrier, Command {
        group: ACTIONPOINTS, name: "barrier", object: Object::Location,
        usage: "barrier location [-threads] [-stop set] [-disabled]", options: &[flag("threads"), STOP, flag("disabled")],
        summary: "Hold each process at a location until all have arrived", example: "barrier exchange",
        details: "They are then runnable, but not resumed, and the barrier is armed again. A member that ends drops \
                  out. delete and disable release those that are held. -threads holds each arriving thread, and waits \
                  for all target threads.",
    }),
    (&actionpoints::set_watchpoint, Command {
        group: ACTIONPOINTS, name: "watch", object: Object::Expression,
        usage: "watch variable [-length bytes] [-read] [-if condition] [-once] [-log expression,... [-printf format] | \
                -do 'commands'] [-stop set] [-disabled]",
        options: &[("length", NUMBER), flag("read"), IF, flag("once"), LOG, PRINTF, DO, STOP, flag("disabled")],
        summary: "Stop a process when a value changes", example: "watch grid[3][7]",
        details: "It takes a scalar, a structure, an array, a slice, an element or *p, whose address is fixed when \
                  you define it. A local is watched in each call of its function. Up to 32 bytes use debug \
                  registers; more use page protection, which is much slower. -read fires on reads too, of up to 32 \
                  bytes. The other options are those of break.",
    }),
    (&actionpoints::condition, Command {
        group: ACTIONPOINTS, name: "condition", object: Object::Text,
        usage: "condition id [condition]", options: &[],
        summary: "Change or remove the condition of a breakpoint or a watchpoint", example: "condition 2 step > 200",
        details: "It changes for all the threads that the actionpoint is set for.",
    }),
    (&actionpoints::actions, Command {
        group: ACTIONPOINTS, name: "actions", object: Object::Words,
        usage: "actions [FILTER]", options: FILTER,
        summary: "List actionpoints, with their hits", example: "actions -enabled",
        details: FILTER_HELP,
    }),
    (&actionpoints::delete, Command {
        group: ACTIONPOINTS, name: "delete", object: Object::Words,
        usage: "delete FILTER", options: FILTER,
        summary: "Delete actionpoints, for the target threads only", example: "[0] delete 2,3",
        details: FILTER_HELP,
    }),
    (&actionpoints::disable, Command {
        group: ACTIONPOINTS, name: "disable", object: Object::Words,
        usage: "disable FILTER", options: FILTER,
        summary: "Switch actionpoints off, for the target threads only", example: "disable -watch",
        details: FILTER_HELP,
    }),
    (&actionpoints::enable, Command {
        group: ACTIONPOINTS, name: "enable", object: Object::Words,
        usage: "enable FILTER", options: FILTER,
        summary: "Switch actionpoints on again", example: "enable -all",
        details: FILTER_HELP,
    }),
    (&actionpoints::export, Command {
        group: ACTIONPOINTS, name: "export", object: Object::File,
        usage: "export file [FILTER]", options: FILTER,
        summary: "Write commands that recreate actionpoints through input", example: "export points.hpd -break",
        details: FILTER_HELP,
    }),
    (&stack::show, Command {
        group: LOOKING, name: "where", object: Object::Words,
        usage: "where [n | -all] [-args] [-tree]", options: &[flag("all"), flag("args"), flag("tree")],
        summary: "Show call stacks, innermost frame first", example: "where -tree",
        details: "Frames inside an MPI call fold into that call; -all shows them, and every other frame. -args adds \
                  arguments. -tree merges all stacks into one tree, rare branches first, and samples running \
                  processes without leaving them stopped.",
    }),
    (&diagnosis::why, Command {
        group: LOOKING, name: "why", object: Object::Nothing,
        usage: "why", options: &[],
        summary: "Explain who waits for whom in MPI, and the likely cause", example: "why",
        details: "It looks at the whole job, running or not, and lists the targets. It says deadlock only when that \
                  is proven.",
    }),
    (&diagnosis::queues, Command {
        group: LOOKING, name: "queues", object: Object::Nothing,
        usage: "queues", options: &[],
        summary: "List pending sends, receives and collectives", example: "[0] queues",
        details: "Each has its peer, tag, size, communicator and line. Messages that no receive has been posted for \
                  are listed under the rank that they were sent to.",
    }),
    (&checks::findings, Command {
        group: LOOKING, name: "findings", object: Object::Nothing,
        usage: "findings", options: &[],
        summary: "List the errors and warnings that --strict and --memory have found", example: "findings",
        details: "They are those of the latest run, or of a snapshot. The last line says what could not be checked.",
    }),
    (&checks::heap, Command {
        group: LOOKING, name: "heap", object: Object::Expression,
        usage: "heap [pointer | -leaks | -check]", options: &[flag("leaks"), flag("check")],
        summary: "Show what is on the heap, or the block that a pointer is in", example: "heap cells",
        details: "It needs --memory. Alone, it shows the bytes in use, the peak, the outliers and the lines that hold \
                  most. -leaks looks for blocks that nothing points to, and -check for writes outside a block.",
    }),
    (&stack::up, Command {
        group: LOOKING, name: "up", object: Object::Words,
        usage: "up [n]", options: &[],
        summary: "Make the caller the current frame", example: "up 2",
        details: "It stays so until the thread moves.",
    }),
    (&stack::down, Command {
        group: LOOKING, name: "down", object: Object::Words,
        usage: "down [n]", options: &[],
        summary: "Make the callee the current frame", example: "down",
        details: "",
    }),
    (&stack::frame, Command {
        group: LOOKING, name: "frame", object: Object::Words,
        usage: "frame [n] [-details]", options: &[flag("details")],
        summary: "Make frame n the current one, or show which is", example: "frame 2",
        details: "-details adds its pc, its addresses and its language.",
    }),
    (&listing::list, Command {
        group: LOOKING, name: "list", object: Object::Location,
        usage: "list [location | file | $EXEC] [-length [-]n]", options: &[("length", NUMBER)],
        summary: "Show source lines", example: "list $EXEC -length 9",
        details: "A file is shown from its top, a procedure whole, and a line or $EXEC, the current line, in the \
                  middle. With no location it goes on, or with a negative length goes back.",
    }),
    (&data::print, Command {
        group: LOOKING, name: "print", object: Object::Expression,
        usage: "print[/f] expression,... [-name] [-index] [-format f] [-raw] [-depth n]",
        options: &[flag("name"), flag("index"), FORMAT, flag("raw"), DEPTH],
        summary: "Show a value in each target thread", example: "print u[0:9] -format e.3",
        details: "Equal answers print once. -name puts the expression before the value, and -index labels every \
                  element. A format is f[w][.d], e[w][.d], d[w], u[w], x[w], o[w], b[w], l, c or s. \
                  print/x and its kin are as in gdb. The formats comm, type, request, op and status say that an \
                  integer is such an MPI handle. -raw shows members and numbers, with no view. -depth opens n \
                  structures, one within the other.",
    }),
    (&data::call, Command {
        group: LOOKING, name: "call", object: Object::Expression,
        usage: "call function(argument,...)", options: &[],
        summary: "Call one of the program's functions, and show its result if it has one", example: "call dump(grid, \"now\")",
        details: "print, display, assign and stats can call too. All target threads call at once, apart from idle \
                  OpenMP workers, and no actionpoint fires meanwhile. If the call crashes, throws, is interrupted or \
                  passes CALL_TIMEOUT, the thread is put back where it was. A function that is inlined, or in a \
                  core, is evaluated from its source if that is one return.",
    }),
    (&displays::display, Command {
        group: LOOKING, name: "display", object: Object::Expression,
        usage: "display[/f] [expression,...] [-format f]", options: &[FORMAT],
        summary: "Print a value at every stop", example: "display residual",
        details: "It is printed for the target threads that stop where it is in scope. With no expression, all are \
                  printed now.",
    }),
    (&displays::undisplay, Command {
        group: LOOKING, name: "undisplay", object: Object::Words,
        usage: "undisplay [n,... | -all]", options: &[flag("all")],
        summary: "Remove some displays, or all", example: "undisplay 1",
        details: "",
    }),
    (&data::locals, Command {
        group: LOOKING, name: "locals", object: Object::Nothing,
        usage: "locals [-args] [-raw] [-depth n]", options: &[flag("args"), flag("raw"), DEPTH],
        summary: "Show the arguments and variables of the current frame", example: "[2] locals",
        details: "It shows every scalar, and the start of each array. -args shows only the arguments. -raw and \
                  -depth are those of print.",
    }),
    (&data::what, Command {
        group: LOOKING, name: "what", object: Object::Expression,
        usage: "what name [-all]", options: &[flag("all")],
        summary: "Show a name's qualified form and its type", example: "what residual",
        details: "-all searches every scope. An expression gives its type, and a type its members and bases.",
    }),
    (&data::what, Command {
        group: LOOKING, name: "ptype", object: Object::Expression,
        usage: "ptype {expression | type}", options: &[],
        summary: "The same as what, with the members of a structure", example: "ptype grid",
        details: "",
    }),
    (&changes::assign, Command {
        group: LOOKING, name: "assign", object: Object::Expression,
        usage: "assign variable [=] expression [-force]", options: &[flag("force")],
        summary: "Change a value in each target thread", example: "assign tolerance 1e-8",
        details: "A scalar fills an array or a slice. Nothing is written if any target is running. -force converts \
                  as a cast would: a number to a pointer, or one that does not fit. $name is a variable of \
                  your own, of which each process has one.",
    }),
    (&data::stats, Command {
        group: LOOKING, name: "stats", object: Object::Expression,
        usage: "stats expression", options: &[],
        summary: "Count, bound and average an array of any size, and find its extremes and first NaN", example: "stats field[0:n-1]",
        details: "There is a line for each process and a total. NaNs stay out of min, max and mean. For a scalar it \
                  gives the spread over the processes, and the outliers.",
    }),
    (&data::plot, Command {
        group: LOOKING, name: "plot", object: Object::Expression,
        usage: "plot expression", options: &[],
        summary: "Draw a scalar across processes, a vector, or a matrix", example: "plot residual",
        details: "All processes are drawn on one scale.",
    }),
    (&data::save, Command {
        group: LOOKING, name: "save", object: Object::Text,
        usage: "save expression file", options: &[],
        summary: "Write an array of any size to a .npy or .csv file", example: "save u[1:n] u.%r.npy",
        details: "With %r in the name each process gets its own file. Otherwise the processes are stacked along a new \
                  first axis, and must have the same shape.",
    }),
    (&views::define, Command {
        group: LOOKING, name: "defview", object: Object::Text,
        usage: "defview [type [expression,...]]", options: &[],
        summary: "Show a type as an expression of its members, or list the views", example: "defview Grid reshape(cells, rows, columns)",
        details: "The type is a pattern, such as Grid<*>. Such a value prints, indexes, and feeds arithmetic, stats, plot \
                  and save. Several expressions change only how it prints. print -raw shows the members.",
    }),
    (&views::undefine, Command {
        group: LOOKING, name: "undefview", object: Object::Text,
        usage: "undefview {type | -all}", options: &[],
        summary: "Forget a view", example: "undefview Grid",
        details: "",
    }),
    (&machine::disassemble, Command {
        group: LOOKING, name: "disassemble", object: Object::Location,
        usage: "disassemble [location | *address]", options: &[],
        summary: "Show a function's instructions, with their source lines", example: "disassemble solve",
        details: "With no location it shows the current frame's function, and marks where that goes on.",
    }),
    (&machine::registers, Command {
        group: LOOKING, name: "registers", object: Object::Words,
        usage: "registers [name...] [-all]", options: &[flag("all")],
        summary: "Show the registers of the current frame", example: "registers pc sp",
        details: "-all adds the vector registers, as lanes. In an expression each is its name after a $, and a \
                  vector has members such as v2_double.",
    }),
    (&machine::examine, Command {
        group: LOOKING, name: "x", object: Object::Text,
        usage: "x[/nsf] address", options: &[],
        summary: "Show memory", example: "x/8gx $sp",
        details: "It shows n items of size s (b, h, w or g) in format f: x, d, u, o, t, c, f, a, s for strings, or i \
                  for instructions. Ranks with equal contents at different addresses share one answer, with offsets.",
    }),
    (&sets::focus, Command {
        group: SETS, name: "focus", object: Object::Words,
        usage: "focus [set]", options: &[],
        summary: "Set or show the default target of commands", example: "focus [0:3]",
        details: "",
    }),
    (&sets::thread, Command {
        group: SETS, name: "thread", object: Object::Words,
        usage: "thread [n]", options: &[],
        summary: "Move the focus to thread n of its processes", example: "thread 2",
        details: "Threads count from 0, as status shows them.",
    }),
    (&sets::define, Command {
        group: SETS, name: "defset", object: Object::Words,
        usage: "defset name {set | -if condition}", options: &[("if", Takes::Expression)],
        summary: "Name a set", example: "defset sick -if isnan(residual)",
        details: "With -if, it holds the target threads in which the condition is true now.",
    }),
    (&sets::undefine, Command {
        group: SETS, name: "undefset", object: Object::Words,
        usage: "undefset {name | -all}", options: &[flag("all")],
        summary: "Forget a named set", example: "undefset sick",
        details: "Whatever still uses it keeps its current members.",
    }),
    (&sets::view, Command {
        group: SETS, name: "viewset", object: Object::Words,
        usage: "viewset [name]", options: &[],
        summary: "Show the members of one set, or of all", example: "viewset held",
        details: "",
    }),
    (&sets::which, Command {
        group: SETS, name: "whichsets", object: Object::Words,
        usage: "whichsets [set]", options: &[],
        summary: "Show the sets that hold each thread", example: "whichsets [3]",
        details: "",
    }),
    (&interface::alias, Command {
        group: INTERFACE, name: "alias", object: Object::Text,
        usage: "alias [name [body]]", options: &[],
        summary: "Define, show or list aliases", example: "alias look \"where 1; locals\"",
        details: "Quote a body that has several commands. A prefix on the definition sticks to each command that has \
                  none. Aliases in the body expand now. Words after an alias go to its last command.",
    }),
    (&interface::unalias, Command {
        group: INTERFACE, name: "unalias", object: Object::Words,
        usage: "unalias {name | -all}", options: &[flag("all")],
        summary: "Forget an alias", example: "unalias look",
        details: "-all forgets yours, and brings back the built-in ones.",
    }),
    (&interface::history, Command {
        group: INTERFACE, name: "history", object: Object::Words,
        usage: "history [n]", options: &[],
        summary: "Show the last command lines", example: "history 5",
        details: "!! runs the last again, !n the nth, !-n the nth last, and !text the latest that starts so.",
    }),
    (&interface::set, Command {
        group: INTERFACE, name: "set", object: Object::Text,
        usage: "set [variable [= value]]", options: &[],
        summary: "Show or change the debugger's variables", example: "set MAX_LIST = 10",
        details: "help variables describes them. set var x = 1 and set $name = 1 are the same as assign.",
    }),
    (&interface::unset, Command {
        group: INTERFACE, name: "unset", object: Object::Words,
        usage: "unset {variable | -all}", options: &[flag("all")],
        summary: "Put a variable back to its default", example: "unset MAX_LIST",
        details: "",
    }),
    (&interface::log, Command {
        group: INTERFACE, name: "log", object: Object::File,
        usage: "log [file] [-quiet] [-input | -output] [-off]",
        options: &[flag("quiet"), flag("input"), flag("output"), flag("off")],
        summary: "Append commands and responses to a file", example: "log session.txt",
        details: "-input writes only the commands, as a script that input can replay, and -output only the \
                  responses. -quiet hides all but errors from the screen. -off closes one log or all. Alone, it \
                  lists them.",
    }),
    (&interface::input, Command {
        group: INTERFACE, name: "input", object: Object::File,
        usage: "input file", options: &[],
        summary: "Run the commands in a file", example: "input points.hpd",
        details: "An error names its file and line, and ends the file unless you say to go on.",
    }),
    (&execution::program_input, Command {
        group: INTERFACE, name: "proginput", object: Object::Nothing,
        usage: "proginput", options: &[],
        summary: "Send what you type to the lowest target process, until Ctrl-C", example: "[0] proginput",
        details: "Ctrl-D ends its input.",
    }),
    (&interface::echo, Command {
        group: INTERFACE, name: "echo", object: Object::Text,
        usage: "echo [text]", options: &[],
        summary: "Print a line of text", example: "echo first lap done",
        details: "",
    }),
    (&system_shell::run, Command {
        group: INTERFACE, name: "shell", object: Object::Text,
        usage: "shell command", options: &[],
        summary: "Run a command with /bin/sh, and show what it writes", example: "shell ls -l output",
        details: "It runs on hpd's own node, and has no input. Quote a command that has a semicolon in it.",
    }),
    (&status::info, Command {
        group: INTERFACE, name: "info", object: Object::Nothing,
        usage: "info", options: &[],
        summary: "Describe this debugger and this session", example: "info",
        details: "",
    }),
    (&interface::help, Command {
        group: INTERFACE, name: "help", object: Object::Text,
        usage: "help [topic]", options: &[],
        summary: "Describe a command, a variable or a topic", example: "help break",
        details: "",
    }),
];

/// The usage of each command, and what it does.
pub fn summaries() -> impl Iterator<Item = (&'static str, &'static str)> {
    COMMANDS.iter().map(|(_, command)| (command.usage, command.summary))
}

/// The first word of `line` after any set, and whether that names or abbreviates a command, hpd's or gdb's.
pub fn command_word(line: &str) -> (&str, bool) {
    let (commands, word) = (commands(), split_command(line).1);
    (word, find_command(&commands, word, std::iter::empty()).is_ok() || respelled(&commands, line).is_some())
}

pub(super) fn commands() -> Vec<&'static Command> {
    COMMANDS.iter().map(|(_, command)| command).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::commands::gdb_habits::translation;

    #[test]
    fn none_of_hpds_own_commands_is_taken_for_gdbs() {
        let commands = commands();
        for text in commands.iter().flat_map(|command| [command.name, command.example]) {
            assert_eq!(translation(&commands, text), None, "{text}");
        }
        assert_eq!(translation(&commands, "clear 10"), Some("delete NUMBER"));
    }

    #[test]
    fn every_usage_names_its_options() {
        for Command { name, usage, details, options, .. } in commands() {
            for (option, _) in *options {
                assert!(format!("{usage} {details}").contains(&format!("-{option}")), "{name} -{option}");
            }
        }
    }
}
