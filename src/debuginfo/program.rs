//! Checks that a file is a program hpd can run, and finds what it is linked with.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::unistd::{AccessFlags, access};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, LittleEndian as LE, Object, ObjectKind, ObjectSymbol};

use super::module::{map, open_regular};
use super::origin::MpiFlavour;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    pub path: PathBuf,
    pub libraries: Vec<PathBuf>,
    /// Libraries that the loader cannot find in hpd's environment.
    pub missing: Vec<String>,
    pub mpi: Option<MpiFlavour>,
    pub has_address_sanitizer: bool,
}

impl Program {
    /// The error says what is wrong with the file and what to do, to follow its name.
    pub fn examine(path: &Path) -> Result<Self, String> {
        if path.is_dir() {
            return Err("is a directory; name the program in it".to_owned());
        }
        let file = open_regular(path).map_err(|cause| format!("cannot be read: {cause}"))?;
        let mut start = Vec::new();
        (&file).take(6).read_to_end(&mut start).map_err(|cause| format!("cannot be read: {cause}"))?;
        check_identity(&start)?;
        let image = map(&file)?;
        let elf = ElfFile64::<LE>::parse(&*image)
            .map_err(|cause| format!("is a damaged ELF file ({cause}); build it again"))?;
        check_kind(&elf)?;
        access(path, AccessFlags::X_OK).map_err(|_| "is not executable; try chmod +x".to_owned())?;

        let has_address_sanitizer = elf.dynamic_symbols().any(|symbol| symbol.name() == Ok("__asan_init"));
        let (libraries, missing) = Default::default();
        let mut program = Self { path: path.to_owned(), libraries, missing, mpi: None, has_address_sanitizer };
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
    fn list_libraries(&mut self, loader: &Path) -> Result<(), String> {
        if !loader.is_file() {
            return Err(format!("needs the loader {}, which this machine lacks; build it here", loader.display()));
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

fn check_identity(start: &[u8]) -> Result<(), String> {
    let fault = match start {
        [0x7f, b'E', b'L', b'F', 2, 1] => return Ok(()),
        [0x7f, b'E', b'L', b'F', 1, ..] => "is a 32-bit program; hpd debugs x86-64 programs, so build it with -m64",
        [0x7f, b'E', b'L', b'F', 2, 2] => "is built for a big-endian processor; hpd debugs x86-64 programs",
        [b'#', b'!', ..] => {
            "is a script, not an ELF program; name the program that it runs, or use it as a wrapper: hpd mpiexec ./script ./program"
        }
        _ => "is not an ELF program; name an executable that a compiler built",
    };
    Err(fault.to_owned())
}

fn check_kind(elf: &ElfFile64<'_, LE>) -> Result<(), String> {
    if elf.architecture() != Architecture::X86_64 {
        return Err(format!("is built for another processor ({:?}); hpd debugs x86-64 programs", elf.architecture()));
    }
    let is_cut = elf.elf_program_headers().iter().any(|segment| segment.data(LE, elf.data()).is_err());
    let fault = match elf.kind() {
        ObjectKind::Core => "is a core file; open it with: hpd core FILE",
        ObjectKind::Relocatable => "is an object file; link it into a program first",
        _ if is_cut => "is truncated; build it again",
        _ if elf.entry() == 0 => "is a shared library; name a program that uses it",
        _ => return Ok(()),
    };
    Err(fault.to_owned())
}
