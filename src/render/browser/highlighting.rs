//! Divides lines of source into the kinds of text that the page colours.

use std::path::Path;
use std::sync::LazyLock;

use two_face::re_exports::syntect::easy::ScopeRangeIterator;
use two_face::re_exports::syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_no_newlines);

/// The first that fits the innermost scope counts. The letter is a class in the page's style sheet.
const KINDS: [(&str, char); 13] = [
    ("comment", 'c'),
    ("string", 's'),
    ("constant.character", 's'),
    ("constant", 'n'),
    ("keyword.operator.word", 'k'),
    ("keyword.operator", ' '),
    ("keyword.control.import", 'p'),
    ("keyword", 'k'),
    ("storage", 't'),
    ("support.type", 't'),
    ("entity.name", 'f'),
    ("variable.function", 'f'),
    ("support.function", 'f'),
];

fn syntax(path: &Path, first_line: &str) -> Option<&'static SyntaxReference> {
    let by_extension = |it| SYNTAXES.find_syntax_by_extension(it);
    match path.extension().and_then(|it| it.to_str()) {
        Some("h" | "C" | "cu" | "cuh" | "hip" | "tcc") => by_extension("cpp"),
        Some(extension) => by_extension(extension),
        // The C++ library's headers have no extension.
        None => SYNTAXES.find_syntax_by_first_line(first_line).or(by_extension("cpp")),
    }
}

/// Gives each line's pieces, as a length in UTF-16 and a kind. It ends early at a line that it cannot read.
pub fn pieces<'a>(path: &Path, lines: &'a [String]) -> impl Iterator<Item = Vec<(usize, char)>> + use<'a> {
    let mut parser = syntax(path, lines.first().map_or("", |line| line)).map(ParseState::new);
    let kinds = Vec::from_iter(KINDS.iter().filter_map(|&(name, kind)| Some((Scope::new(name).ok()?, kind))));
    let mut scopes = ScopeStack::new();
    lines.iter().map_while(move |line| {
        let (changes, mut pieces) = (parser.as_mut()?.parse_line(line, &SYNTAXES).ok()?, Vec::new());
        for (range, change) in ScopeRangeIterator::new(&changes, line) {
            scopes.apply(change).ok()?;
            let fits = |scope: &Scope| kinds.iter().find(|(wanted, _)| wanted.is_prefix_of(*scope));
            let kind = scopes.as_slice().iter().rev().find_map(fits).map_or(' ', |it| it.1);
            match (line.get(range)?.encode_utf16().count(), pieces.last_mut()) {
                (0, _) => {}
                (length, Some((before, same))) if *same == kind => *before += length,
                (length, _) => pieces.push((length, kind)),
            }
        }
        Some(pieces)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The kind of each UTF-16 unit of the last line.
    fn kinds(name: &str, text: &str) -> String {
        let lines = Vec::from_iter(text.lines().map(str::to_owned));
        let last = pieces(Path::new(name), &lines).last().unwrap_or_default();
        last.into_iter().flat_map(|(length, kind)| std::iter::repeat_n(kind, length)).collect()
    }

    #[test]
    fn each_language_has_its_comments_and_strings() {
        assert_eq!(kinds("a.c", "/* one\n😀 */ int x = 12;"), "ccccc ttt     nn ");
        assert_eq!(kinds("a.F90", "x = 'a' ! b"), "    sss ccc");
        assert_eq!(kinds("a.f", "C comment"), "ccccccccc");
        assert_eq!(kinds("a.py", "x = '''\n# a''' # b"), "ssssss ccc");
        assert_eq!(kinds("a.unknown-language", "int x;"), "");
    }
}
