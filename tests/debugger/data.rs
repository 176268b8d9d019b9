//! How values are laid out, changed and searched, and what bad ones give.

use crate::programs::{compile, plain};
use crate::session::Debugger;

fn c() -> Debugger {
    Debugger::of("c_values.c").at("@look")
}

fn cpp() -> Debugger {
    Debugger::ranks(1, &compile("cpp_values.cpp", "g++ -std=c++17")).at("@look")
}

fn fortran() -> Debugger {
    Debugger::of("fortran_values.f90").at("@look")
}

#[test]
fn c_aggregates() {
    let mut d = c();
    d.gives(
        "print tail",
        "[0]\n  id = 2\n  flags = 1\n  offset = 3\n  centre = {0, 0, 0}\n  phase = SOLID\n  next = 0x0",
    );
    d.gives("print grid", "[0]\n  [0][0]   1   2   3   4\n  [1][0]   5   6   7   8\n  [2][0]   9  10  11  12");
    d.gives("print many", "[0]\n  [0:41] = 0\n  [42]     7\n  [43:99999] = 0");
    d.prints(&[
        ("grid[0:2][1]", "2 6 10"),
        ("heap[4:0:-2]", "16 4 1"),
        ("names", "\"ab\" \"c\""),
        ("odd", r#""a\"\n\x1b\xff""#),
        ("callback", "<identity>"),
    ]);
    d.has("locals", &["\n  argc = 1\n", "\n  n = 5\n"]);
}

#[test]
fn bad_values_are_errors_for_that_value() {
    let mut d = c();
    for (expression, cause) in [
        ("grid[3][0]", "outside the bounds 0:2"),
        ("tail.next->id", "cannot read memory at 0x0"),
        ("*tail.next", "cannot read memory"),
        ("n / 0", "division by zero"),
        ("head + 1", "not a number"),
        ("head.colour", "no member colour"),
        ("*n", "not a pointer"),
        ("heap[1:]", "last index"),
        ("sum(heap[0:99999999999])", "cannot read memory"),
        ("identity(1, 2)", "takes 1 argument"),
        ("1 << 99", "shift"),
        ("(int)1e10", "does not fit"),
    ] {
        d.refuses(&format!("print {expression}"), cause);
    }
}

#[test]
fn cpp_containers_and_dynamic_types() {
    let mut d = cpp();
    d.gives("print names", "[0]\n  [3] = \"left\"\n  [8] = \"right\"");
    d.gives("print *shape", "[0]\n  (mesh::Square)\n  sides = 4\n  edge = 2.5");
    d.has(
        "print shape; print lambda; print couple",
        &["-> (mesh::Square) {sides = 4, edge = 2.5}", "factor = 3", "first = 1\n  second = \"one\""],
    );
    d.prints(&[
        ("chain", "5 6 7"),
        ("unique", "1 2 9"),
        ("nothing", "empty"),
        ("wave", "(1.5, -2)"),
        ("bits", "true false true"),
        ("field[997:999]", "0.25 0.25 -3"),
    ]);
    d.gives("print joined", "[0]\n  Top::hidden = 1\n  Left::same = 10\n  hidden = 2\n  Right::same = 20\n  own = 3");
    d.refuses("print joined.same", "ambiguous");
    d.has("assign right 0; assign right &joined; print right->same", &["[0] 20"]);
    d.refuses("assign right &factor", "cannot assign");
    d.refuses("print field[1000]", "outside");
    d.refuses("print names[4]", "no such key");
    d.refuses("print *nothing", "empty");
    d.has(
        "break @method; break @in_lambda; cont; print edge * sides; cont; print factor * x; locals",
        &["\n[0] 10\n", "\n[0] 6", "factor = 3"],
    );
}

#[test]
fn broken_containers_are_refused() {
    let mut d = cpp();
    for name in ["vector", "string", "map", "list", "table", "queue"] {
        d.refuses(&format!("print rubbish->{name}"), "constructed");
    }
    d.refuses("print *cyclic", "circle");
}

#[test]
fn fortran_layout_and_absence() {
    let mut d = fortran();
    d.gives("print table", "[0]\n  (1,1)  1  2  3\n  (1,2)  4  5  6");
    d.prints(&[
        ("unused", "not allocated"),
        ("dangling", "not associated"),
        ("absent", "not present"),
        ("Z", "(1.5, -2)"),
        ("crowd(:)%mass", "1 2 3"),
        ("LBOUND(f%u)", "-1 0"),
        ("shape(f%u)", "5 3"),
    ]);
    d.refuses("print cshift(table, 1)", "hpd has no such function");
    d.has("print any; what strided; locals", &["(type(heavy))", "extra = 9", "dimension(:)", "strided = "]);
    d.refuses("print unused(1)", "not allocated");
    d.refuses("print f%u(9,0)", "outside the bounds -1:3");
    d.refuses("print table(1)", "2 dimensions");
}

#[test]
fn openmp_threads_see_shared_and_private_variables() {
    for (source, compiler) in [("region.c", "gcc -fopenmp"), ("region.f90", "gfortran -fopenmp")] {
        let mut d = Debugger::ranks(1, &compile(source, compiler));
        d.run("[0.2] break @inside; run; wait");
        d.gives(
            "[0.2] print mine; [0.2] print shared + untouched; [0.2] print sum(cells)",
            "[0.2] 20\n[0.2] 12\n[0.2] 6",
        );
    }
}

#[test]
fn assign_checks_types_and_fills_slices() {
    let mut d = c();
    d.run("assign n 6; assign head.offset = -16; assign grid[0:1][1] 0; assign many 2; assign tail head; assign word \"ok\"; assign heap[0] 1 / 4.");
    d.prints(&[
        ("n", "6"),
        ("tail.offset", "-16"),
        ("tail.flags", "5"),
        ("sum(grid)", "70"),
        ("sum(many)", "200000"),
        ("word", "\"ok\""),
        ("heap[0]", "0.25"),
    ]);
    for (assignment, cause) in [
        ("head 1", "cannot assign"),
        ("n head", "cannot assign"),
        ("heap 1.5", "cannot assign"),
        ("n \"x\"", "cannot assign"),
        ("head.flags 8", "does not fit"),
        ("word \"far too long\"", "does not fit"),
        ("3 4", "computed"),
        ("n", "expected"),
    ] {
        d.refuses(&format!("assign {assignment}"), cause);
    }
    d.has("assign heap 16 -force; print heap", &["0x10"]);

    let mut d = fortran();
    d.run("assign table(:,2) 0; assign f%label 'ab'; assign hot .false.");
    d.prints(&[("sum(table)", "6"), ("f%label", "'ab      '"), ("hot", ".FALSE.")]);
    d.refuses("assign hot 1", "cannot assign");

    let mut d = Debugger::idle(2);
    d.refuses("[1] go; assign group 9", "nothing was assigned");
    d.gives("[0] print group", "[0] 0");
}

#[test]
fn stats_and_plot_across_ranks() {
    let mut d = Debugger::ranks(8, &plain("field.c")).at("@look");
    d.gives(
        "stats cells[0:n-1]",
        "[0:4,6:7] count=300000 min=0 max=999 mean=499.5 nan=0 inf=0 min_at=[0] max_at=[999]\n[5] count=300000 min=0 max=inf mean=inf nan=1 inf=1 first_nan=[271828] min_at=[0] max_at=[3]\ntotal count=2400000 min=0 max=inf mean=inf nan=1 inf=1 max_in=[5]",
    );
    d.gives(
        "[0] stats counts[1:3:2]",
        "[0] count=8 min=4 max=15 mean=9.5 nan=0 inf=0 min_at=[1][0] max_at=[3][3]\ntotal count=8 min=4 max=15 mean=9.5 nan=0 inf=0",
    );
    d.gives("stats residual", "outliers: [5] 1000\ntotal count=8 min=0 max=1000 mean=127.875 nan=0 inf=0");
    d.refuses("stats cells", "slice");
    d.gives("defset sick -if isnan(cells[0:n-1]); viewset sick", "sick: [5]");
    d.has("plot residual", &["1000 |                    ████\n", "by process"]);
    d.has("[5] plot cells[0:n-1]", &["!", "NaN"]);
    d.has("[0] plot counts", &["0 |··....::\n", "3 |##%%%%"]);
}

#[test]
fn statistics_that_threads_share_add_up() {
    let mut d = Debugger::of("heap.c").at("@ready");
    d.run("assign cells[3999999] -9; assign cells[1234567] 1000007; assign cells[2900001] -1");
    d.prints(&[
        ("sum(cells[0:3999999])", "28999976"),
        ("min(cells[0:3999999])", "-9"),
        ("max(cells[1:3999999:2])", "1000007"),
    ]);
    d.has("stats ((double *)cells)[1:3999999]", &["count=3999999", "nan=2 inf=0 first_nan=[2900001]"]);
}

#[test]
fn members_have_the_names_that_the_programmer_wrote() {
    for compiler in ["g++", "clang++"] {
        let mut d = Debugger::ranks(1, &crate::programs::compile("underscores.cpp", compiler)).at("@method");
        d.gives("print plain", "[0]\n  __a = 1\n  _vptr_count = 2\n  __b = 3");
        d.has("print inner", &["__c = 6"]);
        d.prints(&[("level", "4"), ("lambda.x", "7"), ("lambda.__y", "8")]);
        d.has("print lambda", &["  x = 7\n  __y = 8\n  this = "]);
        d.has("break @inside; cont; locals", &["x = 7", "__y = 8"]);
        d.prints(&[("x + __y + __level + level", "24")]);
    }
}
