//! `--memory` under `hpd check`: each fault at its line, and nothing in a correct program.

use serde_json::{Value, json};

use crate::arch::IS_AARCH64;
use crate::check::{assert_fields, line};
use crate::programs::{MPIS, Program, compile, plain, with_mpi};
use crate::session::{Home, assert_has, finish};

/// A case, its one finding's kind, and the markers of its line and then of the related ones.
type Fault = (&'static str, &'static str, &'static [&'static str]);

const COMMON: [Fault; 7] = [
    ("write", "overflow", &["write", "allocate"]),
    ("write_before", "underflow", &["free", "allocate"]),
    ("freed", "use-after-free", &["freed", "allocate", "free"]),
    ("twice", "double-free", &["twice", "allocate", "free"]),
    ("mpi", "overflow", &["mpi", "alloc_mem"]),
    ("unset", "unset-value", &["unset", "allocate"]),
    ("leak", "memory-leak", &["node"]),
];

const FURTHER: [Fault; 25] = [
    ("read", "overflow", &["read", "allocate"]),
    ("read_before", "underflow", &["read_before"]),
    ("write_odd", "overflow", &["free_odd", "allocate"]),
    ("read_odd", "overflow", &["read_odd"]),
    ("unset_float", "unset-value", &["unset_float"]),
    ("unset_large", "unset-value", &["unset_large", "allocate"]),
    ("copy", "overflow", &["copy", "allocate"]),
    ("string", "overflow", &["allocate"]),
    ("send", "overflow", &["send", "allocate"]),
    ("receive", "overflow", &["receive", "inbox"]),
    ("send_large", "overflow", &["send_large", "inbox"]),
    ("huge", "overflow", &["huge", "allocate"]),
    ("aligned", "overflow", &["aligned", "aligned"]),
    ("loop", "overflow", &["loop", "allocate"]),
    ("thread", "overflow", &["thread", "allocate"]),
    ("moved", "use-after-free", &["moved", "allocate", "realloc"]),
    ("walk", "use-after-free", &["walk", "node", "walk_free"]),
    ("inside", "invalid-free", &["inside", "allocate"]),
    ("stack", "invalid-free", &["stack"]),
    ("global", "invalid-free", &["global"]),
    ("hot_run", "overflow", &["many"]),
    ("hot_freed", "use-after-free", &["hot_freed", "many"]),
    ("mpi_freed", "use-after-free", &["mpi_freed", "alloc_mem", "free_mem"]),
    ("mpi_free", "mismatched-free", &["mpi_free", "alloc_mem"]),
    ("late", "underflow", &["allocate"]),
];

/// The cases that only a floating-point trap shows.
const NEED_TRAPS: [&str; 6] = ["unset", "unset_float", "unset_large", "read_before", "read_odd", "wants_sigfpe"];

fn can_show(case: &str) -> bool {
    !IS_AARCH64 || !NEED_TRAPS.contains(&case)
}

pub fn faults(mpi: &str) -> Program {
    with_mpi("memory/heap_faults.c", mpi)
}

/// The job must run to its end. Returns the finding.
#[track_caller]
fn assert_finds(home: &Home, job: &[&str], program: &Program, (case, kind, markers): Fault) -> Value {
    let (ended, report) = home.check(&[job, &[&program.path, case]].concat());
    let is_warning = ["unset-value", "memory-leak"].contains(&kind);
    let (verdict, status) = if is_warning { ("ok", 0) } else { ("memory-error", 1) };
    assert_eq!((ended.status, &report["verdict"]), (status, &json!(verdict)), "{case}:\n{}", ended.err);
    let [found] = &report["findings"].as_array().expect(case)[..] else { panic!("{case}:\n{}", ended.err) };
    let lines = [found].into_iter().chain(found["related"].as_array().unwrap()).map(|place| place["line"].clone());
    let wanted = markers.iter().map(|marker| json!(line(program, marker)));
    assert_eq!((&found["kind"], Vec::from_iter(lines)), (&json!(kind), wanted.collect()), "{case}:\n{}", ended.err);
    found.clone()
}

fn assert_all_found(home: &Home, mpi: &str, all: &[Fault]) {
    for &fault in all.iter().filter(|fault| can_show(fault.0)) {
        assert_eq!(assert_finds(home, &["--memory", "-n", "2"], &faults(mpi), fault)["ranks"], "[1]");
    }
}

#[test]
fn each_kind_is_found_at_its_line() {
    MPIS.into_iter().for_each(|mpi| assert_all_found(&Home::new(), mpi, &COMMON));
}

#[test]
fn further_faults_are_found_at_their_lines() {
    assert_all_found(&Home::new(), "mpich", &FURTHER);
}

#[test]
#[ignore = "make test-corpus runs it"]
fn the_same_under_open_mpi_and_with_the_guards_of_an_old_kernel() {
    assert_all_found(&Home::new(), "openmpi", &FURTHER);
    assert_all_found(&Home::new().with("HPD_HEAP_MPROTECT", "1"), "mpich", &[&COMMON[..], &FURTHER].concat());
}

#[test]
fn guards_below_stop_at_an_underflow_and_leave_an_overflow_to_the_red_zone() {
    for fault in
        [("write_before", "underflow", &["write_before", "allocate"][..]), ("write", "overflow", &["free", "allocate"])]
    {
        assert_finds(&Home::new(), &["--memory=below", "--no-record", "-n", "2"], &faults("mpich"), fault);
    }
}

#[test]
fn faults_in_cpp_are_at_the_users_line_with_and_without_optimisation() {
    let all: [Fault; 8] = [
        ("index", "overflow", &["index", "vector"]),
        ("grown", "use-after-free", &["grown", "vector", "grown"]),
        ("erased", "use-after-free", &["erased", "insert", "erase"]),
        ("free", "mismatched-free", &["free", "free"]),
        ("delete", "mismatched-free", &["delete", "delete"]),
        ("objects", "mismatched-free", &["objects", "objects"]),
        ("malloc", "mismatched-free", &["malloc", "malloc"]),
        ("leak", "memory-leak", &["lose"]),
    ];
    let (home, program) = (Home::new(), plain("memory/heap_faults.cpp"));
    all.into_iter().for_each(|fault| _ = assert_finds(&home, &["--memory"], &program, fault));
    assert_finds(&home, &["--memory"], &compile("memory/heap_faults.cpp", "g++ -O2"), all[1]);
    let (ended, _) = home.check(&["--memory", &program.path, "none"]);
    assert_eq!((ended.status, ended.out.as_str(), ended.err.as_str()), (0, "aligned=1 null=1\n", ""));
}

#[test]
fn faults_in_fortran() {
    let all: [Fault; 4] = [
        ("write", "overflow", &["write", "grid"]),
        ("unset", "unset-value", &["unset", "grid"]),
        ("freed", "use-after-free", &["freed", "owner", "deallocate"]),
        ("leak", "memory-leak", &["lose"]),
    ];
    let program = compile("memory/heap_faults.f90", "mpif90.mpich");
    all.into_iter()
        .filter(|fault| can_show(fault.0))
        .for_each(|fault| _ = assert_finds(&Home::new(), &["--memory"], &program, fault));
}

#[test]
fn findings_merge_over_ranks_and_repetitions() {
    let find = |fault| assert_finds(&Home::new(), &["--memory", "-n", "4"], &faults("mpich"), fault);
    assert_fields(&find(COMMON[6]), &json!({"ranks": "[1:3]", "count": 300, "bytes": 4800, "severity": "warning"}));
    assert_fields(&find(("walk", "use-after-free", &["walk", "node", "walk_free"])), &json!({"count": 15, "bytes": 8}));
    let message = "wrote 1 byte at offset 16 of a block of 16 bytes (the figures are rank 1's)";
    assert_fields(
        &find(("by_rank", "overflow", &["by_rank", "allocate"])),
        &json!({"ranks": "[1:3]", "message": message}),
    );
}

#[test]
fn a_job_goes_on_after_a_fault_and_keeps_what_it_wrote() {
    let program = faults("mpich");
    let (ended, report) = Home::new().check(&["--memory", "-n", "2", &program.path, "two"]);
    assert_has(&ended.out, &["kept 7\n"]);
    let lines = report["findings"].as_array().unwrap().iter().map(|found| found["line"].clone());
    assert_eq!(Vec::from_iter(lines), ["first_of_two", "second_of_two"].map(|marker| json!(line(&program, marker))));
}

#[test]
fn past_the_budget_red_zones_find_the_fault_and_the_last_line_counts_them() {
    let (ended, report) = Home::new().check(&["--memory", "-n", "2", &faults("mpich").path, "hot_write"]);
    assert_eq!(report["findings"][0]["kind"], "overflow");
    let last = ended.err.lines().last().unwrap().strip_prefix("not checked: ").expect(&ended.err);
    let count: u32 = last.strip_suffix(" blocks of [1] had red zones only").unwrap().replace(',', "").parse().unwrap();
    // The budget is in bytes, so with larger pages fewer blocks get one.
    let page: u32 = finish(Home::new().command("getconf").arg("PAGESIZE"), b"").out.trim().parse().unwrap();
    assert!((40_000..50_000 - 1000 * 4096 / page).contains(&count), "{last}");
    assert_eq!(report["unchecked"], json!([last]));
}

#[test]
fn a_crash_says_which_block_its_address_is_near() {
    let program = faults("mpich");
    for (case, wanted) in [
        ("wild", "at offset 67608864 of a block of 67108864 bytes from @allocate"),
        ("null", "address 0x0, which is near no heap block"),
        ("unset_pointer", "it followed a pointer that was never set"),
    ] {
        let (ended, report) = Home::new().check(&["--memory", "-n", "2", &program.path, case]);
        assert_eq!((ended.status, &report["failure"]["line"]), (139, &json!(line(&program, case))));
        assert_has(report["failure"]["message"].as_str().unwrap(), &[&program.expand(wanted)]);
    }
}

#[test]
fn a_job_that_fails_has_its_red_zones_scanned() {
    let (ended, report) = Home::new().check(&["--memory", "-n", "2", &faults("mpich").path, "abort"]);
    assert_fields(&report, &json!({"verdict": "crash", "status": 134}));
    assert_fields(&report["findings"][0], &json!({"kind": "overflow", "ranks": "[1]", "count": 1}));
    assert!(ended.err.lines().last().unwrap().starts_with("not checked: leaks in ["), "{}", ended.err);
}

#[test]
fn a_line_that_keeps_faulting_is_let_run_and_the_report_says_so() {
    let (_, report) = Home::new().check(&["--memory", "-n", "2", &faults("mpich").path, "loop"]);
    assert_eq!(report["unchecked"], json!(["1 protected page of [1] stayed open after 200 faults at one line"]));
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "the processor has no floating-point traps")]
fn a_program_that_traps_on_a_mark_itself_is_told_what_that_was() {
    let program = compile("memory/heap_faults.f90", "mpif90.mpich -ffpe-trap=invalid");
    let (ended, report) = Home::new().check(&["--memory", &program.path, "unset"]);
    assert_eq!((ended.status, &report["findings"][0]["kind"]), (136, &json!("unset-value")), "{}", ended.err);
}

fn assert_clean(home: &Home, mpi: &str, cases: &[&str]) {
    for case in cases.iter().filter(|case| can_show(case)) {
        let (ended, report) = home.check(&["--memory", "-n", "2", &with_mpi("memory/correct.c", mpi).path, case]);
        let printed = if *case == "wants_sigfpe" { "trapped\n" } else { "done\n" }.repeat(2);
        assert_eq!((ended.status, ended.out, report.get("findings")), (0, printed, None), "{case}:\n{}", ended.err);
    }
}

#[test]
fn a_correct_program_has_no_finding() {
    assert_clean(
        &Home::new(),
        "mpich",
        &["fork", "edges", "limited", "reachable", "messages", "stacks", "wants_sigfpe"],
    );
    assert_clean(&Home::new(), "openmpi", &["messages", "reachable"]);
}

#[test]
#[ignore = "make test-corpus runs it"]
fn nor_has_it_with_either_mpi_or_kind_of_guard_when_budgets_run_out() {
    let cases = ["fork", "edges", "many", "limited", "own_traps", "stacks", "wants_sigfpe"];
    assert_clean(&Home::new(), "openmpi", &cases);
    assert_clean(&Home::new().with("HPD_HEAP_MPROTECT", "1"), "mpich", &cases);
}

#[test]
fn ucx_hears_of_freed_pages_and_leaves_the_checker_in_place() {
    let (home, program) = (Home::new(), compile("memory/hooked.c", "gcc -lucm -lucs"));
    assert_finds(&home, &["--memory"], &program, ("", "overflow", &["write", "allocate"]));
    assert_eq!(home.check(&["--memory", &program.path]).0.out, "told=1\n");
}

#[test]
fn a_library_that_is_bound_past_preloads_shares_the_heap() {
    let library = compile("memory/deep_bound.cpp", "g++ -shared -fPIC -DPLUGIN");
    let (ended, _) = Home::new().check(&["--memory", &plain("memory/deep_bound.cpp").path, &library.path]);
    assert_eq!((ended.status, ended.out.as_str(), ended.err.as_str()), (0, "got 7\n", ""));
}

#[test]
fn a_program_with_its_own_allocator_is_told_what_is_not_checked() {
    for (command, status, wanted) in [
        ("g++", 0, "the heap of [0], which has a malloc of its own"),
        ("g++ -DOWN_NEW", 1, "new and delete in [0], which has its own; only what they get from malloc is checked"),
        ("g++ -DOWN_NEW -static", 0, "the heap of [0], which is linked statically"),
    ] {
        let (ended, _) = Home::new().check(&["--memory", &compile("memory/own_allocator.cpp", command).path]);
        assert_eq!((ended.status, ended.out.as_str()), (status, "sum=10\n"), "{}", ended.err);
        assert_eq!(ended.err.lines().last(), Some(&*format!("not checked: {wanted}")));
    }
}

#[test]
fn what_a_rank_starts_is_left_alone() {
    let program = plain("memory/heap_faults.cpp");
    let (ended, report) = Home::new().check(&["--memory", "sh", "-c", &format!("{} grown; echo $?", program.path)]);
    assert_eq!((ended.out.as_str(), report.get("findings")), ("aligned=1 null=1\n0\n", None));
}
