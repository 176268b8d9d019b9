//! `shell`: runs a command of the system's, and shows what it writes.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use crossbeam::channel::{Receiver, bounded};
use nix::sys::signal::{Signal, killpg};

use crate::commands::failure::{Failure, Outcome};
use crate::commands::grammar::Invocation;
use crate::commands::line::unquote;
use crate::commands::shell::Shell;
use crate::os::OrLog;
use crate::render::responses::interface::{self as respond, ShellEnded};
use crate::render::{ErrorKind, Response};
use crate::target::Pid;

/// A longer line is shown in pieces.
const MAX_LINE: u64 = 1 << 16;
const TICK: Duration = Duration::from_millis(50);

fn lines_of(output: impl Read + Send + 'static) -> std::io::Result<Receiver<Vec<u8>>> {
    let ((sender, lines), mut output) = (bounded(64), BufReader::new(output));
    std::thread::Builder::new().spawn(move || {
        let mut line = Vec::new();
        while output.by_ref().take(MAX_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0)
            && sender.send(std::mem::take(&mut line)).is_ok()
        {}
    })?;
    Ok(lines)
}

pub fn run(shell: &mut Shell, invocation: &Invocation<'_>) -> Outcome<Response<ShellEnded>> {
    let text = unquote(invocation.required("a command")?);
    let start = || {
        let (output, writer) = std::io::pipe()?;
        let (lines, mut command) = (lines_of(output)?, Command::new("/bin/sh"));
        command.args(["-c", text]).stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).process_group(0);
        Ok((command.spawn()?, lines))
    };
    let failed = |error: std::io::Error| Failure::new(ErrorKind::Failed, format!("cannot run /bin/sh: {error}"));
    let (mut child, lines) = start().map_err(failed)?;
    let status = loop {
        if shell.interrupt.is_set() {
            killpg(Pid::of(&child).into(), Signal::SIGKILL).or_log("end a shell command");
            child.wait().or_log("wait for a shell command");
            return Err(Failure::Interrupted);
        }
        match lines.recv_timeout(TICK) {
            Ok(line) => shell.screen().echo(String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r'])),
            // What it has left running in the background may keep the pipe open.
            Err(silence) => match child.try_wait().map_err(failed)? {
                Some(status) if lines.is_empty() => break status,
                _ if silence.is_disconnected() => shell.show_next_event(TICK / 10),
                _ => {}
            },
        }
    };
    if !status.success() {
        shell.warn(&format!("the command ended with {status}"));
    }
    Ok(respond::shell_ended(status.code()))
}
