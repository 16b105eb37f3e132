//! Text that fits.

use unicode_width::UnicodeWidthChar;

use crate::scene::Rgb;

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

/// Text in a colour, if there is one.
pub(crate) fn painted(text: impl std::fmt::Display, colour: Option<Rgb>) -> String {
    match colour {
        Some(colour) => format!("\x1b[38;5;{}m{text}\x1b[0m", ansi_256(colour)),
        None => text.to_string(),
    }
}

/// The nearest of the 256 colours that nearly every terminal has: a cube of 6 levels, and 24 greys.
pub(crate) fn ansi_256(colour: Rgb) -> u8 {
    const LEVELS: [u8; 6] = [0, 95, 135, 175, 215, 255];
    let steps = colour.map(|value| (0..6u8).min_by_key(|at| LEVELS[*at as usize].abs_diff(value)));
    let steps = steps.map(Option::unwrap_or_default);
    let mean = colour.iter().map(|value| u32::from(*value)).sum::<u32>() / 3;
    let grey = (mean.saturating_sub(3) / 10).min(23) as u8;
    let error = |shown: Rgb| -> u32 {
        shown.iter().zip(colour).map(|(a, b)| u32::from(a.abs_diff(b)).pow(2)).sum()
    };
    match error([8 + 10 * grey; 3]) < error(steps.map(|at| LEVELS[at as usize])) {
        true => 232 + grey,
        false => 16 + 36 * steps[0] + 6 * steps[1] + steps[2],
    }
}

/// A count with its thousands apart, and its noun.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    format!("{digits} {noun}{}", if count == 1 { "" } else { "s" })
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
