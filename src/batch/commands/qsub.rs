//! qsub.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use lexopt::Parser;
use nix::sys::stat::{Mode, umask};

use super::submit_options::Options;
use super::{Failure, Outcome, complain, connect, interactive, job_script};
use crate::os;
use crate::pbs::{EXECUTION_QUEUE, ROUTING_QUEUE, SUBMITTED_VARIABLES, join_variables};

fn warn(text: &str) {
    complain("qsub", &format!("warning: {text}"));
}

fn read_script(path: Option<&Path>) -> Outcome<Vec<u8>> {
    let script = match path {
        Some(path) => File::open(path).map_err(Into::into).and_then(job_script::read),
        None => job_script::read(io::stdin()),
    };
    let name = path.map_or("on standard input".to_owned(), |path| path.display().to_string());
    script.map_err(|why| Failure::Other(format!("cannot read the script {name}: {why}")))
}

pub(super) fn read_directives(script: &[u8], prefix: &str, name: &str) -> Outcome<Options> {
    let (mut options, at) =
        (Options::default(), |line: usize, why: String| Failure::Usage(format!("{name}:{line}: {why}")));
    for (line, words) in job_script::directives(script, prefix).map_err(|(line, why)| at(line, why.to_string()))? {
        options.read(Parser::from_args(words)).map_err(|failure| match failure {
            Failure::Usage(why) | Failure::Other(why) => at(line, why),
            _ => at(line, "that is not an option of a job".to_owned()),
        })?;
        if let Some(word) = &options.script {
            return Err(at(line, format!("`{}` is not an option", word.display())));
        }
    }
    // A script that was written for a cluster names one of that cluster's queues.
    let is_foreign =
        |queue: &mut String| ![EXECUTION_QUEUE, ROUTING_QUEUE].contains(&queue.split('@').next().unwrap_or_default());
    options.ignored.extend(options.queue.take_if(is_foreign).map(|queue| format!("the script's -q {queue}")));
    Ok(options)
}

fn variable_list(options: &Options) -> io::Result<String> {
    let as_text = |(name, value): (OsString, OsString)| {
        let pair = name.to_str().zip(value.to_str()).map(|(name, value)| (name.to_owned(), value.to_owned()));
        pair.ok_or(name)
    };
    let mut all = std::collections::BTreeMap::new();
    for variable in std::env::vars_os()
        .filter(|(name, _)| options.exports_all && !name.as_encoded_bytes().starts_with(b"PBS_"))
        .map(as_text)
    {
        all.extend(variable.inspect_err(|name| warn(&format!("{} is not UTF-8, so it is left out", name.display()))));
    }
    all.extend(options.variables.clone());
    all.extend(
        SUBMITTED_VARIABLES.iter().filter_map(|name| Some((format!("PBS_O_{name}"), std::env::var(name).ok()?))),
    );
    let here = std::env::current_dir()?.into_os_string().into_string();
    let here = here.map_err(|_| io::Error::other("the name of the working directory is not UTF-8"))?;
    all.insert("PBS_O_WORKDIR".to_owned(), options.attributes.get("init_work_dir").map_or(here, str::to_owned));
    all.extend(["PBS_O_HOST", "PBS_O_SERVER"].map(|name| (name.to_owned(), os::host_name())));
    all.extend(std::env::var("TERM").ok().filter(|_| options.is_interactive).map(|term| ("TERM".to_owned(), term)));
    Ok(join_variables(all.iter().map(|(name, value)| (name.as_str(), value.as_str()))))
}

pub(super) fn run(parser: Parser) -> Outcome {
    let mut given = Options::default();
    given.read(parser.clone())?;
    let path = given.script.as_deref().filter(|path| *path != Path::new("-"));
    let script = if given.is_interactive && path.is_none() { Vec::new() } else { read_script(path)? };
    let name = path.and_then(Path::file_name).map_or("STDIN".into(), |name| name.to_string_lossy());
    let prefix = given.prefix.or_else(|| std::env::var("PBS_DPREFIX").ok());
    let mut options = read_directives(&script, prefix.as_deref().unwrap_or("#PBS"), &name)?;
    options.read(parser)?;
    options.ignored.sort();
    options.ignored.dedup();
    options.ignored.iter().for_each(|what| warn(&format!("{what} has no effect here")));

    let mut attributes = options.attributes.clone();
    attributes.set("Job_Name", options.attributes.get("Job_Name").unwrap_or(&name));
    let own_mask = umask(Mode::empty());
    attributes.extend(options.attributes.get("umask").is_none().then(|| ("umask", format!("{:03o}", own_mask.bits()))));
    umask(own_mask);
    for path in ["Output_Path", "Error_Path"].iter().filter_map(|name| options.attributes.get(name)) {
        let directory = Path::new(path).parent().filter(|directory| !directory.is_dir() && !path.contains("$PBS_JOB"));
        directory.inspect(|directory| {
            warn(&format!("{} does not exist; qstat -f will say where the output went", directory.display()))
        });
    }
    attributes.set("Variable_List", variable_list(&options)?);
    let listening = options.is_interactive.then(os::listen).transpose()?;
    attributes.extend(listening.iter().map(|(_, socket)| ("interactive", socket)));
    listening.as_ref().map(|_| interactive::hold_signals()).transpose()?;
    let id = connect()?.submit(options.queue.unwrap_or_default(), attributes, &script)?;
    let id = id.map_err(|refusal| Failure::Refused(refusal, String::new()))?;
    match listening {
        Some((listener, _)) => interactive::attend(&id, &listener),
        None if options.is_quiet => Ok(()),
        None => Ok(writeln!(io::stdout(), "{id}")?),
    }
}
