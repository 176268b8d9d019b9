//! The attributes of jobs, queues and nodes, and the syntax of their values.

use serde::{Deserialize, Serialize};

pub const EXECUTION_QUEUE: &str = "batch";
/// It passes every job on to the other.
pub const ROUTING_QUEUE: &str = "route";
pub const MAX_SCRIPT: usize = 16 << 20;
const MAX_NAME: usize = 200;

/// An attribute's value is not well formed.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("`{0}` is not a time: write [[hours:]minutes:]seconds")]
    Time(String),
    #[error("`{0}` does not say what to stage: write file@host:file")]
    Staging(String),
    #[error("the dependency `{0}` is not supported: use after, afterok, afternotok or afterany")]
    Dependency(String),
    #[error("in `{item}`, `{job}` is not a job id")]
    JobId { item: String, job: String },
}

/// In the order in which they were first set. A resource is named as in `Resource_List.nodes`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes(Vec<(String, String)>);

impl Attributes {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|pair| pair.0 == name).map(|pair| pair.1)
    }

    /// Empty if it is not set.
    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        match self.0.iter_mut().find(|pair| pair.0 == name) {
            Some(pair) => pair.1 = value.to_string(),
            None => self.0.push((name.to_owned(), value.to_string())),
        }
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.0.retain(|pair| is_wanted(&pair.0));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The resources under a name such as `Resource_List`.
    pub fn group(&self, group: &str) -> impl Iterator<Item = (&str, &str)> {
        self.iter().filter_map(move |(name, value)| Some((name.strip_prefix(group)?.strip_prefix('.')?, value)))
    }
}

impl<K: AsRef<str>, V: ToString> Extend<(K, V)> for Attributes {
    fn extend<T: IntoIterator<Item = (K, V)>>(&mut self, pairs: T) {
        pairs.into_iter().for_each(|(name, value)| self.set(name.as_ref(), value));
    }
}

impl<K: AsRef<str>, V: ToString> FromIterator<(K, V)> for Attributes {
    fn from_iter<T: IntoIterator<Item = (K, V)>>(pairs: T) -> Self {
        let mut attributes = Self::default();
        attributes.extend(pairs);
        attributes
    }
}

/// The value of `Variable_List`.
pub fn join_variables<'a>(variables: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let escaped = |(name, value)| format!("{name}={value}").replace('\\', r"\\").replace(',', r"\,");
    variables.map(escaped).collect::<Vec<_>>().join(",")
}

pub fn split_variables(list: &str) -> Vec<(String, String)> {
    let (mut items, mut item, mut characters) = (Vec::new(), String::new(), list.chars().chain([',']));
    while let Some(character) = characters.next() {
        match character {
            '\\' => item.extend(characters.next()),
            ',' => items.extend(std::mem::take(&mut item).split_once('=').map(|(a, b)| (a.to_owned(), b.to_owned()))),
            other => item.push(other),
        }
    }
    items
}

/// Reads `[[[days:]hours:]minutes:]seconds`.
pub fn parse_seconds(text: &str) -> Result<u64, ValueError> {
    let (whole, mut units) = (text.split_once('.').map_or(text, |parts| parts.0), [1, 60, 3600, 86_400].into_iter());
    let seconds = whole.rsplit(':').map(|part| Some(u64::from(part.parse::<u32>().ok()?) * units.next()?)).sum();
    Option::ok_or_else(seconds, || ValueError::Time(text.to_owned()))
}

pub fn clock_time(seconds: u64) -> String {
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// Names go into the names of files, and into logs whose fields are divided by `;` and blanks.
pub fn plain_name(name: &str) -> String {
    let name = &name[..name.floor_char_boundary(MAX_NAME)];
    name.replace(|c: char| c.is_whitespace() || c.is_control() || c == '/' || c == ';', "_")
}

/// Clients write a job as `7`, `7.server` or `7.server:port`.
pub fn job_number(id: &str) -> Option<u64> {
    id.split(['.', '@']).next()?.parse().ok()
}

/// The path in `[host:]path`. Every host is this machine.
pub fn without_host(place: &str) -> &str {
    let is_here = |host: &str| host == "localhost" || nix::unistd::gethostname().is_ok_and(|own| own == host);
    place
        .split_once(':')
        .filter(|(host, path)| !host.contains('/') && (path.starts_with('/') || is_here(host)))
        .map_or(place, |parts| parts.1)
}

/// Reads `file@host:stored,...` as the files that the job sees, each with the one that is stored.
pub fn parse_staging(list: &str) -> Result<Vec<(&str, &str)>, ValueError> {
    let pair = |item| {
        let split = str::split_once(item, '@').and_then(|(own, stored)| Some((own, stored.split_once(':')?.1)));
        let split = split.filter(|(own, stored)| !own.is_empty() && !stored.is_empty());
        split.ok_or_else(|| ValueError::Staging(item.to_owned()))
    };
    list.split(',').filter(|item| !item.is_empty()).map(pair).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum After {
    Start,
    Success,
    Failure,
    End,
}

/// Reads `afterok:7:8,afterany:9`.
pub fn parse_dependencies(list: &str) -> Result<Vec<(After, u64)>, ValueError> {
    let mut all = Vec::new();
    for item in list.split(',').filter(|item| !item.is_empty()) {
        let (kind, jobs) = item.split_once(':').unwrap_or((item, ""));
        let after = match kind {
            "after" => After::Start,
            "afterok" => After::Success,
            "afternotok" => After::Failure,
            "afterany" => After::End,
            _ => {
                return Err(ValueError::Dependency(kind.to_owned()));
            }
        };
        for job in jobs.split(':') {
            all.push((
                after,
                job_number(job).ok_or_else(|| ValueError::JobId { item: item.to_owned(), job: job.to_owned() })?,
            ));
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn times_have_up_to_four_parts() {
        assert_eq!(
            ["90", "5:00", "100:00:01.5", "1:0:0:0"].map(|text| parse_seconds(text).unwrap()),
            [90, 300, 360_001, 86_400]
        );
        assert!(["", "1h", "-1", "1:1:1:1:1", "99999999999"].iter().all(|text| parse_seconds(text).is_err()));
    }

    proptest! {
        #[test]
        fn any_value_survives_a_variable_list(a in r#"[a,=\\"\n ]*"#, b: String) {
            let list = join_variables([("A", a.as_str()), ("B", b.as_str())].into_iter());
            prop_assert_eq!(split_variables(&list), [("A".to_owned(), a), ("B".to_owned(), b)]);
        }
    }
}
