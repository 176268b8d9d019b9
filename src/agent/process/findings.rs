//! Passes a process's findings on, and stops it for an error.

use std::sync::Arc;

use super::Process;
use crate::agent::outbox::Outbox;
use crate::agent::rules::Rules;
use crate::checks::{Found, Severity, Unchecked};
use crate::protocol::{Cause, Fault};
use crate::target::Tid;

impl Process {
    pub fn report_finding(&mut self, tid: Tid, found: Found, rules: &Rules, outbox: &mut Outbox) {
        if rules.policy.checks.suppresses(&found) {
            return self.report_unchecked(Unchecked::Suppressed, found.finding.count, outbox);
        }
        let (key, mut finding) = (found.finding.key(), found.finding);
        let first = self.info.findings.get(&key);
        let is_new = first.is_none() && (rules.search.is_on() || !rules.known_errors.contains(&key));
        // A process's first message stands for its later ones.
        first.inspect(|first| finding.message.clone_from(&first.finding.message));
        if is_new && finding.severity == Severity::Error && !rules.policy.is_unattended && !self.is_calling() {
            self.stop_for(tid, Cause::Failed(Fault::Finding(finding.kind).into()));
        }
        Arc::make_mut(&mut self.info.findings).add(self.info.id, finding.clone());
        outbox.findings.add(self.info.id, finding);
    }

    pub fn report_unchecked(&mut self, what: Unchecked, count: u64, outbox: &mut Outbox) {
        if count > 0 || !self.info.findings.unchecked.contains_key(&what) {
            let ranks = self.info.id.into();
            Arc::make_mut(&mut self.info.findings).add_unchecked(what, &ranks, count);
            outbox.findings.add_unchecked(what, &ranks, count);
        }
    }
}
