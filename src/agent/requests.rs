//! Carries out the session's requests.

use super::Agent;
use super::outbox::Outbox;
use super::process::Process;
use super::rules::Rules;
use crate::inspect::Unstarted;
use crate::protocol::{ActionpointUsage, Reply, Request};
use crate::pt_set::{IdSet, PtSet};
use crate::target::ModuleMap;

impl Agent {
    /// `None` if the reply to the request with this number comes later.
    pub(super) fn answer(&mut self, number: u64, request: Request) -> Option<Reply> {
        let is_deferred = matches!(request, Request::Pause(_));
        Some(self.carry_out(number, request)).filter(|_| !is_deferred)
    }

    fn carry_out(&mut self, number: u64, request: Request) -> Reply {
        match request {
            Request::Listen => return Reply::Text(self.arrivals.socket_name.clone()),
            Request::Own(directory) => self.directories.push(directory),
            Request::Load { processes, executable, libraries } => {
                return Reply::Truth(self.load(processes, ModuleMap::before_start(&executable, &libraries)));
            }
            Request::Expect { launch, first } => self.arrivals.expect(launch, first),
            Request::Release { launch, start } => {
                return self.release(launch, *start).map_or_else(Reply::Failed, |()| Reply::Done);
            }
            Request::Abandon(launch) => self.arrivals.abandon(launch),
            Request::Attach { pids, variables, taken } => return self.attach(&pids, &variables, taken),
            Request::OpenCores { paths, executable, variables, taken } => {
                return self.open_cores(&paths, executable.as_deref(), &variables, taken);
            }
            Request::Adopt { pid, process } => self.adopt_child(pid, process),
            Request::Resume(processes) => self.for_each_live(&processes, |process, _, _| process.resume()),
            Request::Halt(processes) => self.halt(&processes),
            Request::Kill(processes) => self.kill(&processes),
            Request::Detach(processes) => {
                self.cores.retain(|&id, _| !processes.contains(id));
                self.load(processes.clone(), ModuleMap::default());
                self.detach(&processes);
            }
            Request::Step { set, kind, count } => return Reply::Answers(self.step(&set, kind, count)),
            Request::Inspect { set, each_thread, question } => {
                return Reply::Answers(self.inspect(&set, each_thread, &question));
            }
            Request::Assign { set, each_thread, text, force } => {
                return Reply::Answers(self.assign(&set, each_thread, &text, force));
            }
            Request::Threads(processes) => return self.threads(&processes),
            Request::Pause(processes) => self.pause(number, &processes),
            Request::Unpause => self.unpause(),
            Request::Stalled => return Reply::Processes(self.stalled()),
            Request::MpiState(processes) => return Reply::MpiStates(self.surveys(&processes)),
            Request::RoughMpiState(processes) => return Reply::MpiStates(self.rough_mpi_states(&processes)),
            Request::Save { process, path, is_full } => {
                return self.save(process, &path, is_full).unwrap_or_else(Reply::Failed);
            }
            Request::Fetch { .. } => {
                return self.fetch().map_or_else(|error| Reply::Failed(error.to_string()), Reply::Bytes);
            }
            Request::Verdict { process, fires } => self.on_verdict(process, fires),
            Request::Define(actionpoint) => {
                let before = self.rules.actionpoints.get(&actionpoint.id).map(|before| before.enabled.processes());
                let affected = actionpoint.enabled.processes().union(&before.unwrap_or_default());
                let id = actionpoint.id;
                self.rules.define(*actionpoint);
                self.for_each_live(&affected, |process, rules, outbox| process.follow_actionpoint(id, rules, outbox));
            }
            Request::Usage(processes) => return self.usage(&processes),
            Request::Configure(policy) => {
                self.rules.policy = policy;
                self.for_each_live(&IdSet::all(), |process, rules, outbox| process.follow_rules(rules, outbox));
            }
            Request::Input { process, bytes: Some(bytes) } => {
                return self
                    .output
                    .feed(process, &bytes)
                    .map_or_else(|| Reply::Failed(format!("process {process} is not reading from hpd")), Reply::Count);
            }
            Request::Input { process, bytes: None } => self.output.end_input(process),
            Request::PassSignal(signal) => self.live.values().for_each(|process| process.pass_signal(signal)),
            Request::FlushOutput(process) => self.output.drain(process, true, &mut self.outbox),
        }
        Reply::Done
    }

    fn for_each_live(&mut self, processes: &IdSet, act: impl Fn(&mut Process, &Rules, &mut Outbox)) {
        for id in self.live_among(processes) {
            self.live.entry(id).and_modify(|process| act(process, &self.rules, &mut self.outbox));
            self.advance(id);
        }
    }

    /// Returns whether the user's code has any debug information. With no modules, only forgets.
    fn load(&mut self, processes: IdSet, modules: ModuleMap) -> bool {
        let has_debug_information = modules.own().any(|mapped| mapped.debug().is_some());
        self.programs.iter_mut().for_each(|(earlier, _)| *earlier = earlier.difference(&processes));
        match self.programs.iter_mut().find(|(_, program)| program.0.0 == modules.0) {
            Some((alike, _)) => *alike = alike.union(&processes),
            None => self.programs.push((processes, Unstarted(modules))),
        }
        self.programs.retain(|(processes, program)| !processes.is_empty() && !program.0.0.is_empty());
        has_debug_information
    }

    fn threads(&self, processes: &IdSet) -> Reply {
        let (mut numbered, mut hidden) = (PtSet::default(), Vec::new());
        for (info, ..) in self.present(processes) {
            numbered.add(info.id, info.threads.values().filter_map(|thread| thread.number).collect());
            hidden.extend(
                info.threads.iter().filter(|(_, thread)| thread.number.is_none()).map(|(&tid, _)| (info.id, tid)),
            );
        }
        Reply::Threads { numbered, hidden }
    }

    fn usage(&self, processes: &IdSet) -> Reply {
        let tally = |&id| {
            let live = self.live_among(processes);
            let live = || live.iter().map(|process| &self.live[process]);
            let mechanisms = live().flat_map(|process| process.watch_mechanisms(id)).collect();
            let paths = live().flat_map(|process| process.condition_paths(id)).collect();
            let tally = ActionpointUsage { hits: self.rules.hits_among(id, processes), mechanisms, paths };
            (id, tally)
        };
        Reply::Usage(self.rules.actionpoints.keys().map(tally).collect())
    }
}
