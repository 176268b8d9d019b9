//! Jobs on several nodes, where a node is a host name in a namespace of its own. See real_cluster for real ones.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use nix::sys::signal::Signal;

use crate::programs::{plain, tool};
use crate::session::{Debugger, HPD, Home, assert_has, descendants, eventually, finish, is_alive, signal, who};

/// `./launch` starts two ranks on each of so many nodes. `before` is shell code that may change their command.
pub fn home_with_launcher(nodes: u32, before: &str) -> Home {
    let home = Home::new();
    let ranks = r#"for r in 0 1; do PMI_RANK=$(($0 * 2 + r)) "$@" & done; wait"#;
    let each = format!(r#"unshare -Uru sh -c 'hostname node$0; {before}; {ranks}' $n "$@""#);
    home.write_script(
        "launch",
        &format!("export PMI_SIZE={}; for n in $(seq 0 {}); do {each} & done; wait", nodes * 2, nodes - 1),
    );
    home
}

fn on_nodes(nodes: u32, before: &str) -> Debugger {
    let (home, program) = (home_with_launcher(nodes, before), plain("laps.c"));
    let mut command = home.hpd(&["--listen", "127.0.0.1", "--launcher", "./launch", &program.path]);
    command.env("HPD_FAN_OUT", "2");
    Debugger::spawn(home, command, Some(&program))
}

fn status_field(pid: u32, name: &str) -> u32 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().parse().unwrap()
}

fn agent_of(rank: u32) -> u32 {
    status_field(status_field(rank, "TracerPid:"), "Tgid:")
}

/// The TCP ports that these processes listen on.
fn ports(pids: &[u32]) -> Vec<u16> {
    let descriptors = pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten());
    let sockets: Vec<_> = descriptors.filter_map(|entry| entry.ok()?.path().read_link().ok()).collect();
    let table = fs::read_to_string("/proc/net/tcp").unwrap();
    let rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let own = rows.filter(|row| row[3] == "0A" && sockets.contains(&format!("socket:[{}]", row[9]).into()));
    own.map(|row| u16::from_str_radix(row[1].strip_prefix("0100007F:").expect("only loopback"), 16).unwrap()).collect()
}

#[test]
fn every_kind_of_command_spans_nodes_and_relays() {
    let mut d = on_nodes(5, ":").at("@start");
    d.has("status -mpi", &["mpi=0, host=node0", "mpi=9, host=node4"]);
    d.gives(
        "print rank / 5; step; print cells[7] - $rank",
        "[0:4] 0\n[5:9] 1\n[0:9] stepped in main at laps.c:14\n[0:9] 0",
    );
    d.has("stats cells; where -tree; locals; what cells", &["max=9", "[0:9] #laps.c#main#14", "argc = 1", "double"]);
    d.run("[3:8] assign laps 10; [9] watch laps");
    d.has("[9] cont; delete -all", &["[9] watchpoint 1 on laps: 0 -> 1"]);
    d.tells("barrier @lapped; cont", "barrier 2 satisfied", &Vec::from_iter(0..10));
    d.has("snapshot saved", &["saved"]);
    assert_eq!(d.home.batch(&["core", "saved", "-e", "print cells[7] - $rank"]).out.lines().last(), Some("[0:9] 0"));
    d.has("cont", &["0| line 0", "9| line 0", "exited with status 0"]);
    for _ in 0..5 {
        d.run("delete -all; run > said; wait");
        assert_eq!(d.home.read("said"), "line 0\n".repeat(10));
    }
    d.refuses("run > /proc/version/x", "/proc/version");
    assert!(!d.run("barrier @lapped; [9] break @start; run; [0:8] wait; kill").contains("no longer waits"));
}

#[test]
fn calls_and_single_threads_span_nodes() {
    let (home, program) = (home_with_launcher(3, ":"), crate::programs::compile("crowd.c", "gcc -fopenmp"));
    let mut command = home.hpd(&["--listen", "127.0.0.1", "--launcher", "./launch", &program.path]);
    command.env("HPD_FAN_OUT", "2");
    let mut d = Debugger::spawn(home, command, Some(&program));
    d.has("barrier @enter -threads; run; wait", &["barrier 0 satisfied"]);
    d.gives("[*.2] print tenfold(me)", "[0:5.2] 20");
    d.has("set START_MODEL = SINGLE; [*.1] next 2; [*.1] print share", &["[0:5.1] 101"]);
    d.refuses("[*.0] print strlen(0)", "[0:5.0] strlen crashed");
    d.warns("[5.1] hold; assign finish = 1; cont", "hpd keeps [5.1] still");
    d.has("release; cont", &["5| rounds=3"]);
}

#[test]
fn a_count_and_a_stop_set_span_nodes() {
    let mut d = on_nodes(3, ":");
    let printed = d.run("break @lap -count 120; run; wait");
    assert_eq!(who(&printed, "breakpoint 0 in lap").len(), 1, "{printed}");
    d.has("actions", &["hits=120"]);
    d.run("kill; delete -all; [0] break @lapped -if argc == 9; run 1");
    d.run("halt; [0] assign laps 20; [0] break usleep -stop [all]; go; wait");
    assert_eq!(d.members("stopped"), "[0:5]");
}

#[test]
fn a_silent_node_is_named_and_misses_nothing() {
    let mut d = on_nodes(2, ":").at("@start");
    let agent = agent_of(d.pids()[3]);
    signal(agent, Signal::SIGSTOP);
    let printed = d.attempt("print rank / 2");
    let defined = d.attempt("break @said; [2:3] go");
    signal(agent, Signal::SIGCONT);
    assert_has(&printed, &["lost node1: no answer", "[0:1] 0", "[2:3] is missing: there is no answer from node1"]);
    assert_has(&defined, &["error: [2:3] is out of reach"]);
    d.until("[2:3] is back in reach");
    d.tells("cont", "breakpoint 1", &[0, 1, 2, 3]);
}

#[test]
fn a_dead_relay_costs_only_its_own_ranks() {
    let mut d = on_nodes(6, ":").at("@start");
    let pids = d.pids();
    let agents: Vec<u32> = pids.iter().step_by(2).map(|&pid| agent_of(pid)).collect();
    let relays: Vec<usize> = (0..6).filter(|&node| !ports(&[agents[node]]).is_empty()).collect();
    assert_eq!(relays.len(), 2);
    signal(agents[relays[0]], Signal::SIGKILL);
    let others: Vec<u32> = (0..12).filter(|rank| rank / 2 != relays[0] as u32).collect();
    eventually("the others answer", || who(&d.attempt("print laps"), "0") == others);
    d.warns("where", &format!("is missing: hpd's agent has gone on node{}", relays[0]));
    d.tells("break @said; cont", "breakpoint 1", &others);
    eventually("its ranks die", || !is_alive(pids[relays[0] * 2]));
    d.tells("kill; run; wait", "breakpoint 0", &Vec::from_iter(0..12));
}

#[test]
fn strangers_disturb_nothing_and_the_door_closes_when_no_node_needs_it() {
    let mut d = on_nodes(2, ":").at("@start");
    let own = descendants(d.child.id());
    let [port] = ports(&own)[..] else { panic!() };
    let call = |bytes: &[u8]| {
        let mut link = TcpStream::connect(("127.0.0.1", port)).unwrap();
        _ = link.write_all(bytes);
        link
    };
    let garbled = [&[48, 0][..], &[7; 48]].concat();
    let strangers = [&b""[..], b"\x30", b"GET / HTTP/1.1\r\n\r\n", &[0xff; 70_000], &garbled].map(call);
    let _stalled: Vec<_> = (0..200).map(|_| call(b"")).collect();
    d.gives("print laps", "[0:3] 0");
    strangers.into_iter().for_each(|mut link| assert_eq!(link.read(&mut [0]).unwrap_or(0), 0));
    d.tells("kill; run; wait", "breakpoint 0", &[0, 1, 2, 3]);

    let mut local = Debugger::with(&["--listen", "127.0.0.1", "mpiexec.mpich", "-n", "2", &plain("laps.c").path], None);
    local.run("echo");
    assert_eq!(ports(&descendants(local.child.id())[..1]), [0u16; 0]);
}

#[test]
fn the_key_is_in_no_command_line_and_no_rank() {
    let mut d = on_nodes(2, "echo $OMPI_HPD_KEY > key").at("@start");
    let key = d.home.read("key").trim().to_owned();
    assert_eq!(key.len(), 64);
    let has_key =
        |pid: u32, file| String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap()).contains(&key);
    assert!(!descendants(d.child.id()).into_iter().any(|pid| has_key(pid, "cmdline")));
    assert!(!d.pids().into_iter().any(|pid| has_key(pid, "environ")));
    // It also reaches nodes whose launcher passes on no environment.
    on_nodes(2, "unset OMPI_HPD_KEY").at("@start").gives("print laps", "[0:3] 0");
}

#[test]
fn another_build_or_an_address_that_is_not_ours_is_an_error() {
    let (home, program) = (home_with_launcher(2, r#"shift; set -- ./other "$@""#), plain("laps.c"));
    tool(home.command("sh").args(["-c", r#"cp "$0" other; echo >> other"#, HPD]));
    let ended = home.batch(&["--listen", "127.0.0.1", "--launcher", "./launch", &program.path]);
    assert_eq!(ended.status, 1);
    assert_has(&ended.err, &["error: the hpd on node", "is another build"]);
    let ended =
        finish(&mut home.hpd(&["check", "--listen", "192.0.2.1", "--launcher", "./launch", &program.path]), b"");
    assert_eq!(ended.status, 125);
    assert_has(&ended.err, &["cannot listen on 192.0.2.1"]);
}

#[test]
fn simulated_nodes_merge_through_the_tree() {
    let launcher = format!("'{HPD}' as-simulation 100 30");
    let mut d = Debugger::with(&["--listen", "127.0.0.1", "--launcher", &launcher, &plain("idle.c").path], None);
    d.has("run; halt; where -tree", &["[0:2999] #simulated.c#main#40", "[999,1999,2999] #simulated.c#straggler#10"]);
    d.gives("print group", "[0:2999] 0");
}
