//! Where other nodes call, and the key that lets them in.

use std::fs::Permissions;
use std::io::{self, Write};
use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use crate::mpi::state_directory;
use crate::protocol::AgentRequest;
use crate::protocol::network::Contact;
use crate::protocol::relay::NodeListener;
use crate::protocol::secure::Key;
use crate::session::{Error, Result, Session};

const KEY_FILE: &str = "key";

/// What a node needs to call the session.
pub(in crate::session) struct Invitation {
    pub contact: Contact,
    pub key: Key,
    /// A file that has the key, for launchers that pass on no environment.
    pub key_file: Option<PathBuf>,
}

fn write_key(key: &Key) -> Option<tempfile::TempDir> {
    let place = state_directory()
        .filter(|place| std::fs::DirBuilder::new().recursive(true).mode(0o700).create(place).is_ok())?;
    let directory =
        tempfile::Builder::new().prefix("key.").permissions(Permissions::from_mode(0o700)).tempdir_in(place).ok()?;
    let mut file =
        std::fs::File::options().write(true).create_new(true).mode(0o600).open(directory.path().join(KEY_FILE)).ok()?;
    file.write_all(key.reveal().as_bytes()).ok().map(|()| directory)
}

impl Session {
    /// Gives `open` the address of `--listen`, if there is one.
    pub(in crate::session) fn listen(
        &self,
        open: impl FnOnce(Option<SocketAddr>) -> io::Result<NodeListener>,
    ) -> Result<NodeListener> {
        let resolve = |name: &str| {
            let mut found = name.to_socket_addrs().or_else(|_| (name, 0).to_socket_addrs())?;
            found.next().ok_or(io::Error::from(io::ErrorKind::NotFound))
        };
        let given = self.options.listen.as_deref();
        given.map(resolve).transpose().and_then(open).map_err(|error| {
            let place = given.unwrap_or("this machine");
            Error::Io(format!("cannot listen on {place}: {error}; give --listen an address of this machine"))
        })
    }

    /// Listens for nodes, with a new key unless some are using the last.
    pub(in crate::session) fn listen_for_nodes(&mut self) -> Result<Invitation> {
        let (listener, key_directory) = match self.cluster.listener.take() {
            Some(open) => open,
            None => {
                let listener = self.listen(|address| self.cluster.hub.listen_for_nodes(address, Key::new()?))?;
                let directory = write_key(&listener.key);
                if let Some(directory) = &directory {
                    self.tell(AgentRequest::Own(directory.path().to_owned()));
                }
                (listener, directory)
            }
        };
        let key_file = key_directory.as_ref().map(|directory| directory.path().join(KEY_FILE));
        let invitation = Invitation { contact: listener.contact.clone(), key: listener.key.clone(), key_file };
        self.cluster.listener = Some((listener, key_directory));
        self.cluster.refusal = None;
        Ok(invitation)
    }

    /// Call when no new node is awaited.
    pub(in crate::session) fn stop_listening_if_unused(&mut self) {
        if self.cluster.nodes.is_empty() {
            self.cluster.listener = None;
            self.cluster.backlog.clear();
            self.count_centrally(false);
        }
    }
}
