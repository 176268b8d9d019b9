//! The status of jobs, queues and nodes as Torque's tables and XML, and as OpenPBS's JSON.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::os::{escape, escape_markup};
use crate::pbs::batch::Object;
use crate::pbs::{Attributes, split_variables};

type Entry = (String, Attributes);

const TIMES: [&str; 4] = ["ctime", "qtime", "start_time", "comp_time"];
const WIDTH: usize = 78;

fn dated(name: &str, value: &str) -> String {
    let time =
        value.parse().ok().filter(|_| TIMES.contains(&name)).and_then(|second| Timestamp::from_second(second).ok());
    time.map_or(value.to_owned(), |time| {
        time.to_zoned_datetime(TimeZone::system()).strftime("%a %b %e %H:%M:%S %Y").to_string()
    })
}

/// Programs read these listings by lines, so no value may start one.
fn one_line(text: &str) -> String {
    escape(&text.replace('\n', r"\n").replace('\t', r"\t")).into_owned()
}

pub(super) fn full(object: Object, all: &[Entry], folds: bool) -> String {
    let (title, indent) = match object {
        Object::Job => ("Job Id: ", "    "),
        Object::Queue => ("Queue: ", "    "),
        Object::Server => ("Server: ", "    "),
        Object::Node => ("", "     "),
    };
    let line = |(name, value)| {
        let whole: Vec<char> = format!("{indent}{name} = {}", one_line(&dated(name, value))).chars().collect();
        let (first, rest) = whole.split_at(if folds { WIDTH.min(whole.len()) } else { whole.len() });
        let pieces: Vec<String> = [first].into_iter().chain(rest.chunks(WIDTH - 8)).map(String::from_iter).collect();
        pieces.join("\n\t") + "\n"
    };
    all.iter()
        .map(|(name, status)| format!("{title}{name}\n{}\n", status.iter().map(line).collect::<String>()))
        .collect()
}

pub(super) fn job_table(all: &[Entry]) -> String {
    let head = "Job ID                    Name             User            Time Use S Queue\n\
                ------------------------- ---------------- --------------- -------- - -----\n";
    let row = |(id, job): &Entry| {
        let [name, user, state, queue] = ["Job_Name", "euser", "job_state", "queue"].map(|name| job.text(name));
        format!(
            "{id:26} {name:16.16} {user:15.15} {:>8} {state} {queue}\n",
            job.get("resources_used.cput").unwrap_or("0")
        )
    };
    head.to_owned() + &all.iter().map(row).collect::<String>()
}

pub(super) fn wide_job_table(all: &[Entry], with_nodes: bool) -> String {
    let server = all.first().map_or("", |(_, job)| job.text("server"));
    let line = |[id, user, queue, name, session, nodes, tasks, memory, limit, state, time]: [&str; 11]| {
        let line = format!(
            "{id:23} {user:11.11} {queue:8} {name:16.16} {session:>6} {nodes:>5} {tasks:>6} {memory:>9.9} {limit:>9} {state:1} {time:>9}"
        );
        line.trim_end().to_owned() + "\n"
    };
    let row = |(id, job): &Entry| {
        let (get, chunks) =
            (|name| job.get(name).unwrap_or("--"), crate::pbs::Demand::of(job).map(|it| it.chunks).unwrap_or_default());
        let [nodes, tasks] =
            [chunks.len(), chunks.iter().map(|chunk| chunk.cpus as usize).sum()].map(|count| count.to_string());
        let (memory, hosts) =
            (one_line(get("Resource_List.mem")), with_nodes.then(|| format!("   {}\n", get("exec_host"))));
        let (limit, time) = (get("Resource_List.walltime"), get("resources_used.walltime"));
        line([
            id,
            get("euser"),
            get("queue"),
            get("Job_Name"),
            get("session_id"),
            &nodes,
            &tasks,
            &memory,
            limit,
            get("job_state"),
            time,
        ]) + &hosts.unwrap_or_default()
    };
    let rules = [23, 11, 8, 16, 6, 5, 6, 9, 9, 1, 9].map(|width| "-".repeat(width));
    let head = [
        ["", "", "", "", "", "", "", "Req'd", "Req'd", "", "Elap"],
        ["Job ID", "Username", "Queue", "Jobname", "SessID", "NDS", "TSK", "Memory", "Time", "S", "Time"],
        rules.each_ref().map(String::as_str),
    ];
    format!("\n{server}:\n{}", head.into_iter().map(line).chain(all.iter().map(row)).collect::<String>())
}

/// The number of jobs in one state, of a queue or of the server.
pub(super) fn count_of<'a>(status: &'a Attributes, state: &str) -> &'a str {
    status.text("state_count").split(' ').find_map(|count| count.strip_prefix(state)?.strip_prefix(':')).unwrap_or("0")
}

pub(super) fn count_table(object: Object, all: &[Entry]) -> String {
    let line = |name: &str, cells: &[&str], last: &str| {
        format!("{name:16}{} {last}\n", cells.iter().map(|cell| format!(" {cell:>5}")).collect::<String>())
    };
    let is_queue = object == Object::Queue;
    let switches = |words: [&'static str; 2]| if is_queue { words.to_vec() } else { Vec::new() };
    let titles =
        [vec!["Max", "Tot"], switches(["Ena", "Str"]), vec!["Que", "Run", "Hld", "Wat", "Trn", "Ext"]].concat();
    let row = |(name, status): &Entry| {
        let counts =
            ["Queued", "Running", "Held", "Waiting", "Transit", "Exiting"].map(|state| count_of(status, state));
        let last = status.get("queue_type").map_or(status.text("server_state"), |kind| &kind[..1]);
        line(name, &[vec!["0", status.text("total_jobs")], switches(["yes", "yes"]), counts.to_vec()].concat(), last)
    };
    let (first, last) = if is_queue { ("Queue", "T") } else { ("Server", "Status") };
    let rule = line(&"-".repeat(16), &vec!["---"; titles.len()], &"-".repeat(last.len()));
    line(first, &titles, last) + &rule + &all.iter().map(row).collect::<String>()
}

/// Each attribute once, in order; one such as `Resource_List` has its resources under it.
fn tree(status: &Attributes, leaf: impl Fn(&str, &str) -> Value) -> serde_json::Map<String, Value> {
    let mut tree = serde_json::Map::new();
    for (name, value) in status.iter() {
        match name.split_once('.') {
            Some((group, resource)) => tree.entry(group).or_insert(json!({}))[resource] = leaf(resource, value),
            None => drop(tree.insert(name.to_owned(), leaf(name, value))),
        }
    }
    tree
}

fn element((name, value): (&String, &Value)) -> String {
    let inner = value
        .as_object()
        .map_or_else(|| escape_markup(value.as_str().unwrap_or_default()), |it| it.iter().map(element).collect());
    format!("<{name}>{inner}</{name}>")
}

pub(super) fn xml(object: Object, all: &[Entry]) -> String {
    let (kind, key) = (format!("{object:?}"), if object == Object::Job { "Job_Id" } else { "name" });
    let entry = |(name, status): &Entry| {
        let attributes: String = tree(status, |_, value| value.into()).iter().map(element).collect();
        format!("<{kind}><{key}>{}</{key}>{attributes}</{kind}>", escape_markup(name))
    };
    format!("<Data>{}</Data>\n", all.iter().map(entry).collect::<String>())
}

pub(super) fn json(object: Object, all: &[Entry]) -> String {
    let leaf = |name: &str, value: &str| match name {
        "job_state" if value == "C" => "F".into(),
        "Variable_List" => split_variables(value).into_iter().collect(),
        "exit_status" | "session_id" | "np" | "total_jobs" | "ncpus" => {
            value.parse::<i64>().map_or(value.into(), Value::from)
        }
        _ => dated(name, value).into(),
    };
    let entry = |(name, status): &Entry| {
        let rename = |(name, value): (String, Value)| {
            (if name == "exit_status" { "Exit_status".to_owned() } else { name }, value)
        };
        (name.clone(), tree(status, leaf).into_iter().map(rename).collect::<Value>())
    };
    let key = match object {
        Object::Job => "Jobs",
        Object::Queue => "Queue",
        Object::Server => "Server",
        Object::Node => "nodes",
    };
    let whole = json!({
        "timestamp": Timestamp::now().as_second(),
        "pbs_version": env!("CARGO_PKG_VERSION"),
        "pbs_server": crate::os::host_name(),
        key: all.iter().map(entry).collect::<Value>(),
    });
    format!("{whole:#}\n")
}
