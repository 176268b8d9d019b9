//! One test for each hazard that only AArch64 has.

use crate::programs::compile;
use crate::session::{Debugger, Home, assert_has, eventually};

fn debug(source: &str, compiler: &str) -> Debugger {
    Debugger::ranks(1, &compile(&format!("arch/aarch64/{source}.c"), compiler))
}

#[test]
fn an_exclusive_sequence_gets_through_traps_steps_and_watchpoints() {
    let mut d = debug("exclusive", "gcc").at("@load");
    d.has("stepi", &["in add_one at @retry"]);
    for points in
        ["break @load -count 999", "break @inside -count 999", "break @store -if 0", "break @store -if counter < 0"]
    {
        let commands = format!("kill; delete -all; {points}; run; wait");
        d.has(&commands, &["counter=60 padded=60", "exited with status 0"]);
    }
    for watched in ["counter", "padded"] {
        d.has(
            &format!("delete -all; watch {watched} -log 1; run; wait; actions"),
            &["counter=60 padded=60", "hits=60"],
        );
    }
}

#[test]
fn sve_registers_outlast_what_hpd_runs_in_a_thread() {
    let mut d = debug("scalable", "gcc -march=armv8-a+sve");
    for points in ["watch stored -log 1", "break @between -if weight * 2.5 < 0", "break @between -if weight > 0 -log 1"]
    {
        d.has(&format!("delete -all; {points}; run; wait"), &["0| whole", "exited with status 0"]);
    }
    d.has("delete -all; break @between; run; wait; print $z0.v4_int64; print halve(5.0)", &["7 8 9 10", "[0] 2.5"]);
    d.has("assign $d9 1.5; cont", &["0| whole"]);
}

#[test]
fn sve_predicates_are_not_shown_as_arrays() {
    debug("predicate", "gcc -march=armv8-a+sve").at("@count").refuses("print mask", "does not describe");
}

#[test]
fn sve_loads_of_a_pending_buffer_are_judged_by_their_predicate() {
    let program = compile("arch/aarch64/vector_race.c", "mpicc.mpich -O3 -march=armv8-a+sve");
    let (ended, report) = Home::new().check(&["--strict", &program.path]);
    assert_eq!((ended.status, report.get("findings")), (0, None), "{}", ended.err);
    assert_has(
        &Home::new().check(&["--strict", &program.path, "race"]).0.err,
        &[&program.expand("@sum"), "buffer-race"],
    );
}

#[test]
fn signed_return_addresses_and_tagged_pointers_are_followed() {
    for compiler in ["gcc -mbranch-protection=standard", "clang -O1 -mbranch-protection=pac-ret+leaf"] {
        let mut d = debug("protected", compiler).at("@store");
        d.has("where", &["#inner#", "#outer#", "#main#"]);
        d.prints(&[("*tagged", "5")]);
        // Through pages, since QEMU's debug registers do not ignore a tag as real ones do.
        d.has("watch *tagged -length 64; cont", &["5 -> 6"]);
        d.has("finish; finish", &["in outer", "in main"]);
    }
    let program = compile("arch/aarch64/protected.c", "gcc -mbranch-protection=standard");
    let home = Home::new();
    assert_has(&home.check(&["--memory", &program.path, "leak"]).0.err, &[&program.expand("@leak")]);
    assert_has(&home.read("report.json"), &["unset values and reads of red zones in [0], whose processor cannot"]);
}

#[test]
fn a_real_in_a_callee_saved_register_is_found_in_its_frame() {
    let mut d = debug("saved_reals", "gcc -O2").at("@deep");
    d.has("up; print kept; up; print kept", &["[0] 7.5", "[0] 2.5"]);
    d.has("down; down; return 1; cont", &["0| 11"]);
}

#[test]
fn a_stack_is_whole_at_each_instruction_of_a_stub_the_loader_and_the_kernels_library() {
    let mut d = debug("clock", "gcc -Wl,-z,lazy").at("@call");
    let mut seen = String::new();
    for _ in 0..1400 {
        let printed = d.run("stepi; where -all");
        assert_has(&printed, &["#main#", "#_start"]);
        assert_eq!(printed.matches("#main#").count(), 1, "{printed}");
        seen += &printed;
    }
    assert_has(&seen, &["__kernel_clock_gettime"]);
}

#[test]
fn x7_is_kept_though_the_kernel_hides_it_at_a_system_call() {
    let mut d = debug("hidden_register", "gcc").at("@start");
    d.has("watch buffer -log 1; actions; go", &["page protection"]);
    eventually("it sleeps", || d.run("halt; where -all; go").contains("#sleep_with_seven#"));
    d.has("halt; print $x7; print eighth(1, 2, 3, 4, 5, 6, 7, 8)", &["[0] 77\n", "[0] 8"]);
    d.has("assign is_done 1; cont", &["0| x7 was kept"]);
}

#[test]
fn the_trap_that_a_compiler_sets_is_fatal() {
    let mut d = debug("protected", "gcc -mbranch-protection=standard");
    d.has("run trap now; wait", &["SIGTRAP in main at @trap"]);
    d.has("cont", &["killed by SIGTRAP"]);
}
