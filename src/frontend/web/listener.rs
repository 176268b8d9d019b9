//! Listens on loopback, and answers each connection with one file or makes it a page's socket.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use tungstenite::handshake::machine::TryParse;
use tungstenite::handshake::server::{Request, create_response, write_response};
use tungstenite::http::{Response, StatusCode};

use super::access::Token;
use super::server::{Server, spawn};
use super::{files, follower, socket};
use crate::commands::{OpenPages, PageServer};
use crate::os::OrLog;
use crate::service::Connector;

const MAX_HEAD: usize = 32 << 10;
const PATIENCE: Duration = Duration::from_secs(10);
/// Connections that have not shown the token. One more ends the oldest, so that idle ones cannot lock the user out.
const MAX_STRANGERS: usize = 64;
const MAX_PAGES: usize = 32;
/// For the pages to hear that the session has ended.
const FAREWELL: Duration = Duration::from_millis(500);
/// With trusted types, the browser refuses to make markup of any string.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

struct Listening {
    server: Arc<Server>,
    port: u16,
    token: Arc<Token>,
}

impl PageServer for Listening {
    fn port(&self) -> u16 {
        self.port
    }

    fn address(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token.as_str())
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        self.server.feed.change(|feed| feed.has_ended = true);
        self.server.feed.wait_while(FAREWELL, |_| self.server.pages.count() > 0);
    }
}

pub fn start(port: Option<u16>, service: Connector, pages: Arc<OpenPages>) -> io::Result<Box<dyn PageServer>> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).map_err(|error| {
        let which = port.map_or("any port".to_owned(), |port| format!("port {port}"));
        io::Error::new(error.kind(), format!("cannot serve the page on {which}: {error}"))
    })?;
    let (port, token, client) = (listener.local_addr()?.port(), Arc::new(Token::new()?), service.connect());
    let server = Server::start(service, client.handle(), pages)?;
    let listening = Listening { server: server.clone(), port, token: token.clone() };
    let following = server.clone();
    spawn(move || follower::follow(client, &following))?;
    spawn(move || accept(&listener, &server, &token))?;
    Ok(Box::new(listening))
}

fn accept(listener: &TcpListener, server: &Arc<Server>, token: &Arc<Token>) {
    let mut strangers = VecDeque::<Weak<TcpStream>>::new();
    for link in listener.incoming() {
        let Ok(link) = link.map(Arc::new).inspect_err(|_| std::thread::sleep(FAREWELL)) else { continue };
        strangers.retain(|it| it.strong_count() > 0);
        if let Some(oldest) = (strangers.len() >= MAX_STRANGERS).then(|| strangers.pop_front()?.upgrade()).flatten() {
            oldest.shutdown(Shutdown::Both).or_log("close an idle connection");
        }
        strangers.push_back(Arc::downgrade(&link));
        let (server, token) = (server.clone(), token.clone());
        spawn(move || _ = answer(link, &server, &token).or_log("answer a browser"))
            .or_log("start a thread for a browser");
    }
}

/// `None` if it is not a GET of HTTP/1.1, or too long.
fn read_request(mut link: &TcpStream) -> io::Result<Option<Request>> {
    let (mut head, mut filled, start) = (vec![0; MAX_HEAD], 0, Instant::now());
    loop {
        link.set_read_timeout(Some(PATIENCE.checked_sub(start.elapsed()).ok_or(io::ErrorKind::TimedOut)?))?;
        let count = link.read(&mut head[filled..])?;
        filled += count;
        match Request::try_parse(&head[..filled]) {
            Ok(None) if count > 0 => {}
            Ok(request) => return Ok(request.map(|it| it.1)),
            Err(_) => return Ok(None),
        }
    }
}

fn respond(mut link: &TcpStream, status: StatusCode, kind: &str, body: &str) -> io::Result<()> {
    let response = Response::builder()
        .status(status)
        .header("Content-Type", format!("{kind}; charset=utf-8"))
        .header("Content-Length", body.len())
        .header("Content-Security-Policy", POLICY)
        .header("Cross-Origin-Opener-Policy", "same-origin")
        .header("Cross-Origin-Resource-Policy", "same-origin")
        .header("Referrer-Policy", "no-referrer")
        .header("X-Content-Type-Options", "nosniff")
        .header("Cache-Control", "no-store")
        .header("Connection", "close");
    let mut bytes = Vec::new();
    write_response(&mut bytes, &response.body(()).map_err(io::Error::other)?).map_err(io::Error::other)?;
    link.write_all(&[&bytes, body.as_bytes()].concat())
}

fn answer(stranger: Arc<TcpStream>, server: &Arc<Server>, token: &Token) -> io::Result<()> {
    let refuse = |status, why: &str| respond(&stranger, status, "text/plain", &format!("{why}\n"));
    stranger.set_write_timeout(Some(PATIENCE))?;
    stranger.set_nodelay(true)?;
    let Some(request) = read_request(&stranger)? else {
        return refuse(StatusCode::BAD_REQUEST, "hpd takes only GET requests of HTTP/1.1, of at most 32 KiB");
    };
    match token.admit(&request).map(|name| (name, files::find(name, token))) {
        Err(denial) => refuse(StatusCode::FORBIDDEN, &denial.to_string()),
        Ok((_, Some((kind, text)))) => respond(&stranger, StatusCode::OK, kind, &text),
        Ok(("socket", _)) if server.pages.count() >= MAX_PAGES => {
            refuse(StatusCode::SERVICE_UNAVAILABLE, &format!("at most {MAX_PAGES} pages can be open on one job"))
        }
        Ok(("socket", _)) => match create_response(&request) {
            Err(error) => refuse(StatusCode::BAD_REQUEST, &error.to_string()),
            Ok(response) => {
                let link = stranger.try_clone()?;
                drop(stranger);
                write_response(&link, &response).map_err(io::Error::other)?;
                socket::serve(link, server)
            }
        },
        Ok(_) => refuse(StatusCode::NOT_FOUND, "the page has no such file"),
    }
}
