//! Whole arrays: arithmetic, reductions, values from other ranks, and `save`.

use crate::nodes::home_with_launcher;
use crate::programs::{plain, tool, with_mpi};
use crate::session::Debugger;

fn halos(count: u32) -> Debugger {
    Debugger::ranks(count, &plain("halos.c")).at("@look")
}

/// Runs Python's assertions in the session's working directory.
pub fn numpy(d: &Debugger, script: &str) {
    tool(d.home.command("/usr/bin/python3").args(["-c", &format!("import numpy as np\n{script}")]));
}

/// For four ranks of halos.c at `@look`, on whatever nodes.
fn check_values_of_other_ranks(d: &mut Debugger) {
    for (command, wanted) in [
        ("[3] print u[0] - [2]u[6]", "[3] 0"),
        ("[2] print u[0] - [1]u[6]", "[2] -13"),
        ("[3] print maxval(abs(halo - [2]edge))", "[3] 0.5"),
        ("[2] print maxloc(abs(halo - [1]edge))", "[2] 2"),
        ("print [0]u[n] - n", "[0:3] 0"),
        ("print [3](u[n])", "[0:3] 22"),
        ("print [3.0]cells[2].mass + [0.0#0]n", "[0:3] 4"),
        ("print [0]name", "[0:3] \"first\""),
        ("[0] print [3]grid[1][:] * 2", "[0] 8 18 6"),
        ("[0] print [3]cells[1:2].mass", "[0] 1.5 3"),
        ("[0] print [3]cells[0]", "[0]\n  id = 1\n  mass = 0.5"),
        ("[0] print grid == [3]grid", "[0]\n  [0][0]  1  1  1\n  [1][0]  1  1  0"),
        ("[0] print twice([3]n)", "[0] 8"),
        ("[0] print n ? 1 : [3]u[0]", "[0] 1"),
        ("[3] print count(many[0:299999] != [0]many[0:299999])", "[3] 300000"),
    ] {
        d.gives(command, wanted);
    }
    d.refuses("[0] print [3]u[8]", "outside the bounds");
    d.refuses("[0] print [9]n", "no process 9");
    d.refuses("[0] assign [3]u[0] = 5", "in another process");
    // Every rank gets the value from before the assignment.
    d.run(
        "assign n = [0]n + [3]n; [3] assign halo = [2]edge; save u - [3]u apart.npy; save many[0:299999] many.%r.npy",
    );
    d.gives("print n", "[0:3] 5");
    d.gives("[3] print halo", "[3] 20 21 22");
    numpy(
        d,
        "assert np.load('apart.npy')[:, 1].tolist() == [-18, -12, -6, 0]
for rank in range(4): assert (np.load(f'many.{rank}.npy') == (np.arange(300000) * 7919 + rank) % 100003).all()",
    );
}

#[test]
fn a_value_can_come_from_another_rank() {
    let mut d = halos(4);
    check_values_of_other_ranks(&mut d);
    d.gives(
        "[0] print *([3]many + 1) + ((double *)[3]many)[0] + *&[3]u[0] + first([3]u)",
        "[0] 7961\nnot called, but evaluated from its source: first at halos.c:12",
    );
    d.run("[0] go");
    d.refuses("[1] print [0]n", "process 0 is running");
}

#[test]
fn a_value_can_come_from_another_node() {
    let (home, program) = (home_with_launcher(2, ":"), plain("halos.c"));
    let command = home.hpd(&["--listen", "127.0.0.1", "--launcher", "./launch", &program.path]);
    let mut d = Debugger::spawn(home, command, Some(&program)).at("@look");
    check_values_of_other_ranks(&mut d);
    d.refuses("[3] print [0]many + 1", "can only be printed");
    d.refuses("[3] print sum([0]many[0:99999999])", "at most 32 MiB");
    d.run("[0] go");
    d.refuses("[3] print [0]n", "process 0 is running");
}

#[test]
fn operators_and_functions_work_element_by_element() {
    let mut d = halos(1);
    d.prints(&[
        ("u[1:3] - 2 * u[4:6]", "-7 -8 -9"),
        ("-u[3:1:-1]", "-3 -2 -1"),
        ("u[1:3] > 1", "0 1 1"),
        ("(u[2:5] * u[2:5])[3]", "9"),
        ("bytes[:] + bytes[:]", "400 200 0"),
        ("(float)u[1:2] / 3", "0.33333334 0.6666667"),
        ("max(grid[1][:], 5)", "5 9 5"),
        ("grid[0][:] % 2", "1 0 1"),
        ("abs(waves), precise * 3", "abs(waves) = {5, 1}, precise * 3 = {1, 6}"),
        ("cells[:].mass * cells[:].id", "0.5 3 0"),
        (
            "count(u > 1 && u < 5), count(!u), count(0 || u), count(1 || u)",
            "count(u > 1 && u < 5) = 3, count(!u) = 1, count(0 || u) = 7, count(1 || u) = 8",
        ),
        ("any(isnan(odd)) + 2 * all(u >= 0) + 4 * all(u)", "3"),
        ("count(isnan(odd)), isnan(odd)", "count(isnan(odd)) = 1, isnan(odd) = 1"),
        ("maxloc(u[2:5]), minloc(odd), maxloc(grid)", "maxloc(u[2:5]) = 5, minloc(odd) = 2, maxloc(grid) = {1, 1}"),
        (
            "maxloc(many[0:299999]), sum(many[0:299999] - many[0:299999])",
            "maxloc(many[0:299999]) = 52685, sum(many[0:299999] - many[0:299999]) = 0",
        ),
        ("edge - halo", "10 10 9.5"),
        // A whole array keeps its meaning as a pointer.
        ("*(u + 2) + (&u[3] - u) + (grid[1] - grid[0]) + (u == 0)", "8"),
        ("sum(u + 1)", "36"),
        ("*(grid + 1)", "4 9 0"),
        ("packed[:].high, packed[:].low - 2", "packed[:].high = {-2, 3, -9}, packed[:].low - 2 = {-1, 5, 0}"),
        ("sizeof(u[0:3] * 2)", "32"),
    ]);
    d.has("stats odd", &["first_nan=[1] min_at=[2] max_at=[3]"]);
    d.has("stats edge - halo", &["min=9.5 max=10", "min_at=[2] max_at=[0]"]);
    d.run("assign u[0:2] = u[1:3] * 2");
    d.gives("print u[0:3]", "[0] 2 4 6 3");
    d.refuses("print u[0:2] + u[0:3]", "differ in shape: 3 and 4");
    d.refuses("print 1 / grid[1][:]", "division by zero");
    d.refuses("defset odd -if u[0:3] > 1", "any or all");
    d.refuses("print u[0:0] ? 1 : 2", "any or all");
    d.refuses("print cells[:] + 1", "not numbers");
    d.refuses(&format!("print u[:]{}", " + 1".repeat(100)), "at most 64");
}

#[test]
fn fortran_arrays_are_whole_and_keep_the_standards_positions() {
    let mut d = Debugger::ranks(2, &with_mpi("halos.f90", "mpich")).at("@look");
    d.run("save a a.npy; save a a.%r.npy; save a a.csv; save cube cube.npy; save cube(2:9:3, :, 5) part%r.npy; save wet wet.npy");
    numpy(
        &d,
        "a = np.fromfunction(lambda r, i, j: 100 * r + 10 * i + j - 1, (2, 2, 3))
cube = np.fromfunction(lambda r, i, j, k: 1e6 * r + 1e4 * i + 100 * j + k + 10101, (2, 30, 40, 50))
assert (np.load('a.npy') == a).all() and (np.load('cube.npy') == cube).all()
assert (np.load('a.1.npy') == a[1]).all() and np.isfortran(np.load('a.1.npy'))
assert (np.loadtxt('a.csv', delimiter=',') == a.reshape(4, 3)).all()
assert (np.load('part1.npy') == cube[1, 1:9:3, :, 4]).all()
assert np.load('wet.npy').tolist() == [[True, False, True]] * 2",
    );
    d.run("focus [0]");
    d.prints(&[
        ("a(1, :) + B(1, :)**2", "10 11 12"),
        ("count(a > 0 .and. a < 11), ANY(.not. wet)", "count(a > 0 .and. a < 11) = 3, ANY(.not. wet) = .TRUE."),
        (
            "maxloc(a), maxloc(line), maxloc(line, dim=1)",
            "maxloc(a) = [2, 3], maxloc(line) = [3], maxloc(line, dim=1) = 3",
        ),
        ("swarm(:)%v(2)", "2 20 200"),
        ("swarm(1:2)%name(2:3)", "'nt' 'ee'"),
        ("mod(line, 2)", "1 1 1 1 0"),
        ("maxval([1]a - a)", "100"),
    ]);
    d.refuses("print meshes(:)%cells(2)", "keeps its elements apart");
    d.refuses("print sum(meshes%cells)", "not numbers");
    d.has("stats a - b", &["min_at=(0,-1) max_at=(1,1)"]);
}

#[test]
fn stats_and_plot_compare_the_ranks() {
    let mut d = halos(3);
    d.has("stats u", &["[2] count=8 min=-1 max=19", "inf=0 min_in=[2] max_in=[2]"]);
    let pictures = d.run("plot u");
    assert_eq!((pictures.matches("19 |").count(), pictures.matches("-1 |").count()), (3, 3), "{pictures}");
}

#[test]
fn numpy_reads_what_save_writes() {
    let mut d = halos(2);
    d.gives("save grid grid.npy", "[0:1] saved 2 x 2 x 3 of int to grid.npy");
    for name in ["u", "odd", "bytes", "singles", "precise", "waves", "n"] {
        d.run(&format!("save {name} {name}.npy; save {name} '{name} %r.CSV'"));
    }
    d.run("save u[1:3] rows.csv; save u[1:0] empty.npy; save cells[:].mass > 1 heavy.npy");
    numpy(
        &d,
        "assert np.load('grid.npy').tolist() == [[[1, 2, 3], [4, 9, rank]] for rank in (0, 1)]
for name, kind, second in [('u', 'f8', np.arange(6, 14)), ('odd', 'f8', [1, np.nan, -np.inf, 1e300]), ('bytes', 'u1', [200, 100, 0]),
        ('singles', 'f4', [0.1, 2]), ('precise', 'g', [np.longdouble(1) / 3, 2]), ('waves', 'c16', [3 + 4j, -1j]), ('n', 'i4', 2)]:
    stacked, second = np.load(name + '.npy'), np.array(second, kind)
    assert stacked.dtype == kind and np.array_equal(stacked[1], second, equal_nan=True), name
    assert np.array_equal(np.loadtxt(name + ' 1.CSV', kind), second, equal_nan=True), name
assert np.loadtxt('rows.csv', delimiter=',').tolist() == [[1, 2, 3], [7, 8, 9]]
assert np.load('empty.npy').shape == (2, 0) and np.load('heavy.npy')[0].tolist() == [0, 1, 0]",
    );
}

#[test]
fn a_save_that_fails_leaves_the_earlier_file() {
    let mut d = halos(2);
    d.home.write("kept.npy", "earlier");
    for (command, cause) in [
        ("save u[0:n] kept.npy", "[0] has 2 of double but [1] has 3 of double"),
        ("save u[7 * n] kept.npy", "outside the bounds"),
        ("save many[0:999999999] kept.npy", "cannot read memory"),
        ("save cells kept.npy", "not numbers"),
        ("save many kept.npy", "slice"),
        ("save sum(grid) kept.npy", "NumPy has no type"),
        ("save u kept.txt", ".npy or .csv"),
        ("save u nowhere/u.npy", "cannot write nowhere/u.npy"),
        ("save u", "needs an expression and a file"),
    ] {
        d.refuses(command, cause);
    }
    assert_eq!(d.home.read("kept.npy"), "earlier");
    let drafts = std::fs::read_dir(d.home.path(""))
        .unwrap()
        .filter(|it| it.as_ref().unwrap().file_name().to_string_lossy().starts_with(".hpd."));
    assert_eq!(drafts.count(), 0);
    d.refuses("save u[7 * n] own%r.npy", "[1] index 14");
    numpy(&d, "assert np.load('own0.npy') == 7");
}
