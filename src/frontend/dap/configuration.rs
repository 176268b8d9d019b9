//! What `launch` and `attach` take. Either becomes the words that would follow `hpd` in a shell.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::error::{Refusal, Result, refuse};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Configuration {
    /// `launch` or `attach`.
    pub request: String,
    pub words: Vec<OsString>,
    pub directory: Option<PathBuf>,
    /// `None` removes a variable.
    pub environment: BTreeMap<String, Option<String>>,
    pub input: Option<PathBuf>,
    pub stops_on_entry: bool,
}

/// A value, or a list of them.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, a number, or a list of them")]
enum Words {
    One(Word),
    Several(Vec<Word>),
}

/// An editor's variables give numbers as strings, and people write strings as numbers.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a number")]
enum Word {
    Text(String),
    Number(serde_json::Number),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected true, false, \"above\" or \"below\"")]
enum Memory {
    Switch(bool),
    Guards(String),
}

impl From<Word> for String {
    fn from(word: Word) -> Self {
        match word {
            Word::Text(text) => text,
            Word::Number(number) => number.to_string(),
        }
    }
}

/// The arguments of the request. Editors add fields of their own, so unknown ones are no error.
struct Fields<'a>(&'a Json);

impl Fields<'_> {
    fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Option::deserialize(&self.0[name]).map_err(|error| Refusal::Other(format!("\"{name}\" is wrong: {error}")))
    }

    fn word(&self, name: &str) -> Result<Option<String>> {
        Ok(self.get::<Word>(name)?.map(String::from))
    }

    fn list(&self, name: &str) -> Result<Option<Vec<String>>> {
        Ok(self.get(name)?.map(|words| match words {
            Words::One(word) => vec![word.into()],
            Words::Several(words) => words.into_iter().map(String::from).collect(),
        }))
    }

    /// One string is split as a shell would.
    fn command_line(&self, name: &str) -> Result<Option<Vec<String>>> {
        match self.0[name].as_str().map(shell_words::split) {
            Some(split) => split.map(Some).or_else(|error| refuse(format!("\"{name}\" is wrong: {error}"))),
            None => self.list(name),
        }
    }

    fn check_words(&self) -> Result<Vec<String>> {
        let mut words = Vec::from_iter(self.get("strict")?.unwrap_or(false).then(|| "--strict".to_owned()));
        words.extend(self.get("memory")?.and_then(|memory| match memory {
            Memory::Switch(is_on) => is_on.then(|| "--memory".to_owned()),
            Memory::Guards(side) => Some(format!("--memory={side}")),
        }));
        Ok(words)
    }

    fn launch_words(&self) -> Result<Vec<String>> {
        let mut words = self.check_words()?;
        let (ranks, arguments) = (self.word("ranks")?, self.command_line("args")?.unwrap_or_default());
        match (self.word("program")?, self.command_line("job")?) {
            (Some(program), None) => {
                if ranks.as_ref().is_some_and(|ranks| !ranks.parse().is_ok_and(|count: u64| count > 0)) {
                    return refuse("\"ranks\" is wrong: expected a whole number, 1 or more");
                }
                words.extend(ranks.map(|ranks| format!("-n={ranks}")));
                words.extend(["--".to_owned(), program].into_iter().chain(arguments));
            }
            (None, Some(job)) if ranks.is_none() && arguments.is_empty() && !job.is_empty() => words.extend(job),
            (None, None) => return refuse("launch needs \"program\", or \"job\""),
            _ => {
                return refuse("\"job\" holds a whole command line, so \"program\", \"args\" and \"ranks\" go into it");
            }
        }
        Ok(words)
    }

    fn attach_words(&self) -> Result<Vec<String>> {
        let program = self.word("program")?.filter(|_| !self.0["core"].is_null());
        let given = [("pid", "attach"), ("core", "core"), ("resume", "resume"), ("replay", "replay")];
        match given.into_iter().filter(|(name, _)| !self.0[name].is_null()).collect::<Vec<_>>()[..] {
            [("replay", _)] => {
                let alone = self.word("alone")?.map(|rank| format!("--alone={rank}"));
                let directory = self.word("replay")?.filter(|it| !it.is_empty());
                let options = ["replay".to_owned()].into_iter().chain(self.check_words()?).chain(alone);
                Ok(options.chain(["--".to_owned()]).chain(directory).collect())
            }
            [(name, subcommand)] => {
                let start = [subcommand, "--"].map(str::to_owned).into_iter().chain(program);
                Ok(start.chain(self.list(name)?.unwrap_or_default()).collect())
            }
            _ => refuse("attach needs exactly one of \"pid\", \"core\", \"resume\" and \"replay\""),
        }
    }
}

impl Configuration {
    /// A `restart` may bring the configuration as it is now.
    pub fn for_restart(&self, arguments: &Json) -> Result<Self> {
        arguments
            .get("arguments")
            .filter(|it| it.is_object())
            .map_or(Ok(self.clone()), |it| Self::read(&self.request, it))
    }

    pub fn read(request: &str, arguments: &Json) -> Result<Self> {
        let fields = Fields(arguments);
        let words = if request == "launch" { fields.launch_words() } else { fields.attach_words() }?;
        let environment = fields.get::<BTreeMap<String, Option<Word>>>("env")?.unwrap_or_default();
        if let Some(name) = environment.keys().find(|name| name.is_empty() || name.contains('=')) {
            return refuse(format!("\"env\" is wrong: \"{name}\" is no name of a variable"));
        }
        Ok(Self {
            request: request.to_owned(),
            words: words.into_iter().map(OsString::from).collect(),
            directory: fields.get("cwd")?.filter(|path: &PathBuf| !path.as_os_str().is_empty()),
            environment: environment.into_iter().map(|(name, value)| (name, value.map(String::from))).collect(),
            input: fields.get("stdin")?,
            stops_on_entry: fields.get("stopOnEntry")?.unwrap_or(false),
        })
    }
}
