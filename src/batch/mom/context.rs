//! What a job's processes start with: their environment, their directory and their standard streams.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use crossbeam::channel::Sender;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::stat::{Mode, umask};

use super::MomEvent;
use crate::batch::job::{Job, Run};
use crate::batch::spool::{Spool, make_directory};
use crate::os::{self, OrLog};
use crate::pbs::{EXECUTION_QUEUE, HOME_VARIABLE, JobEnvironment, Layout, VIRTUAL_VARIABLE, without_host};
use crate::rm_client::process_tree;

const DEFAULT_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub(super) struct Context {
    pub run: Run,
    pub layout: Layout,
    pub directory: PathBuf,
    variables: Vec<(OsString, OsString)>,
    pbs: JobEnvironment,
    streams: [OwnedFd; 3],
    /// The qsub of an interactive job waits until this closes.
    pub submitter: Option<UnixStream>,
    /// Where the output went, if not where it was meant to.
    pub diversion: Option<String>,
}

/// Does not wait for a reader if it is a named pipe.
fn open_output(path: &Path) -> io::Result<OwnedFd> {
    let file = File::options().write(true).create(true).truncate(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    fcntl(&file, FcntlArg::F_SETFL(OFlag::O_APPEND))?;
    Ok(file.into())
}

fn batch_streams(spool: &Spool, job: &Job, diversion: &mut Option<String>) -> io::Result<[OwnedFd; 3]> {
    let mut open = |attribute: &str, ending: &str| {
        let path = without_host(job.attributes.text(attribute));
        open_output(path.as_ref()).or_else(|error| {
            let directory = spool.0.0.join("undelivered");
            *diversion =
                Some(format!("Its output is in {}, since {path} cannot be written: {error}", directory.display()));
            make_directory(&directory).and_then(|()| open_output(&directory.join(format!("{}.{ending}", job.id))))
        })
    };
    let twice = |stream: OwnedFd| io::Result::Ok((stream.try_clone()?, stream));
    let (output, error) = match job.attributes.text("Join_Path") {
        "oe" => twice(open("Output_Path", "OU")?)?,
        "eo" => twice(open("Error_Path", "ER")?)?,
        _ => (open("Output_Path", "OU")?, open("Error_Path", "ER")?),
    };
    Ok([File::open("/dev/null")?.into(), output, error])
}

/// The job ends when its qsub does.
fn interactive_streams(socket: &str, events: Sender<MomEvent>) -> io::Result<([OwnedFd; 3], UnixStream)> {
    let link = os::connect(socket).map_err(|_| io::Error::other("its qsub has gone"))?;
    let (streams, mut watched) = (os::receive_streams(&link)?, link.try_clone()?);
    std::thread::Builder::new().spawn(move || {
        // Any outcome means that the submitter has gone.
        _ = watched.read(&mut [0]);
        // The receiver has gone only if the job is over.
        _ = events.send(MomEvent::EndJob);
    })?;
    Ok((streams, link))
}

/// Neither MPI may take a virtual node for a host to log in to.
fn local_launching(spool: &Spool, layout: &Layout) -> Vec<(&'static str, OsString)> {
    let agent = spool.0.commands().join("pbs_tmrsh");
    // Open MPI splits this at blanks and colons.
    let agent = if agent.to_string_lossy().contains([' ', ':']) { "pbs_tmrsh".into() } else { agent.into_os_string() };
    let slots = OsString::from(layout.size().to_string());
    vec![
        (VIRTUAL_VARIABLE, "1".into()),
        ("HYDRA_LAUNCHER", "fork".into()),
        ("OMPI_MCA_ras", "^tm".into()),
        ("OMPI_MCA_plm_rsh_agent", agent.clone()),
        ("OMPI_MCA_orte_set_default_slots", slots.clone()),
        ("OMPI_MCA_hwloc_base_binding_policy", "none".into()),
        ("OMPI_MCA_mpi_yield_when_idle", "1".into()),
        ("PRTE_MCA_ras", "^pbs".into()),
        ("PRTE_MCA_plm_ssh_agent", agent),
        ("PRTE_MCA_prte_set_default_slots", slots),
    ]
}

fn variables(spool: &Spool, job: &Job, run: &Run) -> Vec<(OsString, OsString)> {
    let (mut all, given) = (Vec::new(), job.variables());
    let mut set = |name: &str, value: &OsStr| all.push((name.into(), value.to_owned()));
    let find = |name: &str| given.iter().rfind(|pair| pair.0 == name).map(|pair| pair.1.as_str());
    // As a login shell would have them.
    ["USER", "LOGNAME"].iter().for_each(|name| set(name, job.user().as_ref()));
    for name in ["HOME", "SHELL", "LANG", "TZ"] {
        if let Some(value) = find(&format!("PBS_O_{name}")) {
            set(name, value.as_ref());
        }
    }
    given.iter().for_each(|(name, value)| set(name, value.as_ref()));
    let threads =
        job.attributes.text("Resource_List.select").split([':', '+']).find_map(|part| part.strip_prefix("ompthreads="));
    if let Some(count) = threads {
        set("OMP_NUM_THREADS", count.as_ref());
        set("NCPUS", count.as_ref());
    }
    set("BASH_ENV", spool.run_directory(job.number).join("bash_env").as_os_str());
    let rest = find("PATH").or(find("PBS_O_PATH")).unwrap_or(DEFAULT_PATH);
    set("PATH", &[spool.0.commands().as_os_str(), rest.as_ref()].join(":".as_ref()));
    set(HOME_VARIABLE, spool.0.0.as_os_str());
    local_launching(spool, &run.layout()).iter().for_each(|(name, value)| set(name, value));
    let kind = if job.attributes.get("interactive").is_some() { "PBS_INTERACTIVE" } else { "PBS_BATCH" };
    let (port, version) = (run.port.to_string(), concat!("hpd-", env!("CARGO_PKG_VERSION")));
    let own = [("JOBID", &*job.id), ("JOBNAME", job.name()), ("QUEUE", EXECUTION_QUEUE), ("ENVIRONMENT", kind)];
    let more = [("JOBCOOKIE", &*run.cookie), ("MOMPORT", &port), ("VERSION", version)];
    own.iter().chain(&more).for_each(|(name, value)| set(&format!("PBS_{name}"), value.as_ref()));
    if let Some(seconds) = job.walltime() {
        set("PBS_WALLTIME", seconds.to_string().as_ref());
    }
    all
}

/// `bash -l` reads a profile that may set PATH afresh, and then this.
fn write_bash_env(spool: &Spool, job: &Job) -> io::Result<()> {
    let commands = shell_words::quote(&spool.0.commands().to_string_lossy()).into_owned();
    let users_own = job.variable("BASH_ENV").map(|path| format!("[ ! -r {0} ] || . {0}\n", shell_words::quote(&path)));
    let text = format!(
        "case :$PATH: in *:{commands}:*) ;; *) PATH={commands}:$PATH ;; esac\n{}",
        users_own.unwrap_or_default()
    );
    std::fs::write(spool.run_directory(job.number).join("bash_env"), text)
}

impl Context {
    pub fn create(spool: &Spool, job: &Job, events: Sender<MomEvent>) -> io::Result<Self> {
        let (run, mut diversion) = (job.run.clone().ok_or(io::ErrorKind::NotFound)?, None);
        if let Ok(mask) = u32::from_str_radix(job.attributes.text("umask"), 8) {
            umask(Mode::from_bits_truncate(mask));
        }
        let (streams, submitter) = match job.attributes.get("interactive") {
            Some(socket) => interactive_streams(socket, events).map(|(streams, link)| (streams, Some(link)))?,
            None => (batch_streams(spool, job, &mut diversion)?, None),
        };
        let directory = job.attributes.get("init_work_dir").map(str::to_owned).or_else(|| job.variable("PBS_O_HOME"));
        let directory = directory.map(PathBuf::from).filter(|path| path.is_dir()).unwrap_or_else(|| "/".into());
        write_bash_env(spool, job)?;
        let (layout, variables) = (run.layout(), variables(spool, job, &run));
        let pbs =
            JobEnvironment::of_nodes(layout.clone(), &os::host_name(), &spool.run_directory(job.number).join("nodes"))?;
        Ok(Self { run, layout, directory, variables, pbs, streams, submitter, diversion })
    }

    /// A task on this slot, in a session of its own. It writes to the job's files, and reads nothing.
    pub fn command(&self, program: impl AsRef<OsStr>, slot: u32, task: u32) -> io::Result<Command> {
        let mut command = Command::new(program);
        command.env_clear().envs(self.variables.iter().cloned()).envs(self.pbs.for_task(slot, task));
        command
            .stdin(File::open("/dev/null")?)
            .stdout(self.streams[1].try_clone()?)
            .stderr(self.streams[2].try_clone()?);
        process_tree::in_new_session(command.current_dir(&self.directory));
        Ok(command)
    }

    pub fn input(&self) -> io::Result<OwnedFd> {
        self.streams[0].try_clone()
    }

    /// To the job's standard error.
    pub fn complain(&self, text: &str) {
        self.streams[2]
            .try_clone()
            .and_then(|error| writeln!(File::from(error), "{text}"))
            .or_log("write to the job's standard error");
    }
}
