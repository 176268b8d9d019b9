//! Has the launcher start hpd's stub in place of each spawned program, so that the children join the session.

use core::ffi::{CStr, c_char, c_void};
use core::ptr::{null, null_mut};

use crate::calls::Kind;
use crate::invocation::{Invocation, SUCCESS};
use crate::layout::{Operation, PARENT_VARIABLE, SPAWN_VARIABLE};
use crate::library::{Library, function};
use crate::members::Members;
use crate::state::{update, with_state};
use crate::table::{digest, mix};
use crate::{collectives, system};

const MAX_PATH: usize = 4096;
/// No library allows a longer value to be asked for.
const MAX_HINT: usize = 256;

type Word = *const c_char;

/// Zeroed blocks from the heap, which are freed together. Each starts with the address of the one before.
struct Blocks(*mut c_void);

impl Blocks {
    fn add<T>(&mut self, count: usize) -> Option<&'static mut [T]> {
        let block = Some(system::calloc(8 + count * size_of::<T>(), 1)).filter(|block| !block.is_null())?;
        // SAFETY: the block has room for a word and the elements, which are bytes or pointers.
        unsafe {
            block.cast::<*mut c_void>().write(core::mem::replace(&mut self.0, block));
            Some(core::slice::from_raw_parts_mut(block.byte_add(8).cast(), count))
        }
    }

    fn text(&mut self, parts: &[&[u8]]) -> Option<Word> {
        let text = self.add::<u8>(parts.iter().map(|part| part.len()).sum::<usize>() + 1)?;
        text.iter_mut().zip(parts.iter().copied().flatten()).for_each(|(to, from)| *to = *from);
        Some(text.as_ptr().cast())
    }
}

impl Drop for Blocks {
    fn drop(&mut self) {
        while !self.0.is_null() {
            // SAFETY: each block came from `add`.
            unsafe {
                let earlier = *self.0.cast();
                system::free(core::mem::replace(&mut self.0, earlier));
            }
        }
    }
}

/// The value of a hint, in `place`.
fn hint<'a>(library: &Library, info: usize, key: &CStr, place: &'a mut [u8; MAX_HINT]) -> Option<&'a [u8]> {
    let mut is_set = 0i32;
    if info != library.info_null && info != 0 {
        let arguments =
            [info, key.as_ptr() as usize, MAX_HINT - 1, place.as_mut_ptr() as usize, &raw mut is_set as usize];
        function!("PMPI_Info_get").call(&arguments);
    }
    CStr::from_bytes_until_nul(place).ok().filter(|_| is_set != 0).map(CStr::to_bytes)
}

/// Whether the stub will find the program, and the launcher the stub. Otherwise the spawn goes as without hpd.
fn can_redirect(library: &Library, command: &CStr, info: usize) -> bool {
    let mut place = [0; MAX_HINT];
    // Launchers apply these to the command that they are given, which would be the stub.
    if [c"path", c"ompi_preload_binary"].iter().any(|key| hint(library, info, key, &mut place).is_some()) {
        return false;
    }
    let is_in = |directory: &[u8]| {
        let (mut path, parts) = ([0; MAX_PATH], [directory, b"/", command.to_bytes()]);
        path.iter_mut().zip(parts.into_iter().flatten()).for_each(|(to, from)| *to = *from);
        CStr::from_bytes_until_nul(&path).is_ok_and(system::can_run)
    };
    let mut directories = system::environment(c"PATH").unwrap_or_default().split(|&byte| byte == b':');
    match command.to_bytes() {
        [b'/', ..] => system::can_run(command),
        name => {
            is_in(hint(library, info, c"wdir", &mut place).unwrap_or(b"."))
                || !name.contains(&b'/') && directories.any(is_in)
        }
    }
}

/// The stub's command and arguments for one program.
///
/// # Safety
/// `command` is null or a C string, and `arguments` is null or a list of those that ends in a null.
unsafe fn behind_stub(
    blocks: &mut Blocks,
    id: u64,
    info: usize,
    command: Word,
    arguments: *const Word,
) -> Option<(Word, *const Word)> {
    let mut stub = system::environment(SPAWN_VARIABLE)?.split(|&byte| byte == b'\n');
    // SAFETY: the caller's promise.
    let own = unsafe {
        (!command.is_null() && can_redirect(Library::get(), CStr::from_ptr(command), info)).then_some(())?;
        (0..).map_while(move |index| (!arguments.is_null()).then(|| *arguments.add(index)).filter(|it| !it.is_null()))
    };
    let (program, digits) =
        (blocks.text(&[stub.next()?])?, |place| b"0123456789abcdef"[(id >> (60 - 4 * place) & 15) as usize]);
    let list = blocks.add::<Word>(stub.clone().count() + own.clone().count() + 4)?;
    let mut places = list.iter_mut();
    for word in stub {
        *places.next()? = blocks.text(&[word])?;
    }
    let ours = [blocks.text(&[b"--parent=", &core::array::from_fn::<u8, 16, _>(digits)])?, c"--".as_ptr(), command];
    ours.into_iter().chain(own).zip(places).for_each(|(word, place)| *place = word);
    Some((program, list.as_ptr()))
}

/// Changes all commands of the call, or none.
fn redirect(call: &mut Invocation<'_>, id: u64, blocks: &mut Blocks) -> Option<()> {
    let Some(count) = call.int_of(Kind::Length).filter(|_| call.entry.call.index_of("command").is_none()) else {
        // SAFETY: MPI is about to read the same.
        let (command, arguments) =
            unsafe { behind_stub(blocks, id, call.handle(3), call.arguments[0] as _, call.arguments[1] as _)? };
        (call.arguments[0], call.arguments[1]) = (command as usize, arguments as usize);
        return Some(());
    };
    let count = usize::try_from(count).ok().filter(|_| call.arguments[1] != 0 && call.arguments[4] != 0)?;
    let (commands, lists) = (blocks.add::<Word>(count)?, blocks.add::<*const Word>(count)?);
    let (own_commands, own_lists) = (call.arguments[1] as *const Word, call.arguments[2] as *const *const Word);
    for index in 0..count {
        // SAFETY: as above.
        (commands[index], lists[index]) = unsafe {
            let arguments = if own_lists.is_null() { null() } else { *own_lists.add(index) };
            behind_stub(
                blocks,
                id,
                call.library.handle_at(call.arguments[4], index),
                *own_commands.add(index),
                arguments,
            )?
        };
    }
    (call.arguments[1], call.arguments[2]) = (commands.as_ptr() as usize, lists.as_ptr() as usize);
    Some(())
}

fn parents_id() -> Option<u64> {
    u64::from_str_radix(core::str::from_utf8(system::environment(PARENT_VARIABLE)?).ok()?, 16).ok()
}

/// `identify` records the new communicator under the id that the children are told.
pub fn record(
    call: &mut Invocation<'_>,
    parent: usize,
    mut maker: Operation,
    identify: fn(&Invocation<'_>, u64) -> Option<()>,
) -> i32 {
    let known =
        with_state(|state| state.communicator_of(parent).map(|it| (it.collectives, it.own_rank, it.has_foreigners)));
    let (mut blocks, mut id) = (Blocks(null_mut()), None);
    if let Some(((position, rank, has_foreigners), stub)) = known.zip(system::environment(SPAWN_VARIABLE)) {
        // Each world has the same ids for communicators of its own.
        let world = if has_foreigners != 0 { 0 } else { parents_id().unwrap_or_else(|| digest(stub)) };
        let new = *id.insert(mix(mix(maker.communicator, position), world));
        if call.int_of(Kind::Root) == Some(rank as i32) {
            redirect(call, new, &mut blocks);
        }
    }
    let result = collectives::take_part(call, parent, &mut maker);
    id.filter(|_| result == SUCCESS).and_then(|id| identify(call, id));
    result
}

/// In a child, records the communicator with its parents.
pub fn add_parents(library: &Library) -> Option<()> {
    let id = parents_id()?;
    let handle = Some(function!("PMPI_Comm_get_parent").make(&[])).filter(|&handle| handle != library.comm_null)?;
    let members = Members::of(library, handle)?;
    update(|state| {
        let new = state.adopt(handle, id, members)?;
        (new.name, new.side) = (c"MPI_Comm_get_parent".as_ptr() as u64, 1);
        Some(())
    })
}
