//! Finds the executable and libraries that a core names, and checks that they are the same builds.

use std::path::Path;

use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, elf};

use super::Core;
use super::error::CoreError;
use crate::debuginfo::preloaded_name;
use crate::target::arch::PAGE_SIZE;
use crate::target::{Address, Mapped, ModuleFile};

const MAX_VDSO: usize = 16 * PAGE_SIZE as usize;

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

impl Core {
    pub(super) fn find_modules(&mut self, executable: Option<&Path>, core: &Path) -> Result<(), CoreError> {
        let (files, entry) = (std::mem::take(&mut self.notes.files), self.notes.auxiliary(libc::AT_ENTRY));
        for parts in files.chunk_by(|a, b| a.path == b.path && (!b.is_first_page || a.range.end == b.range.start)) {
            let (start, end) = (Address(parts[0].range.start), Address(parts[parts.len() - 1].range.end));
            let is_executable = entry.is_some_and(|entry| (start.0..end.0).contains(&entry));
            let mut page = [0; PAGE_SIZE as usize];
            let is_dumped = matches!(self.read_dumped(start, &mut page), Some(Ok(_)));
            let looks_like_a_library = parts.len() > 1 && parts[0].path.to_string_lossy().contains(".so");
            if !parts[0].is_first_page
                || !if is_dumped { page.starts_with(&elf::ELFMAG) } else { is_executable || looks_like_a_library }
            {
                continue;
            }
            let beside =
                preloaded_name(&parts[0].path).map(|name| core.with_file_name(name)).filter(|copy| copy.exists());
            let path = executable.filter(|_| is_executable).or(beside.as_deref()).unwrap_or(&parts[0].path);
            let file = match checked(path, is_executable, build_id(&page)) {
                Ok(file) => file,
                Err(problem) if is_executable && executable.is_some() => return Err(problem),
                Err(problem) => {
                    let cure = if is_executable {
                        "name the right executable before the core"
                    } else {
                        "its frames have no names"
                    };
                    self.warnings.push(format!("{problem}; {cure}"));
                    ModuleFile::unusable(path)
                }
            };
            if is_executable && build_id(&page).is_none() {
                self.warnings
                    .push(format!("holds no build id, so nothing shows that {} is the right build", path.display()));
            }
            self.modules.0.insert(if is_executable { 0 } else { self.modules.0.len() }, Mapped { start, end, file });
        }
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

fn checked(path: &Path, is_executable: bool, wanted: Option<&[u8]>) -> Result<&'static ModuleFile, CoreError> {
    let file = ModuleFile::embedded(path).unwrap_or_else(|| ModuleFile::on_disk(path, is_executable));
    match file.module().map(|module| module.build_id()) {
        None => Err(CoreError::MissingModule { path: path.to_owned(), wanted: hex(wanted) }),
        Some(found) if wanted.is_some() && found != wanted => {
            Err(CoreError::OtherBuild { path: path.to_owned(), wanted: hex(wanted), found: hex(found) })
        }
        Some(_) => Ok(file),
    }
}
