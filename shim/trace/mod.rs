//! The tracer: what the recorder does besides, in the build of it that `hpd trace` preloads.

mod clocks;
mod collectives;
mod files;
mod functions;
mod layout;
mod settings;
mod stopwatch;
mod stream;

use crate::calls::{Role, Timing};
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{Operation, WORLD, kind as operation};
use crate::library::Library;
use crate::state::with_state;
use crate::thread::this_thread;
use crate::tools::Tool;
use layout::{kind, request, thing};
use stream::{Space, Stream};

impl Stream {
    /// `name` is a static, whose address stands for it.
    #[inline(always)]
    fn call_id(&mut self, name: &'static str) -> Option<u32> {
        self.id(Space::Region, name.as_ptr() as u64, |stream, id| {
            stream.define(id, thing::CALL, 0, name.trim_end_matches('\0').as_bytes());
            true
        })
    }

    #[inline(always)]
    fn communicator_id(&mut self, communicator: u64) -> Option<u32> {
        let id = (communicator != 0)
            .then(|| self.id(Space::Communicator, communicator, |it, id| it.define_communicator(communicator, id)));
        if id.flatten().is_none() && self.header.stop == 0 {
            self.header.has_strange_communicator = 1;
        }
        id.flatten()
    }

    fn define_communicator(&mut self, communicator: u64, id: u32) -> bool {
        with_state(|state| {
            let Some(known) = state.communicators().get(communicator).filter(|it| it.has_foreigners == 0) else {
                return false;
            };
            let count = if known.members == 0 { 0 } else { (known.local_size + known.remote_size) as usize };
            // SAFETY: the members are so many `i32`, and the maker's name is one of our C strings.
            let (members, maker) = unsafe {
                let maker = (known.name != 0).then(|| core::ffi::CStr::from_ptr(known.name as _).to_bytes());
                (core::slice::from_raw_parts((known.members as usize).max(1) as *const u8, count * 4), maker)
            };
            let (local, remote) = members.split_at(members.len().min(known.local_size as usize * 4));
            local.chunks(4096).for_each(|some| self.define(0, thing::MEMBERS, 0, some));
            remote.chunks(4096).for_each(|some| self.define(0, thing::REMOTE_MEMBERS, 0, some));
            let title =
                known.title.split(|&byte| byte == 0).next().filter(|title| !title.is_empty() && communicator != WORLD);
            self.define(id, thing::COMMUNICATOR, communicator, title.or(maker).unwrap_or(b"MPI_COMM_WORLD"));
            true
        })
    }
}

fn pair(low: i32, high: i32) -> u64 {
    u64::from(low as u32) | u64::from(high as u32) << 32
}

pub struct Tracer;

/// What a traced call has opened in its thread's stream.
pub struct Opened {
    region: Option<u32>,
    collective: Option<collectives::Begun>,
}

impl Tool for Tracer {
    type Memo = Option<Opened>;

    const READS_STATUSES: bool = true;

    /// Calls that only ask or describe would swamp the trace.
    #[inline(always)]
    fn before(call: &mut Invocation<'_>) -> Option<Opened> {
        let starts_mpi = matches!(call.entry.role, Role::Init | Role::StartSession);
        if matches!(call.entry.role, Role::Local | Role::Datatype(_)) || !call.library.is_known && !starts_mpi {
            return None;
        }
        // SAFETY: the storage is this thread's own.
        unsafe { (*this_thread()).depth += 1 };
        let region = stream::with(|stream| stream.call_id(call.entry.c_name).inspect(|&region| stream.enter(region)));
        let moves_data = matches!(call.entry.role, Role::Collective(_)) && call.entry.timing != Timing::Persistent;
        Some(Opened { region: region.flatten(), collective: moves_data.then(|| collectives::begin(call)).flatten() })
    }

    #[inline(always)]
    fn after(call: &Invocation<'_>, opened: Option<Opened>, result: i32) -> i32 {
        let Some(Opened { region, collective }) = opened else { return result };
        if let Some(begun) = collective {
            collectives::end(call, &begun, result);
        } else if result == SUCCESS && matches!(call.entry.role, Role::File(_) | Role::Open) {
            files::mpi_file(call);
        }
        // SAFETY: the storage is this thread's own.
        unsafe { (*this_thread()).depth -= 1 };
        region.and_then(|region| stream::with(|stream| stream.leave(region)));
        result
    }

    fn on_world(library: &Library, rank: usize, size: usize) {
        clocks::align_clocks(library, rank, size);
    }

    #[inline(always)]
    fn on_posted(message: &Operation, has_request: bool) {
        if message.is_send() || has_request && message.kind == operation::RECEIVE {
            stream::with(|stream| {
                let (id, address) = (stream.communicator_id(message.communicator)?, pair(message.peer, message.tag));
                match (message.is_send(), has_request) {
                    (true, false) => stream.put(kind::SEND, id, [address, message.bytes]),
                    (true, true) => stream.put(kind::START_SEND, id, [address, message.bytes, message.serial]),
                    (false, _) => stream.put(kind::REQUEST, request::POSTED, [message.serial]),
                }
                Some(())
            });
        }
    }

    #[inline(always)]
    fn on_completed(call: &Invocation<'_>, message: &Operation, status: usize, has_request: bool) {
        if message.kind == operation::RECEIVE {
            let ([peer, tag], bytes) = match status {
                0 => ([message.peer, message.tag], message.bytes),
                _ => (call.library.source_and_tag(status), call.library.bytes_in(status)),
            };
            stream::with(|stream| {
                stream.communicator_id(message.communicator).map(|id| match has_request {
                    true => stream.put_result(kind::FINISH_RECEIVE, id, [pair(peer, tag), bytes, message.serial]),
                    false => stream.put_result(kind::RECEIVE, id, [pair(peer, tag), bytes]),
                })
            });
        } else if has_request && message.is_send() && message.communicator != 0 {
            stream::with(|stream| stream.put_result(kind::REQUEST, request::SENT, [message.serial]));
        }
    }

    fn on_cancelled(message: &Operation) {
        stream::with(|stream| stream.put_result(kind::REQUEST, request::CANCELLED, [message.serial]));
    }
}
