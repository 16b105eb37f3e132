//! Round numbers for ticks, and short labels for any number.

/// A value on an axis, and its label.
pub(crate) type Tick = (f64, String);

/// The least of 1, 2 or 5 times a power of ten that is at least `rough`.
pub(crate) fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    [1.0, 2.0, 5.0]
        .map(|digit| digit * power)
        .into_iter()
        .find(|step| *step >= rough)
        .unwrap_or(10.0 * power)
}

/// The multiples of `step` within the bounds, unless floats cannot tell them apart.
pub(crate) fn steps(least: f64, most: f64, step: f64) -> impl Iterator<Item = f64> {
    let first = (least / step - 1e-9).ceil();
    let last = (most / step + 1e-9).floor();
    let is_sound = step.is_normal() && first.abs().max(last.abs()) < 1e14 && last - first < 100.0;
    (first as i64..=last as i64).take_while(move |_| is_sound).map(move |index| index as f64 * step)
}

pub(super) fn multiples(least: f64, most: f64, count: usize, least_step: f64) -> Vec<Tick> {
    let step = round_step(most / count as f64 - least / count as f64).max(least_step);
    let decade = |value: f64| (value.log10() + 1e-12).floor();
    let largest = least.abs().max(most.abs());
    let label = |value: f64| match value {
        0.0 => "0".to_owned(),
        _ if (1e-4..1e9).contains(&largest) => {
            format!("{value:.*}", (-decade(step)).max(0.0) as usize)
        }
        _ => scientific(value, (decade(value.abs()) - decade(step)).max(0.0) as usize),
    };
    steps(least, most, step).map(|value| (value, label(value))).collect()
}

pub(super) fn powers(least: f64, most: f64, count: usize) -> Vec<Tick> {
    let low = least.log10();
    let high = most.log10();
    let digits: &[f64] = if (high - low) * 3.0 <= count as f64 { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let step = round_step((high - low) / count as f64).max(1.0);
    let values = steps(low.floor(), high, step)
        .flat_map(|power| digits.iter().map(move |d| d * 10f64.powf(power)));
    let within =
        values.filter(|value| (least * (1.0 - 1e-7)..=most * (1.0 + 1e-7)).contains(value));
    within.map(|value| (value, brief(value))).collect()
}

fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{}e{exponent}", trimmed(digits))
}

fn trimmed(digits: &str) -> &str {
    if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }
}

/// Four significant digits, or all before the point.
pub(crate) fn brief(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size @ 1e-4..1e9 => {
            trimmed(&format!("{value:.*}", (3.0 - size.log10().floor()).max(0.0) as usize))
                .to_owned()
        }
        _ => scientific(value, 3),
    }
}

/// All digits, for values that are too close for fewer.
pub(crate) fn exact(value: f64) -> String {
    format!("{value:?}")
}
