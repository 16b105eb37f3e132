//! Natural order as timm defines it, so that class numbers match those of its trained models.

/// Sorts by lower-cased runs of text and of digits, the digits by value. Names that timm would
/// leave tied, such as `a2` and `a02`, go in text order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NaturalKey(Vec<u8>, String);

impl NaturalKey {
    pub(crate) fn new(name: &str) -> Self {
        let lower = name.to_lowercase();
        let mut key = Vec::with_capacity(lower.len() + 8);
        for run in lower.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            if run[0].is_ascii_digit() {
                // The zero ends the text before it; then a longer number is a larger one.
                let digits = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
                key.push(0);
                key.extend((digits.len() as u32).to_be_bytes());
                key.extend(digits);
            } else {
                key.extend(run);
            }
        }
        Self(key, name.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::NaturalKey;

    #[test]
    fn digits_sort_by_value_and_case_is_ignored() {
        let sorted = ["1", "2", "10", "a", "a1", "a02", "a2", "a2x", "A10", "a-1", "b"];
        let mut names = sorted;
        names.reverse();
        names.sort_by_key(|name| NaturalKey::new(name));
        assert_eq!(names, sorted);
    }
}
