//! Alignment, counts, and keeping the program's output from acting on the terminal.

use std::fmt::Write;

use crate::os::escape;
use anstyle::Style;

const RANK: Style = Style::new().dimmed();

/// Puts `RANK| ` before each line. On a terminal the program may use colours, but no other control codes.
pub fn program_lines(process: u32, lines: &[u8], is_terminal: bool, has_colour: bool) -> Vec<u8> {
    let prefix = if has_colour { format!("{RANK}{process}|{RANK:#} ") } else { format!("{process}| ") };
    let mut out = Vec::with_capacity(lines.len() * 2);
    for line in lines.split_inclusive(|&byte| byte == b'\n') {
        out.extend(prefix.bytes());
        if !is_terminal || line.iter().all(|&byte| byte.is_ascii_graphic() || b" \t\n".contains(&byte)) {
            out.extend(line);
            out.extend((!line.ends_with(b"\n")).then_some(b'\n'));
        } else {
            out.extend(harmless(&String::from_utf8_lossy(line), has_colour).bytes());
        }
    }
    out
}

fn harmless(line: &str, has_colour: bool) -> String {
    // A progress bar redraws itself after a carriage return; its last state is what counts.
    let mut pieces = line.trim_end_matches(['\n', '\r']).rsplit('\r').next().unwrap_or_default().split("\x1b[");
    let mut out = escape(pieces.next().unwrap_or_default()).into_owned();
    for piece in pieces {
        match piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m') {
            // Writing to a string cannot fail.
            Some(_) if has_colour => _ = write!(out, "\x1b[{}", escape(piece)),
            Some(rest) => out += &escape(rest),
            None => out += &escape(&format!("\x1b[{piece}")),
        }
    }
    let reset = if out.contains('\x1b') { "\x1b[0m\n" } else { "\n" };
    out + reset
}

/// Aligns cells in columns, two blanks apart.
pub fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter(|row| column + 1 < row.len()).map(|row| row[column].chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> =
        (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(|column| width(column).min(200)).collect();
    let line = |row: &Vec<String>| {
        row.iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub(super) fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `... and 3 more`, if `all` is more than `shown`.
pub(super) fn the_rest(all: usize, shown: usize) -> Option<String> {
    all.checked_sub(shown).filter(|&more| more > 0).map(|more| format!("... and {more} more"))
}

/// The first `most` lines, and one that stands for the others.
pub(super) fn capped(mut lines: Vec<String>, most: usize) -> Vec<String> {
    let rest = the_rest(lines.len(), most);
    lines.truncate(most);
    lines.extend(rest);
    lines
}

pub(super) fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}

/// `name = value`, with a long value indented under its name.
pub(super) fn named_value(name: &str, value: &str) -> String {
    match value.contains('\n') {
        true if !value.starts_with('\n') && value.lines().next().is_some_and(|first| first.ends_with('{')) => {
            format!("{name} = {value}")
        }
        true => format!("{name} =\n{}", indent(value.trim_start_matches('\n'))),
        false => format!("{name} = {value}"),
    }
}

pub fn numbered_line(number: u32, text: &str) -> String {
    // Eight columns, so that tabs in the source keep their stops.
    format!("{number:>6}  {text}").trim_end().to_owned()
}

/// Breaks each line that is wider than a terminal between its words, and indents what follows.
pub fn wrapped(text: &str, width: usize) -> String {
    let wrap = |line: &str| {
        let (body, depth) = (line.trim_end_matches('\n'), line.len() - line.trim_start_matches(' ').len());
        if textwrap::core::display_width(body) <= width {
            return line.to_owned();
        }
        let indent = " ".repeat((depth + 2).min(width / 2));
        let options = textwrap::Options::new(width).break_words(false).subsequent_indent(&indent);
        textwrap::fill(body, options.word_splitter(textwrap::WordSplitter::NoHyphenation)) + &line[body.len()..]
    };
    text.split_inclusive('\n').map(wrap).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_cannot_move_the_cursor() {
        let shown = program_lines(3, b"a\x1b[31mred\x1b[2Jb\n10%\r99%\r\n", true, false);
        assert_eq!(String::from_utf8(shown).unwrap(), "3| ared\\u{1b}[2Jb\n3| 99%\n");
    }
}
