//! A batch server of its own for one test, with its commands on PATH.

use std::process::Command;

use nix::sys::signal::Signal;

use crate::session::{Ended, Home, eventually, finish, is_alive, signal};

pub struct Pbs {
    pub home: Home,
}

impl Pbs {
    /// Nothing is running yet.
    pub fn unstarted() -> Self {
        let pbs = Self { home: Home::new() };
        pbs.ok("hpd pbs links ../links");
        pbs
    }

    pub fn start() -> Self {
        let pbs = Self::unstarted();
        pbs.ok("hpd pbs start --nodes a:2,b:2");
        pbs
    }

    pub fn adopt(&self, mut command: Command) -> Command {
        let hpd = std::path::Path::new(crate::session::HPD).parent().unwrap().display();
        let path = format!("{}:{hpd}:{}", self.home.path("../links").display(), std::env::var("PATH").unwrap());
        command
            .env("PATH", path)
            .env("HPD_PBS_HOME", self.home.path("../pbs"))
            .env("SHELL", "/bin/sh")
            .env("TZ", "UTC");
        command
    }

    pub fn shell(&self, line: &str, input: &str) -> Ended {
        finish(self.adopt(self.home.command("sh")).args(["-c", line]), input.as_bytes())
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let ended = self.shell(line, "");
        assert_eq!(ended.status, 0, "{line}: {}{}", ended.out, ended.err);
        ended.out
    }

    /// Returns the job's number.
    #[track_caller]
    pub fn submit(&self, options: &str, script: &str) -> String {
        let ended = self.shell(&format!("qsub {options}"), script);
        assert_eq!(ended.status, 0, "{}", ended.err);
        ended.out.split('.').next().unwrap().to_owned()
    }

    pub fn attribute(&self, job: &str, name: &str) -> String {
        let (listing, start) = (self.ok(&format!("qstat -f -1 {job}")), format!("    {name} = "));
        listing.lines().find_map(|line| line.strip_prefix(&start)).unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn reach(&self, job: &str, state: &str) {
        eventually(&format!("job {job} is in state {state}"), || self.attribute(job, "job_state") == state);
    }

    /// Waits for it.
    #[track_caller]
    pub fn exit_status(&self, job: &str) -> String {
        self.reach(job, "C");
        self.attribute(job, "exit_status")
    }

    /// Of a script that must succeed, with its errors.
    #[track_caller]
    pub fn output(&self, options: &str, script: &str) -> String {
        let status = self.exit_status(&self.submit(&format!("-j oe -o out {options}"), script));
        assert_eq!(status, "0", "{}", self.home.read("out"));
        self.home.read("out")
    }

    /// Waits until a job has written a line to this file.
    pub fn await_line(&self, name: &str) -> String {
        eventually(name, || std::fs::read_to_string(self.home.path(name)).is_ok_and(|text| text.ends_with('\n')));
        self.home.read(name).trim().to_owned()
    }

    pub fn pid(&self) -> u32 {
        self.ok("hpd pbs start").trim().strip_prefix("pid=").unwrap().parse().unwrap()
    }

    pub fn kill_server(&self) {
        let pid = self.pid();
        signal(pid, Signal::SIGKILL);
        eventually("the server dies", || !is_alive(pid));
    }
}

impl Drop for Pbs {
    fn drop(&mut self) {
        self.shell(
            "qdel all; for i in $(seq 300); do qstat | grep -q ' [RSE] batch' || break; sleep 0.1; done; hpd pbs stop",
            "",
        );
    }
}
