//! Types every transcript of the manual at a terminal, and follows every link.
//!
//! A transcript is an indented block that starts with a prompt. Those of a page share one shell, which starts beside a
//! copy of examples/. `...` stands for any text, and alone on a line for any further lines.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use rexpect::session::spawn_command;

use crate::programs::{MPIS, project, tool};
use crate::session::{HPD, Home, PATIENCE, who};

const SHELL_PROMPT: &str = "$ ";
const HPD_PROMPT: &str = "[all]> ";
const ANSWERED: &str = "(y or n) y";
/// Makes the shell's prompt unlike any output.
const MARK: &str = "\u{1}";

struct Step<'a> {
    prompt: &'a str,
    typed: &'a str,
    shown: Vec<&'a str>,
}

fn pages() -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(project().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    paths.chain([project().join("README.md")]).map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn steps(page: &str) -> Vec<Step<'_>> {
    let (mut steps, mut is_in_transcript) = (Vec::<Step<'_>>::new(), false);
    for line in page.lines().filter(|line| !line.is_empty()) {
        let line = line.strip_prefix("    ");
        let typed = |prompt| Some(Step { prompt, typed: line?.strip_prefix(prompt)?, shown: Vec::new() });
        match typed(SHELL_PROMPT).or_else(|| typed(HPD_PROMPT)) {
            Some(step) => (_, is_in_transcript) = (steps.push(step), true),
            None if is_in_transcript && line.is_some() => steps.last_mut().unwrap().shown.extend(line),
            None => is_in_transcript = false,
        }
    }
    steps
}

/// A line for each process of a label, since events that are far apart in time do not share one. The order goes too.
fn for_each_process<'a>(lines: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    let spread = |line: &str| match line.split_once("] ").filter(|_| line.starts_with('[')) {
        Some((_, text)) => who(line, "").iter().map(|process| format!("[{process}] {text}")).collect(),
        None => vec![line.to_owned()],
    };
    lines.map(str::trim_end).filter(|line| !line.is_empty()).flat_map(spread).collect()
}

fn fits(line: &str, written: &str) -> bool {
    let pattern = written.split("...").map(glob::Pattern::escape).collect::<Vec<_>>().join("*");
    glob::Pattern::new(&pattern).unwrap().matches(line)
}

fn is_as_written(printed: &str, step: &Step<'_>) -> bool {
    let (printed, written) = (
        for_each_process(printed.lines()),
        for_each_process(step.shown.iter().copied().filter(|line| !line.ends_with(ANSWERED))),
    );
    written.iter().all(|wanted| wanted == "..." || printed.iter().any(|line| fits(line, wanted)))
        && printed.iter().all(|line| written.iter().any(|wanted| fits(line, wanted)))
}

fn type_in(steps: &[Step<'_>], mpi: &str) {
    let home = Home::new();
    tool(home.command("cp").arg("-r").arg(project().join("examples")).arg("."));
    fs::create_dir(home.path("../bin")).unwrap();
    symlink(HPD, home.path("../bin/hpd")).unwrap();
    for name in ["mpicc", "mpif90", "mpiexec"] {
        home.write_script(&format!("../bin/{name}"), &format!("exec {name}.{mpi} \"$@\""));
    }
    let mut shell = home.command("sh");
    shell.env("PATH", format!("{}:{}", home.path("../bin").display(), std::env::var("PATH").unwrap()));
    shell.env("PS1", MARK).env("TERM", "dumb").env_remove("ENV");
    let mut terminal = spawn_command(shell, Some(PATIENCE.as_millis() as u64)).unwrap();
    // An interactive shell ignores the SIGTERM that is to end it.
    terminal.process_mut().set_kill_timeout(Some(0));
    terminal.exp_string(MARK).unwrap();
    for (index, step) in steps.iter().enumerate() {
        terminal.send_line(step.typed).unwrap();
        if step.shown.first().is_some_and(|line| line.ends_with(ANSWERED)) {
            let asked = terminal.exp_string(ANSWERED.trim_end_matches('y')).unwrap();
            assert_eq!(asked + ANSWERED, step.shown[0]);
            terminal.send_line("y").unwrap();
        }
        let is_at_hpd = steps.get(index + 1).is_some_and(|next| next.prompt == HPD_PROMPT);
        let printed = terminal.exp_string(if is_at_hpd { HPD_PROMPT } else { MARK }).unwrap();
        assert!(is_as_written(&printed, step), "under {mpi}, `{}` printed:\n{printed}", step.typed);
    }
}

#[test]
#[cfg_attr(target_arch = "aarch64", ignore = "the tutorial uses floating-point traps")]
fn every_transcript_is_what_happens() {
    let (pages, mut typed) = (pages(), 0);
    for steps in pages.iter().map(|(_, text)| steps(text)).filter(|steps| !steps.is_empty()) {
        MPIS.into_iter().for_each(|mpi| type_in(&steps, mpi));
        typed += steps.len();
    }
    assert!(typed > 30, "only {typed} commands were found");
}

fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().chars().filter(|c| c.is_alphanumeric() || " -_".contains(*c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let readme = fs::read_to_string(project().join("README.md")).unwrap();
    for (path, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| link.contains(".md") || link.starts_with('#')) {
            let (file, place) = link.split_once('#').unwrap_or((link, ""));
            let target = fs::read_to_string(if file.is_empty() { path.clone() } else { path.with_file_name(file) });
            let has_place =
                |text: String| place.is_empty() || text.lines().any(|it| it.starts_with('#') && anchor(it) == place);
            assert!(target.is_ok_and(has_place), "{} links to {link}", path.display());
        }
        let name = path.strip_prefix(project()).unwrap().to_str().unwrap();
        assert!(name == "README.md" || readme.contains(&format!("]({name})")), "the README does not list {name}");
    }
}
