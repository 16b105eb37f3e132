//! Suggestions for a misspelt name.

/// The valid name that `name` most likely is a slip for, if any is close.
pub fn nearest_name<'a>(name: &str, valid: &[&'a str]) -> Option<&'a str> {
    // The distance is quadratic in length, and no one mistypes a longer name.
    let lower = |text: &str| text.chars().take(128).collect::<String>().to_lowercase();
    let name = lower(name);
    let scored = valid.iter().filter_map(|&candidate| {
        let other = lower(candidate);
        let distance = strsim::osa_distance(&name, &other);
        let is_near = distance <= (name.len().max(other.len()) + 1) / 3
            || strsim::jaro_winkler(&name, &other) > 0.85;
        is_near.then_some((distance, candidate))
    });
    scored.min_by_key(|(distance, _)| *distance).map(|(_, candidate)| candidate)
}
