//! Names the element or member of an expression's value that has changed or differs.

use std::ops::Range;

/// The outermost subscripts that are ranges, such as `0:9` or `:`.
fn ranges(expression: &str) -> Vec<Range<usize>> {
    let (mut found, mut depth, mut start, mut colons) = (Vec::new(), 0, 0, 0);
    for (at, character) in expression.char_indices() {
        depth += i32::from("[(".contains(character));
        match (depth, character) {
            (1, '[' | '(' | ',' | ']' | ')') => {
                found.extend((colons > 0).then_some(start..at));
                (start, colons) = (at + 1, 0);
            }
            (1, ':') => colons += 1,
            (1, '?') => colons -= 1,
            _ => {}
        }
        depth -= i32::from("])".contains(character));
    }
    // Brackets that follow no name hold a set of processes or a cast.
    let is_named = |range: &Range<usize>| expression[..range.start].contains(char::is_alphabetic);
    found.retain(is_named);
    found
}

/// The first `count` indices of `[1][2].x` or `(1,2)%x`, and what follows them.
fn split_indices(mut path: &str, count: usize) -> Option<(Vec<&str>, &str)> {
    let mut indices = Vec::new();
    while indices.len() < count {
        let (inside, rest) = path.strip_prefix(['[', '('])?.split_once([']', ')'])?;
        indices.extend(inside.split(','));
        path = rest;
    }
    (indices.len() == count).then_some((indices, path))
}

/// `a[5]` for the `path` `[5]` in `a` or in `a[0:9]`, and `a(2,5)` for `(5)` in `a(2,:)`.
pub(super) fn part_name(expression: &str, path: &str) -> String {
    let ranges = ranges(expression);
    let mut name = expression.to_owned();
    match split_indices(path, ranges.len()).filter(|_| !ranges.is_empty()) {
        Some((indices, rest)) => {
            ranges.into_iter().zip(indices).rev().for_each(|(range, index)| name.replace_range(range, index));
            name + rest
        }
        None if !path.is_empty() && (expression.starts_with('*') || !ranges.is_empty()) => format!("({name}){path}"),
        None => name + path,
    }
}

#[cfg(test)]
mod tests {
    use super::part_name;

    #[test]
    fn each_index_takes_the_place_of_its_range() {
        for (expression, path, name) in [
            ("a", "[5].x", "a[5].x"),
            ("*p", ".x", "(*p).x"),
            ("a[0:n[1]]", "[5].x", "a[5].x"),
            ("a[0:9]", "", "a[0:9]"),
            ("g[1:2][0:3]", "[2][1]", "g[2][1]"),
            ("g[1:2]", "[2][1]", "g[2][1]"),
            ("g[i ? 1 : 2]", "[3]", "g[i ? 1 : 2][3]"),
            ("a(2,:)", "(5)", "a(2,5)"),
            ("a(1:n,k,::2)", "(4,7)", "a(4,k,7)"),
            ("a(:)%x", "(3)", "a(3)%x"),
            ("a[0:9] - b[0:9]", "[3]", "(a[0:9] - b[0:9])[3]"),
        ] {
            assert_eq!(part_name(expression, path), name);
        }
    }
}
