//! Faults that neither hang nor crash a job: what a finding is, how findings merge, and the checks
//! of `--memory` and `--strict`.

mod buffer_touches;
mod buffer_variables;
mod buffering;
mod finding;
mod heap_damage;
mod heap_faults;
mod heap_leaks;
mod heap_usage;
mod mentions;
mod merged;
mod settings;
#[expect(dead_code, reason = "the checker has the rest in use")]
#[path = "../../shim/strict/layout.rs"]
pub mod strict_layout;
mod strict_records;

pub use buffer_touches::{BufferTouch, next_call_without_touch, prints_other_data, significant_accesses};
pub use buffering::{OrderLog, OrderSample};
pub use finding::{Finding, FindingKey, FindingKind, Found, Related, Severity};
pub use heap_damage::{DamagedZone, damaged_blocks};
pub use heap_faults::{bad_call, cut_copy, explain_address, guard_fault, marked_operand};
pub use heap_leaks::leaks;
pub use heap_usage::{BlockInfo, HeapUsage};
pub use merged::{Findings, MergedFinding, Unchecked};
pub use settings::{Checks, Guards, Suppression};
pub use strict_records::{StrictRecords, portable_site, read_record, read_slice, unchecked_for};
