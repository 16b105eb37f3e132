use std::fmt;

/// A number of bytes, which displays as people write it: `1.5 GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteSize(pub u64);

impl ByteSize {
    /// Reads a number with an optional unit, such as `500MB` or `1.5 GiB`. A bare `G` is `GiB`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().to_ascii_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let factor = match unit.split_at_checked(1) {
            None | Some(("b", "")) => 1.0,
            Some((prefix, rest @ ("" | "b" | "ib"))) => {
                let base: f64 = if rest == "b" { 1000.0 } else { 1024.0 };
                base.powi("kmgt".find(prefix)? as i32 + 1)
            }
            Some(_) => return None,
        };
        let number = number.trim().parse().ok().filter(|number: &f64| *number >= 0.0)?;
        Some(Self((number * factor) as u64))
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.max(1).ilog2() / 10).min(4) {
            0 => write!(f, "{} bytes", self.0),
            step => {
                let unit = ["KiB", "MiB", "GiB", "TiB"][step as usize - 1];
                write!(f, "{:.1} {unit}", self.0 as f64 / (1u64 << (10 * step)) as f64)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ByteSize;

    #[test]
    fn sizes_parse_and_display() {
        for (text, bytes) in [("12", 12), ("2k", 2048), ("5 MB", 5_000_000), ("1.5GiB", 3 << 29)] {
            assert_eq!(ByteSize::parse(text), Some(ByteSize(bytes)));
        }
        assert!(["", "-1", "3 apples", "é"].iter().all(|text| ByteSize::parse(text).is_none()));
        assert_eq!(ByteSize(3 << 29).to_string(), "1.5 GiB");
    }
}
