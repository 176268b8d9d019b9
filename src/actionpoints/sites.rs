//! The patched addresses of one process, and the reasons that share each.

use std::collections::BTreeMap;

use super::definition::ActionpointId;
use crate::inspect::Stance;
use crate::target::Address;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A breakpoint or a barrier.
    Actionpoint(ActionpointId, Stance),
    /// A watchpoint gets its address here.
    ArmWatch(ActionpointId, Stance),
    /// A frame that holds a watched local returns here.
    WatchedFrameEnds,
    /// The loader has changed the list of libraries.
    Loader,
    Alarm(Alarm),
    /// MPI_Comm_size is called or returns here.
    SizeCheck,
    /// The recorder has seen the last of the program.
    Finalizing,
    Step,
}

/// A function in a library that a failing rank goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alarm {
    Abort,
    /// Open MPI's handler for fatal errors.
    FatalHandler,
    /// MPICH has found an error, which may be fatal or not.
    MpichError,
    /// Trapped only after that.
    Flush,
    /// Trapped only in a program with Fortran or MPICH in it.
    Exit,
}

#[derive(Default)]
pub struct Sites(BTreeMap<Address, Vec<Reason>>);

/// What the process's memory needs, to match.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub plant: Vec<Address>,
    pub lift: Vec<Address>,
}

impl Sites {
    pub fn at(&self, address: Address) -> &[Reason] {
        self.0.get(&address).map_or(&[], Vec::as_slice)
    }

    pub fn within(&self, range: std::ops::Range<Address>) -> impl Iterator<Item = (Address, &Reason)> {
        self.0.range(range).flat_map(|(&address, reasons)| reasons.iter().map(move |reason| (address, reason)))
    }

    /// Swaps the reasons that `is_replaced` picks for `wanted`. An address that stays in use is never lifted.
    pub fn replace(&mut self, is_replaced: impl Fn(&Reason) -> bool, wanted: Vec<(Address, Reason)>) -> Changes {
        self.0.values_mut().for_each(|reasons| reasons.retain(|reason| !is_replaced(reason)));
        let mut changes = Changes::default();
        for (address, reason) in wanted {
            let reasons = self.0.entry(address).or_default();
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
            // Even if it was in use: another library may have taken the place of the one that had the trap.
            changes.plant.push(address);
        }
        changes.lift = self.0.extract_if(.., |_, reasons| reasons.is_empty()).map(|(address, _)| address).collect();
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_lifted_with_its_last_reason() {
        let (mut sites, shared, own) = (Sites::default(), Address(1), Address(2));
        let is_step = |reason: &Reason| *reason == Reason::Step;
        sites.replace(|_| false, vec![(shared, Reason::Loader)]);
        sites.replace(is_step, vec![(shared, Reason::Step), (own, Reason::Step)]);
        assert_eq!(sites.at(shared), [Reason::Loader, Reason::Step]);
        assert_eq!(sites.replace(is_step, Vec::new()), Changes { plant: vec![], lift: vec![own] });
        assert_eq!(sites.replace(|_| true, Vec::new()).lift, [shared]);
    }
}
