//! Checks that a file is a program hpd can run, and finds what it is linked with.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{AccessFlags, access};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{Architecture, LittleEndian as LE, Object, ObjectKind, ObjectSymbol};

use super::arch::Processor;
use super::module::{map, open_regular};
use super::origin::MpiFlavour;
use super::python::Main;

/// A symbol of each sanitizer that replaces `malloc`.
pub const HEAP_SANITIZERS: [&str; 4] = ["__asan_init", "__tsan_init", "__msan_init", "__lsan_init"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub path: PathBuf,
    pub libraries: Vec<PathBuf>,
    /// Libraries that the loader cannot find in hpd's environment.
    pub missing: Vec<String>,
    pub mpi: Option<MpiFlavour>,
    pub has_address_sanitizer: bool,
    /// It has a sanitizer that replaces `malloc`, as that one does.
    pub has_heap_sanitizer: bool,
    /// UBSan is linked into it, as clang does that.
    pub has_ub_sanitizer: bool,
    /// What it is to run, if it is Python.
    pub python: Option<Main>,
}

/// What is wrong with a file and what to do about it. The message follows the name of the file.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error(transparent)]
    Unmappable(io::Error),
    #[error("is a damaged ELF file ({0}); build it again")]
    Damaged(object::Error),
    #[error("needs the loader {}, which this machine lacks; build it here", .0.display())]
    NoLoader(PathBuf),
    #[error("is built for {0}, and this machine is {host}; run hpd there, or open a core of it here", host = Processor::HOST)]
    OtherMachine(Processor),
    #[error("is built for another processor ({0:?}); this machine is {host}", host = Processor::HOST)]
    OtherProcessor(Architecture),
    #[error("is a directory; name the program in it")]
    Directory,
    #[error("is not executable; try chmod +x")]
    NotExecutable,
    #[error("is a 32-bit program; hpd debugs 64-bit programs, so build it as one")]
    ThirtyTwoBit,
    #[error("is built for a big-endian processor; hpd debugs little-endian programs")]
    BigEndian,
    #[error(
        "is a script, not an ELF program; name the program that it runs, or use it as a wrapper: \
         hpd mpiexec ./script ./program"
    )]
    Script,
    #[error("is not an ELF program; name an executable that a compiler built")]
    NotElf,
    #[error("is a core file; open it with: hpd core FILE")]
    CoreFile,
    #[error("is an object file; link it into a program first")]
    ObjectFile,
    #[error("is truncated; build it again")]
    Truncated,
    #[error("is a shared library; name a program that uses it")]
    Library,
}

impl Program {
    pub fn examine(path: &Path) -> Result<Self, ProgramError> {
        if path.is_dir() {
            return Err(ProgramError::Directory);
        }
        let file = open_regular(path)?;
        let mut start = Vec::new();
        (&file).take(6).read_to_end(&mut start)?;
        check_identity(&start)?;
        let image = map(&file).map_err(ProgramError::Unmappable)?;
        let elf = ElfFile64::<LE>::parse(&*image).map_err(ProgramError::Damaged)?;
        check_kind(&elf)?;
        access(path, AccessFlags::X_OK).map_err(|_| ProgramError::NotExecutable)?;

        let all = elf.dynamic_symbols().chain(elf.symbols()).filter_map(|symbol| symbol.name_bytes().ok());
        let reserved: Vec<_> = all.filter(|name| name.starts_with(b"__")).collect();
        let names = |wanted: &[&str]| wanted.iter().any(|name| reserved.contains(&name.as_bytes()));
        let (has_address_sanitizer, has_heap_sanitizer) = (names(&HEAP_SANITIZERS[..1]), names(&HEAP_SANITIZERS));
        let has_ub_sanitizer = names(&["__ubsan_on_report"]);
        let (libraries, missing) = Default::default();
        let mut program = Self {
            path: path.to_owned(),
            libraries,
            missing,
            mpi: None,
            has_address_sanitizer,
            has_heap_sanitizer,
            has_ub_sanitizer,
            python: None,
        };
        let loader = elf.elf_program_headers().iter().find_map(|segment| segment.interpreter(LE, &*image).ok()?);
        if let Some(loader) = loader {
            program.list_libraries(Path::new(OsStr::from_bytes(loader)))?;
        }
        let defines = |name| elf.symbols().any(|symbol| symbol.is_definition() && symbol.name() == Ok(name));
        program.mpi = MpiFlavour::of_libraries(program.libraries.iter().map(PathBuf::as_path)).or_else(|| {
            let flavour = || if defines("ompi_mpi_comm_world") { MpiFlavour::OpenMpi } else { MpiFlavour::Mpich };
            defines("PMPI_Init").then(flavour)
        });
        Ok(program)
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// False only if neither it nor any of its libraries imports a call that starts a program.
    pub fn can_start_others(&self) -> bool {
        let starts =
            |name: &str| ["exec", "fexecve", "posix_spawn", "system", "popen"].iter().any(|it| name.starts_with(it));
        let imports_one = |path: &PathBuf| {
            let image = map(&open_regular(path).ok()?).ok()?;
            let elf = ElfFile64::<LE>::parse(&*image).ok()?;
            Some(elf.dynamic_symbols().any(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(starts)))
        };
        self.libraries.is_empty()
            || [&self.path].into_iter().chain(&self.libraries).any(|path| imports_one(path) != Some(false))
    }

    /// Asks the program's own loader, as ldd does: only it knows every rule of the search.
    fn list_libraries(&mut self, loader: &Path) -> Result<(), ProgramError> {
        if !loader.is_file() {
            return Err(ProgramError::NoLoader(loader.to_owned()));
        }
        if !loader.file_name().is_some_and(|name| name.as_bytes().starts_with(b"ld-linux")) {
            return Ok(());
        }
        let real = self.path.canonicalize().unwrap_or_else(|_| self.path.clone());
        let listing = Command::new(loader).arg(real).env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null()).output();
        let listing = listing.map(|output| output.stdout).unwrap_or_default();
        for (name, found) in String::from_utf8_lossy(&listing).lines().filter_map(|line| line.split_once(" => ")) {
            match found.rsplit_once(" (0x") {
                Some((path, _)) => self.libraries.push(path.into()),
                None => self.missing.push(name.trim().to_owned()),
            }
        }
        Ok(())
    }
}

fn check_identity(start: &[u8]) -> Result<(), ProgramError> {
    let fault = match start {
        [0x7f, b'E', b'L', b'F', 2, 1] => return Ok(()),
        [0x7f, b'E', b'L', b'F', 1, ..] => ProgramError::ThirtyTwoBit,
        [0x7f, b'E', b'L', b'F', 2, 2] => ProgramError::BigEndian,
        [b'#', b'!', ..] => ProgramError::Script,
        _ => ProgramError::NotElf,
    };
    Err(fault)
}

fn check_kind(elf: &ElfFile64<'_, LE>) -> Result<(), ProgramError> {
    match Processor::of(elf.elf_header().e_machine(LE)) {
        None => return Err(ProgramError::OtherProcessor(elf.architecture())),
        Some(other) if other != Processor::HOST && elf.kind() != ObjectKind::Core => {
            return Err(ProgramError::OtherMachine(other));
        }
        Some(_) => {}
    }
    let is_cut = elf.elf_program_headers().iter().any(|segment| segment.data(LE, elf.data()).is_err());
    let fault = match elf.kind() {
        ObjectKind::Core => ProgramError::CoreFile,
        ObjectKind::Relocatable => ProgramError::ObjectFile,
        _ if is_cut => ProgramError::Truncated,
        _ if elf.entry() == 0 => ProgramError::Library,
        _ => return Ok(()),
    };
    Err(fault)
}
