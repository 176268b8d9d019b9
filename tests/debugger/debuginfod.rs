//! Debug files from a real debuginfod server, and from servers that misbehave.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::{Child, Stdio};

use crate::programs::{plain, tool};
use crate::session::{Ended, Home, assert_has, eventually, finish};

/// A stripped program in `home`, whose debug file is in `served/`. Gives its build id.
fn strip(home: &Home) -> String {
    std::fs::create_dir(home.path("served")).unwrap();
    let program = plain("c_values.c").path;
    tool(home.command("objcopy").args(["--only-keep-debug", &program, "served/program.debug"]));
    tool(home.command("objcopy").args(["--strip-all", &program, "program"]));
    let notes = finish(home.command("readelf").args(["-n", "program"]), b"").out;
    notes.split_once("Build ID: ").unwrap().1.lines().next().unwrap().to_owned()
}

fn debug(home: &Home, urls: &str) -> Ended {
    let commands = plain("c_values.c").expand("break @look; run; wait; print grid[1][2]");
    let mut hpd = home.hpd(&["--batch", "-e", &commands, "./program"]);
    finish(hpd.env("DEBUGINFOD_URLS", urls).env("DEBUGINFOD_TIMEOUT", "1").env("NO_PROXY", "*"), b"")
}

fn local_port() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn a_debug_file_comes_from_the_server_and_then_from_the_cache() {
    let home = Home::new();
    let (id, (_, url)) = (strip(&home), local_port());
    let mut server = home.command("debuginfod");
    server.args(["-F", "-d", ":memory:", "-p", url.rsplit(':').next().unwrap(), "served"]).stderr(Stdio::null());
    let server = Server(server.stdout(Stdio::null()).spawn().expect("`make test` installs debuginfod"));
    eventually("the server has the file", || {
        // A client remembers that a file was missing, so each try has a new cache.
        let (mut find, cache) = (home.command("debuginfod-find"), Home::new());
        find.env("DEBUGINFOD_URLS", &url).env("DEBUGINFOD_CACHE_PATH", cache.path("cache")).env("NO_PROXY", "*");
        finish(find.args(["debuginfo", &id]), b"").status == 0
    });
    assert_has(&debug(&home, &format!("{url}/")).out, &["[0] 7\n"]);
    drop(server);
    let cached = debug(&home, &url);
    assert_eq!((cached.status, cached.err.as_str()), (0, ""));
    assert!(home.path(&format!("../.cache/debuginfod_client/{id}/debuginfo")).is_file());
}

#[test]
fn a_silent_server_and_a_wrong_file_are_told_of_and_passed_over() {
    let home = Home::new();
    let id = strip(&home);
    let ((_silent, silent_url), (wrong, wrong_url)) = (local_port(), local_port());
    std::thread::spawn(move || {
        let other = std::fs::read(plain("idle.c").path).unwrap();
        for mut client in wrong.incoming().flatten() {
            assert!(client.read(&mut [0; 4096]).unwrap() > 0);
            write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", other.len()).unwrap();
            client.write_all(&other).unwrap();
        }
    });
    let failed = debug(&home, &format!("{silent_url} {wrong_url}"));
    assert_has(
        &failed.err,
        &[&format!("from {silent_url}: timeout"), "not the debug file of this build", "no debug information"],
    );
    std::fs::create_dir_all(home.path(&format!("mirror/buildid/{id}"))).unwrap();
    std::fs::rename(home.path("served/program.debug"), home.path(&format!("mirror/buildid/{id}/debuginfo"))).unwrap();
    assert_has(&debug(&home, &format!("{wrong_url} file://{}", home.path("mirror").display())).out, &["[0] 7\n"]);
}
