//! What is logged and where, as the user gives it and as hpd's processes pass it on.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::{LevelFilter, ParseError};

const FILTER_OPTION: &str = "--log=";
const FILE_OPTION: &str = "--log-file=";

#[derive(Debug, PartialEq, Eq)]
pub struct Settings {
    filter: String,
    /// Absolute, and without links, so that it is the same file for every process.
    file: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("HPD_LOG is not a filter such as debug or hpd::agent=trace: {0}")]
    Syntax(#[from] ParseError),
    #[error("HPD_LOG names `{0}`, which is neither a level such as debug nor a module such as hpd::agent")]
    Target(String),
    #[error("cannot write to HPD_LOG_FILE, {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
}

/// Neither this nor a later write waits for the reader of a named pipe.
pub(super) fn open_to_append(path: &Path, creates: bool) -> io::Result<File> {
    File::options().append(true).create(creates).mode(0o600).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)
}

/// Percent-encoding, because some launchers hand their words to a shell unquoted.
fn encode(bytes: &[u8]) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte);
    bytes.iter().map(|&byte| if is_plain(byte) { char::from(byte).into() } else { format!("%{byte:02x}") }).collect()
}

fn decode(text: &str) -> Option<Vec<u8>> {
    let mut parts = text.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    Some(bytes)
}

impl Settings {
    /// `None` if the user wants no log. Creates the file.
    pub fn from_environment() -> Result<Option<Self>, SettingsError> {
        let read = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let (filter, file) = match (read("HPD_LOG"), read("HPD_LOG_FILE").map(PathBuf::from)) {
            (None, None) => return Ok(None),
            (filter, file) => (filter.map_or("debug".to_owned(), |it| it.to_string_lossy().into_owned()), file),
        };
        // Each process has a standard error of its own, and with no file all lines go to the user's.
        let file = file.filter(|path| path.as_os_str() != "/dev/stderr");
        let settings = Self { filter, file: None };
        settings.filter()?;
        if let Some(target) = settings.foreign_target() {
            return Err(SettingsError::Target(target.to_owned()));
        }
        let create = |path: PathBuf| {
            let real = open_to_append(&path, true).and_then(|_| path.canonicalize());
            real.map_err(|error| SettingsError::File(path, error))
        };
        Ok(Some(Self { file: file.map(create).transpose()?, ..settings }))
    }

    /// The syntax takes a misspelt level for a module, which would give an empty log and no explanation.
    fn foreign_target(&self) -> Option<&str> {
        let mut targets = self.filter.split(',').filter_map(|directive| directive.split(['=', '[']).next());
        targets.find(|it| !it.is_empty() && it.parse::<LevelFilter>().is_err() && it.split("::").next() != Some("hpd"))
    }

    /// Removes what `arguments` made from the options that follow the role. `words` is a whole command line.
    pub fn take_from(words: &mut Vec<OsString>) -> Option<Self> {
        let mut take = |option: &str| {
            let options = words.iter().enumerate().skip(2).map_while(|(index, word)| Some((index, word.to_str()?)));
            let (index, value) = options
                .take_while(|(_, word)| word.starts_with("--") && *word != "--")
                .find_map(|(index, word)| Some((index, decode(word.strip_prefix(option)?)?)))?;
            words.remove(index);
            Some(value)
        };
        let (filter, file) = (take(FILTER_OPTION), take(FILE_OPTION));
        Some(Self { filter: String::from_utf8(filter?).ok()?, file: file.map(|path| OsString::from_vec(path).into()) })
    }

    pub(super) fn arguments(&self) -> Vec<String> {
        let file = self.file.iter().map(|path| format!("{FILE_OPTION}{}", encode(path.as_os_str().as_bytes())));
        [format!("{FILTER_OPTION}{}", encode(self.filter.as_bytes()))].into_iter().chain(file).collect()
    }

    pub(super) fn filter(&self) -> Result<EnvFilter, ParseError> {
        EnvFilter::builder().parse(&self.filter)
    }

    pub(super) fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn any_settings_pass_through_a_shell_and_leave_the_programs_words(filter: String, file: Option<Vec<u8>>) {
            let settings = Settings { filter, file: file.map(|path| OsString::from_vec(path).into()) };
            let own = settings.arguments().join(" ");
            prop_assert!(own.chars().all(|c| c.is_ascii_alphanumeric() || "/._-=% ".contains(c)));
            let split = |line: &str| line.split(' ').map(OsString::from).collect::<Vec<_>>();
            let mut words = split(&format!("hpd stub --index=0 {own} program --log=x --log-file=y"));
            prop_assert_eq!(Settings::take_from(&mut words), Some(settings));
            prop_assert_eq!(words, split("hpd stub --index=0 program --log=x --log-file=y"));
        }
    }
}
