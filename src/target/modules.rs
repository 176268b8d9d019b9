//! Which ELF files a process has mapped, and where.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Address, Tid, procfs};
use crate::debuginfo::python::{Interpreter, UnknownPython, shared::library_mark};
use crate::debuginfo::{
    DebugInfo, FileAddress, HEAP_CHECKER_PREFIX, Module, MpiFlavour, Origin, is_maths_library, preloaded_name,
};
use crate::os::OrLog;

/// One version of a file, shared by every process that maps it and opened when first needed.
pub struct ModuleFile {
    pub path: PathBuf,
    pub name: String,
    pub origin: Origin,
    source: PathBuf,
    module: OnceLock<Option<&'static Module>>,
    /// If it has CPython in it.
    pub python: Option<Result<Interpreter, UnknownPython>>,
    /// It is a Python that hpd knows, or only starts one, and has nothing of the user's.
    pub is_interpreter: bool,
}

#[derive(Default)]
struct Registry {
    /// By path, inode and time of last change.
    versions: HashMap<(PathBuf, u64, i64, i64), &'static ModuleFile>,
    /// By path and the inode in /proc/PID/maps, which spares a `stat` for each library of each rank.
    recent: HashMap<(PathBuf, u64), &'static ModuleFile>,
    /// The libraries that this build preloads, for when the file that a process loaded is gone.
    embedded: Vec<&'static ModuleFile>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl ModuleFile {
    fn new(path: &Path, source: &Path, origin: Origin, module: OnceLock<Option<&'static Module>>) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (path, source) = (path.to_owned(), source.to_owned());
        Self { path, name, origin, source, module, python: None, is_interpreter: false }
    }

    fn kept(self) -> &'static Self {
        Box::leak(Box::new(self))
    }

    /// Python and its installed packages are not the user's own, unless a package was built from sources that are here.
    fn with_python(mut self, is_executable: bool) -> Self {
        let is_named_so = self.name.trim_start_matches("lib").starts_with("python");
        if is_executable || is_named_so {
            self.python = self.module().and_then(Interpreter::of);
            let starts_one = || self.module().is_some_and(|module| module.imports("Py_BytesMain"));
            self.is_interpreter = is_named_so && self.python.as_ref().map_or_else(starts_one, Result::is_ok);
        }
        let is_condas = || self.path.ancestors().nth(2).is_some_and(|prefix| prefix.join("conda-meta").is_dir());
        let is_installed = || library_mark(self.path.as_os_str().as_encoded_bytes()).is_some() || is_condas();
        let is_package = || !is_executable && is_installed() && !self.module().is_some_and(Module::has_sources);
        if self.origin == Origin::User && (self.is_interpreter || self.is_mpi4py() || is_package()) {
            self.origin = Origin::System;
        }
        self
    }

    pub fn on_disk(path: &Path, is_executable: bool) -> &'static Self {
        Self::read_from(path, path, is_executable)
    }

    fn read_from(source: &Path, path: &Path, is_executable: bool) -> &'static Self {
        let version =
            std::fs::metadata(source).map(|about| (about.ino(), about.mtime(), about.mtime_nsec())).unwrap_or_default();
        let origin = if is_executable { Origin::User } else { Origin::of_library(path) };
        let key = (path.to_owned(), version.0, version.1, version.2);
        let make = || Self::new(path, source, origin, OnceLock::new()).with_python(is_executable).kept();
        registry().versions.entry(key).or_insert_with(make)
    }

    /// Stands for a file that is missing or from another build, so that only its name is ever used.
    pub fn unusable(path: &Path) -> &'static Self {
        let make = || Self::new(path, path, Origin::of_library(path), None.into()).kept();
        registry().versions.entry((path.to_owned(), 0, -1, -1)).or_insert_with(make)
    }

    /// The kernel's own library, which exists only in memory. Equal images are shared.
    pub fn vdso(image: &[u8]) -> &'static Self {
        let path = Path::new("[vdso]");
        let make = || {
            Self::new(path, path, Origin::System, Module::from_image(path, image.to_vec().leak()).ok().into()).kept()
        };
        registry().versions.entry((path.to_owned(), crc32fast::hash(image).into(), 0, 0)).or_insert_with(make)
    }

    pub fn add_embedded(name: &str, image: &'static [u8]) {
        let path = Path::new(name);
        let file = Self::new(path, path, Origin::of_library(path), Module::from_image(path, image).ok().into());
        registry().embedded.push(file.kept());
    }

    /// If `path` names a library that this build preloads, wherever that was installed.
    pub(super) fn embedded(path: &Path) -> Option<&'static Self> {
        registry().embedded.iter().copied().find(|own| preloaded_name(path) == Some(&own.name))
    }

    /// Among those that any process has loaded.
    pub fn find(is_wanted: impl Fn(&Self) -> bool) -> Option<&'static Self> {
        registry().recent.values().copied().find(|file| is_wanted(file))
    }

    pub fn is_recorder(&self) -> bool {
        self.origin == Origin::Mpi && preloaded_name(&self.path).is_some()
    }

    pub fn is_heap_checker(&self) -> bool {
        preloaded_name(&self.path).is_some_and(|name| name.starts_with(HEAP_CHECKER_PREFIX))
    }

    pub fn is_openmp_runtime(&self) -> bool {
        ["libgomp", "libomp.", "libomp-", "libiomp5"].iter().any(|name| self.name.starts_with(name))
    }

    /// The module of mpi4py that calls MPI.
    pub fn is_mpi4py(&self) -> bool {
        self.name.starts_with("MPI.") && self.path.parent().is_some_and(|directory| directory.ends_with("mpi4py"))
    }

    pub fn is_maths_library(&self) -> bool {
        self.origin == Origin::System && is_maths_library(&self.path)
    }

    /// Makes the next look-ups notice files that were rebuilt.
    pub fn expect_changes() {
        registry().recent.clear();
    }

    pub fn module(&self) -> Option<&'static Module> {
        *self.module.get_or_init(|| Module::open(&self.source, &self.path).or_log("open a module"))
    }

    /// Whether `name` is this file's name, with or without directories or a version after `.so`.
    pub fn is_called(&self, name: &str) -> bool {
        self.path.ends_with(name.trim_start_matches("./"))
            || self.name.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))
    }
}

impl PartialEq for &'static ModuleFile {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(*self, *other)
    }
}

impl Eq for &'static ModuleFile {}

impl std::hash::Hash for &'static ModuleFile {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(*self, state);
    }
}

/// A file at its place in one process.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Mapped {
    pub start: Address,
    pub end: Address,
    pub file: &'static ModuleFile,
}

impl Mapped {
    pub fn bias(&self) -> u64 {
        self.start.0.wrapping_sub(self.file.module().map_or(0, |module| module.link_base().0))
    }

    pub fn to_file(self, address: Address) -> FileAddress {
        FileAddress(address.0.wrapping_sub(self.bias()))
    }

    pub fn to_loaded(self, address: FileAddress) -> Address {
        Address(address.0.wrapping_add(self.bias()))
    }

    pub fn contains(&self, address: Address) -> bool {
        (self.start..self.end).contains(&address)
    }

    pub fn debug(&self) -> Option<&'static DebugInfo> {
        self.file.module()?.debug()
    }

    pub fn symbol(&self, name: &str) -> Option<Address> {
        Some(self.to_loaded(self.file.module()?.symbols().named(name)?.address))
    }

    /// Whether this is the library that carries out MPI's C calls, which its name alone does not show.
    pub fn is_mpi_library(&self) -> bool {
        self.file.origin == Origin::Mpi && !self.file.is_recorder() && self.symbol("PMPI_Init").is_some()
    }
}

/// The executable first, then its libraries.
#[derive(Clone, Default)]
pub struct ModuleMap(pub Vec<Mapped>);

impl ModuleMap {
    /// A program that has not started, and the libraries it will load. The addresses mean nothing.
    pub fn before_start(executable: &Path, libraries: &[PathBuf]) -> Self {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let files = libraries.iter().map(|path| ModuleFile::on_disk(&real(path), false));
        let files = std::iter::once(ModuleFile::on_disk(&real(executable), true)).chain(files);
        Self(
            (1..)
                .zip(files)
                .map(|(slot, file)| Mapped { start: Address(slot << 40), end: Address((slot + 1) << 40), file })
                .collect(),
        )
    }

    pub fn has_debug_information(&self) -> bool {
        self.python().is_some() || self.own().any(|mapped| mapped.debug().is_some())
    }

    /// Reads what every run needs: the unit of `main`, and the symbols of the libraries that get traps.
    pub fn read_ahead(&self) {
        if self.has_debug_information() && self.python().is_none() {
            self.own().take(1).find_map(|it| Some(it.debug()?.frames_at(it.to_file(it.symbol("main")?))));
        }
        for file in self.0.iter().map(|mapped| ModuleFile::embedded(&mapped.file.path).unwrap_or(mapped.file)) {
            if file.is_recorder() || ["ld-", "libc.so", "libmpi"].iter().any(|start| file.name.starts_with(start)) {
                file.module().map(Module::symbols);
            }
        }
    }

    /// `read` fetches memory; it is used once, for the vdso.
    pub(super) fn of_process(tid: Tid, read: impl Fn(Address, &mut [u8]) -> bool) -> Self {
        static VDSO: OnceLock<&'static ModuleFile> = OnceLock::new();
        let (mappings, executable) = (procfs::mappings(tid), procfs::executable(tid));
        let mut modules: Vec<Mapped> = Vec::new();
        let named: Vec<_> = mappings.iter().filter(|mapping| !mapping.path.as_os_str().is_empty()).collect();
        // A linker may map the first page twice, for the headers and for code that shares it.
        for parts in named.chunk_by(|a, b| a.path == b.path && (b.offset > 0 || a.range.end == b.range.start)) {
            let (first, start) = (parts[0], Address(parts[0].range.start));
            let end = Address(parts[parts.len() - 1].range.end);
            // The kernel may have put something else in the hole between a module's code and its data.
            let is_its_data = |earlier: &&mut Mapped| {
                earlier.file.path == first.path
                    && earlier.file.module().is_some_and(|module| start.0.wrapping_sub(earlier.start.0) < module.span())
            };
            if let Some(earlier) = modules.iter_mut().filter(|_| first.offset > 0).find(is_its_data) {
                earlier.end = end;
            }
            if first.offset > 0 || parts.iter().all(|part| part.protection & libc::PROT_EXEC == 0) {
                continue;
            }
            let is_executable = executable.as_ref() == Some(&first.path);
            if first.path.is_absolute() {
                modules.insert(
                    if is_executable { 0 } else { modules.len() },
                    Mapped { start, end, file: mapped_file(tid, first, is_executable) },
                );
            } else if first.path == Path::new("[vdso]") {
                let image = || {
                    let mut image = vec![0; (end.0 - start.0) as usize];
                    read(start, &mut image).then(|| *VDSO.get_or_init(|| ModuleFile::vdso(&image)))
                };
                modules.extend(VDSO.get().copied().or_else(image).map(|file| Mapped { start, end, file }));
            }
        }
        Self(modules)
    }

    pub fn own_line(&self, address: Address) -> Option<crate::debuginfo::SourceLine> {
        let mapped = self.at(address).filter(|mapped| mapped.file.origin == Origin::User)?;
        mapped.debug()?.frames_at(mapped.to_file(address)).iter().find(|frame| frame.is_own_source())?.line.clone()
    }

    /// `solve+28`, or else `libm.so.6+0x1a40`. It is the same in every process, wherever the module was loaded.
    pub fn name_of(&self, address: Address) -> Option<String> {
        let mapped = self.with_data_at(address)?;
        let inside = mapped.to_file(address);
        Some(match mapped.file.module().and_then(|module| module.symbols().at(inside)) {
            Some(symbol) if symbol.address == inside => symbol.demangled(),
            Some(symbol) => format!("{}+{}", symbol.demangled(), inside.0 - symbol.address.0),
            None => format!("{}+{:#x}", mapped.file.name, inside.0),
        })
    }

    pub fn executable(&self) -> Option<&Mapped> {
        self.0.first()
    }

    /// A module may lie in a hole of another.
    pub fn at(&self, address: Address) -> Option<&Mapped> {
        self.0.iter().filter(|mapped| mapped.contains(address)).max_by_key(|mapped| mapped.start)
    }

    /// Like `at`, but also for zero-filled data, which lies past the part that the file backs.
    pub fn with_data_at(&self, address: Address) -> Option<&Mapped> {
        let nearest = || self.0.iter().filter(|mapped| mapped.start <= address).max_by_key(|mapped| mapped.start);
        let below = self.at(address).or_else(nearest)?;
        (address.0 - below.start.0 < below.file.module()?.span()).then_some(below)
    }

    pub fn own(&self) -> impl Iterator<Item = &Mapped> {
        self.0.iter().filter(|mapped| mapped.file.origin == Origin::User)
    }

    pub fn named(&self, prefix: &str) -> Option<&Mapped> {
        self.0.iter().find(|mapped| mapped.file.name.starts_with(prefix))
    }

    /// Before glibc 2.34 its file has the release in its name.
    pub fn libc(&self) -> Option<&Mapped> {
        self.named("libc.so").or_else(|| self.named("libc-2."))
    }

    /// The address and the size. The executable comes first: it has its own copy of any of the library's variables that
    /// it uses.
    pub fn mpi_symbol(&self, name: &str) -> Option<(Address, u64)> {
        let libraries = self.0.iter().filter(|mapped| mapped.file.name.starts_with("libmpi"));
        self.executable().into_iter().chain(libraries).find_map(|mapped| {
            let symbol = mapped.file.module()?.symbols().named(name)?;
            Some((mapped.to_loaded(symbol.address), symbol.size))
        })
    }

    pub fn recorder(&self) -> Option<&Mapped> {
        self.0.iter().find(|mapped| mapped.file.is_recorder())
    }

    /// The modules that may hold a sanitizer's run-time. clang links that into the executable.
    pub fn sanitizers(&self) -> impl Iterator<Item = &Mapped> {
        let names = ["libasan.", "libubsan.", "libtsan.", "liblsan.", "libclang_rt."];
        let is_one = move |mapped: &&Mapped| names.iter().any(|name| mapped.file.name.starts_with(name));
        self.executable().into_iter().chain(self.0.iter().filter(is_one))
    }

    /// The module that has CPython in it, of whatever release.
    pub fn python(&self) -> Option<&Mapped> {
        self.0.iter().find(|mapped| mapped.file.python.is_some())
    }

    pub fn heap_checker(&self) -> Option<&Mapped> {
        self.0.iter().find(|mapped| mapped.file.is_heap_checker())
    }

    pub fn mpi(&self) -> Option<MpiFlavour> {
        MpiFlavour::of_libraries(
            self.0.iter().filter(|mapped| mapped.file.origin == Origin::Mpi).map(|mapped| mapped.file.path.as_path()),
        )
    }
}

fn mapped_file(tid: Tid, mapping: &procfs::Mapping, is_executable: bool) -> &'static ModuleFile {
    let key = (mapping.path.clone(), mapping.inode);
    if let Some(known) = registry().recent.get(&key) {
        return known;
    }
    let file = if let Some(own) = ModuleFile::embedded(&mapping.path) {
        own
    } else if mapping.is_deleted {
        // The path now names another build, or nothing. Open the real one while the process is there.
        let name = if is_executable {
            "exe".to_owned()
        } else {
            format!("map_files/{:x}-{:x}", mapping.range.start, mapping.range.end)
        };
        ModuleFile::read_from(Path::new(&format!("/proc/{tid}/{name}")), &mapping.path, is_executable)
    } else {
        ModuleFile::on_disk(&mapping.path, is_executable)
    };
    // The user may rebuild their own files at any moment.
    if mapping.is_deleted || file.origin == Origin::User {
        file.module();
    }
    registry().recent.insert(key, file);
    file
}
