//! A message is its length in four bytes, then its postcard encoding.

use std::io::{self, BufReader, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_MESSAGE: u32 = 1 << 30;

pub fn send(mut link: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - 4).ok().filter(|&length| length <= MAX_MESSAGE);
    frame[..4].copy_from_slice(&length.ok_or_else(|| io::Error::other("message too large"))?.to_le_bytes());
    link.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(mut link: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    link.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    // The buffer grows with what arrives, so a false length allocates nothing.
    let mut body = Vec::with_capacity(length.min(1 << 16) as usize);
    if length > MAX_MESSAGE || link.take(length.into()).read_to_end(&mut body)? < length as usize {
        return Err(io::ErrorKind::InvalidData.into());
    }
    postcard::from_bytes(&body).map_err(io::Error::other)
}

/// Starts a thread that hands each message to `deliver`, and then `None` when the link ends.
pub fn forward<T: DeserializeOwned>(
    link: impl Read + Send + 'static,
    mut deliver: impl FnMut(Option<T>) + Send + 'static,
) -> io::Result<()> {
    let work = move || {
        let mut link = BufReader::new(link);
        while let Ok(message) = receive(&mut link) {
            deliver(Some(message));
        }
        deliver(None);
    };
    std::thread::Builder::new().spawn(work).map(drop)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::inspect::Value;
    use crate::protocol::{FromAgent, ToAgent};

    #[test]
    fn a_value_that_would_overflow_the_stack_is_refused() {
        let innermost = Value::Pointer { address: None, symbol: None, target: Some(Value::Omitted.into()) };
        let encoded = postcard::to_stdvec(&innermost).unwrap();
        let (omitted, pointer) = encoded.split_last().unwrap();
        let nested = |depth| postcard::from_bytes::<Value>(&[pointer.repeat(depth), vec![*omitted]].concat());
        assert!(nested(1_000_000).is_err() && nested(99).is_ok());
    }

    proptest! {
        #[test]
        fn a_message_survives_and_a_cut_one_is_refused(text: String, cut in 1usize..4) {
            let mut wire = Vec::new();
            send(&mut wire, &text).unwrap();
            prop_assert_eq!(receive::<String>(&wire[..]).unwrap(), text);
            prop_assert!(receive::<String>(&wire[..wire.len() - cut]).is_err());
        }

        #[test]
        fn an_unknown_message_is_refused(kind in 100u8..128, rest: Vec<u8>) {
            let wire = [&(rest.len() as u32 + 1).to_le_bytes()[..], &[kind], &rest].concat();
            prop_assert!(receive::<ToAgent>(&wire[..]).is_err() && receive::<FromAgent>(&wire[..]).is_err());
        }
    }
}
