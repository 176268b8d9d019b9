//! `list`, and what a location without a file means.

use std::sync::Arc;

use crate::actionpoints::Located;
use crate::actionpoints::python::SCRIPT;
use crate::commands::failure::{Failure, Outcome, fail};
use crate::commands::grammar::Invocation;
use crate::commands::line::unquote;
use crate::commands::list_position::ListPosition;
use crate::commands::location;
use crate::commands::settings::directories;
use crate::commands::shell::Shell;
use crate::debuginfo::{Location, SourceLine, Spot};
use crate::inspect::expr::is_source_file;
use crate::protocol::queries;
use crate::pt_set::PtSet;
use crate::render::responses::listing::{self as respond, Listing};
use crate::render::{ErrorKind, Response};
use crate::service::Replies;

impl Shell {
    /// What any of these processes knows of a location.
    pub(in crate::commands) fn locate(&mut self, processes: &PtSet, location: &Location) -> Outcome<Located> {
        let replies = self.query_processes(processes, queries::Locate { location: location.clone() })?;
        Ok(replies.answers.into_iter().map(|(_, found)| found).reduce(Located::merged).unwrap_or_default())
    }

    /// The line of the lowest target thread's current frame, with a warning if others differ.
    fn current_line(&mut self, target: &PtSet) -> Outcome<Option<SourceLine>> {
        let replies =
            self.query_processes(target, queries::MoveFrame { outward: 0, from_top: false, with_details: false })?;
        let lines = replies.answers.into_iter().filter_map(|(set, current)| Some((set, current.frame.line?)));
        let replies = Replies { answers: lines.collect(), failures: replies.failures };
        if let Some((lowest, line)) =
            replies.answers.first().filter(|first| replies.answers.iter().any(|other| other.1 != first.1))
        {
            self.warn(&format!(
                "the target threads are at different places; using that of {}",
                self.labels().label(lowest)
            ));
            return Ok(Some(line.clone()));
        }
        Ok(replies.answers.into_iter().next().map(|(_, line)| line))
    }

    /// The list position, made definite.
    fn listed_line(&mut self, target: &PtSet) -> Outcome<Option<SourceLine>> {
        let processes = match &self.listing {
            ListPosition::Around(line) => return Ok(Some(line.clone())),
            ListPosition::After(path, _, last) => return Ok(Some(SourceLine { path: path.clone(), line: *last })),
            ListPosition::Main(loaded) => PtSet::whole(loaded),
            ListPosition::Nowhere => match self.current_line(target)? {
                None => target.clone(),
                line => return Ok(line),
            },
        };
        let mut start =
            |name| Ok(self.locate(&processes, &Location::procedure(name))?.lines.into_iter().next().map(|it| it.0));
        match start("main")? {
            Some(line) if !line.path.ends_with(".py") => Ok(Some(line)),
            _ => start(SCRIPT),
        }
    }

    /// The command's location. A bare line is in the current frame's file, or else in the one last listed.
    pub(in crate::commands) fn location(&mut self, invocation: &Invocation<'_>, target: &PtSet) -> Outcome<Location> {
        self.location_in(invocation, invocation.required("a location")?, target)
    }

    /// The same, for a location that is only a part of the command's object.
    pub(in crate::commands) fn location_in(
        &mut self,
        invocation: &Invocation<'_>,
        text: &str,
        target: &PtSet,
    ) -> Outcome<Location> {
        let mut location = if text == "$EXEC" {
            let line = self.current_line(target)?.ok_or_else(|| {
                Failure::new(ErrorKind::NoSource, "$EXEC needs a target thread that is stopped at a line of source")
            })?;
            Location { module: None, file: Some(line.path.to_string()), spot: Spot::Line(line.line) }
        } else if let Some(Ok(count)) = text.strip_prefix('+').map(str::parse::<u32>) {
            let line = self.current_line(target)?.ok_or_else(|| {
                Failure::new(ErrorKind::NoSource, format!("{text} needs a target thread that is stopped at a line"))
            })?;
            Location { module: None, file: None, spot: Spot::Line(line.line.saturating_add(count)) }
        } else {
            location::parse(text).map_err(|why| invocation.error_at(text, why))?
        };
        if location.file.is_none() && matches!(location.spot, Spot::Line(_)) {
            let follows_listing = invocation.command.name == "list"
                && matches!(self.listing, ListPosition::After(..) | ListPosition::Around(_));
            let current = if follows_listing { None } else { self.current_line(target)? };
            let line = if current.is_some() { current } else { self.listed_line(target)? };
            let line = line.ok_or_else(|| {
                Failure::new(ErrorKind::NoSource, "there is no current source file; name one, as in main.c:10")
            })?;
            // The short name keeps an exported actionpoint good when the sources move.
            location.file = Some(line.file_name().to_owned());
            if self.locate(target, &location)?.files.len() != 1 {
                location.file = Some(line.path.to_string());
            }
        }
        Ok(location)
    }
}

fn centred(line: u32, length: u32) -> (u32, u32) {
    let first = line.saturating_sub(length / 2).max(1);
    (first, first.saturating_add(length - 1))
}

/// The file and the lines that a location asks for, and the line that must exist.
fn requested(
    shell: &mut Shell,
    invocation: &Invocation<'_>,
    target: &PtSet,
    length: u32,
) -> Outcome<(Arc<str>, (u32, u32), u32)> {
    let name = unquote(invocation.object).trim_matches('#');
    let is_file = is_source_file(name) && !name.contains([':', '#']);
    let location = if is_file {
        Location { module: None, file: Some(name.to_owned()), spot: Spot::Line(1) }
    } else {
        shell.location(invocation, target)?
    };
    let found = shell.locate(target, &location)?;
    let (path, lines, needed) = match (&location.spot, found.files.first(), found.lines.first()) {
        (&Spot::Line(line), Some(path), _) => (path, centred(line, length), line),
        (Spot::Procedure(_), _, Some((line, extent))) => {
            let (first, last) = extent.unwrap_or(centred(line.line, length));
            (&line.path, (first, if invocation.has("length") { first.saturating_add(length - 1) } else { last }), first)
        }
        (Spot::Procedure(name), ..) if found.is_found() => {
            return fail(
                ErrorKind::NoSource,
                format!("{name} is in {}, which has no source lines for it", found.modules.join(", ")),
            );
        }
        _ => return fail(ErrorKind::UnknownLocation, found.why_not_found(&location)),
    };
    let choices = if matches!(location.spot, Spot::Line(_)) { found.files.len() } else { found.lines.len() };
    if choices > 1 {
        shell.warn(&format!("{} is in more than one place; showing the one in {path}", invocation.object));
    }
    Ok((path.clone(), lines, needed))
}

pub fn list(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<Listing>> {
    let length = invocation
        .value("length")
        .map(|text| invocation.count::<u32>(text.strip_prefix('-').unwrap_or(text)))
        .transpose()?;
    let is_backward = invocation.value("length").is_some_and(|text| text.starts_with('-'));
    let length = length.unwrap_or_else(|| shell.screen().settings.count("MAX_LIST") as u32);
    let target = shell.target(invocation)?;
    if std::mem::take(&mut shell.screen().has_new_stop) && shell.is_interactive {
        shell.listing = ListPosition::Nowhere;
    }
    let ending_at = |last: u32| (last.saturating_sub(length - 1).max(1), last);
    let (path, (first, last), needed) = match (&shell.listing, invocation.object) {
        (ListPosition::After(path, 1, _), "") if is_backward => {
            shell.warn(&format!("that is the start of {path}"));
            return Ok(respond::no_lines(path.to_string()));
        }
        (ListPosition::After(path, first, _), "") if is_backward => (path.clone(), ending_at(first - 1), 0),
        (ListPosition::After(path, _, last), "") => {
            (path.clone(), (last.saturating_add(1), last.saturating_add(length)), 0)
        }
        (_, "") => {
            let line = shell.listed_line(&target)?.ok_or_else(|| {
                Failure::new(
                    ErrorKind::NoSource,
                    "there is no source to list: the program has no debug information; compile it with -g",
                )
            })?;
            (line.path, if is_backward { ending_at(line.line) } else { centred(line.line, length) }, line.line)
        }
        _ => requested(shell, invocation, &target, length)
            .map(|(path, lines, needed)| (path, if is_backward { ending_at(needed) } else { lines }, needed))?,
    };
    let executables: Vec<_> =
        shell.overview().executables(&target.processes()).into_iter().map(|(_, path)| path.to_owned()).collect();
    let search: Vec<_> = executables
        .iter()
        .flat_map(|executable| directories(shell.screen().settings.source_path(executable)))
        .collect();
    let file = shell.screen().sources.open(&path, &search)?;
    let (count, shown) = (file.lines.len() as u32, file.path.display());
    let built = executables.iter().filter_map(|executable| executable.metadata().ok()?.modified().ok()).max();
    // A script is no part of its interpreter.
    if built.is_some()
        && !path.ends_with(".py")
        && file.modified > built
        && !matches!(&shell.listing, ListPosition::After(before, ..) if *before == path && invocation.object.is_empty())
    {
        shell.warn(&format!("{shown} is newer than the program, so its lines may not match"));
    }
    if needed > count {
        return fail(ErrorKind::UnknownLocation, format!("{shown} has only {count} lines"));
    }
    if first > count {
        shell.warn(&format!("that is the end of {shown}"));
        return Ok(respond::no_lines(shown.to_string()));
    }
    shell.listing = ListPosition::After(path, first, last.min(count));
    Ok(respond::listing(&file, first..=last.min(count)))
}
