//! Who may reach the page. Other users share a login node's loopback, and any site can make a browser call it.

use std::io;

use tungstenite::handshake::server::Request;
use tungstenite::http::header::{HOST, HeaderName, ORIGIN};
use tungstenite::http::uri::Authority;

/// It goes in each address and not in a cookie, which a browser would also send to another user's port.
pub struct Token(String);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("hpd answers only to the names 127.0.0.1, localhost and [::1]")]
    Host,
    #[error("hpd answers only its own page")]
    Origin,
    #[error("this address lacks the token; use the whole of the one that hpd printed")]
    Token,
}

/// `None` if there are none or several.
fn only_header(request: &Request, name: HeaderName) -> Option<&str> {
    let mut all = request.headers().get_all(name).iter();
    all.next().filter(|_| all.next().is_none())?.to_str().ok()
}

impl Token {
    pub fn new() -> io::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        Ok(Self(hex::encode(bytes)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Gives the name of the file that is asked for. The page itself has the empty name.
    pub fn admit<'r>(&self, request: &'r Request) -> Result<&'r str, Denial> {
        // A tunnel may have any port at its near end.
        let is_loopback = |host: &&str| {
            let is_named = |it: Authority| ["127.0.0.1", "localhost", "[::1]"].contains(&&*it.host().to_lowercase());
            !host.contains('@') && host.parse().is_ok_and(is_named)
        };
        let host = only_header(request, HOST).filter(is_loopback).ok_or(Denial::Host)?;
        let origin = only_header(request, ORIGIN).and_then(|it| it.strip_prefix("http://"));
        if request.headers().contains_key(ORIGIN) && origin != Some(host) {
            return Err(Denial::Origin);
        }
        let in_query = || request.uri().query()?.split('&').find_map(|pair| pair.strip_prefix("token="));
        let given = match request.uri().path() {
            "/" => in_query().zip(Some("")),
            path => path.strip_prefix('/').and_then(|rest| rest.split_once('/')),
        };
        let is_right = |(token, _): &(&str, _)| constant_time_eq::constant_time_eq(token.as_bytes(), self.0.as_bytes());
        given.filter(is_right).map(|(_, name)| name).ok_or(Denial::Token)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit(target: &str, headers: &[(&str, &str)]) -> Result<String, Denial> {
        let request = headers.iter().fold(Request::get(target), |request, (name, value)| request.header(*name, *value));
        Token("secret".into()).admit(&request.body(()).unwrap()).map(str::to_owned)
    }

    #[test]
    fn a_request_needs_the_token_a_loopback_name_and_its_own_origin() {
        let here = ("Host", "127.0.0.1:80");
        assert_eq!(admit("/?a=b&token=secret", &[here]).unwrap(), "");
        assert_eq!(
            admit("/secret/a.js", &[("Host", "localhost:9"), ("Origin", "http://localhost:9")]).unwrap(),
            "a.js"
        );
        assert_eq!(admit("/secret/a.js", &[("Host", "[::1]:9")]).unwrap(), "a.js");
        for target in ["/", "/?token=", "/?token=secre", "/?token=secrets", "/a.js?token=secret", "//a.js", "/secret"] {
            assert_eq!(admit(target, &[here]), Err(Denial::Token), "{target}");
        }
        for host in ["", "example.org", "127.0.0.1.example.org", "example.org@localhost", "localhost:1/x"] {
            assert_eq!(admit("/?token=secret", &[("Host", host)]), Err(Denial::Host), "{host}");
        }
        assert_eq!(admit("/?token=secret", &[]), Err(Denial::Host));
        assert_eq!(admit("/?token=secret", &[here, here]), Err(Denial::Host));
        for origin in ["null", "http://127.0.0.1:81", "http://example.org", "https://127.0.0.1:80"] {
            assert_eq!(admit("/secret/socket", &[here, ("Origin", origin)]), Err(Denial::Origin), "{origin}");
        }
    }
}
