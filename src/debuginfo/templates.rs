//! Takes the names of C++ templates apart, and shortens them as a programmer would write them.

/// Deeper names stay as they are.
const MAX_NESTING: u32 = 32;
/// The namespaces inside `std` that no program spells out.
const INLINE_NAMESPACES: [&str; 2] = ["__cxx11::", "__1::"];

/// `Grid<double, 3>`, as `Grid` and its arguments.
pub struct Template<'a> {
    pub name: &'a str,
    pub arguments: Vec<&'a str>,
}

/// The arguments in the brackets with which `text` starts, and what follows them.
fn bracketed(text: &str) -> Option<(Vec<&str>, &str)> {
    let (mut depth, mut start, mut arguments) = (0, 1, Vec::new());
    for (at, sign) in text.bytes().enumerate() {
        depth += i32::from(b"<(".contains(&sign)) - i32::from(b">)".contains(&sign));
        if depth == 0 || depth == 1 && sign == b',' {
            arguments.extend(Some(text.get(start..at)?.trim()).filter(|argument| !argument.is_empty()));
            start = at + 1;
        }
        if depth == 0 {
            return Some((arguments, &text[start..])).filter(|_| sign == b'>');
        }
    }
    None
}

impl<'a> Template<'a> {
    /// `None` for a class that is no template, even if it is nested in one.
    pub fn of(class: &'a str) -> Option<Self> {
        let (name, rest) = class.split_at(class.find('<')?);
        let (arguments, after) = bracketed(rest)?;
        after.is_empty().then_some(Self { name, arguments })
    }

    /// `vector` for `std::vector` and `std::__1::vector`.
    pub fn standard_name(&self) -> Option<&'a str> {
        let name = self.name.strip_prefix("std::")?;
        Some(INLINE_NAMESPACES.iter().find_map(|inline| name.strip_prefix(inline)).unwrap_or(name))
    }

    pub fn number(&self, index: usize) -> Option<i64> {
        self.arguments.get(index)?.trim_end_matches(['u', 'U', 'l', 'L']).parse().ok()
    }
}

/// Whether the last argument of a well-known template is the one that it has by default.
fn ends_in_default(name: &str, arguments: &[String]) -> bool {
    let [first, .., last] = arguments else { return false };
    let is_of_first = |templates: &[&str]| templates.iter().any(|it| *last == format!("std::{it}<{first}>"));
    match (name, arguments) {
        ("Eigen::Matrix" | "Eigen::Array", [_, rows, columns, options, most_rows, most_columns]) => {
            let usual = if rows == "1" && columns != "1" { "1" } else { "0" };
            (rows, columns) == (most_rows, most_columns) && options == usual
        }
        ("std::stack" | "std::queue", _) => is_of_first(&["deque"]),
        ("std::priority_queue", _) => is_of_first(&["less", "vector"]),
        ("std::pair" | "std::tuple" | "std::variant", _) => false,
        _ => {
            let others = ["char_traits", "less", "hash", "equal_to", "default_delete"];
            name.starts_with("std::") && (last.starts_with("std::allocator<") || is_of_first(&others))
        }
    }
}

fn shortened(mut text: &str, depth: u32) -> String {
    let mut done = String::new();
    while let Some(open) = text.find('<').filter(|_| depth < MAX_NESTING) {
        let start = text[..open].trim_end_matches(|c: char| c.is_alphanumeric() || "_:".contains(c)).len();
        let (name, brackets) = (&text[start..open], (start < open).then(|| bracketed(&text[open..])));
        let Some(brackets) = brackets else {
            done += &text[..=open];
            text = &text[open + 1..];
            continue;
        };
        let Some((arguments, rest)) = brackets else { break };
        let mut arguments: Vec<_> = arguments.into_iter().map(|argument| shortened(argument, depth + 1)).collect();
        while ends_in_default(name, &arguments) {
            arguments.truncate(if name.starts_with("Eigen::") { 3 } else { arguments.len() - 1 });
        }
        done += &text[..start];
        done += &match (name.strip_prefix("std::basic_"), arguments.join(", ")) {
            (Some(stream_or_string), arguments) if arguments == "char" => format!("std::{stream_or_string}"),
            (_, arguments) => format!("{name}<{arguments}>"),
        };
        text = rest;
    }
    done + text
}

/// `text` with each name of the standard library's and Eigen's as short as a program would have it.
pub fn without_default_arguments(text: &str) -> String {
    let plain = |text: String, inline: &&str| text.replace(&format!("std::{inline}"), "std::");
    shortened(&INLINE_NAMESPACES.iter().fold(text.to_owned(), plain), 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_default_arguments_go() {
        let string = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
        let map =
            format!("std::map<{string}, int, std::less<{string} >, std::allocator<std::pair<{string} const, int> > >");
        for (long, short) in [
            (&*format!("a {map} is not 1 < 2"), "a std::map<std::string, int> is not 1 < 2"),
            ("std::__1::vector<int, std::__1::allocator<int> >::iterator", "std::vector<int>::iterator"),
            ("std::set<int, std::greater<int>, std::allocator<int> >", "std::set<int, std::greater<int>>"),
            ("std::vector<int, Pool<int> >", "std::vector<int, Pool<int>>"),
            ("Eigen::Matrix<double, -1, -1, 0, -1, -1> &", "Eigen::Matrix<double, -1, -1> &"),
            ("Eigen::Matrix<double, 3, 3, 1, 3, 3>", "Eigen::Matrix<double, 3, 3, 1, 3, 3>"),
            ("operator<< of é<(", "operator<< of é<("),
        ] {
            assert_eq!(without_default_arguments(long), short);
        }
    }

    #[test]
    fn a_nested_class_is_no_template() {
        let grid = Template::of("Grid<std::pair<int, void (*)(int, int)>, 3UL>").unwrap();
        assert_eq!((grid.name, grid.arguments.len(), grid.number(1)), ("Grid", 2, Some(3)));
        assert!(Template::of("std::vector<int>::iterator<int>").is_none());
    }
}
