//! The standard libraries' containers, Eigen and Kokkos, as real compilers describe them.
//!
//! The ignored tests have the other compilers and optimisations, and `make test-libraries` runs them.

use crate::programs::compile;
use crate::session::Debugger;

const LIBSTDCXX: &str = "g++";
const LIBCXX: &str = "clang++ -stdlib=libc++";
const WITH_LIBSTDCXX: [&str; 4] = ["g++", "g++ -O2", "clang++", "clang++ -O2"];

fn containers(compiler: &str) {
    let mut d = Debugger::ranks(1, &compile("containers.cpp", &format!("{compiler} -std=c++20"))).at("@look");
    d.prints(&[
        ("field", "1.5 -2 4"),
        ("field.front(), field.back()", "field.front() = 1.5, field.back() = 4"),
        ("field.empty() + 2 * none.empty()", "2"),
        ("field.data()[2]", "4"),
        ("none", "{}"),
        ("field == field && field != none && !(primes != primes)", "true"),
        ("pairs[:][1]", "2 4"),
        ("flags", "true false true"),
        ("three", "7 8 9"),
        ("std::get<1>(three)", "8"),
        ("brief", "\"ice\""),
        ("brief == \"ice\" && lengthy.size() == 30 && lengthy[29] == 'x'", "true"),
        ("wide", "\"sea\""),
        ("part", "\"ce\""),
        ("window", "-2 4"),
        ("weights", "0.5 0.25"),
        ("ring.size(), ring.front(), ring[5999]", "ring.size() = 6000, ring.front() = -2999, ring[5999] = 2999"),
        ("sum(abs(ring))", "8997000"),
        ("path[0:2].y", "2 4 6"),
        ("path.back().x + path.size()", "8"),
        ("chain", "4 5"),
        ("primes", "2 3 5"),
        ("seen", "42"),
        ("ages[\"bee\"] + ages.size() + tiny['b'] + sparse[3]", "6.5"),
        ("pile.top(), line.front()", "pile.top() = 3, line.front() = 1"),
        ("owned->y + *shared + *alive", "14"),
        ("dead", "empty"),
        ("*some + some.has_value() + nothing.has_value()", "4"),
        ("nothing", "empty"),
        ("either", "\"left\""),
        ("either.index(), std::get<2>(number) * 2", "either.index() = 1, std::get<2>(number) * 2 = 5"),
        ("std::get<double>(number)", "2.5"),
        ("std::get<2>(record), record[0]", "std::get<2>(record) = \"one\", record[0] = 1"),
        ("wave * 2", "(3, -4)"),
        ("wave.imag()", "-2"),
        ("abs(waves)", "5 1"),
        ("hits + 1", "5"),
        ("samples", "1 2 3"),
        ("*in_vector + in_vector[1]", "2"),
        ("*backwards", "4"),
        ("*in_deque", "-2997"),
        ("in_list->y", "4"),
        ("*in_chain + *in_set + *in_seen", "49"),
        ("in_map->first", "\"bee\""),
        ("in_map->second + in_hash->second", "2.5"),
        ("no_prime, no_age, no_entry", "no_prime = end, no_age = end, no_entry = end"),
    ]);
    d.gives("print ages", "[0]\n  [\"ant\"] = 1\n  [\"bee\"] = 2");
    d.gives("print record", "[0]\n  [0] = 1\n  [1] = {}\n  [2] = \"one\"");
    d.has("print in_map", &["-> {first = \"bee\", second = 2}"]);
    d.has("stats ring", &["count=6000 min=-2999 max=2999", "min_at=[0] max_at=[5999]"]);
    d.refuses("print *no_age", "at an end");
    d.refuses("print *unmade.iterator", "not be constructed");
    d.refuses("print none.front()", "empty");
    d.refuses("print std::get<0>(either)", "holds alternative 1");
    d.refuses("print ages.height", "std::map<std::string, int> has no member height");
    for member in ["vector", "string", "deque", "list", "map", "hash", "variant"] {
        d.refuses(&format!("print unmade.{member}"), "not be constructed");
    }
}

fn eigen(compiler: &str) {
    let mut d = Debugger::ranks(1, &compile("eigen.cpp", &format!("{compiler} -I/usr/include/eigen3"))).at("@look");
    let whole = "[0]\n  [0][0]   0   1   2   3\n  [1][0]  10  11  12  13\n  [2][0]  20  21  22  23";
    ["m", "by_rows", "solver.system"].iter().for_each(|name| d.gives(&format!("print {name}"), whole));
    d.prints(&[
        ("m(2, 1) + m[1][3] + solver.system(1, 0)", "44"),
        ("m.rows(), m.cols(), m.size()", "m.rows() = 3, m.cols() = 4, m.size() = 12"),
        ("m[1]", "10 11 12 13"),
        ("m(:, 1)", "1 11 21"),
        (
            "maxval(abs(large - large_by_rows)), maxloc(large)",
            "maxval(abs(large - large_by_rows)) = 0, maxloc(large) = {699, 899}",
        ),
        ("size(empty)", "0"),
        ("fixed[1]", "10 11 12"),
        ("tall[2]", "20 21"),
        ("bounded[1] + cells[1]", "20 22"),
        ("v", "0 1 2 3 4"),
        ("v(3) + row[2]", "6"),
        ("abs(waves)", "5 5"),
        ("points[:][1], sum(points)", "points[:][1] = {2, 5}, sum(points) = 21"),
        ("mapped[1]", "1 4 7 10"),
        ("evens", "0 2 4"),
        ("padded[1]", "1 6"),
        ("block[1]", "21 22"),
        ("second_row", "10 11 12 13"),
        ("tail", "3 4"),
        ("flipped[3]", "3 13 23"),
        ("referred[1]", "20 21 22 23"),
        ("column", "2 12 22"),
    ]);
    d.has("stats m", &["count=12 min=0 max=23", "min_at=[0][0] max_at=[2][3]"]);
    d.has("print -raw m", &["m_storage", "m_rows = 3"]);
    d.has("print solver", &["system = {{0, 1, 2, 3}, {10, 11, 12, 13}, {20, 21, 22, 23}}", "steps = 7"]);
    d.refuses("print m(3, 0)", "outside the bounds 0:2");
    d.refuses("print unmade.m", "makes no sense");
    d.run("assign m(0, 0) = 5; save m m.npy; [0] save large large.%r.npy; save large large.csv");
    crate::arrays::numpy(
        &d,
        "grid = lambda *shape: np.fromfunction(lambda i, j: 10 * i + j, shape)
assert (np.load('large.0.npy') == grid(700, 900)).all() and np.isfortran(np.load('large.0.npy'))
assert (np.loadtxt('large.csv', delimiter=',') == grid(700, 900)).all()
assert (np.load('m.npy') - grid(3, 4)).tolist() == [[[5, 0, 0, 0], [0] * 4, [0] * 4]]",
    );
}

fn kokkos(compiler: &str) {
    let command = format!("{compiler} -I/usr/include/trilinos -ltrilinos_kokkoscore");
    let mut d = Debugger::ranks(1, &compile("kokkos.cpp", &command)).at("@look");
    d.prints(&[
        ("line", "0 100 200 300"),
        ("atomic", "0 100 200 300"),
        ("right(1, 2, 3) + left(1, 2, 3) + fixed(1, 2)", "366"),
        ("left[1][2]", "120 121 122 123"),
        ("left.extent(1), shape(right)", "left.extent(1) = 3, shape(right) = {2, 3, 4}"),
        ("all(left == right)", "true"),
        ("scalar", "2.5"),
        ("abs(waves)", "5"),
        ("plane[1]", "111 112"),
        ("rows[1]", "200 210"),
        ("columns[1]", "110 120"),
        ("unallocated", "{}"),
    ]);
    d.has("stats left", &["count=24 min=0 max=123", "max_at=[1][2][3]"]);
}

#[test]
fn libstdcxx_containers() {
    containers(LIBSTDCXX);
}

#[test]
fn libcxx_containers() {
    containers(LIBCXX);
}

#[test]
#[ignore = "make test-libraries"]
fn containers_from_the_other_compilers() {
    WITH_LIBSTDCXX[1..].iter().for_each(|compiler| containers(compiler));
    containers(&format!("{LIBCXX} -O2"));
    std::env::var("HPD_TEST_CXX").iter().for_each(|compiler| containers(compiler));
}

#[test]
#[ignore = "make test-libraries"]
fn eigen_matrices() {
    WITH_LIBSTDCXX.into_iter().for_each(eigen);
}

#[test]
#[ignore = "make test-libraries"]
fn kokkos_views() {
    WITH_LIBSTDCXX.into_iter().for_each(kokkos);
}
