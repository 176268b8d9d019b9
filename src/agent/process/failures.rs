//! Failures that come without a signal, and what a failing program had to say.
//!
//! MPI_Abort, fatal MPI errors, Fortran run-time errors and sanitizers' reports are each caught inside their library,
//! before the launcher hears of them.

use super::Process;
use super::stack_overflow::stack_overflow;
use crate::actionpoints::{FailureHook, Reason};
use crate::checks::explain_address;
use crate::debuginfo::MpiFlavour;
use crate::inspect::{Frame, ThreadView};
use crate::mpi::{live_handles, mpich_error, open_mpi_error};
use crate::protocol::{Cause, Failure, Fault};
use crate::target::arch::Instruction;
use crate::target::{Address, Target, Tid};

const MPI_FAILURE_HOOKS: [(&str, FailureHook); 6] = [
    ("PMPI_Abort", FailureHook::Abort),
    ("ompi_mpi_errors_are_fatal_comm_handler", FailureHook::FatalHandler),
    ("ompi_mpi_errors_are_fatal_win_handler", FailureHook::FatalHandler),
    ("ompi_mpi_errors_are_fatal_file_handler", FailureHook::FatalHandler),
    ("MPIR_Err_return_comm", FailureHook::MpichError),
    ("MPIR_Err_return_win", FailureHook::MpichError),
];
const MAX_MESSAGE: usize = 300;

impl Process {
    pub fn hooks(&self) -> Vec<(Address, Reason)> {
        let modules = self.tracee.modules();
        let in_mpi = MPI_FAILURE_HOOKS.map(|(name, hook)| self.mpi_symbol(name).zip(Some(hook)));
        let in_libc = [
            (
                "exit",
                FailureHook::Exit,
                modules.named("libgfortran").is_some() || modules.mpi() == Some(MpiFlavour::Mpich),
            ),
            ("fflush", FailureHook::Flush, self.has_had_mpich_error),
        ];
        let in_libc =
            in_libc.map(|(name, hook, is_wanted)| Some((modules.libc().filter(|_| is_wanted)?.symbol(name)?, hook)));
        let summaries = modules.sanitizers().map(|it| it.symbol("__sanitizer_report_error_summary"));
        in_mpi
            .into_iter()
            .chain(in_libc)
            .chain(summaries.map(|address| address.zip(Some(FailureHook::Sanitizer))))
            .flatten()
            .map(|(address, hook)| (address, Reason::FailureHook(hook)))
            .collect()
    }

    pub fn on_failure_hook(&mut self, tid: Tid, hook: FailureHook) {
        if hook == FailureHook::MpichError && !std::mem::replace(&mut self.has_had_mpich_error, true) {
            self.set_sites(|_| false, self.hooks());
        }
        if let Some(failure) = self.failure_at(tid, hook) {
            // A program goes on after a report of UBSan's.
            self.has_failed |= !self.is_calling() && hook != FailureHook::Sanitizer;
            self.stop_for(tid, Cause::Failed(failure));
        }
    }

    fn failure_at(&self, tid: Tid, hook: FailureHook) -> Option<Failure> {
        let view = self.info.view(&self.tracee, tid);
        let library_frames = || view.frames().take_while(|frame| !frame.is_own()).take(64);
        let is_in = |frame: Frame, prefixes: &[&str]| {
            frame.symbol().is_some_and(|symbol| prefixes.iter().any(|prefix| symbol.name.starts_with(prefix)))
        };
        let argument = |index| Some(self.tracee.registers(tid).ok()?.argument(index) as i32);
        let mpi_error = |message: Option<String>| {
            let handles = live_handles(&view, self.info.pid, message.as_deref().unwrap_or_default());
            let parts = message.map(|message| shortened(&message)).into_iter().chain(handles);
            let fault = Fault::MpiError(view.mpi_call().map(|call| call.to_string()));
            Failure { fault, message: parts.reduce(|error, handles| format!("{error}; {handles}")) }
        };
        match hook {
            FailureHook::Sanitizer => {
                sanitizer_failure(&start_of_text(&self.tracee, Address(self.tracee.registers(tid).ok()?.argument(0))))
            }
            FailureHook::Abort => Some(Fault::Abort(argument(1)?).into()),
            FailureHook::FatalHandler => Some(mpi_error(open_mpi_error(&view, self.info.pid))),
            // MPICH's fatal handler has no symbol, but it flushes the program's output before it tells the launcher.
            FailureHook::MpichError => None,
            // The program's own error handler may flush too, so the library must be the caller all the way.
            FailureHook::Flush => {
                let is_direct = |caller: &Frame| {
                    let call = Instruction::call_before(&self.tracee, caller.pc);
                    call.and_then(|call| call.import(&self.tracee)) == Some("fflush")
                };
                let library = view.frames().nth(1).filter(is_direct)?.mapped?;
                let mut callers = view.frames().skip(1).take_while(|frame| frame.mapped == Some(library));
                (!self.has_failed && callers.any(|frame| is_in(frame, &["MPIR_Err_return_"])))
                    .then(|| mpi_error(mpich_error(&view)))
            }
            FailureHook::Exit => {
                let caller = library_frames().nth(1)?.mapped?;
                // MPICH simply exits at a call before MPI_Init or after MPI_Finalize.
                if caller.is_mpi_library() {
                    return (!self.has_failed && view.mpi_call().is_some() && argument(0)? != 0)
                        .then(|| mpi_error(None));
                }
                let is_from_run_time = caller.file.name.starts_with("libgfortran");
                let is_asked_for = library_frames().any(|frame| is_in(frame, &["_gfortran_stop_", "_gfortran_exit_"]));
                (is_from_run_time && !is_asked_for).then_some(Fault::FortranError(argument(0)?).into())
            }
        }
    }
}

pub(super) fn shortened(message: &str) -> String {
    message.trim().chars().map(|c| if c == '\n' { ' ' } else { c }).take(MAX_MESSAGE).collect()
}

/// glibc keeps the text of a failed assertion, or of a damaged heap, for debuggers.
fn abort_message(target: &dyn Target) -> Option<String> {
    let block = Address(target.read_word(target.modules().libc()?.symbol("__abort_msg")?).ok()?);
    let mut bytes = [0; 2000];
    target.read(block.plus(4), &mut bytes).ok()?;
    let message = String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next()?);
    Some(message[message.find("Assertion ").unwrap_or(0)..].trim_end_matches(['.', '\n']).to_owned())
}

fn uncaught_exception(last_errors: &str) -> Option<String> {
    let (_, rest) = last_errors.rsplit_once("terminate called after throwing an instance of '")?;
    let (kind, rest) = rest.split_once("'\n")?;
    let what = rest.trim().strip_prefix("what():").map(|what| format!(": {}", what.trim()));
    Some(format!("uncaught {kind}{}", what.unwrap_or_default()))
}

fn fortran_error(last_errors: &str) -> Option<String> {
    last_errors.lines().rev().find_map(|line| {
        let is_whole = ["ERROR STOP", "Operating system error", "Error allocating"].iter().any(|it| line.contains(it));
        line.strip_prefix("Fortran runtime error: ").or(is_whole.then_some(line)).map(str::to_owned)
    })
}

/// `summary` is the last line of a report. Those of other sanitizers are left to end the program, or not.
fn sanitizer_failure(summary: &str) -> Option<Failure> {
    let (name, rest) = summary.strip_prefix("SUMMARY: ")?.split_once(": ")?;
    let message = rest.split_whitespace().next().map(str::to_owned);
    let is_known = ["AddressSanitizer", "UndefinedBehaviorSanitizer"].contains(&name);
    is_known.then(|| Failure { fault: Fault::Sanitizer(name.to_owned()), message })
}

/// As much of the C string as a sanitizer's summary needs to name itself and the fault.
fn start_of_text(target: &dyn Target, address: Address) -> String {
    let byte = |offset| {
        let mut byte = [0];
        target.read(address.plus(offset), &mut byte).ok().map(|()| byte[0]).filter(|&byte| byte != 0)
    };
    String::from_utf8_lossy(&Vec::from_iter((0..100).map_while(byte))).into_owned()
}

/// Adds what the run-time library said as it failed. `last_errors` is the end of the process's standard error.
pub(in crate::agent) fn explain(failure: &mut Failure, thread: &ThreadView<'_>, last_errors: &str) {
    let message = match failure.fault {
        Fault::Signal(info) if info.signal.0 == libc::SIGABRT => {
            abort_message(thread.target).or_else(|| uncaught_exception(last_errors))
        }
        Fault::Signal(info) if info.signal.0 == libc::SIGSEGV && info.is_fault() => {
            let overflow = info.address.and_then(|address| stack_overflow(thread, Address(address)));
            overflow.or_else(|| explain_address(thread, info.address))
        }
        Fault::Sanitizer(ref name) if name.starts_with("Undefined") => {
            let said =
                last_errors.lines().rev().find_map(|line| Some(line.split_once("runtime error: ")?.1.to_owned()));
            said.or(failure.message.take())
        }
        Fault::MpiError(_) if failure.message.is_none() => {
            last_errors.lines().next_back().filter(|line| line.contains("MPI routine")).map(str::to_owned)
        }
        Fault::FortranError(_) => fortran_error(last_errors),
        _ => return,
    };
    failure.message = message.map(|message| shortened(&message));
}
