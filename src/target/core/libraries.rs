//! Finds the executable and libraries that a core names, and checks that they are the same builds.

use std::ffi::OsStr;
use std::path::Path;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, elf};

use super::Core;
use super::error::CoreError;
use crate::debuginfo::{Origin, Processor, preloaded_name};
use crate::target::arch::SMALLEST_PAGE;
use crate::target::{Address, Mapped, ModuleFile};

const MAX_NAMED: usize = 3;
const MAX_VDSO: usize = 256 << 10;

fn hex(id: Option<&[u8]>) -> String {
    id.map_or("none".to_owned(), hex::encode)
}

fn build_id(first_page: &[u8]) -> Option<&[u8]> {
    let segments = elf::FileHeader64::<LE>::parse(first_page).ok()?.program_headers(LE, first_page).ok()?;
    let mut notes = segments
        .iter()
        .filter_map(|segment| segment.notes(LE, first_page).ok()?)
        .flat_map(|notes| notes.map_while(Result::ok));
    notes
        .find(|note| note.name() == elf::ELF_NOTE_GNU && note.n_type(LE) == elf::NT_GNU_BUILD_ID)
        .map(|note| note.desc())
}

/// A core from another machine lacks dozens, of which only the user's own deserve a line each.
fn warnings_of_libraries(mut lacking: Vec<(&ModuleFile, CoreError)>) -> Vec<String> {
    let is_many = lacking.len() > MAX_NAMED;
    let others = lacking.extract_if(.., |(file, _)| is_many && file.origin != Origin::User);
    let mut others: Vec<_> = others.map(|(file, _)| file.path.as_path()).collect();
    // Most stacks go through these.
    others.sort_by_key(|path| !["/libc.so", "/libmpi"].iter().any(|name| path.to_string_lossy().contains(name)));
    let named: Vec<_> = others.iter().take(MAX_NAMED).map(|path| path.to_string_lossy()).collect();
    let of_others = (!others.is_empty()).then(|| {
        let (count, named) = (others.len(), named.join(", "));
        format!("needs {count} of the system's libraries that are missing or of other builds, such as {named}; their frames have no names until copies lie beside the core")
    });
    let each = lacking
        .iter()
        .map(|(_, problem)| format!("{problem}; its frames have no names until a copy lies beside the core"));
    each.chain(of_others).collect()
}

impl Core {
    pub(super) fn find_modules(&mut self, executable: Option<&Path>, core: &Path) -> Result<(), CoreError> {
        let (files, entry) = (std::mem::take(&mut self.notes.files), self.notes.auxiliary(libc::AT_ENTRY));
        let mut lacking = Vec::new();
        for parts in files.chunk_by(|a, b| a.path == b.path && (!b.is_first_page || a.range.end == b.range.start)) {
            let (start, end) = (Address(parts[0].range.start), Address(parts[parts.len() - 1].range.end));
            let is_executable = entry.is_some_and(|entry| (start.0..end.0).contains(&entry));
            let mut page = [0; SMALLEST_PAGE as usize];
            let is_dumped = matches!(self.read_dumped(start, &mut page), Some(Ok(_)));
            let looks_like_a_library = parts.len() > 1 && parts[0].path.to_string_lossy().contains(".so");
            if !parts[0].is_first_page
                || !if is_dumped { page.starts_with(&elf::ELFMAG) } else { is_executable || looks_like_a_library }
            {
                continue;
            }
            let named = executable.filter(|_| is_executable);
            let path = named.unwrap_or(&parts[0].path);
            let check = |path: &Path| checked(path, is_executable, build_id(&page), self.processor);
            // Only a build id shows that a file elsewhere is the same.
            let name = preloaded_name(path).map(OsStr::new).or(path.file_name()).filter(|_| named.is_none());
            let directories = [core.parent().unwrap_or(core), Path::new(self.processor.cross_libraries())];
            let copy =
                || directories.iter().find_map(|it| check(&it.join(name.filter(|_| build_id(&page).is_some())?)).ok());
            let file = match check(path).or_else(|problem| copy().ok_or(problem)) {
                Ok(file) => file,
                Err(problem) if is_executable && executable.is_some() => return Err(problem),
                Err(problem) => {
                    let file = ModuleFile::unusable(path);
                    match is_executable {
                        true => self.warnings.push(format!("{problem}; name the right executable before the core")),
                        false => lacking.push((file, problem)),
                    }
                    file
                }
            };
            if is_executable && build_id(&page).is_none() {
                self.warnings
                    .push(format!("holds no build id, so nothing shows that {} is the right build", path.display()));
            }
            self.modules.0.insert(if is_executable { 0 } else { self.modules.0.len() }, Mapped { start, end, file });
        }
        self.warnings.extend(warnings_of_libraries(lacking));
        if let Some(start) = self.notes.auxiliary(libc::AT_SYSINFO_EHDR).map(Address) {
            let mut image = vec![0; MAX_VDSO];
            if let Some(Ok(length)) = self.read_dumped(start, &mut image) {
                self.modules.0.push(Mapped {
                    start,
                    end: start.plus(length as i64),
                    file: ModuleFile::vdso(&image[..length]),
                });
            }
        }
        Ok(())
    }
}

fn checked(
    path: &Path,
    is_executable: bool,
    wanted: Option<&[u8]>,
    processor: Processor,
) -> Result<&'static ModuleFile, CoreError> {
    let file = ModuleFile::embedded(path)
        .filter(|own| own.module().is_some_and(|it| it.processor == processor))
        .unwrap_or_else(|| ModuleFile::on_disk(path, is_executable));
    match file.module().map(|module| module.build_id()) {
        None => Err(CoreError::MissingModule { path: path.to_owned(), wanted: hex(wanted) }),
        Some(found) if wanted.is_some() && found != wanted => {
            Err(CoreError::OtherBuild { path: path.to_owned(), wanted: hex(wanted), found: hex(found) })
        }
        Some(_) if file.module().is_some_and(|module| module.processor != processor) => {
            Err(CoreError::OtherMachine { path: path.to_owned(), processor })
        }
        Some(_) => Ok(file),
    }
}
