//! What /proc says about a process. A process that has gone gives empty answers.

use crate::os::page_size;
use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fmt::Display;
use std::fs;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::{Pid, Signal, SystemCall, Tid};

/// What has a directory in /proc. A thread's answers for its process, even after the main thread has ended.
pub trait Task: Display + Copy {}

impl Task for Pid {}
impl Task for Tid {}

pub struct Mapping {
    pub range: Range<u64>,
    /// As `mprotect` takes it.
    pub protection: i32,
    pub offset: u64,
    pub inode: u64,
    pub path: PathBuf,
    pub is_deleted: bool,
    /// It has pages that are in no file. Like the next, this is known only to `detailed_mappings`.
    pub is_changed: bool,
    /// It is a device's, or the program has asked that it stay out of core files.
    pub is_undumpable: bool,
}

fn mapping(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut text = || std::str::from_utf8(fields.next()?).ok();
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let ((start, end), access, offset, _device, inode) = (text()?.split_once('-')?, text()?, text()?, text()?, text()?);
    let flags = [libc::PROT_READ, libc::PROT_WRITE, libc::PROT_EXEC];
    let protection = access.bytes().zip(flags).filter(|&(letter, _)| letter != b'-').map(|(_, flag)| flag).sum();
    let name = fields.next().unwrap_or_default().trim_ascii_start();
    let present = name.strip_suffix(b" (deleted)");
    let path = OsStr::from_bytes(present.unwrap_or(name)).into();
    Some(Mapping {
        range: hex(start)?..hex(end)?,
        protection,
        offset: hex(offset)?,
        inode: inode.parse().ok()?,
        path,
        is_deleted: present.is_some(),
        is_changed: false,
        is_undumpable: false,
    })
}

pub fn mappings(task: impl Task) -> Vec<Mapping> {
    mappings_below(task, u64::MAX)
}

/// Those that start below `end`. The kernel takes about a microsecond for each line that is read.
pub fn mappings_below(task: impl Task, end: u64) -> Vec<Mapping> {
    let Ok(file) = fs::File::open(format!("/proc/{task}/maps")) else { return Vec::new() };
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    lines.filter_map(|line| mapping(&line)).take_while(|mapping| mapping.range.start < end).collect()
}

pub fn detailed_mappings(task: impl Task) -> Vec<Mapping> {
    let mut all: Vec<Mapping> = Vec::new();
    for line in fs::read(format!("/proc/{task}/smaps")).unwrap_or_default().split(|&byte| byte == b'\n') {
        let text = String::from_utf8_lossy(line);
        let mut words = text.split_whitespace();
        match (words.next(), all.last_mut()) {
            (Some("Anonymous:" | "Swap:"), Some(last)) => last.is_changed |= words.next() != Some("0"),
            (Some("VmFlags:"), Some(last)) => last.is_undumpable = words.any(|flag| ["dd", "io", "pf"].contains(&flag)),
            _ => all.extend(mapping(line)),
        }
    }
    all
}

/// The parts of `range` whose pages are in memory or in swap. `None` if the kernel will not say.
pub fn touched_parts(task: impl Task, range: Range<u64>) -> Option<Vec<Range<u64>>> {
    const PAGES_AT_ONCE: u64 = 1 << 16;
    let (file, mut parts) = (fs::File::open(format!("/proc/{task}/pagemap")).ok()?, Vec::<Range<u64>>::new());
    let pages = range.start / page_size()..range.end.div_ceil(page_size());
    for first in pages.clone().step_by(PAGES_AT_ONCE as usize) {
        let mut entries = vec![0u64; PAGES_AT_ONCE.min(pages.end - first) as usize];
        file.read_exact_at(bytemuck::cast_slice_mut(&mut entries), 8 * first).ok()?;
        for (page, _) in (first..).zip(entries).filter(|(_, entry)| entry >> 62 != 0) {
            let part = range.start.max(page * page_size())..range.end.min((page + 1) * page_size());
            match parts.last_mut().filter(|last| last.end == part.start) {
                Some(last) => last.end = part.end,
                None => parts.push(part),
            }
        }
    }
    Some(parts)
}

/// `ulimit -s`, in bytes, unless it is unlimited.
pub fn stack_limit(task: impl Task) -> Option<u64> {
    let limits = fs::read_to_string(format!("/proc/{task}/limits")).ok()?;
    limits.lines().find_map(|line| line.strip_prefix("Max stack size"))?.split_whitespace().next()?.parse().ok()
}

/// How many processes the kernel has killed for memory since it started.
pub fn out_of_memory_kills() -> Option<u64> {
    fs::read_to_string("/proc/vmstat").ok()?.lines().find_map(|line| line.strip_prefix("oom_kill "))?.parse().ok()
}

/// The size of all mappings together.
pub fn mapped_pages(task: impl Task) -> Option<u64> {
    fs::read_to_string(format!("/proc/{task}/statm")).ok()?.split(' ').next()?.parse().ok()
}

pub fn executable(task: impl Task) -> Option<PathBuf> {
    let path = fs::read_link(format!("/proc/{task}/exe")).ok()?;
    let bytes = path.as_os_str().as_bytes();
    Some(Path::new(OsStr::from_bytes(bytes.strip_suffix(b" (deleted)").unwrap_or(bytes))).to_owned())
}

fn numbered_entries<Id: FromStr>(directory: &str) -> Vec<Id> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn threads(pid: Pid) -> Vec<Tid> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

/// Who is whose child. A kernel without CONFIG_PROC_CHILDREN has no lists, so there every process is read, once.
pub struct Family(OnceCell<Option<HashMap<Pid, Vec<Pid>>>>);

fn children_by_parent() -> Option<HashMap<Pid, Vec<Pid>>> {
    if fs::File::open(format!("/proc/self/task/{}/children", std::process::id())).is_ok() {
        return None;
    }
    let mut children = HashMap::<_, Vec<_>>::new();
    for pid in numbered_entries::<Pid>("/proc") {
        if let Some(parent) = status(pid, "PPid").and_then(|parent| parent.parse().ok()) {
            children.entry(parent).or_default().push(pid);
        }
    }
    Some(children)
}

impl Family {
    pub fn now() -> Self {
        Self(OnceCell::new())
    }

    pub fn children(&self, pid: Pid) -> Vec<Pid> {
        if let Some(all) = self.0.get_or_init(children_by_parent) {
            return all.get(&pid).cloned().unwrap_or_default();
        }
        let lists = threads(pid)
            .into_iter()
            .filter_map(|thread| fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok());
        lists.flat_map(|list| list.split_whitespace().filter_map(|it| it.parse().ok()).collect::<Vec<_>>()).collect()
    }

    /// Children, grandchildren and so on, parents first.
    pub fn descendants(&self, pid: Pid) -> Vec<Pid> {
        // An id may be used again while the processes are read, which could close a circle.
        let (mut found, mut seen, mut next) = (vec![pid], HashSet::from([pid]), 0);
        while let Some(&parent) = found.get(next) {
            found.extend(self.children(parent).into_iter().filter(|&child| seen.insert(child)));
            next += 1;
        }
        found.split_off(1)
    }
}

pub fn descendants(pid: Pid) -> Vec<Pid> {
    Family::now().descendants(pid)
}

/// The first word of a field of /proc/PID/status, such as `TracerPid`.
pub fn status(task: impl Task, field: &str) -> Option<String> {
    let status = fs::read(format!("/proc/{task}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.split_whitespace().next()?.to_owned())
}

pub fn thread_name(tid: Tid) -> Option<String> {
    Some(String::from_utf8_lossy(fs::read(format!("/proc/{tid}/task/{tid}/comm")).ok()?.trim_ascii_end()).into_owned())
}

/// The call that a thread sleeps in, read without stopping it. The outer `None` is for when the kernel will not say.
pub fn system_call(tid: Tid) -> Option<Option<SystemCall>> {
    let line = fs::read_to_string(format!("/proc/{tid}/syscall")).ok()?;
    let mut words = line.split_whitespace();
    let Ok(number @ 0..) = words.next()?.parse() else { return Some(None) };
    let arguments: Option<Vec<u64>> =
        words.map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
    Some(Some(SystemCall { number, arguments: *arguments?.first_chunk()? }))
}

pub fn has_ended(task: impl Task) -> bool {
    status(task, "State").is_none_or(|state| state == "Z" || state == "X")
}

fn signal_set(task: impl Task, field: &str) -> u64 {
    status(task, field).and_then(|mask| u64::from_str_radix(&mask, 16).ok()).unwrap_or(0)
}

/// As a mask.
pub fn handled_signals(task: impl Task) -> u64 {
    signal_set(task, "SigCgt")
}

pub fn has_handler(task: impl Task, signal: Signal) -> bool {
    handled_signals(task) & signal.bit() != 0
}

/// As a mask.
pub fn ignored_signals(task: impl Task) -> u64 {
    signal_set(task, "SigIgn")
}

pub fn is_ignored(task: impl Task, signal: Signal) -> bool {
    ignored_signals(task) & signal.bit() != 0
}

pub fn has_default_action(task: impl Task, signal: Signal) -> bool {
    !has_handler(task, signal) && !is_ignored(task, signal)
}

pub fn command_line(task: impl Task) -> Vec<std::ffi::OsString> {
    let bytes = fs::read(format!("/proc/{task}/cmdline")).unwrap_or_default();
    let words = bytes.strip_suffix(&[0]).unwrap_or(&bytes).split(|&byte| byte == 0);
    words.map(|word| OsStr::from_bytes(word).to_owned()).collect()
}

pub fn working_directory(task: impl Task) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{task}/cwd")).ok()
}

/// The environment that the process started with, as `NAME=value` strings that each end in a NUL.
pub fn environment(task: impl Task) -> Vec<u8> {
    fs::read(format!("/proc/{task}/environ")).unwrap_or_default()
}

/// The last value of `name` in such a block.
pub fn variable(environment: &[u8], name: &str) -> Option<String> {
    let value = environment
        .rsplit(|&byte| byte == 0)
        .find_map(|pair| pair.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(String::from_utf8_lossy(value).into_owned())
}
