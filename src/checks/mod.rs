//! Faults that neither hang nor crash a job: what a finding is, how findings merge, and the checks of `--memory`.

mod finding;
mod heap_damage;
mod heap_faults;
mod heap_leaks;
mod heap_usage;
mod merged;
mod settings;

pub use finding::{Finding, FindingKey, FindingKind, Found, Severity};
pub use heap_damage::{DamagedZone, damaged_blocks};
pub use heap_faults::{bad_call, cut_copy, explain_address, guard_fault, marked_operand};
pub use heap_leaks::leaks;
pub use heap_usage::{BlockInfo, HeapUsage};
pub use merged::{Findings, MergedFinding, Unchecked};
pub use settings::{Checks, Guards, Suppression};
