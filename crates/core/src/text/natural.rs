//! Natural order, in which `a2` comes before `a10`. It is timm's exactly, so that the numbers of image
//! classes match those of its trained models.

/// Sorts by lower-cased runs of text and of digits, the digits by value. Names that timm would leave
/// tied, such as `a2` and `a02`, go in text order, and equal names keep theirs.
pub fn sort<'a, T: Copy>(items: &mut [T], name: impl Fn(T) -> &'a str) {
    let unsorted = items.to_vec();
    let order = sorted_positions(unsorted.len(), &|position| name(unsorted[position]));
    for (item, position) in items.iter_mut().zip(order) {
        *item = unsorted[position];
    }
}

/// The body of [`sort`]. It is not generic, so that the sorting code is compiled only once.
fn sorted_positions<'a>(count: usize, name: &dyn Fn(usize) -> &'a str) -> Vec<usize> {
    let mut keys = Vec::new();
    let ends = Vec::from_iter((0..count).map(|position| {
        push_key(name(position), &mut keys);
        keys.len()
    }));
    let starts = std::iter::once(&0).chain(&ends);
    let keys = starts.zip(&ends).map(|(start, end)| &keys[*start..*end]);
    let mut keyed = Vec::from_iter(keys.zip(0..count));
    keyed.sort_by(|a, b| a.0.cmp(b.0).then_with(|| name(a.1).cmp(name(b.1))));
    keyed.into_iter().map(|(_, position)| position).collect()
}

/// Appends a key whose byte order is the natural order of the name.
fn push_key(name: &str, key: &mut Vec<u8>) {
    let lower = (!name.is_ascii()).then(|| name.to_lowercase());
    let bytes = lower.as_deref().unwrap_or(name).as_bytes();
    for run in bytes.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            // The zero byte ends the text before the number. The length comes next, so that a longer
            // number sorts after a shorter one.
            let digits = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
            key.push(0);
            key.extend((digits.len() as u32).to_be_bytes());
            key.extend(digits);
        } else {
            key.extend(run.iter().map(u8::to_ascii_lowercase));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn digits_sort_by_value_and_case_is_ignored() {
        let sorted = ["1", "2", "10", "a", "a1", "a02", "a2", "a2x", "A10", "a-1", "b"];
        let mut names = sorted;
        names.reverse();
        super::sort(&mut names, |name| name);
        assert_eq!(names, sorted);
    }
}
