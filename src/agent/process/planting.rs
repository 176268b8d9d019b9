//! Keeps the traps of one process in line with the rules and with its libraries.

use super::Process;
use crate::actionpoints::{self, Actionpoint, ActionpointId, Changes, Kind, Reason, StrictHook};
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::agent::stall_detector::StallDetector;
use crate::mpi::Recording;
use crate::os::OrLog;
use crate::target::{Address, Target, procfs};

impl Process {
    /// Replaces the traps for the reasons that `is_replaced` picks. Returns the addresses that could not be patched.
    pub fn set_sites(&mut self, is_replaced: impl Fn(&Reason) -> bool, wanted: Vec<(Address, Reason)>) -> Vec<Address> {
        let changes = self.sites.replace(is_replaced, wanted);
        self.patch(changes)
    }

    fn patch(&mut self, changes: Changes) -> Vec<Address> {
        changes.lift.into_iter().for_each(|address| self.tracee.lift(address));
        changes
            .plant
            .into_iter()
            .filter(|&address| self.tracee.plant(address).or_log("plant a trap").is_none())
            .collect()
    }

    /// Call whenever the policy or the process's libraries change.
    pub fn follow_rules(&mut self, rules: &Rules, outbox: &mut Outbox) {
        if !self.has_program() {
            return;
        }
        self.heed_loader();
        self.info.adopt_definitions(&rules.policy);
        let (heap_sites, strict_site) = (self.heap_sites(rules, outbox), self.strict_site(rules, outbox));
        self.update_float_traps(rules);
        self.update_watchpoints(rules, outbox);
        let mut wanted = self.signal_call_sites(rules);
        let modules = self.tracee.modules();
        wanted.extend(self.loader_site());
        self.stall_detector =
            self.stall_detector.take().or_else(|| Recording::header_address(modules).map(StallDetector::new));
        wanted.extend(
            modules.recorder().and_then(|it| it.symbol("hpd_recorder_finalizing")).zip(Some(Reason::Finalizing)),
        );
        wanted.extend(self.hooks().into_iter().chain(self.size_check_site()).chain(self.wrong_mpi_sites()));
        wanted.extend(heap_sites.into_iter().chain(strict_site).chain(self.replay_site()).chain(self.block_site()));
        wanted.extend(self.follow_python(outbox));
        self.conditions = Default::default();
        self.forget_python_breakpoints(|_| true);
        for actionpoint in rules.enabled_in(self.info.id) {
            wanted.extend(self.sites_of(actionpoint, rules));
        }
        let is_kept = |reason: &Reason| {
            matches!(reason, Reason::Step | Reason::Call(_) | Reason::WatchedFrameEnds | Reason::MathsCallEnds)
                || matches!(reason, Reason::Strict(StrictHook::Return) | Reason::Landmark)
                || matches!(reason, Reason::Python(hook) if hook.serves_tracing())
        };
        let failed = self.set_sites(|reason| !is_kept(reason), wanted);
        self.finish_planting(&failed, outbox);
    }

    /// Call when one actionpoint has been defined, changed or deleted. It costs the same however many others there are.
    pub fn follow_actionpoint(&mut self, id: ActionpointId, rules: &Rules, outbox: &mut Outbox) {
        self.note_definition(id);
        let actionpoint = rules.actionpoints.get(&id);
        let is_watch = actionpoint.is_some_and(|it| matches!(it.kind, Kind::Watch { .. })) || self.watchpoints.has(id);
        if !self.has_program() || is_watch || self.is_ignoring_loader() || self.signal_call_sites_are_stale(rules) {
            return self.follow_rules(rules, outbox);
        }
        self.conditions.forget(id, self.sites.addresses_of(id));
        self.forget_python_breakpoints(|own| own == id);
        let enabled = actionpoint.filter(|it| it.enabled.threads_of(self.info.id.0).is_some());
        let wanted = enabled.map(|actionpoint| self.sites_of(actionpoint, rules)).unwrap_or_default();
        let changes = self.sites.replace_actionpoint(id, wanted);
        let failed = self.patch(changes);
        self.finish_planting(&failed, outbox);
    }

    /// Takes note of its condition at each of them.
    fn sites_of(&mut self, actionpoint: &Actionpoint, rules: &Rules) -> Vec<(Address, Reason)> {
        let reason = if actionpoint.kind.location().is_some() { Reason::Actionpoint } else { Reason::ArmWatch };
        let location = actionpoint.kind.location().cloned().or_else(|| self.watchpoints.arming_location(actionpoint));
        let mut places = location.map(|it| actionpoints::resolve(&it, self.tracee.modules())).unwrap_or_default();
        self.add_python_breakpoint(actionpoint, &mut places);
        places.retain(|place| self.add_condition(actionpoint, place, &rules.policy));
        places.into_iter().map(|(address, position)| (address, reason(actionpoint.id, position))).collect()
    }

    fn finish_planting(&mut self, failed: &[Address], outbox: &mut Outbox) {
        self.compile_conditions();
        self.update_python();
        if !failed.is_empty() && !procfs::mappings(self.tracee.any_tid()).is_empty() {
            let warning = "its code cannot be patched, so an actionpoint will not fire there";
            outbox.warnings.add_process(self.info.id.0, warning.to_owned());
        }
    }
}
