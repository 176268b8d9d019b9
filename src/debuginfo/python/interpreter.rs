//! Recognises CPython in an executable or a library, from its file alone.

use std::sync::OnceLock;

use memchr::memmem;
use object::read::elf::ProgramHeader;
use object::{LittleEndian as LE, elf};

use super::layout::{Layout, RELEASES};
use crate::debuginfo::{FileAddress, Memo, Module};

const COOKIE: &[u8] = b"xdebugpy";
/// In the part of `Py_Version` that tells alpha and beta releases from later ones.
const RELEASE_CANDIDATE: u64 = 0xc;
/// Each changes the head of every object.
const OTHER_BUILDS: [(&str, &str); 2] =
    [("_Py_MergeZeroLocalRefcount", "a free-threaded"), ("PyModule_Create2TraceRefs", "a reference-tracing")];

/// Its `Display` says what it is.
#[derive(Clone, Debug, thiserror::Error)]
#[error("hpd does not know the layout of {0}, so it shows only native frames; it reads CPython 3.9 to 3.15")]
pub struct UnknownPython(String);

pub struct Interpreter {
    pub layout: Layout,
    /// `_PyRuntime`.
    pub runtime: FileAddress,
    module: &'static Module,
    built_ins: Memo<&'static str, Option<FileAddress>>,
    evaluation_loop: OnceLock<Option<std::ops::Range<FileAddress>>>,
}

fn word(bytes: &[u8], offset: u64) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset as usize..)?.first_chunk()?))
}

impl Interpreter {
    /// `None` if the module is no CPython.
    pub fn of(module: &'static Module) -> Option<Result<Self, UnknownPython>> {
        let symbol = |name| module.symbols().named(name).map(|symbol| symbol.address);
        symbol("PyEval_EvalCode")?;
        let unknown = |what: String| Some(Err(UnknownPython(what)));
        // Before 3.11 only its functions tell which it is.
        let version = symbol("Py_Version").and_then(|it| word(module.initial_bytes(it)?, 0));
        let version = version.or(symbol("PyIter_Send").map(|_| 0x030a_00f0));
        let Some(version) = version.or(symbol("PyCMethod_New").map(|_| 0x0309_00f0)) else {
            return unknown("a Python older than 3.9".to_owned());
        };
        let name = format!("Python {}.{}", version >> 24 & 0xff, version >> 16 & 0xff);
        if let Some((_, build)) = OTHER_BUILDS.iter().find(|(mark, _)| symbol(mark).is_some()) {
            return unknown(format!("{build} {name}"));
        }
        let Some(layout) = RELEASES.into_iter().find(|it| version >> 16 == 0x300 + u64::from(it.minor)) else {
            return unknown(name);
        };
        if version >> 4 & 0xf < RELEASE_CANDIDATE {
            return unknown(format!("a preview of {name}"));
        }
        let published = |position| {
            let bytes = module.initial_bytes(symbol("_PyRuntime")?).filter(|bytes| bytes.starts_with(COOKIE))?;
            word(bytes, position)
        };
        let (built_ins, evaluation_loop) = Default::default();
        match layout.with_published(published).zip(symbol("_PyRuntime")) {
            Some((layout, runtime)) => Some(Ok(Self { layout, runtime, module, built_ins, evaluation_loop })),
            None => unknown(format!("this build of {name}")),
        }
    }

    /// The code of `_PyEval_EvalFrameDefault`, without the part that the compiler has moved away as cold.
    pub fn evaluation_loop(&self) -> Option<std::ops::Range<FileAddress>> {
        let find = || {
            let symbol = self.module.symbols().named("_PyEval_EvalFrameDefault")?;
            Some(symbol.address..FileAddress(symbol.address.0.saturating_add(symbol.size)))
        };
        self.evaluation_loop.get_or_init(find).clone()
    }

    /// The C function behind the built-in function with this name. It may have no symbol, but a `PyMethodDef` names it.
    pub fn built_in(&self, name: &'static str) -> Option<FileAddress> {
        let segments = || {
            let loaded = self.module.segments(elf::PT_LOAD);
            loaded.filter_map(|it| Some((it.p_vaddr(LE), it.data(LE, self.module.elf.data()).ok()?)))
        };
        let named_by = |text: u64| {
            let pointer = text.to_le_bytes();
            let mut uses =
                segments().flat_map(|(_, all)| memmem::find_iter(all, &pointer).map(move |at| (all, at as u64)));
            let is_code = |address: &u64| self.module.is_code(FileAddress(*address));
            uses.find_map(|(all, at)| {
                let in_place = word(all, at + 8).filter(|_| word(all, at + 16).is_some_and(|flags| flags < 0x400));
                // In code that can be loaded anywhere, the two are the addends of neighbouring relocations.
                let is_next = || Some(word(all, at.checked_sub(16)?)?.checked_add(8) == word(all, at + 8));
                let relocated = word(all, at + 24).filter(|_| is_next() == Some(true));
                in_place.filter(is_code).or(relocated.filter(is_code))
            })
        };
        self.built_ins.get_or(name, || {
            let text = [name.as_bytes(), b"\0"].concat();
            let mut places = segments()
                .flat_map(|(start, all)| memmem::find_iter(all, &text).map(move |at| start.wrapping_add(at as u64)));
            places.find_map(named_by).map(FileAddress)
        })
    }
}
