//! Reads a job's script, however it was saved, and finds its directives.

use std::io::Read;

use crate::commands::ScriptReader;
use crate::pbs::MAX_SCRIPT;

/// As a shell needs it. A script that already has Unix line ends stays as it is, since it may carry binary data.
pub(super) fn read(input: impl Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    input.take(MAX_SCRIPT as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() > MAX_SCRIPT {
        return Err(format!("it is larger than {} MiB", MAX_SCRIPT >> 20));
    } else if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return ScriptReader::new(&bytes[..])
            .map(|line| Ok(line? + "\n"))
            .collect::<Result<String, String>>()
            .map(Into::into);
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    if bytes.trim_ascii().is_empty() {
        return Err("it is empty".to_owned());
    } else if bytes.iter().take_while(|&&byte| byte != b'\n').any(|&byte| byte == 0) {
        return Err("it is not a text file; submit a script that runs it".to_owned());
    } else if !bytes.contains(&b'\n') {
        return Ok(bytes.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect());
    } else if bytes.contains(&0) && !bytes.split(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r"))
    {
        return Ok(bytes.into());
    }
    let lines: Vec<&[u8]> =
        bytes.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
    Ok(lines.join(&b'\n'))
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
pub(super) fn directives(script: &[u8], prefix: &str) -> Result<Vec<OnLine<Vec<String>>>, OnLine<String>> {
    let (text, mut all) = (String::from_utf8_lossy(script), Vec::new());
    let mut lines = (1..).zip(text.lines().map(str::trim));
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
        all.push((
            number,
            shell_words::split(&keep_quoted_commas(&plain))
                .map_err(|_| (number, "a quote is not closed".to_owned()))?,
        ));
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
            wide,
        ] {
            assert_eq!(read(&saved[..]).unwrap(), plain.as_bytes());
        }
        assert_eq!(read(&b"tail -n +2 $0\n\0\r\n"[..]).unwrap(), b"tail -n +2 $0\n\0\r\n");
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
