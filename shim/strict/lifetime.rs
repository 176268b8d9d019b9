//! The start and the end of MPI, and which threads may call it.

use alloc::format;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::basics::Predefined;
use super::channel::Channel;
use super::clock::ENTRIES;
use super::findings::{Finding, Origin, kind};
use super::layout::gap;
use super::{Checker, Visit, with_checker};
use crate::abi::Family;
use crate::arch::thread_pointer;
use crate::calls::{Kind, Role};
use crate::library::{Library, function};
use crate::system;
use crate::thread::this_thread;

/// Any thread may make these at any time. Each is the start of a name.
#[rustfmt::skip]
const ALWAYS_ALLOWED: [&str; 13] = [
    "MPI_Initialized", "MPI_Finalized", "MPI_Get_version", "MPI_Get_library_version", "MPI_Info_", "MPI_Error_",
    "MPI_Add_error_", "MPI_Remove_error_", "MPI_Errhandler_free", "MPI_Session_init", "MPI_Session_create_errhandler",
    "MPI_Session_call_errhandler", "MPI_Get_hw_resource_info",
];
/// A program that has failed may end the job from any thread.
const ALLOWED_IN_ANY_THREAD: [&str; 3] = ["MPI_Query_thread", "MPI_Is_thread_main", "MPI_Abort"];

static IS_FORKED: AtomicBool = AtomicBool::new(false);

/// A forked child has a copy of the checker that is not about itself.
#[inline]
pub fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

/// A handler that is registered this early runs after all of the program's, and after its destructors.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn construct() {
        system::on_exit(on_exit, 0);
        system::__register_atfork(None, None, Some(on_fork), 0);
    }
    construct
};

extern "C" fn on_fork() {
    IS_FORKED.store(true, Relaxed);
}

extern "C" fn on_exit(status: i32, _: usize) {
    // SAFETY: the storage is this thread's own.
    if is_forked() || unsafe { (*this_thread()).depth > 0 } || !Library::get().is_known {
        return;
    }
    with_checker(|checker| {
        checker.end_watch();
        if let Some(init) = checker.life.init.filter(|_| checker.life.finalize.is_none() && status == 0) {
            let text = format!("called {} here, and exited without MPI_Finalize; call that last", init.name());
            checker.findings.report(Finding::new(kind::LIFETIME, init, text).late());
        }
        checker.findings.tell_the_rest();
    });
}

#[derive(Default)]
pub struct Life {
    /// The calls that have returned.
    init: Option<Origin>,
    finalize: Option<Origin>,
    sessions: u32,
    is_prepared: bool,
    pub tag_bound: i64,
    /// The thread level, unless a session has one of its own.
    level: Option<i32>,
    pub is_multiple: bool,
    main_thread: usize,
    first_caller: usize,
    pub has_several_callers: bool,
    /// How many threads are in MPI, and the last of them to have come, with its call.
    inside: u32,
    last_inside: (usize, Origin),
}

impl Life {
    /// Whether this is the main thread, and no other has called MPI.
    #[inline(always)]
    pub fn is_only_caller(&self) -> bool {
        !self.has_several_callers && self.inside == 0 && self.main_thread == thread_pointer()
    }

    /// Whether this thread is known to be in a call that runs the callbacks which delete attributes.
    pub fn may_delete_attributes(&self) -> bool {
        let (thread, call) = self.last_inside;
        let parts = ["_free", "_disconnect", "_attr", "_Attr_", "_Finalize", "_finalize"];
        thread == thread_pointer() && parts.iter().any(|part| call.name().contains(part))
    }

    #[inline(always)]
    pub fn enter_repeat(&mut self, origin: Origin) {
        (self.inside, self.last_inside) = (1, (self.main_thread, origin));
    }

    /// Returns whether no thread is in MPI now.
    #[inline(always)]
    pub fn leave_repeat(&mut self) -> bool {
        self.inside -= 1;
        self.inside == 0
    }
}

impl Checker {
    fn prepare(&mut self, library: &Library) {
        self.predefined = Predefined::of(library);
        (self.life.is_prepared, self.life.tag_bound) = (true, i32::MAX.into());
        self.sites.find_block_sizes();
        self.pending.start();
        self.watch.start();
    }

    pub fn begin_world(&mut self, library: &Library, rank: i32, size: i32) {
        self.prepare(library);
        let (mut bound, mut is_set, life) = (core::ptr::null::<i32>(), 0i32, &mut self.life);
        let key = library.abi.tag_bound_key as usize;
        function!("PMPI_Comm_get_attr").call(&[library.world, key, &raw mut bound as usize, &raw mut is_set as usize]);
        // SAFETY: the attribute is the address of the library's own integer.
        life.tag_bound = unsafe { bound.as_ref() }.map_or(life.tag_bound, |&bound| bound.into());
        let level = function!("PMPI_Query_thread").make(&[]) as i32;
        life.level = Some(level).filter(|_| life.sessions == 0);
        life.is_multiple |= level == library.abi.thread_multiple;
        life.main_thread = thread_pointer();
        if library.abi.family == Family::Standard {
            self.requests.find_shared_handles(library);
        }
        (self.channel, self.clock.entry) = (Channel::open(library, rank, size), (rank as usize % ENTRIES) as u8);
    }

    /// In MPI_Finalize, after the program's own callbacks.
    pub fn end_world(&mut self) {
        self.position = 0;
        self.report_open_epochs();
        if self.life.sessions == 0 {
            self.report_unfinished_requests();
            // The library may fail for these. The others may yet be freed by callbacks that it makes later.
            self.report_leaks(|kind| matches!(kind, Kind::Window | Kind::File));
        }
        self.tell_steps(true);
        self.findings.tell_the_rest();
        self.end_runs();
        self.close_channel();
        self.report_lone_collectives();
        self.report_unreceived();
    }

    /// Returns whether the call is one to check further.
    #[inline]
    pub fn check_lifetime(&mut self, visit: &Visit<'_>, is_outermost: bool) -> bool {
        let (life, thread) = (&mut self.life, thread_pointer());
        let (others, last) = (life.inside, life.last_inside);
        if is_outermost {
            (life.inside, life.last_inside) = (others + 1, (thread, visit.origin));
        }
        let is_working = life.init.is_some() && life.finalize.is_none() || life.sessions > 0;
        let is_usual = is_working && life.is_prepared && thread == life.first_caller && (others == 0 || !is_outermost);
        if is_usual && !matches!(visit.call.entry.role, Role::Init | Role::Finalize) && thread == life.main_thread {
            return true;
        }
        self.check_unusual_call(
            visit,
            is_working,
            Some(last).filter(|last| others > 0 && last.0 != thread).map(|it| it.1),
        )
    }

    /// `concurrent` is a call that another thread is in.
    #[inline(never)]
    fn check_unusual_call(&mut self, visit: &Visit<'_>, is_working: bool, concurrent: Option<Origin>) -> bool {
        let (call, name, thread) = (visit.call, visit.origin.name(), thread_pointer());
        let is_always_allowed = ALWAYS_ALLOWED.iter().any(|start| name.starts_with(start));
        let fault = |kind, text: &str| Finding::new(kind, visit.origin, format!("called {name} {text}"));
        let finding = match (call.entry.role, self.life.init, self.life.finalize) {
            _ if is_always_allowed => None,
            (Role::Init, Some(first), _) => {
                Some(fault(kind::LIFETIME, "a second time; MPI starts only once").relate(first.site, "it started here"))
            }
            (Role::Init, None, _) => None,
            (role, _, Some(end)) if !is_working || matches!(role, Role::Finalize) => Some(
                fault(kind::LIFETIME, "after MPI_Finalize; call that last")
                    .relate(end.site, "MPI_Finalize was called here"),
            ),
            // The library may have been started in a way that was not seen.
            _ if !is_working && function!("PMPI_Initialized").make(&[]) == 0 => {
                Some(fault(kind::LIFETIME, "before MPI_Init; call that first"))
            }
            _ => None,
        };
        if finding.map(|finding| self.findings.report(finding)).is_some() || !is_working {
            return false;
        } else if !call.library.is_known {
            self.findings.note_gap(gap::UNKNOWN_LIBRARY);
            return false;
        } else if !self.life.is_prepared {
            self.prepare(call.library);
            self.findings.note_gap(gap::BETWEEN_RANKS);
        }
        if is_always_allowed || ALLOWED_IN_ANY_THREAD.contains(&name) {
            return true;
        }
        let (life, abi) = (&mut self.life, &call.library.abi);
        life.first_caller = if life.first_caller == 0 { thread } else { life.first_caller };
        if thread != life.first_caller && !core::mem::replace(&mut life.has_several_callers, true) {
            self.findings.note_gap(gap::THREADED_ORDER);
        }
        let is_main = thread == life.main_thread;
        let concurrent = concurrent.filter(|other| {
            !ALWAYS_ALLOWED.iter().chain(&ALLOWED_IN_ANY_THREAD).any(|it| other.name().starts_with(it))
        });
        let finding = match (life.level, concurrent) {
            (Some(level), _) if level < abi.thread_serialized && !is_main => {
                let level = if level == 0 { "MPI_THREAD_SINGLE" } else { "MPI_THREAD_FUNNELED" };
                fault(
                    kind::THREAD_LEVEL,
                    &format!("from another thread than the main one, under {level}; ask MPI_Init_thread for more"),
                )
            }
            (Some(level), Some(other)) if level == abi.thread_serialized => {
                let text = "while another thread is in MPI, under MPI_THREAD_SERIALIZED; take turns, or ask for MPI_THREAD_MULTIPLE";
                fault(kind::THREAD_LEVEL, text)
                    .relate(other.site, format!("the other thread is in {} here", other.name()))
            }
            (Some(_), Some(other)) if matches!(call.entry.role, Role::Finalize) => {
                let finding = fault(kind::THREAD_LEVEL, "while another thread is in MPI; join it first");
                finding.relate(other.site, format!("the other thread is in {} here", other.name()))
            }
            (Some(_), _) if matches!(call.entry.role, Role::Finalize) && !is_main => {
                fault(kind::THREAD_LEVEL, "from another thread than the one that started MPI; call it from that")
            }
            _ => return true,
        };
        self.findings.report(
            life.init.into_iter().fold(finding, |it, init| it.relate(init.site, "the thread level was set here")),
        );
        true
    }

    #[inline]
    pub fn leave(&mut self, visit: &Visit<'_>, has_succeeded: bool, is_outermost: bool) {
        let life = &mut self.life;
        life.inside -= u32::from(is_outermost);
        match visit.call.entry.role {
            _ if !has_succeeded => {}
            Role::Init => life.init = Some(visit.origin),
            Role::Finalize => life.finalize = Some(visit.origin),
            Role::StartSession => (life.sessions, life.level, life.is_multiple) = (life.sessions + 1, None, true),
            Role::EndSession => life.sessions = life.sessions.saturating_sub(1),
            _ if life.inside == 0 => return self.begin_watch(visit.call, visit.site),
            _ => return,
        }
        if life.sessions == 0 && (life.init.is_none() || life.finalize.is_some()) {
            self.report_unfinished_requests();
            self.windows.clear();
            self.report_leaks(|_| true);
            (self.handles, self.datatypes, self.communicators, self.files) = Default::default();
            self.sites.all.iter_mut().for_each(|site| (site.plans, site.poll, site.wait) = Default::default());
            self.findings.tell_the_rest();
        }
    }
}
