//! `hpd compare`: the first place at which two jobs differ.

use serde_json::{Value, json};

use crate::programs::{MPIS, Program, compile, with_mpi};
use crate::session::{Ended, HPD, Home, assert_has, finish};

fn pipeline(mpi: &str) -> Program {
    with_mpi("replay/pipeline.c", mpi)
}

fn compare(home: &Home, options: &[&str], jobs: [&[&str]; 2]) -> (Ended, Value) {
    let words = [&["compare", "--json", "report.json"], options, jobs[0], &["--vs"], jobs[1]].concat();
    let ended = finish(&mut home.hpd(&words), b"");
    (ended, serde_json::from_str(&home.read("report.json")).unwrap())
}

fn with_slip(options: &[&str], sizes: [&str; 2], slip: &str) -> (Ended, Value) {
    let program = pipeline("mpich");
    let options: Vec<_> = options.iter().map(|option| program.expand(option)).collect();
    let options: Vec<_> = options.iter().map(String::as_str).collect();
    compare(&Home::new(), &options, [&["-n", sizes[0], &program.path], &["-n", sizes[1], &program.path, slip]])
}

#[track_caller]
fn assert_first((ended, report): &(Ended, Value), marker: &str, wanted: Value) {
    assert_eq!((ended.status, &report["verdict"]), (1, &json!("differ")), "{}", ended.err);
    assert_eq!(report["first"]["line"].to_string(), pipeline("mpich").expand(&format!("@#{marker}")), "{report:#}");
    wanted
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(name, value)| assert_eq!(&report["first"][name], value, "{name} in {report:#}"));
}

#[test]
fn jobs_agree_in_spite_of_races_clocks_padding_and_another_mpi() {
    let (home, programs) = (Home::new(), MPIS.map(pipeline));
    let (ended, report) =
        compare(&home, &[], [&["-n", "4", &programs[0].path], &["mpiexec.openmpi", "-n", "4", &programs[1].path]]);
    assert_eq!((ended.status, &report["verdict"]), (0, &json!("same")), "{}", ended.err);
    assert_eq!(home.path("../hpd/recordings").read_dir().unwrap().count(), 0);
}

#[test]
fn the_first_message_that_differs_is_the_cause_and_not_an_effect() {
    let wanted = json!({"rank": 3, "arrival": 5, "call": "MPI_Send", "index": "[0]", "left": 5.0, "right": 5.25});
    assert_first(&with_slip(&[], ["4", "4"], "value"), "pass", wanted);
    assert_first(&with_slip(&[], ["4", "4"], "member"), "share", json!({"index": "[8]", "left": 2.5, "right": 9.0}));
    let counts = json!({"left": "MPI_Send of 1 8-byte real", "right": "MPI_Send of no data"});
    assert_first(&with_slip(&[], ["4", "4"], "count"), "pass", counts);
    assert_first(
        &with_slip(&[], ["4", "4"], "call"),
        "call",
        json!({"arrival": 1, "left": "MPI_Send", "right": "MPI_Barrier"}),
    );
}

#[test]
fn the_reports_command_stops_the_second_job_there() {
    let (home, program) = (Home::new(), pipeline("mpich"));
    let values = ["--at", &program.expand("@stepped"), "--expr", "carried"];
    for options in [&[][..], &values] {
        let (ended, report) =
            compare(&home, options, [&["-n", "4", &program.path], &["-n", "4", &program.path, "value"]]);
        let command = report["command"].as_str().unwrap();
        assert!(ended.err.trim_end().ends_with(command), "{}", ended.err);
        let stopped =
            finish(home.command("sh").args(["-c", &command.replacen("hpd", HPD, 1)]), b"[3] print step, carried\n");
        assert_has(&stopped.out, &["[3] breakpoint 0 in main", "[3] step = 5, carried = 5.25"]);
    }
}

#[test]
fn the_reports_command_stops_at_a_call_that_its_line_makes_only_sometimes() {
    let (home, program) = (Home::new(), with_mpi("replay/unusual.c", "mpich"));
    let job = ["-n", "2", &program.path, "sometimes", "changed"];
    let command = compare(&home, &[], [&job[..4], &job]).1["command"].as_str().unwrap().replacen("hpd", HPD, 1);
    assert_has(&finish(home.command("sh").args(["-c", &command]), b"[0] print turn\n").out, &["[0] 15"]);
}

#[test]
fn arguments_and_unusual_buffers_are_compared_too() {
    let programs = MPIS.map(|mpi| with_mpi("replay/unusual.c", mpi));
    for (case, second, left, right) in [
        ("operation", 1, json!("MPI_Allreduce with MPI_SUM, a communicator of 2"), "with MPI_MAX"),
        ("communicator", 0, json!("MPI_Barrier with a communicator of 2"), "a communicator of 1"),
        ("color", 0, json!("MPI_Comm_split with a communicator of 2, color 0, key 0"), "color 1"),
        ("offset", 0, json!("MPI_File_write_at with offset 0"), "offset 4"),
        ("bottom", 0, json!(7), "8"),
        ("partitions", 0, json!(7), "8"),
        ("session", 0, json!(7), "8"),
    ] {
        let jobs: [&[&str]; 2] =
            [&["-n", "2", &programs[0].path, case], &["-n", "2", &programs[second].path, case, "x"]];
        let (ended, report) = compare(&Home::new(), &[], jobs);
        assert_eq!((ended.status, &report["first"]["left"]), (1, &left), "{case}: {}", ended.err);
        assert_has(&report["first"]["right"].to_string(), &[right]);
    }
    assert_has(&finish(&mut Home::new().hpd(&["compare", "--help"]), b"").out, &["--tolerance"]);
}

#[test]
fn values_are_compared_at_each_arrival() {
    let at = ["--at", "@stepped", "--expr", "carried", "--expr", "own[0:n-1]", "--at", "@share", "--expr", "step"];
    assert_eq!(with_slip(&at, ["4", "4"], "none").0.status, 0);
    // The slip reaches ranks 0 to 2 at the same arrival.
    assert_first(&with_slip(&at, ["4", "4"], "value"), "stepped", json!({"rank": 3, "arrival": 5, "expr": "carried"}));
    let wanted = json!({"expr": "own[0:n-1]", "index": "[2]", "left": 2005.0, "right": -1.0});
    assert_first(&with_slip(&at, ["4", "4"], "element"), "stepped", wanted);
    assert_first(
        &with_slip(&at, ["4", "4"], "skip"),
        "stepped",
        json!({"left": "6 8-byte reals", "right": "0 8-byte reals"}),
    );
    let (home, program) = (Home::new(), with_mpi("replay/gather.f90", "openmpi"));
    let at = ["--at", &program.expand("@report"), "--expr", "field"];
    let (_, report) = compare(&home, &at, [&["-n", "2", &program.path], &["-n", "2", &program.path, "slip"]]);
    assert_eq!((&report["first"]["rank"], &report["first"]["index"]), (&json!(1), &json!("(2,3)")));
    let at = ["--at", &program.expand("@report"), "--expr", "field(2,:)"];
    let (ended, _) = compare(&home, &at, [&["-n", "2", &program.path], &["-n", "2", &program.path, "slip"]]);
    assert_has(&ended.err, &["at arrival 1: field(2,3)"]);
}

#[test]
fn other_numbers_of_ranks_are_compared_as_one_multiset() {
    let at = ["--at", "@stepped", "--expr", "own[0:n-1]", "--expr", "carried"];
    assert_eq!(with_slip(&at, ["2", "3"], "none").0.status, 0);
    let wanted = json!({"rank": 2, "arrival": 5, "index": "[2]", "left": 1805.0, "right": -1.0});
    assert_first(&with_slip(&at, ["1", "3"], "element"), "stepped", wanted);
    assert_first(
        &with_slip(&at, ["4", "2"], "value"),
        "stepped",
        json!({"arrival": 5, "expr": "carried", "right": 5.25}),
    );
}

#[test]
fn a_tolerance_lets_rounding_pass() {
    let at = ["--at", "@stepped", "--expr", "own[0:n-1]"];
    for (options, sizes) in [(&[][..], ["2", "2"]), (&at, ["2", "2"]), (&at, ["2", "3"])] {
        let status =
            |tolerance| with_slip(&[options, &["--tolerance", tolerance]].concat(), sizes, "rounding").0.status;
        assert_eq!([status("0"), status("1e-12")], [1, 0]);
    }
}

#[test]
fn a_job_that_fails_before_any_difference_gives_125() {
    let (home, program) = (Home::new(), pipeline("mpich"));
    let (whole, crashing) = (&["-n", "2", &program.path][..], &["-n", "2", &program.path, "crash"][..]);
    for options in [&[][..], &["--at", &program.expand("@stepped"), "--expr", "carried"]] {
        for (jobs, which) in [([whole, crashing], "second"), ([crashing, whole], "first")] {
            let (ended, report) = compare(&home, options, jobs);
            assert_eq!((ended.status, &report["verdict"]), (125, &json!("failed")), "{}", ended.err);
            assert_has(&ended.err, &["SIGABRT", &format!("the {which} job ended with the verdict crash")]);
        }
    }
}

#[test]
fn a_value_that_is_optimised_out_neither_differs_nor_agrees() {
    let [plain, fast] = ["-O0", "-O2"].map(|level| compile("replay/unusual.c", &format!("mpicc.mpich -g {level}")));
    for (first, size, job) in [(&plain, "1", "second"), (&plain, "2", "second"), (&fast, "1", "first")] {
        let at = ["--at", &plain.expand("@forgotten"), "--expr", "forgotten"];
        let (ended, _) = compare(&Home::new(), &at, [&[&first.path, "forget"], &["-n", size, &fast.path, "forget"]]);
        assert_eq!(ended.status, 125, "{}", ended.err);
        assert_has(&ended.err, &[&format!("failed: the {job} job has forgotten optimised out in forget at")]);
    }
}

#[test]
fn bad_usage_gives_2_and_never_passes_as_agreement() {
    for (options, sizes, told) in [
        (&[][..], ["2", "4"], "equal numbers of ranks, not 2 and 4"),
        (&["--at", "nowhere", "--expr", "n"], ["1", "1"], "has no code at nowhere"),
        (&["--at", "@stepped", "--expr", "typo"], ["1", "1"], "typo has no value at"),
        (&["--at", "pipeline.c:50", "--expr", "n"], ["1", "1"], "no rank of the first job came to"),
    ] {
        let (ended, _) = with_slip(options, sizes, "none");
        assert_eq!(ended.status, 2, "{}", ended.err);
        assert_has(&ended.err, &[told]);
    }
    for words in [
        &["true"][..],
        &["true", "--vs"],
        &["--expr", "n", "true", "--vs", "true"],
        &["--tolerance", "-1", "true", "--vs", "true"],
    ] {
        assert_eq!(finish(&mut Home::new().hpd(&[&["compare"], words].concat()), b"").status, 2, "{words:?}");
    }
}
