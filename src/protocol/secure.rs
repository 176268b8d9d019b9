//! The authenticated, encrypted channel between nodes: Noise with a key that is made for the job.
//!
//! A record is its length in two bytes, then its ciphertext. An empty one only shows that its sender is alive.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use snow::{HandshakeState, StatelessTransportState};

const PATTERN: &str = "Noise_NNpsk0_25519_ChaChaPoly_BLAKE2s";
const TAG_LENGTH: usize = 16;
const MAX_RECORD: usize = u16::MAX as usize;
const MAX_GREETING: usize = 512;
/// A peer that has sent nothing for this long is lost. A handshake must be over within it too.
pub const SILENCE: Duration = Duration::from_secs(6);

/// It has no `Debug` or `Display`, so that it cannot slip into a message.
#[derive(Clone)]
pub struct Key([u8; 32]);

impl Key {
    pub fn new() -> io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map(|()| Self(bytes)).map_err(|error| io::Error::other(error.to_string()))
    }

    pub fn reveal(&self) -> String {
        hex::encode(self.0)
    }

    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(hex::decode(text.trim()).ok()?.try_into().ok()?))
    }

    fn handshake(&self, is_caller: bool) -> Result<HandshakeState, snow::Error> {
        let builder = snow::Builder::new(PATTERN.parse()?).psk(0, &self.0)?;
        if is_caller { builder.build_initiator() } else { builder.build_responder() }
    }
}

/// Tells this binary from any other. Messages are laid out by the build, so both ends must be the same one.
pub fn build() -> &'static str {
    static BUILD: LazyLock<String> = LazyLock::new(|| {
        let image = std::fs::read("/proc/self/exe").unwrap_or_default();
        format!("{}+{:08x}", env!("CARGO_PKG_VERSION"), crc32fast::hash(&image))
    });
    &BUILD
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the hpd on {host} is another build ({theirs}) than the one that runs the session ({ours}); put the same binary at the same path on every node"
    )]
    OtherBuild { host: String, theirs: String, ours: String },
    #[error(transparent)]
    Failed(#[from] io::Error),
}

impl From<snow::Error> for Refusal {
    fn from(_: snow::Error) -> Self {
        io::Error::new(io::ErrorKind::PermissionDenied, "the peer does not have this job's key").into()
    }
}

/// One direction of a channel.
pub struct Half {
    socket: Arc<TcpStream>,
    cipher: Arc<StatelessTransportState>,
    records: u64,
    unread: io::Cursor<Vec<u8>>,
}

pub struct Channel {
    pub incoming: Half,
    pub outgoing: Half,
}

fn write_record(mut socket: &TcpStream, record: &[u8]) -> io::Result<()> {
    socket.write_all(&[&(record.len() as u16).to_le_bytes(), record].concat())
}

fn read_record(mut source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut length = [0; 2];
    source.read_exact(&mut length)?;
    let length = Some(u16::from_le_bytes(length).into()).filter(|&length| length <= limit);
    let mut record = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    source.read_exact(&mut record).map(|()| record)
}

/// A peer that drips bytes gets no more time than one that says nothing.
struct Hurried<'a>(&'a TcpStream, Instant);

impl Read for Hurried<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = SILENCE.checked_sub(self.1.elapsed()).filter(|left| !left.is_zero());
        self.0.set_read_timeout(Some(left.ok_or(io::ErrorKind::TimedOut)?))?;
        self.0.read(buffer)
    }
}

fn greet(socket: &TcpStream, handshake: &mut HandshakeState, text: &str) -> Result<(), Refusal> {
    let mut record = [0; MAX_GREETING];
    let length = handshake.write_message(text.as_bytes(), &mut record)?;
    Ok(write_record(socket, &record[..length])?)
}

fn greeting(socket: &TcpStream, handshake: &mut HandshakeState) -> Result<String, Refusal> {
    let (record, mut text) = (read_record(Hurried(socket, Instant::now()), MAX_GREETING)?, [0; MAX_GREETING]);
    let length = handshake.read_message(&record, &mut text)?;
    Ok(String::from_utf8_lossy(&text[..length]).into_owned())
}

impl Channel {
    pub fn call(socket: TcpStream, key: &Key, host: &str) -> Result<Self, Refusal> {
        let mut handshake = key.handshake(true)?;
        greet(&socket, &mut handshake, &format!("{} {host}", build()))?;
        match greeting(&socket, &mut handshake)? {
            ours if ours != build() => {
                Err(Refusal::OtherBuild { host: host.to_owned(), theirs: build().to_owned(), ours })
            }
            _ => Self::over(socket.into(), handshake),
        }
    }

    pub fn answer(socket: Arc<TcpStream>, key: &Key) -> Result<Self, Refusal> {
        let mut handshake = key.handshake(false)?;
        let said = greeting(&socket, &mut handshake)?;
        greet(&socket, &mut handshake, build())?;
        match said.split_once(' ').unwrap_or_default() {
            (theirs, _) if theirs == build() => Self::over(socket, handshake),
            (theirs, host) => {
                Err(Refusal::OtherBuild { host: host.to_owned(), theirs: theirs.to_owned(), ours: build().to_owned() })
            }
        }
    }

    fn over(socket: Arc<TcpStream>, handshake: HandshakeState) -> Result<Self, Refusal> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(SILENCE))?;
        let cipher = Arc::new(handshake.into_stateless_transport_mode()?);
        let half = || Half { socket: socket.clone(), cipher: cipher.clone(), records: 0, unread: Default::default() };
        Ok(Self { incoming: half(), outgoing: half() })
    }
}

impl Half {
    pub fn socket(&self) -> &TcpStream {
        &self.socket
    }

    pub fn close(&self, direction: Shutdown) {
        // It fails only if the other end has closed already.
        _ = self.socket.shutdown(direction);
    }

    fn next_nonce(&mut self) -> u64 {
        self.records += 1;
        self.records - 1
    }
}

impl Read for Half {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.position() == self.unread.get_ref().len() as u64 {
            let (record, nonce) = (read_record(&*self.socket, MAX_RECORD)?, self.next_nonce());
            let mut plain = vec![0; record.len()];
            let length =
                self.cipher.read_message(nonce, &record, &mut plain).map_err(|_| io::ErrorKind::InvalidData)?;
            plain.truncate(length);
            self.unread = io::Cursor::new(plain);
        }
        self.unread.read(buffer)
    }
}

impl Write for Half {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (bytes, nonce) = (&bytes[..bytes.len().min(MAX_RECORD - TAG_LENGTH)], self.next_nonce());
        let mut record = vec![0; bytes.len() + TAG_LENGTH];
        self.cipher.write_message(nonce, bytes, &mut record).map_err(io::Error::other)?;
        write_record(&self.socket, &record).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    fn meet(ours: &Key, theirs: &Key) -> (Result<Channel, Refusal>, Result<Channel, Refusal>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let socket = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        build();
        std::thread::scope(|scope| {
            let caller = scope.spawn(|| Channel::call(socket, theirs, "here"));
            (Channel::answer(listener.accept().unwrap().0.into(), ours), caller.join().unwrap())
        })
    }

    #[test]
    fn only_the_same_key_gets_through_and_only_what_it_sealed() {
        let key = Key::new().unwrap();
        assert!(matches!(meet(&key, &Key::new().unwrap()), (Err(_), Err(_))));
        let (Ok(mut ours), Ok(mut theirs)) = meet(&key, &Key::parse(&key.reveal()).unwrap()) else { panic!() };
        let (sent, mut got) = (vec![7; 70_000], vec![0; 70_000]);
        assert_eq!(theirs.outgoing.write(&[]).unwrap(), 0);
        std::thread::scope(|scope| {
            scope.spawn(|| theirs.outgoing.write_all(&sent).unwrap());
            ours.incoming.read_exact(&mut got).unwrap();
        });
        assert_eq!(got, sent);
        write_record(theirs.outgoing.socket(), &[0; 40]).unwrap();
        assert_eq!(ours.incoming.read(&mut got).unwrap_err().kind(), io::ErrorKind::InvalidData);
    }
}
