//! DIS, the encoding of every PBS protocol: integers and counted strings in ASCII, with no separators.

use std::io::{self, BufRead, Read};

/// DIS has no framing, so this is all that bounds what a peer can make us hold.
pub const MAX_MESSAGE: u64 = 32 << 20;
const MAX_DIGITS: u64 = 20;

pub fn garbled(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}

/// Reads one message.
pub struct Reader<R>(io::Take<R>);

impl<R: BufRead> Reader<R> {
    pub fn new(input: R) -> Self {
        Self(input.take(MAX_MESSAGE))
    }

    pub fn limit(&mut self, bytes: u64) {
        self.0.set_limit(bytes);
    }

    pub fn peek(&mut self) -> io::Result<u8> {
        self.0.fill_buf()?.first().copied().ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    pub fn skip(&mut self) {
        self.0.consume(1);
    }

    fn digits(&mut self, count: u64) -> io::Result<u64> {
        (0..count).try_fold(0u64, |value, _| {
            let digit = char::from(self.peek()?).to_digit(10).ok_or_else(|| garbled("expected a digit"))?;
            self.skip();
            value
                .checked_mul(10)
                .and_then(|it| it.checked_add(digit.into()))
                .ok_or_else(|| garbled("too large a number"))
        })
    }

    /// Each count of digits is preceded by the count of its own, unless that is 1.
    pub fn integer<T: TryFrom<i128>>(&mut self) -> io::Result<T> {
        let mut count = 1;
        while !matches!(self.peek()?, b'+' | b'-') {
            let next = self.digits(count)?;
            count =
                Some(next).filter(|&next| next > count && next <= MAX_DIGITS).ok_or_else(|| garbled("a bad count"))?;
        }
        let sign = if self.peek()? == b'-' { -1 } else { 1 };
        self.skip();
        T::try_from(sign * i128::from(self.digits(count)?)).map_err(|_| garbled("a number out of range"))
    }

    pub fn bytes(&mut self) -> io::Result<Vec<u8>> {
        let (length, mut bytes) = (self.integer()?, Vec::new());
        if length > self.0.limit() {
            return Err(garbled("too long a string"));
        }
        let count = (&mut self.0).take(length).read_to_end(&mut bytes)?;
        if count as u64 == length { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    pub fn text(&mut self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).into_owned())
    }

    /// A count of at most `limit`, and so many items.
    pub fn list<T>(&mut self, limit: u32, mut item: impl FnMut(&mut Self) -> io::Result<T>) -> io::Result<Vec<T>> {
        let count = Some(self.integer()?).filter(|&count| count <= limit).ok_or_else(|| garbled("too long a list"))?;
        (0..count).map(|_| item(self)).collect()
    }
}

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn integer(mut self, value: impl Into<i128>) -> Self {
        let value = value.into();
        let (mut text, mut newest) = (format!("{value:+}"), value.unsigned_abs().to_string());
        while newest.len() > 1 {
            newest = newest.len().to_string();
            text.insert_str(0, &newest);
        }
        self.0.extend(text.bytes());
        self
    }

    pub fn count(self, count: usize) -> Self {
        self.integer(count as u64)
    }

    pub fn text(self, text: impl AsRef<[u8]>) -> Self {
        let mut writer = self.count(text.as_ref().len());
        writer.0.extend(text.as_ref());
        writer
    }

    pub fn list<T>(self, items: &[T], item: impl FnMut(Self, &T) -> Self) -> Self {
        items.iter().fold(self.count(items.len()), item)
    }

    pub fn send(self, mut link: impl io::Write) -> io::Result<()> {
        link.write_all(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn integers_are_as_torque_writes_them() {
        let known = [(0, "+0"), (-5, "-5"), (10, "2+10"), (-250, "3-250"), (1234567890, "210+1234567890")];
        for (value, text) in known.into_iter().chain([(i128::from(u64::MAX), "220+18446744073709551615")]) {
            assert_eq!(Writer::default().integer(value).0, text.as_bytes());
            assert_eq!(Reader::new(text.as_bytes()).integer::<i128>().unwrap(), value);
        }
    }

    #[test]
    fn false_lengths_and_endless_counts_are_refused() {
        for text in
            ["9+999999999abc", "+5abc", "-1a", "221+000000000000000000001", "220+99999999999999999999", "0+", "x"]
        {
            assert!(Reader::new(text.as_bytes()).bytes().is_err(), "{text}");
        }
        assert!(Reader::new(io::BufReader::new(io::repeat(b'1'))).integer::<u8>().is_err());
    }

    proptest! {
        #[test]
        fn values_survive(value: i64, bytes: Vec<u8>) {
            let wire = Writer::default().integer(value).text(&bytes).0;
            let mut reader = Reader::new(&wire[..]);
            prop_assert_eq!((reader.integer::<i64>().unwrap(), reader.bytes().unwrap()), (value, bytes));
        }
    }
}
