//! Listens for nodes, and calls. Whoever lacks the key gets no further than the handshake.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use crossbeam::channel::unbounded;
use nix::sys::socket;

use super::events::{Deliver, HubEvent};
use crate::os::OrLog;
use crate::protocol::network::Contact;
use crate::protocol::secure::{Channel, Key, Refusal, SILENCE};
use crate::protocol::serve_callers;

/// Dropping it stops the listening.
pub struct NodeListener {
    listener: Arc<TcpListener>,
    pub contact: Contact,
    pub key: Key,
}

/// A node cannot know which of them it can reach, so it tries all.
fn own_addresses() -> Vec<IpAddr> {
    let interfaces = nix::ifaddrs::getifaddrs().into_iter().flatten();
    interfaces.filter_map(|interface| Some(interface.address?.as_sockaddr_in()?.ip().into())).collect()
}

fn admit(socket: Arc<TcpStream>, key: &Key, deliver: &Deliver) {
    match Channel::answer(socket, key) {
        Ok(channel) => deliver(HubEvent::Called(channel.into())),
        Err(refusal @ Refusal::OtherBuild { .. }) => deliver(HubEvent::Refused(refusal.to_string())),
        Err(Refusal::Failed(error)) => tracing::debug!(%error, "a caller failed the handshake"),
    }
}

impl NodeListener {
    /// With no address, on every IPv4 interface.
    pub fn open(address: Option<SocketAddr>, key: Key, deliver: Deliver) -> io::Result<Self> {
        let listener = Arc::new(TcpListener::bind(address.unwrap_or((Ipv4Addr::UNSPECIFIED, 0).into()))?);
        socket::listen(&*listener, socket::Backlog::MAXALLOWABLE)?;
        let bound = listener.local_addr()?;
        let addresses = if bound.ip().is_unspecified() { own_addresses() } else { vec![bound.ip()] };
        let opened =
            Self { listener: listener.clone(), contact: Contact { addresses, port: bound.port() }, key: key.clone() };
        serve_callers(listener, move |socket, _| {
            admit(socket, &key, &deliver);
            Ok(())
        })?;
        Ok(opened)
    }

    pub fn is_own_address(address: IpAddr) -> bool {
        address.is_loopback() || own_addresses().contains(&address)
    }
}

impl Drop for NodeListener {
    fn drop(&mut self) {
        socket::shutdown(self.listener.as_raw_fd(), socket::Shutdown::Both).or_log("stop listening");
    }
}

/// The first of the addresses to answer with the key. The error is the one that says most.
pub fn call(contact: &Contact, key: &Key, host: &str) -> Result<Channel, Refusal> {
    let (sender, outcomes) = unbounded();
    for &address in &contact.addresses {
        let (address, key, host, sender) =
            (SocketAddr::new(address, contact.port), key.clone(), host.to_owned(), sender.clone());
        let attempt = move || Channel::call(TcpStream::connect_timeout(&address, SILENCE / 2)?, &key, &host);
        // Nobody receives once another address has answered.
        std::thread::Builder::new().spawn(move || _ = sender.send(attempt()))?;
    }
    drop(sender);
    let mut failure = io::Error::from(io::ErrorKind::ConnectionRefused);
    for outcome in outcomes {
        match outcome {
            Err(Refusal::Failed(error)) if error.kind() == io::ErrorKind::ConnectionRefused => {}
            Err(Refusal::Failed(error)) => failure = error,
            decided => return decided,
        }
    }
    Err(failure.into())
}
