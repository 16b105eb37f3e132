//! Shortens text to fit a width, and formats counts.

use unicode_width::UnicodeWidthChar;

/// Keeps a name of any length from costing time or filling a file.
const MAX_CHARS: usize = 1000;

/// The text, cut with an ellipsis if its characters' widths add up to more than `room`.
pub(crate) fn shorten_by(text: &str, room: f32, width_of: impl Fn(char) -> f32) -> String {
    let fitting = |room: f32| {
        let mut used = 0.0;
        let fits = |c: &char| {
            used += width_of(*c);
            used <= room
        };
        String::from_iter(text.chars().take(MAX_CHARS).take_while(fits))
    };
    match fitting(room) {
        whole if whole.len() == text.len() => whole,
        _ => fitting(room - width_of('…')) + "…",
    }
}

/// As [`shorten_by`], in a terminal's cells.
pub(crate) fn shorten(text: &str, cells: usize) -> String {
    shorten_by(text, cells as f32, |c| c.width().unwrap_or(0) as f32)
}

/// A count with commas between its thousands.
pub(crate) fn grouped(count: usize) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// A count followed by its noun.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_cut_by_its_width() {
        assert_eq!(
            [shorten("abcd", 4), shorten("abcde", 4), shorten("日本語", 4)],
            ["abcd", "abc…", "日…"]
        );
    }

    #[test]
    fn counts_are_grouped() {
        assert_eq!(
            [1, 999, 1000, 1234567].map(|n| counted(n, "row")),
            ["1 row", "999 rows", "1,000 rows", "1,234,567 rows"]
        );
    }
}
