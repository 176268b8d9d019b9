//! Stands in a batch job for `--submit`, and starts launchers there, so that `run` need not wait in the queue again.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::time::{Duration, Instant};

use crossbeam::channel::{Sender, unbounded};
use nix::sys::signal::Signal;

use super::uplink::first_call;
use crate::os;
use crate::pbs::Layout;
use crate::protocol::LaunchId;
use crate::protocol::network::{Contact, HOLD, KEY_VARIABLE};
use crate::protocol::relay::{self, Link, NodeListener};
use crate::protocol::secure::{Channel, Key, Refusal};
use crate::rm_client::launch_proxy::{BatchResources, FromLaunchProxy, ToLaunchProxy};
use crate::rm_client::{Allocation, Launcher, LauncherReport, Setting, layout_of_pbs_job, process_tree};

const GRACE: Duration = Duration::from_secs(3);

enum ProxyEvent {
    /// `None` when the link ends.
    Order(Option<ToLaunchProxy>),
    Report(LaunchId, LauncherReport),
}

fn resources_given() -> BatchResources {
    let tasks = std::env::var("SLURM_NTASKS").or_else(|_| std::env::var("SLURM_JOB_NUM_NODES"));
    let node_file = std::env::var_os("PBS_NODEFILE").map(Into::into);
    let layout = tasks
        .ok()
        .and_then(|count| count.parse().ok())
        .filter(|_| node_file.is_none())
        .map_or_else(layout_of_pbs_job, |count| Ok(Layout::single_node(count)?));
    BatchResources { layout, allocation: Allocation::find(NodeListener::is_own_address), node_file }
}

/// The job's own variables win, and those that describe another job or host stay behind. Paths are joined.
fn adapt(Setting { directory, variables }: Setting) -> Setting {
    let is_local = |name: &OsStr| {
        ["PBS_", "SLURM_", "TMPDIR", "HOSTNAME", "XDG_RUNTIME_DIR"]
            .iter()
            .any(|start| name.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    let choose = |(name, value): (OsString, OsString)| match std::env::var_os(&name) {
        Some(own) if name == "PATH" || name == "LD_LIBRARY_PATH" => Some((name, [value, own].join(":".as_ref()))),
        own => (name == KEY_VARIABLE || name == "PWD" || own.is_none() && !is_local(&name)).then_some((name, value)),
    };
    Setting { directory, variables: variables.into_iter().filter_map(choose).collect() }
}

fn join(channel: Channel, inputs: &Sender<ProxyEvent>) -> io::Result<Link> {
    let inputs = inputs.clone();
    // Sending an input fails only once the proxy has ended, when nothing needs it.
    let link = Link::start(channel, move |message: Result<_, _>| _ = inputs.send(ProxyEvent::Order(message.ok())))?;
    link.send(&FromLaunchProxy::Here(resources_given()));
    link.carry_log();
    Ok(link)
}

/// `None` if the session has ended, or stays out of reach.
fn call_again(contact: &Contact, key: &Key) -> Option<Channel> {
    let since = Instant::now();
    loop {
        match relay::call(contact, key, &os::host_name()) {
            Err(Refusal::Failed(error))
                if error.kind() != io::ErrorKind::ConnectionRefused && since.elapsed() < HOLD =>
            {
                std::thread::sleep(Duration::from_millis(500));
            }
            called => return called.ok(),
        }
    }
}

/// The key comes as a line on standard input.
pub fn run_launch_proxy(contact: &Contact) -> io::Result<()> {
    let (key, (inputs, arriving)) = (super::read_key()?, unbounded());
    let channel = first_call(contact, &key, &os::host_name())?;
    let contact = Contact { addresses: vec![channel.incoming.socket().peer_addr()?.ip()], port: contact.port };
    let (mut link, mut launchers, mut last_end) = (join(channel, &inputs)?, HashMap::<LaunchId, Launcher>::new(), None);
    process_tree::outlast(Signal::SIGTERM);
    process_tree::outlast_warnings();
    let mut is_ending = false;
    loop {
        if !is_ending && process_tree::has_outlasted() {
            is_ending = true;
            link.send(&FromLaunchProxy::Ending);
        }
        let Ok(input) = arriving.recv_timeout(Duration::from_millis(50)) else { continue };
        match input {
            ProxyEvent::Order(Some(ToLaunchProxy::Start(id, order, setting))) => {
                let inputs = inputs.clone();
                // As for orders.
                let deliver = move |report| _ = inputs.send(ProxyEvent::Report(id, report));
                match Launcher::start(&order, &adapt(setting), None, deliver.clone()) {
                    Ok(launcher) => {
                        launchers.insert(id, launcher);
                    }
                    Err(error) => {
                        deliver(LauncherReport::Ended(format!("it cannot be started in the batch job: {error}")))
                    }
                }
            }
            ProxyEvent::Order(Some(ToLaunchProxy::Terminate(id))) => {
                launchers.get(&id).into_iter().for_each(Launcher::terminate)
            }
            ProxyEvent::Order(Some(ToLaunchProxy::Kill(id))) => launchers.get(&id).into_iter().for_each(Launcher::kill),
            ProxyEvent::Order(None) if is_ending => break,
            ProxyEvent::Order(None) => {
                let Some(channel) = call_again(&contact, &key) else { break };
                link = join(channel, &inputs)?;
                last_end.iter().for_each(|message| link.send(message));
            }
            ProxyEvent::Report(id, report) => {
                let (is_end, message) =
                    (matches!(report, LauncherReport::Ended(_)), FromLaunchProxy::Report(id, report));
                link.send(&message);
                if is_end {
                    // It stays in the map: dropping it would end an agent here that still has output to send.
                    last_end = Some(message);
                }
            }
        }
    }
    launchers.values().for_each(Launcher::terminate);
    launchers.values().for_each(|launcher| launcher.await_end(GRACE));
    launchers.values().for_each(Launcher::kill);
    Ok(())
}
