//! Holds the code to the table of modules in docs/architecture.md, and to the rules for imports and errors.

use std::collections::{BTreeMap, BTreeSet};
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
            for (library, owner) in [("gimli::", "debuginfo"), ("ptrace::", "target"), ("rustyline", "frontend")] {
                assert!(module == owner || !text.contains(library), "{} uses {library}", path.display());
            }
        }
    }
}

/// Words that name a processor, or a part of one. Those with a final `*` may go on.
const PROCESSOR_WORDS: &str = "x86* amd64 aarch64* arm64 x87 sse avx* sve neon xmm* ymm* zmm* mxcsr fpcr fpsr nzcv \
    rax rbx rcx rdx rsi rdi rbp rsp rip eflags cpsr x29 x30 int3 brk svc dr6 dr7 tpidr* \
    asm global_asm naked_asm target_arch target_feature iced* capstone dynasm* user_regs_struct \
    ptrace_getregs* ptrace_setregs* ptrace_getfpregs ptrace_peekuser ptrace_pokeuser r_x86* r_aarch64* em_x86* em_aarch64 \
    nt_x86* nt_arm* sys_poll sys_pause sys_vfork sys_fork sys_open sys_epoll_wait";

fn processor_words(text: &str) -> Vec<String> {
    let is_listed = |word: &String| {
        let matches = |listed: &str| listed.strip_suffix('*').map_or(word == listed, |start| word.starts_with(start));
        PROCESSOR_WORDS.split_whitespace().any(matches)
    };
    text.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_lowercase).filter(is_listed).collect()
}

/// Comments and unit tests may.
#[test]
fn only_the_code_in_arch_names_a_processor_or_fixes_the_page_size() {
    let all = rows().into_keys().chain(["../shim".to_owned()]).flat_map(|module| sources(&module));
    let (inside, outside): (Vec<_>, Vec<_>) = all.partition(|(path, _)| path.iter().any(|part| part == "arch"));
    let mut faults = Vec::new();
    for (path, text) in &outside {
        let words = processor_words(&code_of(text)).into_iter();
        faults
            .extend(words.chain(text.contains("const PAGE_SIZE").then(|| "PAGE_SIZE".to_owned())).map(|it| (path, it)));
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert!(outside.len() > 500 && inside.iter().flat_map(|(_, text)| processor_words(text)).count() > 500);
}

#[test]
fn commands_and_front_ends_reach_the_session_only_through_the_service() {
    for (path, text) in ["commands", "frontend"].into_iter().flat_map(sources) {
        assert!(!imports(&text).contains(&"session"), "{} imports session", path.display());
    }
    assert!(sources("commands").iter().any(|(_, text)| imports(text).contains(&"service")));
}

#[test]
fn the_event_loop_has_one_caller_and_alone_takes_the_sessions_messages() {
    let files: Vec<_> = ["session", "service", "commands", "frontend"].into_iter().flat_map(sources).collect();
    let users = |call: &str| {
        let uses = |(path, text): &(PathBuf, String)| {
            let count = code_of(text).replace(&format!("fn {call}"), "").matches(call).count();
            vec![path.strip_prefix(root()).unwrap().display().to_string(); count]
        };
        files.iter().flat_map(uses).collect::<Vec<_>>()
    };
    assert_eq!(users("run_event_loop("), ["src/service/client.rs"]);
    for call in [".messages()", "session().on_message(", ".poll("] {
        assert_eq!(users(call), ["src/service/event_loop.rs"], "{call}");
    }
    for (path, text) in sources("session") {
        assert!(!text.contains(".recv") && !text.contains("select!"), "{} waits for a message", path.display());
    }
}

/// DWARF is a graph that is read lazily: a unit keeps the types read from it, and a type points back into its unit.
const CIRCULAR_BY_NATURE: &str = "debuginfo";

/// Without comments, and without the unit tests at its end.
fn code_of(text: &str) -> String {
    let code = text.split("\n#[cfg(test)]\nmod tests {").next().unwrap();
    code.lines().map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join("\n")
}

/// The paths in the tree that `text` starts with, as in `a::{b, c::d}`, and the text after it.
fn use_tree(text: &str) -> (Vec<Vec<&str>>, &str) {
    let text = text.trim_start();
    if let Some(mut rest) = text.strip_prefix('{') {
        let mut paths = Vec::new();
        while !rest.trim_start().starts_with('}') {
            let (more, after) = use_tree(rest);
            paths.extend(more);
            rest = &after[after.find([',', '}']).unwrap()..];
            rest = rest.strip_prefix(',').unwrap_or(rest);
        }
        return (paths, &rest.trim_start()[1..]);
    }
    let (word, rest) =
        text.split_at(text.find(|c: char| !c.is_alphanumeric() && !"_*".contains(c)).unwrap_or(text.len()));
    let (tails, rest) = rest.strip_prefix("::").map_or((vec![Vec::new()], rest), use_tree);
    (tails.into_iter().map(|tail| [vec![word], tail].concat()).collect(), rest)
}

/// The code of each file, by its path in Rust.
struct Files(BTreeMap<Vec<String>, String>);

impl Files {
    fn of(module: &str) -> Self {
        let file = |(path, text): (PathBuf, String)| {
            let path = path.strip_prefix(root().join("src")).unwrap().with_extension("");
            let names = path.iter().map(|name| name.to_str().unwrap().to_owned());
            (names.filter(|name| name != "mod").collect(), code_of(&text))
        };
        Self(sources(module).into_iter().map(file).collect())
    }

    fn paths_after<'a>(&'a self, file: &[String], keyword: &'a str) -> impl Iterator<Item = Vec<&'a str>> + use<'a> {
        let code = &self.0[file];
        code.match_indices(keyword).flat_map(move |(at, _)| use_tree(code[at..].trim_start_matches("use ")).0)
    }

    /// The file that defines what `path` names in `from`, through any `use` on the way. `None` in another module.
    fn definition(&self, from: &[String], path: &[&str]) -> Option<Vec<String>> {
        let (name, rest) = match path {
            [] => return Some(from.to_vec()),
            ["self", rest @ ..] => return self.definition(from, rest),
            ["crate", rest @ ..] => return self.definition(&[], rest),
            ["super", rest @ ..] => return self.definition(from.split_last()?.1, rest),
            [name, rest @ ..] => (*name, rest),
        };
        let child = [from, &[name.to_owned()]].concat();
        if self.0.contains_key(&child) {
            return self.definition(&child, rest);
        }
        self.0.get(from)?;
        if let Some(import) =
            self.paths_after(from, "use ").find(|import| import.len() > 1 && import.ends_with(&[name]))
        {
            return self.definition(from, &[&import, rest].concat());
        }
        let globs = self.paths_after(from, "use ").filter(|import| import.len() == 2 && import[1] == "*");
        let mut children = globs.map(|import| [from, &[import[0].to_owned()]].concat());
        let defines = |code: &String| {
            ["struct", "enum", "trait", "type", "fn"].iter().any(|it| code.contains(&format!("{it} {name} ")))
        };
        children.find(|child| self.0.get(child).is_some_and(defines)).or(Some(from.to_vec()))
    }

    /// A `mod.rs` and the files below it are one whole, and may use each other.
    fn imports(&self, file: &[String]) -> BTreeSet<Vec<String>> {
        let code = &self.0[file];
        let starts = ["super::", "crate::"].into_iter().flat_map(|start| code.match_indices(start));
        let paths = starts.filter(|(at, _)| !code[..*at].ends_with("::")).flat_map(|(at, _)| use_tree(&code[at..]).0);
        let found = paths.filter_map(|path| self.definition(file, &path));
        found.filter(|other| !file.starts_with(other) && !other.starts_with(file)).collect()
    }

    /// Each import that is part of a circle.
    fn circles(&self) -> Vec<String> {
        let imports: BTreeMap<_, _> = self.0.keys().map(|file| (file, self.imports(file))).collect();
        let leads_to = |from: &Vec<String>, to: &Vec<String>| {
            let (mut seen, mut next) = (BTreeSet::new(), vec![from]);
            while let Some(file) = next.pop() {
                next.extend(imports[file].iter().filter(|other| seen.insert(*other)));
            }
            seen.contains(to)
        };
        let edges = imports.iter().flat_map(|(file, others)| others.iter().map(move |other| (*file, other)));
        let closing = edges.filter(|(file, other)| leads_to(other, file));
        closing.map(|(file, other)| format!("{} imports {}", file.join("::"), other.join("::"))).collect()
    }
}

#[track_caller]
fn assert_only_these_fail(exceptions: &[&str], faults: impl Fn(&str) -> Vec<String>) {
    let mut report = Vec::new();
    for module in rows().into_keys() {
        match (faults(&module), exceptions.contains(&&*module)) {
            (faults, false) => report.extend(faults),
            (faults, true) if faults.is_empty() => report.push(format!("{module} passes; take it off the list")),
            _ => {}
        }
    }
    assert!(report.is_empty(), "\n{}", report.join("\n"));
}

#[test]
fn a_circle_is_found_through_lists_and_re_exports() {
    let files = |last: &str| {
        let code = [
            ("m", "pub use b::{self, Other, Thing};"),
            ("m/a", "use super::{Own, Thing};"),
            ("m/b", "use crate::m::c::X;"),
            ("m/c", last),
        ];
        Files(code.into_iter().map(|(path, code)| (path.split('/').map(Into::into).collect(), code.into())).collect())
    };
    assert_eq!(files("use super::Own; use crate::n::a;").circles(), [""; 0]);
    assert_eq!(
        files("fn f() { super::a::g() }").circles(),
        ["m::a imports m::b", "m::b imports m::c", "m::c imports m::a"]
    );
}

#[test]
fn the_files_of_a_module_do_not_import_each_other_in_circles() {
    assert_only_these_fail(&[CIRCULAR_BY_NATURE], |module| Files::of(module).circles());
}

/// Whether the arguments that `text` starts with, up to their `>`, have a string as their second.
fn has_string_error(text: &str) -> bool {
    let (text, mut depth, mut error) = (text.replace("->", ""), 0, None);
    for (at, c) in text.char_indices() {
        match c {
            '>' if depth == 0 => {
                return error
                    .is_some_and(|start: usize| ["String", "&str", "&'static str"].contains(&text[start..at].trim()));
            }
            ',' if depth == 0 => error = Some(at + 1),
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth -= 1,
            _ => {}
        }
    }
    false
}

#[test]
fn no_error_is_a_string() {
    assert!(has_string_error("Vec<(u8, u8)>, String> {") && !has_string_error("HashMap<u8, String>> {"));
    assert_only_these_fail(&[], |module| {
        let is_faulty = |code: &str| {
            let starts = code.match_indices("Result<").filter(|(at, _)| !code[..*at].ends_with('I'));
            starts.into_iter().any(|(at, start)| has_string_error(&code[at + start.len()..]))
        };
        let faulty = sources(module).into_iter().filter(|(_, text)| is_faulty(&code_of(text)));
        faulty.map(|(path, _)| format!("{} has a Result<_, String>", path.display())).collect()
    });
}
