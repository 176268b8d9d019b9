//! Holds the code to the table of modules in docs/architecture.md.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn rows() -> BTreeMap<String, u32> {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let row = |line: &str| {
        let mut cells = line.split('|').skip(1).map(str::trim);
        let number = cells.next()?.parse().ok()?;
        Some((cells.next()?.trim_matches('`').to_owned(), number))
    };
    page.lines().filter_map(row).collect()
}

fn sources(module: &str) -> Vec<(PathBuf, String)> {
    let files =
        glob::glob(&format!("{}/src/{module}/**/*.rs", glob::Pattern::escape(root().to_str().unwrap()))).unwrap();
    files.map(Result::unwrap).map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The modules named after `crate::`, also in a list in braces.
fn imports(text: &str) -> Vec<&str> {
    let lists = text.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    lists.map(|path| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()).collect()
}

#[test]
fn the_table_lists_every_module() {
    let entries =
        fs::read_dir(root().join("src")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut modules: Vec<String> = entries.filter(|name| !name.ends_with(".rs")).collect();
    modules.sort();
    assert_eq!(modules, rows().into_keys().collect::<Vec<_>>());
}

#[test]
fn a_module_imports_only_from_rows_above_its_own() {
    let (rows, mut checked) = (rows(), 0);
    for (module, row) in &rows {
        for (path, text) in sources(module) {
            for import in imports(&text).into_iter().filter(|import| import != module) {
                assert!(rows[import] < *row, "{} imports {import}", path.display());
                checked += 1;
            }
        }
    }
    assert!(checked > 100, "only {checked} imports were found");
}

#[test]
fn each_low_level_library_stays_in_its_module() {
    for module in rows().into_keys() {
        for (path, text) in sources(&module) {
            for (library, owner) in
                [("gimli::", "debuginfo"), ("ptrace::", "target"), ("iced_x86", "target"), ("rustyline", "frontend")]
            {
                assert!(module == owner || !text.contains(library), "{} uses {library}", path.display());
            }
        }
    }
}
