//! Carries out the session's requests.

use super::Agent;
use super::long_reads::Finished;
use super::outbox::Outbox;
use super::process::Process;
use super::rules::Rules;
use crate::debuginfo::python::Main;
use crate::inspect::Unstarted;
use crate::protocol::{ActionpointUsage, AgentError, AgentReply, AgentRequest, ThreadDetails, ThreadList, asks};
use crate::pt_set::{IdSet, PtSet};
use crate::target::{ModuleMap, arch, procfs};

impl Agent {
    pub(super) fn on_request(&mut self, number: u64, request: AgentRequest) {
        tracing::debug!(number, request = request.name(), "request");
        if let Some(reply) = self.answer(number, request) {
            self.outbox.reply(number, reply);
        }
    }

    /// `None` if the reply to the request with this number comes later.
    fn answer(&mut self, number: u64, request: AgentRequest) -> Option<AgentReply> {
        match request {
            AgentRequest::Listen(_) => return Some(AgentReply::Listen(self.stubs.socket_name.clone())),
            AgentRequest::CatchUp(_) => {}
            AgentRequest::Own(directory) => self.directories.push(directory),
            AgentRequest::ReadAhead { executable, libraries } => {
                ModuleMap::before_start(&executable, &libraries).read_ahead();
                arch::build_instruction_tables();
            }
            AgentRequest::Load(ask) => {
                return Some(AgentReply::Load(self.load(
                    ask.processes,
                    ModuleMap::before_start(&ask.executable, &ask.libraries),
                    ask.python,
                )));
            }
            AgentRequest::Expect { launch, first } => self.stubs.expect(launch, first),
            AgentRequest::Release(ask) => {
                return Some(self.release(ask.launch, *ask.start).map_or_else(AgentReply::Failed, AgentReply::Release));
            }
            AgentRequest::Abandon(ask) => self.stubs.abandon(ask.launch),
            AgentRequest::Attach(ask) => {
                return Some(AgentReply::Attach(self.attach(&ask.pids, &ask.variables, ask.taken)));
            }
            AgentRequest::OpenCores(ask) => {
                return Some(AgentReply::OpenCores(self.open_cores(
                    &ask.paths,
                    ask.executable.as_deref(),
                    &ask.variables,
                    ask.taken,
                )));
            }
            AgentRequest::Adopt { pid, process } if self.stubs.spawned.contains_key(&pid) => {
                self.adopt_spawned(pid, process)
            }
            AgentRequest::Adopt { pid, process } => self.adopt_child(pid, process),
            AgentRequest::Disown { parent } => self.stubs.spawned.retain(|_, (hello, _)| hello.parent != Some(parent)),
            AgentRequest::Resume(processes) => {
                self.for_each_live(&processes, |process, _, outbox| process.resume(&IdSet::all(), outbox))
            }
            AgentRequest::ResumeThreads(asks::ResumeThreads { set }) => {
                self.for_each_live(&set.processes(), |process, _, outbox| {
                    set.threads_of(process.info.id.0).into_iter().for_each(|threads| process.resume(threads, outbox))
                })
            }
            AgentRequest::HaltThreads(set) => self.halt_threads(&set),
            AgentRequest::Keeping(asks::Keeping { processes }) => {
                let kept = self.live_among(&processes).into_iter().filter_map(|id| self.live[&id].kept_threads());
                return Some(AgentReply::Keeping(kept.collect()));
            }
            AgentRequest::Spend { id, threads } => {
                self.rules.spend(id, &threads);
                self.for_each_live(&threads.processes(), |it, rules, outbox| it.follow_actionpoint(id, rules, outbox));
            }
            AgentRequest::Halt(processes) => self.halt(&processes),
            AgentRequest::Kill(processes) => self.kill(&processes),
            AgentRequest::Detach(processes) => {
                self.cores.retain(|&id, _| !processes.contains(id.0));
                self.load(processes.clone(), ModuleMap::default(), None);
                self.detach(&processes);
            }
            AgentRequest::Step(ask) => return Some(AgentReply::Step(self.step(&ask))),
            AgentRequest::Inspect(ask) => return self.inspect(number, ask),
            AgentRequest::Change(ask) => return Some(AgentReply::Change(self.change(&ask))),
            AgentRequest::Threads(asks::Threads { processes, with_details }) => {
                return Some(self.threads(&processes, with_details));
            }
            AgentRequest::Pause(asks::Pause { processes }) => {
                self.pause(number, &processes);
                return None;
            }
            AgentRequest::KnownErrors(keys) => self.rules.known_errors = keys.into_iter().collect(),
            AgentRequest::StopAtEndOfRecording(processes) => {
                self.for_each_live(&processes, |process, _, _| process.stop_at_end_of_recording());
            }
            AgentRequest::EndSearch => self.end_search(),
            AgentRequest::Moments(asks::Moments { processes }) => {
                let wanted = self.live.iter_mut().filter(|(id, _)| processes.contains(id.0));
                return Some(AgentReply::Moments(wanted.map(|(&id, it)| (id, it.moment(&self.rules))).collect()));
            }
            AgentRequest::CallsSoFar(asks::CallsSoFar { process }) => {
                return Some(AgentReply::CallsSoFar(Vec::from_iter(
                    self.live.get(&process).map(Process::calls_so_far),
                )));
            }
            AgentRequest::Unpause => self.unpause(),
            AgentRequest::Call(ask) => return self.start_calls(number, ask),
            AgentRequest::Cancel(request) => {
                self.long_reads.cancel(request);
                self.cancel_calls(request);
            }
            AgentRequest::ScanUnfinishedHeaps(_) => self.scan_unfinished_heaps(),
            AgentRequest::Stalled(_) => return Some(AgentReply::Stalled(self.stalled())),
            AgentRequest::MpiState(asks::MpiState { processes }) => {
                return Some(AgentReply::MpiState(self.mpi_states(&processes)));
            }
            AgentRequest::RoughMpiState(asks::RoughMpiState { processes }) => {
                return Some(AgentReply::RoughMpiState(self.rough_mpi_states(&processes)));
            }
            AgentRequest::Save(ask) => return self.save(number, ask),
            AgentRequest::SaveArray(ask) => return self.save_array(number, ask),
            AgentRequest::Fetch(_) => {
                return Some(self.fetch().map_err(AgentError::io).map_or_else(AgentReply::Failed, AgentReply::Fetch));
            }
            AgentRequest::Verdict { process, fires } => self.on_verdict(process, fires),
            AgentRequest::Define(asks::Define { actionpoint }) => {
                let before = self.rules.actionpoints.get(&actionpoint.id).map(|before| before.enabled.processes());
                let affected = actionpoint.enabled.processes().union(&before.unwrap_or_default());
                let id = actionpoint.id;
                self.rules.define(*actionpoint);
                self.for_each_live(&affected, |process, rules, outbox| process.follow_actionpoint(id, rules, outbox));
                self.recheck_thread_barriers(&affected);
            }
            AgentRequest::Usage(asks::Usage { processes }) => return Some(self.usage(&processes)),
            AgentRequest::Configure(asks::Configure { policy }) => {
                crate::inspect::set_source_directories(&policy.source_directories);
                self.cores.values_mut().for_each(|(info, _)| info.adopt_definitions(&policy));
                self.rules.policy = policy;
                self.for_each_live(&IdSet::all(), |process, rules, outbox| process.follow_rules(rules, outbox));
            }
            AgentRequest::Feed(asks::Feed { process, bytes }) => {
                return Some(
                    self.output
                        .feed(process, &bytes)
                        .map_or(AgentReply::Failed(AgentError::NotReading(process)), AgentReply::Feed),
                );
            }
            AgentRequest::CloseInput(process) => self.output.end_input(process),
            AgentRequest::PassSignal(signal) => self.live.values().for_each(|process| process.pass_signal(signal)),
            AgentRequest::FlushOutput(process) => self.output.drain(process, true, &mut self.outbox),
        }
        Some(AgentReply::Done)
    }

    pub(super) fn answer_finished_reads(&mut self) {
        for (request, finished) in self.long_reads.take_finished() {
            let reply = match finished {
                Finished::HeapScan(process, scan) => {
                    self.on_heap_scanned(process, scan);
                    continue;
                }
                Finished::Reply(reply) => reply,
                Finished::Unfetched(file, reply) => {
                    self.unfetched = Some(file);
                    reply
                }
            };
            self.outbox.reply(request, reply);
        }
    }

    pub(super) fn for_each_live(&mut self, processes: &IdSet, act: impl Fn(&mut Process, &Rules, &mut Outbox)) {
        for id in self.live_among(processes) {
            self.live.entry(id).and_modify(|process| act(process, &self.rules, &mut self.outbox));
            self.advance(id);
        }
    }

    /// Returns whether the user's code has any debug information. With no modules, only forgets.
    fn load(&mut self, processes: IdSet, modules: ModuleMap, python: Option<Main>) -> bool {
        let has_debug_information = modules.has_debug_information();
        self.programs.iter_mut().for_each(|(earlier, ..)| *earlier = earlier.difference(&processes));
        match self.programs.iter_mut().find(|(_, program, main)| program.0.0 == modules.0 && *main == python) {
            Some((alike, ..)) => *alike = alike.union(&processes),
            None => self.programs.push((processes, Unstarted(modules), python)),
        }
        self.programs.retain(|(processes, program, _)| !processes.is_empty() && !program.0.0.is_empty());
        has_debug_information
    }

    fn threads(&self, processes: &IdSet, with_details: bool) -> AgentReply {
        let (mut numbered, mut details) = (PtSet::default(), Vec::new());
        for (info, ..) in self.present(processes) {
            numbered.add(info.id.0, info.threads.values().filter_map(|thread| thread.number).collect());
            details.extend(info.threads.iter().filter(|_| with_details).map(|(&tid, thread)| {
                let name = self.live.contains_key(&info.id).then(|| procfs::thread_name(tid)).flatten();
                ThreadDetails { process: info.id, number: thread.number, tid, name }
            }));
        }
        details.sort();
        AgentReply::Threads(ThreadList { numbered, details })
    }

    fn usage(&self, processes: &IdSet) -> AgentReply {
        let usage = |&id| {
            let live = self.live_among(processes);
            let live = || live.iter().map(|process| &self.live[process]);
            let mechanisms = live().flat_map(|process| process.watch_mechanisms(id)).collect();
            let paths = live().flat_map(|process| process.condition_paths(id)).collect();
            let usage = ActionpointUsage { hits: self.rules.hits_among(id, processes), mechanisms, paths };
            (id, usage)
        };
        AgentReply::Usage(self.rules.actionpoints.keys().map(usage).collect())
    }
}
