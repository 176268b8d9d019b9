//! The program's own classes: views, outlines of large objects, types and pointers to members.

use crate::programs::{compile, plain, with_mpi};
use crate::session::Debugger;

fn own_types() -> Debugger {
    Debugger::of("own_types.cpp").at("@look")
}

#[test]
fn a_view_prints_indexes_and_feeds_the_other_commands() {
    let mut d = Debugger::of("own_types.cpp");
    d.run("defview Grid reshape(cells, rows, columns); defview Field<*> reshape(cells, height(), columns)");
    let mut d = d.at("@look");
    for name in ["grid", "grids[1]", "field", "counts"] {
        d.has(&format!("print {name}"), &["[0]\n  [0][0]   0   1   2\n  [1][0]  10  11  12"]);
    }
    d.prints(&[
        ("grid[1][2] + grid.columns", "15"),
        // The class has an operator of its own.
        ("grid(1, 2)", "-1"),
        ("transpose(grid)[2]", "2 12"),
    ]);
    d.has("print count(grid == field) + field(1, 0)", &["[0] 16\n", "evaluated from its source"]);
    d.has("stats grid", &["count=6 min=0 max=12", "max_at=[1][2]"]);
    d.has("plot grid", &["0 ·.:-=+*#%"]);
    d.has("locals", &["grid = {{0, 1, 2}, {10, 11, 12}}"]);
    d.has("print grid -raw", &["rows = 2", "cells = 0x"]);
    d.run("assign grid[0] = 7; defview Money cents / 100.0; defview Point x, x * y");
    d.prints(&[("grid.cells[2]", "7"), ("price", "2.5"), ("price * 2", "5")]);
    d.gives("print corner", "[0]\n  x = 4\n  x * y = 24");
    d.prints(&[("-grid", "42"), ("sum(-grid[1])", "-33"), ("shape[1][0]", "10"), ("corner.*ordinate", "6")]);
    d.run("undefview Field<*>; undefview Point; defview Money cents");
    d.gives("defview", "defview Grid reshape(cells, rows, columns)\ndefview Money cents");
    d.has("print field", &["rows = 2"]);
    d.refuses("undefview Field", "no view");
}

#[test]
fn a_view_works_in_fortran_and_on_cores() {
    let program = with_mpi("halos.f90", "mpich");
    let mut d = Debugger::ranks(1, &program).at("@look");
    d.run("defview MESH reshape(cells, nx, ny); snapshot saved -full; kill; core saved");
    d.has("[1] print flat(2, 3) + sum(flat(:, 1))", &["] 9"]);
    d.has("[1] print some(2, 3) + sum(some)", &["] 27"]);
}

#[test]
fn a_bad_view_is_an_error_for_its_value_only() {
    let mut d = own_types();
    for (view, expression, cause) in [
        ("Link *this", "loop", "refers to itself"),
        ("Link *next", "loop", "refers to itself"),
        ("Link *next", "links[0]", "more than 8 views"),
        ("Link sum(*this) + sum(*this)", "loop", "refers to itself"),
        ("Grid reshape(cells, 1L << 40, 1L << 40)", "grid", "overflows"),
        ("Grid reshape(cells, 1L << 20, 1L << 20)", "sum(grid)", "no memory"),
        ("Grid reshape(cells, -rows)", "grid[0]", "cannot have -2"),
        ("Grid celts", "grid", "nothing called celts"),
        ("Field reshape(cells, 4, 2)", "field", "needs 8 elements, and there are 6"),
    ] {
        d.run(&format!("defview {view}"));
        d.refuses(&format!("print {expression}"), cause);
    }
    d.has("locals", &["grid = <the view of Grid fails", "price = {cents = 250}"]);
    d.refuses("defview Grid cells +", "expected");
    d.refuses("defview Grid[ cells", "no pattern");
    d.refuses(&format!("print field{}", ".size()".repeat(100)), "needs 8 elements");
}

#[test]
fn a_large_object_shows_every_scalar_and_the_start_of_each_array() {
    let mut d = own_types();
    for command in ["print large", "locals"] {
        let shown = d.has(command, &["before = 1", "between = 2", "origin = {x = 3, y = 4}", "after = 6", "second ="]);
        assert!(shown.matches(" more").count() >= 3 && shown.lines().count() < 80, "{shown}");
    }
    d.has("locals", &["matrix = {{0, 1, 2, 3, 4, 5, 6}, ... 2093 more}", "small = {{1, 2}, {3, 4}}"]);
    d.has("print large -depth 1", &["inner = ...", "after = 6"]);
    d.has("print large -depth 2", &["inner = {origin = ..., level = 5}"]);
    d.has("print identity", &["[0][0]  1  0  0  0  0  0\n  [1][0]  0  1  0  0  0  0\n"]);
}

#[test]
fn types_show_their_members_and_pointers_to_members_their_names() {
    for program in [plain("own_types.cpp"), compile("own_types.cpp", "clang++")] {
        let mut d = Debugger::ranks(1, &program).at("@look");
        d.has("what Grid", &["type Grid", "(base): Shape", "cells: double *"]);
        d.has("what mesh::Field<int>", &["cells: std::vector<int>"]);
        d.has("what ordinate", &["double Point::*"]);
        d.prints(&[
            ("ordinate", "&Point::y"),
            ("unset", "nullptr"),
            ("measure", "&Shape::area"),
            ("corner.*ordinate + where->*ordinate", "12"),
        ]);
        d.has("print counter", &["&Shape::corners"]);
        d.refuses("print corner.*unset", "null");
        d.refuses("print table + 1", "type std::map<std::string, std::vector<int>> is not");
    }
}
