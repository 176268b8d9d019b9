//! The patched addresses of one process, and the reasons that share each.

use std::collections::{BTreeMap, HashMap};

use super::definition::ActionpointId;
use crate::debuginfo::MpiFlavour;
use crate::inspect::StopPosition;
use crate::target::Address;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// A breakpoint or a barrier.
    Actionpoint(ActionpointId, StopPosition),
    /// A watchpoint gets its address here.
    ArmWatch(ActionpointId, StopPosition),
    /// A frame that holds a watched local returns here.
    WatchedFrameEnds,
    /// The loader has changed the list of libraries.
    Loader,
    /// MPI's start or end is over, during which the loader was ignored.
    PluginsSettled,
    FailureHook(FailureHook),
    /// The start of MPI_Init in a library that cannot reach the launcher.
    WrongMpiStarts(MpiFlavour),
    /// MPI_Comm_size is called or returns here.
    SizeCheck,
    /// The recorder has seen the last of the program.
    Finalizing,
    /// A call of the maths library whose trap has been reported returns here.
    MathsCallEnds,
    Heap(HeapHook),
    Strict(StrictHook),
    /// The replayer asks for something.
    Replay,
    /// A process that is going back came here on its way to now.
    Landmark,
    /// A heap block that a watchpoint covered in another run has been allocated.
    BlockBorn,
    Python(PythonHook),
    SetsSignalAction,
    SetsSignalMask,
    Step,
    Call(CallHook),
}

/// A place at which `--memory` has something to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeapHook {
    /// The heap checker has started, or found a fault.
    Report,
    Finalize,
    Exit,
}

/// A place at which `--strict` has something to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StrictHook {
    /// The checker asks for something.
    Request,
    /// An MPI call returns here, and the watch on its buffers starts.
    Return,
}

/// A place in the Python interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PythonHook {
    /// The function that hpd has made the threads' trace function.
    Trace,
    /// The thread holds the interpreter's lock here, and can switch tracing on.
    SafePoint,
    /// `sys.settrace`.
    SetsTrace,
    /// A function that may give the thread a new state.
    MakesState,
    /// An exception that has left the script is about to be printed.
    PrintsException,
    /// The same for one that has left a thread.
    PrintsThreadException,
}

impl PythonHook {
    /// Whether it is trapped only while tracing is on.
    pub fn serves_tracing(self) -> bool {
        !matches!(self, Self::PrintsException | Self::PrintsThreadException)
    }
}

/// A way out of a function that the user has called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallHook {
    Return,
    Throw,
    /// The unwinder starts to look for a handler.
    Raise,
    Terminate,
    LongJump,
}

/// A function in a library that a failing rank goes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureHook {
    Abort,
    /// Open MPI's handler for fatal errors.
    FatalHandler,
    /// MPICH has found an error, which may be fatal or not.
    MpichError,
    /// Trapped only after that.
    Flush,
    /// Trapped only in a program with Fortran or MPICH in it.
    Exit,
    /// A sanitizer has printed a report.
    Sanitizer,
}

#[derive(Default)]
pub struct Sites {
    reasons: BTreeMap<Address, Vec<Reason>>,
    /// The addresses that have a reason of each actionpoint.
    by_actionpoint: HashMap<ActionpointId, Vec<Address>>,
}

/// What the process's memory needs, to match.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub plant: Vec<Address>,
    pub lift: Vec<Address>,
}

impl Reason {
    /// While the user's call runs, no actionpoint fires and no step ends.
    pub fn matters_during_call(&self) -> bool {
        !matches!(
            self,
            Self::Actionpoint(..)
                | Self::ArmWatch(..)
                | Self::WatchedFrameEnds
                | Self::Step
                | Self::Landmark
                | Self::Python(_)
        )
    }

    fn actionpoint(&self) -> Option<ActionpointId> {
        if let Self::Actionpoint(id, _) | Self::ArmWatch(id, _) = self { Some(*id) } else { None }
    }
}

impl Sites {
    pub fn at(&self, address: Address) -> &[Reason] {
        self.reasons.get(&address).map_or(&[], Vec::as_slice)
    }

    pub fn within(&self, range: std::ops::Range<Address>) -> impl Iterator<Item = (Address, &Reason)> {
        self.reasons.range(range).flat_map(|(&address, reasons)| reasons.iter().map(move |reason| (address, reason)))
    }

    pub fn addresses_of(&self, id: ActionpointId) -> &[Address] {
        self.by_actionpoint.get(&id).map_or(&[], Vec::as_slice)
    }

    /// Swaps the reasons that `is_replaced` picks for `wanted`. An address that stays in use is never lifted.
    pub fn replace(&mut self, is_replaced: impl Fn(&Reason) -> bool, wanted: Vec<(Address, Reason)>) -> Changes {
        let gone = self.reasons.values_mut().flat_map(|reasons| reasons.extract_if(.., |reason| is_replaced(reason)));
        for id in gone.filter_map(|reason| reason.actionpoint()) {
            self.by_actionpoint.remove(&id);
        }
        let plant = self.add(wanted);
        let lift = self.reasons.extract_if(.., |_, reasons| reasons.is_empty()).map(|(address, _)| address).collect();
        Changes { plant, lift }
    }

    /// The same for the reasons of one actionpoint, without looking at any other address.
    pub fn replace_actionpoint(&mut self, id: ActionpointId, wanted: Vec<(Address, Reason)>) -> Changes {
        let mut lift = self.by_actionpoint.remove(&id).unwrap_or_default();
        for &address in &lift {
            self.reasons.entry(address).and_modify(|reasons| reasons.retain(|it| it.actionpoint() != Some(id)));
        }
        let plant = self.add(wanted);
        lift.retain(|&address| self.reasons.extract_if(address..=address, |_, left| left.is_empty()).count() > 0);
        Changes { plant, lift }
    }

    /// Returns even the addresses that were in use, since another library may have taken the place of the patched one.
    fn add(&mut self, wanted: Vec<(Address, Reason)>) -> Vec<Address> {
        let addresses = wanted.iter().map(|(address, _)| *address).collect();
        for (address, reason) in wanted {
            let (reasons, id) = (self.reasons.entry(address).or_default(), reason.actionpoint());
            // Those of one actionpoint come together, and thousands of actionpoints may share an address.
            if !reasons
                .iter()
                .rev()
                .take_while(|known| id.is_none() || known.actionpoint() == id)
                .any(|it| *it == reason)
            {
                reasons.push(reason);
                id.into_iter().for_each(|id| self.by_actionpoint.entry(id).or_default().push(address));
            }
        }
        addresses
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
