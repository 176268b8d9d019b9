//! What `--web` prints, and its port. `tests/web/` has the tests of the page.

use std::net::TcpListener;

use serde_json::Value;

use crate::programs::plain;
use crate::session::{Home, assert_has, finish};

#[test]
fn the_address_is_printed_with_a_tunnel_on_a_remote_login_and_is_never_logged() {
    let (home, program) = (Home::new().with("SSH_CONNECTION", ""), plain("idle.c"));
    home.write(".hpdinit", "log session.log -output\nset VERBOSE = ERR\n");
    let local = finish(home.hpd(&["--batch", "--web", &program.path]).env("HPD_LOG", "trace"), b"");
    let token = local.out.split_once("/?token=").unwrap().1.lines().next().unwrap();
    assert_eq!((local.status, token.len(), local.out.contains("ssh")), (0, 32, false));
    assert!(!local.err.contains(token) && !home.read("session.log").contains(token));

    let home = Home::new().with("SSH_CONNECTION", "192.0.2.1 5 192.0.2.2 22").with("USER", "me");
    let remote = home.batch(&["--format", "json", "--web", &program.path]);
    let mut events = remote.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let event = events.find(|it| it["event"] == "web").unwrap();
    let (port, other) = event["url"].as_str().unwrap()["http://127.0.0.1:".len()..].split_once("/?token=").unwrap();
    assert_has(event["tunnel"].as_str().unwrap(), &[&format!("ssh -N -L {port}:127.0.0.1:{port} me@")]);
    assert_ne!(token, other);
}

#[test]
fn a_port_in_use_is_refused_before_the_job_starts() {
    let (home, taken) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port().to_string();
    let refused = home.batch(&["--web-port", &port, "-e", "run; wait", "/bin/touch", "ran"]);
    assert_has(&refused.err, &[&format!("error: cannot serve the page on port {port}: Address already in use")]);
    assert_eq!((refused.status, home.path("ran").exists()), (1, false));
    assert_has(&home.batch(&["--web-port", "65536"]).err, &["65536 is not in 1..=65535"]);
}

#[test]
fn the_ranks_inherit_no_socket_of_the_server() {
    let sockets = |words: &[&str]| {
        let ended = Home::new().batch(&[words, &["-e", "run; wait", "/bin/ls", "-l", "/proc/self/fd/"]].concat());
        assert_has(&ended.out, &[" 0 -> ", "exited with status 0"]);
        ended.out.matches("socket:").count()
    };
    assert_eq!(sockets(&["--web"]), sockets(&[]));
}
