//! What Globus GRAM wants from a scheduler: a line for each change of a job, and a description of the queues.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::logs::{DELETED, EXITED, JOB_EVENT, QUEUED, RUN, TIME_FORMAT, USAGE_EVENT};
use crate::pbs::Home;

const MAX_LINE: u64 = 1 << 20;
const POLL: Duration = Duration::from_millis(200);

/// Its time, and the line that GRAM's event generator would give.
fn event(line: &str, zone: &TimeZone) -> Option<(i64, String)> {
    let [time, JOB_EVENT | USAGE_EVENT, _, "Job", job, message] = line.splitn(6, ';').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (state, status): (u8, i32) = match message.strip_prefix(EXITED) {
        Some(rest) => (8, rest.split_whitespace().next()?.parse().ok()?),
        None => ([(QUEUED, 1), (RUN, 2), (DELETED, 4)].iter().find(|(start, _)| message.starts_with(start))?.1, 0),
    };
    let time = DateTime::strptime(TIME_FORMAT, time).and_then(|time| zone.to_timestamp(time)).ok()?.as_second();
    Some((time, format!("001;{time};{job};{state};{status}")))
}

/// Prints the events from `since` on. With `follows` it never returns, unless `out` fails.
pub fn print_events(home: &Home, since: i64, follows: bool, mut out: impl Write) -> io::Result<()> {
    let (mut offsets, zone) = (BTreeMap::<PathBuf, u64>::new(), TimeZone::system());
    loop {
        let days = std::fs::read_dir(home.server_logs()).into_iter().flatten().flatten().map(|entry| entry.path());
        days.filter(|path| path.is_file()).for_each(|path| _ = offsets.entry(path).or_default());
        for (path, offset) in &mut offsets {
            let Ok(mut log) = File::open(path).map(BufReader::new) else { continue };
            log.seek(SeekFrom::Start(*offset))?;
            let mut line = Vec::new();
            // A line that is still being written is left for the next round.
            while (&mut log).take(MAX_LINE).read_until(b'\n', &mut line)? as u64 == MAX_LINE || line.ends_with(b"\n") {
                *offset += line.len() as u64;
                if let Some((_, text)) = event(&String::from_utf8_lossy(&line), &zone).filter(|it| it.0 >= since) {
                    writeln!(out, "{text}")?;
                }
                line.clear();
            }
        }
        if !follows {
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
}
