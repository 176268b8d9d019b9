//! Makes the different ways to write one C++ name comparable.

/// One spelling for each type: compilers and the demangler differ on `long unsigned int`, `char const*` and `3U`.
pub(super) fn canonical(name: &str) -> String {
    let is_word_part = |c: char| c.is_alphanumeric() || "_: ".contains(c);
    let part = |part: &str| {
        let (words, sign) = part.split_at(part.trim_end_matches(|c| !is_word_part(c)).len());
        let plain = |word| {
            if str::starts_with(word, |c: char| c.is_ascii_digit()) {
                str::trim_end_matches(word, ['u', 'U', 'l', 'L'])
            } else {
                word
            }
        };
        let mut words: Vec<&str> = words.split_whitespace().map(plain).collect();
        let has_size = words.iter().any(|word| ["long", "short"].contains(word));
        words.retain(|&word| word != "int" || !has_size);
        words.sort_unstable();
        words.concat() + sign
    };
    name.split_inclusive(|c| !is_word_part(c)).map(part).collect()
}

pub(super) fn without_template_arguments(name: &str) -> String {
    let (plain, operator) =
        name.split_at(name.find("::operator").unwrap_or(if name.starts_with("operator") { 0 } else { name.len() }));
    let mut depth = 0;
    let outside = plain.chars().filter(|&c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth == 0 && c != '>'
    });
    outside.chain(operator.chars()).collect()
}
