//! Watchpoints on everything, by both mechanisms.

use crate::session::Debugger;

fn at_main() -> Debugger {
    let mut d = Debugger::of("watched.c").at("@begin");
    d.run("delete 0");
    d
}

#[test]
fn only_a_change_fires_and_it_survives_a_restart() {
    let mut d = Debugger::of("watched.c");
    d.gives("watch scalar", "watchpoint 0 on scalar");
    for _ in 0..2 {
        d.gives("run; wait", "[0] watchpoint 0 on scalar: 1 -> 2 in main at @scalar");
        d.has("actions", &["hits=1", "debug registers"]);
    }
    d.has("assign scalar 9; cont", &["exited with status 0"]);
}

#[test]
fn members_elements_bits_and_pointers() {
    let mut d = at_main();
    d.run("watch point; watch flags.high; watch *heap; watch big[700]");
    for change in ["point.y: 0 -> 2.5 in main at @member", "flags.high: 0 -> 5", "*heap: 0 -> 4", "big[700]: 0 -> 1"] {
        d.has("cont", &[change]);
    }
    d.has("delete 1,2,4; run; wait", &["*heap: 0 -> 4"]);
    d.refuses("watch 1 + 2", "in memory");
    d.refuses("watch nothing", "nothing");
    d.refuses("watch *(int *)8", "cannot read");
    d.refuses("watch big -length 99999999", "at most");
}

#[test]
fn a_large_array_uses_page_protection() {
    let mut d = at_main();
    d.has("watch big; cont; actions", &["big[700]: 0 -> 1 in main at @element", "page protection"]);
    d.has("cont", &["big[0]: 0 -> 72340172838076673"]);
    d.has("delete -all; cont", &["0| intact", "exited with status 0"]);
}

#[test]
fn more_than_four_words_and_a_length() {
    let mut d = at_main();
    d.has(
        "watch big[1]; watch big[2]; watch big[3]; watch big[4]; watch big[699] -length 16; cont",
        &["watchpoint 5 on big[699]", "0 -> 1"],
    );
    d.has("actions 5", &["page protection"]);
}

#[test]
fn a_local_is_armed_on_entry_and_dropped_on_return() {
    let mut d = Debugger::of("watched.c").at("@local_set");
    d.run("delete 0; watch local");
    for change in ["10 -> 11 in count", " -> 20 in count", "20 -> 21 in count"] {
        d.has("cont", &[change]);
    }
    d.has("cont", &["exited with status 0"]);
}

#[test]
fn a_large_local_survives_signals_on_its_stack() {
    let mut d = Debugger::of("watched.c").at("@frame_set");
    d.has("watch cells; cont; actions", &["cells[9]: 0 -> 1 in on_stack", "page protection"]);
    d.has("delete 0; cont", &["0| intact"]);
}

#[test]
fn a_thread_local_is_watched_in_every_thread() {
    let mut d = Debugger::of("lifetimes.c");
    d.run("watch own");
    for _ in 0..2 {
        d.has("run; wait", &["[0] watchpoint 0 on own: 0 -> 7"]);
        d.has("cont", &["[0.6] watchpoint 0 on own: 0 -> 9"]);
    }
}

#[test]
fn an_array_of_a_block_is_dropped_with_its_storage() {
    let mut d = Debugger::of("lifetimes.c").at("@sized");
    d.has("delete 0; watch cells; cont", &["cells[1]: 0 -> 3"]);
    d.has("run; wait", &["cells[1]: 0 -> 3"]);
    d.has("cont", &["exited with status 0"]);
}

#[test]
fn disabling_forgets_what_happened_meanwhile() {
    let mut d = at_main();
    d.run("watch scalar; disable 1; break @member; cont; enable 1");
    d.has("cont", &["exited with status 0"]);
}

#[test]
fn one_rank_of_a_job() {
    let mut d = Debugger::ring().at("@allreduce");
    d.tells("[2] watch visits -stop [all]; cont", "visits: 0 -> 1 in relay at @visit", &[2]);
}
