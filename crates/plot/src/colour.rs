//! Colours, and how a terminal shows them.

pub(crate) type Rgb = [u8; 3];

/// Text in a colour, if there is one.
pub(crate) fn painted(text: impl std::fmt::Display, colour: Option<Rgb>) -> String {
    match colour {
        Some(colour) => format!("\x1b[38;5;{}m{text}\x1b[0m", ansi_256(colour)),
        None => text.to_string(),
    }
}

/// One character that shows two pixels, one above the other. A missing one is left blank.
pub(crate) fn half_blocks(upper: Option<Rgb>, lower: Option<Rgb>) -> String {
    match (upper, lower) {
        (Some(upper), Some(lower)) => {
            format!("\x1b[38;5;{};48;5;{}m▀\x1b[0m", ansi_256(upper), ansi_256(lower))
        }
        (Some(_), None) => painted('▀', upper),
        (None, Some(_)) => painted('▄', lower),
        (None, None) => " ".to_owned(),
    }
}

/// The nearest of the 256 colours that nearly every terminal has: a cube of 6 levels, and 24 greys.
fn ansi_256(colour: Rgb) -> u8 {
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
