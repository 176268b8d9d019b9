//! The options of qsub, from its command line or from a script's directives.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lexopt::{Arg, Parser, ValueExt};

use super::{Failure, Outcome};
use crate::pbs::{Attributes, SIZING, without_host};

/// Options with a value: the letter, and the attribute. The second lot have no effect on one machine.
const HONOURED: [(char, &str); 5] =
    [('N', "Job_Name"), ('A', "Account_Name"), ('S', "Shell_Path_List"), ('j', "Join_Path"), ('F', "job_arguments")];
const WITHOUT_EFFECT: [(char, &str); 7] = [
    ('m', "Mail_Points"),
    ('M', "Mail_Users"),
    ('k', "Keep_Files"),
    ('c', "Checkpoint"),
    ('p', "Priority"),
    ('r', "Rerunable"),
    ('P', "project"),
];
const LACKING: [(&str, &str); 6] = [
    ("tJ", "job arrays"),
    ("a", "a later start"),
    ("u", "another user"),
    ("X", "X11 forwarding"),
    ("x", "an interactive script"),
    ("DT", "a root directory or prologue of the job's own"),
];

#[derive(Default)]
pub(super) struct Options {
    pub attributes: Attributes,
    pub queue: Option<String>,
    pub variables: BTreeMap<String, String>,
    pub exports_all: bool,
    pub is_interactive: bool,
    pub is_quiet: bool,
    pub prefix: Option<String>,
    pub script: Option<PathBuf>,
    /// What was accepted and has no effect.
    pub ignored: Vec<String>,
}

/// At the commas that are outside quotes, which go.
fn split_list(list: &str) -> Vec<String> {
    let (mut items, mut item, mut quote) = (Vec::new(), String::new(), None);
    for character in list.chars() {
        match (character, quote) {
            ('"' | '\'', None) if item.ends_with('=') => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            (',', None) => items.push(std::mem::take(&mut item)),
            _ => item.push(character),
        }
    }
    items.into_iter().chain([item]).filter(|item| !item.trim().is_empty()).collect()
}

/// A part with no `=` continues the value before it, as in `depend=afterok:1,afterany:2`.
fn split_settings(list: &str) -> Outcome<Vec<(String, String)>> {
    let mut settings: Vec<(String, String)> = Vec::new();
    for item in split_list(list) {
        match (item.split_once('='), settings.last_mut()) {
            (Some((name, value)), _) => settings.push((name.trim().to_owned(), value.trim().to_owned())),
            (None, Some((_, value))) => value.extend([",", item.trim()]),
            (None, None) => return Err(Failure::Usage(format!("`{item}` is not name=value"))),
        }
    }
    Ok(settings)
}

fn absolute(path: &str) -> Outcome<String> {
    Ok(std::path::absolute(path).map_err(|_| Failure::Usage("a path is empty".to_owned()))?.display().to_string())
}

/// No shell has been through a directive.
fn output_path(place: &str) -> Outcome<String> {
    let (place, home) = (without_host(place), std::env::var("HOME").unwrap_or_default());
    let starts =
        [("$PBS_O_WORKDIR", "."), ("${PBS_O_WORKDIR}", "."), ("$HOME", &home), ("${HOME}", &home), ("~", &home)];
    let expand =
        |&(name, value): &(&str, &str)| Some(format!("{value}/{}", place.strip_prefix(name)?.strip_prefix('/')?));
    absolute(starts.iter().find_map(expand).as_deref().unwrap_or(place))
}

impl Options {
    /// What comes later overrides what came before.
    pub fn read(&mut self, mut parser: Parser) -> Outcome {
        while let Some(argument) = parser.next()? {
            let letter = match argument {
                Arg::Short(letter) => letter,
                Arg::Value(path) if self.script.is_none() => {
                    self.script = Some(path.into());
                    continue;
                }
                other => return Err(other.unexpected().into()),
            };
            self.read_option(letter, || Ok(parser.value()?.string()?))?;
        }
        Ok(())
    }

    fn read_option(&mut self, letter: char, mut value: impl FnMut() -> Outcome<String>) -> Outcome {
        let find = |table: &[(char, &'static str)]| table.iter().find(|row| row.0 == letter).map(|row| row.1);
        match letter {
            'h' => self.attributes.set("Hold_Types", "u"),
            'V' => self.exports_all = true,
            'I' => self.is_interactive = true,
            'z' => self.is_quiet = true,
            'n' | 'f' => self.ignored.push(format!("-{letter}")),
            'q' => self.queue = Some(value()?),
            'C' => self.prefix = Some(value()?),
            'o' => self.attributes.set("Output_Path", output_path(&value()?)?),
            'e' => self.attributes.set("Error_Path", output_path(&value()?)?),
            'd' | 'w' => {
                let directory = absolute(&value()?)?;
                if !std::path::Path::new(&directory).is_dir() {
                    return Err(Failure::Other(format!("{directory} is not a directory")));
                }
                self.attributes.set("init_work_dir", directory);
            }
            'v' => split_list(&value()?).iter().for_each(|item| self.export(item)),
            'l' => self.add_resources(&value()?),
            'W' => {
                split_settings(&value()?)?.into_iter().try_for_each(|(name, value)| self.add_attribute(&name, value))?
            }
            _ if let Some(attribute) = find(&HONOURED) => self.attributes.set(attribute, value()?),
            _ if let Some(attribute) = find(&WITHOUT_EFFECT) => {
                let value = value()?;
                // No mail, no checkpoint and no rerun is what happens here.
                self.ignored.extend((value != "n").then(|| format!("-{letter}")));
                self.attributes.set(attribute, value);
            }
            _ => {
                let lacking = LACKING.iter().find(|row| row.0.contains(letter)).map(|row| format!(" ({})", row.1));
                return Err(Failure::Usage(format!("-{letter}{} is not supported", lacking.unwrap_or_default())));
            }
        }
        Ok(())
    }

    fn export(&mut self, item: &str) {
        let (name, value) = item.split_once('=').map_or((item, None), |(name, value)| (name, Some(value.to_owned())));
        match value.or_else(|| std::env::var(name.trim()).ok()) {
            Some(value) => drop(self.variables.insert(name.trim().to_owned(), value)),
            None => self.ignored.push(format!("-v {name}, which is not set,")),
        }
    }

    fn add_resources(&mut self, list: &str) {
        let split = |item: &String| {
            item.split_once('=').map_or((item.trim().to_owned(), "true".to_owned()), |(name, value)| {
                (name.trim().to_owned(), value.trim().to_owned())
            })
        };
        let resources: Vec<_> = split_list(list).iter().map(split).collect();
        let is_sizing = |name: &str| SIZING[..3].contains(&name);
        if resources.iter().any(|(name, _)| is_sizing(name)) {
            self.attributes.retain(|name| !name.strip_prefix("Resource_List.").is_some_and(is_sizing));
        }
        for (name, value) in resources {
            let has_effect = SIZING.contains(&name.as_str()) || name == "walltime" || name == "place";
            self.ignored.extend((!has_effect).then(|| format!("-l {name}")));
            self.attributes.set(&format!("Resource_List.{name}"), value);
        }
    }

    fn add_attribute(&mut self, name: &str, value: String) -> Outcome {
        match name {
            "depend" | "stagein" | "stageout" => {
                let earlier =
                    self.attributes.get(name).filter(|earlier| *earlier != value).map(|earlier| format!("{earlier},"));
                self.attributes.set(name, earlier.unwrap_or_default() + &value);
            }
            "umask" => self.attributes.set(name, value),
            "group_list" | "x" => self.ignored.push(format!("-W {name}")),
            _ => return Err(Failure::Usage(format!("-W {name} is not supported"))),
        }
        Ok(())
    }
}
