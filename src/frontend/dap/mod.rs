//! `hpd dap`: the Debug Adapter Protocol, for editors.
//!
//! The adapter is a client of the service, and the front end of a shell for the debug console. It serves one request
//! at a time. After each request or event it brings the editor's threads, here called rows, up to date.

mod adapter;
mod breakpoint_options;
mod breakpoints;
mod configuration;
mod console;
mod control;
mod editor;
mod error;
mod explanations;
mod expressions;
mod framing;
mod handles;
mod machine;
mod own_breakpoints;
mod requests;
mod rows;
mod shell_link;
mod source_paths;
mod stacks;
mod stop_reasons;
mod stops;
mod variables;
mod waits;
mod watches;

use std::ffi::OsString;
use std::io;

use emmy_dap_types::events::Event;
use emmy_dap_types::requests::{InitializeArguments, PathFormat};
use serde_json::{Value as Json, json};

use adapter::Adapter;
use configuration::Configuration;
use editor::Editor;
use error::{Result, refuse};
use framing::Request;
pub use shell_link::Job;
use shell_link::ShellLink;

/// Reads the words that would follow `hpd` in a shell.
pub type ReadJob = fn(Vec<OsString>) -> std::result::Result<Job, clap::Error>;

/// Serves the editor until it disconnects or goes. While there is a job, an `Adapter` does.
pub fn run(read_job: ReadJob) -> io::Result<()> {
    let (mut editor, home) = (Editor::open()?, std::env::current_dir().unwrap_or_default());
    let (mut last, mut left_over) = (None::<Configuration>, None);
    loop {
        let Some(request) = left_over.take().or_else(|| editor.next_request()) else {
            if editor.is_gone {
                return Ok(());
            }
            let message = editor.incoming.recv().ok();
            editor.take_in(message);
            continue;
        };
        let configuration = match request.command.as_str() {
            "disconnect" => {
                editor.respond(&request, Ok(Json::Null));
                return Ok(());
            }
            "launch" | "attach" if editor.settings.is_some() => {
                Configuration::read(&request.command, &request.arguments)
            }
            "restart" if let Some(last) = &last => last.for_restart(&request.arguments),
            _ => {
                let outcome = answer_without_job(&mut editor, &request);
                editor.respond(&request, outcome);
                continue;
            }
        };
        let opened = configuration.and_then(|configuration| {
            if let Some(directory) = configuration.directory.as_ref().map(|path| home.join(path)) {
                let entered = std::env::set_current_dir(&directory);
                entered.or_else(|error| refuse(format!("cannot enter {}: {error}", directory.display())))?;
            }
            let job = read_job(configuration.words.clone()).or_else(|error| refuse(without_usage(&error)))?;
            let is_new = matches!(job, Job::New(_));
            Ok((ShellLink::open(job, &configuration, &mut editor, request.seq)?, configuration, is_new))
        });
        match opened {
            Err(refusal) => editor.respond(&request, Err(refusal)),
            Ok((links, configuration, is_new)) => {
                editor.respond(&request, Ok(Json::Null));
                editor.event(Event::Initialized);
                last = Some(configuration.clone());
                left_over = Adapter::new(&mut editor, links, configuration, is_new).serve();
            }
        }
    }
}

/// clap's advice on usage is for a shell.
fn without_usage(error: &clap::Error) -> String {
    let text = error.to_string();
    text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ").trim_end().to_owned()
}

fn answer_without_job(editor: &mut Editor, request: &Request) -> Result<Json> {
    match (request.command.as_str(), &editor.settings) {
        ("initialize", None) => {
            let settings: InitializeArguments = request.read()?;
            if !matches!(settings.path_format, None | Some(PathFormat::Path)) {
                return refuse("hpd names sources by paths; set pathFormat to \"path\"");
            }
            editor.settings = Some(settings);
            Ok(requests::capabilities())
        }
        (_, None) => refuse("the first request must be initialize"),
        ("threads", _) => Ok(json!({"threads": []})),
        ("terminate", _) => Ok(Json::Null),
        (command, _) => Err(requests::why_not(command)),
    }
}
