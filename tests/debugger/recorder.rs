//! The recorder fits both MPIs, changes nothing in a correct program, and keeps its counts right.

#[path = "../../shim/abi.rs"]
mod abi;

use std::fs;

use crate::programs::{MPIS, compile, project, with_mpi};
use crate::session::{Debugger, Home, assert_has, finish};

/// Preprocesses, or with `-fsyntax-only` checks, a C file that includes mpi.h.
fn with_header(mpi: &str, flag: &str, text: &str) -> String {
    let mut compiler = Home::new().command(format!("mpicc.{mpi}"));
    let text = format!("#include <mpi.h>\n#include <stddef.h>\n{text}");
    let ended = finish(compiler.current_dir("/").env_remove("TMPDIR").args([flag, "-x", "c", "-"]), text.as_bytes());
    assert_eq!(ended.status, 0, "{}", ended.err);
    ended.out
}

#[test]
fn its_constants_are_those_of_the_headers() {
    for (mpi, own) in MPIS.into_iter().zip([abi::MPICH, abi::OPEN_MPI]) {
        let mut facts = vec![
            ("sizeof(MPI_Request)", own.handle_size as i64),
            ("sizeof(MPI_Comm)", own.handle_size as i64),
            ("MPI_ANY_SOURCE", own.any_source.into()),
            ("MPI_PROC_NULL", own.proc_null.into()),
            ("sizeof(MPI_Status)", own.status_size as i64),
            ("offsetof(MPI_Status, MPI_SOURCE)", own.source_offset as i64),
            ("offsetof(MPI_Status, MPI_TAG) - 4", own.source_offset as i64),
            ("MPI_STATUS_IGNORE", own.status_ignore as i64),
            ("MPI_STATUSES_IGNORE", own.status_ignore as i64),
            ("MPI_IN_PLACE", own.in_place as i64),
            ("MPI_ROOT", own.root.into()),
            ("MPI_CART", own.cartesian.into()),
            ("MPI_ORDER_C", own.order_c.into()),
            ("MPI_DIST_GRAPH", 3),
            ("MPI_ANY_TAG", abi::ANY_TAG.into()),
            ("MPI_UNDEFINED", abi::UNDEFINED.into()),
            ("MPI_THREAD_MULTIPLE", abi::THREAD_MULTIPLE.into()),
        ];
        let names =
            ["MPI_COMM_WORLD", "MPI_COMM_SELF", "MPI_COMM_NULL", "MPI_DATATYPE_NULL", "MPI_REQUEST_NULL", "MPI_BYTE"];
        for (name, (value, variable)) in names.into_iter().zip(abi::HANDLES) {
            match mpi {
                "mpich" => facts.push((name, value as i64)),
                _ => assert_has(
                    with_header(mpi, "-E", name).trim().lines().last().unwrap(),
                    &[variable.to_str().unwrap()],
                ),
            }
        }
        let assertion = |(what, value): &(&str, i64)| format!("_Static_assert((long)({what}) == {value}, \"{what}\");");
        with_header(mpi, "-fsyntax-only", &facts.iter().map(assertion).collect::<String>());
    }
}

#[test]
fn it_passes_on_as_many_arguments_as_each_call_has() {
    let table = fs::read_to_string(project().join("shim/calls.rs")).unwrap();
    let (header, mut count) = (with_header("mpich", "-E", ""), 0);
    for row in table.lines().filter(|line| line.trim().starts_with('"')) {
        let words: Vec<_> = row.split_whitespace().map(|word| word.trim_matches('"')).collect();
        let arity = |suffix: &str| {
            let parameters = header.split_once(&format!(" MPI_{}{suffix}(", words[0]))?.1.split(')').next()?;
            Some(if parameters == "void" { 0 } else { parameters.split(',').count() }.to_string())
        };
        assert_eq!((words[0].to_lowercase().as_str(), arity("").as_deref()), (words[1], Some(words[2])), "{row}");
        assert_eq!(arity("_c").as_deref(), (words[3] == "large").then_some(words[2]), "{row}");
        count += 1;
    }
    assert!(count > 90, "{count}");
}

#[test]
fn every_kind_of_call_gives_the_same_results_and_is_counted() {
    for mpi in MPIS {
        let (home, program) = (Home::new(), with_mpi("every_call.c", mpi));
        let job = ["-n", "4", program.path.as_str()];
        let bare = finish(home.command(format!("mpiexec.{mpi}")).args(job), b"").out;
        assert!(bare.starts_with("digest "), "{bare}");
        for options in [&[][..], &["--sync"]] {
            let (ended, _) = home.check(&[options, &job].concat());
            assert_eq!((ended.status, ended.out.as_str(), ended.err.as_str()), (0, bare.as_str(), ""));
        }
        let (ended, report) = home.check(&[&job[..], &["hang"]].concat());
        assert_has(&ended.err, &["from 0, tag 4, in chosen", &program.expand("with tag 3 (@stray)")]);
        assert_eq!(report["unmatched"].as_array().unwrap().len(), 1, "{report}");
    }
}

#[test]
fn threads_tags_and_communicators_come_and_go_in_bounded_memory() {
    for mpi in MPIS {
        let program = with_mpi("churn.c", mpi);
        let (ended, report) = Home::new().check(&["-n", "2", &program.path, "hang"]);
        // A thousand communicators, and a quarter of a million messages.
        let growth: i64 = ended.out.split(' ').nth(1).unwrap().parse().unwrap();
        assert!(growth < 2000, "{}", ended.out);
        assert_has(&ended.err, &["deadlock", &program.expand("with tag 3 (@stray), but rank 1 expects tag 4")]);
        assert_eq!(report["unmatched"].as_array().unwrap().len(), 1, "{report}");
    }
}

#[test]
fn it_works_beside_the_address_sanitizer() {
    for mpi in MPIS {
        let program = compile("faults.c", &format!("mpicc.{mpi} -fsanitize=address"));
        let (ended, _) = Home::new().check(&["-n", "4", &program.path, "fine"]);
        assert_eq!((ended.status, ended.out.as_str()), (0, "finished\n"), "{}", ended.err);
        assert_has(&Home::new().check(&["-n", "4", &program.path, "tag"]).0.err, &["but rank 3 expects tag 7"]);
    }
}

#[test]
fn it_needs_no_directory_and_keeps_the_users_own_preload() {
    let (home, program) = (Home::new(), with_mpi("faults.c", "mpich"));
    let (mut command, awkward) = (home.hpd(&["-n", "4", &program.path, "tag"]), home.path("a b"));
    fs::create_dir(&awkward).unwrap();
    command.env("XDG_STATE_HOME", &awkward).env("TMPDIR", &awkward).env("LD_PRELOAD", "libanl.so.1");
    let mut d = Debugger::spawn(home, command, Some(&program));
    d.has("run; wait", &["with tag 8 (@tag_send)"]);
    let maps = fs::read_to_string(format!("/proc/{}/maps", d.pids()[0])).unwrap();
    assert_has(&maps, &["libanl.so", "/memfd:libhpd_recorder"]);
}

#[test]
fn it_records_what_another_tools_wrappers_really_do() {
    for mpi in MPIS {
        let wrappers = compile("reversing_wrappers.c", &format!("mpicc.{mpi} -shared -fPIC -s"));
        let program = compile("corpus/wrong_tag.c", &format!("mpicc.{mpi} {}", wrappers.path));
        let (ended, _) = Home::new().check(&["--sync", "-n", "2", &program.path, "fixed"]);
        assert_eq!((ended.status, ended.out.as_str(), ended.err.as_str()), (0, "wrapped\n", ""));
        let cause = program.expand("rank 1 sent to rank 0 with tag 7 (@stray), but rank 0 expects tag 8");
        assert_has(&Home::new().check(&["-n", "2", &program.path]).0.err, &[&cause]);
    }
}
