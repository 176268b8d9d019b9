//! Names the program's functions, of which a rank knows only the addresses.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::layout::function_key;
use crate::debuginfo::{FileAddress, Module, Symbol};

/// gfortran's `__solver_MOD_relax` is `solver::relax`.
fn name_of(symbol: &Symbol) -> String {
    match symbol.name.strip_prefix("__").and_then(|rest| rest.split_once("_MOD_")) {
        Some((module, procedure)) => format!("{module}::{procedure}"),
        None => symbol.demangled(),
    }
}

#[derive(Default)]
pub(super) struct Names(HashMap<PathBuf, Option<&'static Module>>);

impl Names {
    pub fn of(&mut self, file: &Path, address: u64) -> String {
        let module = *self.0.entry(file.to_owned()).or_insert_with(|| Module::open(file, file).ok());
        let symbol = module.and_then(|module| module.symbols().at(FileAddress(address)));
        symbol.map_or_else(
            || format!("{}+{address:#x}", file.file_name().unwrap_or_default().display()),
            |it| name_of(&it),
        )
    }
}

#[derive(Default)]
pub(super) struct Exclusions(Vec<Pattern>);

impl Exclusions {
    pub fn new(patterns: &[String]) -> Self {
        Self(patterns.iter().filter_map(|pattern| Pattern::new(pattern).ok()).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name))
    }

    /// What lets the ranks themselves pass over the functions of these files. Others are dropped only afterwards.
    pub fn keys_in(&self, files: &[PathBuf]) -> Vec<u64> {
        let of_file = |file: &PathBuf| {
            let (inode, symbols) = (file.metadata().ok()?.ino(), Module::open(file, file).ok()?.symbols());
            Some(
                symbols
                    .functions()
                    .filter(|it| self.has(&name_of(it)))
                    .map(move |it| function_key(inode, it.address.0)),
            )
        };
        let mut keys: Vec<u64> = files.iter().filter(|_| !self.0.is_empty()).filter_map(of_file).flatten().collect();
        keys.sort_unstable();
        keys
    }
}
