//! Reads a job's script, however it was saved, and finds its directives.

use std::io::Read;

use crate::os::text;
use crate::pbs::MAX_SCRIPT;

#[derive(Debug, thiserror::Error)]
pub(super) enum ScriptError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it is larger than {} MiB", MAX_SCRIPT >> 20)]
    TooLarge,
    #[error("it is empty")]
    Empty,
    #[error("it is not a text file, or it is UTF-16 with no byte-order mark; submit a script in UTF-8")]
    Binary,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum DirectiveError {
    #[error("a quote is not closed")]
    OpenQuote,
    #[error(transparent)]
    Text(#[from] text::TextError),
}

/// As a shell needs it: in UTF-8, with Unix line ends. A script with binary data in it stays as it is.
pub(super) fn read(input: impl Read) -> Result<Vec<u8>, ScriptError> {
    let mut bytes = Vec::new();
    input.take(MAX_SCRIPT as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_SCRIPT {
        return Err(ScriptError::TooLarge);
    }
    let decoded = text::decode(&bytes);
    // A shell takes any bytes, so those that are not text must reach it unchanged.
    let script = match text::check(&decoded) {
        Ok(()) => decoded.as_bytes(),
        Err(_) => bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes),
    };
    let first_line = script.split(|&byte| byte == b'\n').next().unwrap_or_default();
    if script.trim_ascii().is_empty() {
        return Err(ScriptError::Empty);
    } else if first_line.contains(&0) {
        return Err(ScriptError::Binary);
    } else if script.contains(&0) && !first_line.ends_with(b"\r") {
        return Ok(script.into());
    }
    // Where lines end in LF, a CR inside one is the script's own.
    let ends_in_returns = first_line.trim_ascii_end().contains(&b'\r') || !script.contains(&b'\n');
    let lines = script.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let mut script = if script.contains(&b'\n') { lines.collect::<Vec<_>>().join(&b'\n') } else { script.into() };
    script.iter_mut().filter(|byte| ends_in_returns && **byte == b'\r').for_each(|byte| *byte = b'\n');
    Ok(script)
}

/// In `-v A="x,y"` the quotes must last until the list is split.
fn keep_quoted_commas(line: &str) -> String {
    let mut parts = line.split('=');
    let protect = |part: &str| {
        let (quote, other) = [('"', '\''), ('\'', '"')].into_iter().find(|pair| part.starts_with(pair.0))?;
        let (inner, rest) =
            part[1..].split_once(quote).filter(|(inner, _)| inner.contains(',') && !inner.contains(other))?;
        (!rest.starts_with(other)).then(|| format!("{quote}{other}{inner}{other}{quote}{rest}"))
    };
    let first = parts.next().unwrap_or_default().to_owned();
    let is_quoted = first.contains(['"', '\'']);
    parts
        .fold(first, |done, part| format!("{done}={}", protect(part).filter(|_| !is_quoted).as_deref().unwrap_or(part)))
}

/// With the number of its line.
type OnLine<T> = (usize, T);

/// The words of each directive. They count up to the first command.
pub(super) fn directives(script: &[u8], prefix: &str) -> Result<Vec<OnLine<Vec<String>>>, OnLine<DirectiveError>> {
    let (decoded, mut all) = (text::decode(script), Vec::new());
    let mut lines = (1..).zip(decoded.lines().map(str::trim));
    while let Some((number, line)) = lines.next() {
        let Some(rest) = line
            .strip_prefix(prefix)
            .filter(|rest| !prefix.is_empty() && !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        else {
            if line.is_empty() || line.starts_with('#') { continue } else { break }
        };
        let mut whole = rest.to_owned();
        while whole.ends_with('\\') {
            whole.pop();
            whole.extend(lines.next().map(|(_, more)| more));
        }
        // As a word processor or a web page would have left them.
        let plain = whole
            .replace(['“', '”'], "\"")
            .replace(['‘', '’'], "'")
            .replace('\u{a0}', " ")
            .replace(" –", " -")
            .replace(" —", " -");
        let words = shell_words::split(&keep_quoted_commas(&plain)).map_err(|_| (number, DirectiveError::OpenQuote))?;
        words.iter().try_for_each(|word| text::check(word)).map_err(|why| (number, why.into()))?;
        all.push((number, words));
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_script() {
        let plain = "#!/bin/sh\n#PBS -N é\nls\n";
        let wide: Vec<u8> =
            format!("\u{feff}{}", plain.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [
            format!("\u{feff}{plain}").into(),
            plain.replace('\n', "\r\n").into(),
            plain.replace('\n', "\r").into(),
            plain.replacen('\n', "\r", 2).into(),
            wide,
        ] {
            assert_eq!(read(&saved[..]).unwrap(), plain.as_bytes());
        }
        assert_eq!(read(&b"tail -n +2 $0\n\0\r\n"[..]).unwrap(), b"tail -n +2 $0\n\0\r\n");
        assert_eq!(read(&b"# caf\xe9\r\ntr -d '\r'\r\n"[..]).unwrap(), b"# caf\xe9\ntr -d '\r'\n");
        assert!(directives(b"#PBS -N caf\xe9\n", "#PBS").unwrap_err().1.to_string().contains("save it as UTF-8"));
        assert!(directives(b"#PBS -N a # caf\xe9\n", "#PBS").is_ok());
        assert!(read(std::io::repeat(b'x')).is_err());
    }

    #[test]
    fn directives_end_at_the_first_command() {
        let script = "#!/bin/sh\n\n##PBS -h\n#PBS –N “a b” # why\n#PBS -l \\\n nodes=1\nls\n#PBS -V\n";
        let words: Vec<_> =
            directives(script.as_bytes(), "#PBS").unwrap().into_iter().map(|it| (it.0, it.1.join("|"))).collect();
        assert_eq!(words, [(4, "-N|a b".to_owned()), (5, "-l|nodes=1".to_owned())]);
    }
}
