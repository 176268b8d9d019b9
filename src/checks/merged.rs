//! The findings of many ranks, each once, and what could not be checked. Snapshots store these types as JSON.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::finding::{Finding, FindingKey, FindingKind, Severity};
use crate::pt_set::{IdSet, ProcessId, PtSet};

/// Of each severity. Further ones are only counted.
const MAX_FINDINGS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unchecked {
    StaticProgram,
    Sanitizer,
    NotPreloaded,
    OwnMalloc,
    OwnNew,
    /// It ended before its blocks could be scanned.
    NoFinalScan,
    /// The job failed or hung first.
    NoLeakScan,
    /// The check for unset values was switched off, by hpd or by the program.
    TooManyInvalidOperations,
    TrapMasked,
    /// The processor has no trap for it.
    NoFloatTraps,
    PagesLeftOpen,
    TooManyRepetitions,
    WithoutGuard,
    ReusedAtOnce,
    PartlyMarked,
    PassedOn,
    Suppressed,
    TooManyFindings,
    /// The rest are of `--strict`.
    NoChecker,
    UnknownMpi,
    OnlySessions,
    OtherCommunicators,
    UnpairedMessages,
    UnknownDatatypes,
    UnfollowedBuffers,
    UnfollowedAccesses,
    Unwatched,
    ThreadedOrder,
}

impl Unchecked {
    /// Whether it is known from the start, and leaves much unchecked.
    pub fn is_sweeping(self) -> bool {
        self <= Self::OwnNew || (Self::NoChecker..=Self::OnlySessions).contains(&self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergedFinding {
    pub ranks: IdSet,
    /// With the count of all ranks, and the message of the lowest.
    pub finding: Finding,
    /// The ranks' own messages differ.
    pub varies: bool,
}

impl MergedFinding {
    /// For a finding that each of `ranks` has.
    pub fn of_each(ranks: IdSet, mut finding: Finding) -> Self {
        finding.count = finding.count.saturating_mul(ranks.len());
        if finding.kind == FindingKind::MemoryLeak {
            finding.bytes = finding.bytes.map(|bytes| bytes.saturating_mul(ranks.len()));
        }
        Self { ranks, finding, varies: false }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    /// In the order of their coming.
    all: Vec<MergedFinding>,
    /// Each with the ranks that it is true of, and the blocks or findings that it counts.
    pub unchecked: BTreeMap<Unchecked, (IdSet, u64)>,
    #[serde(skip)]
    index: HashMap<FindingKey, usize>,
}

impl Findings {
    /// Each process of a set has all the findings that go with it.
    pub fn of_scans(answers: Vec<(PtSet, Vec<Finding>)>) -> Self {
        let mut all = Self::default();
        for (ranks, findings) in answers.into_iter().map(|(set, findings)| (set.processes(), findings)) {
            findings.into_iter().for_each(|finding| all.add_merged(MergedFinding::of_each(ranks.clone(), finding)));
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.unchecked.is_empty()
    }

    /// Errors first.
    pub fn sorted(&self) -> Vec<&MergedFinding> {
        let mut sorted: Vec<_> = self.all.iter().collect();
        sorted.sort_by_key(|merged| merged.finding.severity);
        sorted
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.all.iter().filter(|merged| merged.finding.severity == severity).count()
    }

    pub fn get(&self, key: &FindingKey) -> Option<&MergedFinding> {
        self.all.get(*self.index.get(key)?)
    }

    pub fn add(&mut self, process: ProcessId, finding: Finding) {
        self.add_merged(MergedFinding::of_each(process.into(), finding));
    }

    pub fn add_merged(&mut self, new: MergedFinding) {
        if self.index.len() < self.all.len() {
            self.index = self.all.iter().enumerate().map(|(index, merged)| (merged.finding.key(), index)).collect();
        }
        let key = new.finding.key();
        let Some(known) = self.index.get(&key).and_then(|&index| self.all.get_mut(index)) else {
            if self.count(new.finding.severity) >= MAX_FINDINGS {
                return self.add_unchecked(Unchecked::TooManyFindings, &new.ranks, new.finding.count);
            }
            self.index.insert(key, self.all.len());
            return self.all.push(new);
        };
        let is_leak = new.finding.kind == FindingKind::MemoryLeak;
        let count = known.finding.count.saturating_add(new.finding.count);
        let lost = known.finding.bytes.zip(new.finding.bytes).map(|(old, new)| old.saturating_add(new));
        let is_other_rank = !new.ranks.is_subset(&known.ranks);
        known.varies |= new.varies || is_other_rank && known.finding.message != new.finding.message;
        let mut other = new.finding;
        if new.ranks.first() < known.ranks.first() {
            std::mem::swap(&mut known.finding, &mut other);
        }
        for (own, others) in
            known.finding.related.iter_mut().zip(&other.related).filter(|it| it.0.place.line == it.1.place.line)
        {
            own.ranks = own.ranks.union(&others.ranks);
        }
        known.finding.related.extend(other.related.into_iter().skip(known.finding.related.len()));
        known.ranks = known.ranks.union(&new.ranks);
        (known.finding.count, known.finding.bytes) = (count, if is_leak { lost } else { known.finding.bytes });
    }

    pub fn add_unchecked(&mut self, what: Unchecked, ranks: &IdSet, count: u64) {
        let known = self.unchecked.entry(what).or_default();
        *known = (known.0.union(ranks), known.1.saturating_add(count));
    }

    pub fn merge(&mut self, other: Self) {
        other.all.into_iter().for_each(|merged| self.add_merged(merged));
        other.unchecked.into_iter().for_each(|(what, (ranks, count))| self.add_unchecked(what, &ranks, count));
    }

    /// Those that any of `processes` has, each still with all its ranks.
    pub fn of(&self, processes: &IdSet) -> Self {
        let mut part = self.clone();
        part.all.retain(|merged| merged.ranks.intersects(processes));
        part.unchecked.retain(|_, (ranks, _)| ranks.intersects(processes));
        Self { index: HashMap::new(), ..part }
    }

    /// The part that would tell `known` of another finding or rank, or of a sweeping gap.
    pub fn news_to(&self, known: &Self) -> Self {
        let mut news = Self { index: HashMap::new(), ..self.clone() };
        news.all.retain(|new| known.get(&new.finding.key()).is_none_or(|old| !new.ranks.is_subset(&old.ranks)));
        news.unchecked.retain(|what, _| what.is_sweeping());
        news
    }

    /// For findings that one process stored under another id.
    pub fn renumbered(mut self, process: ProcessId) -> Self {
        self.all.iter_mut().for_each(|merged| merged.ranks = process.into());
        self.unchecked.values_mut().for_each(|(ranks, _)| *ranks = process.into());
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checks::Found;
    use crate::debuginfo::SourceLine;

    fn at(line: u32, kind: FindingKind, message: &str) -> Finding {
        let mut finding = Found::new(kind, message.to_owned(), &Default::default()).finding;
        (finding.place.line, finding.bytes) = (Some(SourceLine { path: "a.c".into(), line }), Some(8));
        finding
    }

    #[test]
    fn the_lowest_rank_speaks_for_all_in_whichever_order_they_come() {
        for order in [[1, 2, 2], [2, 2, 1]] {
            let mut findings = Findings::default();
            for rank in order {
                findings.add(ProcessId(rank), at(5, FindingKind::MemoryLeak, ""));
                findings.add(ProcessId(rank), at(5, FindingKind::Overflow, &format!("of rank {rank}")));
            }
            let [overflow, leak] = findings.sorted()[..] else { panic!("{findings:?}") };
            let Finding { message, count, bytes, .. } = &overflow.finding;
            assert_eq!((message.as_str(), *count, *bytes, overflow.varies), ("of rank 1", 3, Some(8), true));
            assert_eq!((leak.ranks.to_string().as_str(), leak.finding.bytes, leak.varies), ("[1:2]", Some(24), false));
        }
    }

    #[test]
    fn a_flood_of_warnings_leaves_room_for_an_error() {
        let mut findings = Findings::default();
        (0..1005).for_each(|line| findings.add(ProcessId(0), at(line, FindingKind::UnsetValue, "")));
        findings.add(ProcessId(0), at(1, FindingKind::Overflow, ""));
        assert_eq!([Severity::Error, Severity::Warning].map(|it| findings.count(it)), [1, MAX_FINDINGS]);
        assert_eq!(findings.unchecked[&Unchecked::TooManyFindings].1, 5);
    }
}
