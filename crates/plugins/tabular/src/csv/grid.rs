//! The fast way to split a chunk, for the usual one in which every line is a full row.

use memchr::memchr;

use super::dialect::{FieldForm, Span};
use super::marks::{Scanner, Syntax};

/// In a wider table, the fields of a column lie too far apart for the processor to fetch them ahead.
const MAX_NARROW_WIDTH: usize = 32;

/// Where the fields lie in a text whose rows all have the same number of them.
pub(super) struct Grid {
    /// Where each field starts, row after row, and then where one more would. One byte, a separator or
    /// a line feed, lies between a field and the next.
    starts: Vec<u32>,
    width: usize,
    /// The quote, if the text has any.
    quote: Option<u8>,
    has_inner_quotes: bool,
    has_returns: bool,
}

impl Grid {
    /// `None` if a row is blank or has another width, a quote is left open, or a line ends with a lone
    /// carriage return.
    pub(super) fn split(text: &[u8], syntax: Syntax, width: usize) -> Option<Self> {
        let mut starts = Vec::with_capacity(text.len() / 4 + 16);
        starts.push(0);
        let mut lines = 0;
        let mut returns = 0;
        let mut lone_returns = 0;
        let mut after_return = 0;
        let mut scanner = Scanner::new(syntax);
        scanner.scan(text, |start, marks| {
            lines += marks.line_feeds.count_ones() as usize;
            returns |= marks.returns;
            lone_returns |= ((marks.returns << 1) | after_return) & !marks.line_feeds;
            after_return = marks.returns >> 63;
            append_positions(&mut starts, start as u32 + 1, marks.separators | marks.line_feeds);
        });
        if *text.last()? != b'\n' {
            starts.push(text.len() as u32 + 1);
            lines += 1;
        }
        let is_regular = lone_returns == 0 && !scanner.is_inside_quotes();
        if !is_regular || lines.checked_mul(width)? != starts.len() - 1 {
            return None;
        }
        let is_filler =
            |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r') || *byte == syntax.separator;
        let is_row = |row: usize| {
            let start = starts[row * width] as usize;
            let end = starts[(row + 1) * width] as usize - 1;
            text.get(end).is_none_or(|byte| *byte == b'\n')
                && !text[start..end].iter().all(is_filler)
        };
        (0..lines).all(is_row).then_some(Self {
            starts,
            width,
            quote: syntax.quote.filter(|_| scanner.has_quotes),
            has_inner_quotes: scanner.has_inner_quotes,
            has_returns: returns != 0,
        })
    }

    pub(super) fn rows(&self) -> usize {
        (self.starts.len() - 1) / self.width
    }

    /// Appends the field at one position of every row.
    pub(super) fn column(&self, text: &[u8], position: usize, spans: &mut Vec<Span>) {
        if self.quote.is_some() || (self.has_returns && position + 1 == self.width) {
            return spans.extend((0..self.rows()).map(|row| self.span(text, row, position)));
        }
        let plain = |row: usize| {
            let bounds = &self.starts[row * self.width + position..][..2];
            Span::new(bounds[0] as usize..bounds[1] as usize - 1, FieldForm::Plain)
        };
        spans.extend((0..self.rows()).map(plain));
        if self.width > MAX_NARROW_WIDTH {
            // These loads miss the cache together, where the parser would wait for each in turn.
            let touch = |all: u8, span: &Span| all ^ text.get(span.range().end).unwrap_or(&0);
            std::hint::black_box(spans.iter().fold(0, touch));
        }
    }

    #[inline(always)]
    pub(super) fn span(&self, text: &[u8], row: usize, position: usize) -> Span {
        let bounds = &self.starts[row * self.width + position..][..2];
        let start = bounds[0] as usize;
        let mut field = &text[start..bounds[1] as usize - 1];
        if self.has_returns {
            field = field.strip_suffix(b"\r").unwrap_or(field);
        }
        let end = start + field.len();
        match *field {
            [first, ref inner @ .., last] if Some(first) == self.quote => {
                if last != first || (self.has_inner_quotes && memchr(first, inner).is_some()) {
                    Span::new(start..end, FieldForm::Raw)
                } else {
                    Span::new(start + 1..end - 1, FieldForm::Quoted)
                }
            }
            _ => Span::new(start..end, FieldForm::Plain),
        }
    }
}

/// Appends `base` plus the place of each set bit. It writes eight at a time and drops the surplus,
/// since a loop that ended at the last bit would be mispredicted in most blocks.
#[inline(always)]
fn append_positions(positions: &mut Vec<u32>, base: u32, mut bits: u64) {
    let len = positions.len() + bits.count_ones() as usize;
    while bits != 0 {
        let batch: [u32; 8] = std::array::from_fn(|_| {
            let position = base + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
            position
        });
        positions.extend_from_slice(&batch);
    }
    positions.truncate(len);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::dialect::Dialect;
    use super::super::options::Options;
    use super::*;

    const FIELD: &str = r#"[aé][a" ]{0,9}|"([a,\r\n]|""){0,9}"(a[a"]{0,2})?"#;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_grid_has_the_fields_that_the_dialect_finds(
            rows in prop::collection::vec((FIELD, FIELD, "\r?\n"), 1..20),
        ) {
            let text: String = rows.iter().map(|(a, b, end)| format!("{a},{b}{end}")).collect();
            let dialect = Dialect::new(",", &Options::default()).unwrap();
            let grid = Grid::split(text.as_bytes(), dialect.syntax_of(text.as_bytes()).unwrap(), 2).unwrap();
            prop_assert_eq!(grid.rows(), rows.len());
            let mut at = 0;
            for row in 0..rows.len() {
                let mut fields = Vec::new();
                at = dialect.split(text.as_bytes(), at, &mut fields).next(text.len()).unwrap();
                for (position, expected) in fields.into_iter().enumerate() {
                    let found = grid.span(text.as_bytes(), row, position);
                    prop_assert_eq!(dialect.value(&text, found), dialect.value(&text, expected));
                }
            }
        }
    }
}
